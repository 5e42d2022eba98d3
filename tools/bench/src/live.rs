//! The plugin and the operator, on one large cluster in a real API server. No controller runs there.

use std::collections::BTreeMap;
use std::thread::sleep;
use std::time::{Duration, Instant};

use harness::api::{collection_of, name_of, path_of};
use harness::net::Relay;
use harness::objects::{namespace, pod};
use harness::operator::Operator;
use harness::plane::Plane;
use harness::process::Run;
use harness::shortcuts::REPORTS;
use harness::tools::drainsight;
use harness::wait::{DEADLINE, eventually_within};
use http::Method;
use serde_json::{Value, json};

use crate::generate::{Cluster, Shape, node_name};
use crate::measure::{
    MIB, await_idle, cpu_seconds, heading, latency_row, median, peak_mib, ratio, resident_mib, row,
};
use crate::{Options, Section, churn};

pub(crate) struct Live {
    pub(crate) plane: Plane,
    pub(crate) nodes: usize,
}

/// Seconds from sending a cordon until a watch delivers the node's report with its pods.
pub(crate) struct CordonTimes {
    pub(crate) first: f64,
    /// Until the report also counts in every other drain.
    pub(crate) whole: f64,
}

pub(crate) fn run(options: &Options) {
    use Section::{Churn, Cordon, Memory, Plugin, Relist, Start, Still};
    let of_operator = [Start, Memory, Cordon, Still, Relist, Churn];
    let runs_operator = of_operator.into_iter().any(|section| options.runs(section));
    if !runs_operator && !options.runs(Plugin) {
        return;
    }
    let live = Live::load(options.live_nodes.into());
    if options.runs(Plugin) {
        live.plugin();
    }
    if !runs_operator {
        return;
    }
    if options.runs(Start) {
        live.start();
    }
    let scheduler_mib =
        (options.runs(Memory) || options.runs(Relist)).then(|| live.scheduler_peak());
    let operator = live.plane.operator().start();
    operator.await_metric("drainsight_leader", &[], Some(1.0));
    await_idle(operator.process.id());
    let compare_memory = |title| {
        let (ours, theirs) = (
            peak_mib(operator.process.id()),
            scheduler_mib.expect("it was measured"),
        );
        heading(title);
        row("drainsight controller", format!("{ours:.1} MiB"));
        row(
            "kube-scheduler, after its start",
            format!("{theirs:.1} MiB"),
        );
        ratio("less memory", theirs, ours, 20.0);
    };
    // Churn is measured against a quiet cordon.
    let quiet_cordon = (options.runs(Cordon) || options.runs(Churn)).then(|| live.cordon());
    if options.runs(Memory) {
        compare_memory("memory: the peak so far, with the guard on");
    }
    if options.runs(Still) {
        live.still(&operator, Duration::from_secs(options.still_seconds));
    }
    if options.runs(Relist) {
        live.relist(&operator);
        compare_memory(
            "relist: the peak after the API server restarts and every pod is listed again",
        );
    }
    if let Some(quiet_cordon) = quiet_cordon.filter(|_| options.runs(Churn)) {
        churn::run(&live, &operator, quiet_cordon, options);
    }
}

impl Live {
    fn load(nodes: usize) -> Self {
        let cluster = Cluster {
            nodes,
            shape: Shape::Typical,
        };
        heading(format!(
            "Loading {nodes} nodes and {} pods into kube-apiserver",
            cluster.pods()
        ));
        let live = Self {
            plane: Plane::start_api_only(),
            nodes,
        };
        live.plane.install_chart(&[]);
        cluster.build(6, &|object| live.store(&object));
        live
    }

    /// Creates an object with its status, which only a Node keeps through a POST.
    pub(crate) fn store(&self, object: &Value) -> Value {
        let stored = self.plane.api().post(&collection_of(object), object);
        if object["status"].is_object() && object["kind"] != "Node" {
            let path = format!("{}/status", path_of(object));
            self.plane
                .api()
                .patch(&path, &json!({"status": object["status"]}));
        }
        stored
    }

