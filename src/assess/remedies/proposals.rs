//! The edits that may clear each cause, the least drastic first. Only a replay says which do.

use std::cell::RefCell;

use serde_json::{Value, json};

use super::edit::Edit;
use crate::api::Reason;
use crate::assess::Problem;
use crate::cluster::{Job, Kind, Object, Pod, Taint, Text, Toleration};
use crate::forecast::{BudgetCache, Context, Forecaster, lacking_room_for, local_state, owners};
use crate::wording::{counted, some_of};

/// Past this many, room is a question for `rehearse`.
const MOST_NEW_NODES: usize = 3;

pub(super) struct Proposal {
    pub(super) advice: String,
    pub(super) edits: Vec<Edit>,
    /// Whether it is worth making beside an earlier one that works.
    pub(super) is_additional: bool,
}

impl Proposal {
    pub(super) fn new(advice: String, edits: impl IntoIterator<Item = Edit>) -> Self {
        Self {
            advice,
            edits: edits.into_iter().collect(),
            is_additional: false,
        }
    }
}

pub(super) struct Proposer<'a> {
    pub(super) context: Context<'a>,
    pub(super) budgets: BudgetCache<'a>,
    /// For the nodes that Pending pods wait for.
    pub(super) forecaster: RefCell<Forecaster<'a>>,
    pub(super) is_made_up: bool,
}

impl<'a> Proposer<'a> {
    /// `drained` are the nodes that the drain is of.
    pub(super) fn for_cause(&self, pod: &'a Pod, cause: Reason, drained: &[Text]) -> Vec<Proposal> {
        match cause {
            Reason::BudgetNeverOpens | Reason::BudgetExhausted | Reason::BudgetSyncFailed => {
                self.open_budget(pod, cause, drained)
            }
            Reason::MultipleBudgets => self.keep_one_budget(pod),
            Reason::NoReadyReplica | Reason::NoBudget | Reason::MajorityLost => {
                Vec::from_iter(self.keep_one_replica_up(pod))
            }
            Reason::JobFails => self.spare_job(pod),
            Reason::QuotaExceeded => Vec::from_iter(self.raise_quotas(pod)),
            Reason::ToleratesCordon => Vec::from_iter(self.narrow_tolerations(pod)),
            Reason::PinnedByNodeName => {
                let patch = json!({"nodeName": null});
                Vec::from_iter(self.edit_template(pod, "Take nodeName out of", patch))
            }
            Reason::TopologySpread => self
                .honour_taints(pod)
                .into_iter()
                .chain(self.add_nodes(pod))
                .collect(),
            Reason::Unschedulable => self.add_nodes(pod),
            _ => Vec::new(),
        }
    }

    /// Advice that is better than the rule's own, where no edit was seen to help.
    pub(super) fn without_edit(
        &self,
        pod: &'a Pod,
        cause: Reason,
        problem: &Problem,
        drained: &[Text],
    ) -> Option<String> {
        let is_on_control_plane = self
            .context
            .node_of(pod)
            .is_some_and(|node| node.is_control_plane());
        match cause {
            Reason::BarePod if self.is_made_up => {
                Some("Run it under a Deployment or a Job.".to_owned())
            }
            Reason::BudgetExhausted => self.root_of_exhaustion(pod, drained),
            Reason::Unschedulable | Reason::TopologySpread
                if is_on_control_plane && problem.finding.reason.strands() =>
            {
                Some(format!(
                    "It waits for {} to come back, so take one control-plane node at a time.",
                    pod.node
                ))
            }
            _ => None,
        }
    }

