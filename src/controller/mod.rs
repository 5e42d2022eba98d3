//! The operator. `docs/architecture.md` explains it.
//!
//! ```text
//! watches ──> cache ──> drain ──> status ──> publish ──> writes
//!                                    └─────> metrics
//! ```
//!
//! `reconciler` steps those folders in turn, with no I/O and no clock of its own. `runtime` has
//! the threads, the clock and every request. Imports run one way: each of `clock`, `election`,
//! `cache`, `drain`, `status`, `metrics`, `publish`, `reconciler` and `runtime` uses only those
//! before it.

mod cache;
mod clock;
mod drain;
mod election;
mod metrics;
mod options;
mod publish;
mod reconciler;
mod runtime;
mod status;
#[cfg(test)]
mod tests;
mod throttle;

pub(crate) use options::Options;
pub(crate) use runtime::run;
