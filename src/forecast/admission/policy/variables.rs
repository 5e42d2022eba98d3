//! What an expression sees of a request: `object`, `oldObject`, `request` and `namespaceObject`.

use serde_json::{Value as Json, json};

use crate::cluster::{HIDDEN, Kind, Meta, Node, Pod};
use crate::forecast::admission::call::{ApiCall, Call, NAME_LABEL, Subject};
use crate::forecast::admission::draft::{OTHER_FIELDS, Stage, in_part, part_of};
use crate::forecast::cel::{OtherKeys, Value, Variables};
use crate::forecast::context::Context;

/// Who makes a request.
#[derive(Clone, PartialEq)]
pub(super) enum User {
    /// A component of Kubernetes, by its user name.
    Component(String),
    /// A person, a drainer or an operator. It is taken for a user that no policy names.
    Anyone,
}

/// Each user who may make the request.
pub(super) fn users(context: &Context, call: &ApiCall) -> Vec<User> {
    let controller = |name: &str| {
        let own = User::Component(format!("system:serviceaccount:kube-system:{name}"));
        // The account exists only if the controller manager gives each controller its own.
        match context
            .snapshot
            .object(Kind::ServiceAccount, "kube-system", name)
        {
            Some(_) => vec![own],
            None => vec![
                own,
                User::Component("system:kube-controller-manager".into()),
            ],
        }
    };
    match (call.call, call.subject) {
        (Call::Create, Subject::Replacement(draft)) => {
            let owner = draft.owners.iter().find(|owner| owner.controller);
            match owner.and_then(|owner| owner.known_kind()) {
                Some(Kind::ReplicaSet) => controller("replicaset-controller"),
                Some(Kind::ReplicationController) => controller("replication-controller"),
                Some(Kind::StatefulSet) => controller("statefulset-controller"),
                Some(Kind::DaemonSet) => controller("daemon-set-controller"),
                Some(Kind::Job) => controller("job-controller"),
                _ => vec![User::Anyone],
            }
        }
        (Call::RemoveFinalizer, Subject::Pod(pod))
            if pod.meta.controller_kind() == Some(Kind::Job) =>
        {
            controller("job-controller")
        }
        (Call::Bind | Call::Preempt, _) => vec![User::Component("system:kube-scheduler".into())],
        (Call::Delete | Call::ReportStatus, Subject::Pod(pod)) => {
            vec![User::Component(format!("system:node:{}", pod.node))]
        }
        _ => vec![User::Anyone],
    }
}

pub(super) fn of(context: &Context, call: &ApiCall, stage: Stage, user: &User) -> Variables {
    let (object, old_object) = objects(call, stage);
    let mut variables = Variables::default();
    variables.set("object", object);
    variables.set("oldObject", old_object);
    variables.set("request", request(call, stage, user));
    variables.set("namespaceObject", namespace(context, call.namespace));
    variables.set("authorizer", Value::unknown("it asks what the user may do"));
    variables
}

/// The new object and the old one.
fn objects(call: &ApiCall, stage: Stage) -> (Value, Value) {
    let identity = json!({"name": call.name().unwrap_or(HIDDEN), "namespace": call.namespace});
    let (operation, kind, _) = call.call.writes()[0];
    let subject = |is_new| match call.subject {
        _ if call.is_for_storage() => {
            Value::unknown(format!("it reads a {kind} that is not made yet"))
        }
        Subject::Pod(pod) => stored_pod(pod),
        Subject::Replacement(draft) => known(&draft.json(stage), "Pod"),
        Subject::Node(node) => stored_node(node, is_new),
        Subject::Other => {
            let metadata = in_part(json!({"labels": call.labels}));
            known(&in_part(json!({"metadata": metadata})), kind.name())
        }
    };
    match (call.call, operation) {
        (Call::Evict, _) => {
            let eviction = json!({
                "apiVersion": "policy/v1", "kind": "Eviction", "metadata": identity, "deleteOptions": {},
            });
            (known(&eviction, "Eviction"), Value::null())
        }
        (Call::Bind, _) => {
            let node = Value::unknown("it reads which node the scheduler picks");
            let binding = Value::map([
                ("apiVersion", "v1".into()),
                ("kind", "Binding".into()),
                ("metadata", known(&identity, "metadata")),
                (
                    "target",
                    Value::map([("kind", "Node".into()), ("name", node)]),
                ),
            ]);
            (binding, Value::null())
        }
        (_, "CREATE") => (subject(true), Value::null()),
        (_, "DELETE") => (Value::null(), subject(false)),
        _ => (subject(true), subject(false)),
    }
}

