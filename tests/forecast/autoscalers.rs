//! Karpenter and the cluster autoscaler: the recordings in `tests/autoscalers`, and changes to them
//! for the rules that have none.

use std::path::{Path, PathBuf};

use drainsight::api::{Confidence::*, DrainReportStatus, Eviction::*, Fate::*, Reason, Verdict};
use harness::objects::{ZONE, daemon_set, deployment, local_volume, node, object, pod};
use harness::recording::{Observed, recordings_in};
use harness::score::Score;
use serde_json::{Value, json};

use crate::dump::{Dump, Row};
use crate::rehearse::{each, rehearse, run_guarded};

/// Shortly after the recordings were made.
const AT: &str = "2026-12-30T03:05:00Z";
const CRITICAL: &str = "system-cluster-critical";

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/autoscalers")
}

/// A recording's cluster. Its pool or group and its namespace have the case's name.
struct Case {
    dump: Dump,
    name: String,
    node: String,
}

impl Case {
    fn new(folder: &str) -> Self {
        let path = root().join(folder);
        Self {
            dump: Dump::read(&path.join("cluster.json")),
            name: folder.replace('_', "-"),
            node: Observed::read(&path).nodes.remove(0),
        }
    }

    fn pool(mut self, spec: Value) -> Self {
        (self.dump).edit("NodePool", &self.name, json!({"spec": spec}));
        self
    }

    fn budgets(self, budgets: Value) -> Self {
        self.pool(json!({"disruption": {"budgets": budgets}}))
    }

    fn template(self, spec: Value) -> Self {
        self.pool(json!({"template": {"spec": spec}}))
    }

    fn claim(mut self, fields: Value) -> Self {
        self.dump.edit("NodeClaim", &self.node, fields);
        self
    }

    fn status(mut self, groups: Value) -> Self {
        let status = json!({"autoscalerStatus": "Running", "nodeGroups": groups});
        let data = json!({"data": {"status": status.to_string()}});
        (self.dump).edit("ConfigMap", "cluster-autoscaler-status", data);
        self
    }

    fn forecast(&self, words: &str) -> DrainReportStatus {
        let words = format!("{} --at {AT} {words}", self.node);
        let mut forecasts = self
            .dump
            .forecasts(&Vec::from_iter(words.split_whitespace()));
        forecasts.remove(0)
    }

    fn web(&self, words: &str) -> Row {
        let status = self.forecast(words);
        let web = status.pods.iter().find(|it| it.name.starts_with("web-"));
        Row::of(&status, &web.unwrap().name)
    }

    /// What keeps the drainer from the node itself.
    fn refusal(&self, words: &str) -> Option<(Reason, String)> {
        let status = self.forecast(words);
        let finding = status.findings.into_iter().next();
        let finding = finding.filter(|_| status.verdict == Verdict::Blocked)?;
        Some((finding.reason, finding.message))
    }

    #[track_caller]
    fn assert_refused(&self, words: &str, reason: Reason, says: &str) {
        let refusal = self.refusal(words);
        let is_right = |(own, message): &(Reason, String)| *own == reason && message.contains(says);
        assert!(refusal.as_ref().is_some_and(is_right), "{refusal:?}");
    }
}

fn group(name: &str, [least, size, most]: [u32; 3]) -> Value {
    json!({"name": name, "health": {
        "status": "Healthy", "minSize": least, "cloudProviderTarget": size, "maxSize": most,
        "nodeCounts": {"registered": {"total": size}},
    }})
}

#[test]
fn rehearsals_agree_with_the_real_programs() {
    let mut total = Score::default();
    for folder in recordings_in(&root()) {
        let observed = Observed::read(&folder);
        let answer = Dump::read(&folder.join("cluster.json")).json(&observed.arguments());
        let score = Score::of(&observed, &answer);
        assert!(
            score.keeps_promises() && score.misses.is_empty(),
            "{folder:?}: {score:#?}"
        );
        total.add(score);
    }
    assert!(
        total.answers >= 150 && total.hedged * 4 <= total.answers,
        "{total:#?}"
    );
}

