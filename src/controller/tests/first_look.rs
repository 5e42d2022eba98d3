//! A new cordon among many other drains.

use super::*;

/// Node `c` is being drained of 1,000 finished pods. Node `a` has `web-1`.
fn among_a_large_drain(pods: &[Value]) -> (Replica, Etcd) {
    let finished = (0..1000).map(|number| ended(bare(&format!("job-{number}"), "c"), "Succeeded"));
    let pods = finished.chain(pods.iter().cloned());
    let mut objects = Vec::from_iter(pods.map(|pod| (Kind::Pod, pod)));
    objects.extend(["c", "d", "e"].map(|name| (Kind::Node, node(name, false))));
    let (mut replica, mut etcd) = start_with(&objects);
    replica.see(etcd.cordon("c"));
    replica.events.clear();
    (replica, etcd)
}

fn written_of_a(replica: &Replica) -> Vec<&DrainReportStatus> {
    let of_a = replica.written.iter().filter(|(name, _)| name == "a");
    of_a.map(|(_, status)| status).collect()
}

#[test]
fn the_first_report_is_never_safe_and_the_whole_one_follows_at_once() {
    let (mut replica, mut etcd) = among_a_large_drain(&[]);
    replica.receive(etcd.cordon("a"));
    replica.run_for(Duration::from_millis(1));

    let [first, whole] = written_of_a(&replica)[..] else {
        panic!("{:#?}", written_of_a(&replica));
    };
    assert_eq!((first.verdict, first.pods.len()), (Verdict::Unknown, 1));
    assert!(first.conditions.iter().all(|each| each.status == "False"));
    assert!(first.gaps[0].message.contains("other draining nodes"));
    assert_eq!((whole.verdict, whole.gaps.len()), (Verdict::Safe, 0));
    assert_eq!(replica.events, ["DrainForecast"]);
}

#[test]
fn the_first_report_shows_a_loss() {
    let (mut replica, mut etcd) = among_a_large_drain(&[debug()]);
    replica.see(etcd.cordon("a"));
    assert_eq!(written_of_a(&replica)[0].verdict, Verdict::Lossy);
}

#[test]
fn a_pod_that_leaves_after_the_first_report_gets_the_forecast_of_all_drains() {
    let (mut replica, mut etcd) = among_a_large_drain(&[]);
    replica.see(etcd.cordon("b"));
    replica.receive(etcd.cordon("a"));
    replica.step_with_pause(Duration::ZERO);
    // Alone, `web-2` on node `b` would stay up while `web-1` moves.
    assert!(!replica.status("a").pods[0].has_finding(Reason::NoReadyReplica));

    let status = replica.see(etcd.evict(web(1, "a")));
    assert!(
        status.pods[0].has_finding(Reason::NoReadyReplica),
        "{status:#?}"
    );
}

#[test]
fn among_small_drains_the_first_report_is_the_whole_one() {
    let (mut replica, mut etcd) = start_with(&[(Kind::Node, node("c", true))]);
    replica.see(etcd.cordon("a"));
    assert_eq!(written_of_a(&replica)[0].verdict, Verdict::Safe);
}
