//! How much more room a roll needs, found by playing it again with more.

use std::collections::{BTreeMap, BTreeSet};

use super::Baseline;
use super::report::{MoreNodes, RoomNeeded};
use super::roll::{Roll, RollVariation, WhatIf};
use super::schedule::Schedule;
use crate::api::{Effect, Finding, Reason, Workload};
use crate::cluster::Text;

/// The numbers of nodes like one that are tried, in turn.
const COUNTS: [usize; 8] = [1, 2, 3, 4, 6, 9, 14, 20];

pub(super) fn wants_room(findings: &[Finding]) -> bool {
    findings.iter().any(|finding| {
        matches!(
            finding.reason,
            Reason::InsufficientResources
                | Reason::TooManyPods
                | Reason::VolumeAttachLimit
                | Reason::InsufficientStorage
                | Reason::NoFreeDevice
                | Reason::HostPortConflict
                | Reason::PodAntiAffinity
                | Reason::TopologySpread
        ) || (finding.reason == Reason::Unschedulable && findings.len() == 1)
    })
}

/// The workloads that stop the roll or end stranded for want of room, each with a node where.
fn crowded(roll: &Roll) -> BTreeMap<Workload, Text> {
    let stranded = roll.tracker.states().filter_map(|(group, state)| {
        let (findings, node) = state.stranded_by.as_ref()?;
        (state.is_short() && wants_room(findings)).then(|| (group.workload.clone(), node.clone()))
    });
    // The first stop of each workload is the one that is kept.
    let stopping = roll.tracker.evidence.harms.iter().rev().filter_map(|harm| {
        let causes = harm.details.iter().filter(|each| each.reason.strands());
        let is_crowded =
            harm.effect == Effect::Stops && wants_room(&Vec::from_iter(causes.cloned()));
        is_crowded.then(|| (harm.subject.workload.clone(), harm.node.clone()))
    });
    stopping.chain(stranded).collect()
}

/// Plays at most `trials` more rolls. `None` if room is no cause, or none that was tried helps.
pub(super) fn needed(
    baseline: &Baseline,
    schedule: &Schedule,
    (roll, variation): (&Roll, RollVariation),
    mut trials: usize,
) -> Option<RoomNeeded> {
    let at_first = crowded(roll);
    if at_first.is_empty() {
        return None;
    }
    let (mut left, mut added, mut nodes) = (at_first.clone(), Vec::new(), Vec::<MoreNodes>::new());
    let mut tried = BTreeSet::new();
    while let Some((workload, like)) = left
        .clone()
        .into_iter()
        .find(|(each, _)| !tried.contains(each))
    {
        for count in COUNTS.into_iter().take(trials) {
            trials -= 1;
            let more = WhatIf {
                more_nodes: [&added[..], &vec![like.clone(); count]].concat(),
                ..WhatIf::default()
            };
            let still = crowded(&Roll::play(baseline, schedule, variation, &more));
            if !still.contains_key(&workload) {
                (left, added) = (still, more.more_nodes);
                match nodes.iter_mut().find(|known| known.like == like) {
                    Some(known) => known.count += count,
                    None => nodes.push(MoreNodes { count, like }),
                }
                break;
            }
        }
        tried.insert(workload);
    }
    let cured_by = |left: &BTreeMap<Workload, Text>| {
        BTreeSet::from_iter(
            at_first
                .keys()
                .filter(|each| !left.contains_key(each))
                .cloned(),
        )
    };
    let by_nodes = cured_by(&left);
    let by_surge = (schedule.with_surge())
        .map(|surging| Roll::play(baseline, &surging, variation, &WhatIf::default()))
        .map(|roll| cured_by(&crowded(&roll)))
        .filter(|cured| !cured.is_empty() && cured.is_superset(&by_nodes));
    let max_surge = by_surge.as_ref().map(|_| 1);
    let workloads = Some(by_nodes)
        .filter(|cured| !cured.is_empty())
        .or(by_surge)?;
    Some(RoomNeeded {
        max_surge,
        nodes,
        workloads,
    })
}
