//! Kinds that cannot be read, or not wholly.

use super::*;

#[test]
fn an_object_that_does_not_decode_is_a_gap_until_it_goes() {
    let (mut replica, mut etcd) = start(&[]);
    let mut junk = bare("junk", "a");
    junk["spec"]["priority"] = "hunter2".into();
    replica.receive(etcd.pod(junk.clone()));
    let status = replica.see(etcd.cordon("a"));
    assert_eq!(status.verdict, Verdict::Unknown);
    let message = &status.gaps[0].message;
    assert!(message.contains("shop/junk"), "{message}");
    assert!(!json!(status).to_string().contains("hunter2"));
    assert_eq!(replica.see(etcd.delete(junk)).verdict, Verdict::Safe);
}

#[test]
fn a_forbidden_kind_is_no_gap_in_an_answer_that_does_not_need_it() {
    let (mut replica, mut etcd) = start_without(&[Kind::RuntimeClass, Kind::VolumeAttachment]);
    assert_eq!(replica.reconciler.awaited_kinds(), [""; 0]);
    replica.see(etcd.cordon("a"));
    replica.see(etcd.evict(web(1, "a")));
    let status = replica.see(etcd.pod(web(3, "b")));
    assert_eq!(status.gaps, []);
    assert!(status.conditions.iter().all(|each| each.status == "True"));
}

#[test]
fn a_forbidden_kind_that_a_forecast_needed_stays_a_gap_once_the_pod_has_gone() {
    let (mut replica, mut etcd) = start_without(&[Kind::PodDisruptionBudget]);
    replica.create_preview("empty", &["c"]);
    replica.receive(etcd.uncordon("c"));
    for change in [etcd.cordon("a"), etcd.evict(web(1, "a"))] {
        let status = replica.see(change);
        assert_eq!(status.gaps[0].kind, "PodDisruptionBudget");
        assert_eq!(status.verdict, Verdict::Unknown);
        assert!(!holds(&status, "Current"));
    }
    assert_eq!(replica.status("empty").verdict, Verdict::Safe);
}

#[test]
fn nothing_is_written_without_nodes_or_pods() {
    for kind in [Kind::Node, Kind::Pod] {
        let (mut replica, _) = start_without(&[kind]);
        replica.create_preview("mine", &["a"]);
        replica.after(10);
        assert_eq!(replica.reconciler.awaited_kinds(), [kind.plural()]);
        assert!(replica.written.is_empty());
    }
}

#[test]
fn a_kind_whose_first_list_is_late_stays_a_gap_for_a_pod_that_left_before() {
    let (mut replica, mut etcd) = start_without(&[Kind::ResourceQuota]);
    replica.signal(Kind::ResourceQuota, Event::Failed(Fault::Refused(429)));
    replica.see(etcd.cordon("a"));
    replica.see(etcd.evict(web(1, "a")));
    replica.signal(Kind::ResourceQuota, Event::Listing { since: 0 });
    replica.signal(Kind::ResourceQuota, Event::Listed(etcd.0));
    replica.signal(Kind::ResourceQuota, Event::Current);
    let status = replica.after(0);
    assert_eq!(status.verdict, Verdict::Unknown);
    assert_eq!(status.gaps[0].kind, "ResourceQuota");
}

#[test]
fn a_deleted_pod_that_a_relist_brings_back_shows_that_etcd_was_restored() {
    let (mut replica, mut etcd) = start(&[]);
    let backup = etcd.pod(debug());
    replica.see(backup.clone());
    replica.see(etcd.delete(debug()));
    replica.signal(Kind::Pod, Event::Listing { since: etcd.0 });
    replica.receive(etcd.pod(bare("new", "a")));
    assert!(!replica.reconciler.is_void());
    replica.receive(backup);
    assert!(replica.reconciler.is_void());
}
