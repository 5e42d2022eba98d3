//! Whether a pod can be evicted, whether it then goes, and what goes with it.

pub(super) mod delays;
mod disruption_controller;
mod eviction_api;
pub(super) mod explain_budget;
mod live_webhooks;
pub(crate) mod local_state;
mod operators;
pub(super) mod side_effects;
pub(super) mod termination;

pub(super) use disruption_controller::BudgetStatus;
pub(crate) use disruption_controller::{BudgetCache, BudgetModel};
pub(super) use eviction_api::{EvictionCheck, check};
pub(super) use live_webhooks::LiveWebhook;
