# What each tool does when it drains a node. docs/drainers.md gives the format.
# An entry says only where it differs from kubectl. `auto` takes the first that recognises a node.
drainers:
  - name: kubectl
    title: kubectl
    source: "kubernetes/kubectl: pkg/drain"
    wasRun: true
    refusesOver: []
    skips: [DaemonSetPods]
    evictionOrder: Together
    atClosedBudget: Waits
    maxSurge: 0
    maxUnavailable: 1
    nodeOrder: Name
    oldNode: Returns

  # With force, delete_emptydir_data and ignore_daemonsets set, as kubectl is given its flags.
  - name: ansible
    title: Ansible's k8s_drain
    source: "ansible-collections/kubernetes.core: plugins/modules/k8s_drain.py"
    wasRun: true
    skips: [AnyDaemonSetPods]
    evictionOrder: OneByOne
    atClosedBudget: GivesUp
    timeoutSeconds: 0

  - name: kured
    title: kured
    source: "kubereboot/kured: cmd/kured/main.go"
    nodeOrder: Any

  # The drain that runs on the node. The newer one in talosctl is kubectl's, and gives up at 5 min.
  - name: talos
    title: Talos
    source: "siderolabs/talos: pkg/kubernetes/kubernetes.go"
    skips: [DaemonSetPods, BarePods]
    atClosedBudget: Forces
    timeoutSeconds: 300
    maxGraceSeconds: 60
    recognisedBy: [talos.dev/cordoned]

  # Before the clouds' own, since its nodes may bear their labels too.
  - name: karpenter
    title: Karpenter
    source: "kubernetes-sigs/karpenter: pkg/controllers/disruption and node/termination"
    refusesOver: [ClosedBudget, NoRoom]
    skips: [DaemonSetPods, TolerantPods]
    marks:
      - {of: Pod, key: karpenter.sh/do-not-disrupt, values: ["true"], orDuration: true, evenIfSkipped: true, effect: Holds}
      - {of: Node, key: karpenter.sh/do-not-disrupt, values: ["true"], effect: Refuses}
    evictionOrder: CriticalLast
    ignoresStuckPods: true
    provisionsNodes: true
    maxSurge: 10%
    maxUnavailable: 0
    nodeOrder: Age
    oldNode: Deleted
    taints: [karpenter.sh/disrupted, karpenter.sh/disruption]
    recognisedBy: [karpenter.sh/nodepool]
    poolKeys: [karpenter.sh/nodepool]
    notRead: >-
      a NodePool's own disruption budgets, consolidation policy and limits, and a NodeClaim's
      terminationGracePeriod, after which pods are deleted whatever protects them

  - name: cluster-autoscaler
    title: the cluster autoscaler
    source: "kubernetes-sigs/cluster-autoscaler: pkg/simulator/drainability and core/scaledown"
    refusesOver: [UnreplicatedPod, SystemPod, LocalStorage, ClosedBudget, NoRoom]
    skips: [DaemonSetPods, ExpendablePods]
    marks:
      - {of: Pod, key: cluster-autoscaler.kubernetes.io/safe-to-evict, values: ["true"], effect: Allows}
      - {of: Pod, key: cluster-autoscaler.kubernetes.io/safe-to-evict, values: ["false", on-completion], effect: Refuses}
      - {of: Node, key: cluster-autoscaler.kubernetes.io/scale-down-disabled, values: ["true"], effect: Refuses}
    atClosedBudget: GivesUp
    timeoutSeconds: 120
    maxGraceSeconds: 600
    nodeOrder: Any
    oldNode: Deleted
    taints: [ToBeDeletedByClusterAutoscaler]
    poolKeys:
      - eks.amazonaws.com/nodegroup
      - alpha.eksctl.io/nodegroup-name
      - cloud.google.com/gke-nodepool
      - kubernetes.azure.com/agentpool
    notRead: >-
      its flags, each node group's minimum size, and whether a node has been idle enough (under
      half requested for 10 min) to be a candidate

  # The surge strategy.
  - name: gke
    title: GKE
    source: https://docs.cloud.google.com/kubernetes-engine/docs/concepts/node-pool-upgrade-strategies
    atClosedBudget: Forces
    timeoutSeconds: 3600
    maxGraceSeconds: 3600
    maxSurge: 1
    maxUnavailable: 0
    nodeOrder: Zone
    oldNode: Deleted
    recognisedBy: [cloud.google.com/gke-nodepool]
    poolKeys: [cloud.google.com/gke-nodepool]
    notRead: the node pool's upgrade strategy, surge settings and drain timeouts

  # A managed node group, updated without force. EKS's own maxUnavailable of 1 counts the nodes that
  # drain at once, each with a new node ready, which is a surge here.
  - name: eks
    title: EKS
    source: "awsdocs/amazon-eks-user-guide: latest/ug/nodes/managed-node-update-behavior.adoc"
    atClosedBudget: GivesUp
    timeoutSeconds: 900
    maxSurge: 1
    maxUnavailable: 0
    newNodesPerZone: 2
    cordonsAllFirst: true
    nodeOrder: Any
    oldNode: Deleted
    taints: [eks.amazonaws.com/nodegroup]
    recognisedBy: [eks.amazonaws.com/nodegroup]
    poolKeys: [eks.amazonaws.com/nodegroup]
    notRead: the node group's update settings, and whether the update is forced

  - name: aks
    title: AKS
    source: "MicrosoftDocs/azure-aks-docs: articles/aks/upgrade-aks-node-pools-rolling.md"
    atClosedBudget: GivesUp
    timeoutSeconds: 1800
    maxSurge: 1
    maxUnavailable: 0
    surgesInAnyZone: true
    nodeOrder: Any
    oldNode: Reimaged
    recognisedBy: [kubernetes.azure.com/agentpool]
    poolKeys: [kubernetes.azure.com/agentpool]
    notRead: the node pool's surge, drain timeout and undrainable node behavior

  # Before Cluster API, which may have made its machines.
  - name: openshift
    title: OpenShift's machine config operator
    source: "openshift/machine-config-operator: pkg/controller/drain and node"
    nodeOrder: ZoneThenAge
    recognisedBy: [machineconfiguration.openshift.io/currentConfig]
    poolKeys: [machineconfiguration.openshift.io/currentConfig]
    notRead: the MachineConfigPool's maxUnavailable

  - name: cluster-api
    title: Cluster API
    source: "kubernetes-sigs/cluster-api: docs/book/src/tasks/automated-machine-management/machine_deletions.md"
    marks:
      - {of: Pod, key: cluster.x-k8s.io/drain, values: [skip], effect: Skips}
      - {of: Pod, key: cluster.x-k8s.io/drain, values: [wait-completed], effect: Holds}
    ignoresStuckPods: true
    maxSurge: 1
    maxUnavailable: 0
    nodeOrder: Any
    oldNode: Deleted
    recognisedBy: [cluster.x-k8s.io/machine]
    poolKeys: [cluster.x-k8s.io/owner-name]
    notRead: the management cluster's MachineDrainRules, hooks and nodeDrainTimeout

  # EC2's notice of two minutes, with aws-node-termination-handler draining meanwhile.
  - name: spot
    title: a spot interruption
    source: "aws/aws-node-termination-handler: pkg/node/node.go, and EC2's guide to interruption notices"
    atClosedBudget: Forces
    timeoutSeconds: 120
    maxGraceSeconds: 120
    nodeOrder: Any
    oldNode: Deleted
    taints: [aws-node-termination-handler/spot-itn, cloud.google.com/impending-node-termination]
    notRead: the notice that another cloud gives, which may be far shorter than EC2's 2 min
