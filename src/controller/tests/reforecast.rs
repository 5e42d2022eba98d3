//! A row's frozen forecast is of the moment at which its pod left.

use super::*;

/// The changes of one step in a story.
fn play(step: &str, etcd: &mut Etcd) -> Vec<Change> {
    vec![match step {
        "cordon" => etcd.cordon("a"),
        "evict" => etcd.evict(web(1, "a")),
        "sibling fails" => etcd.pod(unready(web(2, "b"))),
        "sibling recovers" => etcd.pod(web(2, "b")),
        "sibling goes" => etcd.delete(web(2, "b")),
        "owner goes" => owner_goes(etcd),
        "spare closes" => spare_closes(etcd),
        "spare opens" => etcd.uncordon("b"),
        "unready during another drain" => {
            return vec![
                etcd.pod(unready(web(1, "a"))),
                etcd.cordon("c"),
                etcd.evict(bare("debug", "c")),
                etcd.pod(web(1, "a")),
            ];
        }
        _ => panic!("there is no step named {step}"),
    }]
}

fn owner_goes(etcd: &mut Etcd) -> Change {
    etcd.remove(Kind::ReplicaSet, replica_set(2))
}

fn spare_closes(etcd: &mut Etcd) -> Change {
    let mut spare = node("b", false);
    spare["spec"]["taints"] = json!([{"key": "repair", "effect": "NoSchedule"}]);
    etcd.node(spare)
}

#[test]
fn the_verdict_is_that_of_the_moment_of_eviction_however_the_watches_interleave() {
    let safe = [
        "cordon, evict",
        "sibling fails, cordon, sibling recovers, evict",
        "cordon, evict, owner goes",
        "spare closes, cordon, spare opens, evict, spare closes",
    ];
    let disruptive = [
        "cordon, sibling fails, evict",
        "sibling fails, cordon, evict, sibling recovers",
        "cordon, sibling goes, evict",
        "sibling fails, unready during another drain, cordon, evict",
        "cordon, sibling fails, unready during another drain, evict",
        "cordon, spare closes, evict, spare opens",
    ];
    let mut stories = vec![("cordon, owner goes, evict", Verdict::Lossy)];
    stories.extend(safe.map(|story| (story, Verdict::Safe)));
    stories.extend(disruptive.map(|story| (story, Verdict::Disruptive)));
    for (story, verdict) in stories {
        for seed in 0..40 {
            let (mut replica, mut etcd) = start(&[bare("debug", "c")]);
            let changes = story.split(", ").flat_map(|step| play(step, &mut etcd));
            interleave(&mut replica, changes.collect(), seed);
            let status = replica.after(0);
            let context = format!("{story}, seed {seed}");
            assert!(status.pods[0].evicted_at.is_some(), "{context}");
            assert_eq!(status.verdict, verdict, "{context}");
            assert_eq!(status.gaps, [], "{context}");
        }
    }
}

#[test]
fn news_that_comes_too_late_to_use_rewrites_no_row_and_is_a_gap_if_it_matters() {
    let news = [spare_closes, owner_goes];
    for (late, verdict) in news.into_iter().zip([Verdict::Safe, Verdict::Unknown]) {
        let (mut replica, mut etcd) = cordoned(start(&[]));
        let late = late(&mut etcd);
        let mut terminating = web(1, "a");
        terminating["metadata"]["deletionTimestamp"] = json!(replica.in_seconds(300));
        replica.see(etcd.pod(terminating));
        replica.after(35);
        let status = replica.see(late);
        assert_eq!(stories(&status), ["web-1 Moves/Terminating"]);
        assert_eq!(status.verdict, verdict);
    }
}

#[test]
fn the_history_keeps_an_eviction_until_a_pass_has_read_it() {
    let (mut replica, mut etcd) = start(&[debug()]);
    replica.receive(etcd.cordon("a"));
    replica.receive(etcd.evict(debug()));
    replica.skip(Duration::from_secs(35));
    assert_eq!(stories(&replica.after(0))[0], "debug Lost/Gone");
}

#[test]
fn a_pass_makes_only_so_many_forecasts_and_states_a_gap_for_the_rest() {
    let pods = Vec::from_iter((0..20).map(|number| bare(&format!("bare-{number}"), "a")));
    for (evicted, gaps) in [(16, 0), (20, 1)] {
        let (mut replica, mut etcd) = cordoned(start(&pods));
        for (generation, pod) in (1..).zip(&pods[..evicted]) {
            let mut edited = replica_set(2);
            edited["metadata"]["generation"] = json!(generation);
            replica.receive(etcd.put(Kind::ReplicaSet, edited));
            replica.receive(etcd.evict(pod.clone()));
        }
        assert_eq!(replica.after(0).gaps.len(), gaps);
    }
}

#[test]
fn a_standby_that_knows_worse_does_not_take_over_a_false_safe() {
    for merges_first in [false, true] {
        let ((mut leader, mut etcd), (mut standby, _)) = (start(&[]), start(&[]));
        let (cordon, news) = (etcd.cordon("a"), owner_goes(&mut etcd));
        let eviction = etcd.evict(web(1, "a"));
        leader.see(cordon.clone());
        let published = leader.see(eviction.clone());
        assert_eq!(published.verdict, Verdict::Safe);

        standby.is_leader = false;
        standby.see(cordon);
        standby.receive(news);
        standby.receive(eviction);
        if !merges_first {
            standby.after(0);
        }
        let status = taken_over(&mut standby, &leader);
        assert_eq!(stories(&status), ["web-1 Lost/Gone"]);
    }
}

