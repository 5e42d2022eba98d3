//! One change to a cluster, both as a command and as it is made in the model.

use serde_json::{Value, json};

use crate::cluster::{Cluster, Key, Kind, Labels, Object, Text, patch};
use crate::forecast::{DrainerChoice, SimulatedCluster};
use crate::wording::{node_word, shell_word};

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
    /// The object that it changes. A new budget belongs with its `workload`.
    pub(super) fn target<'c>(
        &self,
        cluster: &'c Cluster,
        workload: Option<&'c Object>,
    ) -> Option<&'c Object> {
        let (kind, key) = match self {
            Self::Scale(kind, key, _) | Self::Patch(kind, key, _) => (*kind, key),
            Self::PatchCronJob { cron_job, .. } => (Kind::CronJob, cron_job),
            Self::DeleteBudget(key) => (Kind::PodDisruptionBudget, key),
            Self::CreateBudget(..) => return workload,
            Self::Uncordon(_) | Self::AddNodeLike(_) => return None,
        };
        cluster.object(kind, &key.namespace, &key.name)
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
        let patching = |kind, key: &Key, patch: &Value| {
            vec![
                "patch".into(),
                named(kind, key),
                "-p".into(),
                patch.to_string(),
            ]
        };
        let (key, words): (_, Vec<String>) = match self {
            Self::Scale(kind, key, replicas) => {
                let replicas = format!("--replicas={replicas}");
                (key, vec!["scale".into(), named(*kind, key), replicas])
            }
            Self::Patch(kind, key, patch) => (key, patching(*kind, key, patch)),
            Self::PatchCronJob {
                cron_job, patch, ..
            } => {
                let patch = json!({"spec": {"jobTemplate": patch}});
                (cron_job, patching(Kind::CronJob, cron_job, &patch))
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
        let mut patched = |kind, key, patch: &Value| {
            cluster.manifest_of(kind, key).is_some_and(|before| {
                let mut after = before.clone();
                patch::merge(&mut after, patch, &Value::Null);
                cluster.update(kind, Some(&before), &after) == Ok(Vec::new())
            })
        };
        match self {
            Self::Scale(kind, key, replicas) => {
                patched(*kind, key, &json!({"spec": {"replicas": replicas}}))
            }
            Self::Patch(kind, key, patch) => patched(*kind, key, patch),
            Self::PatchCronJob { job, patch, .. } => patched(Kind::Job, job, patch),
            Self::CreateBudget(key, labels) => {
                let budget = json!({
                    "metadata": {"namespace": key.namespace, "name": key.name},
                    "spec": {"maxUnavailable": 1, "selector": {"matchLabels": labels}},
                });
                cluster
                    .update(Kind::PodDisruptionBudget, None, &budget)
                    .is_ok()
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
