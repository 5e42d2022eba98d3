//! An object is stored, and the cluster reacts to it until nothing more happens.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{SimulatedCluster, rollout::Rollout};
use crate::cluster::{
    Autoscaler, Budget, Health, Key, Kind, Labels, Meta, Node, Object, PersistentVolume, Pod,
    PodSpec, Shared, TEMPLATE_HASH, Text, Uid,
};
use crate::forecast::{
    admission::{self, AdmissionRequest, quota},
    context::Context,
    eviction::{BudgetModel, termination},
    notes::Notes,
    simulation::Effects,
    workloads,
};
use crate::wording::counted;

/// What an update did not achieve, a sentence each. An error is why it cannot be modelled.
pub(crate) type Updated = Result<Vec<String>, String>;

impl SimulatedCluster<'_> {
    /// Stores `after`, which was `before` or is new. Both are whole, and valid.
    pub(crate) fn update(&mut self, kind: Kind, before: Option<&Value>, after: &Value) -> Updated {
        let json = after.to_string();
        let mut object = (kind.decode(json.as_bytes())).map_err(|error| error.to_string())?;
        let current = self.stored(kind, &object.meta().key());
        self.set_identity(&mut object, current.as_ref());
        let namespace = object.meta().namespace.clone();
        let mut warnings = Vec::new();
        match (object, current) {
            (Object::Node(node), current) => self.update_node(&node, current.is_none()),
            (Object::Pod(pod), current) => warnings = self.update_pod(&pod, current)?,
            (Object::PodDisruptionBudget(budget), _) => self.recount(&budget),
            (Object::HorizontalPodAutoscaler(autoscaler), _) => {
                warnings = self.update_autoscaler(autoscaler)?;
            }
            (Object::PersistentVolume(mut volume), None) => {
                Arc::make_mut(&mut volume).status.phase = "Available".into();
                self.put(Object::PersistentVolume(volume));
            }
            (Object::PersistentVolumeClaim(claim), None) => {
                let named = (self.snapshot).get::<PersistentVolume>("", &claim.spec.volume_name);
                match named.map(|volume| claim.bound_to(volume)) {
                    Some(both) => both.into_iter().for_each(|object| self.put(object)),
                    None => self.put(Object::PersistentVolumeClaim(claim)),
                }
            }
            (Object::ResourceQuota(quota), _) => {
                let quota = quota::recounted(&self.context(), &quota);
                self.put(Object::ResourceQuota(Arc::new(quota)));
                self.retry_creations(&namespace);
            }
            (object, _) if matches!(kind, Kind::LimitRange | Kind::ServiceAccount) => {
                self.put(object);
                self.retry_creations(&namespace);
            }
            // A new Job is taken to have run to its end, and one that runs keeps its pods.
            (object @ (Object::Job(_) | Object::CronJob(_)), _) => self.put(object),
            (object, _) if Kind::WORKLOADS.contains(&kind) => {
                warnings = self.update_workload(object, Rollout::between(kind, before, after))?;
            }
            (object, _) => self.put(object),
        }
        self.settle_at(&[]);
        Ok(warnings)
    }

    /// The object in Kubernetes' own shape, as far as its fact goes. A Deployment has the template
    /// of its newest ReplicaSet. `None` for a kind that no remedy edits.
    pub(crate) fn manifest_of(&self, kind: Kind, key: &Key) -> Option<Value> {
        Some(match self.stored(kind, key)? {
            Object::Deployment(deployment) => {
                let mut whole = json!(deployment);
                let newest = self.snapshot.replica_sets_of(&deployment.meta).pop()?;
                let spec = json!(newest.spec);
                (whole["spec"]["template"], whole["spec"]["selector"]) =
                    (spec["template"].clone(), spec["selector"].clone());
                for path in ["/template/metadata/labels", "/selector/matchLabels"] {
                    if let Some(Value::Object(labels)) = whole["spec"].pointer_mut(path) {
                        labels.remove(TEMPLATE_HASH);
                    }
                }
                whole
            }
            Object::ReplicaSet(set) => json!(set),
            Object::StatefulSet(set) => json!(set),
            Object::Job(job) => json!(job),
            Object::PodDisruptionBudget(budget) => json!(budget),
            Object::ResourceQuota(quota) => json!(quota),
            Object::HorizontalPodAutoscaler(autoscaler) => json!(autoscaler),
            _ => return None,
        })
    }

    pub(super) fn stored(&self, kind: Kind, key: &Key) -> Option<Object> {
        (self.snapshot.object(kind, &key.namespace, &key.name)).cloned()
    }

    pub(super) fn context(&self) -> Context<'_> {
        Context::new(&self.snapshot, self.rules, self.now.into())
    }

    /// What the API server gives a new object.
    pub(super) fn new_meta(&mut self, namespace: &Text, name: Text) -> Meta {
        self.objects_made += 1;
        Meta {
            name,
            namespace: namespace.clone(),
            uid: Uid::Uuid(uuid::Uuid::from_u64_pair(u64::MAX - 1, self.objects_made)),
            creation_timestamp: Some(self.now.into()),
            generation: 1,
            ..Meta::default()
        }
    }

    fn set_identity(&mut self, object: &mut Object, current: Option<&Object>) {
        // `check` tells by its lack of a UID that a Job has not run yet.
        let is_job = object.kind() == Kind::Job;
        let meta = object.meta_mut();
        let stored = match current {
            Some(current) => current.meta().clone(),
            None if is_job => Meta::default(),
            None => self.new_meta(&meta.namespace, Text::default()),
        };
        (meta.uid, meta.creation_timestamp) = (stored.uid, stored.creation_timestamp);
        meta.generation = stored.generation;
    }

    fn update_workload(&mut self, mut workload: Object, rollout: Rollout) -> Updated {
        let mut warnings = Vec::new();
        if let Some(autoscaler) = self.snapshot.autoscaler_of(&workload)
            && let Some(asked @ 1..) = workload.replicas()
        {
            let current = self.stored(workload.kind(), &workload.meta().key());
            let had = current.and_then(|it| it.replicas()).filter(|&had| had > 0);
            let kept = within_bounds(had.unwrap_or(asked), autoscaler);
            if kept != asked && rollout.sets_replicas {
                warnings.push(format!(
                    "HorizontalPodAutoscaler {} undoes replicas: {asked}, so it is taken to have \
                     {kept}; set minReplicas there",
                    autoscaler.meta.name
                ));
            }
            workload = workload.scaled(kept);
        }
        warnings.extend(self.roll_out(workload, &rollout)?);
        Ok(warnings)
    }

    fn update_autoscaler(&mut self, autoscaler: Arc<Autoscaler>) -> Updated {
        self.put(Object::HorizontalPodAutoscaler(autoscaler.clone()));
        let namespace = &autoscaler.meta.namespace;
        let target = &autoscaler.spec.scale_target_ref;
        let Some(kind) = Kind::workload_named(&target.kind) else {
            let warning = format!("a {} is not scaled in the model", target.kind);
            return Ok(vec![warning]);
        };
        let workload = self.snapshot.object(kind, namespace, &target.name);
        match workload.and_then(|workload| Some((workload, workload.replicas()?))) {
            // Zero replicas turn an autoscaler off.
            Some((workload, had @ 1..)) if within_bounds(had, &autoscaler) != had => {
                let scaled = workload.clone().scaled(within_bounds(had, &autoscaler));
                self.roll_out(scaled, &Rollout::default())
            }
            _ => Ok(Vec::new()),
        }
    }

    fn update_pod(&mut self, pod: &Pod, current: Option<Object>) -> Updated {
        let mut labels = vec![pod.meta.labels.clone()];
        let stored = match current {
            Some(Object::Pod(current)) => {
                labels.push(current.meta.labels.clone());
                Pod {
                    meta: pod.meta.clone(),
                    ..Pod::clone(&current)
                }
            }
            _ => {
                let spec = self.admitted(&pod.meta.namespace, &pod.meta.labels, &pod.spec)?;
                let health = match pod.node.is_empty() {
                    true => Health::Starting,
                    false => Health::Ready,
                };
                Pod::unscheduled(pod.meta.clone(), &spec).placed(&pod.node, health)
            }
        };
        let (namespace, name) = (&pod.meta.namespace, &pod.meta.name);
        let earlier = self.snapshot.get::<Pod>(namespace, name);
        let earlier = Vec::from_iter(earlier.cloned().map(Arc::new));
        self.exchange_pods(earlier, vec![Arc::new(stored)]);
        self.settle_at(&[]);
        self.recount_budgets(namespace, &labels);
        let stored = self.snapshot.get::<Pod>(namespace, name);
        let waits = stored.is_some_and(|pod| pod.node.is_empty() && self.has_nodes());
        Ok(Vec::from_iter(waits.then(|| "no node takes it".to_owned())))
    }

    pub(super) fn has_nodes(&self) -> bool {
        !self.snapshot.nodes().is_empty()
    }

    pub(super) fn admitted(
        &self,
        namespace: &str,
        labels: &Labels,
        spec: &PodSpec,
    ) -> Result<Shared<PodSpec>, String> {
        let request = AdmissionRequest {
            namespace,
            labels,
            spec: spec.clone(),
            predecessor: spec,
        };
        let admitted = admission::admit(&self.context(), request, &mut Notes::default());
        let refused = |why: &str| {
            why.trim_end_matches('.')
                .replace("the replacement", "its pod")
        };
        (admitted.map(Shared::new)).map_err(|finding| refused(&finding.message))
    }

    /// Takes pods out and puts others in, with no controller but those of quotas and budgets
    /// noticing.
    pub(super) fn exchange_pods(&mut self, before: Vec<Arc<Pod>>, after: Vec<Arc<Pod>>) {
        if !before.is_empty() || !after.is_empty() {
            let effects = Effects {
                before,
                after,
                ..Effects::default()
            };
            let effects = self.ask(|forecaster| forecaster.with_statuses(Some(effects)));
            self.apply(&effects);
        }
    }

    fn recount(&mut self, budget: &Budget) {
        let budget = BudgetModel::uncounted(&self.context(), budget);
        self.put(Object::PodDisruptionBudget(Arc::new(budget)));
    }

    /// For when the pods with these labels have changed in number, or their controller's scale has.
    pub(super) fn recount_budgets(&mut self, namespace: &str, pods: &[Labels]) {
        let budgets = self.snapshot.all_in::<Budget>(namespace);
        let stale = budgets.filter(|budget| pods.iter().any(|labels| budget.selects(labels)));
        for budget in Vec::from_iter(stale.cloned()) {
            self.recount(&budget);
        }
    }

    /// What refused pods may admit them now.
    fn retry_creations(&mut self, namespace: &str) {
        let context = self.context();
        let short = Vec::from_iter(workloads::short_of_pods(&context, namespace).cloned());
        drop(context);
        for mut controller in short {
            if let Object::ReplicaSet(set) | Object::ReplicationController(set) = &mut controller {
                Arc::make_mut(set).status.conditions = Default::default();
            }
            self.put(controller);
        }
    }

    fn update_node(&mut self, node: &Node, is_new: bool) {
        let mut node = node.clone();
        if node.readiness().is_none() {
            node.set_readiness("True");
        }
        node.set_unschedulable(node.spec.unschedulable);
        let shared_labels = |other: &&Arc<Node>| {
            let labels = other.meta.labels.iter();
            (labels.filter(|(key, value)| node.meta.labels.is(key, value))).count()
        };
        let likest = self.snapshot.nodes().iter().max_by_key(shared_labels);
        let likest = likest.map(|it| it.meta.name.clone()).filter(|_| is_new);
        self.put(Object::Node(Arc::new(node.clone())));
        if let Some(likest) = likest {
            self.furnish(&node, &likest, |pod| !pod.is_static());
        }
        let evicts = |pod: &&Arc<Pod>| {
            let mut taints = node.spec.taints.iter();
            !termination::kubelet_is_down(&node)
                && taints.any(|taint| taint.effect == "NoExecute" && !pod.spec.tolerates(taint))
        };
        let evicted = self.pods_on(&node.meta.name).filter(evicts);
        let evicted = Vec::from_iter(evicted.map(|pod| pod.meta.key()));
        self.settle(&evicted, super::TYPICAL);
    }
}

fn within_bounds(replicas: i32, autoscaler: &Autoscaler) -> i32 {
    (replicas.min(autoscaler.spec.max_replicas)).max(autoscaler.min_replicas())
}

/// `2 pods stay Pending`, and the like.
pub(super) fn shortfall(wanted: i32, running: usize) -> Option<String> {
    let lacking = usize::try_from(wanted).ok()?.checked_sub(running)?;
    (lacking > 0).then(|| {
        format!(
            "of the {} that it wants, {lacking} cannot be created or scheduled",
            counted(wanted, "pod")
        )
    })
}
