//! What happened in a roll, by the records of its nodes.
//!
//! ```text
//! Source ──Query──> Selection ──> Story ──> Evidence, for the judge
//!                                   └─────> Comparison <── Rehearsal
//! ```

mod comparison;
mod period;
mod record;
mod rehearsal;
mod selection;
mod source;
mod story;

pub(super) use comparison::{Comparison, Difference, Timing};
pub(super) use period::Period;
pub(super) use record::Record;
pub(super) use rehearsal::Rehearsal;
pub(super) use selection::Query;
pub(super) use source::Source;
pub(super) use story::{NodeDrain, Story};
