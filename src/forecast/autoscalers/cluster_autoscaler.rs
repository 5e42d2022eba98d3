//! Whether the cluster autoscaler takes a node, and on which terms (`pkg/core/scaledown`).

use super::{
    node_groups::{self, Membership},
    supply::{Denial, NodeRequest},
};
use crate::api::{Finding, Gap, Reason};
use crate::cluster::{AutoscalerConfigMap, AutoscalerFlags, AutoscalerStatus, Kind, Node, Pod};
use crate::forecast::{
    context::Context,
    drainer::{NodeDrain, Refusal, Settings, Stance, Terms},
    notes::Notes,
    resource_requests::{Side, total},
};
use crate::wording::capitalised;

const GPU: &str = "nvidia.com/gpu";

fn flags_seen(context: &Context) -> Option<AutoscalerFlags> {
    *(context.autoscalers.flags).get_or_init(|| AutoscalerFlags::of(context.snapshot))
}

fn flags(context: &Context) -> AutoscalerFlags {
    flags_seen(context).unwrap_or_default()
}

pub(super) fn adjust(context: &Context, terms: &mut Terms) {
    let Some(flags) = flags_seen(context) else {
        return;
    };
    for (applies, refusal) in [
        (flags.skip_nodes_with_system_pods, Refusal::SystemPod),
        (flags.skip_nodes_with_local_storage, Refusal::LocalStorage),
        (
            flags.skip_nodes_with_custom_controller_pods,
            Refusal::UnreplicatedPod,
        ),
    ] {
        if !applies {
            terms.lift(refusal);
        }
    }
    terms.expendable_below = flags.expendable_pods_priority_cutoff;
    terms.max_grace_seconds = Some(flags.max_graceful_termination_sec);
}

pub(super) fn stance(context: &Context, drain: NodeDrain) -> Stance {
    let mut stance = Stance::default();
    let notes = &mut stance.notes;
    let unseen = match flags_seen(context) {
        None => Some("The cluster autoscaler's flags cannot be seen."),
        Some(flags) if flags.has_unseen_value => {
            Some("Some of the cluster autoscaler's flags have values that cannot be seen.")
        }
        Some(_) => None,
    };
    if let Some(message) = unseen {
        notes.missing_evidence.push(Gap {
            kind: format!("Drainer/{}", drain.drainer.name),
            message: message.to_owned(),
            effect: "They are taken to be the defaults.".to_owned(),
            affects_verdict: false,
        });
    }
    if drain.terms.has_started {
        return stance;
    }
    notes.missed(Kind::ConfigMap);
    match keeps_even_if_empty(context, drain.node) {
        Ok(Some(refusal)) => notes.findings.push(refusal),
        Ok(None) => {}
        Err(gap) if context.snapshot.is_complete(Kind::ConfigMap) => {
            notes.missing_evidence.push(gap);
        }
        Err(_) => {}
    }
    if !notes.has(Reason::NodeNotManaged) {
        judge_utilization(context, drain, notes);
    }
    stance
}

/// Why it does nothing at all.
fn is_halted(status: &AutoscalerStatus) -> Option<&'static str> {
    (status.cluster_wide.health.status == "Unhealthy")
        .then_some("the cluster autoscaler has stopped, as too many nodes are unready")
}

/// What keeps the node whatever runs on it. Fails where that cannot be told.
fn keeps_even_if_empty(context: &Context, node: &Node) -> Result<Option<Finding>, Gap> {
    let unknown = |message: String| {
        let effect = "The node is taken to be in a group that may shrink.";
        Gap::new(Kind::ConfigMap, message, effect)
    };
    if !flags(context).scale_down_enabled {
        let message = "The cluster autoscaler runs with --scale-down-enabled=false.";
        return Ok(Some(Finding::of(Reason::ScaleDownOff, message)));
    }
    let Some(config_map) = AutoscalerConfigMap::of(context.snapshot) else {
        let (namespace, name) = (AutoscalerConfigMap::NAMESPACE, AutoscalerConfigMap::NAME);
        return Err(unknown(format!(
            "There is no ConfigMap {namespace}/{name}."
        )));
    };
    if config_map.status().autoscaler_status == "Initializing" {
        let message = "The cluster autoscaler is starting, and has yet to list its node groups.";
        return Err(unknown(message.to_owned()));
    }
    if let Some(why) = is_halted(config_map.status()) {
        let message = format!("No node is removed, because {why}.");
        return Ok(Some(Finding::of(Reason::ScaleDownOff, message)));
    }
    Ok(match node_groups::membership(context, node) {
        Membership::In(group) => {
            let (name, least) = (&group.name, group.health.least());
            let message = format!("Node group {name} is at its minimum size of {least}.");
            (group.health.cloud_provider_target <= least)
                .then(|| Finding::of(Reason::GroupAtMinimum, message))
        }
        Membership::InNone => Some(Finding::of(
            Reason::NodeNotManaged,
            "It is in no node group, so the cluster autoscaler leaves the node alone.",
        )),
        Membership::Unknown => {
            let message = "Nothing shows which node group some of the nodes are in.";
            return Err(unknown(message.to_owned()));
        }
    })
}

