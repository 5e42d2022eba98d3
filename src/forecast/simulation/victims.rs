//! The pods that are preempted or deleted because of a drained pod, and what becomes of them.

use super::{slot::SlotState, state::Run};
use crate::api::{Fate, Finding, Reason, Victim};
use crate::cluster::{Kind, PodId};
use crate::forecast::{
    dependencies::outage,
    drained_pod::is_last_ready_replica,
    eviction::local_state,
    notes::Notes,
    owners,
    scenario::DrainedPod,
    workloads::{self, AfterEviction, WorkloadContext},
};
use crate::wording::some_of;

/// Pods that are preempted together, each with what its going causes in turn.
pub(super) fn preempted(context: &WorkloadContext, fates: &[(PodId, Fate)]) -> Vec<Victim> {
    let gone = Vec::from_iter(fates.iter().map(|&(id, _)| id));
    let victim = |&(id, fate): &(PodId, Fate)| {
        let pod = context.pod(id);
        let mut leads_to = outage::losses_with(context, id, &gone);
        if fate != Fate::Lost {
            let plan = workloads::plan(context, pod, &mut Notes::default());
            let is_last = is_last_ready_replica(context, pod, &plan, |id| !gone.contains(&id));
            leads_to.extend(is_last.then_some(Reason::NoReadyReplica));
            let mut notes = Notes::default();
            local_state::explain(context.snapshot, pod, false, &mut notes);
            leads_to.extend(notes.findings.iter().map(|finding| finding.reason));
        }
        Victim {
            leads_to,
            ..owners::victim(context.snapshot, Kind::Pod, &pod.meta, fate)
        }
    };
    fates.iter().map(victim).collect()
}

impl Run<'_, '_> {
    /// The running pods that make way for this pod's replacement, or for a waiting pod that its
    /// leaving has let in. A victim's replacement may preempt in turn.
    pub(super) fn preempted_for(&self, drained: &DrainedPod) -> Vec<PodId> {
        let pods = self.context.snapshot.pods();
        let mut victims = self
            .knock_on_victims
            .get(&drained.id)
            .cloned()
            .unwrap_or_default();
        victims.extend(self.slot(drained.id).iter().flat_map(|slot| &slot.victims));
        let mut followed = 0;
        while let Some(&victim) = victims.get(followed) {
            followed += 1;
            // A pod that was made in this run has the slot of the pod that it replaces.
            if victim >= pods.len() || self.scenario.drained(victim).is_some() {
                continue;
            }
            for &next in self.slot(victim).iter().flat_map(|slot| &slot.victims) {
                if !victims.contains(&next) {
                    victims.push(next);
                }
            }
        }
        victims.retain(|&id| pods.get(id).is_some_and(|pod| !pod.node.is_empty()));
        victims
    }

    pub(super) fn fate_of_victim(&self, victim: PodId) -> Fate {
        let Some(slot) = self.slot(victim) else {
            let pod = self.context.pod(victim);
            return match workloads::plan(self.context, pod, &mut Notes::default()).after_eviction {
                AfterEviction::Settled(fate) => fate,
                AfterEviction::Unknown(_) | AfterEviction::Replaced(_) => Fate::Unknown,
            };
        };
        match slot.state {
            state if state.is_closed() => Fate::Lost,
            SlotState::Filled(pod)
                if self.cache.node_of(pod).is_some() || self.gets_new_node(slot) =>
            {
                Fate::Moves
            }
            _ => Fate::Stranded,
        }
    }

    pub(super) fn explain_preemptions(&self, drained: &DrainedPod, notes: &mut Notes) {
        let victims = self.preempted_for(drained);
        if victims.is_empty() {
            return;
        }
        let names = some_of(victims.iter().map(|&id| &self.context.pod(id).meta));
        let (message, remedy) = if self.knock_on_victims.contains_key(&drained.id) {
            (
                format!(
                    "The drain makes way for a pod that is waiting, which then preempts {names}."
                ),
                "Make room for the waiting pods of high priority first.",
            )
        } else {
            (
                format!(
                    "No node has room, so the replacement preempts pods of lower priority, such as \
                     {names}."
                ),
                "Add a node first. Preemption heeds no budget.",
            )
        };
        let fates = Vec::from_iter(victims.iter().map(|&id| (id, self.fate_of_victim(id))));
        notes.findings.push(Finding {
            victims: preempted(self.context, &fates),
            ..Finding::new(Reason::PreemptsPods, message, remedy)
        });
    }

    /// Names the running pods on other nodes that go for good.
    pub(super) fn explain_deleted_elsewhere(
        &self,
        pods: impl Iterator<Item = PodId>,
        cause: &str,
        notes: &mut Notes,
    ) {
        let elsewhere = Vec::from_iter(pods.filter(|&id| {
            let pod = self.context.pod(id);
            self.scenario.drained(id).is_none() && pod.is_active() && !pod.node.is_empty()
        }));
        if elsewhere.is_empty() {
            return;
        }
        let names = some_of(elsewhere.iter().map(|&id| {
            let pod = self.context.pod(id);
            format!("{} (on {})", pod.meta.name, pod.node)
        }));
        let snapshot = self.context.snapshot;
        let lost = |&id: &PodId| {
            owners::victim(snapshot, Kind::Pod, &snapshot.pods()[id].meta, Fate::Lost)
        };
        let mut victims = Vec::from_iter(elsewhere.iter().map(lost));
        // A large Job's pods all tell the same story, and would fill the report.
        victims.dedup_by(|a, b| (&a.owners, a.disposable) == (&b.owners, b.disposable));
        notes.findings.push(Finding {
            victims,
            ..Finding::new(
                Reason::DependentsDeleted,
                format!("{cause} {names}."),
                "Let their work finish first.",
            )
        });
    }
}
