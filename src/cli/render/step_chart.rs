//! The picture of a rehearsal or a plan: its nodes and workloads over the steps.

use std::cmp::Reverse;

use super::chart::{Chart, Lane, Mark};
use crate::api::Verdict;
use crate::cli::teams::Teams;
use crate::rolling::Workload;
use crate::rolling::report::{Timeline, WorkloadTimeline};

/// `noun` is what a step is called. Each has a verdict and its nodes, and `stop` counts those
/// that are played before the roll stops.
pub(in crate::cli) fn over(
    noun: &str,
    steps: Vec<(Verdict, String)>,
    stop: Option<usize>,
    timeline: &Timeline,
    teams: &Teams,
) -> Chart {
    let title = |index: usize| format!("{noun} {}", index + 1);
    let mark = |index: usize, verdict| {
        Mark::at(
            index,
            verdict,
            format!("{}, {}: {verdict}", title(index), steps[index].1),
        )
    };
    let lane = |(workload, own): (&Workload, &WorkloadTimeline)| {
        let mut marks = Vec::from_iter(own.steps.iter().map(|&(at, verdict)| mark(at, verdict)));
        let last_harm = marks
            .iter_mut()
            .rfind(|mark| mark.verdict > Verdict::Unknown);
        if let Some(mark) = last_harm.filter(|_| own.stays_short) {
            mark.end = steps.len() as f64;
            mark.note += ", and short of replicas from then on";
        }
        let label = workload.full_name();
        Lane { label, marks }
    };
    let shown = (timeline.iter()).filter(|(workload, _)| teams.shows(&workload.namespace));
    let mut workloads = Vec::from_iter(shown);
    workloads.sort_by_key(|(_, own)| Reverse(own.stake));
    let top = Lane {
        label: "Nodes".to_owned(),
        marks: (steps
            .iter()
            .enumerate()
            .map(|(at, (verdict, _))| mark(at, *verdict)))
        .collect(),
    };
    let mut caption = format!(
        "A column for each {noun}, and a mark where a workload loses a pod. The mark runs to the \
         end if it stays short of replicas."
    );
    if let Some(stop) = stop.filter(|&stop| stop < steps.len()) {
        caption += &format!(" What follows {noun} {stop} comes only once that is fixed.");
    }
    let lanes = workloads.into_iter().map(lane).collect();
    Chart::new(&caption, steps.len() as f64, top, lanes).with_ticks(title)
}
