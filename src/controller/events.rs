//! Kubernetes Events, on transitions only. They follow what has been written to a report, so
//! neither a restart nor a change of leader repeats one.

use std::collections::HashSet;
use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::ObjectReference;
use k8s_openapi::api::events::v1::Event;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{MicroTime, ObjectMeta};
use kube::api::{Api, PostParams};
use tokio::sync::mpsc;
use tokio::time::sleep;
use tracing::{info, warn};

use super::metrics::Metrics;
use super::row::is_lost;
use super::stored::suffixed;
use super::writer::{WriteError, Writer};
use crate::api::{DrainReportStatus, Eviction, Fate, Outcome, Phase, PodReport, Verdict};
use crate::source::watch::Fault;

const NOTE_BYTES: usize = 1024;
const PAUSE: Duration = Duration::from_millis(50);
const ATTEMPTS: u32 = 4;

/// An Event, before it is given a name and a time.
#[derive(Debug)]
pub(super) struct Notice {
    regarding: Subject,
    warning: bool,
    reason: &'static str,
    note: String,
}

#[derive(Debug)]
struct Subject {
    /// A pod's namespace. A Node has none.
    namespace: Option<String>,
    name: String,
    uid: String,
}

/// What has been told of one drain.
#[derive(Debug, Default)]
pub(super) struct Told {
    phase: Option<Phase>,
    stuck: bool,
    /// Each pod's UID with each reason given for it. A forecast that flaps is told once.
    pods: HashSet<(String, &'static str)>,
}

const JUDGED: &str = "Judged";

impl Told {
    /// Takes note of a status that has been stored, and gives the Events for what is new in it.
    /// With `metrics`, also counts the forecasts that it newly confirms or refutes.
    pub(super) fn update(
        &mut self,
        name: &str,
        status: &DrainReportStatus,
        metrics: Option<&Metrics>,
    ) -> Vec<Notice> {
        let Some(drain) = &status.drain else {
            return Vec::new();
        };
        let see = format!("See kubectl get drainreport {name} -o yaml.");
        let on_node = |warning, reason, message: &str| Notice {
            regarding: Subject {
                namespace: None,
                name: drain.node.clone(),
                uid: drain.node_uid.clone(),
            },
            warning,
            reason,
            note: format!("Verdict: {}. {message} {see}", status.verdict),
        };
        let mut notices = Vec::new();
        if self.phase.replace(status.phase) != Some(status.phase) {
            let reason = match status.phase {
                Phase::Preview | Phase::Cordoned => "DrainForecast",
                Phase::Draining => "DrainStarted",
                Phase::Drained => "DrainCompleted",
                Phase::Ended => "DrainEnded",
            };
            let warning = status.verdict > Verdict::Unknown && status.phase != Phase::Ended;
            notices.push(on_node(warning, reason, &status.message));
            if metrics.is_some() {
                info!(node = drain.node, phase = %status.phase, verdict = %status.verdict, "Wrote {name}");
            }
        }
        let was_stuck = std::mem::replace(&mut self.stuck, status.stuck.is_some());
        if let Some(stuck) = status.stuck.as_ref().filter(|_| !was_stuck) {
            notices.push(on_node(true, "DrainStuck", &stuck.message));
        }

        let listed: HashSet<_> = status.pods.iter().map(|pod| &pod.uid).collect();
        self.pods.retain(|(uid, _)| listed.contains(uid));
        for pod in &status.pods {
            if let Some(observed) = pod.observed_fate
                && self.pods.insert((pod.uid.clone(), JUDGED))
                && pod.fate != Fate::Unknown
                && let Some(metrics) = metrics
            {
                let result = if observed == pod.fate {
                    "agreed"
                } else {
                    "disagreed"
                };
                let labels = [&pod.confidence.to_string(), result];
                metrics.forecast_outcomes.with_label_values(&labels).inc();
            }
            if let Some((reason, what)) = news(pod, status.phase)
                && self.pods.insert((pod.uid.clone(), reason))
            {
                let cause = pod.main_finding();
                let cause = cause.map(|f| format!(" {} {}", f.message, pod.remedy_now(f)));
                notices.push(Notice {
                    regarding: Subject {
                        namespace: Some(pod.namespace.clone()),
                        name: pod.name.clone(),
                        uid: pod.uid.clone(),
                    },
                    warning: true,
                    reason,
                    note: format!(
                        "The drain of node {} {what}.{}",
                        pod.node,
                        cause.unwrap_or_default()
                    ),
                });
            }
        }
        notices
    }
}

fn news(pod: &PodReport, phase: Phase) -> Option<(&'static str, &'static str)> {
    if is_lost(pod) {
        return (!pod.disposable)
            .then_some(("PodLost", "evicted this pod, and nothing replaces it"));
    }
    let leaves =
        pod.evicted_at.is_some() || pod.outcome == Outcome::Present && phase != Phase::Ended;
    match pod.observed_fate.unwrap_or(pod.fate) {
        _ if !leaves => None,
        _ if pod.eviction == Eviction::Blocked && pod.evicted_at.is_none() => {
            Some(("EvictionBlocked", "cannot evict this pod"))
        }
        _ if pod.disposable => None,
        Fate::Lost => Some((
            "PodAtRisk",
            "will evict this pod, and nothing will replace it",
        )),
        Fate::Stranded => Some((
            "PodAtRisk",
            "leaves this pod without a replacement that can run",
        )),
        Fate::Returns => Some((
            "PodAtRisk",
            "sends this pod's replacement to a draining node",
        )),
        _ => None,
    }
}

/// Sends Events one at a time, so that they never crowd out a report.
pub(super) async fn send_all(writer: Writer, instance: String, mut queue: mpsc::Receiver<Notice>) {
    let mut failing = false;
    while let Some(notice) = queue.recv().await {
        let event = notice.into_event(&instance);
        let namespace = event.metadata.namespace.as_deref().unwrap_or_default();
        let api = Api::<Event>::namespaced(writer.client.clone(), namespace);
        for attempt in 1..=ATTEMPTS {
            let result = writer
                .attempt("events", api.create(&PostParams::default(), &event))
                .await;
            match result {
                Err(WriteError::Failed(
                    Fault::Stalled | Fault::Unreachable(_) | Fault::Refused(_),
                )) if attempt < ATTEMPTS => {
                    sleep(Duration::from_secs(1 << attempt)).await;
                    continue;
                }
                Err(error @ (WriteError::Failed(_) | WriteError::Invalid(_))) => {
                    if !std::mem::replace(&mut failing, true) {
                        warn!(
                            "Dropped an Event in namespace {namespace}: {error}. Reports are unaffected."
                        );
                    }
                }
                _ => failing = false,
            }
            break;
        }
        sleep(PAUSE).await;
    }
}

impl Notice {
    // kube's `Recorder` makes names that are too long for a long node name, and folds a second
    // drain's Event into the first one's, under the old text.
    fn into_event(mut self, instance: &str) -> Event {
        let now = Timestamp::now();
        let Subject {
            namespace,
            name,
            uid,
        } = self.regarding;
        self.note
            .truncate(self.note.floor_char_boundary(NOTE_BYTES));
        Event {
            metadata: ObjectMeta {
                name: Some(suffixed(&name, &format!(".{:x}", now.as_nanosecond()))),
                namespace: Some(namespace.clone().unwrap_or_else(|| "default".to_owned())),
                ..ObjectMeta::default()
            },
            regarding: Some(ObjectReference {
                api_version: Some("v1".to_owned()),
                kind: Some(if namespace.is_some() { "Pod" } else { "Node" }.to_owned()),
                namespace,
                name: Some(name),
                uid: Some(uid),
                ..ObjectReference::default()
            }),
            action: Some("Report".to_owned()),
            reason: Some(self.reason.to_owned()),
            note: Some(self.note),
            type_: Some(if self.warning { "Warning" } else { "Normal" }.to_owned()),
            event_time: Some(MicroTime(now)),
            reporting_controller: Some("drainsight.io/controller".to_owned()),
            reporting_instance: Some(instance[..instance.floor_char_boundary(128)].to_owned()),
            ..Event::default()
        }
    }
}
