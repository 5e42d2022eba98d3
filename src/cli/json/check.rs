//! The fields of `check`.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::api::{Finding, Verdict, Workload};
use crate::assess::{Comparison, When};
use crate::check::{self, Basis};
use crate::source::Location;

#[derive(Serialize)]
pub(crate) struct Check<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    cluster: Option<&'a str>,
    basis: Basis,
    drainers: &'a BTreeSet<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    baseline: Option<&'a Comparison>,
    /// Every one, worst first.
    pub(crate) workloads: Vec<CheckedWorkload<'a>>,
}

#[derive(Serialize)]
pub(crate) struct CheckedWorkload<'a> {
    pub(crate) verdict: Verdict,
    #[serde(flatten)]
    pub(crate) name: &'a Workload,
    #[serde(flatten)]
    pub(crate) facts: &'a check::CheckedWorkload,
    /// Worst first.
    pub(crate) findings: Vec<CheckedFinding<'a>>,
}

#[derive(Serialize)]
pub(crate) struct CheckedFinding<'a> {
    #[serde(flatten)]
    pub(crate) finding: Finding,
    /// What this finding alone makes of a drain.
    verdict: Verdict,
    /// The real node whose drain shows it. `None` if any drain would.
    #[serde(skip_serializing_if = "Option::is_none")]
    node: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    location: Option<&'a Location>,
}

impl<'a> Check<'a> {
    pub(crate) fn new(cluster: Option<&'a str>, check: &'a check::Check) -> Self {
        let harms = check
            .evidence
            .harms
            .iter()
            .filter(|harm| harm.when == When::Now || harm.finding.reason.is_outage());
        let harms = harms.flat_map(|harm| {
            // A drainer that forces a pod out does so because of its budget.
            let causes = harm.details.iter().filter(|it| it.reason.blocks());
            [&harm.finding].into_iter().chain(causes).map(|finding| {
                (
                    &harm.subject.workload,
                    finding,
                    harm.verdict(),
                    harm.node.as_str(),
                )
            })
        });
        let notes = check
            .assessment
            .notes
            .iter()
            .filter(|note| note.is_listed());
        let notes = notes.map(|note| (&note.workload, &note.finding, Verdict::Safe, ""));
        let mut found: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (workload, finding, verdict, node) in harms.chain(notes) {
            found
                .entry(workload)
                .or_default()
                .push((finding, verdict, node));
        }
        let workload = |(name, facts): (&'a Workload, &'a check::CheckedWorkload)| {
            let mut found = found.remove(name).unwrap_or_default();
            // The same cause is said once, of the drain in which it is worst.
            found.sort_by_key(|&(finding, verdict, _)| (finding.reason, Reverse(verdict)));
            found.dedup_by_key(|(finding, ..)| finding.reason);
            found.sort_by_key(|&(_, verdict, _)| Reverse(verdict));
            let findings = Vec::from_iter(found.into_iter().map(|(finding, verdict, node)| {
                let mut finding = finding.clone();
                check.assessment.advise(name, &mut finding);
                CheckedFinding {
                    verdict,
                    node: Some(node).filter(|node| !node.is_empty()),
                    location: facts.location_of(finding.reason),
                    finding,
                }
            }));
            let verdict = findings
                .first()
                .map_or(Verdict::Safe, |worst| worst.verdict);
            CheckedWorkload {
                verdict,
                name,
                facts,
                findings,
            }
        };
        let mut workloads = Vec::from_iter(check.workloads.iter().map(workload));
        workloads.sort_by_key(|workload| (Reverse(workload.verdict), workload.facts.disposable));
        Self {
            cluster,
            basis: check.basis,
            drainers: &check.drainers,
            baseline: check.baseline.as_ref(),
            workloads,
        }
    }
}
