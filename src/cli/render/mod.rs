//! Answers as people read them.

pub(super) mod causes;
pub(super) mod chart;
pub(super) mod check;
pub(super) mod document;
pub(super) mod drainer;
mod failure;
pub(super) mod gaps;
pub(super) mod html;
pub(super) mod markdown;
mod pods;
mod record;
pub(super) mod rehearsal;
pub(super) mod report;
mod report_chart;
pub(super) mod sarif;
pub(super) mod sections;
mod shell;
pub(super) mod step_chart;
pub(super) mod text;
mod timeline;
