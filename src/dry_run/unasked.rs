//! What the API server was not asked, or did not answer: gaps for a user who insists, and else one
//! line.

use std::collections::{BTreeMap, BTreeSet};

use super::Asking;
use super::requests::{Failure, Right};
use crate::api::Gap;
use crate::forecast::{Answer, NodeForecast};
use crate::wording::{at_most, some_of};

pub(crate) struct Unasked {
    asking: Asking,
    /// The kind of object that each gap is about, by its sentence.
    gaps: BTreeMap<String, &'static str>,
    denied: BTreeSet<Right>,
    /// For the other questions that are no gap, why not, by namespace.
    failed: BTreeMap<String, String>,
}

impl Unasked {
    pub(super) fn new(asking: Asking) -> Self {
        Self {
            asking,
            gaps: BTreeMap::new(),
            denied: BTreeSet::new(),
            failed: BTreeMap::new(),
        }
    }

    pub(super) fn add(
        &mut self,
        answer: &mut Answer,
        kind: &'static str,
        right: Right,
        why: Failure,
    ) {
        let request = format!(
            "{} {} in namespace {}",
            right.verb, right.resource, right.namespace
        );
        let sentence = match (self.asking, why) {
            (Asking::WherePossible, Failure::Denied) => {
                self.denied.insert(right);
                return;
            }
            (Asking::WherePossible, Failure::Status(_, why) | Failure::Other(why)) => {
                return self.pass_over(&right.namespace, &why);
            }
            (Asking::Insist, Failure::Denied) => {
                format!("The dry run needs the right to {request}.")
            }
            (Asking::Insist, Failure::Status(_, why) | Failure::Other(why)) => {
                let why = why.trim_end_matches('.');
                format!("The dry run could not {request}: {why}.")
            }
        };
        self.gaps.insert(sentence.clone(), kind);
        answer.unasked.push(sentence);
    }

    /// For a question that is no gap, even to a user who insists.
    pub(super) fn pass_over(&mut self, namespace: &str, why: &str) {
        let why = Vec::from_iter(why.trim_end_matches('.').split_whitespace()).join(" ");
        self.failed.entry(namespace.to_owned()).or_insert(why);
    }

    /// States each unanswered question as a gap, on the nodes whose pods it concerns.
    pub(crate) fn add_gaps(&self, forecast: &mut NodeForecast) {
        let findings = forecast.pods.iter().flat_map(|pod| &pod.findings);
        let unasked: BTreeSet<_> = findings
            .filter_map(|finding| self.gaps.get_key_value(&finding.message))
            .collect();
        let gaps = unasked.into_iter().map(|(message, &kind)| Gap {
            kind: kind.to_owned(),
            message: message.clone(),
            effect: match kind {
                "ConfigMap" | "Secret" => "A replacement may need one that is gone.",
                _ => "A policy may refuse or change a replacement.",
            }
            .to_owned(),
            affects_verdict: true,
        });
        forecast.gaps.extend(gaps);
    }

    /// All that is no gap.
    pub(crate) fn in_one_line(&self) -> Option<String> {
        let mut parts = Vec::new();
        if !self.denied.is_empty() {
            let denied = || self.denied.iter();
            let rights =
                BTreeSet::from_iter(denied().map(|it| format!("{} {}", it.verb, it.resource)));
            let namespaces = BTreeSet::from_iter(denied().map(|it| &it.namespace));
            let questions = BTreeSet::from_iter(denied().map(|it| match it.verb {
                "get" => "their ConfigMaps and Secrets exist",
                _ => "webhooks admit them",
            }));
            parts.push(format!(
                "Not asked of the replacements in {}: whether {}. That needs the right to {}.",
                some_of(namespaces),
                some_of(questions),
                at_most(4, rights)
            ));
        }
        if let Some((namespace, why)) = self.failed.first_key_value() {
            let place = match self.failed.len() {
                1 => ":".to_owned(),
                _ => format!(". In {namespace},"),
            };
            let namespaces = some_of(self.failed.keys());
            parts.push(format!(
                "Not asked of some replacements in {namespaces}{place} {why}."
            ));
        }
        (!parts.is_empty()).then(|| parts.join(" "))
    }
}
