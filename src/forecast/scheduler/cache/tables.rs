//! Fills the cache's tables, and keeps them from one state of an edited snapshot to the next.

use std::{cell::OnceCell, cmp::Reverse, rc::Rc};

use super::{Changes, Lifecycle, Placement, SchedulerCache};
use crate::cluster::{NodeId, PodId, Snapshot};
use crate::forecast::{
    context::Context,
    eviction::termination,
    memo::Memo,
    scheduler::{
        anti_affinity_index::AntiAffinityIndex, attachments::Attachments, nodes::NodeTable,
        pod_info::PodInfo,
    },
};

/// The parts of a [`SchedulerCache`] that take a visit to every pod or node to make.
pub(in crate::forecast) struct Tables {
    pub(in crate::forecast) nodes: Rc<NodeTable>,
    placements: Vec<Placement>,
    pod_infos: Vec<Rc<PodInfo>>,
    pods_on: OnceCell<Vec<Vec<PodId>>>,
    free: Vec<Vec<i64>>,
    room_at_start: Vec<(Vec<i64>, OnceCell<Vec<NodeId>>)>,
    anti_affinity: AntiAffinityIndex,
    attachments: OnceCell<Attachments>,
    lowest_priority: i32,
    cordoned: Vec<bool>,
    cohorts_read: usize,
    /// The nodes whose entries are out of date.
    stale: Vec<NodeId>,
}

impl Tables {
    fn empty(nodes: Rc<NodeTable>, snapshot: &Snapshot) -> Self {
        let columns = nodes.allocatable.len();
        Self {
            nodes,
            placements: Vec::new(),
            pod_infos: Vec::with_capacity(snapshot.pods().len()),
            pods_on: OnceCell::new(),
            free: vec![Vec::new(); columns],
            room_at_start: vec![Default::default(); columns],
            anti_affinity: AntiAffinityIndex::default(),
            attachments: OnceCell::new(),
            lowest_priority: i32::MAX,
            cordoned: Vec::new(),
            cohorts_read: 0,
            stale: Vec::from_iter(0..snapshot.nodes().len()),
        }
    }

    pub(in crate::forecast) fn new(snapshot: &Snapshot) -> Self {
        Self::empty(Rc::new(NodeTable::new(snapshot)), snapshot)
    }

    /// The tables for a snapshot in which these nodes, or their pods, have since been edited.
    pub(in crate::forecast) fn after(mut self, snapshot: &Snapshot, edited: Vec<NodeId>) -> Self {
        let nodes = Rc::get_mut(&mut self.nodes);
        if !nodes.is_some_and(|nodes| nodes.refresh(snapshot, &edited)) {
            return Self::new(snapshot);
        }
        Self {
            stale: edited,
            ..self
        }
    }
}

impl<'a> SchedulerCache<'a> {
    pub(in crate::forecast) fn new(context: Rc<Context<'a>>, nodes: Rc<NodeTable>) -> Self {
        let tables = Tables::empty(nodes, context.snapshot);
        Self::from_tables(context, tables)
    }

    pub(in crate::forecast) fn from_tables(context: Rc<Context<'a>>, tables: Tables) -> Self {
        let mut cache = Self {
            context,
            nodes: tables.nodes,
            placements: tables.placements,
            pod_infos: tables.pod_infos,
            pods_on: tables.pods_on,
            free: tables.free,
            room_at_start: tables.room_at_start,
            anti_affinity: tables.anti_affinity,
            attachments: tables.attachments,
            shutting_down: Vec::new(),
            lowest_priority: tables.lowest_priority,
            cordoned: tables.cordoned,
            drained: Vec::new(),
            open: OnceCell::new(),
            lost_domains: Memo::default(),
            device_answers: Default::default(),
            changes: Changes::default(),
        };
        let nodes = cache.context.snapshot.nodes().len();
        let present = &tables.stale[..tables.stale.partition_point(|&node| node < nodes)];
        cache.read_cohorts(tables.cohorts_read);
        cache.read_lifecycles(present, tables.cohorts_read == 0);
        cache.read_nodes(present);
        cache.rank_nodes(&tables.stale);
        cache
    }

