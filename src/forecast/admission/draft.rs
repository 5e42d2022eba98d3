//! A replacement in Kubernetes' own shape, as admission expressions see it.

use serde_json::{Map, Value, json};

use crate::cluster::{
    HIDDEN, Kind, Labels, List, Meta, Object, OwnerRef, Pod, PodSpec, PolicyView, Quantities,
    Shared, TOKEN_VOLUME, Text,
};
use crate::forecast::context::Context;

/// The fields that the built-in plugins work out afresh, and that a fact holds in full.
const FROM_FACTS: [&str; 8] = [
    "nodeName",
    "nodeSelector",
    "overhead",
    "preemptionPolicy",
    "priority",
    "priorityClassName",
    "runtimeClassName",
    "tolerations",
];

#[derive(Debug, PartialEq, Eq, Hash)]
pub(in crate::forecast) struct PodDraft {
    /// Where the API server makes the name up, its suffix is a stand-in.
    pub(super) name: Text,
    generate_name: Option<Text>,
    pub(super) namespace: Text,
    pub(super) owners: List<OwnerRef>,
    /// Its template's.
    labels: Labels,
    /// With those that the running pod has gained.
    gained_labels: Labels,
    spec: Shared<PodSpec>,
    template: Option<PolicyView>,
    /// The template, with what admission did to the running pod.
    pub(in crate::forecast) view: Option<PolicyView>,
}

/// How far through admission a pod has come.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stage {
    /// As mutating admission gets it.
    Sent,
    /// As validating admission gets it, if the running pod's further labels and annotations came later.
    Mutated,
    /// The same, if mutating admission added them.
    MutatedWithMetadata,
}

impl PodDraft {
    /// `source` holds its template, or is the pod that it is a copy of. `running` is a pod of the
    /// same workload, and `has_origin` says that its controller's template is the one it was made from.
    pub(in crate::forecast) fn new(
        context: &Context,
        source: &Meta,
        labels: &Labels,
        spec: Shared<PodSpec>,
        running: Option<&Pod>,
        has_origin: bool,
    ) -> Self {
        let workload = |name: &str, uid| {
            let mut kinds = Kind::WORKLOADS.into_iter();
            kinds.find_map(|kind| {
                let object = context.snapshot.object(kind, &source.namespace, name);
                object.filter(|object| object.meta().uid == uid)
            })
        };
        let view_of = |object: Option<&Object>| object?.template()?.policy_view;
        let maker = workload(&source.name, source.uid.clone());
        let controller = running.and_then(|pod| pod.meta.controller());
        let origin = controller.filter(|_| has_origin);
        let origin = view_of(origin.and_then(|owner| workload(&owner.name, owner.uid.clone())));
        let template = view_of(maker);
        let view = match (&template, running.and_then(|pod| pod.policy_view.clone())) {
            (_, Some(running)) if maker.is_none() || origin == template => Some(running),
            (Some(template), Some(running)) => {
                let origin = origin.as_ref().unwrap_or(template).json();
                let merged = carried_over(&origin, &running.json(), &template.json(), has_origin);
                Some(PolicyView::new(&merged))
            }
            (Some(template), None) => Some(PolicyView::new(&with_token(template.json()))),
            (None, _) => None,
        };
        let own_name = labels.get("statefulset.kubernetes.io/pod-name");
        let prefix = maker.map(|_| format!("{}-", source.name));
        Self {
            name: match (own_name, &prefix) {
                (Some(name), _) => name.clone(),
                (None, Some(prefix)) => format!("{prefix}xxxxx").into(),
                (None, None) => source.name.clone(),
            },
            generate_name: prefix.map(Text::from),
            namespace: source.namespace.clone(),
            owners: maker.map_or_else(
                || source.owner_references.clone(),
                |maker| vec![maker.as_controller()].into(),
            ),
            labels: labels.clone(),
            gained_labels: running.map_or_else(|| labels.clone(), |it| labels.or(&it.meta.labels)),
            spec,
            template,
            view,
        }
    }

    /// Whether the request has no name yet at that stage.
    pub(super) fn is_unnamed(&self, stage: Stage) -> bool {
        stage == Stage::Sent && self.generate_name.is_some() && self.name.ends_with("-xxxxx")
    }

    pub(super) fn json(&self, stage: Stage) -> Value {
        let own = self.template.as_ref().or(self.view.as_ref());
        let (labels, of_metadata) = match stage {
            Stage::Sent | Stage::Mutated => (&self.labels, own),
            Stage::MutatedWithMetadata => (&self.gained_labels, self.view.as_ref()),
        };
        let mut spec = part_of(
            if stage == Stage::Sent {
                own
            } else {
                self.view.as_ref()
            },
            "spec",
        );
        if let Some(spec) = spec.as_object_mut() {
            complete(spec, &self.spec, stage);
        }
        let metadata = json!({
            "name": (!self.is_unnamed(stage)).then_some(&self.name),
            "generateName": self.generate_name,
            "namespace": self.namespace,
            "labels": (!labels.is_empty()).then_some(labels),
            "annotations": part_of(of_metadata, "annotations"),
            "ownerReferences": (!self.owners.is_empty()).then_some(&self.owners),
        });
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})
    }
}

/// One of the two parts of a view, which is hidden if there is no view.
pub(super) fn part_of(view: Option<&PolicyView>, part: &str) -> Value {
    view.map_or(HIDDEN.into(), |view| view.json()[part].take())
}

