//! A number of nodes, or a share of a pool, as in `maxSurge`.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::cluster::IntOrPercent;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "IntOrPercent", into = "String")]
pub(crate) enum NodeCount {
    Nodes(u32),
    Percent(u32),
}

impl NodeCount {
    /// Out of `total` nodes, as a Deployment rounds its `maxSurge`.
    pub(crate) fn rounded_up(self, total: usize) -> usize {
        match self {
            Self::Nodes(number) => number as usize,
            Self::Percent(share) => (total * share as usize).div_ceil(100),
        }
    }

    /// Out of `total` nodes, as a Deployment rounds its `maxUnavailable`.
    pub(crate) fn rounded_down(self, total: usize) -> usize {
        match self {
            Self::Nodes(number) => number as usize,
            Self::Percent(share) => total * share as usize / 100,
        }
    }

    pub(crate) fn is_zero(self) -> bool {
        matches!(self, Self::Nodes(0) | Self::Percent(0))
    }
}

impl FromStr for NodeCount {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let count = match text.strip_suffix('%') {
            Some(share) => share.parse().ok().filter(|&n| n <= 100).map(Self::Percent),
            None => text.parse().ok().map(Self::Nodes),
        };
        count.ok_or("expected a number of nodes such as 2, or a share from 0% to 100%")
    }
}

impl TryFrom<IntOrPercent> for NodeCount {
    type Error = &'static str;

    fn try_from(value: IntOrPercent) -> Result<Self, Self::Error> {
        match value {
            IntOrPercent::Int(number) => number.to_string().parse(),
            IntOrPercent::Percent(text) => text.parse(),
        }
    }
}

impl From<NodeCount> for String {
    fn from(count: NodeCount) -> Self {
        count.to_string()
    }
}

impl fmt::Display for NodeCount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Nodes(number) => write!(f, "{number}"),
            Self::Percent(share) => write!(f, "{share}%"),
        }
    }
}
