//! A StatefulSet's scaling and update (`pkg/controller/statefulset/stateful_set_control.go`).

use std::{cmp::Reverse, sync::Arc};

use smol_str::format_smolstr;

use super::{SimulatedCluster, rollout::Rollout};
use crate::cluster::{
    Claim, Labels, NodeSelector, Object, PersistentVolume, Pod, Shared, StatefulSet, Text,
};

impl SimulatedCluster<'_> {
    /// Returns whether its update stopped at a pod that did not turn Ready.
    pub(super) fn roll_stateful_set(&mut self, set: &StatefulSet, rollout: &Rollout) -> bool {
        let (mut set, pods) = (set.clone(), self.pods_under(&set.meta));
        let current = self.snapshot.get(&set.meta.namespace, &set.meta.name);
        let current: StatefulSet = current.cloned().unwrap_or_else(|| set.clone());
        (set.status, set.spec.template) = (current.status, current.spec.template);
        let template = self.as_admitted(rollout, &pods);
        if let Some(template) = &template {
            set.spec.template = template.clone();
            set.status.update_revision = format_smolstr!("{}-next", set.status.update_revision);
            set.status.current_replicas = 0;
        }
        let start = set.spec.ordinals.start;
        let ordinals = start..start.saturating_add(set.replicas());
        let (mut kept, surplus): (Vec<_>, _) = pods.iter().cloned().partition(|pod| {
            (set.ordinal_of(&pod.meta.name)).is_some_and(|it| ordinals.contains(&it))
        });
        self.exchange_pods(surplus, Vec::new());
        let object = Object::StatefulSet(Arc::new(set.clone()));
        self.fill(object.clone(), &[], &pods);
        self.provision_claims(&set);

        let strategy = &set.spec.update_strategy;
        if template.is_none() || strategy.r#type == "OnDelete" {
            return false;
        }
        let partition = (strategy.rolling_update.as_ref()).map_or(0, |update| update.partition);
        kept.retain(|pod| set.ordinal_of(&pod.meta.name) >= Some(start.saturating_add(partition)));
        kept.sort_by_key(|pod| Reverse(set.ordinal_of(&pod.meta.name)));
        for pod in kept {
            let now = self.pods_under(&set.meta);
            if now.len() < ordinals.len() || now.iter().any(|pod| !pod.is_ready()) {
                return true;
            }
            let preferred_nodes = [pod.node.clone()];
            let outdated = now.into_iter().filter(|it| it.meta.name == pod.meta.name);
            self.exchange_pods(outdated.collect(), Vec::new());
            self.fill(object.clone(), &preferred_nodes, &[]);
        }
        if partition == 0 {
            set.status.current_revision = set.status.update_revision.clone();
            self.put(Object::StatefulSet(Arc::new(set)));
        }
        false
    }

    /// A new ordinal gets volumes like those of its siblings, tied to its own zone or node.
    fn provision_claims(&mut self, set: &StatefulSet) {
        let (namespace, pods) = (&set.meta.namespace, self.pods_under(&set.meta));
        for template in &set.spec.volume_claim_templates {
            let name = |pod: &Pod| format_smolstr!("{}-{}", template.metadata.name, pod.meta.name);
            let Some((claim, volume)) = pods.iter().find_map(|pod| {
                let claim = self.snapshot.get::<Claim>(namespace, &name(pod))?;
                let volume =
                    (self.snapshot).get::<PersistentVolume>("", &claim.spec.volume_name)?;
                Some((claim.clone(), volume.clone()))
            }) else {
                continue;
            };
            for pod in pods.iter().filter(|pod| !pod.node.is_empty()) {
                if self.snapshot.get::<Claim>(namespace, &name(pod)).is_some() {
                    continue;
                }
                let (mut claim, mut volume) = (claim.clone(), volume.clone());
                claim.meta = self.new_meta(namespace, name(pod));
                let volume_name = format_smolstr!("{namespace}-{}", claim.meta.name);
                volume.meta = self.new_meta(&Text::default(), volume_name);
                let node = self.snapshot.node_id(&pod.node);
                if let Some((required, node)) =
                    volume.spec.node_affinity.required.as_mut().zip(node)
                {
                    *required = tied_to(required, &self.snapshot.nodes()[node].meta.labels);
                }
                (claim.bound_to(&volume).into_iter()).for_each(|object| self.put(object));
            }
        }
    }
}

/// The same terms, asking for that node's values.
fn tied_to(selector: &NodeSelector, node: &Labels) -> Shared<NodeSelector> {
    let mut selector = selector.clone();
    let terms = selector.node_selector_terms.iter_mut();
    for requirement in terms.flat_map(|term| &mut term.match_expressions) {
        if let Some(value) = node.get(&requirement.key)
            && requirement.operator == "In"
        {
            requirement.values = vec![value.clone()];
        }
    }
    Shared::new(selector)
}
