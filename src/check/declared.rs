//! The workloads that the input declares, and how many pods each has when it is smallest.

use serde_json::Value;

use super::{Question, is_running};
use crate::api::Workload;
use crate::cluster::{DecodeError, Kind, Meta, Object, Template, Text, Uid};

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

/// Keeps what facts leave out: the templates of Deployments and CronJobs, and the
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
    let trimmed = kind.maker().trim(&kind.as_maker(&whole))?;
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
pub(crate) fn is_stored(meta: &Meta) -> bool {
    meta.uid != Uid::Absent
}

impl<'a> Declared<'a> {
    fn new(question: &'a Question, object: &'a Object) -> Option<Self> {
        let (kind, meta) = (object.kind(), object.meta());
        let retained = question.templates.get(&(kind, meta.key()));
        let maker = retained.and_then(|json| kind.maker().decode(json).ok());
        let newest_set = || question.snapshot.replica_sets_of(meta).pop();
        let maker = match object {
            Object::Pod(_) => object.clone(),
            // A snapshot holds a Deployment's template only in its ReplicaSets.
            _ => (maker.filter(|maker| maker.template().is_some()))
                .or_else(|| newest_set().map(Object::ReplicaSet))?,
        };
        let autoscaler = question.snapshot.autoscaler_of(object);
        let pods = match (object, &maker, autoscaler) {
            (_, _, Some(autoscaler)) => autoscaler.min_replicas(),
            (Object::DaemonSet(_), ..) => DAEMON_SET_PODS,
            (_, Object::Job(job), _) => {
                let parallelism = job.spec.parallelism.unwrap_or(1);
                parallelism.min(job.spec.completions.unwrap_or(parallelism))
            }
            _ => object.replicas().unwrap_or(1),
        };
        Some(Self {
            object,
            maker,
            pods: pods.max(0),
            autoscaler: autoscaler.map(|autoscaler| &autoscaler.meta.name),
        })
    }

    pub(super) fn name(&self) -> Workload {
        let meta = self.object.meta();
        Workload::new(self.object.kind().name(), &meta.namespace, &meta.name)
    }

    pub(super) fn template(&self) -> Template {
        self.maker.template().unwrap_or_default()
    }
}
