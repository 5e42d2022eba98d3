//! A rehearsal as people read it: how it ends, what to fix, and who gets hurt.

use crate::api::{Confidence, Finding, Reason, Verdict};
use crate::cli::input::LoadedInput;
use crate::cli::render::document::Document;
use crate::cli::render::gaps::{add_gaps, write_gaps};
use crate::cli::render::text::{BOLD, Cell, DIM, PLAIN, Screen, style_of};
use crate::rolling::report::{
    End, Fix, PoolReport, Rehearsal, RoomNeeded, StepReport, WorkloadReport,
};
use crate::wording::{at_most, counted, some_of};

const STEP_HEADER: &[&str] = &["STEP", "VERDICT", "TIME", "NODES"];
/// How many entries a section of harm shows, unless it is unfolded.
const SHOWN_ENTRIES: usize = 4;
const NAMED_WORKLOADS: usize = 5;

/// The worst that happens to a workload, worst first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Harm {
    Lost,
    Stranded,
    Down,
    Disrupted,
    AtRisk,
}

impl Harm {
    fn of(report: &WorkloadReport) -> Option<Self> {
        match (report.verdicts.verdict, report.outcome.end) {
            (Verdict::Lossy, _) => Some(Self::Lost),
            (_, End::Stranded | End::Lost) => Some(Self::Stranded),
            _ if report.outcome.outage => Some(Self::Down),
            (Verdict::Disruptive, _) => Some(Self::Disrupted),
            (Verdict::Unknown, _) => Some(Self::AtRisk),
            (Verdict::Safe | Verdict::Blocked, _) => None,
        }
    }

    fn section(self) -> (Verdict, &'static str, &'static str) {
        match self {
            Self::Lost => (Verdict::Lossy, "LOST", "it, or its data, is gone for good"),
            Self::Stranded => (
                Verdict::Disruptive,
                "STRANDED",
                "it ends with fewer Ready replicas",
            ),
            Self::Down => (Verdict::Disruptive, "DOWN", "no Ready replica for a while"),
            Self::Disrupted => (Verdict::Disruptive, "DISRUPTED", "it keeps a Ready replica"),
            Self::AtRisk => (
                Verdict::Unknown,
                "AT RISK",
                "harm is possible, but not expected",
            ),
        }
    }
}

struct Section {
    verdict: Verdict,
    title: &'static str,
    meaning: &'static str,
    entries: Vec<Entry>,
    /// How many workloads have no entry.
    folded: usize,
}

struct Entry {
    subject: String,
    /// Each cause, and its remedy.
    causes: Vec<(String, String)>,
}

pub(super) struct View<'a> {
    rehearsal: &'a Rehearsal,
    input: &'a LoadedInput,
    is_unfolded: bool,
}

impl<'a> View<'a> {
    pub(super) fn new(rehearsal: &'a Rehearsal, input: &'a LoadedInput, is_unfolded: bool) -> Self {
        Self {
            rehearsal,
            input,
            is_unfolded,
        }
    }

    pub(super) fn screen(&self) -> Screen {
        let (mut screen, verdict) = (Screen::new(), self.rehearsal.course.verdicts.verdict);
        screen.prose(
            "",
            style_of(verdict),
            &format!("{verdict}: {}", self.ending()),
        );
        screen.prose("", PLAIN, &self.timing());
        screen.prose("", DIM, &self.title());
        for section in self.sections() {
            screen.blank();
            let title = (style_of(section.verdict), section.title);
            screen.line(&[title, (PLAIN, "  "), (PLAIN, section.meaning)]);
            for entry in &section.entries {
                screen.heading(2, &entry.subject);
                for (cause, remedy) in &entry.causes {
                    if !cause.is_empty() {
                        screen.prose("    ", PLAIN, cause);
                    }
                    screen.prose("    -> ", PLAIN, remedy);
                }
            }
            if section.folded > 0 {
                let more = counted(section.folded, "more workload");
                screen.prose("  ", DIM, &format!("and {more}; -o wide lists them"));
            }
        }
        screen.blank();
        screen.prose("", PLAIN, &self.the_rest());
        if self.is_unfolded {
            screen.blank();
            screen.table(STEP_HEADER, &self.step_rows(), true);
        }
        write_gaps(&mut screen, self.rehearsal.gaps.iter());
        screen.blank();
        screen.prose("", BOLD, "This assumes:");
        for assumption in &self.rehearsal.assumptions {
            screen.prose("  - ", PLAIN, assumption);
        }
        screen
    }

