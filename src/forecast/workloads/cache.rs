//! Keeps each workload's model from one drain to the next.

use std::{ops::Deref, rc::Rc};

use super::workload::Workload;
use crate::cluster::Uid;
use crate::forecast::{
    context::{Context, OwnerKey},
    memo::Memo,
    scheduler::NodeTable,
    startup,
};

/// Between drains. Keeps the memory of forecasting every node from growing with the cluster.
const MOST_WORKLOADS_KEPT: usize = 256;

/// The [`Context`], with what the workload rules need besides.
pub(in crate::forecast) struct WorkloadContext<'a> {
    pub(in crate::forecast) base: Rc<Context<'a>>,
    pub(in crate::forecast) nodes: Rc<NodeTable>,
    pub(in crate::forecast) startup: startup::Cache<'a>,
    pub(super) workloads: Memo<OwnerKey<'a>, Rc<Workload<'a>>>,
    /// By the owner's namespace, API version and UID, since two groups may have a kind of one name.
    pub(super) third_party_workloads: Memo<(&'a str, &'a str, &'a Uid), Rc<Workload<'a>>>,
}

impl<'a> WorkloadContext<'a> {
    pub(in crate::forecast) fn new(base: Rc<Context<'a>>, nodes: Rc<NodeTable>) -> Self {
        Self {
            base,
            nodes,
            startup: startup::Cache::default(),
            workloads: Memo::default(),
            third_party_workloads: Memo::default(),
        }
    }

    /// Call it only between drains: within one, a workload is known by its address.
    pub(in crate::forecast) fn trim_caches(&self) {
        self.workloads.bound(MOST_WORKLOADS_KEPT);
        self.third_party_workloads.bound(MOST_WORKLOADS_KEPT);
    }
}

impl<'a> Deref for WorkloadContext<'a> {
    type Target = Context<'a>;

    fn deref(&self) -> &Context<'a> {
        &self.base
    }
}
