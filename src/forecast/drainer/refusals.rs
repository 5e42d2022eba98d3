//! What keeps a drainer from starting on a node, or from evicting a pod once it has.

use super::{
    NodeDrain,
    policy::{MarkEffect, Marked, Refusal, RoomCheck},
};
use crate::api::{Finding, Reason};
use crate::cluster::{OwnerRef, Pod, Time, Volume, annotation};
use crate::forecast::{context::Context, eviction::BudgetModel};
use crate::wording::some_of;

/// The cluster autoscaler's `--blocking-system-pod-distruption-timeout`.
const SYSTEM_POD_SECONDS: i64 = 3600;

const BY_BUDGET: [Refusal; 3] = [
    Refusal::ClosedBudget,
    Refusal::SpentBudget,
    Refusal::AnySpentBudget,
];

/// What a pod's mark does to the drain.
pub(in crate::forecast) enum OptOut {
    /// The drainer does not start on the node.
    Refuses(Finding),
    /// The drainer goes ahead, but does not evict the pod.
    Waits(Finding),
}

impl NodeDrain<'_> {
    fn refuses_over(self, refusal: Refusal) -> bool {
        self.terms.may_refuse()
            && self.drainer.refuses_over.contains(&refusal)
            && !self.terms.has_lifted(refusal)
    }

    fn refusal(self, over: Refusal, cause: &str) -> Finding {
        let message = format!("{cause}, so {} does not start.", self.drainer.title);
        let reason = match over {
            Refusal::BarePod | Refusal::UnreplicatedPod => Reason::UnreplicatedPod,
            Refusal::SystemPod => Reason::SystemPod,
            Refusal::LocalStorage => Reason::LocalStorage,
            Refusal::ClosedBudget | Refusal::SpentBudget | Refusal::AnySpentBudget => {
                Reason::DrainerRefuses
            }
            Refusal::NoRoom => Reason::NoRoom,
        };
        Finding::of(reason, message)
    }

    /// The Node's own opt-out.
    pub(super) fn node_opt_out(self) -> Option<Finding> {
        let found = (self.drainer).mark_on(self.terms.starts_at, Marked::Node, &self.node.meta)?;
        let title = &self.drainer.title;
        let message = format!("The Node is marked {found}, so {title} leaves it alone.");
        let remedy = format!("If it may go, take {} off the Node.", found.mark.key);
        (self.terms.may_refuse()).then(|| Finding::new(Reason::NodeOptedOut, message, remedy))
    }

    pub(in crate::forecast) fn is_opted_out(self, pod: &Pod) -> bool {
        let effect = self.mark_of(pod).map(|found| found.mark.effect);
        matches!(effect, Some(MarkEffect::Holds | MarkEffect::Refuses))
    }

    /// The pod's opt-out, if it is in force.
    pub(in crate::forecast) fn pod_opt_out(
        self,
        context: &Context,
        pod: &Pod,
        is_skipped: bool,
    ) -> Option<OptOut> {
        let found = self.mark_of(pod).filter(|_| pod.is_active())?;
        let may_refuse = self.terms.may_refuse() && !self.terms.overrides_pods();
        let is_let_go = self.refuses_over(Refusal::SystemPod)
            && !is_young(pod, self.terms.starts_at)
            && is_unbudgeted_system_pod(context, pod);
        if is_let_go || (is_skipped && !(may_refuse && found.mark.even_if_skipped)) {
            return None;
        }
        let (effect, opt_out): (_, fn(_) -> _) = match found.mark.effect {
            MarkEffect::Holds if !may_refuse || self.drainer.refuses_over.is_empty() => {
                ("does not evict it, and waits for it to end", OptOut::Waits)
            }
            MarkEffect::Holds | MarkEffect::Refuses if may_refuse => {
                ("leaves the node alone", OptOut::Refuses)
            }
            _ => return None,
        };
        Some(opt_out(Finding::new(
            Reason::PodOptedOut,
            format!("It is marked {found}, so {} {effect}.", self.drainer.title),
            format!(
                "Let it finish, or ask its team to delete it or to take {} off it.",
                found.mark.key
            ),
        )))
    }

    fn is_waived(self, pod: &Pod) -> bool {
        let found = self.mark_of(pod);
        !pod.is_active() || found.is_some_and(|found| found.mark.effect == MarkEffect::Allows)
    }

    /// What it objects to in the pod itself.
    pub(in crate::forecast) fn objections(self, context: &Context, pod: &Pod) -> Vec<Finding> {
        if !self.terms.may_refuse() || self.is_waived(pod) {
            return Vec::new();
        }
        let mut waivers = self.drainer.marks.iter();
        let waiver = waivers.find(|mark| mark.effect == MarkEffect::Allows);
        let or_waive = waiver.and_then(|mark| Some((&mark.key, mark.values.first()?)));
        let or_waive = or_waive.map_or_else(String::new, |(key, value)| {
            format!(", or mark it {key}={value}")
        });
        let refusals = self.drainer.refuses_over.iter();
        refusals
            .filter(|&&over| self.refuses_over(over))
            .filter_map(|&over| {
                let (cause, remedy) = objection(context, self.terms.starts_at, pod, over)?;
                Some(Finding {
                    remedy: format!("{remedy}{or_waive}."),
                    ..self.refusal(over, &cause)
                })
            })
            .collect()
    }

    /// Whether it looks at budgets before it starts.
    pub(in crate::forecast) fn checks_budgets(self) -> bool {
        !self.terms.overrides_pods() && BY_BUDGET.into_iter().any(|over| self.refuses_over(over))
    }

    /// Whether that budget keeps it from starting, or else several together do.
    pub(in crate::forecast) fn objects_to(self, pod: &Pod, budget: Option<&BudgetModel>) -> bool {
        let is_spent = budget.is_some_and(|model| model.initial.allowed <= 0);
        let is_lenient = |model: &BudgetModel| {
            !pod.is_ready() && model.budget.spec.unhealthy_pod_eviction_policy == "AlwaysAllow"
        };
        let objects = |over| match over {
            Refusal::AnySpentBudget => is_spent && pod.is_active(),
            _ if self.is_waived(pod) => false,
            Refusal::SpentBudget => is_spent && !budget.is_some_and(is_lenient),
            _ => budget.is_none_or(|model| model.refuses_now(pod)),
        };
        (BY_BUDGET.into_iter()).any(|over| self.refuses_over(over) && objects(over))
    }

    pub(in crate::forecast) fn objection_to_budget(self) -> Finding {
        self.refusal(Refusal::ClosedBudget, "Its budget allows no disruption now")
    }

    pub(in crate::forecast) fn checks_room(self, way: RoomCheck) -> bool {
        self.drainer.room_check.contains(&way)
    }

    pub(in crate::forecast) fn needs_room_first(self) -> bool {
        self.refuses_over(Refusal::NoRoom)
    }

    /// For a pod whose replacement finds no node.
    pub(in crate::forecast) fn objection_to_no_room(self) -> Finding {
        self.refusal(Refusal::NoRoom, "No other node can take it")
    }
}

