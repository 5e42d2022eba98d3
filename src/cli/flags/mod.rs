//! The flags that several commands share.

pub(super) mod accept;
pub(super) mod baseline;
pub(super) mod connection;
pub(super) mod drain;
pub(super) mod drainer;
pub(super) mod fleet;
pub(super) mod node_time;
pub(super) mod occasion;
mod overrides;
pub(super) mod selection;
pub(super) mod with;
