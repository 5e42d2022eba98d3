//! Why a request to the API server failed, in a line.

use std::time::Duration;

use anyhow::{Result, anyhow};

pub(super) async fn within<T>(timeout: Duration, request: impl Future<Output = T>) -> Result<T> {
    let answer = tokio::time::timeout(timeout, request).await;
    answer.map_err(|_| anyhow!("no answer within {timeout:?} (see --request-timeout)"))
}

/// The cause alone: kube's errors repeat themselves, and some quote a whole answer.
pub(crate) fn explain(error: &kube::Error) -> String {
    match error {
        kube::Error::Api(status) => status.message.lines().next().unwrap_or_default().to_owned(),
        kube::Error::SerdeError(_) => "the answer is not what a Kubernetes API server sends".into(),
        // Its own text holds the plugin's environment and output, and so perhaps a credential.
        kube::Error::Auth(kube::client::AuthError::AuthExecRun { out, .. }) => {
            let said = String::from_utf8_lossy(&out.stderr);
            let (status, said) = (out.status, said.trim());
            let message = format!("the credential plugin failed ({status}) {said}");
            message.trim_end().to_owned()
        }
        kube::Error::Auth(kube::client::AuthError::AuthExecParse(_)) => {
            "the credential plugin did not print an ExecCredential".into()
        }
        kube::Error::Auth(error) => error.to_string(),
        _ => anyhow::Chain::new(error)
            .last()
            .unwrap_or(error)
            .to_string(),
    }
}
