apiVersion: apps/v1
kind: Deployment
metadata: {name: legacy-billing, namespace: billing}
spec: {replicas: 2}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: notifier, namespace: notifications}
spec: {minAvailable: 1}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: kyverno-admission-controller, namespace: kyverno}
spec: {replicas: 2}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: kyverno-admission-controller, namespace: kyverno}
spec: {maxUnavailable: 1, selector: {matchLabels: {app: kyverno-admission-controller}}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: auth, namespace: identity}
spec: {maxUnavailable: 1, selector: {matchLabels: {app: auth}}}
