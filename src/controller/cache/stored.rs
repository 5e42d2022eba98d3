//! What is kept in memory of each DrainReport that the API server holds.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, ObjectMeta};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::digest::digest;
use crate::api::{Drain, DrainReportSpec, DrainReportStatus, Finding, Phase, PodReport, Verdict};
use crate::cluster::Uid;
use crate::source::watch::Version;

/// On every report that the controller makes.
pub(crate) const RECORD_LABEL: &str = "drainsight.io/record";

/// A report without its rows.
#[derive(Clone, Debug)]
pub(crate) struct StoredReport {
    pub(crate) uid: Uid,
    pub(crate) version: Version,
    pub(crate) generation: Option<i64>,
    pub(crate) is_labelled: bool,
    pub(crate) is_deleting: bool,
    pub(crate) spec: DrainReportSpec,
    pub(crate) status: Option<StoredStatus>,
    /// A record's status, until the drain tracker has taken it in. A settled one lacks its rows.
    pub(crate) unmerged: Option<Box<DrainReportStatus>>,
}

#[derive(Clone, Debug)]
pub(crate) struct StoredStatus {
    pub(crate) digest: u64,
    observed_generation: Option<i64>,
    pub(crate) phase: Phase,
    pub(crate) verdict: Verdict,
    drain: Option<Drain>,
    pub(crate) conditions: Vec<Condition>,
    /// Whether a pod's outcome may yet change.
    is_unsettled: bool,
    pub(crate) omits_pods: bool,
    pub(crate) has_evicted: bool,
    /// The rows of the pods that were lost, without their findings' words.
    pub(crate) lost: Vec<PodReport>,
    rescue_secrets: Vec<String>,
}

impl StoredReport {
    /// A status that does not decode counts as absent, so it is written afresh.
    pub(crate) fn from_json(json: &[u8]) -> Option<Self> {
        #[derive(Deserialize)]
        struct Report<'a> {
            metadata: ObjectMeta,
            #[serde(default)]
            spec: DrainReportSpec,
            #[serde(borrow)]
            status: Option<&'a RawValue>,
        }

        let report: Report = serde_json::from_slice(json).ok()?;
        let (metadata, raw) = (report.metadata, report.status);
        let whole: Option<DrainReportStatus> =
            raw.and_then(|raw| serde_json::from_str(raw.get()).ok());
        let status = whole.as_ref().map(StoredStatus::of);
        let mut unmerged = whole.filter(|whole| whole.drain.is_some());
        if let Some(whole) = &mut unmerged
            && status.as_ref().is_some_and(StoredStatus::is_settled)
        {
            whole.pods = Vec::new();
        }
        Some(Self {
            uid: Uid::from(&metadata.uid?),
            version: metadata.resource_version?.parse().ok()?,
            generation: metadata.generation,
            is_labelled: (metadata.labels).is_some_and(|labels| labels.contains_key(RECORD_LABEL)),
            is_deleting: metadata.deletion_timestamp.is_some(),
            spec: report.spec,
            status,
            unmerged: unmerged.map(Box::new),
        })
    }

    /// The same for a report that this replica has written, which has nothing to merge.
    pub(crate) fn of_own_write(json: &[u8]) -> Option<Self> {
        let mut stored = Self::from_json(json)?;
        stored.unmerged = None;
        Some(stored)
    }

    /// The drain that it is the record of. A preview has none.
    pub(crate) fn drain(&self) -> Option<&Drain> {
        self.status.as_ref()?.drain.as_ref()
    }

    pub(crate) fn is_record_of(&self, drain: &Drain) -> bool {
        self.drain().is_some_and(|own| {
            own.node_resource_version == drain.node_resource_version && own.node == drain.node
        })
    }

    /// Whether the controller made it. Either mark is enough, since users edit reports.
    pub(crate) fn is_ours(&self) -> bool {
        self.is_labelled || self.drain().is_some()
    }

    pub(crate) fn is_settled(&self) -> bool {
        self.status.as_ref().is_some_and(StoredStatus::is_settled)
    }

    /// Whether it has the status with that digest, for its present spec.
    pub(crate) fn has_status(&self, digest: u64) -> bool {
        self.status.as_ref().is_some_and(|status| {
            status.digest == digest && status.observed_generation == self.generation
        })
    }

    /// Those that its rows name.
    pub(crate) fn rescue_secrets(&self) -> &[String] {
        (self.status.as_ref()).map_or(&[], |status| &status.rescue_secrets)
    }
}

impl StoredStatus {
    fn is_settled(&self) -> bool {
        self.phase == Phase::Ended && !self.is_unsettled
    }

    fn of(status: &DrainReportStatus) -> Self {
        let node_deleted = status.drain.as_ref().is_some_and(|d| d.node_deleted);
        let pods = || status.pods.iter();
        Self {
            digest: digest(status),
            observed_generation: status.observed_generation,
            phase: status.phase,
            verdict: status.verdict,
            drain: status.drain.as_ref().map(Drain::without_node_labels),
            conditions: status.conditions.clone(),
            is_unsettled: pods().any(|pod| pod.is_unsettled(node_deleted)),
            omits_pods: status.omitted_pods.is_some(),
            has_evicted: pods().any(|pod| pod.evicted_at.is_some()),
            lost: pods().filter(|pod| pod.is_lost()).map(wordless).collect(),
            rescue_secrets: pods().filter_map(|pod| pod.rescue_secret.clone()).collect(),
        }
    }
}

fn wordless(pod: &PodReport) -> PodReport {
    let findings = pod.findings.iter();
    PodReport {
        findings: Vec::from_iter(findings.map(|each| Finding::new(each.reason, "", ""))),
        ..pod.clone()
    }
}
