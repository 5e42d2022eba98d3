//! Holds the power-off gates of each record against the pods as they really were.
//!
//! Pods and reports are in one etcd, so their resourceVersions tell which came first. A gate is
//! false if it was stored as True while a pod of the drain was still there, or before its
//! replacement was Ready. For `SafeToReboot`, a pod that can run nowhere else may wait.

use std::collections::BTreeMap;

use harness::api::condition;
use harness::reports::rows;
use serde_json::Value;

use crate::drain::version;
use crate::truth::Drain;
use crate::versions::{Arrival, Seen};

pub(crate) const GATES: [&str; 2] = ["SafeToPowerOff", "SafeToReboot"];

/// What the watch saw of one pod.
#[derive(Default)]
struct Life {
    app: Value,
    last_version: u64,
    /// It was not Ready before this version. `None` if it never was.
    ready_from: Option<u64>,
}

/// By UID.
pub(crate) struct Lives(BTreeMap<String, Life>);

impl Lives {
    pub(crate) fn of(pods: &[Seen]) -> Self {
        let mut lives = BTreeMap::<_, Life>::new();
        for Seen { object, arrival } in pods {
            let meta = &object["metadata"];
            let life = lives.entry(meta["uid"].to_string()).or_default();
            if condition(object, "Ready") == Some("True") {
                let earliest = if *arrival == Arrival::Listed {
                    life.last_version
                } else {
                    version(object)
                };
                life.ready_from.get_or_insert(earliest);
            }
            life.app = meta["labels"]["app"].clone();
            life.last_version = version(object);
        }
        Self(lives)
    }

    fn get(&self, uid: &Value) -> Option<&Life> {
        self.0.get(&uid.to_string())
    }

    /// Why a gate that is True in this version of the drain's record should not be.
    pub(crate) fn objection(&self, gate: &str, claim: &Value, drain: &Drain) -> Option<String> {
        let stored_at = version(claim);
        let originals = Vec::from_iter(drain.uids.iter().map(Value::to_string));
        let leaving = (drain.evicted.iter()).filter(|pod| drain.on_node.contains(&pod.uid));
        for pod in leaving.clone() {
            let life = self.get(&pod.uid);
            if life.is_some_and(|life| life.last_version > stored_at) {
                return Some(format!("{} was still there", pod.name));
            }
            if pod.fate == "Lost" || (pod.fate == "Stranded" && gate == "SafeToReboot") {
                continue;
            }
            let wanted = leaving.clone().filter(|peer| peer.app == pod.app).count();
            let is_ready_replacement = |life: &&Life| {
                life.app == pod.app && life.ready_from.is_some_and(|from| from < stored_at)
            };
            let newcomers = self.0.iter().filter(|(uid, _)| !originals.contains(uid));
            let ready = newcomers.map(|(_, life)| life).filter(is_ready_replacement);
            // A pod can come and go while the API server's restart has broken this watch.
            let unseen = rows(claim).iter().filter(|row| {
                let new = &row["replacement"]["uid"];
                let is_peer = (leaving.clone()).any(|it| it.uid == row["uid"] && it.app == pod.app);
                is_peer && new.is_string() && self.get(new).is_none()
            });
            if ready.count() + unseen.count() < wanted {
                return Some(format!("a replacement of {} was not Ready", pod.app));
            }
        }
        None
    }
}
