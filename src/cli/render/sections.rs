//! The body of an answer: each team's causes, and a count of what was accepted.

use std::borrow::Cow;
use std::cmp::Reverse;

use super::causes::{Cause, Detail, Line, causes, is_harmless};
use super::document::Document;
use super::text::{BOLD, DIM, PLAIN, Screen, style_of};
use crate::api::{PodReport, Reason, Verdict};
use crate::cli::teams::Teams;
use crate::wording::{counted, some_of};

/// More is no longer a short list.
const SHOWN_STEPS: usize = 10;

pub(crate) struct Sections {
    /// The worst first.
    each: Vec<Section>,
    /// What is left out, a sentence each.
    footnotes: Vec<String>,
}

struct Section {
    /// Empty where pods are not grouped.
    title: String,
    verdict: Verdict,
    causes: Vec<Cause>,
}

impl Sections {
    pub(crate) fn new<'a>(
        pods: impl Iterator<Item = &'a PodReport>,
        teams: &Teams,
        all: bool,
    ) -> Self {
        let detail = match (all, teams.is_grouped() || teams.namespace.is_some()) {
            (true, _) => Detail::Everything,
            (false, true) => Detail::EveryWorkload,
            (false, false) => Detail::Folded,
        };
        let (mut each, mut accepted) = (Vec::new(), Vec::new());
        let by_team = teams.sections(pods, |pod| {
            let (kind, name) = pod.workload();
            (&pod.namespace, kind, name)
        });
        for (title, pods) in by_team {
            accepted.extend(pods.iter().filter(|_| !all).flat_map(|pod| &pod.accepted));
            let rows = Vec::from_iter(pods.iter().filter_map(|pod| {
                let rest = pod.unaccepted();
                let is_folded = is_harmless(&rest)
                    || (!pod.accepted.is_empty() && pod.gate_verdict() == Verdict::Safe);
                if all {
                    Some(Cow::Borrowed(*pod))
                } else {
                    (!is_folded).then_some(rest)
                }
            }));
            each.push((title, causes(rows.iter().map(|pod| &**pod), detail)));
        }
        Self::of_causes(each, accepted)
    }

    /// Takes each team's title and causes, and the reason of each accepted finding that is left out.
    pub(super) fn of_causes(
        by_team: impl IntoIterator<Item = (String, Vec<Cause>)>,
        mut accepted: Vec<Reason>,
    ) -> Self {
        let (mut each, mut quiet) = (Vec::new(), Vec::new());
        for (title, causes) in by_team {
            match causes.iter().map(|cause| cause.verdict).max() {
                Some(verdict) => each.push(Section {
                    title,
                    verdict,
                    causes,
                }),
                None => quiet.extend((!title.is_empty()).then_some(title)),
            }
        }
        each.sort_by_key(|section| Reverse(section.verdict));

        let mut footnotes = Vec::new();
        if !quiet.is_empty() {
            footnotes.push(format!("Nothing to do: {}.", some_of(quiet)));
        }
        if !accepted.is_empty() {
            let number = counted(accepted.len(), "accepted finding");
            accepted.sort_unstable();
            accepted.dedup();
            footnotes.push(format!(
                "{number} not shown ({}); see --all.",
                some_of(accepted)
            ));
        }
        Self { each, footnotes }
    }

    pub(crate) fn write(&self, screen: &mut Screen) {
        for Section {
            title,
            verdict,
            causes,
        } in &self.each
        {
            if !title.is_empty() {
                screen.blank();
                let word = verdict.to_string();
                screen.line(&[
                    (DIM, "== "),
                    (BOLD, title),
                    (PLAIN, ": "),
                    (style_of(*verdict), &word),
                ]);
            }
            for cause in causes {
                screen.blank();
                write_cause(screen, cause);
            }
        }
        if !self.footnotes.is_empty() {
            screen.blank();
        }
        (self.footnotes.iter()).for_each(|line| screen.prose("", DIM, line));
    }

    pub(crate) fn add_to(self, document: &mut Document) {
        for section in self.each {
            if !section.title.is_empty() {
                document.section(section.verdict, &section.title);
            }
            (section.causes.into_iter()).for_each(|cause| document.cause(cause));
        }
        (self.footnotes.iter()).for_each(|line| document.paragraph(line));
    }
}

/// Lists what is most at stake, whoever owns it, to go above the teams' sections.
pub(crate) fn add_fix_first<'a>(
    pods: impl Iterator<Item = &'a PodReport>,
    document: &mut Document,
) {
    let counted_pods = pods.filter(|pod| pod.gate_verdict() > Verdict::Safe);
    let rows = Vec::from_iter(counted_pods.map(PodReport::unaccepted));
    let causes = causes(rows.iter().map(|pod| &**pod), Detail::EveryWorkload);
    add_steps(&causes, document);
}

/// The same, of causes that are in order already.
pub(super) fn add_steps(causes: &[Cause], document: &mut Document) {
    let step = |cause: &Cause| {
        let workloads = cause.entries.iter().flat_map(|entry| &entry.workloads);
        let own = cause.entries.iter().filter_map(|entry| {
            entry.lines.iter().find_map(|line| match line {
                Line::Remedy(text) => Some(text.as_str()),
                _ => None,
            })
        });
        let mut own = Vec::from_iter(own);
        own.dedup();
        let remedy = match &cause.remedy {
            Some(shared) => shared.clone(),
            None if own.len() <= 1 => own.concat(),
            None => "Each has its remedy below.".to_owned(),
        };
        let text = format!("{}: {}. {remedy}", cause.title, some_of(workloads));
        (cause.verdict, text.trim_end().to_owned())
    };
    if !causes.is_empty() {
        document.heading("Fix first");
        document.steps(causes.iter().take(SHOWN_STEPS).map(step).collect());
    }
    if let more @ 1.. = causes.len().saturating_sub(SHOWN_STEPS) {
        document.paragraph(&format!("And {}, below.", counted(more, "lesser cause")));
    }
}

pub(super) fn write_cause(screen: &mut Screen, cause: &Cause) {
    screen.line(&[
        (style_of(cause.verdict), &cause.label),
        (PLAIN, "  "),
        (PLAIN, &cause.title),
    ]);
    for entry in &cause.entries {
        (entry.subjects.iter()).for_each(|subject| screen.heading(2, subject));
        for line in &entry.lines {
            match line {
                Line::Message(text) => screen.prose("    ", PLAIN, text),
                Line::Remedy(text) => screen.prose("    -> ", PLAIN, text),
                // Never wrapped, so that it can be pasted.
                Line::Command(text) => screen.line(&[(PLAIN, "       "), (BOLD, text)]),
                Line::Aside(text) => screen.prose("    ", DIM, text),
            }
        }
    }
    (cause.rest.iter()).for_each(|rest| screen.prose("  ", DIM, rest));
    (cause.remedy.iter()).for_each(|remedy| screen.prose("  -> ", PLAIN, remedy));
}
