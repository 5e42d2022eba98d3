//! The Prometheus metrics.

mod durations;
pub(super) mod gauges;
mod readings;
mod registry;
mod survey;

pub(super) use durations::CountedDurations;
pub(super) use registry::Metrics;
pub(super) use survey::SurveyReadings;
