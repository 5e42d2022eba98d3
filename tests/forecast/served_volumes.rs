//! Pods that mount what a drained pod serves, and replicas that share one disk.

use drainsight::api::Reason::*;
use harness::objects::{Object, budget, deployment, object, pod, service, stateful_set};
use serde_json::{Value, json};

use crate::dump::{Dump, foreign, run_on};
use crate::rehearse::run_guarded;

const ADDRESS: &str = "10.96.0.20";

fn add_claim(dump: &mut Dump, mode: &str, source: Value) {
    let modes = json!({"accessModes": [mode]});
    dump.add(
        object("v1", "PersistentVolume", "share")
            .spec(modes.clone())
            .spec(source),
    );
    let claim = object("v1", "PersistentVolumeClaim", "media").namespace("default");
    let claim = claim.annotation("pv.kubernetes.io/bind-completed", "yes");
    dump.add(claim.spec(modes).spec(json!({"volumeName": "share"})));
}

/// The server is on `a`, and the client has a replica on each of `nodes`.
fn serving(server: Object, client: Object, nodes: &[&str]) -> Dump {
    let mut dump = Dump::with_nodes(&["a", "b", "c"]);
    dump.run(server.namespace("storage"), &["a"]);
    dump.add(
        service("files")
            .namespace("storage")
            .spec(json!({"clusterIP": ADDRESS})),
    );
    run_guarded(&mut dump, client, nodes, 1);
    dump
}

fn mounting(source: Value) -> Dump {
    let client = deployment("gallery", 2).claim("media");
    let mut dump = serving(stateful_set("files", 1), client, &["b", "c"]);
    add_claim(&mut dump, "ReadWriteMany", source);
    dump
}

fn csi(attributes: Value) -> Value {
    json!({"csi": {"driver": "example.com", "volumeHandle": "pvc-1", "volumeAttributes": attributes}})
}

fn stalled(answer: &Value) -> Vec<&str> {
    let problems = answer["problems"].as_array().unwrap().iter();
    let counted =
        problems.filter(|it| it["reason"] == "VolumeServerDown" && it["waiver"].is_null());
    counted.map(|it| it["name"].as_str().unwrap()).collect()
}

#[test]
fn the_clients_are_named_however_the_volume_names_its_server() {
    for source in [
        json!({"nfs": {"server": ADDRESS}}),
        json!({"nfs": {"server": "files.storage.svc.cluster.local"}}),
        json!({"nfs": {"server": "files-0.files.storage.svc"}}),
        json!({"iscsi": {"targetPortal": format!("{ADDRESS}:3260")}}),
        csi(json!({"server": "files.storage"})),
        csi(json!({"source": "//files.storage.svc.cluster.local/share"})),
    ] {
        (mounting(source).row("files-0"))
            .says(VolumeServerDown, "claim default/media")
            .says(VolumeServerDown, "default/gallery-0 and default/gallery-1");
    }
    for mut volume in [
        json!({"nfs": {"server": ADDRESS}}),
        csi(json!({"server": ADDRESS})),
        json!({"iscsi": {"targetPortal": format!("{ADDRESS}:3260")}}),
    ] {
        volume["name"] = json!("photos");
        let client = deployment("gallery", 2).pod_spec(json!({"volumes": [volume]}));
        let dump = serving(stateful_set("files", 1), client, &["b", "c"]);
        dump.row("files-0")
            .says(VolumeServerDown, "volume default/photos");
    }
    for server in ["10.0.0.1", "files.example.com", "files.other.svc"] {
        (mounting(json!({"nfs": {"server": server}})).row("files-0")).lacks(VolumeServerDown);
    }
}

#[test]
fn the_harm_is_the_clients_in_every_command_and_from_a_snapshot() {
    let mut dump = mounting(csi(json!({"server": ADDRESS, "password": "hunter2"})));
    let disposable = json!({"metadata": {"annotations": {"drainsight.io/disposable": "true"}}});
    dump.edit("Pod", "files-0", disposable);
    for command in [
        &["forecast", "a"][..],
        &["forecast", "a", "--failure"],
        &["rehearse"],
        &["check"],
    ] {
        assert_eq!(stalled(&dump.json(command)), ["gallery"], "{command:?}");
    }
    let snapshot = dump.snapshot().to_string();
    assert!(!snapshot.contains("hunter2"));
    let answer = run_on(&snapshot, &["forecast", "a", "-o", "json"]).stdout;
    assert_eq!(
        stalled(&serde_json::from_slice(&answer).unwrap()),
        ["gallery"]
    );
}

