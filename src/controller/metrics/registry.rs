//! Every metric. `docs/metrics.md` lists the same set.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use jiff::Timestamp;
use prometheus::core::Collector;
use prometheus::{
    Histogram, HistogramOpts, IntCounterVec, IntGauge, IntGaugeVec, Opts, Registry, TextEncoder,
};

/// From a pod that stops at once to a drain that is stuck all night.
const DRAIN_BUCKETS: &[f64] = &[
    1.0, 5.0, 15.0, 30.0, 60.0, 120.0, 300.0, 600.0, 1800.0, 3600.0, 14400.0, 43200.0,
];

/// A gauge's whole set of series, by label values.
pub(super) type Series = BTreeMap<Vec<String>, i64>;

pub(super) fn labels<const N: usize>(values: [&dyn ToString; N]) -> Vec<String> {
    values.iter().map(|value| value.to_string()).collect()
}

/// A gauge whose series are replaced as a set, so that each goes when its subject does.
pub(super) struct Family {
    gauge: IntGaugeVec,
    shown: Mutex<Vec<Vec<String>>>,
}

impl Family {
    pub(super) fn shown(&self) -> Vec<Vec<String>> {
        (self.shown.lock().unwrap_or_else(PoisonError::into_inner)).clone()
    }

    pub(super) fn replace(&self, series: Series) {
        let mut shown = self.shown.lock().unwrap_or_else(PoisonError::into_inner);
        for gone in shown.iter().filter(|labels| !series.contains_key(*labels)) {
            self.gauge.remove_label_values(gone).ok();
        }
        for (labels, value) in &series {
            self.gauge.with_label_values(labels).set(*value);
        }
        *shown = series.into_keys().collect();
    }
}

pub(crate) struct Metrics {
    registry: Registry,
    /// What describes the cluster. Only the leader shows it.
    cluster_wide: Registry,

    pub(super) unprotected_bare_pods: Family,
    pub(super) node_draining: Family,
    pub(super) node_verdict: Family,
    pub(super) node_blocked: Family,
    pub(super) drain_blockers: Family,
    pub(super) webhook_at_risk: Family,
    pub(super) report_info: Family,
    pub(super) report_pods: Family,
    pub(super) report_blocked_pods: Family,
    pub(super) report_phase_since: Family,
    pub(super) report_stuck_since: Family,
    pub(super) pod_lost: Family,
    pub(super) replacement_pending_since: Family,
    pub(crate) forecast_outcomes: IntCounterVec,
    pub(crate) drain_duration: Histogram,
    pub(crate) outage_duration: Histogram,

    pub(crate) leader: IntGauge,
    pub(crate) data_current: IntGauge,
    pub(crate) last_sync: IntGauge,
    pub(crate) watch_errors: IntCounterVec,
    pub(crate) writes: IntCounterVec,
    pub(super) objects: Family,
    pub(crate) forecast_duration: Histogram,
}

fn add<C: Collector + Clone + 'static>(registry: &Registry, metric: prometheus::Result<C>) -> C {
    let metric = metric.expect("the names are valid");
    registry
        .register(Box::new(metric.clone()))
        .expect("the names are distinct");
    metric
}

fn opts(name: &str, help: &str) -> Opts {
    Opts::new(name, help).namespace("drainsight")
}

fn family(registry: &Registry, name: &str, labels: &[&str], help: &str) -> Family {
    let gauge = add(registry, IntGaugeVec::new(opts(name, help), labels));
    Family {
        gauge,
        shown: Mutex::default(),
    }
}

fn histogram(registry: &Registry, name: &str, buckets: &[f64], help: &str) -> Histogram {
    let options = HistogramOpts::from(opts(name, help)).buckets(buckets.to_vec());
    add(registry, Histogram::with_opts(options))
}

