//! Who drains, and what is said of a node and none of its pods.

use std::collections::{BTreeMap, BTreeSet};

use crate::api::Finding;
use crate::forecast::KUBECTL;
use crate::wording::some_of;

/// ` by gke`, or nothing for kubectl.
pub(crate) fn by_whom<'a>(drainers: impl Iterator<Item = &'a str>) -> String {
    let drainers = BTreeSet::from_iter(drainers);
    match drainers.iter().all(|name| *name == KUBECTL) {
        true => String::new(),
        false => format!(" by {}", some_of(drainers)),
    }
}

/// A line for each distinct finding, after the nodes that have it.
pub(crate) fn node_lines<'a>(nodes: impl Iterator<Item = (&'a str, &'a [Finding])>) -> Vec<String> {
    let mut by_finding: BTreeMap<&Finding, BTreeSet<&str>> = BTreeMap::new();
    for (node, findings) in nodes {
        for finding in findings {
            by_finding.entry(finding).or_default().insert(node);
        }
    }
    let line = |(finding, nodes): (&Finding, _)| {
        format!("{}: {} {}", some_of(nodes), finding.message, finding.remedy)
    };
    by_finding.into_iter().map(line).collect()
}
