//! Holds the reports against what really happened.

use harness::api::condition;
use harness::plane::Plane;
use harness::reports::{gaps, phase, rows};
use harness::shortcuts::REPORTS;
use harness::wait::eventually;
use serde_json::{Value, json};

use crate::drain::{Ending, version};
use crate::gates::{GATES, Lives};
use crate::truth::Drain;
use crate::twists::Twist;
use crate::{previews, restore};

/// The version at which a report's node was cordoned, or 0.
pub(crate) fn drain_version(report: &Value) -> u64 {
    let text = report["status"]["drain"]["nodeResourceVersion"].as_str();
    text.and_then(|text| text.parse().ok()).unwrap_or_default()
}

pub(crate) fn is_of(report: &Value, drain: &Drain) -> bool {
    report["status"]["drain"]["node"] == drain.node
        && drain.versions.contains(&drain_version(report))
}

/// Whether it records a taint that came and went, with no cordon and no eviction. A relist cannot
/// date a deletion, so with a gap it may have taken one from before for an eviction.
fn is_of_taint_alone(report: &Value) -> bool {
    let drain = &report["status"]["drain"];
    drain["taint"].is_string()
        && drain["cordonedAt"].is_null()
        && (rows(report).iter().all(|row| row["evictedAt"].is_null())
            || !gaps(report, "History").is_empty())
}

pub(crate) fn row<'a>(report: &'a Value, uid: &Value) -> Option<&'a Value> {
    rows(report).iter().find(|row| row["uid"] == *uid)
}

/// The drains and the versions of reports from a stretch in which no resourceVersion repeats.
pub(crate) struct Half {
    pub(crate) drains: Vec<Drain>,
    pub(crate) claims: Vec<Value>,
    pub(crate) pods: Lives,
}

/// Waits until the records of these drains have ended, and gives every stored report.
pub(crate) fn await_ended(plane: &Plane, drains: &[&Drain]) -> Vec<Value> {
    eventually("every record to end", || {
        let stored = plane.api().list(REPORTS);
        let is_open = |report: &&Value| {
            phase(report) != "Ended" && drains.iter().any(|drain| is_of(report, drain))
        };
        let open = stored.iter().find(is_open).cloned();
        open.map_or(Ok(stored), Err)
    })
}

