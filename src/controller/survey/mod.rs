//! What a drain of each node alone would do, for the metrics and the notice, and what the coming
//! expiries would lose.

mod expiry;
mod forecasts;
mod run;
mod schedule;

pub(super) use schedule::{Surveyed, Surveys};
