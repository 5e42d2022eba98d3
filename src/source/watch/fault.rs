//! Why a request to the API server failed.

use kube::core::Status;
use kube::runtime::watcher;
use tokio::time::error::Elapsed;

/// It never quotes an object.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Fault {
    #[error("access is forbidden")]
    Forbidden,
    #[error("the API server does not serve this kind")]
    NotServed,
    #[error("the API server does not accept the credentials")]
    Unauthorized,
    #[error("the watch expired")]
    Expired,
    #[error("the API server stopped answering")]
    Stalled,
    #[error("the API server cannot be reached: {0}")]
    Unreachable(String),
    #[error("the API server answered with status {0}")]
    Refused(u16),
    #[error("the answer is not what a Kubernetes API server sends")]
    Malformed,
}

impl Fault {
    /// Whether it lasts until somebody changes the cluster's setup. An outage passes by itself.
    pub(crate) fn is_denial(&self) -> bool {
        matches!(self, Self::Forbidden | Self::NotServed)
    }
}

impl From<&Status> for Fault {
    fn from(status: &Status) -> Self {
        match status.code {
            401 => Self::Unauthorized,
            403 => Self::Forbidden,
            404 => Self::NotServed,
            410 => Self::Expired,
            504 if status.message.contains("Too large resource version") => Self::Expired,
            code => Self::Refused(code),
        }
    }
}

impl From<kube::Error> for Fault {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => Self::from(&*status),
            kube::Error::SerdeError(_) | kube::Error::FromUtf8(_) => Self::Malformed,
            kube::Error::Service(cause) if cause.is::<Elapsed>() => Self::Stalled,
            other => Self::Unreachable(anyhow::Error::from(other).root_cause().to_string()),
        }
    }
}

impl From<watcher::Error> for Fault {
    fn from(error: watcher::Error) -> Self {
        use watcher::Error::*;
        match error {
            InitialListFailed(error) | WatchStartFailed(error) | WatchFailed(error) => error.into(),
            WatchError(status) => Self::from(&*status),
            NoResourceVersion => Self::Malformed,
        }
    }
}

impl From<Elapsed> for Fault {
    fn from(_: Elapsed) -> Self {
        Self::Stalled
    }
}