/// The cause and the remedy.
fn objection(
    context: &Context,
    now: Time,
    pod: &Pod,
    refusal: Refusal,
) -> Option<(String, &'static str)> {
    const REPLICATED: [&str; 4] = ["ReplicaSet", "ReplicationController", "StatefulSet", "Job"];
    let is_system = || is_unbudgeted_system_pod(context, pod);
    let is_young = || is_young(pod, now);
    let is_gone = |owner: &OwnerRef| {
        owner.known_kind().is_some_and(|kind| {
            let found = context
                .snapshot
                .object(kind, &pod.meta.namespace, &owner.name);
            found.is_none() && context.snapshot.is_complete(kind)
        })
    };
    match (refusal, pod.meta.controller()) {
        (Refusal::BarePod | Refusal::UnreplicatedPod, None) => {
            Some(("It has no controller".to_owned(), "Delete it"))
        }
        (Refusal::UnreplicatedPod, Some(owner)) if !REPLICATED.contains(&owner.kind.as_str()) => {
            let cause = format!("{owner} is not a controller that is known to replace pods");
            Some((cause, "Move it yourself"))
        }
        (Refusal::UnreplicatedPod, Some(owner)) if is_gone(owner) => {
            Some((format!("{owner} no longer exists"), "Delete it"))
        }
        (Refusal::SystemPod, _) if is_system() && is_young() => Some((
            "It is in kube-system, has no budget and is less than an hour old".to_owned(),
            "Give it a PodDisruptionBudget",
        )),
        (Refusal::LocalStorage, _) if !is_system() || is_young() => {
            let volumes = pod.spec.volumes.iter().filter(|v| holds_local_data(pod, v));
            let names = some_of(volumes.map(|volume| &volume.name));
            let cause = format!("It keeps data on the node, in volume {names}");
            (!names.is_empty()).then_some((cause, "If that data may go, delete the pod"))
        }
        _ => None,
    }
}

/// Once such a pod is no longer young, the autoscaler lets it go before it looks at its mark or its
/// volumes.
fn is_unbudgeted_system_pod(context: &Context, pod: &Pod) -> bool {
    pod.meta.namespace == "kube-system" && context.snapshot.budgets_selecting(pod).is_empty()
}

fn is_young(pod: &Pod, now: Time) -> bool {
    let created = pod.meta.creation_timestamp;
    created.is_none_or(|time| now.seconds_since(time) < SYSTEM_POD_SECONDS)
}

fn holds_local_data(pod: &Pod, volume: &Volume) -> bool {
    let on_disk = (volume.empty_dir.as_ref()).is_some_and(|dir| dir.medium != "Memory");
    let waived = (pod.meta.annotations).get(annotation::SAFE_TO_EVICT_VOLUMES);
    (on_disk || volume.host_path.is_some())
        && waived.is_none_or(|names| names.split(',').all(|name| name != volume.name))
}
