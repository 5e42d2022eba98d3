//! The one name of a workload, in every command, report and metric.

use std::fmt;

use serde::Serialize;
use smol_str::SmolStr;

use super::Owner;

/// A pod's top controller, or the pod itself if it has none. Where a problem is no pod's, it is
/// the object that has the problem, such as a Node or a claim.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub(crate) struct Workload {
    /// Empty for a Node.
    pub(crate) namespace: SmolStr,
    pub(crate) name: SmolStr,
    pub(crate) kind: SmolStr,
}

impl Workload {
    pub(crate) fn new(kind: &str, namespace: &str, name: &str) -> Self {
        Self {
            namespace: namespace.into(),
            name: name.into(),
            kind: kind.into(),
        }
    }

    pub(crate) fn node(name: &str) -> Self {
        Self::new("Node", "", name)
    }

    /// The workload that an object belongs to. Its `owners` are nearest first.
    pub(crate) fn of(kind: &str, namespace: &str, name: &str, owners: &[Owner]) -> Self {
        // A static pod's owner is its Node.
        match owners.last().filter(|owner| owner.kind != "Node") {
            Some(owner) => Self::new(&owner.kind, namespace, &owner.name),
            None => Self::new(kind, namespace, name),
        }
    }

    /// `shop/web`.
    pub(crate) fn full_name(&self) -> String {
        if self.namespace.is_empty() {
            self.name.to_string()
        } else {
            format!("{}/{}", self.namespace, self.name)
        }
    }

    /// `Deployment/web`.
    pub(crate) fn kind_and_name(&self) -> String {
        format!("{}/{}", self.kind, self.name)
    }
}

/// `Deployment shop/web`.
impl fmt::Display for Workload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind, self.full_name())
    }
}