    /// For a lone replica that a replay has shown to run twice. A rollout that may take no pod
    /// down starts the new one first.
    pub(super) fn restart_instead(&self, pod: &'a Pod) -> Option<&'static str> {
        let Object::Deployment(deployment) = self.workload_of(pod)? else {
            return None;
        };
        (deployment.replicas() == 1 && deployment.max_unavailable() == 0).then_some(
            " Or cordon the node and use kubectl rollout restart, which starts the new pod first.",
        )
    }

    /// Its top controller, unless an operator would undo an edit to that.
    pub(super) fn workload_of(&self, pod: &'a Pod) -> Option<&'a Object> {
        owners::chain(self.context.snapshot, &pod.meta)
            .last()?
            .object()
    }

    /// Edits whichever object owns the count. More replicas are no advice for a workload that has
    /// data of its own, or is built to run once.
    pub(super) fn scale(&self, pod: &'a Pod, replicas: i32) -> Option<(String, Edit)> {
        let workload = self.workload_of(pod)?;
        let is_replicable = match workload {
            Object::Deployment(deployment) => !deployment.is_recreated(),
            Object::ReplicaSet(_) => true,
            _ => false,
        };
        let mut volumes = pod.spec.volumes.iter();
        let has_disk = volumes.any(|it| it.claim_name().is_some() || it.is_inline_disk());
        if !is_replicable || has_disk || !local_state::of(self.context.snapshot, pod).is_empty() {
            return None;
        }
        let (kind, meta) = (workload.kind(), workload.meta());
        let Some(autoscaler) = self.context.snapshot.autoscaler_of(workload) else {
            let advice = format!("scale {kind} {} to {replicas} replicas", meta.name);
            return Some((advice, Edit::Scale(kind, meta.key(), replicas)));
        };
        let (mut spec, mut fields) = (json!({"minReplicas": replicas}), "minReplicas");
        if autoscaler.spec.max_replicas < replicas {
            (spec["maxReplicas"], fields) = (replicas.into(), "minReplicas and maxReplicas");
        }
        let (kind, meta) = (Kind::HorizontalPodAutoscaler, &autoscaler.meta);
        let advice = format!("set {fields} to {replicas} on {kind} {}", meta.name);
        let edit = Edit::Patch(kind, meta.key(), json!({"spec": spec}));
        meta.controller().is_none().then_some((advice, edit))
    }

    fn keep_one_replica_up(&self, pod: &'a Pod) -> Option<Proposal> {
        let workload = self.workload_of(pod)?;
        let (mut steps, mut edits) = (Vec::new(), Vec::new());
        let lead = if workload.replicas()? < 2 {
            let (advice, edit) = self.scale(pod, 2)?;
            steps.push(advice);
            edits.push(edit);
            "If it can run twice,"
        } else {
            "To keep a replica up,"
        };
        if self.context.snapshot.budgets_selecting(pod).is_empty() {
            steps.push("give it a budget of maxUnavailable: 1".to_owned());
            edits.push(self.new_budget(pod, workload)?);
        }
        let advice = format!("{lead} {}.", some_of(steps));
        (!edits.is_empty()).then(|| Proposal::new(advice, edits))
    }

    /// A Job that runs takes a higher backoffLimit, but no podFailurePolicy.
    fn spare_job(&self, pod: &'a Pod) -> Vec<Proposal> {
        let snapshot = self.context.snapshot;
        let owner = pod.meta.controller();
        let Some(job) = owner.and_then(|it| snapshot.get::<Job>(&pod.meta.namespace, &it.name))
        else {
            return Vec::new();
        };
        let (key, name) = (job.meta.key(), &job.meta.name);
        let cron_job = self
            .workload_of(pod)
            .filter(|it| it.kind() == Kind::CronJob);
        let pods = self.context.pods_of(&job.meta);
        let running = pods.filter(|&id| self.context.pod(id).is_active()).count() as i32;
        let limit = job.status.failed.saturating_add(running);
        let raise = json!({"spec": {"backoffLimit": limit}});
        let mut proposals = Vec::new();
        if !self.is_made_up {
            let advice =
                format!("Let it finish first, or set backoffLimit to {limit} on Job {name}.");
            proposals.push(Proposal::new(
                advice,
                [Edit::Patch(Kind::Job, key.clone(), raise.clone())],
            ));
        }

        // The API server takes a policy only with that restartPolicy.
        let (what, patch) = match &job.spec {
            spec if spec.template.spec.restart_policy == "Never"
                && spec.pod_failure_policy.is_none() =>
            {
                let condition = json!({"type": "DisruptionTarget", "status": "True"});
                let rule = json!({"action": "Ignore", "onPodConditions": [condition]});
                let patch = json!({"spec": {"podFailurePolicy": {"rules": [rule]}}});
                (
                    "a podFailurePolicy that ignores DisruptionTarget".to_owned(),
                    patch,
                )
            }
            _ => (format!("a backoffLimit of {limit}"), raise),
        };
        let proposal = match cron_job {
            Some(cron_job) => {
                let (cron_job, job) = (cron_job.meta().key(), key);
                let lead = if self.is_made_up {
                    "Give"
                } else {
                    "For later runs, give"
                };
                let advice = format!(
                    "{lead} the jobTemplate of CronJob {} {what}.",
                    cron_job.name
                );
                Proposal::new(
                    advice,
                    [Edit::PatchCronJob {
                        cron_job,
                        job,
                        patch,
                    }],
                )
            }
            None if self.is_made_up => {
                let advice = format!("Give Job {name} {what}.");
                Proposal::new(advice, [Edit::Patch(Kind::Job, key, patch)])
            }
            None => return proposals,
        };
        proposals.push(Proposal {
            is_additional: true,
            ..proposal
        });
        proposals
    }

    fn raise_quotas(&self, pod: &Pod) -> Option<Proposal> {
        let short = lacking_room_for(&self.context, pod);
        let (mut told, mut edits) = (Vec::new(), Vec::new());
        for lines in short.chunk_by(|a, b| std::ptr::eq(a.0, b.0)) {
            let (meta, mut hard) = (&lines[0].0.meta, json!({}));
            for (_, resource, needed) in lines {
                let needed = needed.exact(resource);
                told.push(format!(
                    "{resource} to {needed} in ResourceQuota {}",
                    meta.name
                ));
                hard[resource] = needed.into();
            }
            let patch = json!({"spec": {"hard": hard}});
            edits.push(Edit::Patch(Kind::ResourceQuota, meta.key(), patch));
        }
        (!edits.is_empty()).then(|| Proposal::new(format!("Raise {}.", some_of(told)), edits))
    }

    /// `lead` goes before "the template of".
    fn edit_template(&self, pod: &'a Pod, lead: &str, spec: Value) -> Option<Proposal> {
        let workload = self.workload_of(pod)?;
        let (kind, meta) = (workload.kind(), workload.meta());
        let advice = format!(
            "{lead} the template of {kind} {}, which restarts it.",
            meta.name
        );
        let patch = json!({"spec": {"template": {"spec": spec}}});
        matches!(kind, Kind::Deployment | Kind::StatefulSet)
            .then(|| Proposal::new(advice, [Edit::Patch(kind, meta.key(), patch)]))
    }

    /// It goes on tolerating the taints that its node has for good.
    fn narrow_tolerations(&self, pod: &'a Pod) -> Option<Proposal> {
        let owner = owners::chain(self.context.snapshot, &pod.meta);
        let template = owner.first()?.object()?.template()?;
        let mut kept = template.spec.tolerations.to_vec();
        kept.retain(|toleration| !toleration.tolerates(&Taint::CORDON));
        for taint in self.context.node_of(pod)?.spec.taints.iter() {
            if !taint.key.starts_with("node.kubernetes.io/")
                && template.spec.tolerates(taint)
                && !kept.iter().any(|toleration| toleration.tolerates(taint))
            {
                kept.push(Toleration {
                    key: taint.key.clone(),
                    operator: "Exists".into(),
                    ..Toleration::default()
                });
            }
        }
        let lead = "Take the toleration that covers the cordon out of";
        self.edit_template(pod, lead, json!({"tolerations": kept}))
    }

    fn honour_taints(&self, pod: &'a Pod) -> Option<Proposal> {
        let constraints = pod
            .spec
            .hard_spread()
            .filter(|it| it.node_taints_policy != "Honor");
        // kustomize and a server-side apply know a constraint by its first two fields.
        let patches = Vec::from_iter(constraints.map(|it| {
            json!({
                "topologyKey": it.topology_key,
                "whenUnsatisfiable": "DoNotSchedule",
                "nodeTaintsPolicy": "Honor",
            })
        }));
        let lead = "Set nodeTaintsPolicy: Honor on the spread constraints in";
        let patches = Some(patches).filter(|patches| !patches.is_empty())?;
        self.edit_template(pod, lead, json!({"topologySpreadConstraints": patches}))
    }

    /// Nobody adds a control-plane node to make room.
    fn add_nodes(&self, pod: &Pod) -> Vec<Proposal> {
        let node = self.context.node_of(pod);
        let node = node.filter(|node| !self.is_made_up && !node.is_control_plane());
        let zone = node.and_then(|node| node.zone());
        let zone = zone.map_or_else(String::new, |zone| format!(", in {zone}"));
        let proposal = |count| {
            let nodes = if count == 1 {
                "a node".to_owned()
            } else {
                counted(count, "node")
            };
            let edits = (0..count).map(|_| Edit::AddNodeLike(pod.node.clone()));
            Proposal::new(format!("First add {nodes} like {}{zone}.", pod.node), edits)
        };
        let counts = node.into_iter().flat_map(|_| 1..=MOST_NEW_NODES);
        counts.map(proposal).collect()
    }
}
