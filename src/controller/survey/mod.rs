//! What a drain of each node alone would do, for the metrics and the notice.

mod run;
mod schedule;

pub(super) use schedule::{Surveyed, Surveys};
