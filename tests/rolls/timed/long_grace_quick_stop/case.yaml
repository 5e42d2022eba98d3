about: The pods may take ten minutes to stop, and take two seconds.
event: Roll
nodes: [a, b, c]
timed: {nodeSeconds: 8, awaitsReplacements: true}
---
{apiVersion: v1, kind: Node, metadata: {name: a}}
---
{apiVersion: v1, kind: Node, metadata: {name: b}}
---
{apiVersion: v1, kind: Node, metadata: {name: c}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: metrics}
spec:
  replicas: 2
  podManagementPolicy: Parallel
  selector: {matchLabels: {app: metrics}}
  template:
    metadata:
      labels: {app: metrics}
      annotations: {test.drainsight.io/start-seconds: "30", test.drainsight.io/stop-seconds: "2"}
    spec:
      containers: [{name: app, image: app}]
      terminationGracePeriodSeconds: 600
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: metrics}
spec: {maxUnavailable: 1, selector: {matchLabels: {app: metrics}}}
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
      annotations: {test.drainsight.io/start-seconds: "10"}
    spec:
      containers: [{name: app, image: app}]
      terminationGracePeriodSeconds: 120
