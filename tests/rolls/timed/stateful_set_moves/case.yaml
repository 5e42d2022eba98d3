about: A member is replaced only once it has stopped.
event: Roll
nodes: [a, b, c]
timed: {nodeSeconds: 3, awaitsReplacements: true}
---
{apiVersion: v1, kind: Node, metadata: {name: a}}
---
{apiVersion: v1, kind: Node, metadata: {name: b}}
---
{apiVersion: v1, kind: Node, metadata: {name: c}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: queue}
spec:
  replicas: 4
  selector: {matchLabels: {app: queue}}
  template:
    metadata:
      labels: {app: queue}
      annotations: {test.drainsight.io/start-seconds: "10-14", test.drainsight.io/stop-seconds: "4"}
    spec:
      containers: [{name: app, image: app}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: queue}
spec: {maxUnavailable: 1, selector: {matchLabels: {app: queue}}}
