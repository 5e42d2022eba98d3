//! kubectl drain's filters, in kubectl's order (`pkg/drain/filters.go`).

use crate::api::Reason;
use crate::cluster::{Coverage, Kind, Pod};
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
}

/// Whether kubectl leaves the pod alone. Raises the flags that the pod calls for.
pub(in crate::forecast) fn skips(
    context: &Context,
    pod: &Pod,
    flags: &mut Flags,
    notes: &mut Notes,
) -> bool {
    let unfinished = !pod.is_finished();
    let controller = pod.meta.controller();
    // kubectl looks the DaemonSet up by name, and does not compare UIDs.
    if let Some(owner) =
        controller.filter(|o| unfinished && o.api_version == "apps/v1" && o.kind == "DaemonSet")
    {
        let found = context
            .snapshot
            .object(Kind::DaemonSet, &pod.meta.namespace, &owner.name)
            .is_some();
        if !found {
            notes.missed(Kind::DaemonSet);
        }
        if found || *context.snapshot.coverage(Kind::DaemonSet) != Coverage::Complete {
            flags.ignore_daemonsets = true;
            notes.add(
                Reason::DaemonSetPod,
                format!("{owner} runs a pod on each node, cordoned or not, so kubectl leaves it."),
                "None needed: it runs until the node goes down.",
            );
            return true;
        }
        flags.force = true;
    }
    if pod.is_static() {
        notes.add(
            Reason::StaticPod,
            "The kubelet runs it from a file on the node. The API holds only a mirror of it, so \
             no drain can remove it.",
            "None needed: it runs until the node goes down. To stop it sooner, move its file out \
             of the kubelet's staticPodPath.",
        );
        return true;
    }
    flags.delete_emptydir_data |=
        unfinished && pod.spec.volumes.iter().any(|v| v.empty_dir.is_some());
    flags.force |= unfinished && controller.is_none();
    false
}
