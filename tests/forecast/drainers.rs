//! What each drainer does that kubectl does not, and drainers from a rules file.

use drainsight::api::{Confidence::*, DrainReportStatus, Eviction::*, Fate::*, Reason, Verdict};
use harness::objects::{
    Object, budget, daemon_set, deployment, local_volume, node, pod, stateful_set,
};
use serde_json::{Value, json};

use crate::dump::{Dump, Row};

const DO_NOT_DISRUPT: &str = "karpenter.sh/do-not-disrupt";
const SAFE_TO_EVICT: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict";

fn by(dump: &Dump, drainer: &str) -> DrainReportStatus {
    dump.forecasts(&["a", "--drainer", drainer]).remove(0)
}

/// `web`, with a pod on each of `a` and `b`.
fn with_web(change: impl FnOnce(Object) -> Object) -> Dump {
    let mut dump = Dump::with_nodes(&["a", "b"]);
    dump.run(change(deployment("web", 2)), &["a", "b"]);
    dump
}

fn marked(key: &str, value: &str) -> impl FnOnce(Object) -> Object {
    let fields = json!({"metadata": {"annotations": {key: value}}});
    |workload| workload.pod_fields(fields)
}

fn add_budget(dump: &mut Dump, replicas: u32, allowed: u32) {
    dump.add(budget("web", allowed).with(json!({"status": {
        "expectedPods": replicas, "currentHealthy": replicas,
        "desiredHealthy": replicas - allowed, "disruptionsAllowed": allowed,
    }})));
}

fn taint(dump: &mut Dump, key: &str) {
    let taints = json!([{"key": key, "effect": "NoSchedule"}]);
    dump.edit("Node", "a", json!({"spec": {"taints": taints}}));
}

#[test]
fn a_closed_budget_blocks_some_drainers_and_is_forced_by_others() {
    let mut dump = with_web(|web| web);
    add_budget(&mut dump, 2, 0);
    for (drainers, eviction, reason, words) in [
        (
            "kubectl kured openshift cluster-api",
            Blocked,
            Reason::BudgetNeverOpens,
            "web",
        ),
        (
            "karpenter cluster-autoscaler",
            Blocked,
            Reason::DrainerRefuses,
            "does not start",
        ),
        (
            "ansible",
            Blocked,
            Reason::DrainerGivesUp,
            "at the first refusal",
        ),
        ("eks", Blocked, Reason::DrainerGivesUp, "after 15 min"),
        ("aks", Blocked, Reason::DrainerGivesUp, "after 30 min"),
        ("gke", Forced, Reason::DrainerForces, "after 1 h"),
        ("talos-node", Forced, Reason::DrainerForces, "after 5 min"),
        ("talos", Blocked, Reason::DrainerGivesUp, "after 5 min"),
        ("kops", Blocked, Reason::DrainerGivesUp, "after 15 min"),
        ("kubespray", Blocked, Reason::DrainerGivesUp, "after 24 min"),
        ("gardener", Forced, Reason::DrainerForces, "after 2 h"),
        ("gke-spot", Forced, Reason::DrainerForces, "after 30 s"),
        ("spot", Forced, Reason::DrainerForces, "after 2 min"),
    ] {
        for drainer in drainers.split(' ') {
            let status = by(&dump, drainer);
            let verdict = match eviction {
                Forced => Verdict::Disruptive,
                _ => Verdict::Blocked,
            };
            assert_eq!(
                (status.drainer.as_deref(), status.verdict),
                (Some(drainer), verdict)
            );
            Row::of(&status, "web-0")
                .is(eviction, Moves, Certain)
                .says(reason, words);
        }
    }
}

#[test]
fn an_ordinary_workload_is_safe_under_every_drainer() {
    let mut dump = with_web(|web| web);
    add_budget(&mut dump, 2, 1);
    dump.run(daemon_set("logs"), &["a", "b"]);
    let all = "kubectl ansible kubespray kured talos talos-node openshift rancher cluster-api kops \
               gardener gke gke-spot eks aks spot auto";
    for drainer in all.split(' ') {
        let status = by(&dump, drainer);
        assert_eq!(status.verdict, Verdict::Safe, "{status:#?}");
        Row::of(&status, "web-0").is(Allowed, Moves, Certain);
    }
}

#[test]
fn an_opt_out_binds_only_its_own_drainer() {
    for (key, value, own, other) in [
        (DO_NOT_DISRUPT, "true", "karpenter", "cluster-autoscaler"),
        (SAFE_TO_EVICT, "false", "cluster-autoscaler", "karpenter"),
    ] {
        let dump = with_web(marked(key, value));
        Row::of(&by(&dump, own), "web-0")
            .is(Blocked, Moves, Certain)
            .says(Reason::PodOptedOut, key);
        Row::of(&by(&dump, other), "web-0")
            .is(Allowed, Moves, Certain)
            .says(Reason::ProtectionIgnored, key);
    }
}

