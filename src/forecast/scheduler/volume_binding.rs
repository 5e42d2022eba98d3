//! VolumeBinding and VolumeZone: where a pod's claims let it run.

use foldhash::HashSet;

use super::{
    csi_migration::{self, Migrated},
    storage_capacity,
};
use crate::api::{Finding, Reason};
use crate::cluster::{
    Claim, ClaimSpec, ClaimTemplate, CsiDriver, Kind, Node, NodeSelector, PersistentVolume,
    PodSpec, Quantity, StorageClass, Text, annotation,
};
use crate::forecast::{
    admission,
    context::Context,
    notes::{Notes, gap_of},
};

/// Each zone or region label that a volume may carry, and the node label that it falls back to.
const ZONE_LABELS: [(&str, &str); 4] = [
    (Node::ZONE, Node::ZONE),
    (Node::REGION, Node::REGION),
    (Node::BETA_ZONE, Node::ZONE),
    (Node::BETA_REGION, Node::REGION),
];

/// Where a pod's claims are found.
#[derive(Clone, Copy)]
pub(in crate::forecast) struct ClaimSource<'a> {
    pub(in crate::forecast) namespace: &'a str,
    /// A StatefulSet makes a missing claim anew from the template of the volume's name.
    pub(in crate::forecast) templates: &'a [ClaimTemplate],
}

impl<'a> ClaimSource<'a> {
    /// For a pod whose controller makes no claims.
    pub(in crate::forecast) fn existing_in(namespace: &'a str) -> Self {
        Self {
            namespace,
            templates: &[],
        }
    }
}

#[derive(Default)]
pub(super) struct Volumes<'a> {
    pub(super) bound: Vec<(&'a Claim, &'a PersistentVolume)>,
    /// For each bound volume.
    migrated: Vec<Option<Migrated<'a>>>,
    pub(super) unbound: Vec<Unbound<'a>>,
    pub(super) creates_claim: bool,
    /// Those of its volumes' drivers that have `preventPodSchedulingIfMissing`.
    pub(super) required_drivers: Vec<&'a str>,
}

/// A claim that gets its volume when the pod gets its node.
pub(super) struct Unbound<'a> {
    pub(super) name: Text,
    selected_node: Option<&'a Text>,
    /// Smallest first.
    available: Vec<&'a PersistentVolume>,
    /// The class, if it can make a volume.
    pub(super) provisioner: Option<&'a StorageClass>,
    /// The size of that volume, if the scheduler looks for the capacity.
    pub(super) checked_size: Option<Quantity>,
}

impl<'a> Volumes<'a> {
    pub(super) fn resolve(
        context: &Context<'a>,
        spec: &PodSpec,
        source: ClaimSource<'a>,
        notes: &mut Notes,
    ) -> Result<Self, Finding> {
        let mut volumes = Self::default();
        for volume in &spec.volumes {
            if let Some(ephemeral) = &volume.ephemeral {
                let claim = &ephemeral.volume_claim_template.spec;
                volumes.create_claim(context, (source.namespace, &volume.name), claim, notes)?;
            }
            let Some(name) = volume.claim_name() else {
                continue;
            };
            notes.consulted(Kind::PersistentVolumeClaim);
            let mut templates = source.templates.iter();
            let template = templates.find(|template| template.metadata.name == volume.name);
            let place = (source.namespace, name);
            // Only the old pod holds such a claim, so it goes when that pod does.
            let about_to_go = |claim: &Claim| {
                claim.meta.is_deleting() && claim.foreign_finalizers().next().is_none()
            };
            let claim = context.snapshot.get::<Claim>(source.namespace, name);
            match (claim, template) {
                (None, _)
                    if !was_read(context, Kind::PersistentVolumeClaim, notes)
                        && !context.is_released(source.namespace, name) => {}
                (None, Some(template)) => {
                    volumes.create_claim(context, place, &template.spec, notes)?
                }
                (None, None) => {
                    let remedy = "Create the claim, or take it out of the template.";
                    return Err(unusable(name, "does not exist", remedy));
                }
                (Some(claim), Some(template)) if about_to_go(claim) => {
                    notes.add_uncertain(
                        Reason::VolumeDataLeftBehind,
                        format!(
                            "Claim {name} is being deleted, and goes with this pod. The \
                             replacement gets a new claim, without the data."
                        ),
                        "Copy the data out, or set the volume's reclaim policy to Retain, before \
                         draining.",
                    );
                    volumes.create_claim(context, place, &template.spec, notes)?;
                }
                (Some(claim), _) => volumes.add_claim(context, claim, notes)?,
            }
        }
        // Only volumes that a driver attaches count towards a node's limit.
        let (mut bound, mut unbound) = (volumes.bound.iter(), volumes.unbound.iter());
        let mut inline = spec.volumes.iter().filter_map(csi_migration::inline_disk);
        if bound.any(|(_, volume)| volume.driver().is_some())
            || unbound.any(|claim| claim.provisioner.is_some())
            || inline.next().is_some()
        {
            notes.consulted(Kind::CSINode);
            notes.consulted(Kind::VolumeAttachment);
        }
        volumes.required_drivers = volumes.drivers_to_require(context);
        Ok(volumes)
    }

