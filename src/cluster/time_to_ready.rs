//! How long a pod took to turn Ready. Only the pods that rules ask about have it, since replicas
//! differ in their times, and reading those would keep them from sharing one status.

use std::sync::{PoisonError, RwLock};

use super::{Labels, PodFields, Selector, Text, Time, parse::parse};

/// It belongs to the process, as the annotations that are kept do.
static WANTED: RwLock<Vec<Selector>> = RwLock::new(Vec::new());

fields! {
    struct TimedPod { status: TimedStatus }
    struct TimedStatus { conditions: Vec<TimedCondition>, container_statuses: Vec<TimedContainer> }
    struct TimedCondition { r#type: Text, status: Text, last_transition_time: Option<Time> }
    struct TimedContainer { state: TimedState }
    struct TimedState { running: Running }
    struct Running { started_at: Option<Time> }
}

/// The pods that are decoded from here on have their time noted, if this selects them.
pub(crate) fn keep(selector: &Selector) {
    let mut wanted = WANTED.write().unwrap_or_else(PoisonError::into_inner);
    if !wanted.contains(selector) {
        wanted.push(selector.clone());
    }
}

pub(crate) fn is_kept(labels: &Labels) -> bool {
    let wanted = WANTED.read().unwrap_or_else(PoisonError::into_inner);
    wanted.iter().any(|selector| selector.matches(labels))
}

/// A snapshot has no times, and holds what was noted when it was taken.
pub(super) fn note(pod: &mut PodFields, json: &[u8]) {
    if is_kept(&pod.metadata.labels) {
        pod.status.seconds_to_ready = measure(json).or(pod.status.seconds_to_ready);
    }
}

/// From the start of its last container. `ContainersReady` is preferred, since `Ready` also starts
/// afresh when the node misses a heartbeat.
fn measure(json: &[u8]) -> Option<i64> {
    let status = parse::<TimedPod>(json).ok()?.status;
    let containers = status.container_statuses.iter();
    let started = (containers.filter_map(|container| container.state.running.started_at)).max()?;
    let condition = |name: &str| status.conditions.iter().find(|each| each.r#type == name);
    let ready = condition("ContainersReady").or_else(|| condition("Ready"))?;
    let since = ready
        .last_transition_time
        .filter(|_| ready.status == "True")?;
    Some(since.seconds_since(started).max(0))
}
