//! Answers as people read them. Every command makes one `Document`: the headline and the problems
//! are the same for all, and a `Page` adds what is particular to each.

mod chart;
pub(super) mod check;
pub(super) mod document;
mod entries;
pub(super) mod fixes;
pub(super) mod fleet;
mod headline;
mod hindsight;
pub(super) mod nodes;
pub(super) mod plan;
mod pods;
pub(super) mod post_mortem;
mod problems;
mod record;
mod record_chart;
pub(super) mod rehearsal;
pub(super) mod reports;
mod roll_notes;
pub(super) mod root_cause;
mod shell;
mod timeline;
pub(super) mod times;

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

pub(super) use self::chart::Chart;
use self::document::{Block, Document, Table};
use self::hindsight::Hindsight;
use super::answer::Answer;
use super::emit::text;
use super::output::Format;
use crate::api::{Reason, Workload};
use crate::forecast::KUBECTL;
use crate::wording::some_of;

/// An answer on a terminal is folded until it takes this many lines, one of them left for a
/// message of `--fail-on`.
const SCREEN_LINES: usize = 49;
/// Under a long table, the problems still get this many.
const LEAST_PROBLEM_LINES: usize = 24;

/// What is particular to one command's answer.
#[derive(Default)]
pub(crate) struct Page {
    /// `draining worker-1 in cluster prod`.
    subject: String,
    /// The headline's first words, in place of "Finishes" or "Does not finish".
    ending: Option<String>,
    /// The headline's last sentence.
    time: Option<String>,
    before_problems: Vec<Block>,
    after_problems: Vec<Block>,
    /// Whether the answer is of several nodes, so that each problem names its own.
    names_nodes: bool,
    /// Where the input is incomplete, everything is only `Likely`, and no problem need say so.
    is_complete: bool,
    /// What else to say of a workload's problem, such as its place in a file.
    remarks: BTreeMap<(Workload, Reason), String>,
    /// For a drain that has ended, which is told in the past tense.
    hindsight: Option<Hindsight>,
    /// Whether the page tells of one cause, in place of all the problems.
    omits_problems: bool,
    /// How many lines the problems may take, in place of what is left of a screen.
    problem_lines: Option<usize>,
    /// Whether the problems that count are those that a baseline lacks.
    has_baseline: bool,
    timetable: times::Timetable,
}

pub(super) fn document(answer: &Answer, mut page: Page) -> Document {
    let assessment = answer.assessment;
    page.is_complete = assessment.is_complete();
    let mut blocks = Vec::new();
    blocks.extend(
        answer
            .why_incomplete()
            .map(|why| Block::Paragraph(format!("Incomplete. {why}"))),
    );
    blocks.extend(headline::of_waivers(assessment).map(Block::Paragraph));
    blocks.extend(narrowing(answer).map(Block::Paragraph));
    if answer.format.is_for_ticket() {
        let now = Timestamp::now().strftime("%F at %R UTC");
        blocks.push(Block::Aside(format!("Written on {now}.")));
    }
    blocks.append(&mut page.before_problems);
    blocks.retain(has_content);
    let place = blocks.len();
    // That the rest of the cluster was not read says more than any one kind of it.
    let harmless = assessment.gaps.iter().filter(|gap| !gap.affects_verdict);
    if let Some(gap) = harmless.min_by_key(|gap| gap.kind != "Cluster") {
        blocks.push(Block::Aside(format!("{} {}", gap.message, gap.effect)));
    }
    blocks.append(&mut page.after_problems);
    let gaps = assessment.gaps.iter();
    let gaps = gaps.map(|gap| {
        vec![
            (&gap.kind).into(),
            format!("{} {}", gap.message, gap.effect).into(),
        ]
    });
    blocks.push(Block::Appendix(
        "What could not be read",
        Table::new(&["KIND", "GAP"], gaps),
    ));
    blocks.retain(has_content);

    let mut document = Document {
        verdict: assessment.verdict(),
        headline: headline::of(assessment, &page),
        subject: std::mem::take(&mut page.subject),
        blocks,
    };
    if page.omits_problems {
        return document;
    }
    let room = SCREEN_LINES.saturating_sub(text::height(&document));
    let room = page.problem_lines.unwrap_or(room.max(LEAST_PROBLEM_LINES));
    let sections = problems::blocks(answer, &page, room);
    document.blocks.splice(place..place, sections);
    document
}

fn has_content(block: &Block) -> bool {
    !matches!(block, Block::Table(table) | Block::Appendix(_, table) if table.rows.is_empty())
}

/// Says that the verdict is of more than is shown.
fn narrowing(answer: &Answer) -> Option<String> {
    let (namespace, assessment) = (answer.teams.namespace?, answer.assessment);
    let own = assessment
        .problems
        .iter()
        .filter(|it| it.workload.namespace == namespace);
    Some(format!(
        "The verdict is of every namespace. Only {namespace} is shown, which alone is {}.",
        assessment.verdict_of(own)
    ))
}

/// ` by gke`, or nothing for kubectl.
fn by_whom<'a>(drainers: impl Iterator<Item = &'a str>) -> String {
    let drainers = BTreeSet::from_iter(drainers);
    if drainers.iter().all(|name| *name == KUBECTL) {
        String::new()
    } else {
        format!(" by {}", some_of(drainers))
    }
}

impl Answer<'_> {
    /// The most rows that a table has, of those that it would have on a screen.
    fn most_rows(&self, on_screen: usize) -> usize {
        if self.all || self.format.is_for_ticket() {
            usize::MAX
        } else {
            on_screen
        }
    }
}

/// What a plan or a rehearsal takes for granted. A screen has no room for that.
fn assumptions(answer: &Answer, all: &[impl ToString]) -> Option<Block> {
    let is_shown = answer.all || answer.format != Format::Text;
    is_shown.then(|| {
        Block::Bullets(
            "This assumes",
            all.iter().map(ToString::to_string).collect(),
        )
    })
}
