//! `--accept`: what it excuses, what it does not, and what it refuses to read.

use serde_json::json;

use super::{Finished, Folder};

fn run(entries: &str, words: &str) -> Finished {
    let folder = Folder::new();
    folder.write("accept.yaml", format!("accept:\n{entries}\n"));
    folder.run(&format!("{words} -f shop.json --accept accept.yaml"))
}

fn entry(fields: &str) -> String {
    format!("- {{{fields}, why: Known.}}")
}

#[test]
fn a_gate_trips_on_the_worst_that_is_not_accepted() {
    let gate = |reasons: &str, node: &str| {
        let entry = entry(&format!("namespace: shop, reasons: [{reasons}]"));
        run(&entry, &format!("nodes {node} -o json")).json()["nodes"][0]["gateVerdict"].take()
    };
    // A workload that may blink may still not be lost or stranded.
    assert_eq!(gate("NoReadyReplica", "worker-1"), "Lossy");
    assert_eq!(gate("NoReadyReplica, BarePod", "worker-1"), "Disruptive");
    assert_eq!(
        gate("BarePod, VolumeNodeAffinity", "worker-1"),
        "Disruptive"
    );
    assert_eq!(
        gate("NoReadyReplica, BarePod, VolumeNodeAffinity", "worker-1"),
        "Safe"
    );
    assert_eq!(gate("BarePod", "worker-2"), "Blocked");
    assert_ne!(gate("BudgetNeverOpens", "worker-2"), "Blocked");
}

#[test]
fn an_entry_covers_only_what_it_names() {
    for (fields, code) in [
        ("namespace: shop", 0),
        ("namespace: other", 3),
        ("namespace: shop, workload: Pod/debug", 0),
        ("namespace: shop, workload: pod/debug", 0),
        ("namespace: shop, workload: Deployment/debug", 3),
        ("namespaceSelector: {}", 0),
        (
            "namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: shop}}",
            0,
        ),
        ("namespaceSelector: {matchLabels: {env: dev}}", 3),
        ("namespace: shop, until: 2999-01-01", 0),
        ("namespace: shop, until: 2020-01-01", 3),
    ] {
        let entry = entry(&format!("{fields}, reasons: [BarePod]"));
        for command in ["forecast", "nodes"] {
            let run = run(&entry, &format!("{command} worker-1 --fail-on lossy"));
            assert_eq!(run.code, code, "{fields}: {run:?}");
        }
    }
}

#[test]
fn a_report_keeps_the_plain_facts() {
    let words = "forecast worker-1 -o json";
    let accepted = run(&entry("namespace: shop, reasons: [BarePod]"), words);
    let (accepted, plain) = (
        accepted.json(),
        Folder::new().run(&format!("{words} -f shop.json")).json(),
    );
    assert_eq!(accepted["items"], plain["items"]);
    assert_eq!(
        [&accepted["verdict"], &accepted["gateVerdict"]],
        ["Lossy", "Disruptive"]
    );
    assert_eq!(
        accepted["problems"][0]["waiver"],
        json!({"by": "Accepted", "why": "Known."})
    );
}

#[test]
fn an_entry_that_is_of_no_use_is_a_warning() {
    let expired = entry("namespace: shop, reasons: [BarePod], until: 2020-01-01");
    let idle = entry("namespace: shop, reasons: [JobFails]");
    let entries = format!("{expired}\n{idle}");
    assert_eq!(
        run(&entries, "nodes").stderr,
        "warning: accept entry 1 (Known.) expired after 2020-01-01\n\
         warning: accept entry 2 (Known.) matches nothing\n"
    );
    // It may match on a node that was not asked about.
    assert_eq!(run(&idle, "forecast worker-1").stderr, "");
    let misspelt = entry("namespace: shpo, reasons: [BarePod]");
    assert!(
        run(&misspelt, "forecast worker-1")
            .stderr
            .contains("matches nothing")
    );
}

#[test]
fn a_mistake_is_refused_with_its_place() {
    for (fields, cause) in [
        (
            "namespace: shop, reasons: [BarePods]",
            "BarePods is not a reason; the nearest: BarePod",
        ),
        ("namespace: shop, reason: [BarePod]", "reason"),
        (
            "namespaceSelector: {matchLabel: {env: dev}}, reasons: [BarePod]",
            "matchLabel",
        ),
        (
            "reasons: [BarePod]",
            "exactly one of namespace and namespaceSelector",
        ),
        (
            "namespace: shop, workload: web, reasons: [BarePod]",
            "such as Deployment/web",
        ),
        ("namespace: shop, reasons: [BarePod], until: soon", "soon"),
    ] {
        let good = entry("namespace: shop, reasons: [BarePod]");
        let entries = format!("{good}\n{}", entry(fields));
        run(&entries, "nodes").assert_refused(1, &["accept.yaml", "line 3", cause]);
    }
}
