//! `rehearse`, against the recordings in `tests/rolls`, and where none could be made.

use std::path::{Path, PathBuf};

use harness::objects::{Object, ZONE, budget, deployment, node, pod};
use harness::recording::{Observed, recordings_in};
use harness::score::Score;
use serde_json::{Value, json};

use crate::dump::{Dump, foreign};

const SURGE: &str = "--max-surge 1 --max-unavailable 0";

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/rolls")
}

pub(crate) fn recorded(name: &str) -> Dump {
    Dump::read(&root().join(name).join("cluster.json"))
}

pub(crate) fn rehearse(dump: &Dump, words: &str) -> Value {
    dump.json(&Vec::from_iter(
        ["rehearse"].into_iter().chain(words.split_whitespace()),
    ))
}

/// One field of each item.
pub(crate) fn each(items: &Value, field: &str) -> Value {
    (items
        .as_array()
        .unwrap()
        .iter()
        .map(|item| item[field].clone()))
    .collect()
}

#[track_caller]
fn workload<'a>(roll: &'a Value, name: &str) -> &'a Value {
    let mut workloads = roll["workloads"].as_array().unwrap().iter();
    (workloads.find(|row| row["name"] == name)).unwrap_or_else(|| panic!("no {name} in {roll:#}"))
}

/// Runs a Deployment under a budget that allows so many evictions.
pub(crate) fn run_guarded(dump: &mut Dump, workload: Object, nodes: &[&str], allowed: u32) {
    let (name, replicas) = (workload.0["metadata"]["name"].clone(), nodes.len() as u32);
    dump.run(workload, nodes);
    dump.add(
        budget(name.as_str().unwrap(), allowed).with(json!({"status": {
            "expectedPods": replicas, "currentHealthy": replicas,
            "desiredHealthy": replicas - allowed, "disruptionsAllowed": allowed,
        }})),
    );
}

/// Three replicas on `a`, which leave one at a time.
fn paced(readiness_delay: u32) -> Dump {
    let probe = json!({"readinessProbe": {"initialDelaySeconds": readiness_delay}});
    let mut dump = Dump::with_nodes(&["a", "b"]);
    run_guarded(
        &mut dump,
        deployment("web", 3).container(probe),
        &["a"; 3],
        1,
    );
    dump
}

#[test]
fn rehearsals_agree_with_real_rolls() {
    let mut total = Score::default();
    for folder in recordings_in(&root()) {
        let (observed, dump) = (
            Observed::read(&folder),
            Dump::read(&folder.join("cluster.json")),
        );
        let score = Score::of(&observed, &dump.json(&observed.arguments()));
        assert!(
            score.keeps_promises() && score.misses.is_empty(),
            "{folder:?}: {score:#?}"
        );
        total.add(score);
    }
    assert!(
        total.answers >= 100 && total.hedged * 10 <= total.answers,
        "{total:#?}"
    );
}

#[test]
fn an_ordinary_cluster_is_safe_and_certain_under_every_drainer_that_upgrades() {
    let mut dump = Dump::with_nodes(&["a", "b", "c"]);
    run_guarded(&mut dump, deployment("web", 3), &["a", "b", "c"], 1);
    for drainer in [
        "kubectl",
        "kured",
        "openshift",
        "cluster-api",
        "rancher",
        "kops",
        "gardener",
        "kubespray",
        "talos",
        "gke",
        "eks",
        "aks",
    ] {
        let roll = rehearse(&dump, &format!("--drainer {drainer}"));
        assert_eq!(
            json!([
                roll["verdict"],
                roll["confidence"],
                roll["stopsAt"],
                roll["fixFirst"]
            ]),
            json!(["Safe", "Certain", null, []]),
            "{roll:#}"
        );
    }
}

#[test]
fn a_replacement_is_evicted_again_and_spends_a_jobs_retries() {
    let dump = recorded("roll_spends_a_jobs_retries");
    for (nodes, evictions, end) in [
        ("a", 1, "Running"),
        ("a b", 2, "Lost"),
        ("b a", 1, "Running"),
    ] {
        let roll = rehearse(&dump, nodes);
        let job = workload(&roll, "train");
        assert_eq!(
            json!([job["evictions"], job["end"]]),
            json!([evictions, end]),
            "{nodes}"
        );
    }
}

