//! Why a drain is stuck, traced to the one cause to act on.

use super::document::{Block, Entry, Line, Section, Tone};
use super::shell::kubectl;
use crate::api::{DrainReportStatus, Effect, Finding, Outcome, Phase, PodReport, Reason, Stuck};
use crate::assess::row;
use crate::wording::{node_word, shell_word, some_of};

pub(crate) struct RootCause<'a> {
    status: &'a DrainReportStatus,
    stuck: &'a Stuck,
    /// The pod that does not leave.
    pub(super) pod: &'a PodReport,
    /// What holds that pod. `None` where only the operator's message tells.
    blocker: Option<Finding>,
    /// The pod whose replacement the blocker waits for.
    awaited: Option<&'a PodReport>,
}

/// Why the pod's replacement cannot run, where its row tells.
pub(crate) fn stranding(pod: &PodReport) -> Option<Finding> {
    let mut harms = row::harms(pod).into_iter();
    let harm = harms.find(|harm| {
        harm.effect == Effect::Stranded && !harm.possible && harm.subject.workload == pod.workload()
    });
    harm.map(|harm| harm.finding)
}

impl<'a> RootCause<'a> {
    /// `None` unless the drain is stuck on a pod that has a row.
    pub(crate) fn of(status: &'a DrainReportStatus) -> Option<Self> {
        let stuck = (status.stuck.as_ref()).filter(|_| status.phase != Phase::Ended)?;
        let mut stalls = status.drain.iter().flat_map(|drain| &drain.stalls);
        let stall = stalls.find(|stall| stall.until.is_none());
        let mut remaining = status.pods.iter().filter(|pod| pod.remains());
        let pod = match stall {
            Some(stall) => remaining.find(|pod| pod.full_name() == stall.pod),
            None => remaining.find(|pod| pod.eviction.stops_drain()),
        }?;
        let is_cause = |it: &Finding| stall.is_none_or(|stall| stall.reason == Some(it.reason));
        let harms = row::harms(pod).into_iter();
        let stops = harms.filter(|harm| harm.effect == Effect::Stops);
        let mut findings = stops.map(|it| it.finding).chain(pod.findings.clone());
        let blocker = findings.find(is_cause);
        let awaited = blocker.as_ref().and_then(|it| awaited(status, pod, it));
        Some(Self {
            status,
            stuck,
            pod,
            blocker,
            awaited,
        })
    }

    /// The root cause first, and then how it holds the pod.
    pub(crate) fn causes(&self) -> Vec<String> {
        let Some(blocker) = &self.blocker else {
            return vec![self.stuck.message.clone()];
        };
        let root = self.awaited.map(|pod| {
            let name = pod.full_name();
            match (stranding(pod), &pod.replacement) {
                (Some(why), _) => format!("The replacement of {name} cannot run. {}", why.message),
                (None, Some(new)) => format!("{}, which replaces {name}, is not Ready.", new.name),
                (None, None) => format!("{name} has no replacement yet."),
            }
        });
        let held = format!("{} cannot leave. {}", self.pod.full_name(), blocker.message);
        root.into_iter().chain([held]).collect()
    }

    /// The finding whose remedy clears the root cause.
    fn root(&self) -> Option<Finding> {
        self.awaited.map_or_else(|| self.blocker.clone(), stranding)
    }

    /// The fix, where the report has it in one command, or else the command that tells more.
    fn command(&self, connection: &[String]) -> String {
        let describe = |pod: &PodReport, name: &str| {
            let flags = [&[format!("--namespace={}", pod.namespace)], connection].concat();
            kubectl("describe", &shell_word(&format!("pod/{name}")), &flags)
        };
        let root = self.root();
        if let Some([command]) = root.as_ref().map(|root| &root.commands[..]) {
            return command.clone();
        }
        let awaited = self
            .awaited
            .and_then(|pod| Some((pod, pod.replacement.as_ref()?)));
        match awaited {
            Some((pod, new)) => describe(pod, &new.name),
            // A forecast works out the commands that open a budget or make room.
            None if root.is_some() && self.pod.outcome == Outcome::Present => kubectl(
                "drainsight forecast",
                &node_word(&self.pod.node),
                connection,
            ),
            None => describe(self.pod, &self.pod.name),
        }
    }

    pub(super) fn blocks(&self, connection: &[String]) -> [Block; 2] {
        let remaining = self.status.pods.iter().filter(|pod| pod.remains());
        let state = format!(
            "Stuck since {}. Still to leave: {}.",
            self.stuck.since.0.strftime("%F %T UTC"),
            some_of(remaining.map(PodReport::full_name))
        );
        let (root, mut causes) = (self.root(), self.causes());
        let mut message = causes.remove(0);
        let mut lines = Vec::from_iter(causes.into_iter().map(Line::Detail));
        if let Some(root) = root {
            message += &format!(" ({})", root.cause());
            lines.extend((!root.remedy.is_empty()).then_some(Line::Remedy(root.remedy)));
        }
        lines.push(Line::Command(self.command(connection)));
        let entry = Entry {
            subject: self.awaited.unwrap_or(self.pod).workload().to_string(),
            message,
            lines,
        };
        let cause = Section {
            heading: "CAUSE",
            tone: Tone::Of(self.status.verdict),
            entries: vec![entry],
            rest: None,
        };
        [Block::Paragraph(state), Block::Section(cause)]
    }
}

/// The pod whose replacement must turn Ready before `blocker` lets `held` go.
fn awaited<'a>(
    status: &'a DrainReportStatus,
    held: &'a PodReport,
    blocker: &Finding,
) -> Option<&'a PodReport> {
    let is_deadlock = blocker.reason.waits_for_replacement();
    let is_used_up = matches!(
        blocker.reason,
        Reason::BudgetExhausted | Reason::BudgetPaces
    );
    if !is_deadlock && !is_used_up {
        return None;
    }
    // A budget can cover several workloads. Its finding then names the pods that use it up.
    let is_named = |name: &str| blocker.message.contains(&format!(" {name} ("));
    let peers = status.pods.iter().filter(|pod| {
        let is_counted = pod.workload() == held.workload()
            || pod
                .replacement
                .as_ref()
                .is_some_and(|it| is_named(&it.name));
        pod.namespace == held.namespace && is_counted
    });
    let mut evicted = (peers.clone()).filter(|pod| pod.outcome == Outcome::AwaitingReplacement);
    let is_stranded = |pod: &&PodReport| stranding(pod).is_some();
    (evicted.clone().find(is_stranded))
        .or_else(|| evicted.next())
        .or_else(|| peers.filter(|_| is_deadlock).find(is_stranded))
}
