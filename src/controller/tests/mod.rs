//! Records, from watch events delivered in chosen orders and at chosen times.

mod hindsight;
mod successive;

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::events::Told;
use super::feed::decode;
use super::metrics::Metrics;
use super::records::Records;
use super::view::{News, View};
use crate::api::{DrainReportStatus, Phase, Verdict};
use crate::cluster::Kind;
use crate::forecast::{DrainSigns, Rules};
use crate::source::watch::{Event, Meta};

static RULES: LazyLock<Rules> = LazyLock::new(Rules::default);

/// One watch event.
#[derive(Clone)]
struct Change {
    kind: Kind,
    object: Value,
    deleted: bool,
}

/// Numbers changes as etcd does.
struct History(u64);

impl History {
    fn put(&mut self, kind: Kind, mut object: Value) -> Change {
        self.0 += 1;
        object["metadata"]["resourceVersion"] = self.0.to_string().into();
        Change {
            kind,
            object,
            deleted: false,
        }
    }

    fn remove(&mut self, kind: Kind, object: Value) -> Change {
        Change {
            deleted: true,
            ..self.put(kind, object)
        }
    }

    fn delete(&mut self, pod: Value) -> Change {
        self.remove(Kind::Pod, pod)
    }

    fn evict(&mut self, mut pod: Value) -> Change {
        let mark = json!({"type": "DisruptionTarget", "status": "True", "reason": "EvictionByEvictionAPI"});
        pod["status"]["conditions"]
            .as_array_mut()
            .unwrap()
            .push(mark);
        self.delete(pod)
    }
}

fn meta(name: &str) -> Value {
    json!({"name": name, "namespace": "shop", "uid": name, "labels": {"app": name.split('-').next()}})
}

fn node(name: &str, cordoned: bool) -> Value {
    json!({
        "metadata": {"name": name, "uid": name},
        "spec": {"unschedulable": cordoned},
        "status": {"allocatable": {"pods": "110"}, "conditions": [{"type": "Ready", "status": "True"}]},
    })
}

fn bare(name: &str, node: &str) -> Value {
    let status = match node {
        "" => json!({"phase": "Pending", "conditions": []}),
        _ => json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}),
    };
    json!({"metadata": meta(name), "spec": {"nodeName": node, "containers": [{"name": "app"}]}, "status": status})
}

fn web(number: u32, node: &str) -> Value {
    let mut pod = bare(&format!("web-{number}"), node);
    pod["metadata"]["ownerReferences"] = json!([{"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web", "uid": "web", "controller": true}]);
    pod
}

fn unready(mut pod: Value) -> Value {
    pod["status"]["conditions"][0]["status"] = "False".into();
    pod
}

fn replica_set(replicas: u32) -> Value {
    let template =
        json!({"metadata": {"labels": {"app": "web"}}, "spec": {"containers": [{"name": "app"}]}});
    let selector = json!({"matchLabels": {"app": "web"}});
    json!({"metadata": meta("web"), "spec": {"replicas": replicas, "selector": selector, "template": template}})
}

struct Replica {
    view: View,
    records: Records,
    metrics: Metrics,
    now: Timestamp,
}

/// A replica that has listed nodes `a` and `b`, two pods of a ReplicaSet, one on each, and `pods`.
fn start(pods: &[Value]) -> (Replica, History) {
    let records = Records::new(DrainSigns::default());
    let mut replica = Replica {
        view: View::new(),
        records,
        metrics: Metrics::new(),
        now: Timestamp::now(),
    };
    let mut history = History(100);
    for &kind in Kind::ALL {
        let objects = match kind {
            Kind::Node => vec![node("a", false), node("b", false)],
            Kind::ReplicaSet => vec![replica_set(2)],
            Kind::Pod => [&[web(1, "a"), web(2, "b")], pods].concat(),
            _ => Vec::new(),
        };
        replica
            .view
            .apply(kind, Event::Listing { since: 0 }, &replica.metrics);
        for object in objects {
            replica.receive(history.put(kind, object));
        }
        replica
            .view
            .apply(kind, Event::Listed(history.0), &replica.metrics);
    }
    (replica, history)
}

