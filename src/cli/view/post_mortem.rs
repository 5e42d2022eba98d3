//! The page of `show` for a roll: what it cost, where the time went, and what was not foreseen.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use jiff::Timestamp;

use super::document::{Block, Table};
use super::hindsight::Hindsight;
use super::{Page, record_chart, reports, timeline};
use crate::api::{Effect, Reason, Workload};
use crate::cli::answer::Answer;
use crate::cli::emit::screen::Cell;
use crate::cli::freshness;
use crate::cli::output::Format;
use crate::cli::post_mortem::{Comparison, NodeDrain, Record, Story};
use crate::wording::{at_most, clock, counted, duration, some_of};

/// Of each table, on a screen.
const SHOWN_ROWS: usize = 40;
/// Of each kind of difference, on a screen.
const SHOWN_DIFFERENCES: usize = 10;
/// Less than this between nodes is no pause.
const NOTABLE_PAUSE_SECONDS: i64 = 60;

/// `with_timeline` adds all that happened, in order.
pub(crate) fn page(
    answer: &Answer,
    story: &Story,
    comparison: Option<&Comparison>,
    with_timeline: bool,
) -> Page {
    let is_over = story.period.until.is_some();
    let mut before_problems = Vec::from_iter(what_is_missing(story).map(Block::Aside));
    if let Some(comparison) = comparison {
        before_problems.extend(against_rehearsal(answer, comparison));
    }
    if answer.format == Format::Html {
        before_problems.push(Block::Chart(record_chart::of_roll(answer, story)));
    }

    let most = answer.most_rows(SHOWN_ROWS);
    let mut after_problems = outage_table(answer, story).shortened(most, "outage");
    after_problems.extend(stall_table(story).shortened(most, "stall"));
    after_problems.extend(node_table(answer, story).shortened(most, "drain"));
    let timeline = || timeline::of_roll(story, &answer.teams, answer.all);
    if with_timeline {
        after_problems.push(Block::Table(timeline()));
    } else if answer.format == Format::Html {
        after_problems.push(Block::Appendix("Timeline", timeline()));
    }
    let pods = story.records().iter().flat_map(|it| &it.status.pods);
    after_problems.push(reports::every_pod(answer, pods.collect(), true));
    Page {
        subject: subject(story),
        ending: Some(ending(story)),
        time: Some(time(story)),
        before_problems,
        after_problems,
        names_nodes: true,
        remarks: times_down(answer, story),
        hindsight: is_over.then(Hindsight::default),
        ..Page::default()
    }
}

fn subject(story: &Story) -> String {
    let nodes = counted(story.drains.iter().filter(|it| it.is_last).count(), "node");
    let (origin, start) = (&story.source.origin, clock(story.period.since));
    match story.period.until.map(clock) {
        Some(end) if end == start => format!("a roll of {nodes} in {origin}, at {start}"),
        Some(end) => format!("a roll of {nodes} in {origin}, from {start} to {end}"),
        None => format!("a roll of {nodes} in {origin}, since {start}"),
    }
}

fn ending(story: &Story) -> String {
    let done = story.drained().len();
    let nodes = match story.not_drained().len() {
        0 => counted(done, "node"),
        rest => format!("{done} of {}", counted(done + rest, "node")),
    };
    let is_out_of_date = |record: &Record| freshness::is_out_of_date(record.status);
    match (story.stopped_at(), story.period.until) {
        _ if story.records().iter().any(is_out_of_date) => "Out of date".to_owned(),
        (Some(node), Some(_)) => format!("Stopped at {node}, with {nodes} drained"),
        (Some(node), None) => format!("Stuck at {node}, with {nodes} drained"),
        (None, Some(_)) => format!("Drained {nodes}"),
        (None, None) => format!("Drained {nodes} so far"),
    }
}

/// `Took 42 min, with 5 min stalled and 12 min between nodes.`
fn time(story: &Story) -> String {
    let mut parts = Vec::new();
    if let stalled @ 1.. = story.stalled_seconds() {
        parts.push(format!("{} stalled", duration(stalled)));
    }
    if let idle @ NOTABLE_PAUSE_SECONDS.. = story.idle_seconds() {
        parts.push(format!("{} between nodes", duration(idle)));
    }
    let took = match story.period.until {
        Some(_) => format!("Took {}", story.period),
        None => format!("Has taken {}", duration(story.period.seconds)),
    };
    match parts.len() {
        0 => format!("{took}."),
        _ => format!("{took}, with {}.", some_of(parts)),
    }
}

/// The nodes and the records that a reader might take to be in the story, and that are not.
fn what_is_missing(story: &Story) -> impl Iterator<Item = String> {
    let selection = &story.selection;
    let (without_record, earlier) = (&selection.without_record, &selection.earlier);
    let nodes = (!without_record.is_empty()).then(|| {
        format!(
            "Selected, but with no record in this roll: {}.",
            some_of(without_record)
        )
    });
    let records = earlier.first().map(|first| {
        format!(
            "These records are from before this roll, and are left out: {}. To include them, pass --since {}.",
            some_of(earlier.iter().map(Record::name)),
            first.began().strftime("%FT%TZ")
        )
    });
    nodes.into_iter().chain(records)
}