    pub(super) fn document(&self) -> Document {
        let verdict = self.rehearsal.course.verdicts.verdict;
        let mut doc = Document::new(Some(verdict), self.ending());
        doc.paragraph(&format!("{} {}", self.timing(), self.title()));
        for section in self.sections() {
            doc.heading(&format!("{}: {}", section.title, section.meaning));
            doc.bullets(section.entries.iter().map(|entry| {
                let causes = entry.causes.iter();
                let causes = causes.map(|(cause, remedy)| format!(" {cause} Remedy: {remedy}"));
                format!("{}:{}", entry.subject, String::from_iter(causes))
            }));
        }
        doc.paragraph(&self.the_rest());
        doc.heading("Steps");
        doc.table(STEP_HEADER, self.step_rows());
        add_gaps(&mut doc, self.rehearsal.gaps.iter());
        doc.heading("This assumes");
        doc.bullets(&self.rehearsal.assumptions);
        doc
    }

    fn ending(&self) -> String {
        let Rehearsal {
            stops_at,
            confidence,
            fix_first,
            ..
        } = self.rehearsal;
        let likely = if *confidence == Confidence::Likely {
            "likely "
        } else {
            ""
        };
        let Some(node) = stops_at else {
            return format!("the roll {likely}finishes.");
        };
        let there = fix_first.iter().filter(|fix| fix.nodes.contains(node));
        let causes = there.map(|fix| {
            let subject = fix
                .workload
                .as_ref()
                .map_or("the Node".to_owned(), ToString::to_string);
            match fix.findings.first() {
                Some(finding) => format!("{subject} ({})", finding.reason),
                None => subject,
            }
        });
        format!(
            "the roll {likely}stops at {node}, on {}.",
            at_most(2, causes)
        )
    }

    fn timing(&self) -> String {
        let course = &self.rehearsal.course;
        let steps = counted(course.steps.len(), "step");
        match &self.rehearsal.after_fixes {
            None => format!("It takes {}, in {steps}.", course.seconds),
            Some(whole) => format!(
                "It gets there in {} ({steps}). Once fixed, it takes {} in all.",
                course.seconds, whole.seconds
            ),
        }
    }

    fn title(&self) -> String {
        let pools = &self.rehearsal.pools;
        let pace = |pool: &PoolReport| {
            let drainer = self.input.drainers().named(&pool.drainer);
            let title = drainer.map_or(&pool.drainer, |drainer| &drainer.title);
            format!(
                "{title} (surge {}, unavailable {})",
                pool.max_surge, pool.max_unavailable
            )
        };
        let paces = std::collections::BTreeSet::from_iter(pools.iter().map(pace));
        let nodes = counted(pools.iter().map(|pool| pool.nodes).sum::<usize>(), "node");
        format!(
            "Rehearsed for {nodes} of {}, under {}.",
            self.input.origin,
            some_of(paces)
        )
    }

    /// Each harmed workload once, and whether that comes only after the stop.
    fn harmed(&self) -> Vec<(Harm, &'a WorkloadReport, bool)> {
        let rehearsal = self.rehearsal;
        let later = rehearsal
            .after_fixes
            .iter()
            .flat_map(|whole| &whole.workloads);
        let all = (rehearsal
            .course
            .workloads
            .iter()
            .map(|report| (report, false)))
        .chain(later.map(|report| (report, true)));
        let all = all.filter_map(|(report, is_later)| Some((Harm::of(report)?, report, is_later)));
        let mut harmed = Vec::from_iter(all);
        harmed.sort_by_key(|&(harm, report, is_later)| (&report.workload, harm, is_later));
        harmed.dedup_by_key(|(_, report, _)| &report.workload);
        // What is in `fixFirst` is told there.
        harmed.retain(|&(harm, report, _)| harm != Harm::AtRisk || !self.is_to_fix(report));
        harmed.sort_by_key(|&(harm, report, _)| (harm, report.disposable, main_reason(report)));
        harmed
    }

