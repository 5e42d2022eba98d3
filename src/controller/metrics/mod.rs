//! The Prometheus metrics.

pub(super) mod gauges;
mod registry;

pub(super) use registry::Metrics;
