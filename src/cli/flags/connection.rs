//! kubectl's own flags, and the cluster that they lead to.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use jiff::SignedDuration;
use kube::Config;
use kube::config::{Kubeconfig, KubeconfigError};

use super::overrides::Overrides;
use crate::cli::{WrongUsage, output};
use crate::source::live::Live;
use crate::wording::nearest;

#[derive(clap::Args, Clone, Default, PartialEq)]
#[command(next_help_heading = "Cluster options, as in kubectl")]
pub(crate) struct Connection {
    /// The kubeconfig file [default: those in KUBECONFIG, or ~/.kube/config]
    #[arg(long, global = true, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,

    /// The kubeconfig context; nodes, rehearse and check take several
    #[arg(long = "context", global = true, value_name = "NAME")]
    pub(crate) contexts: Vec<String>,

    /// Under `--each`, the saved cluster that is read in place of all that `-f` names.
    #[arg(skip)]
    pub(crate) saved: Option<SavedCluster>,

    #[command(flatten)]
    overrides: Overrides,

    /// The user to impersonate
    #[arg(long = "as", global = true, value_name = "USER")]
    as_user: Option<String>,

    /// A group to impersonate; may be repeated
    #[arg(long, global = true, value_name = "GROUP", requires = "as_user")]
    as_group: Vec<String>,

    /// How long to wait for one request, such as 5s or 2m; 0 is for ever [default: 10s for the
    /// first, then 1m]
    #[arg(long, global = true, value_name = "TIME", value_parser = timeout)]
    request_timeout: Option<Duration>,

    /// The namespace to show, or to look in
    #[arg(short, long, global = true, value_name = "NAME", value_parser = namespace)]
    pub(crate) namespace: Option<String>,

    /// Every namespace, for check and owners
    #[arg(short = 'A', long, global = true)]
    pub(crate) all_namespaces: bool,
}

#[derive(Clone, PartialEq)]
pub(crate) struct SavedCluster {
    pub(crate) name: String,
    pub(crate) path: PathBuf,
}

impl Connection {
    /// For a command that reads and writes every namespace.
    pub(crate) fn warn_of_ignored_namespace(&self) {
        if self.namespace.is_some() {
            output::warning("a drain affects every namespace, so --namespace is ignored");
        }
    }

    pub(crate) fn connect(&self) -> Result<Live> {
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()?;
        let (config, name) = self.named_config()?;
        Live::connect(runtime, config, name, self.request_timeout)
    }

    /// For the controller, which makes its own clients.
    pub(crate) fn config(&self) -> Result<Config> {
        Ok(self.named_config()?.0)
    }

    /// For a question about several contexts.
    pub(super) fn refuse_flags_of_one_cluster(&self) -> Result<()> {
        if self.overrides.are_of_one_cluster() {
            bail!(WrongUsage(
                "--cluster, --server and --token are for one cluster, and not for several contexts"
            ));
        }
        Ok(())
    }

    fn named_config(&self) -> Result<(Config, String)> {
        let (mut config, name) = match self.read_kubeconfig()? {
            None if self.overrides.cluster_name().is_none() => {
                let config = Config::incluster()
                    .ok()
                    .filter(|_| self.contexts.is_empty());
                let mut config = config.context(
                    "no kubeconfig was found; give --kubeconfig, or saved objects with -f",
                )?;
                self.overrides.apply_in_cluster(&mut config);
                (config, "in-cluster".to_owned())
            }
            kubeconfig => self.choose_context(&kubeconfig.unwrap_or_default())?,
        };
        if self.as_user.is_some() {
            config.auth_info.impersonate.clone_from(&self.as_user);
        }
        if !self.as_group.is_empty() {
            config.auth_info.impersonate_groups = Some(self.as_group.clone());
        }
        Ok((config, name))
    }

    /// The flags that send a kubectl command to the same cluster, as the same user.
    pub(crate) fn kubectl_flags(&self) -> Vec<String> {
        let kubeconfig = self
            .kubeconfig
            .iter()
            .map(|path| format!("--kubeconfig={}", path.display()));
        let context = self.contexts.iter().map(|name| context_flag(name));
        let user = self.as_user.iter().map(|name| format!("--as={name}"));
        let groups = self
            .as_group
            .iter()
            .map(|name| format!("--as-group={name}"));
        kubeconfig
            .chain(context)
            .chain(self.overrides.kubectl_flags())
            .chain(user)
            .chain(groups)
            .collect()
    }

