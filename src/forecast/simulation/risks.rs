//! `Safe` must hold in every run, so harm that only another run shows is a finding of its own.

use std::collections::BTreeMap;

use super::{harm::Harm, results::RunResult};
use crate::api::Reason;
use crate::forecast::scenario::Scenario;

/// The worst that other runs do to each drained pod that the answer leaves unharmed.
#[derive(Default)]
pub(super) struct Risks(BTreeMap<usize, Harm>);

impl Risks {
    pub(super) fn collect(&mut self, answer: &RunResult, other: &RunResult) {
        for (index, pair) in answer.harms.iter().zip(&other.harms).enumerate() {
            if let (None, &Some(harm)) = pair {
                let worst = self.0.entry(index).or_insert(harm);
                *worst = harm.min(*worst);
            }
        }
    }

    /// `condition` says how the other runs differ, and starts a sentence.
    pub(super) fn note(
        self,
        scenario: &Scenario,
        answer: &mut RunResult,
        condition: &str,
        remedy: &str,
    ) {
        for (index, harm) in self.0 {
            let drained = &scenario.drained_pods[index];
            let harmed = || {
                let replicas = scenario.groups[drained.group].iter();
                replicas
                    .filter(|&&other| answer.harms[other].is_some())
                    .map(|&other| scenario.drained_pods[other].pod)
            };
            // Which of a node's replicas is the unlucky one changes nothing.
            if harmed().any(|other| other.node == drained.pod.node) {
                continue;
            }
            let notes = &mut answer.notes[index];
            notes.uncertain |= harmed().next().is_none();
            let message = format!("{condition}, {}.", harm.describe(&scenario.context));
            notes.add(Reason::HarmPossible, message, remedy);
        }
    }
}
