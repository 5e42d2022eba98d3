//! The closed set of causes, and the one table of what each means. `explain`, SARIF's rules and
//! `docs/reference/findings.md` are all written from it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter};

use super::Effect::{Disrupted, Down, Lost, Stops, Stranded};
use super::meaning::Weight::{Causes, Detail, Harms, Notable, Risks};
use super::meaning::{Meaning, Topic};

macro_rules! reasons {
    ($($reason:ident: $topic:ident, $weight:expr, $summary:literal, $advice:literal;)+) => {
        /// The cause that a finding names. A pod's findings are sorted in this order.
        #[derive(
            Clone, Copy, Debug, Display, EnumIter, PartialEq, Eq, PartialOrd, Ord, Hash,
            Serialize, Deserialize, JsonSchema,
        )]
        #[non_exhaustive]
        pub enum Reason {
            $(#[doc = $summary] $reason,)+
        }

        impl Reason {
            pub(crate) const fn meaning(self) -> Meaning {
                match self {
                    $(Self::$reason => Meaning {
                        topic: Topic::$topic,
                        weight: $weight,
                        summary: $summary,
                        advice: $advice,
                    },)+
                }
            }
        }
    };
}

reasons! {
    NodeOptedOut: Refusal, Harms(Stops),
        "The Node has a mark that keeps the drainer away.",
        "Find out who set the mark and why, and remove it once the node may go.";
    NodeNotManaged: Refusal, Harms(Stops),
        "The autoscaler does not manage the node, and never takes it.",
        "Ask about the drainer that does manage it, or drain and delete the node yourself.";
    ScaleDownOff: Refusal, Harms(Stops),
        "The cluster autoscaler removes no node at all.",
        "Turn scale-down on or, where it has stopped itself, repair the nodes that are not Ready.";
    GroupAtMinimum: Refusal, Harms(Stops),
        "Its node group is at its minimum size.",
        "Lower the group's minimum size if the node should go.";
    ConsolidationOff: Refusal, Harms(Stops),
        "Its NodePool does not let Karpenter consolidate it now.",
        "Change consolidationPolicy or consolidateAfter in the NodePool if the node should go.";
    NotExpired: Refusal, Harms(Stops),
        "Its NodeClaim has not expired by then.",
        "Ask about a later time, or about another --trigger.";
    NodePoolBudget: Refusal, Harms(Stops),
        "A disruption budget of its NodePool lets no further node go.",
        "Widen the NodePool's budgets, or repair or remove the nodes that use them up.";
    NodePoolLimit: Refusal, Harms(Stops),
        "Its pods need a new node, which the limits of the NodePool do not allow.",
        "Raise the NodePool's limits, or make room for its pods on the other nodes.";
    NodeUtilized: Refusal, Harms(Stops),
        "Its pods request too much of it for the cluster autoscaler to remove it.",
        "Lower their requests, or raise --scale-down-utilization-threshold.";
    NothingCheaper: Refusal, Harms(Stops),
        "Its pods need a new node, and none costs less than this one.",
        "Make room on the other nodes, loosen its pods' preferences, or allow smaller instance types.";
    OtherNodeStuck: Refusal, Harms(Stops),
        "A pod on another node that is being deleted has nowhere to go, which holds Karpenter up.",
        "Give that pod a place, or delete it.";
    PodOptedOut: Refusal, Causes(Stops),
        "The pod has a mark that keeps the drainer away, or waiting.",
        "Let the pod finish, or have its team remove the mark.";
    NamespaceTerminating: Blocker, Causes(Stops),
        "Its namespace is being deleted, so the Eviction API refuses it.",
        "Wait until the namespace is gone, or delete the pod directly.";
    WebhookRefusesEviction: Blocker, Causes(Stops),
        "A webhook that fails closed is down, and refuses its eviction.",
        "Keep a pod of the webhook Ready on a node that is not drained, or delete a configuration that is left over.";
    PolicyRefusesEviction: Blocker, Causes(Stops),
        "An admission policy refuses its eviction.",
        "Meet the policy's condition, or have its owner exempt the pod or lift its binding, before draining.";
    EvictionDenied: Blocker, Causes(Stops),
        "An operator's webhook denies its eviction.",
        "Follow the rule's own advice, which the finding gives.";
    NoSuccessor: Blocker, Causes(Stops),
        "Its operator lets it go only once another pod has taken over, and that pod cannot run.",
        "Clear what holds the new pod back before draining.";
    MultipleBudgets: Budget, Causes(Stops),
        "Several PodDisruptionBudgets select it, which the Eviction API refuses.",
        "Keep the strictest budget, and narrow the others so that they leave its pods out.";
    BudgetSyncFailed: Budget, Causes(Stops),
        "Its budget cannot be computed, so it allows nothing.",
        "Use an integer minAvailable, or narrow the selector to pods whose controller has a scale.";
    BudgetNeverOpens: Budget, Causes(Stops),
        "Its budget allows no disruption even when every pod is healthy.",
        "Add replicas until one can be spared. If the workload cannot run more, open the budget by one pod.";
    BudgetExhausted: Budget, Causes(Stops),
        "Unhealthy or missing pods have used its budget up.",
        "Get those pods Ready first. If one waits for a cordoned node, uncordon that node.";
    BudgetDeadlock: Budget, Causes(Stops),
        "Its budget never reopens, as the first replacements do not turn Ready.",
        "Fix what holds the replacements back before draining, or the drain stops halfway.";
    DrainerRefuses: Refusal, Causes(Stops),
        "The drainer does not start while its budget allows nothing.",
        "Open the budget, as its own finding says. The drainer then looks again.";
    UnreplicatedPod: Refusal, Causes(Stops),
        "The drainer does not start, as no controller that it knows replaces the pod.",
        "Let the pod finish, run it under a controller, or mark it as safe to evict.";
    SystemPod: Refusal, Causes(Stops),
        "The drainer does not start, as this pod of kube-system has no budget.",
        "Give the pod a PodDisruptionBudget, or mark it as safe to evict.";
    LocalStorage: Refusal, Causes(Stops),
        "The drainer does not start, as the pod has a hostPath or an emptyDir.",
        "If the volume holds nothing that matters, mark it or the pod as safe to evict.";
    NoRoom: Refusal, Causes(Stops),
        "The drainer does not start, as no other node can take the pod.",
        "Make room for the pod on another node, or loosen what ties it to this one.";
    KeepsReturning: Blocker, Causes(Stops),
        "Its replacement lands on the node again, and the drainer evicts that one too.",
        "Narrow its tolerations so that none covers the cordon, or have the drainer skip the pod.";
    DrainerGivesUp: Wait, Causes(Stops),
        "Its eviction is refused, and the drainer stops asking.",
        "Clear what refuses the eviction, or give the drainer more time.";
    DrainerForces: Wait, Causes(Disrupted),
        "Its eviction is refused, and the drainer removes it regardless.",
        "Clear what refuses the eviction first, or accept that the pod is removed.";
    BudgetPaces: Wait, Detail,
        "Its budget reopens when an earlier replacement is Ready.",
        "Allow for the wait in the drain's timeout.";
    EvictedLast: Wait, Detail,
        "It is evicted only once the node's other pods are gone, and one of those does not leave.",
        "Clear what holds the other pod.";
    WaitOverdue: Blocker, Risks(Stops),
        "Its operator should have let it go, as the node was cordoned long ago.",
        "Read the operator's log to learn what it waits for.";
    BudgetOpenedByOperator: Wait, Notable,
        "Its budget is closed, and its operator opens it during a drain.",
        "Leave the budget alone. If the drain stalls, read the operator's log.";
    KubeletDown: Blocker, Causes(Stops),
        "Its node's kubelet does not answer, so the deletion is never confirmed.",
        "Bring the kubelet back. If the machine is surely off, taint the node out-of-service or delete it.";
    WebhookRefusesDeletion: Blocker, Causes(Stops),
        "A webhook that fails closed is down, and keeps the pod Terminating.",
        "Keep a pod of the webhook Ready on a node that is not drained.";
    PolicyRefusesDeletion: Blocker, Causes(Stops),
        "An admission policy keeps the pod Terminating.",
        "Have the policy's owner exempt the kubelet and the Job controller, or lift its binding, before draining.";
    TerminationOverdue: Blocker, Causes(Stops),
        "It is long past its deletion time, and still Terminating.",
        "Read the kubelet's log to learn why the pod does not stop.";
    HeldByFinalizer: Blocker, Causes(Stops),
        "It is already deleted, and only a finalizer keeps it.",
        "Get the controller that owns the finalizer running. Remove the finalizer only if that controller is gone.";
    VolumeNotUnmounted: Blocker, Causes(Stops),
        "The node plugin of its volume's driver is down, so it stays Terminating.",
        "Get the driver's pod on this node Ready before draining.";
    NodeFails: Wait, Notable,
        "Its node fails, and it is deleted once its toleration has run out.",
        "A shorter toleration of node.kubernetes.io/unreachable gets it replaced sooner.";

    DaemonSetPod: Stays, Detail,
        "It belongs to a DaemonSet, so the drain leaves it running.",
        "None needed: it runs until the node goes down.";
    StaticPod: Stays, Detail,
        "The kubelet runs it from a file, so the drain leaves it running.",
        "None needed: it runs until the node goes down. To stop it sooner, move its file out of the kubelet's staticPodPath.";
    VolumeLost: Cost, Harms(Lost),
        "A PersistentVolume lives on a node that is deleted or reimaged.",
        "Copy the data, or check that other replicas can rebuild it. Afterwards delete the claim, so that a new one is made.";
    BarePod: Owner, Causes(Lost),
        "It has no controller, so nothing recreates it.",
        "Save its manifest with backup and its files with kubectl cp, or annotate it drainsight.io/disposable: \"true\".";
    NeverDeleted: Owner, Causes(Stranded),
        "Its node fails, and Kubernetes never deletes it.",
        "Once the machine is surely off, taint the node out-of-service or delete it.";
    AlreadyFinished: Owner, Detail,
        "It had already succeeded or failed.",
        "Save its logs if you want them.";
    AlreadyTerminating: Owner, Detail,
        "It was already being deleted.",
        "The drain only waits for it to go.";
    OwnerGone: Owner, Causes(Lost),
        "Its owner no longer exists, or was recreated under the same name.",
        "Save it with backup, or apply its workload again.";
    OwnerDeleting: Owner, Causes(Lost),
        "Its owner is being deleted.",
        "Check that the deletion is meant.";
    OwnerMakesNoPods: Owner, Causes(Lost),
        "Its controller is a built-in kind that makes no pods.",
        "Save it with backup, or run it under a Deployment.";
    OwnerNotCollected: Owner, Detail,
        "Its owner could not be read.",
        "Add the owner's kind to the input, or grant the right to list it.";
    UnknownController: Owner, Causes(Lost),
        "No rule describes its controller, so nothing may replace it.",
        "Look up what the controller does after an eviction, and add a rule with --rules or the chart's rules value.";
    ControllerRule: Owner, Detail,
        "A rule says what its third-party controller does.",
        "Follow the rule's own advice, which the finding gives.";
    NotWanted: Owner, Causes(Lost),
        "Its owner wants no replacement.",
        "Check that the owner is meant to scale down, or has no work left.";
    JobFails: Owner, Causes(Lost),
        "The eviction fails its Job, or its index, for good.",
        "Let the Job finish, or raise its backoffLimit. A podFailurePolicy that ignores DisruptionTarget spares later runs.";
    ControllerFailing: Creation, Risks(Stranded),
        "Its controller already fails to make or update another pod.",
        "Read the controller's events, and fix that failure first.";
    EarlierOrdinalNotReady: Creation, Causes(Stranded),
        "Its StatefulSet waits for a lower ordinal.",
        "Get the lower ordinal Ready before draining.";
    PredecessorRemains: Creation, Causes(Stranded),
        "No replacement is made until the old pod has ended, and it does not end.",
        "Make sure that the old pod has really stopped, and then clear what keeps it Terminating.";
    AdmissionRejected: Creation, Causes(Stranded),
        "The API server refuses to create the replacement.",
        "Change the template, or the rule that refuses it, before draining.";
    WebhookRefusesReplacement: Creation, Causes(Stranded),
        "A webhook that fails closed is down, and refuses the replacement.",
        "Keep a pod of the webhook Ready on a node that is not drained.";
    PolicyRefusesReplacement: Creation, Causes(Stranded),
        "An admission policy refuses the replacement, or its binding to a node.",
        "Change the template so that it meets the policy, or have the policy's owner exempt it, before draining.";
    QuotaExceeded: Creation, Causes(Stranded),
        "A ResourceQuota refuses the replacement.",
        "Raise the quota, or free some of it.";

    ToleratesCordon: Placement, Causes(Disrupted),
        "The replacement tolerates the cordon, and lands on a drained node.",
        "Narrow its tolerations so that none covers node.kubernetes.io/unschedulable.";
    PinnedByNodeName: Placement, Causes(Disrupted),
        "The template names a node, which bypasses the scheduler.",
        "Take nodeName out of the template, or expect the pod to go down with the node.";
    SchedulingGates: Placement, Causes(Stranded),
        "The replacement waits until something removes its scheduling gates.",
        "Check that the controller which removes the gates is running, and has room for it.";
    ClaimUnusable: Placement, Causes(Stranded),
        "A claim is missing, refused, being deleted, lost or unbound.",
        "Get the claim bound before draining.";
    LabelNotInherited: Placement, Causes(Stranded),
        "It asks for a node label that only a part of the pool has, and that a new node will lack.",
        "Add the label to the settings of the node pool, so that new nodes get it.";
    VolumeNodeAffinity: Placement, Causes(Stranded),
        "The other nodes cannot reach its volume.",
        "Move the data or add a node that reaches it, or expect the pod to be down until its node is back.";
    VolumeZone: Placement, Causes(Stranded),
        "The other nodes are outside its volume's zone.",
        "Add a node in that zone.";
    NoVolumeToBind: Placement, Causes(Stranded),
        "No node has a volume for a new claim, and none can be provisioned.",
        "Create a volume that another node reaches.";
    VolumeConflict: Placement, Causes(Stranded),
        "Another pod holds a volume that cannot be shared.",
        "Stop that pod first, or give each pod a volume of its own.";
    VolumeAttachLimit: Placement, Causes(Stranded),
        "The other nodes can attach no further volume.",
        "Add a node, or detach volumes that are not used.";
    VolumeDriverMissing: Placement, Causes(Stranded),
        "Its volume's CSI driver is not on the other nodes, and keeps pods off such nodes.",
        "Run the driver on another node before draining.";
    InsufficientStorage: Placement, Causes(Stranded),
        "The other nodes have no storage capacity for a new volume.",
        "Add a node, free storage of that class, or ask for a smaller volume.";
    DeviceClaimAllocated: Placement, Causes(Stranded),
        "Another pod keeps its ResourceClaim allocated where the other nodes cannot reach it.",
        "Stop all the pods that use the claim together, or give each a claim of its own.";
    NoFreeDevice: Placement, Causes(Stranded),
        "The other nodes have no free devices that meet its claims.",
        "Add a node with such devices, or stop a pod that holds some.";
    InsufficientResources: Placement, Causes(Stranded),
        "The other nodes lack a resource that it requests.",
        "Add a node, free that resource elsewhere, or lower the request.";
    TooManyPods: Placement, Causes(Stranded),
        "The other nodes are at their limit of pods.",
        "Add a node, or raise the kubelet's maxPods.";
    HostPortConflict: Placement, Causes(Stranded),
        "Its host port is taken on the other nodes.",
        "Add a node, or do without the host port.";
    TopologySpread: Placement, Causes(Stranded),
        "A topology spread constraint rules the other nodes out.",
        "Set nodeTaintsPolicy: Honor, raise maxSkew, or add room where the constraint wants the pod.";
    PodAffinity: Placement, Causes(Stranded),
        "The other nodes are not near a pod that it must be near.",
        "Move that pod first, or make the affinity preferred.";
    PodAntiAffinity: Placement, Causes(Stranded),
        "Its anti-affinity, or another pod's, rules the other nodes out.",
        "Add a node, make the anti-affinity preferred, or let the pod wait for its node.";
    SchedulerRetriesLate: Placement, Causes(Stranded),
        "A node can take it, but the scheduler looks again only after five minutes.",
        "Expect the wait, or delete the Pending replacement once the old pods are gone.";
    NodeAffinity: Placement, Causes(Stranded),
        "The other nodes do not match its node selector or affinity.",
        "Add or label a node that matches, or loosen the rule.";
    UntoleratedTaint: Placement, Causes(Stranded),
        "The other nodes have a taint that it does not tolerate.",
        "Add a node without the taint, or tolerate it.";
    Unschedulable: Placement, Causes(Stranded),
        "No node can take the replacement.",
        "Clear one of the pod's other findings on one node. The message counts the nodes as the scheduler would.";
    ReplacementStranded: Placement, Causes(Stranded),
        "Its replacement was seen not to be made or scheduled.",
        "Read the message, which has the scheduler's words. Only a record has this finding.";

    KilledWithNode: Cost, Causes(Disrupted),
        "It was not evicted: its node was deleted, shut down or failed under it.",
        "Check that it came back, and drain the node first next time. Only a record has this finding.";
    ForcedOut: Cost, Harms(Disrupted),
        "It was deleted without an eviction, while its budget or a mark held it back.",
        "Check that its workload recovered. Only a record has this finding.";
    Preempted: Cost, Harms(Disrupted),
        "It was preempted on another node, to make room for a replacement.",
        "Add a node before the next drain. Only a record has this finding.";
    ProtectionBypassed: Cost, Harms(Disrupted),
        "It goes without an eviction, and so in spite of its budget or its mark.",
        "Move it yourself first, or change the cause, such as a toleration of every taint or a grace period longer than the node's.";
    DrainerSkips: Cost, Notable,
        "The drainer leaves it running, although it does not belong to the node.",
        "If the pod should move first, delete it yourself once the node is cordoned.";
    QuorumLost: Dependent, Harms(Stops),
        "The cluster's etcd loses its majority when the nodes go down.",
        "Bring the other members back and uncordon them first. With fewer than three, back etcd up and plan for an outage of the API.";
    ControlPlaneDown: Dependent, Harms(Stops),
        "The last control-plane node goes down, and the API server with it.",
        "Add or bring back another control-plane node, or back the datastore up and plan for an outage of the API.";
    WebhookLockout: Dependent, Harms(Stops),
        "A webhook goes down, and refuses the pod that would bring it back.",
        "Exempt the webhook's own pods in its configuration, and run two of them under a budget.";
    ClusterDnsDown: SharedService, Harms(Down),
        "Cluster DNS is down until a replacement is Ready.",
        "Run its replicas on different nodes, under a PodDisruptionBudget.";
    LoadBalancerDown: SharedService, Harms(Down),
        "A Service of type LoadBalancer loses its last endpoint.",
        "Run its replicas on different nodes, under a PodDisruptionBudget.";
    WebhookDown: SharedService, Harms(Down),
        "An admission webhook that fails closed loses its last endpoint.",
        "Run its replicas on different nodes, under a PodDisruptionBudget.";
    AggregatedApiDown: SharedService, Harms(Down),
        "An aggregated API loses its last endpoint.",
        "Run its replicas on different nodes, under a PodDisruptionBudget.";
    FailOpenWebhookDown: Service, Harms(Down),
        "An admission webhook that fails open loses its last endpoint.",
        "Run its replicas on different nodes, under a PodDisruptionBudget.";
    ServiceDown: Service, Harms(Down),
        "A Service loses its last endpoint.",
        "Run its replicas on different nodes, under a PodDisruptionBudget, or accept the outage.";
    NoReadyReplica: Cost, Harms(Down),
        "It has no Ready replica until a replacement is Ready.",
        "Run a replica on a node that is not drained, under a PodDisruptionBudget, or accept the outage.";
    LandsOnDeadNode: Cost, Harms(Stranded),
        "The replacement is placed on a node whose kubelet does not answer.",
        "Repair or delete the dead node first, or narrow the tolerations.";
    LandsOnOtherOs: Cost, Harms(Stranded),
        "The replacement is placed on a node with another operating system.",
        "Add a nodeSelector for kubernetes.io/os, or taint those nodes.";
    LandsOnOtherArchitecture: Cost, Harms(Stranded),
        "The replacement is placed on an architecture on which its images have never run.",
        "Check that its images are built for that architecture, or add a nodeSelector for kubernetes.io/arch and room on such nodes.";
    ImageUnavailable: Cost, Harms(Stranded),
        "The replacement's node lacks its image, and cannot or may not pull it.",
        "Restore the image or the access to its registry, or load it onto the other nodes, before draining.";
    NodeStartsNoPods: Cost, Harms(Stranded),
        "The replacement is placed on a node whose new pods are stuck, and do not start.",
        "Read those pods' events, and repair or cordon that node first.";
    NodePluginDown: Cost, Harms(Stranded),
        "The replacement is placed on a node where its volume's driver is down or missing.",
        "Get the driver's pod on that node Ready, or cordon the node, first.";
    ReplacementNotReady: Cost, Harms(Stranded),
        "It is Ready, and its replacement will not be.",
        "Fix the template, or roll it back, before draining.";
    WorkRestarts: Cost, Harms(Disrupted),
        "Its running work starts over.",
        "Let it finish first, if the work is long or cannot be repeated.";
    PreemptsPods: Cost, Harms(Disrupted),
        "A pod is preempted to make room for one of higher priority.",
        "Add a node first. The harm is the preempted pod's, so only its own team can waive it, and it is lost if nothing replaces it.";
    DependentsDeleted: Cost, Harms(Disrupted),
        "A pod is deleted because its owner or its Job goes.",
        "Let the work finish first. The harm is the deleted pod's, and it is lost if nothing replaces it.";
    VolumeServerDown: Cost, Harms(Disrupted),
        "Pods mount a volume that it serves, and stall while it is away.",
        "Move the server at a quiet time, and check first that its replacement can run. The harm is the clients', so only their own teams can waive it.";
    VolumeDataLeftBehind: Cost, Harms(Disrupted),
        "The replacement starts without the data in its PersistentVolume.",
        "Copy the data, or give the volume a node affinity so that the pod waits for its node.";
    HostPathStateLost: Cost, Harms(Lost),
        "Its state is in a hostPath, on a node that is deleted or reimaged.",
        "Copy the data off the node, or move it to a PersistentVolume.";
    HostPathState: Cost, Harms(Disrupted),
        "Its state is in a hostPath, and the replacement starts without it.",
        "Copy the data to the new node, or move it to a PersistentVolume.";
    EmptyDirState: Cost, Harms(Disrupted),
        "Its state is in an emptyDir, which is deleted with the pod.",
        "Copy the data out with kubectl cp, or move it to a PersistentVolume.";
    MajorityLost: Cost, Risks(Down),
        "Its StatefulSet, or group of them, has three replicas or more and drops below a Ready majority.",
        "Give it a PodDisruptionBudget with maxUnavailable: 1, or accept this if its pods need no quorum.";
    LocalTrafficPolicy: Cost, Notable,
        "Its Service drops the outside traffic that is still sent to the node.",
        "Take the node out of the load balancer first, with the label node.kubernetes.io/exclude-from-external-load-balancers, or give the pods a preStop delay that outlasts its health check.";
    EmptyDirData: Cost, Detail,
        "The data in its emptyDir volumes is deleted.",
        "Pass --delete-emptydir-data to kubectl drain. A volume that holds state is also EmptyDirState.";
    HostPathData: Cost, Detail,
        "The data in its hostPath volumes stays behind.",
        "Copy what a replacement needs, or move it to a PersistentVolume. A volume that holds state is also HostPathState.";
    ProtectionIgnored: Cost, Notable,
        "It carries another tool's protection, which this drainer ignores.",
        "Ask its team whether it may be evicted.";
    GoesToNewNode: Cost, Detail,
        "The replacement goes to a node that an autoscaler adds.",
        "None needed: Karpenter has the node ready before it evicts for drift or consolidation.";
    QuotaDelays: Cost, Detail,
        "A full ResourceQuota holds the replacement back until the old pod is gone.",
        "Headroom in the quota would shorten the gap.";
    WebhookDelays: Cost, Detail,
        "A webhook that fails closed is down for a while, and holds it up.",
        "Keep a pod of the webhook Ready on a node that is not drained.";
    WebhookSkipped: Cost, Notable,
        "A mutating webhook that fails open is down, and may miss the replacement.",
        "Keep a pod of the webhook Ready, or restart the replacement once the webhook is back.";
    LongGracePeriod: Cost, Notable,
        "It may take more than five minutes to shut down.",
        "Allow for the grace period, or cut it short with kubectl drain --grace-period.";
    AlreadyBroken: Cost, Notable,
        "It is failing already.",
        "Fix it or scale it down first, or wait for the condition Drained instead.";
    TolerationExpires: Cost, Notable,
        "A NoExecute taint will delete it, whatever its budget says.",
        "Remove the taint's cause if the pod should stay.";

    PolicyNotEvaluated: Doubt, Risks(Stranded),
        "An admission policy applies, and its answer cannot be worked out.",
        "Hold the policy against the pod. A live forecast asks the API server about the replacement, and kubectl drain --dry-run=server about the eviction.";
    HarmPossible: Doubt, Risks(Stranded),
        "It is harmed in another order of events, or under another assumption.",
        "Read the message for what may happen. The finding counts at the level of its mayLeadTo, and accepting that reason accepts it too.";
    TooFewRuns: Doubt, Risks(Stranded),
        "The question is too large to play often enough to rule harm out.",
        "Ask about fewer nodes at a time, or give the workload room to spare and a budget.";
    GraceCut: Doubt, Risks(Disrupted),
        "The drainer gives it less time to shut down than it asks for.",
        "Check that it stops in time, or let its work finish first.";
    DrainerTimeout: Doubt, Risks(Stops),
        "It may take longer to leave than the drainer waits.",
        "Widen its budget, have its pods turn Ready sooner, or give the drainer more time.";
    OrderDependent: Doubt, Detail,
        "The order of evictions or the scheduler's choices can change the result.",
        "Add room first, or move the pods that matter most before the drain.";
    PendingSibling: Doubt, Detail,
        "A sibling that is already Pending may take the replacement's place.",
        "Make room for the Pending pod first.";
    ReadinessUncertain: Doubt, Detail,
        "The result depends on whether a pod turns Ready.",
        "Wait until its pods are Ready, and forecast again.";
    SlowShutdown: Doubt, Detail,
        "The result depends on when terminating pods free their room.",
        "Wait until those pods are gone, and forecast again.";
    RolloutInProgress: Doubt, Notable,
        "Its workload is between two templates.",
        "Let the rollout finish, or undo it, before draining.";
    ExitCodeDecides: Doubt, Notable,
        "What its Job does depends on how the pod exits.",
        "Let it finish, or check how it exits on SIGTERM.";
    AwaitsAdoption: Doubt, Detail,
        "It has no controller yet, but one selects it.",
        "Check that the controller manager is running: adoption is normally instant.";
    InjectedAtAdmission: Doubt, Detail,
        "The running pod differs from its template, as after a webhook.",
        "Forecast from the live cluster, which asks the API server.";
    InjectionMissed: Doubt, Risks(Disrupted),
        "The replacement may lack a container that a webhook added to it.",
        "Keep a pod of the webhook Ready, or restart the replacement once the webhook is back.";
    EvictionMayBeDenied: Doubt, Risks(Stops),
        "A webhook that is up is asked about its eviction, and its answer is not known.",
        "Look up what the webhook does with an eviction, and say so in a rule, with --rules or the chart's rules value.";
    ReplacementMayNotBeReady: Doubt, Risks(Stranded),
        "There are signs that its replacement does not turn Ready until somebody acts.",
        "Have its team at hand for the drain.";
    InjectorGone: Doubt, Risks(Disrupted),
        "It has an injected container, and no webhook would inject that into the replacement.",
        "Make the injector's webhook match the pod again, or check that the pod can do without the container.";
    FinalizerPending: Doubt, Risks(Stops),
        "A finalizer must be removed before it, or its claim, is gone.",
        "Check that the controller which owns the finalizer is running.";
    NodeNotReady: Doubt, Risks(Stops),
        "Its node is not Ready, and its kubelet may not be able to stop it.",
        "Check the container runtime on the node, and give kubectl drain a --timeout.";
    UnmountMayHang: Doubt, Risks(Stops),
        "The server of one of its volumes stays down, so the unmount may keep it Terminating.",
        "Stop the volume's clients before its server, or see that the server can run on another node.";
    MultiAttach: Doubt, Risks(Stranded),
        "Its ReadWriteOnce volume is shared with a pod that may be on another node.",
        "Keep the pods together with pod affinity, or use a ReadWriteMany volume.";
    VolumeProvisioning: Doubt, Detail,
        "A new volume must be provisioned.",
        "Check that the provisioner is running.";
    OtherScheduler: Doubt, Risks(Stranded),
        "Another scheduler places the replacement.",
        "Check that this scheduler is running, and has a node for the pod.";
    DeviceClaims: Doubt, Risks(Stranded),
        "The replacement needs devices, and whether it gets them hangs on something that is not modelled or was not read.",
        "Check that another node has such a device free.";
    UnknownField: Doubt, Notable,
        "Its spec has a field or a value that the rules do not know.",
        "Check what the field does to scheduling, or upgrade Drainsight.";
    NewerServer: Doubt, Notable,
        "The cluster runs a later Kubernetes than the rules know.",
        "Upgrade Drainsight.";
    UnexplainedPod: Doubt, Notable,
        "By the rules it could not have been admitted, or could not run where it does.",
        "Find out what has changed since it started, since its replacement may meet the same.";
    InstanceTypeGuessed: Doubt, Risks(Stranded),
        "The answer hangs on the size or the price of an instance type, which the cluster does not show.",
        "Hold the pods' requests against the instance types that the NodePool allows.";
    StartGuessed: Doubt, Detail,
        "Whether the drainer starts on its node hangs on its release, on how it packs the pods, or on instance types.",
        "See the other findings of the node.";
    WaitsForNewNode: Doubt, Notable,
        "Only a node that the drainer or an autoscaler adds can take the replacement.",
        "Check that the pool's limits and the cloud's quota allow another node.";
    AutoscalerMayAddNode: Doubt, Notable,
        "An autoscaler may add a node for the replacement.",
        "Check that a node pool can grow and suits the pod, or add the node before draining.";
    DataMissing: Doubt, Detail,
        "Something that the answer needs could not be read.",
        "Add it to the input, or grant the right to list it. If a dump lacks a kind because the cluster has none, pass --complete.";

    CordonRefused: Node, Harms(Stops),
        "A webhook or a policy refuses the cordon, so replacements can land on the node again.",
        "Bring the webhook back, or lift the policy, first. kubectl drain prints the error, evicts all the same and exits 0.";
    OtherDrainer: Node, Notable,
        "The node's labels show that another drainer manages it.",
        "Ask again with that --drainer.";
    NodeExpires: Node, Notable,
        "Karpenter takes the node when it expires, whatever budgets and marks say.",
        "Drain the node yourself before then if its pods need care. A change to expireAfter in the NodePool replaces every node.";
    NodeRemovedAfterwards: Node, Notable,
        "An autoscaler deletes the node once the drain has emptied it.",
        "If the node should come back, first give it the mark that keeps the autoscaler away: karpenter.sh/do-not-disrupt or cluster-autoscaler.kubernetes.io/scale-down-disabled.";
    NodeAssumedToReturn: Node, Notable,
        "The node holds data, and is assumed to come back since nothing shows who drains it.",
        "If it is replaced or wiped, ask again with --old-node deleted or reimaged, or with a --drainer.";
    VolumeStillAttached: Node, Notable,
        "No pod is left to evict, and a volume is still attached to the node.",
        "Wait for the volume to detach before powering the node off.";
    PendingOnCordon: Node, Notable,
        "A Pending pod would fit on the node if it were not cordoned.",
        "Uncordon the node until that pod has run, or add a node that can take it.";
    DrainStuck: Node, Harms(Stops),
        "A drain that has begun makes no progress.",
        "Read the message, which names the pods that hold it up. Only show has this finding.";
    NotInPlan: Node, Harms(Stops),
        "The node is in no batch, as its drain would lose or strand a pod.",
        "Fix or accept what is lost or stranded there.";

    BudgetSelectsNothing: Manifest, Risks(Disrupted),
        "The PodDisruptionBudget selects no pod, so it protects nothing.",
        "Give it the labels of the workload's pod template, or delete it.";
    NoBudget: Manifest, Risks(Down),
        "No budget keeps one of its replicas up.",
        "Give it a PodDisruptionBudget with maxUnavailable: 1. Without one, drains that follow each other can take every replica.";
    NoReadinessProbe: Manifest, Notable,
        "Its pods have no readiness probe, so their budget counts a replacement as Ready once it starts.",
        "Give it a readinessProbe that passes only once the pod can do its work.";
    AutoscalerTargetMissing: Manifest, Notable,
        "The autoscaler's target is missing, so its minimum keeps no replica running.",
        "Give its scaleTargetRef the kind and name of a workload in its namespace, or delete it.";
}
