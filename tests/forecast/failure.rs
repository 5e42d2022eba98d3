//! `--failure`, against the recordings in `tests/failures`, and where none could be made.

use std::path::{Path, PathBuf};

use drainsight::api::{Confidence::*, DrainReportStatus, Eviction::*, Fate::*, Reason, Verdict};
use harness::objects::{ZONE, budget, deployment, node, pod};
use harness::recording::{Observed, recordings_in};
use harness::score::Score;
use serde_json::{Value, json};

use crate::dump::{Dump, Row};

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/failures")
}

fn cluster_in(folder: &Path) -> Dump {
    let text = std::fs::read(folder.join("cluster.json")).unwrap();
    let mut list: Value = serde_json::from_slice(&text).unwrap();
    Dump {
        items: serde_json::from_value(list["items"].take()).unwrap(),
        ..Dump::default()
    }
}

/// The forecast for the first node, in order of name.
fn losing(dump: &Dump, nodes: &[&str]) -> DrainReportStatus {
    dump.forecasts(&[nodes, &["--failure"]].concat()).remove(0)
}

/// `web`, on the first of `size` nodes in one zone, and the names of the first `count` of them.
fn zone_of(size: usize, count: usize) -> (Dump, Vec<String>) {
    let mut dump = Dump::with_nodes(&["spare"]);
    let mut names = Vec::from_iter((0..size).map(|number| format!("n{number:02}")));
    for name in &names {
        dump.add(node(name).label(ZONE, "east"));
    }
    dump.run(deployment("web", 2), &["n00", "spare"]);
    names.truncate(count);
    (dump, names)
}

#[test]
fn forecasts_agree_with_real_failures() {
    let mut misses = Vec::new();
    for folder in recordings_in(&root()) {
        let observed = Observed::read(&folder);
        let score = Score::of(&observed, &cluster_in(&folder).json(&observed.arguments()));
        assert!(score.keeps_promises(), "{folder:?}: {score:#?}");
        misses.extend(score.misses.into_iter().map(|miss| miss.subject));
    }
    // No controller removed this finalizer in the recording.
    misses.retain(|workload| workload != "StatefulSet/default/finalizer");
    assert!(misses.is_empty(), "these misses are new: {misses:?}");
}

#[test]
fn a_replica_that_moves_is_safe_whatever_its_budget_and_says_when() {
    let mut dump = Dump::with_nodes(&["a", "b"]);
    dump.run(deployment("web", 2).pod_spec(tolerating(300)), &["a", "b"]);
    dump.add(budget("web", 0));
    let status = losing(&dump, &["a"]);
    assert_eq!((status.verdict, &status.drainer), (Verdict::Safe, &None));
    Row::of(&status, "web-0")
        .is(Allowed, Moves, Certain)
        .says(Reason::NodeFails, "after about 6 min");
}

fn tolerating(seconds: u32) -> Value {
    json!({"tolerations": [{
        "key": "node.kubernetes.io/unreachable", "operator": "Exists", "effect": "NoExecute",
        "tolerationSeconds": seconds,
    }]})
}

#[test]
fn the_node_controller_stops_in_a_small_unhealthy_zone_and_slows_in_a_large_one() {
    for (size, down, fate, confidence, reason, words) in [
        (3, 2, Moves, Certain, Reason::NodeFails, "about 1 min"),
        (20, 10, Moves, Certain, Reason::NodeFails, "1 min to 3 min"),
        (
            20,
            11,
            Stranded,
            Likely,
            Reason::NeverDeleted,
            "11 of the 20",
        ),
        (20, 20, Moves, Certain, Reason::NodeFails, "1 min to 4 min"),
        (50, 31, Stranded, Likely, Reason::NeverDeleted, "zone east"),
        (51, 31, Moves, Certain, Reason::NodeFails, "1 min to 51 min"),
    ] {
        let (dump, names) = zone_of(size, down);
        let status = losing(&dump, &Vec::from_iter(names.iter().map(String::as_str)));
        Row::of(&status, "web-0")
            .is(Allowed, fate, confidence)
            .says(reason, words);
    }
}

#[test]
fn one_node_that_tips_its_zone_over_is_surely_not_evicted_from() {
    let status = losing(&cluster_in(&root().join("failure_tips_a_zone")), &["a"]);
    Row(status.pods[0].clone()).is(Allowed, Stranded, Certain);
}

#[test]
fn where_a_dead_pod_is_in_the_way_the_remedy_is_to_remove_it() {
    let dump = cluster_in(&root().join("failure_leaves_pods_terminating"));
    let status = losing(&dump, &["a"]);
    let mut held = Vec::new();
    for pod in &status.pods {
        let mut findings = pod.findings.iter();
        if let Some(finding) = findings.find(|each| each.reason == Reason::PredecessorRemains) {
            assert!(finding.remedy.contains("out-of-service"), "{finding:?}");
            held.push(pod.owners.last().unwrap().name.as_str());
        }
    }
    held.sort_unstable();
    assert_eq!(held, ["db", "exclusive", "one-a-zone"]);
}

#[test]
fn nothing_is_replaced_once_etcd_has_lost_its_quorum() {
    let mut dump = Dump::with_nodes(&["a", "b", "c", "d"]);
    for name in ["a", "b", "c"] {
        let etcd = pod(&format!("etcd-{name}"))
            .namespace("kube-system")
            .label("component", "etcd");
        dump.add(etcd.annotation("kubernetes.io/config.mirror", "1").on(name));
    }
    dump.run(deployment("web", 2), &["a", "d"]);
    Row::of(&losing(&dump, &["a"]), "web-0").is(Allowed, Moves, Certain);
    Row::of(&losing(&dump, &["a", "b"]), "web-0")
        .is(Allowed, Stranded, Certain)
        .says(Reason::NeverDeleted, "etcd");
}
