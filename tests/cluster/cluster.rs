//! The throwaway cluster that `KUBECONFIG` names, used through kubectl and Helm as people do.

use std::env;
use std::path::Path;
use std::process::Command;
use std::sync::mpsc::Receiver;

use harness::api::{Api, condition, name_of};
use harness::chart::{RELEASE, chart};
use harness::objects::Object;
use harness::process::Run;
use harness::shortcuts::REPORTS;
use harness::tools::{drainsight, isolated, tool};
use harness::wait::eventually;
use serde_json::{Value, json};

const MARK: &str = "drainsight.io/throwaway";
/// The namespace of the workloads.
pub(crate) const NAMESPACE: &str = "drainsight-test";

pub(crate) struct Cluster {
    kubeconfig: String,
    /// The node to drain, the one for the operator, and one more.
    pub(crate) nodes: [String; 3],
}

fn setting(name: &str) -> String {
    let value = env::var(name).ok().filter(|value| !value.is_empty());
    value.unwrap_or_else(|| panic!("{name} is not set: see `make test-cluster` in CONTRIBUTING.md"))
}

/// Gives the pods a real container, which runs this shell script.
pub(crate) fn running(script: &str, object: Object) -> Object {
    let node = json!({"name": "NODE", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}});
    let container = json!({
        "image": setting("BUSYBOX"), "imagePullPolicy": "IfNotPresent",
        "command": ["sh", "-c", script], "env": [node],
    });
    object.namespace(NAMESPACE).container(container)
}

/// A script that exits with this code on SIGTERM.
pub(crate) fn exits_with(code: u8) -> String {
    format!("trap 'exit {code}' TERM; sleep 9999 & wait")
}

impl Cluster {
    /// Refuses a cluster that is not marked, and clears what an earlier test left in one that is.
    pub(crate) fn take() -> Self {
        let mut cluster = Self {
            kubeconfig: setting("KUBECONFIG"),
            nodes: Default::default(),
        };
        assert!(
            cluster.get("namespace kube-system")["metadata"]["labels"][MARK] == "true",
            "These tests drain nodes and delete every DrainReport. If the cluster that KUBECONFIG \
             names may be wrecked, say so:\n  kubectl label namespace kube-system {MARK}=true"
        );
        let mut nodes = cluster.list("nodes --selector=!node-role.kubernetes.io/control-plane");
        nodes.retain(|node| condition(node, "Ready") == Some("True"));
        assert!(nodes.len() >= 3, "these tests need three Ready workers");
        cluster.nodes = [0, 1, 2].map(|index| name_of(&nodes[index]).to_owned());

        cluster
            .helm("uninstall drainsight --ignore-not-found")
            .succeed();
        for kind in ["drainreports", "drainnotices"] {
            cluster.kubectl(&format!(
                "delete --ignore-not-found crd {kind}.drainsight.io"
            ));
        }
        cluster.kubectl(&format!("uncordon {}", cluster.nodes.join(" ")));
        cluster.kubectl(&format!(
            "delete --ignore-not-found namespace {RELEASE} {NAMESPACE}"
        ));
        for namespace in [RELEASE, NAMESPACE] {
            cluster.kubectl(&format!("create namespace {namespace}"));
            eventually("a default account", || {
                let get = format!("get serviceaccount default -n {namespace}");
                let got = cluster.command(tool("kubectl"), &get).finish();
                (got.code == Some(0)).then_some(()).ok_or(got.stderr)
            });
        }
        let restricted = "pod-security.kubernetes.io/enforce=restricted";
        cluster.kubectl(&format!("label namespace {RELEASE} {restricted}"));
        cluster
    }

    /// With the chart installed, and both its pods on the second node.
    pub(crate) fn with_operator() -> Self {
        let cluster = Self::take();
        let hostname = json!({"kubernetes.io/hostname": cluster.nodes[1]});
        cluster.install(json!({"nodeSelector": hostname}));
        cluster
    }

    pub(crate) fn install(&self, mut values: Value) {
        let image = setting("IMAGE");
        let (repository, tag) = image.rsplit_once(':').expect("IMAGE has a tag");
        values["image"] = json!({"repository": repository, "tag": tag});
        let mut helm = self.helm("install drainsight --wait --values=-");
        helm.arg(chart()).input(&values.to_string()).succeed();
    }

