//! The forecast, tested through the program: objects in, report out.

#[path = "../harness/mod.rs"]
mod harness;

mod budgets;
mod costs;
mod dump;
mod gaps;
mod owners;
mod placement;
mod properties;
mod recorded;
mod rules;
