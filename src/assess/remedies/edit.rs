//! One change to a cluster, as a command, as a manifest, and as it is made in the model.

use serde_json::{Value, json};

use super::fix::Manifest;
use super::managers;
use crate::cluster::{Cluster, Key, Kind, Labels, Meta, Object, Text, patch};
use crate::forecast::{DrainerChoice, SimulatedCluster};
use crate::wording::{node_word, shell_word};

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Edit {
    Scale(Kind, Key, i32),
    /// A strategic merge patch.
    Patch(Kind, Key, Value),
    /// A patch to the Jobs that a CronJob will make. It is replayed on one that it has made.
    PatchCronJob {
        cron_job: Key,
        job: Key,
        patch: Value,
    },
    /// With `maxUnavailable: 1`.
    CreateBudget(Key, Labels),
    DeleteBudget(Key),
    Uncordon(Text),
    /// Only the cloud can do that, so it has no command.
    AddNodeLike(Text),
}

impl Edit {
    /// The object that it patches or creates, and the patch. A new object is a patch to nothing.
    fn as_patch(&self) -> Option<(Kind, &Key, Value)> {
        Some(match self {
            Self::Scale(kind, key, replicas) => {
                (*kind, key, json!({"spec": {"replicas": replicas}}))
            }
            Self::Patch(kind, key, patch) => (*kind, key, patch.clone()),
            Self::PatchCronJob {
                cron_job, patch, ..
            } => (
                Kind::CronJob,
                cron_job,
                json!({"spec": {"jobTemplate": patch}}),
            ),
            Self::CreateBudget(key, labels) => {
                let spec = json!({"maxUnavailable": 1, "selector": {"matchLabels": labels}});
                (Kind::PodDisruptionBudget, key, json!({"spec": spec}))
            }
            Self::DeleteBudget(_) | Self::Uncordon(_) | Self::AddNodeLike(_) => return None,
        })
    }

    /// Where it belongs, if another tool manages its object. A new budget belongs with its `workload`.
    pub(super) fn manager(
        &self,
        cluster: &Cluster,
        workload: Option<&Object>,
    ) -> Option<&'static str> {
        let stored = |kind, key: &Key| cluster.object(kind, &key.namespace, &key.name);
        let object = match self {
            Self::CreateBudget(..) => workload,
            Self::DeleteBudget(key) => stored(Kind::PodDisruptionBudget, key),
            _ => self.as_patch().and_then(|(kind, key, _)| stored(kind, key)),
        };
        managers::advice_for(object?.meta())
    }

    /// `None` for what no manifest can say.
    pub(super) fn manifest(&self, cluster: &Cluster) -> Option<Manifest> {
        let (kind, key, patch) = self.as_patch()?;
        Some(Manifest {
            kind,
            key: key.clone(),
            is_new: matches!(self, Self::CreateBudget(..)),
            manager: None,
            restated: (cluster.object(kind, &key.namespace, &key.name))
                .and_then(restated)
                .unwrap_or_else(|| json!({})),
            patch,
        })
    }

    pub(super) fn command(&self, flags: &[String]) -> Option<String> {
        // With its kind in front, no name can pass for a flag.
        let named = |kind: Kind, key: &Key| {
            let kind = match kind {
                Kind::PodDisruptionBudget => "pdb".to_owned(),
                Kind::HorizontalPodAutoscaler => "hpa".to_owned(),
                kind => kind.name().to_lowercase(),
            };
            format!("{kind}/{}", key.name)
        };
        let (key, words): (_, Vec<String>) = match self {
            Self::Scale(kind, key, replicas) => {
                let replicas = format!("--replicas={replicas}");
                (key, vec!["scale".into(), named(*kind, key), replicas])
            }
            Self::Patch(..) | Self::PatchCronJob { .. } => {
                let (kind, key, patch) = self.as_patch()?;
                (
                    key,
                    vec![
                        "patch".into(),
                        named(kind, key),
                        "-p".into(),
                        patch.to_string(),
                    ],
                )
            }
            Self::CreateBudget(key, labels) => {
                let (name, selector) = (key.name.to_string(), format!("--selector={labels}"));
                let limit = "--max-unavailable=1".into();
                (
                    key,
                    vec!["create".into(), "pdb".into(), name, selector, limit],
                )
            }
            Self::DeleteBudget(key) => {
                let budget = named(Kind::PodDisruptionBudget, key);
                (key, vec!["delete".into(), budget])
            }
            Self::Uncordon(node) => {
                let flags = flags.iter().map(|flag| format!(" {}", shell_word(flag)));
                return Some(format!(
                    "kubectl uncordon {}{}",
                    node_word(node),
                    String::from_iter(flags)
                ));
            }
            Self::AddNodeLike(_) => return None,
        };
        let start = ["kubectl", "-n", &key.namespace].into_iter();
        let all = start.chain(words.iter().chain(flags).map(String::as_str));
        Some(Vec::from_iter(all.map(shell_word)).join(" "))
    }

    /// Says whether it took effect in full: every pod that it asks for runs.
    pub(super) fn make(&self, cluster: &mut SimulatedCluster) -> bool {
        match self {
            Self::PatchCronJob { job, patch, .. } => {
                Self::Patch(Kind::Job, job.clone(), patch.clone()).make(cluster)
            }
            Self::Scale(..) | Self::Patch(..) | Self::CreateBudget(..) => {
                (self.manifest(cluster.snapshot())).is_some_and(|it| apply(&it, cluster))
            }
            Self::DeleteBudget(key) => {
                cluster.remove(Kind::PodDisruptionBudget, key);
                true
            }
            Self::Uncordon(node) => {
                cluster.uncordon(node);
                true
            }
            Self::AddNodeLike(node) => {
                let drainers = &cluster.rules().drainers;
                let drainer = drainers.for_node(DrainerChoice::AtWork, cluster.node(node));
                cluster.add_twin(node, drainer);
                true
            }
        }
    }
}

/// Says whether it took effect in full. A CronJob's has none on the Jobs that run.
pub(super) fn apply(manifest: &Manifest, cluster: &mut SimulatedCluster) -> bool {
    let before = cluster.manifest_of(manifest.kind, &manifest.key);
    if before.is_none() && !manifest.is_new {
        return false;
    }
    let mut after = before.clone().unwrap_or_default();
    patch::merge(&mut after, &manifest.json());
    cluster.update(manifest.kind, before.as_ref(), &after) == Ok(Vec::new())
}

/// `kubectl apply` removes what an earlier manifest had and this one lacks. The API server then
/// refuses a workload or an autoscaler, but it takes a budget with no selector and a quota with
/// fewer limits. So these two say again all that is known of them.
fn restated(object: &Object) -> Option<Value> {
    let spec = match object {
        Object::PodDisruptionBudget(budget) => json!(budget.spec),
        Object::ResourceQuota(quota) => {
            let mut spec = json!(quota.spec);
            for (resource, limit) in quota.spec.hard.iter() {
                spec["hard"][resource.as_str()] = limit.exact(resource).into();
            }
            spec
        }
        _ => return None,
    };
    let metadata = Meta {
        name: object.meta().name.clone(),
        labels: object.meta().labels.clone(),
        annotations: object.meta().annotations.clone(),
        ..Meta::default()
    };
    Some(json!({"metadata": metadata, "spec": spec}))
}