impl Metrics {
    pub(crate) fn new(now: Timestamp) -> Self {
        let (own, cluster) = (Registry::new(), Registry::new());
        let gauge = |name, help| add(&own, IntGauge::with_opts(opts(name, help)));
        let counter = |registry, name, labels: &[&str], help| {
            add(registry, IntCounterVec::new(opts(name, help), labels))
        };
        #[cfg(target_os = "linux")]
        own.register(Box::new(
            prometheus::process_collector::ProcessCollector::for_self(),
        ))
        .expect("the names are distinct");
        family(
            &own,
            "build_info",
            &["version"],
            "The version that is running.",
        )
        .replace([(labels([&env!("CARGO_PKG_VERSION")]), 1)].into());

        let metrics = Self {
            unprotected_bare_pods: family(
                &cluster,
                "unprotected_bare_pods",
                &["namespace", "node"],
                "Pods that a drain would lose: no controller, and no budget that would refuse.",
            ),
            node_draining: family(
                &cluster,
                "node_draining",
                &["node"],
                "1 while the node is cordoned or has a drain taint.",
            ),
            node_verdict: family(
                &cluster,
                "node_verdict",
                &["node", "verdict"],
                "1 for the node's verdict, were it drained alone.",
            ),
            node_blocked: family(
                &cluster,
                "node_blocked",
                &["node"],
                "1 if the node's drain would not finish, were it drained alone.",
            ),
            drain_blockers: family(
                &cluster,
                "drain_blockers",
                &["namespace", "workload", "reason"],
                "Pods whose eviction would be Blocked or Hangs, were their node drained alone.",
            ),
            webhook_at_risk: family(
                &cluster,
                "webhook_at_risk",
                &["namespace", "workload"],
                "Pods whose node's drain takes down a webhook that fails closed.",
            ),
            report_info: family(
                &cluster,
                "report_info",
                &["node", "phase", "verdict"],
                "1 for the phase and verdict of the node's open report.",
            ),
            report_pods: family(
                &cluster,
                "report_pods",
                &["node", "fate"],
                "Pods in the node's open report, by fate.",
            ),
            report_blocked_pods: family(
                &cluster,
                "report_blocked_pods",
                &["node"],
                "Pods still on the node whose eviction is Blocked or Hangs.",
            ),
            report_phase_since: family(
                &cluster,
                "report_phase_since_timestamp_seconds",
                &["node"],
                "When the node's open report entered its phase.",
            ),
            report_stuck_since: family(
                &cluster,
                "report_stuck_since_timestamp_seconds",
                &["node"],
                "When a stuck drain last made progress.",
            ),
            pod_lost: family(
                &cluster,
                "pod_lost_timestamp_seconds",
                &["namespace", "node"],
                "When a drain last lost a pod that is not disposable, within the last day.",
            ),
            replacement_pending_since: family(
                &cluster,
                "replacement_pending_since_timestamp_seconds",
                &["namespace", "node"],
                "The oldest eviction whose replacement is still not Ready.",
            ),
            forecast_outcomes: counter(
                &cluster,
                "forecast_outcomes_total",
                &["confidence", "result"],
                "Evicted pods, by whether what happened agreed with the fate that was forecast.",
            ),
            leader: gauge("leader", "1 on the replica that holds the Lease."),
            data_current: gauge("data_current", "1 while every kind is listed and watched."),
            last_sync: gauge("last_sync_timestamp_seconds", "When the loop last ran."),
            watch_errors: counter(
                &own,
                "watch_errors_total",
                &["kind"],
                "Failed lists and watches, and objects that could not be decoded.",
            ),
            writes: counter(
                &own,
                "writes_total",
                &["resource", "result"],
                "Requests that change a report, an Event or a rescue Secret.",
            ),
            objects: family(&own, "objects", &["kind"], "Objects held in memory."),
            forecast_duration: histogram(
                &own,
                "forecast_duration_seconds",
                &[0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0],
                "Time to forecast the draining nodes.",
            ),
            drain_duration: histogram(
                &cluster,
                "drain_duration_seconds",
                DRAIN_BUCKETS,
                "Time from a drain's first eviction until only skipped pods remain.",
            ),
            outage_duration: histogram(
                &cluster,
                "outage_duration_seconds",
                DRAIN_BUCKETS,
                "Time for which an eviction left a workload with no Ready replica.",
            ),
            registry: own,
            cluster_wide: cluster,
        };
        metrics.last_sync.set(now.as_second());
        // `increase` misses the first step of a counter that did not start at zero.
        for confidence in ["Certain", "Likely"] {
            for result in ["agreed", "disagreed"] {
                metrics
                    .forecast_outcomes
                    .with_label_values(&[confidence, result]);
            }
        }
        for resource in ["drainreports", "events", "secrets"] {
            for result in ["ok", "error"] {
                metrics.writes.with_label_values(&[resource, result]);
            }
        }
        metrics
    }

    pub(crate) fn render(&self) -> String {
        let mut families = self.registry.gather();
        if self.leader.get() == 1 {
            families.extend(self.cluster_wide.gather());
        }
        TextEncoder::new()
            .encode_to_string(&families)
            .expect("gather leaves no family empty")
    }
}
