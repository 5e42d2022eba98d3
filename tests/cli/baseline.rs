//! `check --baseline`: what counts as new.

use serde_json::{Value, json};

use super::check::{MANIFESTS, budget, deployment, service, webhook, workload};
use super::{Finished, Folder, list};

/// Checks `after` against the answer for `before`. The flags of each start with a space.
fn compare(before: (&[Value], &str), after: (&[Value], &str)) -> Finished {
    let folder = Folder::new();
    folder.write(
        "accept.yaml",
        "accept: [{namespace: default, reasons: [NoReadyReplica], why: It may blink.}]",
    );
    let words = format!("check -f - -o json{}", before.1);
    let baseline = folder.pipe(list(before.0).to_string(), &words).json();
    folder.write("base.json", baseline.to_string());
    let words = format!("check -f - --baseline base.json{}", after.1);
    folder.pipe(list(after.0).to_string(), &words)
}

/// The leading reasons of the problems that count.
#[track_caller]
fn new(before: &[Value], after: &[Value]) -> Vec<String> {
    counted(&compare((before, ""), (after, " -o json")).json())
}

fn counted(answer: &Value) -> Vec<String> {
    let problems = answer["problems"].as_array().unwrap().iter();
    let counted = problems.filter(|problem| problem["waiver"].is_null());
    counted
        .map(|problem| problem["reason"].as_str().unwrap().to_owned())
        .collect()
}

fn balancer(name: &str) -> Value {
    let mut balancer = service("web");
    (balancer["metadata"]["name"], balancer["spec"]["type"]) = (name.into(), "LoadBalancer".into());
    balancer
}

fn with_state(replicas: i32, mut spec: Value) -> Value {
    spec["volumes"] = json!([{"name": "data", "emptyDir": {}}]);
    spec["containers"] = json!([{"name": "db", "volumeMounts": [{"name": "data", "mountPath": "/var/lib/postgresql/data"}]}]);
    workload("StatefulSet", "web", replicas, spec)
}

#[test]
fn an_answer_is_its_own_baseline_and_keeps_its_plain_facts() {
    let folder = Folder::new();
    folder.write("app.yaml", MANIFESTS);
    folder.write("moved/app.yaml", format!("\n\n{MANIFESTS}"));
    for (before, after) in [("app.yaml", "moved"), ("shop.json", "shop.json")] {
        let plain = folder.run(&format!("check -f {before} -o json")).json();
        let yaml = folder.run(&format!("check -f {before} -o yaml")).stdout;
        let as_powershell_saves = format!("\u{feff}{}", yaml.replace('\n', "\r\n"));
        let utf16 = as_powershell_saves.encode_utf16();
        let words = format!("check -f {after} --baseline - --fail-on unknown -o json");
        let first = folder.pipe(Vec::from_iter(utf16.flat_map(u16::to_le_bytes)), &words);
        let mut second = folder.pipe(&first.stdout, &words).json();
        assert_eq!(first.json(), second);
        assert_eq!(
            (&second["verdict"], &second["gateVerdict"]),
            (&json!("Lossy"), &json!("Safe"))
        );
        for problem in second["problems"].as_array_mut().unwrap() {
            if problem["waiver"]["by"] == "Baseline" {
                problem["waiver"].take();
            }
        }
        let sorted = |answer: &Value| {
            let problems = answer["problems"].as_array().unwrap().iter();
            std::collections::BTreeSet::from_iter(problems.map(Value::to_string))
        };
        assert_eq!(sorted(&second), sorted(&plain));
    }
}

#[test]
fn a_problem_that_got_milder_is_not_new() {
    let (lone, pair) = (deployment("web", 1), deployment("web", 2));
    let shut = budget("web", "maxUnavailable", 0);
    let open = budget("web", "maxUnavailable", 1);
    for (before, after) in [
        (vec![pair.clone()], vec![deployment("web", 5)]),
        (vec![lone.clone()], vec![pair.clone()]),
        (
            vec![lone.clone(), balancer("a")],
            vec![pair.clone(), balancer("a")],
        ),
        (
            vec![lone.clone(), balancer("web")],
            vec![lone.clone(), service("web")],
        ),
        (vec![lone.clone(), shut.clone()], vec![lone, open.clone()]),
        (vec![pair.clone(), shut.clone()], vec![pair]),
        (
            vec![with_state(2, json!({})), shut],
            vec![with_state(2, json!({})), open],
        ),
    ] {
        assert_ne!(new(&[deployment("other", 0)], &after), [""; 0]);
        assert_eq!(new(&before, &after), [""; 0], "{after:?}");
    }
}

#[test]
fn a_worse_effect_a_further_cause_and_a_further_shared_service_are_new() {
    let (lone, pair) = (deployment("web", 1), deployment("web", 2));
    let shut = budget("web", "maxUnavailable", 0);
    let mut hook = webhook("web");
    hook["webhooks"][0]["rules"][0]["resources"] = json!(["secrets"]);
    for (before, added, reason) in [
        (vec![lone.clone()], shut.clone(), "BudgetNeverOpens"),
        (vec![lone.clone()], deployment("api", 1), "NoReadyReplica"),
        (vec![lone.clone()], balancer("a"), "LoadBalancerDown"),
        (
            vec![lone.clone(), balancer("web")],
            hook,
            "LoadBalancerDown",
        ),
        (
            vec![lone.clone(), balancer("a")],
            balancer("b"),
            "LoadBalancerDown",
        ),
        (vec![pair.clone()], balancer("a"), "NoBudget"),
        (
            vec![pair.clone(), shut.clone()],
            budget("shop", "maxUnavailable", 1),
            "MultipleBudgets",
        ),
    ] {
        let after = [before.clone(), vec![added]].concat();
        assert_eq!(new(&before, &after), [reason], "{after:?}");
    }
    let lone = [lone];
    assert_eq!(new(&[pair.clone(), shut], &lone), ["NoReadyReplica"]);
    assert_eq!(new(&[pair], &lone), ["NoReadyReplica"]);
}

