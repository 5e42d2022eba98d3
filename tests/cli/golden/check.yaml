verdict: Lossy
gateVerdict: Lossy
basis: Templates
drainers:
- kubectl
workloads:
- verdict: Lossy
  kind: Pod
  namespace: default
  name: debug
  location:
    file: app.yaml
    line: 35
  findings:
  - reason: BarePod
    verdict: Lossy
    message: It has no controller, so nothing recreates it.
    remedy: Run it under a Deployment or a Job.
    location:
      file: app.yaml
      line: 35
- verdict: Lossy
  kind: CronJob
  namespace: default
  name: invoices
  location:
    file: app.yaml
    line: 40
  findings:
  - reason: JobFails
    verdict: Lossy
    message: "Job invoices fails: evictions bring it to 1 failure, and its backoffLimit is 0."
    remedy: "Give the jobTemplate of CronJob invoices a podFailurePolicy that ignores DisruptionTarget. Replayed: its work then only starts over."
    location:
      file: app.yaml
      line: 40
- verdict: Blocked
  kind: Deployment
  namespace: default
  name: web
  replicas: 3
  autoscaler: web
  location:
    file: app.yaml
    line: 2
  findings:
  - reason: BudgetNeverOpens
    verdict: Blocked
    message: "PodDisruptionBudget web (minAvailable: 80%) can never open: it needs 3 healthy, and covers 3 pods."
    remedy: "Set minReplicas to 5 on HorizontalPodAutoscaler web, the fewest at which the budget opens. Replayed: it is then Safe."
    location:
      file: app.yaml
      line: 21
- verdict: Disruptive
  kind: Deployment
  namespace: default
  name: agent
  replicas: 2
  location:
    file: app.yaml
    line: 70
  findings:
  - reason: ToleratesCordon
    verdict: Disruptive
    message: >-
      The replacement tolerates the cordon, and lands on a drained node. The drain
      does not look again, and reports success.
    remedy: "Take the toleration that covers the cordon out of the template of Deployment agent, which restarts it. Replayed: it is then Disruptive (NoReadyReplica)."
    location:
      file: app.yaml
      line: 70
- verdict: Disruptive
  kind: Deployment
  namespace: default
  name: gateway
  replicas: 1
  location:
    file: app.yaml
    line: 53
  findings:
  - reason: LoadBalancerDown
    verdict: Disruptive
    message: >-
      Service default/gateway loses its last endpoint. Its load balancer has nowhere
      to send traffic from outside.
    remedy: "If it can run twice, scale Deployment gateway to 2 replicas and give it a budget of maxUnavailable: 1. Replayed: it is then Safe."
    location:
      file: app.yaml
      line: 53
  - reason: NoReadyReplica
    verdict: Disruptive
    message: >-
      Deployment gateway has no ready replica from this eviction until a replacement
      is Ready.
    remedy: "If it can run twice, scale Deployment gateway to 2 replicas and give it a budget of maxUnavailable: 1. Replayed: it is then Safe."
    location:
      file: app.yaml
      line: 53
- verdict: Unknown
  kind: PodDisruptionBudget
  namespace: default
  name: typo
  location:
    file: app.yaml
    line: 28
  findings:
  - reason: BudgetSelectsNothing
    verdict: Unknown
    message: No pod of namespace default has app=wbe, so it protects nothing.
    remedy: Give it the labels of the workload's pod template, or delete it.
    location:
      file: app.yaml
      line: 28
- verdict: Safe
  kind: Deployment
  namespace: default
  name: api
  replicas: 2
  location:
    file: app.yaml
    line: 94
  findings: []
- verdict: Safe
  kind: StatefulSet
  namespace: default
  name: queue
  replicas: 3
  location:
    file: app.yaml
    line: 82
  findings:
  - reason: LongGracePeriod
    verdict: Safe
    message: Its grace period is 20 min, and the drain waits for as much of that as it uses.
    remedy: Allow for it, or cut it short with kubectl drain --grace-period.
    location:
      file: app.yaml
      line: 82
gaps: []
