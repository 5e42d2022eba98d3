//! What Karpenter and the cluster autoscaler do, by the settings that the cluster holds.

mod expiry;

pub(crate) use expiry::{Expiry, expiries};
