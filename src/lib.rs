//! Drainsight forecasts and records what a Kubernetes node drain does to each pod.

mod manifest;
mod source;
