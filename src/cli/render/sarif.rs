//! The answer of `check` as SARIF 2.1.0, which code scanning reads.

use std::collections::BTreeMap;
use std::path::{MAIN_SEPARATOR, Path};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::text::printable;
use crate::api::{Gap, Reason, Verdict};
use crate::check::{Check, CheckedFinding, CheckedWorkload};
use crate::source::files::STDIN_NAME;

const SCHEMA: &str =
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";
const NOT_IN_PATH: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'/')
    .remove(b'.')
    .remove(b'-')
    .remove(b'_');

pub(crate) fn log(check: &Check) -> Value {
    let findings = check.workloads.iter().flat_map(|workload| {
        let findings = workload.findings.iter();
        let said = findings.filter(|finding| !workload.says_better(finding));
        said.map(move |finding| (workload, finding))
    });
    let rules = findings.clone().map(|(_, it)| (it.reason, rule(it.reason)));
    let rules = Vec::from_iter(BTreeMap::from_iter(rules).into_values());
    let results = findings.map(|(workload, finding)| result(workload, finding));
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
                "executionSuccessful": true,
                "toolExecutionNotifications": Vec::from_iter(check.gaps.iter().map(notification)),
            }],
            "results": Vec::from_iter(results),
            "properties": {"verdict": check.verdict()},
        }],
    })
}

fn rule(reason: Reason) -> Value {
    // The manual's table is the one place that says what each reason means.
    let row = format!("| `{reason}` | ");
    let mut rows = include_str!("../../../docs/findings.md").lines();
    let meaning = rows.find_map(|line| line.strip_prefix(&row)?.strip_suffix(" |"));
    let meaning = meaning.map_or_else(|| reason.to_string(), |it| it.replace('`', ""));
    json!({"id": reason, "shortDescription": {"text": meaning}})
}

fn result(workload: &CheckedWorkload, finding: &CheckedFinding) -> Value {
    let level = match finding.verdict {
        Verdict::Blocked => "error",
        _ if workload.disposable => "note",
        Verdict::Lossy => "error",
        Verdict::Disruptive | Verdict::Unknown => "warning",
        Verdict::Safe => "note",
    };
    let name = format!("{}/{}/{}", workload.namespace, workload.kind, workload.name);
    let mut location =
        json!({"logicalLocations": [{"fullyQualifiedName": name, "kind": "resource"}]});
    if let Some(place) = &finding.location {
        location["physicalLocation"] = json!({
            "artifactLocation": {"uri": uri(&place.file)},
            "region": {"startLine": place.line},
        });
    }
    let (title, what, remedy) = (workload.title(), &finding.message, &finding.remedy);
    let mut result = json!({
        "ruleId": finding.reason,
        "level": level,
        "message": message(&format!("{title}: {what} {remedy}")),
        "locations": [location],
        "properties": {"verdict": finding.verdict},
    });
    if finding.is_accepted {
        // Not every reader heeds a suppression.
        result["level"] = "note".into();
        result["suppressions"] = json!([{"kind": "external", "status": "accepted"}]);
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
