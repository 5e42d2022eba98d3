//! The page of `plan`: its batches, and what is down during each.

use super::document::{Block, Table};
use super::nodes::main_reason;
use super::{Page, chart, rehearsal, roll_notes};
use crate::cli::answer::Answer;
use crate::cli::emit::screen::Cell;
use crate::cli::output::Format;
use crate::rolling::report::{StepReport, Unavailable};
use crate::rolling::{Batch, Plan};
use crate::wording::{at_most, counted};

const SHOWN_BATCHES: usize = 12;
const SHOWN_NODES: usize = 8;
const SHOWN_NOTES: usize = 3;

pub(crate) fn page(answer: &Answer, plan: &Plan, max_unavailable: usize, origin: &str) -> Page {
    let mut page = batches(answer, plan, &[]);
    page.subject = format!(
        "a plan for {} of at most {max_unavailable}",
        scope(plan, origin)
    );
    page.after_problems
        .extend(super::assumptions(answer, plan.assumptions()));
    page
}

fn planned_nodes(plan: &Plan) -> usize {
    plan.batches.iter().map(|batch| batch.nodes.len()).sum()
}

/// `8 of 13 nodes in cluster prod, in 6 batches`.
pub(super) fn scope(plan: &Plan, origin: &str) -> String {
    let planned = planned_nodes(plan);
    let all = counted(planned + plan.needs_action.len(), "node");
    let batches = counted(plan.batches.len(), "batch");
    format!("{planned} of {all} in {origin}, in {batches}")
}

/// What a plan and its rehearsal both show. `unplanned` are the nodes that it does not know of.
pub(super) fn batches(answer: &Answer, plan: &Plan, unplanned: &[&str]) -> Page {
    let rehearsal = &plan.rehearsal;
    let mut before_problems = Vec::from_iter(rehearsal::stop(rehearsal, "batch"));
    before_problems.extend(chart::over_steps(
        answer,
        "batch",
        &rehearsal.step_of_each_node(),
    ));
    // `-o wide` lists every batch, as `--all` does.
    let most = |on_screen| match answer.format {
        Format::Wide => usize::MAX,
        _ => answer.most_rows(on_screen),
    };
    let header = ["BATCH", "VERDICT", "STARTS", "TIME", "NODES"];
    let table = Table::new(&header, plan.steps().zip(1..).map(row))
        .keeping_if("STARTS", rehearsal.steps().any(|it| it.starts_at.is_some()));
    before_problems.extend(table.shortened(most(SHOWN_BATCHES), "batch"));
    before_problems.extend(other_nodes(plan, unplanned, most(SHOWN_NODES)));
    before_problems.extend(roll_notes::blocks(answer, rehearsal, "batch"));

    let meanwhile = by_batch(plan, |_, step| {
        down_meanwhile(answer, step, plan.in_place, most(SHOWN_NOTES))
    });
    let lists = [
        ("Down meanwhile", meanwhile),
        (
            "Why some batches are not full",
            by_batch(plan, |batch, _| limit(batch)),
        ),
    ];
    let mut after_problems =
        Vec::from_iter(rehearsal.room_needed.iter().map(roll_notes::room_needed));
    for (title, mut notes) in lists.into_iter().filter(|(_, notes)| !notes.is_empty()) {
        if let more @ 1.. = notes.len().saturating_sub(most(SHOWN_NOTES)) {
            notes.truncate(SHOWN_NOTES);
            notes.push(format!("And {more} more (--all)."));
        }
        after_problems.push(Block::Bullets(title, notes));
    }
    Page {
        time: Some(time(plan)),
        before_problems,
        after_problems,
        names_nodes: planned_nodes(plan) + plan.needs_action.len() > 1,
        ..Page::default()
    }
}

fn time(plan: &Plan) -> String {
    let seconds = plan.rehearsal.seconds();
    let left_out = counted(plan.needs_action.len(), "node");
    match plan.needs_action.len() {
        0 if plan.rehearsal.stops_at.is_some() => format!("Once fixed: {seconds}."),
        0 => format!("Takes {seconds}."),
        _ if plan.batches.is_empty() => format!("Leaves out {left_out}."),
        _ => format!("Leaves out {left_out}. The rest takes {seconds}."),
    }
}

/// The nodes that are in no batch, and those of which the plan is out of date.
fn other_nodes(plan: &Plan, unplanned: &[&str], most: usize) -> impl Iterator<Item = Block> {
    let left_out = plan.needs_action.iter();
    let cleared = left_out.clone().filter(|node| node.is_cleared());
    let lists = [
        (
            "In no batch",
            at_most(most, left_out.map(|it| &it.alone.node)),
            "",
        ),
        (
            "No longer held back",
            at_most(most, cleared.map(|it| &it.alone.node)),
            " Make the plan again.",
        ),
        (
            "In a batch, though a plan made today would leave it out",
            at_most(most, &plan.no_longer_fit),
            " If the plan was made with --accept or --with, pass those too.",
        ),
        (
            "Not mentioned in the plan, and so not drained",
            at_most(most, unplanned),
            " If that is not meant, make the plan again.",
        ),
        (
            "Cordoned already, and taken to be uncordoned after its batch",
            at_most(most, &plan.cordoned),
            "",
        ),
    ];
    let lists = lists.into_iter().filter(|(_, nodes, _)| !nodes.is_empty());
    lists.map(|(label, nodes, advice)| Block::Paragraph(format!("{label}: {nodes}.{advice}")))
}

fn row(((batch, step), number): ((&Batch, &StepReport), usize)) -> Vec<Cell> {
    let (mut nodes, reason) = (batch.nodes.join(" "), main_reason(&batch.assessment));
    if !reason.is_empty() {
        nodes += &format!("; {reason}");
    }
    let starts = step.starts_at.map(roll_notes::between);
    vec![
        number.to_string().into(),
        Cell::verdict(batch.assessment.gate_verdict()),
        starts.unwrap_or_default().into(),
        step.seconds.to_string().into(),
        nodes.into(),
    ]
}

fn down_meanwhile(
    answer: &Answer,
    step: &StepReport,
    in_place: bool,
    most: usize,
) -> Option<String> {
    let shown = (step.meanwhile.iter()).filter(|each| answer.teams.shows(&each.workload.namespace));
    let short = shown.filter(|each| each.waiting > 0 || in_place);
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
fn by_batch(plan: &Plan, note: impl Fn(&Batch, &StepReport) -> Option<String>) -> Vec<String> {
    let notes = Vec::from_iter(plan.steps().map(|(batch, step)| note(batch, step)).zip(1..));
    let line = |alike: &[(Option<String>, usize)]| match alike {
        [(Some(note), only)] => Some(format!("Batch {only}: {note}")),
        [(Some(note), first), .., (_, last)] => Some(format!("Batches {first} to {last}: {note}")),
        _ => None,
    };
    notes.chunk_by(|a, b| a.0 == b.0).filter_map(line).collect()
}
