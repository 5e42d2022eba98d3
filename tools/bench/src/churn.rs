//! Steady pod churn while a tenth of the nodes are cordoned.

use std::collections::BTreeMap;
use std::ops::Range;
use std::thread;
use std::time::{Duration, Instant};

use harness::api::path_of;
use harness::objects::{Object, pod};
use harness::operator::Operator;
use serde_json::{Value, json};

use crate::Options;
use crate::generate::node_name;
use crate::live::{Live, paced};
use crate::measure::{
    await_idle, ceiling, cpu_seconds, heading, largest, latency_row, median, peak_mib,
    resident_mib, row,
};

const SAMPLES: u32 = 10;

/// The first tenth of the nodes is cordoned throughout, and the next few are cordoned one at a
/// time. Pods churn on the last tenth, and leave the first for the second half.
pub(crate) fn run(live: &Live, operator: &Operator, quiet_cordon: f64, options: &Options) {
    let (duration, tenth) = (Duration::from_secs(options.churn_seconds), live.nodes / 10);
    heading(format!(
        "churn: {duration:?} of {} pods replaced a second, {tenth} nodes cordoned",
        options.churn_rate
    ));
    let process = operator.process.id();
    let cordoned = Vec::from_iter((0..tenth).map(node_name));
    let start = Instant::now();
    cordoned.iter().for_each(|node| live.plane.cordon(node));
    for node in &cordoned {
        live.plane.await_report(node, "Cordoned", |report| {
            report["status"]["phase"] == "Cordoned"
        });
    }
    row(
        "a report for each of those nodes",
        format!("{:.1} s", start.elapsed().as_secs_f64()),
    );
    let [mut leaving, mut churning] = app_pods(live, [0..tenth, live.nodes - tenth..live.nodes]);
    // Each is unlike any other once it has been replaced, and so takes more room. With few enough
    // that is over by the first sample, and any later growth is a leak.
    churning
        .truncate((duration / SAMPLES / 2).as_secs().max(1) as usize * options.churn_rate as usize);
    await_idle(process);

    let (writes, cpu) = (live.plane.operator_writes().len(), cpu_seconds(process));
    let (mut resident, mut cordons, mut probes, mut failed_probes) = (vec![], vec![], vec![], 0);
    let (mut replaced, mut notices) = (0, vec![]);
    thread::scope(|scope| {
        scope.spawn(|| {
            paced(duration, duration / SAMPLES, |sample| {
                resident.push(resident_mib(process));
                cordons.push(live.time_cordon(&node_name(tenth + sample)));
            })
        });
        scope.spawn(|| {
            paced(duration, Duration::from_millis(500), |step| {
                let start = Instant::now();
                failed_probes +=
                    usize::from(operator.probe(["/healthz", "/readyz"][step % 2]) != Some(200));
                probes.push(start.elapsed().as_secs_f64());
            })
        });
        scope.spawn(|| {
            paced(duration, duration / SAMPLES, |sample| {
                notices.push(time_notice(live, &node_name(3 * tenth + sample)));
            })
        });
        let mut random = fastrand::Rng::with_seed(1);
        replaced = paced(
            duration,
            Duration::from_secs(1) / options.churn_rate,
            |step| {
                let evicted = leaving.pop_if(|_| step.is_multiple_of(10));
                if let Some(mut pod) = evicted {
                    let destination = node_name(random.usize(live.nodes / 2..live.nodes));
                    replace(live, &mut pod, step, Some(destination));
                } else {
                    let slot = step % churning.len();
                    replace(live, &mut churning[slot], step, None);
                }
            },
        );
    });
    let cpu = cpu_seconds(process) - cpu;
    resident.push(resident_mib(process));

    row("pods replaced", replaced);
    let resident = Vec::from_iter(resident.iter().map(|mib| format!("{mib:.1}")));
    row("resident MiB, start to end", resident.join(" "));
    row(
        "peak, since its start",
        format!("{:.1} MiB", peak_mib(process)),
    );
    row(
        "CPU",
        format!(
            "{cpu:.1} s, {:.1}% of a core",
            100.0 * cpu / duration.as_secs_f64()
        ),
    );
    row(
        "writes, but for the Lease",
        live.plane.operator_writes().len() - writes,
    );
    row(
        "probes",
        format!(
            "{failed_probes} of {} failed, slowest {:.0} ms",
            probes.len(),
            largest(&probes) * 1e3
        ),
    );
    let (first, whole): (Vec<_>, Vec<_>) = cordons.iter().map(|it| (it.first, it.whole)).unzip();
    latency_row("a new cordon to its first report", &first);
    ceiling("  beside a quiet one", median(&first), quiet_cordon, 5.0);
    latency_row("  to one with the other drains", &whole);
    latency_row("a new bare pod to the DrainNotice", &notices);
}

/// Seconds from creating a bare pod on the node until the notice lists it.
fn time_notice(live: &Live, node: &str) -> f64 {
    let name = format!("bare-{node}");
    let start = Instant::now();
    live.store(&pod(&name).namespace("agents").on(node).0);
    let notice = "/apis/drainsight.io/v1alpha1/drainnotices/cluster";
    live.plane
        .await_object(notice, "listing the pod", |notice| {
            notice["spec"]["pods"][format!("agents/{name}")].is_string()
        });
    start.elapsed().as_secs_f64()
}

/// The pods of ReplicaSets on each of two sets of nodes, taken a node at a time in turn.
fn app_pods(live: &Live, sets: [Range<usize>; 2]) -> [Vec<Value>; 2] {
    let sets = sets.map(|nodes| Vec::from_iter(nodes.map(node_name)));
    let mut turns: BTreeMap<_, _> = sets.iter().flatten().map(|node| (node, 0)).collect();
    let mut found = [Vec::new(), Vec::new()];
    // A list by node would have the API server read every pod once for each node.
    for pod in live
        .plane
        .api()
        .list_in_pages("/api/v1/pods?labelSelector=pod-template-hash")
    {
        let node = pod["spec"]["nodeName"]
            .as_str()
            .unwrap_or_default()
            .to_owned();
        if let Some(turn) = turns.get_mut(&node) {
            *turn += 1;
            let pod = Object(pod).with(json!({"apiVersion": "v1", "kind": "Pod"}));
            found[usize::from(!sets[0].contains(&node))].push((*turn, pod.0));
        }
    }
    found.map(|mut pods| {
        pods.sort_by_key(|(turn, _)| *turn);
        pods.into_iter().map(|(_, pod)| pod).collect()
    })
}

/// Deletes a pod and makes its successor. Each has a label and a request that no pod had before,
/// so memory grows unless what the old one shared is released.
fn replace(live: &Live, pod: &mut Value, serial: usize, destination: Option<String>) {
    live.delete_now(&path_of(pod));
    let old = pod["metadata"].take();
    pod["metadata"] = json!({"name": format!("churn-{serial}"), "namespace": old["namespace"],
                             "labels": old["labels"], "ownerReferences": old["ownerReferences"]});
    pod["metadata"]["labels"]["serial"] = serial.to_string().into();
    pod["spec"]["containers"][0]["resources"]["requests"]["memory"] =
        format!("{}Ki", 262_144 + serial).into();
    if let Some(node) = destination {
        pod["spec"]["nodeName"] = node.into();
    }
    live.store(pod);
}
