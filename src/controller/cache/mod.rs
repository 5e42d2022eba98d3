//! What the watches have shown: the cluster, its last few seconds, and the stored DrainReports.

mod change;
mod cluster;
mod custom;
mod decode;
mod departure;
mod digest;
mod health;
mod history;
mod images;
mod reports;
mod stored;

pub(super) use change::Change;
pub(super) use cluster::{ClusterCache, NodeUpdate, Relist, Staleness, Update, doubt};
pub(super) use custom::CustomWatches;
pub(super) use decode::Decoded;
pub(super) use departure::Departure;
pub(super) use digest::{digest, digest_of};
pub(super) use history::{Checkpoint, Difference, History, Span};
pub(super) use reports::ReportCache;
pub(super) use stored::{RECORD_LABEL, StoredReport};
