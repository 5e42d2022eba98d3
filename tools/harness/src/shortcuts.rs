//! The steps that most scenarios take.

use http::Method;
use serde_json::{Value, json};

use crate::api::{collection_of, condition, name_of, path_of};
use crate::kubelets::{PodState, STATE_ANNOTATION};
use crate::objects::{node, workload};
use crate::plane::Plane;
use crate::wait::eventually;

pub const REPORTS: &str = "/apis/drainsight.io/v1alpha1/drainreports";

impl Plane {
    /// 34 for Kubernetes 1.34.
    pub fn minor_version(&self) -> u32 {
        let version = self.api().get("/version");
        let minor = version["minor"].as_str().expect("a minor version");
        minor.trim_end_matches('+').parse().expect("a number")
    }

    /// Stores an object, and returns it as stored. A namespace can take pods at once.
    #[track_caller]
    pub fn create(&self, object: impl Into<Value>) -> Value {
        let object = object.into();
        let stored = self.api().post(&collection_of(&object), &object);
        if object["kind"] == "Namespace" {
            let path = format!("/api/v1/namespaces/{}/serviceaccounts", name_of(&object));
            let account = json!({"metadata": {"name": "default"}});
            if let Err(refusal) = self.api().call(Method::POST, &path, &account) {
                // The controller manager may have been quicker.
                assert_eq!(refusal.code, Some(409), "{refusal}");
            }
        }
        stored
    }

    #[track_caller]
    pub fn add_nodes(&self, names: &[&str]) {
        for name in names {
            self.create(node(name));
        }
    }

    #[track_caller]
    pub fn cordon(&self, node: &str) {
        let patch = json!({"spec": {"unschedulable": true}});
        self.api().patch(&format!("/api/v1/nodes/{node}"), &patch);
    }

    #[track_caller]
    pub fn uncordon(&self, node: &str) {
        let patch = json!({"spec": {"unschedulable": null}});
        self.api().patch(&format!("/api/v1/nodes/{node}"), &patch);
    }

    /// A real `kubectl drain`, with every flag that it could demand. It must finish.
    #[track_caller]
    pub fn drain(&self, node: &str) -> String {
        let flags = [
            "--force",
            "--ignore-daemonsets",
            "--delete-emptydir-data",
            "--timeout=3m",
        ];
        self.kubectl(&[&["drain", node], &flags[..]].concat())
    }

    /// One request to the Eviction API, which must be granted.
    #[track_caller]
    pub fn evict(&self, namespace: &str, name: &str) {
        let eviction =
            json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}});
        let path = format!("/api/v1/namespaces/{namespace}/pods/{name}/eviction");
        self.api().post(&path, &eviction);
    }

    /// A ReplicaSet with a Ready pod on each of two nodes, so that either can be drained safely.
    /// Replacements prefer the second. Returns the pod on the first.
    #[track_caller]
    pub fn spread(&self, name: &str, [first, second]: [&str; 2]) -> Value {
        let on = |node, replicas| {
            workload("ReplicaSet", name)
                .spec(json!({"replicas": replicas}))
                .on(node)
        };
        let (set, selector) = (self.create(on(first, 1)), format!("app={name}"));
        let mut pod = self.await_ready_pods("default", &selector, 1).remove(0);
        self.api().patch(&path_of(&set), &on(second, 2).0);
        self.await_ready_pods("default", &selector, 2);
        // The items of a list do not say their kind, which `path_of` needs.
        pod["apiVersion"] = "v1".into();
        pod["kind"] = "Pod".into();
        pod
    }

    /// Moves the cluster's resourceVersion on, by as many writes to the objects at each path.
    pub fn churn(&self, paths: &[&str], writes: u32) {
        std::thread::scope(|scope| {
            for path in paths {
                scope.spawn(move || {
                    for count in 0..writes {
                        let labels = json!({"churn": count.to_string()});
                        self.api()
                            .patch(path, &json!({"metadata": {"labels": labels}}));
                    }
                });
            }
        });
    }

    #[track_caller]
    pub fn set_pod_state(&self, namespace: &str, name: &str, state: PodState) {
        let patch = json!({"metadata": {"annotations": {STATE_ANNOTATION: state.to_string()}}});
        self.api().patch(
            &format!("/api/v1/namespaces/{namespace}/pods/{name}"),
            &patch,
        );
    }

    /// The pods that match a label selector such as `app=web`; an empty one matches all.
    #[track_caller]
    pub fn pods(&self, namespace: &str, selector: &str) -> Vec<Value> {
        self.api().list(&format!(
            "/api/v1/namespaces/{namespace}/pods?labelSelector={selector}"
        ))
    }

    /// Waits until exactly `count` matching pods are Ready and not being deleted.
    #[track_caller]
    pub fn await_ready_pods(&self, namespace: &str, selector: &str, count: usize) -> Vec<Value> {
        eventually(
            &format!("{count} Ready pods with {selector:?} in {namespace}"),
            || {
                let (ready, others): (Vec<_>, Vec<_>) =
                    self.pods(namespace, selector).into_iter().partition(|pod| {
                        condition(pod, "Ready") == Some("True")
                            && pod["metadata"]["deletionTimestamp"].is_null()
                    });
                if ready.len() == count {
                    return Ok(ready);
                }
                let others = others
                    .iter()
                    .map(|pod| format!("\n{}: {}", name_of(pod), pod["status"]));
                Err(format!(
                    "{} Ready{}",
                    ready.len(),
                    others.collect::<String>()
                ))
            },
        )
    }

    /// Waits until the object at a path exists and is `wanted`, and returns it.
    #[track_caller]
    pub fn await_object(&self, path: &str, what: &str, wanted: impl Fn(&Value) -> bool) -> Value {
        eventually(&format!("{path} to be {what}"), || {
            match self.api().try_get(path) {
                Ok(object) if wanted(&object) => Ok(object),
                Ok(mut object) => {
                    object["metadata"]["managedFields"].take();
                    Err(object)
                }
                Err(refusal) => Err(refusal.message.into()),
            }
        })
    }

    #[track_caller]
    pub fn await_gone(&self, path: &str) {
        eventually(&format!("{path} to go"), || {
            match self.api().try_get(path) {
                Err(refusal) if refusal.code == Some(404) => Ok(()),
                Err(refusal) => Err(refusal.message.into()),
                Ok(object) => Err(object),
            }
        });
    }

    #[track_caller]
    pub fn await_report(&self, name: &str, what: &str, wanted: impl Fn(&Value) -> bool) -> Value {
        self.await_object(&format!("{REPORTS}/{name}"), what, wanted)
    }
}
