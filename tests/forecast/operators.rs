//! The built-in rules that hang on evidence. Each starts from a dump in `incidents/`, which was
//! built by a model after a publicly reported incident, and then changes that evidence.

use drainsight::api::{Confidence::*, Eviction::*, Fate::*, Reason, Verdict};
use harness::objects::{Object, budget, deployment, job, object, pod, stateful_set};
use serde_json::{Value, json};

use crate::dump::{Dump, Row, foreign};

fn readiness(status: &str) -> Value {
    json!({"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": status}], "containerStatuses": []}})
}

/// Without the kind the verdict is Unknown, and a remedy names `what`.
#[track_caller]
fn assert_unknown_without(dump: &Dump, kind: &str, what: &str) {
    let mut dump = dump.clone();
    dump.items.retain(|item| item["kind"] != kind);
    let status = dump.forecast();
    assert_eq!(status.verdict, Verdict::Unknown, "{status:#?}");
    let mut findings = status.pods.iter().flat_map(|pod| &pod.findings);
    assert!(
        findings.any(|finding| finding.remedy.contains(what)),
        "{status:#?}"
    );
}

#[test]
fn longhorn_holds_the_last_healthy_replica_unless_its_policy_says_otherwise() {
    let (mut dump, pod) = (
        Dump::of_incident("last_storage_replica"),
        "instance-manager-a",
    );
    dump.row(pod)
        .is(Blocked, Stays, Likely)
        .says(Reason::BudgetNeverOpens, "media");
    assert_unknown_without(&dump, "Replica", "replicas.longhorn.io");
    assert_unknown_without(&dump, "Setting", "node-drain-policy");
    for (policy, state, verdict) in [
        ("always-allow", "running", Verdict::Disruptive),
        ("block-for-eviction", "running", Verdict::Safe),
        ("allow-if-replica-is-stopped", "running", Verdict::Blocked),
        ("allow-if-replica-is-stopped", "stopped", Verdict::Safe),
        (
            "block-if-contains-last-replica",
            "stopped",
            Verdict::Blocked,
        ),
    ] {
        dump.edit("Setting", "node-drain-policy", json!({"value": policy}));
        dump.edit(
            "Replica",
            "media-r-a",
            json!({"status": {"currentState": state}}),
        );
        assert_eq!(dump.forecast().verdict, verdict, "{policy} {state}");
    }

    let spec = json!({"nodeID": "c", "volumeName": "media", "healthyAt": "then", "failedAt": ""});
    let copy = object("longhorn.io/v1beta2", "Replica", "copy").namespace("longhorn-system");
    dump.add(copy.spec(spec));
    dump.row(pod)
        .is(Waits, Stays, Likely)
        .says(Reason::BudgetOpenedByOperator, "Longhorn");
    assert_eq!(dump.forecast().verdict, Verdict::Safe);
    assert_eq!(dump.forecasts(&["a", "c"])[0].verdict, Verdict::Blocked);
    dump.edit("Replica", "copy", json!({"spec": {"failedAt": "since"}}));
    assert_eq!(dump.forecast().verdict, Verdict::Blocked);
}

#[test]
fn a_broker_under_a_zero_budget_moves_only_with_a_ready_drain_cleaner() {
    let (mut dump, pod) = (Dump::of_incident("drain_cleaner_is_down"), "bus-kafka-0");
    dump.row(pod)
        .is(Blocked, Moves, Likely)
        .says(Reason::BudgetNeverOpens, "drain-cleaner");
    dump.edit("Pod", "drain-cleaner-7c9d-p0", readiness("True"));
    dump.row(pod).is(Waits, Moves, Likely);
    assert_eq!(dump.forecast().verdict, Verdict::Safe);
    assert_unknown_without(&dump, "ValidatingWebhookConfiguration", "drain-cleaner");
    assert_unknown_without(&dump, "Service", "drain-cleaner");

    let service = json!({"namespace": "cleaner", "name": "drain-cleaner"});
    let never_called = json!({"webhooks": [{
        "name": "drain-cleaner.example.com", "failurePolicy": "Ignore",
        "clientConfig": {"service": service},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods/eviction"]}],
        "matchConditions": [{"name": "other", "expression": "request.namespace == 'other'"}],
    }]});
    dump.edit(
        "ValidatingWebhookConfiguration",
        "drain-cleaner",
        never_called,
    );
    assert_eq!(dump.forecast().verdict, Verdict::Blocked);
}

