//! The harm that came, against the harm that was foreseen. Both go by workload and effect, since
//! which node does it depends on where the scheduler has put a pod.

use std::collections::{BTreeMap, BTreeSet};

use super::{Difference, Sides, What};
use crate::api::{Effect, Reason, Workload};
use crate::assess::{Evidence, Policy};
use crate::cli::post_mortem::Story;
use crate::cli::post_mortem::rehearsal::Foreseen;
use crate::wording::some_of;

type Key = (Workload, Effect);

/// One harm that came.
#[derive(Default)]
struct Came {
    nodes: BTreeSet<String>,
    /// Its reason, its length, and whether it is waived.
    remarks: Vec<String>,
}

pub(super) fn differences(sides: &Sides, policy: Policy) -> Vec<Difference> {
    let (came, foreseen) = (harm_that_came(sides.story, policy), foreseen_harm(sides));
    let mut differences = Vec::new();
    for (key @ (workload, effect), harm) in &came {
        if is_part_of_another(key, harm, &came, sides) {
            continue;
        }
        let (what, lead) = match foreseen.get(key) {
            Some(true) => continue,
            Some(false) => (What::RiskCameTrue, "A risk came true"),
            None => (What::NotForeseen, "Not foreseen"),
        };
        let nodes = some_of(&harm.nodes);
        let event = if *effect == Effect::Stops && workload.kind == "Node" {
            format!("the drain of {nodes} stood still")
        } else {
            format!("{workload} {} on {nodes}", words(*effect).0)
        };
        let message = format!("{lead}: {event} ({}).", harm.remarks.join(", "));
        differences.push(of_harm(
            key.clone(),
            Difference::new(what, &harm.nodes, message),
        ));
    }
    for problem in &sides.rehearsal.problems {
        let key = (problem.name.workload(), problem.effect);
        let has_come = came.contains_key(&key) || came.contains_key(&(key.0.clone(), Effect::Lost));
        let nodes = nodes_that_rule_out(problem, sides);
        if problem.is_expected() && !has_come && !nodes.is_empty() {
            let (workload, did_not, reason) = (&key.0, words(key.1).1, &problem.reason);
            let message = format!(
                "Foreseen, and did not happen: {workload} {did_not} on {} ({reason}).",
                some_of(&nodes)
            );
            differences.push(of_harm(
                key,
                Difference::new(What::DidNotHappen, nodes, message),
            ));
        }
    }
    differences
}

fn of_harm((workload, effect): Key, difference: Difference) -> Difference {
    Difference {
        effect: Some(effect),
        workload: Some(workload),
        ..difference
    }
}

/// That it came, and that it did not.
fn words(effect: Effect) -> (&'static str, &'static str) {
    match effect {
        Effect::Lost => ("was lost", "was not lost"),
        Effect::Stops => ("held the roll up", "did not hold the roll up"),
        Effect::Stranded => ("was stranded", "was not stranded"),
        Effect::Down => ("went down", "did not go down"),
        Effect::Disrupted => ("was disrupted", "was not disrupted"),
    }
}

