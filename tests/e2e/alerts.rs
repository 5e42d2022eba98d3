//! The alerts and the dashboard, against promtool and a real Prometheus.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use harness::chart::{chart, of_kind, render};
use harness::net::{Port, http_get};
use harness::objects::{budget, deployment, local_volume, namespace, pod, service, webhook};
use harness::operator::Operator;
use harness::plane::Plane;
use harness::process::{Process, Run};
use harness::tools::{checkout, isolated, tool};
use harness::wait::{eventually, until};
use serde_json::{Value, json};

fn rule_file() -> PathBuf {
    chart().join("files/alerts.yaml")
}

fn yaml(path: &Path) -> Value {
    serde_saphyr::from_slice(&fs::read(path).unwrap()).unwrap()
}

/// The items of the list `inner` in each item of `list`.
fn flatten<'a>(list: &'a Value, inner: &'a str) -> impl Iterator<Item = &'a Value> {
    let items = list.as_array().unwrap().iter();
    items
        .filter_map(move |item| item[inner].as_array())
        .flatten()
}

#[test]
fn every_alert_has_a_promtool_case_that_passes_and_a_runbook_entry() {
    let cases = checkout().join("tests/alerts/cases.yaml");
    isolated(tool("promtool"))
        .args(["test", "rules"])
        .arg(&cases)
        .succeed();

    let cases = yaml(&cases);
    let runbook = fs::read_to_string(checkout().join("docs/guides/alerts.md")).unwrap();
    for rule in flatten(&yaml(&rule_file())["groups"], "rules") {
        let name = rule["alert"].as_str().unwrap();
        let checks =
            flatten(&cases["tests"], "alert_rule_test").filter(|case| case["alertname"] == name);
        let fires: BTreeSet<_> = checks.map(|case| case["exp_alerts"].is_array()).collect();
        assert_eq!(
            fires.len(),
            2,
            "{name} needs a case that fires and one that does not"
        );
        assert!(
            runbook.contains(&format!("\n### {name}\n")),
            "{name} has no runbook entry"
        );
        assert!(
            name.starts_with("Drainsight"),
            "kured's filter misses {name}"
        );
    }
}

#[test]
fn the_prometheus_rule_is_the_rule_file_with_the_users_changes() {
    let objects = render(&json!({"prometheusRule": {"enabled": true}}));
    assert_eq!(
        of_kind(&objects, "PrometheusRule")["spec"],
        yaml(&rule_file())
    );

    let objects = render(&json!({"prometheusRule": {
        "enabled": true, "alertLabels": {"team": "platform"}, "runbookUrl": "https://example.com/alerts",
        "disabled": ["DrainsightUnprotectedBarePod", "DrainsightNodeUndrainable",
            "DrainsightWorkloadBlocksDrains", "DrainsightWebhookAtRisk", "DrainsightLossAtExpiry"],
        "alerts": {"DrainsightDrainStuck": {"severity": "page", "for": "5m"}},
    }}));
    let rules = &of_kind(&objects, "PrometheusRule")["spec"]["groups"][0]["rules"];
    let (first, stuck) = (&rules[0], &rules[2]);
    assert_eq!(
        [&stuck["labels"]["severity"], &stuck["for"]],
        ["page", "5m"]
    );
    assert_eq!(first["alert"], "DrainsightBarePodOnDrainingNode");
    assert_eq!(
        first["labels"],
        json!({"severity": "critical", "team": "platform"})
    );
    assert_eq!(
        first["annotations"]["runbook_url"],
        "https://example.com/alerts#drainsightbarepodondrainingnode"
    );
}

struct Prometheus {
    process: Process,
    port: Port,
}

