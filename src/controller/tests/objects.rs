//! Objects, and the changes that etcd would number.

use serde_json::{Value, json};

use crate::cluster::Kind;

/// One watch event.
#[derive(Clone)]
pub(super) struct Change {
    pub(super) kind: Kind,
    pub(super) object: Value,
    pub(super) is_deletion: bool,
}

/// Holds the latest version.
pub(super) struct Etcd(pub(super) u64);

impl Etcd {
    pub(super) fn put(&mut self, kind: Kind, mut object: Value) -> Change {
        self.0 += 1;
        object["metadata"]["resourceVersion"] = self.0.to_string().into();
        Change {
            kind,
            object,
            is_deletion: false,
        }
    }

    pub(super) fn remove(&mut self, kind: Kind, object: Value) -> Change {
        Change {
            is_deletion: true,
            ..self.put(kind, object)
        }
    }

    pub(super) fn pod(&mut self, pod: Value) -> Change {
        self.put(Kind::Pod, pod)
    }

    pub(super) fn delete(&mut self, pod: Value) -> Change {
        self.remove(Kind::Pod, pod)
    }

    pub(super) fn evict(&mut self, pod: Value) -> Change {
        self.delete(disrupted(pod, "EvictionByEvictionAPI"))
    }

    /// An eviction for an even seed, and for an odd one a deletion that leaves no mark.
    pub(super) fn node(&mut self, node: Value) -> Change {
        self.put(Kind::Node, node)
    }

    pub(super) fn budget(&mut self, min_available: i32, healthy: i32) -> Change {
        self.put(Kind::PodDisruptionBudget, budget(min_available, healthy))
    }

    pub(super) fn cordon(&mut self, name: &str) -> Change {
        self.node(node(name, true))
    }

    pub(super) fn uncordon(&mut self, name: &str) -> Change {
        self.node(node(name, false))
    }
}

pub(super) fn meta(name: &str) -> Value {
    let app = name.split('-').next();
    json!({"name": name, "namespace": "shop", "uid": name, "labels": {"app": app}})
}

/// The pod with that number of the workload `name`.
pub(super) fn replica_of(kind: Kind, name: &str, number: u32, node: &str) -> Value {
    let mut pod = bare(&format!("{name}-{number}"), node);
    pod["metadata"]["ownerReferences"] = owner(kind, name, name);
    pod
}

pub(super) fn owner(kind: Kind, name: &str, uid: &str) -> Value {
    json!([{"apiVersion": kind.api_version(), "kind": kind.name(), "name": name, "uid": uid, "controller": true}])
}

pub(super) fn node(name: &str, cordoned: bool) -> Value {
    json!({
        "metadata": {"name": name, "uid": name},
        "spec": {"unschedulable": cordoned},
        "status": {"allocatable": {"pods": "900"}, "conditions": [{"type": "Ready", "status": "True"}]},
    })
}

/// Node `a`, whose managedFields say when it was cordoned.
pub(super) fn cordoned_at(time: &str) -> Value {
    let mut node = node("a", true);
    let fields = json!({"f:spec": {"f:unschedulable": {}}});
    node["metadata"]["managedFields"] = json!([{"time": time, "fieldsV1": fields}]);
    node
}

/// Node `a`, as Karpenter marks it.
pub(super) fn disrupted_node() -> Value {
    let mut node = node("a", false);
    node["spec"]["taints"] = json!([{"key": "karpenter.sh/disrupted", "effect": "NoSchedule"}]);
    node
}

/// Gives the node to Karpenter, under a NodeClaim of the same name.
pub(super) fn claimed(mut node: Value) -> Value {
    let name = node["metadata"]["name"].as_str().unwrap().to_owned();
    node["metadata"]["labels"] =
        json!({"karpenter.sh/nodepool": "pool", "kubernetes.io/hostname": name});
    node["metadata"]["ownerReferences"] = owner(Kind::NodeClaim, &name, &format!("claim {name}"));
    node
}