    fn drivers_to_require(&self, context: &Context<'a>) -> Vec<&'a str> {
        let snapshot = context.snapshot;
        let bound = self.bound.iter().filter_map(|(_, volume)| volume.driver());
        let new = self.unbound.iter().filter_map(|claim| claim.provisioner);
        let is_required = |name: &&str| {
            (snapshot.get::<CsiDriver>("", name))
                .is_some_and(|it| it.spec.prevent_pod_scheduling_if_missing)
                && gap_of(snapshot, Kind::CSINode, false).is_none()
        };
        let drivers = bound.chain(new.map(|class| class.provisioner.as_str()));
        drivers.filter(is_required).collect()
    }

    pub(super) fn needs_capacity(&self) -> bool {
        self.unbound
            .iter()
            .any(|claim| claim.checked_size.is_some())
    }

    fn create_claim(
        &mut self,
        context: &Context<'a>,
        (namespace, name): (&str, &Text),
        spec: &ClaimSpec,
        notes: &mut Notes,
    ) -> Result<(), Finding> {
        admission::admit_claim(context, namespace, name, spec)?;
        self.creates_claim = true;
        self.await_volume(context, name, spec, None, notes);
        Ok(())
    }

    fn add_claim(
        &mut self,
        context: &Context<'a>,
        claim: &'a Claim,
        notes: &mut Notes,
    ) -> Result<(), Finding> {
        let name = &claim.meta.name;
        if claim.meta.is_deleting() {
            let remedy = "Save its data now, and create the claim again once it is gone.";
            return Err(unusable(name, "is being deleted", remedy));
        }
        let lost = || {
            let remedy = "Restore the PersistentVolume, or bind a new claim.";
            unusable(name, "has lost its volume", remedy)
        };
        if claim.status.phase == "Lost" {
            return Err(lost());
        }
        if let Some(volume) = claim.bound_volume() {
            match context.snapshot.get("", volume) {
                Some(volume) => {
                    self.bound.push((claim, volume));
                    self.migrated.push(Migrated::of(context.snapshot, volume));
                }
                None if was_read(context, Kind::PersistentVolume, notes) => return Err(lost()),
                None => {}
            }
            return Ok(());
        }
        let class = context.storage_class_of(&claim.spec, Some(claim));
        let waits = match context.snapshot.get::<StorageClass>("", class) {
            Some(class) => class.volume_binding_mode == "WaitForFirstConsumer",
            None => !class.is_empty() && !was_read(context, Kind::StorageClass, notes),
        };
        if !waits || !claim.spec.volume_name.is_empty() {
            let remedy = "See why with kubectl describe pvc.";
            return Err(unusable(name, "is not bound", remedy));
        }
        self.await_volume(context, name, &claim.spec, Some(claim), notes);
        Ok(())
    }

    fn await_volume(
        &mut self,
        context: &Context<'a>,
        name: &Text,
        spec: &ClaimSpec,
        claim: Option<&'a Claim>,
        notes: &mut Notes,
    ) {
        notes.consulted(Kind::PersistentVolume);
        notes.consulted(Kind::StorageClass);
        let class_name = context.storage_class_of(spec, claim);
        let class = context.snapshot.get::<StorageClass>("", class_name);
        if class.is_none()
            && !class_name.is_empty()
            && !was_read(context, Kind::StorageClass, notes)
        {
            return;
        }
        let mut available = context.available_volumes().to_vec();
        available.retain(|volume| suits(volume, spec, class_name));
        available.sort_by_key(|volume| volume.spec.capacity.get("storage"));
        let provisioner = class.filter(|class| class.provisioner != "kubernetes.io/no-provisioner");
        let is_checked = provisioner
            .is_some_and(|class| storage_capacity::is_checked(context.snapshot, class, notes));
        if let Some(class) = provisioner.filter(|_| !is_checked) {
            notes.add_uncertain(
                Reason::VolumeProvisioning,
                format!(
                    "The replacement needs a new volume for {name} from StorageClass {}, whose \
                     capacity is not checked.",
                    class.meta.name
                ),
                format!("Check that {} is running and has room.", class.provisioner),
            );
        } else if available.len() > 1
            && class.is_none_or(|class| class.volume_binding_mode != "WaitForFirstConsumer")
        {
            notes.add_uncertain(
                Reason::VolumeProvisioning,
                format!(
                    "The new claim for {name} binds before the pod has a node, perhaps to a \
                     volume that no node with room can reach."
                ),
                "Use a StorageClass with volumeBindingMode: WaitForFirstConsumer.",
            );
        }
        let selected_node =
            claim.and_then(|claim| claim.meta.annotations.get(annotation::SELECTED_NODE));
        self.unbound.push(Unbound {
            name: name.clone(),
            selected_node,
            available,
            provisioner,
            checked_size: (spec.resources.requests.get("storage").copied()).filter(|_| is_checked),
        });
    }

    /// Drops the bound volumes that no driver serves and that name their node.
    pub(super) fn forget_local(&mut self) {
        let is_local = |volume: &PersistentVolume| {
            let terms = volume
                .required_nodes()
                .into_iter()
                .flat_map(|it| &it.node_selector_terms);
            let mut requirements = terms.flat_map(|term| &term.match_expressions);
            volume.driver().is_none() && requirements.any(|it| it.key == Node::HOSTNAME)
        };
        let volumes = self.bound.drain(..).zip(self.migrated.drain(..));
        let kept = Vec::from_iter(volumes.filter(|((_, volume), _)| !is_local(volume)));
        (self.bound, self.migrated) = kept.into_iter().unzip();
    }

    pub(super) fn anchors(&self) -> impl Iterator<Item = (&Text, &[Text])> {
        let volumes = self.bound.iter().zip(&self.migrated);
        let plain = volumes.filter(|(_, migrated)| migrated.is_none());
        let required = plain.filter_map(|((_, volume), _)| volume.required_nodes());
        required.flat_map(NodeSelector::anchors)
    }

    /// A bound volume whose node affinity the node fails.
    pub(super) fn out_of_reach(&self, node: &Node) -> Option<&'a PersistentVolume> {
        let mut volumes = self.bound.iter().zip(&self.migrated);
        volumes.find_map(|(&(_, volume), migrated)| {
            let is_reached = match migrated.as_ref().and_then(|m| m.required_on(node)) {
                Some(required) => required.matches(&node.meta.labels, None),
                None => reaches(volume, node),
            };
            (!is_reached).then_some(volume)
        })
    }

