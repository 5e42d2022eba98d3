//! Which release of Kubernetes the rules follow, where releases differ.

use super::notes::Notes;
use crate::api::Reason;
use crate::cluster::Cluster;

/// The minor version that drains are recorded on, and that an input with no version is taken to be.
const RECORDED: u32 = 34;
/// The newest minor version whose changes are either modelled or noticed as unknown fields.
const NEWEST_KNOWN: u32 = 37;

/// The server's minor version.
pub(super) fn minor(cluster: &Cluster) -> u32 {
    match cluster.server_version {
        Some(version) if version.major == 1 => version.minor,
        Some(version) if version.major > 1 => u32::MAX,
        _ => RECORDED,
    }
}

pub(super) fn explain_newer(cluster: &Cluster, notes: &mut Notes) {
    if let Some(version) = (cluster.server_version).filter(|_| minor(cluster) > NEWEST_KNOWN) {
        let message = format!(
            "The cluster runs Kubernetes {}.{}, and the rules know none after 1.{NEWEST_KNOWN}.",
            version.major, version.minor
        );
        notes.doubt(Reason::NewerServer, message);
    }
}
