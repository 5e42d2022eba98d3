about: >-
  The template was copied from a Job's pod. The Job controller leaves its finalizer on a pod that
  another kind controls.
nodes: [a]
place:
  Deployment/default/web: [a, b]
---
{apiVersion: v1, kind: Node, metadata: {name: a}}
---
{apiVersion: v1, kind: Node, metadata: {name: b}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 2
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}, finalizers: [batch.kubernetes.io/job-tracking]}
    spec:
      containers: [{name: app, image: example.com/app:1}]
