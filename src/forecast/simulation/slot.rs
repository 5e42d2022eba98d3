//! A replica slot: the place in a workload that an evicted pod leaves, and a replacement fills.

use std::rc::Rc;

use super::{variation::Assumption, webhooks::Refusal};
use crate::api::Finding;
use crate::cluster::PodId;
use crate::forecast::{
    admission::quota::Charge,
    scenario::GroupId,
    startup::Obstacle,
    workloads::{AdmittedPod, JobFailures, PodVariants, Replacement, Workload},
};

/// An index into a run's slots.
pub(super) type SlotId = usize;

pub(super) struct ReplicaSlot<'a> {
    pub(super) workload: Rc<Workload<'a>>,
    pub(super) replacement: Replacement<'a>,
    /// The pod that left it, unless it was vacant from the start.
    pub(super) origin: Option<PodId>,
    /// None for a workload that has no pod on the drained nodes.
    pub(super) group: Option<GroupId>,
    pub(super) seed: u64,
    pub(super) state: SlotState<'a>,
    pub(super) delayed_by: Option<Charge<'a>>,
    pub(super) victims: Vec<PodId>,
    /// Which of the run's new nodes has its pod.
    pub(super) new_node: Option<usize>,
    pub(super) setback: Option<Setback>,
}

/// What its pod met on its node, or would have met on another that it could have got.
pub(super) struct Setback {
    pub(super) obstacle: Box<Obstacle>,
    /// Whether the pod does not start in this run.
    pub(super) has_stopped: bool,
}

#[derive(Clone, Copy)]
pub(super) enum SlotState<'a> {
    /// Its controller has not yet tried to create the replacement.
    Vacant,
    /// The replacement is rejected; its `PodVariants` holds the finding.
    Refused,
    AwaitsOrdinal(i64),
    /// Its StatefulSet does not get this far. An index into the workload's sync errors.
    SyncFails(usize),
    AwaitsWebhook(Refusal),
    OverQuota(Charge<'a>),
    Filled(PodId),
    Unwanted,
    JobFailed,
    /// The garbage collector took the pod's owner.
    Collected,
}

impl SlotState<'_> {
    pub(super) fn is_closed(self) -> bool {
        matches!(self, Self::Unwanted | Self::JobFailed | Self::Collected)
    }
}

/// A workload as it changes during a run.
pub(super) struct WorkloadState {
    pub(super) surplus: usize,
    pub(super) failures: Option<JobFailures>,
    pub(super) slots: Vec<SlotId>,
    pub(super) ready_ordinals: ReadyOrdinals,
}

/// How many of an OrderedReady set's first members and first vacancies are known to be Ready. Only
/// a deletion can undo that, so they need no second look until the next one.
#[derive(Clone, Copy, Default)]
pub(super) struct ReadyOrdinals {
    pub(super) members: usize,
    pub(super) vacancies: usize,
    /// The run's number of deletions when they were counted.
    pub(super) deletions: usize,
}

/// The variant of the replacement that this run creates.
pub(super) fn variant_for<'d, 'a>(
    variants: &'d PodVariants<'a>,
    assumption: Assumption,
) -> &'d Result<AdmittedPod<'a>, Finding> {
    match assumption {
        Assumption::Variant(number) if let Some(other) = variants.alternatives.get(number) => other,
        Assumption::PoliciesRefuse if let Some(refused) = &variants.if_refused => refused,
        _ => &variants.expected,
    }
}
