//! `scripts/demo`: a small shop on a throwaway cluster, a rehearsal of its upgrade, and one node's
//! drain from preview to record.

use std::time::Duration;

use anstream::{print, println};
use anstyle::{AnsiColor, Style};
use serde_json::{Value, json};
use tokio::signal::unix::{SignalKind, signal};

use clap::Parser;
use harness::api::condition;
use harness::objects::{
    HOSTNAME, ZONE, budget, daemon_set, deployment, local_volume, namespace, node, pod, preview,
    stateful_set,
};
use harness::operator::Operator;
use harness::plane::Plane;
use harness::process::Run;
use harness::tools::plugin_folders;

const SHOP: &str = "shop";

const INSTALL_BY_HAND: &str = "
# No container runs here, so the chart gets no replicas, and the operator runs as a process.
helm install drainsight charts/drainsight -n drainsight --create-namespace --set replicaCount=0
drainsight controller --admin-addr 127.0.0.1:0 &

# Once the operator has logged that it is leading:
kubectl cordon worker-1
kubectl get drainreports";

/// Shows Drainsight on a throwaway cluster, which stays up until Ctrl-C.
#[derive(Parser)]
struct Options {
    /// Only start the cluster and its workloads, so that you can install the operator yourself
    #[arg(long)]
    no_operator: bool,
}

fn main() {
    let options = Options::parse();
    heading("Starting etcd, kube-apiserver, kube-controller-manager and kube-scheduler");
    println!(
        "They are real, and listen on loopback. The kubelets are stand-ins: no container runs."
    );
    let plane = Plane::start();

    heading("Opening a small shop");
    open_shop(&plane);
    let columns = "custom-columns=POD:.metadata.name,NODE:.spec.nodeName,OWNER:.metadata.ownerReferences[0].kind";
    show(
        &plane,
        &format!("-n shop get pods --sort-by=.spec.nodeName -o {columns}"),
    );

    let operator = (!options.no_operator).then(|| tour(&plane));

    heading("The cluster is yours. In another terminal, in this folder:");
    let [drainsight, kubectl] = plugin_folders().map(|folder| quoted(&folder.to_string_lossy()));
    let kubeconfig = quoted(&plane.kubeconfig().to_string_lossy());
    println!("export KUBECONFIG={kubeconfig} PATH={drainsight}:{kubectl}:\"$PATH\"");
    println!();
    println!("kubectl drainsight nodes");
    if let Some(operator) = &operator {
        println!("kubectl drainsight restore shop/price-import | kubectl apply -f -");
        println!("kubectl uncordon worker-1");
        println!(
            "curl -s http://{}/metrics | grep ^drainsight_",
            operator.admin
        );
    } else {
        println!("{INSTALL_BY_HAND}");
    }
    println!("\nCtrl-C stops the cluster and deletes its files.");
    await_interrupt();
    heading("Cleaning up");
}

/// Installs the operator, and follows one node from its preview to its record.
fn tour(plane: &Plane) -> Operator {
    heading("Installing the chart, and running the operator with its ServiceAccount's token");
    plane.install_chart(&["rescue.enabled=true"]);
    let operator = plane.operator().name("demo").flags(["--rescue"]).start();

    heading("Before: a DrainReport of your own is a preview, and touches no node");
    let saturday = Value::from(preview("saturday", &["worker-2"]));
    print!("{}", serde_saphyr::to_string(&saturday).expect("YAML"));
    plane.create(saturday);
    plane.await_report("saturday", "Blocked", |report| {
        report["status"]["verdict"] == "Blocked"
    });
    show(plane, "drainsight show saturday");

    heading("Before an upgrade: rehearse it, here with a new node for each old one");
    show(
        plane,
        "drainsight rehearse --max-surge 1 --max-unavailable 0",
    );

    heading("A cordon evicts nothing, and makes a report named after the node");
    show(plane, "cordon worker-1");
    plane.await_report("worker-1", "Cordoned", |report| {
        report["status"]["phase"] == "Cordoned"
    });
    show(plane, "get drainreports");
    show(plane, "drainsight show worker-1");

    heading("During: a real drain, against that advice");
    show(
        plane,
        "drain worker-1 --force --ignore-daemonsets --delete-emptydir-data",
    );
    plane.await_report("worker-1", "Drained, with every move made", |report| {
        let mut pods = report["status"]["pods"].as_array().into_iter().flatten();
        condition(report, "Drained") == Some("True")
            && pods.all(|pod| pod["fate"] != "Moves" || pod["outcome"] == "Replaced")
    });

    heading("After: the record holds the forecast beside what happened");
    show(plane, "get drainreports");
    show(plane, "drainsight show worker-1");
    operator
}

/// worker-1 has a pod of each fate, worker-2 has a budget that never opens, and the rest are safe.
fn open_shop(plane: &Plane) {
    for (name, zone) in [
        ("worker-1", "a"),
        ("worker-2", "a"),
        ("worker-3", "b"),
        ("worker-4", "b"),
    ] {
        plane.create(node(name).label(ZONE, zone));
    }
    plane.create(namespace(SHOP));
    for object in local_volume("db-data", SHOP, "worker-1") {
        plane.create(object);
    }
    let one_web_pod_a_node = json!({"topologySpreadConstraints": [{
        "topologyKey": HOSTNAME, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule",
        "nodeTaintsPolicy": "Honor", "labelSelector": {"matchLabels": {"app": "web"}},
    }]});
    for object in [
        deployment("web", 4)
            .cpu("250m")
            .empty_dir("/cache")
            .pod_spec(one_web_pod_a_node),
        budget("web", 1),
        stateful_set("db", 1).cpu("1").claim("db-data"),
        deployment("payments", 1).cpu("500m").on("worker-2"),
        budget("payments", 0),
        daemon_set("logs"),
        pod("price-import").on("worker-1"),
    ] {
        plane.create(object.namespace(SHOP));
    }
    plane.await_ready_pods(SHOP, "", 11);
    let web_budget = "/apis/policy/v1/namespaces/shop/poddisruptionbudgets/web";
    plane.await_object(web_budget, "open", |budget| {
        budget["status"]["disruptionsAllowed"] == 1
    });
    plane.kubelets().set_start_delay(Duration::from_secs(2));
}

fn heading(text: &str) {
    let style = Style::new().bold();
    println!("\n{style}== {text}{style:#}");
}

/// Prints a kubectl command, then runs it on this terminal.
fn show(plane: &Plane, arguments: &str) {
    let style = AnsiColor::Cyan.on_default();
    println!("\n{style}$ kubectl {arguments}{style:#}");
    let mut kubectl = plane.kubectl_command(&Vec::from_iter(arguments.split(' ')));
    kubectl
        .stdout(std::io::stdout())
        .stderr(std::io::stderr())
        .succeed();
}

/// A word as a shell needs it.
fn quoted(word: &str) -> String {
    shlex::try_quote(word)
        .expect("a path has no NUL")
        .into_owned()
}

/// An interrupt that comes earlier kills this program, and the harness's watchdogs clean up.
fn await_interrupt() {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build();
    runtime.expect("a runtime").block_on(async {
        let mut terminate = signal(SignalKind::terminate()).expect("a signal handler");
        tokio::select! {
            _ = tokio::signal::ctrl_c() => {}
            _ = terminate.recv() => {}
        }
    });
}
