//! A row for each step, and one for each workload.

use crate::cli::render::text::Cell;
use crate::rolling::report::{Rehearsal, StepReport, WorkloadReport};
use crate::wording::counted;

pub(super) const STEP_HEADER: &[&str] = &["STEP", "VERDICT", "TIME", "NODES"];
pub(super) const WORKLOAD_HEADER: &[&str] = &[
    "WORKLOAD",
    "VERDICT",
    "EVICTIONS",
    "OUTAGE",
    "END",
    "CONFIDENCE",
];

pub(super) fn steps(rehearsal: &Rehearsal) -> Vec<Vec<Cell>> {
    let row = |(step, number): (&StepReport, usize)| {
        let mut nodes = step.nodes.join(" ");
        if !step.added.is_empty() {
            nodes += &format!("; adds {}", counted(step.added.len(), "node"));
        }
        if let Some((reason, subject)) = &step.cause {
            nodes += &format!("; {reason}: {subject}");
        }
        let is_later = number > rehearsal.roll.steps.len();
        vec![
            format!("{number}{}", if is_later { " (once fixed)" } else { "" }).into(),
            Cell::verdict(step.verdicts.verdict),
            step.seconds.to_string().into(),
            nodes.into(),
        ]
    };
    rehearsal.steps().zip(1..).map(row).collect()
}

pub(super) fn workloads<'a>(reports: impl Iterator<Item = &'a WorkloadReport>) -> Vec<Vec<Cell>> {
    let row = |report: &WorkloadReport| {
        vec![
            report.workload.to_string().into(),
            Cell::verdict(report.verdicts.verdict),
            report.evictions.to_string().into(),
            if report.outcome.outage { "yes" } else { "no" }.into(),
            report.outcome.end.to_string().into(),
            report.confidence.to_string().into(),
        ]
    };
    reports.map(row).collect()
}
