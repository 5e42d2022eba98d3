//! The closed set of causes. `docs/findings.md` lists the same set.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter};

/// The cause that a finding names. A pod's findings are sorted in this order.
#[derive(
    Clone,
    Copy,
    Debug,
    Display,
    EnumIter,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
)]
#[non_exhaustive]
pub enum Reason {
    // Why it does not leave at once.
    /// Its Node has a mark that keeps the drainer away.
    NodeOptedOut,
    /// It has a mark that keeps the drainer away, or waiting.
    PodOptedOut,
    /// Its namespace is being deleted, and the Eviction API refuses requests there.
    NamespaceTerminating,
    /// A webhook that fails closed is down, and matches its eviction or the cordon.
    WebhookRefusesEviction,
    /// More than one PodDisruptionBudget selects it, which the Eviction API refuses.
    MultipleBudgets,
    /// Its budget cannot be computed, so it allows nothing.
    BudgetSyncFailed,
    /// Its budget allows no disruption even when every pod is healthy.
    BudgetNeverOpens,
    /// Unhealthy or missing pods have used its budget up.
    BudgetExhausted,
    /// Its budget lets some pods go, and never reopens because their replacements do not turn Ready.
    BudgetDeadlock,
    /// The drainer does not start while its budget allows nothing.
    DrainerRefuses,
    /// The drainer does not start, since no controller that it knows would replace the pod.
    UnreplicatedPod,
    /// The drainer does not start over a new pod of kube-system that has no budget.
    SystemPod,
    /// The drainer does not start over its hostPath or emptyDir volume.
    LocalStorage,
    /// The drainer does not start, since no other node can take the pod.
    NoRoom,
    /// Its eviction is refused, and the drainer stops asking.
    DrainerGivesUp,
    /// Its eviction is refused, and the drainer removes it regardless.
    DrainerForces,
    /// Its budget reopens when an earlier replacement is Ready.
    BudgetPaces,
    /// Its operator should have let it go by now, since the node was cordoned long ago.
    WaitOverdue,
    /// Its budget is closed, and its operator opens it during a drain.
    BudgetOpenedByOperator,
    /// Its node's kubelet does not answer, so the deletion is never confirmed.
    KubeletDown,
    /// A webhook that fails closed is down, and matches the requests that remove the stopped pod.
    WebhookRefusesDeletion,
    /// It is long past its deletion time, and still Terminating.
    TerminationOverdue,
    /// It is already deleted, and only a finalizer keeps it.
    HeldByFinalizer,
    /// Its node fails, and it is deleted once its toleration has run out.
    NodeFails,

    // Who replaces it.
    /// It belongs to a DaemonSet, so the drain leaves it running.
    DaemonSetPod,
    /// The kubelet runs it from a file, so the drain leaves it running.
    StaticPod,
    /// Its PersistentVolume lives on a node that the drainer deletes or reimages.
    VolumeLost,
    /// It has no controller.
    BarePod,
    /// Its node fails, and Kubernetes never deletes it.
    NeverDeleted,
    /// It had already succeeded or failed.
    AlreadyFinished,
    /// It was already being deleted.
    AlreadyTerminating,
    /// Its owner no longer exists, or was recreated under the same name.
    OwnerGone,
    /// Its owner is being deleted.
    OwnerDeleting,
    /// Its controller is a built-in kind that makes no pods.
    OwnerMakesNoPods,
    /// Its owner could not be read.
    OwnerNotCollected,
    /// No rule describes its controller.
    UnknownController,
    /// A rule says what its third-party controller does.
    ControllerRule,
    /// Its owner wants no replacement: it has a surplus, was scaled down, or has no work left.
    NotWanted,
    /// The eviction fails its Job, or its index, for good.
    JobFails,
    /// Its controller already fails to create or update another pod.
    ControllerFailing,
    /// Its StatefulSet waits for a lower ordinal.
    EarlierOrdinalNotReady,
    /// Its owner makes no replacement until the old pod has ended, and it does not end.
    PredecessorRemains,
    /// The API server refuses to create the replacement.
    AdmissionRejected,
    /// A webhook that fails closed is down, and keeps the replacement from being made, bound or Ready.
    WebhookRefusesReplacement,
    /// A ResourceQuota refuses the replacement.
    QuotaExceeded,

