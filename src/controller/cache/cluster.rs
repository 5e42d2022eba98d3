//! The store behind the reflectors. Unlike kube's, it is updated in place during a relist, so the
//! cluster is never held twice.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use foldhash::HashMap;
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use tracing::warn;

use super::decode::Decoded;
use super::departure::{Departure, Departures};
use super::health::{Listing, WatchHealth};
use super::history::{History, MAX_ENTRIES, Span};
use super::images;
use crate::api::Gap;
use crate::cluster::{
    Cluster, Coverage, DecodeError, Key, Kind, Node, NodePool, Object, PerKind, Text, Uid,
};
use crate::controller::clock::Now;
use crate::source::watch::{Event, Version};

/// What an event means for the rest of the controller.
pub(crate) enum Update {
    /// A forecast may differ now.
    FactsChanged,
    /// A kind went stale, or is current again.
    HealthChanged,
    /// Sent for every event about a node, since one that changes no fact may hide a second cordon.
    Node(NodeUpdate),
    /// A pod of this node may have become one that a drain loses, or have ceased to be one.
    LosablePodChanged(Text),
    PodsRelisted(Relist),
    /// An object was skipped, for the first time.
    Undecodable,
    /// A relist brought back an object whose deletion had been seen, so etcd was restored. The
    /// reflector misses a restore that was told to move the version forward.
    Restored,
}

pub(crate) struct NodeUpdate {
    pub(crate) name: Text,
    /// `None` once it is deleted.
    pub(crate) node: Option<Arc<Node>>,
    pub(crate) cordoned_at: Option<Time>,
    pub(crate) span: Span,
}

/// Pods had to be listed again, so what happened to them within `span` was not seen.
#[derive(Clone, Copy)]
pub(crate) struct Relist {
    pub(crate) span: Span,
    pub(crate) at: Timestamp,
}

/// The kinds that are not being watched.
#[derive(Clone, Default)]
pub(crate) struct Staleness {
    /// Gaps in every report: a watch has broken, or nodes or pods are denied.
    pub(crate) outages: Vec<Gap>,
    /// The other kinds that are forbidden or not served, and an autoscaler's that were never
    /// listed. A forecast says whether it needs them.
    denied: Vec<Kind>,
    never_listed: Vec<Kind>,
}

impl Staleness {
    /// Whether a forecast's gap is there because its kind is denied.
    pub(crate) fn is_denial(&self, gap: &Gap) -> bool {
        self.denied.iter().any(|kind| kind.name() == gap.kind)
    }

    /// Whether a forecast's gap is for a kind that no late event will make up for.
    pub(crate) fn is_lasting(&self, gap: &Gap) -> bool {
        self.is_denial(gap) || self.never_listed.iter().any(|kind| kind.name() == gap.kind)
    }
}

/// A gap that keeps the verdict from being `Safe`, and says so after its `effect`.
pub(crate) fn doubt(kind: &str, message: impl Into<String>, effect: &str) -> Gap {
    Gap {
        kind: kind.to_owned(),
        message: message.into(),
        effect: format!("{effect}, so the verdict is not Safe."),
        affects_verdict: true,
    }
}

#[derive(Default)]
pub(crate) struct ClusterCache {
    pub(crate) cluster: Cluster,
    pub(crate) history: History,
    pub(crate) departures: Departures,
    /// Bare pods' manifests by UID, when rescue is on.
    manifests: HashMap<Uid, Arc<[u8]>>,
    pub(crate) last_pod_relist: Option<Relist>,
    /// The newest change to a node that has been seen.
    pub(crate) nodes_version: Version,
    health: PerKind<WatchHealth>,
    /// For each kind, the UID of each object that does not decode, and why.
    undecodable: PerKind<BTreeMap<Key, (Uid, String)>>,
}

/// One event's place in the cluster's history, and what it has caused so far.
struct Arrival {
    span: Span,
    seen: Instant,
    updates: Vec<Update>,
}

impl Arrival {
    fn note_losable_pod(&mut self, before: Option<&Object>, object: &Object) {
        let Object::Pod(pod) = object else { return };
        let has_new_annotations =
            before.is_some_and(|before| before.meta().annotations != pod.meta.annotations);
        let was_bare = matches!(before, Some(Object::Pod(before)) if before.is_bare());
        if !pod.node.is_empty() && (pod.is_bare() || was_bare || has_new_annotations) {
            self.updates
                .push(Update::LosablePodChanged(pod.node.clone()));
        }
    }
}

impl ClusterCache {
    pub(crate) fn new() -> Self {
        let mut cache = Self::default();
        for &kind in Kind::ALL {
            cache.health[kind] = WatchHealth::of(kind);
            cache.update_coverage(kind);
        }
        cache
    }

    pub(crate) fn health(&self, kind: Kind) -> &WatchHealth {
        &self.health[kind]
    }

