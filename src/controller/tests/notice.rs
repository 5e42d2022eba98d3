//! What the DrainNotice says, and when it is written.

use super::*;
use crate::api::DrainNoticeSpec;
use crate::controller::reconciler::Input;

fn served((mut replica, etcd): (Replica, Etcd)) -> (Replica, Etcd) {
    replica.input(Input::Notice(Event::Listed(0)));
    replica.after(3);
    (replica, etcd)
}

fn latest(replica: &Replica) -> &DrainNoticeSpec {
    replica.notices.last().unwrap()
}

#[test]
fn it_names_the_worst_problem_of_each_unsafe_node_and_is_written_once() {
    let (mut replica, mut etcd) = served(start_with(&bare_and_blocked()));
    let notice = latest(&replica).clone();
    assert_eq!(
        notice.nodes["a"],
        "Lossy. Pod shop/debug: It has no controller, so nothing recreates it. 1 more problem."
    );
    assert!(notice.nodes["b"].starts_with("Blocked. ReplicaSet shop/web: "));
    assert_eq!(json!(notice.pods), json!({"shop/debug": "BarePod"}));

    replica.receive(etcd.pod(restarted(web(2, "b"))));
    replica.after(300);
    assert_eq!(replica.notices, [notice]);
}

#[test]
fn nothing_is_written_until_its_crd_is_served() {
    let (mut replica, etcd) = start(&[debug()]);
    replica.input(Input::Notice(Event::Failed(Fault::NotServed)));
    replica.after(30);
    assert_eq!(replica.notices, []);
    let (replica, _) = served((replica, etcd));
    assert_eq!(Vec::from_iter(latest(&replica).nodes.keys()), ["a"]);
}

#[test]
fn accepted_and_disposable_pods_are_left_out() {
    let mut scratch = bare("scratch", "b");
    scratch["metadata"]["annotations"] = json!({"drainsight.io/disposable": "true"});
    let accept =
        "accept: [{namespace: shop, workload: Pod/debug, reasons: [BarePod], why: Known.}]";
    let pods = [(Kind::Pod, debug()), (Kind::Pod, scratch)];
    let (replica, _) = served(start_accepting(&pods, accept));
    let notice = latest(&replica);
    assert!(notice.nodes.is_empty() && notice.pods.is_empty());
}

#[test]
fn a_new_bare_pod_does_not_wait_for_a_slow_survey_and_is_not_undone_by_it() {
    let (mut replica, mut etcd) = served(start(&[]));
    replica.delayed = Some(Vec::new());
    replica.receive(etcd.pod(restarted(web(2, "b"))));
    replica.after(3);
    let earlier_survey = replica.delayed.take().unwrap();
    assert_eq!(earlier_survey.len(), 1);

    replica.receive(etcd.pod(debug()));
    replica.after(1);
    assert!(latest(&replica).pods.contains_key("shop/debug"));

    for input in earlier_survey {
        replica.input(input);
    }
    replica.after(30);
    assert_eq!(replica.notices.len(), 2);

    replica.receive(etcd.delete(debug()));
    replica.after(1);
    assert!(latest(&replica).nodes.is_empty());
}

#[test]
fn an_owner_named_with_a_line_break_stays_on_one_line() {
    let mut pod = bare("odd", "a");
    pod["metadata"]["ownerReferences"] = owner(Kind::ReplicaSet, "two\nlines\t", "gone");
    let (replica, _) = served(start(&[pod]));
    let line = &latest(&replica).nodes["a"];
    assert!(line.contains("ReplicaSet shop/two lines "), "{line}");
}
