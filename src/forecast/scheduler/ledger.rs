//! Who is on which node, and the room that is left. A simulation changes it and then reverts it.

use std::{cell::OnceCell, cmp::Reverse, rc::Rc};

use foldhash::HashSet;

use super::{
    anti_affinity_index::Repellers,
    attachments::Attachments,
    full_nodes::FullNodes,
    newcomer::Newcomer,
    nodes::{Eligibility, NodeTable},
    pod_info::{Column, Shape},
};
use crate::cluster::{Labels, Node, NodeId, PodId, Selector};
use crate::forecast::{eviction::termination, index::ByLabels, memo::Memo, world::World};

/// The first so many newcomers are scanned, not indexed, so that a one-node drain builds no index.
const FEW_NEWCOMERS: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::forecast) enum Life {
    Active,
    /// Being deleted. It still takes its room.
    Terminating,
    /// Its object exists and takes no room: it has finished, or is about to be gone anyway.
    Ended,
    Gone,
}

#[derive(Clone, Copy)]
struct Standing {
    node: Option<u32>,
    life: Life,
}

impl Standing {
    const UNPLACED: Self = Self {
        node: None,
        life: Life::Active,
    };

    fn occupies(self) -> Option<NodeId> {
        self.node
            .filter(|_| matches!(self.life, Life::Active | Life::Terminating))
            .map(|node| node as NodeId)
    }
}

/// Pods keep their ids from the snapshot, and newcomers are numbered after them.
pub(in crate::forecast) struct Ledger<'a> {
    pub(in crate::forecast) world: Rc<World<'a>>,
    pub(super) nodes: Rc<NodeTable<'a>>,
    standings: Vec<Standing>,
    shapes: Vec<Rc<Shape>>,
    residents: Vec<Vec<PodId>>,
    /// By column, then node.
    free: Vec<Vec<i64>>,
    /// By column: the nodes and their free room in the snapshot, roomiest first.
    roomiest: Vec<(Vec<i64>, OnceCell<Vec<NodeId>>)>,
    /// By cohort.
    pub(super) repellers: Repellers,
    pub(super) attachments: OnceCell<Attachments<'a>>,
    /// Pods in their grace period, which will go at a time that we can only guess.
    pub(in crate::forecast) shutting_down: Vec<PodId>,
    lowest_priority: i32,
    cordoned: Vec<bool>,
    drained: Vec<NodeId>,
    open: OnceCell<Vec<NodeId>>,
    /// How many of a spread constraint's domains the cordons take away.
    pub(super) lost_domains: Memo<Eligibility, usize>,
    pub(super) changes: Changes<'a>,
}

/// All that one simulation has done.
#[derive(Default)]
pub(super) struct Changes<'a> {
    undo: Vec<(PodId, Standing)>,
    newcomers: Vec<Rc<Newcomer<'a>>>,
    newcomers_by_labels: ByLabels,
    /// By pod.
    pub(super) repellers: Repellers,
    pub(super) volumes_taken: HashSet<&'a str>,
    lowest_priority: Option<i32>,
    room_freed: bool,
    pub(super) full_nodes: FullNodes,
}

impl<'a> Ledger<'a> {
    pub(in crate::forecast) fn new(world: Rc<World<'a>>, nodes: Rc<NodeTable<'a>>) -> Self {
        let snapshot = world.snapshot;
        let mut ledger = Self {
            standings: vec![Standing::UNPLACED; snapshot.pods().len()],
            shapes: Vec::with_capacity(snapshot.pods().len()),
            residents: (0..snapshot.nodes().len())
                .map(|node| Vec::with_capacity(snapshot.pods_on(node).len()))
                .collect(),
            free: nodes.allocatable.clone(),
            roomiest: Vec::new(),
            repellers: Repellers::default(),
            attachments: OnceCell::new(),
            shutting_down: Vec::new(),
            lowest_priority: i32::MAX,
            cordoned: snapshot
                .nodes()
                .iter()
                .map(|node| node.spec.unschedulable)
                .collect(),
            drained: Vec::new(),
            open: OnceCell::new(),
            lost_domains: Memo::default(),
            changes: Changes::default(),
            world: world.clone(),
            nodes: nodes.clone(),
        };
        for cohort in snapshot.cohorts() {
            let pod = snapshot.sample_of(cohort);
            let shape = nodes.shape(&pod.spec);
            ledger.lowest_priority = ledger.lowest_priority.min(shape.priority);
            ledger.repellers.add(&pod.meta.namespace, &pod.spec, cohort);
            ledger.shapes.resize(snapshot.pods_of(cohort).end, shape);
        }
        for &id in snapshot.inactive_pods() {
            let pod = world.pod(id);
            ledger.standings[id].life = match termination::lingers(&world, pod) {
                true => Life::Terminating,
                false => Life::Ended,
            };
            if !pod.is_finished() && !termination::hangs(&world, pod) {
                ledger.shutting_down.push(id);
            }
        }
        for node in ledger.node_ids() {
            for &pod in snapshot.pods_on(node) {
                ledger.standings[pod].node = Some(node as u32);
                if ledger.node_of(pod).is_some() {
                    ledger.charge(pod, node, 1);
                    ledger.residents[node].push(pod);
                }
            }
        }
        ledger.roomiest = ledger
            .free
            .iter()
            .map(|column| (column.clone(), OnceCell::new()))
            .collect();
        ledger
    }

