//! DrainReports for a tired person: the verdict, the worst first with its remedy, then the command.

use kube::ResourceExt;

use super::causes::is_harmless;
use super::document::Document;
use super::drainer::{by_whom, node_lines};
use super::failure;
use super::gaps::{add_gaps, write_gaps};
use super::pods::{self, tally};
use super::sections::{Sections, add_fix_first};
use super::shell::drain_commands;
use super::text::{BOLD, Cell, DIM, PLAIN, Screen, style_of};
use super::{record, report_chart, timeline};
use crate::api::{DrainReport, DrainReportStatus, Gap, Phase, PodReport, Reason, Verdict};
use crate::cli::teams::Teams;
use crate::forecast::KUBECTL;
use crate::wording::{at_most, counted};

/// Unless all is asked for, safe nodes past this many become a count.
const SHOWN_NODES: usize = 20;

/// Reports on nodes that are drained together.
pub(crate) struct Reports<'a> {
    reports: Vec<(String, &'a DrainReportStatus)>,
    origin: &'a str,
    /// `None` for a stored report, which shows outcomes in place of a command.
    kubectl_flags: Option<Vec<String>>,
    is_failure: bool,
    teams: &'a Teams<'a>,
    all: bool,
}

impl<'a> Reports<'a> {
    pub(crate) fn forecast(
        reports: &'a [DrainReport],
        origin: &'a str,
        kubectl_flags: Vec<String>,
        teams: &'a Teams<'a>,
        all: bool,
    ) -> Self {
        let is_failure = reports.iter().any(|report| report.spec.failure);
        let reports = reports
            .iter()
            .filter_map(|report| Some((report.name_any(), report.status.as_ref()?)));
        Self {
            reports: reports.collect(),
            origin,
            kubectl_flags: Some(kubectl_flags),
            is_failure,
            teams,
            all,
        }
    }

    pub(crate) fn stored(
        report: &DrainReport,
        status: &'a DrainReportStatus,
        origin: &'a str,
        teams: &'a Teams<'a>,
        all: bool,
    ) -> Self {
        Self {
            reports: vec![(report.name_any(), status)],
            origin,
            kubectl_flags: None,
            is_failure: report.spec.failure,
            teams,
            all,
        }
    }

    /// The verdict and the counts.
    fn screen_head(&self) -> Screen {
        let mut screen = Screen::new();
        let verdict = self.verdict();
        let (word, subject, origin) = (
            verdict.to_string(),
            self.subject(),
            format!("in {}", self.origin),
        );
        let lead = [
            (style_of(verdict), word.as_str()),
            (PLAIN, ": "),
            (BOLD, &subject),
        ];
        if screen.fits(&format!("{word}: {subject} {origin}")) {
            screen.line(&[&lead[..], &[(PLAIN, " "), (PLAIN, &origin)]].concat());
        } else {
            screen.line(&lead);
            screen.prose("", PLAIN, &origin);
        }
        self.summary()
            .iter()
            .for_each(|sentence| screen.prose("", PLAIN, sentence));
        screen
    }

    pub(crate) fn timeline_screen(&self) -> Screen {
        let mut screen = self.screen_head();
        screen.blank();
        match &self.timeline()[..] {
            [] => screen.prose("", DIM, NO_TIMELINE),
            rows => screen.table(timeline::HEADER, rows, true),
        }
        write_gaps(&mut screen, self.gaps());
        screen
    }

    pub(crate) fn screen(&self, wide: bool) -> Screen {
        let mut screen = self.screen_head();
        if self.reports.len() > 1 {
            let (rows, rest) = self.node_rows();
            screen.blank();
            screen.table(NODE_HEADER, &rows, true);
            rest.inspect(|rest| screen.prose("", DIM, rest));
        }
        let outcomes = self.outcome_rows();
        if !wide && !outcomes.is_empty() {
            screen.blank();
            screen.table(record::OUTCOME_HEADER, &outcomes, true);
        }
        Sections::new(self.pods(), self.teams, self.all).write(&mut screen);
        if wide && self.shown_pods().next().is_some() {
            let (header, rows) = pods::table(self.shown_pods().collect(), self.is_stored());
            screen.blank();
            screen.table(&header, &rows, false);
        } else if let Some(harmless) = self.harmless() {
            screen.blank();
            screen.prose("", DIM, &harmless);
        }
        write_gaps(&mut screen, self.gaps());
        if let Some((title, commands)) = self.commands() {
            screen.blank();
            screen.prose("", BOLD, title);
            commands
                .iter()
                .for_each(|command| screen.line(&[(PLAIN, "  "), (PLAIN, command)]));
        }
        screen
    }