    fn is_to_fix(&self, report: &WorkloadReport) -> bool {
        let mut fixes = self.rehearsal.fix_first.iter();
        fixes.any(|fix| fix.workload.as_ref() == Some(&report.workload))
    }

    fn sections(&self) -> Vec<Section> {
        let rehearsal = self.rehearsal;
        let section = |verdict, title, meaning, entries| Section {
            verdict,
            title,
            meaning,
            entries,
            folded: 0,
        };
        let fixes = rehearsal.fix_first.iter().map(fix_entry).collect();
        let room = rehearsal.room_needed.iter().map(room_entry).collect();
        let of_nodes = rehearsal.findings.iter().map(|found| Entry {
            subject: format!("Node {}", found.node),
            causes: vec![cause(&found.finding)],
        });
        let mut sections = vec![
            section(
                Verdict::Blocked,
                "FIX FIRST",
                "each of these would stop it",
                fixes,
            ),
            section(
                Verdict::Disruptive,
                "ROOM",
                "the other nodes cannot take everything",
                room,
            ),
            section(
                Verdict::Lossy,
                "NODES",
                "harm that is no pod's",
                of_nodes.collect(),
            ),
        ];
        for alike in self.harmed().chunk_by(|a, b| a.0 == b.0) {
            let (verdict, title, meaning) = alike[0].0.section();
            let groups = alike.chunk_by(|a, b| !self.is_unfolded && tells_the_same(a.1, b.1));
            let shown = groups.take(if self.is_unfolded {
                usize::MAX
            } else {
                SHOWN_ENTRIES
            });
            let shown = Vec::from_iter(shown);
            sections.push(Section {
                folded: alike.len() - shown.iter().map(|group| group.len()).sum::<usize>(),
                ..section(
                    verdict,
                    title,
                    meaning,
                    shown.into_iter().map(harm_entry).collect(),
                )
            });
        }
        sections.retain(|section| !section.entries.is_empty());
        sections
    }

    fn the_rest(&self) -> String {
        let (harmed, all) = (self.harmed(), &self.rehearsal.course.workloads);
        let told =
            std::collections::BTreeSet::from_iter(harmed.iter().map(|each| &each.1.workload));
        let fine = all.iter().filter(|report| {
            report.evictions > 0 && !told.contains(&report.workload) && !self.is_to_fix(report)
        });
        let other = if told.is_empty() && self.rehearsal.fix_first.is_empty() {
            ""
        } else {
            "other "
        };
        let until = if self.rehearsal.stops_at.is_some() {
            " before it stops"
        } else {
            ""
        };
        match (
            fine.clone().count(),
            fine.map(|report| report.evictions).sum::<usize>(),
        ) {
            (0, _) => format!("No {other}workload is moved{until}."),
            (workloads, evictions) => format!(
                "Moved unharmed{until}: {}, in {}.",
                counted(workloads, &format!("{other}workload")),
                counted(evictions, "eviction")
            ),
        }
    }

    fn step_rows(&self) -> Vec<Vec<Cell>> {
        let played = self.rehearsal.course.steps.iter().map(|step| (step, ""));
        let later = self
            .rehearsal
            .after_fixes
            .iter()
            .flat_map(|whole| &whole.steps);
        let row = |((step, when), number): ((&StepReport, &str), usize)| {
            let mut nodes = step.nodes.join(" ");
            if !step.added.is_empty() {
                nodes += &format!("; adds {}", counted(step.added.len(), "node"));
            }
            if let Some((reason, subject)) = &step.cause {
                nodes += &format!("; {reason}: {subject}");
            }
            vec![
                format!("{number}{when}").into(),
                Cell::verdict(step.verdicts.verdict),
                step.seconds.to_string().into(),
                nodes.into(),
            ]
        };
        let steps = played.chain(later.map(|step| (step, " (once fixed)")));
        steps.zip(1..).map(row).collect()
    }
}

