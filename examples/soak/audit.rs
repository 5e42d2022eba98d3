//! Holds the reports against what really happened.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::StreamExt;
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::runtime::watcher::{self, Event};
use kube::{Api, Client, Config};
use serde_json::{Value, json};

use crate::drain::Drain;
use crate::harness::api::condition;
use crate::harness::plane::Plane;
use crate::harness::reports::{gaps, phase, rows};
use crate::harness::shortcuts::REPORTS;
use crate::harness::wait::eventually;
use drainsight::api::DrainReport;

/// Every version of every report, however briefly it stood.
pub(crate) struct Claims(Arc<Mutex<Vec<Value>>>);

impl Claims {
    pub(crate) fn watch(plane: &Plane) -> Self {
        let file = Kubeconfig::read_from(plane.kubeconfig()).expect("a kubeconfig");
        let claims = Arc::<Mutex<Vec<Value>>>::default();
        let seen = claims.clone();
        let watch = async move {
            let config = Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await;
            let mut config = config.expect("a usable kubeconfig");
            config.proxy_url = None;
            let api = Api::<DrainReport>::all(Client::try_from(config).expect("a client"));
            let mut events = watcher::watcher(api, watcher::Config::default()).boxed();
            while let Some(event) = events.next().await {
                match event {
                    Ok(Event::Apply(report) | Event::InitApply(report)) => {
                        seen.lock().unwrap().push(json!(report))
                    }
                    Ok(_) => {}
                    Err(_) => tokio::time::sleep(Duration::from_millis(200)).await,
                }
            }
        };
        std::thread::spawn(|| {
            let runtime = tokio::runtime::Builder::new_current_thread()
                .enable_all()
                .build();
            runtime.expect("a runtime").block_on(watch);
        });
        Self(claims)
    }
}

/// The version at which a report's node was cordoned, or 0.
pub(crate) fn drain_version(report: &Value) -> u64 {
    let text = report["status"]["drain"]["nodeResourceVersion"].as_str();
    text.and_then(|text| text.parse().ok()).unwrap_or_default()
}

fn is_of(report: &Value, drain: &Drain) -> bool {
    report["status"]["drain"]["node"] == drain.node
        && drain.versions.contains(&drain_version(report))
}

fn row<'a>(report: &'a Value, uid: &Value) -> Option<&'a Value> {
    rows(report).iter().find(|row| row["uid"] == *uid)
}

/// Prints the figures, and each report that is at fault.
pub(crate) fn passes(plane: &Plane, drains: &[Drain], claims: &Claims) -> bool {
    let stored = eventually("every record to end", || {
        let stored = plane.api().list(REPORTS);
        let is_open = |report: &&Value| {
            phase(report) != "Ended" && drains.iter().any(|drain| is_of(report, drain))
        };
        let open = stored.iter().find(is_open).cloned();
        open.map_or(Ok(stored), Err)
    });
    let claims = claims.0.lock().unwrap();
    let [
        mut recorded,
        mut foretold,
        mut in_gap,
        mut with_gap,
        mut safe_claims,
        mut false_alarms,
    ] = [0; 6];
    let mut failures = [
        ("drains with no record, or with two", 0),
        ("evicted pods missed without a stated gap", 0),
        ("written rows that were lost", 0),
        ("false Safe verdicts", 0),
        (
            "records with another drain's pod and no gap to explain it",
            0,
        ),
    ];
    let mut fail = |index: usize, report: &Value| {
        failures[index].1 += 1;
        eprintln!("One of the {}: {report}", failures[index].0);
    };
    for drain in drains {
        let records: Vec<_> = stored
            .iter()
            .filter(|report| is_of(report, drain))
            .collect();
        let [record] = records[..] else {
            fail(0, &json!({"converged": drain.report, "stored": records}));
            continue;
        };
        let history = gaps(record, "History");
        with_gap += usize::from(!history.is_empty());
        for pod in &drain.evicted {
            match row(record, &pod.uid).filter(|row| row["evictedAt"].is_string()) {
                Some(row) => {
                    recorded += 1;
                    foretold += usize::from(row["fate"] == pod.fate);
                    if row["fate"] != pod.fate {
                        eprintln!("Its fate was {}: {row}", pod.fate);
                    }
                }
                None if history.iter().any(|gap| gap["affectsVerdict"] == true) => in_gap += 1,
                None => fail(1, &json!({"missing": pod.uid, "record": record})),
            }
        }
        let verdict = &record["status"]["verdict"];
        if drain.was_safe && verdict != "Safe" && verdict != "Unknown" {
            false_alarms += 1;
            eprintln!(
                "It was safe: {}",
                json!({"pods": drain.pods, "record": record})
            );
        }
        let versions = || claims.iter().filter(|claim| is_of(claim, drain));
        let is_misplaced = |row: &Value| {
            let is_anothers = !drain.has_evicted(row) && drains.iter().any(|d| d.has_evicted(row));
            is_anothers && row["fate"] != "Leaving"
        };
        // A relist cannot date a departure.
        let explains = |gap: &&Value| {
            gap["affectsVerdict"] == true || gap["message"].to_string().contains("listed again")
        };
        if rows(record).iter().any(is_misplaced) && !history.iter().any(explains) {
            fail(4, record);
        }
        // A record that sees its uncordon late must give up the pods that came after it.
        let was_there = |row: &Value| drain.has_evicted(row) || row["fate"] == "Stays";
        let is_kept =
            |written: &Value| !was_there(written) || row(record, &written["uid"]).is_some();
        if let Some(claim) = versions().find(|claim| !rows(claim).iter().all(is_kept)) {
            fail(2, &json!({"written": claim, "record": record}));
        }
        for claim in versions().filter(|claim| claim["status"]["verdict"] == "Safe") {
            safe_claims += 1;
            if !drain.was_safe || condition(claim, "Current") != Some("True") {
                fail(
                    3,
                    &json!({"pods": drain.pods, "claim": claim, "record": record}),
                );
            }
        }
    }
    let figures = [
        ("drains", drains.len()),
        (
            "drains that were safe",
            drains.iter().filter(|drain| drain.was_safe).count(),
        ),
        ("of those, on record as worse than Unknown", false_alarms),
        ("records that state a gap", with_gap),
        (
            "evicted pods",
            drains.iter().map(|drain| drain.evicted.len()).sum(),
        ),
        ("evicted pods on record", recorded),
        ("of those, with their fate forecast rightly", foretold),
        ("evicted pods within a stated gap", in_gap),
        ("versions of reports seen", claims.len()),
        ("of those, with the verdict Safe", safe_claims),
    ];
    for (what, count) in figures.iter().chain(&failures) {
        println!("{count:5}  {what}");
    }
    failures.iter().all(|(_, count)| *count == 0)
}
