//! The one grouper: problems by team and by heading, folded until they fit a screen.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::Page;
use super::document::{Block, Section, Tone};
use super::entries::{Alike, Length};
use crate::api::{Effect, Verdict, Weight, Workload};
use crate::assess::{Note, Problem};
use crate::cli::answer::Answer;
use crate::cli::emit::text;
use crate::wording::{at_most, counted};

/// Past this many, the outages that nothing depends on become one line.
const MOST_PLAIN_OUTAGES: usize = 3;
/// No screen has room for more entries than this under one heading.
const MOST_ENTRIES: usize = 20;
/// How many problems a page lists above its teams.
const FIX_FIRST: usize = 10;

/// In the order in which they are shown.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Heading {
    Stops,
    Lost,
    Stranded,
    Down,
    Disrupted,
    AtRisk,
    Notes,
    Known,
    Waived,
}

impl Heading {
    fn of(problem: &Problem) -> Self {
        match problem.effect {
            _ if problem.is_in_baseline() => Self::Known,
            _ if !problem.counts_at_gate() => Self::Waived,
            _ if problem.possible && !problem.once_fixed => Self::AtRisk,
            Effect::Stops => Self::Stops,
            Effect::Lost => Self::Lost,
            Effect::Stranded => Self::Stranded,
            Effect::Down => Self::Down,
            Effect::Disrupted => Self::Disrupted,
        }
    }

    fn words_and_tone(self) -> (&'static str, Tone) {
        match self {
            Self::Stops => ("STOPS", Tone::Of(Verdict::Blocked)),
            Self::Lost => ("LOST", Tone::Of(Verdict::Lossy)),
            Self::Stranded => ("STRANDED", Tone::Of(Verdict::Disruptive)),
            Self::Down => ("DOWN", Tone::Of(Verdict::Disruptive)),
            Self::Disrupted => ("DISRUPTED", Tone::Of(Verdict::Disruptive)),
            Self::AtRisk => ("AT RISK", Tone::Of(Verdict::Unknown)),
            Self::Notes => ("NOTES", Tone::Of(Verdict::Safe)),
            Self::Known => ("IN THE BASELINE", Tone::Waived),
            Self::Waived => ("ACCEPTED OR DISPOSABLE", Tone::Waived),
        }
    }
}

/// Whether a round of shortening applies to the entry at that place under that heading.
type Applies<'a> = &'a dyn Fn(Heading, usize) -> bool;

/// What one team is told, or everybody.
#[derive(Default)]
struct Part<'a> {
    problems: Vec<&'a Problem>,
    notes: Vec<&'a Note>,
}

#[derive(Default)]
struct Layout<'a> {
    sections: BTreeMap<Heading, Vec<Alike<'a>>>,
    /// The plain outages that have no entry.
    pauses: Vec<&'a Workload>,
}

/// `room` is how many lines they may take on a screen.
pub(super) fn blocks(answer: &Answer, page: &Page, room: usize) -> Vec<Block> {
    let (assessment, teams) = (answer.assessment, &answer.teams);
    let is_for_ticket = answer.format.is_for_ticket();
    let mut parts: BTreeMap<String, Part> = BTreeMap::new();
    for problem in assessment
        .problems
        .iter()
        .filter(|it| teams.shows(&it.workload.namespace))
    {
        if problem.counts_at_gate() || answer.all || is_for_ticket {
            parts
                .entry(teams.title(&problem.workload))
                .or_default()
                .problems
                .push(problem);
        }
    }
    for note in assessment
        .notes
        .iter()
        .filter(|it| teams.shows(&it.workload.namespace))
    {
        let is_notable = note.finding.reason.weight() == Weight::Notable;
        if (is_notable && !note.is_in_baseline) || answer.all {
            parts
                .entry(teams.title(&note.workload))
                .or_default()
                .notes
                .push(note);
        }
    }
    for title in page.timetable.titles() {
        parts.entry(title.clone()).or_default();
    }
    let only_moved = (page.timetable).others(answer, |title| parts.contains_key(title));
    // A team must find each of its workloads.
    let length = if answer.all {
        Length::Everything
    } else if is_for_ticket || teams.is_grouped() || teams.namespace.is_some() {
        Length::Whole
    } else {
        Length::Full
    };
    let verdict = |part: &Part| {
        assessment.verdict_of(
            part.problems
                .iter()
                .copied()
                .filter(|it| it.counts_at_gate()),
        )
    };
    let mut parts = Vec::from_iter(parts);
    parts.sort_by_cached_key(|(_, part)| Reverse(verdict(part)));
    let mut blocks = Vec::new();
    if is_for_ticket && teams.is_grouped() && page.hindsight.is_none() {
        blocks.extend(fix_first(answer));
    }
    for (title, part) in parts {
        // A section of notes on nodes must not seem to call those nodes safe.
        let is_of_node = |note: &&Note| note.workload.namespace.is_empty();
        let has_verdict = !(part.problems.is_empty() && part.notes.iter().all(is_of_node));
        let heading = Block::Team(has_verdict.then(|| verdict(&part)), title.clone());
        blocks.extend(teams.is_grouped().then_some(heading));
        let mut layout = Layout::of(&part, page, length);
        if length == Length::Full {
            layout.fit(room);
        }
        blocks.extend(page.timetable.around(&title, layout.blocks()));
    }
    blocks.extend(only_moved);
    blocks
}

