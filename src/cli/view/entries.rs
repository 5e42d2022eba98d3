//! How one problem is told, in full or in short.

use std::collections::BTreeSet;

use super::Page;
use super::document::{Entry, Line};
use crate::api::{Effect, Finding, Reason, Topic, Weight, Workload};
use crate::assess::{Note, Problem, WaivedBy};
use crate::cluster::Text;
use crate::wording::{at_most, counted};

const SHOWN_NAMES: usize = 2;
const SHOWN_CLUSTERS: usize = 3;
const SHOWN_DETAILS: usize = 2;
const SHOWN_COMMANDS: usize = 4;
/// Even a ticket is not helped by hundreds of nodes, or by a command for each.
const NODES_IN_TICKET: usize = 10;

/// How much of an entry is told.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Length {
    /// Only its name, among the rest of its section.
    Folded,
    /// One line, with its reason in general words.
    Line,
    /// The same, and the next step.
    Short,
    /// Its main causes with their names and numbers, and the remedy.
    Full,
    /// The same, with every name.
    Whole,
    /// Also with every finding behind it.
    Everything,
}

/// Problems or notes of which the same is said.
pub(super) struct Alike<'a> {
    pub(super) workloads: Vec<&'a Workload>,
    nodes: BTreeSet<&'a Text>,
    finding: &'a Finding,
    details: Vec<&'a Finding>,
    commands: Vec<&'a String>,
    /// What it always says of itself.
    remarks: Vec<String>,
    /// What it adds when it is told in full.
    asides: Vec<String>,
    pub(super) length: Length,
}

impl<'a> Alike<'a> {
    /// `goes_down` says that the workload's outage is told with this problem.
    pub(super) fn of_problem(
        problem: &'a Problem,
        goes_down: bool,
        page: &Page,
        length: Length,
    ) -> Self {
        let is_telling = |finding: &&Finding| {
            let reason = finding.reason;
            let is_cause = reason.blocks() || (reason.strands() && reason.effect().is_some());
            let is_own_outage = matches!(reason, Reason::NoReadyReplica | Reason::ServiceDown);
            let is_harm = matches!(reason.weight(), Weight::Harms(_)) && !is_own_outage;
            let is_told = problem.finding.message.contains(&finding.message);
            let matters = is_harm || (is_cause && reason != Reason::Unschedulable);
            !is_told && (matters || length == Length::Everything)
        };
        let (mut remarks, mut asides) = (Vec::new(), Vec::new());
        if let Some(hindsight) = &page.hindsight {
            if hindsight.was_only_forecast(problem) {
                remarks.push("only forecast".to_owned());
            } else if problem.possible {
                remarks.push("was possible".to_owned());
            }
        } else if problem.once_fixed {
            asides.push("once the drain goes on".to_owned());
        } else if problem.possible {
            remarks.push(may(problem.effect).to_owned());
        } else if problem.is_likely && page.is_complete && !problem.nodes.is_empty() {
            asides.push("likely".to_owned());
        }
        if !problem.clusters.is_empty() {
            let most = if length >= Length::Whole {
                usize::MAX
            } else {
                SHOWN_CLUSTERS
            };
            remarks.push(format!("in {}", at_most(most, &problem.clusters)));
        }
        remarks.extend(goes_down.then(|| "no Ready replica".to_owned()));
        remarks.extend(
            page.remarks
                .get(&(problem.workload.clone(), problem.finding.reason))
                .cloned(),
        );
        remarks.extend(problem.waiver.iter().map(|waiver| match waiver.by {
            WaivedBy::Accepted => format!("accepted: {}", waiver.why.trim_end_matches('.')),
            WaivedBy::Disposable => "disposable".to_owned(),
            WaivedBy::Baseline => "in the baseline".to_owned(),
        }));
        remarks.extend(problem.news.clone());
        Self {
            workloads: vec![&problem.workload],
            nodes: problem
                .nodes
                .iter()
                .filter(|_| page.names_nodes && problem.workload.kind != "Node")
                .collect(),
            finding: &problem.finding,
            details: problem.details.iter().filter(is_telling).collect(),
            commands: problem.finding.commands.iter().collect(),
            remarks,
            asides,
            length,
        }
    }