#[test]
fn nodes_says_why_each_node_stays() {
    for (folder, reason) in [
        ("consolidate_never", "ConsolidationOff"),
        ("consolidate_not_empty", "ConsolidationOff"),
        ("consolidate_not_its_node", "NodeNotManaged"),
        ("consolidate_prefers_apart", "NothingCheaper"),
        ("consolidate_grace_and_budget", "BudgetNeverOpens"),
        ("down_busy", "NodeUtilized"),
        ("down_min_size", "GroupAtMinimum"),
        ("down_bare_pod", "UnreplicatedPod"),
        ("down_no_place", "NoRoom"),
    ] {
        let case = Case::new(folder);
        let drainer = match folder.starts_with("down") {
            true => "cluster-autoscaler",
            false => "karpenter",
        };
        let words = ["nodes", &case.node, "--drainer", drainer, "--at", AT];
        assert_eq!(
            case.dump.json(&words)["nodes"][0]["reason"],
            reason,
            "{folder}"
        );
    }
}

#[test]
fn the_least_of_the_active_budgets_for_the_reason_counts() {
    let closed =
        |schedule, duration| json!({"nodes": "0", "schedule": schedule, "duration": duration});
    for (budgets, says) in [
        (json!([{"nodes": "0", "reasons": ["Empty"]}]), None),
        (json!([{"nodes": "1%"}]), None),
        (json!([]), None),
        (
            json!([{"nodes": "5"}, {"nodes": "0%", "reasons": ["Drifted"]}]),
            Some("allows 0 nodes."),
        ),
        (json!([closed("@daily", "3h")]), None),
        (
            json!([closed("@daily", "3h20m")]),
            Some("opens at 2026-12-30 03:20 UTC"),
        ),
        (
            json!([closed("0 9 * * mon-fri", "20h")]),
            Some("opens at 2026-12-30 05:00 UTC"),
        ),
        (json!([closed("0 0 * * sat", "48h")]), None),
        (
            json!([closed("0 2 * * *", "2h"), closed("30 3 * * ?", "2h")]),
            Some("opens at 2026-12-30 05:30 UTC"),
        ),
    ] {
        let case = Case::new("drift_needs_new_node").budgets(budgets.clone());
        match says {
            Some(says) => case.assert_refused("--trigger drift", Reason::NodePoolBudget, says),
            None => assert_eq!(
                case.forecast("--trigger drift").verdict,
                Verdict::Safe,
                "{budgets}"
            ),
        }
    }
    let always = Case::new("drift_needs_new_node").budgets(json!([closed("@hourly", "2h")]));
    let (_, message) = always.refusal("--trigger drift").unwrap();
    assert!(!message.contains("opens"), "{message}");
}

#[test]
fn a_node_that_is_not_ready_uses_the_budget_up() {
    let mut case = Case::new("drift_whole_pool");
    let conditions = json!({"status": {"conditions": [{"type": "Ready", "status": "False"}]}});
    case.dump.edit("Node", "drift-whole-pool-c", conditions);
    case.assert_refused(
        "--trigger drift",
        Reason::NodePoolBudget,
        "used up by 1 node",
    );
}

#[test]
fn a_roll_goes_at_the_budgets_pace_and_waits_for_its_window() {
    let width = |nodes| {
        let case = Case::new("drift_whole_pool").budgets(json!([{"nodes": nodes}]));
        let roll = rehearse(&case.dump, "--trigger drift");
        json!([
            roll["pools"][0]["maxSurge"],
            roll["steps"].as_array().unwrap().len()
        ])
    };
    assert_eq!([width("10%"), width("50%")], [json!([1, 3]), json!([2, 2])]);

    // The first node takes at least 5 min, and the window has closed by then.
    let night = json!({"nodes": "0", "schedule": "10 3 * * *", "duration": "6h"});
    let case = Case::new("drift_whole_pool").budgets(json!([{"nodes": "1"}, night]));
    let roll = rehearse(
        &case.dump,
        &format!("--trigger drift --at {AT} --node-time 5m"),
    );
    assert_eq!(roll["stopsAt"], roll["steps"][1]["nodes"][0], "{roll:#}");
    assert_eq!(roll["steps"][0]["startsAt"]["earliest"], AT);
    let after_stop = roll["afterStop"].as_str().unwrap();
    assert!(
        after_stop.contains("before 2026-12-30 09:10 UTC"),
        "{after_stop}"
    );
    let resumed = &roll["afterFixes"]["steps"][0];
    assert_eq!(resumed["startsAt"]["earliest"], "2026-12-30T09:10:00Z");
    assert!(roll["afterFixes"]["seconds"]["least"].as_i64() > Some(6 * 3600));
}

