//! The page of `rehearse`: where the roll stops, how long it takes, and the room that it needs.

use std::collections::BTreeSet;

use super::document::{Block, Table};
use super::roll_notes::{self, between};
use super::{Page, chart, plan};
use crate::api::{Confidence, Verdict};
use crate::cli::answer::Answer;
use crate::cli::emit::screen::Cell;
use crate::forecast::Drainers;
use crate::rolling::Plan;
use crate::rolling::report::{PoolReport, Rehearsal, StepReport, WorkloadReport};
use crate::wording::{counted, some_of};

pub(crate) fn page(
    answer: &Answer,
    rehearsal: &Rehearsal,
    drainers: &Drainers,
    origin: &str,
) -> Page {
    let roll = &rehearsal.roll;
    let steps = counted(roll.steps.len(), "step");
    let mut before_problems = Vec::from_iter(stop(rehearsal, "step"));
    before_problems.extend(chart::over_steps(
        answer,
        "step",
        &rehearsal.step_of_each_node(),
    ));
    before_problems.extend(roll_notes::blocks(answer, rehearsal, "step"));
    let mut after_problems =
        Vec::from_iter(rehearsal.room_needed.iter().map(roll_notes::room_needed));
    after_problems.extend([
        Block::Appendix("Every step", step_table(rehearsal)),
        workloads(answer, rehearsal),
    ]);
    after_problems.extend(super::assumptions(answer, &rehearsal.assumptions));
    let nodes: usize = rehearsal.pools.iter().map(|pool| pool.nodes).sum();
    let finishes = answer.assessment.finishes();
    Page {
        subject: subject(rehearsal, nodes, drainers, origin),
        ending: ending(answer, rehearsal),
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

/// The rehearsal of a plan has the plan's own table of batches.
pub(crate) fn page_of_plan(
    answer: &Answer,
    plan: &Plan,
    unplanned: &[&str],
    drainers: &Drainers,
    origin: &str,
) -> Page {
    let rehearsal = &plan.rehearsal;
    let titles = rehearsal.pools.iter().map(|pool| title(pool, drainers));
    let titles = some_of(BTreeSet::from_iter(titles));
    let mut page = plan::batches(answer, plan, unplanned);
    page.subject = format!(
        "a roll by plan of {}, under {titles}",
        plan::scope(plan, origin)
    );
    page.ending = ending(answer, rehearsal);
    page.after_problems.push(workloads(answer, rehearsal));
    let of_roll = rehearsal.assumptions.iter().map(String::as_str);
    let assumptions = Vec::from_iter(plan.assumptions().iter().copied().chain(of_roll));
    page.after_problems
        .extend(super::assumptions(answer, &assumptions));
    page
}

fn ending(answer: &Answer, rehearsal: &Rehearsal) -> Option<String> {
    let is_safe = answer.assessment.finishes() && answer.assessment.verdict() == Verdict::Safe;
    (is_safe && rehearsal.confidence == Confidence::Likely).then(|| "Likely finishes".to_owned())
}

/// Where the roll stops, and what the drainer does there. `noun` is what a step is called.
pub(super) fn stop(rehearsal: &Rehearsal, noun: &str) -> Option<Block> {
    let (node, roll) = (rehearsal.stops_at.as_ref()?, &rehearsal.roll);
    let is_likely = rehearsal.confidence == Confidence::Likely;
    let stops = if is_likely { "likely stops" } else { "stops" };
    let steps = counted(roll.steps.len(), noun);
    let stop = format!("It {stops} at {node}, after {} ({steps}).", roll.seconds);
    let sentences = Vec::from_iter([stop].into_iter().chain(rehearsal.after_stop.clone()));
    Some(Block::Paragraph(sentences.join(" ")))
}

fn workloads(answer: &Answer, rehearsal: &Rehearsal) -> Block {
    let all = rehearsal.roll.workloads.iter();
    let shown = all.filter(|it| answer.teams.shows(&it.workload.namespace));
    Block::Appendix("Every workload", workload_table(shown))
}

fn title<'a>(pool: &'a PoolReport, drainers: &'a Drainers) -> &'a str {
    let drainer = drainers.named(&pool.drainer);
    drainer.map_or(&pool.drainer, |drainer| &drainer.title)
}

fn subject(rehearsal: &Rehearsal, nodes: usize, drainers: &Drainers, origin: &str) -> String {
    let pace = |pool: &PoolReport| {
        let title = title(pool, drainers);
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
