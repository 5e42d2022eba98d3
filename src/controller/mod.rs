//! The operator. `docs/internals/architecture.md` explains it.
//!
//! ```text
//! watches ──> cache ──> drain ──> status ──> publish ──> writes
//!               │                    └─────> metrics       ^
//!               └─────> survey ──> metrics, notice ────────┘
//! ```
//!
//! `reconciler` steps those in turn, with no I/O and no clock of its own. `runtime` has the threads,
//! the clock and every request. Imports run one way: each of `clock`, `election`, `cache`,
//! `containment`, `drain`, `status`, `metrics`, `notice`, `survey`, `publish`, `reconciler` and
//! `runtime` uses only those before it.

mod cache;
mod clock;
mod containment;
mod drain;
mod election;
mod metrics;
mod notice;
mod options;
mod publish;
mod reconciler;
mod runtime;
mod status;
mod survey;
#[cfg(test)]
mod tests;
mod throttle;

pub(crate) use options::Options;
pub(crate) use runtime::run;
