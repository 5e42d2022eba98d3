//! No rescue Secret outlives its record, whatever the route.
//!
//! The garbage collector takes up to 30 s to discover the CRD, so the last step of each test waits.

use harness::api::{name_of, path_of};
use harness::chart::RELEASE;
use harness::kubelets::PodState;
use harness::objects::pod;
use harness::plane::Plane;
use harness::shortcuts::REPORTS;
use harness::wait::{eventually, until};
use serde_json::{Value, json};

use super::{api_server, cluster};

fn secrets() -> String {
    format!("/api/v1/namespaces/{RELEASE}/secrets")
}

fn secret_of(pod: &Value) -> String {
    format!(
        "{}/rescue-{}",
        secrets(),
        pod["metadata"]["uid"].as_str().unwrap()
    )
}

#[track_caller]
fn await_secret_count(plane: &Plane, selector: &str, wanted: usize) {
    let path = format!("{}?labelSelector={selector}", secrets());
    let look = || plane.api().list(&path).len();
    until(
        &format!("{wanted} Secrets with {selector}"),
        look,
        |count| *count == wanted,
    );
}

#[track_caller]
fn await_only_helms_secrets(plane: &Plane) {
    await_secret_count(plane, "owner!=helm", 0);
}

/// Waits until a pod's Secret belongs to a Secret with no data, and that to this report alone.
#[track_caller]
fn await_owned(plane: &Plane, pod: &Value, report: &Value) {
    let only_owner = |object: &Value| match object["metadata"]["ownerReferences"].as_array() {
        Some(owners) if owners.len() == 1 => Ok(owners[0].clone()),
        owners => Err(anyhow::anyhow!(
            "{} is owned by {owners:?}",
            name_of(object)
        )),
    };
    eventually(&format!("{} to own a Secret", name_of(report)), || {
        let link = only_owner(&plane.api().try_get(&secret_of(pod))?)?;
        let path = format!("{}/{}", secrets(), link["name"].as_str().unwrap());
        let parent = plane.api().try_get(&path)?;
        anyhow::ensure!(parent["metadata"]["uid"] == link["uid"], "{link}");
        anyhow::ensure!(parent["data"].is_null(), "{path} has data");
        let link = only_owner(&parent)?;
        anyhow::ensure!(link["uid"] == report["metadata"]["uid"], "{link}");
        Ok(())
    });
}

#[test]
fn a_secret_goes_with_its_row_or_its_record_even_while_no_operator_runs() {
    let plane = cluster(&["rescue.enabled=true"]);
    let first = plane.create(pod("first").on("a").grace_period(0));
    let mut operator = plane.operator().flags(["--rescue"]).start();
    plane.drain("a");
    plane.await_row("a", "first", "Lost/Gone");

    let latecomer = plane.create(pod("latecomer").on("a"));
    plane.await_object(&secret_of(&latecomer), "saved", |_| true);
    plane.set_pod_state("default", "latecomer", PodState::Succeeded);
    plane.await_row("a", "latecomer", "Finished/Present");
    plane.api().delete(&path_of(&latecomer));
    plane.await_gone(&secret_of(&latecomer));

    plane.uncordon("a");
    plane.await_phase("a", "Ended");
    let second = plane.create(pod("second").on("a").grace_period(0));
    plane.drain("a");
    let newer = plane.await_row("a", "second", "Lost/Gone");
    let names = plane.await_report_names(&["a", "a-"]);
    let archived = plane.await_phase(&names[1], "Ended");
    await_owned(&plane, &first, &archived);
    await_owned(&plane, &second, &newer);

    operator.process.kill();
    plane.api().delete(&path_of(&newer));
    plane.await_gone(&secret_of(&second));
    await_owned(&plane, &first, &archived);
    plane.api().delete(&path_of(&archived));
    await_only_helms_secrets(&plane);
}

#[test]
fn the_secrets_of_rows_past_the_size_limit_go_too_after_a_restart() {
    const PODS: usize = 400;
    let plane = api_server(&["rescue.enabled=true"]);
    plane.start_controllers();
    for number in 0..PODS {
        let name = format!("{}-{number}", "p".repeat(245));
        let named = pod("any").with(json!({"metadata": {"name": name}}));
        plane.create(
            named
                .on("a")
                .grace_period(0)
                .empty_dir(&"/scratch".repeat(150)),
        );
    }
    let launch = || plane.operator().name("only").flags(["--rescue"]).start();
    let mut operator = launch();
    plane.cordon("a");
    await_secret_count(&plane, "drainsight.io/rescued-from", PODS);
    plane.api().delete("/api/v1/namespaces/default/pods");
    let drained = plane.await_phase("a", "Drained");
    assert!(drained["status"]["omittedPods"].as_u64() > Some(0));

    operator.process.terminate();
    let _operator = launch();
    plane.uncordon("a");
    plane.await_phase("a", "Ended");
    await_secret_count(&plane, "drainsight.io/rescued-from", PODS);
    plane.api().delete(&format!("{REPORTS}/a"));
    await_only_helms_secrets(&plane);
}