impl Prometheus {
    /// Scrapes each replica as the ServiceMonitor would, with the operator's own namespace as a
    /// target label, and evaluates these rules.
    fn scraping(plane: &Plane, replicas: &[Operator], rules: &Path, honor_labels: bool) -> Self {
        let targets: Vec<_> = replicas
            .iter()
            .map(|replica| replica.admin.to_string())
            .collect();
        let config = json!({
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": [rules],
            "scrape_configs": [{"job_name": "drainsight", "honor_labels": honor_labels,
                "static_configs": [{"targets": targets, "labels": {"namespace": "drainsight"}}]}],
        });
        plane.scratch.write("prometheus.yml", config.to_string());
        let port = Port::claim();
        let mut command = isolated(tool("prometheus"));
        command.current_dir(plane.dir()).args([
            "--config.file=prometheus.yml",
            "--storage.tsdb.path=prometheus",
            &format!("--web.listen-address={port}"),
        ]);
        let mut process = Process::spawn(&mut command, plane.dir().join("prometheus.log"));
        eventually("Prometheus", || {
            process.assert_running();
            match http_get(port.address, "/-/ready") {
                Ok((200, _)) => Ok(()),
                other => Err(format!("{other:?}")),
            }
        });
        Self { process, port }
    }

    fn query(&self, expression: &str) -> Value {
        let encoded: String = expression
            .bytes()
            .map(|byte| format!("%{byte:02X}"))
            .collect();
        let (code, body) =
            http_get(self.port.address, &format!("/api/v1/query?query={encoded}")).unwrap();
        assert_eq!(code, 200, "{expression}: {body}");
        serde_json::from_str::<Value>(&body).unwrap()["data"]["result"].take()
    }

    #[track_caller]
    fn await_series(&self, expression: &str) {
        until(
            expression,
            || self.query(expression),
            |series| series[0].is_object(),
        );
    }

    /// Waits until the alerts in a state are exactly these, each as its name and labels.
    #[track_caller]
    fn await_alerts(&self, state: &str, wanted: &[&str]) {
        eventually(&format!("{wanted:?} to be {state}"), || {
            let series = self.query(&format!("ALERTS{{alertstate='{state}'}}"));
            let describe = |alert: &Value| {
                let labels = ["alertname", "namespace", "node", "workload"]
                    .map(|key| alert["metric"][key].as_str());
                labels.into_iter().flatten().collect::<Vec<_>>().join(" ")
            };
            let mut seen: Vec<_> = series.as_array().unwrap().iter().map(describe).collect();
            seen.sort();
            (seen == wanted).then_some(()).ok_or(format!("{seen:?}"))
        });
    }
}

impl Drop for Prometheus {
    fn drop(&mut self) {
        self.process.explain_failure();
    }
}

