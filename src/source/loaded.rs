//! One reading of a cluster: what a command asks for, and what it gets.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::AtomicUsize;

use jiff::Timestamp;

use super::PastDrains;
use crate::cluster::{Cluster, DecodeError, Key, Kind, Object, PolicyNeeds, Text};

/// Given a fact and the JSON that it came from, any bytes to keep beside it.
pub(crate) type Retain<'a> =
    &'a (dyn Fn(&Object, &[u8]) -> Result<Option<Vec<u8>>, DecodeError> + Sync);

pub(crate) struct Request<'a> {
    pub(crate) retain: Retain<'a>,
    /// The manifests that will be laid over the cluster, whose policies need fields kept too.
    pub(crate) planned: &'a [Object],
    /// Counts up, for a progress line.
    pub(crate) objects_read: &'a AtomicUsize,
}

impl Request<'_> {
    /// What the cluster's policies need now, and once the planned objects are in it.
    pub(super) fn policy_needs(&self, cluster: &Cluster) -> PolicyNeeds {
        let mut needs = PolicyNeeds::of(cluster);
        let mut later = cluster.clone();
        for object in self.planned.iter().filter(|it| it.kind().has_expressions()) {
            later.insert(object.clone());
        }
        needs.include(PolicyNeeds::of(&later));
        needs
    }
}

#[derive(Default)]
pub(crate) struct Loaded {
    pub(crate) cluster: Cluster,
    pub(crate) retained: BTreeMap<(Kind, Key), Vec<u8>>,
    /// What was read for admission policies.
    pub(crate) policy_needs: PolicyNeeds,
    /// Those of saved DrainReports. A live cluster is asked only by the commands that need them.
    pub(crate) past_drains: PastDrains,
    /// The kubeconfig context that was read. A plain dump does not say.
    pub(crate) context: Option<String>,
    /// When it was read, if it comes from a snapshot.
    pub(crate) taken_at: Option<Timestamp>,
    /// The kinds that the user may not list.
    pub(crate) forbidden: BTreeSet<Kind>,
    /// The annotations that the rules name, and that a snapshot was taken without.
    pub(crate) unread_annotations: BTreeSet<Text>,
    /// Whether it is a snapshot of a release that kept no pod's readiness gates.
    pub(crate) lacks_readiness_gates: bool,
    /// What is wrong with each file of a folder or an archive that may hold objects which were not read.
    pub(crate) unreadable: Vec<String>,
    /// Whether any file held a Kubernetes object, of whichever kind.
    pub(crate) has_objects: bool,
    /// Whether a file of `--with` held comments and nothing else.
    pub(crate) has_file_of_comments: bool,
    /// The folders that hold a Helm chart, and not what it renders.
    pub(crate) charts: Vec<String>,
    pub(crate) warnings: Vec<String>,
}
