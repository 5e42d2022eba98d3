//! Pods that work as one, so that a rule has them all restart or end when one of them goes.

use std::fmt;

use crate::api::{Fate, Finding, Reason};
use crate::cluster::{Kind, Pod};
use crate::forecast::{notes::Notes, owners, rules::Subject};
use crate::wording::some_of;

/// A large group's pods all tell the same story, and would fill the report.
const MOST_VICTIMS: usize = 8;

/// `is_lost` if nothing replaces the pod. Says whether the rule takes its group with it.
pub(super) fn explain(subject: &Subject, is_lost: bool, notes: &mut Notes) -> bool {
    let decision = subject.decide(|case| case.restarts_group, notes).ok();
    let Some(decision) = decision.filter(|decision| decision.answer == Some(true)) else {
        return false;
    };
    let context = subject.context;
    let members = subject.group().into_iter().map(|id| context.pod(id));
    let others = Vec::from_iter(members.filter(|pod| pod.is_active() && !pod.node.is_empty()));
    let names = some_of(others.iter().copied().map(Placed));
    if !is_lost {
        let message = match names.as_str() {
            "" => format!("Its whole group is restarted by {}.", subject.operator()),
            _ => format!("Its whole group starts over, and with it {names}."),
        };
        notes.add_uncertain(
            Reason::WorkRestarts,
            decision.annotate(message),
            decision.remedy_or("Drain at a time when the group can start over."),
        );
    } else if !others.is_empty() {
        let message = format!("Its whole group ends, and with it {names}.");
        let mut findings = notes.findings.iter_mut();
        if let Some(loss) = findings.rfind(|finding| finding.reason == Reason::ControllerRule) {
            loss.message = format!("{} {message}", loss.message);
        }
        let lost = |pod: &&Pod| owners::victim(context.snapshot, Kind::Pod, &pod.meta, Fate::Lost);
        let remedy = "Let their work finish first.";
        notes.add_risk(Finding {
            victims: others.iter().take(MOST_VICTIMS).map(lost).collect(),
            ..Finding::new(Reason::DependentsDeleted, message, remedy)
        });
    }
    true
}

struct Placed<'a>(&'a Pod);

impl fmt::Display for Placed<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} (on {})", self.0.meta.name, self.0.node)
    }
}
