//! Claims that the garbage collector deletes with a pod, and what that does to its replacement.

use crate::api::{Finding, Reason};
use crate::cluster::{Claim, Pod};
use crate::forecast::{context::Context, notes::Notes};
use crate::wording::some_of;

/// `keeps_name` says that the replacement has the pod's name, and so have its ephemeral claims.
pub(super) fn explain(context: &Context, pod: &Pod, keeps_name: bool, notes: &mut Notes) {
    for volume in &pod.spec.volumes {
        let claim = (volume.claim_name_in(&pod.meta.name))
            .and_then(|name| context.snapshot.get::<Claim>(&pod.meta.namespace, &name));
        match claim {
            Some(claim) if volume.ephemeral.is_none() => explain_owned(pod, claim, notes),
            Some(claim) if keeps_name => explain_held(claim, notes),
            _ => {}
        }
    }
}

fn explain_owned(pod: &Pod, Claim { meta, .. }: &Claim, notes: &mut Notes) {
    if let [owner] = &meta.owner_references[..]
        && owner.kind == "Pod"
        && owner.uid == pod.meta.uid
    {
        notes.add_uncertain(
            Reason::VolumeDataLeftBehind,
            format!("It owns claim {}, which is deleted with it.", meta.name),
            "Take the pod out of the claim's ownerReferences before draining.",
        );
    }
}

fn explain_held(claim: &Claim, notes: &mut Notes) {
    let finalizers = some_of(claim.foreign_finalizers());
    if !finalizers.is_empty() {
        let risk = Finding::of(
            Reason::FinalizerPending,
            format!(
                "The replacement needs the name of claim {}, which finalizer {finalizers} holds.",
                claim.meta.name
            ),
        );
        notes.add_risk(risk.leading_to(Reason::ClaimUnusable));
    }
}
