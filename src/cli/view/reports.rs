//! The pages of `forecast` and `show`, which are both of DrainReports.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use kube::ResourceExt;

use super::document::{Block, Table};
use super::hindsight::Hindsight;
use super::pods::{self, tally};
use super::root_cause::RootCause;
use super::shell::drain_commands;
use super::{Page, by_whom, chart, record, record_chart, timeline};
use crate::api::{DrainReport, DrainReportStatus, Effect, Fate, Phase, PodReport, Verdict};
use crate::cli::answer::Answer;
use crate::cli::emit::screen::Cell;
use crate::cli::freshness;
use crate::cli::output::Format;
use crate::forecast::KUBECTL;
use crate::wording::{at_most, counted, some_of};

const SHOWN_NODES: usize = 10;

/// The reports are of nodes that are drained together, or that fail together.
pub(crate) fn of_forecast(
    answer: &Answer,
    reports: &[DrainReport],
    origin: &str,
    kubectl_flags: &[String],
) -> Page {
    let is_failure = reports.iter().any(|report| report.spec.failure);
    let nodes = reports
        .iter()
        .filter_map(|report| Some((report.name_any(), report.status.as_ref()?)));
    let nodes = Vec::from_iter(nodes);
    let statuses = || nodes.iter().map(|(_, status)| *status);
    let by = by_whom(statuses().filter_map(|status| status.drainer.as_deref()));
    let subject = match &nodes[..] {
        [(name, _)] if is_failure => format!("losing {name}"),
        _ if is_failure => format!("losing {} nodes at once", nodes.len()),
        [(name, _)] => format!("draining {name}{by}"),
        _ => format!("draining {} nodes together{by}", nodes.len()),
    };
    let mut page = Page {
        subject: format!("{subject} in {origin}. {}", tally(statuses())),
        names_nodes: nodes.len() > 1,
        ..Page::default()
    };
    let pods = Vec::from_iter(statuses().flat_map(|status| &status.pods));
    if is_failure {
        describe_failure(answer, &pods, &mut page);
    }
    // Another drainer's taint, unlike a cordon, means that evictions follow.
    let is_kubectl = |status: &DrainReportStatus| status.drainer.as_deref() == Some(KUBECTL);
    let parked = nodes
        .iter()
        .filter(|(_, it)| it.phase == Phase::Cordoned && is_kubectl(it));
    let parked = at_most(4, parked.map(|(name, _)| name));
    if !parked.is_empty() {
        let sentence = format!("Already cordoned or marked: {parked}. That alone evicts nothing.");
        page.before_problems.push(Block::Paragraph(sentence));
    }
    page.before_problems.extend(chart::over_nodes(answer));
    if nodes.len() > 1 {
        page.before_problems
            .extend(node_table(&nodes).shortened(answer.most_rows(SHOWN_NODES), "node"));
    }
    page.after_problems.push(every_pod(answer, pods, false));
    if !nodes.is_empty() && statuses().all(is_kubectl) {
        let drains = nodes
            .iter()
            .map(|(name, status)| (name.as_str(), &status.required_flags[..]));
        let title = match answer.assessment.verdict() {
            _ if !answer.assessment.finishes() => "To drain, once nothing blocks it",
            Verdict::Safe => "To drain",
            _ => "To drain anyway",
        };
        page.after_problems.push(Block::Shell(
            title,
            drain_commands(&Vec::from_iter(drains), kubectl_flags),
        ));
    }
    page
}

/// A stored report, and how it is to be shown.
pub(crate) struct Stored<'a> {
    pub(crate) report: &'a DrainReport,
    pub(crate) status: &'a DrainReportStatus,
    pub(crate) origin: &'a str,
    /// They send a suggested command to the same cluster.
    pub(crate) kubectl_flags: &'a [String],
    /// Whether what happened, in order, takes the place of the pods' outcomes.
    pub(crate) with_timeline: bool,
}

