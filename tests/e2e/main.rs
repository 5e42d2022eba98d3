//! End-to-end tests, each against a real control plane of its own.

mod alerts;
mod autoscaler_objects;
mod chart;
mod control_plane;
mod guard;
mod operator;
mod packaging;
mod plugin;
mod released;
mod teams;
mod upstream;
