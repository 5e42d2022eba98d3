about: >-
  Harmless. The new template fits no node, but the Deployment is paused, so the old ReplicaSet
  replaces its pods.
nodes: [a]
place:
  Deployment/default/web: [a, a, b]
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
  minAvailable: 60%
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  paused: true
  template: {spec: {nodeSelector: {pool: none}}}
