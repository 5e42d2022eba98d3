//! How a roll that is played again may differ from the real one, and whom the real one kills.

use std::collections::BTreeMap;

use smol_str::format_smolstr;

use super::{Roll, Roller};
use crate::api::{Effect, Workload};
use crate::cluster::{Key, Node, Text};
use crate::forecast::{Effects, owners};
use crate::rolling::{report::Casualty, report::CasualtyFate, room::wants_room};

/// Ends the name of the pod that takes a stranded pod's room. No real pod's name has a space.
const STAND_IN: &str = " (rescued)";

#[derive(Clone, Default)]
pub(in crate::rolling) struct WhatIf {
    /// The nodes that get a twin before the roll begins.
    pub(in crate::rolling) more_nodes: Vec<Text>,
    /// They keep running, and so keep needing their room.
    pub(in crate::rolling) rescued: Vec<Casualty>,
    /// Whether a node that was cordoned before the roll comes back so.
    pub(in crate::rolling) keeps_cordons: bool,
}

impl WhatIf {
    pub(in crate::rolling) fn rescues(&self, workload: &Workload) -> bool {
        workload.name.ends_with(STAND_IN) || self.rescued.iter().any(|it| it.workload == *workload)
    }
}

impl Roll<'_> {
    /// The workloads whose pods give up their room for good, unless their owners do not mind.
    pub(in crate::rolling) fn casualties(&self) -> Vec<Casualty> {
        let mut fates = BTreeMap::new();
        for (group, state) in self.tracker.states() {
            let cause = state.stranded_by.as_ref().filter(|_| state.is_short());
            if state.is_lost {
                fates.insert((&group.workload, Effect::Lost), CasualtyFate::Lost);
            } else if cause.is_some_and(|(findings, _)| !wants_room(findings)) {
                fates.insert((&group.workload, Effect::Stranded), CasualtyFate::Stranded);
            }
        }
        let harms = self.tracker.evidence.harms.iter();
        let of_harms = harms.filter(|harm| !harm.possible).filter_map(|harm| {
            let workload = &harm.subject.workload;
            let pod = Key {
                namespace: workload.namespace.clone(),
                name: harm.subject.pod.clone()?,
            };
            let fate = *fates.get(&(workload, harm.effect))?;
            (!harm.subject.is_disposable).then(|| Casualty {
                workload: workload.clone(),
                fate,
                node: harm.node.clone(),
                pods: vec![pod],
            })
        });
        let mut all = BTreeMap::<Workload, Casualty>::new();
        for each in self.preempted.iter().cloned().chain(of_harms) {
            all.entry(each.workload.clone())
                .and_modify(|known| known.pods.extend_from_slice(&each.pods))
                .or_insert(each);
        }
        all.into_values().collect()
    }
}

impl Roller<'_> {
    /// A pod that leaves a node which is not drained has been preempted. One of negative priority
    /// is there to give way.
    pub(super) fn note_preemptions(&mut self, effects: &Effects) {
        let snapshot = self.cluster.snapshot();
        for pod in effects.departures.iter().map(|departure| &departure.pod) {
            let node = snapshot.get::<Node>("", &pod.node);
            if node.is_some_and(|node| !node.spec.unschedulable)
                && !self.step.nodes.contains(&pod.node)
                && pod.spec.priority.unwrap_or(0) >= 0
                && !snapshot.is_disposable(&pod.meta)
            {
                self.roll.preempted.push(Casualty {
                    workload: owners::workload_of(snapshot, pod),
                    fate: CasualtyFate::Preempted,
                    node: self.step.nodes[0].clone(),
                    pods: vec![pod.meta.key()],
                });
            }
        }
    }

    /// Before each step, since a pod that is preempted may be one that an earlier step made.
    pub(super) fn shield_rescued(&mut self) {
        let rescued = self.what_if.rescued.iter();
        let preempted = rescued.filter(|it| it.fate == CasualtyFate::Preempted);
        for pod in preempted.flat_map(|it| &it.pods) {
            self.cluster.shield(pod);
        }
    }

    /// Has the rescued pods that have just left ask for room again.
    pub(super) fn revive_rescued(&mut self, effects: &Effects) {
        if self.what_if.rescued.is_empty() {
            return;
        }
        for departure in &effects.departures {
            let pod = &departure.pod;
            let workload = owners::workload_of(self.cluster.snapshot(), pod);
            let is_stranded = |it: &Casualty| {
                it.fate == CasualtyFate::Stranded && it.pods.contains(&pod.meta.key())
            };
            if departure.is_lost && self.what_if.rescues(&workload) {
                self.cluster.recreate(pod);
            } else if self.what_if.rescued.iter().any(is_stranded) {
                let name = format_smolstr!("{}{STAND_IN}", pod.meta.name);
                self.cluster.add_stand_in(pod, name);
            }
        }
    }

    /// For a node that has just come back.
    pub(super) fn keep_cordon(&mut self, name: &str) {
        let before = self.baseline.snapshot.get::<Node>("", name);
        if self.what_if.keeps_cordons && before.is_some_and(|node| node.spec.unschedulable) {
            self.cluster.cordon(name);
        }
    }
}
