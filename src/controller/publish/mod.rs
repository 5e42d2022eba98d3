//! Decides what to write: the difference between the statuses in memory and what the API server
//! holds. `runtime` sends the requests. Start at `publisher.rs`.

mod diff;
mod events;
mod naming;
mod publisher;
mod queue;
mod rescue;
mod retention;
mod write;

pub(super) use events::NewEvent;
pub(super) use naming::{previews, with_suffix};
pub(super) use publisher::Publisher;
pub(super) use retention::Retention;
pub(super) use write::{Done, OwnerSecret, Target, Write, WriteError};
