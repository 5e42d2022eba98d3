//! The stages of a record.
//!
//! ```text
//! cordon ──> Noticed ──pass──> Open ──end──> Ending ──pass──> Ended ──> settled, and forgotten
//!               └──────end──> Brief ─────────pass───────────────┘
//! ```
//!
//! A taint that comes back, with nothing evicted yet, takes an ended record back to `Open`. Among
//! many other drains, a record is `ForecastAlone` between `Noticed` and its first pass.

use crate::source::watch::Version;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Stage {
    /// The cordon has been seen, and nothing is forecast yet.
    Noticed,
    /// Its pods are forecast, but not yet together with those of the other draining nodes.
    ForecastAlone,
    /// Each pass forecasts the pods that are still on the node.
    Open,
    /// It ended before its first forecast, which must be made from the history.
    Brief(End),
    /// The end has been seen. Pods that came or went after it have yet to be taken out.
    Ending(End),
    /// Only the pods that left, and their replacements, are still followed.
    Ended(End),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct End {
    /// The first version at which the node was no longer being drained.
    pub(super) version: Version,
    pub(super) cause: Cause,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Cause {
    Uncordoned,
    NodeDeleted {
        /// The version by which a new Node had its name.
        name_reused_at: Option<Version>,
    },
}

impl Stage {
    pub(super) fn end(self) -> Option<End> {
        match self {
            Self::Noticed | Self::ForecastAlone | Self::Open => None,
            Self::Brief(end) | Self::Ending(end) | Self::Ended(end) => Some(end),
        }
    }

    pub(super) fn is_forecast(self) -> bool {
        !matches!(self, Self::Noticed | Self::Brief(_))
    }

    /// Whether the next pass is the first to know of the end.
    pub(super) fn has_just_ended(self) -> bool {
        matches!(self, Self::Brief(_) | Self::Ending(_))
    }

    /// When the end is seen, or more is learnt about it.
    pub(super) fn ended(self, end: End) -> Self {
        match self.is_forecast() {
            true => Self::Ending(end),
            false => Self::Brief(end),
        }
    }

    /// When the same drain turns out to go on.
    pub(super) fn reopened(self) -> Self {
        if self.is_forecast() {
            Self::Open
        } else {
            Self::Noticed
        }
    }

    pub(super) fn after_pass(self) -> Self {
        self.end().map_or(Self::Open, Self::Ended)
    }
}
