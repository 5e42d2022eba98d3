//! Helm, and installing the chart.

use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;

use crate::plane::Plane;
use crate::process::Run;
use crate::shortcuts::REPORTS;
use crate::tools::{checkout, isolated, tool};
use crate::wait::eventually;

/// The name of the release, its namespace and its ServiceAccount.
pub const RELEASE: &str = "drainsight";

pub fn chart() -> PathBuf {
    checkout().join("charts/drainsight")
}

/// `helm template` with these values, written as YAML or JSON. It needs no cluster.
pub fn template(values: &str) -> Command {
    let mut helm = isolated(tool("helm"));
    helm.args(["template", RELEASE, "--namespace", RELEASE, "--values", "-"]);
    helm.arg(chart()).input(values);
    helm
}

/// The chart's objects, given these values.
#[track_caller]
pub fn render(values: &Value) -> Vec<Value> {
    serde_saphyr::from_multiple(&template(&values.to_string()).succeed()).expect("YAML")
}

/// The first object of a kind.
#[track_caller]
pub fn of_kind<'a>(objects: &'a [Value], kind: &str) -> &'a Value {
    let found = objects.iter().find(|object| object["kind"] == kind);
    found.expect("an object of that kind")
}

impl Plane {
    /// Helm, in the release's namespace.
    pub fn helm(&self, arguments: &[&str]) -> Command {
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
    pub fn install_chart(&self, values: &[&str]) {
        let mut helm = self.helm(&["upgrade", "--install", "--create-namespace", RELEASE]);
        helm.arg(chart()).arg("--set=replicaCount=0");
        helm.args(values.iter().map(|value| format!("--set={value}")))
            .succeed();
        eventually("the CRD to be served", || self.api().try_get(REPORTS));
    }
}
