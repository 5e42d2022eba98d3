about: >-
  The only other node was tainted after web started. The sick replica may go under AlwaysAllow,
  but its replacement is stranded, so the budget never lets the healthy one follow.
nodes: [a]
place:
  Deployment/default/web: [a, a, b]
states:
  Deployment/default/web: [CrashLooping]
---
{apiVersion: v1, kind: Node, metadata: {name: a}}
---
{apiVersion: v1, kind: Node, metadata: {name: b}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 3
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers: [{name: app, image: example.com/app:1}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
---
apiVersion: v1
kind: Node
metadata: {name: b}
spec:
  taints: [{key: dedicated, effect: NoSchedule}]
