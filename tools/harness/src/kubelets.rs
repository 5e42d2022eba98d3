//! A stand-in for every node's kubelet: it starts bound pods and finishes deleted ones.

use std::collections::{HashMap, HashSet};
use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures::StreamExt;
use http::Method;
use k8s_openapi::api::core::v1::Pod;
use kube::core::{ApiResource, DynamicObject};
use kube::runtime::watcher::{self, Event};
use serde_json::{Value, json};
use tokio::task::JoinHandle;

use crate::api::{Api, RUNTIME, name_of};

/// The pod annotation that names a [`PodState`]. Changing it changes the pod's status.
pub const STATE_ANNOTATION: &str = "test.drainsight.io/state";

/// The pod annotation that gives its containers' exit code once it is deleted. The default is 143.
pub const EXIT_CODE_ANNOTATION: &str = "test.drainsight.io/exit-code";

/// The pod annotations that give its own delays in seconds, as `20`, or as `15-25` for replicas
/// that differ.
const START_ANNOTATION: &str = "test.drainsight.io/start-seconds";
const STOP_ANNOTATION: &str = "test.drainsight.io/stop-seconds";

/// What becomes of a pod once it is bound.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, serde::Deserialize, strum::Display, strum::EnumString,
)]
pub enum PodState {
    #[default]
    Ready,
    /// Ready again after a crash.
    Restarted,
    Unready,
    CrashLooping,
    Pulling,
    Succeeded,
    Failed,
}

#[derive(Clone, Default)]
struct Settings {
    start_delay: Duration,
    stop_delay: Duration,
    dead: HashSet<String>,
}

pub struct Kubelets {
    api: Api,
    settings: Arc<Mutex<Settings>>,
    task: Mutex<JoinHandle<()>>,
}

impl Kubelets {
    pub(crate) fn start(api: Api) -> Self {
        let settings = Arc::<Mutex<Settings>>::default();
        let task = RUNTIME.spawn(run(api.clone(), settings.clone()));
        Self {
            api,
            settings,
            task: Mutex::new(task),
        }
    }

    /// Forgets every pod, and lists them again.
    pub(crate) fn restart(&self) {
        let task = RUNTIME.spawn(run(self.api.clone(), self.settings.clone()));
        std::mem::replace(&mut *self.task.lock().unwrap(), task).abort();
    }

    /// How long a bound pod takes to start. Shortening it releases the pods that are waiting.
    pub fn set_start_delay(&self, delay: Duration) {
        self.settings.lock().unwrap().start_delay = delay;
    }

    /// How long a deleted pod stays Terminating. Shortening it releases those that are waiting.
    pub fn set_stop_delay(&self, delay: Duration) {
        self.settings.lock().unwrap().stop_delay = delay;
    }

    /// Stops serving a node, and marks it as the node controller does after missed heartbeats.
    pub fn kill(&self, node: &str) {
        self.settings.lock().unwrap().dead.insert(node.to_owned());
        self.report_node(node, "Unknown", "NodeStatusUnknown");
    }

    pub fn is_dead(&self, node: &str) -> bool {
        self.settings.lock().unwrap().dead.contains(node)
    }

    pub fn revive(&self, node: &str) {
        self.report_node(node, "True", "KubeletReady");
        self.settings.lock().unwrap().dead.remove(node);
    }

    fn report_node(&self, node: &str, status: &str, reason: &str) {
        let patch = json!({"status": {"conditions": [node_condition(status, reason)]}});
        self.api
            .patch(&format!("/api/v1/nodes/{node}/status"), &patch);
    }
}

impl Drop for Kubelets {
    fn drop(&mut self) {
        self.task.lock().unwrap().abort();
    }
}

/// A pod, and how far its kubelet has got with it.
struct Tracked {
    pod: Value,
    /// When it was bound or, once it is being deleted, when that began.
    since: Instant,
    reported: Option<PodState>,
    /// This version of the pod needs nothing more.
    settled: bool,
}

