//! Answers as people read them.

pub(super) mod causes;
pub(super) mod markdown;
mod record;
pub(super) mod report;
pub(super) mod shell;
pub(super) mod text;
