# Cases for `promtool test rules`. Time starts at 0, so a timestamp series of 600 means minute 10.
rule_files:
  - ../../charts/drainsight/files/alerts.yaml
evaluation_interval: 1m

tests:
  - name: a bare pod gives one ticket after a quarter of an hour, across a change of leader
    interval: 1m
    input_series:
      - series: drainsight_unprotected_bare_pods{namespace="shop", node="a", instance="old"}
        values: 2x8 stale
      - series: drainsight_unprotected_bare_pods{namespace="shop", node="a", instance="new"}
        values: _x10 2x10 stale
      - series: drainsight_unprotected_bare_pods{namespace="debug", node="a", instance="old"}
        values: 1x5 stale
    alert_rule_test:
      - {eval_time: 14m, alertname: DrainsightUnprotectedBarePod}
      - eval_time: 15m
        alertname: DrainsightUnprotectedBarePod
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, node: a}
            exp_annotations:
              summary: The next drain of this node will lose a pod for good.
              description: "2 pod(s) in shop on a have no controller and no budget. List them with: kubectl drainsight check -n shop"
      - {eval_time: 15m, alertname: DrainsightBarePodOnDrainingNode}
      - {eval_time: 23m, alertname: DrainsightUnprotectedBarePod}

  - name: a bare pod pages at once when its own node, in its own cluster, is cordoned
    interval: 1m
    input_series:
      - series: drainsight_unprotected_bare_pods{cluster="east", namespace="shop", node="a"}
        values: 1x10
      - series: drainsight_unprotected_bare_pods{cluster="east", namespace="shop", node="b"}
        values: 1x10
      - series: drainsight_unprotected_bare_pods{cluster="west", namespace="shop", node="a"}
        values: 1x10
      - series: drainsight_node_draining{cluster="east", namespace="drainsight", node="a"}
        values: _x5 1x5
    alert_rule_test:
      - {eval_time: 4m, alertname: DrainsightBarePodOnDrainingNode}
      - eval_time: 5m
        alertname: DrainsightBarePodOnDrainingNode
        exp_alerts:
          - exp_labels: {severity: critical, cluster: east, namespace: shop, node: a}
            exp_annotations:
              summary: A drain is about to lose a pod for good.
              description: "a is being drained, and nothing will replace 1 pod(s) in shop. Save the manifests of its pods there now, with: kubectl get pods -n shop --field-selector spec.nodeName=a -o yaml"

  - name: a workload that blocks drains gives its team one ticket for each cause that is its own
    interval: 1m
    input_series:
      - series: drainsight_drain_blockers{namespace="shop", workload="Deployment/api", reason="BudgetNeverOpens", instance="old"}
        values: 3x30 stale
      - series: drainsight_drain_blockers{namespace="shop", workload="Deployment/api", reason="BudgetNeverOpens", instance="new"}
        values: _x31 3x40
      - series: drainsight_drain_blockers{namespace="shop", workload="Deployment/web", reason="BudgetExhausted"}
        values: 1x20 stale
      - series: drainsight_drain_blockers{namespace="shop", workload="Deployment/web", reason="KubeletDown"}
        values: 1x70
      - series: drainsight_drain_blockers{namespace="shop", workload="Deployment/web", reason="WebhookRefusesEviction"}
        values: 1x70
      - series: drainsight_drain_blockers{namespace="shop", workload="StatefulSet/db", reason="BudgetDeadlock"}
        values: 1x70
    alert_rule_test:
      - {eval_time: 59m, alertname: DrainsightWorkloadBlocksDrains}
      - eval_time: 60m
        alertname: DrainsightWorkloadBlocksDrains
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, workload: Deployment/api, reason: BudgetNeverOpens}
            exp_annotations:
              summary: This workload would hang a node drain.
              description: "For an hour, 3 pod(s) of Deployment/api in shop could not have been evicted: BudgetNeverOpens. See the fix with: kubectl drainsight check -n shop"
          - exp_labels: {severity: warning, namespace: shop, workload: StatefulSet/db, reason: BudgetDeadlock}
            exp_annotations:
              summary: This workload would hang a node drain.
              description: "For an hour, 1 pod(s) of StatefulSet/db in shop could not have been evicted: BudgetDeadlock. Their budget waits for a replacement that cannot run. See the fix with: kubectl drainsight check -n shop"

  - name: a loss at an expiry gives one ticket with its time, across a change of leader, and a pod that ends gives none
    interval: 1m
    input_series:
      - series: drainsight_expiry_loss_timestamp_seconds{namespace="shop", workload="StatefulSet/db", node="a", reason="VolumeLost", instance="old"}
        values: 72000x8 stale
      - series: drainsight_expiry_loss_timestamp_seconds{namespace="drainsight", exported_namespace="blog", workload="Pod", node="a", reason="BarePod"}
        values: 72000x20
      - series: drainsight_expiry_loss_timestamp_seconds{namespace="shop", workload="StatefulSet/db", node="a", reason="VolumeLost", instance="new"}
        values: _x10 72000x10
      - series: drainsight_expiry_loss_timestamp_seconds{namespace="ci", workload="Job/build", node="b", reason="JobFails"}
        values: 1200x10 stale
    alert_rule_test:
      - {eval_time: 14m, alertname: DrainsightLossAtExpiry}
      - eval_time: 15m
        alertname: DrainsightLossAtExpiry
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, workload: StatefulSet/db, node: a, reason: VolumeLost}
            exp_annotations:
              summary: A node's expiry will lose a pod or its data for good.
              description: "Karpenter drains and deletes a at 1970-01-01 20:00:00 +0000 UTC, and StatefulSet/db in shop suffers a loss: VolumeLost. List the pods there with: kubectl get pods -n shop --field-selector spec.nodeName=a"
          - exp_labels: {severity: warning, namespace: blog, exported_namespace: blog, workload: Pod, node: a, reason: BarePod}
            exp_annotations:
              summary: A node's expiry will lose a pod or its data for good.
              description: "Karpenter drains and deletes a at 1970-01-01 20:00:00 +0000 UTC, and Pod in blog suffers a loss: BarePod. List the pods there with: kubectl get pods -n blog --field-selector spec.nodeName=a"

  - name: a webhook that one drain takes down gives a ticket after an hour
    interval: 1m
    input_series:
      - series: drainsight_webhook_at_risk{namespace="policy", workload="Deployment/guard"}
        values: 1x70
    alert_rule_test:
      - {eval_time: 59m, alertname: DrainsightWebhookAtRisk}
      - eval_time: 60m
        alertname: DrainsightWebhookAtRisk
        exp_alerts:
          - exp_labels: {severity: warning, namespace: policy, workload: Deployment/guard}
            exp_annotations:
              summary: One node's drain would take down a webhook that fails closed.
              description: "While Deployment/guard in policy moves, the API server will refuse every request that its webhook matches. See the fix with: kubectl drainsight check -n policy"

  - name: a node parked for weeks leaves only the bare pod's ticket, and pages when its drain begins
    interval: 1m
    input_series:
      - {series: drainsight_leader, values: 1x130}
      - {series: 'drainsight_unprotected_bare_pods{namespace="shop", node="a"}', values: 1x130}
      - {series: 'drainsight_node_draining{node="a"}', values: 1x130}
      - {series: 'drainsight_node_blocked{node="a"}', values: 1x130}
      - {series: 'drainsight_report_blocked_pods{node="a"}', values: 1x130}
      - {series: 'drainsight_report_phase_since_timestamp_seconds{node="a"}', values: -1814400x120 7260x9}
      - {series: 'drainsight_report_stuck_since_timestamp_seconds{node="a"}', values: -1814400x120 stale}
      - {series: 'drainsight_replacement_pending_since_timestamp_seconds{namespace="shop", node="a"}', values: -1814400x130}
    promql_expr_test:
      - eval_time: 2h
        expr: count by (alertname) (ALERTS)
        exp_samples:
          - {labels: '{alertname="DrainsightUnprotectedBarePod"}', value: 1}
      - eval_time: 2h2m
        expr: count by (alertname) (ALERTS{severity="critical"})
        exp_samples:
          - {labels: '{alertname="DrainsightBarePodOnDrainingNode"}', value: 1}

  - name: a node is undrainable after an hour, but not for the length of a rollout
    interval: 1m
    input_series:
      - {series: 'drainsight_node_blocked{node="blocked"}', values: 1x70}
      - {series: 'drainsight_node_blocked{node="rollout"}', values: 1x20 stale}
      - {series: 'drainsight_report_blocked_pods{node="safe"}', values: 0x70}
      - {series: 'drainsight_report_blocked_pods{node="together"}', values: 2x70}
    alert_rule_test:
      - {eval_time: 59m, alertname: DrainsightNodeUndrainable}
      - eval_time: 1h
        alertname: DrainsightNodeUndrainable
        exp_alerts:
          - exp_labels: {severity: warning, node: blocked}
            exp_annotations:
              summary: A drain of this node would not finish.
              description: "For an hour, something would have stopped a drain of blocked. See what, and why, with: kubectl drainsight forecast blocked"
          - exp_labels: {severity: warning, node: together}
            exp_annotations:
              summary: A drain of this node would not finish.
              description: "For an hour, something would have stopped a drain of together. See what, and why, with: kubectl drainsight forecast together"

  - name: a cordoned node that is blocked gives one ticket, whether or not its drain is stuck
    interval: 1m
    input_series:
      - {series: 'drainsight_report_blocked_pods{node="cordoned", instance="old"}', values: 1x8 stale}
      - {series: 'drainsight_report_blocked_pods{node="cordoned", instance="new"}', values: _x10 1x20}
      - {series: 'drainsight_report_phase_since_timestamp_seconds{node="cordoned"}', values: 0x30}
      - {series: 'drainsight_report_blocked_pods{node="etcd"}', values: 0x30}
      - {series: 'drainsight_node_blocked{node="etcd"}', values: 1x30}
      - {series: 'drainsight_report_phase_since_timestamp_seconds{node="etcd"}', values: 0x30}
      - {series: 'drainsight_report_blocked_pods{node="stuck"}', values: 1x30}
      - {series: 'drainsight_report_phase_since_timestamp_seconds{node="stuck"}', values: 0x30}
      - {series: 'drainsight_report_stuck_since_timestamp_seconds{node="stuck"}', values: _ 0x29}
      - {series: 'drainsight_report_blocked_pods{node="harmless"}', values: 0x30}
      - {series: 'drainsight_report_phase_since_timestamp_seconds{node="harmless"}', values: 0x30}
      - {series: 'drainsight_node_blocked{node="schedulable"}', values: 1x30}
    alert_rule_test:
      - {eval_time: 14m, alertname: DrainsightCordonedNodeBlocked}
      - eval_time: 16m
        alertname: DrainsightCordonedNodeBlocked
        exp_alerts:
          - exp_labels: {severity: warning, node: cordoned}
            exp_annotations:
              summary: A node is cordoned, and its drain will not finish.
              description: "cordoned is cordoned or marked for a drain, and for 15 minutes something would have stopped that drain. See what, and why, with: kubectl drainsight show cordoned"
          - exp_labels: {severity: warning, node: etcd}
            exp_annotations:
              summary: A node is cordoned, and its drain will not finish.
              description: "etcd is cordoned or marked for a drain, and for 15 minutes something would have stopped that drain. See what, and why, with: kubectl drainsight show etcd"
    promql_expr_test:
      - eval_time: 20m
        expr: count by (alertname) (ALERTS{node="stuck", alertstate="firing"})
        exp_samples:
          - {labels: '{alertname="DrainsightDrainStuck"}', value: 1}

  - name: every alert for a team names its namespace where honor_labels is overridden
    interval: 1m
    input_series:
      - {series: 'drainsight_unprotected_bare_pods{namespace="drainsight", exported_namespace="shop", node="a"}', values: 1x70}
      - {series: 'drainsight_node_draining{namespace="drainsight", node="a"}', values: 1x70}
      - {series: 'drainsight_drain_blockers{namespace="drainsight", exported_namespace="shop", workload="Pod", reason="BudgetNeverOpens"}', values: 1x70}
      - {series: 'drainsight_webhook_at_risk{namespace="drainsight", exported_namespace="shop", workload="Deployment/guard"}', values: 1x70}
      - {series: 'drainsight_pod_lost_timestamp_seconds{namespace="drainsight", exported_namespace="shop", node="a"}', values: 1800x70}
      - {series: 'drainsight_replacement_pending_since_timestamp_seconds{namespace="drainsight", exported_namespace="shop", node="a"}', values: 0x70}
    promql_expr_test:
      - eval_time: 65m
        expr: count by (namespace, exported_namespace) (ALERTS{namespace!="", alertstate="firing"})
        exp_samples:
          - {labels: '{namespace="shop", exported_namespace="shop"}', value: 6}

  - name: a drain is stuck after a quarter of an hour without progress, and a slow one is not
    interval: 1m
    input_series:
      - {series: 'drainsight_report_stuck_since_timestamp_seconds{node="stuck"}', values: 0x20 stale}
      - {series: 'drainsight_report_stuck_since_timestamp_seconds{node="slow"}', values: 0x9 600x9 1200x9}
    alert_rule_test:
      - {eval_time: 15m, alertname: DrainsightDrainStuck}
      - eval_time: 16m
        alertname: DrainsightDrainStuck
        exp_alerts:
          - exp_labels: {severity: warning, node: stuck}
            exp_annotations:
              summary: A drain has stopped making progress.
              description: "No pod has left stuck for 16m 0s. See what holds it up with: kubectl drainsight show stuck"
      - {eval_time: 21m, alertname: DrainsightDrainStuck}

  - name: a lost pod pages from its series' first sample, for an hour
    interval: 1m
    input_series:
      - {series: 'drainsight_pod_lost_timestamp_seconds{namespace="shop", node="a"}', values: _x10 590x80}
    alert_rule_test:
      - {eval_time: 9m, alertname: DrainsightPodLost}
      - eval_time: 10m
        alertname: DrainsightPodLost
        exp_alerts:
          - exp_labels: {severity: critical, namespace: shop, node: a}
            exp_annotations:
              summary: A drain evicted a pod that nothing replaces.
              description: "The drain of a lost a pod in shop. See which with: kubectl get events -n shop --field-selector reason=PodLost"
      - {eval_time: 70m, alertname: DrainsightPodLost}

  - name: a replacement has a quarter of an hour to turn Ready
    interval: 1m
    input_series:
      - {series: 'drainsight_replacement_pending_since_timestamp_seconds{namespace="shop", node="a"}', values: 0x20}
      - {series: 'drainsight_replacement_pending_since_timestamp_seconds{namespace="blog", node="a"}', values: 0x14 stale}
    alert_rule_test:
      - {eval_time: 15m, alertname: DrainsightReplacementPending}
      - eval_time: 16m
        alertname: DrainsightReplacementPending
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, node: a}
            exp_annotations:
              summary: An evicted pod's replacement is still not Ready.
              description: "A pod in shop left a 16m 0s ago. See why it is not back with: kubectl get events -n shop --field-selector type=Warning"

  - name: a standby that never takes over is down, and so is no replica at all
    interval: 1m
    input_series:
      - {series: 'drainsight_leader{instance="one"}', values: 1x9 stale}
      - {series: 'drainsight_leader{instance="two"}', values: 0x24 stale}
    alert_rule_test:
      - {eval_time: 19m, alertname: DrainsightDown}
      - eval_time: 20m
        alertname: DrainsightDown
        exp_alerts: &down
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Drainsight is not running, or is not being scraped.
              description: No replica is leading. Drains go unrecorded, and its other alerts cannot fire.
      - {eval_time: 30m, alertname: DrainsightDown, exp_alerts: *down}

  - name: a leader is stale when a watch fails or its loop stops, and a standby never is
    interval: 1m
    input_series:
      - {series: 'drainsight_leader{instance="leader"}', values: 1x60}
      - {series: 'drainsight_data_current{instance="leader"}', values: 0x14 1x45}
      - {series: 'drainsight_last_sync_timestamp_seconds{instance="leader"}', values: 0+60x30 1800x29}
      - {series: 'drainsight_leader{instance="standby"}', values: 0x60}
      - {series: 'drainsight_data_current{instance="standby"}', values: 0x60}
    alert_rule_test:
      - {eval_time: 9m, alertname: DrainsightStale}
      - eval_time: 10m
        alertname: DrainsightStale
        exp_alerts: &stale
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Drainsight's view of the cluster is out of date.
              description: The leader cannot watch some kind, or its loop has stopped. Its log names the cause.
      - {eval_time: 45m, alertname: DrainsightStale}
      - {eval_time: 46m, alertname: DrainsightStale, exp_alerts: *stale}

  - name: writes are failing when none succeeds, not when some conflict or one fails once
    interval: 1m
    input_series:
      - {series: 'drainsight_writes_total{resource="drainreports", result="error"}', values: 0+2x30}
      - {series: 'drainsight_writes_total{resource="drainreports", result="ok"}', values: 7x30}
      - {series: 'drainsight_writes_total{resource="events", result="error"}', values: 0+2x30}
      - {series: 'drainsight_writes_total{resource="events", result="ok"}', values: 0+9x30}
      - {series: 'drainsight_writes_total{resource="secrets", result="error"}', values: 0 1x29}
    alert_rule_test:
      - {eval_time: 15m, alertname: DrainsightWritesFailing}
      - eval_time: 16m
        alertname: DrainsightWritesFailing
        exp_alerts:
          - exp_labels: {severity: warning, resource: drainreports}
            exp_annotations:
              summary: Drainsight cannot write what it finds.
              description: Every recent write of drainreports has failed. The leader's log names the cause.
