//! Keeps the DrainNotice, from which the chart's admission policies warn kubectl's users.

mod keeper;
mod size;
mod warning;

pub(super) use keeper::{NoticeKeeper, Round, StoredNotice, Warnings};
pub(super) use warning::NodeWarning;
