//! `--group-by`, `-n`, and the order of what is shown.

use serde_json::Value;

use super::{Finished, Folder, find, list, shop};

fn forecast(objects: &[Value], flags: &str) -> Finished {
    Folder::new().pipe(list(objects).to_string(), &format!("forecast -f - {flags}"))
}

#[test]
fn a_workloads_own_label_wins_over_its_namespaces() {
    let mut objects = shop();
    find(&mut objects, "Namespace", "shop")["metadata"]["labels"]["team"] = "retail".into();
    find(&mut objects, "StatefulSet", "db")["metadata"]["labels"]["team"] = "data".into();
    let text = forecast(&objects, "worker-1 --group-by team").stdout;
    let (retail, data) = text.split_once("== team=data: Disruptive").expect(&text);
    assert!(retail.contains("== team=retail: Lossy") && retail.contains("Pod shop/debug"));
    assert!(data.contains("StatefulSet shop/db") && !retail.contains("StatefulSet shop/db"));

    let misspelt = forecast(&objects, "worker-1 --group-by taem");
    assert!(
        misspelt
            .stderr
            .contains("no workload or namespace has the label taem")
    );
    assert!(misspelt.stdout.contains("== No taem label: Lossy"));
}

#[test]
fn a_namespace_narrows_what_is_shown_and_not_the_verdict() {
    let run = forecast(&shop(), "worker-1 -n other --fail-on lossy -o wide");
    assert_eq!(run.code, 3);
    assert!(
        run.stdout.contains("\nLossy: ") && !run.stdout.contains("debug"),
        "{run:?}"
    );
    assert!(
        run.stdout
            .contains("The verdict is of every namespace. Only other is shown")
    );

    let data = forecast(&shop(), "worker-1 -n other -o json");
    assert_eq!(data.json(), forecast(&shop(), "worker-1 -o json").json());
}

#[test]
fn json_names_the_team_of_each_problem() {
    let mut objects = shop();
    find(&mut objects, "Namespace", "shop")["metadata"]["labels"]["team"] = "retail".into();
    let answer = forecast(&objects, "worker-1 --group-by team -o json").json();
    assert_eq!(answer["problems"][0]["team"], "retail");
}

#[test]
fn of_equally_harmed_pods_the_most_important_comes_first_and_a_disposable_one_last() {
    let objects = list(&super::shop_with_ranked_bare_pods()).to_string();
    for command in ["forecast", "rehearse"] {
        let run = Folder::new().pipe(&objects, &format!("{command} worker-1 --all -f -"));
        let text = run.stdout;
        let places =
            ["z", "debug", "a"].map(|name| text.find(&format!("shop/{name} ")).expect(&text));
        assert!(places.is_sorted(), "{text}");
    }
}
