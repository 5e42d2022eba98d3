about: Nothing waits for a budget, so each step lasts as long as its slowest start.
event: Roll
nodes: [a, b, c]
timed: {nodeSeconds: 5, awaitsReplacements: true}
---
{apiVersion: v1, kind: Node, metadata: {name: a}}
---
{apiVersion: v1, kind: Node, metadata: {name: b}}
---
{apiVersion: v1, kind: Node, metadata: {name: c}}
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
      annotations: {test.drainsight.io/start-seconds: "8-12"}
    spec:
      containers: [{name: app, image: app}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: api}
spec:
  replicas: 3
  selector: {matchLabels: {app: api}}
  template:
    metadata:
      labels: {app: api}
      annotations: {test.drainsight.io/start-seconds: "25-30"}
    spec:
      containers: [{name: app, image: app}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: tool}
spec:
  replicas: 1
  selector: {matchLabels: {app: tool}}
  template:
    metadata:
      labels: {app: tool}
      annotations: {test.drainsight.io/start-seconds: "0"}
    spec:
      containers: [{name: app, image: app}]
