//! The workloads that the input declares, and how many pods each has when it is smallest.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{Question, is_running};
use crate::cluster::{
    Autoscaler, DecodeError, Fact, Kind, Meta, Object, ReplicaSet, Template, Text, Uid,
};

/// One pod on the drained node, and one on all the others.
const DAEMON_SET_PODS: i32 = 2;

/// A workload or a bare pod that no controller made.
pub(super) struct Declared<'a> {
    pub(super) object: &'a Object,
    /// What makes its pods: a ReplicaSet for a Deployment, a Job for a CronJob. Its annotations
    /// are those of the pods.
    pub(super) maker: Object,
    pub(super) pods: i32,
    pub(super) autoscaler: Option<&'a Text>,
}

/// The kind whose fact holds all that matters of this kind's spec.
fn maker_kind(kind: Kind) -> Kind {
    match kind {
        Kind::CronJob => Kind::Job,
        Kind::Deployment | Kind::DaemonSet => Kind::ReplicaSet,
        kind => kind,
    }
}

/// Keeps what facts leave out: the templates of Deployments, DaemonSets and CronJobs, and the
/// annotations of every template.
pub(crate) fn retain_template(
    object: &Object,
    json: &[u8],
) -> Result<Option<Vec<u8>>, DecodeError> {
    let (kind, meta) = (object.kind(), object.meta());
    if !Kind::WORKLOADS.contains(&kind) || meta.controller().is_some() {
        return Ok(None);
    }
    let whole: Value = serde_json::from_str(&String::from_utf8_lossy(json)).unwrap_or_default();
    let spec = match kind {
        Kind::CronJob => &whole["spec"]["jobTemplate"]["spec"],
        _ => &whole["spec"],
    };
    let annotations = &spec["template"]["metadata"]["annotations"];
    let maker = json!({
        "metadata": {"name": meta.name, "namespace": meta.namespace, "annotations": annotations},
        "spec": spec,
    });
    let trimmed = maker_kind(kind).trim(maker.to_string().as_bytes())?;
    Ok(Some(trimmed.to_string().into_bytes()))
}

/// An error is a workload whose pod template is not in the input.
pub(super) fn all<'a>(
    question: &'a Question,
) -> impl Iterator<Item = Result<Declared<'a>, &'a Object>> {
    let kinds = Kind::WORKLOADS.into_iter().chain([Kind::Pod]);
    let objects = kinds.flat_map(|kind| question.snapshot.objects(kind));
    let objects = objects.filter(|object| {
        let meta = object.meta();
        meta.controller().is_none()
            && !meta.is_deleting()
            && match object {
                Object::Pod(pod) => pod.is_bare() && !is_running(pod),
                // One that has been created runs once, so its real pods say all that there is.
                Object::Job(_) => !is_stored(meta),
                _ => true,
            }
    });
    objects.map(|object| Declared::new(question, object).ok_or(object))
}

/// Whether it comes from an API server, and not from a manifest.
pub(super) fn is_stored(meta: &Meta) -> bool {
    meta.uid != Uid::Absent
}

impl<'a> Declared<'a> {
    fn new(question: &'a Question, object: &'a Object) -> Option<Self> {
        let (kind, meta) = (object.kind(), object.meta());
        let retained = question.templates.get(&(kind, meta.key()));
        let maker = retained.and_then(|json| maker_kind(kind).decode(json).ok());
        let has_template = |maker: &Object| {
            template_of(maker).is_some_and(|template| !template.spec.containers.is_empty())
        };
        let maker = match object {
            Object::Pod(_) => object.clone(),
            _ => (maker.filter(has_template)).or_else(|| largest_replica_set(question, meta))?,
        };
        let autoscaler = autoscaler_of(question, object);
        let pods = match (object, &maker, autoscaler) {
            (_, _, Some(autoscaler)) => autoscaler.spec.min_replicas.unwrap_or(1).max(1),
            (Object::DaemonSet(_), ..) => DAEMON_SET_PODS,
            (Object::Deployment(deployment), ..) => deployment.replicas(),
            (_, Object::ReplicaSet(set) | Object::ReplicationController(set), _) => set.replicas(),
            (_, Object::StatefulSet(set), _) => set.replicas(),
            (_, Object::Job(job), _) => {
                let parallelism = job.spec.parallelism.unwrap_or(1);
                parallelism.min(job.spec.completions.unwrap_or(parallelism))
            }
            _ => 1,
        };
        Some(Self {
            object,
            maker,
            pods: pods.max(0),
            autoscaler: autoscaler.map(|autoscaler| &autoscaler.meta.name),
        })
    }

    pub(super) fn template(&self) -> Template {
        template_of(&self.maker).unwrap_or_default()
    }

    pub(super) fn has_replicas(&self) -> bool {
        use Kind::{Deployment, ReplicaSet, ReplicationController, StatefulSet};
        [Deployment, ReplicaSet, ReplicationController, StatefulSet].contains(&self.object.kind())
    }
}

fn template_of(maker: &Object) -> Option<Template> {
    Some(match maker {
        Object::ReplicaSet(set) | Object::ReplicationController(set) => set.spec.template.clone(),
        Object::StatefulSet(set) => set.spec.template.clone(),
        Object::Job(job) => job.spec.template.clone(),
        Object::Pod(pod) => Template {
            labels: pod.meta.labels.clone(),
            spec: pod.spec.clone(),
        },
        _ => return None,
    })
}

/// A snapshot holds a Deployment's template only in its ReplicaSets.
fn largest_replica_set(question: &Question, deployment: &Meta) -> Option<Object> {
    let sets = (question.snapshot).objects_in(Kind::ReplicaSet, &deployment.namespace);
    let own = sets.filter_map(ReplicaSet::of).filter(|set| {
        let owner = set.meta.controller();
        owner.is_some_and(|owner| owner.uid == deployment.uid && owner.name == deployment.name)
    });
    let largest = own.max_by_key(|set| (set.replicas(), set.meta.creation_timestamp))?;
    Some(Object::ReplicaSet(Arc::clone(largest)))
}

fn autoscaler_of<'a>(question: &'a Question, object: &Object) -> Option<&'a Autoscaler> {
    let meta = object.meta();
    let of_keda = question.manifests.autoscalers.iter();
    let all = (question.snapshot.all_in::<Autoscaler>(&meta.namespace))
        .chain(of_keda.filter_map(Autoscaler::of).map(Arc::as_ref));
    all.filter(|autoscaler| autoscaler.meta.namespace == meta.namespace)
        .find(|autoscaler| {
            let target = &autoscaler.spec.scale_target_ref;
            target.name == meta.name && target.kind == object.kind().name()
        })
}
