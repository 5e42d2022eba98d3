//! Which release of Kubernetes a cluster runs.

use serde::{Deserialize, Serialize};

/// Of two, the greater is the one from the better source, and then the later release.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct ServerVersion {
    pub(crate) source: VersionSource,
    pub(crate) major: u32,
    pub(crate) minor: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum VersionSource {
    /// The newest kubelet. The server is no older, and may be up to three releases newer.
    Kubelets,
    /// The tag of the API server's image.
    ApiServerPod,
    /// The server's own answer.
    Server,
}

impl ServerVersion {
    /// Reads `v1.34.1`, or `v1.31.4-eks-2d5f260`.
    pub(crate) fn parse(text: &str, source: VersionSource) -> Option<Self> {
        let mut numbers = text.strip_prefix('v')?.split(['.', '-', '+']);
        Some(Self {
            source,
            major: numbers.next()?.parse().ok()?,
            minor: numbers.next()?.parse().ok()?,
        })
    }
}