#[test]
fn a_machine_migrates_only_if_it_may_and_can_and_has_somewhere_to_go() {
    let (mut dump, pod) = (
        Dump::of_incident("vm_cannot_migrate"),
        "virt-launcher-guest-x",
    );
    let kind = "VirtualMachineInstance";
    assert_eq!(dump.forecast().verdict, Verdict::Blocked);
    assert_unknown_without(&dump, kind, "virtualmachineinstances.kubevirt.io/guest");
    let conditions = json!([{"type": "LiveMigratable", "status": "True"}]);
    dump.edit(kind, "guest", json!({"status": {"conditions": conditions}}));
    dump.row(pod).is(Waits, Moves, Likely);
    assert_eq!(dump.forecast().verdict, Verdict::Safe);

    let mut unserved = dump.clone();
    unserved.edit(
        "Service",
        "virt-api",
        json!({"spec": {"selector": {"app": "none"}}}),
    );
    assert_eq!(unserved.forecast().verdict, Verdict::Blocked);

    dump.remove("PodDisruptionBudget", "guest-budget");
    Row::of(&dump.forecasts(&["a", "b", "c"])[0], pod).is(Blocked, Stranded, Likely);
    for (strategy, verdict) in [
        ("None", Verdict::Disruptive),
        ("External", Verdict::Unknown),
    ] {
        dump.edit(
            kind,
            "guest",
            json!({"spec": {"evictionStrategy": strategy}}),
        );
        assert_eq!(dump.forecast().verdict, verdict, "{strategy}");
    }
}

#[test]
fn rook_holds_a_zero_budget_and_names_the_daemon_that_is_down() {
    let dump = Dump::of_incident("storage_daemon_is_dead");
    dump.row("osd-0-7c9d-p0")
        .says(Reason::BudgetNeverOpens, "osd-3");
    assert_eq!(dump.forecast().verdict, Verdict::Blocked);
}

#[test]
fn rook_lets_the_rest_of_a_node_follow_its_first_daemon_but_no_second_node() {
    let mut dump = Dump::of_incident("storage_daemons_pinned");
    assert_eq!(
        dump.forecasts(&["a", "b"]).iter().map(|s| s.verdict).max(),
        Some(Verdict::Blocked)
    );
    let on_a = json!({"nodeSelector": {"kubernetes.io/hostname": "a"}});
    dump.edit(
        "ReplicaSet",
        "osd-1-7c9d",
        json!({"spec": {"template": {"spec": on_a}}}),
    );
    dump.edit("Pod", "osd-1-7c9d-p0", json!({"spec": on_a}));
    dump.edit("Pod", "osd-1-7c9d-p0", json!({"spec": {"nodeName": "a"}}));
    dump.row("osd-1-7c9d-p0")
        .says(Reason::BudgetOpenedByOperator, "Rook");
    assert_eq!(dump.forecast().verdict, Verdict::Disruptive);
}

#[test]
fn a_drain_never_opens_elastics_budget() {
    let mut dump = Dump::of_incident("search_cluster_is_yellow");
    dump.row("logs-es-0")
        .says(Reason::BudgetNeverOpens, "yellow");
    dump.remove("Elasticsearch", "logs");
    dump.row("logs-es-0").is(Blocked, Moves, Likely);
}

#[test]
fn guard_pods_and_a_virtual_clusters_pods_are_not_lost() {
    Dump::of_incident("guard_pods")
        .row("kube-apiserver-guard-a")
        .is(Allowed, Stays, Likely);
    let (mut dump, pod) = (
        Dump::of_incident("virtual_cluster"),
        "web-5d9c-x-default-x-tenant",
    );
    dump.row(pod).is(Allowed, Moves, Likely);
    assert_eq!(dump.forecast().verdict, Verdict::Disruptive);

    // Only a pod of the same workload keeps it up, though the Service controls them all.
    let synced = dump
        .items
        .iter()
        .find(|item| item["metadata"]["name"] == pod);
    let other = Object(synced.unwrap().clone()).on("b");
    dump.add(other.with(json!({"metadata": {"name": "other"}})));
    assert_eq!(dump.forecast().verdict, Verdict::Safe);
    dump.edit(
        "Pod",
        "other",
        json!({"metadata": {"labels": {"app": "other"}}}),
    );
    assert_eq!(dump.forecast().verdict, Verdict::Disruptive);
}

#[test]
fn zalandos_primary_is_known_by_its_labels_and_needs_its_replicas_ready() {
    let mut dump = Dump::with_nodes(&["a", "b"]);
    dump.run(stateful_set("pg", 2), &["a", "b"]);
    let labels = json!({"application": "spilo", "spilo-role": "master"});
    dump.edit("Pod", "pg-0", json!({"metadata": {"labels": labels}}));
    dump.add(budget("pg", 0).spec(json!({"selector": {"matchLabels": labels}})));
    dump.row("pg-0").is(Waits, Moves, Likely);
    dump.edit("Pod", "pg-1", readiness("False"));
    assert_eq!(dump.forecast().verdict, Verdict::Blocked);
}

