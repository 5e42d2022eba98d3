//! The part of a pod or a template that admission expressions can read, beyond its fact.
//!
//! It is kept only in a cluster that has such expressions. It has the pod's own shape, with the
//! value of each field that they name. Any other field is [`HIDDEN`], so that it is known to be
//! there. Environment values, arguments and commands are always hidden.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};

use super::{Cluster, Kind, ParamQuery, Shared, Text, webhook::ResourceRule};

/// Stands for a value that is there, and was not kept.
pub(crate) const HIDDEN: &str = "(hidden)";

/// Admission gives each pod a volume for its token, under this name and a random suffix.
pub(crate) const TOKEN_VOLUME: &str = "kube-api-access-";

/// What lets a pod's containers and volumes be matched with its template's.
const ALWAYS_KEPT: [&str; 4] = ["containers", "initContainers", "volumes", "name"];

/// JSON with the members `annotations` and `spec`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct PolicyView(Shared<Text>);

/// Every word and every quoted text of the expressions that are evaluated on pods.
pub(crate) type NamedFields = BTreeSet<Text>;

/// What must be read for the cluster's admission expressions, beyond the facts.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct PolicyNeeds {
    /// Empty if no expression looks into a pod's spec or annotations.
    pub(crate) fields: NamedFields,
    pub(crate) params: Vec<ParamQuery>,
}

impl PolicyNeeds {
    pub(crate) fn of(cluster: &Cluster) -> Self {
        let mut needs = Self::default();
        let mut expressions = Vec::new();
        let sees_pods = |rules: &[ResourceRule]| {
            let mut operations = ["CREATE", "UPDATE", "DELETE"].into_iter();
            operations.any(|it| rules.iter().any(|rule| rule.covers(it, Kind::Pod, "")))
        };
        for bound in cluster.bound_policies() {
            let rules = &bound.policy.spec.match_constraints.resource_rules;
            if sees_pods(rules) {
                expressions.extend(bound.policy.expressions());
            }
            let mut kinds = [Kind::Pod, Kind::Node, Kind::PersistentVolumeClaim].into_iter();
            let sees_drains = kinds.any(|kind| rules.iter().any(|rule| rule.names(kind)));
            let query = ParamQuery::of(bound).filter(|it| sees_drains && !it.is_for_secrets());
            needs
                .params
                .extend(query.filter(|it| !needs.params.contains(it)));
        }
        for (_, webhook) in cluster.webhooks() {
            if sees_pods(&webhook.rules) {
                let conditions = webhook.match_conditions.iter();
                expressions.extend(conditions.map(|condition| &condition.expression));
            }
        }
        needs.fields = expressions
            .into_iter()
            .flat_map(|text| words_of(text))
            .collect();
        if !needs.fields.contains("spec") && !needs.fields.contains("annotations") {
            needs.fields.clear();
        }
        needs
    }

    pub(crate) fn include(&mut self, other: Self) {
        self.fields.extend(other.fields);
        for query in other.params {
            if !self.params.contains(&query) {
                self.params.push(query);
            }
        }
    }
}

/// Each word and each quoted text of an expression, with some of what lies between them.
pub(super) fn words_of(expression: &str) -> impl Iterator<Item = Text> {
    let words = expression.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    words
        .chain(expression.split(['"', '\'', '`']))
        .map(Text::from)
}

impl PolicyView {
    /// `pod` is the JSON of a pod or of a pod template.
    pub(crate) fn of(pod: &[u8], fields: &NamedFields) -> Option<Self> {
        #[derive(Deserialize)]
        struct Parts<'j> {
            #[serde(borrow)]
            metadata: Option<Metadata<'j>>,
            #[serde(borrow)]
            spec: &'j RawValue,
        }

        #[derive(Deserialize)]
        struct Metadata<'j> {
            #[serde(borrow)]
            annotations: Option<&'j RawValue>,
        }

        let Parts { metadata, spec } = serde_json::from_slice(pod).ok()?;
        // An expression may put an annotation's key together from its prefix and a container's name.
        let has_named_prefix = |key: &str| {
            key.find('/')
                .is_some_and(|end| fields.contains(&key[..=end]))
        };
        let is_named =
            |key: &str| fields.contains(key) || ALWAYS_KEPT.contains(&key) || has_named_prefix(key);
        let annotations = match metadata.and_then(|metadata| metadata.annotations) {
            _ if !is_named("annotations") => HIDDEN.into(),
            Some(annotations) => narrowed(annotations, "annotations", &is_named),
            None => Value::Null,
        };
        let mut spec = narrowed(spec, "spec", &is_named);
        // The fact has it, and it would keep replicas apart.
        spec.as_object_mut()?.remove("nodeName");
        Some(Self::new(
            &json!({"annotations": annotations, "spec": spec}),
        ))
    }

    pub(crate) fn new(json: &Value) -> Self {
        Self(Shared::new(json.to_string().into()))
    }

    /// A view that a damaged snapshot holds shows nothing.
    pub(crate) fn json(&self) -> Value {
        let parsed = serde_json::from_str::<Value>(&self.0).ok();
        let parsed = parsed.filter(|view| view["spec"].is_object());
        parsed.unwrap_or_else(|| json!({"annotations": HIDDEN, "spec": HIDDEN}))
    }
}

/// The whole of an object, but for its annotations, what is always hidden and what changes with every write.
pub(super) fn without_secrets(object: &Value) -> Value {
    let raw = to_raw_value(object).expect("it is JSON");
    narrowed(&raw, "", &|key| {
        !matches!(key, "annotations" | "managedFields" | "resourceVersion")
    })
}

/// `parent` is the key under which the value stands, or its list does.
fn narrowed(value: &RawValue, parent: &str, is_named: &impl Fn(&str) -> bool) -> Value {
    let text = value.get();
    let kept = match text.as_bytes().first() {
        Some(b'{') => serde_json::from_str(text).map(|members: BTreeMap<Text, &RawValue>| {
            let members = members
                .into_iter()
                .filter(|(_, value)| value.get() != "null");
            let members = members.map(|(key, value)| {
                if is_named(&key) && !is_secret(parent, &key) {
                    (key.to_string(), narrowed(value, &key, is_named))
                } else {
                    (key.to_string(), HIDDEN.into())
                }
            });
            members.collect()
        }),
        Some(b'[') => serde_json::from_str(text).map(|items: Vec<&RawValue>| {
            items
                .iter()
                .map(|item| narrowed(item, parent, is_named))
                .collect()
        }),
        _ if parent == "name" && text.trim_start_matches('"').starts_with(TOKEN_VOLUME) => {
            Ok(format!("{TOKEN_VOLUME}xxxxx").into())
        }
        _ => serde_json::from_str(text),
    };
    kept.unwrap_or_else(|_| HIDDEN.into())
}

fn is_secret(parent: &str, key: &str) -> bool {
    matches!(
        (parent, key),
        (_, "args" | "command")
            | ("env" | "httpHeaders", "value")
            | (
                "annotations",
                "kubectl.kubernetes.io/last-applied-configuration"
            )
    )
}
