# What third-party controllers do with an evicted pod. docs/rules.md gives the format.
# These come from each project's documentation, source or issue threads; none was run against it.
# A rule is Likely unless it says otherwise.
rules:
  - group: postgresql.cnpg.io
    kind: Cluster
    afterEviction: Recreated
    opensBudget: WithReadyPeer
    confidence: Certain
    note: CloudNativePG recreates the instance on its claim, and switches a primary over first.
  - group: core.strimzi.io
    kind: StrimziPodSet
    afterEviction: Recreated
    opensBudget: Always
    confidence: Certain
    note: Strimzi recreates the pod. Under a zero budget its Drain Cleaner, if installed, rolls it.
  - group: longhorn.io
    kind: InstanceManager
    afterEviction: Stays
    opensBudget: Always
    confidence: Certain
    note: It serves only its own node. Longhorn removes its budget once the node's volumes detach.
  - group: kubevirt.io
    kind: VirtualMachineInstance
    afterEviction: Migrated
    opensBudget: Always
    note: KubeVirt migrates the machine or shuts it down, by its eviction strategy.
    remedy: Check that its evictionStrategy is LiveMigrate and that it is migratable.
  - group: argoproj.io
    kind: Rollout
    afterEviction: Recreated
    confidence: Certain
    note: Argo Rollouts recreates the pod through its ReplicaSet.
  - group: argoproj.io
    kind: Workflow
    afterEviction: Lost
    note: The step fails unless it has a retry policy.
    remedy: Let the step finish first, or give it a retryStrategy.
  - group: sparkoperator.k8s.io
    kind: SparkApplication
    afterEviction: Lost
    note: The run is lost unless it is resubmitted.
    remedy: Let the run finish first, or give it a restartPolicy.
  - group: ""
    kind: Pod
    afterEviction: Restarted
    note: A driver pod, such as Spark's, usually asks for another executor and repeats its tasks.
  - group: agones.dev
    kind: GameServer
    afterEviction: Lost
    confidence: Certain
    note: The game session is lost.
    remedy: Let the session end first.
  - group: apps.kruise.io
    kind: CloneSet
    afterEviction: Recreated
    note: OpenKruise recreates the pod.
  - group: apps.kruise.io
    kind: StatefulSet
    afterEviction: Recreated
    note: OpenKruise recreates the pod.
  - group: apps.kruise.io
    kind: DaemonSet
    afterEviction: Returns
    note: kubectl does not take it for a DaemonSet, so it is evicted, and OpenKruise puts it back.
    remedy: Leave it out of the drain with --pod-selector, or expect it to restart in place.
  - group: tekton.dev
    kind: TaskRun
    afterEviction: Lost
    note: The TaskRun fails unless it has retries.
    remedy: Let the task finish first, or give it retries.
  - group: actions.github.com
    kind: EphemeralRunner
    afterEviction: Lost
    note: The job that the runner is working on is lost.
    remedy: Let the job finish first, or annotate the namespace drainsight.io/disposable=true.
  - group: operators.coreos.com
    kind: CatalogSource
    afterEviction: Recreated
    note: The Operator Lifecycle Manager recreates the catalog's pod.
  - group: ray.io
    kind: RayCluster
    afterEviction: Restarted
    note: KubeRay recreates the pod. Losing the head loses the cluster's jobs.
    remedy: If this is the head, let its jobs finish first.

  # These own their pods through built-in kinds, and open and close budgets themselves.
  - group: ceph.rook.io
    kind: CephCluster
    opensBudget: Always
    note: Rook opens its budgets for one failure domain at a time, while Ceph is healthy.
  - group: elasticsearch.k8s.elastic.co
    kind: Elasticsearch
    opensBudget: WithReadyPeer
    note: The Elastic operator opens its budget while the cluster's health is green.
  - group: acid.zalan.do
    kind: postgresql
    opensBudget: WithReadyPeer
    note: The Postgres operator moves the primary off a cordoned node, which frees the pod.
