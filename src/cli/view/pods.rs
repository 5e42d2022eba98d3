//! A report's pods, counted and listed.

use crate::api::{DrainReportStatus, Eviction, Fate, PodReport, Summary};
use crate::assess::row;
use crate::cli::emit::screen::{Cell, style_of};
use crate::wording::counted;

/// `9 pods: 1 lost, 2 blocked, 3 move, 3 stay.` A blocked pod meets no fate, so it has none here.
pub(super) fn tally<'a>(statuses: impl Iterator<Item = &'a DrainReportStatus> + Clone) -> String {
    let with = |eviction| {
        statuses
            .clone()
            .flat_map(|status| &status.pods)
            .filter(move |pod| pod.eviction == eviction)
    };
    // The summary also counts the rows that a large report leaves out.
    let total = |field: fn(&Summary) -> i32| {
        statuses
            .clone()
            .map(|status| field(&status.summary).unsigned_abs() as usize)
            .sum::<usize>()
    };
    let leaving = |fate, field| {
        total(field).saturating_sub(
            with(Eviction::Blocked)
                .filter(|pod| pod.fate == fate)
                .count(),
        )
    };
    let counts = [
        (leaving(Fate::Lost, |summary| summary.lost), "lost"),
        (with(Eviction::Blocked).count(), "blocked"),
        (
            leaving(Fate::Stranded, |summary| summary.stranded),
            "stranded",
        ),
        (leaving(Fate::Returns, |summary| summary.returns), "returns"),
        (leaving(Fate::Unknown, |summary| summary.unknown), "unknown"),
        (leaving(Fate::Moves, |summary| summary.moves), "moves"),
        (leaving(Fate::Leaving, |summary| summary.leaving), "leaving"),
        (
            leaving(Fate::Finished, |summary| summary.finished),
            "finished",
        ),
        (leaving(Fate::Stays, |summary| summary.stays), "stays"),
    ];
    let part = |(number, word): (usize, &str)| match number {
        0 => None,
        1 => Some(format!("1 {word}")),
        _ => Some(format!("{number} {}", word.trim_end_matches('s'))),
    };
    let parts: Vec<String> = counts.into_iter().filter_map(part).collect();
    let hanging = match with(Eviction::Hangs).count() {
        0 => String::new(),
        number => format!(" {number} will hang in Terminating."),
    };
    match total(|summary| summary.pods) {
        0 => "No pods.".into(),
        pods => format!("{}: {}.{hanging}", counted(pods, "pod"), parts.join(", ")),
    }
}

/// The header and a row for each pod, the worst first.
pub(super) fn table(
    mut pods: Vec<&PodReport>,
    with_outcomes: bool,
) -> (Vec<&'static str>, Vec<Vec<Cell>>) {
    pods.sort_by_cached_key(|pod| std::cmp::Reverse(row::verdict(pod)));
    let has_nodes = pods.iter().any(|pod| pod.node != pods[0].node);
    type Column = (&'static str, fn(&PodReport) -> Cell);
    let columns: [(bool, Column); 10] = [
        (true, ("NAMESPACE", |pod| (&pod.namespace).into())),
        (true, ("POD", |pod| (&pod.name).into())),
        (has_nodes, ("NODE", |pod| (&pod.node).into())),
        (true, ("STATUS", |pod| (&pod.status).into())),
        (true, ("EVICTION", |pod| pod.eviction.to_string().into())),
        (
            true,
            ("FATE", |pod| {
                Cell(style_of(row::verdict(pod)), pod.fate.to_string())
            }),
        ),
        (
            with_outcomes,
            ("OUTCOME", |pod| pod.outcome.to_string().into()),
        ),
        (
            true,
            ("CONFIDENCE", |pod| pod.confidence.to_string().into()),
        ),
        (
            true,
            ("OWNER", |pod| match pod.owners.last() {
                Some(owner) => format!("{}/{}", owner.kind, owner.name).into(),
                None => "<none>".into(),
            }),
        ),
        (
            true,
            ("REASON", |pod| {
                row::main_finding(pod)
                    .map(|finding| finding.reason.to_string())
                    .unwrap_or_default()
                    .into()
            }),
        ),
    ];
    let columns = || {
        columns
            .iter()
            .filter(|(is_shown, _)| *is_shown)
            .map(|(_, column)| column)
    };
    let rows = pods
        .iter()
        .map(|pod| columns().map(|(_, cell)| cell(pod)).collect())
        .collect();
    (columns().map(|(title, _)| *title).collect(), rows)
}
