//! The page of `rehearse`: where the roll stops, how long it takes, and the room that it needs.

use std::collections::BTreeSet;

use super::document::{Block, Table};
use super::{Page, chart};
use crate::api::{Confidence, Verdict};
use crate::cli::answer::Answer;
use crate::cli::emit::screen::Cell;
use crate::forecast::Drainers;
use crate::rolling::report::{
    Between, PoolReport, Rehearsal, RoomNeeded, StepReport, WorkloadReport,
};
use crate::wording::{at_most, clock, counted, some_of};

pub(crate) fn page(
    answer: &Answer,
    rehearsal: &Rehearsal,
    drainers: &Drainers,
    origin: &str,
) -> Page {
    let roll = &rehearsal.roll;
    let steps = counted(roll.steps.len(), "step");
    let is_likely = rehearsal.confidence == Confidence::Likely;
    let mut before_problems = Vec::new();
    if let Some(node) = &rehearsal.stops_at {
        let stops = if is_likely { "likely stops" } else { "stops" };
        let stop = format!("It {stops} at {node}, after {} ({steps}).", roll.seconds);
        let sentences = Vec::from_iter([stop].into_iter().chain(rehearsal.after_stop.clone()));
        before_problems.push(Block::Paragraph(sentences.join(" ")));
    }
    before_problems.extend(chart::over_steps(
        answer,
        "step",
        &rehearsal.step_of_each_node(),
    ));
    let shown = roll
        .workloads
        .iter()
        .filter(|it| answer.teams.shows(&it.workload.namespace));
    let mut after_problems = Vec::from_iter(rehearsal.room_needed.iter().map(room));
    after_problems.extend([
        Block::Appendix("Every step", step_table(rehearsal)),
        Block::Appendix("Every workload", workload_table(shown)),
    ]);
    after_problems.extend(super::assumptions(answer, &rehearsal.assumptions));
    let nodes: usize = rehearsal.pools.iter().map(|pool| pool.nodes).sum();
    let finishes = answer.assessment.finishes();
    Page {
        subject: subject(rehearsal, nodes, drainers, origin),
        ending: (finishes && is_likely && answer.assessment.verdict() == Verdict::Safe)
            .then(|| "Likely finishes".to_owned()),
        time: Some(match &rehearsal.after_fixes {
            Some(whole) => format!("Once fixed: {}.", whole.rest.seconds),
            None if !finishes => format!("Once fixed: {}.", roll.seconds),
            None => format!("Takes {}, in {steps}.", roll.seconds),
        }),
        before_problems,
        after_problems,
        names_nodes: nodes > 1,
        ..Page::default()
    }
}

fn subject(rehearsal: &Rehearsal, nodes: usize, drainers: &Drainers, origin: &str) -> String {
    let pace = |pool: &PoolReport| {
        let title = drainers
            .named(&pool.drainer)
            .map_or(&pool.drainer, |drainer| &drainer.title);
        format!(
            "{title} (surge {}, unavailable {})",
            pool.max_surge, pool.max_unavailable
        )
    };
    let paces = some_of(BTreeSet::from_iter(rehearsal.pools.iter().map(pace)));
    let mut subject = format!(
        "a roll of {} in {origin}, under {paces}",
        counted(nodes, "node")
    );
    if let added @ 1.. = rehearsal
        .steps()
        .map(|step| step.added.len())
        .sum::<usize>()
    {
        subject += &format!(", with {}", counted(added, "new node"));
    }
    subject
}

fn room(room: &RoomNeeded) -> Block {
    let nodes = room.nodes.iter();
    let nodes = nodes.map(|more| format!("{} like {}", counted(more.count, "node"), more.like));
    let nodes = at_most(usize::MAX, nodes);
    let surge = room
        .max_surge
        .map(|surge| format!("--max-surge {surge} --max-unavailable 0"));
    let remedy = match surge {
        Some(surge) if nodes.is_empty() => format!("A surge would do: {surge}."),
        Some(surge) => format!("Add {nodes} first. A surge would do too: {surge}."),
        None => format!("Add {nodes} first."),
    };
    let workloads = at_most(
        2,
        room.workloads.iter().map(|workload| workload.full_name()),
    );
    Block::Paragraph(format!("Room is short for {workloads}. {remedy}"))
}

fn step_table(rehearsal: &Rehearsal) -> Table {
    let row = |(step, number): (&StepReport, usize)| {
        let mut nodes = step.nodes.join(" ");
        if !step.added.is_empty() {
            nodes += &format!("; adds {}", counted(step.added.len(), "node"));
        }
        let is_later = number > rehearsal.roll.steps.len();
        vec![
            format!("{number}{}", if is_later { " (once fixed)" } else { "" }).into(),
            Cell::verdict(step.verdict),
            step.starts_at.map(between).unwrap_or_default().into(),
            step.seconds.to_string().into(),
            nodes.into(),
        ]
    };
    Table::new(
        &["STEP", "VERDICT", "STARTS", "TIME", "NODES"],
        rehearsal.steps().zip(1..).map(row),
    )
    .keeping_if(
        "STARTS",
        rehearsal.steps().any(|step| step.starts_at.is_some()),
    )
}

fn between(Between { earliest, latest }: Between) -> String {
    match (clock(earliest), clock(latest)) {
        (earliest, latest) if earliest == latest => earliest,
        (earliest, latest) => format!("{earliest} to {latest}"),
    }
}

fn workload_table<'a>(reports: impl Iterator<Item = &'a WorkloadReport>) -> Table {
    let row = |report: &WorkloadReport| {
        vec![
            report.workload.to_string().into(),
            Cell::verdict(report.verdict),
            report.evictions.to_string().into(),
            if report.outcome.outage { "yes" } else { "no" }.into(),
            report.outcome.end.to_string().into(),
            report.confidence.to_string().into(),
        ]
    };
    Table::new(
        &[
            "WORKLOAD",
            "VERDICT",
            "EVICTIONS",
            "OUTAGE",
            "END",
            "CONFIDENCE",
        ],
        reports.map(row),
    )
}