#[test]
fn the_pods_of_a_deleted_node_keep_their_forecast() {
    let (mut replica, mut etcd) = cordoned(start(&[]));
    replica.receive(etcd.remove(Kind::Node, node("a", true)));
    let status = replica.see(etcd.delete(web(1, "a")));
    assert_eq!(stories(&status), ["web-1 Moves/AwaitingReplacement"]);
    assert_eq!(status.gaps, []);
}

#[test]
fn a_forecast_made_on_stale_data_is_made_again_before_it_is_frozen() {
    let (mut replica, mut etcd) = start(&[]);
    replica.signal(Kind::Pod, Event::Failed(Fault::Stalled));
    let missed = etcd.delete(web(2, "b"));
    assert_eq!(replica.see(etcd.cordon("a")).verdict, Verdict::Unknown);
    replica.receive(missed);
    replica.receive(etcd.evict(web(1, "a")));
    replica.signal(Kind::Pod, Event::Current);
    assert_eq!(replica.after(0).verdict, Verdict::Disruptive);
}

#[test]
fn in_a_rollout_the_other_replica_sets_pods_are_siblings() {
    let (mut replica, mut etcd) = start(&[]);
    let mut deployment = replica_set(2);
    deployment["metadata"]["uid"] = "Deployment web".into();
    replica.receive(etcd.put(Kind::Deployment, deployment));
    for name in ["web", "web-next"] {
        let mut set = replica_set(1);
        (set["metadata"]["name"], set["metadata"]["uid"]) = (name.into(), name.into());
        set["metadata"]["ownerReferences"] = owner(Kind::Deployment, "web", "Deployment web");
        replica.receive(etcd.put(Kind::ReplicaSet, set));
    }
    let mut next = web(2, "b");
    next["metadata"]["ownerReferences"] = owner(Kind::ReplicaSet, "web-next", "web-next");
    replica.receive(etcd.pod(next.clone()));
    assert_eq!(replica.see(etcd.cordon("a")).verdict, Verdict::Safe);

    replica.receive(etcd.pod(unready(next)));
    let status = replica.see(etcd.evict(web(1, "a")));
    assert_eq!(status.verdict, Verdict::Disruptive);
}

#[test]
fn a_late_change_to_a_cluster_scoped_object_gives_a_new_forecast_or_else_a_gap() {
    let class = json!({"metadata": {"name": "gold", "uid": "gold"}, "value": 1});
    let volume = |operator: &str| {
        let term = json!({"matchExpressions": [{"key": "disk", "operator": operator}]});
        let affinity = json!({"required": {"nodeSelectorTerms": [term]}});
        let claim = json!({"namespace": "shop", "name": "data"});
        json!({"metadata": {"name": "data", "uid": "pv"}, "spec": {"claimRef": claim, "nodeAffinity": affinity}})
    };
    let namespace = json!({"metadata": {"name": "shop", "uid": "shop"}});
    let mut closing = namespace.clone();
    closing["metadata"]["deletionTimestamp"] = "2026-06-01T12:00:00Z".into();
    let mut claim = json!({"metadata": meta("data"), "spec": {"volumeName": "data"}, "status": {"phase": "Bound"}});
    claim["metadata"]["annotations"] = json!({"pv.kubernetes.io/bind-completed": "yes"});
    let uses_both = |spec: &mut Value| {
        spec["priorityClassName"] = "gold".into();
        spec["volumes"] = json!([{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]);
    };
    let (mut set, mut pod) = (replica_set(2), web(1, "a"));
    uses_both(&mut set["spec"]["template"]["spec"]);
    uses_both(&mut pod["spec"]);
    pod["spec"]["priority"] = 1.into();
    let objects = [
        (Kind::PriorityClass, class.clone()),
        (Kind::PersistentVolume, volume("DoesNotExist")),
        (Kind::PersistentVolumeClaim, claim),
        (Kind::Namespace, namespace),
        (Kind::ReplicaSet, set),
        (Kind::Pod, pod.clone()),
    ];
    for kind in [Kind::PriorityClass, Kind::PersistentVolume, Kind::Namespace] {
        for delay in [0, 35] {
            let (mut replica, mut etcd) = cordoned(start_with(&objects));
            let late = match kind {
                Kind::PriorityClass => etcd.remove(kind, class.clone()),
                Kind::PersistentVolume => etcd.put(kind, volume("Exists")),
                _ => etcd.put(kind, closing.clone()),
            };
            replica.see(etcd.evict(pod.clone()));
            assert_eq!(replica.after(delay).verdict, Verdict::Safe);
            let status = replica.see(late);
            assert_ne!(status.verdict, Verdict::Safe, "{kind} after {delay} s");
            assert_eq!(status.gaps.is_empty(), delay == 0, "{kind} after {delay} s");
        }
    }
}
