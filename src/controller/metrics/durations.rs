//! Puts each drain and each outage in its histogram, once.

use std::collections::HashSet;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use super::Metrics;
use crate::api::DrainReportStatus;

/// What has been counted of one drain.
#[derive(Debug, Default)]
pub(crate) struct CountedDurations {
    is_drain_counted: bool,
    /// The namespace, the workload and the second at which each began.
    outages: HashSet<(String, String, i64)>,
}

impl CountedDurations {
    /// For a status that has been stored. Without `metrics`, another replica has counted it.
    pub(crate) fn count(&mut self, status: &DrainReportStatus, metrics: Option<&Metrics>) {
        let Some(drain) = &status.drain else { return };
        if let (Some(since), Some(until)) = (&drain.first_eviction_at, &drain.drained_at)
            && !std::mem::replace(&mut self.is_drain_counted, true)
            && let Some(metrics) = metrics
        {
            observe(&metrics.drain_duration, since, until);
        }
        let counted = std::mem::take(&mut self.outages);
        for outage in &drain.outages {
            let Some(until) = &outage.until else { continue };
            let since = &outage.since;
            let (namespace, workload) = (outage.namespace.clone(), outage.workload.clone());
            let key = (namespace, workload, since.0.as_second());
            if let Some(metrics) = metrics.filter(|_| !counted.contains(&key)) {
                observe(&metrics.outage_duration, since, until);
            }
            self.outages.insert(key);
        }
    }
}

fn observe(histogram: &prometheus::Histogram, since: &Time, until: &Time) {
    histogram.observe(until.0.duration_since(since.0).as_secs_f64().max(0.0));
}