#[test]
fn consolidation_waits_until_the_node_has_been_quiet() {
    let slow = json!({"disruption": {"consolidateAfter": "2h"}});
    let event = json!({"status": {"lastPodEventTime": "2026-12-30T02:00:00Z"}});
    let case = Case::new("consolidate_empty").pool(slow).claim(event);
    case.assert_refused(
        "--trigger consolidation",
        Reason::ConsolidationOff,
        "04:00 UTC",
    );
}

#[test]
fn what_hangs_on_a_price_or_a_size_is_likely_and_not_safe() {
    for (folder, trigger) in [
        ("consolidate_to_cheaper", "consolidation"),
        ("consolidate_nothing_cheaper", "consolidation"),
        ("drift_size_shrunk", "drift"),
        ("drift_static_shrunk", "drift"),
    ] {
        let roll = rehearse(
            &Case::new(folder).dump,
            &format!("--trigger {trigger} --at {AT}"),
        );
        assert!(
            roll["confidence"] == "Likely" && roll["verdict"] != "Safe",
            "{roll:#}"
        );
    }
    let smaller =
        json!({"key": "karpenter.kwok.sh/instance-cpu", "operator": "Lte", "values": ["2"]});
    let case = Case::new("drift_needs_new_node").template(json!({"requirements": [smaller]}));
    assert_eq!(case.forecast("--trigger drift").verdict, Verdict::Unknown);
    let row = case.web("--trigger drift").is(Allowed, Moves, Likely);
    row.says(Reason::InstanceTypeGuessed, "about 1.95 CPUs");
}

#[test]
fn a_new_node_comes_from_todays_template() {
    let same = Case::new("drift_needs_new_node");
    same.web("--trigger drift").is(Allowed, Moves, Certain);

    let taints = json!({"taints": [{"key": "gpu", "effect": "NoSchedule"}]});
    let row = Case::new("drift_needs_new_node")
        .template(taints)
        .web("--trigger drift");
    (row.is(Blocked, Stranded, Certain)).says(Reason::NoRoom, "sets taint gpu:NoSchedule");

    let elsewhere = json!([{"key": ZONE, "operator": "In", "values": ["zone-c"]}]);
    let mut moved = Case::new("drift_needs_new_node").template(json!({"requirements": elsewhere}));
    moved.web("--trigger drift").is(Allowed, Moves, Certain);
    let zonal = deployment("db", 1).pod_spec(json!({"nodeSelector": {ZONE: "zone-a"}}));
    moved.dump.run(zonal, &[&moved.node]);
    Row::of(&moved.forecast("--trigger drift"), "db-0").says(Reason::NoRoom, ZONE);
}

#[test]
fn a_pod_that_nothing_replaces_needs_a_place_too() {
    let mut case = Case::new("drift_needs_new_node");
    case.dump
        .add(pod("debug").only_on(&case.node).on(&case.node));
    let row = Row::of(&case.forecast("--trigger drift"), "debug");
    row.is(Blocked, Lost, Certain)
        .says(Reason::NoRoom, "hostname");
}

#[test]
fn limits_count_the_nodes_that_a_roll_adds_and_deletes() {
    let case = Case::new("drift_whole_pool").pool(json!({"limits": {"cpu": "12"}}));
    let roll = rehearse(&case.dump, "--trigger drift");
    assert_eq!(
        json!([roll["stopsAt"], roll["verdict"]]),
        json!([null, "Safe"]),
        "{roll:#}"
    );

    let full = Case::new("drift_static_pool").pool(json!({"limits": {"nodes": "1"}}));
    full.assert_refused(
        "--trigger drift",
        Reason::NodePoolLimit,
        "no more nodes than",
    );
    let fixed =
        Case::new("drift_static_pool").pool(json!({"disruption": {"consolidateAfter": "0s"}}));
    fixed.assert_refused(
        "--trigger consolidation",
        Reason::ConsolidationOff,
        "is static",
    );
}

