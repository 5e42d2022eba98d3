//! Puts each request of a drain to the policies, and tells what their objections mean.

use super::{Ground, Objection, objections};
use crate::api::{Finding, Reason};
use crate::cluster::{Kind, Node, Pod};
use crate::forecast::admission::call::{ApiCall, Call};
use crate::forecast::{context::Context, notes::Notes};

/// What a refusal of that request is, what is refused, and what comes of it.
fn meaning(call: Call) -> (Reason, &'static str, &'static str) {
    match call {
        Call::Cordon => (
            Reason::CordonRefused,
            "the cordon",
            " kubectl evicts all the same and exits 0, and other drainers do not go on.",
        ),
        Call::Evict => (Reason::PolicyRefusesEviction, "the eviction", ""),
        Call::Delete => (
            Reason::PolicyRefusesDeletion,
            "the kubelet's last DELETE",
            " The pod stays Terminating.",
        ),
        Call::RemoveFinalizer => (
            Reason::PolicyRefusesDeletion,
            "the update that takes the Job's finalizer off",
            " The pod stays Terminating.",
        ),
        Call::Bind => (
            Reason::PolicyRefusesReplacement,
            "the replacement's binding",
            " The replacement stays Pending.",
        ),
        Call::CreateClaim => (
            Reason::PolicyRefusesReplacement,
            "the replacement's new claim",
            "",
        ),
        _ => (Reason::PolicyRefusesReplacement, "the replacement", ""),
    }
}

/// The finding of the first refusal. Without one, each possible refusal goes into the notes.
pub(in crate::forecast) fn refusal(
    context: &Context,
    call: &ApiCall,
    notes: &mut Notes,
) -> Option<Finding> {
    if !context.has_admission_expressions() {
        return None;
    }
    tell(call.call, objections(context, call).iter(), notes)
}

/// As [`refusal`]. Once the pod `has_passed` a dry run, which was made as the user, only the policies
/// that go by the user are left.
pub(in crate::forecast) fn of_creation(
    context: &Context,
    call: &ApiCall,
    has_passed: bool,
    notes: &mut Notes,
) -> Option<Finding> {
    let all = objections(context, call);
    tell(
        call.call,
        all.iter().filter(|it| !has_passed || it.goes_by_user),
        notes,
    )
}

pub(in crate::forecast) fn dry_run_would_settle(context: &Context, call: &ApiCall) -> bool {
    let is_open = |it: &Objection| !it.goes_by_user && !matches!(it.ground, Ground::Refuses(_));
    objections(context, call).iter().any(is_open)
}

fn tell<'o>(
    call: Call,
    objections: impl Iterator<Item = &'o Objection>,
    notes: &mut Notes,
) -> Option<Finding> {
    let (reason, what, effect) = meaning(call);
    let mut doubts = Vec::new();
    for Objection {
        by, ground, remedy, ..
    } in objections
    {
        let finding = |reason, message: String| match remedy {
            Some(remedy) => Finding::new(reason, message, remedy),
            None => Finding::of(reason, message),
        };
        let doubt = match ground {
            Ground::Refuses(words) => {
                return Some(finding(
                    reason,
                    format!("{by} refuses {what}: {words}.{effect}"),
                ));
            }
            Ground::ProbablyRefuses(words, doubt) => {
                notes.uncertain = true;
                let message = format!("{by} refuses {what}: {words}. {doubt}");
                return Some(finding(reason, message));
            }
            Ground::Unknown(why) => format!("{by} may refuse {what}: {why}."),
            Ground::Mutates => format!("{by} may change {what}, in a way that is not modelled."),
        };
        doubts.push(finding(Reason::PolicyNotEvaluated, doubt).leading_to(reason));
    }
    for doubt in doubts {
        notes.add_risk(doubt);
    }
    None
}

/// Whether a policy keeps an evicted pod from going. The notes then say which.
pub(in crate::forecast) fn keeps_terminating(
    context: &Context,
    pod: &Pod,
    notes: &mut Notes,
) -> bool {
    let is_tracked =
        pod.meta.controller_kind() == Some(Kind::Job) && !pod.meta.finalizers.is_empty();
    let calls = [
        (Call::Delete, !pod.is_finished()),
        (Call::RemoveFinalizer, is_tracked),
    ];
    let mut calls = calls.into_iter().filter(|(_, is_made)| *is_made);
    let found = calls.find_map(|(call, _)| refusal(context, &ApiCall::about_pod(call, pod), notes));
    let is_kept = found.is_some();
    notes.findings.extend(found);
    is_kept
}

/// Little is kept of a Node, and a refused cordon shows at once, so only a sure refusal is told.
pub(in crate::forecast) fn refused_cordon(context: &Context, node: &Node) -> Option<Finding> {
    if node.spec.unschedulable {
        return None;
    }
    let mut notes = Notes::default();
    let mut finding = refusal(context, &ApiCall::cordon(node), &mut notes)?;
    finding.remedy =
        "Exempt the node from the policy, or lift its binding, before draining.".into();
    (!notes.uncertain).then_some(finding)
}
