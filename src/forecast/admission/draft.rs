//! A replacement in Kubernetes' own shape, as admission expressions see it.

use serde_json::{Map, Value, json};

use crate::cluster::{
    HIDDEN, Kind, Labels, List, Meta, Object, OwnerRef, Pod, PodSpec, PolicyView, Quantities,
    REVISION_HASH, Shared, TOKEN_VOLUME, Text, Uid,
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
    pub(super) gained_labels: Labels,
    spec: Shared<PodSpec>,
    /// The template, with what the built-in plugins add to every pod.
    template: Option<PolicyView>,
    /// The template, with what admission did to the running pod.
    pub(in crate::forecast) view: Option<PolicyView>,
    /// Whether the running pod's spec may have changed since it was admitted.
    pub(super) may_have_been_edited: bool,
}

/// How far through admission a pod has come.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stage {
    /// As mutating admission gets it.
    Sent,
    /// As validating admission gets it, if nothing but the built-in plugins changes it.
    Unchanged,
    /// With the changes that the running pod's spec shows.
    Mutated,
    /// With that pod's further labels and annotations too.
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
        let maker = workload(context, &source.namespace, &source.name, &source.uid);
        let written = maker.and_then(view_of);
        let of_running = running.and_then(|pod| pod.policy_view.as_ref());
        let controller = running
            .and_then(|pod| pod.meta.controller())
            .filter(|_| has_origin);
        let origin = controller
            .and_then(|owner| workload(context, &source.namespace, &owner.name, &owner.uid));
        let origin = origin.and_then(view_of);

        let is_stateful = maker.is_some_and(|maker| maker.kind() == Kind::StatefulSet);
        let submitted = written
            .as_ref()
            .map(|view| as_submitted(view, of_running, is_stateful));
        let is_like_running = maker.is_none() || origin == written;
        let view = match (&written, of_running) {
            (_, Some(running)) if is_like_running => Some(running.clone()),
            (Some(written), Some(running)) => {
                let origin = origin.as_ref().unwrap_or(written).json();
                let merged = carried_over(&origin, &running.json(), &written.json(), has_origin);
                Some(PolicyView::new(&merged))
            }
            _ => submitted.clone(),
        };
        let has_old_revision = of_running.is_some() && is_from_old_revision(maker, labels);
        let template = submitted.filter(|_| !has_old_revision);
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
            may_have_been_edited: running.is_some_and(|pod| pod.meta.generation > 1),
        }
    }

    /// Whether the request has no name yet at that stage.
    pub(super) fn is_unnamed(&self, stage: Stage) -> bool {
        stage == Stage::Sent && self.generate_name.is_some() && self.name.ends_with("-xxxxx")
    }

    pub(super) fn json(&self, stage: Stage) -> Value {
        let own = self.template.as_ref().or(self.view.as_ref());
        let mutated = self.view.as_ref();
        let (labels, of_metadata, of_spec) = match stage {
            Stage::Sent | Stage::Unchanged => (&self.labels, own, own),
            Stage::Mutated => (&self.labels, own, mutated),
            Stage::MutatedWithMetadata => (&self.gained_labels, mutated, mutated),
        };
        let mut spec = part_of(of_spec, "spec");
        if let Some(spec) = spec.as_object_mut() {
            complete(spec, &self.spec);
        }
        let owners = self.owners.iter().map(|owner| in_part(json!(owner)));
        let metadata = in_part(json!({
            "name": (!self.is_unnamed(stage)).then_some(&self.name),
            "generateName": self.generate_name,
            "namespace": self.namespace,
            "labels": (!labels.is_empty()).then_some(labels),
            "annotations": part_of(of_metadata, "annotations"),
            "ownerReferences": (!self.owners.is_empty()).then(|| Vec::from_iter(owners)),
            "deletionTimestamp": null,
        }));
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec, "status": HIDDEN})
    }
}

fn workload<'a>(
    context: &Context<'a>,
    namespace: &str,
    name: &str,
    uid: &Uid,
) -> Option<&'a Object> {
    let mut named = Kind::WORKLOADS
        .into_iter()
        .filter_map(|kind| context.snapshot.object(kind, namespace, name));
    named.find(|object| object.meta().uid == *uid)
}

fn view_of(workload: &Object) -> Option<PolicyView> {
    workload.template()?.policy_view
}

