//! Replicas that all mount one claim which only one node can have. Made-up pods have no claims, so
//! no forecast of them would show it.

use super::at_rest::AtRest;
use super::declared::Declared;
use crate::api::{Finding, Reason};
use crate::assess::{Harm, Subject};
use crate::cluster::{Claim, Cluster, Object, PersistentVolume, Volume};

pub(super) fn harm(input: &Cluster, declared: &Declared, at_rest: &AtRest) -> Option<Harm> {
    if declared.object.replicas().is_none() || declared.pods < 2 {
        return None;
    }
    let (namespace, template) = (&declared.object.meta().namespace, declared.template());
    // A StatefulSet's claim template takes the place of a volume with its name.
    let is_for_each_pod = |volume: &Volume| match declared.object {
        Object::StatefulSet(set) => {
            (set.spec.volume_claim_templates.iter()).any(|it| it.metadata.name == volume.name)
        }
        _ => false,
    };
    let claim = (template.spec.volumes.iter())
        .filter(|volume| !is_for_each_pod(volume))
        .filter_map(|volume| input.get::<Claim>(namespace, volume.claim_name()?))
        .find(|claim| is_for_one_node(input, claim))?;
    let finding = Finding::new(
        Reason::MultiAttach,
        format!(
            "Its {} replicas share claim {}, which is {}. A replacement on another node cannot \
             start while a replica holds the volume.",
            declared.pods, claim.meta.name, claim.spec.access_modes[0]
        ),
        "Use a ReadWriteMany volume, or a StatefulSet with a claim for each replica.",
    );
    let pod = at_rest.first_pod(&declared.name())?;
    Harm::new(Subject::of_pod(&at_rest.snapshot, pod), "", finding)
}

/// Where the volume is known, it decides: nothing holds one that no driver attaches to its mode.
fn is_for_one_node(input: &Cluster, claim: &Claim) -> bool {
    let modes = match input.get::<PersistentVolume>("", &claim.spec.volume_name) {
        Some(volume) if volume.driver().is_none() => return false,
        Some(volume) => &volume.spec.access_modes,
        None => &claim.spec.access_modes,
    };
    !claim.spec.access_modes.is_empty() && modes.iter().all(|it| it.starts_with("ReadWriteOnce"))
}
