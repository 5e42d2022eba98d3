# The record of a drain that was stuck for a while, and then finished.
apiVersion: drainsight.io/v1alpha1
kind: DrainReport
metadata: {name: worker-1}
spec: {nodeNames: [worker-1]}
status:
  phase: Ended
  verdict: Lossy
  message: The node was uncordoned.
  summary: {pods: 4, stays: 0, moves: 2, returns: 0, stranded: 1, lost: 1, finished: 0, leaving: 0, unknown: 0, blocked: 0}
  drain:
    node: worker-1
    nodeUid: n1
    nodeResourceVersion: "48213"
    startedAt: "2026-12-25T03:00:00Z"
    phaseSince: "2026-12-25T03:40:00Z"
    firstEvictionAt: "2026-12-25T03:00:01Z"
    drainedAt: "2026-12-25T03:22:40Z"
    endedAt: "2026-12-25T03:40:00Z"
    stalls:
      - since: "2026-12-25T03:00:31Z"
        until: "2026-12-25T03:22:10Z"
        pod: shop/api-0
        reason: BudgetNeverOpens
        message: "PodDisruptionBudget api (minAvailable: 2) can never open."
    outages:
      - {namespace: shop, workload: StatefulSet/db, since: "2026-12-25T03:00:01Z", until: "2026-12-25T03:40:25Z"}
  pods:
    - {namespace: shop, name: debug, uid: p1, node: worker-1, status: Running, eviction: Allowed, fate: Lost,
       confidence: Certain, outcome: Gone, observedFate: Lost, evictedAt: "2026-12-25T03:00:01Z",
       findings: [{reason: BarePod, message: "It has no controller, so nothing recreates it.", remedy: Save it first.}]}
    - {namespace: shop, name: db-0, uid: p2, node: worker-1, status: Running, eviction: Allowed, fate: Moves,
       confidence: Likely, outcome: Replaced, observedFate: Stranded, evictedAt: "2026-12-25T03:00:01Z",
       owners: [{apiVersion: apps/v1, kind: StatefulSet, name: db}],
       replacement: {name: db-0, uid: p5, node: worker-1, readyAt: "2026-12-25T03:40:25Z"},
       findings: [{reason: ReplacementStranded, remedy: Supply what it lacks.,
         message: "Its replacement db-0 was not scheduled. The scheduler: 0/3 nodes are available: 2 Insufficient memory."}]}
    - {namespace: shop, name: api-0, uid: p3, node: worker-1, status: Running, eviction: Allowed, fate: Moves,
       confidence: Certain, outcome: Replaced, observedFate: Moves, evictedAt: "2026-12-25T03:22:10Z",
       owners: [{apiVersion: apps/v1, kind: StatefulSet, name: api}],
       replacement: {name: api-0, uid: p6, node: worker-2, readyAt: "2026-12-25T03:22:55Z"}}
    - {namespace: shop, name: web-x7k2p, uid: p4, node: worker-1, status: Running, eviction: Allowed, fate: Moves,
       confidence: Certain, outcome: Replaced, observedFate: Moves, evictedAt: "2026-12-25T03:00:01Z",
       owners: [{apiVersion: apps/v1, kind: ReplicaSet, name: web}],
       replacement: {name: web-9qv4m, uid: p7, node: worker-3, readyAt: "2026-12-25T03:00:13Z"}}
