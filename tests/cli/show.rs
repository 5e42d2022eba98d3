//! `show` of saved reports that are out of date, or have ended.

use serde_json::{Value, json};

use crate::Folder;

fn report(text: &str) -> Value {
    serde_saphyr::from_str(text).unwrap()
}

/// A harmless drain whose gates are open.
fn settled() -> Value {
    let mut report = report(include_str!("report.yaml"));
    let status = &mut report["status"];
    status["pods"].as_array_mut().unwrap().drain(..2);
    status["verdict"] = "Safe".into();
    for condition in status["conditions"].as_array_mut().unwrap() {
        condition["status"] = "True".into();
    }
    report
}

fn show(report: &Value, flags: &str) -> String {
    let words = format!("show worker-1 -f - {flags}");
    let shown = Folder::new().pipe(report.to_string(), words.trim_end());
    assert_eq!(shown.code, 0, "{shown:?}");
    shown.stdout
}

#[test]
fn a_report_that_is_behind_or_of_an_earlier_spec_opens_no_gate() {
    assert!(show(&settled(), "").contains("Safe to power off"));
    let (mut behind, mut edited) = (settled(), settled());
    behind["status"]["conditions"][0]["status"] = "False".into();
    behind["status"]["conditions"][0]["reason"] = "Behind".into();
    edited["metadata"]["generation"] = 2.into();
    for (report, why) in [(behind, "out of date (Behind)"), (edited, "earlier spec")] {
        for format in ["text", "wide", "markdown", "html"] {
            let shown = show(&report, &format!("-o {format}"));
            assert!(
                shown.contains("Out of date.") && shown.contains(why),
                "{shown}"
            );
            assert!(!shown.contains("Safe to power off") && !shown.contains("No harm"));
        }
        let answer: Value = serde_json::from_str(&show(&report, "-o json")).unwrap();
        assert_eq!(answer["verdict"], "Unknown");
        assert_eq!(answer["complete"], false);
        assert!(!answer["items"].to_string().contains(r#""status":"True""#));
    }
}

#[test]
fn an_ended_record_tells_what_happened_from_what_was_only_forecast() {
    let mut report = report(include_str!("report.yaml"));
    report["status"]["phase"] = "Ended".into();
    let stranded = &mut report["status"]["pods"][1];
    stranded["outcome"] = "Present".into();
    stranded["evictedAt"].take();
    for finding in stranded["findings"].as_array_mut().unwrap() {
        finding["remedy"] = "".into();
    }
    let shown = show(&report, "");
    let headline = "Ended. Lost 1 pod. 2 problems were only forecast.\n";
    assert!(shown.starts_with(headline), "{shown}");
    let stranded = shown.split_once("STRANDED").unwrap().1;
    assert!(stranded.contains("only forecast") && !stranded.contains("->"));
    let ticket = show(&report, "-o markdown --group-by namespace");
    assert!(!ticket.contains("Fix first") && !ticket.contains("Remedy: \n"));
}

#[test]
fn pods_that_left_in_other_ways_are_told_so() {
    let mut report = report(include_str!("report.yaml"));
    let status = &mut report["status"];
    let now = status["drain"]["lastProgressAt"].clone();
    status["phase"] = "Ended".into();
    status["drain"]["withoutCordon"] = true.into();
    status["drain"]["endedAt"] = now.clone();
    let pods = &mut status["pods"];
    pods[0]["node"] = "worker-4".into();
    pods[0]["preemptedBy"] = "shop/web-new".into();
    pods[2]["eviction"] = "Forced".into();
    pods[2]["findings"] = json!([{"reason": "ForcedOut", "message": "Forced.", "remedy": ""}]);
    pods[3]["evictedAt"] = now;

    let assert_has = |flags, phrases: &[&str]| {
        let shown = Vec::from_iter(show(&report, flags).split_whitespace()).join(" ");
        for phrase in phrases {
            assert!(shown.contains(phrase), "no {phrase:?} in {shown}");
        }
        assert!(!shown.contains("Cordoned") && !shown.contains("Uncordoned"));
    };
    let outcomes = [
        "Gone; preempted on worker-4 by shop/web-new",
        "forced through its budget",
        "evicted all the same",
    ];
    assert_has("", &outcomes);
    let steps = [
        "Began worker-1, which was never cordoned",
        "Evicted shop/db-0 and shop/logs-4snh5",
        "Forced shop/web-58bbc4b89b-45zwt, through its budget",
        "Preempted shop/price-import on worker-4, by shop/web-new",
        "Ended worker-1",
    ];
    assert_has("--timeline", &steps);
}
