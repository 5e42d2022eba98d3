//! Short builders for the objects that a scenario is made of.
//!
//! A pod or workload named `web` is in `default`, and its pods have the label `app=web`.

use serde_json::{Value, json};

use crate::kubelets::{EXIT_CODE_ANNOTATION, PodState, STATE_ANNOTATION, node_condition};

pub const HOSTNAME: &str = "kubernetes.io/hostname";
pub const ZONE: &str = "topology.kubernetes.io/zone";

#[derive(Clone, Debug)]
pub struct Object(pub Value);

impl From<Object> for Value {
    fn from(object: Object) -> Self {
        object.0
    }
}

/// A cluster-scoped object with nothing but a name.
pub fn object(api_version: &str, kind: &str, name: &str) -> Object {
    Object(json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}}))
}

pub fn namespace(name: &str) -> Object {
    object("v1", "Namespace", name)
}

/// A Ready node with 4 CPU and 16 GiB.
pub fn node(name: &str) -> Object {
    let hostname = name[..name.len().min(63)].trim_end_matches(['-', '.']);
    object("v1", "Node", name)
        .label(HOSTNAME, hostname)
        .label("kubernetes.io/os", "linux")
        .with(json!({"status": {"conditions": [node_condition("True", "KubeletReady")]}}))
        .room("4", "16Gi")
}

fn template(name: &str) -> Value {
    json!({
        "metadata": {"labels": {"app": name}},
        "spec": {"containers": [{"name": "app", "image": "example.com/app:1"}]},
    })
}

/// A bare pod.
pub fn pod(name: &str) -> Object {
    object("v1", "Pod", name)
        .namespace("default")
        .with(template(name))
}

pub fn workload(kind: &str, name: &str) -> Object {
    let spec = json!({"selector": {"matchLabels": {"app": name}}, "template": template(name)});
    object("apps/v1", kind, name)
        .namespace("default")
        .spec(spec)
}

pub fn deployment(name: &str, replicas: u32) -> Object {
    workload("Deployment", name).spec(json!({"replicas": replicas}))
}

pub fn stateful_set(name: &str, replicas: u32) -> Object {
    workload("StatefulSet", name).spec(json!({"replicas": replicas, "serviceName": name}))
}

pub fn daemon_set(name: &str) -> Object {
    workload("DaemonSet", name)
}

pub fn job(name: &str) -> Object {
    object("batch/v1", "Job", name)
        .namespace("default")
        .spec(json!({"template": template(name)}))
        .pod_spec(json!({"restartPolicy": "Never"}))
}

/// A PodDisruptionBudget over the pods of the workload with the same name.
pub fn budget(name: &str, max_unavailable: u32) -> Object {
    let spec =
        json!({"selector": {"matchLabels": {"app": name}}, "maxUnavailable": max_unavailable});
    object("policy/v1", "PodDisruptionBudget", name)
        .namespace("default")
        .spec(spec)
}

/// A Service over the pods of the workload with the same name.
pub fn service(name: &str) -> Object {
    object("v1", "Service", name)
        .namespace("default")
        .spec(json!({"selector": {"app": name}, "ports": [{"port": 443}]}))
}

/// A webhook behind the Service of the same name. Unless `fields` say otherwise, it validates the
/// creation of every pod, and fails closed.
pub fn webhook(name: &str, fields: Value) -> Object {
    let mut webhook = json!({
        "name": format!("{name}.example.com"),
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "clientConfig": {"service": {"namespace": "default", "name": name}},
        "rules": [{
            "operations": ["CREATE"], "apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"],
        }],
    });
    merge(&mut webhook, fields);
    let version = "admissionregistration.k8s.io/v1";
    object(version, "ValidatingWebhookConfiguration", name).with(json!({"webhooks": [webhook]}))
}

/// A ValidatingAdmissionPolicy and its binding. Unless their fields say otherwise, they deny the
/// creation of every pod for which the expression is false.
pub fn policy(name: &str, expression: &str, own: Value, of_binding: Value) -> [Object; 2] {
    let version = "admissionregistration.k8s.io/v1";
    let policy = object(version, "ValidatingAdmissionPolicy", name)
        .spec(policy_on("CREATE", "pods"))
        .spec(json!({"validations": [{"expression": expression}]}));
    let binding = object(version, "ValidatingAdmissionPolicyBinding", name)
        .spec(json!({"policyName": name, "validationActions": ["Deny"]}));
    [policy.spec(own), binding.spec(of_binding)]
}

/// The fields of a policy that matches this request.
pub fn policy_on(operation: &str, resource: &str) -> Value {
    json!({"matchConstraints": {"resourceRules": [{
        "operations": [operation], "apiGroups": [""], "apiVersions": ["v1"], "resources": [resource],
    }]}})
}

/// A user's DrainReport.
pub fn preview(name: &str, nodes: &[&str]) -> Object {
    object("drainsight.io/v1alpha1", "DrainReport", name).spec(json!({"nodeNames": nodes}))
}