fn cause(finding: &Finding) -> (String, String) {
    (finding.message.clone(), finding.remedy.clone())
}

fn main_reason(report: &WorkloadReport) -> Option<Reason> {
    report.findings.first().map(|finding| finding.reason)
}

/// Whether one cause and remedy will do for both. Of some reasons the section says all.
fn tells_the_same(a: &WorkloadReport, b: &WorkloadReport) -> bool {
    let (Some(a), Some(b)) = (a.findings.first(), b.findings.first()) else {
        return false;
    };
    a == b || (a.reason, &a.remedy) == (b.reason, &b.remedy) && a.reason == Reason::NoReadyReplica
}

fn marked(subject: String, marks: &[(bool, &str)]) -> String {
    let marks = Vec::from_iter(marks.iter().filter(|mark| mark.0).map(|mark| mark.1));
    match marks[..] {
        [] => subject,
        _ => format!("{subject} ({})", marks.join(", ")),
    }
}

fn fix_entry(fix: &Fix) -> Entry {
    // Beside another cause, the drainer's giving up is only the consequence.
    let adds_nothing = |finding: &Finding| {
        finding.reason == Reason::DrainerGivesUp && fix.findings[0].reason != finding.reason
    };
    let causes = fix.findings.iter().filter(|finding| !adds_nothing(finding));
    let subject = match &fix.workload {
        Some(workload) => format!("{workload}, on {}", at_most(2, &fix.nodes)),
        None => format!("Node {}", some_of(&fix.nodes)),
    };
    Entry {
        subject: marked(subject, &[(fix.confidence == Confidence::Likely, "likely")]),
        causes: causes.map(cause).collect(),
    }
}

fn room_entry(room: &RoomNeeded) -> Entry {
    let nodes = room.nodes.iter();
    let nodes = nodes.map(|more| format!("{} like {}", counted(more.count, "node"), more.like));
    let nodes = at_most(usize::MAX, nodes);
    let surge = (room.max_surge).map(|surge| format!("--max-surge {surge} --max-unavailable 0"));
    let remedy = match surge {
        Some(surge) if nodes.is_empty() => format!("A surge would do: {surge}."),
        Some(surge) => format!("Add {nodes} first. A surge would do too: {surge}."),
        None => format!("Add {nodes} first."),
    };
    Entry {
        subject: some_of(&room.workloads),
        causes: vec![(String::new(), remedy)],
    }
}

fn harm_entry(alike: &[(Harm, &WorkloadReport, bool)]) -> Entry {
    let (harm, first, _) = alike[0];
    let reports = || alike.iter().map(|&(_, report, _)| report);
    let is_later = alike.iter().all(|&(.., is_later)| is_later);
    let subject = match (&first.node, alike) {
        (Some(node), [_]) => format!("{}, at {node}", first.workload),
        (None, [_]) => first.workload.to_string(),
        _ => {
            let workloads = reports().map(|report| &report.workload);
            let names = workloads.map(|each| format!("{}/{}", each.namespace, each.name));
            format!(
                "{} workloads: {}",
                alike.len(),
                at_most(NAMED_WORKLOADS, names)
            )
        }
    };
    let is_likely = reports().any(|report| report.confidence == Confidence::Likely);
    let marks = [
        (is_likely && !is_later && harm != Harm::AtRisk, "likely"),
        (is_later, "once fixed"),
        (reports().all(|report| report.disposable), "disposable"),
    ];
    let mut causes = Vec::from_iter(first.findings.first().map(cause));
    if main_reason(first) == Some(Reason::NoReadyReplica) {
        causes[0].0.clear();
    }
    Entry {
        subject: marked(subject, &marks),
        causes,
    }
}
