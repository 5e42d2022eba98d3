//! Takes in the records that the API server holds, whichever replica wrote them.

use super::{LINGER, MAY_GO_ON, Tracker};
use crate::api::{Drain, DrainReportStatus};
use crate::controller::cache::ClusterCache;
use crate::controller::clock::Now;
use crate::controller::drain::record::{Record, RecordId};
use crate::controller::drain::{attribution, resume};

/// What became of a stored record.
pub(crate) enum Resumed {
    Into(RecordId),
    /// The watch of nodes has yet to catch up with it.
    NotYet,
    /// It is complete as it is stored.
    Frozen,
}

impl Tracker {
    /// Takes in a stored record.
    pub(crate) fn resume(
        &mut self,
        drain: &Drain,
        stored: &DrainReportStatus,
        cache: &ClusterCache,
        is_leader: bool,
        now: Now,
    ) -> Resumed {
        let mut records = self.records.iter_mut();
        if let Some(record) = records.find(|record| resume::is_same_drain(record, drain)) {
            record
                .history_gaps
                .check_start(&record.drain.node, record.began, cache);
            resume::merge(record, stored, &cache.cluster, now.wall);
            if drain.ended_at.is_none() {
                attribution::remove_later_pods(record, cache);
            }
            return Resumed::Into(record.id);
        }
        if !is_leader && drain.version() > cache.nodes_version {
            return Resumed::NotYet;
        }
        if drain.time_since_end(now.wall) >= Some(Drain::SETTLE_LIMIT) {
            return Resumed::Frozen;
        }
        let id = self.next_id();
        let mut record = resume::adopt(id, drain, cache, now);
        resume::merge(&mut record, stored, &cache.cluster, now.wall);
        self.insert(record);
        Resumed::Into(id)
    }

    /// Takes in a stored record that will not change again. A replica that found the same drain in a
    /// list of nodes knows less of it, and gives up its own record once it has seen the end.
    pub(crate) fn resume_settled(
        &mut self,
        name: &str,
        drain: &Drain,
        cache: &ClusterCache,
        now: Now,
    ) -> Resumed {
        let is_copy = |record: &Record| {
            !record.began.is_exact() && resume::is_unmerged_copy(record, drain)
                || resume::is_false_start_within(record, drain)
        };
        self.records
            .retain(|record| record.is_open() || !is_copy(record));
        let age = drain.time_since_end(now.wall);
        let is_false_start = drain.mark().is_some() && drain.first_eviction_at.is_none();
        if is_false_start && name == drain.node && age < Some(MAY_GO_ON) {
            return self.carry_on_false_start(drain);
        }
        let may_yet_be_listed = age < Some(LINGER) || !cache.sees_drains();
        if may_yet_be_listed || self.records.iter().any(is_copy) {
            Resumed::NotYet
        } else {
            Resumed::Frozen
        }
    }

    /// Waits for the taint of a stored false start to come back, so that its record takes that one's
    /// place.
    fn carry_on_false_start(&mut self, stored: &Drain) -> Resumed {
        if self
            .records
            .iter()
            .any(|record| record.drain.version() == stored.version())
        {
            return Resumed::Frozen;
        }
        let mut records = self.records.iter_mut();
        let Some(record) = records.find(|record| resume::follows_flap(record, stored)) else {
            return Resumed::NotYet;
        };
        record
            .drain
            .node_resource_version
            .clone_from(&stored.node_resource_version);
        record.drain.started_at = stored.started_at.clone();
        Resumed::Into(record.id)
    }
}
