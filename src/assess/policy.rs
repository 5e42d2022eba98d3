//! What is waived: risks that somebody has accepted, the fates of disposable pods, and what a
//! baseline has. None trips a gate or an alert. Reports keep the plain facts.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use jiff::Timestamp;
use serde::Serialize;

use super::accept_file::{self, Entry};
use super::baseline::Baseline;
use super::harm::{Harm, Subject};
use super::row;
use crate::api::{Effect, PodReport, Reason, Topic};
use crate::cluster::{Cluster, Kind, Pod, Snapshot};

/// The entries of an accept file.
#[derive(Debug, Default)]
pub(crate) struct Accepted {
    /// Each with whether it has accepted anything yet.
    entries: Vec<(Entry, AtomicBool)>,
}

/// The accepted risks, as they apply to one cluster on one day.
#[derive(Clone, Copy)]
pub(crate) struct Policy<'a> {
    entries: &'a [(Entry, AtomicBool)],
    /// For the labels of namespaces.
    cluster: Option<&'a Cluster>,
    now: Timestamp,
    pub(crate) baseline: Option<&'a Baseline>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub(crate) struct Waiver {
    pub(crate) by: WaivedBy,
    pub(crate) why: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
pub(crate) enum WaivedBy {
    Accepted,
    Disposable,
    Baseline,
}

impl Accepted {
    pub(crate) fn parse(yaml: &str) -> Result<Self, String> {
        let entries = accept_file::parse(yaml)?.into_iter();
        Ok(Self {
            entries: entries.map(|entry| (entry, false.into())).collect(),
        })
    }

    /// Drops the entries that have expired, with a warning for each. A saved cluster is judged as
    /// of the day that it was saved, but a risk is accepted today or not at all.
    pub(crate) fn drop_expired(&mut self, today: Timestamp) -> Vec<String> {
        let expired = self
            .entries
            .extract_if(.., |(entry, _)| entry.has_expired(today));
        let warning = |entry: Entry| Some(format!("{entry} expired after {}", entry.until?));
        expired.filter_map(|(entry, _)| warning(entry)).collect()
    }

    pub(crate) fn in_cluster<'a>(&'a self, cluster: &'a Cluster, now: Timestamp) -> Policy<'a> {
        Policy {
            entries: &self.entries,
            cluster: Some(cluster),
            now,
            baseline: None,
        }
    }
}

/// A wider or an older reason, whose acceptance covers this one too.
fn covered_by(reason: Reason) -> Option<Reason> {
    match reason {
        Reason::ServiceDown
        | Reason::FailOpenWebhookDown
        | Reason::MajorityLost
        | Reason::NoBudget => Some(Reason::NoReadyReplica),
        Reason::EmptyDirState => Some(Reason::EmptyDirData),
        Reason::HostPathState | Reason::HostPathStateLost => Some(Reason::HostPathData),
        Reason::ControlPlaneDown => Some(Reason::QuorumLost),
        Reason::TooFewRuns => Some(Reason::HarmPossible),
        _ => None,
    }
}

impl<'a> Policy<'a> {
    /// It waives only what is disposable.
    pub(crate) const NOTHING_ACCEPTED: Self = Self {
        entries: &[],
        cluster: None,
        now: Timestamp::UNIX_EPOCH,
        baseline: None,
    };

    /// It also waives the problems that the baseline has.
    pub(crate) fn with_baseline(self, baseline: Option<&'a Baseline>) -> Self {
        Self { baseline, ..self }
    }

    pub(super) fn waiver(self, harm: &Harm) -> Option<Waiver> {
        let (subject, reason) = (&harm.subject, harm.finding.harm());
        let is_shared = reason.topic() == Topic::SharedService;
        let mut reasons = vec![harm.finding.reason, reason];
        reasons.extend(covered_by(reason));
        reasons.extend(covered_by(harm.finding.reason).filter(|_| !is_shared));
        reasons.extend(&harm.aliases);
        // Whoever lets whole namespaces blink has not agreed to lose cluster DNS.
        let why = self.find(subject, |entry| {
            let accepts = |reason| entry.reasons.contains(reason);
            reasons.iter().any(accepts)
                || (is_shared && entry.workload.is_some() && accepts(&Reason::NoReadyReplica))
        });
        if let Some(why) = why {
            let by = WaivedBy::Accepted;
            return Some(Waiver { by, why });
        }
        let harms_others = harm.effect == Effect::Stops || reason.harms_other_teams();
        (subject.is_disposable && !harms_others).then(|| Waiver {
            by: WaivedBy::Disposable,
            why: "It or its namespace is annotated drainsight.io/disposable.".to_owned(),
        })
    }