#[test]
fn a_quota_counts_what_earlier_steps_freed() {
    // The quota has room for two of api's three pods, so only the first to go is not replaced.
    let roll = rehearse(&recorded("roll_under_quotas"), "a b c");
    assert_eq!(roll["steps"][0]["verdict"], "Disruptive");
    let api = workload(&roll, "api");
    assert_eq!(
        json!([api["end"], api["outage"]]),
        json!(["Stranded", false])
    );
    assert_eq!(api["findings"][0]["reason"], "QuotaExceeded", "{api:#}");
    assert_eq!(workload(&roll, "web")["verdict"], "Safe");
}

#[test]
fn time_is_a_range_over_grace_periods_probes_budgets_and_the_nodes_own_work() {
    let seconds = |dump: &Dump, words: &str| {
        let roll = rehearse(dump, words);
        ["least", "most"].map(|end| roll["seconds"][end].as_i64().unwrap())
    };
    let with_web = |web: Object| {
        let mut dump = Dump::with_nodes(&["a", "b"]);
        dump.run(web, &["a", "b"]);
        dump
    };
    let empty = Dump::with_nodes(&["a", "b"]);
    assert_eq!(seconds(&empty, "a"), [120, 600]);
    assert_eq!(seconds(&empty, "a b --node-time 8m"), [960, 960]);
    assert_eq!(
        seconds(&empty, "a b --node-time 8m --max-unavailable 2"),
        [480, 480]
    );

    // A replacement is expected to be Ready in 5 s to 30 s, after its probes' delay. A budget lets
    // the next pod go at the drainer's next retry.
    let only_pods = "a --node-time 0s";
    let web = with_web(deployment("web", 2));
    assert_eq!(seconds(&web, only_pods), [5, 30]);
    assert_eq!(seconds(&paced(0), only_pods), [3 * 5, 2 * 35 + 30]);
    assert_eq!(seconds(&paced(20), only_pods)[0], 3 * 25);

    // At worst a pod takes 2 min, which widens the range to at most three times its lower end.
    let slow = with_web(deployment("web", 2).grace_period(900));
    assert_eq!(seconds(&slow, "a --node-time 200s"), [201, 320]);
    assert_eq!(seconds(&slow, "a --node-time 20s"), [21, 3 * 21]);
}

#[test]
fn each_step_is_held_against_the_drainers_timeout() {
    // The last replica waits for two others to turn Ready.
    for (delay, drainer, verdict, reason) in [
        (600, "kubectl", "Safe", "BudgetPaces"),
        (0, "eks", "Safe", "BudgetPaces"),
        (400, "eks", "Unknown", "DrainerTimeout"),
        (600, "eks", "Blocked", "DrainerGivesUp"),
        (600, "talos-node", "Disruptive", "DrainerForces"),
    ] {
        let roll = rehearse(&paced(delay), &format!("a --drainer {drainer}"));
        assert_eq!(
            json!([
                roll["verdict"],
                workload(&roll, "web")["findings"][0]["reason"]
            ]),
            json!([verdict, reason]),
            "{delay} s under {drainer}: {roll:#}"
        );
        assert_eq!(roll["stopsAt"] == "a", verdict == "Blocked");
        assert_eq!(roll["confidence"] == "Likely", verdict == "Unknown");
    }
}

#[test]
fn a_drainer_that_forces_a_budget_finishes_after_its_timeout() {
    let mut dump = Dump::with_nodes(&["a", "b"]);
    run_guarded(&mut dump, deployment("hub", 1), &["a"], 0);
    let roll = rehearse(&dump, "a --drainer gke --node-time 0s");
    assert_eq!(
        json!([roll["verdict"], roll["stopsAt"]]),
        json!(["Disruptive", null])
    );
    assert!(roll["seconds"]["least"].as_i64() >= Some(3600), "{roll:#}");
    let hub = workload(&roll, "hub");
    assert_eq!(json!([hub["outage"], hub["end"]]), json!([true, "Running"]));
}

