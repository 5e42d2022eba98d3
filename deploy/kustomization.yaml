apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - drainsight.yaml
# No image is published: build the Dockerfile, push it, and name it here or in an overlay.
images:
  - name: drainsight
    newName: drainsight
