//! Writes an answer out. Each emitter escapes all that it is given, so a cluster's text stays text.

pub(super) mod html;
pub(super) mod manifests;
pub(super) mod markdown;
pub(super) mod repository;
pub(super) mod sarif;
pub(super) mod screen;
pub(super) mod text;
