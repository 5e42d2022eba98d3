//! From findings to fixes: `-o fixes`, and `--with` and `--accept` on every command.

use serde_json::Value;

use super::check::MANIFESTS;
use super::golden::assert_recorded;
use super::{Folder, find, finish, list, shop};

const OPEN_BUDGET: &str = "
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: payments}
spec: {maxUnavailable: 1}
";

/// A model-written cluster on EKS, with 15 nodes and a dozen teams.
fn eks() -> Folder {
    let folder = Folder::new();
    folder.write("eks.json", include_str!("eks/cluster.json"));
    folder.write("accept.yaml", include_str!("eks/accept.yaml"));
    folder
}

const EKS_ROLL: &str = "rehearse -l eks.amazonaws.com/nodegroup=general -f eks.json";

#[test]
fn each_team_of_a_large_roll_gets_its_section() {
    let words = format!("{EKS_ROLL} --accept accept.yaml --group-by team --fail-on blocked");
    let run = finish(eks().command(&words).env("COLUMNS", "110"));
    assert!(run.code == 3 && !run.stderr.contains("warning"), "{run:?}");
    assert_recorded("eks-teams.txt", &run.stdout);
}

#[test]
fn the_fixes_of_a_full_cluster_make_its_roll_finish() {
    let folder = eks();
    let fixes = folder.run(&format!("{EKS_ROLL} -o fixes")).stdout;
    // A second replica for every lone one would leave the drain no room.
    assert!(fixes.contains("# Held back"), "{fixes}");
    let roll = folder
        .pipe(fixes, &format!("{EKS_ROLL} --with - -o json"))
        .json();
    assert_eq!(roll["finishes"], true);
}

#[test]
fn every_command_that_forecasts_writes_fixes_that_it_takes_back() {
    let folder = Folder::new();
    for command in [
        "forecast worker-2",
        "nodes",
        "plan",
        "rehearse worker-2",
        "check",
    ] {
        let words = format!("{command} -f shop.json --group-by app");
        let fixes = folder.run(&format!("{words} -o fixes")).stdout;
        let why = "# Team: payments\n# Stops: Deployment shop/payments (BudgetNeverOpens).";
        assert!(fixes.contains(why), "{command}: {fixes}");
        let run = folder.pipe(fixes, &format!("{words} --with - -o json"));
        assert!(
            run.code == 0 && !run.stdout.contains("BudgetNeverOpens"),
            "{run:?}"
        );
    }
    folder
        .run("show worker-1 -f shop.json -o fixes")
        .assert_refused(1, &["no -o fixes"]);
}

#[test]
fn a_file_with_nothing_to_fix_can_still_be_given_to_with() {
    let folder = Folder::new();
    let fixes = folder.run("forecast worker-4 -f shop.json -o fixes").stdout;
    assert!(fixes.contains("no manifest to apply"), "{fixes}");
    assert_eq!(
        folder
            .pipe(fixes, "forecast worker-4 -f shop.json --with -")
            .code,
        0
    );
    folder
        .pipe("", "forecast worker-4 -f shop.json --with -")
        .assert_refused(1, &[]);
}

#[test]
fn a_fix_says_where_it_belongs_and_a_team_s_name_stays_in_its_comment() {
    let folder = Folder::new();
    for (mark, key, value, tool) in [
        ("labels", "app.kubernetes.io/managed-by", "Helm", "Helm"),
        (
            "annotations",
            "argocd.argoproj.io/tracking-id",
            "shop:policy/PodDisruptionBudget:shop/payments",
            "Argo CD",
        ),
        ("labels", "kustomize.toolkit.fluxcd.io/name", "shop", "Flux"),
    ] {
        let mut objects = shop();
        find(&mut objects, "PodDisruptionBudget", "payments")["metadata"][mark][key] = value.into();
        find(&mut objects, "Namespace", "shop")["metadata"]["labels"]["team"] =
            "x\nkind: Pod".into();
        folder.write("dump.json", list(&objects).to_string());
        let words = "forecast worker-2 -f dump.json --complete --group-by team -o fixes";
        let fixes = folder.run(words).stdout;
        assert!(fixes.contains(&format!("# {tool} manages it")), "{fixes}");
        let manifests: Vec<Value> = serde_saphyr::from_multiple(&fixes).unwrap();
        assert_eq!(
            Vec::from_iter(manifests.iter().map(|it| &it["kind"])),
            ["PodDisruptionBudget"]
        );
    }
}