#[test]
fn prometheus_warns_before_a_drain_pages_during_it_and_fills_the_dashboard() {
    let plane = Plane::start();
    plane.install_chart(&[]);
    plane.add_nodes(&["a", "b", "c", "d"]);
    plane.create(pod("import").on("a"));
    plane.create(pod("export").on("d"));
    plane.create(
        pod("runner")
            .on("b")
            .annotation("drainsight.io/disposable", "true"),
    );
    plane.create(deployment("web", 1).on("a"));
    plane.create(deployment("pinned", 1).only_on("a"));
    for (name, node) in [("ledger", "a"), ("vault", "c")] {
        plane.create(deployment(name, 1).on(node));
        plane.create(budget(name, 0));
    }
    plane.create(deployment("guard", 1).on("d"));
    plane.create(service("guard"));
    // It matches nothing that this cluster makes, so it is never called.
    let ingresses = json!({"rules": [{"apiGroups": ["networking.k8s.io"], "apiVersions": ["v1"],
        "operations": ["CREATE"], "resources": ["ingresses"]}]});
    plane.create(webhook("guard", ingresses));
    plane.install_karpenter();
    plane.claim_node("c", "10h");
    for object in local_volume("data", "default", "c") {
        plane.create(object);
    }
    plane.await_ready_pods("default", "", 8);
    let replicas = [plane.operator().start(), plane.operator().start()];
    let prometheus = Prometheus::scraping(&plane, &replicas, &rule_file(), true);

    let tickets = [
        "DrainsightLossAtExpiry default c PersistentVolumeClaim/data",
        // The bare pod makes a Lossy, which must not hide that it is blocked too.
        "DrainsightNodeUndrainable a",
        "DrainsightNodeUndrainable c",
        "DrainsightUnprotectedBarePod default a",
        "DrainsightUnprotectedBarePod default d",
        "DrainsightWebhookAtRisk default Deployment/guard",
        "DrainsightWorkloadBlocksDrains default Deployment/ledger",
        "DrainsightWorkloadBlocksDrains default Deployment/vault",
    ];
    prometheus.await_alerts("pending", &tickets);
    prometheus.await_alerts("firing", &[]);

    plane.cordon("b");
    plane.cordon("a");
    plane.await_report("a", "Cordoned", |report| {
        report["status"]["phase"] == "Cordoned"
    });
    prometheus.await_alerts("firing", &["DrainsightBarePodOnDrainingNode default a"]);

    // It loses one pod, moves one, strands one and sticks on the last.
    let mut drain = plane.kubectl_command(&["drain", "a", "--force"]);
    let _drain = Process::spawn(&mut drain, plane.dir().join("drain.log"));
    prometheus.await_alerts("firing", &["DrainsightPodLost default a"]);

    // The other alerts take too long to fire here, so promtool runs them on made-up series.
    // That holds only if the operator really has series of those names.
    for rule in flatten(&yaml(&rule_file())["groups"], "rules") {
        let words = rule["expr"]
            .as_str()
            .unwrap()
            .split(|c: char| !c.is_alphanumeric() && c != '_');
        for metric in words.filter(|word| word.starts_with("drainsight_")) {
            prometheus.await_series(metric);
        }
    }

    let objects = render(&json!({"dashboard": {"enabled": true}}));
    let dashboard = of_kind(&objects, "ConfigMap")["data"]["drainsight.json"]
        .as_str()
        .unwrap();
    let dashboard: Value = serde_json::from_str(dashboard).unwrap();
    let queries: Vec<_> = flatten(&dashboard["panels"], "targets").collect();
    assert!(!queries.is_empty());
    for query in queries {
        let expression = query["expr"]
            .as_str()
            .unwrap()
            .replace("$__rate_interval", "5m");
        // Only Linux has the process's own metrics.
        if cfg!(target_os = "linux") || !expression.starts_with("process_") {
            prometheus.await_series(&expression);
        }
    }
}

/// OpenShift overrides `honorLabels`. It also sets every rule's `namespace` to that of the
/// PrometheusRule, unless that namespace is exempt.
#[test]
fn alerts_name_their_team_where_the_namespace_label_is_enforced() {
    let plane = Plane::start();
    plane.install_chart(&[]);
    plane.add_nodes(&["a"]);
    for name in ["blog", "shop"] {
        plane.create(namespace(name));
        plane.create(pod("scratch").namespace(name).on("a"));
    }
    plane.cordon("a");
    let replicas = [plane.operator().start()];
    let exempt = Prometheus::scraping(&plane, &replicas, &rule_file(), false);
    let pages = ["blog", "shop"].map(|it| format!("DrainsightBarePodOnDrainingNode {it} a"));
    exempt.await_alerts("firing", &[&pages[0], &pages[1]]);
    drop(exempt);

    let values = json!({"enabled": true, "alertLabels": {"namespace": "drainsight"}});
    let objects = render(&json!({"prometheusRule": values}));
    let rules = of_kind(&objects, "PrometheusRule")["spec"].to_string();
    let rules = plane.scratch.write("enforced.yaml", rules);
    let enforced = Prometheus::scraping(&plane, &replicas, &rules, false);
    let look = || {
        let (_, body) = http_get(enforced.port.address, "/api/v1/alerts").unwrap();
        serde_json::from_str::<Value>(&body).unwrap()["data"]["alerts"].take()
    };
    for team in ["blog", "shop"] {
        until(&format!("a page for {team}"), look, |alerts| {
            alerts.as_array().unwrap().iter().any(|alert| {
                let description = alert["annotations"]["description"].as_str().unwrap();
                alert["labels"]["namespace"] == "drainsight"
                    && alert["labels"]["exported_namespace"] == team
                    && description.contains(&format!("kubectl get pods -n {team} "))
            })
        });
    }
}