#[test]
fn nodes_says_why_an_autoscaler_never_removes_each() {
    let mut dump = Dump::with_nodes(&["bare", "free", "held", "scratch", "waived"]);
    let opt_outs = node("opted-out").annotation(DO_NOT_DISRUPT, "true");
    dump.add(opt_outs.annotation(
        "cluster-autoscaler.kubernetes.io/scale-down-disabled",
        "true",
    ));
    dump.add(pod("debug").on("bare"));
    dump.run(
        deployment("cache", 2).empty_dir("/cache"),
        &["scratch", "bare"],
    );
    let waived = marked(SAFE_TO_EVICT, "true")(deployment("waived", 2).empty_dir("/cache"));
    dump.run(waived, &["waived", "bare"]);
    dump.run(
        marked(DO_NOT_DISRUPT, "true")(daemon_set("backup")),
        &["held"],
    );
    let blocked = |drainer| {
        let answer = dump.json(&["nodes", "--drainer", drainer]);
        let nodes = answer["nodes"].as_array().unwrap().iter();
        let nodes = nodes.filter(|node| node["verdict"] == "Blocked" || node["verdict"] == "Lossy");
        Value::from_iter(nodes.map(|node| (node["name"].as_str().unwrap(), node["reason"].clone())))
    };
    assert_eq!(
        blocked("karpenter"),
        json!({"bare": "BarePod", "held": "PodOptedOut", "opted-out": "NodeOptedOut"})
    );
    assert_eq!(
        blocked("cluster-autoscaler"),
        json!({"bare": "UnreplicatedPod", "opted-out": "NodeOptedOut", "scratch": "LocalStorage"})
    );
}

#[test]
fn a_drainer_whose_taint_is_on_the_node_is_past_refusing() {
    let mut dump = with_web(marked(SAFE_TO_EVICT, "false"));
    taint(&mut dump, "ToBeDeletedByClusterAutoscaler");
    let status = dump.forecast();
    assert_eq!(status.drainer.as_deref(), Some("cluster-autoscaler"));
    Row::of(&status, "web-0").is(Allowed, Moves, Certain);

    let mut dump = with_web(marked(DO_NOT_DISRUPT, "true"));
    taint(&mut dump, "karpenter.sh/disrupted");
    dump.row("web-0")
        .is(Blocked, Moves, Certain)
        .says(Reason::PodOptedOut, "waits for it to end");
}

#[test]
fn a_replacement_waits_for_a_new_node_only_if_one_is_added_and_would_fit() {
    let dump = with_web(|web| web.cpu("3"));
    dump.row("web-0").is(Allowed, Stranded, Certain);
    Row::of(&by(&dump, "cluster-autoscaler"), "web-0").says(Reason::NoRoom, "does not start");
    for drainer in ["karpenter", "gke", "eks", "aks", "cluster-api"] {
        Row::of(&by(&dump, drainer), "web-0")
            .is(Allowed, Moves, Likely)
            .says(Reason::WaitsForNewNode, "like a");
    }
    let pinned = with_web(|web| web.only_on("a"));
    assert_eq!(Row::of(&by(&pinned, "gke"), "web-0").0.fate, Stranded);
}

#[test]
fn a_local_volume_is_lost_with_a_node_that_does_not_come_back() {
    let mut dump = Dump::with_nodes(&["a", "b"]);
    let [volume, claim] = local_volume("data", "default", "a");
    let bound = json!({"status": {"phase": "Bound"}});
    let claim_ref = json!({"claimRef": {"namespace": "default", "name": "data"}});
    dump.add(volume.spec(claim_ref).with(bound.clone()));
    dump.add(
        claim
            .annotation("pv.kubernetes.io/bind-completed", "yes")
            .with(bound),
    );
    let idle = by(&dump, "gke");
    assert_eq!(
        (idle.verdict, idle.findings[0].reason),
        (Verdict::Lossy, Reason::VolumeLost)
    );

    dump.run(stateful_set("db", 1).claim("data"), &["a"]);
    assert_eq!(by(&dump, "kured").verdict, Verdict::Disruptive);
    for (drainer, verb) in [("gke", "deletes"), ("aks", "reimages")] {
        let status = by(&dump, drainer);
        assert_eq!(status.verdict, Verdict::Lossy);
        Row::of(&status, "db-0").says(Reason::VolumeLost, verb);
    }
}

#[test]
fn a_long_grace_period_is_cut_or_outlasts_the_drainer() {
    let dump = with_web(|web| web.grace_period(7200));
    Row::of(&by(&dump, "gke"), "web-0").says(Reason::GraceCut, "after 1 h");
    let status = by(&dump, "aks");
    assert_eq!(status.verdict, Verdict::Unknown);
    Row::of(&status, "web-0").says(Reason::DrainerTimeout, "after 30 min");
}

