apiVersion: v1
kind: Namespace
metadata:
  name: drainsight
  labels:
    pod-security.kubernetes.io/enforce: restricted