    /// Whether the pod suffers that effect, and all of that is waived.
    pub(crate) fn waives(self, pod: &PodReport, effect: Effect) -> bool {
        let harms = row::own_harms(pod, effect);
        !harms.is_empty() && harms.iter().all(|harm| self.waiver(harm).is_some())
    }

    /// Why the pod suffers that effect, unless it does not or that is waived.
    pub(crate) fn counted(self, pod: &PodReport, effect: Effect) -> Option<Reason> {
        let mut harms = row::own_harms(pod, effect).into_iter();
        Some(
            harms
                .find(|harm| self.waiver(harm).is_none())?
                .finding
                .cause(),
        )
    }

    /// Why the reason is accepted of that subject, if it is.
    pub(crate) fn acceptance(self, subject: &Subject, reason: Reason) -> Option<String> {
        self.find(subject, |entry| entry.reasons.contains(&reason))
    }

    /// The `why` of the first entry that covers the subject and `accepts` its harm.
    fn find(self, subject: &Subject, accepts: impl Fn(&Entry) -> bool) -> Option<String> {
        let mut why = None;
        for (entry, is_used) in self.entries {
            if accepts(entry) && !entry.has_expired(self.now) && self.covers(entry, subject) {
                is_used.store(true, Relaxed);
                why.get_or_insert_with(|| entry.why.clone());
            }
        }
        why
    }

    fn covers(self, entry: &Entry, subject: &Subject) -> bool {
        let is_named = match &entry.workload {
            Some((kind, name)) => subject
                .names()
                .any(|own| own.0.eq_ignore_ascii_case(kind) && own.1 == name),
            // What belongs to no pod, such as a Node or an unused volume, must be named.
            None => !matches!(&*subject.workload.kind, "Node" | "PersistentVolumeClaim"),
        };
        is_named && self.covers_namespace(entry, &subject.workload.namespace)
    }

    fn covers_namespace(self, entry: &Entry, name: &str) -> bool {
        let namespace = self
            .cluster
            .and_then(|cluster| cluster.object(Kind::Namespace, "", name));
        // Labels that were not read must not satisfy `NotIn`.
        let is_selected = entry.namespace_selector.as_ref().is_none_or(|selector| {
            selector.is_empty() || namespace.is_some_and(|it| selector.matches(&it.meta().labels))
        });
        is_selected && entry.namespace.as_ref().is_none_or(|own| own == name)
    }

    /// A warning for each entry that accepted nothing, although every pod that it covers was judged.
    pub(crate) fn unused(
        self,
        snapshot: &Snapshot,
        was_judged: impl Fn(&Pod) -> bool,
    ) -> Vec<String> {
        self.warn_of_unused(|entry| {
            let mut unjudged = snapshot.all::<Pod>().filter(|pod| !was_judged(pod));
            let is_of_node = entry
                .workload
                .as_ref()
                .is_some_and(|(kind, _)| kind == "Node");
            !is_of_node
                && !unjudged.any(|pod| {
                    self.covers_namespace(entry, &pod.meta.namespace)
                        && self.covers(entry, &Subject::of_pod(snapshot, pod))
                })
        })
    }

    /// The same, once every workload of that namespace was judged, or of all.
    pub(crate) fn unused_in(self, namespace: Option<&str>) -> Vec<String> {
        self.warn_of_unused(|entry| namespace.is_none_or(|own| self.covers_namespace(entry, own)))
    }

    fn warn_of_unused(self, was_tried: impl Fn(&Entry) -> bool) -> Vec<String> {
        let unused = self
            .entries
            .iter()
            .filter(|(entry, is_used)| !is_used.load(Relaxed) && was_tried(entry));
        unused
            .map(|(entry, _)| format!("{entry} matches nothing"))
            .collect()
    }
}
