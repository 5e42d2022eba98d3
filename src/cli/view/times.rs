//! What a roll's times rest on and, where it has clock times, each team's turn and downtime.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::Page;
use super::document::{Block, Table};
use super::roll_notes::between;
use crate::cli::answer::Answer;
use crate::cli::emit::screen::Cell;
use crate::cli::turns::{self, TeamTurn};
use crate::cluster::Time;
use crate::rolling::report::Between;
use crate::rolling::times::{Basis, Outage, Source, StepTime, Tally, Times};
use crate::wording::{at_most, capitalised, counted};

const SHOWN_TEAMS: usize = 12;
const SHOWN_OUTAGES: usize = 12;

/// What the teams' sections say of time, by their titles.
#[derive(Default)]
pub(super) struct Timetable {
    teams: BTreeMap<String, TeamTimes>,
    unit: Unit,
}

struct TeamTimes {
    sentence: String,
    outages: Vec<Vec<Cell>>,
    most_outages: usize,
    /// Stands for a section, where the team has none.
    row: Vec<Cell>,
    needs_section: bool,
}

/// What a step is called.
#[derive(Clone, Copy, Default)]
pub(crate) enum Unit {
    #[default]
    Step,
    Batch,
}

impl Unit {
    fn noun(self) -> &'static str {
        match self {
            Self::Step => "step",
            Self::Batch => "batch",
        }
    }

    /// The columns of one, and of several.
    fn columns(self) -> (&'static str, &'static str) {
        match self {
            Self::Step => ("STEP", "STEPS"),
            Self::Batch => ("BATCH", "BATCHES"),
        }
    }
}

impl Page {
    pub(crate) fn with_times(mut self, answer: &Answer, times: &Times, unit: Unit) -> Self {
        (self.before_problems).insert(0, Block::Aside(basis(&times.basis)));
        let teams = &answer.teams;
        let all = times.turns.iter().flatten();
        let shown = all.filter(|turn| teams.shows(&turn.workload.namespace));
        let by_team = turns::by_team(shown, teams);
        if !teams.is_grouped() && teams.namespace.is_none() {
            let rows = by_team.iter().map(|(title, turn)| row(title, turn));
            let turns = turn_table("NAMESPACE", unit, rows);
            let outages = by_team.values().flat_map(outage_rows);
            self.after_problems.extend([
                Block::Appendix("Each namespace's turn", turns),
                Block::Appendix("Every outage", outage_table(outages, unit)),
            ]);
            return self;
        }
        self.timetable.unit = unit;
        for (title, turn) in by_team {
            let own = TeamTimes {
                sentence: sentence(&turn, unit),
                outages: outage_rows(&turn),
                most_outages: answer.most_rows(SHOWN_OUTAGES),
                row: row(&title, &turn),
                needs_section: !turn.outages.is_empty() || teams.namespace.is_some(),
            };
            // The one namespace that is shown has no title.
            let title = Some(title).filter(|_| teams.is_grouped());
            self.timetable.teams.insert(title.unwrap_or_default(), own);
        }
        self
    }
}

impl Timetable {
    /// The teams that get a section even if they have no problem that is shown.
    pub(super) fn titles(&self) -> impl Iterator<Item = &String> {
        let teams = self.teams.iter();
        teams.filter_map(|(title, own)| own.needs_section.then_some(title))
    }

    /// The team's problems, with its turn before them and its outages after.
    pub(super) fn around(&self, title: &str, problems: Vec<Block>) -> Vec<Block> {
        let Some(own) = self.teams.get(title) else {
            return problems;
        };
        let mut blocks = vec![Block::Paragraph(own.sentence.clone())];
        blocks.extend(problems);
        if !own.outages.is_empty() {
            let table = outage_table(own.outages.iter().cloned(), self.unit);
            blocks.extend(table.shortened(own.most_outages, "outage"));
        }
        blocks
    }

    /// One row for each team that has no section.
    pub(super) fn others(&self, answer: &Answer, has_section: impl Fn(&str) -> bool) -> Vec<Block> {
        let others = self.teams.iter().filter(|(title, _)| !has_section(title));
        let rows = others.map(|(_, own)| own.row.clone());
        let table = turn_table("TEAM", self.unit, rows);
        if table.rows.is_empty() {
            return Vec::new();
        }
        let mut blocks = vec![Block::Team(None, "Teams whose pods only move".to_owned())];
        blocks.extend(table.shortened(answer.most_rows(SHOWN_TEAMS), "team"));
        blocks
    }
}

