//! What an eviction really did to a Job. That hangs on how the pod exits, so it is read from the
//! Job's own status, and never from the forecast.

use jiff::SignedDuration;

use super::row::set_finding;
use crate::api::{Fate, Finding, Outcome, PodReport, Reason};
use crate::cluster::{Job, Kind, Object};
use crate::controller::cache::ClusterCache;
use crate::forecast::wants_replacement;

/// The Job controller counts a pod about a second after it ends.
const COUNTING_DELAY: SignedDuration = SignedDuration::from_secs(10);

/// For a pod that has been gone for `waited` and has no replacement. Where its Job shows that none
/// will come, enters why, and returns true.
pub(super) fn settle(pod: &mut PodReport, cache: &ClusterCache, waited: SignedDuration) -> bool {
    let Some(owner @ Object::Job(job)) = last_known_job(pod, cache) else {
        return false;
    };
    let name = &job.meta.name;
    let failed = |message: String| {
        let remedy = "If its work is still needed, run the Job again.";
        (Fate::Lost, Finding::new(Reason::JobFails, message, remedy))
    };
    let is_counted = || waited > COUNTING_DELAY && !job.has_ended() && !job.spec.suspend;
    let needs_no_pod = || wants_replacement(&cache.cluster, owner, &pod.name) == Some(false);
    let (fate, finding) = if let Some(reason) = condition(job, ["Failed", "FailureTarget"]) {
        failed(format!("Job {name} has failed: {reason}."))
    } else if pod.observed_fate.is_some() {
        // An earlier replacement ran, so the pod itself was not the one that succeeded.
        return false;
    } else if pod.fate == Fate::Lost && !job.status.failed_indexes.is_empty() && is_counted() {
        let indexes = &job.status.failed_indexes;
        failed(format!("Indexes of Job {name} have failed: {indexes}."))
    } else if condition(job, ["Complete", "SuccessCriteriaMet"]).is_some()
        || job.status.succeeded > 0 && is_counted() && needs_no_pod()
    {
        let message = format!(
            "Job {name} reports success and needs no other pod, as when a pod exits with 0 on SIGTERM."
        );
        let remedy = "Check that the work was done: a program that is stopped early should fail.";
        let finding = Finding::new(Reason::ExitCodeDecides, message, remedy);
        (Fate::Finished, finding)
    } else {
        return false;
    };
    (pod.findings).retain(|each| !matches!(each.reason, Reason::JobFails | Reason::WorkRestarts));
    set_finding(pod, finding);
    (pod.outcome, pod.observed_fate) = (Outcome::Gone, Some(fate));
    true
}

/// `ttlSecondsAfterFinished` can delete a Job as soon as it ends, so the history is asked too.
fn last_known_job<'a>(pod: &PodReport, cache: &'a ClusterCache) -> Option<&'a Object> {
    let name = pod.job()?;
    let is_it = |object: &&Object| matches!(object, Object::Job(job) if job.meta.name == name && job.meta.namespace == pod.namespace);
    let live = (cache.cluster).object(Kind::Job, &pod.namespace, name);
    live.or_else(|| (cache.history.earlier_states().map(|(object, _)| object)).find(is_it))
}

/// The reason of the first of those conditions that is True.
fn condition<'a>(job: &'a Job, types: [&str; 2]) -> Option<&'a str> {
    let mut conditions = job.status.conditions.iter();
    let found = conditions.find(|c| c.status == "True" && types.contains(&c.r#type.as_str()))?;
    Some(&found.reason)
}
