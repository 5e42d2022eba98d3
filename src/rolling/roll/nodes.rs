//! What a step does to the Nodes, before and after their drain.

use std::sync::Arc;

use super::Roller;
use crate::api::{Fate, Reason};
use crate::cluster::{Pod, Text};
use crate::forecast::{Drainer, Effects, NodeForecast, OldNode, Refusal};
use crate::rolling::schedule::Step;

impl Roller<'_> {
    /// Adds the nodes that come first, and cordons those that the drainer cordons ahead.
    pub(super) fn prepare(&mut self, step: &Step) {
        for node in &step.add_first {
            let twin = self.add_twin(&node.meta.name, step.drainer);
            if let Some(zone) = step.stray_zone.filter(|_| self.step_variation.is_unusual) {
                self.cluster.move_to_zone(&twin, zone);
            }
        }
        // A drainer that may yet refuse has added nothing, so nothing may land there yet.
        if !step.add_first.is_empty() && step.drainer.refuses_over.is_empty() {
            self.settle(&[]);
        }
        for node in &step.cordon_first {
            self.cluster.cordon(&node.meta.name);
        }
        for node in &step.shun_first {
            self.cluster.shun(&node.meta.name);
        }
    }

    fn add_twin(&mut self, old: &Text, drainer: &Drainer) -> Text {
        let twin = self.cluster.add_twin(old, drainer);
        self.twins.insert(old.clone(), twin.clone());
        self.step.added.push(twin.clone());
        twin
    }

    /// Takes the drained nodes down, and brings each back or replaces it.
    pub(super) fn finish(&mut self, step: &Step, nodes: &[&NodeForecast]) {
        let drainer = step.drainer;
        let only_shrinks =
            drainer.refuses_over.contains(&Refusal::NoRoom) && !drainer.provisions_nodes;
        let adds_twin = !only_shrinks && !step.adds_on_demand;
        let (mut displaced, mut rebooted) = (Vec::new(), Vec::new());
        for forecast in nodes {
            let name = Text::from(&forecast.node);
            let has_own_place = |pod: &str| {
                let mut rows = forecast.pods.iter().filter(|row| row.name == pod);
                rows.any(|row| row.fate == Fate::Stays && !row.has_finding(Reason::DrainerSkips))
            };
            let left = (self.cluster.pods_on(&name)).filter(|pod| {
                pod.is_active() && !pod.belongs_to_node() && !has_own_place(&pod.meta.name)
            });
            if drainer.old_node != OldNode::Deleted {
                rebooted.extend(left.filter(|pod| pod.is_ready()).cloned());
                self.cluster.bring_back(&name, drainer);
                self.keep_cordon(&name);
                continue;
            }
            displaced.extend(left.map(|pod| pod.meta.key()));
            match self.twins.get(&name) {
                Some(twin) if step.stray_zone.is_some() => {
                    // The zone has its node again once the old one is reimaged.
                    if let Some(zone) = self.cluster.node(&name).zone().cloned() {
                        self.cluster.move_to_zone(twin, &zone);
                    }
                }
                None if adds_twin => drop(self.add_twin(&name, drainer)),
                _ => {}
            }
            self.cluster.delete_node(&name, &displaced);
        }
        if !nodes.is_empty() {
            self.note_rebooted(&rebooted, false);
            self.time_node_work();
            self.note_rebooted(&rebooted, true);
            self.settle(&displaced);
        }
    }

    /// For the pods that go down with their node, and come back with it.
    fn note_rebooted(&mut self, pods: &[Arc<Pod>], is_ready: bool) {
        let mut effects = Effects::default();
        effects.readiness = pods.iter().map(|pod| (pod.clone(), is_ready)).collect();
        self.roll.tracker.note_effects(&effects);
        self.time_effects(&effects, &[]);
    }
}
