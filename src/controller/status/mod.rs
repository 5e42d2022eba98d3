//! Turns records and forecasts into statuses. `builder.rs` makes every one of them.

mod backlog;
mod builder;
mod conditions;
mod message;
mod power_off;
mod preview;
mod records;
mod selection;
mod size;

pub(super) use backlog::{LONGEST_PASS, is_first_look, mark_behind};
pub(super) use builder::StatusSettings;
pub(super) use conditions::{
    is_behind, keep_transition_times, only_shuts_gates, opens_gate, shuts_gate,
};
pub(super) use preview::{Answer, Previews, Questions};
pub(super) use records::{Rebuilt, RecordStatus, RecordStatuses};
