//! `--trigger`, `--at` and `--old-node`: what the cluster cannot say of a drain.

use jiff::Timestamp;

use crate::api::Trigger;
use crate::cluster::Time;
use crate::forecast::{Occasion, OldNode};

#[derive(clap::Args)]
pub(crate) struct OccasionFlags {
    /// Why Karpenter takes the node [default: what its NodeClaim shows, or else drift; the nodes
    /// command assumes consolidation]
    #[arg(long, value_name = "WHY")]
    trigger: Option<TriggerName>,

    /// When the drain or the roll starts, such as 2026-01-31T22:00:00Z. Schedules and deadlines are
    /// judged then [default: now]
    #[arg(long, value_name = "TIME", value_parser = time)]
    at: Option<Time>,

    /// What becomes of the node's disks [default: the drainer's]
    #[arg(long, value_name = "FATE")]
    old_node: Option<OldNodeName>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum TriggerName {
    Drift,
    Consolidation,
    Expiry,
    Delete,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum OldNodeName {
    Returns,
    Reimaged,
    Deleted,
}

pub(crate) fn time(text: &str) -> Result<Time, &'static str> {
    /// The start of the year 3000. Schedules are searched onwards from the time.
    const LATEST: i64 = 32_503_680_000;
    match text.parse::<Timestamp>() {
        Ok(time) if (0..LATEST).contains(&time.as_second()) => Ok(time.into()),
        Ok(_) => Err("expected a time between the years 1970 and 3000"),
        Err(_) => Err("expected a time with its offset, such as 2026-01-31T22:00:00Z"),
    }
}

impl OccasionFlags {
    pub(crate) fn trigger(&self) -> Option<Trigger> {
        self.trigger.map(|name| match name {
            TriggerName::Drift => Trigger::Drift,
            TriggerName::Consolidation => Trigger::Consolidation,
            TriggerName::Expiry => Trigger::Expiry,
            TriggerName::Delete => Trigger::Delete,
        })
    }

    pub(crate) fn occasion(&self) -> Occasion {
        Occasion {
            trigger: self.trigger(),
            fallback_trigger: None,
            at: self.at,
            old_node: self.old_node.map(|name| match name {
                OldNodeName::Returns => OldNode::Returns,
                OldNodeName::Reimaged => OldNode::Reimaged,
                OldNodeName::Deleted => OldNode::Deleted,
            }),
            is_in_general: false,
        }
    }
}