/// The problems, and the outages and stalls that are over and so may be none.
fn harm_that_came(story: &Story, policy: Policy) -> BTreeMap<Key, Came> {
    let mut evidence = Evidence::default();
    for drain in &story.drains {
        evidence.append(drain.happened.clone());
    }
    let mut came: BTreeMap<Key, Came> = BTreeMap::new();
    for problem in evidence.judge(policy).problems {
        if problem.possible {
            continue;
        }
        let harm = came.entry((problem.workload, problem.effect)).or_default();
        harm.nodes
            .extend(problem.nodes.iter().map(ToString::to_string));
        harm.remarks.push(problem.finding.cause().to_string());
        let waiver = problem.waiver.map(|waiver| format!("{:?}", waiver.by));
        harm.remarks.extend(waiver.map(|by| by.to_lowercase()));
    }
    for outage in &story.outages {
        let harm = came.entry((outage.workload.clone(), Effect::Down));
        let nodes = outage.nodes.iter().map(ToString::to_string);
        harm.or_default().nodes.extend(nodes);
    }
    for ((workload, effect), harm) in &mut came {
        if *effect == Effect::Down {
            harm.remarks.extend(story.time_down(workload));
        }
    }
    // A budget that lets pods go in turn only takes time, and the time is compared by itself.
    let is_held = |reason: Option<Reason>| reason.is_none_or(Reason::blocks);
    for stall in story.stalls.iter().filter(|it| is_held(it.cause.reason)) {
        let subject = match stall.cause.reason {
            Some(_) => stall.workload.clone(),
            None => Workload::node(stall.node),
        };
        let harm = came.entry((subject, Effect::Stops)).or_default();
        harm.nodes.insert(stall.node.to_owned());
        let reason = stall.cause.reason.map(|reason| reason.to_string());
        harm.remarks
            .extend(reason.filter(|it| !harm.remarks.contains(it)));
        harm.remarks.push(format!("stuck for {}", stall.period));
    }
    came
}

/// Each harm that the rehearsal tells of, and whether it is expected.
fn foreseen_harm(sides: &Sides) -> BTreeMap<Key, bool> {
    let mut foreseen = BTreeMap::new();
    for problem in &sides.rehearsal.problems {
        let key = (problem.name.workload(), problem.effect);
        *foreseen.entry(key).or_default() |= problem.is_expected();
    }
    for each in sides.rehearsal.steps().flat_map(|step| &step.meanwhile) {
        for (effect, comes) in [
            (Effect::Down, each.outage),
            (Effect::Stranded, each.waiting > 0),
        ] {
            if comes {
                foreseen.insert((each.name.workload(), effect), true);
            }
        }
    }
    foreseen
}

/// A loss says all of a workload, and what holds a node up says all of the node.
fn is_part_of_another(key: &Key, harm: &Came, came: &BTreeMap<Key, Came>, sides: &Sides) -> bool {
    let (workload, effect) = key;
    match effect {
        Effect::Lost => false,
        Effect::Stops if workload.kind == "Node" => {
            let is_here = |node: &String| harm.nodes.contains(node);
            let mut came = came
                .iter()
                .filter(|(other, _)| *other != key && other.1 == Effect::Stops);
            let mut foreseen = sides.rehearsal.problems.iter();
            came.any(|(_, other)| other.nodes.iter().any(is_here))
                || foreseen.any(|it| {
                    it.effect == Effect::Stops && it.is_expected() && it.nodes.iter().any(is_here)
                })
        }
        Effect::Stops => false,
        _ => came.contains_key(&(workload.clone(), Effect::Lost)),
    }
}

/// The drained nodes that should have done the harm. There are none until the first of them has been
/// drained, nor where the records could have missed it.
fn nodes_that_rule_out<'a>(problem: &'a Foreseen, sides: &Sides) -> Vec<&'a str> {
    let nodes = || problem.nodes.iter().map(String::as_str);
    let is_drained = |node: &&str| sides.drained.contains(node);
    let first = nodes().min_by_key(|node| sides.steps.get(node).unwrap_or(&usize::MAX));
    // A stall names one pod, and whatever else held that node may have been cleared meanwhile.
    let may_be_hidden =
        problem.effect == Effect::Stops && nodes().any(|node| sides.held_up.contains(node));
    let has_gaps = |node| {
        let mut records = sides.story.records().iter().filter(|it| it.node() == node);
        records
            .any(|it| !it.gaps().is_empty() || it.status.gaps.iter().any(|it| it.affects_verdict))
    };
    let is_told = first.is_some_and(|first| is_drained(&first) && !has_gaps(first));
    if is_told && !may_be_hidden && problem.reason != Reason::NotInPlan.to_string() {
        nodes().filter(is_drained).collect()
    } else {
        Vec::new()
    }
}