    /// Cordons these nodes, in place of those drained before. They must be sorted.
    pub(in crate::forecast) fn drain(&mut self, nodes: &[NodeId]) {
        for node in std::mem::replace(&mut self.drained, nodes.to_vec()) {
            self.cordoned[node] = self.node(node).spec.unschedulable;
        }
        for &node in nodes {
            self.cordoned[node] = true;
        }
        self.open = OnceCell::new();
        self.lost_domains = Memo::default();
    }

    /// Undoes everything but the cordons.
    pub(in crate::forecast) fn revert(&mut self) {
        for (pod, standing) in std::mem::take(&mut self.changes).undo.into_iter().rev() {
            self.set(pod, standing);
        }
        self.standings.truncate(self.world.snapshot.pods().len());
        self.shapes.truncate(self.standings.len());
    }

    /// Adds a pod that has no node yet.
    pub(in crate::forecast) fn create(&mut self, pod: &Rc<Newcomer<'a>>) -> PodId {
        let id = self.standings.len();
        self.standings.push(Standing::UNPLACED);
        self.shapes.push(pod.shape.clone());
        let changes = &mut self.changes;
        changes.newcomers.push(pod.clone());
        if changes.newcomers.len() > FEW_NEWCOMERS {
            changes
                .newcomers_by_labels
                .add(pod.namespace, &pod.labels, id);
        }
        changes.repellers.add(pod.namespace, pod.spec(), id);
        changes.lowest_priority = Some(
            changes
                .lowest_priority
                .map_or(pod.priority(), |p| p.min(pod.priority())),
        );
        id
    }

    pub(in crate::forecast) fn bind(&mut self, id: PodId, pod: &Newcomer<'a>, node: NodeId) {
        let volumes = pod
            .volumes
            .picks(self.node(node), &self.changes.volumes_taken)
            .unwrap_or_default();
        self.changes.volumes_taken.extend(volumes);
        self.change(
            id,
            Standing {
                node: Some(node as u32),
                ..self.standings[id]
            },
        );
    }

    pub(in crate::forecast) fn set_life(&mut self, pod: PodId, life: Life) {
        let before = self.standings[pod];
        self.changes.room_freed |=
            life == Life::Gone && before.occupies().is_some_and(|node| !self.cordoned[node]);
        self.change(pod, Standing { life, ..before });
    }

    /// Takes an active pod off its node or puts it back, to try a preemption out.
    pub(super) fn set_aside(&mut self, pod: PodId, aside: bool) {
        let life = if aside { Life::Ended } else { Life::Active };
        self.set(
            pod,
            Standing {
                life,
                ..self.standings[pod]
            },
        );
    }

    fn change(&mut self, pod: PodId, standing: Standing) {
        self.changes.undo.push((pod, self.standings[pod]));
        self.set(pod, standing);
    }

    fn set(&mut self, pod: PodId, standing: Standing) {
        let (from, to) = (self.standings[pod].occupies(), standing.occupies());
        self.standings[pod] = standing;
        if from == to {
            return;
        }
        // Kept sorted, so that a revert restores the order too.
        if let Some(node) = from {
            self.charge(pod, node, -1);
            self.residents[node].retain(|&resident| resident != pod);
        }
        if let Some(node) = to {
            self.charge(pod, node, 1);
            let place = self.residents[node].partition_point(|&resident| resident < pod);
            self.residents[node].insert(place, pod);
        }
    }

    /// Takes the pod's requests from the node's free room, so many times.
    fn charge(&mut self, pod: PodId, node: NodeId, times: i64) {
        for amount in &self.shapes[pod].amounts {
            let free = &mut self.free[amount.column][node];
            *free = free.wrapping_sub(times * amount.units);
        }
    }

    pub(in crate::forecast) fn life(&self, pod: PodId) -> Life {
        self.standings[pod].life
    }