#[test]
fn a_leader_worker_set_restarts_its_group_by_its_policy() {
    let mut dump = Dump::with_nodes(&["a", "b"]);
    let set = object("leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet", "llm");
    let set = dump.add(set.namespace("default"));
    dump.run(stateful_set("llm", 2).owned_by(&set), &["a", "b"]);
    for (policy, verdict) in [
        ("RecreateGroupOnPodRestart", Verdict::Disruptive),
        ("None", Verdict::Safe),
    ] {
        let spec = json!({"leaderWorkerTemplate": {"restartPolicy": policy}});
        dump.edit("LeaderWorkerSet", "llm", json!({"spec": spec}));
        assert_eq!(dump.forecast().verdict, verdict, "{policy}");
    }
    assert_unknown_without(&dump, "LeaderWorkerSet", "x-k8s.io/llm");
}

#[test]
fn cloudnative_pg_waits_for_a_standby_that_runs_and_is_not_ready() {
    let mut dump = Dump::with_nodes(&["a", "b", "c"]);
    let cluster = foreign("postgresql.cnpg.io/v1", "Cluster", "pg");
    for (name, node) in [("p", "a"), ("q", "b"), ("r", "c")] {
        dump.add(pod(name).on(node).owned_by(&cluster));
    }
    dump.add(budget("p", 0));
    dump.edit("Pod", "r", readiness("False"));
    dump.row("p")
        .is(Blocked, Moves, Likely)
        .says(Reason::BudgetNeverOpens, "r (not Ready, on c)");
    dump.edit("Pod", "r", json!({"status": {"phase": "Pending"}}));
    dump.row("p").is(Waits, Moves, Likely);
}

#[test]
fn zalando_switches_over_only_on_a_cordon_and_within_a_maintenance_window() {
    let mut dump = Dump::with_nodes(&["a", "b"]);
    dump.run(stateful_set("pg", 2), &["a", "b"]);
    let labels = json!({"application": "spilo", "spilo-role": "master", "cluster-name": "pg"});
    dump.edit("Pod", "pg-0", json!({"metadata": {"labels": labels}}));
    dump.add(budget("pg", 0).spec(json!({"selector": {"matchLabels": labels}})));
    dump.add(object("acid.zalan.do/v1", "postgresql", "pg").namespace("default"));
    assert_eq!(dump.verdict(), Verdict::Safe);
    assert_unknown_without(&dump, "postgresql", "postgresqls.acid.zalan.do/pg");
    let tainting = ["a", "--drainer", "karpenter", "--trigger", "delete"];
    Row::of(&dump.forecasts(&tainting)[0], "pg-0").says(Reason::BudgetNeverOpens, "only taints");

    let windows = json!({"maintenanceWindows": ["01:00-02:00", "Sat:12:00-14:00"]});
    dump.edit("postgresql", "pg", json!({"spec": windows}));
    for (time, expected) in [
        ("2100-01-01T01:30:00Z", Verdict::Safe),
        ("2100-01-01T13:00:00Z", Verdict::Blocked),
        ("2100-01-02T13:00:00Z", Verdict::Safe),
    ] {
        assert_eq!(
            dump.forecasts(&["a", "--at", time])[0].verdict,
            expected,
            "{time}"
        );
    }
}

#[test]
fn a_budget_that_opens_by_a_surge_costs_no_outage_and_needs_room() {
    let mut dump = Dump::with_nodes(&["a", "b"]);
    dump.run(deployment("web", 1), &["a"]);
    dump.add(budget("web", 0).annotation("ownedBy", "EvictionAutoScaler"));
    dump.row("web-0").is(Waits, Moves, Likely);
    assert_eq!(dump.verdict(), Verdict::Safe);
    assert_eq!(dump.json(&["rehearse", "a", "b"])["verdict"], "Safe");
    dump.remove("Node", "b");
    dump.row("web-0")
        .is(Blocked, Stranded, Likely)
        .says(Reason::NoSuccessor, "cannot run");
}

#[test]
fn a_budget_that_its_operator_writes_is_not_offered_for_editing() {
    for (app, is_offered) in [("rook-ceph-mon", false), ("other", true)] {
        let mut dump = Dump::with_nodes(&["a", "b", "c"]);
        let labels = json!({"metadata": {"labels": {"role": "mon"}}});
        dump.run(stateful_set("mon", 2).pod_fields(labels), &["a", "b"]);
        dump.edit(
            "Pod",
            "mon-0",
            json!({"metadata": {"labels": {"app": app}}}),
        );
        let mut closed = budget("mon", 0);
        closed.0["spec"]["selector"]["matchLabels"] = json!({"role": "mon"});
        dump.add(closed);
        let text = dump.text(&["forecast", "a"]);
        assert_eq!(text.contains("patch"), is_offered, "{text}");
    }
}

