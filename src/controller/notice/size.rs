//! Puts the warnings into a notice that is small enough to store.

use std::cmp::Reverse;

use super::keeper::Warnings;
use crate::api::DrainNoticeSpec;

/// etcd stores 1.5 MiB. This is room for the short lines of 5,000 nodes.
const NODES_BYTES: usize = 640 * 1024;
/// This is room for about 5,000 pods.
const PODS_BYTES: usize = 320 * 1024;
/// The quotes, the colon and the comma of an entry in JSON.
const ENTRY_BYTES: usize = 6;

/// Lines lose their causes before any node is left out, and the mildest nodes go first.
pub(super) fn fit(warnings: &Warnings) -> DrainNoticeSpec {
    let mut worst_first = Vec::from_iter(warnings);
    worst_first.sort_by_key(|(_, warning)| Reverse(warning.verdict));
    let mut nodes = Vec::from_iter(
        worst_first
            .iter()
            .map(|(node, warning)| (node.to_string(), warning.short_line.clone())),
    );
    let omitted_nodes = truncate(&mut nodes, NODES_BYTES);
    let mut bytes: usize = nodes.iter().map(size_of_entry).sum();
    for ((_, line), (_, warning)) in nodes.iter_mut().zip(&worst_first) {
        bytes += warning.line.len() - line.len();
        if bytes > NODES_BYTES {
            break;
        }
        line.clone_from(&warning.line);
    }

    let lost = warnings.values().flat_map(|warning| &warning.lost_pods);
    let mut pods = Vec::from_iter(lost.map(|(pod, reason)| (pod.clone(), reason.to_string())));
    let omitted_pods = truncate(&mut pods, PODS_BYTES);
    DrainNoticeSpec {
        as_of: None,
        nodes: nodes.into_iter().collect(),
        pods: pods.into_iter().collect(),
        omitted_nodes,
        omitted_pods,
    }
}

fn size_of_entry((key, value): &(String, String)) -> usize {
    key.len() + value.len() + ENTRY_BYTES
}

/// Gives the number of entries that did not fit, if any.
fn truncate(entries: &mut Vec<(String, String)>, limit: usize) -> Option<i32> {
    let mut bytes = 0;
    let fitting = entries.iter().take_while(|entry| {
        bytes += size_of_entry(entry);
        bytes <= limit
    });
    let kept = fitting.count();
    let omitted = entries.drain(kept..).count();
    (omitted > 0).then_some(omitted as i32)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::{Reason, Verdict};
    use crate::controller::notice::NodeWarning;

    /// Every tenth node is Lossy, and loses 30 pods.
    fn warnings(nodes: usize) -> Warnings {
        let warning = |number: usize| {
            let is_lossy = number % 10 == 9;
            let verdict = [Verdict::Disruptive, Verdict::Lossy][usize::from(is_lossy)];
            let short_line = format!("{verdict}. StatefulSet payments-production/ledger-database.");
            let pods = 0..if is_lossy { 30 } else { 0 };
            let pod = |pod| {
                (
                    format!("data-science/notebook-{number}-{pod}"),
                    Reason::BarePod,
                )
            };
            let warning = NodeWarning {
                verdict,
                line: format!("{short_line} {}", Reason::NoReadyReplica.meaning().summary),
                short_line,
                lost_pods: pods.map(pod).collect(),
            };
            let name = format!("ip-10-120-{number:05}.ap-southeast-2.compute.internal");
            (name.into(), warning)
        };
        (0..nodes).map(warning).collect()
    }

    fn stored_bytes(notice: &DrainNoticeSpec) -> usize {
        serde_json::to_vec(notice).unwrap().len()
    }

    #[test]
    fn each_of_5000_nodes_keeps_a_line_and_the_worst_keep_their_causes() {
        let warnings = warnings(5000);
        let notice = fit(&warnings);
        assert!(stored_bytes(&notice) < 1_000_000);
        assert_eq!((notice.nodes.len(), notice.omitted_nodes), (5000, None));
        for (node, warning) in warnings
            .iter()
            .filter(|(_, it)| it.verdict == Verdict::Lossy)
        {
            assert_eq!(notice.nodes[node.as_str()], warning.line);
        }
        let omitted = notice.omitted_pods.unwrap() as usize;
        assert_eq!(notice.pods.len() + omitted, 15_000);
    }

    #[test]
    fn past_the_limit_the_mildest_nodes_are_left_out_and_counted() {
        let notice = fit(&warnings(15_000));
        assert!(stored_bytes(&notice) < 1_000_000);
        let lossy = notice.nodes.values().filter(|it| it.starts_with("Lossy"));
        assert_eq!(lossy.count(), 1500);
        let omitted = notice.omitted_nodes.unwrap() as usize;
        assert_eq!(notice.nodes.len() + omitted, 15_000);
    }
}
