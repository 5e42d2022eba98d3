//! Changes a snapshot in place, at a cost that does not grow with the cluster.
//!
//! An edit may renumber one other pod or node, so ids do not outlast it. Whoever keeps tables by
//! id brings them up to date from [`Snapshot::take_edited_nodes`].

use std::sync::Arc;

use super::{CohortId, NodeId, PodId, Snapshot, are_alike, groups::Edit, is_placed_and_unready};
use crate::cluster::{Key, Kind, Node, Object, Pod};

/// The places that a new cohort keeps for its pods, since replicas seldom come alone.
const NEW_COHORT_PLACES: usize = 8;

impl Snapshot {
    /// Adds the object, or puts it in place of the one of its name.
    pub(crate) fn put(&mut self, object: Object) {
        match (self.cluster.insert(object.clone()), object) {
            (earlier, Object::Pod(pod)) => {
                if let Some(Object::Pod(earlier)) = earlier {
                    self.remove_pod(&earlier);
                }
                self.add_pod(pod);
            }
            (_, Object::Node(node)) => self.put_node(node),
            (earlier, object) => {
                if let Some(earlier) = earlier {
                    self.reindex(Edit::Remove, &earlier);
                }
                self.reindex(Edit::Add, &object);
                self.note_namespace_edit(object.kind(), &object.meta().namespace, Some(&object));
            }
        }
    }

    /// A Node's pods stay, as they do in a cluster until they are collected.
    pub(crate) fn remove(&mut self, kind: Kind, key: &Key) {
        match self.cluster.remove(kind, key) {
            Some(Object::Pod(pod)) => self.remove_pod(&pod),
            Some(Object::Node(node)) => self.remove_node(&node),
            Some(object) => {
                self.reindex(Edit::Remove, &object);
                self.note_namespace_edit(kind, &key.namespace, None);
            }
            None => {}
        }
    }

    fn reindex(&mut self, edit: Edit, object: &Object) {
        if let Some(devices) = self.devices.get_mut() {
            devices.edit(edit, object);
        }
        if let Some(capacities) = self.capacities.get_mut() {
            capacities.edit(edit, object);
        }
        self.note_device_edit(object);
    }

    /// The ids, in order, whose node or pods have changed since the last call. Those past the last
    /// node are no longer in use.
    pub(crate) fn take_edited_nodes(&mut self) -> Vec<NodeId> {
        let mut edited = std::mem::take(&mut self.edited_nodes);
        edited.sort_unstable();
        edited.dedup();
        edited
    }

    /// The id of one of this snapshot's own pods.
    pub(crate) fn pod_id(&self, pod: &Pod) -> Option<PodId> {
        let neighbours = match self.node_id(&pod.node) {
            Some(node) => self.pods_on(node),
            None => &self.unbound,
        };
        (neighbours.iter().copied()).find(|&id| std::ptr::eq(&*self.pods[id], pod))
    }

    fn add_pod(&mut self, pod: Arc<Pod>) {
        let cohort = self.cohort_with_room_for(&pod);
        let id = self.cohorts[cohort].end;
        self.cohorts[cohort].end += 1;
        self.pods[id] = pod;
        self.list(id);
    }

    fn cohort_with_room_for(&mut self, pod: &Arc<Pod>) -> CohortId {
        let found = self.cohorts_like(pod).iter().copied().find(|&cohort| {
            self.cohorts[cohort].end < self.places_of(cohort).end
                && are_alike(self.sample_of(cohort), pod)
        });
        found.unwrap_or_else(|| {
            let (cohort, first) = (self.cohorts.len(), self.pods.len());
            self.cohorts.push(first..first);
            self.pods.resize(first + NEW_COHORT_PLACES, pod.clone());
            let namespace = self.namespaces.entry(pod.meta.namespace.clone());
            Arc::make_mut(namespace.or_default()).add_cohort(cohort, pod);
            cohort
        })
    }

    /// The last pod of its cohort takes its place, so that the cohort stays one range.
    fn remove_pod(&mut self, pod: &Pod) {
        let id = self.pod_id(pod).expect("every pod is listed");
        let cohort = self.cohorts.partition_point(|cohort| cohort.start <= id) - 1;
        self.cohorts[cohort].end -= 1;
        let last = self.cohorts[cohort].end;
        self.unlist(id);
        if last != id {
            self.unlist(last);
            self.pods.swap(id, last);
            self.list(id);
        }
    }

    fn list(&mut self, id: PodId) {
        self.relist(id, |list| {
            list.insert(list.partition_point(|&other| other < id), id);
        });
    }

    fn unlist(&mut self, id: PodId) {
        self.relist(id, |list| {
            list.remove(list.partition_point(|&other| other < id));
        });
    }

    /// Edits each of the sorted lists in which the pod belongs.
    fn relist(&mut self, id: PodId, edit: impl Fn(&mut Vec<PodId>)) {
        let node = self.node_id(&self.pods[id].node);
        self.edited_nodes.extend(node);
        edit(node.map_or(&mut self.unbound, |node| &mut self.pods_by_node[node]));
        if !self.pods[id].is_active() {
            edit(&mut self.inactive);
        } else if is_placed_and_unready(&self.pods[id]) {
            edit(&mut self.unready);
        }
    }

    fn put_node(&mut self, node: Arc<Node>) {
        let name = &node.meta.name;
        let id = self.node_id(name).unwrap_or_else(|| {
            let awaiting = (self.unbound).extract_if(.., |&mut id| self.pods[id].node == *name);
            self.pods_by_node.push(awaiting.collect());
            self.node_ids.insert(name.clone(), self.nodes.len());
            self.nodes.push(node.clone());
            self.nodes.len() - 1
        });
        self.nodes[id] = node;
        self.edited_nodes.push(id);
    }

    /// The last node takes its id.
    fn remove_node(&mut self, node: &Node) {
        let id = (self.node_ids.remove(&node.meta.name)).expect("every node is numbered");
        self.nodes.swap_remove(id);
        self.unbound.extend(self.pods_by_node.swap_remove(id));
        self.unbound.sort_unstable();
        if let Some(moved) = self.nodes.get(id) {
            self.node_ids.insert(moved.meta.name.clone(), id);
        }
        self.edited_nodes.extend([id, self.nodes.len()]);
    }
}