fn stored_pod(pod: &Pod) -> Value {
    let view = pod.policy_view.as_ref();
    let mut spec = part_of(view, "spec");
    if spec.is_object() {
        spec["nodeName"] = pod.node.as_str().into();
    }
    let mut metadata = metadata(&pod.meta);
    metadata["annotations"] = part_of(view, "annotations");
    // Every request about a pod that has left comes after its deletion has begun.
    metadata["deletionTimestamp"] = HIDDEN.into();
    let whole = json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec, "status": HIDDEN});
    known(&whole, "Pod")
}

/// The Node as it is, or with its cordon.
fn stored_node(node: &Node, is_cordoned: bool) -> Value {
    let spec = in_part(json!({
        "unschedulable": is_cordoned.then_some(true),
        "taints": (!node.spec.taints.is_empty()).then_some(&node.spec.taints),
    }));
    known(
        &in_part(json!({"kind": "Node", "metadata": metadata(&node.meta), "spec": spec})),
        "Node",
    )
}

fn namespace(context: &Context, name: &str) -> Value {
    match context.namespace(name) {
        _ if name.is_empty() => Value::null(),
        None => Value::unknown(format!("Namespace {name} was not read")),
        Some(meta) => {
            let mut metadata = metadata(meta);
            metadata["labels"][NAME_LABEL] = name.into();
            known(&in_part(json!({"metadata": metadata})), "Namespace")
        }
    }
}

/// The fields that a fact holds in full.
fn metadata(meta: &Meta) -> Json {
    let owners = meta
        .owner_references
        .iter()
        .map(|owner| in_part(json!(owner)));
    in_part(json!({
        "name": meta.name,
        "namespace": (!meta.namespace.is_empty()).then_some(&meta.namespace),
        "labels": (!meta.labels.is_empty()).then_some(&meta.labels),
        "ownerReferences": (!meta.owner_references.is_empty()).then(|| Vec::from_iter(owners)),
    }))
}

/// JSON in which a null is an absent field, and [`HIDDEN`] an unknown value. `key` is its name.
pub(super) fn known(json: &Json, key: &str) -> Value {
    match json {
        Json::String(text) if text == HIDDEN => Value::unknown(match key {
            "args" | "command" | "value" => {
                "it reads an argument or an environment value, and those are never kept".to_owned()
            }
            _ => format!("it reads the field {key:.60}, which was not kept"),
        }),
        Json::Array(items) => Value::list(items.iter().map(|item| known(item, key))),
        Json::Object(members) if members.contains_key(OTHER_FIELDS) => {
            let others =
                OtherKeys::Unknown(format!("it reads a field of {key} that is not kept").into());
            Value::open_map(
                members.iter().map(|(key, value)| (key, known(value, key))),
                others,
            )
        }
        Json::Object(members) => {
            let members = members.iter().filter(|(_, value)| !value.is_null());
            Value::map(members.map(|(key, value)| (key, known(value, key))))
        }
        scalar => scalar.into(),
    }
}

fn request(call: &ApiCall, stage: Stage, user: &User) -> Value {
    let (operation, kind, subresource) = call.call.writes()[0];
    let resource = json!({"group": kind.group(), "version": "v1", "resource": kind.plural()});
    let (group, kind) = match call.call {
        Call::Evict => ("policy", "Eviction"),
        Call::Bind => ("", "Binding"),
        _ => (kind.group(), kind.name()),
    };
    let kind = json!({"group": group, "version": "v1", "kind": kind});
    let is_unnamed = matches!(call.subject, Subject::Replacement(it) if it.is_unnamed(stage));
    let is_unnamed = is_unnamed && call.call == Call::Create;
    let subresource = Some(subresource).filter(|it| !it.is_empty());
    let request = json!({
        "operation": operation,
        "kind": kind,
        "requestKind": kind,
        "resource": resource,
        "requestResource": resource,
        "subResource": subresource,
        "requestSubResource": subresource,
        "name": (!is_unnamed).then(|| call.name().unwrap_or(HIDDEN)),
        "namespace": Some(call.namespace).filter(|it| !it.is_empty()),
        "userInfo": user_info(user),
        "dryRun": false,
        "options": HIDDEN,
        "uid": HIDDEN,
    });
    known(&request, "request")
}

fn user_info(user: &User) -> Json {
    let name = match user {
        User::Component(name) => name,
        User::Anyone => "anyone",
    };
    let mut groups = vec!["system:authenticated"];
    if name.starts_with("system:serviceaccount:") {
        groups.extend([
            "system:serviceaccounts",
            "system:serviceaccounts:kube-system",
        ]);
    } else if name.starts_with("system:node:") {
        groups.push("system:nodes");
    }
    json!({"username": name, "groups": groups, "uid": HIDDEN, "extra": HIDDEN})
}
