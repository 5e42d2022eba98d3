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
    // The bare pod on worker-1 is lost only once somebody has let the roll go on.
    let words = "rehearse worker-2 worker-1 -f shop.json --fail-on lossy";
    assert_eq!(accepting("BudgetNeverOpens", words).code, 3);
}

#[test]
fn harm_that_only_a_later_step_does_can_be_accepted() {
    for command in ["rehearse", "plan"] {
        let words = format!("{command} -f piled.json --complete --fail-on unknown");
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
        text.contains("\nLossy: ") && !text.contains("shop/debug"),
        "{text}"
    );
    assert!(
        text.contains("Without 1 accepted risk: Disruptive."),
        "{text}"
    );
    let all = accepting("BarePod", &format!("{words} --all")).stdout;
    let (_, waived) = all.split_once("ACCEPTED OR DISPOSABLE").expect(&all);
    assert!(
        waived.contains("Pod shop/debug") && waived.contains("accepted: Known"),
        "{all}"
    );

    let words = format!("{words} -o json");
    let [accepted, plain] =
        [accepting("BarePod", &words), Folder::new().run(&words)].map(|run| run.json());
    for fact in ["verdict", "finishes", "workloads", "steps"] {
        assert_eq!(accepted[fact], plain[fact], "{fact}");
    }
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
