//! The Ansible playbook, run by Ansible.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use harness::api::name_of;
use harness::objects::{
    budget, daemon_set, deployment, local_volume, pod, preview, service, stateful_set,
};
use harness::plane::Plane;
use harness::process::{Finished, Run};
use harness::tools::{checkout, tool};
use serde_json::{Value, json};

const MARK: &str = "drainsight.io/roll";
/// It notes the node and the nodes that are cordoned, unless the node has a file that fails it.
const MAINTENANCE: &str = "[ ! -e broken-{{ node }} ] && echo {{ node }}: \
    $(kubectl get nodes --field-selector spec.unschedulable=true -o name | cut -d/ -f2) >> maintained";
/// What a fault runs to end Ansible as abruptly as can be.
pub(super) const KILL: &str = "kill -KILL $PLAYBOOK; exit 1";

/// One command line, to run any number of times.
pub(super) struct Playbook<'a> {
    plane: &'a Plane,
    hosts: &'a str,
    variables: Value,
}

impl<'a> Playbook<'a> {
    pub(super) fn new(plane: &'a Plane, hosts: &'a str, mut variables: Value) -> Self {
        let task = json!({"delegate_to": "localhost", "ansible.builtin.shell": {
            "cmd": MAINTENANCE, "chdir": plane.dir(),
        }});
        for name in ["patch.yaml", "other.yaml"] {
            plane.scratch.write(name, json!([task]).to_string());
        }
        variables["maintenance_tasks"] = "patch.yaml".into();
        Self {
            plane,
            hosts,
            variables,
        }
    }

