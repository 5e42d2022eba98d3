//! Spares a pod what a drain would do to it, to show what the room that it frees is needed for.

use std::sync::Arc;

use super::SimulatedCluster;
use crate::cluster::{Health, Key, Node, Object, Pod, PodSpec, Shared, Text};

impl SimulatedCluster<'_> {
    /// Makes a pod that has left again, as a controller would. It is placed when the cluster settles.
    pub(crate) fn recreate(&mut self, pod: &Pod) {
        let health = if pod.is_ready() {
            Health::Starting
        } else {
            pod.state.health
        };
        self.put(Object::Pod(Arc::new(pod.placed(&Text::default(), health))));
    }

    /// Makes a bare pod that takes as much room, and that neither volumes nor a host name tie to a node.
    pub(crate) fn add_stand_in(&mut self, pod: &Pod, name: Text) {
        let selector = pod.spec.node_selector.iter();
        let spec = PodSpec {
            volumes: Vec::new(),
            node_selector: (selector.filter(|(key, _)| key != Node::HOSTNAME).cloned()).collect(),
            ..PodSpec::clone(&pod.spec)
        };
        let mut stand_in = Pod {
            meta: Default::default(),
            spec: Shared::new(spec),
            ..pod.clone()
        };
        (stand_in.meta.namespace, stand_in.meta.name) = (pod.meta.namespace.clone(), name);
        self.recreate(&stand_in);
    }

    /// No other pod can preempt it from now on, and it preempts none.
    pub(crate) fn shield(&mut self, key: &Key) {
        let pod = self.snapshot.get::<Pod>(&key.namespace, &key.name);
        let Some(pod) = pod.filter(|pod| pod.spec.priority != Some(i32::MAX)) else {
            return;
        };
        let spec = Shared::new(PodSpec {
            priority: Some(i32::MAX),
            preemption_policy: "Never".into(),
            ..PodSpec::clone(&pod.spec)
        });
        self.put(Object::Pod(Arc::new(Pod {
            spec,
            ..pod.clone()
        })));
    }
}
