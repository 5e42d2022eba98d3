//! Jobs: an eviction counts as a failure, unless the pod exits with 0.

use std::rc::Rc;

use super::{
    cache::WorkloadContext,
    job_failures::{FailureEffect, JobFailures},
    variants::{PodTemplate, PodVariants},
    workload::{Replacement, ReplacementPlan, Trigger, Workload, WorkloadKind},
};
use crate::api::{Fate, Reason};
use crate::cluster::{FailureRule, Job, Pod, annotation};
use crate::forecast::{
    context::Context, eviction::termination, notes::Notes, scheduler::ClaimSource,
};

/// What a container that does not handle SIGTERM exits with.
const USUAL_EXIT_CODE: i32 = 143;
/// What it may exit with instead: an error of its own, or SIGKILL after the grace period.
const OTHER_EXIT_CODES: [i32; 2] = [1, 137];

const EXIT_WITH_AN_ERROR: &str =
    "Make sure that the program exits with an error when it is stopped early.";

pub(super) fn plan<'a>(
    context: &WorkloadContext<'a>,
    pod: &'a Pod,
    job: &'a Job,
    notes: &mut Notes,
) -> ReplacementPlan<'a> {
    let (name, spec) = (&job.meta.name, &job.spec);
    if is_managed_elsewhere(job) {
        let message = format!(
            "Job {name} is managed by {}, not by Kubernetes' own controller.",
            spec.managed_by
        );
        notes.add_uncertain(
            Reason::UnknownController,
            message,
            "Check what that controller does with an evicted pod.",
        );
        return ReplacementPlan::settled(Fate::Unknown);
    }
    let waits_for_end = job.waits_for_pods_to_end();
    let key = (job.meta.namespace.as_str(), "Job", name.as_str());
    let workload = context.workloads.get_or(key, || {
        // A Job that waits for pods to end has not yet counted its terminating ones as failures.
        let mut failures = JobFailures::of(job);
        let ends_soon = |pod: &&Pod| {
            pod.meta.is_deleting() && !pod.is_finished() && !termination::hangs(context, pod)
        };
        let pods = context.pods_of(&job.meta).map(|id| context.pod(id));
        for ending in pods.filter(|pod| waits_for_end && ends_soon(pod)) {
            failures.record(failure_effect(job, ending, USUAL_EXIT_CODE));
        }
        let members = context.active_pods_of(&job.meta);
        let workload = Workload::new(key, members, WorkloadKind::Job(failures));
        Rc::new(Workload {
            surplus: workload.members.len().saturating_sub(wanted(job)),
            ..workload
        })
    });
    if let Some(why) = stopped(context, job, &workload) {
        let message = format!("Job {name} {why}, so it makes no more pods.");
        notes.tell(Reason::NotWanted, message);
        return ReplacementPlan::settled(Fate::Lost);
    }
    let failure_effect = failure_effect(job, pod, USUAL_EXIT_CODE);
    let listed = rules(job)
        .iter()
        .flat_map(|rule| &rule.on_exit_codes)
        .flat_map(|codes| &codes.values);
    if !termination::hangs(context, pod)
        && OTHER_EXIT_CODES
            .iter()
            .chain(listed)
            .any(|&code| code != 0 && self::failure_effect(job, pod, code) != failure_effect)
    {
        notes.add_uncertain(
            Reason::ExitCodeDecides,
            format!(
                "The podFailurePolicy of Job {name} hangs on the exit code, which is taken to be \
                 {USUAL_EXIT_CODE}."
            ),
            "Put a rule on DisruptionTarget before the rules on exit codes.",
        );
    } else if waits_for_end
        && (may_succeed(context, pod) || any_ending_pod_may_succeed(context, job))
    {
        notes.add_uncertain(
            Reason::ExitCodeDecides,
            format!(
                "Job {name} waits to see how its pods exit. One that exits with 0 on SIGTERM \
                 counts as a success and is not replaced."
            ),
            EXIT_WITH_AN_ERROR,
        );
    } else if may_succeed(context, pod) && failure_matters(job, &workload, failure_effect) {
        // The controller counts a deleted pod as failed only if it has not reached Succeeded by the
        // next sync (`isPodFailed`), which a quick exit beats.
        notes.add_uncertain(
            Reason::ExitCodeDecides,
            format!(
                "Job {name} is taken to count the eviction as a failure. If the pod promptly exits \
                 with 0 on SIGTERM, it counts as a success, and its work is not run again."
            ),
            EXIT_WITH_AN_ERROR,
        );
    }
    let variants = workload.variants_for(pod, || {
        let template = PodTemplate {
            source: &job.meta,
            labels: spec.template.labels.clone(),
            spec: &spec.template.spec,
            claims: ClaimSource::existing_in(&job.meta.namespace),
            siblings: None,
            running: Some(pod),
            origin: Some(&spec.template.spec),
        };
        PodVariants::new(context, &template)
    });
    let trigger = if waits_for_end {
        Trigger::Gone
    } else {
        Trigger::Terminating
    };
    let replacement = Replacement {
        failure_effect,
        ..Replacement::new(variants, trigger, workload.readiness(context, pod))
    };
    ReplacementPlan::replaced(workload, replacement, notes)
}

