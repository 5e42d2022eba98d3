use serde_json::{Value, json};

use super::*;
use crate::cluster::Kind;

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";

fn token(rng: &mut fastrand::Rng) -> String {
    format!("{TOKEN_VOLUME}{}", rng.alphanumeric())
}

/// Each field is now and then one that a replica's could be mistaken for.
fn spec(rng: &mut fastrand::Rng, odd: u8) -> Value {
    let token = token(rng);
    let node = rng.choice(["a", "b.c", "", "é", "a\"b", &token]).unwrap();
    let mut spec = json!({
        "containers": [{"name": "app", "volumeMounts": [{"name": token, "mountPath": "/t"}]}],
        "affinity": {"nodeAffinity": {REQUIRED: {}}},
        "nodeName": node,
        "volumes": [{"name": token, "projected": {}}],
    });
    match odd {
        0 => spec["volumes"][0]["emptyDir"] = json!({}),
        1 => spec["volumes"][0]["persistentVolumeClaim"] = json!({"claimName": token}),
        2 => spec["nodeSelector"] = json!({"nodeName": rng.choice(["a", "b.c"])}),
        3 => spec["nodeSelector"] = json!({"nodeName": spec["nodeName"].take()}),
        4 => spec["containers"][0]["name"] = token.into(),
        5 => spec["priority"] = rng.choice([json!(1), json!(2), json!("x")]).unwrap(),
        6 => spec = Value::Null,
        7..=9 => {
            let pin = json!({"key": "metadata.name", "values": [rng.choice([node, node, "a"])]});
            let affinity = &mut spec["affinity"]["nodeAffinity"];
            affinity[REQUIRED] = json!({"nodeSelectorTerms": [{"matchFields": [pin]}]});
            spec["schedulerName"] = if odd == 7 { node } else { "other" }.into();
        }
        _ => {}
    }
    spec
}

/// As a kubelet writes it, but for the odd field.
fn status(rng: &mut fastrand::Rng, odd: u8) -> Value {
    let [scheduled, started, time] =
        [0, 1, 2].map(|minute| format!("2026-01-01T00:0{minute}:{:02}Z", rng.u8(..60)));
    let address = format!("10.0.0.{}", rng.u8(..));
    let mut status = json!({
        "phase": "Running",
        "conditions": [
            {"type": "Ready", "status": "True", "lastProbeTime": null, "lastTransitionTime": time},
            {"type": "PodScheduled", "status": "True", "lastTransitionTime": scheduled},
        ],
        "containerStatuses": [{
            "name": "app", "ready": true, "restartCount": 0,
            "containerID": format!("containerd://{:x}", rng.u64(..)),
            "state": {"running": {"startedAt": started}},
            "volumeMounts": [{"name": token(rng)}],
        }],
        "hostIP": address, "podIP": address, "podIPs": [{"ip": address}], "startTime": time,
    });
    let (either, container) = (rng.choice(["1", "2"]), &mut status["containerStatuses"][0]);
    match odd {
        0 => container["allocatedResources"] = json!({"example.com/podIP": either}),
        1 => container["restartCount"] = json!(rng.u8(..2)),
        2 => container["state"] = json!({"waiting": {"reason": token(rng)}}),
        3 => status["reason"] = format!(r#"podIP": "{}"#, either.unwrap()).into(),
        4 => status["phase"] = rng.choice([json!("Failed"), json!(1)]).unwrap(),
        5 => status["podIP"] = json!(rng.choice(["", "a\"b", "é", &token(&mut rng.clone())])),
        6 => status = Value::Null,
        7 => {
            let odd_times = ["", "soon", "2026-01-01T02:00:07+02:00", &scheduled];
            status["conditions"][1]["lastTransitionTime"] = json!(rng.choice(odd_times));
        }
        _ => {}
    }
    status
}

fn metadata(rng: &mut fastrand::Rng) -> String {
    let owner = |kind| {
        format!(
            r#""ownerReferences": [{{"apiVersion": "apps/v1", "kind": "{kind}", "controller": true}}]"#
        )
    };
    let members = [(); 2].map(|()| match rng.u8(..12) {
        0 => r#""uid": "1""#.into(),
        1 => r#""generation": 2"#.into(),
        2 => r#""deletionTimestamp": "2026-01-01T00:00:00Z""#.into(),
        3 => r#""annotations": {"labels": {"a": "b"}}"#.into(),
        4 => r#""labels": {"a": "c"}"#.into(),
        5 | 6 => r#""labels": {"a": "b"}"#.into(),
        7 => r#""labels": }"#.into(),
        8..=10 => owner("DaemonSet"),
        _ => owner("ReplicaSet"),
    });
    format!(r#"{{"name": "p", {}}}"#, members.join(" , "))
}

fn pod(metadata: &str, spec: &str, status: &str) -> (String, Range<usize>) {
    let json = format!(r#"{{"metadata": {metadata}, "spec": {spec}, "status": {status}}}"#);
    (json, 13..13 + metadata.len())
}

#[test]
fn a_pod_reads_the_same_whichever_pod_came_before() {
    let (mut rng, mut decoder) = (fastrand::Rng::with_seed(1), PodDecoder::default());
    let mut replicas = 0;
    for run in 0..500 {
        let odd = [rng.u8(..14), rng.u8(..10)];
        for _ in 0..10 {
            let [spec, status] = [spec(&mut rng, odd[0]), status(&mut rng, odd[1])]
                .map(|part| [format!("{part}"), format!("{part:#}")][run % 2].clone());
            let (json, metadata) = pod(&metadata(&mut rng), &spec, &status);
            let first = decoder.first.as_ref();
            replicas += first
                .and_then(|it| it.spec.find_in(spec.as_bytes()))
                .iter()
                .len();
            let told = |error: DecodeError| (error.line, error.column, error.to_string());
            assert_eq!(
                decoder.decode(json.as_bytes(), metadata).map_err(told),
                Kind::Pod.decode(json.as_bytes()).map_err(told),
                "{json}"
            );
        }
    }
    assert!(replicas > 500, "{replicas}");
}

#[test]
fn of_a_daemon_sets_third_pod_only_its_name_is_parsed() {
    let (mut rng, mut decoder) = (fastrand::Rng::with_seed(1), PodDecoder::default());
    for name in ["a", "b", "c"] {
        let mut spec = spec(&mut rng, u8::MAX);
        spec["nodeName"] = name.into();
        spec["affinity"]["nodeAffinity"][REQUIRED] =
            json!({"nodeSelectorTerms": [{"matchFields": [{"values": [name]}]}]});
        let owner = json!({"apiVersion": "apps/v1", "kind": "DaemonSet", "controller": true});
        let metadata = json!({"labels": {"a": "b"}, "name": name, "ownerReferences": [owner]});
        let status = status(&mut rng, u8::MAX).to_string();
        let (json, metadata) = pod(&metadata.to_string(), &spec.to_string(), &status);
        decoder.decode(json.as_bytes(), metadata).unwrap();
    }
    let name_alone = r#"{"labels":null,"name":"c","ownerReferences":null}"#;
    assert_eq!(
        String::from_utf8_lossy(&decoder.rest),
        pod(name_alone, "null", "null").0
    );
}
