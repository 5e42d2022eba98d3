about: >-
  The account now lets its pods use only the Secrets that it lists, and it lists none.
nodes: [a]
place:
  Deployment/default/web: [a, b]
---
{apiVersion: v1, kind: Node, metadata: {name: a}}
---
{apiVersion: v1, kind: Node, metadata: {name: b}}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: robot}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 2
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers: [{name: app, image: example.com/app:1}]
      serviceAccountName: robot
      volumes: [{name: key, secret: {secretName: key, optional: true}}]
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: robot, annotations: {kubernetes.io/enforce-mountable-secrets: "true"}}
