# What each tool does when it drains a node. docs/reference/drainers.md gives the format.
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

  # After a failed drain it gives its lock up, and drains again when it next has it.
  - name: kured
    title: kured
    source: "kubereboot/kured: cmd/kured/main.go"
    retriesErrors: true
    nodeOrder: Any

  # With its default of three retries, each of which has 360 s. They come 10 s apart, so a webhook's
  # errors use them up before an operator has moved the pod.
  - name: kubespray
    title: Kubespray
    source: "kubernetes-sigs/kubespray: roles/upgrade/pre-upgrade and playbooks/upgrade_cluster.yml"
    atClosedBudget: GivesUp
    timeoutSeconds: 1440
    maxGraceSeconds: 300
    maxUnavailable: 20%
    notRead: the inventory's order, serial and drain settings

  # The drain that runs on the node, as before Talos 1.13.
  - name: talos-node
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
    wasRun: true
    reads: NodePools
    refusesOver: [ClosedBudget, SpentBudget, NoRoom]
    roomCheck: [IgnoresLocalVolumes, KeepsPreferences, CountsLeavingPods]
    skips: [TolerantPods]
    marks:
      - {of: Pod, key: karpenter.sh/do-not-disrupt, values: ["true"], orDuration: true, evenIfSkipped: true, effect: Holds}
      - {of: Node, key: karpenter.sh/do-not-disrupt, values: ["true"], effect: Refuses}
    evictionOrder: CriticalLast
    ignoresStuckPods: true
    retriesErrors: true
    onlyTaints: true
    provisionsNodes: true
    maxSurge: 10%
    maxUnavailable: 0
    nodeOrder: Age
    oldNode: Deleted
    taints: [karpenter.sh/disrupted, karpenter.sh/disruption]
    recognisedBy: [karpenter.sh/nodepool]
    poolKeys: [karpenter.sh/nodepool]

  - name: cluster-autoscaler
    title: the cluster autoscaler
    source: "kubernetes-sigs/cluster-autoscaler: pkg/simulator/drainability and core/scaledown"
    wasRun: true
    reads: AutoscalerStatus
    refusesOver: [BarePod, UnreplicatedPod, SystemPod, LocalStorage, AnySpentBudget, NoRoom]
    roomCheck: [MayForgetNode]
    skips: [DaemonSetPods, ExpendablePods]
    marks:
      - {of: Pod, key: cluster-autoscaler.kubernetes.io/daemonset-pod, values: ["true"], effect: Skips}
      - {of: Pod, key: cluster-autoscaler.kubernetes.io/safe-to-evict, values: ["true"], effect: Allows}
      - {of: Pod, key: cluster-autoscaler.kubernetes.io/safe-to-evict, values: ["false", on-completion], effect: Refuses}
      - {of: Node, key: cluster-autoscaler.kubernetes.io/scale-down-disabled, values: ["true"], effect: Refuses}
    atClosedBudget: GivesUp
    timeoutSeconds: 120
    maxGraceSeconds: 600
    retriesErrors: true
    nodeOrder: Any
    oldNode: Deleted
    taints: [ToBeDeletedByClusterAutoscaler]
    poolKeys:
      - eks.amazonaws.com/nodegroup
      - alpha.eksctl.io/nodegroup-name
      - cloud.google.com/gke-nodepool
      - kubernetes.azure.com/agentpool
      - cluster.x-k8s.io/owner-name
      - kops.k8s.io/instancegroup
      - cluster-autoscaler.kwok.nodegroup/name

  # The surge strategy. Its documentation is not known to say that it asks again after an error.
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
    listsAgain: true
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

  # Before AKS, whose labels its nodes bear too.
  - name: aks-spot
    title: AKS's spot upgrade
    source: "MicrosoftDocs/azure-aks-docs: articles/aks/spot-node-pool.md"
    skips: [AllPods]
    nodeOrder: Any
    oldNode: Reimaged
    recognisedBy: [kubernetes.azure.com/scalesetpriority=spot]
    poolKeys: [kubernetes.azure.com/agentpool]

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
    retriesErrors: true
    shunsAllFirst: true
    nodeOrder: ZoneThenAge
    recognisedBy: [machineconfiguration.openshift.io/currentConfig]
    poolKeys: [machineconfiguration.openshift.io/currentConfig]
    notRead: the MachineConfigPool's maxUnavailable

  # A Kubernetes upgrade, which is in place. Before Cluster API, whose marks its nodes bear too. A
  # change to a machine pool replaces the nodes, as Cluster API does.
  - name: rancher
    title: Rancher
    source: "rancher/rancher: pkg/capr/planner and pkg/controllers/capr/machinedrain"
    nodeOrder: Any
    recognisedBy: [rke.cattle.io/machine]
    poolKeys: [cluster.x-k8s.io/owner-name]
    notRead: the cluster's upgradeStrategy, which says whether nodes are drained at all and how many at once

  - name: cluster-api
    title: Cluster API
    source: "kubernetes-sigs/cluster-api: docs/book/src/tasks/automated-machine-management/machine_deletions.md"
    marks:
      - {of: Pod, key: cluster.x-k8s.io/drain, values: [skip], effect: Skips}
      - {of: Pod, key: cluster.x-k8s.io/drain, values: [wait-completed], effect: Holds}
    ignoresDeadKubelet: true
    retriesErrors: true
    listsAgain: true
    maxSurge: 1
    maxUnavailable: 0
    shunsAllFirst: true
    nodeOrder: Any
    oldNode: Deleted
    recognisedBy: [cluster.x-k8s.io/machine]
    poolKeys: [cluster.x-k8s.io/owner-name]
    notRead: the management cluster's MachineDrainRules, hooks and nodeDrainTimeout

  # With the surge that it has on AWS.
  - name: kops
    title: kOps
    source: "kubernetes/kops: pkg/instancegroups and docs/operations/rolling-update.md"
    atClosedBudget: GivesUp
    timeoutSeconds: 900
    maxSurge: 1
    maxUnavailable: 0
    shunsAllFirst: true
    nodeOrder: Any
    oldNode: Deleted
    recognisedBy: [kops.k8s.io/instancegroup]
    poolKeys: [kops.k8s.io/instancegroup]
    notRead: the instance group's rollingUpdate, and --drain-timeout

  - name: gardener
    title: Gardener
    source: "gardener/machine-controller-manager: pkg/util/provider/drain"
    atClosedBudget: Forces
    timeoutSeconds: 7200
    retriesErrors: true
    maxSurge: 1
    maxUnavailable: 0
    nodeOrder: Any
    oldNode: Deleted
    recognisedBy: [worker.gardener.cloud/pool, node.gardener.cloud/machine-name]
    poolKeys: [worker.gardener.cloud/pool]
    notRead: the worker pool's maxSurge, maxUnavailable and machineDrainTimeout

  # talosctl, since Talos 1.13. After the tools that may have made its machines.
  - name: talos
    title: talosctl
    source: "siderolabs/talos: cmd/talosctl/pkg/talos/nodedrain/nodedrain.go"
    atClosedBudget: GivesUp
    timeoutSeconds: 300
    recognisedByOs: Talos

  # EC2's notice of two minutes, with aws-node-termination-handler draining meanwhile.
  - name: spot
    title: a spot interruption
    source: "aws/aws-node-termination-handler: pkg/node/node.go, and EC2's guide to interruption notices"
    atClosedBudget: Forces
    timeoutSeconds: 120
    maxGraceSeconds: 120
    nodeOrder: Any
    oldNode: Deleted
    taints: [aws-node-termination-handler/spot-itn]
    notRead: the notice that another cloud gives, which may be far shorter than EC2's 2 min

  - name: gke-spot
    like: spot
    title: a GKE spot preemption
    source: https://docs.cloud.google.com/kubernetes-engine/docs/concepts/spot-vms
    timeoutSeconds: 30
    maxGraceSeconds: 30
    taints: [cloud.google.com/impending-node-termination]
    notRead: the kubelet's shutdown settings, which by default leave an ordinary pod only 15 s