    /// `fault` holds arms of a shell's `case` on the arguments of each call of kubectl.
    fn run(&self, flags: &[&str], fault: &str) -> Finished {
        let (plane, real) = (self.plane, tool("kubectl"));
        let script = format!(
            "#!/bin/sh\nreal='{}'\necho \"$*\" >> '{}/calls'\n\
             case \"$*\" in {fault} esac\nexec \"$real\" \"$@\"\n",
            real.display(),
            plane.dir().display(),
        );
        let kubectl = plane.scratch.write("bin/kubectl", script);
        fs::set_permissions(kubectl, fs::Permissions::from_mode(0o755)).unwrap();
        plane.scratch.write("calls", "");
        plane
            .command("sh")
            .args(["-c", r#"PLAYBOOK=$$ PATH="$PWD/bin:$PATH" exec "$@""#, "sh"])
            .arg(tool("ansible-playbook"))
            .arg(checkout().join("contrib/ansible/rolling-drain.yaml"))
            .args(["-i", self.hosts, "-e", &self.variables.to_string()])
            .args(flags)
            .current_dir(plane.dir())
            .env("ANSIBLE_HOME", plane.dir())
            .env("LC_ALL", "C.UTF-8")
            .input("")
            .finish()
    }

    #[track_caller]
    pub(super) fn finishes(&self, flags: &[&str]) -> String {
        let run = self.run(flags, "");
        assert_eq!(run.code, Some(0), "{}{}", run.stdout, run.stderr);
        run.stdout
    }

    #[track_caller]
    fn stops(&self, flags: &[&str], fault: &str, words: &str) {
        let run = self.run(flags, fault);
        let said = run.stdout + &run.stderr;
        assert!(run.code == Some(2) && said.contains(words), "{said}");
    }

    #[track_caller]
    pub(super) fn is_killed(&self, fault: &str) {
        let run = self.run(&[], fault);
        assert_eq!(run.code, None, "{}{}", run.stdout, run.stderr);
    }
}

pub(super) fn lines(plane: &Plane, file: &str) -> Vec<String> {
    let text = fs::read_to_string(plane.dir().join(file)).unwrap_or_default();
    text.lines().map(String::from).collect()
}

/// The calls of kubectl in the last run that have these words.
fn calls(plane: &Plane, words: &str) -> Vec<String> {
    let mut calls = lines(plane, "calls");
    calls.retain(|call| call.contains(words));
    calls
}

fn nodes_with(plane: &Plane, has: impl Fn(&Value) -> bool) -> String {
    let nodes = plane.api().list("/api/v1/nodes");
    Vec::from_iter(nodes.iter().filter(|node| has(node)).map(name_of)).join(" ")
}

pub(super) fn cordoned(plane: &Plane) -> String {
    nodes_with(plane, |node| node["spec"]["unschedulable"] == true)
}

fn marked(plane: &Plane) -> String {
    nodes_with(plane, |it| it["metadata"]["annotations"][MARK].is_string())
}

pub(super) fn add_database(plane: &Plane, node: &str) {
    let name = format!("db-{node}");
    for object in local_volume(&name, "default", node) {
        plane.create(object);
    }
    plane.create(stateful_set(&name, 1).claim(&name));
}

#[test]
fn the_playbook_stops_at_each_risk_until_it_is_accepted_and_then_resumes() {
    let plane = Plane::start();
    plane.add_nodes(&["a", "b", "c"]);
    plane.create(daemon_set("logs"));
    plane.create(deployment("web", 1).empty_dir("/cache").on("a"));
    plane.create(pod("debug").on("b"));
    plane.create(deployment("ledger", 1).on("b"));
    plane.await_ready_pods("default", "", 6);
    plane.create(budget("ledger", 0));
    let play = Playbook::new(&plane, "a,b", json!({"fail_on": "blocked"}));

    // The plugin's lines stand as they are, so that a command can be copied.
    let command = "\n    kubectl -n default patch pdb/ledger -p '{\"spec\":";
    play.stops(&[], "", command);
    assert_eq!(calls(&plane, "forecast a").len(), 1);
    assert_eq!(lines(&plane, "maintained"), ["a: a"]);
    let web = plane.await_ready_pods("default", "app=web", 1).remove(0);
    assert_ne!(web["spec"]["nodeName"], "a");

    let accept = "accept: [{namespace: default, reasons: [BarePod, BudgetNeverOpens], why: Test.}]";
    plane.scratch.write("accept.yaml", accept);
    plane.scratch.write("rules.yaml", "rules: []");
    let files = "-eaccept=accept.yaml rules=rules.yaml";
    play.stops(&[files], "", "add -e force_accepted=true");
    assert_eq!(calls(&plane, "/rules.yaml").len(), 1);
    play.finishes(&[files, "-eforce_accepted=true", "--check"]);
    assert_eq!([cordoned(&plane), marked(&plane)], ["", "a"]);
    assert_eq!(plane.pods("default", "app=debug").len(), 1);

    play.finishes(&[files, "-eforce_accepted=true"]);
    assert_eq!(lines(&plane, "maintained"), ["a: a", "b: b"]);
    assert_eq!([cordoned(&plane), marked(&plane)], ["", ""]);
}

#[test]
fn the_playbook_trusts_no_failed_call_no_undone_cordon_and_no_stale_mark() {
    let plane = Plane::start_api_only();
    plane.add_nodes(&["a", "b"]);
    let play = Playbook::new(&plane, "a,b", json!({}));

    let outage = "*--raw*) echo 'The server is away.' >&2; exit 1;;";
    play.stops(&[], outage, "\nThe server is away.\n");
    play.stops(&[], "patch*) exit 0;;", "The cordon of a did not take");
    assert!(calls(&plane, "drain a").is_empty());
    let undone = r#"drain\ b*) exec "$real" uncordon b;;"#;
    play.stops(&[], undone, "Somebody has uncordoned b");
    assert_eq!(lines(&plane, "maintained"), ["a: a"]);

    let node = plane.api().get("/api/v1/nodes/a");
    let mark = node["metadata"]["annotations"][MARK].as_str().unwrap();
    let (roll, _) = mark.rsplit_once(' ').unwrap();
    let old = format!("{MARK}={roll} 2020-01-01T00:00:00Z");
    plane.kubectl(&["annotate", "node", "a", "--overwrite", &old]);
    play.stops(&[], "", "left unfinished at 2020-01-01");
    for (flag, forecasts_of_a) in [
        ("-eresume=true", 0),
        ("-eresume=false", 1),
        ("-emaintenance_tasks=other.yaml", 1),
    ] {
        play.finishes(&[flag, "--check"]);
        assert_eq!(calls(&plane, "forecast a").len(), forecasts_of_a, "{flag}");
    }

    // It is killed when only some of the marks have gone.
    let run = play.run(
        &["-eresume=true"],
        &format!(r#"*roll-) "$real" annotate node a {MARK}-; {KILL};;"#),
    );
    assert_eq!((run.code, marked(&plane).as_str()), (None, "b"), "{run:?}");
    play.finishes(&[]);
    assert_eq!(lines(&plane, "maintained"), ["a: a", "b: b"]);
    assert_eq!([cordoned(&plane), marked(&plane)], ["", ""]);
}

#[test]
fn the_playbook_resumes_a_plan_in_which_pods_wait_for_their_node() {
    let plane = Plane::start();
    plane.install_chart(&[]);
    plane.add_nodes(&["a", "b", "c", "d"]);
    add_database(&plane, "a");
    add_database(&plane, "b");
    // The record of b must then be found under another name.
    plane.create(preview("b", &["d"]));
    plane.await_ready_pods("default", "", 2);
    let _operator = plane.operator().start();
    plane.cordon("a");

    let plan = json!({"inPlace": true, "batches": [{"nodes": ["b", "c"]}, {"nodes": ["a"]}]});
    let units = format!("\u{feff}{plan}\r\n");
    let utf16 = Vec::from_iter(units.encode_utf16().flat_map(u16::to_le_bytes));
    plane.scratch.write("plan.json", utf16);
    let play = Playbook::new(&plane, "a,b,c,d", json!({"plan": "plan.json"}));

    play.is_killed(&format!(r#"drain\ b*) "$real" "$@"; {KILL};;"#));
    let broken = plane.scratch.write("broken-b", "");
    play.stops(&[], "", "The maintenance of b failed");
    fs::remove_file(broken).unwrap();
    play.is_killed(&format!("uncordon*) {KILL};;"));
    assert_eq!(cordoned(&plane), "a b c");

    let said = play.finishes(&[]);
    assert!(
        said.contains("In no batch: d") && said.contains("did not cordon them: a."),
        "{said}"
    );
    assert_eq!(
        calls(&plane, "Recovered"),
        ["drainsight wait b c --for=Recovered --timeout=600s"]
    );
    assert_eq!(
        lines(&plane, "maintained"),
        ["c: a b c", "b: a b c", "a: a"]
    );
    assert_eq!([cordoned(&plane), marked(&plane)], ["a", ""]);
    plane.await_ready_pods("default", "app=db-b", 1);
}

#[test]
fn the_playbook_lets_accepted_risks_past_the_operator_but_not_past_a_dead_one() {
    let plane = Plane::start();
    plane.install_chart(&[]);
    plane.add_nodes(&["a", "b"]);
    add_database(&plane, "a");
    plane.create(daemon_set("edge").only_on("a"));
    plane.create(service("edge").spec(json!({"type": "LoadBalancer"})));
    plane.await_ready_pods("default", "", 2);
    let mut operator = plane.operator().start();
    let accept = json!({"accept": [{
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "default"}},
        "reasons": ["VolumeNodeAffinity", "NoReadyReplica", "LoadBalancerDown"],
        "why": "It is a lab.",
    }]});
    plane.scratch.write("accept.yaml", accept.to_string());
    let play = Playbook::new(&plane, "a,", json!({"accept": "accept.yaml"}));
    play.finishes(&[]);

    // The same command is now a new roll.
    assert!(operator.process.terminate().success());
    play.stops(&["-etimeout_seconds=7"], "", "no operator is keeping");
    assert!(calls(&plane, "drain a").is_empty());
    assert_eq!(lines(&plane, "maintained"), ["a: a"]);
}