    /// The names of the kubeconfig's contexts, sorted.
    pub(crate) fn every_context(&self) -> Result<Vec<String>> {
        let kubeconfig = self.read_kubeconfig()?;
        let kubeconfig = kubeconfig.context("no kubeconfig was found; give --kubeconfig")?;
        let mut names = Vec::from_iter(kubeconfig.contexts.into_iter().map(|it| it.name));
        names.sort_unstable();
        Ok(names)
    }

    /// Unlike kube, kubectl passes over a file in `KUBECONFIG` that does not exist.
    fn read_kubeconfig(&self) -> Result<Option<Kubeconfig>> {
        let mut paths: Vec<PathBuf> =
            match std::env::var_os("KUBECONFIG").filter(|list| !list.is_empty()) {
                Some(list) => std::env::split_paths(&list).collect(),
                None => std::env::home_dir()
                    .map(|home| home.join(".kube/config"))
                    .into_iter()
                    .collect(),
            };
        paths.retain(|path| path.exists());
        if let Some(path) = &self.kubeconfig {
            paths = vec![path.clone()];
        }
        let mut merged: Option<Kubeconfig> = None;
        for path in paths {
            let read = Kubeconfig::read_from(&path)
                .and_then(|next| merged.take().unwrap_or_default().merge(next));
            merged = Some(read.map_err(|error| {
                anyhow!(
                    "cannot read kubeconfig {}: {}",
                    path.display(),
                    without_excerpt(&error)
                )
            })?);
        }
        Ok(merged)
    }

    /// The settings, and the name by which answers call the cluster.
    fn choose_context(&self, kubeconfig: &Kubeconfig) -> Result<(Config, String)> {
        let context_name = self.contexts.first();
        let context_name = context_name
            .or(kubeconfig.current_context.as_ref())
            .filter(|name| !name.is_empty());
        let name = self.overrides.cluster_name();
        let name = name.or(context_name.map(String::as_str));
        let name = name.context("the kubeconfig has no current context; give --context")?;
        let mut context = None;
        if let Some(wanted) = context_name {
            let Some(found) = kubeconfig.contexts.iter().find(|it| it.name == *wanted) else {
                let known = kubeconfig.contexts.iter().map(|it| it.name.as_str());
                let hint = nearest(wanted, known);
                bail!("the kubeconfig has no context {wanted}{hint}");
            };
            context = found.context.clone();
        }
        let config = self
            .overrides
            .config_of(context.unwrap_or_default(), kubeconfig);
        let config = config.with_context(|| format!("cannot use cluster {name}"))?;
        Ok((config, name.to_owned()))
    }
}

pub(crate) fn context_flag(name: &str) -> String {
    format!("--context={name}")
}

/// A YAML error goes on to quote the lines around it, and those hold credentials.
fn without_excerpt(error: &KubeconfigError) -> String {
    match error {
        KubeconfigError::ReadConfig(error, _) => error.to_string(),
        KubeconfigError::Parse(error) => match error.location() {
            Some(place) => format!(
                "line {}, column {} is not valid",
                place.line(),
                place.column()
            ),
            None => "it is not valid".into(),
        },
        error => error.to_string(),
    }
}

fn timeout(text: &str) -> Result<Duration, &'static str> {
    Ok(match duration(text)? {
        Duration::ZERO => Duration::MAX,
        timeout => timeout,
    })
}

/// A number alone counts seconds.
pub(crate) fn duration(text: &str) -> Result<Duration, &'static str> {
    let with_unit = || text.parse::<SignedDuration>().ok()?.try_into().ok();
    let seconds = text.parse().map(Duration::from_secs).ok();
    seconds
        .or_else(with_unit)
        .ok_or("expected a time such as 5s or 2m")
}

/// A namespace goes into a URL.
pub(crate) fn namespace(text: &str) -> Result<String, &'static str> {
    let is_label = !text.is_empty()
        && text
            .bytes()
            .all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'));
    is_label
        .then(|| text.to_owned())
        .ok_or("a namespace's name has only small letters, digits and hyphens")
}
