//! The page of `check`: each problem with its place in the files.

use std::collections::BTreeSet;

use super::document::{Block, Table};
use super::{Page, by_whom, chart};
use crate::api::{Reason, Topic};
use crate::check::{Basis, Check};
use crate::cli::answer::Answer;
use crate::cli::emit::screen::Cell;
use crate::cli::json;
use crate::wording::{counted, some_of};

pub(crate) fn page(answer: &Answer, check: &Check, namespace: Option<&str>, origin: &str) -> Page {
    let mut page = Page {
        subject: format!(
            "any drain{} of {}{} in {origin}",
            by_whom(check.drainers.iter().map(String::as_str)),
            counted(check.workloads.len(), "workload"),
            namespace.map_or_else(String::new, |name| format!(" of namespace {name}"))
        ),
        names_nodes: true,
        has_baseline: check.baseline.is_some(),
        ..Page::default()
    };
    let problems = &check.assessment.problems;
    let notes = check.assessment.notes.iter();
    let notes = notes.filter(|note| note.finding.reason.topic() == Topic::Manifest);
    let findings = problems.iter().map(|it| (&it.workload, &it.finding));
    for (workload, finding) in findings.chain(notes.map(|it| (&it.workload, &it.finding))) {
        let (facts, reason) = (&check.workloads[workload], finding.reason);
        // Nobody edits a dump.
        let place = facts.location_of(reason).filter(|_| !check.is_of_cluster);
        let mut remarks = Vec::from_iter(place.map(ToString::to_string));
        if let Some((replicas, autoscaler)) = facts.replicas.zip(facts.autoscaler.as_ref())
            && reason != Reason::NoReadinessProbe
        {
            remarks.push(format!("autoscaler {autoscaler} goes down to {replicas}"));
        }
        if !remarks.is_empty() {
            page.remarks
                .insert((workload.clone(), reason), remarks.join(", "));
        }
    }
    if let Some(gone @ 1..) = check.baseline.as_ref().map(|it| it.gone.len()) {
        let verb = if gone == 1 { "is" } else { "are" };
        let sentence = format!("{gone} of the baseline's problems {verb} gone.");
        page.before_problems.push(Block::Paragraph(sentence));
    }
    let effects = Vec::from_iter(BTreeSet::from_iter(
        problems.iter().map(|problem| problem.effect),
    ));
    let columns = Vec::from_iter(effects.iter().map(ToString::to_string));
    let caption = "A column for each effect, and a mark where a workload suffers it.";
    page.before_problems
        .extend(chart::of_problems(answer, caption, &columns, |problem| {
            effects.binary_search(&problem.effect).into_iter().collect()
        }));
    let waiting = check.workloads.iter().filter(|(_, facts)| facts.needs_room);
    let waiting = some_of(waiting.map(|(workload, _)| workload));
    if !waiting.is_empty() {
        page.after_problems.push(Block::Paragraph(format!(
            "A drain waits for a replacement of {waiting}, as replicas share a node under a \
             budget. If no other node has room, which could not be read, the drain hangs with \
             BudgetDeadlock. Replicas on different nodes avoid that."
        )));
    }
    page.after_problems
        .push(Block::Appendix("Every workload", table(check)));
    if check.basis == Basis::Templates && !check.workloads.is_empty() {
        let limits = "Other nodes are taken to have room, and to reach every volume.";
        page.after_problems.push(Block::Aside(limits.to_owned()));
    }
    page
}

fn table(check: &Check) -> Table {
    let row = |workload: json::check::CheckedWorkload| {
        let reasons = workload
            .findings
            .iter()
            .map(|it| it.finding.reason.to_string());
        vec![
            workload.name.namespace.as_str().into(),
            workload.name.kind_and_name().into(),
            workload
                .facts
                .replicas
                .map_or("-".into(), |count| count.to_string())
                .into(),
            Cell::verdict(workload.verdict),
            Vec::from_iter(reasons).join(", ").into(),
        ]
    };
    let rows = json::check::Check::new(None, check)
        .workloads
        .into_iter()
        .map(row);
    Table::new(
        &["NAMESPACE", "WORKLOAD", "REPLICAS", "VERDICT", "REASONS"],
        rows,
    )
}
