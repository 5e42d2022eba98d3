//! A rehearsal as people read it: how it ends, what to fix, and who gets hurt.

mod causes;
mod tables;

use std::collections::BTreeSet;

use self::causes::Problem;
use super::causes::Cause;
use super::document::Document;
use super::gaps::{add_gaps, write_gaps};
use super::report::gate_sentence;
use super::sections::{Sections, add_steps};
use super::step_chart;
use super::text::{BOLD, Cell, DIM, PLAIN, Screen, style_of};
use crate::api::{Confidence, Verdict};
use crate::cli::input::LoadedInput;
use crate::cli::teams::Teams;
use crate::rolling::report::{Fix, PoolReport, Rehearsal, WorkloadReport};
use crate::wording::{at_most, counted, some_of};

const FIXES_ALONE: usize = 4;

pub(in crate::cli) struct RehearsalView<'a> {
    rehearsal: &'a Rehearsal,
    input: &'a LoadedInput,
    teams: &'a Teams<'a>,
    all: bool,
    /// Those that are shown, in the order of what is at stake.
    problems: Vec<Problem<'a>>,
}

impl<'a> RehearsalView<'a> {
    pub(in crate::cli) fn new(
        rehearsal: &'a Rehearsal,
        input: &'a LoadedInput,
        teams: &'a Teams<'a>,
        all: bool,
    ) -> Self {
        Self {
            rehearsal,
            input,
            teams,
            all,
            problems: Problem::all_of(rehearsal, teams, all),
        }
    }

    pub(in crate::cli) fn screen(&self, wide: bool) -> Screen {
        let (mut screen, verdict) = (Screen::new(), self.rehearsal.roll.verdicts.verdict);
        screen.prose(
            "",
            style_of(verdict),
            &format!("{verdict}: {}", self.ending()),
        );
        (self.summary().iter()).for_each(|sentence| screen.prose("", PLAIN, sentence));
        self.sections().write(&mut screen);
        screen.blank();
        if wide {
            let (steps, workloads) = (tables::steps(self.rehearsal), self.workload_rows());
            screen.table(tables::STEP_HEADER, &steps, true);
            if !workloads.is_empty() {
                screen.blank();
                screen.table(tables::WORKLOAD_HEADER, &workloads, false);
            }
        } else {
            screen.prose(
                "",
                DIM,
                &format!("{}; -o wide lists the steps.", self.unharmed()),
            );
        }
        write_gaps(&mut screen, self.rehearsal.gaps.iter());
        screen.blank();
        screen.prose("", BOLD, "This assumes:");
        for assumption in &self.rehearsal.assumptions {
            screen.prose("  - ", PLAIN, assumption);
        }
        screen
    }

    pub(in crate::cli) fn document(&self) -> Document {
        let rehearsal = self.rehearsal;
        let mut doc = Document::new(Some(rehearsal.roll.verdicts.verdict), self.ending());
        doc.paragraph(&self.summary().join(" "));
        if self.teams.is_grouped() {
            add_steps(&self.first_causes(), &mut doc);
        }
        let steps = rehearsal.steps();
        let steps = steps.map(|step| (step.verdicts.unaccepted, some_of(&step.nodes)));
        let stop = (rehearsal.after_fixes.as_ref()).map(|_| rehearsal.roll.steps.len());
        let timeline = &rehearsal.timeline;
        doc.chart(step_chart::over(
            "step",
            steps.collect(),
            stop,
            timeline,
            self.teams,
        ));
        self.sections().add_to(&mut doc);
        doc.paragraph(&format!("{}.", self.unharmed()));
        doc.appendix("Every step", tables::STEP_HEADER, tables::steps(rehearsal));
        let workloads = self.workload_rows();
        if !workloads.is_empty() {
            doc.appendix("Every workload", tables::WORKLOAD_HEADER, workloads);
        }
        add_gaps(&mut doc, rehearsal.gaps.iter());
        doc.heading("This assumes");
        doc.bullets(&rehearsal.assumptions);
        doc
    }

    fn ending(&self) -> String {
        let is_likely = self.rehearsal.confidence == Confidence::Likely;
        let Some(node) = &self.rehearsal.stops_at else {
            return format!(
                "the roll {}finishes",
                if is_likely { "likely " } else { "" }
            );
        };
        let mut fixes = self.rehearsal.fix_first.iter();
        let stops = match is_likely {
            false => "stops",
            true if fixes.any(|fix| fix.confidence == Confidence::Certain) => "stops, likely",
            true => "likely stops",
        };
        let there = (self.rehearsal.fix_first.iter()).filter(|fix| fix.nodes.contains(node));
        let cause = |fix: &Fix| {
            let subject = (fix.workload.as_ref()).map_or("the Node".into(), ToString::to_string);
            match fix.findings.first() {
                Some(finding) => format!("{subject} ({})", finding.reason),
                None => subject,
            }
        };
        format!(
            "the roll {stops} at {node}, on {}",
            at_most(2, there.map(cause))
        )
    }

