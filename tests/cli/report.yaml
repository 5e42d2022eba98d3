apiVersion: drainsight.io/v1alpha1
kind: DrainReport
metadata:
  creationTimestamp: "2026-12-25T15:08:11Z"
  generation: 1
  labels:
    drainsight.io/record: "true"
  name: worker-1
  resourceVersion: "415"
  uid: bfa6f846-31f9-4bc8-bac0-6b4de8d01a91
spec:
  nodeNames:
  - worker-1
status:
  conditions:
  - lastTransitionTime: "2026-12-25T15:08:11Z"
    message: Every kind is listed and watched.
    reason: Watching
    status: "True"
    type: Current
  - lastTransitionTime: "2026-12-25T15:08:12Z"
    message: Only skipped pods remain.
    reason: Drained
    status: "True"
    type: Drained
  - lastTransitionTime: "2026-12-25T15:08:11Z"
    message: Because of shop/price-import.
    reason: Lossy
    status: "False"
    type: Safe
  - lastTransitionTime: "2026-12-25T15:08:11Z"
    message: No Ready replacement yet for shop/db-0.
    reason: AwaitingReplacements
    status: "False"
    type: SafeToPowerOff
  drain:
    cordonedAt: "2026-12-25T15:08:11Z"
    lastProgressAt: "2026-12-25T15:08:12Z"
    node: worker-1
    nodeResourceVersion: "358"
    nodeUid: 29f97ddb-c463-4719-9907-cf04736c16f1
    phaseSince: "2026-12-25T15:08:12Z"
    startedAt: "2026-12-25T15:08:11Z"
  gaps: []
  message: 'worker-1 is drained. Evicted: 3.'
  observedGeneration: 1
  phase: Drained
  pods:
  - confidence: Certain
    evictedAt: "2026-12-25T15:08:12Z"
    eviction: Allowed
    fate: Lost
    findings:
    - message: It has no controller, so nothing recreates it.
      reason: BarePod
      remedy: If it matters, save it first with kubectl drainsight backup, or run
        it under a Deployment.
    name: price-import
    namespace: shop
    node: worker-1
    observedFate: Lost
    outcome: Gone
    owners: []
    rescueSecret: rescue-b69157d3-4b99-4482-8a56-146afae7306a
    status: Running
    uid: b69157d3-4b99-4482-8a56-146afae7306a
  - confidence: Certain
    evictedAt: "2026-12-25T15:08:12Z"
    eviction: Allowed
    fate: Stranded
    findings:
    - message: Volume db-data can be reached only from nodes with kubernetes.io/hostname=worker-1;
        that rules out all 3 other nodes.
      reason: VolumeNodeAffinity
      remedy: Move the data or add such a node first, or expect the pod to be down
        until the drained node is back.
    - message: '0/4 nodes are available: 1 node(s) were unschedulable, 3 node(s) didn''t
        match PersistentVolume''s node affinity.'
      reason: Unschedulable
      remedy: Clear one of the causes above on one node, or expect the pod to stay
        Pending until the drained node is back.
    - message: StatefulSet db has no ready replica from this eviction until a replacement
        is Ready.
      reason: NoReadyReplica
      remedy: Run a replica on a node that is not drained, under a PodDisruptionBudget,
        or accept the outage.
    name: db-0
    namespace: shop
    node: worker-1
    outcome: AwaitingReplacement
    owners:
    - apiVersion: apps/v1
      kind: StatefulSet
      name: db
    replacement:
      name: db-0
      uid: 6ff21f78-87c6-41d0-9b37-f15b0dd00046
    status: Running
    uid: d75bb193-6fb4-4e8e-bae7-a0602b2a7b25
  - confidence: Certain
    evictedAt: "2026-12-25T15:08:12Z"
    eviction: Allowed
    fate: Moves
    findings:
    - message: The data in emptyDir data (mounted at /cache) is deleted with the pod.
      reason: EmptyDirData
      remedy: Copy out anything that matters first, then pass --delete-emptydir-data.
    name: web-58bbc4b89b-45zwt
    namespace: shop
    node: worker-1
    observedFate: Moves
    outcome: Replaced
    owners:
    - apiVersion: apps/v1
      kind: ReplicaSet
      name: web-58bbc4b89b
    - apiVersion: apps/v1
      kind: Deployment
      name: web
    replacement:
      name: web-58bbc4b89b-khrvr
      node: worker-4
      uid: 3d2bbe27-4831-437d-8e7f-7d77549d95a7
    status: Running
    uid: d69cdd6a-d30c-4d13-b72d-4b9e27391f09
  - confidence: Certain
    eviction: Skipped
    fate: Stays
    findings:
    - message: DaemonSet logs runs a pod on each node, cordoned or not, so kubectl
        leaves it.
      reason: DaemonSetPod
      remedy: 'None needed: it runs until the node goes down.'
    name: logs-4snh5
    namespace: shop
    node: worker-1
    outcome: Present
    owners:
    - apiVersion: apps/v1
      kind: DaemonSet
      name: logs
    status: Running
    uid: a8092829-cfa9-4ce5-9046-401626cc369a
  requiredFlags:
  - --delete-emptydir-data
  - --force
  - --ignore-daemonsets
  summary:
    blocked: 0
    finished: 0
    leaving: 0
    lost: 1
    moves: 1
    pods: 4
    returns: 0
    stays: 1
    stranded: 1
    unknown: 0
  verdict: Lossy
