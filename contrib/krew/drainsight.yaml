# `make krew` fills this in for the archive that it builds.
apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: drainsight
spec:
  version: v@VERSION@
  shortDescription: Forecast what a node drain does to each pod
  description: |
    Tells, before the cordon, which pods a drain would move, strand or lose,
    which evictions would hang, and why. It also plans rolling upgrades and
    lists pods with their owners. It reads a live cluster or a dump, and
    changes nothing.
  platforms:
    - selector:
        matchLabels:
          os: "@OS@"
          arch: "@ARCH@"
      uri: "@URI@"
      sha256: "@SHA256@"
      bin: kubectl-drainsight