    pub(crate) fn document(&self) -> Document {
        let title = format!("{} in {}", self.subject(), self.origin);
        let mut doc = Document::new(Some(self.verdict()), title);
        doc.paragraph(&self.summary().join(" "));
        if self.teams.is_grouped() {
            add_fix_first(self.shown_pods(), &mut doc);
        }
        let record = self
            .statuses()
            .find_map(|status| Some((status, status.drain.as_ref()?)));
        doc.chart(match record {
            Some((status, drain)) => report_chart::over_time(status, drain, self.shown_pods()),
            None => report_chart::over_nodes(self.shown_pods()),
        });
        if self.reports.len() > 1 {
            let (rows, rest) = self.node_rows();
            doc.table(NODE_HEADER, rows);
            rest.inspect(|rest| doc.paragraph(rest));
        }
        Sections::new(self.pods(), self.teams, self.all).add_to(&mut doc);
        let timeline = self.timeline();
        if !timeline.is_empty() {
            doc.heading("Timeline");
            doc.table(timeline::HEADER, timeline);
        }
        if self.shown_pods().next().is_some() {
            let (header, rows) = pods::table(self.shown_pods().collect(), self.is_stored());
            doc.appendix("Every pod", &header, rows);
        }
        add_gaps(&mut doc, self.gaps());
        if let Some((title, commands)) = self.commands() {
            doc.heading(title.trim_end_matches(':'));
            doc.shell(commands);
        }
        doc
    }

    fn statuses(&self) -> impl Iterator<Item = &'a DrainReportStatus> + Clone {
        self.reports.iter().map(|(_, status)| *status)
    }

    fn pods(&self) -> impl Iterator<Item = &'a PodReport> {
        self.statuses().flat_map(|status| &status.pods)
    }

    fn shown_pods(&self) -> impl Iterator<Item = &'a PodReport> {
        self.pods().filter(|pod| self.teams.shows(&pod.namespace))
    }

    fn gaps(&self) -> impl Iterator<Item = &'a Gap> {
        self.statuses().flat_map(|status| &status.gaps)
    }

    fn verdict(&self) -> Verdict {
        self.statuses()
            .map(|status| status.verdict)
            .max()
            .unwrap_or_default()
    }

    fn is_stored(&self) -> bool {
        self.kubectl_flags.is_none()
    }

    fn subject(&self) -> String {
        let by = by_whom(self.statuses().filter_map(|s| s.drainer.as_deref()));
        match &self.reports[..] {
            [(name, _)] if self.is_stored() => format!("report {name}"),
            [(name, _)] if self.is_failure => format!("losing {name}"),
            reports if self.is_failure => format!("losing {} nodes at once", reports.len()),
            [(name, _)] => format!("draining {name}{by}"),
            reports => format!("draining {} nodes together{by}", reports.len()),
        }
    }

    fn summary(&self) -> Vec<String> {
        let mut sentences = vec![tally(self.statuses())];
        if self.is_stored() {
            sentences.extend(self.statuses().flat_map(record::progress));
        }
        if self.is_failure {
            sentences.extend(failure::summary(self.pods()));
        } else if !self.is_stored() && self.statuses().any(is_parked) {
            let marked = self.reports.iter().filter(|(_, status)| is_parked(status));
            let names: Vec<_> = marked.map(|(name, _)| name).collect();
            sentences.push(format!(
                "Already cordoned or marked: {}. That alone evicts nothing.",
                at_most(4, names)
            ));
        }
        sentences.extend(self.gate_sentence());
        sentences.extend((self.teams).narrowing(self.shown_pods().map(PodReport::verdict).max()));
        let nodes = self.reports.iter();
        sentences.extend(node_lines(
            nodes.map(|(name, s)| (&**name, &s.findings[..])),
        ));
        sentences
    }

    fn node_rows(&self) -> (Vec<Vec<Cell>>, Option<String>) {
        let mut reports: Vec<_> = self.reports.iter().collect();
        reports.sort_by_key(|(_, status)| std::cmp::Reverse(status.verdict));
        let left_out = if self.all {
            0
        } else {
            reports.len().saturating_sub(SHOWN_NODES)
        };
        let rest = reports.split_off(reports.len() - left_out);
        let row = |(name, status): &(String, &DrainReportStatus)| {
            vec![
                name.into(),
                Cell::verdict(status.verdict),
                tally([*status].into_iter()).into(),
            ]
        };
        let rest = rest.first().map(|(_, status)| {
            format!(
                "and {}, at worst {}; --all lists them",
                counted(left_out, "more node"),
                status.verdict
            )
        });
        (reports.into_iter().map(row).collect(), rest)
    }

    fn gate_sentence(&self) -> Option<String> {
        let gated = (self.statuses().map(DrainReportStatus::gate_verdict)).max()?;
        let excused = Vec::from_iter(self.pods().filter(|pod| pod.gate_verdict() < pod.verdict()));
        let has_accepted = excused.iter().any(|pod| !pod.accepted.is_empty());
        let has_disposable = excused.iter().any(|pod| pod.disposable);
        gate_sentence(gated, has_accepted, has_disposable).filter(|_| gated < self.verdict())
    }

    fn harmless(&self) -> Option<String> {
        let harmless: Vec<&PodReport> = self
            .shown_pods()
            .filter(|pod| !self.all && is_harmless(pod))
            .collect();
        let is_static = |pod: &&PodReport| {
            pod.findings
                .iter()
                .any(|finding| finding.reason == Reason::StaticPod)
        };
        let staying = match harmless.iter().copied().any(|pod| is_static(&pod)) {
            true => " DaemonSet and static pods run on, and go down with the node.",
            false => "",
        };
        let more = if harmless.len() < self.shown_pods().count() {
            "other "
        } else {
            ""
        };
        (!harmless.is_empty()).then(|| {
            let (verb, them) = if harmless.len() == 1 {
                ("is", "it")
            } else {
                ("are", "them")
            };
            format!(
                "{} {verb} harmless; -o wide lists {them}.{staying}",
                counted(harmless.len(), &format!("{more}pod"))
            )
        })
    }

    fn outcome_rows(&self) -> Vec<Vec<Cell>> {
        let stored = self.statuses().filter(|_| self.is_stored());
        stored
            .flat_map(|status| record::outcome_rows(status, self.teams, self.all))
            .collect()
    }

    fn timeline(&self) -> Vec<Vec<Cell>> {
        let statuses = self.statuses();
        (statuses.flat_map(|status| timeline::rows(status, self.teams, self.all))).collect()
    }

    fn commands(&self) -> Option<(&'static str, Vec<String>)> {
        let connection = self.kubectl_flags.as_deref()?;
        if (self.statuses()).any(|status| status.drainer.as_deref() != Some(KUBECTL)) {
            return None;
        }
        let nodes: Vec<_> = self
            .reports
            .iter()
            .map(|(name, status)| (name.as_str(), &status.required_flags[..]))
            .collect();
        let commands = drain_commands(&nodes, connection);
        let title = match self.verdict() {
            _ if self.pods().any(|pod| pod.eviction.stops_drain()) => {
                "To drain, once nothing blocks it:"
            }
            Verdict::Safe => "To drain:",
            _ => "To drain anyway:",
        };
        Some((title, commands))
    }
}

/// Another drainer's taint, unlike a cordon, means that evictions follow.
fn is_parked(status: &DrainReportStatus) -> bool {
    status.phase == Phase::Cordoned && status.drainer.as_deref() == Some(KUBECTL)
}

const NO_TIMELINE: &str = "A preview has no timeline. The record of each drained node has one.";
const NODE_HEADER: &[&str] = &["NODE", "VERDICT", "PODS"];

/// Says why a gate sees a milder verdict.
pub(super) fn gate_sentence(
    gated: Verdict,
    has_accepted: bool,
    has_disposable: bool,
) -> Option<String> {
    let what = match (has_accepted, has_disposable) {
        (true, true) => "accepted risks and disposable pods",
        (true, false) => "accepted risks",
        (false, true) => "disposable pods",
        (false, false) => return None,
    };
    Some(format!("But for its {what}, it is {gated}."))
}
