//! Services, webhooks and autoscalers, as the operator sees them.

use std::thread::sleep;
use std::time::{Duration, Instant};

use harness::api::{name_of, path_of};
use harness::objects::{deployment, object, pod, preview, service, webhook};
use harness::plane::Plane;
use harness::reports::{finding, row};
use harness::shortcuts::REPORTS;
use harness::wait::until;
use serde_json::{Value, json};

use super::{api_server, cluster};

/// Waits until the preview of node `a` and the plugin agree, and give a pod this finding.
#[track_caller]
fn await_same_answer(plane: &Plane, verdict: &str, (pod, reason): (&str, Option<&str>)) {
    let answer = |report: &Value| {
        let status = &report["status"];
        json!({"status": {"verdict": status["verdict"], "pods": status["pods"]}})
    };
    let look = || {
        // The operator makes no dry run, and nothing serves the webhook that one would call.
        let list = plane.kubectl(&[
            "drainsight",
            "forecast",
            "a",
            "--server-dry-run=false",
            "-o",
            "json",
        ]);
        let list: Value = serde_json::from_str(&list).unwrap();
        let stored = plane.api().get(&format!("{REPORTS}/saturday"));
        json!([answer(&stored), answer(&list["items"][0])])
    };
    until(&format!("{verdict} with {reason:?}"), look, |both| {
        let says = |row: &Value| match reason {
            Some(reason) => finding(row, reason).is_some(),
            None => row["findings"].as_array().is_none_or(Vec::is_empty),
        };
        both[0] == both[1]
            && both[0]["status"]["verdict"] == verdict
            && row(&both[0], pod).is_some_and(says)
    });
}

#[test]
fn a_preview_follows_webhooks_services_and_accounts_as_the_plugin_does() {
    let plane = cluster(&[]);
    let web = plane.spread("web", ["a", "b"]);
    plane.create(preview("saturday", &["a"]));
    let _operator = plane.operator().start();
    await_same_answer(&plane, "Safe", ("web", None));

    // No request below matches the webhook, so the API server never calls it.
    plane.create(service("policy"));
    let only_web = json!({"objectSelector": {"matchLabels": {"app": "web"}}});
    let hook = path_of(&plane.create(webhook("policy", only_web)));
    let refused = ("web", Some("WebhookRefusesReplacement"));
    await_same_answer(&plane, "Disruptive", refused);

    let account = plane.create(object("v1", "ServiceAccount", "robot").namespace("default"));
    let as_robot = json!({"serviceAccountName": "robot"});
    plane.create(deployment("policy", 1).on("a").pod_spec(as_robot));
    await_same_answer(&plane, "Disruptive", ("policy", Some("WebhookDown")));

    let mut fails_open = plane.api().get(&hook);
    fails_open["webhooks"][0]["failurePolicy"] = json!("Ignore");
    plane.api().patch(&hook, &fails_open);
    let skipped = ("policy", Some("FailOpenWebhookDown"));
    await_same_answer(&plane, "Disruptive", skipped);

    plane.api().delete(&hook);
    await_same_answer(&plane, "Disruptive", ("policy", Some("ServiceDown")));
    plane.api().delete(&path_of(&account));
    await_same_answer(&plane, "Disruptive", ("policy", Some("AdmissionRejected")));

    plane.drain("a");
    let record = plane.await_row("a", name_of(&web), "Moves/Replaced");
    let policy = row(&record, "policy").unwrap();
    for reason in ["ServiceDown", "AdmissionRejected"] {
        assert!(finding(policy, reason).is_some(), "{policy:#}");
    }
}

#[test]
fn the_churn_of_a_service_and_an_autoscaler_causes_no_write() {
    let plane = api_server(&[]);
    plane.create(pod("web").on("a"));
    let balancer = path_of(&plane.create(service("web").spec(json!({"type": "LoadBalancer"}))));
    let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"});
    let autoscaler = object("autoscaling/v2", "HorizontalPodAutoscaler", "web")
        .namespace("default")
        .spec(json!({"scaleTargetRef": target, "maxReplicas": 9}));
    let autoscaler = path_of(&plane.create(autoscaler));
    plane.create(preview("saturday", &["a"]));
    plane.cordon("a");
    let operator = plane.operator().start();
    plane.await_row("a", "web", "Lost/Present");
    plane.await_row("saturday", "web", "Lost/Present");
    plane.await_events("web", &["PodAtRisk"]);
    operator.await_metric("drainsight_data_current", &[], Some(1.0));
    let forecasts = || operator.metric("drainsight_forecast_duration_seconds_count", &[]);
    // The first answers on custom resources and on the server's version may still be on their way.
    let is_still = || {
        let before = forecasts();
        sleep(Duration::from_secs(3));
        forecasts() == before
    };
    until("the operator to settle", is_still, |is_still| *is_still);
    let writes = plane.operator_writes();
    let (began, before) = (Instant::now(), forecasts().unwrap());

    let api = plane.api();
    for number in 1..=8 {
        let ingress = json!([{"hostname": format!("edge-{number}.example.com")}]);
        let status = json!({"status": {"loadBalancer": {"ingress": ingress}}});
        api.patch(&format!("{balancer}/status"), &status);
        let note = json!({"metadata": {"annotations": {"synced": number.to_string()}}});
        api.patch(&balancer, &note);
        let sample = json!({"status": {"currentReplicas": number, "desiredReplicas": number}});
        api.patch(&format!("{autoscaler}/status"), &sample);
        sleep(Duration::from_millis(500));
    }
    let since = forecasts().unwrap() - before;
    let refreshes = (began.elapsed().as_secs_f64() / 60.0).ceil();
    assert!(
        since <= refreshes,
        "{since} forecasts, and only each minute's refresh may run"
    );

    // These change facts, and no answer.
    for number in 1..=8 {
        let other = plane.create(service(&format!("other-{number}")));
        plane.churn(&[&balancer, &autoscaler], 2);
        sleep(Duration::from_millis(500));
        api.delete(&path_of(&other));
    }
    sleep(Duration::from_secs(2));
    assert_eq!(plane.operator_writes(), writes);
}
