//! Dynamic Resource Allocation, beyond what the recorded drains show.

use drainsight::api::{Confidence::*, Eviction::*, Fate::*, Reason, Verdict};
use harness::objects::{Object, budget, daemon_set, deployment, node, object};
use serde_json::{Value, json};

use crate::dump::{Dump, Row};
use crate::recorded::Recording;
use crate::rehearse::{each, recorded, rehearse};

const API: &str = "resource.k8s.io/v1";
const DRIVER: &str = "gpu.example.com";

/// The node's devices, named `gpu-0` and so on, each with these further fields.
fn slice(node: &str, devices: &[Value]) -> Object {
    let named = |(number, fields): (usize, &Value)| {
        Object(json!({"name": format!("gpu-{number}")}))
            .with(fields.clone())
            .0
    };
    object(API, "ResourceSlice", node).spec(json!({
        "driver": DRIVER, "nodeName": node,
        "pool": {"name": node, "generation": 1, "resourceSliceCount": 1},
        "devices": Vec::from_iter(devices.iter().enumerate().map(named)),
    }))
}

fn request(fields: Value) -> Value {
    let exactly = Object(json!({"deviceClassName": DRIVER})).with(fields).0;
    json!({"name": "gpu", "exactly": exactly})
}

fn selecting(expression: &str) -> Value {
    json!({"selectors": [{"cel": {"expression": expression}}]})
}

fn with_claim(workload: Object) -> Object {
    workload
        .pod_spec(json!({"resourceClaims": [{"name": "gpu", "resourceClaimTemplateName": "gpu"}]}))
}

/// Allocates the first device of the node to the pod.
fn allocate(dump: &mut Dump, pod: &str, node: &str) {
    let owner = dump
        .items
        .iter()
        .find(|it| it["metadata"]["name"] == pod)
        .unwrap()
        .clone();
    let claim = object(API, "ResourceClaim", &format!("{pod}-gpu")).namespace("default");
    dump.add(claim.owned_by(&owner).with(json!({"status": {
        "reservedFor": [{"resource": "pods", "name": pod, "uid": owner["metadata"]["uid"]}],
        "allocation": {"devices": {"results": [{"driver": DRIVER, "pool": node, "device": "gpu-0"}]}},
    }})));
}

/// `infer` has a replica on each of `a` and `b`, whose one device it holds. `c` has `spare`.
fn cluster(request_fields: Value, spare: &[Value]) -> Dump {
    let mut dump = Dump::with_nodes(&["a", "b", "c"]);
    dump.add(
        object(API, "DeviceClass", DRIVER).spec(selecting(&format!("device.driver == '{DRIVER}'"))),
    );
    let claim = json!({"spec": {"devices": {"requests": [request(request_fields)]}}});
    dump.add(
        object(API, "ResourceClaimTemplate", "gpu")
            .namespace("default")
            .spec(claim),
    );
    dump.run(with_claim(deployment("infer", 2)), &["a", "b"]);
    for (pod, node) in [("infer-0", "a"), ("infer-1", "b")] {
        dump.add(slice(node, &[json!({})]));
        allocate(&mut dump, pod, node);
    }
    dump.add(slice("c", spare));
    dump
}

fn with_spare() -> Dump {
    cluster(json!({}), &[json!({})])
}

#[test]
fn a_spare_device_is_safe_and_none_names_the_class() {
    with_spare().row("infer-0").is(Allowed, Moves, Certain);
    assert_eq!(with_spare().forecast().verdict, Verdict::Safe);
    (cluster(json!({}), &[]).row("infer-0"))
        .is(Allowed, Stranded, Certain)
        .says(Reason::NoFreeDevice, "1 device of class gpu.example.com")
        .says(Reason::Unschedulable, "2 cannot allocate all claims");
}

#[test]
fn real_drains_are_explained() {
    for (name, reason, words) in [
        (
            "device_claims_are_shared",
            Reason::DeviceClaimAllocated,
            "stays allocated on a",
        ),
        (
            "device_requests_are_matched",
            Reason::NoFreeDevice,
            "at most 1 free",
        ),
        (
            "device_requests_are_matched",
            Reason::NoFreeDevice,
            "constraints of ResourceClaimTemplate split",
        ),
        (
            "device_selector_fails_elsewhere",
            Reason::ClaimUnusable,
            "fails on device gpu-0 of c",
        ),
    ] {
        Recording::named(name).assert_says(reason, words);
    }
}

