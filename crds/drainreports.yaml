# Generated from src/api by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: drainreports.drainsight.io
spec:
  group: drainsight.io
  names:
    kind: DrainReport
    plural: drainreports
    shortNames:
    - drains
    singular: drainreport
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.verdict
      name: Verdict
      type: string
    - jsonPath: .status.summary.pods
      name: Pods
      type: integer
    - jsonPath: .status.summary.stays
      name: Stays
      type: integer
    - jsonPath: .status.summary.moves
      name: Moves
      type: integer
    - jsonPath: .status.summary.stranded
      name: Stranded
      type: integer
    - jsonPath: .status.summary.lost
      name: Lost
      type: integer
    - jsonPath: .status.summary.blocked
      name: Blocked
      type: integer
    - jsonPath: .status.summary.returns
      name: Returns
      priority: 1
      type: integer
    - jsonPath: .status.summary.finished
      name: Finished
      priority: 1
      type: integer
    - jsonPath: .status.summary.leaving
      name: Leaving
      priority: 1
      type: integer
    - jsonPath: .status.summary.unknown
      name: Unknown
      priority: 1
      type: integer
    - jsonPath: .status.drain.startedAt
      name: Started
      priority: 1
      type: date
    - jsonPath: .status.drain.trigger
      name: Trigger
      priority: 1
      type: string
    - jsonPath: .status.requiredFlags
      name: Flags
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: What a drain of some nodes will do, is doing or did to each of their pods.
        properties:
          spec:
            description: "The nodes to report on: exactly one of nodeNames and nodeSelector."
            properties:
              drainer:
                description: |-
                  Who drains: kubectl, ansible, kured, talos, openshift, cluster-api, karpenter,
                  cluster-autoscaler, gke, eks, aks, spot, one from the operator's rules, or auto to go by
                  each node's labels. By default kubectl, unless a node bears the taint of another.
                maxLength: 63
                minLength: 1
                nullable: true
                type: string
              failure:
                description: Whether the nodes stop without warning and stay down, in place of being drained.
                type: boolean
              nodeNames:
                description: The names of the nodes, which are taken as drained together. At most 5,000.
                items:
                  maxLength: 253
                  minLength: 1
                  type: string
                maxItems: 5000
                minItems: 1
                nullable: true
                type: array
              nodeSelector:
                description: Selects the nodes by their labels. An empty selector selects every node.
                nullable: true
                properties:
                  matchExpressions:
                    description: >-
                      matchExpressions is a list of label selector requirements. The requirements are
                      ANDed.
                    items:
                      description: >-
                        A label selector requirement is a selector that contains values, a key, and an
                        operator that relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies to.
                          type: string
                        operator:
                          description: >-
                            operator represents a key's relationship to a set of values. Valid operators
                            are In, NotIn, Exists and DoesNotExist.
                          type: string
                        values:
                          description: >-
                            values is an array of string values. If the operator is In or NotIn, the values
                            array must be non-empty. If the operator is Exists or DoesNotExist, the values
                            array must be empty. This array is replaced during a strategic merge patch.
                          items:
                            type: string
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: >-
                      matchLabels is a map of {key,value} pairs. A single {key,value} in the
                      matchLabels map is equivalent to an element of matchExpressions, whose key field is
                      "key", the operator is "In", and the values array contains only "value". The
                      requirements are ANDed.
                    type: object
                type: object
            type: object
            x-kubernetes-validations:
            - message: set exactly one of nodeNames and nodeSelector
              rule: has(self.nodeNames) != has(self.nodeSelector)
            - message: "nobody drains a node that fails: set drainer or failure, not both"
              rule: "!(has(self.drainer) && has(self.failure) && self.failure)"
          status:
            description: The forecast of the drain, and what has happened so far.
            nullable: true
            properties:
              conditions:
                default: []
                description: |-
                  Safe (the verdict is Safe), Drained (only skipped pods remain), SafeToPowerOff (drained,
                  with replacements Ready, volumes detached, and no harm to come from the pods that stay),
                  SafeToReboot (the same, but for pods that wait for the node to come back) and Current (the
                  data is up to date).
                items:
                  description: >-
                    Condition contains details for one aspect of the current state of this API
                    Resource.
                  properties:
                    lastTransitionTime:
                      description: >-
                        lastTransitionTime is the last time the condition transitioned from one status
                        to another. This should be when the underlying condition changed.  If that is not
                        known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: >-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      type: string
                    observedGeneration:
                      description: >-
                        observedGeneration represents the .metadata.generation that the condition was
                        set based upon. For instance, if .metadata.generation is currently 12, but the
                        .status.conditions[x].observedGeneration is 9, the condition is out of date with
                        respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: >-
                        reason contains a programmatic identifier indicating the reason for the
                        condition's last transition. Producers of specific condition types may define expected
                        values and meanings for this field, and whether the values are considered a
                        guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              drain:
                description: Which drain this report records. Absent from a preview.
                nullable: true
                properties:
                  condition:
                    description: |-
                      The type of the Node condition that marked the node, where the drain began with neither a
                      cordon nor a taint.
                    nullable: true
                    type: string
                  cordonedAt:
                    description: |-
                      The time that the Node's managedFields give for its cordon. If it differs after a time in
                      which nobody watched, the node was cordoned anew.
                    format: date-time
                    nullable: true
                    type: string
                  drainedAt:
                    description: When the node first held only skipped pods.
                    format: date-time
                    nullable: true
                    type: string
                  endedAt:
                    description: When the node was uncordoned, unmarked or deleted.
                    format: date-time
                    nullable: true
                    type: string
                  firstEvictionAt:
                    description: When the first pod was evicted.
                    format: date-time
                    nullable: true
                    type: string
                  lastProgressAt:
                    description: When a pod was last evicted or finished terminating.
                    format: date-time
                    nullable: true
                    type: string
                  node:
                    description: The node's name.
                    type: string
                  nodeDeleted:
                    description: Whether the drain ended because the Node was deleted.
                    type: boolean
                  nodeLabels:
                    additionalProperties:
                      type: string
                    description: |-
                      The Node's labels when the drain began, by which a selector finds the record once the Node
                      is gone. Absent from the records of earlier releases.
                    type: object
                  nodeResourceVersion:
                    description: |-
                      The Node's resourceVersion when it was first seen cordoned or marked. It tells one drain of
                      a node from the next.
                    type: string
                  nodeUid:
                    description: The Node's UID.
                    type: string
                  outages:
                    description: |-
                      Each time that an eviction left a workload with no Ready replica, in order. Past 50, the
                      shortest are left out.
                    items:
                      description: A time in which a workload had no Ready replica, after an eviction.
                      properties:
                        namespace:
                          description: The workload's namespace.
                          type: string
                        since:
                          description: When its last Ready replica was evicted.
                          format: date-time
                          type: string
                        until:
                          description: When a replica was Ready again, or none was wanted any more. Absent until then.
                          format: date-time
                          nullable: true
                          type: string
                        workload:
                          description: Its kind and name, such as Deployment/web.
                          type: string
                      required:
                      - namespace
                      - since
                      - workload
                      type: object
                    type: array
                  phaseSince:
                    description: When the report entered its phase.
                    format: date-time
                    type: string
                  stalls:
                    description: >-
                      Each time that the drain was stuck, in order. Past 20, the shortest are left
                      out.
                    items:
                      description: A time in which a drain was stuck on one cause.
                      properties:
                        message:
                          description: The cause, with its names and numbers.
                          type: string
                        pod:
                          description: The pod that held it up, as namespace/name.
                          type: string
                        reason:
                          description: The cause that a finding names. A pod's findings are sorted in this order.
                          enum:
                          - NodeOptedOut
                          - NodeNotManaged
                          - ScaleDownOff
                          - GroupAtMinimum
                          - ConsolidationOff
                          - NotExpired
                          - NodePoolBudget
                          - NodePoolLimit
                          - NodeUtilized
                          - NothingCheaper
                          - OtherNodeStuck
                          - PodOptedOut
                          - NamespaceTerminating
                          - WebhookRefusesEviction
                          - PolicyRefusesEviction
                          - EvictionDenied
                          - NoSuccessor
                          - MultipleBudgets
                          - BudgetSyncFailed
                          - BudgetNeverOpens
                          - BudgetExhausted
                          - BudgetDeadlock
                          - DrainerRefuses
                          - UnreplicatedPod
                          - SystemPod
                          - LocalStorage
                          - NoRoom
                          - KeepsReturning
                          - DrainerGivesUp
                          - DrainerForces
                          - BudgetPaces
                          - EvictedLast
                          - WaitOverdue
                          - BudgetOpenedByOperator
                          - KubeletDown
                          - WebhookRefusesDeletion
                          - PolicyRefusesDeletion
                          - TerminationOverdue
                          - HeldByFinalizer
                          - VolumeNotUnmounted
                          - NodeFails
                          - DaemonSetPod
                          - StaticPod
                          - VolumeLost
                          - BarePod
                          - NeverDeleted
                          - AlreadyFinished
                          - AlreadyTerminating
                          - OwnerGone
                          - OwnerDeleting
                          - OwnerMakesNoPods
                          - OwnerNotCollected
                          - UnknownController
                          - ControllerRule
                          - NotWanted
                          - JobFails
                          - ControllerFailing
                          - EarlierOrdinalNotReady
                          - PredecessorRemains
                          - AdmissionRejected
                          - WebhookRefusesReplacement
                          - PolicyRefusesReplacement
                          - QuotaExceeded
                          - ToleratesCordon
                          - PinnedByNodeName
                          - SchedulingGates
                          - ClaimUnusable
                          - LabelNotInherited
                          - VolumeNodeAffinity
                          - VolumeZone
                          - NoVolumeToBind
                          - VolumeConflict
                          - VolumeAttachLimit
                          - VolumeDriverMissing
                          - InsufficientStorage
                          - DeviceClaimAllocated
                          - NoFreeDevice
                          - InsufficientResources
                          - TooManyPods
                          - HostPortConflict
                          - TopologySpread
                          - PodAffinity
                          - PodAntiAffinity
                          - SchedulerRetriesLate
                          - NodeAffinity
                          - UntoleratedTaint
                          - Unschedulable
                          - ReplacementStranded
                          - KilledWithNode
                          - ForcedOut
                          - Preempted
                          - ProtectionBypassed
                          - DrainerSkips
                          - QuorumLost
                          - ControlPlaneDown
                          - WebhookLockout
                          - ClusterDnsDown
                          - LoadBalancerDown
                          - WebhookDown
                          - AggregatedApiDown
                          - FailOpenWebhookDown
                          - ServiceDown
                          - NoReadyReplica
                          - LandsOnDeadNode
                          - LandsOnOtherOs
                          - LandsOnOtherArchitecture
                          - ImageUnavailable
                          - NodeStartsNoPods
                          - NodePluginDown
                          - ReplacementNotReady
                          - WorkRestarts
                          - PreemptsPods
                          - DependentsDeleted
                          - VolumeServerDown
                          - VolumeDataLeftBehind
                          - HostPathStateLost
                          - HostPathState
                          - EmptyDirState
                          - MajorityLost
                          - LocalTrafficPolicy
                          - EmptyDirData
                          - HostPathData
                          - ProtectionIgnored
                          - GoesToNewNode
                          - QuotaDelays
                          - WebhookDelays
                          - WebhookSkipped
                          - LongGracePeriod
                          - AlreadyBroken
                          - TolerationExpires
                          - PolicyNotEvaluated
                          - HarmPossible
                          - TooFewRuns
                          - GraceCut
                          - DrainerTimeout
                          - OrderDependent
                          - PendingSibling
                          - ReadinessUncertain
                          - SlowShutdown
                          - RolloutInProgress
                          - ExitCodeDecides
                          - AwaitsAdoption
                          - InjectedAtAdmission
                          - InjectionMissed
                          - EvictionMayBeDenied
                          - ReplacementMayNotBeReady
                          - InjectorGone
                          - FinalizerPending
                          - NodeNotReady
                          - UnmountMayHang
                          - MultiAttach
                          - VolumeProvisioning
                          - OtherScheduler
                          - DeviceClaims
                          - UnknownField
                          - NewerServer
                          - UnexplainedPod
                          - InstanceTypeGuessed
                          - StartGuessed
                          - WaitsForNewNode
                          - AutoscalerMayAddNode
                          - DataMissing
                          - CordonRefused
                          - OtherDrainer
                          - NodeExpires
                          - NodeRemovedAfterwards
                          - NodeAssumedToReturn
                          - VolumeStillAttached
                          - PendingOnCordon
                          - DrainStuck
                          - NotInPlan
                          - BudgetSelectsNothing
                          - NoBudget
                          - NoReadinessProbe
                          - AutoscalerTargetMissing
                          nullable: true
                          type: string
                        since:
                          description: When the drain last made progress, or when the stall before this one ended.
                          format: date-time
                          type: string
                        until:
                          description: When it stopped being stuck on this. Absent while it still is.
                          format: date-time
                          nullable: true
                          type: string
                      required:
                      - message
                      - pod
                      - since
                      type: object
                    type: array
                  startedAt:
                    description: When the node was cordoned or marked or, where that is not known, first seen so.
                    format: date-time
                    type: string
                  taint:
                    description: >-
                      The key of the taint that marked the node, where the drain did not begin with a
                      cordon.
                    nullable: true
                    type: string
                  trigger:
                    description: Why Karpenter takes a node.
                    enum:
                    - Drift
                    - Consolidation
                    - Expiry
                    - Delete
                    nullable: true
                    type: string
                  withoutCordon:
                    description: |-
                      Whether the node's pods were evicted although it was neither cordoned nor marked, as kubectl
                      drain does when its cordon is refused. The record then runs from the first eviction to the last.
                    type: boolean
                required:
                - node
                - nodeResourceVersion
                - nodeUid
                - phaseSince
                - startedAt
                type: object
              drainer:
                description: |-
                  The drainer that the forecast is of, or several with commas between them where the nodes
                  differ. Absent where the nodes fail.
                nullable: true
                type: string
              findings:
                description: What concerns a node, and none of its pods.
                items:
                  description: One cause of a pod's eviction, fate or confidence.
                  properties:
                    commands:
                      description: The commands that do it.
                      items:
                        type: string
                      type: array
                    mayLeadTo:
                      description: |-
                        For harm that is only possible, the reason that it would have if it came. It decides the
                        level at which a gate counts the finding.
                      nullable: true
                      type: string
                    message:
                      description: The cause, with its names and numbers.
                      type: string
                    reason:
                      description: The cause, from a closed set.
                      enum:
                      - NodeOptedOut
                      - NodeNotManaged
                      - ScaleDownOff
                      - GroupAtMinimum
                      - ConsolidationOff
                      - NotExpired
                      - NodePoolBudget
                      - NodePoolLimit
                      - NodeUtilized
                      - NothingCheaper
                      - OtherNodeStuck
                      - PodOptedOut
                      - NamespaceTerminating
                      - WebhookRefusesEviction
                      - PolicyRefusesEviction
                      - EvictionDenied
                      - NoSuccessor
                      - MultipleBudgets
                      - BudgetSyncFailed
                      - BudgetNeverOpens
                      - BudgetExhausted
                      - BudgetDeadlock
                      - DrainerRefuses
                      - UnreplicatedPod
                      - SystemPod
                      - LocalStorage
                      - NoRoom
                      - KeepsReturning
                      - DrainerGivesUp
                      - DrainerForces
                      - BudgetPaces
                      - EvictedLast
                      - WaitOverdue
                      - BudgetOpenedByOperator
                      - KubeletDown
                      - WebhookRefusesDeletion
                      - PolicyRefusesDeletion
                      - TerminationOverdue
                      - HeldByFinalizer
                      - VolumeNotUnmounted
                      - NodeFails
                      - DaemonSetPod
                      - StaticPod
                      - VolumeLost
                      - BarePod
                      - NeverDeleted
                      - AlreadyFinished
                      - AlreadyTerminating
                      - OwnerGone
                      - OwnerDeleting
                      - OwnerMakesNoPods
                      - OwnerNotCollected
                      - UnknownController
                      - ControllerRule
                      - NotWanted
                      - JobFails
                      - ControllerFailing
                      - EarlierOrdinalNotReady
                      - PredecessorRemains
                      - AdmissionRejected
                      - WebhookRefusesReplacement
                      - PolicyRefusesReplacement
                      - QuotaExceeded
                      - ToleratesCordon
                      - PinnedByNodeName
                      - SchedulingGates
                      - ClaimUnusable
                      - LabelNotInherited
                      - VolumeNodeAffinity
                      - VolumeZone
                      - NoVolumeToBind
                      - VolumeConflict
                      - VolumeAttachLimit
                      - VolumeDriverMissing
                      - InsufficientStorage
                      - DeviceClaimAllocated
                      - NoFreeDevice
                      - InsufficientResources
                      - TooManyPods
                      - HostPortConflict
                      - TopologySpread
                      - PodAffinity
                      - PodAntiAffinity
                      - SchedulerRetriesLate
                      - NodeAffinity
                      - UntoleratedTaint
                      - Unschedulable
                      - ReplacementStranded
                      - KilledWithNode
                      - ForcedOut
                      - Preempted
                      - ProtectionBypassed
                      - DrainerSkips
                      - QuorumLost
                      - ControlPlaneDown
                      - WebhookLockout
                      - ClusterDnsDown
                      - LoadBalancerDown
                      - WebhookDown
                      - AggregatedApiDown
                      - FailOpenWebhookDown
                      - ServiceDown
                      - NoReadyReplica
                      - LandsOnDeadNode
                      - LandsOnOtherOs
                      - LandsOnOtherArchitecture
                      - ImageUnavailable
                      - NodeStartsNoPods
                      - NodePluginDown
                      - ReplacementNotReady
                      - WorkRestarts
                      - PreemptsPods
                      - DependentsDeleted
                      - VolumeServerDown
                      - VolumeDataLeftBehind
                      - HostPathStateLost
                      - HostPathState
                      - EmptyDirState
                      - MajorityLost
                      - LocalTrafficPolicy
                      - EmptyDirData
                      - HostPathData
                      - ProtectionIgnored
                      - GoesToNewNode
                      - QuotaDelays
                      - WebhookDelays
                      - WebhookSkipped
                      - LongGracePeriod
                      - AlreadyBroken
                      - TolerationExpires
                      - PolicyNotEvaluated
                      - HarmPossible
                      - TooFewRuns
                      - GraceCut
                      - DrainerTimeout
                      - OrderDependent
                      - PendingSibling
                      - ReadinessUncertain
                      - SlowShutdown
                      - RolloutInProgress
                      - ExitCodeDecides
                      - AwaitsAdoption
                      - InjectedAtAdmission
                      - InjectionMissed
                      - EvictionMayBeDenied
                      - ReplacementMayNotBeReady
                      - InjectorGone
                      - FinalizerPending
                      - NodeNotReady
                      - UnmountMayHang
                      - MultiAttach
                      - VolumeProvisioning
                      - OtherScheduler
                      - DeviceClaims
                      - UnknownField
                      - NewerServer
                      - UnexplainedPod
                      - InstanceTypeGuessed
                      - StartGuessed
                      - WaitsForNewNode
                      - AutoscalerMayAddNode
                      - DataMissing
                      - CordonRefused
                      - OtherDrainer
                      - NodeExpires
                      - NodeRemovedAfterwards
                      - NodeAssumedToReturn
                      - VolumeStillAttached
                      - PendingOnCordon
                      - DrainStuck
                      - NotInPlan
                      - BudgetSelectsNothing
                      - NoBudget
                      - NoReadinessProbe
                      - AutoscalerTargetMissing
                      type: string
                    remedy:
                      description: What to do about it. Empty where the drain has ended, and nothing is left to do.
                      type: string
                    victims:
                      description: >-
                        The other pods and the claims that suffer from it, on any node. The harm is
                        theirs.
                      items:
                        description: >-
                          A pod that is preempted or deleted because of another, or a claim that loses
                          its volume.
                        properties:
                          disposable:
                            description: "Whether it or its namespace is annotated drainsight.io/disposable: \"true\"."
                            type: boolean
                          fate:
                            description: What then becomes of it, as for a pod that is evicted.
                            enum:
                            - Lost
                            - Stranded
                            - Returns
                            - Unknown
                            - Moves
                            - Leaving
                            - Finished
                            - Stays
                            type: string
                          kind:
                            description: Pod or PersistentVolumeClaim.
                            type: string
                          leadsTo:
                            description: What else its going causes, such as the outage of a webhook that it serves.
                            items:
                              type: string
                            type: array
                          name:
                            description: Its name.
                            type: string
                          namespace:
                            description: Its namespace.
                            type: string
                          owners:
                            description: The chain of its controllers, nearest first.
                            items:
                              description: A controller of the pod, or of one of its controllers.
                              properties:
                                apiVersion:
                                  description: The owner's API group and version.
                                  type: string
                                kind:
                                  description: The owner's kind.
                                  type: string
                                name:
                                  description: The owner's name.
                                  type: string
                              required:
                              - apiVersion
                              - kind
                              - name
                              type: object
                            type: array
                        required:
                        - fate
                        - kind
                        - name
                        - namespace
                        type: object
                      type: array
                  required:
                  - message
                  - reason
                  - remedy
                  type: object
                type: array
              gaps:
                default: []
                description: What could not be read, each with its effect on the answer.
                items:
                  description: Something that could not be read.
                  properties:
                    affectsVerdict:
                      description: Whether the answer needs what is missing. If so, the verdict is never Safe.
                      type: boolean
                    effect:
                      description: What that does to the answer.
                      type: string
                    kind:
                      description: The kind of object that is missing or stale.
                      type: string
                    message:
                      description: What could not be read, and why.
                      type: string
                  required:
                  - affectsVerdict
                  - effect
                  - kind
                  - message
                  type: object
                type: array
              lease:
                description: |-
                  The Lease of the operator that keeps this report. Unless it is being renewed, the report may
                  be out of date, whatever its conditions say. Absent once the drain has ended.
                nullable: true
                properties:
                  name:
                    description: The Lease's name.
                    type: string
                  namespace:
                    description: The Lease's namespace.
                    type: string
                required:
                - name
                - namespace
                type: object
              message:
                description: The state of the drain, in a sentence or two.
                type: string
              observedGeneration:
                description: The generation of the spec that this status describes.
                format: int64
                nullable: true
                type: integer
              omittedPods:
                description: |-
                  How many rows, the most harmless, were left out to keep the report small enough to store.
                  The summary still counts them.
                format: int32
                nullable: true
                type: integer
              phase:
                description: |-
                  How far the drain has come: Preview (not being drained), Cordoned (nothing evicted yet),
                  Draining, Drained (only skipped pods remain) or Ended (uncordoned, or the Node is gone).
                enum:
                - Preview
                - Cordoned
                - Draining
                - Drained
                - Ended
                type: string
              pods:
                default: []
                description: "One row for each pod: worst first, then by namespace and name."
                items:
                  description: What the drain does to one pod, and why.
                  properties:
                    confidence:
                      description: |-
                        Certain where no order of evictions and no choice by the scheduler changes the result for
                        this workload. Otherwise Likely, and a finding says what it hangs on.
                      enum:
                      - Certain
                      - Likely
                      type: string
                    disposable:
                      description: |-
                        Whether the pod or its namespace is annotated drainsight.io/disposable: "true". Losing such
                        a pod raises no alert and trips no gate. Harm to others still does.
                      type: boolean
                    evictedAt:
                      description: |-
                        When it was seen to be evicted, deleted or killed on the draining node. From then on its
                        status, eviction, fate and confidence stay as they were just before, unless it was forced
                        out or was expected to stay.
                      format: date-time
                      nullable: true
                      type: string
                    eviction:
                      description: |-
                        Whether it leaves: Skipped (left alone), Allowed (at once), Waits (later), Blocked (refused
                        until somebody acts), Hangs (accepted, but it stays Terminating) or Forced (refused, and
                        removed regardless).
                      enum:
                      - Skipped
                      - Allowed
                      - Waits
                      - Blocked
                      - Hangs
                      - Forced
                      type: string
                    fate:
                      description: |-
                        What follows once it is evicted: Stays, Moves, Returns (to a drained node), Stranded (no
                        replacement can run), Lost, Finished, Leaving or Unknown. For a Blocked pod, what forcing it
                        out would do.
                      enum:
                      - Lost
                      - Stranded
                      - Returns
                      - Unknown
                      - Moves
                      - Leaving
                      - Finished
                      - Stays
                      type: string
                    findings:
                      default: []
                      description: Every cause, the most decisive first.
                      items:
                        description: One cause of a pod's eviction, fate or confidence.
                        properties:
                          commands:
                            description: The commands that do it.
                            items:
                              type: string
                            type: array
                          mayLeadTo:
                            description: |-
                              For harm that is only possible, the reason that it would have if it came. It decides the
                              level at which a gate counts the finding.
                            nullable: true
                            type: string
                          message:
                            description: The cause, with its names and numbers.
                            type: string
                          reason:
                            description: The cause, from a closed set.
                            enum:
                            - NodeOptedOut
                            - NodeNotManaged
                            - ScaleDownOff
                            - GroupAtMinimum
                            - ConsolidationOff
                            - NotExpired
                            - NodePoolBudget
                            - NodePoolLimit
                            - NodeUtilized
                            - NothingCheaper
                            - OtherNodeStuck
                            - PodOptedOut
                            - NamespaceTerminating
                            - WebhookRefusesEviction
                            - PolicyRefusesEviction
                            - EvictionDenied
                            - NoSuccessor
                            - MultipleBudgets
                            - BudgetSyncFailed
                            - BudgetNeverOpens
                            - BudgetExhausted
                            - BudgetDeadlock
                            - DrainerRefuses
                            - UnreplicatedPod
                            - SystemPod
                            - LocalStorage
                            - NoRoom
                            - KeepsReturning
                            - DrainerGivesUp
                            - DrainerForces
                            - BudgetPaces
                            - EvictedLast
                            - WaitOverdue
                            - BudgetOpenedByOperator
                            - KubeletDown
                            - WebhookRefusesDeletion
                            - PolicyRefusesDeletion
                            - TerminationOverdue
                            - HeldByFinalizer
                            - VolumeNotUnmounted
                            - NodeFails
                            - DaemonSetPod
                            - StaticPod
                            - VolumeLost
                            - BarePod
                            - NeverDeleted
                            - AlreadyFinished
                            - AlreadyTerminating
                            - OwnerGone
                            - OwnerDeleting
                            - OwnerMakesNoPods
                            - OwnerNotCollected
                            - UnknownController
                            - ControllerRule
                            - NotWanted
                            - JobFails
                            - ControllerFailing
                            - EarlierOrdinalNotReady
                            - PredecessorRemains
                            - AdmissionRejected
                            - WebhookRefusesReplacement
                            - PolicyRefusesReplacement
                            - QuotaExceeded
                            - ToleratesCordon
                            - PinnedByNodeName
                            - SchedulingGates
                            - ClaimUnusable
                            - LabelNotInherited
                            - VolumeNodeAffinity
                            - VolumeZone
                            - NoVolumeToBind
                            - VolumeConflict
                            - VolumeAttachLimit
                            - VolumeDriverMissing
                            - InsufficientStorage
                            - DeviceClaimAllocated
                            - NoFreeDevice
                            - InsufficientResources
                            - TooManyPods
                            - HostPortConflict
                            - TopologySpread
                            - PodAffinity
                            - PodAntiAffinity
                            - SchedulerRetriesLate
                            - NodeAffinity
                            - UntoleratedTaint
                            - Unschedulable
                            - ReplacementStranded
                            - KilledWithNode
                            - ForcedOut
                            - Preempted
                            - ProtectionBypassed
                            - DrainerSkips
                            - QuorumLost
                            - ControlPlaneDown
                            - WebhookLockout
                            - ClusterDnsDown
                            - LoadBalancerDown
                            - WebhookDown
                            - AggregatedApiDown
                            - FailOpenWebhookDown
                            - ServiceDown
                            - NoReadyReplica
                            - LandsOnDeadNode
                            - LandsOnOtherOs
                            - LandsOnOtherArchitecture
                            - ImageUnavailable
                            - NodeStartsNoPods
                            - NodePluginDown
                            - ReplacementNotReady
                            - WorkRestarts
                            - PreemptsPods
                            - DependentsDeleted
                            - VolumeServerDown
                            - VolumeDataLeftBehind
                            - HostPathStateLost
                            - HostPathState
                            - EmptyDirState
                            - MajorityLost
                            - LocalTrafficPolicy
                            - EmptyDirData
                            - HostPathData
                            - ProtectionIgnored
                            - GoesToNewNode
                            - QuotaDelays
                            - WebhookDelays
                            - WebhookSkipped
                            - LongGracePeriod
                            - AlreadyBroken
                            - TolerationExpires
                            - PolicyNotEvaluated
                            - HarmPossible
                            - TooFewRuns
                            - GraceCut
                            - DrainerTimeout
                            - OrderDependent
                            - PendingSibling
                            - ReadinessUncertain
                            - SlowShutdown
                            - RolloutInProgress
                            - ExitCodeDecides
                            - AwaitsAdoption
                            - InjectedAtAdmission
                            - InjectionMissed
                            - EvictionMayBeDenied
                            - ReplacementMayNotBeReady
                            - InjectorGone
                            - FinalizerPending
                            - NodeNotReady
                            - UnmountMayHang
                            - MultiAttach
                            - VolumeProvisioning
                            - OtherScheduler
                            - DeviceClaims
                            - UnknownField
                            - NewerServer
                            - UnexplainedPod
                            - InstanceTypeGuessed
                            - StartGuessed
                            - WaitsForNewNode
                            - AutoscalerMayAddNode
                            - DataMissing
                            - CordonRefused
                            - OtherDrainer
                            - NodeExpires
                            - NodeRemovedAfterwards
                            - NodeAssumedToReturn
                            - VolumeStillAttached
                            - PendingOnCordon
                            - DrainStuck
                            - NotInPlan
                            - BudgetSelectsNothing
                            - NoBudget
                            - NoReadinessProbe
                            - AutoscalerTargetMissing
                            type: string
                          remedy:
                            description: What to do about it. Empty where the drain has ended, and nothing is left to do.
                            type: string
                          victims:
                            description: >-
                              The other pods and the claims that suffer from it, on any node. The harm is
                              theirs.
                            items:
                              description: >-
                                A pod that is preempted or deleted because of another, or a claim that loses
                                its volume.
                              properties:
                                disposable:
                                  description: "Whether it or its namespace is annotated drainsight.io/disposable: \"true\"."
                                  type: boolean
                                fate:
                                  description: What then becomes of it, as for a pod that is evicted.
                                  enum:
                                  - Lost
                                  - Stranded
                                  - Returns
                                  - Unknown
                                  - Moves
                                  - Leaving
                                  - Finished
                                  - Stays
                                  type: string
                                kind:
                                  description: Pod or PersistentVolumeClaim.
                                  type: string
                                leadsTo:
                                  description: What else its going causes, such as the outage of a webhook that it serves.
                                  items:
                                    type: string
                                  type: array
                                name:
                                  description: Its name.
                                  type: string
                                namespace:
                                  description: Its namespace.
                                  type: string
                                owners:
                                  description: The chain of its controllers, nearest first.
                                  items:
                                    description: A controller of the pod, or of one of its controllers.
                                    properties:
                                      apiVersion:
                                        description: The owner's API group and version.
                                        type: string
                                      kind:
                                        description: The owner's kind.
                                        type: string
                                      name:
                                        description: The owner's name.
                                        type: string
                                    required:
                                    - apiVersion
                                    - kind
                                    - name
                                    type: object
                                  type: array
                              required:
                              - fate
                              - kind
                              - name
                              - namespace
                              type: object
                            type: array
                        required:
                        - message
                        - reason
                        - remedy
                        type: object
                      type: array
                    name:
                      description: The pod's name.
                      type: string
                    namespace:
                      description: The pod's namespace.
                      type: string
                    node:
                      description: The node that the pod is or was on.
                      type: string
                    observedFate:
                      description: What follows once a pod is evicted, worst first.
                      enum:
                      - Lost
                      - Stranded
                      - Returns
                      - Unknown
                      - Moves
                      - Leaving
                      - Finished
                      - Stays
                      nullable: true
                      type: string
                    outcome:
                      description: |-
                        What has really happened so far: Present, Terminating, AwaitingReplacement, Replaced (the
                        replacement is Ready) or Gone (and nothing replaces it).
                      enum:
                      - Present
                      - Terminating
                      - AwaitingReplacement
                      - Replaced
                      - Gone
                      type: string
                    owners:
                      default: []
                      description: The chain of controllers, nearest first. Empty for a bare pod.
                      items:
                        description: A controller of the pod, or of one of its controllers.
                        properties:
                          apiVersion:
                            description: The owner's API group and version.
                            type: string
                          kind:
                            description: The owner's kind.
                            type: string
                          name:
                            description: The owner's name.
                            type: string
                        required:
                        - apiVersion
                        - kind
                        - name
                        type: object
                      type: array
                    preemptedBy:
                      description: "For a pod of another node: the replacement, as namespace/name, for which it was preempted."
                      nullable: true
                      type: string
                    priority:
                      description: The pod's priority, unless it is zero.
                      format: int32
                      nullable: true
                      type: integer
                    replacement:
                      description: The pod that took its place.
                      nullable: true
                      properties:
                        name:
                          description: Its name, in the evicted pod's namespace.
                          type: string
                        node:
                          description: Its node. Absent until it is scheduled.
                          nullable: true
                          type: string
                        readyAt:
                          description: When it was seen to turn Ready. Absent until the outcome is Replaced.
                          format: date-time
                          nullable: true
                          type: string
                        uid:
                          description: Its UID.
                          type: string
                      required:
                      - name
                      - uid
                      type: object
                    rescueSecret:
                      description: >-
                        The Secret, in the operator's namespace, that holds its manifest for drainsight
                        restore.
                      nullable: true
                      type: string
                    status:
                      description: The STATUS column of kubectl get pods.
                      type: string
                    uid:
                      description: The pod's UID.
                      type: string
                  required:
                  - confidence
                  - eviction
                  - fate
                  - name
                  - namespace
                  - node
                  - outcome
                  - status
                  - uid
                  type: object
                type: array
              requiredFlags:
                default: []
                description: |-
                  The flags without which kubectl drain refuses to evict anything, sorted. Empty for any
                  other drainer.
                items:
                  type: string
                type: array
              stuck:
                description: Why the drain does not finish, and since when. Absent unless it is stuck.
                nullable: true
                properties:
                  message:
                    description: The pods that hold it up, and why.
                    type: string
                  since:
                    description: When it last made progress.
                    format: date-time
                    type: string
                required:
                - message
                - since
                type: object
              summary:
                description: The pods, counted by fate.
                properties:
                  blocked:
                    description: Pods whose eviction is Blocked or Hangs. Each is also counted under its fate.
                    format: int32
                    type: integer
                  finished:
                    description: Pods that had already succeeded or failed.
                    format: int32
                    type: integer
                  leaving:
                    description: Pods that were being deleted before the drain began.
                    format: int32
                    type: integer
                  lost:
                    description: Pods that nothing replaces, or whose work fails for good.
                    format: int32
                    type: integer
                  moves:
                    description: Pods whose replacement another node can take.
                    format: int32
                    type: integer
                  pods:
                    description: "All the pods: the sum of the fates."
                    format: int32
                    type: integer
                  returns:
                    description: Pods whose replacement lands on a node that is being drained.
                    format: int32
                    type: integer
                  stays:
                    description: Pods that run on, and go down with the node.
                    format: int32
                    type: integer
                  stranded:
                    description: Pods whose replacement cannot be made or scheduled.
                    format: int32
                    type: integer
                  unknown:
                    description: Pods whose fate cannot be told.
                    format: int32
                    type: integer
                required:
                - blocked
                - finished
                - leaving
                - lost
                - moves
                - pods
                - returns
                - stays
                - stranded
                - unknown
                type: object
              verdict:
                description: |-
                  The worst that the drain does: Lossy (a pod is lost), Blocked (it does not finish),
                  Disruptive (a workload suffers), Unknown (data or a rule is missing) or Safe.
                enum:
                - Safe
                - Unknown
                - Disruptive
                - Blocked
                - Lossy
                type: string
            required:
            - phase
            - summary
            - verdict
            type: object
        required:
        - spec
        title: DrainReport
        type: object
    served: true
    storage: true
    subresources:
      status: {}
