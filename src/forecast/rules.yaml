# What third-party controllers do with an evicted pod. docs/reference/rules.md gives the format.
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
    cases:
      - when: {sibling: [{key: phase, operator: In, values: [Pending, Failed]}]}
        opensBudget: WithReadyPeer
      - when: {sibling: [{key: phase, operator: In, values: [Running]}, &unready {key: ready, operator: In, values: ["false"]}]}
        opensBudget: NotForDrain
        note: CloudNativePG switches over only when every instance is Ready.
        remedy: Get that instance Ready, or promote a healthy one with kubectl cnpg promote.

  # strimzi/drain-cleaner: README.md. Strimzi's operator: maybeCreateOrPatchPod.
  - group: core.strimzi.io
    kind: StrimziPodSet
    afterEviction: Recreated
    opensBudget: Always
    writesBudget: true
    confidence: Certain
    note: Strimzi recreates the pod. Under a zero budget only its Drain Cleaner moves it.
    cases:
      - when:
          podLabels:
            matchExpressions: [{key: strimzi.io/kind, operator: In, values: [KafkaConnect, KafkaMirrorMaker2]}]
        opensBudget: NotForDrain
        note: The Drain Cleaner moves only Kafka and ZooKeeper pods.
        remedy: >-
          Set spec.template.podDisruptionBudget.maxUnavailable to 1 in its KafkaConnect or
          KafkaMirrorMaker2, or annotate the pod strimzi.io/manual-rolling-update=true after the cordon.
      - when: {noReadyEvictionWebhook: drain-cleaner}
        opensBudget: NotForDrain
        remedy: >-
          Get the Strimzi Drain Cleaner running, or annotate the pod
          strimzi.io/manual-rolling-update=true after the cordon.

  # Longhorn's manager: syncInstanceManagerPDB and canDeleteInstanceManagerPDB.
  - group: longhorn.io
    kind: InstanceManager
    afterEviction: Stays
    opensBudget: Always
    writesBudget: true
    confidence: Certain
    note: >-
      It serves only its own node. Longhorn removes its budget once the node's volumes detach, but
      by default not while the node has a volume's last healthy replica.
    reads:
      - {apiVersion: longhorn.io/v1beta2, kind: Replica, plural: replicas}
      - {apiVersion: longhorn.io/v1beta2, kind: Setting, plural: settings}
    cases:
      # Without a cordon it gives the budget up only under this setting, and moves no replica first.
      - when:
          pod: &not-cordoned [{key: cordoned, operator: In, values: ["false"]}]
          objects:
            - &without-cordon
              kind: Setting
              name: kubernetes-cluster-autoscaler-enabled
              fields: [{key: value, operator: In, values: ["true"]}]
            - &last-replica
              kind: Replica
              fields: [{key: spec.healthyAt, operator: Exists}]
              lastCopy: &last-copy
                of: spec.volumeName
                node: spec.nodeID
                healthy:
                  - {key: spec.healthyAt, operator: Exists}
                  - {key: spec.failedAt, operator: DoesNotExist}
        opensBudget: NotForDrain
        note: &holds Longhorn holds a node that has a volume's last healthy replica.
        remedy: &add-replica >-
          Raise the volume's numberOfReplicas, or request eviction of the node in Longhorn, and wait
          for the rebuild.
      - when: {pod: *not-cordoned, objects: [*without-cordon]}
        opensBudget: Always
      - when: {pod: *not-cordoned}
        opensBudget: NotForDrain
        note: Longhorn acts on a cordon, and this drainer only taints the node.
        remedy: Cordon the node yourself, or turn on Longhorn's setting kubernetes-cluster-autoscaler-enabled.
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
            - *last-replica
        opensBudget: Always
        outage: true
        note: The volume is offline for as long as this node is.
        remedy: *add-replica
      - when:
          objects:
            - kind: Replica
              fields:
                - {key: spec.healthyAt, operator: Exists}
                - {key: status.currentState, operator: NotIn, values: [stopped]}
              lastCopy: *last-copy
        opensBudget: NotForDrain
        note: *holds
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

  # Longhorn's manager: syncShareManagerPod.
  - group: longhorn.io
    kind: ShareManager
    afterEviction: Recreated
    outage: true
    note: It is the NFS server of a Longhorn volume, whose users stall meanwhile, on whichever node.
    remedy: Drain at a time when the volume's users may stall, or accept the outage.

  # Longhorn's manager: createBackingImageManagerPod, which sets nodeName.
  - group: longhorn.io
    kind: BackingImageManager
    afterEviction: Stays
    note: It serves only the backing images on its own node's disk.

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
    cases:
      # KubeVirt's attachment pods, which the machine's launcher owns.
      - when: {podLabels: {matchLabels: {kubevirt.io: hotplug-disk}}}
        afterEviction: Stays
        note: It attaches a hotplugged disk, and KubeVirt makes another wherever the machine goes.
        remedy: "None needed: see what becomes of the machine's launcher."

  # apache/flink: KubernetesResourceManagerDriver. A TaskManager's controller is the JobManager's Deployment.
  # In its operator's standalone mode (StandaloneKubernetesUtils), a ReplicaSet makes the pod again.
  - pods:
      selector:
        matchLabels: {component: taskmanager}
        matchExpressions: [{key: type, operator: In, values: [flink-native-kubernetes, flink-standalone-kubernetes]}]
    afterEviction: Restarted
    restartsGroup: true
    note: Flink gets another TaskManager, and the job resumes from its last checkpoint.
    remedy: Check that the job takes checkpoints, or take a savepoint first.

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

  # The AutoscalingListener controller, which makes a missing listener pod again.
  - group: actions.github.com
    kind: AutoscalingListener
    afterEviction: Recreated
    outage: true
    note: Running jobs go on, and new ones queue meanwhile.
    remedy: Accept the outage, unless no job may start late.

  # The Operator Lifecycle Manager: GrpcRegistryReconciler.ensurePod.
  - group: operators.coreos.com
    kind: CatalogSource
    afterEviction: Recreated
    note: The Operator Lifecycle Manager recreates the catalog's pod.

  # KubeRay's RayCluster controller: reconcilePods.
  - group: ray.io
    kind: RayCluster
    afterEviction: Restarted
    groupLabel: ray.io/cluster
    note: KubeRay recreates the pod. Losing the head loses the cluster's jobs.
    remedy: If this is the head, let its jobs finish first.
    cases:
      - when: {podLabels: {matchLabels: {ray.io/node-type: head}}}
        restartsGroup: true
        note: It is Ray's head. Without GCS fault tolerance, the cluster's jobs are lost with it.
        remedy: Let the cluster's jobs finish first.

  # kubernetes-sigs/jobset: pkg/controllers/failure_policy.go. Kubeflow's TrainJob runs as a JobSet.
  # The first failure rule that applies decides. One with message patterns is taken to apply if that
  # is the worse outcome.
  - group: jobset.x-k8s.io
    kind: JobSet
    afterEviction: Lost
    groupLabel: jobset.sigs.k8s.io/jobset-name
    note: The eviction fails its Job, and with it the whole JobSet.
    remedy: >-
      Let it finish first. Give later JobSets a failurePolicy with more maxRestarts, or with a rule
      RestartJobSetAndIgnoreMaxRestarts.
    reads:
      - {apiVersion: jobset.x-k8s.io/v1alpha2, kind: JobSet, plural: jobsets}
    cases:
      - when: {pod: [{key: jobFailure, operator: Exists}]}
        restartsGroup: true
        note: The eviction fails its Job, and the JobSet restarts as a whole.
        remedy: &checkpoint Let it finish first, or drain just after it has saved a checkpoint.
      - when: {podLabels: {matchLabels: {jobset.sigs.k8s.io/replicatedjob-name: node}}}
        restartsGroup: true
        note: &in-step The workers train in step, so losing one interrupts them all.
        remedy: *checkpoint
      - when:
          first:
            of: spec.failurePolicy.rules
            where: &applies
              - &by-reason {key: onJobFailureReasons, operator: InIfExists, values: [$(jobFailure)]}
              - &by-job {key: targetReplicatedJobs, operator: InIfExists, values: [$(labels.jobset.sigs.k8s.io/replicatedjob-name)]}
            has: &fails [{key: action, operator: In, values: [FailJobSet]}]
        afterEviction: Lost
        remedy: &restart-instead Let it finish first. Give later JobSets a rule that restarts them after an eviction.
      - when:
          first:
            of: spec.failurePolicy.rules
            where: [*by-reason, *by-job, &any-message {key: onJobFailureMessagePatterns, operator: DoesNotExist}]
            has: *fails
        afterEviction: Lost
        remedy: *restart-instead
      - when:
          first:
            of: spec.failurePolicy.rules
            where: *applies
            has: [{key: action, operator: In, values: [RestartJobSetAndIgnoreMaxRestarts, RestartJobAndIgnoreMaxRestarts]}, *any-message]
        afterEviction: Restarted
        note: The restart does not count towards maxRestarts.
        remedy: *checkpoint
      - when:
          owner: [{key: &restarts-left spec.failurePolicy.maxRestarts - status.restartsCountTowardsMax - $(restartsUsed), operator: Gt, values: ["0"]}]
        afterEviction: Restarted
        usesRestart: true
        note: Each drain that takes a worker uses up one restart.
        remedy: *checkpoint
      - when: {owner: [{key: *restarts-left, operator: Lt, values: ["1"]}]}
        afterEviction: Lost
        note: The eviction fails its Job, and with no restart left the whole JobSet fails for good.

  # kubeflow/trainer, release-1.9: ReconcilePods, and each kind's UpdateJobStatus.
  - &training-job
    group: kubeflow.org
    kind: PyTorchJob
    afterEviction: Restarted
    restartsGroup: true
    groupLabel: training.kubeflow.org/job-name
    note: *in-step
    remedy: *checkpoint
    reads: [{apiVersion: kubeflow.org/v1, kind: PyTorchJob, plural: pytorchjobs}]
    cases:
      # The replica's policy ExitCode gives its pods the policy Never too.
      - when:
          pod: &never-restarts [{key: restartPolicy, operator: In, values: [Never]}]
          owner:
            - {key: &replica-policies "spec.*.*.restartPolicy", operator: In, values: [ExitCode]}
            - {key: *replica-policies, operator: NotIn, values: [Never]}
        optional: true
        afterEviction: Restarted
        note: A replica that a signal ends is made again. The job fails if any exits with a code from 1 to 127.
      - when: {pod: *never-restarts}
        afterEviction: Lost
        note: A replica that fails ends the whole job, unless the job's restartPolicy is ExitCode.
        remedy: Let it finish first. Give later jobs the restartPolicy OnFailure, and checkpoints.
  - {<<: *training-job, kind: TFJob, reads: [{apiVersion: kubeflow.org/v1, kind: TFJob, plural: tfjobs}]}
  - {<<: *training-job, kind: XGBoostJob, reads: [{apiVersion: kubeflow.org/v1, kind: XGBoostJob, plural: xgboostjobs}]}
  - {<<: *training-job, kind: PaddleJob, reads: [{apiVersion: kubeflow.org/v1, kind: PaddleJob, plural: paddlejobs}]}
  - {<<: *training-job, kind: JAXJob, reads: [{apiVersion: kubeflow.org/v1, kind: JAXJob, plural: jaxjobs}]}

  # kubeflow/mpi-operator: getOrCreateWorker, and newLauncherJob, which gives that Job the backoffLimit.
  - group: kubeflow.org
    kind: MPIJob
    afterEviction: Restarted
    usesRestart: true
    restartsGroup: true
    groupLabel: training.kubeflow.org/job-name
    note: mpirun fails when it loses a rank, and the launcher tries again only within its backoffLimit.
    remedy: *checkpoint
    reads: [{apiVersion: kubeflow.org/v2beta1, kind: MPIJob, plural: mpijobs}]
    cases:
      - when:
          owner:
            - {key: spec.runPolicy.backoffLimit, operator: Exists}
            - {key: spec.runPolicy.backoffLimit - $(restartsUsed), operator: Lt, values: ["1"]}
        optional: true
        afterEviction: Lost
        note: mpirun fails when it loses a rank, and the launcher has no try left.
        remedy: Let it finish first. Give later jobs a higher backoffLimit, and checkpoints.

  # volcano-sh/volcano: applyPolicies, and the states running and restarting. The policy of the pod's
  # own task comes before the job's.
  - group: batch.volcano.sh
    kind: Job
    afterEviction: Restarted
    groupLabel: volcano.sh/job-name
    note: With no policy for PodEvicted, Volcano makes only this pod again.
    remedy: *checkpoint
    reads:
      - {apiVersion: batch.volcano.sh/v1alpha1, kind: Job, plural: jobs}
    cases:
      - &aborts
        when:
          first: &its-task
            of: spec.tasks
            where: [{key: name, operator: In, values: [$(labels.volcano.sh/task-spec)]}]
            has: [{key: &task-action "policies[event|events=PodEvicted|*].action", operator: In, values: &ends [AbortJob, TerminateJob, CompleteJob]}]
        afterEviction: Lost
        restartsGroup: true
        note: Volcano aborts or ends the whole job, and deletes all its pods.
        remedy: Let it finish first. Give later jobs the action RestartJob for PodEvicted.
      - &runs-out
        when:
          first: {<<: *its-task, has: [{key: *task-action, operator: In, values: &retries [RestartJob, RestartTask, RestartPod, RestartPartition]}]}
          owner:
            - &has-limit {key: spec.maxRetry, operator: Exists}
            - &last-retry {key: spec.maxRetry - status.retryCount - $(restartsUsed), operator: Lt, values: ["2"]}
        afterEviction: Lost
        restartsGroup: true
        note: This restart reaches maxRetry, so Volcano fails the whole job.
        remedy: Let it finish first. Give later jobs a higher maxRetry.
      - &restarts
        when: {first: {<<: *its-task, has: [{key: *task-action, operator: In, values: &together [RestartJob, RestartTask, RestartPartition]}]}}
        usesRestart: true
        afterEviction: Restarted
        restartsGroup: true
        note: Volcano restarts the pods together, which uses up one retry.
      - &restarts-alone
        when: {first: {<<: *its-task, has: [{key: *task-action, operator: In, values: [RestartPod]}]}}
        usesRestart: true
        afterEviction: Restarted
        restartsGroup: false
        note: Volcano makes only this pod again, which uses up one retry.
      - <<: *aborts
        when: {owner: [{key: &job-action "spec.policies[event|events=PodEvicted|*].action", operator: In, values: *ends}]}
      - <<: *runs-out
        when: {owner: [{key: *job-action, operator: In, values: *retries}, *has-limit, *last-retry]}
      - <<: *restarts
        when: {owner: [{key: *job-action, operator: In, values: *together}]}
      - <<: *restarts-alone
        when: {owner: [{key: *job-action, operator: In, values: [RestartPod]}]}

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
      namespaces: &openshift-control-plane
        - openshift-etcd
        - openshift-kube-apiserver
        - openshift-kube-controller-manager
        - openshift-kube-scheduler
      selector: {matchLabels: {app: guard}}
    afterEviction: Stays
    note: OpenShift makes a guard pod again once the node is schedulable.

  # openshift/library-go: newNodeStateForInstallInProgress, which retries an installer that has gone.
  - pods:
      namespaces: *openshift-control-plane
      selector: {matchLabels: {app: installer}}
    afterEviction: Stays
    note: It installs a static pod on this node, and OpenShift runs it again if it is cut off.

  # The rest own their pods through built-in kinds.

  # rancher/system-upgrade-controller: pkg/upgrade/job/job.go, whose --pod-selector leaves these out.
  - pods:
      selector: {matchExpressions: [{key: upgrade.cattle.io/controller, operator: Exists}, {key: upgrade.cattle.io/node, operator: Exists}]}
    runsDrain: true

  # hashicorp/vault-helm: the readiness probe of server-statefulset.yaml, which fails while the server
  # is sealed. OpenBao's chart is a fork. The chart puts the seal stanza in a ConfigMap, and by default
  # has one there as a comment. Without that ConfigMap, there are only signs.
  - pods:
      selector: &vault-servers
        matchLabels: {component: server}
        matchExpressions: [{key: app.kubernetes.io/name, operator: In, values: [vault, openbao]}]
    topics:
      - {name: vaultConfig, selector: *vault-servers, words: ['storage "', 'listener "', '"listener":']}
      - {name: vaultSeal, selector: *vault-servers, words: ['seal "', '"seal":', SEAL_TYPE=]}
      - {name: vaultShamir, selector: *vault-servers, words: ['seal "shamir', '"shamir":', SEAL_TYPE=shamir]}
      - {name: vaultUnsealer, selector: *vault-servers, words: [unseal, autounseal, server -dev]}
    remedy: >-
      Have the key holders unseal each replacement before the next node, or set up auto-unseal.
      If its status shows a seal type other than shamir, it unseals itself.
    cases:
      - when: {pod: [{key: mentions, operator: In, values: [vaultUnsealer]}]}
        turnsReady: true
      - when: {pod: [{key: mentions, operator: In, values: [vaultSeal]}, {key: mentions, operator: NotIn, values: [vaultShamir]}]}
        turnsReady: true
      - when: {pod: [{key: mentions, operator: In, values: [vaultConfig, vaultShamir]}]}
        turnsReady: false
        note: It starts sealed, since its configuration has no auto-unseal.
        remedy: Have the key holders unseal each replacement before the next node, or set up auto-unseal.
      - when:
          sibling:
            - {key: phase, operator: In, values: [Running]}
            - {key: labels.vault-sealed, operator: In, values: ["true"]}
        turnsReady: false
        guess: true
        note: A server that runs and stays sealed is waiting for its keys.
      - {when: {pod: &quick [{key: secondsToReady, operator: Lt, values: ["61"]}]}, turnsReady: true, guess: true}
      - {when: {sibling: *quick}, turnsReady: true, guess: true}
      - when: {pod: [{key: secondsToReady, operator: Exists}]}
        turnsReady: false
        guess: true
        note: >-
          Its configuration was not seen, and no server turned Ready within a minute, as when they
          are unsealed by hand.

  # Azure/eviction-autoscaler, behind AKS's automatic budgets: node_reconciler.go and pdb_helpers.go.
  - budgets: [{key: annotations.ownedBy, operator: In, values: [EvictionAutoScaler]}]
    opensBudget: BySurge
    writesBudget: true
    note: The eviction autoscaler keeps minAvailable at the replica count, and adds a replica on a cordon.
    cases:
      - when: {pod: *not-cordoned}
        opensBudget: NotForDrain
        note: The eviction autoscaler acts on a cordon, and this drainer only taints the node.
        remedy: Cordon the node yourself.
      - when:
          sibling: [*unready, {key: phase, operator: In, values: [Pending, Running]}, {key: drained, operator: In, values: ["false"]}]
        opensBudget: NotForDrain
        note: The eviction autoscaler adds a replica only for each pod on a cordoned node.
        remedy: Get those pods Ready first.

  # rook/rook: design/ceph/ceph-managed-disruptionbudgets.md.
  - group: ceph.rook.io
    kind: CephCluster
    pods:
      selector: {matchLabels: {app: rook-ceph-mon}}
    opensBudget: AfterFirstEviction
    writesBudget: true
    note: >-
      Rook lets one failure domain go at a time. It holds the others at zero until Ceph has healed.
    remedy: Bring back the OSDs that are down, and wait until ceph status shows every PG active+clean.
    cases:
      # These have plain budgets, which Rook writes too.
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
    writesBudget: true
    note: >-
      The Postgres operator moves the primary off a cordoned node: by a switchover, or with downtime
      if it is the only instance.
    reads:
      - {apiVersion: acid.zalan.do/v1, kind: postgresql, plural: postgresqls}
    cases:
      - when: {pod: *not-cordoned}
        opensBudget: NotForDrain
        note: The Postgres operator acts on a cordon, and this drainer only taints the node.
        remedy: Cordon the node yourself, or switch over with patronictl first.
      - when:
          objects:
            - kind: postgresql
              name: $(labels.cluster-name)
              fields: [{key: spec.maintenanceWindows, operator: NotNow}]
        opensBudget: NotForDrain
        note: The Postgres operator puts the switchover off until the next of those windows, in UTC.
        remedy: Drain within a window, or switch over with patronictl first.
      - when: {unreadySibling: true}
        opensBudget: WithReadyPeer

  # LeaderWorkerSet's API types: RestartPolicyType.
  - group: leaderworkerset.x-k8s.io
    kind: LeaderWorkerSet
    restartsGroup: true
    groupLabel: leaderworkerset.sigs.k8s.io/group-key
    note: Under RecreateGroupOnPodRestart, one pod that is recreated takes its whole group with it.
    reads:
      - {apiVersion: leaderworkerset.x-k8s.io/v1, kind: LeaderWorkerSet, plural: leaderworkersets}
    cases:
      - when:
          owner:
            - {key: spec.leaderWorkerTemplate.restartPolicy, operator: In, values: ["None", Default]}
        restartsGroup: false

  # The webhooks that are asked about evictions.

  # strimzi/drain-cleaner: ValidatingWebhook.java.
  - webhook: {name: drain-cleaner}
    interceptsEviction: Never
    topics:
      - {name: allowsEviction, selector: {matchLabels: {app: strimzi-drain-cleaner}}, words: &allows [STRIMZI_DENY_EVICTION=false, -Dstrimzi.deny.eviction=false]}
      - {name: allowsEviction, selector: {matchLabels: {app.kubernetes.io/name: strimzi-drain-cleaner}}, words: *allows}
    cases:
      - when: {webhookPods: [{key: mentions, operator: In, values: [allowsEviction]}]}
        interceptsEviction: Never
      - when:
          podLabels: {matchLabels: {strimzi.io/kind: Kafka}}
          pod: [{key: controllerKind, operator: In, values: [StrimziPodSet, StatefulSet]}]
        interceptsEviction: WithError
        note: By default Strimzi's Drain Cleaner answers 500, and has the operator roll the pod.
        remedy: >-
          Repeat the drain once Strimzi has moved the pod, or run the Drain Cleaner with
          STRIMZI_DENY_EVICTION=false under a zero budget.

  # KubeVirt's interceptor concerns only the pods of machines, which have their rule above.
  - {webhook: {name: virt-api}, interceptsEviction: Never}
  - {webhook: {name: eviction-interceptor.kubevirt.io}, interceptsEviction: Never}

  # grafana/rollout-operator: pkg/zpdb/eviction_controller.go. A zone is a StatefulSet, whose pods
  # share the label name.
  - webhook: {name: rollout-operator}
    interceptsEviction: Never
    groupLabel: rollout-group
    remedy: Get those pods Ready first.
    reads:
      - {apiVersion: rollout-operator.grafana.com/v1, kind: ZoneAwarePodDisruptionBudget, plural: zoneawarepoddisruptionbudgets}
    cases:
      - when: {pod: [{key: phase, operator: NotIn, values: [Running]}]}
        interceptsEviction: Never
      - when: {pod: [{key: controllerKind, operator: NotIn, values: [StatefulSet]}]}
        interceptsEviction: Never
      - when:
          pod: &in-a-group [{key: labels.rollout-group, operator: Exists}]
          objects:
            - kind: ZoneAwarePodDisruptionBudget
              fields:
                - &its-group {key: spec.selector.matchLabels.rollout-group, operator: In, values: [$(labels.rollout-group)]}
                - {key: spec.maxUnavailable, operator: In, values: ["0"]}
        interceptsEviction: ForGood
        remedy: Raise maxUnavailable in that budget, once whatever closed it is over.
      - when:
          sibling: [*unready]
          objects:
            - kind: ZoneAwarePodDisruptionBudget
              fields: [*its-group, {key: spec.podNamePartitionRegex, operator: Exists}]
        interceptsEviction: Unknown
        note: It is denied if one of those pods is of the same partition.
      - when:
          sibling: [*unready, {key: labels.name, operator: NotIn, values: [$(labels.name)]}]
          objects: [&its-budget {kind: ZoneAwarePodDisruptionBudget, fields: [*its-group]}]
        interceptsEviction: ForGood
        note: It lets no pod go while one of another zone is not Ready.
      - when:
          sibling: [*unready]
          objects:
            - kind: ZoneAwarePodDisruptionBudget
              fields: [*its-group, {key: spec.maxUnavailable, operator: In, values: ["1"]}]
        interceptsEviction: ForGood
      - when: {sibling: [*unready], objects: [*its-budget]}
        interceptsEviction: Unknown
        note: It is denied if those pods have used the zone's allowance up.
      - when:
          pod: *in-a-group
          objects:
            - kind: ZoneAwarePodDisruptionBudget
              fields: [{key: spec.selector.matchLabels.rollout-group, operator: DoesNotExist}]
        interceptsEviction: Unknown
        note: Which pods that budget selects is not known.
        remedy: Check that the pods of its other zones are Ready.
      - when:
          sibling: [{key: drained, operator: In, values: ["true"]}]
          objects: [*its-budget]
        interceptsEviction: UntilReplaced
        note: It lets no pod go while one of another zone is not Ready.
        remedy: Give the stranded pod a node to go to, or drain one zone at a time.

  # openkruise/kruise: PodUnavailableBudgetValidatePod, which finds the budget by this annotation
  # and denies with 403.
  - webhook: {name: vpodeviction.kb.io}
    interceptsEviction: Never
    reads:
      - {apiVersion: policy.kruise.io/v1alpha1, kind: PodUnavailableBudget, plural: podunavailablebudgets}
    cases:
      - when: {pod: [*unready]}
        interceptsEviction: Never
      - when:
          objects:
            - kind: PodUnavailableBudget
              name: $(annotations.kruise.io/related-pub)
              fields:
                - &protects {key: status.desiredAvailable, operator: NotIn, values: ["0"]}
                - {key: status.unavailableAllowed, operator: In, values: ["0"]}
        interceptsEviction: ForGood
        remedy: Get the other pods of that budget Ready, or widen it.
      - when:
          sibling: [{key: drained, operator: In, values: ["true"]}, {key: ready, operator: In, values: ["true"]}]
          objects:
            - kind: PodUnavailableBudget
              name: $(annotations.kruise.io/related-pub)
              fields: [*protects, {key: status.unavailableAllowed, operator: Exists}]
        interceptsEviction: Unknown
        note: OpenKruise denies the pods beyond that number with 403, which ends kubectl drain.
        remedy: Repeat the drain once the first replacements are Ready.

  # Gatekeeper's chart lists every subresource of pods, whatever its constraints are about. A
  # constraint on evictions is rare, and is not seen.
  - {webhook: {name: gatekeeper}, interceptsEviction: Never}

  # kyverno/kyverno: pkg/controllers/webhook/utils.go. It registers the resources that its policies
  # match, so it names evictions only if one does. A policy behind a wildcard is not seen.
  - {webhook: {name: kyverno, byWildcard: true}, interceptsEviction: Never}