#[test]
fn only_the_claims_own_grace_period_forces_pods_out() {
    let of_pool =
        Case::new("drift_closed_budget").template(json!({"terminationGracePeriod": "1h"}));
    assert_eq!(
        of_pool.forecast("--trigger drift").verdict,
        Verdict::Blocked
    );

    let grace = json!({"spec": {"terminationGracePeriod": "1h30s"}});
    let of_claim = Case::new("drift_closed_budget").claim(grace);
    for trigger in ["drift", "delete"] {
        let row = of_claim.web(&format!("--trigger {trigger}"));
        row.says(Reason::DrainerForces, "at 2026-12-30 04:05 UTC");
    }

    let deleted = of_claim.claim(json!({"metadata": {
        "deletionTimestamp": "2026-12-30T03:00:00Z",
        "annotations": {"karpenter.sh/nodeclaim-termination-timestamp": "2026-12-30T03:20:30Z"},
    }}));
    let row = deleted.web("--drainer karpenter");
    row.says(Reason::DrainerForces, "at 2026-12-30 03:20 UTC");
}

#[test]
fn an_unready_pod_under_always_allow_passes_karpenter() {
    let mut case = Case::new("drift_unready_budget_met");
    let lenient = json!({"spec": {"unhealthyPodEvictionPolicy": "AlwaysAllow"}});
    case.dump.edit("PodDisruptionBudget", "web", lenient);
    assert!(!case.web("--trigger drift").has(Reason::DrainerRefuses));
}

#[test]
fn karpenter_evicts_the_daemon_sets_that_do_not_tolerate_its_taint() {
    let mut case = Case::new("drift_needs_new_node");
    let tolerant = json!({"tolerations": [{"operator": "Exists"}]});
    case.dump.run(daemon_set("logs"), &[&case.node]);
    case.dump
        .run(daemon_set("cni").pod_spec(tolerant), &[&case.node]);
    let status = case.forecast("--trigger drift");
    Row::of(&status, "logs-0").is(Allowed, Stays, Certain);
    Row::of(&status, "cni-0").is(Skipped, Stays, Certain);
    assert_eq!(status.verdict, Verdict::Safe);
}

#[test]
fn nodes_lists_expiries_in_order_and_drains_those_of_one_age_together() {
    let mut case = Case::new("expiry_together");
    let expiries = |dump: &Dump| {
        let nodes = &dump.json(&["nodes", "--trigger", "expiry"])["nodes"];
        json!([each(nodes, "name"), each(nodes, "verdict")])
    };
    let (a, b) = ("expiry-together-a", "expiry-together-b");
    assert_eq!(
        expiries(&case.dump),
        json!([[a, b], ["Disruptive", "Disruptive"]])
    );

    case = case.claim(json!({"spec": {"expireAfter": "48h"}}));
    assert_eq!(expiries(&case.dump), json!([[b, a], ["Safe", "Safe"]]));
    assert!((case.dump.text(&["nodes", "--trigger", "expiry"])).contains("2027-01-01 02:4"));
    case.assert_refused("--trigger expiry", Reason::NotExpired, "until 2027-01-01");

    let bound = json!({
        "spec": {"claimRef": {"namespace": "default", "name": "data"}},
        "status": {"phase": "Bound"},
    });
    let [volume, claim] = local_volume("data", "default", a);
    case.dump.add(volume.with(bound));
    case.dump.add(claim);
    assert_eq!(expiries(&case.dump), json!([[b, a], ["Safe", "Lossy"]]));
}

#[test]
fn settings_that_are_missing_or_malformed_are_gaps() {
    let mut without_pool = Case::new("drift_needs_new_node");
    without_pool.dump.remove("NodePool", &without_pool.name);
    let mut without_claim = Case::new("drift_needs_new_node");
    without_claim.dump.remove("NodeClaim", &without_claim.node);
    let mut without_status = Case::new("down_plain");
    without_status
        .dump
        .remove("ConfigMap", "cluster-autoscaler-status");
    let drift = || Case::new("drift_needs_new_node");
    let bad_cron = json!([{"nodes": "0", "schedule": "at night", "duration": "1h"}]);
    let later_policy =
        json!({"disruption": {"consolidationPolicy": "Later", "consolidateAfter": "0s"}});
    let unmatched = Case::new("down_plain").status(json!([group("asg-1", [0, 1, 5])]));
    for (case, words, kind) in [
        (without_pool, "--trigger drift", "NodePool"),
        (without_claim, "--trigger drift", "NodeClaim"),
        (drift().budgets(bad_cron), "--trigger drift", "NodePool"),
        (
            drift().budgets(json!([{"nodes": "some"}])),
            "--trigger drift",
            "NodePool",
        ),
        (
            drift().pool(later_policy),
            "--trigger consolidation",
            "NodePool",
        ),
        (
            drift().claim(json!({"spec": {"terminationGracePeriod": "soon"}})),
            "--trigger drift",
            "NodeClaim",
        ),
        (without_status, "--drainer cluster-autoscaler", "ConfigMap"),
        (unmatched, "--drainer cluster-autoscaler", "ConfigMap"),
    ] {
        let status = case.forecast(words);
        let mut gaps = status.gaps.iter().filter(|gap| gap.affects_verdict);
        assert!(
            gaps.any(|gap| gap.kind == kind) && status.verdict != Verdict::Safe,
            "{status:#?}"
        );
    }
}

