about: >-
  These templates were copied from running pods, with the values that admission had filled in. The
  classes have changed since, so each is refused.
nodes: [a]
place:
  Deployment/default/priority: [a, b]
  Deployment/default/overhead: [a, b]
---
{apiVersion: v1, kind: Node, metadata: {name: a}}
---
{apiVersion: v1, kind: Node, metadata: {name: b}}
---
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata: {name: sandbox}
handler: sandbox
overhead: {podFixed: {cpu: 100m}}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: normal}
value: 10
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: priority}
spec:
  replicas: 2
  selector: {matchLabels: {app: priority}}
  template:
    metadata: {labels: {app: priority}}
    spec:
      containers: [{name: app, image: example.com/app:1}]
      priority: 0
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: overhead}
spec:
  replicas: 2
  selector: {matchLabels: {app: overhead}}
  template:
    metadata: {labels: {app: overhead}}
    spec:
      containers: [{name: app, image: example.com/app:1}]
      priorityClassName: normal
      runtimeClassName: sandbox
      overhead: {cpu: 100m}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: normal}
globalDefault: true
---
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata: {name: sandbox}
overhead: {podFixed: {cpu: 200m}}