#[test]
fn two_replacements_do_not_get_one_device() {
    let statuses = with_spare().forecasts(&["a", "b"]);
    let mut fates = Vec::from_iter(statuses.iter().map(|status| status.pods[0].fate));
    fates.sort();
    assert_eq!(fates, [Stranded, Moves]);
}

#[test]
fn a_pending_pod_takes_the_spare_device() {
    let mut dump = with_spare();
    dump.run(with_claim(deployment("train", 1)), &["c"]);
    let waiting =
        json!({"spec": {"nodeName": ""}, "status": {"phase": "Pending", "conditions": []}});
    dump.edit("Pod", "train-0", waiting);
    assert_ne!(dump.forecast().verdict, Verdict::Safe);
}

#[test]
fn a_finished_pod_holds_no_device_and_a_pod_that_was_not_read_does() {
    let mut dump = cluster(json!({}), &[]);
    dump.edit("Pod", "infer-1", json!({"status": {"phase": "Succeeded"}}));
    dump.edit("ReplicaSet", "infer-set", json!({"spec": {"replicas": 1}}));
    dump.edit("Deployment", "infer", json!({"spec": {"replicas": 1}}));
    assert_eq!(dump.row("infer-0").0.fate, Moves);
    dump.remove("Pod", "infer-1");
    assert_eq!(dump.row("infer-0").0.fate, Stranded);
}

#[test]
fn a_tainted_device_needs_a_toleration() {
    let tainted = [json!({"taints": [{"key": "worn", "effect": "NoSchedule"}]})];
    cluster(json!({}), &tainted)
        .row("infer-0")
        .is(Allowed, Stranded, Certain);
    let tolerant = json!({"tolerations": [{"key": "worn", "operator": "Exists"}]});
    cluster(tolerant, &tainted)
        .row("infer-0")
        .is(Allowed, Moves, Certain);
}

#[test]
fn only_a_pools_newest_generation_counts() {
    let mut dump = with_spare();
    let newer = json!({"metadata": {"name": "newer"}, "spec": {"pool": {"generation": 2}}});
    dump.add(slice("c", &[]).with(newer));
    dump.row("infer-0").is(Allowed, Stranded, Certain);
}

#[test]
fn a_slice_or_a_device_may_select_its_nodes() {
    let in_rack = |rack: &str| {
        let requirement = json!({"key": "rack", "operator": "In", "values": [rack]});
        json!({"nodeSelector": {"nodeSelectorTerms": [{"matchExpressions": [requirement]}]}})
    };
    for (rack, fate) in [("near", Moves), ("far", Stranded)] {
        let per_device = json!({"perDeviceNodeSelection": true});
        for (of_slice, of_device) in [(in_rack(rack), json!({})), (per_device, in_rack(rack))] {
            let mut dump = cluster(json!({}), &[]);
            dump.add(node("d").label("rack", "near"));
            dump.add(
                slice("fabric", &[of_device])
                    .spec(of_slice)
                    .spec(json!({"nodeName": ""})),
            );
            dump.row("infer-0").is(Allowed, fate, Certain);
        }
    }
}

#[test]
fn a_selector_that_reads_every_attribute_tells_devices_apart() {
    let any_is_new = "device.attributes['gpu.example.com'].exists(k, v, v == 'new')";
    let device = |serial| json!({"attributes": {"serial": {"string": serial}}});
    for (serial, fate) in [("new", Moves), ("older", Stranded)] {
        let dump = cluster(selecting(any_is_new), &[device("old"), device(serial)]);
        dump.row("infer-0").is(Allowed, fate, Certain);
    }
}

#[test]
fn a_missing_template_or_class_strands_the_pod() {
    for (kind, name, words) in [
        (
            "ResourceClaimTemplate",
            "gpu",
            "ResourceClaimTemplate gpu does not exist",
        ),
        ("DeviceClass", DRIVER, "DeviceClass gpu.example.com, which"),
    ] {
        let mut dump = with_spare();
        dump.edit(kind, name, json!({"metadata": {"name": "another"}}));
        dump.row("infer-0")
            .is(Allowed, Stranded, Certain)
            .says(Reason::ClaimUnusable, words);
    }
}