impl Replica {
    fn receive(
        &mut self,
        Change {
            kind,
            object,
            deleted,
        }: Change,
    ) {
        let meta: Meta = serde_json::from_value(object["metadata"].clone()).unwrap();
        let decoded = decode(kind, object.to_string().as_bytes(), false);
        let event = if deleted {
            Event::Deleted(meta, decoded)
        } else {
            Event::Put(meta, decoded)
        };
        for news in self.view.apply(kind, event, &self.metrics) {
            if let News::Node(news) = news {
                self.records.node_changed(news, self.now);
            }
        }
    }

    fn update(&mut self) {
        self.records.update(&mut self.view, &RULES, None, self.now);
    }

    fn absorb(&mut self, stored: DrainReportStatus) {
        let stored = Box::new(stored);
        let early = self.records.absorb(stored, &self.view, false, self.now);
        assert_eq!(early, None);
    }

    /// The latest record, after that much time.
    fn after(&mut self, seconds: i64) -> DrainReportStatus {
        self.now += SignedDuration::from_secs(seconds);
        for departure in &mut self.view.journal.departures {
            departure.seen = departure
                .seen
                .min(Instant::now() - Duration::from_millis(200));
        }
        self.update();
        self.records.all.last().unwrap().status()
    }

    fn see(&mut self, change: Change) -> DrainReportStatus {
        self.receive(change);
        self.after(0)
    }
}

/// Delivers each kind's changes in order, and the kinds at random paces.
fn interleave(replica: &mut Replica, mut changes: Vec<Change>, seed: u64) {
    let mut rng = fastrand::Rng::with_seed(seed);
    let rarity = rng.u8(1..8);
    while let Some(kind) = rng.choice(&changes).map(|change| change.kind) {
        let next = changes.iter().position(|change| change.kind == kind);
        replica.receive(changes.remove(next.unwrap()));
        if rng.u8(..rarity) == 0 {
            replica.update();
        }
    }
}

fn stories(status: &DrainReportStatus) -> Vec<String> {
    status
        .pods
        .iter()
        .map(|pod| format!("{} {}/{:?}", pod.name, pod.fate, pod.outcome))
        .collect()
}

#[test]
fn the_record_is_the_same_however_the_watches_interleave() {
    for seed in 0..100 {
        let (mut replica, mut history) = start(&[bare("debug", "a"), bare("earlier", "a")]);
        let leave = if seed % 2 == 0 {
            History::evict
        } else {
            History::delete
        };
        let changes = vec![
            history.delete(bare("earlier", "a")),
            history.put(Kind::Pod, bare("newest", "a")),
            history.put(Kind::Node, node("a", true)),
            leave(&mut history, bare("debug", "a")),
            leave(&mut history, web(1, "a")),
            history.put(Kind::Pod, web(3, "")),
            leave(&mut history, bare("newest", "a")),
            history.put(Kind::Pod, web(3, "b")),
            history.put(Kind::Node, node("a", false)),
        ];
        interleave(&mut replica, changes, seed);
        let status = replica.after(0);
        let mut stories = stories(&status);
        // It has a row only if the cordon was seen while it still seemed to be there.
        stories.retain(|story| story != "earlier Leaving/Gone");
        assert_eq!(
            stories,
            [
                "debug Lost/Gone",
                "newest Lost/Gone",
                "web-1 Moves/Replaced"
            ],
            "seed {seed}"
        );
        assert_eq!(
            (status.phase, status.gaps),
            (Phase::Ended, Vec::new()),
            "seed {seed}"
        );
    }
}

#[test]
fn an_eviction_just_before_the_cordon_belongs_to_the_drain() {
    let (mut replica, mut history) = start(&[bare("debug", "a"), bare("long-ago", "a")]);
    replica.receive(history.evict(bare("long-ago", "a")));
    replica.view.journal.departures[0].seen -= Duration::from_secs(10);
    replica.receive(history.evict(bare("debug", "a")));
    let status = replica.see(history.put(Kind::Node, node("a", true)));
    assert_eq!(stories(&status), ["debug Lost/Gone", "web-1 Moves/Present"]);
}

#[test]
fn a_scale_down_is_no_eviction_even_when_its_deletion_arrives_first() {
    let (mut replica, mut history) = start(&[bare("debug", "a")]);
    replica.see(history.put(Kind::Node, node("a", true)));
    let scale_down = history.put(Kind::ReplicaSet, replica_set(1));
    replica.receive(history.delete(web(1, "a")));
    replica.view.journal.departures[0].seen += Duration::from_secs(3600);
    replica.update();
    let status = replica.see(scale_down);
    assert_eq!(
        stories(&status),
        ["debug Lost/Present", "web-1 Leaving/Gone"]
    );
    assert_eq!(status.phase, Phase::Cordoned);
}

