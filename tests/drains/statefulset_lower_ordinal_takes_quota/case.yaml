about: >-
  The quota has kept db-0 from being made. It takes what the evicted pod frees, and then finds no
  node for its volume.
nodes: [a]
place:
  StatefulSet/default/db: [a, b]
---
{apiVersion: v1, kind: Node, metadata: {name: a}}
---
{apiVersion: v1, kind: Node, metadata: {name: b}}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: data-db-0}
spec:
  storageClassName: ""
  accessModes: [ReadWriteOnce]
  capacity: {storage: 10Gi}
  csi: {driver: disk.example.com, volumeHandle: data-db-0}
  nodeAffinity:
    required:
      nodeSelectorTerms:
      - matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [a]}]
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data-db-0}
spec:
  storageClassName: ""
  volumeName: data-db-0
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 10Gi}}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: data-db-1}
spec:
  storageClassName: ""
  accessModes: [ReadWriteOnce]
  capacity: {storage: 10Gi}
  csi: {driver: disk.example.com, volumeHandle: data-db-1}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data-db-1}
spec:
  storageClassName: ""
  volumeName: data-db-1
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 10Gi}}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: data-db-2}
spec:
  storageClassName: ""
  accessModes: [ReadWriteOnce]
  capacity: {storage: 10Gi}
  csi: {driver: disk.example.com, volumeHandle: data-db-2}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data-db-2}
spec:
  storageClassName: ""
  volumeName: data-db-2
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 10Gi}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  replicas: 2
  podManagementPolicy: Parallel
  ordinals: {start: 1}
  volumeClaimTemplates:
  - metadata: {name: data}
    spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 10Gi}}}
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec:
      containers: [{name: app, image: example.com/app:1}]
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: team}
spec:
  hard: {pods: "2"}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec: {replicas: 3, ordinals: {start: 0}}