    pub(crate) fn manifest(&self, uid: &str) -> Option<&Arc<[u8]>> {
        self.manifests.get(&Uid::from(uid))
    }

    /// The kinds that the first report waits for. One that is not required may have failed.
    pub(crate) fn awaited(&self) -> impl Iterator<Item = Kind> {
        Kind::ALL.iter().copied().filter(|&kind| {
            let health = self.health(kind);
            !health.is_listed() && (kind.is_required() || health.failure.is_none())
        })
    }

    /// Whether every kind is watched, but for those of an autoscaler that the cluster does not offer.
    pub(crate) fn is_current(&self) -> bool {
        Kind::ALL.iter().all(|&kind| self.health(kind).is_sound()) && !self.misses_karpenter()
    }

    /// Whether Karpenter has nodes here, and its objects are served but cannot be read.
    fn misses_karpenter(&self) -> bool {
        let is_missed = |kind| !self.health(kind).is_current() && self.health(kind).is_served();
        [Kind::NodePool, Kind::NodeClaim].into_iter().any(is_missed)
            && (self.cluster.all::<Node>()).any(|node| node.meta.labels.has(NodePool::LABEL))
    }

    /// Whether every cordon and every deletion so far has been seen.
    pub(crate) fn sees_drains(&self) -> bool {
        self.health(Kind::Node).is_current() && self.health(Kind::Pod).is_current()
    }

    pub(crate) fn staleness(&self) -> Staleness {
        let mut staleness = Staleness::default();
        for &kind in Kind::ALL {
            let health = self.health(kind);
            if !health.is_listed() {
                staleness.never_listed.push(kind);
            }
            let is_absent = health.is_sound() && !health.is_current();
            if is_absent || (health.is_denied() && !kind.is_required()) {
                staleness.denied.push(kind);
            } else if let Some(message) = health.trouble() {
                let gap = doubt(kind.name(), message, "The forecast may be wrong");
                staleness.outages.push(gap);
            }
        }
        staleness
    }

    /// Forgets old changes, unless a cordon that needs them may still be on its way.
    pub(crate) fn trim(&mut self, now: Instant) {
        let keep_old = !self.sees_drains() || self.awaited().next().is_some();
        let is_old = self.history.expiry(now);
        (self.departures).trim(MAX_ENTRIES, |seen| !keep_old && is_old(seen));
        self.history.trim(keep_old, now);
    }

    pub(crate) fn apply(
        &mut self,
        kind: Kind,
        event: Event<Result<Decoded, DecodeError>>,
        now: Now,
    ) -> Vec<Update> {
        let is_connected = self.health(Kind::Node).is_current();
        let health = &mut self.health[kind];
        let (is_first_list, since) = (!health.is_listed(), health.listing_since());
        let listing = health.follow(&event, is_connected, now.wall);
        let version = match &event {
            Event::Put(meta, _) | Event::Deleted(meta, _) => meta.version(),
            Event::Listed(version) => *version,
            _ => 0,
        };
        let mut arrival = Arrival {
            span: since.map_or(Span::at(version), |after| Span { after, by: version }),
            seen: now.instant,
            updates: Vec::new(),
        };
        if kind == Kind::Node {
            self.nodes_version = self.nodes_version.max(version);
        }
        let undecodable = &mut self.undecodable[kind];
        let is_routine = matches!(event, Event::Put(_, Ok(_)) | Event::Deleted(..));
        let may_change_coverage = !is_routine || !undecodable.is_empty();
        match event {
            Event::Put(meta, Ok(decoded)) => {
                undecodable.remove(&meta.key());
                self.put(decoded, is_first_list, &mut arrival);
            }
            Event::Put(meta, Err(error)) => {
                let key = meta.key();
                if undecodable
                    .insert(key.clone(), (meta.uid, error.to_string()))
                    .is_none()
                {
                    warn!("Skipping {kind} {key}, which cannot be decoded: {error}");
                    arrival.updates.push(Update::Undecodable);
                }
            }
            Event::Deleted(meta, last) => {
                undecodable.remove(&meta.key());
                let last = last.ok().map(|decoded| decoded.object);
                self.remove(kind, &meta.key(), last.as_ref(), &mut arrival);
            }
            Event::Listed(_) => {
                if let Some(listing) = listing {
                    self.remove_unlisted(kind, &listing, &mut arrival);
                }
                if kind == Kind::Pod && !is_first_list {
                    let (span, at) = (arrival.span, now.wall);
                    let relist = *self.last_pod_relist.insert(Relist { span, at });
                    arrival.updates.push(Update::PodsRelisted(relist));
                }
            }
            Event::Listing { .. } | Event::Current | Event::Failed(_) => {}
        }
        if may_change_coverage && self.update_coverage(kind) {
            arrival.updates.push(Update::HealthChanged);
        }
        arrival.updates
    }

