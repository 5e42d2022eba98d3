//! StatefulSets, whose pods may need more than half of their members.

use std::rc::Rc;

use foldhash::HashSet;

use crate::api::Reason;
use crate::cluster::PodId;
use crate::forecast::{context::Context, notes::Notes, workloads::Workload};

pub(super) fn majority_of(members: usize) -> usize {
    members / 2 + 1
}

/// A StatefulSet or a group of them that has a Ready majority, and none without its drained pods.
pub(in crate::forecast) struct Majority {
    pub(in crate::forecast) members: Vec<PodId>,
    pub(in crate::forecast) needed: usize,
    /// Whether it is that of a group.
    pub(in crate::forecast) spans_sets: bool,
    replicas: usize,
    title: String,
}

impl Majority {
    /// A set in a group may yet be a shard, so its own majority counts as well.
    pub(in crate::forecast) fn at_stake(
        context: &Context,
        workloads: &[&Workload],
        is_drained: impl Fn(PodId) -> bool,
    ) -> Vec<Self> {
        let (mut all, mut seen) = (Vec::new(), HashSet::default());
        for workload in workloads.iter().filter(|it| it.key.1 == "StatefulSet") {
            // A set of one or two cannot spare a member, so it does not count on a majority.
            if let replicas @ 3.. = workload.scale() {
                let members = workload.members.clone();
                all.push(Self::new(members, replicas, workload.title(), false));
            }
            if let Some(group) = &workload.stateful_group
                && let Ok(replicas @ 3..) = usize::try_from(group.replicas())
                && seen.insert(Rc::as_ptr(group))
            {
                let members = workload.pods_of_group().copied().collect();
                let title = format!("The group of {}", group.title());
                all.push(Self::new(members, replicas, title, true));
            }
        }
        all.retain(
            |Self {
                 members, needed, ..
             }| {
                let ready = || members.iter().filter(|&&id| context.pod(id).is_ready());
                let staying = ready().filter(|&&id| !is_drained(id)).take(*needed).count();
                staying < *needed && ready().count() >= *needed
            },
        );
        all
    }

    fn new(members: Vec<PodId>, replicas: usize, title: String, spans_sets: bool) -> Self {
        Self {
            members,
            needed: majority_of(replicas),
            spans_sets,
            replicas,
            title,
        }
    }

    pub(in crate::forecast) fn explain(&self, notes: &mut Notes) {
        // Under maxUnavailable, a budget stops counting a set for as long as that has no pod.
        let remedy = if self.spans_sets {
            format!(
                "Put all its sets under one PodDisruptionBudget with minAvailable: {}, and spread \
                 their pods over nodes.",
                self.replicas - 1
            )
        } else {
            "Give it a PodDisruptionBudget with maxUnavailable: 1, and spread its pods over nodes."
                .to_owned()
        };
        notes.add(
            Reason::MajorityLost,
            format!(
                "{} drops below a majority: fewer than {} of its {} replicas are Ready. If they \
                 need a quorum, it stops serving.",
                self.title, self.needed, self.replicas
            ),
            remedy,
        );
    }
}
