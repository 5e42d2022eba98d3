//! Which problems of an ended drain came about. The others were forecast for pods that never left.

use std::collections::BTreeSet;

use crate::api::{DrainReportStatus, Effect};
use crate::assess::Problem;
use crate::cluster::Text;

/// The default is for problems that all came about.
#[derive(Default)]
pub(super) struct Hindsight {
    /// The namespace and name of each pod that outlasted the drain.
    stayed: BTreeSet<(Text, Text)>,
}

impl Hindsight {
    pub(super) fn of(status: &DrainReportStatus) -> Self {
        let is_node_gone = status.drain.as_ref().is_some_and(|it| it.node_deleted);
        let pods = status.pods.iter();
        let names = |has_left: bool| {
            let pods = (pods.clone())
                .filter(|pod| has_left == (pod.evicted_at.is_some() || is_node_gone))
                .map(|pod| (Text::from(&pod.namespace), Text::from(&pod.name)));
            BTreeSet::from_iter(pods)
        };
        // A StatefulSet's pod can leave, and another of its name come back.
        Self {
            stayed: &names(false) - &names(true),
        }
    }

    /// A pod holds a drain up by staying, and does any other harm by leaving.
    pub(super) fn was_only_forecast(&self, problem: &Problem) -> bool {
        let has_stayed =
            |namespace: &str, name: &Text| self.stayed.contains(&(namespace.into(), name.clone()));
        let Some(origin) = &problem.origin else {
            return false;
        };
        let namespace = &problem.workload.namespace;
        let is_own = *origin.namespace == **namespace && problem.pods.contains(&origin.name);
        problem.effect != Effect::Stops
            && has_stayed(&origin.namespace, &origin.name)
            && (!is_own || problem.pods.iter().all(|pod| has_stayed(namespace, pod)))
    }
}
