//! What sets some drains apart from a plain `kubectl drain`.

use std::thread::sleep;
use std::time::Duration;

use fastrand::Rng;
use harness::api::collection_of;
use harness::objects::{Object, deployment, object, pod};
use http::Method;
use serde_json::{Value, json};

use crate::drain::{Ending, Lane};

const URGENT: &str = "urgent";
const FLAPS: usize = 3;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Twist {
    /// A replacement preempts a bare pod on the spare node.
    Preempts,
    /// A plain delete forces pods through a budget that allows nothing.
    Forces,
    /// A drain taint comes and goes a few times before the cordon, and nothing is evicted.
    Flaps,
}

impl Twist {
    pub(crate) fn of(number: u64, ending: Ending) -> Option<Self> {
        match number % 8 {
            _ if !matches!(ending, Ending::Uncordon | Ending::Replaced) => None,
            3 => Some(Self::Preempts),
            5 => Some(Self::Forces),
            6 => Some(Self::Flaps),
            _ => None,
        }
    }
}

pub(crate) fn priority_class() -> Object {
    object("scheduling.k8s.io/v1", "PriorityClass", URGENT).with(json!({"value": 1000}))
}

impl Lane<'_> {
    /// A workload that does not fit on one node with the victim.
    pub(crate) fn preemptor(&self, number: u64) -> Object {
        let workload = deployment(&format!("urgent-{number}"), 1).cpu("2");
        let workload = workload.pod_spec(json!({"priorityClassName": URGENT}));
        self.confine(workload).on(&self.name)
    }

    /// Fills the spare node with a bare pod.
    pub(crate) fn add_victim(&self, number: u64) -> Object {
        let victim = pod(&format!("bare-victim-{number}")).namespace(&self.name);
        let victim = victim.cpu("3").on(&self.spare);
        self.call(Method::POST, &collection_of(&victim.0), &victim.0);
        victim
    }

    pub(crate) fn flap(&self, rng: &mut Rng) {
        let taint = json!({"key": "ToBeDeletedByClusterAutoscaler", "effect": "NoSchedule"});
        for _ in 0..FLAPS {
            for taints in [json!([taint]), Value::Null] {
                let patch = json!({"spec": {"taints": taints}});
                self.call(Method::PATCH, &self.node_path(), &patch);
                sleep(Duration::from_millis(rng.u64(100..1200)));
            }
        }
    }
}
