//! What a record remembers of a drain that has recovered.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use super::*;

/// To the nearest ten, since the replica takes a moment over each step.
fn seconds(since: &Time, until: &Option<Time>) -> Option<i64> {
    Some((until.as_ref()?.0.duration_since(since.0).as_secs() + 5) / 10 * 10)
}

#[test]
fn a_stall_keeps_its_cause_and_length_after_the_drain_recovers() {
    let (mut replica, mut etcd) = cordoned(start_with(&bare_and_blocked()));
    replica.see(etcd.evict(debug()));
    assert_eq!(replica.after(298).drain.unwrap().stalls[0].until, None);

    replica.receive(etcd.budget(1, 2));
    let status = replica.see(etcd.evict(web(1, "a")));
    let drain = status.drain.unwrap();
    let [stall] = &drain.stalls[..] else {
        panic!("{:?}", drain.stalls)
    };
    assert_eq!((status.stuck, stall.pod.as_str()), (None, "shop/web-1"));
    assert_eq!(stall.reason, Some(Reason::BudgetNeverOpens));
    assert_eq!(seconds(&stall.since, &stall.until), Some(300));
    let began = drain.first_eviction_at.unwrap();
    assert_eq!(seconds(&began, &drain.drained_at), Some(300));
    replica.after(60);
    assert_eq!(replica.metrics.drain_duration.get_sample_count(), 1);
}

#[test]
fn an_outage_lasts_from_the_last_replicas_eviction_until_one_is_ready() {
    let (mut replica, mut etcd) = start(&[]);
    replica.receive(etcd.cordon("b"));
    replica.see(etcd.cordon("a"));
    replica.see(etcd.evict(web(2, "b")));
    replica.after(20);
    assert_eq!(replica.status("b").drain.unwrap().outages, []);

    replica.see(etcd.evict(web(1, "a")));
    replica.after(38);
    replica.receive(etcd.pod(web(3, "c")));
    let status = replica.see(etcd.pod(web(4, "c")));
    let outages = status.drain.unwrap().outages;
    assert_eq!(
        (outages.len(), &*outages[0].workload),
        (1, "ReplicaSet/web")
    );
    assert_eq!(seconds(&outages[0].since, &outages[0].until), Some(40));
    assert_eq!(replica.status("b").drain.unwrap().outages, []);

    let pod = &status.pods[0];
    let ready_at = &pod.replacement.as_ref().unwrap().ready_at;
    let evicted_at = pod.evicted_at.as_ref().unwrap();
    assert_eq!(seconds(evicted_at, ready_at), Some(40));
    replica.after(60);
    assert_eq!(replica.metrics.outage_duration.get_sample_count(), 1);
}

#[test]
fn a_group_of_stateful_sets_has_an_outage_only_when_its_last_member_goes() {
    let member = |name: &str| replica_of(Kind::StatefulSet, name, 0, "a");
    let service = json!({"metadata": meta("ring"), "spec": {"selector": {"app": "ring"}}});
    let mut objects = vec![(Kind::Service, service)];
    for name in ["ring-a", "ring-b"] {
        let spec =
            json!({"selector": {"matchLabels": {"app": "ring"}}, "template": template("ring")});
        objects.push((
            Kind::StatefulSet,
            json!({"metadata": meta(name), "spec": spec}),
        ));
        objects.push((Kind::Pod, member(name)));
    }
    let (mut replica, mut etcd) = cordoned(start_with(&objects));
    replica.see(etcd.evict(member("ring-a")));
    assert_eq!(replica.after(5).drain.unwrap().outages, []);
    replica.see(etcd.evict(member("ring-b")));
    assert_eq!(replica.after(5).drain.unwrap().outages.len(), 2);
}

#[test]
fn a_workload_that_was_already_down_has_no_outage_on_record() {
    let (mut replica, mut etcd) = cordoned(start(&[unready(web(1, "a")), unready(web(2, "b"))]));
    replica.see(etcd.evict(unready(web(1, "a"))));
    assert_eq!(replica.after(30).drain.unwrap().outages, []);
}

#[test]
fn a_replacement_that_finds_no_node_is_counted_stranded_in_the_schedulers_words() {
    let (mut replica, mut etcd) = cordoned(start(&[]));
    replica.receive(etcd.evict(web(1, "a")));
    let mut pending = web(3, "");
    pending["status"]["conditions"] = json!([
        {"type": "PodScheduled", "status": "False", "message": "0/2 nodes are available."}
    ]);
    replica.see(etcd.pod(pending));
    let status = replica.after(61);
    assert_eq!((status.summary.stranded, status.summary.moves), (1, 0));
    let finding = crate::assess::row::main_finding(&status.pods[0]).unwrap();
    assert_eq!(
        finding.message,
        "Its replacement web-3 was not scheduled. The scheduler: 0/2 nodes are available."
    );
}

#[test]
fn a_workload_that_is_deleted_while_its_replacement_starts_has_no_outage() {
    let (mut replica, mut etcd) = cordoned(start(&[]));
    replica.receive(etcd.evict(web(1, "a")));
    replica.see(etcd.pod(unready(web(3, "b"))));
    replica.receive(etcd.remove(Kind::ReplicaSet, replica_set(2)));
    let status = replica.see(etcd.delete(web(2, "b")));
    assert_eq!(
        (status.verdict, status.drain.unwrap().outages),
        (Verdict::Safe, vec![])
    );
}
