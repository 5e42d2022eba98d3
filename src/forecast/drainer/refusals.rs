//! What keeps a drainer from starting on a node, or from evicting a pod once it has.

use super::{
    NodeDrain,
    policy::{MarkEffect, Marked, Refusal},
};
use crate::api::{Finding, Reason};
use crate::cluster::{Pod, Volume, annotation};
use crate::forecast::context::Context;
use crate::wording::some_of;

/// The cluster autoscaler's `--blocking-system-pod-distruption-timeout`.
const SYSTEM_POD_SECONDS: i64 = 3600;

impl NodeDrain<'_> {
    fn refuses_over(self, refusal: Refusal) -> bool {
        !self.has_started && self.drainer.refuses_over.contains(&refusal)
    }

    fn refusal(self, over: Refusal, cause: &str) -> Finding {
        let message = format!("{cause}, so {} does not start.", self.drainer.title);
        let reason = match over {
            Refusal::BarePod | Refusal::UnreplicatedPod => Reason::UnreplicatedPod,
            Refusal::SystemPod => Reason::SystemPod,
            Refusal::LocalStorage => Reason::LocalStorage,
            Refusal::ClosedBudget => Reason::DrainerRefuses,
            Refusal::NoRoom => Reason::NoRoom,
        };
        Finding::of(reason, message)
    }

    /// The Node's own opt-out.
    pub(in crate::forecast) fn node_opt_out(self, context: &Context) -> Option<Finding> {
        let found = (self.drainer).mark_on(context, Marked::Node, &self.node.meta)?;
        let title = &self.drainer.title;
        let message = format!("The Node is marked {found}, so {title} leaves it alone.");
        let remedy = format!("If it may go, take {} off the Node.", found.mark.key);
        (!self.has_started).then(|| Finding::new(Reason::NodeOptedOut, message, remedy))
    }

    /// The pod's opt-out, if it is in force.
    pub(in crate::forecast) fn pod_opt_out(
        self,
        context: &Context,
        pod: &Pod,
        is_skipped: bool,
    ) -> Option<Finding> {
        let found = self.drainer.mark_on(context, Marked::Pod, &pod.meta)?;
        if !pod.is_active() || (is_skipped && (self.has_started || !found.mark.even_if_skipped)) {
            return None;
        }
        let effect = match found.mark.effect {
            MarkEffect::Holds if self.has_started || self.drainer.refuses_over.is_empty() => {
                "does not evict it, and waits for it to end"
            }
            MarkEffect::Holds | MarkEffect::Refuses if !self.has_started => "leaves the node alone",
            _ => return None,
        };
        Some(Finding::new(
            Reason::PodOptedOut,
            format!("It is marked {found}, so {} {effect}.", self.drainer.title),
            format!(
                "Let it finish, or ask its team to delete it or to take {} off it.",
                found.mark.key
            ),
        ))
    }

    fn is_waived(self, context: &Context, pod: &Pod) -> bool {
        let found = self.drainer.mark_on(context, Marked::Pod, &pod.meta);
        !pod.is_active() || found.is_some_and(|found| found.mark.effect == MarkEffect::Allows)
    }

    /// What it objects to in the pod itself.
    pub(in crate::forecast) fn objections(self, context: &Context, pod: &Pod) -> Vec<Finding> {
        if self.has_started || self.is_waived(context, pod) {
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
            .filter_map(|&over| {
                let (cause, remedy) = objection(context, pod, over)?;
                Some(Finding {
                    remedy: format!("{remedy}{or_waive}."),
                    ..self.refusal(over, &cause)
                })
            })
            .collect()
    }

    /// For a pod whose budget allows nothing now.
    pub(in crate::forecast) fn objection_to_closed_budget(
        self,
        context: &Context,
        pod: &Pod,
    ) -> Option<Finding> {
        (self.refuses_over(Refusal::ClosedBudget) && !self.is_waived(context, pod))
            .then(|| self.refusal(Refusal::ClosedBudget, "Its budget allows no disruption now"))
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
fn objection(context: &Context, pod: &Pod, refusal: Refusal) -> Option<(String, &'static str)> {
    const REPLICATED: [&str; 4] = ["ReplicaSet", "ReplicationController", "StatefulSet", "Job"];
    // The autoscaler calls an older one drainable before it looks at its volumes.
    let is_system =
        || pod.meta.namespace == "kube-system" && context.budgets_selecting(pod).is_empty();
    let is_young = || {
        let created = pod.meta.creation_timestamp;
        created.is_none_or(|time| context.now.seconds_since(time) < SYSTEM_POD_SECONDS)
    };
    match (refusal, pod.meta.controller()) {
        (Refusal::BarePod | Refusal::UnreplicatedPod, None) => {
            Some(("It has no controller".to_owned(), "Delete it"))
        }
        (Refusal::UnreplicatedPod, Some(owner)) if !REPLICATED.contains(&owner.kind.as_str()) => {
            let cause = format!("{owner} is not a controller that is known to replace pods");
            Some((cause, "Move it yourself"))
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

fn holds_local_data(pod: &Pod, volume: &Volume) -> bool {
    let on_disk = (volume.empty_dir.as_ref()).is_some_and(|dir| dir.medium != "Memory");
    let waived = (pod.meta.annotations).get(annotation::SAFE_TO_EVICT_VOLUMES);
    (on_disk || volume.host_path.is_some())
        && waived.is_none_or(|names| names.split(',').all(|name| name != volume.name))
}
