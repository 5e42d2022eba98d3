//! A preview is never better than the drains of its nodes.

use super::*;

/// The verdict of each status that was written to a report.
fn verdicts(replica: &Replica, name: &str) -> Vec<Verdict> {
    let written = replica.written.iter().filter(|(each, _)| each == name);
    written.map(|(_, status)| status.verdict).collect()
}

#[test]
fn no_version_is_safe_during_a_lossy_drain_however_the_watches_interleave() {
    for seed in 0..100 {
        let (mut replica, mut etcd) = start(&[bare("debug", "c")]);
        replica.receive(etcd.uncordon("c"));
        replica.receive(etcd.uncordon("d"));
        replica.create_preview("one", &["c"]);
        replica.create_preview("pool", &["c", "d"]);
        replica.after(0);
        let leave = [Etcd::evict, Etcd::delete][seed as usize % 2];
        let busy = |etcd: &mut Etcd, replicas| etcd.put(Kind::ReplicaSet, replica_set(replicas));
        let changes = vec![
            busy(&mut etcd, 3),
            etcd.cordon("c"),
            leave(&mut etcd, bare("debug", "c")),
            busy(&mut etcd, 2),
        ];
        interleave(&mut replica, changes, seed);
        replica.after(10);
        for name in ["one", "pool"] {
            let all = verdicts(&replica, name);
            assert!(all.iter().all(|it| *it == Verdict::Lossy), "seed {seed}");
            assert_eq!(stories(&replica.status(name)), ["debug Lost/Gone"]);
        }
        let phases = ["one", "pool"].map(|name| replica.status(name).phase);
        assert_eq!(phases, [Phase::Drained, Phase::Preview]);
    }
}

#[test]
fn an_answer_from_before_a_drain_opens_no_gate_during_it() {
    let (mut replica, mut etcd) = start(&[]);
    replica.delayed = Some(Vec::new());
    replica.create_preview("mine", &["a"]);
    replica.run_for(Duration::from_millis(10));
    replica.receive(etcd.pod(debug()));
    replica.see(etcd.cordon("a"));
    for result in replica.delayed.take().unwrap() {
        replica.input(result);
    }
    replica.after(0);
    assert_eq!(verdicts(&replica, "mine"), [Verdict::Lossy]);
}

#[test]
fn pods_that_never_stop_leaving_do_not_keep_a_preview_from_being_safe() {
    let (mut replica, mut etcd) = start(&[]);
    replica.create_preview("mine", &["a"]);
    for number in 0..6 {
        let pod = bare(&format!("brief-{number}"), "a");
        replica.receive(etcd.pod(pod.clone()));
        replica.see(etcd.evict(pod));
    }
    assert_eq!(replica.status("mine").verdict, Verdict::Safe);
}
