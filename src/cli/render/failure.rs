//! The answer to "do we survive it?", in a few lines.

use std::collections::BTreeSet;

use crate::api::{Fate, PodReport, Reason};
use crate::wording::some_of;

pub(super) fn summary<'a>(pods: impl Iterator<Item = &'a PodReport>) -> Vec<String> {
    let pods = Vec::from_iter(pods);
    let workloads = |picks: fn(&PodReport) -> bool| -> BTreeSet<String> {
        let name = |pod: &&PodReport| {
            let name = pod.owners.last().map_or(&pod.name, |owner| &owner.name);
            format!("{}/{name}", pod.namespace)
        };
        pods.iter().filter(|pod| picks(pod)).map(name).collect()
    };
    let down = workloads(|pod| pod.has_finding(Reason::NoReadyReplica) || pod.fate == Fate::Lost);
    let short = workloads(needs_somebody);
    let unknown = workloads(|pod| pod.fate == Fate::Unknown);
    let recover = &(&workloads(|pod| pod.fate == Fate::Moves) - &short) - &unknown;
    let lines = [
        ("Down at once", down),
        ("Recover by themselves", recover),
        ("Short of pods until somebody acts", short),
    ];
    (lines.into_iter())
        .filter(|(_, names)| !names.is_empty())
        .map(|(label, names)| format!("{label}: {}.", some_of(names)))
        .collect()
}

/// A replacement that is given a node may still be unable to start there.
fn needs_somebody(pod: &PodReport) -> bool {
    let cannot_start = [
        Reason::MultiAttach,
        Reason::LandsOnDeadNode,
        Reason::ReplacementNotReady,
    ];
    matches!(pod.fate, Fate::Lost | Fate::Stranded | Fate::Returns)
        || cannot_start
            .into_iter()
            .any(|reason| pod.has_finding(reason))
}