    /// What the node must match to reach one of the bound volumes.
    pub(super) fn required_on(
        &self,
        volume: &'a PersistentVolume,
        node: &Node,
    ) -> Option<&NodeSelector> {
        let mut bound = self.bound.iter();
        let migrated = &self.migrated[bound.position(|(_, own)| std::ptr::eq(*own, volume))?];
        let required = migrated.as_ref().and_then(|it| it.required_on(node));
        required.or(volume.required_nodes())
    }

    /// A bound volume whose zone or region label the node does not share, and that label's value.
    pub(super) fn in_other_zone(&self, node: &Node) -> Option<(&'a PersistentVolume, &'a Text)> {
        let labels = &node.meta.labels;
        let found = self.bound.iter().find_map(|&(_, volume)| {
            ZONE_LABELS.iter().find_map(|(key, fallback)| {
                let zones = volume.meta.labels.get(key)?;
                let own = labels.get(key).or_else(|| labels.get(fallback));
                let is_shared = own.is_some_and(|own| zones.split("__").any(|zone| own == zone));
                (!is_shared).then_some((volume, zones))
            })
        });
        found.filter(|_| ZONE_LABELS.iter().any(|(key, _)| labels.has(key)))
    }

    /// The unbound claims that would take existing volumes on the node, each with its volume, or a
    /// claim left without.
    pub(super) fn volumes_to_bind(
        &self,
        node: &Node,
        taken: &HashSet<&str>,
    ) -> Result<Vec<(&Text, &'a str)>, &Unbound<'a>> {
        let mut picked: Vec<(&Text, &str)> = Vec::new();
        for claim in &self.unbound {
            let is_free =
                |name: &str| picked.iter().all(|own| own.1 != name) && !taken.contains(name);
            let mut available = claim.available.iter();
            let volume = available.find(|it| reaches(it, node) && is_free(&it.meta.name));
            let is_elsewhere = claim.selected_node.is_some_and(|it| *it != node.meta.name);
            let can_be_made = || claim.provisioner.is_some_and(|it| provisions_on(it, node));
            if is_elsewhere || !(volume.is_some() || can_be_made()) {
                return Err(claim);
            }
            picked.extend(volume.map(|volume| (&claim.name, volume.meta.name.as_str())));
        }
        Ok(picked)
    }
}

/// Whether an object's absence means that it does not exist. Notes the gap if not.
fn was_read(context: &Context, kind: Kind, notes: &mut Notes) -> bool {
    notes.missed(kind);
    context.snapshot.is_complete(kind)
}

fn unusable(claim: &str, state: &str, remedy: &str) -> Finding {
    let message = format!("Claim {claim} {state}, so no node can run the replacement.");
    Finding::new(Reason::ClaimUnusable, message, remedy)
}

fn suits(volume: &PersistentVolume, claim: &ClaimSpec, class: &str) -> bool {
    volume.class() == class
        && volume.spec.volume_attributes_class_name == claim.volume_attributes_class_name
        && (claim.volume_name.is_empty() || claim.volume_name == volume.meta.name)
        && (volume.spec.volume_mode == "Block") == (claim.volume_mode == "Block")
        && volume.spec.capacity.get("storage") >= claim.resources.requests.get("storage")
        && claim
            .access_modes
            .iter()
            .all(|mode| volume.spec.access_modes.contains(mode))
        && claim
            .selector
            .as_ref()
            .is_none_or(|selector| selector.matches(&volume.meta.labels))
}

fn reaches(volume: &PersistentVolume, node: &Node) -> bool {
    let required = volume.required_nodes();
    required.is_none_or(|required| required.matches(&node.meta.labels, None))
}

fn provisions_on(class: &StorageClass, node: &Node) -> bool {
    class.allowed_topologies.is_empty()
        || class.allowed_topologies.iter().any(|topology| {
            let mut labels = topology.match_label_expressions.iter();
            labels.all(|label| {
                label
                    .values
                    .iter()
                    .any(|value| node.meta.labels.is(&label.key, value))
            })
        })
}
