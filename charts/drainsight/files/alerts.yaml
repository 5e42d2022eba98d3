# Drainsight's alerts: a plain Prometheus rule file, and the source of the chart's PrometheusRule.
# docs/guides/alerts.md has a runbook entry for each. Scrape with honor_labels: true.
#
# `critical` is meant to page, and `warning` to open a ticket.
# `max by` keeps a change of leader from doubling an alert, and `last_over_time` keeps it from
# restarting a long `for`. The label `cluster` is kept for those who have one.
#
# An alert with a `namespace` is for the team that owns it, so its command needs rights there alone.
# Where honor_labels is overridden, as on OpenShift, that namespace is scraped as `exported_namespace`.
# `label_replace` puts it back, and `exported_namespace` is kept, since OpenShift may overwrite the
# `namespace` of an alert as well.
groups:
  - name: drainsight.before
    rules:
      - alert: DrainsightUnprotectedBarePod
        expr: |
          max by (cluster, namespace, exported_namespace, node) (
            label_replace(last_over_time(drainsight_unprotected_bare_pods[2m]), "namespace", "$1", "exported_namespace", "(.+)")
          ) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: The next drain of this node will lose a pod for good.
          description: >-
            {{ $value }} pod(s) in {{ $labels.namespace }} on {{ $labels.node }} have no controller
            and no budget. List them with: kubectl drainsight check -n {{ $labels.namespace }}

      # A cordoned node's own report counts too: it sees the nodes that are drained together.
      - alert: DrainsightNodeUndrainable
        expr: |
          max by (cluster, node) (
            last_over_time(drainsight_node_blocked[2m])
            or last_over_time(drainsight_report_blocked_pods[2m])
          ) > 0
          unless on (cluster, node)
          time() - last_over_time(drainsight_report_phase_since_timestamp_seconds[2m]) > 24 * 3600
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: A drain of this node would not finish.
          description: >-
            For an hour, something would have stopped a drain of {{ $labels.node }}.
            See what, and why, with: kubectl drainsight forecast {{ $labels.node }}

      # By workload and cause, not by node: it reaches one team once, however its pods move.
      # A team can neither see nor mend a dead kubelet or another's webhook. The alert above has those.
      - alert: DrainsightWorkloadBlocksDrains
        expr: |
          max by (cluster, namespace, exported_namespace, workload, reason) (
            label_replace(
              last_over_time(drainsight_drain_blockers{reason!~"KubeletDown|WebhookRefuses(Eviction|Deletion)"}[2m]),
              "namespace", "$1", "exported_namespace", "(.+)"
            )
          ) > 0
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: This workload would hang a node drain.
          description: >-
            For an hour, {{ $value }} pod(s) of {{ $labels.workload }} in {{ $labels.namespace }} could not
            have been evicted: {{ $labels.reason }}.{{ if eq $labels.reason "BudgetDeadlock" }} Their budget waits
            for a replacement that cannot run.{{ end }} See the fix with: kubectl drainsight check -n {{ $labels.namespace }}

      - alert: DrainsightWebhookAtRisk
        expr: |
          max by (cluster, namespace, exported_namespace, workload) (
            label_replace(last_over_time(drainsight_webhook_at_risk[2m]), "namespace", "$1", "exported_namespace", "(.+)")
          ) > 0
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: One node's drain would take down a webhook that fails closed.
          description: >-
            While {{ $labels.workload }} in {{ $labels.namespace }} moves, the API server will refuse every request
            that its webhook matches. See the fix with: kubectl drainsight check -n {{ $labels.namespace }}

      # The series is there only in the day before an expiry, and leaves out pods that may be done by then.
      - alert: DrainsightLossAtExpiry
        expr: |
          min by (cluster, namespace, exported_namespace, workload, node, reason) (
            label_replace(
              last_over_time(drainsight_expiry_loss_timestamp_seconds[2m]),
              "namespace", "$1", "exported_namespace", "(.+)"
            )
          )
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: A node's expiry will lose a pod or its data for good.
          description: >-
            Karpenter drains and deletes {{ $labels.node }} at {{ $value | humanizeTimestamp }}, and
            {{ $labels.workload }} in {{ $labels.namespace }} suffers a loss: {{ $labels.reason }}. List the pods
            there with: kubectl get pods -n {{ $labels.namespace }} --field-selector spec.nodeName={{ $labels.node }}

  - name: drainsight.during
    rules:
      # A node that has been in one phase for six hours is parked, not being drained.
      - alert: DrainsightBarePodOnDrainingNode
        expr: |
          max by (cluster, namespace, exported_namespace, node) (
            label_replace(drainsight_unprotected_bare_pods, "namespace", "$1", "exported_namespace", "(.+)")
          ) > 0
          and on (cluster, node) drainsight_node_draining == 1
          unless on (cluster, node)
          time() - drainsight_report_phase_since_timestamp_seconds > 6 * 3600
        labels:
          severity: critical
        annotations:
          summary: A drain is about to lose a pod for good.
          description: >-
            {{ $labels.node }} is being drained, and nothing will replace {{ $value }} pod(s) in
            {{ $labels.namespace }}. Save the manifests of its pods there now, with: kubectl get pods
            -n {{ $labels.namespace }} --field-selector spec.nodeName={{ $labels.node }} -o yaml

      # Once the drain is stuck, the next alert takes over.
      - alert: DrainsightCordonedNodeBlocked
        expr: |
          max by (cluster, node) (
            last_over_time(drainsight_report_blocked_pods[2m]) > 0
            or last_over_time(drainsight_node_blocked[2m])
          )
          and on (cluster, node)
          time() - last_over_time(drainsight_report_phase_since_timestamp_seconds[2m]) < 24 * 3600
          unless on (cluster, node) last_over_time(drainsight_report_stuck_since_timestamp_seconds[2m])
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: A node is cordoned, and its drain will not finish.
          description: >-
            {{ $labels.node }} is cordoned or marked for a drain, and for 15 minutes something would have
            stopped that drain. See what, and why, with: kubectl drainsight show {{ $labels.node }}

      - alert: DrainsightDrainStuck
        expr: time() - max by (cluster, node) (drainsight_report_stuck_since_timestamp_seconds) > 15 * 60 < 24 * 3600
        labels:
          severity: warning
        annotations:
          summary: A drain has stopped making progress.
          description: >-
            No pod has left {{ $labels.node }} for {{ $value | humanizeDuration }}.
            See what holds it up with: kubectl drainsight show {{ $labels.node }}

  - name: drainsight.after
    rules:
      - alert: DrainsightPodLost
        expr: |
          time() - max by (cluster, namespace, exported_namespace, node) (
            label_replace(drainsight_pod_lost_timestamp_seconds, "namespace", "$1", "exported_namespace", "(.+)")
          ) < 3600
        labels:
          severity: critical
        annotations:
          summary: A drain evicted a pod that nothing replaces.
          description: >-
            The drain of {{ $labels.node }} lost a pod in {{ $labels.namespace }}.
            See which with: kubectl get events -n {{ $labels.namespace }} --field-selector reason=PodLost

      - alert: DrainsightReplacementPending
        expr: |
          time() - max by (cluster, namespace, exported_namespace, node) (
            label_replace(drainsight_replacement_pending_since_timestamp_seconds, "namespace", "$1", "exported_namespace", "(.+)")
          ) > 15 * 60 < 24 * 3600
        labels:
          severity: warning
        annotations:
          summary: An evicted pod's replacement is still not Ready.
          description: >-
            A pod in {{ $labels.namespace }} left {{ $labels.node }} {{ $value | humanizeDuration }} ago.
            See why it is not back with: kubectl get events -n {{ $labels.namespace }} --field-selector type=Warning

  - name: drainsight.health
    rules:
      - alert: DrainsightDown
        expr: absent(drainsight_leader == 1)
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Drainsight is not running, or is not being scraped.
          description: No replica is leading. Drains go unrecorded, and its other alerts cannot fire.

      - alert: DrainsightStale
        expr: |
          count by (cluster) (
            (drainsight_data_current == 0 or time() - drainsight_last_sync_timestamp_seconds > 300)
            and drainsight_leader == 1
          )
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Drainsight's view of the cluster is out of date.
          description: The leader cannot watch some kind, or its loop has stopped. Its log names the cause.

      - alert: DrainsightWritesFailing
        expr: |
          sum by (cluster, resource) (rate(drainsight_writes_total{result="error"}[10m])) > 0
          unless sum by (cluster, resource) (rate(drainsight_writes_total{result="ok"}[10m])) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Drainsight cannot write what it finds.
          description: Every recent write of {{ $labels.resource }} has failed. The leader's log names the cause.
