//! The objects that admission policies take as parameters. They may be of any kind.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    BoundPolicy, Cluster, HIDDEN, Labels, NamedFields, Selector, Text, kind::group_of, policy_view,
};

/// The objects that one binding asks for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ParamQuery {
    pub(crate) api_version: Text,
    pub(crate) kind: Text,
    /// Empty for any namespace, and for none.
    pub(crate) namespace: Text,
    /// Empty for any name.
    pub(crate) name: Text,
    pub(crate) selector: Selector,
}

/// The answer to one query. A query that could not be answered has none.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Params {
    pub(crate) query: ParamQuery,
    /// `None` if the cluster does not serve the kind.
    pub(crate) objects: Option<Vec<Value>>,
    /// A dump may hold only some objects of the kind.
    #[serde(default)]
    pub(crate) is_from_dump: bool,
}

impl ParamQuery {
    /// `None` for a binding that passes no parameter.
    pub(crate) fn of(bound: BoundPolicy) -> Option<Self> {
        let kind = bound.policy.spec.param_kind.as_ref()?;
        let reference = bound.binding.spec.param_ref.as_ref()?;
        Some(Self {
            api_version: kind.api_version.clone(),
            kind: kind.kind.clone(),
            namespace: reference.namespace.clone(),
            name: reference.name.clone(),
            selector: reference.selector.clone().unwrap_or_default(),
        })
    }

    /// At any version.
    pub(crate) fn is_for(&self, api_version: &str, kind: &str) -> bool {
        self.kind == kind && group_of(&self.api_version) == group_of(api_version)
    }

    pub(crate) fn is_for_secrets(&self) -> bool {
        self.is_for("v1", "Secret")
    }

    /// What is kept of an object of its kind, if it selects that object.
    pub(crate) fn select(&self, object: &Value) -> Option<Value> {
        let meta = &object["metadata"];
        let is = |wanted: &Text, field: &str| wanted.is_empty() || meta[field] == wanted.as_str();
        let labels = Labels::deserialize(&meta["labels"]).unwrap_or_default();
        let is_selected = is(&self.name, "name")
            && is(&self.namespace, "namespace")
            && self.selector.matches(&labels);
        is_selected.then(|| policy_view::without_secrets(object))
    }
}

/// `ConfigMap kube-system/registries`.
impl fmt::Display for ParamQuery {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = &self.kind;
        match (self.namespace.as_str(), self.name.as_str()) {
            ("", "") => write!(f, "{kind} with its labels"),
            (namespace, "") => write!(f, "{kind} with its labels in {namespace}"),
            ("", name) => write!(f, "{kind} {name}"),
            (namespace, name) => write!(f, "{kind} {namespace}/{name}"),
        }
    }
}

impl Params {
    /// To be filled from saved objects.
    pub(crate) fn none_yet(query: ParamQuery) -> Self {
        Self {
            query,
            objects: Some(Vec::new()),
            is_from_dump: true,
        }
    }

    /// As a snapshot stores them: with only those of a ConfigMap's values that a policy can read.
    pub(crate) fn for_storage(&self, cluster: &Cluster) -> Self {
        let bound = cluster.bound_policies();
        let users = bound.filter(|&bound| ParamQuery::of(bound).as_ref() == Some(&self.query));
        let expressions = Vec::from_iter(users.flat_map(|bound| bound.policy.expressions()));
        let computes_keys = expressions
            .iter()
            .any(|text| text.contains("data[") && !text.contains("data['"));
        let words = NamedFields::from_iter(
            expressions
                .iter()
                .flat_map(|text| policy_view::words_of(text)),
        );
        let mut stored = self.clone();
        for object in stored.objects.iter_mut().flatten() {
            let maps = object.as_object_mut().into_iter().flatten();
            let maps = maps.filter(|(key, _)| matches!(key.as_str(), "data" | "binaryData"));
            for (key, value) in maps.filter_map(|(_, map)| map.as_object_mut()).flatten() {
                if !computes_keys && !words.contains(key.as_str()) {
                    *value = HIDDEN.into();
                }
            }
        }
        stored
    }

    /// The object of the same namespace and name, if it is among them.
    pub(crate) fn remove(&mut self, object: &Value) -> Option<Value> {
        let objects = self.objects.as_mut()?;
        let is_same = |other: &Value| {
            let has_same = |field| other["metadata"][field] == object["metadata"][field];
            has_same("namespace") && has_same("name")
        };
        Some(objects.remove(objects.iter().position(is_same)?))
    }

    /// Takes in an object of the query's kind, in place of an earlier copy.
    pub(crate) fn offer(&mut self, object: &Value) {
        self.remove(object);
        let selected = self.query.select(object);
        self.objects.get_or_insert_default().extend(selected);
    }
}
