//! The answer of `check`: workloads by their worst cause, each with its place in the files.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::causes::{Cause, Entry, Line};
use super::document::Document;
use super::drainer::by_whom;
use super::gaps::{add_gaps, write_gaps};
use super::sections::write_cause;
use super::text::{BOLD, Cell, DIM, PLAIN, Screen, style_of};
use crate::api::{Reason, Verdict};
use crate::check::{Basis, Check, CheckedFinding, CheckedWorkload};
use crate::source::Location;
use crate::wording::counted;

/// Of one cause that neither blocks nor loses. Unless all is asked for, the rest become a count.
const SHOWN_WORKLOADS: usize = 12;
const HEADER: &[&str] = &["NAMESPACE", "WORKLOAD", "REPLICAS", "VERDICT", "REASONS"];

pub(crate) struct CheckView<'a> {
    pub(crate) check: &'a Check,
    pub(crate) namespace: Option<&'a str>,
    pub(crate) origin: &'a str,
    pub(crate) all: bool,
}

impl CheckView<'_> {
    pub(crate) fn screen(&self, wide: bool) -> Screen {
        let (mut screen, verdict) = (Screen::new(), self.check.verdict());
        screen.line(&[
            (style_of(verdict), &verdict.to_string()),
            (PLAIN, ": "),
            (BOLD, &self.subject()),
            (PLAIN, &format!(" in {}", self.origin)),
        ]);
        screen.prose("", PLAIN, &self.summary());
        for cause in self.causes() {
            screen.blank();
            write_cause(&mut screen, &cause);
        }
        if wide && !self.check.workloads.is_empty() {
            screen.blank();
            screen.table(HEADER, &self.rows(), false);
        }
        write_gaps(&mut screen, self.check.gaps.iter());
        if let Some(limits) = self.limits() {
            screen.blank();
            screen.prose("", DIM, &limits);
        }
        screen
    }

    pub(crate) fn document(&self) -> Document {
        let title = format!("{} in {}", self.subject(), self.origin);
        let mut doc = Document::new(Some(self.check.verdict()), title);
        doc.paragraph(&self.summary());
        for cause in self.causes() {
            doc.cause(cause);
        }
        if !self.check.workloads.is_empty() {
            doc.appendix("Every workload", HEADER, self.rows());
        }
        add_gaps(&mut doc, self.check.gaps.iter());
        self.limits().inspect(|limits| doc.paragraph(limits));
        doc
    }

    fn subject(&self) -> String {
        let workloads = counted(self.check.workloads.len(), "workload");
        match self.namespace {
            Some(namespace) => format!("{workloads} of namespace {namespace}"),
            None => workloads,
        }
    }

    fn summary(&self) -> String {
        let (check, mut counts) = (self.check, BTreeMap::<_, usize>::new());
        if check.workloads.is_empty() {
            return "There is no workload to judge.".to_owned();
        }
        for workload in &check.workloads {
            *counts.entry(workload.verdict()).or_default() += 1;
        }
        let counts = counts.iter().rev();
        let counts = counts.map(|(verdict, count)| format!("{count} {verdict}").to_lowercase());
        let by = by_whom(check.drainers.iter().map(String::as_str));
        let mut summary = format!("In a drain{by}: {}.", Vec::from_iter(counts).join(", "));
        let gated = check.verdict_ignoring_disposable();
        if gated < check.verdict() {
            summary += &format!(" But for the disposable ones, it is {gated}.");
        }
        summary
    }

    /// What the verdict does not cover.
    fn limits(&self) -> Option<String> {
        let workloads = &self.check.workloads;
        let mut sentences = Vec::new();
        if self.check.basis != Basis::Cluster && !workloads.is_empty() {
            sentences.push("Other nodes are taken to have room, and to reach every volume.");
        }
        if (workloads.iter()).any(|workload| matches!(&*workload.kind, "Job" | "CronJob")) {
            sentences.push("A Job that only starts over counts as safe.");
        }
        (!sentences.is_empty()).then(|| sentences.join(" "))
    }

    fn causes(&self) -> Vec<Cause> {
        let mut groups: BTreeMap<_, Vec<&CheckedWorkload>> = BTreeMap::new();
        for workload in &self.check.workloads {
            if let Some(main) = self.shown(workload).next() {
                let group = groups.entry((Reverse(main.verdict), main.reason));
                group.or_default().push(workload);
            }
        }
        let groups = groups.into_iter();
        groups
            .map(|((Reverse(verdict), reason), all)| self.cause(verdict, reason, &all))
            .collect()
    }

    /// One outage has several findings, of which the one that says most will do.
    fn shown<'w>(&self, workload: &'w CheckedWorkload) -> impl Iterator<Item = &'w CheckedFinding> {
        let findings = workload.findings.iter();
        findings.filter(|finding| self.all || !workload.says_better(finding))
    }

    fn cause(&self, verdict: Verdict, reason: Reason, workloads: &[&CheckedWorkload]) -> Cause {
        let left_out = match self.all || verdict >= Verdict::Blocked {
            true => 0,
            false => workloads.len().saturating_sub(SHOWN_WORKLOADS),
        };
        let title = format!("{}, {reason}", counted(workloads.len(), "workload"));
        let workloads = &workloads[..workloads.len() - left_out];
        let findings = workloads.iter().flat_map(|each| self.shown(each));
        let mut remedies = Vec::from_iter(findings.map(|finding| &finding.remedy));
        remedies.dedup();
        let remedy = (remedies.len() == 1).then(|| remedies[0].clone());
        let mut entries: Vec<Entry> = Vec::new();
        for workload in workloads {
            let lines = self.lines(workload, remedy.as_ref());
            match entries.last_mut().filter(|entry| entry.lines == lines) {
                Some(entry) => entry.subjects.push(subject(workload)),
                None => entries.push(Entry {
                    workloads: Vec::new(),
                    subjects: vec![subject(workload)],
                    lines,
                }),
            }
        }
        Cause {
            verdict,
            label: match verdict {
                Verdict::Safe => "NOTE".to_owned(),
                _ => verdict.to_string().to_uppercase(),
            },
            title,
            entries,
            remedy,
            rest: (left_out > 0).then(|| format!("and {left_out} more; --all lists them")),
        }
    }

    fn lines(&self, workload: &CheckedWorkload, shared_remedy: Option<&String>) -> Vec<Line> {
        let mut lines = Vec::new();
        for finding in self.shown(workload) {
            let mut message = finding.message.clone();
            if finding.reason == Reason::NoReadyReplica && workload.replicas == Some(1) && !self.all
            {
                // The same words for all, so that they fold into one entry.
                message = "With one replica, it is down until the replacement is Ready.".into();
            } else if let Some(node) = &finding.node {
                message = format!("On {node}: {message}");
            }
            if let Some(place) = (finding.location.as_ref())
                .filter(|place| Some(*place) != workload.location.as_ref())
            {
                message += &format!(" See {}.", at(place));
            }
            lines.push(Line::Message(message));
            let remedy = Line::Remedy(finding.remedy.clone());
            if Some(&finding.remedy) != shared_remedy {
                lines.retain(|line| *line != remedy);
                lines.push(remedy);
            }
        }
        lines
    }

    fn rows(&self) -> Vec<Vec<Cell>> {
        let row = |workload: &CheckedWorkload| {
            let findings = workload.findings.iter();
            let mut reasons = Vec::from_iter(findings.map(|finding| finding.reason.to_string()));
            reasons.dedup();
            vec![
                (&workload.namespace).into(),
                format!("{}/{}", workload.kind, workload.name).into(),
                (workload.replicas.map_or("-".into(), |n| n.to_string())).into(),
                Cell::verdict(workload.verdict()),
                reasons.join(", ").into(),
            ]
        };
        self.check.workloads.iter().map(row).collect()
    }
}

fn subject(workload: &CheckedWorkload) -> String {
    let mut remarks = Vec::from_iter(workload.location.as_ref().map(at));
    if let (Some(replicas), Some(autoscaler)) = (workload.replicas, &workload.autoscaler) {
        remarks.push(format!("autoscaler {autoscaler} goes down to {replicas}"));
    }
    remarks.extend(workload.disposable.then(|| "disposable".to_owned()));
    match remarks.is_empty() {
        true => workload.title(),
        false => format!("{} ({})", workload.title(), remarks.join(", ")),
    }
}

/// As editors and terminals follow it.
fn at(Location { file, line }: &Location) -> String {
    match file.as_str() {
        crate::source::files::STDIN_NAME => format!("line {line}"),
        file => format!("{file}:{line}"),
    }
}
