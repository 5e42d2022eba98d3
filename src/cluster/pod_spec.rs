//! The part of a pod's spec that decides whether it is admitted and where it can run.

use serde::{Deserialize, Serialize};

use super::{
    Annotations, ClaimSpec, Image, Labels, NodeSelector, PolicyView, PullPolicy, Quantities,
    Selector, Shared, Taint, Text,
    security::{Handler, Lifecycle, Security},
    selector::NodeSelectorTerm,
    shared::List,
};

fields! {
    #[serde(remote = "Self")]
    struct PodSpec {
        unknown_fields: List<Text>,
        containers: Vec<Container>,
        init_containers: Vec<Container>,
        resources: Resources,
        overhead: Quantities,
        volumes: Vec<Volume>,
        node_name: Text,
        node_selector: Labels,
        affinity: Option<Shared<Affinity>>,
        tolerations: List<Toleration>,
        topology_spread_constraints: List<SpreadConstraint>,
        priority: Option<i32>,
        priority_class_name: Text,
        preemption_policy: Text,
        runtime_class_name: Text,
        service_account_name: Text,
        scheduler_name: Text,
        scheduling_gates: List<Named>,
        resource_claims: List<PodResourceClaim>,
        restart_policy: Text,
        active_deadline_seconds: Option<i64>,
        termination_grace_period_seconds: Option<i64>,
        host_network: bool,
        #[serde(rename = "hostPID")]
        host_pid: bool,
        #[serde(rename = "hostIPC")]
        host_ipc: bool,
        /// If it runs the cluster autoscaler, those of its flags that are read. Kubernetes has no
        /// such field: it stands in for the command and the arguments.
        autoscaler_flags: Option<Labels>,
        /// Whether a pod's resources may have changed since it was admitted.
        #[serde(skip)]
        may_be_resized: bool,
    } lenient {
        os: Named,
        image_pull_secrets: List<Named>,
        host_users: Option<bool>,
        readiness_gates: List<ReadinessGate>,
        security_context: Option<Shared<Security>>,
    }

    struct Named {
        name: Text,
    }

    struct ReadinessGate {
        condition_type: Text,
    }

    struct Container {
        name: Text,
        resources: Resources,
        ports: Vec<Port>,
        restart_policy: Text,
        readiness_probe: Option<Handler>,
        startup_probe: Option<Handler>,
    } lenient {
        image: Image,
        image_pull_policy: Option<PullPolicy>,
        liveness_probe: Handler,
        restart_policy_rules: List<RestartRule>,
        lifecycle: Lifecycle,
        volume_mounts: Vec<Mount>,
        security_context: Option<Shared<Security>>,
    }

    #[serde(remote = "Self")]
    struct Resources {
        unknown_fields: List<Text>,
        requests: Quantities,
        limits: Quantities,
    }

    struct PodResourceClaim {
        name: Text,
        resource_claim_name: Text,
        resource_claim_template_name: Text,
    }

    struct RestartRule {
        action: Text,
    }

    struct Port {
        container_port: i32,
        host_port: i32,
        #[serde(rename = "hostIP")]
        host_ip: Text,
        protocol: Text,
    }

    struct Mount {
        name: Text,
        mount_path: Text,
        read_only: bool,
    }

    #[serde(remote = "Self")]
    struct Volume {
        unknown_fields: List<Text>,
        name: Text,
        empty_dir: Option<EmptyDir>,
        host_path: Option<HostPath>,
        persistent_volume_claim: Option<ClaimSource>,
        ephemeral: Option<Box<Ephemeral>>,
        gce_persistent_disk: Option<Box<Disk>>,
        aws_elastic_block_store: Option<Box<Disk>>,
        iscsi: Option<Box<Disk>>,
        rbd: Option<Box<Disk>>,
        nfs: Option<super::server_address::ServerAddress>,
        csi: super::server_address::InlineCsi,
    }

    struct EmptyDir {
        medium: Text,
    }

    struct HostPath {
        path: Text,
        r#type: Text,
    }

    struct ClaimSource {
        claim_name: Text,
    }

    struct Ephemeral {
        volume_claim_template: ClaimTemplate,
    }

    struct ClaimTemplate {
        metadata: Named,
        spec: ClaimSpec,
    }

    /// The fields by which the four kinds of inline disk name their device.
    struct Disk {
        pd_name: Text,
        #[serde(rename = "volumeID")]
        volume_id: Text,
        iqn: Text,
        target_portal: Text,
        pool: Text,
        image: Text,
        monitors: Vec<Text>,
        read_only: bool,
    }

    #[serde(remote = "Self")]
    struct Toleration {
        unknown_fields: List<Text>,
        key: Text,
        operator: Text,
        value: Text,
        effect: Text,
        toleration_seconds: Option<i64>,
    }

    #[serde(remote = "Self")]
    struct Affinity {
        unknown_fields: List<Text>,
        node_affinity: NodeAffinity,
        pod_affinity: PodAffinity,
        pod_anti_affinity: PodAffinity,
    }

    #[serde(remote = "Self")]
    struct NodeAffinity {
        unknown_fields: List<Text>,
        #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
        required: Option<Shared<NodeSelector>>,
        #[serde(rename = "preferredDuringSchedulingIgnoredDuringExecution")]
        preferred: List<Preference>,
    }

    struct Preference {
        weight: i32,
        preference: NodeSelectorTerm,
    }

    #[serde(remote = "Self")]
    struct PodAffinity {
        unknown_fields: List<Text>,
        #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
        required: List<AffinityTerm>,
        #[serde(rename = "preferredDuringSchedulingIgnoredDuringExecution")]
        preferred: List<PreferredTerm>,
    }

    struct PreferredTerm {
        pod_affinity_term: AffinityTerm,
    }

    #[serde(remote = "Self")]
    struct AffinityTerm {
        unknown_fields: List<Text>,
        label_selector: Option<Shared<Selector>>,
        namespaces: List<Text>,
        namespace_selector: Option<Shared<Selector>>,
        topology_key: Text,
        match_label_keys: List<Text>,
        mismatch_label_keys: List<Text>,
    }

    #[serde(remote = "Self")]
    struct SpreadConstraint {
        unknown_fields: List<Text>,
        label_selector: Option<Shared<Selector>>,
        topology_key: Text,
        max_skew: i32,
        min_domains: Option<i32>,
        when_unsatisfiable: Text,
        node_affinity_policy: Text,
        node_taints_policy: Text,
        match_label_keys: List<Text>,
    }

    struct TemplateFields {
        metadata: TemplateMeta,
        spec: PodSpec,
        policy_view: Option<PolicyView>,
    }

    struct TemplateMeta {
        labels: Labels,
    } lenient {
        annotations: Annotations,
    }
}