    /// The node on which the pod takes room.
    pub(in crate::forecast) fn node_of(&self, pod: PodId) -> Option<NodeId> {
        self.standings[pod].occupies()
    }

    /// What the pod was made from, if this simulation made it.
    pub(in crate::forecast) fn newcomer(&self, pod: PodId) -> Option<&Rc<Newcomer<'a>>> {
        self.changes
            .newcomers
            .get(pod.checked_sub(self.world.snapshot.pods().len())?)
    }

    /// The pod's namespace and labels.
    pub(super) fn identity(&self, pod: PodId) -> (&'a str, &Labels) {
        match self.newcomer(pod) {
            Some(newcomer) => (newcomer.namespace, &newcomer.labels),
            None => (
                &self.world.pod(pod).meta.namespace,
                &self.world.pod(pod).meta.labels,
            ),
        }
    }

    pub(super) fn describe(&self, pod: PodId) -> String {
        match self.newcomer(pod) {
            Some(newcomer) => format!("another replacement in {}", newcomer.namespace),
            None => self.world.pod(pod).meta.to_string(),
        }
    }

    pub(super) fn shape(&self, pod: PodId) -> &Shape {
        &self.shapes[pod]
    }

    pub(in crate::forecast) fn newcomers_matching(
        &self,
        namespace: &str,
        selector: &Selector,
    ) -> Vec<PodId> {
        let indexed = match self.changes.newcomers.len() > FEW_NEWCOMERS {
            true => self
                .changes
                .newcomers_by_labels
                .candidates(namespace, selector.anchors()),
            false => Default::default(),
        };
        let ids = self
            .newcomer_ids()
            .take(FEW_NEWCOMERS)
            .chain(indexed.iter().copied());
        ids.filter(|&id| self.identity(id).0 == namespace && selector.matches(self.identity(id).1))
            .collect()
    }

    /// The selected pods that take room, each with its node.
    pub(super) fn placed(
        &self,
        namespace: &str,
        selector: &Selector,
    ) -> impl Iterator<Item = (PodId, NodeId)> + use<'_, 'a> {
        let pods = self
            .world
            .pods_matching(namespace, selector)
            .into_iter()
            .chain(self.newcomers_matching(namespace, selector));
        pods.filter_map(|pod| Some((pod, self.node_of(pod)?)))
    }

    pub(super) fn newcomer_ids(&self) -> std::ops::Range<PodId> {
        self.world.snapshot.pods().len()..self.standings.len()
    }

    pub(in crate::forecast) fn node(&self, node: NodeId) -> &'a Node {
        &self.world.snapshot.nodes()[node]
    }

    pub(super) fn node_ids(&self) -> std::ops::Range<NodeId> {
        0..self.cordoned.len()
    }

    pub(super) fn residents(&self, node: NodeId) -> &[PodId] {
        &self.residents[node]
    }

    pub(super) fn free(&self, column: Column, node: NodeId) -> i64 {
        self.free[column][node]
    }

    pub(super) fn is_cordoned(&self, node: NodeId) -> bool {
        self.cordoned[node]
    }

    /// The nodes that are not cordoned.
    pub(super) fn open_nodes(&self) -> &[NodeId] {
        let open = || self.node_ids().filter(|&node| !self.cordoned[node]);
        self.open.get_or_init(|| open().collect())
    }

    pub(super) fn drained(&self) -> &[NodeId] {
        &self.drained
    }

    pub(in crate::forecast) fn is_drained(&self, node: NodeId) -> bool {
        self.cordoned[node] && self.drained.binary_search(&node).is_ok()
    }

    pub(super) fn lowest_priority(&self) -> i32 {
        self.lowest_priority
            .min(self.changes.lowest_priority.unwrap_or(i32::MAX))
    }

    /// Whether a node that is not cordoned has gained room.
    pub(in crate::forecast) fn room_was_freed(&self) -> bool {
        self.changes.room_freed
    }

    /// Whether the node has another number of pods than in the snapshot.
    pub(super) fn has_changed(&self, node: NodeId) -> bool {
        let slots = self.nodes.column("pods");
        self.free[slots][node] != self.roomiest[slots].0[node]
    }

    /// The nodes that had `units` free in the snapshot.
    pub(super) fn had_room(&self, column: Column, units: i64) -> &[NodeId] {
        let (free, order) = &self.roomiest[column];
        let order = order.get_or_init(|| {
            let mut order = Vec::from_iter(self.node_ids());
            order.sort_by_key(|&node| Reverse(free[node]));
            order
        });
        &order[..order.partition_point(|&node| free[node] >= units)]
    }
}