/// What is most at stake, whoever owns it, to go above the teams' sections.
fn fix_first(answer: &Answer) -> Option<Block> {
    let shown = answer
        .assessment
        .counted()
        .filter(|it| answer.teams.shows(&it.workload.namespace));
    let mut problems = Vec::from_iter(shown.filter(|problem| !problem.is_plain_outage()));
    problems.sort_by_key(|problem| Heading::of(problem));
    let item = |problem: &&Problem| {
        let (heading, _) = Heading::of(problem).words_and_tone();
        let (workload, finding) = (&problem.workload, &problem.finding);
        let cause = finding.harm().meaning().summary;
        let item = format!("{heading}: {workload}. {cause} {}", finding.remedy);
        item.trim_end().to_owned()
    };
    let mut items = Vec::from_iter(problems.iter().take(FIX_FIRST).map(item));
    if let more @ 1.. = problems.len() - items.len() {
        items.push(format!("And {}, below.", counted(more, "lesser problem")));
    }
    (!items.is_empty()).then_some(Block::Bullets("Fix first", items))
}

impl<'a> Layout<'a> {
    fn of(part: &Part<'a>, page: &Page, length: Length) -> Self {
        let mut by_workload: BTreeMap<_, Vec<&Problem>> = BTreeMap::new();
        for &problem in &part.problems {
            by_workload
                .entry(&problem.workload)
                .or_default()
                .push(problem);
        }
        let is_told_by_another = |problem: &Problem| {
            let mut worse = by_workload[&problem.workload]
                .iter()
                .take_while(|&&it| !std::ptr::eq(it, problem));
            length < Length::Everything && worse.any(|other| covers(other, problem))
        };
        let (hidden, shown): (Vec<&Problem>, Vec<_>) =
            part.problems.iter().partition(|it| is_told_by_another(it));
        let hidden = hidden
            .iter()
            .filter(|it| it.is_plain_outage() && !it.possible);
        let going_down = BTreeSet::from_iter(hidden.map(|problem| &problem.workload));
        let is_pause =
            |problem: &Problem| Heading::of(problem) == Heading::Down && problem.is_plain_outage();
        let folds_pauses = length == Length::Full
            && page.hindsight.is_none()
            && shown.iter().filter(|it| is_pause(it)).count() > MOST_PLAIN_OUTAGES;

        let mut layout = Self::default();
        let mut places = BTreeMap::new();
        let mut add = |heading, alike: Alike<'a>| {
            let section = layout.sections.entry(heading).or_default();
            let place = *places
                .entry((heading, alike.key()))
                .or_insert(section.len());
            match section.get_mut(place) {
                Some(earlier) => earlier.absorb(alike),
                None => section.push(alike),
            }
        };
        for &problem in shown.iter().filter(|it| !(folds_pauses && is_pause(it))) {
            let goes_down =
                problem.effect == Effect::Stranded && going_down.contains(&problem.workload);
            add(
                Heading::of(problem),
                Alike::of_problem(problem, goes_down, page, length),
            );
        }
        for note in &part.notes {
            let mut problems = by_workload.get(&note.workload).into_iter().flatten();
            if !problems.any(|problem| problem.finding.reason == note.finding.reason) {
                add(Heading::Notes, Alike::of_note(note, page, length));
            }
        }
        if folds_pauses {
            layout.sections.entry(Heading::Down).or_default();
            let pauses = shown.iter().filter(|it| is_pause(it));
            layout.pauses = pauses.map(|problem| &problem.workload).collect();
        }
        layout
    }

    /// Shortens and then folds entries, the least important first, until they take `room` lines.
    /// What stops the drain or is lost needs somebody, so that is touched last.
    fn fit(&mut self, room: usize) {
        let mut places = Vec::new();
        for (&heading, section) in &mut self.sections {
            for (index, alike) in section.iter_mut().enumerate() {
                if index < MOST_ENTRIES {
                    places.push((heading, index));
                } else {
                    alike.length = Length::Folded;
                }
            }
        }
        // Each round goes over the headings in turn, so that none loses all while another has many.
        places.sort_by_key(|&(heading, index)| Reverse((index, heading)));
        let is_urgent = |heading| heading <= Heading::Lost;
        let rounds: [(Length, Applies); 10] = [
            (Length::Short, &|heading, _| !is_urgent(heading)),
            (Length::Line, &|heading, _| heading >= Heading::AtRisk),
            (Length::Short, &|_, _| true),
            (Length::Folded, &|heading, _| heading == Heading::Notes),
            (Length::Line, &|heading, index| {
                !is_urgent(heading) && index > 0
            }),
            (Length::Folded, &|heading, index| {
                !is_urgent(heading) && index > 0
            }),
            (Length::Line, &|heading, _| !is_urgent(heading)),
            (Length::Line, &|heading, index| {
                heading == Heading::Lost && index > 1
            }),
            (Length::Folded, &|heading, index| {
                heading == Heading::Lost && index > 3
            }),
            (Length::Folded, &|_, index| index > 0),
        ];
        for (length, applies) in rounds {
            for &(heading, index) in places
                .iter()
                .filter(|&&(heading, index)| applies(heading, index))
            {
                if text::height_of(&self.blocks()) <= room {
                    return;
                }
                if let Some(alike) = self
                    .sections
                    .get_mut(&heading)
                    .and_then(|it| it.get_mut(index))
                {
                    alike.length = alike.length.min(length);
                }
            }
        }
    }

    fn blocks(&self) -> Vec<Block> {
        let section = |(&heading, all): (&Heading, &Vec<Alike<'a>>)| {
            let (folded, shown): (Vec<_>, Vec<_>) =
                all.iter().partition(|it| it.length == Length::Folded);
            let folded = Vec::from_iter(
                folded
                    .iter()
                    .flat_map(|alike| alike.workloads.iter().copied()),
            );
            let names =
                |workloads: &[&Workload]| at_most(2, workloads.iter().map(|it| it.full_name()));
            let mut rest = Vec::new();
            if !folded.is_empty() {
                let lead = if shown.is_empty() { "" } else { "Also " };
                let folded = BTreeSet::from_iter(folded);
                rest.push(format!("{lead}{}.", names(&Vec::from_iter(folded))));
            }
            if heading == Heading::Down && !self.pauses.is_empty() {
                rest.push(format!(
                    "{} pause until a replacement is Ready: {}.",
                    counted(self.pauses.len(), "workload"),
                    names(&self.pauses)
                ));
            }
            let (words, tone) = heading.words_and_tone();
            let mut told = BTreeSet::new();
            Block::Section(Section {
                heading: words,
                tone,
                entries: shown.iter().map(|alike| alike.entry(&mut told)).collect(),
                rest: (!rest.is_empty()).then(|| rest.join(" ") + " (--all)"),
            })
        };
        self.sections.iter().map(section).collect()
    }
}

/// Whether a worse problem of the same workload says all that a reader needs of this one.
fn covers(worse: &Problem, problem: &Problem) -> bool {
    let is_consequence = if problem.possible && !problem.once_fixed {
        worse.level() >= problem.level()
    } else {
        problem.is_plain_outage() && matches!(worse.effect, Effect::Lost | Effect::Stranded)
    };
    is_consequence
        && worse.counts_at_gate() == problem.counts_at_gate()
        && worse.clusters.is_superset(&problem.clusters)
}
