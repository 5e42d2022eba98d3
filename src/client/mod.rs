//! The connection to an API server, which the plugin and the operator make in the same way.
//!
//! kube's own client is not used, because it refuses certificates that kubectl accepts, and runs
//! a credential plugin three times.

mod certificates;
mod credential_plugin;
mod proxy;
mod verifier;

use std::env::consts::{ARCH, OS};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use http::header::{HeaderValue, USER_AGENT};
use hyper_rustls::{FixedServerNameResolver, HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::{self, connect::HttpConnector};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::client::{ConfigExt, retry::RetryPolicy};
use kube::config::AuthInfo;
use kube::{Client, Config};
use rustls::ClientConfig;
use rustls::sign::SingleCertAndKey;
use tower::filter::AsyncFilterLayer;
use tower::retry::RetryLayer;
use tower::{BoxError, ServiceBuilder};
use tower_http::decompression::DecompressionLayer;

use self::credential_plugin::CredentialPlugin;
use self::verifier::Verifier;

pub(crate) use credential_plugin::is_prompting;
pub(crate) use verifier::certificate_problem;

const OPERATOR_CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// hyper's own limit is 400 KiB, which every connection that has carried a list would keep.
const OPERATOR_BUFFER_BYTES: usize = 32 << 10;

/// Who uses a client.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Usage {
    /// It retries when the server is busy, and asks for compression.
    Command,
    /// It does neither: each of the operator's callers has its own deadline and backoff, and
    /// within a cluster, compressing a list costs the API server more than sending it does.
    Operator,
}

/// A user's credentials for one cluster, from which any number of clients are made.
pub(crate) struct Session {
    config: Config,
    tls: ClientConfig,
    plugin: Option<Arc<CredentialPlugin>>,
}

impl Session {
    /// Reads the certificates, and runs the credential plugin if the user has one.
    pub(crate) fn sign_in(mut config: Config) -> Result<Self> {
        if config.cluster_url.scheme_str() != Some("https") {
            config.auth_info = without_credentials(config.auth_info);
        }
        let user_agent = format!("drainsight/{} ({OS}/{ARCH})", env!("CARGO_PKG_VERSION"));
        let user_agent = HeaderValue::try_from(user_agent)?;
        config.headers.push((USER_AGENT, user_agent));

        let user = &mut config.auth_info;
        let certificate = certificates::of_user(user)?;
        // As in kubectl, the plugin is only for a user who has no other credential.
        let has_credential = certificate.is_some()
            || user.token.is_some()
            || user.token_file.is_some()
            || user.username.is_some();
        let exec = user.exec.take().filter(|_| !has_credential);
        let plugin = exec.map(CredentialPlugin::start).transpose()?.map(Arc::new);

        let mut tls = anonymous_tls(&config)?;
        if let Some(certificate) = certificate {
            tls.client_auth_cert_resolver = Arc::new(SingleCertAndKey::from(certificate));
        } else if let Some(plugin) = &plugin {
            tls.client_auth_cert_resolver = plugin.clone();
        }
        Ok(Self {
            config,
            tls,
            plugin,
        })
    }

    /// A client with connections of its own. It must be made within a Tokio runtime.
    pub(crate) fn client(&self, usage: Usage) -> Result<Client> {
        let config = &self.config;
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_connect_timeout(config.connect_timeout);
        // Or a new connection's first request, often a report, waits 40 ms for a delayed ACK.
        tcp.set_nodelay(true);
        let mut http = legacy::Client::builder(TokioExecutor::new());
        http.pool_timer(TokioTimer::new());
        if usage == Usage::Operator {
            tcp.set_connect_timeout(Some(OPERATOR_CONNECT_TIMEOUT));
            http.http1_max_buf_size(OPERATOR_BUFFER_BYTES);
        }
        let route = proxy::route(config.proxy_url.as_ref(), tcp, &self.tls)?;

        let is_command = usage == Usage::Command;
        let retry = is_command.then(|| RetryLayer::new(RetryPolicy::server_retry()));
        let add_token = self
            .plugin
            .clone()
            .map(|plugin| AsyncFilterLayer::new(move |request| plugin.clone().authorize(request)));
        let service = ServiceBuilder::new()
            .layer(config.base_uri_layer())
            .layer(DecompressionLayer::new().gzip(is_command && !config.disable_compression))
            .option_layer(retry)
            .option_layer(config.auth_layer()?)
            .option_layer(add_token)
            .layer(config.extra_headers_layer()?)
            .map_err(BoxError::from)
            .service(http.build(self.with_tls(route)?));
        Ok(Client::new(service, &config.default_namespace))
    }

    fn with_tls(&self, route: proxy::Route) -> Result<HttpsConnector<proxy::Route>> {
        let builder = HttpsConnectorBuilder::new().with_tls_config(self.tls.clone());
        let mut builder = builder.https_or_http();
        if let Some(name) = &self.config.tls_server_name {
            let name = name.clone().try_into();
            let name = name.context("tls-server-name is not a host name or an address")?;
            builder = builder.with_server_name_resolver(FixedServerNameResolver::new(name));
        }
        Ok(builder.enable_http1().wrap_connector(route))
    }
}

/// kubectl sends no credential over plain HTTP, as to `kubectl proxy`, where anyone could read it.
fn without_credentials(user: AuthInfo) -> AuthInfo {
    AuthInfo {
        impersonate: user.impersonate,
        impersonate_uid: user.impersonate_uid,
        impersonate_groups: user.impersonate_groups,
        impersonate_user_extra: user.impersonate_user_extra,
        ..AuthInfo::default()
    }
}

/// The settings that verify the server, and present no client certificate.
fn anonymous_tls(config: &Config) -> Result<ClientConfig> {
    let mut anonymous = config.clone();
    anonymous.auth_info = AuthInfo::default();
    // With no authority named, kube loads the system's, and a small image has none to load.
    let needs_no_authority = config.accept_invalid_certs
        || (config.cluster_url.scheme_str() == Some("http") && config.proxy_url.is_none());
    if needs_no_authority {
        anonymous.root_cert = Some(Vec::new());
    }
    let mut tls = anonymous.rustls_client_config()?;
    if let Some(authorities) = config.root_cert.as_ref().filter(|_| !needs_no_authority) {
        let algorithms = tls.crypto_provider().signature_verification_algorithms;
        let verifier = Verifier::new(authorities, config.root_cert_file.clone(), algorithms);
        tls.dangerous().set_certificate_verifier(Arc::new(verifier));
    }
    Ok(tls)
}
