//! The nodes that drainers and autoscalers add for the pods that fit no existing one.

use super::{
    autoscalers::{self, Denial, NodeRequest, Offer, Supplier},
    drainer::NodeDrain,
    scheduler::{Attempt, NewNode, NewPod, SchedulerCache},
};
use crate::cluster::Node;

#[derive(Clone, Default)]
pub(super) struct AddedNodes {
    pub(super) nodes: Vec<NewNode>,
    /// How many of them are there before the first eviction.
    launched: usize,
}

/// When an autoscaler is asked for a node.
#[derive(Clone, Copy)]
pub(super) struct Circumstances<'c> {
    /// The node that the pod leaves.
    pub(super) old: Option<&'c Node>,
    /// The nodes that their autoscaler is about to delete.
    pub(super) leaving: &'c [&'c Node],
    /// Whether it is the drainer that asks, before it evicts.
    pub(super) is_ahead: bool,
}

impl AddedNodes {
    pub(super) fn launched(
        cache: &SchedulerCache,
        offers: impl IntoIterator<Item = Offer>,
    ) -> Self {
        let nodes = Vec::from_iter(offers.into_iter().map(|it| NewNode::new(cache, it)));
        let launched = nodes.len();
        Self { nodes, launched }
    }

    /// Whether the node is there by the time that a replacement is made.
    pub(super) fn is_launched(&self, index: usize) -> bool {
        index < self.launched
    }

    fn place_among(
        &mut self,
        attempt: &Attempt,
        pod: &NewPod,
        is_open: impl Fn(usize, &NewNode) -> bool,
    ) -> Option<usize> {
        let mut nodes = self.nodes.iter().enumerate();
        let takes = |&(index, new): &_| is_open(index, new) && attempt.fits_new(new, &self.nodes);
        let (index, _) = nodes.find(takes)?;
        self.nodes[index].take(pod);
        Some(index)
    }

    fn add(&mut self, mut new: NewNode, pod: &NewPod) -> usize {
        new.take(pod);
        self.nodes.push(new);
        self.nodes.len() - 1
    }

    pub(super) fn place_on_launched<'a>(
        &mut self,
        cache: &SchedulerCache<'a>,
        pod: &NewPod<'a>,
    ) -> Option<usize> {
        let launched = Some(self.launched).filter(|&count| count > 0)?;
        self.place_among(&Attempt::new(cache, pod), pod, |index, _| index < launched)
    }

    /// One like the pod's old node is tried first, which keeps replicas in their zones.
    pub(super) fn place_on_twin<'a>(
        &mut self,
        cache: &SchedulerCache<'a>,
        pod: &NewPod<'a>,
        drain: NodeDrain,
    ) -> Option<usize> {
        let others = match (drain.provisions(), drain.surges()) {
            (true, _) => cache.node_ids().collect(),
            (false, true) => cache.drained().to_vec(),
            (false, false) => return None,
        };
        let (attempt, drainer) = (Attempt::new(cache, pod), drain.drainer);
        let own = cache.context.snapshot.node_id(&drain.node.meta.name)?;
        let pool = drainer.pool_of(drain.node);
        let others = others.into_iter();
        let others = others.filter(|&id| id != own && drainer.pool_of(cache.node(id)) == pool);
        let possible = [own].into_iter().chain(others);
        for like in possible.filter(|&like| attempt.may_fit_one_like(like)) {
            let like = cache.node(like);
            let is_twin = |new: &NewNode| {
                new.offer.supplier == Supplier::Drainer && new.offer.like == like.meta.name
            };
            if let Some(index) = self.place_among(&attempt, pod, |_, new| is_twin(new)) {
                return Some(index);
            }
            if drain.provisions() || !self.nodes.iter().any(is_twin) {
                let like = cache.context.stray_labels().as_pool_makes(like);
                let offer = Offer::twin(&like, &drainer.taints, Supplier::Drainer);
                let new = NewNode::new(cache, offer);
                if attempt.fits_new(&new, &self.nodes) {
                    return Some(self.add(new, pod));
                }
            }
        }
        None
    }

    /// Places the pod on a node that an autoscaler has added already, or adds for it.
    pub(super) fn place_on_supplied<'a>(
        &mut self,
        cache: &SchedulerCache<'a>,
        pod: &NewPod<'a>,
        circumstances: Circumstances,
    ) -> Result<usize, Vec<Denial>> {
        if !autoscalers::may_add_nodes(&cache.context) {
            return Err(Vec::new());
        }
        let is_supplied = |_, new: &NewNode| new.offer.supplier != Supplier::Drainer;
        if let Some(index) = self.place_among(&Attempt::new(cache, pod), pod, is_supplied) {
            return Ok(index);
        }
        let new = self.ask(cache, pod, circumstances)?;
        Ok(self.add(new, pod))
    }

    /// The further node that an autoscaler would add for the pod.
    pub(super) fn ask<'a>(
        &self,
        cache: &SchedulerCache<'a>,
        pod: &NewPod<'a>,
        circumstances: Circumstances,
    ) -> Result<NewNode, Vec<Denial>> {
        let request = NodeRequest {
            spec: pod.spec(),
            labels: &pod.labels,
            needs: &pod.needed_labels(),
            old: circumstances.old,
            added: &Vec::from_iter(self.nodes.iter().map(|new| &new.offer)),
            leaving: circumstances.leaving,
            launches_first: circumstances.is_ahead,
        };
        let attempt = Attempt::new(cache, pod);
        autoscalers::find_node(&cache.context, &request, |offer| {
            Some(NewNode::new(cache, offer)).filter(|new| attempt.fits_new(new, &self.nodes))
        })
    }
}