// The fields of Kubernetes 1.34 that are not read, and do not decide where a pod can run.
keep_unknown_fields! {
    PodSpec skips [
        "automountServiceAccountToken", "dnsConfig", "dnsPolicy", "enableServiceLinks",
        "ephemeralContainers", "hostAliases", "hostname", "hostnameOverride",
        "serviceAccount",
        "setHostnameAsFQDN", "shareProcessNamespace", "subdomain",
    ];
    // Each of these claims is also among the pod's `resourceClaims`.
    Resources skips ["claims"];
    // Pod Security needs the names of the other sources, such as `cephfs`.
    Volume skips ["configMap", "downwardAPI", "image", "projected", "secret"];
    Toleration skips [];
    Affinity skips [];
    NodeAffinity skips [];
    PodAffinity skips [];
    AffinityTerm skips [];
    SpreadConstraint skips [];
}

impl PodSpec {
    /// A running pod's spec as a template: without what admission takes from its classes.
    pub(crate) fn as_template(&self) -> Self {
        Self {
            priority: None,
            preemption_policy: Text::default(),
            overhead: Quantities::default(),
            ..self.clone()
        }
    }

    /// Drops what no forecast reads, such as the token volume with its random name, so that the
    /// replicas of a workload, and often many workloads, share one copy.
    pub(super) fn share(mut self) -> Shared<Self> {
        self.volumes.retain(|volume| !volume.is_name_only());
        self.volumes.shrink_to_fit();
        for containers in [&mut self.containers, &mut self.init_containers] {
            for container in containers.iter_mut() {
                container
                    .ports
                    .retain(|port| self.host_network || port.host_port > 0);
                container.ports.shrink_to_fit();
                let on_node = |mount: &Mount| {
                    self.volumes
                        .iter()
                        .any(|volume| volume.name == mount.name && volume.is_on_node())
                };
                container.volume_mounts.retain(on_node);
                container.volume_mounts.shrink_to_fit();
            }
            containers.shrink_to_fit();
        }
        Shared::new(self)
    }

    pub(crate) fn has_images(&self) -> bool {
        self.all_containers().any(|it| it.image.is_known())
    }

    /// As a snapshot of a release that read no images has it.
    pub(crate) fn without_images(&self) -> Shared<Self> {
        let mut spec = self.clone();
        spec.image_pull_secrets = List::default();
        for container in spec.all_containers_mut() {
            (container.image, container.image_pull_policy) = (Image::default(), None);
        }
        Shared::new(spec)
    }

    pub(crate) fn all_containers(&self) -> impl Iterator<Item = &Container> {
        self.init_containers.iter().chain(&self.containers)
    }

    pub(crate) fn all_containers_mut(&mut self) -> impl Iterator<Item = &mut Container> {
        self.init_containers.iter_mut().chain(&mut self.containers)
    }

    /// Those of each container, and the pod's own.
    pub(crate) fn all_resources(&self) -> impl Iterator<Item = &Resources> {
        let of_containers = self.all_containers().map(|container| &container.resources);
        of_containers.chain([&self.resources])
    }

    pub(crate) fn tolerates(&self, taint: &Taint) -> bool {
        self.tolerations
            .iter()
            .any(|toleration| toleration.tolerates(taint))
    }

    /// How long it may take to shut down.
    pub(crate) fn grace_seconds(&self) -> i64 {
        self.termination_grace_period_seconds.unwrap_or(30).max(0)
    }