    fn put(&mut self, decoded: Decoded, is_first_list: bool, arrival: &mut Arrival) {
        let object = decoded.object;
        let (kind, meta) = (object.kind(), object.meta());
        if let Object::Node(node) = &object {
            arrival.updates.push(Update::Node(NodeUpdate {
                name: meta.name.clone(),
                node: Some(node.clone()),
                cordoned_at: decoded.cordoned_at,
                span: arrival.span,
            }));
        }
        let before = (self.cluster.object(kind, &meta.namespace, &meta.name)).cloned();
        let is_unknown = before.as_ref().is_none_or(|old| old.meta().uid != meta.uid);
        if is_unknown && !is_first_list && arrival.span.by <= arrival.span.after {
            arrival.updates.push(Update::Restored);
        }
        let changed = before.as_ref().filter(|&before| *before != object);
        if changed.is_some_and(|old| images::only_cache_changed(&self.cluster, old, &object)) {
            self.cluster.insert(object.clone());
        } else if before.is_none() || changed.is_some() {
            if !is_first_list {
                (self.history).push(before.as_ref(), Some(&object), arrival.span, arrival.seen);
                arrival.note_losable_pod(before.as_ref(), &object);
            }
            let was_killed = matches!(&object, Object::Pod(pod) if pod.was_killed());
            if let Some(before) = &before
                && (meta.is_deleting() || was_killed || before.meta().uid != meta.uid)
            {
                self.note_departure(before, Some(&object), arrival);
            }
            self.cluster.insert(object.clone());
            arrival.updates.push(Update::FactsChanged);
        }
        match decoded.manifest.filter(|_| !meta.is_deleting()) {
            Some(manifest) if self.manifests.get(&meta.uid) != Some(&manifest) => {
                self.manifests.insert(meta.uid.clone(), manifest);
                arrival.updates.push(Update::FactsChanged);
            }
            Some(_) => {}
            None => drop(self.manifests.remove(&meta.uid)),
        }
    }

    fn remove(&mut self, kind: Kind, key: &Key, last: Option<&Object>, arrival: &mut Arrival) {
        let Some(before) = self.cluster.remove(kind, key) else {
            return;
        };
        (self.history).push(Some(&before), None, arrival.span, arrival.seen);
        arrival.note_losable_pod(None, &before);
        self.note_departure(&before, last, arrival);
        if kind == Kind::Node {
            arrival.updates.push(Update::Node(NodeUpdate {
                name: key.name.clone(),
                node: None,
                cordoned_at: None,
                span: arrival.span,
            }));
        }
        arrival.updates.push(Update::FactsChanged);
    }

    fn note_departure(&mut self, before: &Object, after: Option<&Object>, arrival: &Arrival) {
        let Object::Pod(pod) = before else { return };
        let manifest = self.manifests.remove(&pod.meta.uid);
        if pod.meta.is_deleting() || pod.was_killed() || pod.node.is_empty() {
            return;
        }
        let latest = match after {
            Some(Object::Pod(after)) if after.meta.uid == pod.meta.uid => after,
            _ => pod,
        };
        let mut departure = Departure {
            pod: pod.clone(),
            disruption: latest.state.disruption.clone(),
            manifest,
            span: arrival.span,
            last_intact: arrival.span.after,
            seen: arrival.seen,
        };
        let was_ready = |earlier: &Object| matches!(earlier, Object::Pod(old) if old.meta.uid == pod.meta.uid && old.is_ready());
        if departure.is_kill()
            && let Some((_, version)) = self.history.earlier_states().find(|(o, _)| was_ready(o))
        {
            departure.last_intact = departure.last_intact.min(version);
        }
        self.departures.unclaimed.push(departure);
    }

    fn remove_unlisted(&mut self, kind: Kind, listing: &Listing, arrival: &mut Arrival) {
        let metas = self.cluster.objects(kind).map(Object::meta);
        let gone = metas.filter(|meta| !listing.contains(&meta.uid));
        for key in Vec::from_iter(gone.map(|meta| meta.key())) {
            self.remove(kind, &key, None, arrival);
        }
        self.undecodable[kind].retain(|_, (uid, _)| listing.contains(uid));
    }

    /// Tells the forecast what is missing of a kind. Returns whether that changed.
    fn update_coverage(&mut self, kind: Kind) -> bool {
        let known = &self.undecodable[kind];
        let (first, count, plural) = (known.first_key_value(), known.len(), kind.plural());
        let describe = |(key, (_, why)): (&Key, &(Uid, String))| {
            format!("{count} of the {plural} cannot be decoded, such as {key}: {why}.")
        };
        let undecodable = first.map(describe);
        let trouble = self.health(kind).trouble().or(undecodable);
        let coverage = trouble.map_or(Coverage::Complete, Coverage::Incomplete);
        let changed = *self.cluster.coverage(kind) != coverage;
        self.cluster.set_coverage(kind, coverage);
        changed
    }
}