    // Where the replacement can run.
    /// The replacement tolerates the cordon.
    ToleratesCordon,
    /// The template names a node, which bypasses the scheduler.
    PinnedByNodeName,
    /// The replacement waits until something removes its scheduling gates.
    SchedulingGates,
    /// A claim is missing, being deleted, lost, or unbound and not waiting for a pod.
    ClaimUnusable,
    /// Nodes cannot reach its volume.
    VolumeNodeAffinity,
    /// Nodes are outside its volume's zone.
    VolumeZone,
    /// Nodes have no volume for a new claim, and none can be provisioned.
    NoVolumeToBind,
    /// Another pod holds a volume that cannot be shared.
    VolumeConflict,
    /// Nodes can attach no further volume.
    VolumeAttachLimit,
    /// Nodes lack a resource that it requests.
    InsufficientResources,
    /// Nodes are at their limit of pods.
    TooManyPods,
    /// Its host port is taken.
    HostPortConflict,
    /// A topology spread constraint rules nodes out.
    TopologySpread,
    /// Nodes are not near a pod that it must be near.
    PodAffinity,
    /// Its anti-affinity, or another pod's, rules nodes out.
    PodAntiAffinity,
    /// A node can take it, but the scheduler looks again only after five minutes.
    SchedulerRetriesLate,
    /// Nodes do not match its node selector or affinity.
    NodeAffinity,
    /// Nodes have a taint that it does not tolerate.
    UntoleratedTaint,
    /// No node can take the replacement. The message counts the nodes by reason.
    Unschedulable,
    /// Its replacement was seen not to be made or scheduled. Only in a record.
    ReplacementStranded,

    // What it costs.
    /// It was not evicted: its node was deleted, shut down or failed under it. Only in a record.
    KilledWithNode,
    /// The drainer leaves it running, although it does not belong to the node.
    DrainerSkips,
    /// The cluster's etcd loses its majority when the nodes go down.
    QuorumLost,
    /// The cluster's DNS Service loses its last endpoint.
    ClusterDnsDown,
    /// A Service of type LoadBalancer loses its last endpoint.
    LoadBalancerDown,
    /// An admission webhook that fails closed loses its last endpoint.
    WebhookDown,
    /// An aggregated API loses its last endpoint.
    AggregatedApiDown,
    /// An admission webhook that fails open loses its last endpoint.
    FailOpenWebhookDown,
    /// Any other Service loses its last endpoint.
    ServiceDown,
    /// Its workload, or the part of it that a Service selects, drops to no ready replica.
    NoReadyReplica,
    /// The replacement is placed on a node whose kubelet does not answer.
    LandsOnDeadNode,
    /// The replacement is placed on a node with another operating system, where it cannot start.
    LandsOnOtherOs,
    /// It is Ready, and its replacement comes from a revision whose pods are failing.
    ReplacementNotReady,
    /// Its running work starts over.
    WorkRestarts,
    /// The replacement makes room by preempting other pods.
    PreemptsPods,
    /// The garbage collector deletes other pods with it.
    DependentsDeleted,
    /// The replacement starts without the data in its PersistentVolume.
    VolumeDataLeftBehind,
    /// Its StatefulSet of three or more has half of its replicas Ready, or fewer, at some moment.
    MajorityLost,
    /// It is behind a Service with externalTrafficPolicy: Local, which drops what is still sent to the node.
    LocalTrafficPolicy,
    /// The data in its emptyDir volumes is deleted.
    EmptyDirData,
    /// The data in its hostPath volumes stays behind.
    HostPathData,
    /// It carries another tool's protection, which this drainer ignores.
    ProtectionIgnored,
    /// A full ResourceQuota holds the replacement back until the old pod is gone.
    QuotaDelays,
    /// A webhook that fails closed is down for a while, and holds it or its replacement up.
    WebhookDelays,
    /// A mutating webhook that fails open is down, so a replacement may start without its changes.
    WebhookSkipped,
    /// It may take more than five minutes to shut down.
    LongGracePeriod,
    /// It is failing already. A replacement that fails too keeps SafeToPowerOff False.
    AlreadyBroken,
    /// A NoExecute taint will delete it, whatever its budget says.
    TolerationExpires,

