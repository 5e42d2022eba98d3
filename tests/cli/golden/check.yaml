verdict: Lossy
gateVerdict: Lossy
finishes: false
complete: true
problems:
- effect: Lost
  possible: false
  kind: Pod
  namespace: default
  name: debug
  nodes: []
  reason: BarePod
  message: It has no controller, so nothing recreates it.
  remedy: Run it under a Deployment or a Job.
  commands: []
  waiver: null
- effect: Lost
  possible: false
  kind: CronJob
  namespace: default
  name: invoices
  nodes: []
  reason: JobFails
  message: "Job invoices fails: evictions bring it to 1 failure, and its backoffLimit is 0."
  remedy: "Give the jobTemplate of CronJob invoices a podFailurePolicy that ignores DisruptionTarget. Replayed: its work then only starts over."
  commands: []
  waiver: null
- effect: Stops
  possible: false
  kind: Deployment
  namespace: default
  name: web
  nodes: []
  reason: BudgetNeverOpens
  message: "PodDisruptionBudget web (minAvailable: 80%) can never open: it needs 3 healthy, and covers 3 pods."
  remedy: "Set minReplicas to 5 on HorizontalPodAutoscaler web, the fewest at which the budget opens. Replayed: it is then Safe."
  commands: []
  waiver: null
- effect: Down
  possible: false
  kind: Deployment
  namespace: default
  name: gateway
  nodes: []
  reason: LoadBalancerDown
  otherReasons:
  - NoReadyReplica
  message: >-
    Service default/gateway loses its last endpoint. Its load balancer has nowhere
    to send traffic from outside.
  remedy: "If it can run twice, scale Deployment gateway to 2 replicas and give it a budget of maxUnavailable: 1. Replayed: it is then Safe."
  commands: []
  waiver: null
- effect: Disrupted
  possible: false
  kind: Deployment
  namespace: default
  name: agent
  nodes: []
  reason: ToleratesCordon
  message: >-
    The replacement tolerates the cordon, and lands on a drained node. The drain
    does not look again, and reports success.
  remedy: "Take the toleration that covers the cordon out of the template of Deployment agent, which restarts it. Replayed: it is then Disruptive (NoReadyReplica)."
  commands: []
  waiver: null
- effect: Down
  possible: true
  kind: StatefulSet
  namespace: default
  name: queue
  nodes: []
  reason: NoBudget
  message: >-
    No budget covers its replicas, so drains that follow each other can take them
    all.
  remedy: "To keep a replica up, give it a budget of maxUnavailable: 1. Replayed: it is then Safe."
  commands: []
  waiver: null
- effect: Down
  possible: true
  kind: Deployment
  namespace: default
  name: agent
  nodes: []
  reason: NoBudget
  message: >-
    No budget covers its replicas, so drains that follow each other can take them
    all.
  remedy: "To keep a replica up, give it a budget of maxUnavailable: 1. Replayed: it is then Disruptive (ToleratesCordon)."
  commands: []
  waiver: null
- effect: Down
  possible: true
  kind: Deployment
  namespace: default
  name: api
  nodes: []
  reason: NoBudget
  message: >-
    No budget covers its replicas, so drains that follow each other can take them
    all.
  remedy: "To keep a replica up, give it a budget of maxUnavailable: 1. Replayed: it is then Safe."
  commands: []
  waiver: null
- effect: Disrupted
  possible: true
  kind: PodDisruptionBudget
  namespace: default
  name: typo
  nodes: []
  reason: BudgetSelectsNothing
  message: No pod of namespace default has app=wbe, so it protects nothing.
  remedy: Give it the labels of the workload's pod template, or delete it.
  commands: []
  waiver: null
gaps: []
basis: Templates
drainers:
- kubectl
workloads:
- verdict: Lossy
  namespace: default
  name: debug
  kind: Pod
  location:
    file: app.yaml
    line: 35
  findings:
  - reason: BarePod
    message: It has no controller, so nothing recreates it.
    remedy: Run it under a Deployment or a Job.
    verdict: Lossy
    location:
      file: app.yaml
      line: 35