#[test]
fn only_a_vaults_configuration_shows_that_it_stays_sealed() {
    let sealed = "storage \"raft\" {}\n  #seal \"gcpckms\" {\n/*\nseal \"transit\" {}\n*/";
    let automatic = "storage \"raft\" {}\nseal \"awskms\" { kms_key_id = \"hush\" }\n";
    let variable = |value| json!({"env": [{"name": "VAULT_SEAL_TYPE", "value": value}]});
    let unsealer = json!({"args": ["unseal", "hush"]});
    for (config, container, ready_at, of_drain, of_roll) in [
        (Some(sealed), json!({}), "00:05", "Disruptive", "Blocked"),
        (Some(automatic), json!({}), "20:00", "Safe", "Safe"),
        (Some(sealed), variable("hush"), "20:00", "Safe", "Safe"),
        (None, variable("shamir"), "00:05", "Disruptive", "Blocked"),
        (Some(sealed), unsealer, "20:00", "Safe", "Safe"),
        (None, json!({}), "20:00", "Unknown", "Unknown"),
        (None, json!({}), "00:05", "Safe", "Safe"),
    ] {
        let mut dump = Dump::with_nodes(&["a", "b", "c"]);
        let labels = json!({"app.kubernetes.io/name": "vault", "component": "server"});
        let set = stateful_set("vault", 3).pod_fields(json!({"metadata": {"labels": labels}}));
        dump.run(set, &["a", "b", "c"]);
        dump.add(budget("vault", 1));
        if let Some(config) = config {
            let map = object("v1", "ConfigMap", "settings").namespace("default");
            dump.add(map.with(json!({"data": {"server.hcl": config}})));
        }
        let time = format!("2026-01-01T00:{ready_at}Z");
        let mut container = container;
        container["name"] = json!("main");
        let fields = json!({
            "spec": {
                "containers": [container],
                "volumes": [{"name": "config", "configMap": {"name": "settings"}}],
            },
            "status": {
                "conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": time}],
                "containerStatuses": [{"state": {"running": {"startedAt": "2026-01-01T00:00:00Z"}}}],
            },
        });
        for name in ["vault-0", "vault-1", "vault-2"] {
            dump.edit("Pod", name, fields.clone());
        }
        let case = format!("{config:?} {fields}");
        assert_eq!(dump.json(&["forecast", "a"])["verdict"], of_drain, "{case}");
        assert_eq!(
            dump.json(&["rehearse", "a", "b", "c"])["verdict"],
            of_roll,
            "{case}"
        );
        if config.is_none() {
            dump.row("vault-0").is(Allowed, Moves, Likely);
        }
        let snapshot = dump.command(&["snapshot"]).stdout;
        assert!(
            !String::from_utf8_lossy(&snapshot).contains("hush"),
            "{case}"
        );
    }
}

#[test]
fn a_hotplug_pod_follows_its_machine() {
    let mut dump = Dump::of_incident("vm_cannot_migrate");
    let launcher = "virt-launcher-guest-x";
    dump.row(launcher)
        .says(Reason::EvictionDenied, "LiveMigratable");
    let conditions = json!([{"type": "LiveMigratable", "status": "True"}]);
    let status = json!({"status": {"conditions": conditions}});
    dump.edit("VirtualMachineInstance", "guest", status);
    let mut items = dump.items.iter();
    let owner = items
        .find(|item| item["metadata"]["name"] == launcher)
        .unwrap()
        .clone();
    let helper = pod("hp")
        .namespace("vms")
        .label("kubevirt.io", "hotplug-disk");
    dump.add(helper.on("a").owned_by(&owner));
    dump.row("hp").is(Waits, Stays, Likely);
    assert_eq!(dump.verdict(), Verdict::Safe);
}

#[test]
fn an_upgrade_job_leaves_itself_out_of_the_drain_that_it_runs() {
    let mut dump = Dump::with_nodes(&["a", "b"]);
    let labels = json!({"upgrade.cattle.io/controller": "it", "upgrade.cattle.io/node": "a"});
    dump.run(
        job("apply").pod_fields(json!({"metadata": {"labels": labels}})),
        &["a"],
    );
    assert_eq!(dump.row("apply-0").0.eviction, Allowed);
    dump.edit("Node", "a", json!({"spec": {"unschedulable": true}}));
    dump.row("apply-0").is(Skipped, Stays, Certain);
}
