//! Follows each drain, and keeps its record: the forecast for each pod, and what became of it.
//! Only this folder changes a record. Start at `tracker.rs`.

mod attribution;
mod forcing;
mod gaps;
mod impact;
mod job;
mod lifecycle;
mod outages;
mod outcome;
mod preemption;
mod record;
mod reforecast;
mod replacement;
mod resume;
mod row;
mod stuck;
mod timeline;
mod tracker;
mod trigger;
mod unseen;
mod without_cordon;

pub(super) use record::{Record, RecordId};
pub(super) use stuck::Holdup;
pub(super) use tracker::{Resumed, Tracker};