    pub(crate) fn required_nodes(&self) -> Option<&Shared<NodeSelector>> {
        self.affinity.as_ref()?.node_affinity.required.as_ref()
    }

    pub(crate) fn affinity_terms(&self) -> &[AffinityTerm] {
        self.affinity
            .as_ref()
            .map_or(&[], |affinity| &affinity.pod_affinity.required)
    }

    pub(crate) fn anti_affinity_terms(&self) -> &[AffinityTerm] {
        self.affinity
            .as_ref()
            .map_or(&[], |affinity| &affinity.pod_anti_affinity.required)
    }

    pub(crate) fn all_affinity_terms(&self) -> impl Iterator<Item = &AffinityTerm> {
        let terms = self.affinity_terms().iter();
        terms.chain(self.anti_affinity_terms())
    }

    /// The spread constraints that filter nodes; the others only rank them.
    pub(crate) fn hard_spread(&self) -> impl Iterator<Item = &SpreadConstraint> {
        self.topology_spread_constraints
            .iter()
            .filter(|c| c.when_unsatisfiable != "ScheduleAnyway")
    }

    /// The scheduler's name, unless it is the default one. GKE's profile differs only in scoring.
    pub(crate) fn other_scheduler(&self) -> Option<&Text> {
        const DEFAULT: [&str; 2] = ["default-scheduler", "gke.io/optimize-utilization-scheduler"];
        Some(&self.scheduler_name)
            .filter(|name| !name.is_empty() && !DEFAULT.contains(&name.as_str()))
    }
}

impl Container {
    pub(crate) fn pull_policy(&self) -> PullPolicy {
        (self.image_pull_policy).unwrap_or_else(|| self.image.default_policy())
    }

    /// Whether its image has to be on the node already.
    pub(crate) fn needs_preloading(&self) -> bool {
        match self.pull_policy() {
            PullPolicy::Never => true,
            PullPolicy::IfNotPresent => self.image.is_local,
            PullPolicy::Always => false,
        }
    }

    /// Asked of an init container: whether it runs for the pod's whole life.
    pub(crate) fn is_sidecar(&self) -> bool {
        self.restart_policy == "Always"
    }
}

impl Volume {
    /// Whether its source is one that no forecast reads.
    pub(crate) fn is_name_only(&self) -> bool {
        let name = self.name.clone();
        *self
            == Self {
                name,
                ..Self::default()
            }
    }

    /// The claim that this volume uses in the named pod. An ephemeral one is called `POD-VOLUME`.
    pub(crate) fn claim_name_in(&self, pod_name: &str) -> Option<Text> {
        match self.ephemeral {
            Some(_) => Some(smol_str::format_smolstr!("{pod_name}-{}", self.name)),
            None => self.claim_name().cloned(),
        }
    }

    fn is_on_node(&self) -> bool {
        self.empty_dir.is_some() || self.host_path.is_some()
    }

    pub(crate) fn is_inline_disk(&self) -> bool {
        let disks = [
            &self.gce_persistent_disk,
            &self.aws_elastic_block_store,
            &self.iscsi,
            &self.rbd,
        ];
        disks.iter().any(|disk| disk.is_some())
    }

    pub(crate) fn claim_name(&self) -> Option<&Text> {
        Some(&self.persistent_volume_claim.as_ref()?.claim_name)
    }

    pub(crate) fn of_claim(name: Text, claim_name: Text) -> Self {
        Self {
            name,
            persistent_volume_claim: Some(ClaimSource { claim_name }),
            ..Self::default()
        }
    }
}

impl AffinityTerm {
    pub(crate) fn crosses_namespaces(&self) -> bool {
        !self.namespaces.is_empty() || self.namespace_selector.is_some()
    }
}

impl Toleration {
    pub(crate) fn tolerates(&self, taint: &Taint) -> bool {
        (self.effect.is_empty() || self.effect == taint.effect)
            && (self.key.is_empty() || self.key == taint.key)
            && match self.operator.as_str() {
                "Exists" => true,
                "" | "Equal" => self.value == taint.value,
                _ => false,
            }
    }
}

/// A workload's pod template.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(from = "TemplateFields", into = "TemplateFields")]
pub(crate) struct Template {
    pub(crate) labels: Labels,
    pub(crate) annotations: Annotations,
    pub(crate) spec: Shared<PodSpec>,
    pub(crate) policy_view: Option<PolicyView>,
}

impl From<TemplateFields> for Template {
    fn from(fields: TemplateFields) -> Self {
        Self {
            labels: fields.metadata.labels,
            annotations: fields.metadata.annotations,
            spec: fields.spec.share(),
            policy_view: fields.policy_view,
        }
    }
}

impl From<Template> for TemplateFields {
    fn from(template: Template) -> Self {
        Self {
            metadata: TemplateMeta {
                labels: template.labels,
                annotations: template.annotations,
            },
            spec: PodSpec::clone(&template.spec),
            policy_view: template.policy_view,
        }
    }
}
