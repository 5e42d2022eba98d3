//! What `rehearse` and `plan` make of `--accept`, `--group-by` and `-n`.

use serde_json::Value;

use super::{Finished, Folder, find, list, shop};

fn accepting(reasons: &str, words: &str) -> Finished {
    let folder = Folder::new();
    let entry = format!("{{namespaceSelector: {{}}, reasons: [{reasons}], why: Known.}}");
    folder.write("accept.yaml", format!("accept: [{entry}]"));
    let piled = include_str!("../rolls/roll_piles_replicas_up/cluster.json");
    folder.write("piled.json", piled);
    folder.run(&format!("{words} --accept accept.yaml"))
}

fn gate(reasons: &str, nodes: &str) -> Value {
    let words = format!("rehearse {nodes} -f shop.json -o json");
    accepting(reasons, &words).json()["gateVerdict"].take()
}

#[test]
fn the_gate_is_the_worst_that_is_not_accepted() {
    assert_eq!(gate("NoReadyReplica", "worker-1"), "Lossy");
    assert_eq!(gate("BarePod", "worker-1"), "Disruptive");
    assert_eq!(
        gate("BarePod, VolumeNodeAffinity", "worker-1"),
        "Disruptive"
    );
    assert_eq!(
        gate("BarePod, VolumeNodeAffinity, NoReadyReplica", "worker-1"),
        "Safe"
    );
    assert_eq!(gate("WorkRestarts", "worker-3"), "Safe");
    assert_eq!(gate("BarePod", "worker-4"), "Safe");
}

#[test]
fn accepting_what_stops_the_roll_makes_the_rest_of_it_count() {
    assert_ne!(gate("BudgetNeverOpens", "worker-2"), "Blocked");
    assert_eq!(gate("BudgetNeverOpens", "worker-2 worker-1"), "Blocked");
}

#[test]
fn harm_that_only_a_later_step_does_can_be_accepted() {
    for command in ["rehearse", "plan"] {
        let words = format!("{command} -f piled.json --fail-on unknown");
        let accepted = accepting("NoReadyReplica", &words);
        assert_eq!((accepted.code, &*accepted.stderr), (0, ""), "{accepted:?}");
        let idle = accepting("JobFails", &words);
        assert!(
            idle.code == 3 && idle.stderr.contains("matches nothing"),
            "{idle:?}"
        );
    }
}

#[test]
fn accepted_risks_fold_into_a_count_and_the_facts_stay() {
    let words = "rehearse worker-1 -f shop.json";
    let text = accepting("BarePod", words).stdout;
    assert!(
        text.starts_with("Lossy: ") && !text.contains("shop/debug"),
        "{text}"
    );
    assert!(
        text.contains("1 accepted finding not shown (BarePod)"),
        "{text}"
    );
    let all = accepting("BarePod", &format!("{words} --all")).stdout;
    assert!(
        all.contains("Pod shop/debug, at worker-1 (accepted)"),
        "{all}"
    );

    let words = format!("{words} -o json");
    let mut reports =
        [accepting("BarePod", &words), Folder::new().run(&words)].map(|run| run.json());
    (reports.iter_mut()).for_each(|report| drop(report["gateVerdict"].take()));
    assert_eq!(reports[0], reports[1]);
}

#[test]
fn a_plan_batches_a_node_whose_harm_is_accepted() {
    let plan = |reasons| accepting(reasons, "plan worker-1 -f shop.json -o json").json();
    assert_eq!(plan("BarePod")["needsAction"][0]["pods"][0]["name"], "db-0");
    assert_eq!(
        plan("BarePod, VolumeNodeAffinity")["batches"][0]["nodes"][0],
        "worker-1"
    );
}

#[test]
fn each_team_has_its_section_and_a_namespace_narrows_only_what_is_shown() {
    let mut objects = shop();
    find(&mut objects, "Namespace", "shop")["metadata"]["labels"]["team"] = "retail".into();
    find(&mut objects, "StatefulSet", "db")["metadata"]["labels"]["team"] = "data".into();
    let rehearse = |flags: &str| {
        Folder::new().pipe(
            list(&objects).to_string(),
            &format!("rehearse worker-1 -f - {flags}"),
        )
    };
    let text = rehearse("--group-by team").stdout;
    let (retail, data) = text.split_once("== team=data: Disruptive").expect(&text);
    assert!(retail.contains("== team=retail: Lossy") && retail.contains("Pod shop/debug"));
    assert!(data.contains("StatefulSet shop/db") && !retail.contains("StatefulSet shop/db"));

    let run = rehearse("-n other --fail-on lossy");
    assert!(run.code == 3 && !run.stdout.contains("shop/"), "{run:?}");
    assert!(
        run.stdout
            .contains("The verdict is of every namespace. Only other is shown")
    );
}

#[test]
fn the_most_important_workload_comes_first_and_a_disposable_one_last() {
    let objects = super::shop_with_ranked_bare_pods();
    let text = (Folder::new().pipe(list(&objects).to_string(), "rehearse worker-1 -f -")).stdout;
    let places = ["z", "debug", "a"].map(|name| text.find(&format!("  Pod shop/{name},")).unwrap());
    assert!(places.is_sorted(), "{text}");
}
