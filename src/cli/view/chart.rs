//! A picture of an answer: a lane for each workload, along an axis of nodes, steps or time.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::document::{Block, Tone};
use crate::api::{Effect, Verdict};
use crate::assess::Problem;
use crate::cli::answer::Answer;
use crate::cli::output::Format;
use crate::wording::counted;

/// More would not fit a printed page. Blockers are drawn all the same.
pub(super) const SHOWN_LANES: usize = 30;
const MOST_TICKS: usize = 6;

pub(crate) struct Chart {
    pub(crate) caption: String,
    /// The axis runs from 0 to this.
    pub(crate) length: f64,
    pub(crate) ticks: Vec<(f64, String)>,
    pub(crate) lanes: Vec<Lane>,
}

pub(crate) struct Lane {
    pub(crate) label: String,
    pub(crate) marks: Vec<Mark>,
    pub(super) is_blocker: bool,
}

pub(crate) struct Mark {
    pub(crate) start: f64,
    pub(crate) end: f64,
    pub(crate) tone: Tone,
    /// Shown when the pointer rests on it.
    pub(crate) note: String,
}

impl Tone {
    pub(super) fn of_problem(problem: &Problem) -> Self {
        if !problem.counts_at_gate() {
            Self::Waived
        } else if problem.once_fixed {
            Self::Of(problem.level())
        } else {
            Self::Of(problem.verdict())
        }
    }

    /// What is waived matters more than what is safe, and less than all the rest.
    fn rank(self) -> (bool, Self) {
        (self != Self::Of(Verdict::Safe), self)
    }
}

impl Lane {
    pub(super) fn new(label: String) -> Self {
        Self {
            label,
            marks: Vec::new(),
            is_blocker: false,
        }
    }
}

impl Chart {
    /// `top` comes first, and then the worst of `workloads`.
    pub(super) fn new(caption: &str, length: f64, top: Lane, mut workloads: Vec<Lane>) -> Self {
        let worst = |lane: &Lane| lane.marks.iter().map(|mark| mark.tone.rank()).max();
        workloads.sort_by_key(|lane| Reverse((lane.is_blocker, worst(lane))));
        let blockers = workloads.iter().filter(|lane| lane.is_blocker).count();
        let left_out = workloads
            .split_off(workloads.len().min(SHOWN_LANES.max(blockers)))
            .len();
        let mut caption = caption.to_owned();
        if left_out > 0 {
            caption += &format!(" Not drawn: {}.", counted(left_out, "more workload"));
        }
        workloads.insert(0, top);
        for lane in &mut workloads {
            // The worst is drawn last, so that nothing hides it.
            lane.marks.sort_by_key(|mark| mark.tone.rank());
        }
        Self {
            caption,
            length: length.max(1.0),
            ticks: Vec::new(),
            lanes: workloads,
        }
    }

    /// Labels a few evenly spaced whole positions.
    pub(super) fn with_ticks(mut self, label: impl Fn(usize) -> String) -> Self {
        let length = self.length as usize;
        let positions = (0..length).step_by(length.div_ceil(MOST_TICKS));
        self.ticks = positions.map(|at| (at as f64, label(at))).collect();
        self
    }
}

/// A column for each label, and a mark for each problem in the columns that `place` gives it.
pub(super) fn of_problems(
    answer: &Answer,
    caption: &str,
    columns: &[String],
    place: impl Fn(&Problem) -> BTreeSet<usize>,
) -> Option<Block> {
    if answer.format != Format::Html || columns.is_empty() {
        return None;
    }
    let mark = |column: usize, tone: Tone, what: &str| Mark {
        start: column as f64,
        end: column as f64 + 1.0,
        tone,
        note: format!("{}: {what}", columns[column]),
    };
    let mut tones = vec![Tone::Of(answer.assessment.verdict_of(std::iter::empty())); columns.len()];
    let (mut lanes, mut places) = (Vec::new(), BTreeMap::new());
    let problems = answer.assessment.problems.iter();
    for problem in problems.filter(|it| answer.teams.shows(&it.workload.namespace)) {
        let index = *places.entry(&problem.workload).or_insert_with(|| {
            lanes.push(Lane::new(problem.workload.full_name()));
            lanes.len() - 1
        });
        let (lane, tone) = (&mut lanes[index], Tone::of_problem(problem));
        lane.is_blocker |= problem.effect == Effect::Stops;
        for column in place(problem) {
            lane.marks
                .push(mark(column, tone, &problem.finding.message));
            tones[column] = std::cmp::max_by_key(tones[column], tone, |tone| tone.rank());
        }
    }
    let mut top = Lane::new("All".to_owned());
    for (column, tone) in tones.into_iter().enumerate() {
        top.marks.push(mark(column, tone, &tone.to_string()));
    }
    let chart = Chart::new(caption, columns.len() as f64, top, lanes);
    Some(Block::Chart(
        chart.with_ticks(|column| columns[column].clone()),
    ))
}

/// A column for each node that has a problem.
pub(super) fn over_nodes(answer: &Answer) -> Option<Block> {
    let nodes = answer
        .assessment
        .problems
        .iter()
        .flat_map(|problem| &problem.nodes);
    let nodes = Vec::from_iter(
        BTreeSet::from_iter(nodes)
            .into_iter()
            .map(ToString::to_string),
    );
    let caption = "A column for each node that has a problem, and a mark where a workload has one.";
    of_problems(answer, caption, &nodes, |problem| {
        let columns = problem
            .nodes
            .iter()
            .map(|node| nodes.binary_search(&node.to_string()));
        columns.flatten().collect()
    })
}

/// A column for each step or batch. `noun` is what one is called, and `steps` has each node's.
pub(super) fn over_steps(
    answer: &Answer,
    noun: &str,
    steps: &BTreeMap<&str, usize>,
) -> Option<Block> {
    let count = steps.values().max().map_or(0, |last| last + 1);
    let mut columns = Vec::from_iter((1..=count).map(|number| format!("{noun} {number}")));
    let problems = answer.assessment.problems.iter();
    if problems
        .flat_map(|it| &it.nodes)
        .any(|node| !steps.contains_key(node.as_str()))
    {
        columns.push(format!("in no {noun}"));
    }
    let caption = format!("A column for each {noun}, and a mark where a workload has a problem.");
    of_problems(answer, &caption, &columns, |problem| {
        let columns = problem
            .nodes
            .iter()
            .map(|node| steps.get(node.as_str()).copied());
        columns.map(|step| step.unwrap_or(count)).collect()
    })
}
