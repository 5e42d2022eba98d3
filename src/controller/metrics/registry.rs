//! Every metric, with the gauges of `readings.rs`. `docs/reference/metrics.md` lists the same set.

use jiff::Timestamp;
use prometheus::core::Collector;
use prometheus::{
    Histogram, HistogramOpts, IntCounterVec, IntGauge, IntGaugeVec, Opts, Registry, TextEncoder,
};

use super::readings::Shown;

/// From a pod that stops at once to a drain that is stuck all night.
const DRAIN_BUCKETS: &[f64] = &[
    1.0, 5.0, 15.0, 30.0, 60.0, 120.0, 300.0, 600.0, 1800.0, 3600.0, 14400.0, 43200.0,
];

pub(crate) struct Metrics {
    registry: Registry,
    /// What describes the cluster. Only the leader shows it.
    cluster_wide: Registry,

    pub(super) bare_pods: Shown,
    pub(super) survey: Shown,
    pub(super) drains: Shown,
    pub(crate) forecast_outcomes: IntCounterVec,
    pub(crate) drain_duration: Histogram,
    pub(crate) outage_duration: Histogram,

    pub(crate) leader: IntGauge,
    pub(crate) data_current: IntGauge,
    pub(crate) last_sync: IntGauge,
    pub(crate) watch_errors: IntCounterVec,
    pub(crate) writes: IntCounterVec,
    pub(super) objects: IntGaugeVec,
    pub(crate) forecast_duration: Histogram,
}

pub(super) fn add<C: Collector + Clone + 'static>(
    registry: &Registry,
    metric: prometheus::Result<C>,
) -> C {
    let metric = metric.expect("the names are valid");
    registry
        .register(Box::new(metric.clone()))
        .expect("the names are distinct");
    metric
}

fn opts(name: &str, help: &str) -> Opts {
    Opts::new(name, help).namespace("drainsight")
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
        let build_info = opts("build_info", "The version that is running.");
        let build_info = build_info.const_label("version", env!("CARGO_PKG_VERSION"));
        add(&own, IntGauge::with_opts(build_info)).set(1);
        let objects = opts("objects", "Objects held in memory.");
        let metrics = Self {
            bare_pods: Shown::default(),
            survey: Shown::default(),
            drains: Shown::default(),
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
                "Requests that change a report, the DrainNotice, an Event or a rescue Secret.",
            ),
            objects: add(&own, IntGaugeVec::new(objects, &["kind"])),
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
                let labels = [confidence, result];
                metrics.forecast_outcomes.with_label_values(&labels);
            }
        }
        for resource in ["drainnotices", "drainreports", "events", "secrets"] {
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
            for shown in [&self.bare_pods, &self.survey, &self.drains] {
                families.extend(shown.gather());
            }
        }
        TextEncoder::new()
            .encode_to_string(&families)
            .expect("gather leaves no family empty")
    }
}