/// The template with what was done to the running pod, where the template has not changed since.
/// Unless `origin` is `known` to be that pod's template, only the items that it has gained count.
fn carried_over(origin: &Value, running: &Value, template: &Value, known: bool) -> Value {
    let named = |list: &Value, name: &Value| {
        let mut items = list.as_array().into_iter().flatten();
        items.find(|item| item["name"] == *name).cloned()
    };
    match (running, template) {
        _ if known && origin == template => running.clone(),
        (Value::Object(theirs), Value::Object(ours)) => {
            let keys = ours.keys().chain(theirs.keys());
            let members = keys.map(|key| {
                (
                    key,
                    carried_over(&origin[key], &running[key], &template[key], known),
                )
            });
            members.filter(|(_, value)| !value.is_null()).collect()
        }
        (Value::Array(theirs), Value::Array(ours))
            if ours.iter().all(|item| item["name"].is_string()) =>
        {
            let kept = ours.iter().map(|item| {
                match named(origin, &item["name"]).zip(named(running, &item["name"])) {
                    Some((origin, running)) => carried_over(&origin, &running, item, known),
                    None => item.clone(),
                }
            });
            let is_added = |item: &&Value| {
                named(origin, &item["name"])
                    .or(named(template, &item["name"]))
                    .is_none()
            };
            kept.chain(theirs.iter().filter(is_added).cloned())
                .collect()
        }
        _ => template.clone(),
    }
}

/// The ServiceAccount plugin mounts a token, unless the pod declines it.
fn with_token(mut view: Value) -> Value {
    if view["spec"].is_object() && view["spec"]["automountServiceAccountToken"] != false {
        let mut volumes = view["spec"]["volumes"]
            .as_array()
            .cloned()
            .unwrap_or_default();
        volumes.push(json!({"name": format!("{TOKEN_VOLUME}xxxxx"), "projected": HIDDEN}));
        view["spec"]["volumes"] = volumes.into();
    }
    view
}

/// Adds the API server's defaults, which a manifest lacks, and what the built-in plugins have done.
fn complete(spec: &mut Map<String, Value>, admitted: &PodSpec, stage: Stage) {
    let facts = json!(admitted);
    for field in FROM_FACTS {
        match facts.get(field) {
            Some(value) => spec.insert(field.into(), value.clone()),
            None => spec.remove(field),
        };
    }
    fill(
        spec,
        json!({
            "dnsPolicy": "ClusterFirst",
            "enableServiceLinks": true,
            "preemptionPolicy": "PreemptLowerPriority",
            "priority": 0,
            "restartPolicy": "Always",
            "schedulerName": "default-scheduler",
            "securityContext": {},
            "serviceAccountName": "default",
            "terminationGracePeriodSeconds": 30,
        }),
    );
    // A StatefulSet adds a volume for each of its claim templates.
    for volume in admitted
        .volumes
        .iter()
        .filter(|it| it.claim_name().is_some())
    {
        if let Value::Array(volumes) = spec.entry("volumes").or_insert(json!([]))
            && volumes
                .iter()
                .all(|other| other["name"] != volume.name.as_str())
        {
            volumes.push(json!(volume));
        }
    }
    for list in ["initContainers", "containers"] {
        let containers = spec.get_mut(list).and_then(Value::as_array_mut);
        for container in containers
            .into_iter()
            .flatten()
            .filter_map(Value::as_object_mut)
        {
            complete_container(container, admitted, stage);
        }
    }
}

fn complete_container(container: &mut Map<String, Value>, admitted: &PodSpec, stage: Stage) {
    let pull_policy = match container.get("image").and_then(Value::as_str) {
        None | Some(HIDDEN) => HIDDEN,
        Some(image) => {
            let last_part = image.rsplit('/').next().unwrap_or(image);
            let is_pinned = last_part.contains(':') && !last_part.ends_with(":latest");
            if is_pinned { "IfNotPresent" } else { "Always" }
        }
    };
    fill(
        container,
        json!({"imagePullPolicy": pull_policy, "resources": {}}),
    );
    let ports = container.get_mut("ports").and_then(Value::as_array_mut);
    for port in ports.into_iter().flatten().filter_map(Value::as_object_mut) {
        fill(port, json!({"protocol": "TCP"}));
    }
    let name = container.get("name").and_then(Value::as_str);
    let fact = admitted
        .all_containers()
        .find(|it| Some(it.name.as_str()) == name);
    if let Some((fact, Value::Object(resources))) = fact.zip(container.get_mut("resources")) {
        let sides = [
            ("requests", &fact.resources.requests),
            ("limits", &fact.resources.limits),
        ];
        for (side, amounts) in sides {
            // Only a mutating webhook can have given it a side that the template lacks.
            if stage != Stage::Sent || resources.contains_key(side) {
                let written = resources.remove(side).unwrap_or_default();
                resources.extend(spelt(amounts, &written).map(|it| (side.to_owned(), it)));
            }
        }
    }
}

/// The amounts, each spelt as it is `written` there if that is the same amount.
fn spelt(amounts: &Quantities, written: &Value) -> Option<Value> {
    let texts = amounts.iter().map(|(name, amount)| {
        let text = written[name.as_str()].as_str();
        let text = text.filter(|text| text.parse() == Ok(*amount));
        (
            name.to_string(),
            text.map_or_else(|| amount.exact(name), str::to_owned),
        )
    });
    (!amounts.is_empty()).then(|| texts.collect())
}

fn fill(object: &mut Map<String, Value>, defaults: Value) {
    for (key, value) in defaults.as_object().into_iter().flatten() {
        object.entry(key).or_insert_with(|| value.clone());
    }
}
