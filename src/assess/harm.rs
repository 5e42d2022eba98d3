//! One thing that a drain does to one pod, claim or node, before anything is waived.

use crate::api::{Effect, Finding, Owner, PodReport, Reason, Verdict, Victim, Weight, Workload};
use crate::cluster::{Key, Pod, Snapshot, Text};
use crate::forecast::owners;

#[derive(Clone, Debug)]
pub(crate) struct Harm {
    pub(crate) effect: Effect,
    /// Whether it may happen, but is not expected.
    pub(crate) possible: bool,
    pub(crate) when: When,
    pub(crate) subject: Subject,
    /// The node whose drain does it. Empty where any drain would.
    pub(crate) node: Text,
    /// The drained pod that has the finding. That is the subject, unless this is a victim.
    pub(crate) origin: Option<Key>,
    /// Whether the forecast behind it is only `Likely`.
    pub(crate) is_likely: bool,
    pub(crate) finding: Finding,
    /// The findings that explain it further.
    pub(crate) details: Vec<Finding>,
    /// The other reasons under which an accept file covers it.
    pub(crate) aliases: Vec<Reason>,
}

/// Whether something must happen before a harm can.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum When {
    /// It comes as things stand.
    Now,
    /// It comes in the rest of a roll, once what stops that has been dealt with.
    OnceFixed,
    /// It comes if its blocked pod is forced out, as whoever accepts the block means to do.
    IfForced,
}

/// Whoever suffers a harm, and so may waive it.
#[derive(Clone, Debug)]
pub(crate) struct Subject {
    pub(crate) workload: Workload,
    pub(crate) pod: Option<Text>,
    pub(crate) owners: Vec<Owner>,
    pub(crate) is_disposable: bool,
    pub(crate) priority: i32,
}

impl Subject {
    /// For what is no pod, such as a Node or a budget.
    pub(crate) fn object(workload: Workload) -> Self {
        Self {
            workload,
            pod: None,
            owners: Vec::new(),
            is_disposable: false,
            priority: 0,
        }
    }

    pub(crate) fn of_row(row: &PodReport) -> Self {
        Self {
            workload: row.workload(),
            pod: Some(Text::from(&row.name)),
            owners: row.owners.clone(),
            is_disposable: row.disposable,
            priority: row.priority.unwrap_or_default(),
        }
    }

    pub(crate) fn of_pod(snapshot: &Snapshot, pod: &Pod) -> Self {
        Self {
            workload: owners::workload_of(snapshot, pod),
            pod: Some(pod.meta.name.clone()),
            owners: owners::list(snapshot, &pod.meta),
            is_disposable: snapshot.is_disposable(&pod.meta),
            priority: pod.spec.priority.unwrap_or_default(),
        }
    }

    pub(super) fn of_victim(victim: &Victim) -> Self {
        Self {
            workload: victim.workload(),
            pod: (victim.kind == "Pod").then(|| Text::from(&victim.name)),
            owners: victim.owners.clone(),
            is_disposable: victim.disposable,
            priority: 0,
        }
    }

    /// The kinds and names by which an accept file may name it.
    pub(super) fn names(&self) -> impl Iterator<Item = (&str, &str)> + Clone {
        let owners = self.owners.iter().map(|owner| (&*owner.kind, &*owner.name));
        let pod = self.pod.iter().map(|name| ("Pod", name.as_str()));
        owners
            .chain(pod)
            .chain([(&*self.workload.kind, &*self.workload.name)])
    }
}

impl Harm {
    /// With the effect that the table of reasons gives the finding, if it gives one.
    pub(crate) fn new(subject: Subject, node: &str, finding: Finding) -> Option<Self> {
        let effect = finding.harm().effect()?;
        let possible = matches!(finding.reason.weight(), Weight::Risks(_));
        Some(Self {
            possible,
            ..Self::with_effect(effect, subject, node, finding)
        })
    }

    pub(crate) fn with_effect(
        effect: Effect,
        subject: Subject,
        node: &str,
        finding: Finding,
    ) -> Self {
        let origin = subject.pod.clone().map(|name| Key {
            namespace: subject.workload.namespace.clone(),
            name,
        });
        Self {
            effect,
            possible: false,
            when: When::Now,
            subject,
            node: node.into(),
            origin,
            is_likely: false,
            finding,
            details: Vec::new(),
            aliases: Vec::new(),
        }
    }

    /// The same harm, where it came only in another run. `message` says in which.
    pub(crate) fn as_risk(&self, message: String) -> Self {
        let finding = Finding {
            reason: Reason::HarmPossible,
            message,
            may_lead_to: Some(self.finding.harm()),
            ..self.finding.clone()
        };
        Self {
            possible: true,
            finding,
            ..self.clone()
        }
    }

    /// Whether it comes in a roll that goes on to its end, with nothing forced. A fix spares a
    /// blocked pod everything but a loss.
    pub(crate) fn comes_once_fixed(&self) -> bool {
        self.when != When::IfForced || self.effect == Effect::Lost
    }

    /// What it makes of a drain, once it comes.
    pub(crate) fn verdict(&self) -> Verdict {
        verdict_of(self.effect, self.possible)
    }
}

/// The level at which a gate counts an effect, whether that is expected or only possible.
pub(crate) fn level_of(effect: Effect) -> Verdict {
    match effect {
        Effect::Lost => Verdict::Lossy,
        Effect::Stops => Verdict::Blocked,
        Effect::Stranded | Effect::Down | Effect::Disrupted => Verdict::Disruptive,
    }
}

pub(super) fn verdict_of(effect: Effect, possible: bool) -> Verdict {
    if possible {
        Verdict::Unknown
    } else {
        level_of(effect)
    }
}
