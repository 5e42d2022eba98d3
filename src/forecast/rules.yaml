# What third-party controllers do with an evicted pod. docs/rules.md gives the format.
# Above each rule is what it was checked against. None was run against its operator.
# A rule is Likely unless it says otherwise.
rules:
  # cloudnative-pg/cloudnative-pg: docs/src/kubernetes_upgrade.md, and setPrimaryOnSchedulableNode.
  - group: postgresql.cnpg.io
    kind: Cluster
    afterEviction: Recreated
    opensBudget: WithReadyPeer
    confidence: Certain
    note: CloudNativePG recreates the instance on its claim, and switches a primary over first.

  # strimzi/drain-cleaner: README.md. Strimzi's operator: maybeCreateOrPatchPod.
  - group: core.strimzi.io
    kind: StrimziPodSet
    afterEviction: Recreated
    opensBudget: Always
    confidence: Certain
    note: Strimzi recreates the pod. Under a zero budget only its Drain Cleaner moves it.
    cases:
      - when: {noReadyEvictionWebhook: drain-cleaner}
        opensBudget: NotForDrain
        remedy: >-
          Get the Strimzi Drain Cleaner running, or annotate the pod
          strimzi.io/manual-rolling-update=true after the cordon.

  # Longhorn's manager: canDeleteInstanceManagerPDB.
  - group: longhorn.io
    kind: InstanceManager
    afterEviction: Stays
    opensBudget: Always
    confidence: Certain
    note: >-
      It serves only its own node. Longhorn removes its budget once the node's volumes detach, but
      by default not while the node has a volume's last healthy replica.
    reads:
      - {apiVersion: longhorn.io/v1beta2, kind: Replica, plural: replicas}
      - {apiVersion: longhorn.io/v1beta2, kind: Setting, plural: settings}
    cases:
      - when:
          objects:
            - kind: Setting
              name: node-drain-policy
              fields:
                - key: value
                  operator: In
                  values: [block-for-eviction, block-for-eviction-if-contains-last-replica]
        opensBudget: Always
        note: Longhorn first rebuilds replicas on other nodes, which needs room there and takes time.
      - when:
          objects:
            - kind: Setting
              name: node-drain-policy
              fields: [{key: value, operator: In, values: [always-allow]}]
            - &last-replica
              kind: Replica
              fields: [{key: spec.healthyAt, operator: Exists}]
              lastCopy: &last-copy
                of: spec.volumeName
                node: spec.nodeID
                healthy:
                  - {key: spec.healthyAt, operator: Exists}
                  - {key: spec.failedAt, operator: DoesNotExist}
        opensBudget: Always
        outage: true
        note: The volume is offline for as long as this node is.
        remedy: &add-replica >-
          Raise the volume's numberOfReplicas, or request eviction of the node in Longhorn, and wait
          for the rebuild.
      - when:
          objects:
            - kind: Replica
              fields:
                - {key: spec.healthyAt, operator: Exists}
                - {key: status.currentState, operator: NotIn, values: [stopped]}
              lastCopy: *last-copy
        opensBudget: NotForDrain
        note: &holds Longhorn holds a node that has a volume's last healthy replica.
        remedy: *add-replica
      - when:
          objects:
            - kind: Setting
              name: node-drain-policy
              fields: [{key: value, operator: In, values: [allow-if-replica-is-stopped]}]
        opensBudget: Always
        note: Longhorn lets a node go whose last replicas are stopped.
      - when: {objects: [*last-replica]}
        opensBudget: NotForDrain
        note: *holds
        remedy: *add-replica

  # kubevirt/kubevirt: docs/handling-eviction-requests.md.
  - group: kubevirt.io
    kind: VirtualMachineInstance
    afterEviction: Lost
    opensBudget: NotForDrain
    note: KubeVirt shuts the machine down unless its evictionStrategy migrates it.
    remedy: Give it evictionStrategy LiveMigrate, or stop it yourself at a good time.
    reads:
      - {apiVersion: kubevirt.io/v1, kind: VirtualMachineInstance, plural: virtualmachineinstances}
    cases:
      - when:
          owner:
            - {key: spec.evictionStrategy, operator: In, values: [LiveMigrate]}
            - {key: &migratable "status.conditions[type=LiveMigratable].status", operator: NotIn, values: ["True"]}
        interceptsEviction: ForGood
        afterEviction: Restarted
        note: KubeVirt never lets go of a machine that must migrate and cannot.
        remedy: >-
          Fix what its LiveMigratable condition names, or stop the machine before the drain.
      - when:
          owner: &migrates
            - {key: spec.evictionStrategy, operator: In, values: [LiveMigrate, LiveMigrateIfPossible]}
            - {key: *migratable, operator: In, values: ["True"]}
          noReadyEvictionWebhook: virt-api
        afterEviction: Restarted
        opensBudget: NotForDrain
        note: Only that webhook starts a migration.
        remedy: Get virt-api Ready, or migrate the machine with virtctl migrate.
      - when: {owner: *migrates}
        interceptsEviction: UntilMoved
        afterEviction: Migrated
        opensBudget: Always
        note: KubeVirt migrates the machine, and holds the pod until another node has taken it.
        remedy: None needed, if another node has room for it.
      - when: {owner: [{key: spec.evictionStrategy, operator: In, values: [External]}]}
        interceptsEviction: UntilMoved
        afterEviction: Unknown
        opensBudget: Always
        note: KubeVirt only marks the machine, and holds the pod until another controller removes it.
        remedy: Check that the controller that manages the machine is running.
      - when: {owner: [{key: "metadata.ownerReferences[controller=true].kind", operator: Exists}]}
        afterEviction: Restarted
        note: KubeVirt shuts the machine down. Whether it boots again is up to its runStrategy.

  # Argo Rollouts' documentation: "How does it work?".
  - group: argoproj.io
    kind: Rollout
    afterEviction: Recreated
    confidence: Certain
    note: Argo Rollouts recreates the pod through its ReplicaSet.

  # Argo Workflows' documentation: "Tolerating Pod Deletion".
  - group: argoproj.io
    kind: Workflow
    afterEviction: Lost
    note: The step fails unless it has a retry policy.
    remedy: Let the step finish first, or give it a retryStrategy.

  # The Spark operator's controller: a missing driver pod fails the application.
  - group: sparkoperator.k8s.io
    kind: SparkApplication
    afterEviction: Lost
    note: The run is lost unless it is resubmitted.
    remedy: Let the run finish first, or give it a restartPolicy.

  # Spark's allocator of executor pods, which asks for those that are missing.
  - group: ""
    kind: Pod
    afterEviction: Restarted
    note: A driver pod, such as Spark's, usually asks for another executor and repeats its tasks.

  # googleforgames/agones: site/content/en/docs/Advanced/controlling-disruption.md.
  - group: agones.dev
    kind: GameServer
    afterEviction: Lost
    confidence: Certain
    note: The game session is lost.
    remedy: Let the session end first.

  # OpenKruise's CloneSet controller, where it scales out.
  - group: apps.kruise.io
    kind: CloneSet
    afterEviction: Recreated
    note: OpenKruise recreates the pod.

  # OpenKruise's documentation: "Advanced StatefulSet".
  - group: apps.kruise.io
    kind: StatefulSet
    afterEviction: Recreated
    note: OpenKruise recreates the pod.

  # OpenKruise's documentation: "Advanced DaemonSet".
  - group: apps.kruise.io
    kind: DaemonSet
    afterEviction: Returns
    note: kubectl does not take it for a DaemonSet, so it is evicted, and OpenKruise puts it back.
    remedy: Leave it out of the drain with --pod-selector, or expect it to restart in place.

  # Tekton's TaskRun reconciler, which makes a missing pod again unless it has seen that pod fail.
  - group: tekton.dev
    kind: TaskRun
    afterEviction: Lost
    note: The TaskRun fails unless it has retries, or at best starts over.
    remedy: Let the task finish first, or give it retries.

  # The EphemeralRunner controller, which counts an evicted pod as failed (deletePodAsFailed).
  - group: actions.github.com
    kind: EphemeralRunner
    afterEviction: Lost
    note: The job that the runner is working on is lost.
    remedy: Let the job finish first, or annotate the namespace drainsight.io/disposable=true.

  # The Operator Lifecycle Manager: GrpcRegistryReconciler.ensurePod.
  - group: operators.coreos.com
    kind: CatalogSource
    afterEviction: Recreated
    note: The Operator Lifecycle Manager recreates the catalog's pod.

  # KubeRay's RayCluster controller: reconcilePods.
  - group: ray.io
    kind: RayCluster
    afterEviction: Restarted
    note: KubeRay recreates the pod. Losing the head loses the cluster's jobs.
    remedy: If this is the head, let its jobs finish first.

  # vCluster: GetOwnerReference. Its Service is the controller only of a pod that has a controller
  # in the virtual cluster.
  - group: ""
    kind: Service
    peers: SameLabels
    cases:
      - when:
          podLabels: {matchExpressions: [{key: vcluster.loft.sh/managed-by, operator: Exists}]}
        afterEviction: Recreated
        note: vCluster synced this pod, and its owner in the virtual cluster replaces it.
        remedy: Forecast the virtual cluster too, since its budgets and Jobs cannot be seen from here.

  # OpenShift's GuardController, which passes over a node while it is unschedulable.
  - pods:
      namespaces:
        - openshift-etcd
        - openshift-kube-apiserver
        - openshift-kube-controller-manager
        - openshift-kube-scheduler
      selector: {matchLabels: {app: guard}}
    afterEviction: Stays
    note: OpenShift makes a guard pod again once the node is schedulable.

  # The rest own their pods through built-in kinds.

  # rook/rook: design/ceph/ceph-managed-disruptionbudgets.md.
  - group: ceph.rook.io
    kind: CephCluster
    opensBudget: AfterFirstEviction
    note: >-
      Rook lets one failure domain go at a time. It holds the others at zero until Ceph has healed.
    remedy: Bring back the OSDs that are down, and wait until ceph status shows every PG active+clean.
    cases:
      # These have plain budgets.
      - when:
          podLabels:
            matchExpressions:
              - key: app
                operator: In
                values: [rook-ceph-mon, rook-ceph-mgr, rook-ceph-mds, rook-ceph-rgw, rook-ceph-rbd-mirror]
        opensBudget: Never
      # The same answer, which then names them.
      - when: {unreadySibling: true}
        opensBudget: AfterFirstEviction

  # elastic/cloud-on-k8s: allowedDisruptions in pkg/controller/elasticsearch/pdb/reconcile.go.
  - group: elasticsearch.k8s.elastic.co
    kind: Elasticsearch
    opensBudget: NotForDrain
    note: >-
      The Elastic operator allows no eviction while health is not green, or with only one master,
      data or ingest node.
    remedy: >-
      Get its health green and give each role a second node, or set spec.podDisruptionBudget in the
      Elasticsearch.
    reads:
      - {apiVersion: elasticsearch.k8s.elastic.co/v1, kind: Elasticsearch, plural: elasticsearches}
    cases:
      - when: {owner: [{key: status.health, operator: NotIn, values: [green]}]}
        opensBudget: NotForDrain
        note: The Elastic operator allows no eviction until health is green.
        remedy: Get its health green first. GET _cluster/allocation/explain says why it is not.

  # zalando/postgres-operator: pkg/controller/node.go, and MigrateMasterPod. Its owner references
  # are off by default, so the primary is also picked by its labels.
  - group: acid.zalan.do
    kind: postgresql
    pods:
      selector:
        matchLabels: {application: spilo, spilo-role: master}
    opensBudget: Always
    note: >-
      The Postgres operator moves the primary off a cordoned node: by a switchover, or with downtime
      if it is the only instance.
    cases:
      - when: {unreadySibling: true}
        opensBudget: WithReadyPeer

  # LeaderWorkerSet's API types: RestartPolicyType.
  - group: leaderworkerset.x-k8s.io
    kind: LeaderWorkerSet
    restartsGroup: true
    note: Under RecreateGroupOnPodRestart, one pod that is recreated takes its whole group with it.
    reads:
      - {apiVersion: leaderworkerset.x-k8s.io/v1, kind: LeaderWorkerSet, plural: leaderworkersets}
    cases:
      - when:
          owner:
            - {key: spec.leaderWorkerTemplate.restartPolicy, operator: In, values: ["None", Default]}
        restartsGroup: false