/// A StatefulSet makes some pods from an older revision, which only a running pod shows.
fn is_from_old_revision(maker: Option<&Object>, labels: &Labels) -> bool {
    let Some(Object::StatefulSet(set)) = maker else {
        return false;
    };
    !labels.is(REVISION_HASH, &set.status.update_revision)
}

/// The key that marks an object which may have further fields than it shows.
pub(super) const OTHER_FIELDS: &str = "(others)";

/// Marks an object so. Only a field that it shows as null is known to be absent.
pub(super) fn in_part(mut object: Value) -> Value {
    object[OTHER_FIELDS] = HIDDEN.into();
    object
}

/// One of the two parts of a view, which is hidden if there is no view.
pub(super) fn part_of(view: Option<&PolicyView>, part: &str) -> Value {
    view.map_or(HIDDEN.into(), |view| view.json()[part].take())
}

/// The template with what was done to the running pod, where the template has not changed since.
/// Unless `origin` is `known` to be that pod's template, only the items that it has gained count.
fn carried_over(origin: &Value, running: &Value, template: &Value, known: bool) -> Value {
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

/// The template with what its controller and the ServiceAccount plugin add. What the account itself
/// decides, its token and its pull secrets, is taken from the running pod where there is one.
fn as_submitted(
    template: &PolicyView,
    running: Option<&PolicyView>,
    is_stateful: bool,
) -> PolicyView {
    let (mut view, running) = (
        template.json(),
        running.map(|view| view.json()["spec"].take()),
    );
    let Some(spec) = view["spec"].as_object_mut() else {
        return template.clone();
    };
    if is_stateful {
        fill(spec, json!({"hostname": HIDDEN, "subdomain": HIDDEN}));
    }
    let secrets = running
        .as_ref()
        .and_then(|running| running.get("imagePullSecrets"));
    fill(
        spec,
        secrets.map_or(Value::Null, |secrets| json!({"imagePullSecrets": secrets})),
    );
    let token = format!("{TOKEN_VOLUME}xxxxx");
    let has_token = match &running {
        Some(running) => named(&running["volumes"], &token.as_str().into()).is_some(),
        None => spec.get("automountServiceAccountToken") != Some(&Value::Bool(false)),
    };
    if has_token {
        let path = "/var/run/secrets/kubernetes.io/serviceaccount";
        for container in containers_of(spec) {
            push(
                container,
                "volumeMounts",
                json!({"name": token, "mountPath": path, "readOnly": true}),
            );
        }
        let volume = running.and_then(|running| named(&running["volumes"], &token.as_str().into()));
        push(
            spec,
            "volumes",
            volume.unwrap_or_else(|| json!({"name": token, "projected": HIDDEN})),
        );
    }
    PolicyView::new(&view)
}

fn named(list: &Value, name: &Value) -> Option<Value> {
    let mut items = list.as_array().into_iter().flatten();
    items.find(|item| item["name"] == *name).cloned()
}

/// Adds a named item to a list, unless the list has it or is hidden.
fn push(object: &mut Map<String, Value>, list: &str, item: Value) {
    if let Value::Array(items) = object.entry(list).or_insert(json!([]))
        && items.iter().all(|other| other["name"] != item["name"])
    {
        items.push(item);
    }
}

fn containers_of(spec: &mut Map<String, Value>) -> impl Iterator<Item = &mut Map<String, Value>> {
    let lists = spec
        .iter_mut()
        .filter(|(key, _)| matches!(key.as_str(), "initContainers" | "containers"));
    lists
        .filter_map(|(_, list)| list.as_array_mut())
        .flatten()
        .filter_map(Value::as_object_mut)
}

/// Adds the API server's defaults, which a manifest lacks, and what the built-in plugins have done.
fn complete(spec: &mut Map<String, Value>, admitted: &PodSpec) {
    spec.remove("ephemeralContainers");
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
    let account = spec["serviceAccountName"].clone();
    fill(spec, json!({"serviceAccount": account}));
    // A StatefulSet adds a volume for each of its claim templates.
    for volume in admitted
        .volumes
        .iter()
        .filter(|it| it.claim_name().is_some())
    {
        push(spec, "volumes", json!(volume));
    }
    for container in containers_of(spec) {
        complete_container(container, admitted);
    }
}

fn complete_container(container: &mut Map<String, Value>, admitted: &PodSpec) {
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
            let written = resources.remove(side).unwrap_or_default();
            resources.extend(spelt(amounts, &written).map(|it| (side.to_owned(), it)));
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
