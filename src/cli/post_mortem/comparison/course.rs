//! The course of the roll against the rehearsal's: where it stopped, its nodes, and their order.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::{Difference, Sides, What};
use crate::api::Effect;
use crate::cli::post_mortem::Record;
use crate::wording::{at_most, some_of};

const SHOWN_NODES: usize = 6;

pub(super) fn differences(sides: &Sides) -> impl Iterator<Item = Difference> {
    let turns = turns(sides);
    let all = [
        stop(sides),
        not_drained(sides),
        not_rehearsed(sides),
        order(&turns),
        overlap(&turns),
    ];
    all.into_iter().flatten()
}

fn stop(sides: &Sides) -> Option<Difference> {
    let foreseen = sides.rehearsal.stops_at.as_deref();
    let is_foreseen_at = |node: &str| {
        let mut problems = sides.rehearsal.problems.iter();
        problems.any(|it| {
            it.effect == Effect::Stops && it.is_expected() && it.nodes.iter().any(|own| own == node)
        })
    };
    let has_passed = |node: &str| sides.drained.contains(node) && !sides.held_up.contains(node);
    let (node, message) = match (sides.story.stopped_at(), foreseen) {
        (Some(node), Some(foreseen)) if node == foreseen => return None,
        (Some(node), Some(foreseen)) if has_passed(foreseen) || !is_foreseen_at(node) => (
            node,
            format!("It stopped at {node}, and was foreseen to stop at {foreseen}."),
        ),
        (Some(node), None) if !is_foreseen_at(node) => (
            node,
            format!("It stopped at {node}, and was foreseen to finish."),
        ),
        (None, Some(node)) if has_passed(node) => (
            node,
            format!("It was foreseen to stop at {node}, and went on."),
        ),
        _ => return None,
    };
    Some(Difference::new(What::Stop, [node], message))
}

/// That a roll which stops as foreseen leaves the rest undone is no news, and nor is a drain that is
/// going on.
fn not_drained(sides: &Sides) -> Option<Difference> {
    let (story, rehearsal) = (sides.story, sides.rehearsal);
    let stop = story.stopped_at();
    if stop.is_some() && stop == rehearsal.stops_at.as_deref() {
        return None;
    }
    let open = story.records().iter().filter(|record| record.is_open());
    let open = BTreeSet::from_iter(open.map(Record::node));
    let nodes = Vec::from_iter(rehearsal.nodes().filter(|node| {
        let is_told = open.contains(node) || stop == Some(node);
        !sides.drained.contains(node) && !story.selection.others.contains(node) && !is_told
    }));
    let yet = if open.is_empty() { "" } else { " yet" };
    let message = format!(
        "Rehearsed, and not drained{yet}: {}.",
        at_most(SHOWN_NODES, &nodes)
    );
    (!nodes.is_empty()).then(|| Difference::new(What::NotDrained, nodes, message))
}

fn not_rehearsed(sides: &Sides) -> Option<Difference> {
    let story = sides.story;
    let begun = story
        .records()
        .iter()
        .filter(|it| it.first_sign().is_some());
    let mut nodes = BTreeSet::from_iter(begun.map(Record::node));
    nodes.extend(&sides.drained);
    // Those that the rehearsal's choice of nodes keeps out of the story may explain a surprise.
    if story.selection.is_rehearsed {
        nodes.extend(&story.selection.others);
    }
    nodes.retain(|node| !sides.steps.contains_key(node));
    let message = format!(
        "Drained, and not rehearsed: {}.",
        at_most(SHOWN_NODES, &nodes)
    );
    (!nodes.is_empty()).then(|| Difference::new(What::NotRehearsed, nodes, message))
}

/// When a rehearsed node's pods were taken off it.
struct Turn<'a> {
    node: &'a str,
    step: usize,
    start: Timestamp,
    end: Timestamp,
    has_pods: bool,
}

/// In order. Some drainers cordon every node first, so a turn goes by its evictions, and that of an
/// empty node may have come at any time while it was out.
fn turns<'a>(sides: &Sides<'a>) -> Vec<Turn<'a>> {
    let mut turns = Vec::new();
    for drain in &sides.story.drains {
        let (record, node) = (&drain.record, drain.record.node());
        let (start, end) = match record.first_sign() {
            Some(start) => (start, drain.draining.unwrap_or(drain.period).end()),
            None if drain.draining.is_some() => {
                (record.began(), record.ended().unwrap_or(Timestamp::MAX))
            }
            None => continue,
        };
        turns.extend(sides.steps.get(node).map(|&step| Turn {
            node,
            step,
            start,
            end,
            has_pods: record.first_sign().is_some(),
        }));
    }
    turns.sort_by_key(|turn| turn.start);
    let mut seen = BTreeSet::new();
    turns.retain(|turn| seen.insert(turn.node));
    turns
}

/// The first two turns, the earlier one first, of which something is true.
fn first_pair<'t>(turns: &'t [Turn], is_it: impl Fn(&Turn, &Turn) -> bool) -> Option<[&'t str; 2]> {
    turns.iter().enumerate().find_map(|(index, first)| {
        let second = turns[index + 1..]
            .iter()
            .find(|second| is_it(first, second))?;
        Some([first.node, second.node])
    })
}

fn order(turns: &[Turn]) -> Option<Difference> {
    let [first, second] = first_pair(turns, |a, b| a.step > b.step && a.end <= b.start)?;
    let nodes = turns.iter().map(|turn| turn.node);
    let message = format!(
        "Another order: {first} went before {second}. It was {}.",
        at_most(SHOWN_NODES, nodes.clone())
    );
    Some(Difference::new(What::Order, nodes, message))
}

fn overlap(turns: &[Turn]) -> Option<Difference> {
    let pair = first_pair(turns, |a, b| {
        a.step != b.step && a.has_pods && b.has_pods && b.start < a.end
    })?;
    let message = format!(
        "{} were drained at once, and rehearsed one after the other.",
        some_of(pair)
    );
    Some(Difference::new(What::Order, pair, message))
}