#[test]
fn what_is_not_modelled_is_never_safe_in_a_dump_or_its_snapshot() {
    let counters = json!({"consumesCounters": [{"counterSet": "memory"}]});
    for (request_fields, device, words) in [
        (json!({}), counters.clone(), "consumesCounters"),
        (
            json!({}),
            json!({"bindingConditions": ["attached"]}),
            "bindingConditions",
        ),
        (
            json!({"capacity": {"requests": {"memory": "1Gi"}}}),
            json!({}),
            "whose capacity",
        ),
        (selecting("novel(device)"), json!({}), "cannot be evaluated"),
    ] {
        let mut dump = cluster(request_fields, &[device]);
        for _ in 0..2 {
            dump.row("infer-0")
                .is(Allowed, Moves, Likely)
                .says(Reason::DeviceClaims, words);
            assert_eq!(dump.forecast().verdict, Verdict::Unknown);
            dump.items = serde_json::from_value(dump.snapshot()["items"].take()).unwrap();
        }
    }
    let beside_a_plain_one = cluster(json!({}), &[counters, json!({})]);
    beside_a_plain_one
        .row("infer-0")
        .is(Allowed, Moves, Certain);
}

#[test]
fn a_search_among_many_like_devices_ends() {
    let mut dump = cluster(json!({}), &vec![json!({}); 31]);
    let half = |name| {
        Object(request(json!({"count": 16})))
            .with(json!({"name": name}))
            .0
    };
    let claim = json!({"spec": {"spec": {"devices": {"requests": [half("one"), half("two")]}}}});
    dump.edit("ResourceClaimTemplate", "gpu", claim);
    dump.row("infer-0").is(Allowed, Stranded, Certain);
}

#[test]
fn an_unread_kind_matters_only_to_a_pod_with_claims() {
    for kind in [
        "ResourceSlice",
        "DeviceClass",
        "ResourceClaim",
        "ResourceClaimTemplate",
    ] {
        let mut dump = with_spare();
        dump.run(deployment("web", 2), &["c", "b"]);
        let complete = dump.clone();
        dump.items.retain(|item| item["kind"] != kind);
        dump.row("infer-0")
            .is(Allowed, Moves, Likely)
            .says(Reason::DeviceClaims, "were not read");
        assert_eq!(dump.forecasts(&["c"]), complete.forecasts(&["c"]), "{kind}");
    }
}

#[test]
fn an_extended_resource_comes_from_a_node_or_else_from_a_class() {
    let one = json!({"example.com/gpu": "1"});
    let mut dump = cluster(json!({}), &[]);
    dump.edit(
        "DeviceClass",
        DRIVER,
        json!({"spec": {"extendedResourceName": "example.com/gpu"}}),
    );
    let resources = json!({"resources": {"requests": one, "limits": one}});
    dump.add(node("d"));
    dump.run(deployment("legacy", 1).container(resources), &["d"]);
    let row = |dump: &Dump| Row::of(&dump.forecasts(&["d"])[0], "legacy-0");
    row(&dump)
        .is(Allowed, Stranded, Certain)
        .says(Reason::NoFreeDevice, "resource example.com/gpu");
    let mut with_plugin = dump.clone();
    with_plugin.edit("Node", "c", json!({"status": {"allocatable": one}}));
    row(&with_plugin).is(Allowed, Moves, Certain);
    dump.edit(
        "ResourceSlice",
        "c",
        json!({"spec": {"devices": [{"name": "gpu-0"}]}}),
    );
    row(&dump).is(Allowed, Moves, Certain);
}

