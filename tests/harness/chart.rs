//! Helm, and installing the chart.

use std::path::PathBuf;
use std::process::Command;

use super::plane::Plane;
use super::process::Run;
use super::tools::{checkout, tool};

/// The name of the release, its namespace and its ServiceAccount.
pub(crate) const RELEASE: &str = "drainsight";

pub(crate) fn chart() -> PathBuf {
    checkout().join("charts/drainsight")
}

impl Plane {
    /// Helm, in the release's namespace.
    pub(crate) fn helm(&self, arguments: &[&str]) -> Command {
        let mut command = self.command(tool("helm"));
        for home in ["HELM_CACHE_HOME", "HELM_CONFIG_HOME", "HELM_DATA_HOME"] {
            command.env(home, self.dir().join("helm"));
        }
        command.args(["--namespace", RELEASE]).args(arguments);
        command
    }

    /// Installs or upgrades the chart with values such as `rescue.enabled=true`.
    ///
    /// Its Deployment gets no replicas: the operator runs as a process instead, and a pod that
    /// only pretends to run would turn up in reports.
    #[track_caller]
    pub(crate) fn install_chart(&self, values: &[&str]) {
        let mut helm = self.helm(&["upgrade", "--install", "--create-namespace", RELEASE]);
        helm.arg(chart()).arg("--set=replicaCount=0");
        helm.args(values.iter().map(|value| format!("--set={value}")))
            .succeed();
    }
}