#[test]
fn a_pod_whose_resource_is_named_after_a_shared_volume_exports_it() {
    for (mode, clients) in [("ReadWriteMany", &["gallery"][..]), ("ReadWriteOnce", &[])] {
        let mut dump = Dump::with_nodes(&["a", "b"]);
        let owner = foreign("longhorn.io/v1beta2", "ShareManager", "pvc-1");
        dump.add(pod("share-manager").owned_by(&owner).on("a"));
        dump.run(deployment("gallery", 1).claim("media"), &["b"]);
        add_claim(&mut dump, mode, csi(json!({})));
        assert_eq!(stalled(&dump.json(&["forecast", "a"])), clients);
    }
}

#[test]
fn a_client_may_hang_only_if_its_server_stays_down() {
    let with = |server| {
        let client = deployment("gallery", 2).claim("media");
        let mut dump = serving(server, client, &["a", "b"]);
        add_claim(
            &mut dump,
            "ReadWriteMany",
            json!({"nfs": {"server": ADDRESS}}),
        );
        dump
    };
    let files = stateful_set("files", 1);
    with(files.clone()).row("gallery-0").lacks(UnmountMayHang);
    let pinned = with(files.only_on("a"));
    (pinned.row("gallery-0")).says(UnmountMayHang, "from storage/files-0, which stays down");
    let gated = pinned.command(&["forecast", "a", "--fail-on", "blocked"]);
    assert_eq!(gated.status.code(), Some(3));
}

#[test]
fn check_finds_replicas_that_share_a_claim_for_one_node() {
    for (mode, verdict) in [("ReadWriteOnce", "Unknown"), ("ReadWriteMany", "Safe")] {
        let claim = object("v1", "PersistentVolumeClaim", "media").namespace("default");
        let manifests = [
            deployment("gallery", 2).claim("media"),
            budget("gallery", 1),
            claim.spec(json!({"accessModes": [mode]})),
        ];
        let text = manifests.map(|manifest| manifest.0.to_string()).join("\n");
        let answer = run_on(&text, &["check", "-o", "json"]).stdout;
        let answer: Value = serde_json::from_slice(&answer).unwrap();
        assert_eq!(answer["verdict"], verdict, "{answer:#}");
    }
}

#[test]
fn a_service_is_known_by_its_outside_addresses_too() {
    let outside = "192.168.1.240";
    for fields in [
        json!({"status": {"loadBalancer": {"ingress": [{"ip": outside}]}}}),
        json!({"spec": {"externalIPs": [outside]}}),
    ] {
        let mut dump = mounting(json!({"nfs": {"server": outside}}));
        dump.edit("Service", "files", fields);
        assert_eq!(stalled(&dump.json(&["forecast", "a"])), ["gallery"]);
    }
}

#[test]
fn a_node_serves_the_volumes_that_name_its_address() {
    let mut dump = Dump::with_nodes(&["a", "b", "c", "d"]);
    let addresses = json!([{"type": "InternalIP", "address": "172.16.0.1"}]);
    dump.edit("Node", "a", json!({"status": {"addresses": addresses}}));
    add_claim(
        &mut dump,
        "ReadWriteMany",
        json!({"nfs": {"server": "172.16.0.1"}}),
    );
    for name in ["gallery", "wiki"] {
        run_guarded(
            &mut dump,
            deployment(name, 2).claim("media"),
            &["b", "c"],
            1,
        );
    }
    for command in [
        &["forecast", "a"][..],
        &["forecast", "a", "--failure"],
        &["rehearse"],
    ] {
        assert_eq!(
            stalled(&dump.json(command)),
            ["gallery", "wiki"],
            "{command:?}"
        );
    }
    assert_eq!(dump.json(&["forecast", "b"])["verdict"], "Safe");
}
