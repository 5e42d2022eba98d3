//! What is kept in memory of each DrainReport that the API server holds.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, Hasher};
use std::io;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, ObjectMeta};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::row::{is_lost, is_unsettled};
use crate::api::{Drain, DrainReportSpec, DrainReportStatus, Phase, PodReport, Verdict};
use crate::cluster::Uid;
use crate::source::watch::Version;

/// On every report that the controller makes.
pub(super) const RECORD_LABEL: &str = "drainsight.io/record";

/// A report without its rows.
#[derive(Clone, Debug)]
pub(super) struct Stored {
    pub(super) uid: Uid,
    pub(super) version: Version,
    pub(super) generation: Option<i64>,
    pub(super) labelled: bool,
    pub(super) deleting: bool,
    pub(super) spec: DrainReportSpec,
    pub(super) status: Option<Outline>,
    /// The whole status of a record that is still open or unsettled, until it has been absorbed.
    pub(super) unabsorbed: Option<Box<DrainReportStatus>>,
}

#[derive(Clone, Debug)]
pub(super) struct Outline {
    pub(super) digest: u64,
    pub(super) observed_generation: Option<i64>,
    pub(super) phase: Phase,
    pub(super) verdict: Verdict,
    pub(super) drain: Option<Drain>,
    pub(super) conditions: Vec<Condition>,
    /// Whether a pod's outcome may yet change.
    pub(super) unsettled: bool,
    pub(super) losses: BTreeMap<String, Timestamp>,
    pub(super) rescue_secrets: Vec<String>,
}

impl Stored {
    /// A status that does not decode counts as absent, so it is written afresh.
    pub(super) fn decode(json: &[u8]) -> Option<Self> {
        #[derive(Deserialize)]
        struct Report<'a> {
            metadata: ObjectMeta,
            #[serde(default)]
            spec: DrainReportSpec,
            #[serde(borrow)]
            status: Option<&'a RawValue>,
        }

        let Report {
            metadata,
            spec,
            status,
        } = serde_json::from_slice(json).ok()?;
        let status = status.and_then(|raw| serde_json::from_str(raw.get()).ok());
        let outline = status.as_ref().map(Outline::of);
        let live = outline.as_ref().is_some_and(|outline| {
            outline
                .drain
                .as_ref()
                .is_some_and(|drain| drain.ended_at.is_none() || outline.unsettled)
        });
        Some(Self {
            uid: Uid::from(&metadata.uid?),
            version: metadata.resource_version?.parse().ok()?,
            generation: metadata.generation,
            labelled: metadata
                .labels
                .is_some_and(|labels| labels.contains_key(RECORD_LABEL)),
            deleting: metadata.deletion_timestamp.is_some(),
            spec,
            status: outline,
            unabsorbed: status.filter(|_| live).map(Box::new),
        })
    }

    pub(super) fn drain(&self) -> Option<&Drain> {
        self.status.as_ref()?.drain.as_ref()
    }

    pub(super) fn records(&self, drain: &Drain) -> bool {
        self.drain()
            .is_some_and(|own| own.node_resource_version == drain.node_resource_version)
    }

    /// Whether the controller made it. Either mark is enough, since users edit reports.
    pub(super) fn is_ours(&self) -> bool {
        self.labelled || self.drain().is_some()
    }

    pub(super) fn is_settled(&self) -> bool {
        self.status
            .as_ref()
            .is_some_and(|status| status.phase == Phase::Ended && !status.unsettled)
    }

    pub(super) fn shows(&self, digest: u64) -> bool {
        let current = |status: &Outline| status.observed_generation == self.generation;
        self.status
            .as_ref()
            .is_some_and(|status| status.digest == digest && current(status))
    }
}

impl Outline {
    fn of(status: &DrainReportStatus) -> Self {
        let node_deleted = status
            .drain
            .as_ref()
            .is_some_and(|drain| drain.node_deleted);
        Self {
            digest: digest(status),
            observed_generation: status.observed_generation,
            phase: status.phase,
            verdict: status.verdict,
            drain: status.drain.clone(),
            conditions: status.conditions.clone(),
            unsettled: status
                .pods
                .iter()
                .any(|pod| is_unsettled(pod, node_deleted)),
            losses: losses(&status.pods),
            rescue_secrets: status
                .pods
                .iter()
                .filter_map(|pod| pod.rescue_secret.clone())
                .collect(),
        }
    }
}

/// When each namespace last lost a pod that it cares about.
pub(super) fn losses<'a>(
    pods: impl IntoIterator<Item = &'a PodReport>,
) -> BTreeMap<String, Timestamp> {
    let mut losses = BTreeMap::new();
    for pod in pods
        .into_iter()
        .filter(|pod| is_lost(pod) && !pod.disposable)
    {
        if let Some(time) = &pod.evicted_at {
            let last = losses.entry(pod.namespace.clone()).or_insert(time.0);
            *last = time.0.max(*last);
        }
    }
    losses
}

/// Equal for statuses that the API server would store alike, but for their generation.
pub(super) fn digest(status: &DrainReportStatus) -> u64 {
    struct Sink<H>(H);
    impl<H: Hasher> io::Write for Sink<H> {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.0.write(bytes);
            Ok(bytes.len())
        }
        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }

    let DrainReportStatus {
        observed_generation: _,
        phase,
        verdict,
        message,
        drain,
        stuck,
        summary,
        required_flags,
        gaps,
        conditions,
        omitted_pods,
        pods,
    } = status;
    let head = (
        phase,
        verdict,
        message,
        drain,
        stuck,
        summary,
        required_flags,
    );
    let mut sink = Sink(foldhash::quality::FixedState::default().build_hasher());
    serde_json::to_writer(&mut sink, &(head, gaps, conditions, omitted_pods, pods))
        .expect("a status is plain data");
    sink.0.finish()
}

/// The name of a record that cannot have its node's name: `worker-1-20261225-48213`.
pub(super) fn dated_name(drain: &Drain) -> String {
    let day = drain.started_at.0.strftime("%Y%m%d");
    suffixed(
        &drain.node,
        &format!("-{day}-{}", drain.node_resource_version),
    )
}

/// A valid object name, however long `name` is.
pub(super) fn suffixed(name: &str, suffix: &str) -> String {
    let kept = &name[..name.floor_char_boundary(253_usize.saturating_sub(suffix.len()))];
    format!("{}{suffix}", kept.trim_end_matches(['.', '-']))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_suffix_fits_and_never_follows_a_dot() {
        assert_eq!(suffixed("worker-1", "-7"), "worker-1-7");
        let long = format!("{}.bb", "a".repeat(250));
        assert_eq!(suffixed(&long, "-7"), format!("{}-7", "a".repeat(250)));
    }
}
