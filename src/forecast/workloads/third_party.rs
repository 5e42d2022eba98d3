//! Controllers that are not modelled here: a rule says what they do, or nothing does.

use std::rc::Rc;

use super::{
    cache::WorkloadContext,
    design::Design,
    workload::{Manner, Plan, Prospect, Replacement, SAVE_IT, Succession, Trigger, Workload},
};
use crate::api::{Confidence, Fate, Reason};
use crate::cluster::{OwnerRef, Pod};
use crate::forecast::{notes::Notes, rules::AfterEviction, world::owner_key};

/// The groups that Kubernetes itself serves. Many custom groups also end in `k8s.io`.
const BUILT_IN_GROUPS: [&str; 22] = [
    "",
    "apps",
    "autoscaling",
    "batch",
    "extensions",
    "policy",
    "admissionregistration.k8s.io",
    "apiextensions.k8s.io",
    "apiregistration.k8s.io",
    "authentication.k8s.io",
    "authorization.k8s.io",
    "certificates.k8s.io",
    "coordination.k8s.io",
    "discovery.k8s.io",
    "events.k8s.io",
    "flowcontrol.apiserver.k8s.io",
    "networking.k8s.io",
    "node.k8s.io",
    "rbac.authorization.k8s.io",
    "resource.k8s.io",
    "scheduling.k8s.io",
    "storage.k8s.io",
];

pub(super) fn plan<'a>(
    world: &WorkloadContext<'a>,
    pod: &'a Pod,
    owner: &'a OwnerRef,
    notes: &mut Notes,
) -> Plan<'a> {
    let Some((rule, after)) = world
        .rules
        .for_owner(owner)
        .and_then(|rule| Some((rule, rule.after_eviction?)))
    else {
        return without_rule(world, pod, owner, notes);
    };
    let (effect, remedy) = match after {
        AfterEviction::Recreated | AfterEviction::Restarted => ("recreates it", "None needed."),
        AfterEviction::Migrated => ("moves its work to a new pod", "None needed."),
        AfterEviction::Returns => (
            "recreates it on the same node",
            "Expect it to restart in place.",
        ),
        AfterEviction::Stays => (
            "keeps it for this node alone",
            "None needed: it comes back with the node.",
        ),
        AfterEviction::Lost => ("does not replace it", "Let its work finish first."),
    };
    notes.doubtful |= rule.confidence != Some(Confidence::Certain);
    notes.say(
        Reason::ControllerRule,
        rule.annotate(format!("{owner} {effect}.")),
        rule.remedy.as_deref().unwrap_or(remedy),
    );
    let manner = match after {
        AfterEviction::Lost => return Plan::settled(Fate::Lost),
        AfterEviction::Stays => return Plan::settled(Fate::Stays),
        AfterEviction::Recreated => Manner::Replicas,
        AfterEviction::Restarted => Manner::Restarts,
        AfterEviction::Migrated | AfterEviction::Returns => Manner::Other,
    };
    let namespace = pod.meta.namespace.as_str();
    let identity = (namespace, owner.api_version.as_str(), &owner.uid);
    let workload = world.foreign_workloads.get_or(identity, || {
        let members = world.pods_owned_by(namespace, &owner.uid);
        let members = members.filter(|&id| world.pod(id).is_active()).collect();
        Rc::new(Workload::new(owner_key(&pod.meta, owner), members, manner))
    });
    let design = Rc::new(Design::copy_of(
        world,
        &world.nodes,
        pod,
        after == AfterEviction::Returns,
    ));
    let trigger = if after == AfterEviction::Migrated {
        Trigger::Terminating
    } else {
        Trigger::Gone
    };
    let replacement = Replacement::new(design, trigger, workload.prospect(world, pod));
    Plan::replaced(workload, replacement, notes)
}

fn without_rule<'a>(
    world: &WorkloadContext<'a>,
    pod: &'a Pod,
    owner: &'a OwnerRef,
    notes: &mut Notes,
) -> Plan<'a> {
    if BUILT_IN_GROUPS.contains(&owner.group()) {
        notes.say(
            Reason::OwnerMakesNoPods,
            format!(
                "Its controller is {owner}, a kind that makes no pods, so nothing recreates it."
            ),
            SAVE_IT,
        );
        return Plan::settled(Fate::Lost);
    }
    notes.doubt(
        Reason::UnknownController,
        format!("No rule says what {owner} ({}) does with an evicted pod. Having an owner is no proof of surviving.", owner.group()),
        "Look it up in that operator's documentation, and add a rule with --rules or the chart's rules value.",
    );
    unknown(world, pod, owner)
}

/// Nothing is known of the pod's controller, which may well make a like pod.
pub(super) fn unknown<'a>(
    world: &WorkloadContext<'a>,
    pod: &'a Pod,
    owner: &'a OwnerRef,
) -> Plan<'a> {
    let workload = Workload::new(owner_key(&pod.meta, owner), Vec::new(), Manner::Other);
    let copy = Replacement::new(
        Rc::new(Design::copy_of(world, &world.nodes, pod, false)),
        Trigger::Terminating,
        Prospect::Ready,
    );
    Plan {
        workload: Some(Rc::new(workload)),
        succession: Succession::Unknown(copy),
    }
}
