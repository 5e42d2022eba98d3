//! Drainsight forecasts and records what a Kubernetes node drain does to each pod.

pub mod api;
mod cli;
mod cluster;
mod controller;
mod forecast;
mod manifest;
mod source;

pub use cli::main;
