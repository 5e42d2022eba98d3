# scripts/krew-manifest fills in the version, and adds a platform for each archive.
apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: drainsight
spec:
  version: v@VERSION@
  shortDescription: Forecast what a node drain does to each pod
  description: |
    Tells, before the cordon, which pods a drain would move, strand or lose,
    which evictions would hang, and why. It also rehearses whole upgrades and
    checks manifests. It reads a live cluster or a dump, and changes nothing.
  platforms:
