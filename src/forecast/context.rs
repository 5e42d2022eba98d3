//! A snapshot with everything that is worked out from it once, on first use, for all its drains.

use std::{cell::OnceCell, hash::Hash, rc::Rc};

use foldhash::HashMap;

use super::{
    admission::policy,
    autoscalers,
    memo::Memo,
    notes::KindsUsed,
    owners::{self, Link},
    pool_labels::StrayLabels,
    rules::Rules,
    stateful_groups::{StatefulGroup, StatefulGroups},
};
use crate::cluster::{
    Claim, ClaimSpec, Health, Kind, Meta, Node, Object, OwnerRef, PersistentVolume, Pod, PodId,
    Service, Snapshot, StorageClass, Text, Time, Uid, annotation,
};
use crate::wording::some_of;

/// A pod that is not Ready after this long is no longer taken to be on its way. It is also the
/// default deadline for a Deployment's progress.
pub(super) const STARTUP_SECONDS: i64 = 600;

/// The simulation does not wait out longer timers: whatever waits for one is taken to be stuck.
pub(crate) const LONGEST_WAIT_SECONDS: i64 = 120;

pub(crate) struct Context<'a> {
    pub(crate) snapshot: &'a Snapshot,
    pub(crate) rules: &'a Rules,
    pub(crate) now: Time,
    /// When the drain starts, which schedules and deadlines are judged by.
    pub(super) starts_at: Time,
    /// In a roll, the Node that was deleted last. It still shows what its pool's nodes are like.
    pub(super) last_deleted: Option<&'a Node>,
    /// In a roll, how many restarts the earlier steps have used up, by the owner that limits them.
    pub(super) restarts_used: Rc<HashMap<Uid, u32>>,
    pub(super) autoscalers: autoscalers::Cache<'a>,
    pub(super) policies: policy::Cache<'a>,
    pub(super) server: OnceCell<&'a super::ServerAnswers>,
    /// The bound volumes whose node affinity asks for one value of a label, by that value.
    pub(super) pinned_volumes: OnceCell<HashMap<&'a str, Vec<&'a PersistentVolume>>>,
    pub(super) eviction_webhooks: OnceCell<Vec<super::eviction::LiveWebhook<'a>>>,
    /// A roll keeps those of its start, so that no step compares every node with its pool.
    pub(super) stray_labels: OnceCell<Rc<StrayLabels>>,
    released_claims: OnceCell<HashMap<(&'a str, &'a str), Vec<bool>>>,
    available_volumes: OnceCell<Vec<&'a PersistentVolume>>,
    /// By the namespace and the address of the pods' owner references, which replicas share.
    owner_chains: Memo<(&'a str, *const OwnerRef), Rc<[Link<'a>]>>,
    /// By the Service's namespace and name.
    pods_by_service: Memo<(&'a str, &'a str), Rc<[PodId]>>,
    unread_kinds: Memo<KindsUsed, Text>,
    /// By namespace.
    stateful_groups: Memo<&'a str, Rc<StatefulGroups<'a>>>,
}

/// An owner's namespace, kind and name.
pub(super) type OwnerKey<'a> = (&'a str, &'a str, &'a str);

pub(super) fn owner_key<'a>(dependent: &'a Meta, owner: &'a OwnerRef) -> OwnerKey<'a> {
    (&dependent.namespace, &owner.kind, &owner.name)
}

impl<'a> Context<'a> {
    pub(crate) fn new(snapshot: &'a Snapshot, rules: &'a Rules, now: Time) -> Self {
        Self {
            snapshot,
            rules,
            now,
            starts_at: rules.occasion.at.unwrap_or(now),
            last_deleted: None,
            restarts_used: Rc::default(),
            autoscalers: autoscalers::Cache::default(),
            policies: policy::Cache::default(),
            server: OnceCell::new(),
            pinned_volumes: OnceCell::new(),
            eviction_webhooks: OnceCell::new(),
            stray_labels: OnceCell::new(),
            released_claims: OnceCell::new(),
            available_volumes: OnceCell::new(),
            owner_chains: Memo::default(),
            pods_by_service: Memo::default(),
            unread_kinds: Memo::default(),
            stateful_groups: Memo::default(),
        }
    }

    /// The latest time at which the cluster is known to have been like this. A dump may be old.
    pub(super) fn observed_at(&self) -> Time {
        (self.snapshot.last_heartbeat).map_or(self.now, |heartbeat| heartbeat.min(self.now))
    }

    pub(super) fn stray_labels(&self) -> &StrayLabels {
        let find = || Rc::new(StrayLabels::of(self.snapshot, &self.rules.drainers));
        self.stray_labels.get_or_init(find)
    }

