//! The gauges that describe the cluster. Their series are replaced as a set, so that each goes when
//! its subject does.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use prometheus::proto::MetricFamily;
use prometheus::{IntGaugeVec, Opts, Registry};
use strum::{Display, EnumMessage, EnumProperty};

use super::registry::add;

/// A variant's name, comment and `labels` are those of its metric.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Display, EnumMessage, EnumProperty)]
#[strum(prefix = "drainsight_", serialize_all = "snake_case")]
pub(super) enum Gauge {
    /// Pods that a drain would lose: no controller, and no budget that would refuse.
    #[strum(props(labels = "namespace node"))]
    UnprotectedBarePods,
    /// 1 while the node is cordoned or marked for a drain.
    #[strum(props(labels = "node"))]
    NodeDraining,
    /// 1 for the node's verdict, were it drained alone.
    #[strum(props(labels = "node verdict"))]
    NodeVerdict,
    /// 1 if the node's drain would not finish, were it drained alone.
    #[strum(props(labels = "node"))]
    NodeBlocked,
    /// Pods whose eviction would be Blocked or Hangs, were their node drained alone.
    #[strum(props(labels = "namespace workload reason"))]
    DrainBlockers,
    /// Pods whose node's drain takes down a webhook that fails closed.
    #[strum(props(labels = "namespace workload"))]
    WebhookAtRisk,
    /// When the node expires, if that is within a day and will lose a pod or its data.
    #[strum(props(labels = "namespace workload node reason"))]
    ExpiryLossTimestampSeconds,
    /// 1 for the phase and verdict of the node's open report.
    #[strum(props(labels = "node phase verdict"))]
    ReportInfo,
    /// Pods in the node's open report, by fate.
    #[strum(props(labels = "node fate"))]
    ReportPods,
    /// Pods still on the node whose eviction is Blocked or Hangs.
    #[strum(props(labels = "node"))]
    ReportBlockedPods,
    /// When the node's open report entered its phase.
    #[strum(props(labels = "node"))]
    ReportPhaseSinceTimestampSeconds,
    /// When a stuck drain last made progress.
    #[strum(props(labels = "node"))]
    ReportStuckSinceTimestampSeconds,
    /// When a drain last lost a pod that is not disposable, within the last day.
    #[strum(props(labels = "namespace node"))]
    PodLostTimestampSeconds,
    /// The oldest eviction whose replacement is still not Ready.
    #[strum(props(labels = "namespace node"))]
    ReplacementPendingSinceTimestampSeconds,
}

/// A gauge's whole set of series, by label values.
pub(super) type Series = BTreeMap<Vec<String>, i64>;

pub(super) fn labels<const N: usize>(values: [&dyn ToString; N]) -> Vec<String> {
    values.iter().map(|value| value.to_string()).collect()
}

/// The series of some gauges.
#[derive(Default)]
pub(super) struct Readings(BTreeMap<Gauge, Series>);

impl Readings {
    pub(super) fn series(&mut self, gauge: Gauge) -> &mut Series {
        self.0.entry(gauge).or_default()
    }

    /// The value of one series, which starts at zero.
    pub(super) fn of<const N: usize>(&mut self, gauge: Gauge, at: [&dyn ToString; N]) -> &mut i64 {
        self.series(gauge).entry(labels(at)).or_default()
    }
}

/// The latest readings that one piece of work has made.
#[derive(Default)]
pub(super) struct Shown(Mutex<Readings>);

impl Shown {
    pub(super) fn lock(&self) -> MutexGuard<'_, Readings> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn gather(&self) -> Vec<MetricFamily> {
        let registry = Registry::new();
        for (gauge, series) in &self.lock().0 {
            let names = Vec::from_iter(gauge.get_str("labels").unwrap_or_default().split(' '));
            let help = gauge.get_documentation().unwrap_or_default();
            let family = add(
                &registry,
                IntGaugeVec::new(Opts::new(gauge.to_string(), help), &names),
            );
            for (labels, value) in series {
                family.with_label_values(labels).set(*value);
            }
        }
        registry.gather()
    }
}
