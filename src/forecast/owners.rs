//! Owner chains, resolved as the garbage collector resolves them: by kind and name, then by UID.

use crate::api::{Fate, Owner, Victim, Workload};
use crate::cluster::{Cluster, Kind, Meta, Object, OwnerRef, Pod, Snapshot};

/// One step up a chain of controllers.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Link<'a> {
    pub(crate) reference: &'a OwnerRef,
    pub(crate) target: Target<'a>,
}

/// What an owner reference leads to.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Target<'a> {
    Found(&'a Object),
    /// No object has that name.
    Gone,
    /// An object has that name, but another UID.
    Recreated,
    /// Its kind was not read, or not all of it.
    NotCollected,
    /// A kind that Drainsight does not read, such as a custom resource.
    Foreign,
}

impl<'a> Link<'a> {
    /// Follows a reference that an object in `namespace` holds.
    pub(crate) fn follow(cluster: &'a Cluster, namespace: &str, reference: &'a OwnerRef) -> Self {
        let target = match reference.known_kind() {
            None => Target::Foreign,
            Some(kind) => match cluster.object(kind, namespace, &reference.name) {
                Some(owner) if owner.meta().uid == reference.uid => Target::Found(owner),
                Some(_) => Target::Recreated,
                None if cluster.is_complete(kind) => Target::Gone,
                None => Target::NotCollected,
            },
        };
        Self { reference, target }
    }

    pub(crate) fn object(&self) -> Option<&'a Object> {
        match self.target {
            Target::Found(owner) => Some(owner),
            _ => None,
        }
    }

    pub(crate) fn is_dangling(&self) -> bool {
        matches!(self.target, Target::Gone | Target::Recreated)
    }

    pub(super) fn to_owner(self) -> Owner {
        Owner {
            api_version: self.reference.api_version.to_string(),
            kind: self.reference.kind.to_string(),
            name: self.reference.name.to_string(),
        }
    }
}

/// Real chains have a handful of links.
pub(super) const MAX_LINKS: usize = 32;

/// The controllers above an object, nearest first. A cycle ends before anything repeats.
pub(crate) fn chain<'a>(cluster: &'a Cluster, meta: &'a Meta) -> Vec<Link<'a>> {
    let mut links: Vec<Link<'a>> = Vec::new();
    let mut next = meta.controller();
    while let Some(reference) = next.filter(|_| links.len() < MAX_LINKS) {
        let link = Link::follow(cluster, &meta.namespace, reference);
        let owner = link.object().map(Object::meta);
        let mut passed = links
            .iter()
            .filter_map(Link::object)
            .map(Object::meta)
            .chain([meta]);
        if owner.is_some_and(|owner| passed.any(|earlier| std::ptr::eq(earlier, owner))) {
            break;
        }
        next = owner.and_then(Meta::controller);
        links.push(link);
    }
    links
}

/// The same chain, as reports give it.
pub(crate) fn list(cluster: &Cluster, meta: &Meta) -> Vec<Owner> {
    chain(cluster, meta)
        .into_iter()
        .map(Link::to_owner)
        .collect()
}

pub(crate) fn workload_of(cluster: &Cluster, pod: &Pod) -> Workload {
    let meta = &pod.meta;
    Workload::of("Pod", &meta.namespace, &meta.name, &list(cluster, meta))
}

/// An object that suffers because of a drain, with the owners that may waive that.
pub(crate) fn victim(snapshot: &Snapshot, kind: Kind, meta: &Meta, fate: Fate) -> Victim {
    Victim {
        kind: kind.to_string(),
        namespace: meta.namespace.to_string(),
        name: meta.name.to_string(),
        owners: list(snapshot, meta),
        fate,
        leads_to: Vec::new(),
        disposable: snapshot.is_disposable(meta),
    }
}
