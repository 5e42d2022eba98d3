//! Which pods a drainer leaves alone. The order is kubectl's (`pkg/drain/filters.go`).

use super::{
    NodeDrain,
    policy::{MarkEffect, Skip},
};
use crate::api::Reason;
use crate::cluster::{Kind, OwnerRef, Pod, Taint};
use crate::forecast::{context::Context, notes::Notes};

/// The flags without which kubectl refuses to drain.
#[derive(Clone, Copy, Debug, Default)]
pub(in crate::forecast) struct Flags {
    delete_emptydir_data: bool,
    force: bool,
    ignore_daemonsets: bool,
}

impl Flags {
    pub(in crate::forecast) fn sorted(self) -> Vec<String> {
        let all = [
            (self.delete_emptydir_data, "--delete-emptydir-data"),
            (self.force, "--force"),
            (self.ignore_daemonsets, "--ignore-daemonsets"),
        ];
        all.into_iter()
            .filter(|(needed, _)| *needed)
            .map(|(_, flag)| flag.to_owned())
            .collect()
    }

    /// Raises those that the pod calls for.
    pub(in crate::forecast) fn raise(&mut self, pod: &Pod, skipped: Option<Skipped>) {
        if pod.is_finished() {
            return;
        }
        match skipped {
            Some(Skipped::DaemonSetPod) => self.ignore_daemonsets = true,
            Some(Skipped::StaticPod | Skipped::Drainer | Skipped::Workload) => {}
            None => {
                self.force |= pod.meta.controller().is_none_or(is_daemon_set);
                self.delete_emptydir_data |= pod.spec.volumes.iter().any(|v| v.empty_dir.is_some());
            }
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::forecast) enum Skipped {
    DaemonSetPod,
    StaticPod,
    /// It runs the drain.
    Drainer,
    /// It does not belong to the node, and yet runs there until the node goes down.
    Workload,
}

fn is_daemon_set(owner: &OwnerRef) -> bool {
    owner.api_version == "apps/v1" && owner.kind == "DaemonSet"
}

impl NodeDrain<'_> {
    pub(in crate::forecast) fn skips(
        self,
        context: &Context,
        pod: &Pod,
        notes: &mut Notes,
    ) -> Option<Skipped> {
        let title = &self.drainer.title;
        if let Some(owner) = self.daemon_set_of(context, pod, notes) {
            let message =
                format!("{owner} runs a pod on each node, cordoned or not, so {title} leaves it.");
            notes.tell(Reason::DaemonSetPod, message);
            return Some(Skipped::DaemonSetPod);
        }
        if pod.is_static() {
            notes.tell(
                Reason::StaticPod,
                "The kubelet runs it from a file on the node. The API holds only a mirror of it, \
                 so no drain can remove it.",
            );
            return Some(Skipped::StaticPod);
        }
        let may_have_begun = self.drainer.is_kubectl() && self.node.spec.unschedulable;
        if may_have_begun && pod.is_active() && context.rules.runs_drain(pod) {
            notes.add(
                Reason::ControllerRule,
                "It runs this drain, and leaves itself out.",
                "None needed. Leave it out of a drain of your own too, with --pod-selector.",
            );
            return Some(Skipped::Drainer);
        }
        let why = self.why_skipped(pod)?;
        let message = format!(
            "It {why}, so {title} does not evict it. It goes down with the node, whatever its \
                 budget says."
        );
        notes.tell(Reason::DrainerSkips, message);
        Some(Skipped::Workload)
    }

    fn daemon_set_of<'p>(
        self,
        context: &Context,
        pod: &'p Pod,
        notes: &mut Notes,
    ) -> Option<&'p OwnerRef> {
        let skips = |skip| !pod.is_finished() && self.drainer.skips.contains(&skip);
        if skips(Skip::AnyDaemonSet) {
            return (pod.meta.owner_references.iter()).find(|owner| owner.kind == "DaemonSet");
        }
        let owner = pod.meta.controller();
        let is_left = skips(Skip::DaemonSet)
            || skips(Skip::All)
            || (skips(Skip::Tolerant) && self.tolerated_taint(pod).is_some());
        let owner = owner.filter(|owner| is_daemon_set(owner) && is_left)?;
        // kubectl looks the DaemonSet up by name, and does not compare UIDs.
        let snapshot = context.snapshot;
        if (snapshot.object(Kind::DaemonSet, &pod.meta.namespace, &owner.name)).is_some() {
            return Some(owner);
        }
        notes.missed(Kind::DaemonSet);
        (!snapshot.is_complete(Kind::DaemonSet)).then_some(owner)
    }

    pub(in crate::forecast) fn is_expendable(self, pod: &Pod) -> bool {
        self.drainer.skips.contains(&Skip::Expendable)
            && pod.spec.priority.unwrap_or(0) < self.terms.expendable_below
    }

    /// Whether it lets the pod go down with the node without looking for a place for it.
    pub(in crate::forecast) fn needs_no_place(self, pod: &Pod) -> bool {
        let mark = self.mark_of(pod).map(|found| found.mark.effect);
        self.is_expendable(pod) || mark == Some(MarkEffect::Skips)
    }

    /// The key of its taint, if the pod tolerates that.
    fn tolerated_taint(&self, pod: &Pod) -> Option<&str> {
        let key = self.drainer.taints.first()?;
        let taint = Taint {
            key: key.into(),
            ..Taint::CORDON
        };
        pod.spec.tolerates(&taint).then_some(key)
    }

    /// To follow "It".
    fn why_skipped(self, pod: &Pod) -> Option<String> {
        if !pod.is_active() {
            return None;
        }
        let drainer = self.drainer;
        let by_rule = drainer.skips.iter().find_map(|skip| match skip {
            Skip::Bare if pod.is_bare() => Some("has no controller".to_owned()),
            Skip::Expendable if self.is_expendable(pod) => Some(format!(
                "has a priority below {}",
                self.terms.expendable_below
            )),
            Skip::Tolerant => Some(format!("tolerates {}", self.tolerated_taint(pod)?)),
            Skip::All => Some("is on a node that is not drained".to_owned()),
            _ => None,
        });
        by_rule.or_else(|| {
            let found = self.mark_of(pod)?;
            (found.mark.effect == MarkEffect::Skips).then(|| format!("is marked {found}"))
        })
    }
}
