//! The claims that a new pod has: named ones, those that the claim controller makes for it from
//! templates, and those that the scheduler makes for extended resources.

use std::{fmt, ops::Deref};

use super::demand::Demand;
use crate::api::{Finding, Reason};
use crate::cluster::{
    Coverage, Kind, PodResourceClaim, ResourceClaim, ResourceClaimTemplate, Text,
};
use crate::forecast::{context::Context, notes::Notes, scheduler::pod_info::PodInfo};
use crate::wording::some_of;

/// A namespace needs this label for a claim with admin access to be made in it.
const ADMIN_ACCESS: &str = "resource.kubernetes.io/admin-access";

/// Those that can be judged. Each other one has left a doubt.
#[derive(Default)]
pub(in crate::forecast::scheduler) struct DeviceClaims<'a>(Vec<PodClaim<'a>>);

pub(in crate::forecast::scheduler) struct PodClaim<'a> {
    pub(super) source: Source<'a>,
    pub(super) demand: Demand,
}

pub(super) enum Source<'a> {
    Named(&'a ResourceClaim),
    Template(&'a ResourceClaimTemplate),
    ExtendedResource(Text),
}

impl<'a> DeviceClaims<'a> {
    /// Fails when a claim rules out every node.
    pub(in crate::forecast::scheduler) fn resolve(
        context: &Context<'a>,
        namespace: &str,
        pod: &PodInfo,
        notes: &mut Notes,
    ) -> Result<Self, Finding> {
        let mut claims: Vec<PodClaim> = Vec::new();
        for entry in pod.spec.resource_claims.iter() {
            match PodClaim::of(context, namespace, entry, notes)? {
                // A pod may list one named claim twice.
                Some(new)
                    if new
                        .named()
                        .is_some_and(|it| claims.iter().any(|own| own.is(it))) => {}
                Some(new) => claims.push(new),
                None => doubt_unread(&entry.name, notes),
            }
        }
        let extended = pod.amounts.iter().filter(|it| it.resource.contains('/'));
        claims.extend(extended.filter_map(|amount| {
            Some(PodClaim {
                demand: Demand::of_resource(context.snapshot, &amount.resource, amount.units)?,
                source: Source::ExtendedResource(amount.resource.clone()),
            })
        }));
        claims.retain(|claim| claim.can_be_judged(context, notes));
        Ok(Self(claims))
    }

    /// Whether a pod that leaves a drained node can free what it needs on another.
    pub(in crate::forecast::scheduler) fn reach_beyond_node(&self, context: &Context) -> bool {
        let has_shared_slices = || context.snapshot.devices().shared_slices().next().is_some();
        self.iter()
            .any(|claim| claim.named().is_some() || has_shared_slices())
    }
}

impl<'a> Deref for DeviceClaims<'a> {
    type Target = [PodClaim<'a>];

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl<'a> PodClaim<'a> {
    /// `None` if its claim or template was not read.
    fn of(
        context: &Context<'a>,
        namespace: &str,
        entry: &PodResourceClaim,
        notes: &mut Notes,
    ) -> Result<Option<Self>, Finding> {
        let snapshot = context.snapshot;
        let (kind, name) = match (
            &entry.resource_claim_name,
            &entry.resource_claim_template_name,
        ) {
            (name, _) if !name.is_empty() => (Kind::ResourceClaim, name),
            (_, name) if !name.is_empty() => (Kind::ResourceClaimTemplate, name),
            // The snapshot of an earlier release has only the entry's own name.
            _ => return Ok(None),
        };
        let unusable = |state: &str, remedy: String| {
            let message = format!("{kind} {name} {state}, so no node can run the replacement.");
            Err(Finding::new(Reason::ClaimUnusable, message, remedy))
        };
        let found = match kind {
            Kind::ResourceClaim => (snapshot.get::<ResourceClaim>(namespace, name))
                .map(|claim| (Source::Named(claim), &claim.spec)),
            _ => (snapshot.get::<ResourceClaimTemplate>(namespace, name))
                .map(|template| (Source::Template(template), &template.spec.spec)),
        };
        let Some((source, spec)) = found else {
            notes.missed(kind);
            if !snapshot.is_complete(kind) {
                return Ok(None);
            }
            return unusable(
                "does not exist",
                format!("Create {kind} {name} before draining."),
            );
        };
        let demand = Demand::new(snapshot, &spec.devices);
        let forbids_admin = || {
            demand.alternatives().any(|it| it.admin_access)
                && (context.namespace(namespace))
                    .is_some_and(|it| !it.labels.is(ADMIN_ACCESS, "true"))
        };
        match source {
            Source::Named(claim) if claim.meta.is_deleting() => unusable(
                "is being deleted",
                "Create the claim again once its pods have gone.".to_owned(),
            ),
            Source::Template(_) if forbids_admin() => unusable(
                "asks for admin access, which its namespace no longer allows",
                format!("Label namespace {namespace} with {ADMIN_ACCESS}=true."),
            ),
            _ => Ok(Some(Self { source, demand })),
        }
    }

    fn can_be_judged(&self, context: &Context, notes: &mut Notes) -> bool {
        let snapshot = context.snapshot;
        if let Source::ExtendedResource(_) = self.source
            && snapshot.count(Kind::ResourceSlice) == 0
            && snapshot
                .nodes()
                .iter()
                .any(|it| !self.demand.applies_on(it))
        {
            // A device plugin serves it, and no node is taken to have it in another way.
            notes.consulted(Kind::ResourceSlice);
            return true;
        }
        // Few clusters have any, so a dump that holds none is believed.
        if *snapshot.coverage(Kind::DeviceTaintRule) != Coverage::Unseen {
            notes.consulted(Kind::DeviceTaintRule);
        }
        let mut needed = vec![Kind::ResourceSlice];
        needed.extend(self.demand.missing_class().map(|_| Kind::DeviceClass));
        match self.source {
            // There may be no claim yet, where device plugins serve the running pods.
            Source::ExtendedResource(_) => notes.consulted(Kind::ResourceClaim),
            _ => needed.push(Kind::ResourceClaim),
        }
        needed.retain(|&kind| !snapshot.is_complete(kind));
        needed.iter().for_each(|&kind| notes.missed(kind));
        if !needed.is_empty() {
            doubt_unread(self, notes);
        }
        let unmodelled = some_of(self.demand.unmodelled_fields());
        if !unmodelled.is_empty() {
            let message = format!(
                "The replacement needs devices for {self}, whose {unmodelled} this forecast does \
                 not model."
            );
            notes.doubt(Reason::DeviceClaims, message);
        }
        // Without the claims every device looks free, and a node that has none is still ruled out.
        needed.iter().all(|&kind| kind == Kind::ResourceClaim)
    }

    pub(super) fn named(&self) -> Option<&'a ResourceClaim> {
        match self.source {
            Source::Named(claim) => Some(claim),
            Source::Template(_) | Source::ExtendedResource(_) => None,
        }
    }

    fn is(&self, claim: &ResourceClaim) -> bool {
        self.named().is_some_and(|own| std::ptr::eq(own, claim))
    }
}

fn doubt_unread(claim: impl fmt::Display, notes: &mut Notes) {
    notes.add_uncertain(
        Reason::DeviceClaims,
        format!(
            "The replacement needs devices for {claim}, and the objects that show whether one is \
             free were not read."
        ),
        "Include the resourceslices, deviceclasses, resourceclaims and resourceclaimtemplates of \
         resource.k8s.io/v1, or check by hand that another node has such a device free.",
    );
}

impl fmt::Display for PodClaim<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.source {
            Source::Named(claim) => write!(f, "ResourceClaim {}", claim.meta.name),
            Source::Template(template) => write!(f, "ResourceClaimTemplate {}", template.meta.name),
            Source::ExtendedResource(name) => write!(f, "resource {name}"),
        }
    }
}
