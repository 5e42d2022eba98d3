//! Every rescue Secret has an owner that leads to its record.

use super::*;

/// Each rescue Secret, with the reports that own its owners.
fn rescued(replica: &Replica) -> Vec<(&str, Vec<&str>)> {
    let secrets = replica.secrets.iter();
    let rescued = secrets.filter_map(|(name, owners)| {
        let reports = owners.iter().filter_map(|owner| replica.secrets.get(owner));
        let reports = reports.flatten().map(String::as_str);
        Some((name.strip_prefix("rescue-")?, reports.collect()))
    });
    rescued.collect()
}

#[test]
fn the_secret_of_a_pod_that_arrives_finishes_and_goes_is_deleted() {
    let (mut replica, mut etcd) = cordoned(start(&[]));
    replica.see(etcd.pod(bare("late", "a")));
    assert_eq!(rescued(&replica), [("late", vec!["a"])]);
    replica.see(etcd.pod(ended(bare("late", "a"), "Succeeded")));
    replica.see(etcd.delete(ended(bare("late", "a"), "Succeeded")));
    replica.after(2);
    assert_eq!(rescued(&replica), []);
}

#[test]
fn secrets_follow_their_record_to_its_dated_name_even_after_a_restart() {
    let (mut leader, mut etcd) = cordoned(start(&[bare("lost", "a")]));
    let dated = format!("a-20260601-{}", etcd.0);
    leader.see(etcd.evict(bare("lost", "a")));
    leader.see(etcd.uncordon("a"));

    let (mut successor, _) = start(&[]);
    successor.receive_record(&leader);
    successor.secrets = leader.secrets;
    successor.see(etcd.cordon("a"));
    assert_eq!(rescued(&successor), [("lost", vec![dated.as_str()])]);
}

#[test]
fn a_pod_that_outlives_a_drain_has_one_secret_that_both_records_own() {
    let (mut replica, mut etcd) = cordoned(start(&[debug()]));
    let dated = format!("a-20260601-{}", etcd.0);
    replica.see(etcd.uncordon("a"));
    replica.see(etcd.cordon("a"));
    assert_eq!(rescued(&replica), [("debug", vec![dated.as_str(), "a"])]);
}

#[test]
fn an_open_record_that_is_deleted_saves_its_manifests_again() {
    let (mut replica, mut etcd) = cordoned(start(&[debug()]));
    let before = replica.see(etcd.evict(debug()));
    replica.delete_report("a");
    replica.after(0);
    // The garbage collector's doing.
    replica.secrets.clear();
    assert_eq!(replica.after(8).pods, before.pods);
    assert_eq!(rescued(&replica), [("debug", vec!["a"])]);
}
