//! Why a request to the API server failed, in a line.

use std::time::Duration;

use anyhow::{Result, anyhow};

use crate::client::certificate_problem;

pub(super) async fn within<T>(timeout: Duration, request: impl Future<Output = T>) -> Result<T> {
    let answer = tokio::time::timeout(timeout, request).await;
    answer.map_err(|_| anyhow!("no answer within {timeout:?} (see --request-timeout)"))
}

/// The cause alone: kube's errors repeat themselves, and some quote a whole answer.
pub(crate) fn explain(error: &kube::Error) -> String {
    match error {
        kube::Error::Api(status) => status.message.lines().next().unwrap_or_default().to_owned(),
        kube::Error::SerdeError(_) => "the answer is not what a Kubernetes API server sends".into(),
        // Its own text holds the output of an auth provider's program, and so perhaps a credential.
        kube::Error::Auth(kube::client::AuthError::AuthExecRun { cmd, out }) => {
            format!("the auth provider's program {cmd} failed ({})", out.status)
        }
        kube::Error::Auth(error) => error.to_string(),
        _ if let Some(problem) = certificate_problem(error) => problem,
        _ => anyhow::Chain::new(error)
            .last()
            .unwrap_or(error)
            .to_string(),
    }
}

/// The server no longer has the moment of a list's first page, so the list must be read afresh.
#[derive(Debug, thiserror::Error)]
#[error("the list expired between two of its pages")]
struct ListExpired;

/// The error of a request for a page, which [`with_fresh_lists`] knows if the list has expired.
pub(crate) fn page_error(error: &kube::Error) -> anyhow::Error {
    match error {
        kube::Error::Api(status) if status.code == 410 => ListExpired.into(),
        _ => anyhow!(explain(error)),
    }
}

pub(super) fn has_expired(error: &anyhow::Error) -> bool {
    error.is::<ListExpired>()
}

/// Reads lists, and reads them afresh if one expires. `read` is told whether to ask for pages: the
/// last try does not, as in kubectl, since a list that comes whole cannot expire.
pub(crate) fn with_fresh_lists<T>(mut read: impl FnMut(bool) -> Result<T>) -> Result<T> {
    for _ in 0..2 {
        match read(true) {
            Err(error) if has_expired(&error) => {}
            result => return result,
        }
    }
    read(false)
}