#[test]
fn a_node_is_matched_to_its_group_as_each_cloud_names_them() {
    for (key, pool, name) in [
        ("eks.amazonaws.com/nodegroup", "web", "eks-web-1ac3"),
        (
            "kubernetes.azure.com/agentpool",
            "web",
            "aks-web-20417-vmss",
        ),
        (
            "cloud.google.com/gke-nodepool",
            "web",
            "https://example.com/instanceGroups/down-plain-grp",
        ),
    ] {
        let others = group("eks-web-arm-77b0-long-name", [0, 1, 5]);
        let mut case = Case::new("down_plain").status(json!([others, group(name, [1, 1, 5])]));
        case.dump.edit(
            "Node",
            &case.node,
            json!({"metadata": {"labels": {key: pool}}}),
        );
        case.assert_refused("--drainer cluster-autoscaler", Reason::GroupAtMinimum, name);
    }
    let mut outside = Case::new("down_min_size");
    outside.node = "down-min-size-b".to_owned();
    outside.assert_refused(
        "--drainer cluster-autoscaler",
        Reason::NodeNotManaged,
        "no node group",
    );
}

#[test]
fn the_autoscaler_stops_shrinking_at_the_groups_minimum() {
    let mut case = Case::new("down_plain").status(json!([group("down-plain", [1, 2, 5])]));
    let twin = node("twin").annotation("cluster-autoscaler.kwok.nodegroup/name", "down-plain");
    case.dump.add(twin);
    let roll = rehearse(&case.dump, "twin down-plain-a --drainer cluster-autoscaler");
    assert_eq!(
        json!([roll["stopsAt"], roll["problems"][0]["reason"]]),
        json!(["down-plain-a", "GroupAtMinimum"])
    );
    let text = case
        .dump
        .text(&["nodes", "--drainer", "cluster-autoscaler"]);
    assert!(text.contains("flags cannot be seen"), "{text}");
}

#[test]
fn after_kubectl_drain_the_autoscaler_adds_a_node_unless_it_cannot() {
    let with_group = |group: Value| {
        Case {
            dump: Dump::of_incident("autoscaler_adds_a_node"),
            name: String::new(),
            node: "drain-scales-up-a".to_owned(),
        }
        .status(json!([group]))
    };
    let growing = with_group(group("drain-scales-up", [2, 2, 5]));
    (growing.web("").is(Allowed, Moves, Likely)).says(Reason::WaitsForNewNode, "node group");
    assert_eq!(
        growing.forecast("").findings[0].reason,
        Reason::NodeRemovedAfterwards
    );

    let full = Dump::of_incident("autoscaler_is_at_its_maximum");
    let text = full.text(&["forecast", "drain-at-max-a"]);
    assert!(
        text.contains("Disruptive") && text.contains("maximum size of 2"),
        "{text}"
    );

    let mut failing = group("drain-scales-up", [2, 2, 5]);
    failing["scaleUp"] = json!({"status": "Backoff"});
    let row = with_group(failing).web("").is(Allowed, Stranded, Certain);
    row.says(Reason::InsufficientResources, "backing off");
}

