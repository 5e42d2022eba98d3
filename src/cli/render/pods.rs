//! A report's pods, counted and listed.

use super::causes::main_finding;
use super::text::{Cell, count, style_of};
use crate::api::{DrainReportStatus, Fate, PodReport};

/// `9 pods: 1 lost, 5 move, 3 stay. 1 of them will not leave.`
pub(super) fn tally<'a>(statuses: impl Iterator<Item = &'a DrainReportStatus> + Clone) -> String {
    let total = |fate| {
        let of = |status: &DrainReportStatus| match fate {
            Fate::Lost => status.summary.lost,
            Fate::Stranded => status.summary.stranded,
            Fate::Returns => status.summary.returns,
            Fate::Unknown => status.summary.unknown,
            Fate::Moves => status.summary.moves,
            Fate::Leaving => status.summary.leaving,
            Fate::Finished => status.summary.finished,
            Fate::Stays => status.summary.stays,
        };
        statuses.clone().map(of).sum::<i32>()
    };
    let counts = <Fate as strum::IntoEnumIterator>::iter()
        .map(|fate| (total(fate), fate))
        .filter(|(number, _)| *number > 0);
    let parts: Vec<String> = counts
        .map(|(number, fate)| {
            let word = fate.to_string().to_lowercase();
            format!(
                "{number} {}",
                if number == 1 {
                    &word
                } else {
                    word.trim_end_matches('s')
                }
            )
        })
        .collect();
    let pods: i32 = statuses.clone().map(|status| status.summary.pods).sum();
    let blocked = match statuses.map(|status| status.summary.blocked).sum::<i32>() {
        0 => String::new(),
        blocked => format!(" {blocked} of them will not leave."),
    };
    match usize::try_from(pods) {
        Ok(pods @ 1..) => format!("{}: {}.{blocked}", count(pods, "pod"), parts.join(", ")),
        _ => "No pods.".into(),
    }
}

/// The header and a row for each pod, the worst first.
pub(super) fn table(
    mut pods: Vec<&PodReport>,
    with_outcomes: bool,
) -> (Vec<&'static str>, Vec<Vec<Cell>>) {
    pods.sort_by_key(|pod| std::cmp::Reverse(pod.verdict()));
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
                Cell(style_of(pod.verdict()), pod.fate.to_string())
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
            ("OWNER", |pod| {
                pod.owners.last().map_or("<none>".into(), |owner| {
                    format!("{}/{}", owner.kind, owner.name).into()
                })
            }),
        ),
        (
            true,
            ("REASON", |pod| {
                main_finding(pod)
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