    fn summary(&self) -> Vec<String> {
        let (rehearsal, roll) = (self.rehearsal, &self.rehearsal.roll);
        let steps = counted(roll.steps.len(), "step");
        let timing = match &rehearsal.after_fixes {
            None => format!("It takes {}, in {steps}.", roll.seconds),
            Some(whole) => format!(
                "It gets there in {} ({steps}). Once fixed, it takes {} in all.",
                roll.seconds, whole.seconds
            ),
        };
        let has_accepted = roll.workloads.iter().any(|each| !each.accepted.is_empty());
        let has_disposable =
            (roll.workloads.iter()).any(|each| each.verdicts.at_gate < each.verdicts.unaccepted);
        let gate = gate_sentence(rehearsal.gate_verdict, has_accepted, has_disposable)
            .filter(|_| rehearsal.gate_verdict < roll.verdicts.verdict);
        let own = self
            .shown(roll.workloads.iter())
            .map(|each| each.verdicts.verdict);
        let narrowing = self.teams.narrowing(own.max());
        [timing, self.subject()]
            .into_iter()
            .chain(gate)
            .chain(narrowing)
            .collect()
    }

    fn subject(&self) -> String {
        let pools = &self.rehearsal.pools;
        let pace = |pool: &PoolReport| {
            let drainer = self.input.drainers().named(&pool.drainer);
            let title = drainer.map_or(&pool.drainer, |drainer| &drainer.title);
            format!(
                "{title} (surge {}, unavailable {})",
                pool.max_surge, pool.max_unavailable
            )
        };
        format!(
            "Rehearsed for {} in {}, under {}{}.",
            counted(pools.iter().map(|pool| pool.nodes).sum::<usize>(), "node"),
            self.input.origin,
            some_of(BTreeSet::from_iter(pools.iter().map(pace))),
            match self
                .rehearsal
                .steps()
                .map(|step| step.added.len())
                .sum::<usize>()
            {
                0 => String::new(),
                added => format!(", with {}", counted(added, "new node")),
            }
        )
    }

    fn shown(
        &self,
        workloads: impl Iterator<Item = &'a WorkloadReport>,
    ) -> impl Iterator<Item = &'a WorkloadReport> {
        workloads.filter(|each| self.teams.shows(&each.workload.namespace))
    }

    fn sections(&self) -> Sections {
        let (owned, general): (Vec<_>, Vec<_>) =
            (self.problems.iter()).partition(|each| each.workload().is_some());
        let mut by_team = match self.teams.is_grouped() {
            true => self
                .teams
                .sections(owned, |each| each.workload().expect("it has one").key()),
            false => [(String::new(), Vec::from_iter(&self.problems))].into(),
        };
        if self.teams.is_grouped() && !general.is_empty() {
            by_team.insert("The nodes".to_owned(), general);
        }
        let is_unfolded = self.all || self.teams.is_grouped() || self.teams.namespace.is_some();
        let by_team = by_team.into_iter();
        let causes = by_team.map(|(title, problems)| (title, causes::of(&problems, is_unfolded)));
        let accepted = (self.shown(self.rehearsal.workloads()).filter(|_| !self.all))
            .flat_map(|each| each.accepted.iter().map(|&reason| (&each.workload, reason)));
        let accepted = BTreeSet::from_iter(accepted).into_iter();
        Sections::of_causes(causes, accepted.map(|(_, reason)| reason).collect())
    }

    /// What a gate counts, whoever owns it. The first few fixes stand alone, with their remedies.
    fn first_causes(&self) -> Vec<Cause> {
        let counted = Vec::from_iter(self.problems.iter().filter(|each| each.counts_at_gate()));
        let fixes = counted
            .iter()
            .take_while(|each| matches!(each, Problem::Fix(_)));
        let (alone, rest) = counted.split_at(fixes.take(FIXES_ALONE).count());
        let parts = alone.chunks(1).chain([rest]);
        parts.flat_map(|part| causes::of(part, false)).collect()
    }

    fn unharmed(&self) -> String {
        let told = BTreeSet::from_iter(self.problems.iter().filter_map(Problem::workload));
        let touched = Vec::from_iter(self.shown(self.rehearsal.roll.workloads.iter()));
        let is_fine = |report: &&&WorkloadReport| {
            report.verdicts.verdict == Verdict::Safe && !told.contains(&report.workload)
        };
        let fine = touched.iter().filter(is_fine);
        let other = match fine.clone().count() < touched.len() {
            true => "other ",
            false => "",
        };
        let until = (self.rehearsal.stops_at.as_ref()).map_or("", |_| " before it stops");
        match fine.filter(|report| report.evictions > 0).count() {
            0 => format!("No {other}workload is moved{until}"),
            1 => format!("1 {other}workload moves unharmed{until}"),
            number => format!("{number} {other}workloads move unharmed{until}"),
        }
    }

    fn workload_rows(&self) -> Vec<Vec<Cell>> {
        tables::workloads(self.shown(self.rehearsal.roll.workloads.iter()))
    }
}
