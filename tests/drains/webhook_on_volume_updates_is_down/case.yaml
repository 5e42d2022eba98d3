about: >-
  The scheduler binds a new claim by updating a free volume, which a webhook with no Service
  refuses.
nodes: [a]
---
{apiVersion: v1, kind: Node, metadata: {name: a}}
---
{apiVersion: v1, kind: Node, metadata: {name: b}}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: static}
provisioner: kubernetes.io/no-provisioner
volumeBindingMode: WaitForFirstConsumer
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: first}
spec:
  storageClassName: static
  accessModes: [ReadWriteOnce]
  capacity: {storage: 10Gi}
  csi: {driver: disk.example.com, volumeHandle: first}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: second}
spec:
  storageClassName: static
  accessModes: [ReadWriteOnce]
  capacity: {storage: 10Gi}
  csi: {driver: disk.example.com, volumeHandle: second}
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
      volumes:
      - name: scratch
        ephemeral:
          volumeClaimTemplate:
            spec:
              storageClassName: static
              accessModes: [ReadWriteOnce]
              resources: {requests: {storage: 10Gi}}
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
          - labelSelector: {matchLabels: {app: web}}
            topologyKey: kubernetes.io/hostname
---
{apiVersion: v1, kind: Node, metadata: {name: c}}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: spare}
spec:
  storageClassName: static
  accessModes: [ReadWriteOnce]
  capacity: {storage: 10Gi}
  csi: {driver: disk.example.com, volumeHandle: spare}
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
  - {apiGroups: [""], apiVersions: ["*"], operations: [UPDATE], resources: [persistentvolumes]}
