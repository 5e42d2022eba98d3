//! Drainsight forecasts and records what a Kubernetes node drain does to each pod.

pub mod api;
mod assess;
mod check;
mod cli;
mod client;
mod cluster;
mod controller;
mod dry_run;
mod forecast;
mod manifest;
mod overlay;
mod parallel;
mod rolling;
mod rules_file;
mod source;
mod wording;

pub use cli::main;
