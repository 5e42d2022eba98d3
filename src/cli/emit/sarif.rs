//! The answer of `check` as SARIF 2.1.0, with all that GitHub's "SARIF support for code scanning"
//! requires.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::repository::Repository;
use super::screen::printable;
use crate::api::{Finding, Gap, Reason, Topic, Verdict, Weight, Workload};
use crate::assess::{Note, Problem, level_of};
use crate::check::Check;
use crate::cluster::fnv;
use crate::wording::{capitalised, counted};

const SCHEMA: &str =
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";
/// Code scanning refuses a run that has more.
const MOST_RESULTS: usize = 25_000;

pub(crate) fn log(check: &Check, repository: &Repository) -> Value {
    let (assessment, run) = (&check.assessment, Run { check, repository });
    let (open, waived): (Vec<_>, Vec<_>) =
        (assessment.problems.iter()).partition(|problem| problem.counts_at_gate());
    let problems = Vec::from_iter(open.into_iter().chain(waived));
    let notes = assessment.notes.iter();
    let notes = Vec::from_iter(notes.filter(|it| it.finding.reason.topic() == Topic::Manifest));

    let mut reasons = BTreeSet::from_iter(problems.iter().map(|it| it.finding.reason));
    reasons.extend(notes.iter().map(|it| it.finding.reason));
    let of_problems = problems.iter().map(|problem| run.of_problem(problem));
    let results = of_problems.chain(notes.iter().map(|note| run.of_note(note)));
    let mut notifications = Vec::from_iter(assessment.gaps.iter().map(notification));
    if let more @ 1.. = (problems.len() + notes.len()).saturating_sub(MOST_RESULTS) {
        let more = counted(more, "lesser result");
        let text = format!("Code scanning takes {MOST_RESULTS} results, so this lacks {more}.");
        notifications.push(json!({"level": "warning", "message": message(&text)}));
    }
    json!({
        "$schema": SCHEMA,
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {
                "name": "Drainsight",
                "semanticVersion": env!("CARGO_PKG_VERSION"),
                "rules": Vec::from_iter(reasons.into_iter().map(rule)),
            }},
            "invocations": [{
                "executionSuccessful": assessment.is_complete(),
                "toolExecutionNotifications": notifications,
            }],
            "results": Vec::from_iter(results.take(MOST_RESULTS)),
            "properties": {
                "verdict": assessment.verdict(),
                "gateVerdict": assessment.gate_verdict(),
            },
        }],
    })
}

fn rule(reason: Reason) -> Value {
    let meaning = reason.meaning();
    let level = match meaning.weight {
        Weight::Causes(effect) | Weight::Harms(effect) => level(level_of(effect)),
        Weight::Risks(_) => level(Verdict::Unknown),
        Weight::Notable | Weight::Detail => level(Verdict::Safe),
    };
    json!({
        "id": reason,
        "name": reason,
        "shortDescription": message(meaning.summary),
        "fullDescription": message(&format!("{} {}", meaning.summary, meaning.advice)),
        "help": message(meaning.advice),
        "defaultConfiguration": {"level": level},
        "properties": {"tags": ["reliability", "kubernetes"]},
    })
}

fn level(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Lossy | Verdict::Blocked => "error",
        Verdict::Disruptive | Verdict::Unknown => "warning",
        Verdict::Safe => "note",
    }
}

struct Run<'a> {
    check: &'a Check,
    repository: &'a Repository,
}

impl Run<'_> {
    fn of_problem(&self, problem: &Problem) -> Value {
        let variant = format!("{} {}", problem.effect, problem.possible);
        let news = problem.news.as_deref();
        let mut result = self.result(&problem.workload, &problem.finding, &variant, news);
        result["properties"]["verdict"] = json!(problem.verdict());
        // Not every reader heeds a suppression or a baseline, so what is waived stays a note.
        if problem.counts_at_gate() {
            result["level"] = level(problem.verdict()).into();
        }
        if let Some(comparison) = &self.check.baseline {
            result["baselineState"] = baseline_state(comparison.is_new(problem));
        }
        if let Some(waiver) = problem.waiver.as_ref().filter(|_| problem.is_accepted()) {
            result["suppressions"] =
                json!([{"kind": "external", "status": "accepted", "justification": waiver.why}]);
        }
        result
    }

    fn of_note(&self, note: &Note) -> Value {
        let mut result = self.result(&note.workload, &note.finding, "", None);
        if self.check.baseline.is_some() {
            result["baselineState"] = baseline_state(!note.is_in_baseline);
        }
        result
    }

    /// A harmless result. `variant` tells it from others with the same workload and reason.
    fn result(
        &self,
        workload: &Workload,
        finding: &Finding,
        variant: &str,
        news: Option<&str>,
    ) -> Value {
        let location = self.check.workloads[workload].location_of(finding.reason);
        let place = self.repository.place_of(workload, location);
        let mut text = format!("{workload}: {} {}", finding.message, finding.remedy);
        text.extend(news.map(|news| format!(" {}.", capitalised(news))));
        let elsewhere = location.filter(|_| !place.is_own);
        text.extend(elsewhere.map(|location| format!(" It was read from {location}.")));
        let name = format!("{}/{}/{}", workload.namespace, workload.kind, workload.name);
        // A hash of the line would make one alert of all that point at the top of a template.
        let fingerprint = fnv(format!("{name} {} {variant}", finding.reason).bytes());
        let line = place.line;
        json!({
            "ruleId": finding.reason,
            "level": level(Verdict::Safe),
            "message": message(&text),
            "locations": [{
                "physicalLocation": {
                    "artifactLocation": {"uri": place.uri()},
                    "region": {"startLine": line, "startColumn": 1, "endLine": line, "endColumn": 2},
                },
                "logicalLocations": [{"fullyQualifiedName": name, "kind": "resource"}],
            }],
            "partialFingerprints": {"primaryLocationLineHash": format!("{fingerprint:016x}:1")},
            "properties": {"verdict": Verdict::Safe},
        })
    }
}

fn baseline_state(is_new: bool) -> Value {
    if is_new { "new" } else { "unchanged" }.into()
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
