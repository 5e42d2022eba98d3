//! The spine of the manual's walk-through: fixes, a plan, a ticket, an interrupted roll and its story.

use harness::objects::{budget, deployment, pod};
use harness::plane::Plane;
use harness::process::Run;
use harness::wait::until;
use serde_json::json;

use super::playbook::{KILL, Playbook, add_database, cordoned, lines};
use super::{answer, each, plugin};

const PLAN: &str = "plan a b --in-place --node-time 5m --accept accept.yaml";

#[test]
fn an_upgrade_goes_from_its_fixes_to_its_post_mortem() {
    let plane = Plane::start();
    plane.install_chart(&[]);
    plane.add_nodes(&["a", "b", "c"]);
    add_database(&plane, "a");
    plane.create(pod("debug").on("b"));
    // The fixes must not cost an object that kubectl applied what they leave out.
    let at_least_one = json!({"maxUnavailable": null, "minAvailable": 1});
    for manifest in [
        deployment("ledger", 1)
            .on("b")
            .annotation("owner", "payments"),
        budget("ledger", 0).spec(at_least_one),
        deployment("web", 1).on("a"),
    ] {
        plane
            .kubectl_command(&["apply", "-f", "-"])
            .input(&manifest.0.to_string())
            .succeed();
    }
    plane.await_ready_pods("default", "", 4);
    let _operator = plane.operator().start();
    let accept = "accept: [{namespace: default, reasons: [BarePod], why: It is a leftover.}]";
    plane.scratch.write("accept.yaml", accept);
    assert_eq!(
        each(&answer(&plane, PLAN)["needsAction"], "name"),
        json!(["b"])
    );

    let fixes = plugin(&plane, &format!("{PLAN} -o fixes")).succeed();
    plane.scratch.write("fixes.yaml", &fixes);
    assert_eq!(
        answer(&plane, &format!("{PLAN} --with fixes.yaml"))["finishes"],
        true
    );
    let mut commands = fixes
        .lines()
        .filter_map(|line| line.strip_prefix("#   kubectl create"));
    let paste = format!("kubectl create{}", commands.next().unwrap());
    plane
        .command("sh")
        .args(["-c", &paste])
        .current_dir(plane.dir())
        .succeed();
    plane.await_ready_pods("default", "", 6);
    let ledger = plane
        .api()
        .get("/apis/apps/v1/namespaces/default/deployments/ledger");
    assert_eq!(ledger["metadata"]["annotations"]["owner"], "payments");
    for name in ["ledger", "web"] {
        let path = format!("/apis/policy/v1/namespaces/default/poddisruptionbudgets/{name}");
        plane.await_object(&path, "open", |it| it["status"]["disruptionsAllowed"] == 1);
    }

    let plan = answer(&plane, PLAN);
    plane.scratch.write("plan.json", plan.to_string());
    let rehearse = "rehearse --plan plan.json --accept accept.yaml";
    let rehearsal = answer(&plane, rehearse);
    assert_eq!(each(&plan["batches"], "nodes"), json!([["a"], ["b"]]));
    assert_eq!(each(&rehearsal["steps"], "nodes"), json!([["a"], ["b"]]));
    plane.scratch.write("rehearsal.json", rehearsal.to_string());
    let ticket = format!("{rehearse} --at 2027-01-09T22:00:00Z -o html");
    assert!(
        plugin(&plane, &ticket)
            .succeed()
            .contains("2027-01-09 22:05")
    );

    let play = Playbook::new(
        &plane,
        "a,b,c",
        json!({"plan": "plan.json", "accept": "accept.yaml"}),
    );
    play.is_killed(&format!(r#"drain\ b*) "$real" "$@"; {KILL};;"#));
    assert_eq!(cordoned(&plane), "b");
    play.finishes(&[]);
    assert_eq!(lines(&plane, "maintained"), ["a: a", "b: b"]);

    let show = || answer(&plane, "show --rehearsal rehearsal.json");
    let story = until("the records to end", show, |story| {
        story["complete"] == true
    });
    assert_eq!(each(&story["drains"], "node"), json!(["a", "b"]));
    assert_eq!(each(&story["outages"], "name"), json!(["db-a"]));
    assert_eq!(story["problems"][0]["name"], "debug");
    assert_eq!(story["rehearsal"]["differences"], json!([]));
}
