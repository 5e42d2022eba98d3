about: >-
  An inline disk of a migrated plugin counts towards the limit of its CSI driver. The volume of db
  uses up the only other node.
nodes: [a]
place:
  Deployment/default/inline: [a]
  Deployment/default/db: [b]
---
{apiVersion: v1, kind: Node, metadata: {name: a}}
---
{apiVersion: v1, kind: Node, metadata: {name: b}}
---
apiVersion: storage.k8s.io/v1
kind: CSINode
metadata: {name: a, annotations: {storage.alpha.kubernetes.io/migrated-plugins: kubernetes.io/aws-ebs}}
spec:
  drivers: [{name: ebs.csi.aws.com, nodeID: a, allocatable: {count: 1}}]
---
apiVersion: storage.k8s.io/v1
kind: CSINode
metadata: {name: b, annotations: {storage.alpha.kubernetes.io/migrated-plugins: kubernetes.io/aws-ebs}}
spec:
  drivers: [{name: ebs.csi.aws.com, nodeID: b, allocatable: {count: 1}}]
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: db}
spec:
  storageClassName: ""
  accessModes: [ReadWriteOnce]
  capacity: {storage: 10Gi}
  csi: {driver: ebs.csi.aws.com, volumeHandle: db}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: db}
spec:
  storageClassName: ""
  volumeName: db
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 10Gi}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: inline}
spec:
  replicas: 1
  selector: {matchLabels: {app: inline}}
  template:
    metadata: {labels: {app: inline}}
    spec:
      containers: [{name: app, image: example.com/app:1}]
      volumes: [{name: data, awsElasticBlockStore: {volumeID: vol-1}}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: db}
spec:
  replicas: 1
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec:
      containers: [{name: app, image: example.com/app:1}]
      volumes: [{name: data, persistentVolumeClaim: {claimName: db}}]
