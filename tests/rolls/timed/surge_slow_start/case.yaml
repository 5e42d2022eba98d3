about: A slow single replica, on nodes that are replaced.
event: RollWithSurge
nodes: [a, b]
timed: {nodeSeconds: 5, awaitsReplacements: true}
---
{apiVersion: v1, kind: Node, metadata: {name: a}}
---
{apiVersion: v1, kind: Node, metadata: {name: b}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: search}
spec:
  replicas: 1
  selector: {matchLabels: {app: search}}
  template:
    metadata:
      labels: {app: search}
      annotations: {test.drainsight.io/start-seconds: "40"}
    spec:
      containers: [{name: app, image: app, readinessProbe: {tcpSocket: {port: 80}, initialDelaySeconds: 20}}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 4
  selector: {matchLabels: {app: web}}
  template:
    metadata:
      labels: {app: web}
      annotations: {test.drainsight.io/start-seconds: "7"}
    spec:
      containers: [{name: app, image: app}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: web}
spec: {minAvailable: 3, selector: {matchLabels: {app: web}}}