#[test]
fn every_command_that_forecasts_takes_a_fix() {
    let folder = Folder::new();
    folder.write("fix/budget.yaml", OPEN_BUDGET);
    for command in ["forecast", "nodes", "plan", "rehearse", "check"] {
        let node = if command == "check" { "" } else { " worker-2" };
        let words = format!("{command}{node} -f shop.json -n shop -o json");
        assert!(
            folder.run(&words).stdout.contains("BudgetNeverOpens"),
            "{command}"
        );
        for run in [
            folder.run(&format!("{words} --with fix")),
            folder.pipe(OPEN_BUDGET, &format!("{words} --with -")),
        ] {
            assert!(
                run.code == 0 && !run.stdout.contains("BudgetNeverOpens"),
                "{run:?}"
            );
            assert!(run.stderr.contains("payments configured"), "{run:?}");
        }
    }
    for flag in ["--with fix", "--accept fix"] {
        let run = folder.run(&format!("backup worker-1 -f shop.json {flag}"));
        run.assert_refused(2, &["unexpected argument"]);
    }
}

#[test]
fn a_fix_that_cannot_be_read_in_full_is_refused() {
    let folder = Folder::new();
    folder.write("fix/budget.yaml", OPEN_BUDGET);
    folder.write("fix/broken.yaml", "apiVersion: v1\nkind: Pod\nmetadata: [");
    folder.write("empty/notes.txt", "");
    for (flags, cause) in [
        ("-f shop.json --with fix", "broken.yaml"),
        ("-f shop.json --with empty", "no manifests"),
        ("-f shop.json --with missing.yaml", "missing.yaml"),
        ("-f - --with -", "only once"),
    ] {
        folder
            .run(&format!("nodes {flags}"))
            .assert_refused(1, &[cause]);
    }
}

#[test]
fn a_second_file_with_a_differing_copy_is_a_warning() {
    let (folder, mut objects) = (Folder::new(), shop());
    folder.write("dump.json", list(&objects).to_string());
    let budget = find(&mut objects, "PodDisruptionBudget", "payments");
    folder.write("same.json", budget.to_string());
    budget["spec"]["maxUnavailable"] = 1.into();
    folder.write("changed.json", budget.to_string());
    assert_eq!(folder.run("nodes -f dump.json -f same.json").stderr, "");
    let said = folder.run("nodes -f dump.json -f changed.json").stderr;
    assert!(
        said.contains("copies of PodDisruptionBudget shop/payments") && said.contains("--with"),
        "{said}"
    );
}

#[test]
fn check_points_at_the_fix_that_is_wrong() {
    let folder = Folder::new();
    folder.write("app.yaml", MANIFESTS);
    let web = |fix: &str| {
        folder.write(
            "fix.yaml",
            OPEN_BUDGET
                .replace("payments", "web")
                .replace("maxUnavailable: 1", fix),
        );
        let mut answer = folder
            .run("check -f app.yaml --with fix.yaml -o json")
            .json();
        let mut workloads = answer["workloads"].as_array_mut().unwrap().iter_mut();
        workloads.find(|it| it["name"] == "web").unwrap().take()
    };
    assert_eq!(web("minAvailable: 2")["verdict"], "Safe");
    assert_eq!(
        web("minAvailable: 3")["findings"][0]["location"]["file"],
        "fix.yaml"
    );
}

#[test]
fn checks_gate_leaves_out_what_is_accepted() {
    let folder = Folder::new();
    folder.write("app.yaml", MANIFESTS);
    let run = |reasons: &str, flags: &str| {
        let other = "{namespace: other, reasons: [BarePod], why: Another team's.}";
        let entries =
            format!("accept: [{{namespace: default, reasons: [{reasons}], why: Known.}}, {other}]");
        folder.write("accept.yaml", entries);
        folder.run(&format!("check -f app.yaml --accept accept.yaml {flags}"))
    };
    let mut reasons = vec!["NoReadyReplica"];
    for (more, gate) in [
        ("BarePod", "Lossy"),
        ("JobFails", "Blocked"),
        ("BudgetNeverOpens", "Disruptive"),
        ("ToleratesCordon", "Disruptive"),
        ("LoadBalancerDown", "Unknown"),
        ("BudgetSelectsNothing", "Safe"),
    ] {
        reasons.push(more);
        let answer = run(&reasons.join(","), "-o json").json();
        assert_eq!(
            [&answer["verdict"], &answer["gateVerdict"]],
            ["Lossy", gate]
        );
    }
    assert_eq!(run("BarePod", "--fail-on lossy").code, 3);
    assert_eq!(run("BarePod, JobFails", "--fail-on lossy").code, 0);
    assert!(run("BarePod", "--all").stdout.contains("accepted: Known"));
    let log = run("BarePod", "-o sarif").stdout;
    assert_eq!(log.matches("suppressions").count(), 1, "{log}");

    // An entry for another namespace is of no use only where every namespace was judged.
    assert!(
        run("BarePod", "-o text")
            .stderr
            .contains("entry 2 (Another team's.) matches nothing")
    );
    assert_eq!(run("BarePod", "-n default").stderr, "");
    assert!(
        run("QuorumLost", "-n default")
            .stderr
            .contains("entry 1 (Known.) matches nothing")
    );
}