#[test]
fn fix_first_lists_every_cause_and_fixing_them_is_enough() {
    let mut dump = Dump::with_nodes(&["a", "b", "c", "d"]);
    run_guarded(&mut dump, deployment("first", 1), &["b"], 0);
    run_guarded(&mut dump, deployment("second", 2), &["c", "d"], 0);
    dump.add(pod("debug").on("d"));
    let roll = rehearse(&dump, "a b c d");
    assert_eq!(
        json!([roll["verdict"], roll["stopsAt"]]),
        json!(["Blocked", "b"])
    );
    assert_eq!(each(&roll["fixFirst"], "name"), json!(["first", "second"]));
    assert_eq!(each(&roll["steps"], "nodes"), json!([["a"], ["b"]]));
    assert_eq!(
        each(&roll["afterFixes"]["steps"], "nodes"),
        json!([["c"], ["d"]])
    );
    assert_eq!(workload(&roll["afterFixes"], "debug")["end"], "Lost");

    dump.remove("PodDisruptionBudget", "first");
    dump.remove("PodDisruptionBudget", "second");
    let fixed = rehearse(&dump, "a b c d");
    assert_eq!(
        json!([fixed["stopsAt"], fixed["fixFirst"]]),
        json!([null, []])
    );
}

#[test]
fn a_budget_that_an_earlier_step_used_up_is_traced_to_that_step() {
    let roll = rehearse(
        &recorded("roll_local_disks_replaced"),
        &format!("a b c {SURGE}"),
    );
    let messages = each(&roll["fixFirst"][0]["findings"], "message").to_string();
    assert!(
        messages.contains("StatefulSet store-a is short of a pod from a"),
        "{roll:#}"
    );
}

#[test]
fn where_room_is_the_cause_the_nodes_or_the_surge_that_it_names_would_do() {
    let mut dump = Dump::with_nodes(&["a", "b"]);
    run_guarded(
        &mut dump,
        deployment("web", 4).cpu("2"),
        &["a", "a", "b", "b"],
        1,
    );
    let roll = rehearse(&dump, "a b");
    assert_eq!(roll["stopsAt"], "a");
    let room = &roll["roomNeeded"];
    assert_eq!(
        json!([room["maxSurge"], room["nodes"]]),
        json!([1, [{"count": 1, "like": "a"}]])
    );

    assert_eq!(rehearse(&dump, &format!("a b {SURGE}"))["verdict"], "Safe");
    dump.add(node("c"));
    assert_eq!(rehearse(&dump, "a b")["verdict"], "Safe");
}

#[test]
fn surge_and_unavailable_make_the_steps() {
    let dump = Dump::with_nodes(&["a", "b", "c"]);
    for (words, nodes, added) in [
        ("c a", json!([["c"], ["a"]]), json!([[], []])),
        (
            "--max-unavailable 70%",
            json!([["a", "b"], ["c"]]),
            json!([[], []]),
        ),
        (
            "--max-unavailable 1%",
            json!([["a"], ["b"], ["c"]]),
            json!([[], [], []]),
        ),
        (
            "--max-surge 40% --max-unavailable 0",
            json!([["a", "b"], ["c"]]),
            json!([["a-new", "b-new"], ["c-new"]]),
        ),
        (
            "--max-surge 4000000000",
            json!([["a", "b", "c"]]),
            json!([["a-new", "b-new", "c-new"]]),
        ),
    ] {
        let steps = &rehearse(&dump, words)["steps"];
        assert_eq!(
            [each(steps, "nodes"), each(steps, "added")],
            [nodes, added],
            "{words}"
        );
    }
}

#[test]
fn each_pool_goes_under_the_drainer_that_its_labels_show() {
    let mut dump = Dump::with_nodes(&["plain"]);
    for (name, zone) in [("a", "west"), ("b", "east"), ("c", "west")] {
        dump.add(
            node(name)
                .label("cloud.google.com/gke-nodepool", "main")
                .label(ZONE, zone),
        );
    }
    let roll = rehearse(&dump, "");
    assert_eq!(each(&roll["pools"], "drainer"), json!(["gke", "kubectl"]));
    assert_eq!(
        each(&roll["steps"], "nodes"),
        json!([["b"], ["a"], ["c"], ["plain"]])
    );
    assert_eq!(
        rehearse(&dump, "-l cloud.google.com/gke-nodepool")["drainer"],
        "gke"
    );
}

