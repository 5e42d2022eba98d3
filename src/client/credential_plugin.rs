//! Runs a kubeconfig's `exec` program as kubectl does: once, and again when its answer has expired.

use std::io::{self, ErrorKind, IsTerminal};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result, anyhow, bail};
use http::header::{AUTHORIZATION, HeaderValue};
use jiff::Timestamp;
use kube::client::Body;
use kube::config::{ExecConfig, ExecInteractiveMode};
use rustls::SignatureScheme;
use rustls::client::ResolvesClientCert;
use rustls::sign::CertifiedKey;
use serde::Deserialize;
use serde_json::json;
use tower::BoxError;

use super::certificates;

/// Held by the plugin that may be asking the user something. In a fleet, the others wait for it.
static TERMINAL: Mutex<()> = Mutex::new(());

/// Whether a credential plugin has the terminal, so that nothing should be drawn over its prompt.
pub(crate) fn is_prompting() -> bool {
    TERMINAL.try_lock().is_err()
}

pub(super) struct CredentialPlugin {
    config: ExecConfig,
    credential: Mutex<Credential>,
    /// Held while the program runs again, so that requests which wait together share one run.
    renewal: tokio::sync::Mutex<()>,
}

struct Credential {
    authorization: Option<HeaderValue>,
    certificate: Option<Arc<CertifiedKey>>,
    expires_at: Option<Timestamp>,
}

/// What the program prints.
#[derive(Deserialize)]
struct ExecCredential {
    status: ExecStatus,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ExecStatus {
    token: Option<String>,
    client_certificate_data: Option<String>,
    client_key_data: Option<String>,
    expiration_timestamp: Option<Timestamp>,
}

impl CredentialPlugin {
    pub(super) fn start(config: ExecConfig) -> Result<Self> {
        Ok(Self {
            credential: Mutex::new(run(&config)?),
            config,
            renewal: tokio::sync::Mutex::default(),
        })
    }

    fn credential(&self) -> MutexGuard<'_, Credential> {
        let locked = self.credential.lock();
        locked.unwrap_or_else(PoisonError::into_inner)
    }

    /// Adds the token to a request, after it has renewed a credential that has expired.
    pub(super) async fn authorize(
        self: Arc<Self>,
        mut request: http::Request<Body>,
    ) -> Result<http::Request<Body>, BoxError> {
        let _renewal = self.renewal.lock().await;
        let expires_at = self.credential().expires_at;
        if expires_at.is_some_and(|time| time <= Timestamp::now()) {
            let config = self.config.clone();
            let renewed = tokio::task::spawn_blocking(move || run(&config)).await??;
            *self.credential() = renewed;
        }
        if let Some(authorization) = self.credential().authorization.clone() {
            request.headers_mut().insert(AUTHORIZATION, authorization);
        }
        Ok(request)
    }
}

impl ResolvesClientCert for CredentialPlugin {
    fn resolve(&self, _: &[&[u8]], _: &[SignatureScheme]) -> Option<Arc<CertifiedKey>> {
        self.credential().certificate.clone()
    }

    fn has_certs(&self) -> bool {
        self.credential().certificate.is_some()
    }
}

/// It shows nothing, since the arguments and the environment may be secret too.
impl std::fmt::Debug for CredentialPlugin {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("CredentialPlugin").finish_non_exhaustive()
    }
}

/// An error names the program alone, and quotes neither its arguments nor its output.
fn run(config: &ExecConfig) -> Result<Credential> {
    let program = config.command.as_deref();
    let program = program.context("the user's exec section names no command")?;
    let is_interactive = match (&config.interactive_mode, io::stdin().is_terminal()) {
        (Some(ExecInteractiveMode::Never), _) => false,
        (Some(ExecInteractiveMode::Always), false) => {
            bail!("the credential plugin {program} needs a terminal, and standard input is not one")
        }
        (_, is_terminal) => is_terminal,
    };
    let _terminal = is_interactive.then(|| TERMINAL.lock());
    let output = match command(program, config, is_interactive).output() {
        Ok(output) => output,
        Err(error) if error.kind() == ErrorKind::NotFound => {
            let hint = config.install_hint.as_deref();
            let hint = hint.unwrap_or("Install it, or correct its name in the kubeconfig.");
            bail!(
                "the credential plugin {program} is not installed.\n{}",
                hint.trim()
            )
        }
        Err(error) => bail!("the credential plugin {program} cannot be run: {error}"),
    };
    if !output.status.success() {
        bail!("the credential plugin {program} failed ({})", output.status);
    }
    let printed: ExecCredential = serde_saphyr::from_slice(&output.stdout)
        .map_err(|_| anyhow!("the credential plugin {program} did not print an ExecCredential"))?;
    credential_in(printed.status)
        .with_context(|| format!("the answer of the credential plugin {program} is not usable"))
}

fn command(program: &str, config: &ExecConfig, is_interactive: bool) -> Command {
    let mut spec = json!({"interactive": is_interactive});
    if let Some(cluster) = &config.cluster {
        spec["cluster"] = json!(cluster);
    }
    let info = json!({"apiVersion": config.api_version, "kind": "ExecCredential", "spec": spec});
    let variables = config.env.iter().flatten();
    let mut command = Command::new(program);
    command
        .args(config.args.iter().flatten())
        .envs(variables.filter_map(|it| Some((it.get("name")?, it.get("value")?))))
        .env("KUBERNETES_EXEC_INFO", info.to_string())
        // A plugin that reads nothing may still print an address at which to log in.
        .stderr(Stdio::inherit());
    if is_interactive {
        command.stdin(Stdio::inherit());
    }
    command
}

fn credential_in(status: ExecStatus) -> Result<Credential> {
    let given = |field: Option<String>| field.filter(|text| !text.is_empty());
    let mut credential = Credential {
        authorization: None,
        certificate: None,
        expires_at: status.expiration_timestamp,
    };
    if let Some(token) = given(status.token) {
        let header = HeaderValue::try_from(format!("Bearer {token}"));
        let mut header = header.context("its token cannot be sent in a header")?;
        header.set_sensitive(true);
        credential.authorization = Some(header);
    }
    let certificate = given(status.client_certificate_data);
    if let Some((certificate, key)) = certificate.zip(given(status.client_key_data)) {
        let certified = certificates::from_pem(certificate.as_bytes(), key.as_bytes())?;
        credential.certificate = Some(Arc::new(certified));
    }
    if credential.authorization.is_none() && credential.certificate.is_none() {
        bail!("it has neither a token nor a certificate with its key");
    }
    Ok(credential)
}