/// A node with GPUs is judged by those alone (`pkg/simulator/utilization`).
fn judge_utilization(context: &Context, drain: NodeDrain, notes: &mut Notes) {
    let (flags, allocatable) = (flags(context), &drain.node.status.allocatable);
    let (resources, threshold): (&[&str], _) = match allocatable.amount(GPU).units(GPU) {
        0 => (&["cpu", "memory"], flags.scale_down_utilization_threshold),
        _ => (&[GPU], flags.scale_down_gpu_utilization_threshold),
    };
    let is_ignored = |pod: &Pod| match pod.is_static() {
        true => flags.ignore_mirror_pods_utilization,
        false => flags.ignore_daemonsets_utilization && pod.belongs_to_node(),
    };
    let share = |resource: &str| {
        let (mut used, mut room) = (0.0, allocatable.amount(resource).millis() as f64);
        for pod in context.pods_on(drain.node).filter(|pod| pod.is_active()) {
            let amount = total(&pod.spec, resource, Side::Requests).millis() as f64;
            if is_ignored(pod) {
                room -= amount;
            } else if !drain.is_expendable(pod) {
                used += amount;
            }
        }
        if room > 0.0 { used / room } else { 0.0 }
    };
    let shares = resources
        .iter()
        .map(|&resource| (resource, share(resource)));
    let Some((resource, share)) = shares.max_by(|a, b| a.1.total_cmp(&b.1)) else {
        return;
    };
    let (used, most) = ((100.0 * share).ceil(), 100.0 * threshold);
    let requested = format!("Its pods request {used:.0}% of its {resource}");
    if share > threshold {
        let message = format!(
            "{requested}, and the cluster autoscaler keeps a node that is over {most:.0}%."
        );
        notes.tell(Reason::NodeUtilized, message);
    } else if share == threshold && share > 0.0 {
        let message = format!(
            "{requested}, which is the threshold itself. The cluster autoscaler kept such a node \
             before 1.35."
        );
        let risk = Finding::new(
            Reason::HarmPossible,
            message,
            Reason::NodeUtilized.meaning().advice,
        );
        notes.add_risk(risk.leading_to(Reason::NodeUtilized));
    }
}

pub(super) fn removal_when_empty(context: &Context, node: &Node) -> Option<String> {
    let drainer = (context.rules.drainers).reading(Settings::AutoscalerStatus)?;
    AutoscalerConfigMap::of(context.snapshot).filter(|_| !drainer.is_kept_off(node))?;
    let may_grow = matches!(
        node_groups::membership(context, node),
        Membership::In(group) if group.health.least() < group.health.max_size
    );
    let when = match keeps_even_if_empty(context, node).ok()? {
        None => "",
        Some(kept) if kept.reason == Reason::GroupAtMinimum && may_grow => "If its group grows, ",
        Some(_) => return None,
    };
    Some(capitalised(&format!(
        "{when}the cluster autoscaler deletes the drained node as unneeded, by default after \
         10 min."
    )))
}

/// Why no group grows for the pod.
pub(super) fn adds_nothing(
    context: &Context,
    status: &AutoscalerStatus,
    request: &NodeRequest,
) -> Option<Denial> {
    let flags = flags(context);
    let (most, cutoff) = (flags.max_nodes_total, flags.expendable_pods_priority_cutoff);
    let nodes = context.snapshot.nodes().len() + request.added.len();
    if let Some(why) = is_halted(status) {
        Some(Denial::at_limit(why.to_owned()))
    } else if most > 0 && nodes >= most {
        let why = format!("the cluster is at its maximum of {most} nodes");
        Some(Denial::at_limit(why))
    } else {
        let why = format!("the cluster autoscaler ignores a pod with a priority below {cutoff}");
        (request.spec.priority.unwrap_or(0) < cutoff).then(|| Denial::because(why))
    }
}
