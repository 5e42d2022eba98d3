//! The page of `plan`: its batches, and what is down during each.

use super::document::{Block, Table};
use super::nodes::main_reason;
use super::{Page, chart};
use crate::cli::answer::Answer;
use crate::cli::emit::screen::Cell;
use crate::cli::output::Format;
use crate::rolling::report::Unavailable;
use crate::rolling::{Batch, Plan, PlanOptions, Seconds};
use crate::wording::{at_most, counted};

const SHOWN_BATCHES: usize = 12;
const SHOWN_NOTES: usize = 3;

pub(crate) fn page(answer: &Answer, plan: &Plan, options: PlanOptions, origin: &str) -> Page {
    let planned: usize = plan.batches.iter().map(|batch| batch.nodes.len()).sum();
    let (held, all) = (plan.needs_action.len(), planned + plan.needs_action.len());
    let batches = plan.batches.iter().enumerate();
    let steps =
        batches.flat_map(|(index, batch)| batch.nodes.iter().map(move |&node| (node, index)));
    let mut before_problems = Vec::from_iter(chart::over_steps(answer, "batch", &steps.collect()));
    // `-o wide` lists every batch, as `--all` does.
    let most = |on_screen| match answer.format {
        Format::Wide => usize::MAX,
        _ => answer.most_rows(on_screen),
    };
    let rows = plan.batches.iter().zip(1..).map(row);
    before_problems.extend(
        Table::new(&["BATCH", "VERDICT", "NODES"], rows).shortened(most(SHOWN_BATCHES), "batch"),
    );
    if held > 0 {
        let names = at_most(
            most(8),
            plan.needs_action.iter().map(|node| &node.alone.node),
        );
        before_problems.push(Block::Paragraph(format!("In no batch: {names}.")));
    }
    let meanwhile = by_batch(plan, |batch| {
        down_meanwhile(batch, options.in_place, most(SHOWN_NOTES))
    });
    let lists = [
        ("Down meanwhile", meanwhile),
        ("Why some batches are not full", by_batch(plan, limit)),
    ];
    let mut after_problems = Vec::new();
    for (title, mut notes) in lists.into_iter().filter(|(_, notes)| !notes.is_empty()) {
        if let more @ 1.. = notes.len().saturating_sub(most(SHOWN_NOTES)) {
            notes.truncate(SHOWN_NOTES);
            notes.push(format!("And {more} more (--all)."));
        }
        after_problems.push(Block::Bullets(title, notes));
    }
    after_problems.extend(super::assumptions(answer, plan.assumptions()));
    let seconds = plan
        .batches
        .iter()
        .fold(Seconds::default(), |sum, batch| sum + batch.seconds);
    Page {
        subject: format!(
            "a plan for {planned} of {} in {origin}, in {} of at most {}",
            counted(all, "node"),
            counted(plan.batches.len(), "batch"),
            options.max_unavailable
        ),
        time: Some(match held {
            0 => format!("Takes {seconds}."),
            _ => format!("Leaves out {}.", counted(held, "node")),
        }),
        before_problems,
        after_problems,
        names_nodes: all > 1,
        ..Page::default()
    }
}

fn row((batch, number): (&Batch, usize)) -> Vec<Cell> {
    let (mut nodes, reason) = (batch.nodes.join(" "), main_reason(&batch.assessment));
    if !reason.is_empty() {
        nodes += &format!("; {reason}");
    }
    vec![
        number.to_string().into(),
        Cell::verdict(batch.assessment.gate_verdict()),
        nodes.into(),
    ]
}

fn down_meanwhile(batch: &Batch, in_place: bool, most: usize) -> Option<String> {
    let short = batch
        .meanwhile
        .iter()
        .filter(|each| each.waiting > 0 || in_place);
    let all = at_most(most, short.map(what_is_down));
    (!all.is_empty()).then(|| all + ".")
}

fn what_is_down(each: &Unavailable) -> String {
    let state = match (each.outage, each.waiting) {
        (true, 0) if each.recovers => "down while it moves".to_owned(),
        (true, _) => "down".to_owned(),
        (false, waiting) => format!("{} short", counted(waiting, "pod")),
    };
    let after = if each.recovers { "" } else { ", and stays so" };
    format!("{} ({state}{after})", each.workload)
}

fn limit(batch: &Batch) -> Option<String> {
    let limit = batch.limited_by.as_ref()?;
    Some(match (limit.node, &limit.pod) {
        (Some(node), Some(pod)) => format!("with {node}, {pod} does worse. {}", limit.message),
        _ => limit.message.clone(),
    })
}

/// Neighbouring batches that have the same note share a line.
fn by_batch(plan: &Plan, note: impl Fn(&Batch) -> Option<String>) -> Vec<String> {
    let notes = Vec::from_iter(plan.batches.iter().map(note).zip(1..));
    let line = |alike: &[(Option<String>, usize)]| match alike {
        [(Some(note), only)] => Some(format!("Batch {only}: {note}")),
        [(Some(note), first), .., (_, last)] => Some(format!("Batches {first} to {last}: {note}")),
        _ => None,
    };
    notes.chunk_by(|a, b| a.0 == b.0).filter_map(line).collect()
}