    // What a Likely answer hangs on.
    /// It is harmed, or harms another pod, in another order or under another assumption.
    HarmPossible,
    /// The drainer gives it less time to shut down than it asks for.
    GraceCut,
    /// It may take longer to leave than the drainer waits.
    DrainerTimeout,
    /// The order of evictions or the scheduler's choices can change the result.
    OrderDependent,
    /// A sibling that is already Pending may take the replacement's place.
    PendingSibling,
    /// The result hangs on whether a pod turns Ready.
    ReadinessUncertain,
    /// The result hangs on when terminating pods on other nodes free their room.
    SlowShutdown,
    /// Its workload is between two templates.
    RolloutInProgress,
    /// What its Job does hangs on how the pod exits.
    ExitCodeDecides,
    /// It has no controller yet, but one selects it.
    AwaitsAdoption,
    /// The running pod differs from its template, as after a webhook.
    InjectedAtAdmission,
    /// Admission added a container to it, and a mutating webhook that fails open is down.
    InjectionMissed,
    /// A finalizer must be removed before it is gone.
    FinalizerPending,
    /// Its node is not Ready, and its kubelet may not be able to stop it.
    NodeNotReady,
    /// Its ReadWriteOnce volume is shared with a pod that may be on another node.
    MultiAttach,
    /// A new volume must be provisioned.
    VolumeProvisioning,
    /// Another scheduler places the replacement.
    OtherScheduler,
    /// The replacement needs devices, whose allocation is not modelled.
    DeviceClaims,
    /// Its spec has a field or a value that the rules do not know.
    UnknownField,
    /// The cluster runs a later Kubernetes than the rules know.
    NewerServer,
    /// By the rules it could not have been admitted, or could not run where it does.
    UnexplainedPod,
    /// Only a node that the drainer adds can take the replacement.
    WaitsForNewNode,
    /// An autoscaler may add a node for the replacement.
    AutoscalerMayAddNode,
    /// Something that the answer needs could not be read.
    DataMissing,

    // Only of a node.
    /// Its labels show that another drainer manages it.
    OtherDrainer,
    /// No pod is left to evict, and a volume is still attached to it.
    VolumeStillAttached,
    /// A Pending pod would fit on it, but for the cordon.
    PendingOnCordon,

    // Only in `check`.
    /// The PodDisruptionBudget selects no pod, so it protects nothing.
    BudgetSelectsNothing,
}

impl Reason {
    /// Reasons are ordered, and these come first.
    pub(crate) fn is_about_eviction(self) -> bool {
        self < Self::DaemonSetPod
    }

    /// Whether it is why an eviction is `Blocked` or `Hangs`, and not what the drainer does about that.
    pub(crate) fn blocks(self) -> bool {
        self.is_about_eviction()
            && !matches!(
                self,
                Self::BudgetPaces
                    | Self::BudgetOpenedByOperator
                    | Self::DrainerGivesUp
                    | Self::DrainerForces
                    | Self::NodeFails
            )
    }

    /// Whether it can be why a pod is lost, stranded or returns, or why its fate is unknown.
    pub(crate) fn is_about_fate(self) -> bool {
        (Self::BarePod..=Self::ReplacementStranded).contains(&self)
    }

    /// Whether it names a Service that loses its last endpoint.
    pub(crate) fn is_endpoint_loss(self) -> bool {
        self.names_dependent() && self != Self::QuorumLost
    }

    /// Whether it says why a replacement is not made, or finds no node.
    pub(crate) fn strands(self) -> bool {
        (Self::ControllerFailing..=Self::Unschedulable).contains(&self)
    }

    /// Whether it tells what really happened, so that no later forecast replaces it.
    pub(crate) fn is_observed(self) -> bool {
        matches!(self, Self::KilledWithNode | Self::ReplacementStranded)
    }

    /// Whether the drainer itself will not go on.
    pub(crate) fn is_refusal(self) -> bool {
        matches!(
            self,
            Self::NodeOptedOut
                | Self::PodOptedOut
                | Self::DrainerRefuses
                | Self::UnreplicatedPod
                | Self::SystemPod
                | Self::LocalStorage
                | Self::NoRoom
        )
    }

    /// Whether this cause makes a drain `Disruptive`, even where the pod itself moves.
    pub(crate) fn disrupts(self) -> bool {
        matches!(
            self,
            Self::QuorumLost
                | Self::NoReadyReplica
                | Self::LandsOnOtherOs
                | Self::LandsOnDeadNode
                | Self::WorkRestarts
                | Self::PreemptsPods
                | Self::DependentsDeleted
                | Self::ReplacementNotReady
                | Self::VolumeDataLeftBehind
        )
    }

    /// Whether it names something that depends on the pod and goes down, which is said first.
    pub(crate) fn names_dependent(self) -> bool {
        (Self::QuorumLost..=Self::ServiceDown).contains(&self)
    }

    /// Whether this cause keeps a drain from being `Safe`: harm is not expected, but it came in
    /// some run, or is up to a program that we cannot read.
    pub(crate) fn is_risk(self) -> bool {
        matches!(
            self,
            Self::HarmPossible
                | Self::GraceCut
                | Self::DrainerTimeout
                | Self::ControllerFailing
                | Self::FinalizerPending
                | Self::NodeNotReady
                | Self::MultiAttach
                | Self::InjectionMissed
                | Self::WaitOverdue
                | Self::OtherScheduler
                | Self::DeviceClaims
        )
    }
}
