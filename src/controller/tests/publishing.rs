//! What is written, when, and under which name.

use super::*;

#[test]
fn a_cordon_is_written_in_the_step_that_sees_it_and_a_still_cluster_is_left_alone() {
    let (mut replica, mut etcd) = start(&[]);
    replica.create_preview("mine", &["b"]);
    replica.after(0);
    replica.receive(etcd.cordon("a"));
    replica.run_for(Duration::from_nanos(1));
    assert_eq!(replica.status("a").phase, Phase::Cordoned);

    replica.after(5);
    let writes = replica.written.len();
    replica.after(600);
    assert_eq!(replica.written.len(), writes);
}

#[test]
fn a_standby_writes_nothing() {
    let (mut replica, mut etcd) = start(&[debug()]);
    replica.is_leader = false;
    replica.create_preview("mine", &["a"]);
    replica.see(etcd.cordon("a"));
    assert!(replica.written.is_empty() && replica.secrets.is_empty() && replica.events.is_empty());
}

#[test]
fn a_condition_keeps_its_time_until_it_changes() {
    let (mut replica, mut etcd) = start(&[]);
    let before = replica.see(etcd.cordon("a"));
    replica.after(10);
    let after = replica.see(etcd.evict(web(1, "a")));
    for (old, new) in before.conditions.iter().zip(&after.conditions) {
        let is_kept = old.last_transition_time == new.last_transition_time;
        assert_eq!(is_kept, old.type_ != "Drained", "{}", old.type_);
    }
}

#[test]
fn a_preview_that_has_a_records_dated_name_keeps_it() {
    let (mut replica, mut etcd) = cordoned(start(&[]));
    let dated = format!("a-20260601-{}", etcd.0);
    replica.create_preview(&dated, &["b"]);
    replica.see(etcd.uncordon("a"));
    replica.see(etcd.cordon("a"));
    assert_eq!(replica.status(&dated).phase, Phase::Preview);
    assert_eq!(replica.status(&format!("{dated}-2")).phase, Phase::Ended);

    replica.delete_report(&dated);
    assert_eq!(replica.records().len(), 2);
}

#[test]
fn the_time_of_the_cordon_follows_the_node_at_once() {
    let (mut replica, mut etcd) = start(&[]);
    replica.see(etcd.node(cordoned_at("2026-06-01T12:00:00Z")));
    let drain = replica
        .see(etcd.node(cordoned_at("2026-06-01T12:00:09Z")))
        .drain;
    assert_eq!(json!(drain.unwrap().cordoned_at), "2026-06-01T12:00:09Z");
}
