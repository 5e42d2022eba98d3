//! What a CSIDriver asks of the scheduler: capacity for new volumes, and itself on the node.

use drainsight::api::{Confidence::*, Eviction::*, Fate::*, Reason, Verdict};
use serde_json::{Value, json};

use crate::dump::{Dump, Row};
use crate::recorded::Recording;
use crate::rehearse::{recorded, rehearse};

const DRIVER: &str = "lvm.example.com";

/// A pod on `a` needs 60Gi. Node `c` publishes these fields, and otherwise has 40Gi like the rest.
fn with_capacity(fields: Value) -> Dump {
    let mut dump = Recording::named("scratch_needs_capacity").dump;
    dump.edit("CSIStorageCapacity", "lvm-c", fields);
    dump
}

fn build(dump: &Dump) -> Row {
    Row(dump.forecast().pods.remove(0))
}

#[test]
fn a_new_volume_needs_capacity_that_covers_the_node() {
    for (fields, fate) in [
        (json!({"capacity": "60Gi"}), Moves),
        (
            json!({"capacity": "1Ti", "maximumVolumeSize": "60Gi"}),
            Moves,
        ),
        (
            json!({"capacity": "1Ti", "maximumVolumeSize": "50Gi"}),
            Stranded,
        ),
        (
            json!({"capacity": "1Ti", "storageClassName": "other"}),
            Stranded,
        ),
        (json!({"capacity": "1Ti", "nodeTopology": null}), Stranded),
    ] {
        build(&with_capacity(fields)).is(Allowed, fate, Certain);
    }
    build(&with_capacity(json!({}))).says(
        Reason::InsufficientStorage,
        "60Gi for scratch from StorageClass lvm",
    );
}

#[test]
fn a_largest_size_above_the_capacity_is_a_risk() {
    let dump = with_capacity(json!({"maximumVolumeSize": "1Ti"}));
    build(&dump)
        .is(Allowed, Moves, Likely)
        .says(Reason::HarmPossible, "maximumVolumeSize");
    assert_eq!(dump.forecast().verdict, Verdict::Unknown);
}

#[test]
fn capacity_counts_only_for_a_driver_that_asks_for_it() {
    let mut dump = with_capacity(json!({}));
    dump.edit(
        "CSIDriver",
        DRIVER,
        json!({"spec": {"storageCapacity": false}}),
    );
    build(&dump)
        .is(Allowed, Moves, Likely)
        .says(Reason::VolumeProvisioning, "not checked");
}

#[test]
fn volumes_use_the_capacity_up() {
    for (capacity, expected) in [("100Gi", [Stranded, Moves]), ("120Gi", [Moves, Moves])] {
        let statuses = with_capacity(json!({"capacity": capacity})).forecasts(&["a", "b"]);
        let mut fates = Vec::from_iter(statuses.iter().map(|status| status.pods[0].fate));
        fates.sort();
        assert_eq!(fates, expected, "{capacity}");
    }
}

#[test]
fn a_roll_gets_capacity_back_from_old_volumes_and_a_twin_has_empty_disks() {
    let in_place = rehearse(&with_capacity(json!({"capacity": "60Gi"})), "a b c");
    assert_eq!(in_place["verdict"], "Safe", "{in_place:#}");
    let surging = rehearse(
        &recorded("roll_node_local_volumes"),
        "a b --max-surge 1 --max-unavailable 0",
    );
    assert_eq!(surging["finishes"], true, "{surging:#}");
}

#[test]
fn a_driver_can_keep_pods_off_the_nodes_that_lack_it() {
    let mut dump = with_capacity(json!({"capacity": "1Ti"}));
    dump.edit(
        "CSIDriver",
        DRIVER,
        json!({"spec": {"preventPodSchedulingIfMissing": true}}),
    );
    build(&dump).is(Allowed, Moves, Certain);
    dump.edit("CSINode", "c", json!({"spec": {"drivers": []}}));
    build(&dump)
        .is(Allowed, Stranded, Certain)
        .says(Reason::VolumeDriverMissing, DRIVER);
}