#[test]
fn a_known_problem_does_not_hide_a_new_risk_with_the_same_effect() {
    let open = budget("web", "maxUnavailable", 1);
    let graced = |seconds: i32| {
        let spec = json!({"terminationGracePeriodSeconds": seconds});
        [with_state(2, spec), open.clone()]
    };
    let new = |before, after| {
        let (before, after) = (graced(before), graced(after));
        let run = compare(
            (&before, " --drainer spot"),
            (&after, " --drainer spot -o json"),
        );
        counted(&run.json())
    };
    assert_eq!(new(5, 1200), ["GraceCut"]);
    assert_eq!(new(1200, 1200), [""; 0]);
}

#[test]
fn what_was_only_accepted_is_new_once_the_acceptance_has_gone() {
    let lone = [deployment("web", 1)];
    let run = |flags| compare((&lone, " --accept accept.yaml"), (&lone, flags));
    assert_eq!(run(" --fail-on unknown --accept accept.yaml").code, 0);
    let lapsed = run(" --fail-on unknown");
    let said = Vec::from_iter(lapsed.stdout.split_whitespace()).join(" ");
    assert!(
        lapsed.code == 3 && said.contains("no longer waived"),
        "{lapsed:?}"
    );
}

#[test]
fn text_leads_with_what_is_new_and_counts_the_rest() {
    let before = [deployment("old", 1), deployment("fixed", 1)];
    let after = [deployment("old", 1), deployment("web", 1)];
    let run = compare((&before, ""), (&after, " --fail-on disruptive"));
    assert!(
        run.code == 3 && run.stdout.starts_with("1 new problem."),
        "{run:?}"
    );
    for said in [
        "Without 1 problem of the baseline: Disruptive.",
        "1 of the baseline's problems is gone.",
        "default/web",
    ] {
        assert!(run.stdout.contains(said), "{said} in {}", run.stdout);
    }
    assert!(!run.stdout.contains("default/old"), "{}", run.stdout);

    let log = compare((&before, ""), (&after, " -o sarif")).json();
    let results = log["runs"][0]["results"].as_array().unwrap().iter();
    let states = Vec::from_iter(results.map(|it| json!([it["baselineState"], it["level"]])));
    assert_eq!(
        states,
        [json!(["new", "warning"]), json!(["unchanged", "note"])]
    );
}

#[test]
fn a_baseline_does_not_waive_what_could_not_be_judged() {
    let mut patch = deployment("web", 2);
    patch["spec"]["template"].take();
    let objects = [patch, deployment("api", 1)];
    let run = compare((&objects, ""), (&objects, " --fail-on disruptive"));
    assert!(
        run.code == 1 && run.stderr.contains("cannot judge"),
        "{run:?}"
    );
}

#[test]
fn a_fleets_baseline_holds_for_each_cluster_by_its_name() {
    let folder = Folder::new();
    let mut snapshot: Value =
        serde_json::from_slice(&std::fs::read(folder.path("shop.json")).unwrap()).unwrap();
    snapshot["cluster"] = "prod".into();
    folder.write("prod.json", snapshot.to_string());
    let answer = folder.run("check -f prod.json -o json").json();
    let code = |cluster: &str| {
        let mut own = answer.clone();
        own["cluster"] = cluster.into();
        for problem in own["problems"].as_array_mut().unwrap() {
            problem["cluster"] = cluster.into();
        }
        let fleet = json!({"problems": own["problems"], "clusters": [own]});
        let words = "check -f prod.json --baseline - --fail-on unknown";
        folder.pipe(fleet.to_string(), words).code
    };
    assert_eq!([code("prod"), code("staging")], [0, 3]);
}

#[test]
fn a_file_that_is_no_answer_of_check_is_refused() {
    let folder = Folder::new();
    let output = |words| folder.run(words).stdout;
    let whole = output("check -f shop.json -o json");
    for (contents, cause) in [
        (String::new(), "it is empty"),
        ("{}".to_owned(), "not an answer of check"),
        ("[]".to_owned(), "not an answer of check"),
        (MANIFESTS.to_owned(), "not one whole JSON"),
        (whole[..whole.len() / 2].to_owned(), "not one whole JSON"),
        (
            whole.replace("\"effect\"", "\"x\""),
            "missing field `effect`",
        ),
        (output("check -f shop.json"), "not one whole JSON"),
        (output("check -f shop.json -o sarif"), "SARIF"),
        (output("nodes -f shop.json -o json"), "another command"),
        (output("rehearse -f shop.json -o yaml"), "another command"),
    ] {
        folder.write("base", contents);
        (folder.run("check -f shop.json --baseline base"))
            .assert_refused(1, &["baseline in base", cause]);
    }
    (folder.run("check -f shop.json --baseline none")).assert_refused(1, &["baseline in none"]);
    (folder.pipe(whole, "check -f - --baseline -")).assert_refused(1, &["only once"]);
}
