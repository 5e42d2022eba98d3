//! The facts as they arrive and change, and how complete they are.

use std::{
    borrow::Borrow,
    cmp::Ordering,
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use super::{
    CustomKind, CustomObject, CustomObjects, Fact, Key, Kind, Meta, Object, Params, PerKind, Pod,
    ServerVersion, Snapshot, Text, Time, annotation, mentions::ConfigMapMentions,
};

/// How much of a kind was read. Missing is not empty.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Coverage {
    /// Every object of the kind is here.
    Complete,
    /// A dump holds none, and cannot say whether there are any.
    Unseen,
    /// Objects are missing or stale. Holds a sentence that says why.
    Incomplete(String),
}

/// One namespace's objects by name. Copied on write, so that a clone of the cluster is cheap.
type Shelf = Arc<BTreeSet<ByName>>;

/// An object as its own key. A map would hold every name a second time.
#[derive(Clone, Debug)]
struct ByName(Object);

impl ByName {
    #[inline(always)]
    fn name(&self) -> &str {
        &self.0.meta().name
    }
}

impl Borrow<str> for ByName {
    #[inline(always)]
    fn borrow(&self) -> &str {
        self.name()
    }
}

impl Ord for ByName {
    fn cmp(&self, other: &Self) -> Ordering {
        self.name().cmp(other.name())
    }
}

impl PartialOrd for ByName {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for ByName {
    fn eq(&self, other: &Self) -> bool {
        self.name() == other.name()
    }
}

impl Eq for ByName {}

/// Every fact, by kind, namespace and name. A kind is `Complete` until it is said not to be.
#[derive(Clone, Debug, Default)]
pub(crate) struct Cluster {
    objects: PerKind<BTreeMap<Text, Shelf>>,
    coverage: BTreeMap<Kind, Coverage>,
    /// The pods whose spec has the cluster autoscaler's flags.
    autoscaler_pods: BTreeSet<Key>,
    /// By group and kind.
    custom: BTreeMap<(Text, Text), Arc<CustomObjects>>,
    pub(crate) policy_params: Arc<[Params]>,
    pub(crate) config_map_mentions: Arc<ConfigMapMentions>,
    pub(crate) server_version: Option<ServerVersion>,
    /// For a dump, its newest heartbeat of a Node: it was taken then, or minutes later.
    pub(crate) last_heartbeat: Option<Time>,
    /// Whether the user has said that the `Unseen` kinds are empty. That does not hold of a kind to
    /// which another object refers.
    pub(crate) unseen_kinds_are_empty: bool,
}

impl Cluster {
    /// Returns the object of that name that it replaces.
    pub(crate) fn insert(&mut self, object: Object) -> Option<Object> {
        match &object {
            Object::Pod(pod) if pod.spec.autoscaler_flags.is_some() => {
                self.autoscaler_pods.insert(pod.meta.key());
            }
            Object::Pod(pod) if !self.autoscaler_pods.is_empty() => {
                self.autoscaler_pods.remove(&pod.meta.key());
            }
            _ => {}
        }
        let shelf = self.objects[object.kind()]
            .entry(object.meta().namespace.clone())
            .or_default();
        let replaced = Arc::make_mut(shelf).replace(ByName(object));
        replaced.map(|replaced| replaced.0)
    }

    pub(crate) fn remove(&mut self, kind: Kind, key: &Key) -> Option<Object> {
        if kind == Kind::Pod {
            self.autoscaler_pods.remove(key);
        }
        let shelves = &mut self.objects[kind];
        let shelf = shelves.get_mut(&key.namespace)?;
        let removed = Arc::make_mut(shelf).take(key.name.as_str());
        if shelf.is_empty() {
            shelves.remove(&key.namespace);
        }
        removed.map(|removed| removed.0)
    }

    /// From here on, the cluster is known to have none of that kind.
    pub(crate) fn clear(&mut self, kind: Kind) {
        self.objects[kind].clear();
        self.coverage.remove(&kind);
    }

    /// The namespace is ignored for a kind at cluster scope.
    pub(crate) fn object(&self, kind: Kind, namespace: &str, name: &str) -> Option<&Object> {
        let namespace = if kind.is_namespaced() { namespace } else { "" };
        Some(&self.objects[kind].get(namespace)?.get(name)?.0)
    }

    /// Sorted by namespace and name.
    pub(crate) fn objects(&self, kind: Kind) -> impl Iterator<Item = &Object> {
        self.objects[kind]
            .values()
            .flat_map(|shelf| shelf.iter().map(|each| &each.0))
    }

    pub(crate) fn objects_in(
        &self,
        kind: Kind,
        namespace: &str,
    ) -> impl Iterator<Item = &Object> + use<'_> {
        self.objects[kind]
            .get(namespace)
            .into_iter()
            .flat_map(|shelf| shelf.iter().map(|each| &each.0))
    }

    pub(crate) fn namespaces_with(&self, kind: Kind) -> impl Iterator<Item = &Text> {
        self.objects[kind].keys()
    }

    pub(crate) fn count(&self, kind: Kind) -> usize {
        self.objects[kind].values().map(|shelf| shelf.len()).sum()
    }

    pub(crate) fn get<F: Fact>(&self, namespace: &str, name: &str) -> Option<&F> {
        self.object(F::KIND, namespace, name)
            .and_then(F::of)
            .map(Arc::as_ref)
    }

    pub(crate) fn all<F: Fact>(&self) -> impl Iterator<Item = &F> {
        self.objects(F::KIND).filter_map(F::of).map(Arc::as_ref)
    }

    pub(crate) fn all_in<F: Fact>(&self, namespace: &str) -> impl Iterator<Item = &F> + use<'_, F> {
        self.objects_in(F::KIND, namespace)
            .filter_map(F::of)
            .map(Arc::as_ref)
    }

    pub(super) fn autoscaler_pods(&self) -> impl Iterator<Item = &Pod> {
        (self.autoscaler_pods.iter()).filter_map(|key| self.get(&key.namespace, &key.name))
    }

    pub(crate) fn coverage(&self, kind: Kind) -> &Coverage {
        self.coverage.get(&kind).unwrap_or(&Coverage::Complete)
    }

    /// Whether an object of this kind that is not here does not exist.
    pub(crate) fn is_complete(&self, kind: Kind) -> bool {
        *self.coverage(kind) == Coverage::Complete
    }

    pub(crate) fn set_coverage(&mut self, kind: Kind, coverage: Coverage) {
        self.coverage.insert(kind, coverage);
    }

    /// `None` unless every object of the kind was read.
    pub(crate) fn custom(&self, kind: &CustomKind) -> Option<&BTreeMap<Key, CustomObject>> {
        let objects = self.custom.get(&(kind.group().into(), kind.kind.clone()))?;
        objects.is_complete.then_some(&objects.by_key)
    }

    pub(crate) fn custom_mut(&mut self, kind: &CustomKind) -> &mut CustomObjects {
        let key = (kind.group().into(), kind.kind.clone());
        Arc::make_mut(self.custom.entry(key).or_default())
    }

    pub(crate) fn snapshot(&self) -> Snapshot {
        Snapshot::new(self.clone())
    }

    /// Whether the object or its namespace says that losing it is fine.
    pub(crate) fn is_disposable(&self, object: &Meta) -> bool {
        let namespace = self.object(Kind::Namespace, "", &object.namespace);
        let own = object.annotations.get(annotation::DISPOSABLE);
        let inherited = || namespace?.meta().annotations.get(annotation::DISPOSABLE);
        own.or_else(inherited).is_some_and(|value| value == "true")
    }
}
