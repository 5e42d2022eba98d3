//! Drains nodes together, with a real `kubectl drain` each.

use drainsight::api::Eviction;
use harness::api::name_of;
use harness::process::{Process, Run};
use harness::recording::{Kubectl, Observed};
use harness::wait::eventually;
use serde_json::Value;

use crate::fates::Before;
use crate::pod;
use crate::stage::{REACTION, Stage};

pub(crate) const FLAGS: [&str; 3] = ["--delete-emptydir-data", "--force", "--ignore-daemonsets"];

pub(crate) fn record(stage: &mut Stage) -> Observed {
    let (before, nodes) = (Before::read(stage), &stage.case.nodes);
    let required_flags = FLAGS.into_iter().filter(|flag| is_required(stage, flag));
    let required_flags = required_flags.map(str::to_owned).collect();
    let dry_run_said = nodes.iter().flat_map(|node| dry_run(stage, node)).collect();
    let (log, completed) = drain(stage, nodes);
    let kubectl = Kubectl {
        required_flags,
        completed,
        dry_run_said,
    };
    let rows = before.compare(stage, Some(kubectl), |pod, left| {
        Some(eviction_of(pod, left, &log))
    });
    stage.observed(&[], rows)
}

/// Returns what kubectl printed, and whether it had succeeded when the cluster came to rest.
pub(crate) fn drain(stage: &mut Stage, nodes: &[String]) -> (String, bool) {
    nodes.iter().for_each(|node| stage.plane.cordon(node));
    // Or the scheduler might not hear of a cordon before it places a replacement.
    stage.settle(REACTION / 2);
    let start = |node: &String| {
        let mut kubectl = stage.plane.kubectl_command(&["drain", node]);
        let log = stage.plane.dir().join(format!("drain-{node}.log"));
        Process::spawn(kubectl.args(FLAGS), log)
    };
    let mut drains: Vec<_> = nodes.iter().map(start).collect();
    for drain in &mut drains {
        eventually("kubectl to begin", || {
            let has_begun = drain.exit_status().is_some() || drain.log().contains("evicting pod");
            has_begun.then_some(()).ok_or_else(|| drain.log())
        });
    }
    stage.await_rest(|| drains.iter_mut().any(|drain| drain.exit_status().is_none()));
    let mut exits = drains.iter_mut().map(Process::exit_status);
    let completed = exits.all(|exit| exit.is_some_and(|exit| exit.success()));
    (drains.iter().map(Process::log).collect(), completed)
}

fn eviction_of(pod: &Value, left: Option<&Value>, log: &str) -> Eviction {
    let was_tried = log.contains(&format!("evicting pod {}\n", pod::full_name(pod)));
    match left {
        _ if !was_tried => Eviction::Skipped,
        Some(left) if pod::is_terminating(left) => Eviction::Hangs,
        Some(_) => Eviction::Blocked,
        None if was_refused(pod::namespace(pod), name_of(pod), log) => Eviction::Waits,
        None => Eviction::Allowed,
    }
}

pub(crate) fn was_refused(namespace: &str, name: &str, log: &str) -> bool {
    log.contains(&format!("evicting pods/{name:?} -n {namespace:?}"))
}

fn is_required(stage: &Stage, flag: &str) -> bool {
    let mut kubectl = stage.plane.kubectl_command(&["drain", "--dry-run=client"]);
    let others = FLAGS.into_iter().filter(|other| *other != flag);
    kubectl.args(&stage.case.nodes).args(others).finish().code != Some(0)
}

fn dry_run(stage: &Stage, node: &str) -> Vec<String> {
    let arguments = ["drain", node, "--dry-run=server", "--timeout=3s"];
    let mut kubectl = stage.plane.kubectl_command(&arguments);
    let said = kubectl.args(FLAGS).finish();
    let lines = said.stdout.lines().chain(said.stderr.lines());
    lines.map(str::to_owned).collect()
}
