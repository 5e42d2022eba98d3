//! A plan as people read it.

use super::PlanReport;
use crate::cli::nodes::main_reason;
use crate::cli::render::document::Document;
use crate::cli::render::gaps::{add_gaps, write_gaps};
use crate::cli::render::step_chart;
use crate::cli::render::text::{BOLD, Cell, DIM, PLAIN, Screen, style_of};
use crate::cli::teams::Teams;
use crate::rolling::report::{Timeline, Unavailable};
use crate::rolling::{Batch, BatchCause, HeldNode, HeldPod};
use crate::wording::{at_most, counted, some_of};

const HEADER: &[&str] = &["BATCH", "VERDICT", "NODES"];
const HELD_TITLE: &str = "In no batch until somebody acts";
const SHOWN_PROBLEMS: usize = 2;
const SHOWN_NOTES: usize = 6;

impl PlanReport<'_> {
    pub(super) fn screen(&self, origin: &str, wide: bool) -> Screen {
        let mut screen = Screen::new();
        screen.prose("", BOLD, &self.title(origin));
        if !self.batches.is_empty() {
            screen.blank();
            screen.table(HEADER, &self.rows(), true);
        }
        for (title, notes) in self.notes() {
            screen.blank();
            screen.prose("", BOLD, &format!("{title}:"));
            let shown = if wide {
                notes.len()
            } else {
                notes.len().min(SHOWN_NOTES)
            };
            (notes[..shown].iter()).for_each(|note| screen.prose("  - ", PLAIN, note));
            if let more @ 1.. = notes.len() - shown {
                screen.prose("  ", DIM, &format!("and {more} more; -o wide lists them"));
            }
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
        if let Some(hint) = self.hint() {
            screen.blank();
            screen.prose("", PLAIN, &hint);
        }
        write_gaps(&mut screen, self.gaps.iter().copied());
        screen.blank();
        screen.prose("", BOLD, "This assumes:");
        self.assumptions
            .iter()
            .for_each(|assumption| screen.prose("  - ", PLAIN, assumption));
        screen
    }

    pub(super) fn document(&self, origin: &str, timeline: &Timeline) -> Document {
        let mut doc = Document::new(None, self.title(origin));
        if !self.batches.is_empty() {
            let batches = self.batches.iter();
            let batches = batches.map(|batch| (batch.verdict, some_of(&batch.nodes)));
            let teams = Teams::default();
            doc.chart(step_chart::over(
                "batch",
                batches.collect(),
                None,
                timeline,
                &teams,
            ));
            doc.table(HEADER, self.rows());
        }
        for (title, notes) in self.notes() {
            doc.heading(title);
            doc.bullets(notes);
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
        if let Some(hint) = self.hint() {
            doc.paragraph(&hint);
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

    /// Titled lists, each line of which is about some batches.
    fn notes(&self) -> impl Iterator<Item = (&'static str, Vec<String>)> {
        let meanwhile = |batch: &Batch| {
            let short = batch
                .meanwhile
                .iter()
                .filter(|each| each.waiting > 0 || self.in_place);
            let all = at_most(SHOWN_NOTES, short.map(what_is_down));
            (!all.is_empty()).then(|| all + ".")
        };
        let limit = |batch: &Batch| {
            let limit = batch.limited_by.as_ref()?;
            Some(match (limit.node, &limit.pod) {
                (Some(node), Some(pod)) => {
                    format!("with {node}, {pod} does worse. {}", limit.message)
                }
                _ => limit.message.clone(),
            })
        };
        let lists = [
            ("Down meanwhile", self.by_batch(meanwhile)),
            ("Why some batches are not full", self.by_batch(limit)),
        ];
        lists.into_iter().filter(|(_, notes)| !notes.is_empty())
    }

    /// Neighbouring batches that have the same note share a line.
    fn by_batch(&self, note: impl Fn(&Batch) -> Option<String>) -> Vec<String> {
        let notes = Vec::from_iter(self.batches.iter().map(note).zip(1..));
        let line = |alike: &[(Option<String>, usize)]| match alike {
            [(Some(note), only)] => Some(format!("Batch {only}: {note}")),
            [(Some(note), first), .., (_, last)] => {
                Some(format!("Batches {first} to {last}: {note}"))
            }
            _ => None,
        };
        notes.chunk_by(|a, b| a.0 == b.0).filter_map(line).collect()
    }

    fn hint(&self) -> Option<String> {
        let waiting = self.needs_action.iter().filter(|node| node.only_waits);
        let names = some_of(waiting.map(|node| node.name));
        (!names.is_empty()).then(|| {
            format!(
                "The pods of {names} only lack a node. If the nodes come back, try --in-place; if \
                 new ones replace them, try `rehearse`."
            )
        })
    }

    fn rows(&self) -> Vec<Vec<Cell>> {
        let row = |(batch, number): (&Batch<'_>, usize)| {
            let reason = match &batch.cause {
                BatchCause::Node(worst) => main_reason(worst),
                BatchCause::Earlier(reason, pod) => {
                    format!("{reason}: {pod}, after earlier batches")
                }
            };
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

fn what_is_down(each: &Unavailable) -> String {
    let pods = counted(each.waiting, "pod");
    let state = match (each.outage, each.waiting) {
        (true, 0) if each.recovers => "down while it moves".to_owned(),
        (true, _) => "down".to_owned(),
        (false, _) => format!("{pods} short"),
    };
    let after = if each.recovers { "" } else { ", and stays so" };
    format!("{} ({state}{after})", each.workload)
}

/// Each with its remedy. Replicas that have the same one share it.
fn problems<'n>(node: &'n HeldNode) -> Vec<(String, &'n str)> {
    let problem = |pods: &[HeldPod]| {
        let names: Vec<_> = pods
            .iter()
            .map(|pod| match pod.namespace.as_str() {
                "" => pod.name.clone(),
                namespace => format!("{namespace}/{}", pod.name),
            })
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
