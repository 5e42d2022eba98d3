//! A replica slot: the place in a workload that an evicted pod leaves, and a replacement fills.

use std::rc::Rc;

use super::style::Twist;
use crate::api::Finding;
use crate::cluster::PodId;
use crate::forecast::{
    admission::quota::Charge,
    scenario::GroupId,
    workloads::{Allowance, Blueprint, Design, Replacement, Workload},
};

/// An index into a run's slots.
pub(super) type SeatId = usize;

pub(super) struct Seat<'a> {
    pub(super) workload: Rc<Workload<'a>>,
    pub(super) replacement: Replacement<'a>,
    /// The pod that left it, unless it was vacant from the start.
    pub(super) origin: Option<PodId>,
    /// None for a workload that has no pod on the drained nodes.
    pub(super) group: Option<GroupId>,
    pub(super) luck: u64,
    pub(super) state: SeatState<'a>,
    pub(super) delayed_by: Option<Charge<'a>>,
    pub(super) victims: Vec<PodId>,
}

#[derive(Clone, Copy)]
pub(super) enum SeatState<'a> {
    /// Its controller has not had its cue.
    Vacant,
    /// Its blueprint says why.
    Refused,
    AwaitsOrdinal(i64),
    OverQuota(Charge<'a>),
    Filled(PodId),
    Unwanted,
    JobFailed,
    /// The garbage collector took the pod's owner.
    Collected,
}

impl SeatState<'_> {
    pub(super) fn is_closed(self) -> bool {
        matches!(self, Self::Unwanted | Self::JobFailed | Self::Collected)
    }
}

/// A workload as it changes during a run.
pub(super) struct Crew {
    pub(super) surplus: usize,
    pub(super) allowance: Option<Allowance>,
    pub(super) seats: Vec<SeatId>,
}

/// The blueprint that this run builds to.
pub(super) fn blueprint<'d, 'a>(
    design: &'d Design<'a>,
    twist: Twist,
) -> &'d Result<Blueprint<'a>, Finding> {
    match twist {
        Twist::Blueprint(number) => design.alternatives.get(number).unwrap_or(&design.blueprint),
        _ => &design.blueprint,
    }
}
