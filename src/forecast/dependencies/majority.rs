//! StatefulSets, whose pods may need more than half of their members.

use crate::api::Reason;
use crate::cluster::PodId;
use crate::forecast::{context::Context, notes::Notes, workloads::Workload};

pub(super) fn majority_of(members: usize) -> usize {
    members / 2 + 1
}

/// A StatefulSet that has a Ready majority, and none without its drained pods.
pub(in crate::forecast) struct Majority {
    pub(in crate::forecast) members: Vec<PodId>,
    pub(in crate::forecast) needed: usize,
    replicas: usize,
    title: String,
}

impl Majority {
    pub(in crate::forecast) fn at_stake(
        context: &Context,
        workload: &Workload,
        is_drained: impl Fn(PodId) -> bool,
    ) -> Option<Self> {
        let replicas = workload.scale();
        // A set of one or two cannot spare a member, so it does not count on a majority.
        if workload.key.1 != "StatefulSet" || replicas < 3 {
            return None;
        }
        let ready = || (workload.members.iter()).filter(|&&id| context.pod(id).is_ready());
        let needed = majority_of(replicas);
        let staying = ready().filter(|&&id| !is_drained(id)).take(needed).count();
        (staying < needed && ready().count() >= needed).then(|| Self {
            members: workload.members.clone(),
            needed,
            replicas,
            title: workload.title(),
        })
    }

    pub(in crate::forecast) fn explain(&self, notes: &mut Notes) {
        notes.add(
            Reason::MajorityLost,
            format!(
                "{} drops below a majority, {} Ready of its {} replicas. If they need a quorum, \
                 it stops serving.",
                self.title, self.needed, self.replicas
            ),
            "Give it a PodDisruptionBudget with maxUnavailable: 1, and spread its pods over nodes.",
        );
    }
}