#[test]
fn a_drainer_that_will_not_start_on_a_node_goes_on_with_the_others() {
    let mut dump = Dump::with_nodes(&["a", "b"]);
    dump.add(
        pod("held")
            .annotation("karpenter.sh/do-not-disrupt", "true")
            .on("a"),
    );
    dump.add(pod("debug").on("b"));
    let roll = rehearse(&dump, "a b --drainer karpenter");
    assert_eq!(roll["stopsAt"], "a");
    assert_eq!(each(&roll["fixFirst"], "name"), json!(["held"]));
    assert_eq!(
        ["held", "debug"].map(|name| &workload(&roll, name)["end"]),
        ["Running", "Lost"]
    );
}

#[test]
fn what_hangs_on_the_order_of_nodes_is_likely() {
    let mut dump = Dump::with_nodes(&["a", "b", "spare"]);
    run_guarded(&mut dump, deployment("hub", 1), &["a"], 0);
    dump.add(pod("debug").on("b"));
    let in_order = rehearse(&dump, "a b --drainer kured");
    assert_eq!(
        json!([in_order["verdict"], in_order["confidence"]]),
        json!(["Blocked", "Certain"])
    );
    assert_eq!(each(&in_order["workloads"], "name"), json!(["hub"]));

    let any_order = rehearse(&dump, "--drainer kured");
    let debug = workload(&any_order, "debug");
    assert_eq!(debug["confidence"], "Likely");
    let message = debug["findings"][0]["message"].as_str().unwrap();
    assert!(
        message.starts_with("In another order of nodes, it is lost"),
        "{message}"
    );
}

#[test]
fn a_pod_that_keeps_coming_back_does_not_keep_a_blocked_step_going() {
    let mut dump = Dump::with_nodes(&["a", "b"]);
    run_guarded(&mut dump, deployment("hub", 1), &["a"], 0);
    let tolerant = json!({"tolerations": [{"operator": "Exists"}]});
    let owner = foreign("example.com/v1", "Agent", "agent");
    dump.add(
        pod("agent")
            .owned_by(&owner)
            .pod_spec(tolerant)
            .only_on("a")
            .on("a"),
    );
    assert_eq!(rehearse(&dump, "a")["stopsAt"], "a");
}

#[test]
fn impossible_input_is_refused() {
    let dump = Dump::with_nodes(&["a"]);
    for (words, cause) in [
        (
            "--max-surge 0 --max-unavailable 0%",
            "could never take a node",
        ),
        ("--drainer gke --max-surge 0", "GKE could never take a node"),
        ("--drainer gce", "gke"),
        ("--max-surge -1", "expected a number of nodes"),
        ("--max-unavailable 101%", "from 0% to 100%"),
        ("--node-time -5m", "expected a duration"),
        ("--node-time 5", "expected a duration"),
        ("--failure", "--failure"),
        ("b", "there is no node b"),
    ] {
        let output = dump.command(&Vec::from_iter(
            ["rehearse"].into_iter().chain(words.split(' ')),
        ));
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(
            !output.status.success() && output.stdout.is_empty(),
            "{words}"
        );
        assert!(said.contains(cause), "{words}: {said}");
    }
}

#[test]
fn a_template_that_names_a_deleted_node_is_told_so() {
    let mut dump = Dump::with_nodes(&["a", "b"]);
    let pinned = deployment("web", 1).pod_spec(json!({"nodeName": "a"}));
    dump.run(pinned, &["a"]);
    let roll = rehearse(&dump, &format!("a b {SURGE}"));
    let web = workload(&roll, "web");
    assert_eq!(web["end"], "Stranded");
    assert_eq!(web["findings"][0]["reason"], "PinnedByNodeName");
}
