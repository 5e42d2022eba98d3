//! A report's pods, counted and listed.

use std::cmp::Reverse;

use super::document::Table;
use crate::api::{DrainReportStatus, Eviction, PodReport, Summary};
use crate::assess::row;
use crate::cli::emit::screen::{Cell, style_of};
use crate::wording::counted;

/// `9 pods: 1 lost, 2 blocked, 3 move, 3 stay.` A blocked pod meets no fate, so it has none here.
pub(super) fn tally<'a>(statuses: impl Iterator<Item = &'a DrainReportStatus> + Clone) -> String {
    let pods = statuses.clone().flat_map(|status| &status.pods);
    let blocked = Vec::from_iter(pods.clone().filter(|pod| pod.eviction == Eviction::Blocked));
    // The summary also counts the rows that a large report leaves out.
    let all = statuses.fold(Summary::default(), |sum, status| sum.plus(status.summary));
    let others = all.minus(Summary::of(blocked.iter().copied()));
    let counts = [
        (others.lost, "lost"),
        (blocked.len() as i32, "blocked"),
        (others.stranded, "stranded"),
        (others.returns, "returns"),
        (others.unknown, "unknown"),
        (others.moves, "moves"),
        (others.leaving, "leaving"),
        (others.finished, "finished"),
        (others.stays, "stays"),
    ];
    let part = |(number, word): (i32, &str)| match number {
        0 => None,
        1 => Some(format!("1 {word}")),
        _ => Some(format!("{number} {}", word.trim_end_matches('s'))),
    };
    let parts: Vec<String> = counts.into_iter().filter_map(part).collect();
    let hanging = match pods.filter(|pod| pod.eviction == Eviction::Hangs).count() {
        0 => String::new(),
        number => format!(" {number} will hang in Terminating."),
    };
    match all.pods {
        0 => "No pods.".into(),
        pods => format!("{}: {}.{hanging}", counted(pods, "pod"), parts.join(", ")),
    }
}

/// A row for each pod, the worst first.
pub(super) fn table(mut pods: Vec<&PodReport>, with_outcomes: bool) -> Table {
    pods.sort_by_cached_key(|pod| Reverse(row::verdict(pod)));
    let has_nodes = pods.iter().any(|pod| pod.node != pods[0].node);
    let cells = |pod: &PodReport| {
        let owner = pod
            .owners
            .last()
            .map(|it| format!("{}/{}", it.kind, it.name));
        let reason = row::main_finding(pod).map(|finding| finding.reason.to_string());
        vec![
            (&pod.namespace).into(),
            (&pod.name).into(),
            (&pod.node).into(),
            (&pod.status).into(),
            pod.eviction.to_string().into(),
            Cell(style_of(row::verdict(pod)), pod.fate.to_string()),
            pod.outcome.to_string().into(),
            pod.confidence.to_string().into(),
            owner.as_deref().unwrap_or("<none>").into(),
            reason.unwrap_or_default().into(),
        ]
    };
    let header = "NAMESPACE POD NODE STATUS EVICTION FATE OUTCOME CONFIDENCE OWNER REASON";
    Table::new(
        &Vec::from_iter(header.split(' ')),
        pods.into_iter().map(cells),
    )
    .keeping_if("NODE", has_nodes)
    .keeping_if("OUTCOME", with_outcomes)
}
