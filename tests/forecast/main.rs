//! The forecast, tested through the program: objects in, report out.

#[path = "../harness/mod.rs"]
mod harness;

mod admission;
mod autoscalers;
mod budgets;
mod confidence;
mod costs;
mod delays;
mod drainers;
mod dump;
mod failure;
mod gaps;
mod gate_properties;
mod hazards;
mod job_exit_codes;
mod levels;
mod node_fate;
mod operators;
mod outages;
mod owners;
mod placement;
mod plan;
mod properties;
mod recorded;
mod rehearse;
mod remedies;
mod risks;
mod rules;
mod scoring;
mod served_volumes;
mod stateful_groups;
mod stateful_sets;
mod webhooks;
mod with;
