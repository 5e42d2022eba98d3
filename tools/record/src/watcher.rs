//! Follows every pod, to know when the cluster has come to rest and what happened on the way.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use harness::api::Api;
use serde_json::Value;

use crate::pod;

pub(crate) struct Watcher {
    versions: Receiver<Value>,
    /// The last version of each pod by UID, those that are gone included.
    pods: BTreeMap<String, Value>,
    changed_at: Instant,
    /// How many Ready pods each workload had at [`Self::begin`], if it had any.
    pub(crate) ready_at_start: BTreeMap<String, usize>,
    /// The workloads that have since had none, if only for a moment.
    pub(crate) outages: BTreeSet<String>,
    pub(crate) preempted: BTreeSet<String>,
}

impl Watcher {
    pub(crate) fn start(api: &Api) -> Self {
        Self {
            versions: api.watch("/api/v1/pods?labelSelector="),
            pods: BTreeMap::new(),
            changed_at: Instant::now(),
            ready_at_start: BTreeMap::new(),
            outages: BTreeSet::new(),
            preempted: BTreeSet::new(),
        }
    }

    /// The cluster is built, and what happens from now on counts.
    pub(crate) fn begin(&mut self) {
        self.catch_up();
        self.ready_at_start = self.ready();
        self.preempted.clear();
    }

    /// Counts as a change, since pods are about to react to something.
    pub(crate) fn expect_changes(&mut self) {
        self.changed_at = Instant::now();
    }

    /// Takes in changes until there is a short pause, and returns the time since the last.
    pub(crate) fn catch_up(&mut self) -> Duration {
        loop {
            match self.versions.recv_timeout(Duration::from_millis(250)) {
                Ok(pod) => self.take(pod),
                Err(RecvTimeoutError::Timeout) => return self.changed_at.elapsed(),
                Err(RecvTimeoutError::Disconnected) => panic!("the watch on pods has ended"),
            }
        }
    }

    fn take(&mut self, pod: Value) {
        self.changed_at = Instant::now();
        if pod::condition_with(&pod, "PreemptionByScheduler").is_some() {
            self.preempted.insert(pod::full_name(&pod));
        }
        let workload = pod::workload(&pod);
        self.pods.insert(pod::uid(&pod).to_owned(), pod);
        if self.ready_at_start.contains_key(&workload) && !self.ready().contains_key(&workload) {
            self.outages.insert(workload);
        }
    }

    /// How many Ready pods each workload has, if it has any. DaemonSets are left out.
    pub(crate) fn ready(&self) -> BTreeMap<String, usize> {
        self.count(|pod| pod::is_ready(pod) && !pod::belongs_to_its_node(pod))
    }

    pub(crate) fn count(&self, counts: impl Fn(&Value) -> bool) -> BTreeMap<String, usize> {
        let mut by_workload = BTreeMap::new();
        for pod in self.pods.values().filter(|pod| counts(pod)) {
            *by_workload.entry(pod::workload(pod)).or_default() += 1;
        }
        by_workload
    }
}