    /// Deletes a pod without waiting for a kubelet, since there is none.
    pub(crate) fn delete_now(&self, path: &str) {
        let options = json!({"gracePeriodSeconds": 0});
        self.plane
            .api()
            .call(Method::DELETE, path, &options)
            .expect("a pod");
    }

    pub(crate) fn time_cordon(&self, node: &str) -> CordonTimes {
        let reports = self
            .plane
            .api()
            .watch(&format!("{REPORTS}?fieldSelector=metadata.name={node}"));
        // The watch has taken this client's connection, and making the next is not the operator's time.
        self.plane.api().get("/version");
        let start = Instant::now();
        self.plane.cordon(node);
        let mut first = None;
        loop {
            let status = &reports.recv_timeout(DEADLINE).expect("a report")["status"];
            if status["phase"] == "Cordoned" && status["pods"][0].is_object() {
                let whole = start.elapsed().as_secs_f64();
                let first = *first.get_or_insert(whole);
                let mut gaps = status["gaps"].as_array().into_iter().flatten();
                if gaps.all(|gap| gap["kind"] != "Backlog") {
                    return CordonTimes { first, whole };
                }
            }
        }
    }

    fn dry_run(&self, node: &str) {
        let flags = ["--dry-run=server", "--force", "--ignore-daemonsets"];
        self.plane.kubectl(&[&["drain", node][..], &flags].concat());
    }

    fn plugin(&self) {
        heading("plugin: one node's forecast from the live cluster, median of five runs");
        let server = self.plane.process_id("kube-apiserver");
        let measure = |label: &str, command: &dyn Fn(&str)| {
            await_idle(server);
            let (mut seconds, mut cpu) = (Vec::new(), Vec::new());
            for node in (0..5).map(node_name) {
                let (start, cpu_before) = (Instant::now(), cpu_seconds(server));
                command(&node);
                seconds.push(start.elapsed().as_secs_f64());
                cpu.push(cpu_seconds(server) - cpu_before);
            }
            let (seconds, cpu) = (median(&seconds), median(&cpu));
            row(
                label,
                format!("{seconds:.2} s, and {cpu:.2} CPU seconds of the API server"),
            );
            seconds
        };
        let ours = measure("drainsight forecast NODE", &|node| {
            self.plane
                .command(drainsight())
                .args(["forecast", node])
                .succeed();
        });
        let theirs = measure("kubectl drain --dry-run=server", &|node| self.dry_run(node));
        ratio("faster", theirs, ours, 1.25);
    }

    fn start(&self) {
        heading("start: from launch to /readyz");
        let relay = Relay::to(self.plane.address());
        let launch = self.plane.operator().via(relay.address);
        let start = Instant::now();
        let mut operator = launch.start();
        row(
            "time to ready",
            format!("{:.1} s", start.elapsed().as_secs_f64()),
        );
        row(
            "CPU",
            format!("{:.1} s", cpu_seconds(operator.process.id())),
        );
        await_idle(operator.process.id());
        row(
            "bytes on the wire, until idle",
            format!("{:.1} MiB", relay.bytes() as f64 / MIB),
        );
        let mut verbs = BTreeMap::<String, usize>::new();
        for request in self.plane.operator_requests() {
            *verbs
                .entry(request["verb"].as_str().unwrap_or_default().to_owned())
                .or_default() += 1;
        }
        let counts = verbs.iter().map(|(verb, count)| format!("{count} {verb}"));
        row("requests, until idle", Vec::from_iter(counts).join(", "));
        operator.process.terminate();
    }

    fn scheduler_peak(&self) -> f64 {
        let scheduler = self.plane.start_scheduler();
        // It can only bind this pod once its caches are full.
        let probe = pod("scheduler-probe").namespace("agents");
        let path = path_of(&self.plane.create(probe));
        self.plane
            .await_object(&path, "bound", |pod| pod["spec"]["nodeName"].is_string());
        await_idle(scheduler);
        let peak = peak_mib(scheduler);
        self.plane.stop("kube-scheduler");
        self.delete_now(&path);
        peak
    }