    fn command(&self, program: impl AsRef<Path>, words: &str) -> Command {
        let mut command = isolated(program);
        command
            .env("KUBECONFIG", &self.kubeconfig)
            .args(words.split(' '));
        command
    }

    pub(crate) fn helm(&self, words: &str) -> Command {
        self.command(tool("helm"), &format!("--namespace {RELEASE} {words}"))
    }

    #[track_caller]
    pub(crate) fn kubectl(&self, words: &str) -> String {
        self.command(tool("kubectl"), words).succeed()
    }

    #[track_caller]
    pub(crate) fn plugin(&self, words: &str) -> String {
        self.command(drainsight(), words).succeed()
    }

    /// Null if there is no such object.
    #[track_caller]
    pub(crate) fn get(&self, words: &str) -> Value {
        let text = self.kubectl(&format!("get --ignore-not-found -o json {words}"));
        serde_json::from_str(&text).unwrap_or_default()
    }

    #[track_caller]
    pub(crate) fn list(&self, words: &str) -> Vec<Value> {
        serde_json::from_value(self.get(words)["items"].take()).unwrap_or_default()
    }

    /// Starts the objects' pods on the first node, and waits until that many are Running.
    pub(crate) fn start(&self, pods: usize, objects: impl IntoIterator<Item = Object>) {
        let [first, others @ ..] = &self.nodes;
        // Not a cordon, which would make a record.
        let taint = format!(
            "taint node {} drainsight.io/test:NoSchedule",
            others.join(" ")
        );
        self.kubectl(&format!("{taint} --overwrite"));
        let items = objects
            .into_iter()
            .map(|object| object.namespace(NAMESPACE).0);
        let list = json!({"apiVersion": "v1", "kind": "List", "items": Vec::from_iter(items)});
        let mut create = self.command(tool("kubectl"), "create -f -");
        create.input(&list.to_string()).succeed();
        eventually("the pods to run", || {
            let selector = format!("--field-selector=status.phase=Running,spec.nodeName={first}");
            let found = self.list(&format!("pods -n {NAMESPACE} {selector}")).len();
            (found == pods).then_some(()).ok_or(found)
        });
        self.kubectl(&format!("{taint}-"));
    }

    pub(crate) fn await_ready(&self) {
        self.kubectl(&format!(
            "wait -n {NAMESPACE} --for=condition=Ready --timeout=3m pods --all"
        ));
    }

    pub(crate) fn drain_command(&self, node: &str, timeout: &str) -> Command {
        let flags = "--force --ignore-daemonsets --delete-emptydir-data";
        self.command(
            tool("kubectl"),
            &format!("drain {node} {flags} --timeout={timeout}"),
        )
    }

    #[track_caller]
    pub(crate) fn drain(&self, node: &str) {
        self.drain_command(node, "3m").succeed();
    }

    /// The status that the plugin forecasts for the first node, in a report.
    pub(crate) fn forecast(&self) -> Value {
        let text = self.plugin(&format!("forecast {} -o json", self.nodes[0]));
        serde_json::from_str::<Value>(&text).expect("JSON")["items"][0].take()
    }

    #[track_caller]
    pub(crate) fn await_report(
        &self,
        name: &str,
        what: &str,
        wanted: impl Fn(&Value) -> bool,
    ) -> Value {
        eventually(&format!("the report {name} to be {what}"), || {
            let report = self.get(&format!("drainreport {name}"));
            if wanted(&report) {
                Ok(report)
            } else {
                Err(report)
            }
        })
    }

    #[track_caller]
    pub(crate) fn await_power_off(&self, node: &str) -> Value {
        self.await_report(node, "SafeToPowerOff", |report| {
            condition(report, "SafeToPowerOff") == Some("True")
        })
    }

    /// Every version of a report from now on.
    pub(crate) fn watch_report(&self, name: &str) -> Receiver<Value> {
        let api = Api::connect(Path::new(&self.kubeconfig)).expect("KUBECONFIG names one file");
        api.watch(&format!("{REPORTS}?fieldSelector=metadata.name={name}"))
    }
}
