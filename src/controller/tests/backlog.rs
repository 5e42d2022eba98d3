//! Forecasts that are too slow, or that panic.

use super::*;
use crate::controller::containment;
use crate::controller::status::mark_behind;

fn drained() -> (Replica, Etcd) {
    let (mut replica, mut etcd) = cordoned(start(&[]));
    replica.receive(etcd.evict(web(1, "a")));
    assert!(holds(&replica.see(etcd.pod(web(3, "b"))), "SafeToPowerOff"));
    (replica, etcd)
}

fn assert_behind(status: &DrainReportStatus) {
    assert!(status.conditions.iter().all(|each| each.status == "False"));
    assert_eq!(reason_of(status, "Current"), "Behind");
    assert_eq!(status.verdict, Verdict::Unknown);
}

#[test]
fn after_a_slow_pass_a_record_is_behind_until_it_has_caught_up() {
    for has_changed_meanwhile in [true, false] {
        let (mut replica, mut etcd) = drained();
        replica.receive(etcd.pod(restarted(web(2, "b"))));
        replica.step_with_pause(Duration::from_secs(8));
        if has_changed_meanwhile {
            replica.receive(etcd.pod(unready(web(3, "b"))));
        }
        assert_behind(&replica.after(0));

        let status = replica.after(12);
        assert!(holds(&status, "Current"));
        assert_eq!(holds(&status, "SafeToPowerOff"), !has_changed_meanwhile);
    }
}

#[test]
fn a_record_that_was_marked_during_a_slow_pass_is_put_right_afterwards() {
    let (mut replica, _) = drained();
    let mut status = replica.status("a");
    assert!(mark_behind(&mut status, replica.now.wall));
    assert_behind(&status);
    assert!(!mark_behind(&mut status, replica.now.wall));

    let mut report = replica.reports["a"].clone();
    report["status"] = json!(status);
    replica.receive_report(report);
    assert!(holds(&replica.after(1), "SafeToPowerOff"));
}

#[test]
fn a_panic_in_a_forecast_becomes_a_gap_of_each_node() {
    let forecasts = containment::forecasts_or_gap(&["a", "b"], || panic!("a bug"));
    assert_eq!(forecasts.len(), 2);
    for forecast in forecasts {
        assert!(containment::is_failure(&forecast.gaps[0]) && forecast.gaps[0].affects_verdict);
    }
}
