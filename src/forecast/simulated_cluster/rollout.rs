//! The workload controllers bring their pods in line with a changed spec.
//!
//! A new pod takes the node of an old one wherever it fits there. It might really go anywhere, and
//! this keeps it in the way of the drain that is asked about.

use std::{cmp::Reverse, sync::Arc};

use serde_json::Value;
use smol_str::format_smolstr;

use super::SimulatedCluster;
use super::update::{Updated, shortfall};
use crate::cluster::{
    Annotations, Health, Kind, Meta, Object, Pod, REVISION_HASH, Selector, Shared, TEMPLATE_HASH,
    Template, Text,
};
use crate::forecast::{admission::mutations::Precedent, scheduler, workloads::MOST_VACANCIES};

/// Every pod is made and scheduled, so more would take minutes.
const MOST_REPLICAS: i32 = 10_000;

/// How a workload has changed, beyond what its fact says. The default is a mere change of scale.
#[derive(Default)]
pub(super) struct Rollout {
    /// The templates, if they differ in something that a forecast reads.
    old: Option<Template>,
    pub(super) new: Option<Template>,
    old_annotations: Annotations,
    new_annotations: Annotations,
    pub(super) selector: Selector,
    pub(super) sets_replicas: bool,
}

impl Rollout {
    pub(super) fn between(kind: Kind, before: Option<&Value>, after: &Value) -> Self {
        let read = |whole: Option<&Value>| {
            let maker = whole.and_then(|whole| kind.maker().decode(&kind.as_maker(whole)).ok());
            let mut template = maker.and_then(|it| it.template());
            // Annotations alone start no rollout here, since an older snapshot has none.
            let annotations = template
                .as_mut()
                .map(|it| std::mem::take(&mut it.annotations));
            (template, annotations.unwrap_or_default())
        };
        let ((old, old_annotations), (new, new_annotations)) = (read(before), read(Some(after)));
        let spec = &after["spec"];
        // Where the old template's images are not known, they are not taken to have changed.
        let is_same = |new: &Template, old: &Template| {
            new == old
                || (!old.spec.has_images()
                    && (&new.labels, new.spec.without_images()) == (&old.labels, old.spec.clone()))
        };
        Self {
            new: new.filter(|new| old.as_ref().is_none_or(|old| !is_same(new, old))),
            old,
            old_annotations,
            new_annotations,
            selector: serde_json::from_value(spec["selector"].clone()).unwrap_or_default(),
            sets_replicas: !spec["replicas"].is_null()
                && before.is_none_or(|before| before["spec"]["replicas"] != spec["replicas"]),
        }
    }
}

