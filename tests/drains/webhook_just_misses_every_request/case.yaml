about: >-
  Harmless. A webhook with no Service has rules that look like those of a drain, and match none of
  its requests.
nodes: [a]
place:
  Deployment/default/web: [a, a, b]
  StatefulSet/default/db: [a, b]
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
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  replicas: 2
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec:
      containers: [{name: app, image: example.com/app:1}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  maxUnavailable: 1
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: policy}
webhooks:
- name: policy.example.com
  admissionReviewVersions: [v1]
  sideEffects: None
  clientConfig: {service: {namespace: default, name: policy}}
  rules:
  - {apiGroups: [policy], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: [pods/eviction, poddisruptionbudgets]}
  - {apiGroups: [""], apiVersions: ["*"], operations: [CREATE], resources: [bindings, persistentvolumeclaims, resourcequotas]}
  - {apiGroups: [""], apiVersions: ["*"], operations: [UPDATE], resources: [pods, pods/resize]}
  - {apiGroups: [apps], apiVersions: ["*"], operations: [UPDATE], resources: [statefulsets/status, replicasets/status]}
