//! Answers as people read them.

pub(super) mod causes;
pub(super) mod drainer;
mod failure;
pub(super) mod gaps;
pub(super) mod markdown;
mod pods;
mod record;
pub(super) mod report;
mod shell;
pub(super) mod text;
mod timeline;
