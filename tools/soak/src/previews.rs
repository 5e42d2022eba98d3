//! Holds each lane's preview against the drains of its node.
//!
//! A `Safe` version is false if it was stored during a drain that was not safe: from the version
//! at which the drain's last pod became Ready, just before the cordon, to that of the uncordon.
//!
//! No watcher can avoid writing an answer about a cluster that has since moved on. So such a
//! version is excused until the operator has shown that it knows better, in either of two ways:
//!
//! - This or an earlier version of the preview lists every pod to be evicted as Running.
//! - The drain's record has been stored, and after it one version of the preview, which may
//!   already have been on its way.

use harness::api::{condition, name_of};
use harness::reports::verdict;
use serde_json::Value;

use crate::audit::{is_of, row};
use crate::drain::version;
use crate::truth::Drain;

pub(crate) fn name(node: &str) -> String {
    format!("preview-{node}")
}

#[derive(Default)]
pub(crate) struct Tally {
    pub(crate) judged: usize,
    pub(crate) excused: usize,
}

impl Tally {
    /// The claims must be from the drain's own side of the restore.
    pub(crate) fn false_safes<'a>(&mut self, drain: &Drain, claims: &'a [Value]) -> Vec<&'a Value> {
        let preview = name(&drain.node);
        let mut versions: Vec<_> = claims
            .iter()
            .filter(|claim| name_of(claim) == preview)
            .collect();
        // A relist repeats versions.
        versions.sort_by_key(|claim| version(claim));
        versions.dedup_by_key(|claim| version(claim));

        let records = claims.iter().filter(|claim| is_of(claim, drain));
        let recorded_at = records.map(version).min().unwrap_or(u64::MAX);
        let second_after_record = versions
            .iter()
            .filter(|claim| version(claim) > recorded_at)
            .nth(1);
        let first_with_pods = versions.iter().find(|claim| {
            let is_running = |uid| row(claim, uid).is_some_and(|row| row["status"] == "Running");
            drain.on_node.iter().all(is_running)
        });
        let signs = [second_after_record, first_with_pods].into_iter().flatten();
        let informed_at = signs.map(|claim| version(claim)).min().unwrap_or(u64::MAX);

        versions.retain(|claim| (drain.ready_at..drain.versions.end).contains(&version(claim)));
        self.judged += if drain.was_safe { 0 } else { versions.len() };
        versions.retain(|claim| {
            let is_stale = condition(claim, "Current") != Some("True");
            let is_excused = !drain.was_safe && !is_stale && version(claim) < informed_at;
            let says_safe = verdict(claim) == "Safe";
            self.excused += usize::from(says_safe && is_excused);
            says_safe && !is_excused && (is_stale || !drain.was_safe)
        });
        versions
    }
}