#[test]
fn a_pod_preempts_before_an_autoscaler_can_add_a_node() {
    let mut dump = Dump::of_incident("autoscaler_adds_a_node");
    let class = object("scheduling.k8s.io/v1", "PriorityClass", "high");
    dump.add(class.with(json!({"value": 1000})));
    let urgent = json!({"priorityClassName": "high"});
    dump.run(
        deployment("api", 1).cpu("2").pod_spec(urgent),
        &["drain-scales-up-a"],
    );
    let status = dump.forecasts(&["drain-scales-up-a"]).remove(0);
    assert!(
        Row::of(&status, "api-0").has(Reason::PreemptsPods),
        "{status:#?}"
    );
}

#[test]
fn a_local_volume_is_at_risk_where_karpenter_deletes_the_drained_node() {
    let kept = Case::new("drift_local_volume");
    let is_at_risk = |case: &Case| {
        let findings = case.forecast("").findings;
        (findings.iter()).any(|it| it.may_lead_to == Some(Reason::VolumeLost))
    };
    assert!(!is_at_risk(&kept));
    let mut emptied = kept.pool(json!({"disruption": {"consolidateAfter": "1m"}}));
    assert!(is_at_risk(&emptied));
    let mark = json!({"metadata": {"annotations": {"karpenter.sh/do-not-disrupt": "true"}}});
    emptied.dump.edit("Node", &emptied.node, mark);
    assert!(!is_at_risk(&emptied));
}

#[test]
fn local_data_on_karpenters_node_needs_its_node_pool() {
    let mut case = Case::new("drift_local_volume");
    let is_complete = |case: &Case| case.dump.json(&["forecast", &case.node])["complete"] == true;
    assert!(is_complete(&case));
    case.dump.remove("NodePool", &case.name);
    assert!(!is_complete(&case));
}

#[test]
fn nodes_asks_about_the_drift_that_a_claim_shows() {
    let case = Case::new("drift_local_volume");
    let verdict = |words: &[&str]| {
        let words = [&["nodes", &case.node, "--drainer", "karpenter"], words].concat();
        case.dump.json(&words)["verdict"].take()
    };
    assert_eq!(verdict(&[]), "Lossy");
    assert_eq!(verdict(&["--trigger", "consolidation"]), "Blocked");
}

#[test]
fn a_status_from_before_the_autoscalers_first_pass_is_a_gap() {
    let mut case = Case::new("down_plain");
    let status = json!({"data": {"status": "autoscalerStatus: Initializing"}});
    (case.dump).edit("ConfigMap", "cluster-autoscaler-status", status);
    let answer = (case.dump).json(&["forecast", &case.node, "--drainer", "cluster-autoscaler"]);
    assert_eq!(answer["complete"], false);
    assert_eq!(answer["verdict"], "Unknown");
}

#[test]
fn check_asks_about_workloads_whatever_keeps_a_node() {
    let case = Case::new("drift_budget_zero");
    let answer = case.dump.json(&["check", "--drainer", "karpenter"]);
    let reasons = each(&answer["problems"], "reason");
    assert!(
        !reasons
            .as_array()
            .unwrap()
            .contains(&json!("NodePoolBudget")),
        "{answer:#}"
    );
    assert_eq!(answer["complete"], true);
}

#[test]
fn a_critical_pod_is_not_evicted_behind_one_that_never_leaves() {
    let mut case = Case::new("delete_closed_budget");
    let critical = deployment("dns", 1).pod_spec(json!({"priorityClassName": CRITICAL}));
    case.dump.run(critical, &[&case.node]);
    let status = case.forecast("--trigger delete");
    assert!(Row::of(&status, "dns-0").has(Reason::EvictedLast));
    let roll = rehearse(&case.dump, "--trigger delete");
    let mut workloads = roll["workloads"].as_array().unwrap().iter();
    assert_eq!(
        workloads.find(|it| it["name"] == "dns").unwrap()["outage"],
        false
    );
}

#[test]
fn pods_whose_grace_period_outlasts_the_nodes_are_deleted_together() {
    let grace = json!({"spec": {"terminationGracePeriod": "1m"}});
    let mut case = Case::new("drift_needs_new_node").claim(grace);
    let node = case.node.as_str();
    run_guarded(
        &mut case.dump,
        deployment("slow", 2).grace_period(90),
        &[node, node],
        1,
    );
    let row = Row::of(&case.forecast("--trigger drift"), "slow-0");
    assert!(row.has(Reason::NoReadyReplica));
    row.says(Reason::ProtectionBypassed, "deleted at once");
}

