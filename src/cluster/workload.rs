//! The built-in controllers that make pods.

use super::{
    IntOrPercent, Labels, Meta, Selector, Shared, Template, Text,
    fields::{Condition, holding},
    pod_spec::ClaimTemplate,
    shared::List,
};

/// The label by which a Deployment tells its ReplicaSets apart.
pub(crate) const TEMPLATE_HASH: &str = "pod-template-hash";
/// The label that names the revision of a StatefulSet's or a DaemonSet's pod.
pub(crate) const REVISION_HASH: &str = "controller-revision-hash";

fields! {
    /// A ReplicaSet, or a ReplicationController, which shares its controller's code.
    struct ReplicaSet: Meta {
        spec: ReplicaSetSpec,
        status: ReplicaSetStatus,
    }

    struct ReplicaSetSpec {
        replicas: Option<i32>,
        min_ready_seconds: i32,
        selector: Option<Shared<Selector>>,
        template: Template,
    }

    struct ReplicaSetStatus {
        conditions: List<Condition>,
    } lenient {
        replicas: i32,
        available_replicas: i32,
    }

    struct ReplicationController {
        metadata: Meta,
        spec: ReplicationControllerSpec,
        status: ReplicaSetStatus,
    }

    struct ReplicationControllerSpec {
        replicas: Option<i32>,
        selector: Labels,
        template: Template,
    }

    struct DaemonSet: Meta {
        spec: DaemonSetSpec,
    }

    struct DaemonSetSpec {
        template: Option<Template>,
    }

    struct Deployment: Meta {
        spec: DeploymentSpec,
    }

    struct DeploymentSpec {
        replicas: Option<i32>,
        paused: bool,
        strategy: Option<Shared<Strategy>>,
    }

    /// How a Deployment or a StatefulSet rolls out.
    struct Strategy {
        r#type: Text,
        rolling_update: Option<RollingUpdate>,
    }

    struct RollingUpdate {
        max_surge: Option<IntOrPercent>,
        max_unavailable: Option<IntOrPercent>,
        partition: i32,
    }

    struct StatefulSet: Meta {
        spec: StatefulSetSpec,
        status: StatefulSetStatus,
    }

    struct StatefulSetSpec {
        replicas: Option<i32>,
        ordinals: Ordinals,
        min_ready_seconds: i64,
        service_name: Text,
        selector: Option<Shared<Selector>>,
        template: Template,
        volume_claim_templates: Vec<ClaimTemplate>,
        pod_management_policy: Text,
        update_strategy: Strategy,
    }

    struct Ordinals {
        start: i32,
    }

    struct StatefulSetStatus {
        ready_replicas: i32,
        available_replicas: i32,
        current_replicas: i32,
        current_revision: Text,
        update_revision: Text,
    }

    struct Job: Meta {
        spec: JobSpec,
        status: JobStatus,
    }

    struct JobSpec {
        parallelism: Option<i32>,
        completions: Option<i32>,
        backoff_limit: Option<i32>,
        backoff_limit_per_index: Option<i32>,
        max_failed_indexes: Option<i32>,
        pod_failure_policy: Option<FailurePolicy>,
        pod_replacement_policy: Text,
        success_policy: SuccessPolicy,
        suspend: bool,
        managed_by: Text,
        template: Template,
    }

    struct SuccessPolicy {
        rules: Vec<SuccessRule>,
    }

    struct SuccessRule {
        succeeded_indexes: Text,
        succeeded_count: Option<i32>,
    }

    struct FailurePolicy {
        rules: Vec<FailureRule>,
    }

    struct FailureRule {
        action: Text,
        on_exit_codes: Option<OnExitCodes>,
        on_pod_conditions: Vec<Condition>,
    }

    struct OnExitCodes {
        operator: Text,
        values: Vec<i32>,
    }

    struct JobStatus {
        succeeded: i32,
        failed: i32,
        failed_indexes: Text,
        conditions: List<Condition>,
    }
}

impl ReplicaSet {
    pub(crate) fn replicas(&self) -> i32 {
        self.spec.replicas.unwrap_or(1)
    }

