//! kubectl's flags that take the place of parts of a kubeconfig's context.

use anyhow::{Context as _, Result, bail};
use kube::Config;
use kube::config::{
    AuthInfo, Cluster, Context, Kubeconfig, NamedAuthInfo, NamedCluster, NamedContext,
};

use crate::wording::nearest;

#[derive(clap::Args, Clone, Default, PartialEq)]
pub(super) struct Overrides {
    /// The kubeconfig cluster to use, in place of the context's
    #[arg(long, global = true, value_name = "NAME")]
    cluster: Option<String>,

    /// The kubeconfig user to use, in place of the context's
    #[arg(long, global = true, value_name = "NAME")]
    user: Option<String>,

    /// The address of the API server
    #[arg(short, long, global = true, value_name = "URL")]
    server: Option<String>,

    /// A bearer token for the API server
    #[arg(long, global = true, value_name = "TOKEN")]
    token: Option<String>,

    /// The file of the authority that signed the server's certificate
    #[arg(long, global = true, value_name = "FILE")]
    certificate_authority: Option<String>,

    /// Do not verify the server's certificate, which makes the connection insecure
    #[arg(
        long,
        global = true,
        value_name = "BOOL",
        num_args = 0..=1,
        require_equals = true,
        default_missing_value = "true",
        hide_possible_values = true
    )]
    insecure_skip_tls_verify: Option<bool>,
}

impl Overrides {
    /// The cluster that the flags lead to, whatever the context says.
    pub(super) fn cluster_name(&self) -> Option<&str> {
        self.server.as_deref().or(self.cluster.as_deref())
    }

    /// Whether they would send a whole fleet's questions to one cluster, or one token to them all.
    pub(super) fn are_of_one_cluster(&self) -> bool {
        self.cluster_name().is_some() || self.token.is_some()
    }

    /// The same flags for kubectl, but for the token, which is never printed.
    pub(super) fn kubectl_flags(&self) -> impl Iterator<Item = String> {
        let skips_verification = self.insecure_skip_tls_verify.map(|it| it.to_string());
        let flags = [
            ("cluster", self.cluster.clone()),
            ("user", self.user.clone()),
            ("server", self.server.clone()),
            ("certificate-authority", self.certificate_authority.clone()),
            ("insecure-skip-tls-verify", skips_verification),
        ];
        let given = |(flag, value): (&str, Option<String>)| Some(format!("--{flag}={}", value?));
        flags.into_iter().filter_map(given)
    }

    /// For a pod's ServiceAccount, where there is no kubeconfig.
    pub(super) fn apply_in_cluster(&self, config: &mut Config) {
        self.replace_token(&mut config.auth_info);
        config.accept_invalid_certs = self.insecure_skip_tls_verify == Some(true);
        if let Some(path) = &self.certificate_authority {
            config.root_cert_file = Some(path.into());
        }
    }

    /// The settings of a context, with the flags in place of its own parts.
    pub(super) fn config_of(&self, context: Context, kubeconfig: &Kubeconfig) -> Result<Config> {
        let cluster = self.cluster_of(&context, kubeconfig)?;
        let mut user = self.user_of(&context, kubeconfig)?;
        self.replace_token(&mut user);
        // kube makes its settings only from a whole kubeconfig, in which no name matters here.
        let name = String::new;
        let chosen = Kubeconfig {
            current_context: Some(name()),
            contexts: vec![NamedContext {
                context: Some(Context {
                    cluster: name(),
                    user: Some(name()),
                    ..context
                }),
                ..NamedContext::default()
            }],
            clusters: vec![NamedCluster {
                cluster: Some(cluster),
                ..NamedCluster::default()
            }],
            auth_infos: vec![NamedAuthInfo {
                auth_info: Some(user),
                ..NamedAuthInfo::default()
            }],
            ..Kubeconfig::default()
        };
        // Each of kube's errors repeats its own source.
        Config::try_from(chosen).map_err(|error| anyhow::anyhow!("{error}"))
    }

    fn cluster_of(&self, context: &Context, kubeconfig: &Kubeconfig) -> Result<Cluster> {
        let name = self.cluster.as_ref().unwrap_or(&context.cluster);
        let mut cluster = match kubeconfig.clusters.iter().find(|it| it.name == *name) {
            Some(found) => found.cluster.clone().unwrap_or_default(),
            None if self.server.is_some() && self.cluster.is_none() => Cluster::default(),
            None => {
                let known = kubeconfig.clusters.iter().map(|it| it.name.as_str());
                let hint = nearest(name, known);
                bail!("the kubeconfig has no cluster {name}{hint}")
            }
        };
        let skips_verification = self.insecure_skip_tls_verify == Some(true);
        if skips_verification && self.certificate_authority.is_some() {
            bail!("--certificate-authority cannot be used with --insecure-skip-tls-verify");
        }
        let flags_ask_for_tls = skips_verification || self.certificate_authority.is_some();
        if flags_ask_for_tls {
            cluster.certificate_authority = self.certificate_authority.clone();
            cluster.certificate_authority_data = None;
            cluster.insecure_skip_tls_verify = Some(skips_verification);
        } else if self.insecure_skip_tls_verify == Some(false) {
            cluster.insecure_skip_tls_verify = Some(false);
        }
        let entry_asks_for_tls = cluster.certificate_authority.is_some()
            || cluster.certificate_authority_data.is_some()
            || cluster.insecure_skip_tls_verify == Some(true);
        let server = match (&self.server, &cluster.server) {
            (Some(server), _) => with_scheme(server, flags_ask_for_tls),
            (None, Some(server)) => with_scheme(server, entry_asks_for_tls),
            (None, None) => bail!("the kubeconfig's cluster {name} has no server"),
        };
        cluster.server = Some(server?);
        Ok(cluster)
    }

    /// As in kubectl, a context may name a user who is not there, but `--user` may not.
    fn user_of(&self, context: &Context, kubeconfig: &Kubeconfig) -> Result<AuthInfo> {
        let name = self.user.as_ref().or(context.user.as_ref());
        let users = &kubeconfig.auth_infos;
        match (users.iter().find(|it| Some(&it.name) == name), &self.user) {
            (Some(found), _) => Ok(found.auth_info.clone().unwrap_or_default()),
            (None, None) => Ok(AuthInfo::default()),
            (None, Some(name)) => {
                let hint = nearest(name, users.iter().map(|it| it.name.as_str()));
                bail!("the kubeconfig has no user {name}{hint}")
            }
        }
    }

    fn replace_token(&self, user: &mut AuthInfo) {
        if let Some(token) = &self.token {
            user.token = Some(token.as_str().into());
            (user.username, user.password, user.auth_provider) = (None, None, None);
        }
    }
}

/// An address with no scheme is plain HTTP, as `kubectl proxy` serves, unless it is given together
/// with a setting for TLS.
fn with_scheme(server: &str, asks_for_tls: bool) -> Result<String> {
    let url = if server.contains("://") {
        server.to_owned()
    } else if asks_for_tls {
        format!("https://{server}")
    } else {
        format!("http://{server}")
    };
    let is_usable = |url: &http::Uri| {
        matches!(url.scheme_str(), Some("http" | "https"))
            && url.host().is_some_and(|host| !host.is_empty())
    };
    let parsed = url.parse().ok().filter(is_usable);
    parsed.with_context(|| format!("the server {server:?} is not like https://HOST:6443"))?;
    Ok(url)
}
