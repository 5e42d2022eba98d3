//! `Safe` must hold in every run, so harm that only another run shows is a finding of its own.

use std::collections::{BTreeMap, BTreeSet};

use super::{harm::Harm, results::RunResult, victims::preempted};
use crate::api::{Fate, Finding, Reason};
use crate::cluster::PodId;
use crate::forecast::{context::Context, scenario::Scenario};
use crate::wording::some_of;

/// The harm that other runs do and the answer does not.
#[derive(Default)]
pub(super) struct Risks {
    /// By drained pod.
    harms: BTreeMap<usize, BTreeSet<Harm>>,
    /// For a pod's harm that came in a run where its workload failed to start a pod, why that was.
    causes: BTreeMap<(usize, Reason), Finding>,
}

impl Risks {
    pub(super) fn collect(&mut self, scenario: &Scenario, answer: &RunResult, other: &RunResult) {
        for (index, (expected, seen)) in answer.harms.iter().zip(&other.harms).enumerate() {
            for harm in seen.iter().filter(|harm| !expected.contains(harm)) {
                self.harms.entry(index).or_default().insert(*harm);
                let group = scenario.drained_pods[index].group;
                let cause = other.failed_starts.iter().find(|(own, _)| *own == group);
                if let Some((_, cause)) = cause.filter(|_| harm.victim.is_none()) {
                    let known = self.causes.entry((index, harm.reason));
                    known.or_insert_with(|| cause.clone());
                }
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
        for (index, mut harms) in self.harms {
            let drained = &scenario.drained_pods[index];
            let replicas = &scenario.groups[drained.group];
            // Which of a node's replicas is the unlucky one changes nothing.
            for &other in replicas {
                if scenario.drained_pods[other].pod.node == drained.pod.node {
                    harms.retain(|harm| !answer.harms[other].contains(harm));
                }
            }
            let is_unharmed = replicas.iter().all(|&other| answer.harms[other].is_empty());
            let notes = &mut answer.notes[index];
            notes.uncertain |= is_unharmed;
            for alike in Vec::from_iter(harms).chunk_by(|a, b| a.reason == b.reason) {
                // The harms are sorted, so each victim's worst fate comes first.
                let mut victims = Vec::from_iter(alike.iter().filter_map(|harm| harm.victim));
                victims.dedup_by_key(|(pod, _)| *pod);
                let (reason, context) = (alike[0].reason, &scenario.context);
                let harm = describe(context, reason, &victims);
                let (message, remedy) = match self.causes.get(&(index, reason)) {
                    Some(cause) if cause.harm() == reason => {
                        (cause.message.clone(), &*cause.remedy)
                    }
                    Some(cause) if reason == Reason::BudgetDeadlock => {
                        let stop = "If it does not start, its budget stops the drain.";
                        (format!("{} {stop}", cause.message), &*cause.remedy)
                    }
                    Some(cause) => (format!("{} Then {harm}.", cause.message), &*cause.remedy),
                    None => (format!("{condition}, {harm}."), remedy),
                };
                notes.findings.push(Finding {
                    victims: preempted(context, &victims),
                    ..Finding::new(Reason::HarmPossible, message, remedy).leading_to(reason)
                });
            }
        }
    }
}

fn describe(context: &Context, reason: Reason, victims: &[(PodId, Fate)]) -> String {
    let text = match reason {
        Reason::PreemptsPods => {
            let names = some_of(victims.iter().map(|&(pod, _)| &context.pod(pod).meta));
            return format!("a pod that needs room preempts {names}");
        }
        Reason::JobFails | Reason::OwnerGone | Reason::NotWanted => "nothing replaces it",
        Reason::DrainerForces => "it is removed in spite of its budget",
        Reason::Unschedulable => "its replacement cannot be made, or finds no node",
        Reason::ToleratesCordon => "its replacement lands on a drained node",
        Reason::LandsOnDeadNode => "its replacement lands on a dead node",
        Reason::LandsOnOtherOs => "its replacement lands on a node with another operating system",
        Reason::LandsOnOtherArchitecture => {
            "its replacement lands on an architecture on which its images have never run"
        }
        Reason::ImageUnavailable => "its replacement lands on a node that cannot get its image",
        Reason::NodeStartsNoPods => "its replacement lands on a node whose new pods are stuck",
        Reason::NodePluginDown => "its replacement lands on a node that lacks its volume's driver",
        Reason::ReplacementNotReady => "its replacement never turns Ready",
        Reason::NoReadyReplica => "its workload drops to no ready replica",
        Reason::WebhookLockout => "a webhook refuses the pod that would bring it back",
        _ if reason.is_endpoint_loss() => "a Service that selects it loses its last endpoint",
        _ if reason.blocks() => "it does not leave, and the drain never ends",
        _ => "its replacement cannot attach its volume, or meets a taint that will delete it",
    };
    text.to_owned()
}
