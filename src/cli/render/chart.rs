//! A picture of nodes and workloads: a lane for each, along an axis of nodes, steps or time.

use std::cmp::Reverse;

use crate::api::Verdict;
use crate::wording::counted;

/// More would not fit a printed page.
const SHOWN_LANES: usize = 30;
const MOST_TICKS: usize = 6;

pub(crate) struct Chart {
    pub(super) caption: String,
    /// The axis runs from 0 to this.
    pub(super) length: f64,
    pub(super) ticks: Vec<(f64, String)>,
    pub(super) lanes: Vec<Lane>,
}

pub(crate) struct Lane {
    pub(crate) label: String,
    pub(crate) marks: Vec<Mark>,
}

pub(crate) struct Mark {
    pub(crate) start: f64,
    pub(crate) end: f64,
    pub(crate) verdict: Verdict,
    /// Shown when the pointer rests on it.
    pub(crate) note: String,
}

impl Mark {
    /// Fills one place of an axis of nodes or steps.
    pub(crate) fn at(index: usize, verdict: Verdict, note: String) -> Self {
        Self {
            start: index as f64,
            end: index as f64 + 1.0,
            verdict,
            note,
        }
    }
}

impl Lane {
    fn verdict(&self) -> Option<Verdict> {
        self.marks.iter().map(|mark| mark.verdict).max()
    }
}

impl Chart {
    /// `top` comes first, and then the worst of `workloads`.
    pub(crate) fn new(caption: &str, length: f64, top: Lane, mut workloads: Vec<Lane>) -> Self {
        workloads.sort_by_key(|lane| Reverse(lane.verdict()));
        let left_out = workloads.split_off(workloads.len().min(SHOWN_LANES));
        let rest = left_out.first().and_then(Lane::verdict).map(|worst| {
            let more = counted(left_out.len(), "more workload");
            format!(" Not drawn: {more}, at worst {worst}.")
        });
        workloads.insert(0, top);
        for lane in &mut workloads {
            // The worst is drawn last, so that nothing hides it.
            lane.marks.sort_by_key(|mark| mark.verdict);
        }
        Self {
            caption: caption.to_owned() + &rest.unwrap_or_default(),
            length: length.max(1.0),
            ticks: Vec::new(),
            lanes: workloads,
        }
    }

    /// Labels a few evenly spaced whole positions.
    pub(crate) fn with_ticks(mut self, label: impl Fn(usize) -> String) -> Self {
        let length = self.length as usize;
        let positions = (0..length).step_by(length.div_ceil(MOST_TICKS));
        self.ticks = positions.map(|at| (at as f64, label(at))).collect();
        self
    }
}
