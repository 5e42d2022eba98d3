//! One file for each command: its flags, and what it asks of the layers below.

pub(super) mod backup;
pub(super) mod check;
pub(super) mod explain;
pub(super) mod forecast;
pub(super) mod nodes;
pub(super) mod owners;
pub(super) mod plan;
pub(super) mod rehearse;
mod rehearse_plan;
pub(super) mod restore;
pub(super) mod show;
pub(super) mod snapshot;
pub(super) mod wait;