/// Prints the figures, and each report that is at fault.
///
/// No drain spans the restore, and those after it begin at versions above the snapshot's. So a
/// node and the version of its cordon still name one drain.
pub(crate) fn passes(plane: &Plane, halves: &[Half]) -> bool {
    let drains: Vec<_> = halves.iter().flat_map(|half| &half.drains).collect();
    let claims: Vec<_> = halves.iter().flat_map(|half| &half.claims).collect();
    let stored = await_ended(plane, &drains);
    let [
        mut recorded,
        mut foretold,
        mut in_gap,
        mut only_counted,
        mut with_gap,
        mut safe_claims,
        mut false_alarms,
    ] = [0; 7];
    let mut failures = [
        ("drains with no record, or with two", 0),
        ("evicted pods missed without a stated gap", 0),
        ("written rows that were lost", 0),
        ("false Safe verdicts", 0),
        (
            "records with another drain's pod and no gap to explain it",
            0,
        ),
        ("false Safe versions of previews", 0),
        ("records that miss the deletion of their Node", 0),
        ("open records of a drain that the restore undid", 0),
        ("false gates", 0),
        ("flapping taints that left more than one record", 0),
    ];
    let mut fail = |index: usize, report: &Value| {
        failures[index].1 += 1;
        eprintln!("One of the {}: {report}", failures[index].0);
    };
    for drain in &drains {
        let (of_flaps, records): (Vec<_>, Vec<_>) = stored
            .iter()
            .filter(|report| is_of(report, drain))
            .partition(|report| is_of_taint_alone(report));
        // One that may hold an eviction is kept, and so the next flap starts another.
        let is_false_start = |it: &&&Value| it["status"]["drain"]["firstEvictionAt"].is_null();
        if of_flaps.iter().filter(is_false_start).count() > 1 {
            fail(9, &json!(of_flaps));
        }
        let [record] = records[..] else {
            fail(0, &json!({"converged": drain.report, "stored": records}));
            continue;
        };
        let history = gaps(record, "History");
        with_gap += usize::from(!history.is_empty());
        // Of the pods that come after the cordon, a record keeps rows for 50 and counts the rest.
        let mut omitted = record["status"]["omittedPods"].as_u64().unwrap_or_default();
        for pod in &drain.evicted {
            match row(record, &pod.uid).filter(|row| row["evictedAt"].is_string()) {
                Some(row) => {
                    recorded += 1;
                    foretold += usize::from(row["fate"] == pod.fate);
                    if row["fate"] != pod.fate {
                        eprintln!("Its fate was {}: {row}", pod.fate);
                    }
                }
                None if omitted > 0 && !drain.uids.contains(&pod.uid) => {
                    omitted -= 1;
                    only_counted += 1;
                }
                None if history.iter().any(|gap| gap["affectsVerdict"] == true) => in_gap += 1,
                None => fail(
                    1,
                    &json!({"missing": [pod.name, pod.uid], "record": record}),
                ),
            }
        }
        let verdict = &record["status"]["verdict"];
        if drain.ending != Ending::Uncordon && record["status"]["drain"]["nodeDeleted"] != true {
            fail(6, record);
        }
        if !drain.ended_safely && verdict == "Safe" {
            fail(3, &json!({"pods": drain.pods, "record": record}));
        }
        if drain.ended_safely && verdict != "Safe" && verdict != "Unknown" {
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
        let is_only_counted = |row: &Value| {
            record["status"]["omittedPods"].is_u64() && !drain.uids.contains(&row["uid"])
        };
        let is_kept = |written: &Value| {
            !was_there(written)
                || row(record, &written["uid"]).is_some()
                || is_only_counted(written)
        };
        let is_of_flaps = |claim: &Value| {
            is_of_taint_alone(claim) && drain_version(claim) != drain_version(record)
        };
        let has_lost_row = |claim: &Value| !is_of_flaps(claim) && !rows(claim).iter().all(is_kept);
        if let Some(claim) = versions().find(|claim| has_lost_row(claim)) {
            fail(2, &json!({"written": claim, "record": record}));
        }
        // Flaps that have ended with nothing evicted say nothing of the drain that follows.
        let is_about_drain = |claim: &Value| !is_of_flaps(claim) || phase(claim) != "Ended";
        let is_safe = |claim: &Value| claim["status"]["verdict"] == "Safe";
        for claim in versions().filter(|claim| is_about_drain(claim) && is_safe(claim)) {
            safe_claims += 1;
            if !drain.was_safe || condition(claim, "Current") != Some("True") {
                fail(
                    3,
                    &json!({"pods": drain.pods, "claim": claim, "record": record}),
                );
            }
        }
    }
    let mut of_previews = previews::Tally::default();
    let mut open_gates = 0;
    for Half {
        drains,
        claims,
        pods,
    } in halves
    {
        for drain in drains {
            let is_during = |it: &&Value| is_of(it, drain) && version(it) < drain.versions.end;
            for claim in claims.iter().filter(is_during) {
                for gate in GATES {
                    if condition(claim, gate) != Some("True") {
                        continue;
                    }
                    open_gates += 1;
                    if let Some(why) = pods.objection(gate, claim, drain) {
                        fail(8, &json!({"gate": gate, "why": why, "claim": claim}));
                    }
                }
            }
            for claim in of_previews.false_safes(drain, claims) {
                fail(5, &json!({"pods": drain.pods, "claim": claim}));
            }
        }
    }
    for report in stored
        .iter()
        .filter(|report| restore::is_open_though_undone(report))
    {
        fail(7, report);
    }
    let ended_by = |endings: &[Ending]| {
        drains
            .iter()
            .filter(|drain| endings.contains(&drain.ending))
            .count()
    };
    let twisted = |twist| drains.iter().filter(move |it| it.twist == Some(twist));
    let victims = twisted(Twist::Preempts).flat_map(|drain| &drain.evicted);
    let victims = victims.filter(|pod| pod.name.to_string().contains("victim"));
    let figures = [
        ("drains", drains.len()),
        (
            "drains that were safe",
            drains.iter().filter(|drain| drain.ended_safely).count(),
        ),
        ("of those, on record as worse than Unknown", false_alarms),
        (
            "Nodes deleted while cordoned",
            ended_by(&[Ending::DeletedCordoned]),
        ),
        (
            "Nodes deleted in mid-drain",
            ended_by(&[Ending::DeletedMidDrain]),
        ),
        (
            "Nodes replaced at once by one of the same name",
            ended_by(&[Ending::Replaced]),
        ),
        ("bare pods preempted on another node", victims.count()),
        (
            "drains forced through a budget",
            twisted(Twist::Forces).count(),
        ),
        (
            "drains after a flapping taint",
            twisted(Twist::Flaps).count(),
        ),
        ("records that state a gap", with_gap),
        (
            "evicted pods",
            drains.iter().map(|drain| drain.evicted.len()).sum(),
        ),
        ("evicted pods on record", recorded),
        ("of those, with their fate forecast rightly", foretold),
        ("evicted pods within a stated gap", in_gap),
        (
            "evicted latecomers that a record counts without a row",
            only_counted,
        ),
        ("versions of reports seen", claims.len()),
        ("of those, records with the verdict Safe", safe_claims),
        ("open gates in those versions", open_gates),
        (
            "versions of previews during drains that were not safe",
            of_previews.judged,
        ),
        (
            "of those, Safe from before the operator knew of the drain",
            of_previews.excused,
        ),
    ];
    for (what, count) in figures.iter().chain(&failures) {
        println!("{count:5}  {what}");
    }
    failures.iter().all(|(_, count)| *count == 0)
}
