verdict: Blocked
gateVerdict: Blocked
finishes: false
complete: true
problems:
- effect: Stops
  possible: false
  kind: Deployment
  namespace: shop
  name: payments
  nodes:
  - worker-2
  reason: BudgetNeverOpens
  message: "PodDisruptionBudget payments (maxUnavailable: 0) can never open: it needs 2 healthy, and covers 2 pods."
  remedy: "Set maxUnavailable: 1 on PodDisruptionBudget payments. Replayed: it is then Safe."
  commands:
  - kubectl -n shop patch pdb/payments -p '{"spec":{"maxUnavailable":1}}'
  waiver: null
- effect: Disrupted
  possible: false
  onceFixed: true
  kind: Job
  namespace: shop
  name: report
  nodes:
  - worker-3
  reason: WorkRestarts
  message: The work that this pod has done for Job report starts over.
  remedy: Let it finish first, if the work is long or cannot be repeated.
  commands: []
  waiver: null
gaps: []
cluster: drainsight-test
drainer: kubectl
confidence: Certain
stopsAt: worker-2
afterStop: kubectl then waits for ever, and the pods that have left stay evicted.
pools:
- drainer: kubectl
  nodes: 2
  maxSurge: 0
  maxUnavailable: 1
seconds:
  least: 0
  most: 0
steps:
- nodes:
  - worker-2
  added: []
  verdict: Blocked
  seconds:
    least: 0
    most: 0
workloads:
- namespace: shop
  name: payments
  kind: Deployment
  evictions: 0
  end: Running
  outage: false
  verdict: Blocked
  confidence: Certain
  node: worker-2
  findings:
  - reason: BudgetNeverOpens
    message: "PodDisruptionBudget payments (maxUnavailable: 0) can never open: it needs 2 healthy, and covers 2 pods."
    remedy: Raise maxUnavailable by one.
afterFixes:
  verdict: Disruptive
  seconds:
    least: 241
    most: 1440
  steps:
  - nodes:
    - worker-3
    added: []
    verdict: Disruptive
    seconds:
      least: 121
      most: 720
    meanwhile:
    - namespace: shop
      name: report
      kind: Job
      waiting: 0
      outage: true
      recovers: true
  workloads:
  - namespace: shop
    name: report
    kind: Job
    evictions: 1
    end: Running
    outage: true
    verdict: Disruptive
    confidence: Likely
    node: worker-3
    findings:
    - reason: WorkRestarts
      message: The work that this pod has done for Job report starts over.
      remedy: Let it finish first, if the work is long or cannot be repeated.
    - reason: ExitCodeDecides
      message: >-
        Job report is taken to count the eviction as a failure. If the pod promptly
        exits with 0 on SIGTERM, it counts as a success, and its work is not run again.
      remedy: Make sure that the program exits with an error when it is stopped early.
roomLeft:
  step: 2
  cpuMillis: 12000
  memoryBytes: 51539607552
  podSlots: 318
  openNodes: 3
assumptions:
- >-
  A node's own work takes 2 min to 10 min (--node-time). Pods start and stop as
  they were observed to. Otherwise a pod is Ready 5 s to 30 s after its probes'
  delay, and few pods use up their grace period. A step waits for the last one's
  replacements.
fixFirst:
- nodes:
  - worker-2
  namespace: shop
  name: payments
  kind: Deployment
  confidence: Certain
  findings:
  - reason: BudgetNeverOpens
    message: "PodDisruptionBudget payments (maxUnavailable: 0) can never open: it needs 2 healthy, and covers 2 pods."
    remedy: "Set maxUnavailable: 1 on PodDisruptionBudget payments. Replayed: it is then Safe."
    commands:
    - kubectl -n shop patch pdb/payments -p '{"spec":{"maxUnavailable":1}}'
findings: []
timing:
  starts:
    observed: 0
    assumed: 2
  stops:
    observed: 0
    assumed: 2
  nodeTime:
    source: Assumed
    seconds:
      least: 120
      most: 600
