//! What went otherwise than a rehearsal foresaw. It judges nothing: the harm on both sides is the
//! one judge's, and no gate counts a difference.

mod course;
mod harms;
mod timing;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail};
use serde::Serialize;

pub(crate) use self::timing::Timing;
use super::{Record, Rehearsal, Story};
use crate::api::{Effect, Workload};
use crate::assess::Policy;
use crate::wording::some_of;

pub(crate) struct Comparison {
    /// In the order of their kinds.
    pub(crate) differences: Vec<Difference>,
    /// `None` until a whole step is over.
    pub(crate) timing: Option<Timing>,
    /// How many of the rehearsal's nodes were drained, and how many it has.
    pub(crate) nodes: (usize, usize),
}

#[derive(Serialize)]
pub(crate) struct Difference {
    pub(crate) what: What,
    #[serde(skip_serializing_if = "Option::is_none")]
    effect: Option<Effect>,
    #[serde(flatten)]
    pub(crate) workload: Option<Workload>,
    nodes: Vec<String>,
    pub(crate) message: String,
}

/// In the order in which they are told.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub(crate) enum What {
    NotForeseen,
    RiskCameTrue,
    DidNotHappen,
    Stop,
    NotDrained,
    NotRehearsed,
    Order,
    Time,
}

impl Difference {
    fn new(what: What, nodes: impl IntoIterator<Item: ToString>, message: String) -> Self {
        Self {
            what,
            effect: None,
            workload: None,
            nodes: nodes.into_iter().map(|node| node.to_string()).collect(),
            message,
        }
    }
}

/// The two things that are compared.
struct Sides<'a> {
    rehearsal: &'a Rehearsal,
    story: &'a Story<'a>,
    /// The index of each rehearsed node's step.
    steps: BTreeMap<&'a str, usize>,
    drained: BTreeSet<&'a str>,
    /// The nodes whose drain was stuck at some time, or was given up.
    held_up: BTreeSet<&'a str>,
}

impl Comparison {
    pub(crate) fn of(rehearsal: &Rehearsal, story: &Story, policy: Policy) -> Result<Self> {
        let steps = rehearsal.steps().zip(0..);
        let steps =
            steps.flat_map(|(step, index)| step.nodes.iter().map(move |it| (it.as_str(), index)));
        let stops = story.drains.iter().filter(|drain| drain.is_stop());
        let stalls = story.stalls.iter().map(|stall| stall.node);
        let sides = Sides {
            rehearsal,
            story,
            steps: steps.collect(),
            drained: story.drained(),
            held_up: stops.map(|it| it.record.node()).chain(stalls).collect(),
        };
        let recorded = BTreeSet::from_iter(story.records().iter().map(Record::node));
        if !recorded.iter().any(|node| sides.steps.contains_key(node)) {
            bail!(
                "the rehearsal in {} is of other nodes: it drains {}, and these records are of {}",
                rehearsal.file,
                some_of(rehearsal.nodes()),
                some_of(recorded)
            );
        }
        let timing = Timing::of(&sides);
        let mut differences = harms::differences(&sides, policy);
        differences.extend(course::differences(&sides));
        differences.extend(timing.as_ref().and_then(Timing::difference));
        differences.sort_by_key(|difference| (difference.what, difference.effect));
        let done = sides
            .drained
            .iter()
            .filter(|it| sides.steps.contains_key(*it));
        Ok(Self {
            differences,
            timing,
            nodes: (done.count(), sides.steps.len()),
        })
    }
}