- verdict: Lossy
  namespace: default
  name: invoices
  kind: CronJob
  location:
    file: app.yaml
    line: 40
  findings:
  - reason: JobFails
    message: "Job invoices fails: evictions bring it to 1 failure, and its backoffLimit is 0."
    remedy: "Give the jobTemplate of CronJob invoices a podFailurePolicy that ignores DisruptionTarget. Replayed: its work then only starts over."
    verdict: Lossy
    location:
      file: app.yaml
      line: 40
- verdict: Blocked
  namespace: default
  name: web
  kind: Deployment
  replicas: 3
  autoscaler: web
  location:
    file: app.yaml
    line: 2
  findings:
  - reason: BudgetNeverOpens
    message: "PodDisruptionBudget web (minAvailable: 80%) can never open: it needs 3 healthy, and covers 3 pods."
    remedy: "Set minReplicas to 5 on HorizontalPodAutoscaler web, the fewest at which the budget opens. Replayed: it is then Safe."
    verdict: Blocked
    location:
      file: app.yaml
      line: 21
- verdict: Disruptive
  namespace: default
  name: agent
  kind: Deployment
  replicas: 2
  location:
    file: app.yaml
    line: 70
  findings:
  - reason: ToleratesCordon
    message: >-
      The replacement tolerates the cordon, and lands on a drained node. The drain
      does not look again, and reports success.
    remedy: "Take the toleration that covers the cordon out of the template of Deployment agent, which restarts it. Replayed: it is then Disruptive (NoReadyReplica)."
    verdict: Disruptive
    location:
      file: app.yaml
      line: 70
  - reason: NoBudget
    message: >-
      No budget covers its replicas, so drains that follow each other can take them
      all.
    remedy: "Give it a PodDisruptionBudget with maxUnavailable: 1. Without one, drains that follow each other can take every replica."
    verdict: Unknown
    location:
      file: app.yaml
      line: 70
- verdict: Disruptive
  namespace: default
  name: gateway
  kind: Deployment
  replicas: 1
  sharedServices:
  - gateway
  location:
    file: app.yaml
    line: 53
  findings:
  - reason: LoadBalancerDown
    message: >-
      Service default/gateway loses its last endpoint. Its load balancer has nowhere
      to send traffic from outside.
    remedy: "If it can run twice, scale Deployment gateway to 2 replicas and give it a budget of maxUnavailable: 1. Replayed: it is then Safe."
    verdict: Disruptive
    location:
      file: app.yaml
      line: 53
  - reason: NoReadyReplica
    message: >-
      Deployment gateway has no ready replica from this eviction until a replacement
      is Ready.
    remedy: "If it can run twice, scale Deployment gateway to 2 replicas and give it a budget of maxUnavailable: 1. Replayed: it is then Safe."
    verdict: Disruptive
    location:
      file: app.yaml
      line: 53
- verdict: Unknown
  namespace: default
  name: api
  kind: Deployment
  replicas: 2
  location:
    file: app.yaml
    line: 94
  findings:
  - reason: NoBudget
    message: >-
      No budget covers its replicas, so drains that follow each other can take them
      all.
    remedy: "Give it a PodDisruptionBudget with maxUnavailable: 1. Without one, drains that follow each other can take every replica."
    verdict: Unknown
    location:
      file: app.yaml
      line: 94
- verdict: Unknown
  namespace: default
  name: queue
  kind: StatefulSet
  replicas: 3
  location:
    file: app.yaml
    line: 82
  findings:
  - reason: NoBudget
    message: >-
      No budget covers its replicas, so drains that follow each other can take them
      all.
    remedy: "Give it a PodDisruptionBudget with maxUnavailable: 1. Without one, drains that follow each other can take every replica."
    verdict: Unknown
    location:
      file: app.yaml
      line: 82
  - reason: LongGracePeriod
    message: Its grace period is 20 min, and the drain waits for as much of that as it uses.
    remedy: Allow for the grace period, or cut it short with kubectl drain --grace-period.
    verdict: Safe
    location:
      file: app.yaml
      line: 82
- verdict: Unknown
  namespace: default
  name: typo
  kind: PodDisruptionBudget
  location:
    file: app.yaml
    line: 28
  findings:
  - reason: BudgetSelectsNothing
    message: No pod of namespace default has app=wbe, so it protects nothing.
    remedy: Give it the labels of the workload's pod template, or delete it.
    verdict: Unknown
    location:
      file: app.yaml
      line: 28
