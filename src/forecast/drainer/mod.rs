//! The tools that drain, as data, and what each does with a node and its pods.

mod catalog;
mod filters;
mod local_volumes;
mod marks;
mod node_count;
mod node_drain;
mod occasion;
mod policy;
mod refusals;
mod signs;
mod terms;
mod timeouts;

pub(super) use catalog::Entry;
pub(crate) use catalog::{DrainerChoice, Drainers};
pub(super) use filters::{Flags, Skipped};
pub(crate) use node_count::NodeCount;
pub(super) use node_drain::NodeDrain;
pub(crate) use occasion::Occasion;
pub(crate) use policy::{AtClosedBudget, Drainer, KUBECTL, NodeOrder, OldNode, Refusal};
pub(super) use policy::{RoomCheck, Settings};
pub(super) use refusals::OptOut;
pub(crate) use signs::{DEFAULT_DRAIN_TAINTS, DrainSigns, Sign};
pub(crate) use terms::Terms;
pub(super) use terms::{Deadline, SOON_SECONDS, Stance};
