//! The answer of `check` as SARIF 2.1.0, which code scanning reads.

use std::collections::BTreeSet;
use std::path::{MAIN_SEPARATOR, Path};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::screen::printable;
use crate::api::{Gap, Reason, Verdict};
use crate::assess::Problem;
use crate::check::Check;
use crate::source::files::STDIN_NAME;

const SCHEMA: &str =
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";
const NOT_IN_PATH: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'/')
    .remove(b'.')
    .remove(b'-')
    .remove(b'_');

pub(crate) fn log(check: &Check) -> Value {
    let assessment = &check.assessment;
    let reasons = BTreeSet::from_iter(assessment.problems.iter().map(|it| it.finding.reason));
    let rules = Vec::from_iter(reasons.into_iter().map(rule));
    let results = assessment
        .problems
        .iter()
        .map(|problem| result(check, problem));
    json!({
        "$schema": SCHEMA,
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {
                "name": "Drainsight",
                "semanticVersion": env!("CARGO_PKG_VERSION"),
                "rules": rules,
            }},
            "invocations": [{
                "executionSuccessful": assessment.is_complete(),
                "toolExecutionNotifications": Vec::from_iter(assessment.gaps.iter().map(notification)),
            }],
            "results": Vec::from_iter(results),
            "properties": {"verdict": assessment.verdict()},
        }],
    })
}

fn rule(reason: Reason) -> Value {
    let meaning = reason.meaning();
    json!({
        "id": reason,
        "shortDescription": message(meaning.summary),
        "help": message(meaning.advice),
    })
}

fn result(check: &Check, problem: &Problem) -> Value {
    let (workload, finding) = (&problem.workload, &problem.finding);
    // Not every reader heeds a suppression, so what is waived is only a note.
    let level = match problem.verdict() {
        _ if !problem.counts_at_gate() => "note",
        Verdict::Lossy | Verdict::Blocked => "error",
        Verdict::Disruptive | Verdict::Unknown | Verdict::Safe => "warning",
    };
    let name = format!("{}/{}/{}", workload.namespace, workload.kind, workload.name);
    let mut location =
        json!({"logicalLocations": [{"fullyQualifiedName": name, "kind": "resource"}]});
    if let Some(place) = check.workloads[workload].location_of(finding.reason) {
        location["physicalLocation"] = json!({
            "artifactLocation": {"uri": uri(&place.file)},
            "region": {"startLine": place.line},
        });
    }
    let (what, remedy) = (&finding.message, &finding.remedy);
    let mut result = json!({
        "ruleId": finding.reason,
        "level": level,
        "message": message(&format!("{workload}: {what} {remedy}")),
        "locations": [location],
        "properties": {"verdict": problem.verdict()},
    });
    if let Some(waiver) = problem.waiver.as_ref().filter(|_| problem.is_accepted()) {
        result["suppressions"] =
            json!([{"kind": "external", "status": "accepted", "justification": waiver.why}]);
    }
    result
}

fn notification(gap: &Gap) -> Value {
    json!({
        "level": if gap.affects_verdict { "warning" } else { "note" },
        "message": message(&format!("{} {}", gap.message, gap.effect)),
    })
}

/// Brackets would make a link, and braces a placeholder.
fn message(text: &str) -> Value {
    let text = printable(text).replace('\\', "\\\\");
    let text = text.replace('[', "\\[").replace(']', "\\]");
    json!({"text": text.replace('{', "{{").replace('}', "}}")})
}

/// Relative to the working directory where it can be, as code scanning wants it.
fn uri(file: &str) -> String {
    if file == STDIN_NAME {
        return "stdin".to_owned();
    }
    let (path, here) = (Path::new(file), std::env::current_dir().unwrap_or_default());
    let path = (path.strip_prefix(".").or(path.strip_prefix(here))).unwrap_or(path);
    let text = path.to_string_lossy().replace(MAIN_SEPARATOR, "/");
    let encoded = utf8_percent_encode(text.trim_start_matches('/'), NOT_IN_PATH);
    match path.is_absolute() {
        true => format!("file:///{encoded}"),
        false => encoded.to_string(),
    }
}
