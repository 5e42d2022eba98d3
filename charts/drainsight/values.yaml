image:
  # A released chart names its own image. From a checkout, build the Dockerfile, push it, and name it here.
  repository: drainsight
  # Empty means the chart's appVersion.
  tag: ""
  # A digest (sha256:...) is used in place of the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# In place of the chart's name, and of the whole name of the release's objects.
nameOverride: ""
fullnameOverride: ""

# One replica leads. The second stands by with a warm cache, so that the record has no gap
# when the leader's own node is drained.
replicaCount: 2

guard:
  # Warn: kubectl prints a warning when it cordons a node that is not safe, or evicts a pod that is then lost.
  # Deny: the eviction of such a pod is refused as well. Off: no admission policy is installed.
  # The guard needs Kubernetes 1.30: see docs/guides/operator.md.
  mode: Warn

log:
  # text or json
  format: text
  # error, warn, info or debug
  level: info

# Rules for third-party owners, which add to and override the built-in ones: see docs/reference/rules.md.
rules: []

# Changes to the built-in drainers, and your own: see docs/reference/drainers.md.
drainers: []

# Risks that are known and accepted, as in the file of --accept: see docs/guides/fixes.md. They raise no alert.
accept: []

# Taints that mark a node as being drained, as a cordon does. null means the built-in list
# (Karpenter, cluster-autoscaler and others); [] means cordons only.
drainTaints: null

# Ended records are deleted past either limit. Open reports and previews never are.
retention:
  age: 168h
  count: 200

rescue:
  # Save the manifests of bare pods on draining nodes, environment values included, as Secrets
  # in the release's namespace. Whoever can read Secrets there can read them.
  enabled: false

crds:
  # Install and upgrade the DrainReport and DrainNotice CRDs with the release.
  enabled: true
  # Keep the CRDs, and so every record, on uninstall.
  keep: true

serviceAccount:
  create: true
  # Empty means the release's full name.
  name: ""
  annotations: {}

rbac:
  create: true
  # Let the built-in view, edit and admin roles read reports, the DrainNotice and the operator's
  # Lease, where they are bound cluster-wide.
  aggregateToView: true
  # Let the operator read the custom resources that the built-in rules depend on: see docs/reference/rules.md.
  # Without them, a drain that is up to one of those operators is Unknown.
  readOperatorResources: true
  # Let the operator read the cluster autoscaler's status ConfigMap, through a Role in kube-system.
  # Turn it off where that namespace is closed to you.
  readAutoscalerStatus: true

# Serves /metrics, /healthz and /readyz, on IPv6 and IPv4.
adminPort: 8080

service:
  annotations: {}

# Lets in only the admin port, and lets out only the API server and DNS.
networkPolicy:
  enabled: false
  # Who may reach the admin port, as in a NetworkPolicy's `from`. Empty means anybody.
  metricsFrom: []
  # As `kubectl get endpointslices kubernetes -n default` shows them. No CIDRs means any address.
  apiServerCIDRs: []
  apiServerPorts: [443, 6443]

# These two need the Prometheus operator's CRDs.
serviceMonitor:
  enabled: false
  # Labels by which your Prometheus selects it, such as release: kube-prometheus-stack.
  labels: {}
  interval: 30s
prometheusRule:
  enabled: false
  labels: {}
  # Labels added to every alert, for routing.
  alertLabels: {}
  # An alert's own severity and wait, such as DrainsightPodLost: {severity: warning, for: 5m}.
  alerts: {}
  # Names of alerts to leave out.
  disabled: []
  # Where you publish docs/guides/alerts.md. Each alert then links to its entry as runbook_url.
  runbookUrl: ""

# A ConfigMap for Grafana's dashboard sidecar.
dashboard:
  enabled: false
  # Empty means the release's namespace.
  namespace: ""
  labels:
    grafana_dashboard: "1"
  annotations: {}

resources:
  requests:
    cpu: 20m
    memory: 64Mi
  limits:
    memory: 256Mi

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile:
    type: RuntimeDefault
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]

nodeSelector:
  kubernetes.io/os: linux
tolerations: []
# Empty means that replicas prefer different nodes.
affinity: {}
topologySpreadConstraints: []
priorityClassName: ""

# With two or more replicas, let a drain evict only one at a time. A drain then hangs wherever
# the replacement cannot run, as in a cluster of one node.
podDisruptionBudget:
  enabled: false

commonLabels: {}
podLabels: {}
podAnnotations: {}
extraEnv: []
# More flags for `drainsight controller`. One that a value above sets is overridden.
extraArgs: []
