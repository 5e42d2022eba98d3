//! The series behind the alert on what a coming expiry will lose.

use super::*;

/// Node `a` expires that long after 11:00. The replica's clock starts at noon.
fn expiring(after: &str, objects: &[(Kind, Value)], accept: &str) -> (Replica, Etcd) {
    let usual = [
        (Kind::Node, claimed(node("a", false))),
        (Kind::NodePool, node_pool()),
        (Kind::NodeClaim, claim("a", after, &[])),
    ];
    let (mut replica, etcd) = start_accepting(&[&usual, objects].concat(), accept);
    replica.after(0);
    (replica, etcd)
}

fn losses(replica: &Replica) -> Vec<String> {
    series(replica, "expiry_loss_timestamp_seconds")
}

fn loss(workload: &str, reason: &str, at: &str) -> String {
    let at = at.parse::<jiff::Timestamp>().unwrap().as_second();
    format!(r#"{{namespace="shop",node="a",reason="{reason}",workload="{workload}"}} {at}"#)
}

fn made_at(time: &str, mut pod: Value) -> (Kind, Value) {
    pod["metadata"]["creationTimestamp"] = time.into();
    (Kind::Pod, pod)
}

fn old(pod: Value) -> (Kind, Value) {
    made_at("2026-05-01T00:00:00Z", pod)
}

/// Lets the hours go by with no change in the cluster.
fn hours_later(replica: &mut Replica, hours: u64) -> Vec<String> {
    replica.skip(Duration::from_hours(hours));
    replica.after(3);
    losses(replica)
}

#[test]
fn a_loss_is_shown_from_a_day_before_the_expiry_until_the_pod_has_gone() {
    let (mut replica, mut etcd) = expiring("27h", &[old(debug())], "");
    assert_eq!(hours_later(&mut replica, 1), [""; 0]);
    let wanted = [loss("Pod", "BarePod", "2026-06-02T14:00:00Z")];
    assert_eq!(hours_later(&mut replica, 1), wanted);
    replica.receive(etcd.delete(debug()));
    replica.after(3);
    assert_eq!(losses(&replica), [""; 0]);
}

#[test]
fn a_young_job_counts_once_it_has_run_for_as_long_as_its_node_has_left() {
    let pod = made_at(
        "2026-06-01T12:00:00Z",
        replica_of(Kind::Job, "work", 1, "a"),
    );
    let (mut replica, _) = expiring("11h", &[(Kind::Job, job(0, json!({}))), pod], "");
    assert_eq!(hours_later(&mut replica, 4), [""; 0]);
    let wanted = [loss("Job/work", "JobFails", "2026-06-01T22:00:00Z")];
    assert_eq!(hours_later(&mut replica, 1), wanted);
}

#[test]
fn a_local_volume_counts_however_young_its_pod_is() {
    let mut pod = web(1, "a");
    pod["spec"]["volumes"] =
        json!([{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]);
    let bound = json!({"phase": "Bound"});
    let mut claim =
        json!({"metadata": meta("data"), "spec": {"volumeName": "disk"}, "status": bound});
    claim["metadata"]["annotations"] = json!({"pv.kubernetes.io/bind-completed": "yes"});
    let volume = json!({
        "metadata": {"name": "disk", "uid": "disk"},
        "spec": {"hostPath": {"path": "/data"}, "claimRef": {"namespace": "shop", "name": "data"}},
        "status": bound,
    });
    let objects = [
        made_at("2026-06-01T12:00:00Z", pod),
        (Kind::PersistentVolumeClaim, claim),
        (Kind::PersistentVolume, volume),
    ];
    let wanted = [loss("ReplicaSet/web", "VolumeLost", "2026-06-01T22:00:00Z")];
    assert_eq!(losses(&expiring("11h", &objects, "").0), wanted);
}

#[test]
fn pods_that_move_or_are_waived_or_whose_node_never_expires_show_no_loss() {
    let mut disposable = debug();
    disposable["metadata"]["annotations"] = json!({"drainsight.io/disposable": "true"});
    let accept = "accept: [{namespace: shop, reasons: [BarePod], why: Scratch pods.}]";
    for (after, pod, accept, wanted) in [
        ("2h", debug(), "", 1),
        ("2h", web(1, "a"), "", 0),
        ("2h", bare("elsewhere", "b"), "", 0),
        ("2h", disposable, "", 0),
        ("2h", debug(), accept, 0),
        ("Never", debug(), "", 0),
    ] {
        let (replica, _) = expiring(after, &[old(pod.clone())], accept);
        assert_eq!(losses(&replica).len(), wanted, "{after} {pod} {accept}");
    }
}

#[test]
fn a_pod_that_opts_out_is_lost_only_where_a_grace_period_forces_it_out() {
    let mut pod = debug();
    pod["metadata"]["annotations"] = json!({"karpenter.sh/do-not-disrupt": "true"});
    for (grace, wanted) in [(Value::Null, 0), (json!("48h"), 1)] {
        let mut claim = claim("a", "2h", &[]);
        claim["spec"]["terminationGracePeriod"] = grace;
        let objects = [old(pod.clone()), (Kind::NodeClaim, claim)];
        assert_eq!(losses(&expiring("2h", &objects, "").0).len(), wanted);
    }
}

#[test]
fn nodes_that_expire_together_have_the_time_of_the_first() {
    let objects = [
        old(debug()),
        (Kind::Node, claimed(node("b", false))),
        (Kind::NodeClaim, claim("b", "2h", &[])),
    ];
    for (after, at) in [
        ("2h5s", "2026-06-01T13:00:00Z"),
        ("5h", "2026-06-01T16:00:00Z"),
    ] {
        let wanted = [loss("Pod", "BarePod", at)];
        assert_eq!(losses(&expiring(after, &objects, "").0), wanted);
    }
}

#[test]
fn a_node_that_is_taken_before_it_expires_shows_no_loss() {
    let objects = [
        old(debug()),
        (Kind::NodeClaim, deleting(claim("a", "2h", &[]))),
    ];
    assert_eq!(losses(&expiring("2h", &objects, "").0), [""; 0]);
}

#[test]
fn a_quiet_cluster_is_surveyed_again_only_while_an_expiry_is_near() {
    for (after, is_surveyed) in [("720h", false), ("2h", true)] {
        let (mut replica, _) = expiring(after, &[], "");
        replica.after(3);
        replica.delayed = Some(Vec::new());
        replica.after(70);
        assert_eq!(!replica.delayed.unwrap().is_empty(), is_surveyed);
    }
}

#[test]
fn claims_that_are_forbidden_show_where_karpenter_has_nodes() {
    let (with_karpenter, _) = expiring("20h", &[], "");
    let (without, _) = start_with(&[]);
    for (mut replica, expected) in [(with_karpenter, " 0"), (without, " 1")] {
        replica.signal(Kind::NodeClaim, Event::Failed(Fault::Forbidden));
        replica.after(0);
        assert_eq!(series(&replica, "data_current"), [expected]);
    }
}
