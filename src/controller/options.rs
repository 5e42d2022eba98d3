//! The flags of `drainsight controller`, and the logging that they choose.

use std::io::IsTerminal;
use std::path::PathBuf;
use std::sync::Arc;

use clap::{Args, ValueEnum};
use jiff::{SignedDuration, Timestamp};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use super::publish::Retention;
use super::reconciler::Settings;
use crate::api::LeaseReference;
use crate::assess::Accepted;
use crate::forecast::{DEFAULT_DRAIN_TAINTS, DrainSigns, Rules};

#[derive(Args, Debug)]
// The chart's `extraArgs` come last, and may repeat a flag that it sets.
#[command(args_override_self = true)]
pub(crate) struct Options {
    /// Where to serve /metrics, /healthz and /readyz; with no host, on every IPv6 and IPv4 address
    #[arg(long, value_name = "HOST:PORT", default_value = ":8080")]
    pub(super) admin_addr: String,

    /// The format of the log, which goes to standard error
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    log_format: LogFormat,

    /// The lowest level that is logged: error, warn, info or debug
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    log_level: LevelFilter,

    /// The namespace of the Lease and of rescue Secrets
    #[arg(
        long,
        value_name = "NAME",
        env = "POD_NAMESPACE",
        default_value = "drainsight"
    )]
    pub(super) own_namespace: String,

    /// The Lease on which replicas elect the one that writes
    #[arg(long, value_name = "NAME", default_value = "drainsight")]
    pub(super) lease_name: String,

    /// A file of your own rules for third-party controllers and drainers
    #[arg(long, value_name = "FILE")]
    rules: Option<PathBuf>,

    /// A file of accepted risks, which the alerts, the guard and the power-off gates leave out
    #[arg(long, value_name = "FILE")]
    accept: Option<PathBuf>,

    /// Taint keys that mark a node as being drained, separated by commas; empty for none
    #[arg(long, value_name = "KEYS", default_value_t = DEFAULT_DRAIN_TAINTS.join(", "))]
    drain_taints: String,

    /// Delete a record this long after its drain ended, such as 168h or 90m
    #[arg(long, value_name = "AGE", default_value = "168h", value_parser = age)]
    retention_age: SignedDuration,

    /// Keep at most this many records of ended drains
    #[arg(long, value_name = "COUNT", default_value_t = 200)]
    retention_count: usize,

    /// Save the manifest of each bare pod on a draining node in a Secret, for `restore`
    #[arg(long)]
    rescue: bool,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

fn age(text: &str) -> Result<SignedDuration, &'static str> {
    let age = text.parse().ok().filter(SignedDuration::is_positive);
    age.ok_or("expected a time above zero in hours, minutes or seconds, such as 168h for a week")
}

impl Options {
    pub(super) fn settings(&self) -> anyhow::Result<Settings> {
        let taints = self.drain_taints.split(',').map(str::trim);
        let taints = taints.filter(|key| !key.is_empty()).map(String::from);
        let mut accepted = Accepted::load(self.accept.as_deref())?;
        for warning in accepted.drop_expired(Timestamp::now()) {
            tracing::warn!("{warning}");
        }
        Ok(Settings {
            accepted: Arc::new(accepted),
            rules: Arc::new(Rules::load(self.rules.as_deref())?),
            lease: LeaseReference {
                namespace: self.own_namespace.clone(),
                name: self.lease_name.clone(),
            },
            signs: DrainSigns::new(taints.collect()),
            retention: Retention {
                age: self.retention_age,
                count: self.retention_count,
            },
            rescue: self.rescue,
        })
    }

    pub(super) fn start_logging(&self) {
        // Our own messages only: kube logs whole responses, and each retry as an error.
        let filter = Targets::new().with_target(env!("CARGO_CRATE_NAME"), self.log_level);
        let log = tracing_subscriber::fmt::layer()
            .with_writer(std::io::stderr)
            .with_target(false);
        let log = match self.log_format {
            LogFormat::Text => log.with_ansi(std::io::stderr().is_terminal()).boxed(),
            LogFormat::Json => log.json().flatten_event(true).boxed(),
        };
        tracing_subscriber::registry().with(log).with(filter).init();
    }
}
