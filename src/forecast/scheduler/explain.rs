//! Why no node takes a pod: each cause with its numbers, then the nodes counted by reason.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    attempt::{Attempt, Filter},
    devices, host_ports, node_affinity,
    site::Site,
    storage_capacity, taints, unmodelled, volume_limits, volume_restrictions,
};
use crate::api::{Finding, Reason};
use crate::cluster::{NodeId, Quantity};
use crate::forecast::notes::Notes;
use crate::wording::{counted, some_of};

/// With `thorough` off only a few nodes are asked: enough to name a cause, but not to count.
pub(in crate::forecast) fn unschedulable(attempt: &Attempt, thorough: bool) -> Notes {
    let mut notes = Notes::default();
    let cache = attempt.cache;
    if !attempt.feasible(0, 1).is_empty() {
        notes.doubt(
            Reason::SchedulerRetriesLate,
            "The replacement is first turned away by pod affinity rules, over a pod that is itself \
             on the move. The scheduler does not notice when that has moved, and tries again only \
             after 5 minutes.",
        );
        return notes;
    }
    let open = attempt.schedulable_nodes();
    let open = &open[..open.len().min(if thorough { usize::MAX } else { 16 })];
    let mut rejected: BTreeMap<Filter, Vec<NodeId>> = BTreeMap::new();
    for &node in open {
        if let Some(filter) = attempt.first_failure(node) {
            rejected.entry(filter).or_default().push(node);
        }
    }
    let new_node = &new_node(attempt, thorough);
    for (filter, nearest) in nearest_misses(attempt, open) {
        let nodes = match open.iter().all(|&node| !attempt.passes(filter, node)) {
            true => open,
            false => rejected.get(&filter).unwrap_or(&nearest),
        };
        let cause = Cause {
            attempt,
            nodes,
            of: thorough.then_some(open.len()),
            new_node,
        };
        match filter {
            Filter::Resources => notes.findings.extend(cause.resources()),
            _ => notes.findings.extend(cause.finding(filter)),
        }
    }
    let total = cache.node_ids().len();
    let message = if thorough {
        let counts = tally(attempt, &rejected, total - open.len());
        format!("0/{total} nodes are available: {counts}.")
    } else {
        Reason::Unschedulable.meaning().summary.to_owned()
    };
    let remedy = match open.is_empty() {
        true => "Add or uncordon another node before draining.",
        false => {
            "Clear one of the causes above on one node, or expect the pod to stay Pending until \
             the drained node is back."
        }
    };
    notes.add(Reason::Unschedulable, message, remedy);
    unmodelled::explain_unseen_nodes(&cache.context, &cache.nodes, attempt.pod, &mut notes);
    notes
}

/// `a node`, with its zone if the pod's volumes or affinity allow only some.
fn new_node(attempt: &Attempt, thorough: bool) -> String {
    let ties = [
        Filter::VolumeAffinity,
        Filter::VolumeZone,
        Filter::NodeAffinity,
    ];
    let is_tie = |filter: &&Filter| thorough && ties.contains(filter);
    let ties = Vec::from_iter(attempt.filters.iter().filter(is_tie));
    let (mut all, mut allowed) = (BTreeSet::new(), BTreeSet::new());
    for node in attempt.cache.node_ids().filter(|_| !ties.is_empty()) {
        let zone = attempt.cache.node(node).zone();
        all.extend(zone);
        allowed.extend(zone.filter(|_| ties.iter().all(|&&tie| attempt.passes(tie, node))));
    }
    match Vec::from_iter(allowed.iter().map(|zone| zone.as_str())) {
        zones if zones.is_empty() || zones.len() == all.len() => "a node".to_owned(),
        zones => format!("a node in {}", zones.join(" or ")),
    }
}

/// What turns away the nodes that fail the fewest filters. Clearing any other cause, such as a taint
/// on nodes that the pod could never use, would change nothing.
fn nearest_misses(attempt: &Attempt, open: &[NodeId]) -> BTreeMap<Filter, Vec<NodeId>> {
    let (mut fewest, mut misses) = (usize::MAX, BTreeMap::<_, Vec<_>>::new());
    // Kubernetes' own taints pass. Any other keeps the node for other pods.
    let is_reserved = |&node: &NodeId| {
        taints::untolerated(attempt.pod.spec(), attempt.cache.node(node))
            .is_some_and(|taint| !taint.key.starts_with("node.kubernetes.io/"))
    };
    let are_all_reserved = open.iter().all(is_reserved);
    for &node in (open.iter()).filter(|node| are_all_reserved || !is_reserved(node)) {
        let failed = (attempt.filters.iter()).filter(|&&filter| !attempt.passes(filter, node));
        let failed = Vec::from_iter(failed.take(fewest.saturating_add(1)));
        if failed.len() < fewest {
            fewest = failed.len();
            misses.clear();
        }
        if failed.len() == fewest {
            (failed.iter()).for_each(|&&filter| misses.entry(filter).or_default().push(node));
        }
    }
    misses
}