async fn run(api: Api, settings: Arc<Mutex<Settings>>) {
    let resource = ApiResource::erase::<Pod>(&());
    let pods = kube::Api::<DynamicObject>::all_with(api.client.clone(), &resource);
    let bound = watcher::Config::default().fields("spec.nodeName!=");
    let mut events = pin!(watcher::watcher(pods, bound));
    let mut tracked = HashMap::<Option<String>, Tracked>::new();
    let pause = Duration::from_millis(50);
    loop {
        match tokio::time::timeout(pause, events.next()).await {
            Ok(Some(Ok(Event::Apply(object) | Event::InitApply(object)))) => {
                let pod = json!(object);
                let known = tracked.remove(&object.metadata.uid);
                let reported = known.as_ref().and_then(|known| known.reported);
                let since = known
                    .filter(|known| is_deleted(&known.pod) == is_deleted(&pod))
                    .map_or_else(Instant::now, |known| known.since);
                tracked.insert(
                    object.metadata.uid,
                    Tracked {
                        pod,
                        since,
                        reported,
                        settled: false,
                    },
                );
            }
            Ok(Some(Ok(Event::Delete(object)))) => drop(tracked.remove(&object.metadata.uid)),
            // The API server is away, and the watcher will try again.
            Ok(Some(Err(_))) => tokio::time::sleep(pause * 4).await,
            _ => {}
        }
        let settings = settings.lock().unwrap().clone();
        for pod in tracked.values_mut().filter(|pod| !pod.settled) {
            pod.advance(&api, &settings).await;
        }
    }
}

fn is_deleted(pod: &Value) -> bool {
    pod["metadata"]["deletionTimestamp"].is_string()
}

fn exit_code(pod: &Value) -> u8 {
    let code = pod["metadata"]["annotations"][EXIT_CODE_ANNOTATION].as_str();
    code.map_or(143, |code| code.parse().expect("an exit code"))
}

/// Within a range, the pod's UID draws the delay.
fn own_delay(pod: &Value, annotation: &str) -> Option<Duration> {
    let text = pod["metadata"]["annotations"][annotation].as_str()?;
    let (least, most) = text.split_once('-').unwrap_or((text, text));
    let [least, most] = [least, most].map(|it| it.parse::<f64>().expect("seconds"));
    let draw = u8::from_str_radix(&pod["metadata"]["uid"].as_str()?[..2], 16).expect("a UID");
    let share = f64::from(draw) / f64::from(u8::MAX);
    Some(Duration::from_secs_f64(least + (most - least) * share))
}

impl Tracked {
    async fn advance(&mut self, api: &Api, settings: &Settings) {
        let (pod, meta) = (&self.pod, &self.pod["metadata"]);
        let deleted = is_deleted(pod);
        let delay = match (deleted, self.reported) {
            (true, _) => own_delay(pod, STOP_ANNOTATION).unwrap_or(settings.stop_delay),
            (false, None) => own_delay(pod, START_ANNOTATION).unwrap_or(settings.start_delay),
            (false, Some(_)) => Duration::ZERO,
        };
        let node = pod["spec"]["nodeName"].as_str().unwrap_or_default();
        if settings.dead.contains(node) || self.since.elapsed() < delay {
            return;
        }
        let wanted = match meta["annotations"][STATE_ANNOTATION].as_str() {
            _ if deleted && exit_code(pod) == 0 => PodState::Succeeded,
            _ if deleted => PodState::Failed,
            Some(state) => state.parse().expect("a PodState"),
            None => PodState::Ready,
        };
        let namespace = meta["namespace"].as_str().expect("a namespace");
        let path = format!("/api/v1/namespaces/{namespace}/pods/{}", name_of(pod));
        let finished = matches!(
            pod["status"]["phase"].as_str(),
            Some("Succeeded" | "Failed")
        );
        let result = if !finished && self.reported != Some(wanted) {
            let patch = json!({
                "metadata": {"resourceVersion": meta["resourceVersion"]},
                "status": pod_status(pod, wanted),
            });
            let result = api
                .send(Method::PATCH, &format!("{path}/status"), &patch)
                .await;
            self.reported = result.is_ok().then_some(wanted).or(self.reported);
            result
        } else if deleted
            && (meta["deletionGracePeriodSeconds"] != 0 || meta["finalizers"].is_null())
        {
            // An API server that stops in mid-deletion leaves the pod behind, with no grace period.
            let options = json!({"gracePeriodSeconds": 0, "preconditions": {"uid": meta["uid"]}});
            api.send(Method::DELETE, &path, &options).await
        } else {
            Ok(Value::Null)
        };
        // After a conflict, the watch brings the newer version.
        self.settled =
            result.map_or_else(|refusal| matches!(refusal.code, Some(404 | 409)), |_| true);
    }
}

