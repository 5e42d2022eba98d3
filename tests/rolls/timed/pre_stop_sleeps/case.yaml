about: The pods sleep before they stop.
event: Roll
nodes: [a, b, c]
timed: {nodeSeconds: 0}
---
{apiVersion: v1, kind: Node, metadata: {name: a}}
---
{apiVersion: v1, kind: Node, metadata: {name: b}}
---
{apiVersion: v1, kind: Node, metadata: {name: c}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: proxy}
spec:
  replicas: 3
  selector: {matchLabels: {app: proxy}}
  template:
    metadata:
      labels: {app: proxy}
      annotations: {test.drainsight.io/start-seconds: "6", test.drainsight.io/stop-seconds: "16"}
    spec:
      containers: [{name: app, image: app, lifecycle: {preStop: {sleep: {seconds: 15}}}}]
      terminationGracePeriodSeconds: 60
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: proxy}
spec: {maxUnavailable: 1, selector: {matchLabels: {app: proxy}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 3
  selector: {matchLabels: {app: web}}
  template:
    metadata:
      labels: {app: web}
      annotations: {test.drainsight.io/start-seconds: "5", test.drainsight.io/stop-seconds: "11"}
    spec:
      containers: [{name: app, image: app, lifecycle: {preStop: {exec: {command: [sh, -c, sleep 10]}}}}]
