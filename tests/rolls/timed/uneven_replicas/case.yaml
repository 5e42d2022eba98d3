about: The replicas differ widely in their starts.
event: Roll
nodes: [a, b, c]
timed: {nodeSeconds: 2}
---
{apiVersion: v1, kind: Node, metadata: {name: a}}
---
{apiVersion: v1, kind: Node, metadata: {name: b}}
---
{apiVersion: v1, kind: Node, metadata: {name: c}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: jvm}
spec:
  replicas: 5
  selector: {matchLabels: {app: jvm}}
  template:
    metadata:
      labels: {app: jvm}
      annotations: {test.drainsight.io/start-seconds: "8-35"}
    spec:
      containers: [{name: app, image: app}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: jvm}
spec: {maxUnavailable: 1, selector: {matchLabels: {app: jvm}}}
