//! The forecast, tested through the program: objects in, report out.

#[path = "../harness/mod.rs"]
mod harness;

mod admission;
mod autoscalers;
mod budgets;
mod confidence;
mod costs;
mod delays;
mod dependence;
mod devices;
mod drainers;
mod dump;
mod eviction_webhooks;
mod failure;
mod gangs;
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
mod policies;
mod properties;
mod recorded;
mod rehearse;
mod rehearse_plan;
mod remedies;
mod risks;
mod room_left;
mod rules;
mod scoring;
mod served_volumes;
mod startup;
mod stateful_groups;
mod stateful_sets;
mod storage_drivers;
mod times;
mod webhooks;
mod with;
