//! A plan as people read it.

use super::PlanReport;
use crate::cli::nodes::main_reason;
use crate::cli::render::document::Document;
use crate::cli::render::gaps::{add_gaps, write_gaps};
use crate::cli::render::text::{BOLD, Cell, DIM, PLAIN, Screen, style_of};
use crate::rolling::{Batch, HeldNode, HeldPod};
use crate::wording::{counted, some_of};

const HEADER: &[&str] = &["BATCH", "VERDICT", "NODES"];
const HELD_TITLE: &str = "In no batch until somebody acts";
const SHOWN_PROBLEMS: usize = 2;

impl PlanReport<'_> {
    pub(super) fn screen(&self, origin: &str, wide: bool) -> Screen {
        let mut screen = Screen::new();
        screen.prose("", BOLD, &self.title(origin));
        if !self.batches.is_empty() {
            screen.blank();
            screen.table(HEADER, &self.rows(), true);
        }
        if !self.needs_action.is_empty() {
            screen.blank();
            screen.prose("", BOLD, &format!("{HELD_TITLE}:"));
        }
        for node in &self.needs_action {
            screen.line(&[
                (PLAIN, "  "),
                (BOLD, node.name),
                (PLAIN, "  "),
                (style_of(node.verdict), &node.verdict.to_string()),
            ]);
            let problems = problems(node);
            let shown = if wide {
                problems.len()
            } else {
                problems.len().min(SHOWN_PROBLEMS)
            };
            for (problem, remedy) in &problems[..shown] {
                screen.prose("    ", PLAIN, problem);
                screen.prose("    -> ", PLAIN, remedy);
            }
            if let more @ 1.. = problems.len() - shown {
                screen.prose(
                    "    ",
                    DIM,
                    &format!("and {}; -o wide lists them", counted(more, "more problem")),
                );
            }
        }
        write_gaps(&mut screen, self.gaps.iter().copied());
        screen.blank();
        screen.prose("", BOLD, "This assumes:");
        self.assumptions
            .iter()
            .for_each(|assumption| screen.prose("  - ", PLAIN, assumption));
        screen
    }

    pub(super) fn document(&self, origin: &str) -> Document {
        let mut doc = Document::new(None, self.title(origin));
        if !self.batches.is_empty() {
            doc.table(HEADER, self.rows());
        }
        if !self.needs_action.is_empty() {
            doc.heading(HELD_TITLE);
        }
        for node in &self.needs_action {
            doc.paragraph(&format!("{}: {}", node.name, node.verdict));
            doc.bullets(
                problems(node)
                    .iter()
                    .map(|(problem, remedy)| format!("{problem} Remedy: {remedy}")),
            );
        }
        add_gaps(&mut doc, self.gaps.iter().copied());
        doc.heading("This assumes");
        doc.bullets(self.assumptions.iter().cloned());
        doc
    }

    fn title(&self, origin: &str) -> String {
        let planned: usize = self.batches.iter().map(|batch| batch.nodes.len()).sum();
        format!(
            "Plan for {origin}: {planned} of {} in {}, at most {} at a time",
            counted(planned + self.needs_action.len(), "node"),
            counted(self.batches.len(), "batch"),
            self.max_unavailable
        )
    }

    fn rows(&self) -> Vec<Vec<Cell>> {
        let row = |(batch, number): (&Batch<'_>, usize)| {
            let reason = batch.worst.map(main_reason).unwrap_or_default();
            let reason = if reason.is_empty() {
                String::new()
            } else {
                format!("; {reason}")
            };
            vec![
                number.to_string().into(),
                Cell::verdict(batch.verdict),
                (batch.nodes.join(" ") + &reason).into(),
            ]
        };
        self.batches.iter().zip(1..).map(row).collect()
    }
}

/// Each with its remedy. Replicas that have the same one share it.
fn problems<'n>(node: &'n HeldNode) -> Vec<(String, &'n str)> {
    let problem = |pods: &[HeldPod]| {
        let names: Vec<_> = pods
            .iter()
            .map(|pod| format!("{}/{}", pod.namespace, pod.name))
            .collect();
        let message = pods[0]
            .finding
            .as_ref()
            .map_or("", |finding| &finding.message);
        format!("{}: {message}", some_of(names))
    };
    let alike = node
        .pods
        .chunk_by(|a, b| a.finding == b.finding && a.namespace == b.namespace);
    alike
        .map(|pods| {
            (
                problem(pods),
                pods[0]
                    .finding
                    .as_ref()
                    .map_or("", |finding| &finding.remedy),
            )
        })
        .collect()
}