    pub(crate) fn pod(&self, id: PodId) -> &'a Pod {
        &self.snapshot.pods()[id]
    }

    /// `None` for a pod that a run has made.
    pub(super) fn existing(&self, id: PodId) -> Option<&'a Pod> {
        self.snapshot.pods().get(id).map(|pod| &**pod)
    }

    pub(crate) fn node_of(&self, pod: &Pod) -> Option<&'a Node> {
        Some(&self.snapshot.nodes()[self.snapshot.node_id(&pod.node)?])
    }

    pub(super) fn pods_on(&self, node: &Node) -> impl Iterator<Item = &'a Pod> + use<'a> {
        let snapshot = self.snapshot;
        let ids = (snapshot.node_id(&node.meta.name)).map_or(&[][..], |id| snapshot.pods_on(id));
        ids.iter().map(|&id| &*snapshot.pods()[id])
    }

    pub(super) fn namespace(&self, name: &str) -> Option<&'a Meta> {
        self.snapshot
            .object(Kind::Namespace, "", name)
            .map(Object::meta)
    }

    /// Names those of the kinds that were not read in full. It is empty if all were.
    pub(super) fn unread_kinds(&self, used: KindsUsed) -> Text {
        let names = || some_of(used.gaps(self.snapshot).map(|gap| gap.kind)).into();
        self.unread_kinds.get_or(used, names)
    }

    /// Whether it is not Ready yet, but young and without trouble.
    pub(super) fn is_starting(&self, pod: &Pod) -> bool {
        let young = |created| self.now.seconds_since(created) < STARTUP_SECONDS;
        pod.state.health == Health::Starting
            && pod.is_active()
            && pod.meta.creation_timestamp.is_some_and(young)
    }

    /// The controllers above the pod, nearest first.
    pub(super) fn owners_of(&self, pod: &'a Pod) -> Rc<[Link<'a>]> {
        let meta = &pod.meta;
        let key = (meta.namespace.as_str(), meta.owner_references.as_ptr());
        self.owner_chains
            .get_or(key, || owners::chain(self.snapshot, meta).into())
    }

    /// The pods that a workload controls, in any state.
    pub(crate) fn pods_of(&self, owner: &Meta) -> impl Iterator<Item = PodId> {
        let owned = self.snapshot.pods_owned_by(&owner.namespace, &owner.uid);
        owned.filter(|&id| self.pod(id).meta.is_controlled_by(owner))
    }

    pub(super) fn active_pods_of(&self, owner: &Meta) -> Vec<PodId> {
        Vec::from_iter(self.pods_of(owner).filter(|&id| self.pod(id).is_active()))
    }

    pub(super) fn pods_claiming(&self, claim: &Claim) -> impl Iterator<Item = PodId> + use<'a> {
        self.snapshot
            .pods_claiming(&claim.meta.namespace, &claim.meta.name)
    }

    /// A claim that names no class gets the newest default one.
    pub(super) fn storage_class_of<'c>(
        &self,
        spec: &'c ClaimSpec,
        claim: Option<&'c Claim>,
    ) -> &'c str
    where
        'a: 'c,
    {
        let is_default = |class: &&StorageClass| {
            [annotation::DEFAULT_CLASS, annotation::BETA_DEFAULT_CLASS]
                .iter()
                .any(|key| class.meta.annotations.is(key, "true"))
        };
        let default = || {
            let defaults = self.snapshot.all::<StorageClass>().filter(is_default);
            defaults
                .max_by_key(|class| class.meta.creation_timestamp)
                .map(|class| &class.meta.name)
        };
        let annotated = claim.and_then(|claim| claim.meta.annotations.get(annotation::BETA_CLASS));
        annotated
            .or(spec.storage_class_name.as_ref())
            .or_else(default)
            .map_or("", Text::as_str)
    }

    /// The volumes that a new claim could bind.
    pub(super) fn available_volumes(&self) -> &[&'a PersistentVolume] {
        let is_free = |volume: &&PersistentVolume| {
            volume.status.phase == "Available"
                && volume.spec.claim_ref.is_none()
                && !volume.meta.is_deleting()
        };
        self.available_volumes
            .get_or_init(|| self.snapshot.all().filter(is_free).collect())
    }

    /// Whether the claim's volume is Released, which shows that the claim is gone even if claims
    /// were not read.
    pub(super) fn is_released(&self, namespace: &str, claim: &str) -> bool {
        let released = self.released_claims.get_or_init(|| {
            let volumes = self.snapshot.all::<PersistentVolume>();
            grouped(volumes.filter_map(|volume| {
                let claim = volume.spec.claim_ref.as_ref()?;
                let key = (claim.namespace.as_str(), claim.name.as_str());
                Some((key, volume.status.phase == "Released"))
            }))
        });
        released
            .get(&(namespace, claim))
            .is_some_and(|volumes| volumes.iter().all(|&is_released| is_released))
    }

    /// The group of that StatefulSet, if it is in one.
    pub(crate) fn group_of(&self, namespace: &str, set: &str) -> Option<Rc<StatefulGroup<'a>>> {
        let namespace = self.snapshot.pod_namespace(namespace)?;
        let find = || Rc::new(StatefulGroups::new(self.snapshot, namespace));
        let groups = self.stateful_groups.get_or(namespace, find);
        groups.of_set(set).cloned()
    }

    /// Whether the webhook's Service has a Ready pod, or `None` where its pods cannot be told.
    pub(super) fn has_ready_backend(&self, webhook: &crate::cluster::Webhook) -> Option<bool> {
        let target = webhook.client_config.service.as_ref()?;
        let Some(service) = self
            .snapshot
            .get::<Service>(&target.namespace, &target.name)
        else {
            return self.snapshot.is_complete(Kind::Service).then_some(false);
        };
        service.selector()?;
        let has_one = (self.pods_behind(service).iter()).any(|&id| self.pod(id).is_ready());
        (has_one || self.snapshot.is_complete(Kind::Pod)).then_some(has_one)
    }

    /// The active pods that a Service selects, Ready or not.
    pub(super) fn pods_behind(&self, service: &'a Service) -> Rc<[PodId]> {
        let namespace = service.meta.namespace.as_str();
        let find = || {
            let selector = service.selector().into_iter();
            let pods =
                selector.flat_map(|selector| self.snapshot.pods_matching(namespace, &selector));
            pods.filter(|&id| self.pod(id).is_active()).collect()
        };
        self.pods_by_service
            .get_or((namespace, &service.meta.name), find)
    }
}

pub(super) fn grouped<K: Eq + Hash, T>(items: impl Iterator<Item = (K, T)>) -> HashMap<K, Vec<T>> {
    let mut groups: HashMap<_, Vec<_>> = HashMap::default();
    for (key, item) in items {
        groups.entry(key).or_default().push(item);
    }
    groups
}
