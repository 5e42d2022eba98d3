//! The image, as a pod, against real kubelets and containers. `make test-cluster` runs these one
//! at a time, since they share the cluster's nodes.

mod cluster;
mod containers;
mod guard;
mod own_pod;
