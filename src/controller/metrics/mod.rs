//! The Prometheus metrics.

mod durations;
pub(super) mod gauges;
mod readings;
mod registry;
pub(super) mod survey;

pub(super) use durations::CountedDurations;
pub(super) use registry::Metrics;