fn now() -> String {
    format!("{:.0}", jiff::Timestamp::now())
}

/// A node's Ready condition.
pub fn node_condition(status: &str, reason: &str) -> Value {
    json!({"type": "Ready", "status": status, "reason": reason,
           "lastHeartbeatTime": now(), "lastTransitionTime": now()})
}

/// The status that a kubelet reports for a pod in that state.
pub fn pod_status(pod: &Value, state: PodState) -> Value {
    let now = now();
    let ready = matches!(state, PodState::Ready | PodState::Restarted);
    let restarts = u8::from(state == PodState::Restarted);
    let waiting = |reason: &str| json!({"waiting": {"reason": reason}});
    let exited = |code: u8, reason: &str| json!({"terminated": {"exitCode": code, "reason": reason, "finishedAt": now}});
    let (phase, main) = match state {
        PodState::Ready | PodState::Restarted | PodState::Unready => {
            ("Running", json!({"running": {"startedAt": now}}))
        }
        PodState::CrashLooping => ("Running", waiting("CrashLoopBackOff")),
        PodState::Pulling => ("Pending", waiting("ImagePullBackOff")),
        PodState::Succeeded => ("Succeeded", exited(0, "Completed")),
        PodState::Failed => ("Failed", exited(exit_code(pod), "Error")),
    };
    let each = |list: &Value| list.as_array().cloned().unwrap_or_default().into_iter();
    let status = |container: &Value, state: &Value, ready: bool| {
        json!({"name": container["name"], "image": container["image"], "imageID": "",
               "restartCount": restarts, "ready": ready, "started": state["running"].is_object(),
               "state": state})
    };
    let containers = each(&pod["spec"]["containers"]).map(|c| status(&c, &main, ready));
    let init_containers = each(&pod["spec"]["initContainers"]).map(|c| {
        if c["restartPolicy"] == "Always" {
            status(&c, &main, ready)
        } else {
            status(&c, &exited(0, "Completed"), true)
        }
    });
    let ours = [
        ("Initialized", true),
        ("ContainersReady", ready),
        ("Ready", ready),
    ];
    let conditions = each(&pod["status"]["conditions"])
        .filter(|condition| ours.iter().all(|(kind, _)| condition["type"] != *kind))
        .chain(ours.map(|(kind, holds)| {
            json!({"type": kind, "status": if holds { "True" } else { "False" },
                   "lastTransitionTime": now})
        }));
    json!({
        "phase": phase,
        "startTime": pod["status"]["startTime"].as_str().unwrap_or(&now),
        "conditions": conditions.collect::<Value>(),
        "containerStatuses": containers.collect::<Value>(),
        "initContainerStatuses": init_containers.collect::<Value>(),
    })
}

/// The status that a kubelet reports for a pod that it killed because its node is shutting down.
pub fn shutdown_status(pod: &Value) -> Value {
    let message = "Pod was terminated in response to imminent node shutdown.";
    let mut status = pod_status(pod, PodState::Failed);
    status["reason"] = "Terminated".into();
    status["message"] = message.into();
    status["conditions"]
        .as_array_mut()
        .expect("a list")
        .push(json!({
            "type": "DisruptionTarget", "status": "True", "reason": "TerminationByKubelet",
            "message": message, "lastTransitionTime": now(),
        }));
    status
}
