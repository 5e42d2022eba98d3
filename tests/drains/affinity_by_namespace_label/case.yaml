about: >-
  The replacement of web needs the next db, which comes later. The scheduler's wake-up ignores a
  namespaceSelector, so web waits for the five-minute sweep.
nodes: [a]
place:
  Deployment/default/web: [a, c]
  StatefulSet/default/db: [a, c]
---
{apiVersion: v1, kind: Node, metadata: {name: a}}
---
{apiVersion: v1, kind: Node, metadata: {name: b}}
---
apiVersion: v1
kind: Node
metadata: {name: c}
status:
  allocatable: {cpu: "2"}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  replicas: 2
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec:
      containers: [{name: app, image: example.com/app:1, resources: {requests: {cpu: "1"}}}]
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
      containers: [{name: app, image: example.com/app:1, resources: {requests: {cpu: "1"}}}]
      affinity:
        podAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
          - labelSelector: {matchLabels: {app: db}}
            topologyKey: kubernetes.io/hostname
            namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: default}}
