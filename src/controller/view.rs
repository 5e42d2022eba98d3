//! The cluster as the watches show it: its facts, their recent past, and what is stale.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use foldhash::HashMap;
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use tracing::warn;

use super::feed::{Decoded, Feed, Listing};
use super::journal::{Departure, Journal, Span};
use super::metrics::Metrics;
use crate::api::Gap;
use crate::cluster::{Cluster, Coverage, DecodeError, Key, Kind, Node, Object, Text, Uid};
use crate::source::watch::{Event, Meta, Version};

/// What an event means for the rest of the controller.
pub(super) enum News {
    /// A forecast may differ now.
    Facts,
    /// A kind went stale, or is current again.
    Currency,
    Node(NodeNews),
    /// Pods had to be listed again.
    PodsMissed(Missed),
}

/// A node as it is now. Any update is news, since one may hide a second cordon.
pub(super) struct NodeNews {
    pub(super) name: Text,
    pub(super) node: Option<Arc<Node>>,
    pub(super) cordoned_at: Option<Time>,
    pub(super) span: Span,
}

/// A stretch of history that was not seen.
#[derive(Clone, Copy)]
pub(super) struct Missed {
    pub(super) span: Span,
    pub(super) until: Timestamp,
}

pub(super) struct View {
    pub(super) cluster: Cluster,
    pub(super) journal: Journal,
    /// Bare pods' manifests by UID, when rescue is on.
    pub(super) manifests: HashMap<Uid, Arc<[u8]>>,
    /// The last time that pods had to be listed again.
    pub(super) pods_missed: Option<Missed>,
    /// The newest change to a node that has been seen.
    pub(super) nodes_version: Version,
    feeds: Vec<Feed>,
    /// The UIDs of the objects that do not decode.
    undecodable: BTreeMap<Kind, BTreeMap<Key, Uid>>,
}

impl View {
    pub(super) fn new() -> Self {
        let mut view = Self {
            cluster: Cluster::default(),
            journal: Journal::default(),
            manifests: HashMap::default(),
            pods_missed: None,
            nodes_version: 0,
            feeds: Kind::ALL
                .iter()
                .map(|kind| Feed::new(kind.name(), kind.plural()))
                .collect(),
            undecodable: BTreeMap::new(),
        };
        for &kind in Kind::ALL {
            view.update_coverage(kind);
        }
        view
    }

    pub(super) fn feed(&self, kind: Kind) -> &Feed {
        &self.feeds[kind as usize]
    }

    pub(super) fn feeds(&self) -> &[Feed] {
        &self.feeds
    }

    /// A forbidden kind is a gap, but with no nodes or no pods there is nothing to say.
    pub(super) fn is_usable(&self) -> bool {
        let listed = |kind| self.feed(kind).first_list.is_some();
        listed(Kind::Node) && listed(Kind::Pod) && self.feeds.iter().all(Feed::is_answered)
    }

    /// Whether every cordon and every deletion so far has been seen.
    pub(super) fn sees_drains(&self) -> bool {
        self.feed(Kind::Node).is_current() && self.feed(Kind::Pod).is_current()
    }

    pub(super) fn stale_gaps(&self) -> Vec<Gap> {
        let gap = |kind: &Kind| {
            Some(Gap {
                kind: kind.name().to_owned(),
                message: self.feed(*kind).trouble()?,
                effect: "The forecast may be wrong, so the verdict is not Safe.".to_owned(),
                affects_verdict: true,
            })
        };
        Kind::ALL.iter().filter_map(gap).collect()
    }

    pub(super) fn apply(
        &mut self,
        kind: Kind,
        event: Event<Result<Decoded, DecodeError>>,
        metrics: &Metrics,
    ) -> Vec<News> {
        let mut news = Vec::new();
        let connected = self.feed(Kind::Node).is_current();
        let feed = &mut self.feeds[kind as usize];
        let (first, since) = (
            feed.first_list.is_none(),
            feed.listing.as_ref().map(|l| l.since),
        );
        let finished = feed.follow(&event, connected, metrics);
        let span = |by| since.map_or(Span::at(by), |after| Span { after, by });
        let mut recheck = !self.undecodable.is_empty();
        match event {
            Event::Put(meta, Ok(decoded)) => {
                self.forget_undecodable(kind, &key(&meta));
                self.put(decoded, span(meta.version()), first, &mut news);
            }
            Event::Put(meta, Err(error)) => {
                let known = self.undecodable.entry(kind).or_default();
                if known.insert(key(&meta), meta.uid.clone()).is_none() {
                    metrics.watch_errors.with_label_values(&[kind.name()]).inc();
                    warn!(
                        "Skipping {kind} {}, which cannot be decoded: {error}",
                        key(&meta)
                    );
                }
                recheck = true;
            }
            Event::Deleted(meta, last) => {
                self.forget_undecodable(kind, &key(&meta));
                let last = last.ok().map(|decoded| decoded.object);
                self.remove(
                    kind,
                    &key(&meta),
                    last.as_ref(),
                    span(meta.version()),
                    &mut news,
                );
            }
            Event::Listed(version) => {
                if let Some(listing) = finished {
                    self.sweep(kind, &listing, span(version), &mut news);
                }
                if kind == Kind::Node {
                    self.nodes_version = version;
                }
                if kind == Kind::Pod && !first {
                    let missed = Missed {
                        span: span(version),
                        until: Timestamp::now(),
                    };
                    self.pods_missed = Some(missed);
                    news.push(News::PodsMissed(missed));
                }
                recheck = true;
            }
            Event::Listing { .. } | Event::Current | Event::Failed(_) => recheck = true,
        }
        if recheck && self.update_coverage(kind) {
            news.push(News::Currency);
        }
        news
    }