    pub(super) fn of_note(note: &'a Note, page: &Page, length: Length) -> Self {
        let is_doubt = note.finding.reason.topic() == Topic::Doubt;
        let mut remarks =
            Vec::from_iter(is_doubt.then(|| "so its forecast is only Likely".to_owned()));
        let key = (note.workload.clone(), note.finding.reason);
        remarks.extend(page.remarks.get(&key).cloned());
        Self {
            workloads: vec![&note.workload],
            nodes: BTreeSet::new(),
            finding: &note.finding,
            details: Vec::new(),
            commands: Vec::new(),
            asides: Vec::new(),
            remarks,
            length,
        }
    }

    /// What must be the same of two problems that are told together.
    pub(super) fn key(&self) -> impl Ord + use<'a> {
        let details = Vec::from_iter(self.details.iter().map(|finding| &finding.message));
        (
            &self.finding.message,
            &self.finding.remedy,
            details,
            self.remarks.clone(),
        )
    }

    pub(super) fn absorb(&mut self, other: Self) {
        self.workloads.extend(other.workloads);
        self.nodes.extend(other.nodes);
        self.asides.retain(|aside| other.asides.contains(aside));
        for command in other.commands {
            if !self.commands.contains(&command) {
                self.commands.push(command);
            }
        }
    }

    /// `told` are the remedies that the section has given already, which it does not repeat.
    pub(super) fn entry(&self, told: &mut BTreeSet<&'a str>) -> Entry {
        let (mut message, mut remarks) = (self.finding.harm().meaning().summary, Vec::new());
        if self.length >= Length::Full {
            message = &self.finding.message;
            // The reason is the name for `explain` and for an accept file.
            remarks.push(self.finding.cause().to_string());
            let nodes = at_most(self.most_by_node(SHOWN_NAMES), &self.nodes);
            remarks.extend((!nodes.is_empty()).then(|| format!("on {nodes}")));
            remarks.extend(self.asides.iter().cloned());
        }
        remarks.extend(self.remarks.iter().cloned());
        let most = match self.workloads[0].kind == "Node" {
            true => self.most_by_node(SHOWN_NAMES),
            false => self.most(SHOWN_NAMES),
        };
        Entry {
            subject: subject(&self.workloads, most),
            message: match remarks.len() {
                0 => message.to_owned(),
                _ => format!("{message} ({})", remarks.join(", ")),
            },
            lines: self.lines(told),
        }
    }

    fn most(&self, on_screen: usize) -> usize {
        if self.length >= Length::Whole {
            usize::MAX
        } else {
            on_screen
        }
    }

    /// The same, for a list that grows with the number of nodes.
    fn most_by_node(&self, on_screen: usize) -> usize {
        match self.length {
            Length::Everything => usize::MAX,
            Length::Whole => NODES_IN_TICKET,
            _ => on_screen,
        }
    }

    fn lines(&self, told: &mut BTreeSet<&'a str>) -> Vec<Line> {
        let (mut lines, is_full) = (Vec::new(), self.length >= Length::Full);
        if self.length == Length::Line {
            return lines;
        }
        let details = self
            .details
            .iter()
            .filter(|_| is_full)
            .take(self.most(SHOWN_DETAILS));
        lines.extend(details.map(|finding| Line::Detail(finding.message.clone())));
        let needs_words = !self.finding.remedy.is_empty() && (is_full || self.commands.is_empty());
        if needs_words && (told.insert(&self.finding.remedy) || self.length >= Length::Whole) {
            lines.push(Line::Remedy(self.finding.remedy.clone()));
        }
        let most = self.most_by_node(SHOWN_COMMANDS);
        let shown = self.commands.iter().take(most);
        lines.extend(shown.map(|&command| Line::Command(command.clone())));
        if let more @ 1.. = self.commands.len().saturating_sub(most) {
            lines.push(Line::Detail(format!(
                "And {} (--all).",
                counted(more, "more command")
            )));
        }
        lines
    }
}

/// `Pod shop/a`, or `Pods shop/a, shop/b and 4 more`.
fn subject(workloads: &[&Workload], most: usize) -> String {
    let kind = &workloads[0].kind;
    // The last name takes no more room than "1 more" does.
    let most = if workloads.len() - 1 == most {
        most + 1
    } else {
        most
    };
    if workloads.len() > 1 && workloads.iter().all(|other| other.kind == *kind) {
        format!(
            "{kind}s {}",
            at_most(most, workloads.iter().map(|it| it.full_name()))
        )
    } else {
        at_most(most, workloads)
    }
}

fn may(effect: Effect) -> &'static str {
    match effect {
        Effect::Lost => "may be lost",
        Effect::Stops => "may stop the drain",
        Effect::Stranded => "may be stranded",
        Effect::Down => "may go down",
        Effect::Disrupted => "may be disrupted",
    }
}
