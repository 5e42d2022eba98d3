about: >-
  Harmless. Two volumes name one share, which counts once towards the limit of the node that has it
  already.
nodes: [a]
place:
  Deployment/default/web: [a, c]
  Deployment/default/api: [b]
---
{apiVersion: v1, kind: Node, metadata: {name: a}}
---
{apiVersion: v1, kind: Node, metadata: {name: b}}
---
apiVersion: v1
kind: Node
metadata: {name: c}
status:
  allocatable: {cpu: "1"}
---
apiVersion: storage.k8s.io/v1
kind: CSINode
metadata: {name: a}
spec:
  drivers: [{name: disk.example.com, nodeID: a, allocatable: {count: 1}}]
---
apiVersion: storage.k8s.io/v1
kind: CSINode
metadata: {name: b}
spec:
  drivers: [{name: disk.example.com, nodeID: b, allocatable: {count: 1}}]
---
apiVersion: storage.k8s.io/v1
kind: CSINode
metadata: {name: c}
spec:
  drivers: [{name: disk.example.com, nodeID: c, allocatable: {count: 1}}]
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: web}
spec:
  storageClassName: ""
  accessModes: [ReadWriteMany]
  capacity: {storage: 10Gi}
  csi: {driver: disk.example.com, volumeHandle: share}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: web}
spec:
  storageClassName: ""
  volumeName: web
  accessModes: [ReadWriteMany]
  resources: {requests: {storage: 10Gi}}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: api}
spec:
  storageClassName: ""
  accessModes: [ReadWriteMany]
  capacity: {storage: 10Gi}
  csi: {driver: disk.example.com, volumeHandle: share}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: api}
spec:
  storageClassName: ""
  volumeName: api
  accessModes: [ReadWriteMany]
  resources: {requests: {storage: 10Gi}}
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
      volumes: [{name: data, persistentVolumeClaim: {claimName: web}}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: api}
spec:
  replicas: 1
  selector: {matchLabels: {app: api}}
  template:
    metadata: {labels: {app: api}}
    spec:
      containers: [{name: app, image: example.com/app:1}]
      volumes: [{name: data, persistentVolumeClaim: {claimName: api}}]
