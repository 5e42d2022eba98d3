//! The page of a fleet: a row for each cluster, the worst first.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::document::{Block, Table};
use super::{Page, headline};
use crate::assess::Assessment;
use crate::cli::answer::Answer;
use crate::cli::emit::screen::Cell;
use crate::cli::fleet::Row;
use crate::wording::counted;

/// The list of fixes is a work list for several clusters, so it may take two screens.
const PROBLEM_LINES: usize = 100;

/// Whether one cluster's drains finish, and what they cost.
pub(crate) fn headline_of(assessment: &Assessment) -> String {
    headline::of(assessment, &Page::default())
}

pub(crate) fn page(answer: &Answer, rows: &[Row], subject: &str) -> Page {
    let mut verdicts: BTreeMap<_, usize> = BTreeMap::new();
    for row in rows {
        *verdicts.entry(Reverse(row.verdict)).or_default() += 1;
    }
    let verdicts = verdicts
        .iter()
        .map(|(Reverse(verdict), number)| format!("{number} {verdict}"));
    let all = counted(rows.len(), "cluster");
    let answered = rows.iter().filter(|row| row.error.is_none());
    let stopping = answered.filter(|row| !row.finishes).count();
    let verb = if stopping == 1 { "does" } else { "do" };
    let mut after_problems = Vec::new();
    if !answer.assessment.problems.is_empty() {
        let hint = "Ask one cluster alone for its nodes, its steps and its notes.";
        after_problems.push(Block::Aside(hint.to_owned()));
    }
    Page {
        subject: format!("{subject} {all}: {}", Vec::from_iter(verdicts).join(", ")),
        ending: (stopping > 0).then(|| format!("{stopping} of {all} {verb} not finish")),
        before_problems: vec![Block::Table(table(rows))],
        after_problems,
        problem_lines: Some(PROBLEM_LINES),
        ..Page::default()
    }
}

fn table(rows: &[Row]) -> Table {
    let has_gate = rows.iter().any(|row| row.gate_verdict < row.verdict);
    let has_time = rows.iter().any(|row| row.seconds.is_some());
    let mut rows = Vec::from_iter(rows);
    rows.sort_by_key(|row| (row.error.is_none(), row.finishes, Reverse(row.gate_verdict)));
    let cells = |row: &Row| {
        let time = match row.seconds {
            Some(seconds) if row.finishes => seconds.to_string(),
            Some(seconds) => format!("{seconds} once fixed"),
            None => String::new(),
        };
        let answer = match &row.error {
            Some(error) => format!("No answer: {}", without_command(error)),
            None if row.why_incomplete.is_some() => format!("{} Incomplete.", row.headline),
            None => row.headline.clone(),
        };
        vec![
            (&row.name).into(),
            Cell::verdict(row.verdict),
            Cell::verdict(row.gate_verdict),
            time.into(),
            answer.into(),
        ]
    };
    let header = ["CLUSTER", "VERDICT", "GATE", "TIME", "ANSWER"];
    Table::new(&header, rows.into_iter().map(cells))
        .keeping_if("GATE", has_gate)
        .keeping_if("TIME", has_time)
}

/// An error may end in a sentence that leads to a command on a line of its own, too long for a cell.
fn without_command(error: &str) -> &str {
    match error.split_once("\n  ") {
        Some((words, _)) => words.rsplit_once(". ").map_or(words, |(cause, _)| cause),
        None => error,
    }
}