#[test]
fn a_pod_that_the_drainer_skips_goes_down_with_the_node() {
    let mut dump = Dump::with_nodes(&["a", "b"]);
    let tolerant = json!({"tolerations": [{"operator": "Exists"}]});
    dump.run(deployment("web", 1).pod_spec(tolerant), &["a"]);
    let status = by(&dump, "karpenter");
    assert_eq!(status.verdict, Verdict::Disruptive);
    Row::of(&status, "web-0")
        .says(Reason::DrainerSkips, "tolerates")
        .says(Reason::NoReadyReplica, "web");
}

#[test]
fn labels_choose_the_drainer_under_auto_and_are_otherwise_one_line() {
    let mut dump = with_web(|web| web);
    let label = |dump: &mut Dump, key: &str| {
        dump.edit(
            "Node",
            "a",
            json!({"metadata": {"labels": {key: "general"}}}),
        );
    };
    assert_eq!(by(&dump, "auto").drainer.unwrap(), "kubectl");
    label(&mut dump, "kubernetes.azure.com/agentpool");
    assert_eq!(by(&dump, "auto").drainer.unwrap(), "aks");
    label(&mut dump, "karpenter.sh/nodepool");
    let auto = by(&dump, "auto");
    assert_eq!(
        (auto.drainer.unwrap(), auto.findings),
        ("karpenter".into(), vec![])
    );
    assert!(
        auto.gaps
            .iter()
            .any(|gap| gap.kind == "NodePool" && gap.affects_verdict)
    );

    let plain = dump.forecast();
    assert_eq!(
        (plain.drainer.unwrap(), plain.verdict),
        ("kubectl".into(), Verdict::Safe)
    );
    assert_eq!(plain.findings[0].remedy, "Try --drainer karpenter.");
}

fn rules_file(yaml: &str) -> tempfile::NamedTempFile {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, yaml).unwrap();
    file
}

#[test]
fn a_rules_file_changes_a_drainer_or_adds_one() {
    let mut dump = with_web(|web| web);
    add_budget(&mut dump, 2, 0);
    dump.edit(
        "Node",
        "a",
        json!({"metadata": {"labels": {"eks.amazonaws.com/nodegroup": "x"}}}),
    );
    let file = rules_file(
        "drainers:
- {name: aks, timeoutSeconds: 7200}
- {name: gke, atClosedBudget: Waits, timeoutSeconds: null}
- {name: eks-forced, like: eks, atClosedBudget: Forces, recognisedBy: [eks.amazonaws.com/nodegroup]}",
    );
    let path = file.path().to_str().unwrap();
    let row = |name| {
        Row::of(
            &dump.forecasts(&["a", "--rules", path, "--drainer", name])[0],
            "web-0",
        )
    };
    row("aks").says(Reason::DrainerGivesUp, "after 2 h");
    row("gke").is(Blocked, Moves, Certain);
    row("eks").is(Blocked, Moves, Certain);
    for name in ["eks-forced", "auto"] {
        row(name).says(Reason::DrainerForces, "after 15 min eks-forced");
    }
}

#[test]
fn a_drainer_that_cannot_work_is_refused_with_the_cause() {
    let dump = with_web(|web| web);
    for (entry, cause) in [
        ("{name: gke, maxSurge: 0}", "both 0"),
        ("{name: gke, maxSurge: -1}", "maxSurge"),
        (
            "{name: gke, maxSurge: [1]}",
            "a whole number or a percentage",
        ),
        ("{name: gke, timeout: 5}", "timeout"),
        ("{name: gke, timeoutSeconds: soon}", "timeoutSeconds"),
        ("{name: gke, like: eks}", "built in"),
        ("{name: mine, like: nobody}", "nobody"),
        (
            "{name: mine, atClosedBudget: Forces}",
            "needs timeoutSeconds",
        ),
        ("{name: mine, timeoutSeconds: 60}", "has no timeout"),
        ("{name: auto}", "is not auto"),
        ("{name: mine}, {name: mine}", "same name"),
    ] {
        let file = rules_file(&format!("drainers: [{entry}]"));
        let run = dump.command(&["forecast", "a", "--rules", file.path().to_str().unwrap()]);
        let said = String::from_utf8_lossy(&run.stderr);
        assert!(
            run.status.code() == Some(1) && said.contains(cause),
            "{entry}: {said}"
        );
    }
}

#[test]
fn an_impossible_question_is_refused_with_the_cause() {
    let dump = with_web(|web| web);
    for (words, code, cause) in [
        (
            "forecast a --drainer carpenter",
            1,
            "Did you mean karpenter?",
        ),
        (
            "nodes --drainer nobody",
            1,
            "Choose from aks, aks-spot, ansible",
        ),
        (
            "forecast a --failure --drainer gke",
            2,
            "cannot be used with",
        ),
        ("forecast --failure", 1, "needs the nodes that fail"),
    ] {
        let run = dump.command(&Vec::from_iter(words.split(' ')));
        let said = String::from_utf8_lossy(&run.stderr);
        assert!(
            run.status.code() == Some(code) && said.contains(cause),
            "{words}: {said}"
        );
    }
}
