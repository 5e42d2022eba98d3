//! Which kinds the files show in full.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use super::one_file::{Found, Problem};
use crate::cluster::{Coverage, Kind};
use crate::source::custom::CustomReader;
use crate::source::kind_names::kind_called;
use crate::source::partial::{self, PodFiles};
use crate::source::policy_params::ParamReader;
use crate::source::snapshot::Head;
use crate::source::text::TextError;
use crate::source::{Loaded, Manifests};

/// What all the files show of each kind.
#[derive(Default)]
pub(super) struct Evidence {
    pub(super) seen: BTreeSet<Kind>,
    /// With a sentence that says why.
    pub(super) missing: BTreeMap<Kind, String>,
    /// The kinds whose latest list says that a page follows.
    pub(super) continued: BTreeSet<Kind>,
    pub(super) lists: usize,
    pub(super) pod_files: PodFiles,
    pub(super) snapshot: Option<Head>,
    pub(super) custom: CustomReader,
    pub(super) params: ParamReader,
    pub(super) manifests: Option<Manifests>,
}

impl Evidence {
    /// What a file in a folder or an archive shows to be missing.
    pub(super) fn note_missing(&mut self, within: &Path, found: &Found, problem: Option<&Problem>) {
        let name = within.display();
        if let Some(kind) = collector_errors_about(within) {
            let why = format!("The collector reported errors in {name}.");
            self.missing.entry(kind).or_insert(why);
        }
        let at_stake = problem.map(|problem| found.kinds_at_stake(within, problem));
        for kind in at_stake.unwrap_or_default() {
            let why = match problem.map(|problem| &problem.error) {
                Some(TextError::Empty) => format!("{name} is empty."),
                _ => format!("{name} could not be read in full."),
            };
            self.missing.entry(kind).or_insert(why);
        }
    }

    pub(super) fn conclude(mut self, loaded: &mut Loaded) {
        for &kind in Kind::ALL {
            let recorded = self.snapshot.as_ref().map(|head| head.coverage(kind));
            // A sole object comes in no list, even when it is added to a snapshot.
            let is_added = recorded.is_none() || self.lists > 1 || kind.sole_object().is_some();
            let coverage = match self.missing.remove(&kind) {
                Some(why) => Coverage::Incomplete(why),
                None if self.continued.contains(&kind) => Coverage::Incomplete(format!(
                    "Only the first pages of {} were saved.",
                    kind.plural()
                )),
                None if self.seen.contains(&kind) && is_added => recorded
                    .filter(|recorded| *recorded != Coverage::Unseen)
                    .unwrap_or(Coverage::Complete),
                None => recorded.unwrap_or(Coverage::Unseen),
            };
            loaded.cluster.set_coverage(kind, coverage);
        }
        (self.custom).conclude(self.snapshot.as_ref(), &mut loaded.cluster);
        let stored = self
            .snapshot
            .iter()
            .flat_map(|head| head.policy_params.clone());
        loaded.cluster.policy_params = stored.chain(self.params.answers).collect();
        if let Some(head) = self.snapshot {
            loaded.cluster.last_heartbeat = head.last_heartbeat;
            loaded.cluster.unseen_kinds_are_empty = head.unseen_kinds_are_empty;
            loaded.cluster.server_version = head.server_version.or(loaded.cluster.server_version);
            loaded
                .forbidden
                .extend(Kind::ALL.iter().filter(|&&kind| head.was_forbidden(kind)));
            loaded.unread_annotations = head.unread_annotations();
            let mentions = Arc::make_mut(&mut loaded.cluster.config_map_mentions);
            for (config_map, topics) in head.config_map_mentions {
                mentions.entry(config_map).or_insert(topics);
            }
            loaded.lacks_readiness_gates = !head.has_readiness_gates;
            let added = std::mem::replace(&mut loaded.past_drains, head.past_drains);
            (added.iter().cloned()).for_each(|drain| loaded.past_drains.add(drain));
            (loaded.context, loaded.taken_at) = (head.cluster, Some(head.taken_at));
        } else if loaded.cluster.count(Kind::Node) > 0 {
            partial::doubt_missing_pods(loaded);
            partial::doubt_missing_nodes(loaded);
            partial::doubt_missing_namespaces(loaded, &self.pod_files);
        }
        partial::warn_of_invalid_namespaces(loaded);
        if self.lists > 1 {
            partial::doubt_uneven_namespaces(&mut loaded.cluster);
        }
    }
}

/// troubleshoot.sh writes `KIND-errors.json` when it could not list a kind.
fn collector_errors_about(path: &Path) -> Option<Kind> {
    kind_called(path.file_name()?.to_str()?.strip_suffix("-errors.json")?)
}
