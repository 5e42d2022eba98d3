//! The answer of `check`: workloads by their worst cause, each with its place in the files.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::causes::{Cause, Entry, Line};
use super::chart::{Chart, Lane, Mark};
use super::document::Document;
use super::drainer::by_whom;
use super::gaps::{add_gaps, write_gaps};
use super::sections::{Sections, add_steps};
use super::text::{BOLD, Cell, DIM, PLAIN, Screen, style_of};
use crate::api::{Reason, Verdict};
use crate::check::{Basis, Check, CheckedFinding, CheckedWorkload};
use crate::cli::teams::Teams;
use crate::source::Location;
use crate::wording::{counted, some_of};

/// Of one cause that neither blocks nor loses. Unless all is asked for, the rest become a count.
const SHOWN_WORKLOADS: usize = 12;
const HEADER: &[&str] = &["NAMESPACE", "WORKLOAD", "REPLICAS", "VERDICT", "REASONS"];

pub(crate) struct CheckView<'a> {
    pub(crate) check: &'a Check,
    pub(crate) namespace: Option<&'a str>,
    pub(crate) origin: &'a str,
    pub(crate) teams: &'a Teams<'a>,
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
        self.sections().write(&mut screen);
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
        if self.teams.is_grouped() {
            let counted = self.check.workloads.iter();
            let counted = counted.filter(|workload| workload.gate_verdict() > Verdict::Safe);
            add_steps(&self.causes(counted), &mut doc);
        }
        self.chart().into_iter().for_each(|chart| doc.chart(chart));
        self.sections().add_to(&mut doc);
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
        let gated = check.gate_verdict();
        if gated < check.verdict() {
            let what = match self.accepted().next() {
                Some(_) => "what is accepted or disposable",
                None => "the disposable ones",
            };
            summary += &format!(" But for {what}, it is {gated}.");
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

    /// The reason of each accepted finding that would otherwise be shown.
    fn accepted(&self) -> impl Iterator<Item = Reason> {
        self.check.workloads.iter().flat_map(|workload| {
            let findings = workload.findings.iter();
            let accepted = findings.filter(|it| it.is_accepted && !workload.says_better(it));
            accepted.map(|finding| finding.reason)
        })
    }

    fn sections(&self) -> Sections {
        let by_team = (self.teams).sections(&self.check.workloads, |workload| workload.key());
        let by_team = by_team.into_iter();
        Sections::of_causes(
            by_team.map(|(title, workloads)| (title, self.causes(workloads))),
            self.accepted().filter(|_| !self.all).collect(),
        )
    }

    /// A column for each cause, and a lane for each workload that has one.
    fn chart(&self) -> Option<Chart> {
        let mut worst: BTreeMap<Reason, Verdict> = BTreeMap::new();
        for finding in self.check.workloads.iter().flat_map(|it| self.shown(it)) {
            let verdict = worst.entry(finding.reason).or_insert(finding.verdict);
            *verdict = finding.verdict.max(*verdict);
        }
        let mut columns = Vec::from_iter(worst);
        columns.sort_by_key(|&(_, verdict)| Reverse(verdict));
        let lane = |workload: &CheckedWorkload| {
            let marks = Vec::from_iter(self.shown(workload).filter_map(|finding| {
                let column = columns.iter().position(|it| it.0 == finding.reason)?;
                Some(Mark::at(column, finding.verdict, finding.message.clone()))
            }));
            let label = format!("{}/{}", workload.namespace, workload.name);
            (!marks.is_empty()).then_some(Lane { label, marks })
        };
        let numbered = || columns.iter().enumerate();
        let top = Lane {
            label: "Any workload".to_owned(),
            marks: Vec::from_iter(
                numbered().map(|(at, (reason, worst))| Mark::at(at, *worst, reason.to_string())),
            ),
        };
        let lanes = self.check.workloads.iter().filter_map(lane).collect();
        // A reason is wider than its column.
        let key = numbered().map(|(at, (reason, _))| format!("{} {reason}", at + 1));
        let key = Vec::from_iter(key).join(", ");
        let caption = format!("A mark where a workload has a cause: {key}.");
        let mut chart = Chart::new(&caption, columns.len() as f64, top, lanes);
        chart.ticks = Vec::from_iter(numbered().map(|(at, _)| (at as f64, (at + 1).to_string())));
        (!columns.is_empty()).then_some(chart)
    }

    fn causes<'w>(&self, workloads: impl IntoIterator<Item = &'w CheckedWorkload>) -> Vec<Cause> {
        let mut groups: BTreeMap<_, Vec<&CheckedWorkload>> = BTreeMap::new();
        for workload in workloads {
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
        findings
            .filter(|finding| self.all || !(finding.is_accepted || workload.says_better(finding)))
    }

    fn cause(&self, verdict: Verdict, reason: Reason, workloads: &[&CheckedWorkload]) -> Cause {
        let left_out = match self.all || self.teams.is_grouped() || verdict >= Verdict::Blocked {
            true => 0,
            false => workloads.len().saturating_sub(SHOWN_WORKLOADS),
        };
        let title = format!("{}, {reason}", counted(workloads.len(), "workload"));
        let workloads = &workloads[..workloads.len() - left_out];
        let findings = workloads.iter().flat_map(|each| self.shown(each));
        let mut remedies = Vec::from_iter(findings.map(|it| (&it.remedy, &it.commands)));
        remedies.dedup();
        let remedy = match remedies[..] {
            [(remedy, commands)] if commands.is_empty() => Some(remedy.clone()),
            _ => None,
        };
        let mut entries: Vec<Entry> = Vec::new();
        for workload in workloads {
            let lines = self.lines(workload, remedy.as_ref());
            let name = format!("{}/{}", workload.namespace, workload.name);
            match entries.iter_mut().find(|entry| entry.lines == lines) {
                Some(entry) => {
                    entry.workloads.push(name);
                    entry.subjects.push(subject(workload));
                }
                None => entries.push(Entry {
                    workloads: vec![name],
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
                message += &format!(" See {place}.");
            }
            lines.push(Line::Message(message));
            if Some(&finding.remedy) != shared_remedy {
                let remedy = Vec::from_iter(Line::remedy(&finding.remedy, &finding.commands));
                lines.retain(|line| !remedy.contains(line));
                lines.extend(remedy);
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
    let mut remarks = Vec::from_iter(workload.location.as_ref().map(Location::to_string));
    if let (Some(replicas), Some(autoscaler)) = (workload.replicas, &workload.autoscaler) {
        remarks.push(format!("autoscaler {autoscaler} goes down to {replicas}"));
    }
    let accepted = workload.findings.iter().filter(|it| it.is_accepted);
    let accepted = some_of(accepted.map(|finding| finding.reason));
    remarks.extend((!accepted.is_empty()).then(|| format!("{accepted} accepted")));
    remarks.extend(workload.disposable.then(|| "disposable".to_owned()));
    match remarks.is_empty() {
        true => workload.title(),
        false => format!("{} ({})", workload.title(), remarks.join(", ")),
    }
}