pub(super) fn node_pool() -> Value {
    json!({"metadata": {"name": "pool", "uid": "pool"}, "spec": {"weight": 1}})
}

/// It was made an hour before the replica's clock starts. `conditions` hold, each with its reason.
pub(super) fn claim(node: &str, expire_after: &str, conditions: &[(&str, &str)]) -> Value {
    let conditions = [("Initialized", "Initialized")].iter().chain(conditions);
    let conditions =
        conditions.map(|(name, reason)| json!({"type": name, "status": "True", "reason": reason}));
    json!({
        "metadata": {
            "name": node, "uid": format!("claim {node}"), "creationTimestamp": "2026-06-01T11:00:00Z",
            "labels": {"karpenter.sh/nodepool": "pool"},
        },
        "spec": {"expireAfter": expire_after},
        "status": {"nodeName": node, "conditions": Vec::from_iter(conditions)},
    })
}

/// Its deletion began when the replica's clock starts.
pub(super) fn deleting(mut object: Value) -> Value {
    object["metadata"]["deletionTimestamp"] = "2026-06-01T12:00:00Z".into();
    object
}

/// The usual bare pod, on node `a`.
pub(super) fn debug() -> Value {
    bare("debug", "a")
}

pub(super) fn bare(name: &str, node: &str) -> Value {
    let status = match node {
        "" => json!({"phase": "Pending", "conditions": []}),
        _ => json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}),
    };
    let spec = json!({"nodeName": node, "containers": [{"name": "app"}]});
    json!({"metadata": meta(name), "spec": spec, "status": status})
}

pub(super) fn web(number: u32, node: &str) -> Value {
    replica_of(Kind::ReplicaSet, "web", number, node)
}

pub(super) fn unready(mut pod: Value) -> Value {
    pod["status"]["conditions"][0]["status"] = "False".into();
    pod
}

pub(super) fn ended(pod: Value, phase: &str) -> Value {
    let mut pod = unready(pod);
    pod["status"]["phase"] = phase.into();
    pod
}

pub(super) fn restarted(mut pod: Value) -> Value {
    pod["status"]["containerStatuses"] = json!([{"name": "app", "restartCount": 1}]);
    pod
}

pub(super) fn disrupted(mut pod: Value, reason: &str) -> Value {
    let mark = json!({"type": "DisruptionTarget", "status": "True", "reason": reason});
    (pod["status"]["conditions"].as_array_mut().unwrap()).push(mark);
    pod
}

pub(super) fn killed(pod: Value, reason: &str) -> Value {
    disrupted(ended(pod, "Failed"), reason)
}

/// The bare pod, and a budget that lets neither of `web`'s pods go.
pub(super) fn bare_and_blocked() -> [(Kind, Value); 2] {
    [
        (Kind::Pod, debug()),
        (Kind::PodDisruptionBudget, budget(2, 2)),
    ]
}

pub(super) fn template(app: &str) -> Value {
    json!({"metadata": {"labels": {"app": app}}, "spec": {"containers": [{"name": "app"}]}})
}

pub(super) fn replica_set(replicas: u32) -> Value {
    let selector = json!({"matchLabels": {"app": "web"}});
    let spec = json!({"replicas": replicas, "selector": selector, "template": template("web")});
    json!({"metadata": meta("web"), "spec": spec})
}

pub(super) fn job(backoff_limit: u32, status: Value) -> Value {
    let spec =
        json!({"completions": 1, "backoffLimit": backoff_limit, "template": template("work")});
    json!({"metadata": meta("work"), "spec": spec, "status": status})
}

/// The budget of `web`'s two pods.
pub(super) fn budget(min_available: i32, healthy: i32) -> Value {
    json!({
        "metadata": meta("web"),
        "spec": {"minAvailable": min_available, "selector": {"matchLabels": {"app": "web"}}},
        "status": {
            "expectedPods": 2, "currentHealthy": healthy, "desiredHealthy": min_available,
            "disruptionsAllowed": (healthy - min_available).max(0),
        },
    })
}
