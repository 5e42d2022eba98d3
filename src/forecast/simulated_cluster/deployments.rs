//! A Deployment's rollout (`pkg/controller/deployment/rolling.go`).

use std::sync::Arc;

use smol_str::format_smolstr;

use super::{SimulatedCluster, rollout::Rollout};
use crate::cluster::{
    Deployment, Kind, Labels, Object, ReplicaSet, Selector, Shared, TEMPLATE_HASH, Template,
    annotation,
};

impl SimulatedCluster<'_> {
    /// Returns whether pods of an older template remain.
    pub(super) fn roll_deployment(
        &mut self,
        deployment: &Deployment,
        change: &Rollout,
    ) -> Result<bool, String> {
        let (meta, wanted) = (&deployment.meta, deployment.replicas());
        let current = self.stored(Kind::Deployment, &meta.key());
        let mut old = self.snapshot.replica_sets_of(meta);
        if old.is_empty() && current.is_some_and(|it| it.replicas() > Some(0)) {
            return Err("its ReplicaSets are not in the input".to_owned());
        }
        let object = Object::Deployment(Arc::new(deployment.clone()));
        self.put(object.clone());
        let precedent = (old.last()).map_or_else(Vec::new, |set| self.pods_under(&set.meta));
        let template = self.as_admitted(change, &precedent);
        let is_paused = deployment.spec.paused;
        let newest = match template.filter(|_| !is_paused) {
            Some(template) => Some(self.new_set(&object, template, &change.selector, &old)),
            None => old.pop(),
        };
        let Some(mut newest) = newest.map(Object::ReplicaSet) else {
            return Ok(false);
        };

        let surge = deployment.max_surge();
        let unavailable = deployment.max_unavailable().max((surge == 0).into());
        let mut old = Vec::from_iter(old.into_iter().map(Object::ReplicaSet));
        let scale = |set: &Object| set.replicas().unwrap_or(0);
        let old_pods = old.iter().flat_map(|set| self.pods_under(set.meta()));
        let old_nodes = Vec::from_iter(old_pods.map(|pod| pod.node.clone()));
        loop {
            let remaining = old.iter().map(scale).fold(0, i32::saturating_add);
            let room = wanted.saturating_add(if is_paused { 0 } else { surge }) - remaining;
            let replicas = room.max(scale(&newest)).min(wanted);
            let mut preferred_nodes = old_nodes.clone();
            for pod in self.pods_under(newest.meta()) {
                let taken = preferred_nodes.iter().position(|node| *node == pod.node);
                taken.map(|index| preferred_nodes.swap_remove(index));
            }
            newest = newest.scaled(replicas);
            self.scale_set(newest.clone(), &preferred_nodes, &precedent);

            let pods = self.pods_under(newest.meta());
            let ready = pods.iter().filter(|pod| pod.is_ready()).count() as i32;
            let mut may_go = remaining.saturating_add(ready) - (wanted - unavailable);
            if remaining == 0 || may_go <= 0 || is_paused {
                return Ok(remaining > 0 || (is_paused && change.new.is_some()));
            }
            for set in old.iter_mut().filter(|set| scale(set) > 0) {
                let fewer = may_go.min(scale(set));
                may_go -= fewer;
                *set = set.clone().scaled(scale(set) - fewer);
                self.scale_set(set.clone(), &[], &[]);
            }
        }
    }

    fn new_set(
        &mut self,
        deployment: &Object,
        mut template: Template,
        selector: &Selector,
        older: &[Arc<ReplicaSet>],
    ) -> Arc<ReplicaSet> {
        let latest = older.last().and_then(|set| set.revision()).unwrap_or(0);
        let revision = format_smolstr!("{}", latest.saturating_add(1));
        let hash = format_smolstr!("rev{revision}");
        let hashed = |labels: &Labels| labels.with([(TEMPLATE_HASH.into(), hash.clone())]);
        let name = format_smolstr!("{}-{hash}", deployment.meta().name);
        let mut set = ReplicaSet {
            meta: self.new_meta(&deployment.meta().namespace, name),
            ..ReplicaSet::default()
        };
        set.meta.owner_references = vec![deployment.as_controller()].into();
        set.meta.annotations = set.meta.annotations.with(annotation::REVISION, revision);
        template.labels = hashed(&template.labels);
        (set.spec.template, set.spec.replicas) = (template, Some(0));
        set.spec.selector = Some(Shared::new(Selector {
            match_labels: hashed(&selector.match_labels),
            ..selector.clone()
        }));
        Arc::new(set)
    }
}