/// In the scheduler's own words, so that it can be compared with a FailedScheduling event.
fn tally(attempt: &Attempt, rejected: &BTreeMap<Filter, Vec<NodeId>>, cordoned: usize) -> String {
    let mut counts = vec![(cordoned, "node(s) were unschedulable".to_owned())];
    for (filter, nodes) in rejected {
        let label = match filter {
            Filter::Resources => {
                for amount in attempt.pod.pod_info.amounts.iter() {
                    let lacks =
                        |&&node: &&NodeId| amount.units > attempt.cache.free(amount.column, node);
                    let label = match amount.resource.as_str() {
                        "pods" => "Too many pods".to_owned(),
                        resource => format!("Insufficient {resource}"),
                    };
                    counts.push((nodes.iter().filter(lacks).count(), label));
                }
                continue;
            }
            Filter::AllocatedClaims => {
                counts.push((
                    nodes.len(),
                    "resourceclaim not available on the node".to_owned(),
                ));
                continue;
            }
            Filter::Devices => {
                counts.push((nodes.len(), "cannot allocate all claims".to_owned()));
                continue;
            }
            Filter::Cordon => "were unschedulable",
            Filter::Taints => "had an untolerated taint",
            Filter::NodeAffinity => "didn't match Pod's node affinity/selector",
            Filter::HostPorts => "didn't have free ports for the requested pod ports",
            Filter::VolumeConflict => "had a volume conflict",
            Filter::VolumeDriver => "did not have the CSI driver installed",
            Filter::StorageCapacity => "did not have enough free storage",
            Filter::AttachLimit => "exceed max volume count",
            Filter::VolumeAffinity => "didn't match PersistentVolume's node affinity",
            Filter::VolumeBinding => "didn't find available persistent volumes to bind",
            Filter::VolumeZone => "had no available volume zone",
            Filter::TopologySpread => "didn't match pod topology spread constraints",
            Filter::PodAffinity => "didn't match pod affinity rules",
            Filter::PodAntiAffinity => "didn't match pod anti-affinity rules",
        };
        counts.push((nodes.len(), format!("node(s) {label}")));
    }
    counts.retain(|(count, _)| *count > 0);
    let mut parts = Vec::from_iter(counts.iter().map(|(count, why)| format!("{count} {why}")));
    parts.sort();
    parts.join(", ")
}

/// The nodes that one filter turns away, out of all that are not cordoned.
struct Cause<'c, 'l, 'a> {
    attempt: &'c Attempt<'l, 'a>,
    nodes: &'c [NodeId],
    /// How many are not cordoned. `None` where only some of them were asked.
    of: Option<usize>,
    new_node: &'c str,
}

