//! How many failed pods a Job can stand: backoffLimit, failed indexes and FailJob.

use smol_str::format_smolstr;

use crate::api::{Finding, Reason};
use crate::cluster::Job;
use crate::wording::counted;

/// What one pod's failure costs its Job.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::forecast) enum FailureEffect {
    None,
    Retry,
    FailsIndex,
    FailsJob,
}

/// The failures that a Job has had, and its limits on them.
#[derive(Clone, Copy)]
pub(in crate::forecast) struct JobFailures {
    failures: i32,
    pub(super) backoff_limit: i32,
    failed_indexes: i32,
    max_failed_indexes: i32,
    failed_by_policy: bool,
}

impl JobFailures {
    pub(super) fn of(job: &Job) -> Self {
        let unless_set = if job.spec.backoff_limit_per_index.is_some() {
            i32::MAX
        } else {
            6
        };
        Self {
            failures: job.status.failed,
            backoff_limit: job.spec.backoff_limit.unwrap_or(unless_set),
            failed_indexes: count_indexes(&job.status.failed_indexes),
            max_failed_indexes: job.spec.max_failed_indexes.unwrap_or(i32::MAX),
            failed_by_policy: false,
        }
    }

    pub(in crate::forecast) fn record(&mut self, failure_effect: FailureEffect) {
        let counts = i32::from(failure_effect != FailureEffect::None);
        let fails_index = i32::from(failure_effect == FailureEffect::FailsIndex);
        self.failures = self.failures.saturating_add(counts);
        self.failed_indexes = self.failed_indexes.saturating_add(fails_index);
        self.failed_by_policy |= failure_effect == FailureEffect::FailsJob;
    }

    /// Whether the Job has failed, which deletes its other pods too.
    pub(in crate::forecast) fn job_has_failed(&self) -> bool {
        self.reason().is_some()
    }

    /// The reason of the Job's `Failed` condition, once it has failed.
    pub(super) fn reason(&self) -> Option<&'static str> {
        if self.failed_by_policy {
            Some("PodFailurePolicy")
        } else if self.failures > self.backoff_limit {
            Some("BackoffLimitExceeded")
        } else {
            (self.failed_indexes > self.max_failed_indexes).then_some("MaxFailedIndexesExceeded")
        }
    }

    /// The Job with these failures in its status.
    pub(in crate::forecast) fn written_to(&self, job: &Job) -> Job {
        let mut job = job.clone();
        job.status.failed = self.failures;
        // Only their number is ever read.
        if self.failed_indexes > 0 {
            job.status.failed_indexes = format_smolstr!("1-{}", self.failed_indexes);
        }
        if self.job_has_failed() {
            job.mark_failed();
        }
        job
    }

    /// The wait before a replacement: 10 s, doubling with each failure, up to 10 minutes.
    pub(in crate::forecast) fn backoff_seconds(&self) -> u64 {
        (10 << (self.failures.clamp(1, 7) - 1)).min(600)
    }

    pub(in crate::forecast) fn explain_loss(&self, title: &str) -> Finding {
        let (why, remedy) = if self.failed_by_policy {
            (
                format!("{title} fails: its podFailurePolicy says FailJob."),
                "Let it finish first. In later Jobs, make the policy Ignore DisruptionTarget.",
            )
        } else if self.failures > self.backoff_limit {
            (
                format!(
                    "{title} fails: evictions bring it to {}, and its backoffLimit is {}.",
                    counted(self.failures, "failure"),
                    self.backoff_limit
                ),
                "Let it finish first, or raise backoffLimit. Give later Jobs a podFailurePolicy \
                 that ignores DisruptionTarget.",
            )
        } else if self.job_has_failed() {
            (
                format!(
                    "{title} fails: evictions take it past maxFailedIndexes of {}.",
                    self.max_failed_indexes
                ),
                "Let it finish first.",
            )
        } else {
            (
                format!("This pod's index of {title} fails for good."),
                "Let it finish first. Give later Jobs a podFailurePolicy that ignores \
                 DisruptionTarget.",
            )
        };
        Finding::new(Reason::JobFails, why, remedy)
    }
}

/// Counts a list such as `1,3-5`.
fn count_indexes(list: &str) -> i32 {
    let length = |range: &str| {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        last.parse::<i32>()
            .ok()?
            .checked_sub(first.parse().ok()?)?
            .checked_add(1)
    };
    list.split(',')
        .filter_map(length)
        .fold(0, i32::saturating_add)
}
