//! One drain of one node, as its record tells it.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use super::Period;
use crate::api::{Drain, DrainReport, DrainReportStatus, Fate, Gap, Phase, PodReport};
use crate::assess::retrospect;
use crate::wording::{counted, some_of};

#[derive(Clone, Copy)]
pub(crate) struct Record<'a> {
    pub(crate) report: &'a DrainReport,
    pub(crate) status: &'a DrainReportStatus,
    pub(crate) drain: &'a Drain,
}

/// What the story of a roll lacks.
pub(super) fn gap(message: String, effect: &str) -> Gap {
    Gap::new("DrainReport", message, effect)
}

impl<'a> Record<'a> {
    /// `None` for a preview.
    pub(super) fn of(report: &'a DrainReport) -> Option<Self> {
        let status = report.status.as_ref()?;
        Some(Self {
            report,
            status,
            drain: status.drain.as_ref()?,
        })
    }

    pub(crate) fn name(&self) -> &'a str {
        self.report.metadata.name.as_deref().unwrap_or_default()
    }

    pub(crate) fn node(&self) -> &'a str {
        &self.drain.node
    }

    /// What tells one drain from another, whichever report holds it.
    pub(super) fn identity(&self) -> (&'a str, u64, Timestamp) {
        (self.node(), self.drain.version(), self.drain.started_at.0)
    }

    pub(crate) fn is_open(&self) -> bool {
        self.status.phase != Phase::Ended
    }

    pub(crate) fn is_drained(&self) -> bool {
        retrospect::pods_left(self.status, self.drain).is_empty()
    }

    pub(crate) fn evicted(&self) -> impl Iterator<Item = &'a PodReport> + use<'a> {
        self.status.pods.iter().filter(|pod| pod.was_evicted())
    }

    /// When there was first more to show for the drain than the cordon.
    pub(super) fn first_sign(&self) -> Option<Timestamp> {
        let evictions = self.evicted().flat_map(|pod| &pod.evicted_at);
        let stalls = self.drain.stalls.iter().map(|stall| &stall.since);
        let signs = evictions.chain(&self.drain.first_eviction_at).chain(stalls);
        signs.map(|time| time.0).min()
    }

    /// When the node was cordoned. The time for which it was parked so is no part of a roll.
    pub(crate) fn began(&self) -> Timestamp {
        let cordon = self.drain.started_at.0;
        let was_parked = |first: &Timestamp| first.duration_since(cordon).as_hours() >= 1;
        self.first_sign().filter(was_parked).unwrap_or(cordon)
    }

    /// When the node was uncordoned or deleted.
    pub(crate) fn ended(&self) -> Option<Timestamp> {
        let end = self
            .drain
            .ended_at
            .as_ref()
            .unwrap_or(&self.drain.phase_since);
        (!self.is_open()).then_some(end.0)
    }

    /// When the last pod left, if all did.
    pub(super) fn drained(&self) -> Option<Timestamp> {
        let drain = self.drain;
        let last = drain
            .drained_at
            .as_ref()
            .or(drain.last_progress_at.as_ref());
        self.is_drained()
            .then(|| last.map_or(self.began(), |time| time.0))
    }

    /// The time of the last thing that it tells of.
    pub(super) fn last_change(&self) -> Timestamp {
        let drain = self.drain;
        let stalls = drain
            .stalls
            .iter()
            .map(|it| it.until.as_ref().unwrap_or(&it.since));
        let outages = drain
            .outages
            .iter()
            .map(|it| it.until.as_ref().unwrap_or(&it.since));
        let own = [&drain.last_progress_at, &drain.drained_at, &drain.ended_at];
        let times = own.into_iter().flatten().chain(stalls).chain(outages);
        let times = times.chain([&drain.phase_since]).map(|time| time.0);
        times.fold(drain.started_at.0, Timestamp::max)
    }

    /// Whether anything of it went on at that time or later. A node that is only parked under a
    /// cordon does not go on.
    pub(super) fn reaches(&self, time: Timestamp) -> bool {
        let is_down = self.drain.outages.iter().any(|it| it.until.is_none());
        let is_busy = self.status.phase == Phase::Draining || self.status.stuck.is_some();
        self.last_change() >= time || (self.is_open() && (is_busy || is_down))
    }

    /// One of its stalls or outages. Nobody follows those once the record is frozen.
    pub(super) fn period(&self, since: &Time, until: Option<&Time>, now: Timestamp) -> Period {
        let frozen_at = self
            .ended()
            .and_then(|end| end.checked_add(Drain::SETTLE_LIMIT).ok());
        let seen = frozen_at.map_or(now, |frozen_at| frozen_at.min(now));
        Period::new(since.0, until.map(|time| time.0), seen)
    }

    /// What it may have left out, or has yet to learn. That it is open is not among them.
    pub(super) fn gaps(&self) -> Vec<Gap> {
        let (node, mut gaps) = (self.node(), Vec::new());
        let omitted = self.status.omitted_pods.filter(|&rows| rows > 0);
        let is_full = |kept: usize, most, what: &str| {
            (kept >= most).then(|| format!("any {what} beyond its {most} longest"))
        };
        let cuts = [
            omitted.map(|rows| counted(rows, "pod")),
            is_full(self.drain.stalls.len(), Drain::MAX_STALLS, "stall"),
            is_full(self.drain.outages.len(), Drain::MAX_OUTAGES, "outage"),
        ];
        let cuts = some_of(cuts.into_iter().flatten());
        if !cuts.is_empty() {
            let message = format!("The record of {node} was too large, and leaves out {cuts}.");
            gaps.push(gap(message, "Harm may be missing from the story."));
        }
        // A stranded pod is a problem already, and one that was failing before is not the roll's.
        let awaited = self.status.pods.iter().filter(|pod| {
            let is_awaited = pod.is_unsettled(self.drain.node_deleted) && !pod.disposable;
            is_awaited && pod.counted_fate() == Fate::Moves && pod.status == "Running"
        });
        let awaited = some_of(awaited.map(PodReport::full_name));
        if !awaited.is_empty() && !self.is_open() {
            let message = format!("The record of {node} shows no Ready replacement for {awaited}.");
            gaps.push(gap(message, "It may turn out to be stranded."));
        }
        gaps
    }
}
