about: >-
  Harmless. Ordinals from 7, pod-level resources, a sidecar with a host port, a spread by revision,
  and a quota with no room to spare.
nodes: [a]
place:
  StatefulSet/default/db: [a, b, c]
---
apiVersion: v1
kind: Node
metadata: {name: a, labels: {topology.kubernetes.io/zone: east}}
---
apiVersion: v1
kind: Node
metadata: {name: b, labels: {topology.kubernetes.io/zone: west}}
---
apiVersion: v1
kind: Node
metadata: {name: c, labels: {topology.kubernetes.io/zone: north}}
---
apiVersion: v1
kind: Node
metadata: {name: d, labels: {topology.kubernetes.io/zone: east}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  replicas: 3
  ordinals: {start: 7}
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec:
      containers: [{name: app, image: example.com/app:1}]
      resources: {limits: {cpu: "3", memory: 1Gi}}
      initContainers:
      - {name: proxy, image: example.com/proxy:1, restartPolicy: Always, ports: [{containerPort: 53, hostPort: 53, protocol: UDP}]}
      topologySpreadConstraints:
      - labelSelector: {matchLabels: {app: db}}
        matchLabelKeys: [controller-revision-hash]
        topologyKey: topology.kubernetes.io/zone
        maxSkew: 1
        minDomains: 3
        whenUnsatisfiable: DoNotSchedule
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: db}
spec:
  selector: {matchLabels: {app: db}}
  minAvailable: 51%
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: team}
spec:
  hard: {limits.cpu: "9", pods: "3"}
---
apiVersion: v1
kind: Service
metadata: {name: db}
spec: {clusterIP: None, selector: {app: db}}