#[test]
fn a_timer_that_is_about_to_run_out_keeps_nobody_away() {
    let ending = json!([{"nodes": "0", "schedule": "@daily", "duration": "3h7m"}]);
    let case = Case::new("drift_needs_new_node").budgets(ending);
    assert_eq!(case.refusal("--trigger drift"), None);

    let marked = Case::new("drift_opt_out_for_hours");
    let text = |at| {
        marked
            .dump
            .text(&["rehearse", "--trigger", "drift", "--at", at])
    };
    assert!(
        text(AT).contains("=4h until 2026-12-30 06:4"),
        "{}",
        text(AT)
    );
    assert!(!text("2026-12-30T06:42:00Z").contains("PodOptedOut"));
}

#[test]
fn a_label_that_the_new_node_will_lack_keeps_karpenter_away() {
    let require = |key: &str, value: &str| json!({"requirements": [{"key": key, "operator": "In", "values": [value]}]});
    for (key, value, template) in [
        ("topology.example.com/rack", "r1", json!({})),
        ("kubernetes.io/role", "db", json!({})),
        (
            "topology.k8s.aws/zone-id",
            "use1-az1",
            require(ZONE, "zone-b"),
        ),
        (
            "node.kubernetes.io/instance-type",
            "medium-amd64",
            require("kubernetes.io/arch", "arm64"),
        ),
    ] {
        let mut case = Case::new("drift_needs_new_node").template(template);
        case.dump.edit(
            "Node",
            &case.node,
            json!({"metadata": {"labels": {key: value}}}),
        );
        let picky = deployment("db", 1).pod_spec(json!({"nodeSelector": {key: value}}));
        case.dump.run(picky, &[&case.node]);
        Row::of(&case.forecast("--trigger drift"), "db-0").says(Reason::NoRoom, "makes no node");
    }
}

#[test]
fn karpenter_adds_no_node_for_a_pending_pod_that_names_hosts() {
    let mut case = Case::new("delete_node");
    let term = json!({"matchExpressions": [
        {"key": "kubernetes.io/hostname", "operator": "NotIn", "values": ["elsewhere"]},
    ]});
    let affinity = json!({"affinity": {"nodeAffinity": {
        "requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]},
    }}});
    case.dump.run(
        deployment("db", 1).cpu("3").pod_spec(affinity),
        &[&case.node],
    );
    let row = Row::of(&case.forecast("--trigger delete"), "db-0");
    row.says(Reason::InsufficientResources, "names hosts");
}

#[test]
fn an_empty_node_is_consolidated_in_spite_of_a_stuck_one() {
    let mut case = Case::new("drift_behind_stuck_node");
    case = case.pool(json!({"disruption": {"consolidateAfter": "0s"}}));
    case.assert_refused(
        "--trigger consolidation",
        Reason::OtherNodeStuck,
        "being deleted",
    );
    let web = case.forecast("").pods.remove(0);
    case.dump.remove("Pod", &web.name);
    assert_eq!(case.refusal("--trigger consolidation"), None);
}

#[test]
fn where_the_autoscalers_releases_differ_the_answer_is_not_safe() {
    let spread = json!({"topologySpreadConstraints": [{
        "maxSkew": 1, "topologyKey": "kubernetes.io/hostname", "whenUnsatisfiable": "DoNotSchedule",
        "labelSelector": {"matchLabels": {"app": "api"}},
    }]});
    for api in [
        deployment("api", 2).cpu("1"),
        deployment("api", 2).pod_spec(spread),
    ] {
        let mut case = Case::new("down_plain");
        case.dump.run(api, &["down-plain-a", "down-plain-b"]);
        let roll = rehearse(&case.dump, "down-plain-a --drainer cluster-autoscaler");
        assert!(
            roll["stopsAt"].is_null()
                && roll["confidence"] == "Likely"
                && roll["verdict"] != "Safe",
            "{roll:#}"
        );
    }
}

#[test]
fn the_autoscaler_keeps_a_pod_whose_controller_is_gone() {
    let mut case = Case::new("down_plain");
    case.dump.run(deployment("old", 1), &[&case.node]);
    case.dump.remove("ReplicaSet", "old-set");
    let row = Row::of(&case.forecast("--drainer cluster-autoscaler"), "old-0");
    row.says(Reason::UnreplicatedPod, "no longer exists");
}