/// The reason with which the Job fails when its pods on this pod's node are evicted, if it does.
pub(super) fn failure_reason(context: &Context, job: &Job, pod: &Pod) -> Option<&'static str> {
    if job.has_ended() || job.spec.suspend || is_managed_elsewhere(job) {
        return None;
    }
    let neighbours = context.pods_on(context.node_of(pod)?);
    let mut failures = JobFailures::of(job);
    for evicted in neighbours.filter(|it| it.is_active() && it.meta.is_controlled_by(&job.meta)) {
        failures.record(failure_effect(job, evicted, USUAL_EXIT_CODE));
    }
    failures.reason()
}

/// Whether the pod can end as Succeeded once it is deleted. That takes containers that have all
/// started, and a kubelet to report how they exit.
fn may_succeed(context: &Context, pod: &Pod) -> bool {
    !pod.is_pending() && !termination::has_dead_kubelet(context, pod)
}

fn any_ending_pod_may_succeed(context: &Context, job: &Job) -> bool {
    let mut pods = context.pods_of(&job.meta).map(|id| context.pod(id));
    pods.any(|pod| pod.meta.is_deleting() && !pod.is_finished() && may_succeed(context, pod))
}

/// A failure differs from a success only if the Job would run the work again, or could fail.
fn failure_matters(job: &Job, workload: &Workload, effect: FailureEffect) -> bool {
    let could_fail = || {
        let mut failures = JobFailures::of(job);
        for _ in &workload.members {
            failures.record(effect);
        }
        effect == FailureEffect::FailsIndex || failures.job_has_failed()
    };
    wanted(job) > 0 || could_fail()
}

pub(super) fn is_managed_elsewhere(job: &Job) -> bool {
    !matches!(
        job.spec.managed_by.as_str(),
        "" | "kubernetes.io/job-controller"
    )
}

/// How many pods it wants running.
/// Without `completions`, the first success tells the other pods that the queue is empty.
pub(super) fn wanted(job: &Job) -> usize {
    let (parallelism, status) = (job.spec.parallelism.unwrap_or(1), &job.status);
    let wanted = match job.spec.completions {
        _ if job.has_ended() || job.spec.suspend => 0,
        Some(completions) => parallelism.min(completions.saturating_sub(status.succeeded)),
        None if status.succeeded > 0 => 0,
        None => parallelism,
    };
    usize::try_from(wanted).unwrap_or(0)
}

/// A Job past its deadline says so in a condition, so no clock is needed.
fn stopped(context: &Context, job: &Job, workload: &Workload) -> Option<&'static str> {
    let pods = workload.members.iter().map(|&id| context.pod(id));
    let restarts = pods.map(|pod| i64::from(pod.state.restarts));
    let restarts_in_place = job.spec.template.spec.restart_policy == "OnFailure";
    if job.has_ended() {
        Some("has ended")
    } else if job.spec.suspend {
        Some("is suspended")
    } else if restarts_in_place
        && restarts.sum::<i64>() >= i64::from(JobFailures::of(job).backoff_limit.max(1))
    {
        Some("has used up its backoffLimit in restarts")
    } else {
        None
    }
}

fn rules(job: &Job) -> &[FailureRule] {
    job.spec
        .pod_failure_policy
        .as_ref()
        .map_or(&[], |policy| &policy.rules)
}

/// The first rule that matches wins, and with none the failure is counted.
fn failure_effect(job: &Job, pod: &Pod, exit_code: i32) -> FailureEffect {
    let matches = |rule: &&FailureRule| match &rule.on_exit_codes {
        Some(codes) => codes.values.contains(&exit_code) == (codes.operator == "In"),
        None => rule
            .on_pod_conditions
            .iter()
            .any(|c| c.r#type == "DisruptionTarget" && matches!(c.status.as_str(), "" | "True")),
    };
    let earlier_failures = pod.meta.annotations.get(annotation::INDEX_FAILURES);
    let earlier_failures = earlier_failures.and_then(|count| count.parse().ok());
    let limit = job.spec.backoff_limit_per_index;
    let last_try = limit.is_some_and(|limit| earlier_failures.unwrap_or(0) >= limit);
    let rule = rules(job).iter().find(matches);
    match rule.map(|rule| rule.action.as_str()) {
        Some("Ignore") => FailureEffect::None,
        Some("FailJob") => FailureEffect::FailsJob,
        Some("FailIndex") => FailureEffect::FailsIndex,
        _ if last_try => FailureEffect::FailsIndex,
        _ => FailureEffect::Retry,
    }
}
