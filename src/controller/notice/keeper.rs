//! What the notice should say, and what the API server holds.
//!
//! The survey of every node is slow, and runs seldom. A node whose bare pods change is therefore
//! forecast again by itself. The two run side by side, and the one that began later wins.

use std::collections::{BTreeMap, BTreeSet};

use tracing::{info, warn};

use super::size;
use super::warning::NodeWarning;
use crate::api::{DrainNotice, DrainNoticeSpec};
use crate::cluster::Text;
use crate::controller::cache::digest_of;
use crate::source::watch::{Event, Fault, Version};

/// By node. A node that is safe has none.
pub(crate) type Warnings = BTreeMap<Text, NodeWarning>;

/// Orders forecasts by when they began.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Round(u64);

#[derive(Clone, Copy, Debug)]
pub(crate) struct StoredNotice {
    version: Version,
    digest: u64,
}

impl StoredNotice {
    pub(crate) fn of(mut notice: DrainNotice) -> Self {
        let version = notice.metadata.resource_version.unwrap_or_default();
        notice.spec.as_of = None;
        Self {
            version: version.parse().unwrap_or_default(),
            digest: digest_of(&notice.spec),
        }
    }
}

#[derive(Default)]
pub(crate) struct NoticeKeeper {
    warnings: Warnings,
    /// Of the notice that `warnings` make. `None` until every node has been surveyed.
    digest: Option<u64>,
    last_round: Round,
    /// Forecasts that began no later than this are out of date.
    surveyed: Round,
    /// The nodes that were forecast again after the last survey began.
    rechecked: BTreeMap<Text, Round>,
    to_recheck: BTreeSet<Text>,

    stored: Option<StoredNotice>,
    /// Whether the watch of notices is running, so that `stored` can be trusted.
    is_watched: bool,
    logged: Option<Fault>,
}

impl NoticeKeeper {
    pub(crate) fn follow(&mut self, event: Event<Option<StoredNotice>>) {
        match event {
            Event::Put(meta, Some(stored)) if meta.name == DrainNotice::NAME => {
                self.written(stored)
            }
            Event::Deleted(meta, _) if meta.name == DrainNotice::NAME => {
                self.stored.take_if(|known| known.version <= meta.version());
            }
            Event::Listing { .. } => (self.stored, self.is_watched) = (None, false),
            Event::Listed(_) | Event::Current => (self.is_watched, self.logged) = (true, None),
            Event::Failed(fault) => {
                self.is_watched = false;
                self.log_once(fault);
            }
            Event::Put(..) | Event::Deleted(..) => {}
        }
    }

    fn log_once(&mut self, fault: Fault) {
        match &fault {
            _ if self.logged.as_ref() == Some(&fault) => {}
            Fault::NotServed => info!("No DrainNotice is kept, because its CRD is not installed"),
            Fault::Forbidden => warn!(
                "No DrainNotice is kept, so kubectl is not warned: {fault}. Grant get, list, watch, \
                 create and update on drainnotices, as the chart's ClusterRole does."
            ),
            // The watch of nodes tells of an outage.
            _ => return,
        }
        self.logged = Some(fault);
    }

    /// The answer to a write may be ahead of the watch, or behind it.
    pub(crate) fn written(&mut self, stored: StoredNotice) {
        if self
            .stored
            .is_none_or(|known| known.version < stored.version)
        {
            self.stored = Some(stored);
        }
    }

    /// The notice to write, unless it is stored already, and the version that it replaces.
    pub(crate) fn unwritten(
        &self,
    ) -> Option<(impl FnOnce() -> DrainNoticeSpec + '_, Option<Version>)> {
        let digest = self.digest.filter(|_| self.is_watched)?;
        let is_stored = self.stored.is_some_and(|stored| stored.digest == digest);
        let version = self.stored.map(|stored| stored.version);
        (!is_stored).then_some((|| size::fit(&self.warnings), version))
    }

    /// For a replica that starts or stops leading. Only the leader surveys.
    pub(crate) fn forget_warnings(&mut self) {
        (self.warnings, self.digest) = (Warnings::new(), None);
        self.surveyed = self.last_round;
        self.rechecked.clear();
        self.to_recheck.clear();
    }

    /// Returns whether the node is to be forecast again, which is so only where a notice is kept.
    pub(crate) fn recheck(&mut self, node: Text) -> bool {
        if self.is_watched {
            self.to_recheck.insert(node);
        }
        self.is_watched
    }

    pub(crate) fn take_nodes_to_recheck(&mut self) -> BTreeSet<Text> {
        std::mem::take(&mut self.to_recheck)
    }

    pub(crate) fn begin_round(&mut self) -> Round {
        self.last_round.0 += 1;
        self.last_round
    }

    pub(crate) fn receive_survey(&mut self, round: Round, mut warnings: Warnings) {
        if round <= self.surveyed {
            return;
        }
        self.surveyed = round;
        self.rechecked.retain(|_, rechecked| *rechecked > round);
        for node in self.rechecked.keys() {
            warnings.remove(node);
            warnings.extend(self.warnings.remove_entry(node));
        }
        self.warnings = warnings;
        self.digest = Some(digest_of(&size::fit(&self.warnings)));
    }

    pub(crate) fn receive_recheck(
        &mut self,
        round: Round,
        nodes: BTreeSet<Text>,
        warnings: Warnings,
    ) {
        if round <= self.surveyed {
            return;
        }
        for node in nodes {
            self.warnings.remove(&node);
            self.rechecked.insert(node, round);
        }
        self.warnings.extend(warnings);
        self.digest = self.digest.map(|_| digest_of(&size::fit(&self.warnings)));
    }
}