#[test]
fn a_dead_pods_claim_still_counts_towards_the_quota() {
    let mut dump = with_spare();
    let two = json!({"gpu.example.com.deviceclass.resource.k8s.io/devices": "2"});
    let quota = json!({"spec": {"hard": two}, "status": {"hard": two, "used": two}});
    dump.add(
        object("v1", "ResourceQuota", "gpus")
            .namespace("default")
            .with(quota),
    );
    assert_eq!(dump.forecast().verdict, Verdict::Safe);
    dump.edit(
        "Pod",
        "infer-0",
        json!({"metadata": {"finalizers": ["example.com/hold"]}}),
    );
    dump.edit(
        "Node",
        "a",
        json!({"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}}),
    );
    dump.row("infer-0")
        .says(Reason::DeviceClaims, "ResourceQuota gpus");
}

#[test]
fn a_roll_hands_the_one_spare_device_on() {
    let mut dump = with_spare();
    dump.add(budget("infer", 1));
    assert_eq!(rehearse(&dump, "a b c")["verdict"], "Safe");
    let plan = dump.json(&["plan"]);
    assert_eq!(plan["verdict"], "Safe", "{plan:#}");
}

#[test]
fn a_twin_has_the_devices_of_its_node_but_for_those_of_daemons() {
    let surge = "a b --max-surge 1 --max-unavailable 0";
    let roll = rehearse(&recorded("roll_claimed_gpus"), surge);
    assert_eq!(roll["verdict"], "Safe", "{roll:#}");

    let mut dump = with_spare();
    dump.run(daemon_set("probe"), &["c"]);
    allocate(&mut dump, "probe-0", "c");
    dump.edit("Node", "a", json!({"spec": {"unschedulable": true}}));
    dump.edit("Pod", "infer-0", json!({"spec": {"nodeName": "c"}}));
    let roll = rehearse(&dump, "c --max-surge 1 --max-unavailable 0");
    assert_eq!(each(&roll["problems"], "reason"), json!(["NoFreeDevice"]));
}

#[test]
fn check_does_not_look_for_devices_on_the_nodes_that_it_makes_up() {
    let mut manifests = Dump {
        is_partial: true,
        ..Dump::default()
    };
    manifests.add(with_claim(deployment("infer", 2)));
    manifests.add(budget("infer", 1));
    assert_eq!(manifests.json(&["check"])["problems"], json!([]));
}

#[test]
fn a_drainers_new_node_has_as_many_devices_as_the_old_one() {
    let mut dump = cluster(json!({}), &[]);
    let fates = |dump: &Dump| {
        let status = dump.forecasts(&["a", "--drainer", "gke"]).remove(0);
        let mut fates = Vec::from_iter(status.pods.iter().map(|row| row.fate));
        fates.sort();
        fates
    };
    assert_eq!(fates(&dump), [Moves]);
    dump.edit("Pod", "infer-1", json!({"spec": {"nodeName": "a"}}));
    dump.remove("ResourceSlice", "b");
    assert_eq!(fates(&dump), [Stranded, Moves]);
}

#[test]
fn a_taint_rule_closes_the_devices_that_it_selects() {
    let tolerant = json!({"tolerations": [{"key": "broken", "operator": "Exists"}]});
    for (version, selector, effect, request, fate) in [
        (
            "v1",
            json!({"pool": "c"}),
            "NoSchedule",
            json!({}),
            Stranded,
        ),
        (
            "v1beta2",
            json!({"driver": DRIVER}),
            "NoExecute",
            json!({}),
            Stranded,
        ),
        (
            "v1alpha3",
            json!({"device": "gpu-0"}),
            "NoSchedule",
            json!({}),
            Stranded,
        ),
        (
            "v1",
            json!({"pool": "c", "device": "gpu-1"}),
            "NoSchedule",
            json!({}),
            Moves,
        ),
        ("v1", json!({"pool": "c"}), "None", json!({}), Moves),
        ("v1", json!({"pool": "c"}), "NoSchedule", tolerant, Moves),
    ] {
        let mut dump = cluster(request, &[json!({})]);
        let rule = object(
            &format!("resource.k8s.io/{version}"),
            "DeviceTaintRule",
            "bad",
        );
        let taint = json!({"key": "broken", "effect": effect});
        dump.add(rule.spec(json!({"deviceSelector": selector, "taint": taint})));
        dump.row("infer-0").is(Allowed, fate, Certain);
        if fate == Stranded {
            (dump.row("infer-0")).says(
                Reason::NoFreeDevice,
                "in use or tainted by DeviceTaintRule bad",
            );
        }
    }
}

#[test]
fn a_node_without_devices_is_told_from_one_whose_devices_are_in_use() {
    (cluster(json!({}), &[]).row("infer-0")).says(
        Reason::NoFreeDevice,
        "1 node has none, while elsewhere each that suits it is in use;",
    );
}
