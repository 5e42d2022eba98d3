//! What the notice says of one node. It takes its words from the table of reasons, since a finding's
//! own message has numbers that change whenever a pod moves.

use crate::api::{Effect, PodReport, Reason, Verdict};
use crate::assess::{Assessment, Policy};
use crate::wording::counted;

/// A workload's kind and name come from an owner reference, which may hold any text.
const MAX_WORKLOAD_CHARACTERS: usize = 330;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct NodeWarning {
    pub(super) verdict: Verdict,
    /// The verdict, and whose the worst problem is.
    pub(super) short_line: String,
    /// The same, with the cause and the number of further problems.
    pub(super) line: String,
    /// Each as `namespace/name`, with the reason.
    pub(super) lost_pods: Vec<(String, Reason)>,
}

impl NodeWarning {
    /// `None` for a node that is safe, once what is accepted or disposable is left out.
    pub(crate) fn new<'a>(
        assessment: &Assessment,
        pods: impl Iterator<Item = &'a PodReport>,
        policy: Policy,
    ) -> Option<Self> {
        let verdict = assessment.gate_verdict();
        let mut problems = assessment.counted();
        let (short_line, line) = match problems.next() {
            Some(worst) => {
                let workload = one_line(&worst.workload.to_string());
                let doubt = if worst.possible { ", possibly" } else { "" };
                let summary = worst.finding.cause().meaning().summary;
                let more = match problems.count() {
                    0 => String::new(),
                    count => format!(" {}.", counted(count, "more problem")),
                };
                (
                    format!("{verdict}. {workload}."),
                    format!("{verdict}. {workload}{doubt}: {summary}{more}"),
                )
            }
            None => {
                let kind = one_line(&assessment.missing().next()?.kind);
                (
                    format!("{verdict}."),
                    format!("{verdict}. Its forecast is incomplete: {kind} data is missing."),
                )
            }
        };
        let lost = |pod: &PodReport| Some((pod.full_name(), policy.counted(pod, Effect::Lost)?));
        Some(Self {
            verdict,
            short_line,
            line,
            lost_pods: pods.filter_map(lost).collect(),
        })
    }
}

/// The API server drops a warning that is long, or that has a line break or a tab.
fn one_line(text: &str) -> String {
    let characters = text.chars().take(MAX_WORKLOAD_CHARACTERS);
    characters
        .map(|each| if each.is_control() { ' ' } else { each })
        .collect()
}