    /// Gives the median time from a cordon to its report, in seconds.
    fn cordon(&self) -> f64 {
        heading("cordon: nine nodes, one after another, each left cordoned");
        let nodes = Vec::from_iter((0..9).map(|step| node_name(step * (self.nodes / 9))));
        let dry_run = |node: &String| {
            let start = Instant::now();
            self.dry_run(node);
            start.elapsed().as_secs_f64()
        };
        let theirs = Vec::from_iter(nodes.iter().map(dry_run));
        let ours = Vec::from_iter(nodes.iter().map(|node| self.time_cordon(node).whole));
        latency_row("cordon to report", &ours);
        latency_row("kubectl drain --dry-run=server", &theirs);
        ratio("faster", median(&theirs), median(&ours), 50.0);
        for node in &nodes {
            self.plane.uncordon(node);
            self.plane
                .await_report(node, "Ended", |report| report["status"]["phase"] == "Ended");
        }
        median(&ours)
    }

    fn still(&self, operator: &Operator, duration: Duration) {
        heading(format!(
            "still: {duration:?} of each node posting its status every 10 s, one node cordoned"
        ));
        let (process, parked) = (operator.process.id(), node_name(self.nodes - 1));
        self.time_cordon(&parked);
        await_idle(process);
        let nodes = self.plane.api().list("/api/v1/nodes");
        let (writes, cpu) = (self.plane.operator_writes().len(), cpu_seconds(process));
        let interval = Duration::from_secs(10) / self.nodes as u32;
        let beats = paced(duration, interval, |beat| {
            let node = &nodes[beat % nodes.len()];
            let mut ready = node["status"]["conditions"][0].clone();
            ready["lastHeartbeatTime"] = format!("{:.0}", jiff::Timestamp::now()).into();
            let path = format!("/api/v1/nodes/{}/status", name_of(node));
            self.plane
                .api()
                .patch(&path, &json!({"status": {"conditions": [ready]}}));
        });
        let cpu = cpu_seconds(process) - cpu;
        row("heartbeats", beats);
        row(
            "writes, but for the Lease",
            self.plane.operator_writes().len() - writes,
        );
        row(
            "CPU",
            format!(
                "{cpu:.2} s, {:.2}% of a core",
                100.0 * cpu / duration.as_secs_f64()
            ),
        );
        row("resident", format!("{:.1} MiB", resident_mib(process)));
        self.plane.uncordon(&parked);
    }

    fn relist(&self, operator: &Operator) {
        let pod_requests = || {
            let mut requests = self.plane.operator_requests();
            requests.retain(|request| {
                request["objectRef"]["resource"] == "pods"
                    && request["responseStatus"]["code"] == 200
            });
            requests
        };
        let before = pod_requests().len();
        // A watch expires only if the store has moved on without it.
        operator.process.signal("STOP");
        self.plane.create(namespace("relist"));
        self.plane.restart_api_server();
        operator.process.signal("CONT");
        eventually_within(DEADLINE * 3, "the pods to be listed, then watched", || {
            let verbs = Vec::from_iter(
                pod_requests()
                    .drain(before..)
                    .map(|mut request| request["verb"].take()),
            );
            let relisted = verbs.windows(2).any(|pair| pair == ["list", "watch"]);
            relisted.then_some(()).ok_or(Value::from(verbs))
        });
        operator.await_metric("drainsight_data_current", &[], Some(1.0));
        await_idle(operator.process.id());
    }
}

/// Takes a step every `interval`, or as often as it can, and returns how many it took.
pub(crate) fn paced(duration: Duration, interval: Duration, mut step: impl FnMut(usize)) -> usize {
    let start = Instant::now();
    let mut steps = 0;
    while start.elapsed() < duration {
        step(steps);
        steps += 1;
        sleep((interval * steps as u32).saturating_sub(start.elapsed()));
    }
    steps
}