    pub(in crate::forecast) fn into_tables(mut self) -> Tables {
        self.drain(&[]);
        Tables {
            cohorts_read: self.context.snapshot.cohorts().end,
            stale: Vec::new(),
            nodes: self.nodes,
            placements: self.placements,
            pod_infos: self.pod_infos,
            pods_on: self.pods_on,
            free: self.free,
            room_at_start: self.room_at_start,
            anti_affinity: self.anti_affinity,
            attachments: self.attachments,
            lowest_priority: self.lowest_priority,
            cordoned: self.cordoned,
        }
    }

    fn read_cohorts(&mut self, first: usize) {
        let snapshot = self.context.snapshot;
        for cohort in snapshot.cohorts().skip(first) {
            let pod = snapshot.sample_of(cohort);
            let pod_info = self.nodes.pod_info(&pod.spec);
            self.lowest_priority = self.lowest_priority.min(pod_info.priority);
            (self.anti_affinity).add(&pod.meta.namespace, &pod.spec, cohort);
            (self.pod_infos).resize(snapshot.places_of(cohort).end, pod_info);
        }
        (self.placements).resize(snapshot.pods().len(), Placement::UNPLACED);
    }

    fn read_lifecycles(&mut self, stale: &[NodeId], is_first_read: bool) {
        let (context, snapshot) = (&self.context, self.context.snapshot);
        if !is_first_read {
            let bound = stale.iter().flat_map(|&node| snapshot.pods_on(node));
            for &id in bound.chain(snapshot.unbound_pods()) {
                self.placements[id] = Placement::UNPLACED;
            }
        }
        for &id in snapshot.inactive_pods() {
            let pod = context.pod(id);
            self.placements[id].lifecycle = match termination::terminates_slowly(context, pod) {
                true => Lifecycle::Terminating,
                false => Lifecycle::Ended,
            };
            if !pod.is_finished() && !termination::hangs(context, pod) {
                self.shutting_down.push(id);
            }
        }
    }

    fn read_nodes(&mut self, stale: &[NodeId]) {
        let snapshot = self.context.snapshot;
        let count = snapshot.nodes().len();
        if let Some(pods_on) = self.pods_on.get_mut() {
            pods_on.resize(count, Vec::new());
        }
        self.cordoned.resize(count, false);
        self.free.iter_mut().for_each(|free| free.resize(count, 0));
        for &node in stale {
            self.cordoned[node] = self.node(node).spec.unschedulable;
            for (free, allocatable) in self.free.iter_mut().zip(&self.nodes.allocatable) {
                free[node] = allocatable[node];
            }
            for &pod in snapshot.pods_on(node) {
                self.placements[pod].node = Some(node as u32);
                if self.node_of(pod).is_some() {
                    self.charge(pod, node, 1);
                }
            }
            if let Some(pods_on) = self.pods_on.get_mut() {
                pods_on[node] = snapshot.pods_on(node).to_vec();
                pods_on[node].retain(|&pod| self.placements[pod].occupies().is_some());
            }
            if let Some(attachments) = self.attachments.get_mut() {
                attachments.forget_detached(snapshot, &snapshot.nodes()[node].meta.name);
            }
        }
    }

    /// Notes each node's free room, and moves the stale ones to their place in the order by room.
    fn rank_nodes(&mut self, stale: &[NodeId]) {
        for (now, (noted, order)) in self.free.iter().zip(&mut self.room_at_start) {
            let Some(order) = order.get_mut() else {
                noted.clone_from(now);
                continue;
            };
            let place = |order: &[NodeId], free: &[i64], node: NodeId| {
                let rank = |node: NodeId| (Reverse(free[node]), node);
                order.partition_point(|&other| rank(other) < rank(node))
            };
            let moved = stale.iter().filter(|&&id| noted.get(id) != now.get(id));
            let moved = Vec::from_iter(moved.copied());
            for &node in moved.iter().filter(|&&node| node < noted.len()) {
                order.remove(place(order, noted, node));
            }
            noted.resize(now.len(), 0);
            for &node in moved.iter().filter(|&&node| node < now.len()) {
                noted[node] = now[node];
                order.insert(place(order, noted, node), node);
            }
        }
    }
}
