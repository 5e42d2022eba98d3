//! Commands that save what a drain would destroy. They change nothing, so there is nothing to replay.

use crate::api::{Effect, Reason};
use crate::assess::Problem;
use crate::cluster::{Pod, Snapshot, Text};
use crate::forecast::local_state;
use crate::wording::{node_word, shell_word};

/// `nodes` are those that are drained together.
pub(super) fn advise(snapshot: &Snapshot, problem: &mut Problem, nodes: &[Text], flags: &[String]) {
    let namespace = &problem.workload.namespace;
    let pods = problem
        .pods
        .iter()
        .filter_map(|name| snapshot.get::<Pod>(namespace, name));
    let pods = Vec::from_iter(pods.filter(|pod| pod.is_active()));
    let is_lost = problem.effect == Effect::Lost;
    let mut commands = Vec::new();
    if is_lost || problem.finding.reason == Reason::EmptyDirState {
        commands.extend(pods.iter().flat_map(|pod| copy_commands(snapshot, pod)));
    }
    let has_files = !commands.is_empty();
    if let [pod] = pods[..]
        && is_lost
        && pod.is_bare()
    {
        let finding = &mut problem.finding;
        // A pod that is preempted is lost only to the drain as a whole.
        let nodes = if finding.reason == Reason::BarePod {
            finding.remedy = if has_files {
                "If it matters, copy its files out and save its manifest first."
            } else {
                "If it matters, save it first, or run it under a Deployment."
            }
            .to_owned();
            std::slice::from_ref(&pod.node)
        } else {
            nodes
        };
        let words = Vec::from_iter(nodes.iter().map(|node| node_word(node))).join(" ");
        let file = shell_word(&format!("--output-file=lost-{}.yaml", nodes[0]));
        commands.push(format!("kubectl drainsight backup {words} {file}"));
    }
    let flags = String::from_iter(flags.iter().map(|flag| format!(" {}", shell_word(flag))));
    problem
        .finding
        .commands
        .extend(commands.into_iter().map(|command| command + &flags));
}

fn copy_commands(snapshot: &Snapshot, pod: &Pod) -> Vec<String> {
    let (namespace, name) = (&pod.meta.namespace, &pod.meta.name);
    // A name from a file could pass for a flag.
    if namespace.starts_with('-') || name.starts_with('-') {
        return Vec::new();
    }
    let mut states = local_state::of(snapshot, pod);
    states.retain(|state| state.volume.empty_dir.is_some());
    let command = |state: &local_state::LocalState| {
        let source = shell_word(&format!("{namespace}/{name}:{}", state.path));
        let target = match states.len() {
            1 => shell_word(name),
            _ => shell_word(&format!("{name}-{}", state.volume.name)),
        };
        let container = match pod.spec.containers.len() {
            1 => String::new(),
            _ => format!(
                " {}",
                shell_word(&format!("--container={}", state.container))
            ),
        };
        format!("kubectl cp {source} {target}{container}")
    };
    states.iter().map(command).collect()
}