pub(crate) fn of_stored(answer: &Answer, stored: &Stored) -> Page {
    let (report, status, with_timeline) = (stored.report, stored.status, stored.with_timeline);
    let (assessment, has_ended) = (answer.assessment, status.phase == Phase::Ended);
    let pods = if has_ended {
        format!("{}.", counted(status.summary.pods, "pod"))
    } else {
        tally([status].into_iter())
    };
    let mut page = Page {
        subject: format!("report {} in {}. {pods}", report.name_any(), stored.origin),
        names_nodes: status
            .pods
            .iter()
            .any(|pod| pod.node != status.pods[0].node),
        hindsight: has_ended.then(|| Hindsight::of(status)),
        ..Page::default()
    };
    let pods = Vec::from_iter(&status.pods);
    if report.spec.failure {
        describe_failure(answer, &pods, &mut page);
    } else if assessment.finishes() && matches!(status.phase, Phase::Drained | Phase::Ended) {
        page.ending = Some(status.phase.to_string());
    } else if has_ended {
        page.ending = Some("Ended unfinished".to_owned());
    }
    if freshness::is_out_of_date(status) {
        page.ending = Some("Out of date".to_owned());
    }
    let root_cause = RootCause::of(status).filter(|it| answer.teams.shows(&it.pod.namespace));
    if let Some(root_cause) = &root_cause {
        page.before_problems
            .extend(root_cause.blocks(stored.kubectl_flags));
        let wants_more = answer.all || with_timeline || answer.teams.is_grouped();
        if answer.format == Format::Text && !wants_more {
            let problems = counted(assessment.problems.len(), "problem");
            let rest = format!("-o wide shows the whole report, with its {problems}.");
            page.before_problems.push(Block::Aside(rest));
            page.omits_problems = true;
            return page;
        }
    }
    let progress = record::progress(status, root_cause.is_some());
    page.before_problems
        .extend(progress.into_iter().map(Block::Paragraph));
    page.before_problems.extend(match &status.drain {
        Some(drain) => Some(Block::Chart(record_chart::over_time(answer, status, drain))),
        None => chart::over_nodes(answer),
    });
    if with_timeline || answer.format.is_for_ticket() {
        let table = timeline::of_report(status, &answer.teams, answer.all);
        page.after_problems
            .push(if table.rows.is_empty() && with_timeline {
                Block::Aside(
                    "A preview has no timeline. The record of each drained node has one."
                        .to_owned(),
                )
            } else {
                Block::Table(table)
            });
    } else if answer.format == Format::Text {
        let rows = record::outcome_rows(status, &answer.teams, answer.all);
        page.after_problems
            .push(Block::Table(Table::new(record::OUTCOME_HEADER, rows)));
    }
    page.after_problems.push(every_pod(answer, pods, true));
    page
}

/// Nothing is drained, so the question is whether the workloads come back by themselves.
fn describe_failure(answer: &Answer, pods: &[&PodReport], page: &mut Page) {
    let problems = answer.assessment.problems.iter();
    let lasting = problems.filter(|problem| problem.effect <= Effect::Stranded);
    let lasting = BTreeSet::from_iter(lasting.map(|problem| &problem.workload));
    let moving = pods
        .iter()
        .filter(|pod| pod.fate == Fate::Moves)
        .map(|pod| pod.workload());
    let recovering = BTreeSet::from_iter(moving.filter(|workload| !lasting.contains(workload)));
    let ending = if lasting.is_empty() {
        "Recovers by itself"
    } else {
        "Does not recover until somebody acts"
    };
    page.ending = Some(ending.to_owned());
    if !recovering.is_empty() {
        let names = some_of(recovering.iter().map(|workload| workload.full_name()));
        page.after_problems
            .push(Block::Paragraph(format!("Recover by themselves: {names}.")));
    }
}

fn node_table(nodes: &[(String, &DrainReportStatus)]) -> Table {
    let mut nodes = Vec::from_iter(nodes);
    nodes.sort_by_key(|(_, status)| Reverse(status.verdict));
    let rows = nodes.into_iter().map(|(name, status)| {
        vec![
            name.into(),
            Cell::verdict(status.verdict),
            tally([*status].into_iter()).into(),
        ]
    });
    Table::new(&["NODE", "VERDICT", "PODS"], rows)
}

pub(super) fn every_pod(answer: &Answer, mut pods: Vec<&PodReport>, with_outcomes: bool) -> Block {
    pods.retain(|pod| answer.teams.shows(&pod.namespace));
    Block::Appendix("Every pod", pods::table(pods, with_outcomes))
}