/// `Observed: the starts of 35 of 37 workloads. Assumed: the other starts, the stops and …`.
fn basis(basis: &Basis) -> String {
    let (mut observed, mut assumed) = (Vec::new(), Vec::new());
    for (what, tally) in [("starts", basis.starts), ("stops", basis.stops)] {
        let Tally {
            observed: seen,
            assumed: unseen,
        } = tally;
        match (seen, unseen) {
            (0, 0) => {}
            (_, 0) => observed.push(format!("pods' {what}")),
            (0, _) => assumed.push(format!("pods' {what}")),
            _ => {
                let all = counted(seen + unseen, "workload");
                observed.push(format!("the {what} of {seen} of {all}"));
                assumed.push(format!("the other {what}"));
            }
        }
    }
    let node = &basis.node_time;
    let mut given = Vec::new();
    let (list, remark) = match (node.source, node.drains) {
        (Source::Given, _) => (&mut given, String::new()),
        (_, Some(drains)) => (&mut observed, format!(" ({})", counted(drains, "drain"))),
        (_, None) => (&mut assumed, " (--node-time)".to_owned()),
    };
    list.push(format!("{} a node{remark}", node.seconds));
    let parts = [
        ("observed", observed),
        ("assumed", assumed),
        ("given", given),
    ];
    let parts = parts.into_iter().filter(|(_, list)| !list.is_empty());
    let parts = parts.map(|(source, list)| format!("{source}: {}.", at_most(usize::MAX, list)));
    let sentences = parts.enumerate().map(|(index, part)| match index {
        0 => format!("Times {part}"),
        _ => capitalised(&part),
    });
    Vec::from_iter(sentences).join(" ")
}

fn sentence(turn: &TeamTurn, unit: Unit) -> String {
    let (first, last, whole) = (turn.first_step, turn.last_step, window(turn));
    let starts = |step: StepTime| {
        let when = if is_within_a_day(whole) {
            hours(step.starts_at)
        } else {
            between(step.starts_at)
        };
        let (noun, number) = (unit.noun(), numbered(step.number, step.once_fixed));
        format!("{noun} {number} starts at {when}")
    };
    let steps = if first.number == last.number {
        starts(first)
    } else {
        format!("first, {}; last, {}", starts(first), starts(last))
    };
    format!("Its pods move within {}: {steps}.", between(whole))
}

/// From the earliest start of its first step until the latest end of its last, to the next minute.
fn window(turn: &TeamTurn) -> Between {
    Between {
        earliest: turn.first_step.starts_at.earliest,
        latest: turn.last_step.ends_at.latest.later(59),
    }
}

fn numbered(number: usize, once_fixed: bool) -> String {
    format!("{number}{}", if once_fixed { " (once fixed)" } else { "" })
}

fn row(title: &str, turn: &TeamTurn) -> Vec<Cell> {
    let (first, last) = (turn.first_step, turn.last_step);
    let mut steps = numbered(last.number, last.once_fixed);
    if first.number != last.number {
        steps = format!("{} to {steps}", first.number);
    }
    let cells = [title.to_owned(), steps, between(window(turn))];
    cells.map(Cell::from).into()
}

fn turn_table(
    team_column: &'static str,
    unit: Unit,
    rows: impl Iterator<Item = Vec<Cell>>,
) -> Table {
    Table::new(&[team_column, unit.columns().1, "MOVES WITHIN"], rows)
}

fn outage_rows(turn: &TeamTurn) -> Vec<Vec<Cell>> {
    let row = |outage: &Outage| {
        let length = outage.seconds.map(|seconds| seconds.to_string());
        let cells = [
            outage.workload.to_string(),
            numbered(outage.step, outage.once_fixed),
            between(outage.starts_at),
            length.unwrap_or_else(|| "until somebody acts".to_owned()),
        ];
        cells.map(Cell::from).into()
    };
    turn.outages.iter().copied().map(row).collect()
}

fn outage_table(rows: impl Iterator<Item = Vec<Cell>>, unit: Unit) -> Table {
    let header = ["WORKLOAD", unit.columns().0, "GOES DOWN AT", "STAYS DOWN"];
    Table::new(&header, rows)
}

fn formatted(time: Time, format: &str) -> String {
    Timestamp::from(time).strftime(format).to_string()
}

fn is_within_a_day(range: Between) -> bool {
    formatted(range.earliest, "%F") == formatted(range.latest, "%F")
}

/// `22:08 to 22:12`.
fn hours(range: Between) -> String {
    match [range.earliest, range.latest].map(|time| formatted(time, "%R")) {
        [earliest, latest] if earliest == latest => earliest,
        [earliest, latest] => format!("{earliest} to {latest}"),
    }
}