    fn put(&mut self, decoded: Decoded, span: Span, first: bool, news: &mut Vec<News>) {
        let Decoded {
            object,
            cordoned_at,
            manifest,
        } = decoded;
        let (kind, meta) = (object.kind(), object.meta());
        if let Object::Node(node) = &object {
            let (name, node) = (meta.name.clone(), Some(node.clone()));
            self.nodes_version = self.nodes_version.max(span.by);
            news.push(News::Node(NodeNews {
                name,
                node,
                cordoned_at,
                span,
            }));
        }
        let before = self
            .cluster
            .object(kind, &meta.namespace, &meta.name)
            .cloned();
        if before.as_ref() != Some(&object) {
            if !first {
                self.journal.note(before.as_ref(), Some(&object), span);
            }
            if let Some(before) = &before
                && (meta.is_deleting() || before.meta().uid != meta.uid)
            {
                self.depart(before, Some(&object), span);
            }
            self.cluster.insert(object.clone());
            news.push(News::Facts);
        }
        match manifest.filter(|_| !meta.is_deleting()) {
            Some(manifest) if self.manifests.get(&meta.uid) != Some(&manifest) => {
                self.manifests.insert(meta.uid.clone(), manifest);
                news.push(News::Facts);
            }
            Some(_) => {}
            None => drop(self.manifests.remove(&meta.uid)),
        }
    }

    fn remove(
        &mut self,
        kind: Kind,
        key: &Key,
        last: Option<&Object>,
        span: Span,
        news: &mut Vec<News>,
    ) {
        let Some(before) = self.cluster.remove(kind, key) else {
            return;
        };
        self.journal.note(Some(&before), None, span);
        self.depart(&before, last, span);
        if kind == Kind::Node {
            let name = key.name.clone();
            news.push(News::Node(NodeNews {
                name,
                node: None,
                cordoned_at: None,
                span,
            }));
        }
        news.push(News::Facts);
    }

    fn depart(&mut self, before: &Object, after: Option<&Object>, span: Span) {
        let Object::Pod(pod) = before else { return };
        let manifest = self.manifests.remove(&pod.meta.uid);
        if pod.meta.is_deleting() || pod.node.is_empty() {
            return;
        }
        let latest = match after {
            Some(Object::Pod(after)) if after.meta.uid == pod.meta.uid => after,
            _ => pod,
        };
        let (pod, disruption) = (pod.clone(), latest.state.disruption.clone());
        let seen = Instant::now();
        self.journal.departures.push(Departure {
            pod,
            disruption,
            manifest,
            span,
            seen,
        });
    }

    fn sweep(&mut self, kind: Kind, listing: &Listing, span: Span, news: &mut Vec<News>) {
        let metas = self.cluster.objects(kind).map(Object::meta);
        let gone: Vec<_> = metas
            .filter(|meta| !listing.named(&meta.uid))
            .map(|m| m.key())
            .collect();
        for key in gone {
            self.remove(kind, &key, None, span, news);
        }
        if let Some(known) = self.undecodable.get_mut(&kind) {
            known.retain(|_, uid| listing.named(uid));
        }
    }

    fn forget_undecodable(&mut self, kind: Kind, key: &Key) {
        if let Some(known) = self.undecodable.get_mut(&kind) {
            known.remove(key);
        }
    }

    /// Returns whether it changed.
    fn update_coverage(&mut self, kind: Kind) -> bool {
        self.undecodable.retain(|_, known| !known.is_empty());
        let undecodable = self.undecodable.get(&kind).and_then(|known| {
            let (first, count) = (known.keys().next()?, known.len());
            Some(format!(
                "{count} of the {} cannot be decoded, such as {first}.",
                kind.plural()
            ))
        });
        let trouble = self.feed(kind).trouble().or(undecodable);
        let coverage = trouble.map_or(Coverage::Complete, Coverage::Incomplete);
        let changed = *self.cluster.coverage(kind) != coverage;
        self.cluster.set_coverage(kind, coverage);
        changed
    }
}

fn key(meta: &Meta) -> Key {
    Key {
        namespace: meta.namespace.clone(),
        name: meta.name.clone(),
    }
}
