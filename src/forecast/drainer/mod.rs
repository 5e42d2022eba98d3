//! The tools that drain: which pods they evict, and how they mark a node.

pub(super) mod kubectl;
mod signs;

pub(crate) use signs::{DEFAULT_DRAIN_TAINTS, DrainSigns, Sign};