    /// Whether the API server refused the last pod that it tried to create.
    pub(crate) fn fails_to_create(&self) -> bool {
        holding(&self.status.conditions, "ReplicaFailure")
            .is_some_and(|c| c.reason == "FailedCreate")
    }
}

impl From<ReplicationController> for ReplicaSet {
    fn from(controller: ReplicationController) -> Self {
        let spec = controller.spec;
        let match_labels = if spec.selector.is_empty() {
            spec.template.labels.clone()
        } else {
            spec.selector
        };
        let spec = ReplicaSetSpec {
            replicas: spec.replicas,
            selector: Some(Shared::new(Selector::of(match_labels))),
            template: spec.template,
            ..ReplicaSetSpec::default()
        };
        Self {
            meta: controller.metadata,
            spec,
            status: controller.status,
        }
    }
}

impl Deployment {
    pub(crate) fn is_recreated(&self) -> bool {
        (self.spec.strategy.as_ref()).is_some_and(|strategy| strategy.r#type == "Recreate")
    }

    /// How many pods a rollout may add to its replicas.
    pub(crate) fn max_surge(&self) -> i32 {
        let (strategy, usual) = (
            self.spec.strategy.as_ref(),
            IntOrPercent::Percent("25%".into()),
        );
        match strategy.and_then(|it| it.rolling_update.as_ref()?.max_surge.as_ref()) {
            _ if self.is_recreated() => 0,
            limit => limit.unwrap_or(&usual).rounded_up(self.replicas()).max(0),
        }
    }

    /// How many of its replicas a rollout may take down.
    pub(crate) fn max_unavailable(&self) -> i32 {
        let (strategy, replicas) = (self.spec.strategy.as_ref(), self.replicas());
        match strategy.and_then(|it| it.rolling_update.as_ref()?.max_unavailable.as_ref()) {
            _ if self.is_recreated() => replicas,
            Some(limit) => limit.rounded_down(replicas).clamp(0, replicas.max(0)),
            None => replicas / 4,
        }
    }

    pub(crate) fn replicas(&self) -> i32 {
        self.spec.replicas.unwrap_or(1)
    }
}

impl StatefulSet {
    /// The ordinal in a pod's name, if the name is one of this set's: 2 for `db-2`.
    pub(crate) fn ordinal_of(&self, pod_name: &str) -> Option<i32> {
        let digits = pod_name
            .strip_prefix(self.meta.name.as_str())?
            .strip_prefix('-')?;
        digits
            .parse()
            .ok()
            .filter(|_| digits.bytes().all(|byte| byte.is_ascii_digit()))
    }

    pub(crate) fn is_ordered(&self) -> bool {
        self.spec.pod_management_policy != "Parallel"
    }

    /// How many pods are Ready, but not yet for `minReadySeconds`.
    pub(crate) fn ready_but_unavailable(&self) -> usize {
        let (ready, available) = (self.status.ready_replicas, self.status.available_replicas);
        usize::try_from(ready.saturating_sub(available)).unwrap_or(0)
    }

    pub(crate) fn replicas(&self) -> i32 {
        self.spec.replicas.unwrap_or(1)
    }
}

impl Job {
    /// Whether it replaces a deleted pod only once that has Failed or Succeeded.
    pub(crate) fn waits_for_pods_to_end(&self) -> bool {
        self.spec.pod_replacement_policy == "Failed" || self.spec.pod_failure_policy.is_some()
    }

    /// Whether it has succeeded or failed, or is bound to.
    pub(crate) fn has_ended(&self) -> bool {
        let is_met = |rule: &SuccessRule| {
            rule.succeeded_indexes.is_empty()
                && rule
                    .succeeded_count
                    .is_some_and(|count| self.status.succeeded >= count)
        };
        self.spec.success_policy.rules.iter().any(is_met)
            || ["Complete", "Failed", "FailureTarget", "SuccessCriteriaMet"]
                .iter()
                .any(|name| holding(&self.status.conditions, name).is_some())
    }
}