#[test]
fn a_replacement_that_stays_pending_refutes_its_forecast() {
    let (mut replica, mut history) = start(&[]);
    replica.see(history.put(Kind::Node, node("a", true)));
    replica.receive(history.evict(web(1, "a")));
    assert_eq!(
        replica.see(history.put(Kind::Pod, web(3, ""))).verdict,
        Verdict::Safe
    );

    let status = replica.after(61);
    assert_eq!(stories(&status), ["web-1 Moves/AwaitingReplacement"]);
    assert_eq!(status.verdict, Verdict::Disruptive);
    let mut told = Told::default();
    for _ in 0..2 {
        told.update("a", &status, Some(&replica.metrics));
    }
    let labels = [&status.pods[0].confidence.to_string(), "disagreed"];
    assert_eq!(
        replica
            .metrics
            .forecast_outcomes
            .with_label_values(&labels)
            .get(),
        1
    );
}

#[test]
fn a_replacement_that_is_evicted_in_turn_hands_its_row_on() {
    let (mut replica, mut history) = start(&[]);
    replica.see(history.put(Kind::Node, node("a", true)));
    replica.receive(history.evict(web(1, "a")));
    let mut starting = web(3, "a");
    starting["status"] = json!({"phase": "Pending", "conditions": []});
    replica.see(history.put(Kind::Pod, starting.clone()));
    replica.see(history.evict(starting));
    replica.see(history.put(Kind::Pod, web(4, "b")));
    let status = replica.after(2);
    let successors = status
        .pods
        .iter()
        .map(|pod| pod.replacement.as_ref().unwrap().name.as_str());
    assert_eq!(Vec::from_iter(successors), ["web-4", "web-4"]);
}

#[test]
fn one_eviction_from_a_parked_node_is_not_a_stuck_drain() {
    let pods = ["one", "two", "three"].map(|name| bare(name, "a"));
    let (mut replica, mut history) = start(&pods);
    replica.see(history.put(Kind::Node, node("a", true)));
    replica.see(history.evict(pods[0].clone()));
    assert_eq!(replica.after(3600).stuck, None);

    replica.receive(history.evict(pods[1].clone()));
    replica.see(history.evict(web(1, "a")));
    assert_eq!(replica.after(30).stuck, None);
    assert!(
        replica
            .after(31)
            .stuck
            .unwrap()
            .message
            .starts_with("Stuck on shop/three.")
    );
}

#[test]
fn pods_that_come_and_go_without_end_are_counted_but_not_kept() {
    let (mut replica, mut history) = start(&[bare("debug", "a")]);
    replica.receive(history.put(Kind::Node, node("a", true)));
    replica.see(history.evict(bare("debug", "a")));
    for number in 0..80 {
        let pod = bare(&format!("late-{number}"), "a");
        replica.receive(history.put(Kind::Pod, pod.clone()));
        replica.see(history.evict(pod));
    }
    let status = replica.after(0);
    assert_eq!((status.summary.lost, status.omitted_pods), (81, Some(30)));
    assert_eq!(status.pods[0].name, "debug");

    let (mut successor, _) = start(&[]);
    successor.receive(history.put(Kind::Node, node("a", true)));
    successor.records.all[0].began.after = 0;
    successor.records.absorb(
        Box::new(status.clone()),
        &successor.view,
        true,
        successor.now,
    );
    assert_eq!(successor.after(0).summary, status.summary);
}

#[test]
fn an_object_that_does_not_decode_is_a_gap_until_it_goes() {
    let (mut replica, mut history) = start(&[]);
    let mut junk = bare("junk", "a");
    junk["spec"]["priority"] = "hunter2".into();
    replica.receive(history.put(Kind::Pod, junk.clone()));
    let status = replica.see(history.put(Kind::Node, node("a", true)));
    assert_eq!(status.verdict, Verdict::Unknown);
    assert!(
        status.gaps[0].message.contains("shop/junk"),
        "{:?}",
        status.gaps
    );
    assert!(!json!(status).to_string().contains("hunter2"));
    assert_eq!(replica.see(history.delete(junk)).verdict, Verdict::Safe);
}