impl Cause<'_, '_, '_> {
    fn share(&self, count: usize) -> String {
        match (count, self.of) {
            (_, None) => "the other nodes".to_owned(),
            (1, Some(1)) => "the only other node".to_owned(),
            (count, Some(of)) if count == of => format!("all {of} other nodes"),
            (count, Some(of)) => format!("{count} of the {of} other nodes"),
        }
    }

    fn finding(&self, filter: Filter) -> Option<Finding> {
        let (attempt, first) = (self.attempt, *self.nodes.first()?);
        let (cache, pod, node) = (attempt.cache, attempt.pod, attempt.cache.node(first));
        // Without a remedy of its own, a cause has the advice of the table of reasons.
        let (mut remedy, new_node) = (None, self.new_node);
        let (reason, cause) = match filter {
            Filter::Cordon | Filter::Resources => return None,
            Filter::Taints => {
                let untolerated =
                    |&node: &NodeId| taints::untolerated(pod.spec(), cache.node(node));
                let mut taints = Vec::from_iter(self.nodes.iter().filter_map(untolerated));
                taints.sort_by_key(|taint| &taint.key);
                taints.dedup_by_key(|taint| &taint.key);
                let taints = some_of(taints);
                let cause = format!("The replacement does not tolerate taint {taints}");
                remedy = Some(format!(
                    "Add {new_node} without the taint. Tolerate one only if its nodes are meant \
                     for this pod."
                ));
                (Reason::UntoleratedTaint, cause)
            }
            Filter::NodeAffinity => {
                let needs = node_affinity::describe(pod.spec());
                (
                    Reason::NodeAffinity,
                    format!("The replacement needs {needs}"),
                )
            }
            Filter::HostPorts => {
                let (port, holder) = host_ports::conflict(cache, &pod.pod_info.host_ports, first)?;
                let port = format!("{}/{}", port.host_port, host_ports::protocol(port));
                let holder = cache.describe(holder);
                let cause = format!("Host port {port} is taken, by {holder} for one");
                remedy = Some(format!(
                    "Add {new_node}, or run fewer replicas than there are nodes."
                ));
                (Reason::HostPortConflict, cause)
            }
            Filter::VolumeConflict => {
                let disk_holder = || volume_restrictions::disk_holder(cache, pod, first);
                let holder = cache.describe(attempt.claim_holder.or_else(disk_holder)?);
                let cause = format!("A volume that cannot be shared is held by {holder}");
                (Reason::VolumeConflict, cause)
            }
            Filter::VolumeDriver => {
                let driver = volume_limits::missing_driver(cache, pod, &node.meta.name)?;
                let cause = format!(
                    "The replacement's volume needs CSI driver {driver}, which keeps pods off \
                     nodes where it is not installed"
                );
                remedy = Some(format!(
                    "Run driver {driver} on another node before draining."
                ));
                (Reason::VolumeDriverMissing, cause)
            }
            Filter::StorageCapacity => {
                let (cause, own) = self.storage()?;
                remedy = Some(own);
                (Reason::InsufficientStorage, cause)
            }
            Filter::AllocatedClaims => {
                let (cause, own) = devices::explain_allocated_elsewhere(&attempt.devices, first)?;
                remedy = Some(own);
                (Reason::DeviceClaimAllocated, cause)
            }
            Filter::Devices => {
                let nodes = (self.nodes, self.of.is_some());
                let (reason, cause, own) =
                    devices::explain_shortage(&attempt.devices, nodes, new_node)?;
                remedy = Some(own);
                (reason, cause)
            }
            Filter::AttachLimit => {
                let (driver, limit) = volume_limits::exceeded(cache, pod, first)?;
                let limit = counted(limit, "volume");
                let cause =
                    format!("Driver {driver} is at its limit of {limit} attached to a node");
                remedy = Some(format!("Add {new_node}, or move pods that have volumes."));
                (Reason::VolumeAttachLimit, cause)
            }
            Filter::VolumeAffinity => {
                let volume = pod.volumes.out_of_reach(node)?;
                let (name, labels) = (&volume.meta.name, pod.volumes.required_on(volume, node)?);
                let cause = format!("Volume {name} can be reached only from nodes with {labels}");
                (Reason::VolumeNodeAffinity, cause)
            }
            Filter::VolumeBinding => {
                let taken = &cache.changes.volumes_taken;
                let claim = &pod.volumes.volumes_to_bind(node, taken).err()?.name;
                let cause = format!(
                    "Claim {claim} finds no free volume that suits it, and none can be provisioned"
                );
                (Reason::NoVolumeToBind, cause)
            }
            Filter::VolumeZone => {
                let (volume, zone) = pod.volumes.in_other_zone(node)?;
                let cause = format!("Volume {} is in {zone}", volume.meta.name);
                remedy = Some(format!("Add a node in {zone}, or move the data."));
                (Reason::VolumeZone, cause)
            }
            Filter::TopologySpread => {
                let (cause, own) = self.spread(first)?;
                remedy = Some(own);
                (Reason::TopologySpread, cause)
            }
            Filter::PodAffinity => {
                let terms = pod.spec().affinity_terms().iter().map(|term| {
                    let selector = term.label_selector.as_deref();
                    let selector = selector.map_or("no labels".to_owned(), ToString::to_string);
                    format!("{} as a pod with {selector}", term.topology_key)
                });
                let cause = format!("The replacement must have the same {}", some_of(terms));
                (Reason::PodAffinity, cause)
            }
            Filter::PodAntiAffinity => {
                let (key, conflict) = attempt.affinity.anti_affinity_conflict(first)?;
                let other = cache.describe(conflict.pod);
                let cause = match conflict.is_their_term {
                    true => format!(
                        "The replacement may not share a {key} with pods such as {other}, whose \
                         anti-affinity selects it"
                    ),
                    false => format!(
                        "Its anti-affinity forbids sharing a {key} with pods such as {other}"
                    ),
                };
                remedy = Some(format!(
                    "Add {new_node} with a {key} of its own, or make the anti-affinity preferred."
                ));
                (Reason::PodAntiAffinity, cause)
            }
        };
        let message = match self.of {
            Some(_) => format!("{cause}; that rules out {}.", self.share(self.nodes.len())),
            None => format!("{cause}."),
        };
        let remedy = remedy.as_deref().unwrap_or(reason.meaning().advice);
        Some(Finding::new(reason, message, remedy))
    }

    /// The cause and the remedy.
    fn storage(&self) -> Option<(String, String)> {
        let (cache, pod) = (self.attempt.cache, self.attempt.pod);
        let shortages = self.nodes.iter().filter_map(|&node| {
            storage_capacity::provision(cache, pod, &Site::existing(cache.node(node))).err()
        });
        let least = shortages.min_by_key(|it| it.size - it.largest)?;
        let (claim, class) = (least.claim, least.class);
        let [size, largest] = [least.size, least.largest].map(|it| it.display("storage"));
        let mut cause = format!(
            "The replacement needs a new volume of {size} for {claim} from StorageClass {class}"
        );
        if self.of.is_some() {
            cause += &format!(", and the most that there is room for is {largest}");
        }
        let remedy = format!(
            "Add {}, free storage of class {class}, or ask for a smaller volume.",
            self.new_node
        );
        Some((cause, remedy))
    }

    /// The cause and the remedy.
    fn spread(&self, node: NodeId) -> Option<(String, String)> {
        let cache = self.attempt.cache;
        let skew = self.attempt.skews.iter().find(|skew| !skew.allows(node))?;
        let (key, most) = (&skew.constraint.topology_key, skew.constraint.max_skew);
        let emptied = skew
            .emptied_node(cache)
            .and_then(|node| cache.node(node).meta.labels.get(key));
        Some(match emptied {
            _ if !cache.node(node).meta.labels.has(key) => (
                format!("The replacement is spread over label {key}, which nodes lack"),
                format!("Label the nodes with {key}."),
            ),
            Some(domain) => (
                format!(
                    "The replacement is spread over {key} with maxSkew {most}, and {domain} still \
                     counts while it is cordoned"
                ),
                format!(
                    "Set nodeTaintsPolicy: Honor on the constraint, raise maxSkew, or add room in \
                     {domain}."
                ),
            ),
            None => (
                format!("The replacement is spread over {key} with maxSkew {most}"),
                "Add room where the fewest of its pods are, or use whenUnsatisfiable: \
                 ScheduleAnyway."
                    .to_owned(),
            ),
        })
    }

    fn resources(&self) -> Vec<Finding> {
        let (cache, pod_info) = (self.attempt.cache, &self.attempt.pod.pod_info);
        let findings = pod_info.amounts.iter().filter_map(|amount| {
            let free = self
                .nodes
                .iter()
                .map(|&node| cache.free(amount.column, node));
            let free = Vec::from_iter(free.filter(|&free| amount.units > free));
            let (most, share) = (*free.iter().max()?.max(&0), self.share(free.len()));
            let (resource, new_node) = (amount.resource.as_str(), self.new_node);
            if resource == "pods" {
                let message = format!("No further pod is allowed on {share}.");
                let remedy = format!("Add {new_node}, or raise the kubelet's maxPods.");
                return Some(Finding::new(Reason::TooManyPods, message, remedy));
            }
            let [needed, most] = [amount.units, most]
                .map(|units| Quantity::from_units(units, resource).display(resource));
            let name = if resource == "cpu" { "CPU" } else { resource };
            let message = match Some(free.len()) == self.of {
                true => format!(
                    "The replacement needs {needed} {name}; the most that any other node has free \
                     is {most}."
                ),
                false => format!(
                    "The replacement needs {needed} {name}; on {share} at most {most} is free."
                ),
            };
            let remedy = format!("Add {new_node}, free {name} elsewhere, or lower the request.");
            Some(Finding::new(Reason::InsufficientResources, message, remedy))
        });
        findings.collect()
    }
}
