//! A plan as people read it.

use super::{Batch, HeldPod, Plan};
use crate::cli::render::gaps::{write_gaps, write_markdown_gaps};
use crate::cli::render::markdown::Markdown;
use crate::cli::render::text::{BOLD, Cell, DIM, PLAIN, Page, count, style_of};

const HEADER: &[&str] = &["BATCH", "VERDICT", "NODES"];
const HELD_TITLE: &str = "In no batch until somebody acts";
const SHOWN_PODS: usize = 2;

impl Plan<'_> {
    pub(super) fn page(&self, origin: &str, wide: bool) -> Page {
        let mut page = Page::new();
        page.prose("", BOLD, &self.title(origin));
        if !self.batches.is_empty() {
            page.blank();
            page.table(HEADER, &self.rows(), true);
        }
        if !self.needs_action.is_empty() {
            page.blank();
            page.prose("", BOLD, &format!("{HELD_TITLE}:"));
        }
        for node in &self.needs_action {
            page.line(&[
                (PLAIN, "  "),
                (BOLD, node.name),
                (PLAIN, "  "),
                (style_of(node.verdict), &node.verdict.to_string()),
            ]);
            let shown = if wide {
                node.pods.len()
            } else {
                node.pods.len().min(SHOWN_PODS)
            };
            for pod in &node.pods[..shown] {
                page.prose("    ", PLAIN, &pod.problem());
                pod.finding
                    .iter()
                    .for_each(|finding| page.prose("    -> ", PLAIN, &finding.remedy));
            }
            if let more @ 1.. = node.pods.len() - shown {
                page.prose(
                    "    ",
                    DIM,
                    &format!("and {}; -o wide lists them", count(more, "more pod")),
                );
            }
        }
        write_gaps(&mut page, self.gaps.iter().copied());
        page.blank();
        page.prose("", BOLD, "This assumes:");
        self.assumptions
            .iter()
            .for_each(|assumption| page.prose("  - ", PLAIN, assumption));
        page
    }

    pub(super) fn markdown(&self, origin: &str) -> Markdown {
        let mut doc = Markdown::default();
        doc.heading(2, &self.title(origin));
        if !self.batches.is_empty() {
            doc.table(HEADER, &self.rows());
        }
        if !self.needs_action.is_empty() {
            doc.heading(3, HELD_TITLE);
        }
        for node in &self.needs_action {
            doc.paragraph(&format!("{}: {}", node.name, node.verdict));
            let remedy = |pod: &HeldPod| {
                pod.finding
                    .as_ref()
                    .map(|finding| format!(" Remedy: {}", finding.remedy))
            };
            doc.bullets(
                node.pods
                    .iter()
                    .map(|pod| pod.problem() + &remedy(pod).unwrap_or_default()),
            );
        }
        write_markdown_gaps(&mut doc, self.gaps.iter().copied());
        doc.heading(3, "This assumes");
        doc.bullets(self.assumptions);
        doc
    }

    fn title(&self, origin: &str) -> String {
        let planned: usize = self.batches.iter().map(|batch| batch.nodes.len()).sum();
        format!(
            "Plan for {origin}: {planned} of {} in {}, at most {} at a time",
            count(planned + self.needs_action.len(), "node"),
            count(self.batches.len(), "batch"),
            self.max_unavailable
        )
    }

    fn rows(&self) -> Vec<Vec<Cell>> {
        let row = |(batch, number): (&Batch<'_>, usize)| {
            let reason = if batch.reason.is_empty() {
                String::new()
            } else {
                format!(" ({})", batch.reason)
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

impl HeldPod {
    fn problem(&self) -> String {
        let message = self
            .finding
            .as_ref()
            .map(|finding| format!(": {}", finding.message));
        format!(
            "{}/{}{}",
            self.namespace,
            self.name,
            message.unwrap_or_default()
        )
    }
}