/// A PersistentVolume on one node's disk, and the claim of the same name that is bound to it.
pub fn local_volume(name: &str, namespace: &str, node: &str) -> [Object; 2] {
    let size = json!({"storage": "1Gi"});
    let common = json!({"accessModes": ["ReadWriteOnce"], "storageClassName": ""});
    let volume = object("v1", "PersistentVolume", name)
        .spec(common.clone())
        .spec(json!({
            "capacity": size, "local": {"path": "/mnt/disk"},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [host_term(node)]}},
        }));
    let claim = object("v1", "PersistentVolumeClaim", name)
        .namespace(namespace)
        .spec(common);
    [
        volume,
        claim.spec(json!({"volumeName": name, "resources": {"requests": size}})),
    ]
}

fn host_term(node: &str) -> Value {
    json!({"matchExpressions": [{"key": HOSTNAME, "operator": "In", "values": [node]}]})
}

/// Maps are merged key by key; anything else is replaced.
fn merge(target: &mut Value, patch: Value) {
    match (target, patch) {
        (Value::Object(target), Value::Object(patch)) => {
            for (key, value) in patch {
                merge(target.entry(key).or_insert(Value::Null), value);
            }
        }
        (target, patch) => *target = patch,
    }
}

impl Object {
    /// Merges any fields in.
    pub fn with(mut self, fields: Value) -> Self {
        merge(&mut self.0, fields);
        self
    }

    pub fn spec(self, fields: Value) -> Self {
        self.with(json!({"spec": fields}))
    }

    pub fn namespace(self, name: &str) -> Self {
        self.with(json!({"metadata": {"namespace": name}}))
    }

    pub fn label(self, key: &str, value: &str) -> Self {
        self.with(json!({"metadata": {"labels": {key: value}}}))
    }

    pub fn annotation(self, key: &str, value: &str) -> Self {
        self.with(json!({"metadata": {"annotations": {key: value}}}))
    }

    /// Makes a stored object its controller.
    pub fn owned_by(self, owner: &Value) -> Self {
        self.with(json!({"metadata": {"ownerReferences": [{
            "apiVersion": owner["apiVersion"], "kind": owner["kind"], "controller": true,
            "name": owner["metadata"]["name"], "uid": owner["metadata"]["uid"],
        }]}}))
    }

    /// A node's size.
    pub fn room(self, cpu: &str, memory: &str) -> Self {
        let room =
            json!({"cpu": cpu, "memory": memory, "pods": "110", "ephemeral-storage": "100Gi"});
        self.with(json!({"status": {"capacity": room, "allocatable": room}}))
    }

    /// The pod itself, or a workload's template.
    fn pod(&mut self) -> &mut Value {
        if self.0["kind"] == "Pod" {
            &mut self.0
        } else {
            &mut self.0["spec"]["template"]
        }
    }

    /// Merges fields into a pod or a workload's template.
    pub fn pod_fields(mut self, fields: Value) -> Self {
        merge(self.pod(), fields);
        self
    }

    pub fn pod_spec(self, fields: Value) -> Self {
        self.pod_fields(json!({"spec": fields}))
    }

    /// Merges fields into the first container.
    pub fn container(mut self, fields: Value) -> Self {
        merge(&mut self.pod()["spec"]["containers"][0], fields);
        self
    }

    /// Binds a pod to the node. A workload's pods go there whenever they can, and else elsewhere.
    pub fn on(self, node: &str) -> Self {
        if self.0["kind"] == "Pod" {
            return self.pod_spec(json!({"nodeName": node}));
        }
        self.pod_spec(json!({"affinity": {"nodeAffinity": {
            "preferredDuringSchedulingIgnoredDuringExecution":
                [{"weight": 100, "preference": host_term(node)}],
        }}}))
    }

    /// Lets the pods run on no other node.
    pub fn only_on(self, node: &str) -> Self {
        self.pod_spec(json!({"nodeSelector": {HOSTNAME: node}}))
    }

    pub fn cpu(self, request: &str) -> Self {
        self.container(json!({"resources": {"requests": {"cpu": request}}}))
    }

    pub fn grace_period(self, seconds: u32) -> Self {
        self.pod_spec(json!({"terminationGracePeriodSeconds": seconds}))
    }

    pub fn state(self, state: PodState) -> Self {
        self.pod_fields(json!({"metadata": {"annotations": {STATE_ANNOTATION: state.to_string()}}}))
    }

    /// How its containers exit once the pod is deleted.
    pub fn exit_code(self, code: u8) -> Self {
        self.pod_fields(
            json!({"metadata": {"annotations": {EXIT_CODE_ANNOTATION: code.to_string()}}}),
        )
    }

    pub fn empty_dir(self, path: &str) -> Self {
        self.mount(path, json!({"name": "data", "emptyDir": {}}))
    }

    pub fn claim(self, name: &str) -> Self {
        self.mount(
            "/data",
            json!({"name": "data", "persistentVolumeClaim": {"claimName": name}}),
        )
    }

    fn mount(self, path: &str, volume: Value) -> Self {
        self.container(json!({"volumeMounts": [{"name": volume["name"], "mountPath": path}]}))
            .pod_spec(json!({"volumes": [volume]}))
    }
}
