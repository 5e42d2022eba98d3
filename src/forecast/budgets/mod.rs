//! PodDisruptionBudgets: how they are computed, and how the Eviction API applies them.

mod disruption_controller;
mod eviction_api;
pub(super) mod explain;

pub(super) use disruption_controller::{BudgetModel, Tally};
pub(super) use eviction_api::{Gate, gate};