fn against_rehearsal(answer: &Answer, comparison: &Comparison) -> Vec<Block> {
    let time = comparison.timing.as_ref().filter(|it| !it.is_late());
    let time = time.map(ToString::to_string);
    if comparison.differences.is_empty() {
        let all = match comparison.nodes {
            (done, all) if done < all => {
                format!(
                    "All went as foreseen, with {done} of {} drained.",
                    counted(all, "rehearsed node")
                )
            }
            _ => "All went as foreseen.".to_owned(),
        };
        let sentences = Vec::from_iter([all].into_iter().chain(time));
        return vec![Block::Paragraph(sentences.join(" "))];
    }
    let shown = Vec::from_iter(comparison.differences.iter().filter(|difference| {
        let workload = difference.workload.as_ref();
        workload.is_none_or(|it| answer.teams.shows(&it.namespace))
    }));
    let (mut items, most) = (Vec::new(), answer.most_rows(SHOWN_DIFFERENCES));
    for alike in shown.chunk_by(|a, b| a.what == b.what) {
        items.extend(alike.iter().take(most).map(|it| it.message.clone()));
        if let more @ 1.. = alike.len().saturating_sub(most) {
            items.push(format!("And {more} more like these (--all)."));
        }
    }
    if let hidden @ 1.. = comparison.differences.len() - shown.len() {
        items.push(format!(
            "{} in other namespaces.",
            counted(hidden, "difference")
        ));
    }
    items.extend(time);
    vec![Block::Bullets("Against the rehearsal", items)]
}

/// So that a team's section tells by itself for how long each workload was down.
fn times_down(answer: &Answer, story: &Story) -> BTreeMap<(Workload, Reason), String> {
    let problems = answer.assessment.problems.iter();
    let down = problems.filter(|it| matches!(it.effect, Effect::Down | Effect::Stranded));
    down.filter_map(|it| {
        Some((
            (it.workload.clone(), it.finding.reason),
            story.time_down(&it.workload)?,
        ))
    })
    .collect()
}

/// With its day, if the roll has several.
fn time_of_day(story: &Story, time: Timestamp) -> Cell {
    let day = |time: Timestamp| time.strftime("%F").to_string();
    let is_one_day = day(story.period.since) == day(story.period.end());
    time.strftime(if is_one_day { "%T" } else { "%m-%d %T" })
        .to_string()
        .into()
}

/// The longest first.
fn outage_table(answer: &Answer, story: &Story) -> Table {
    let outages = story.outages.iter();
    let mut outages =
        Vec::from_iter(outages.filter(|it| answer.teams.shows(&it.workload.namespace)));
    outages.sort_by_key(|it| Reverse((it.period.until.is_none(), it.period.seconds)));
    let rows = outages.into_iter().map(|outage| {
        vec![
            outage.workload.to_string().into(),
            time_of_day(story, outage.period.since),
            outage.period.to_string().into(),
            some_of(&outage.nodes).into(),
        ]
    });
    Table::new(&["OUTAGE OF", "UTC", "LENGTH", "NODE"], rows)
}

/// The longest first.
fn stall_table(story: &Story) -> Table {
    let mut stalls = Vec::from_iter(&story.stalls);
    stalls.sort_by_key(|it| Reverse((it.period.until.is_none(), it.period.seconds)));
    let rows = stalls.into_iter().map(|stall| {
        let cause = stall.cause;
        let reason = cause.reason.map(|reason| format!(" ({reason})"));
        vec![
            stall.node.into(),
            time_of_day(story, stall.period.since),
            stall.period.to_string().into(),
            format!(
                "{}: {}{}",
                cause.pod,
                cause.message,
                reason.unwrap_or_default()
            )
            .into(),
        ]
    });
    Table::new(&["STALL ON", "UTC", "LENGTH", "CAUSE"], rows)
}

fn node_table(answer: &Answer, story: &Story) -> Table {
    let rows = story.drains.iter().map(|drain| {
        let back = drain.period.until.map(|_| drain.period.to_string());
        vec![
            drain.record.node().into(),
            Cell::verdict(drain.verdict()),
            time_of_day(story, drain.period.since),
            drain
                .draining
                .map_or("-".to_owned(), |it| it.to_string())
                .into(),
            back.unwrap_or("-".to_owned()).into(),
            outcome(answer, drain).into(),
        ]
    });
    Table::new(
        &[
            "NODE",
            "VERDICT",
            "UTC",
            "DRAIN",
            "OUT FOR",
            "WHAT HAPPENED",
        ],
        rows,
    )
}

/// `7 evicted; lost shop/debug; 2 down; not finished, and drained again`.
fn outcome(answer: &Answer, drain: &NodeDrain) -> String {
    let Record {
        status, drain: own, ..
    } = drain.record;
    let mut parts = vec![format!("{} evicted", drain.record.evicted().count())];
    let lost = status
        .pods
        .iter()
        .filter(|pod| pod.is_lost() && answer.teams.shows(&pod.namespace));
    let lost = at_most(1, lost.map(|pod| pod.full_name()));
    parts.extend((!lost.is_empty()).then(|| format!("lost {lost}")));
    for (number, noun) in [(own.outages.len(), "outage"), (own.stalls.len(), "stall")] {
        parts.extend((number > 0).then(|| counted(number, noun)));
    }
    let end = match drain.draining {
        _ if own.node_deleted => Some("deleted"),
        Some(_) if drain.record.is_open() => Some("still out"),
        Some(_) => None,
        None if status.stuck.is_some() && drain.record.is_open() => Some("stuck"),
        None if drain.record.is_open() => Some("not drained yet"),
        None if drain.is_last => Some("not drained"),
        None => Some("broken off, and begun again"),
    };
    parts.extend(end.map(str::to_owned));
    parts.join("; ")
}