impl SimulatedCluster<'_> {
    pub(super) fn roll_out(&mut self, workload: Object, rollout: &Rollout) -> Updated {
        let (meta, wanted) = (workload.meta().clone(), workload.replicas());
        if wanted > Some(MOST_REPLICAS) {
            return Err(format!("the model makes at most {MOST_REPLICAS} replicas"));
        }
        let before = self.pods_under(&meta);
        let has_no_nodes = !self.has_nodes();
        let stays_old = match workload {
            // Only `check` does without nodes, and it makes up pods of its own.
            _ if has_no_nodes => {
                self.exchange_pods(before.clone(), Vec::new());
                self.put(workload);
                self.short_of_pods.clear();
                false
            }
            Object::Deployment(deployment) => self.roll_deployment(&deployment, rollout)?,
            Object::StatefulSet(set) => self.roll_stateful_set(&set, rollout),
            Object::DaemonSet(_) => self.roll_daemon_set(workload, rollout).map(|()| false)?,
            mut set => {
                set.meta_mut().generation += i64::from(rollout.new.is_some());
                self.scale_set(set, &[], &before);
                false
            }
        };
        let is_new = |pod: &Pod| before.iter().all(|old| old.meta.uid != pod.meta.uid);
        // Nothing but an annotation may differ, and each pod is then taken to be made in its place.
        let annotates_all = !stays_old && rollout.old_annotations != rollout.new_annotations;
        let after = self.pods_under(&meta);
        for pod in after.iter().filter(|pod| annotates_all || is_new(pod)) {
            let mut pod = Pod::clone(pod);
            let sibling = before.first().map_or(&pod.meta, |old| &old.meta);
            pod.meta.annotations =
                (sibling.annotations).changed(&rollout.old_annotations, &rollout.new_annotations);
            self.put(Object::Pod(Arc::new(pod)));
        }
        let labels = before.iter().chain(&after).map(|it| it.meta.labels.clone());
        let mut labels = Vec::from_iter(labels);
        labels.dedup();
        self.recount_budgets(&meta.namespace, &labels);

        let scheduled = after.iter().filter(|pod| !pod.node.is_empty()).count();
        let warning = match wanted {
            _ if has_no_nodes => None,
            _ if all_fail(&before) && after.iter().any(|pod| is_new(pod)) => {
                Some("all its pods are failing, so the new ones are taken to fail too".to_owned())
            }
            _ if stays_old => Some("its rollout stops, and pods of the old template remain".into()),
            wanted => wanted.and_then(|wanted| shortfall(wanted, scheduled)),
        };
        Ok(Vec::from_iter(warning))
    }

    /// The active pods that it controls, itself or through its ReplicaSets.
    pub(super) fn pods_under(&self, workload: &Meta) -> Vec<Arc<Pod>> {
        let sets = self.snapshot.replica_sets_of(workload);
        let owners = Vec::from_iter(sets.iter().map(|set| &set.meta).chain([workload]));
        let pods = self.snapshot.objects_in(Kind::Pod, &workload.namespace);
        let own = pods.filter_map(|object| match object {
            Object::Pod(pod) if owners.iter().any(|it| pod.meta.is_controlled_by(it)) => Some(pod),
            _ => None,
        });
        own.filter(|pod| pod.is_active()).cloned().collect()
    }

    /// The new template, with what admission and operators did to the pods of the old one.
    pub(super) fn as_admitted(&self, rollout: &Rollout, pods: &[Arc<Pod>]) -> Option<Template> {
        let new = Template {
            annotations: rollout.new_annotations.clone(),
            ..rollout.new.clone()?
        };
        let Some((old, pod)) = rollout.old.as_ref().zip(pods.last()) else {
            return Some(new);
        };
        let added = pod.meta.labels.iter().filter(|(key, value)| {
            !old.labels.has(key)
                && ![TEMPLATE_HASH, REVISION_HASH].contains(&key.as_str())
                && pods.iter().all(|other| other.meta.labels.is(key, value))
        });
        let origin = &*old.spec;
        let spec = Precedent { pod, origin }.applied_to(&self.context(), &new.spec);
        Some(Template {
            labels: new.labels.or(&added.cloned().collect()),
            spec: Shared::new(spec),
            ..new
        })
    }

    /// Stores the controller, and lets it make the pods that it lacks. They fail if all of
    /// `precedent` do.
    pub(super) fn fill(
        &mut self,
        controller: Object,
        preferred_nodes: &[Text],
        precedent: &[Arc<Pod>],
    ) {
        let before = self.pods_under(controller.meta());
        for _ in 0..=controller.replicas().unwrap_or(0).max(0) as usize / MOST_VACANCIES {
            self.put(controller.clone());
            self.settle_at(preferred_nodes);
        }
        if all_fail(precedent) {
            let mut made = self.pods_under(controller.meta());
            made.retain(|pod| before.iter().all(|old| old.meta.uid != pod.meta.uid));
            let failing = made.iter().map(|it| it.placed(&it.node, Health::Failing));
            let failing = failing.map(Arc::new).collect();
            self.exchange_pods(made, failing);
        }
    }

    /// A ReplicaSet deletes first the pods that do not run, then those that share a node with
    /// others of their Deployment, then the newest.
    pub(super) fn scale_set(
        &mut self,
        set: Object,
        preferred_nodes: &[Text],
        precedent: &[Arc<Pod>],
    ) {
        let mut pods = self.pods_under(set.meta());
        let wanted = usize::try_from(set.replicas().unwrap_or(0)).unwrap_or(0);
        if pods.len() > wanted {
            let parent = set.meta().controller().and_then(|it| {
                (self.snapshot).object(it.known_kind()?, &set.meta().namespace, &it.name)
            });
            let family = self.pods_under(parent.unwrap_or(&set).meta());
            pods.sort_by_cached_key(|pod| {
                let neighbours = family.iter().filter(|it| it.node == pod.node).count();
                let runs = (!pod.node.is_empty(), pod.is_ready());
                (Reverse(runs), neighbours, pod.meta.creation_timestamp)
            });
            self.exchange_pods(pods.split_off(wanted), Vec::new());
        }
        self.fill(set, preferred_nodes, precedent);
    }

    fn roll_daemon_set(&mut self, set: Object, rollout: &Rollout) -> Result<(), String> {
        self.put(set.clone());
        let (meta, before) = (set.meta(), self.pods_under(set.meta()));
        let Some(template) = self.as_admitted(rollout, &before) else {
            return Ok(());
        };
        let spec = self.admitted(&meta.namespace, &template.labels, &template.spec)?;
        let mut nodes = self.snapshot.nodes().to_vec();
        nodes.retain(|node| scheduler::runs_daemon(&spec, node));
        let pods = nodes.iter().map(|node| {
            let name = format_smolstr!("{}-{}", meta.name, node.meta.name);
            let own = Meta {
                labels: template.labels.clone(),
                owner_references: vec![set.as_controller()].into(),
                ..self.new_meta(&meta.namespace, name)
            };
            Arc::new(Pod::unscheduled(own, &spec).placed(&node.meta.name, Health::Ready))
        });
        let pods = pods.collect();
        self.exchange_pods(before, pods);
        Ok(())
    }
}

/// Whether the pods that have had a node show that the workload does not start.
fn all_fail(pods: &[Arc<Pod>]) -> bool {
    let mut placed = pods.iter().filter(|pod| !pod.node.is_empty()).peekable();
    placed.peek().is_some() && placed.all(|pod| pod.state.health == Health::Failing)
}
