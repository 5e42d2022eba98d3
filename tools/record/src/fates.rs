//! Reads each pod's fate off the cluster as it was before, and as it is at rest afterwards.

use std::collections::{BTreeMap, VecDeque};

use drainsight::api::{Eviction, Fate};
use harness::recording::{Kubectl, ObservedPod, Rows};
use serde_json::Value;

use crate::pod::{self, text};
use crate::stage::{Stage, has_ended};

pub(crate) struct Before {
    pods: Vec<Value>,
    /// The STATUS column of `kubectl get pods`, by namespace and name.
    statuses: BTreeMap<String, String>,
}

impl Before {
    pub(crate) fn read(stage: &Stage) -> Self {
        let table = stage.plane.kubectl(&["get", "pods", "-A", "--no-headers"]);
        let status = |line: &str| {
            let cells: Vec<_> = line.split_whitespace().collect();
            (format!("{}/{}", cells[0], cells[1]), cells[3].to_owned())
        };
        Self {
            pods: stage.pods(),
            statuses: table.lines().map(status).collect(),
        }
    }

    /// A row for each pod on the case's nodes. `eviction_of` is given the pod, and what is left of it.
    pub(crate) fn compare(
        &self,
        stage: &Stage,
        kubectl: Option<Kubectl>,
        eviction_of: impl Fn(&Value, Option<&Value>) -> Option<Eviction>,
    ) -> Rows {
        let (nodes, after) = (&stage.case.nodes, After(stage.dump()));
        let mut leaving: Vec<_> = (self.pods.iter())
            .filter(|pod| pod::is_on(pod, nodes))
            .map(|pod| (eviction_of(pod, after.find(pod::uid(pod))), pod))
            .collect();
        // A pod that waited for its budget went only after an earlier replacement had done well.
        leaving.sort_by_key(|&(eviction, _)| eviction);
        let mut replacements = self.replacements(&after, nodes);
        let mut pods = Vec::new();
        for (eviction, pod) in leaving {
            let group = pod::workload(pod);
            let fate = match eviction {
                Some(Eviction::Skipped) => Some(Fate::Stays),
                _ if pod::is_terminating(pod) => Some(Fate::Leaving),
                _ if pod::is_finished(pod) => Some(Fate::Finished),
                Some(Eviction::Blocked) => None,
                _ if has_third_party_controller(pod) => None,
                _ => match replacements.get_mut(&group).and_then(VecDeque::pop_front) {
                    Some(fate) => fate,
                    None if after.is_still_wanted(pod) => Some(Fate::Stranded),
                    None => Some(Fate::Lost),
                },
            };
            let name = pod::full_name(pod);
            pods.push(ObservedPod {
                status: self.statuses[&name].clone(),
                pod: name,
                group,
                eviction,
                fate,
            });
        }
        pods.sort_by(|a, b| a.pod.cmp(&b.pod));
        Rows::Pods {
            pods,
            scheduler_said: after.pods().filter_map(scheduler_message).collect(),
            kubectl,
        }
    }

    /// Where each workload's new pods are, the best first.
    fn replacements(
        &self,
        after: &After,
        nodes: &[String],
    ) -> BTreeMap<String, VecDeque<Option<Fate>>> {
        let is_new = |new: &&Value| self.pods.iter().all(|old| pod::uid(old) != pod::uid(new));
        let mut fates: BTreeMap<_, VecDeque<_>> = BTreeMap::new();
        for new in after.pods().filter(is_new).filter(|p| pod::is_active(p)) {
            let fate = match pod::node(new) {
                None => Fate::Stranded,
                Some(_) if pod::is_on(new, nodes) => Fate::Returns,
                Some(_) => Fate::Moves,
            };
            let own = fates.entry(pod::workload(new)).or_default();
            own.push_back(Some(fate));
        }
        for (workload, own) in &mut fates {
            let order = [Fate::Moves, Fate::Returns, Fate::Stranded].map(Some);
            let own = own.make_contiguous();
            own.sort_by_key(|fate| order.iter().position(|next| next == fate));
            // With a pod gone from another node too, nothing says which new pod replaces which.
            let went_elsewhere = |old: &Value| {
                pod::workload(old) == *workload
                    && !pod::is_on(old, nodes)
                    && after.find(pod::uid(old)).is_none()
            };
            if own.first() != own.last() && self.pods.iter().any(went_elsewhere) {
                own.fill(None);
            }
        }
        fates
    }
}

struct After(Vec<Value>);

impl After {
    fn find(&self, uid: &str) -> Option<&Value> {
        self.0.iter().find(|object| pod::uid(object) == uid)
    }

    fn pods(&self) -> impl Iterator<Item = &Value> {
        self.0.iter().filter(|object| object["kind"] == "Pod")
    }

    /// Whether the controller of a pod that has no replacement would like one.
    fn is_still_wanted(&self, pod: &Value) -> bool {
        let owner = pod::controller(pod).and_then(|owner| self.find(text(&owner["uid"])));
        let Some(owner) = owner.filter(|owner| !pod::is_terminating(owner)) else {
            return false;
        };
        if owner["kind"] == "Job" {
            return !has_ended(owner) && owner["status"]["failedIndexes"].as_str() <= Some("");
        }
        // A pod on a failed node may never be deleted, and then still counts as a replica.
        let is_there = self.find(pod::uid(pod)).is_some_and(pod::is_active);
        let is_sibling = |other: &&Value| pod::controller(other) == pod::controller(pod);
        let siblings = self.pods().filter(is_sibling).filter(|p| pod::is_active(p));
        is_there || Some(siblings.count() as u64) < owner["spec"]["replicas"].as_u64()
    }
}

/// No such controller runs here, so what it would do cannot be seen.
fn has_third_party_controller(pod: &Value) -> bool {
    pod::controller(pod).is_some_and(|owner| {
        owner["kind"] == "Pod"
            || !["v1", "apps/v1", "batch/v1"].contains(&text(&owner["apiVersion"]))
    })
}

fn scheduler_message(pod: &Value) -> Option<String> {
    let message = text(&pod::condition_with(pod, "Unschedulable")?["message"]);
    Some(format!("{}: {message}", pod::full_name(pod)))
}
