//! What makes a rule invalid, beyond its syntax.

use super::format::{Case, Conditions, OpensBudget, Rule};
use super::requirements::{self, MENTIONS};
use crate::cluster::{CustomKind, Requirement, Selector, mentions::Topic};

impl Rule {
    pub(super) fn title(&self) -> &str {
        match (self.owner(), &self.webhook) {
            (Some((_, kind)), _) => kind,
            (None, Some(_)) => "webhook",
            (None, None) if self.pods.is_some() => "pods",
            (None, None) => "budgets",
        }
    }

    pub(super) fn problem(&self, earlier: &[Self]) -> Option<&'static str> {
        let (group, kind) = self.owner().unwrap_or(("", "Pod"));
        let is_plain = self.otherwise.opens_budget == Some(OpensBudget::Never)
            && self.otherwise.after_eviction.is_none()
            && self.otherwise.restarts_group.is_none();
        let is_silent =
            (is_plain || self.otherwise.says_nothing()) && !(self.writes_budget || self.runs_drain);
        let is_of_budget = |each: &Requirement| {
            is_well_formed(each) && requirements::is_label_or_annotation(&each.key)
        };
        if kind.is_empty() || !kind.chars().all(|c| c.is_ascii_alphanumeric()) {
            Some("kind must be spelled as in an owner reference, such as StrimziPodSet")
        } else if group.contains('/') {
            Some("group must not have a version: write example.com, not example.com/v1")
        } else if matches!(group, "apps" | "batch") {
            Some("Kubernetes' own workloads are modelled in full, and take no rule")
        } else if self.cases.is_empty() && is_silent {
            Some("it says nothing: set afterEviction or opensBudget")
        } else if earlier.iter().any(|rule| rule.replaces(self)) {
            Some(
                "an earlier rule has the same group and kind, or the same pods, budgets or webhook",
            )
        } else if (self.pods.as_ref()).is_some_and(|pods| !is_usable(&pods.selector)) {
            Some(BAD_SELECTOR)
        } else if !self.budgets.iter().all(is_of_budget) {
            Some("budgets takes requirements on labels.KEY or annotations.KEY")
        } else if self.webhook.as_ref().is_some_and(|it| it.name.is_empty()) {
            Some("a webhook needs a name")
        } else if self.webhook.is_some() && self.otherwise.intercepts_eviction.is_none() {
            Some("a webhook's rule needs interceptsEviction, for where no case holds")
        } else if !self.topics.iter().all(is_searchable) {
            Some("a topic needs a name, a selector, and words that are not empty")
        } else {
            let of_cases = || self.cases.iter().find_map(|case| self.case_problem(case));
            self.reads.iter().find_map(read_problem).or_else(of_cases)
        }
    }

    fn case_problem(&self, case: &Case) -> Option<&'static str> {
        let when = &case.when;
        let mentions = when.of_pods().filter(|each| each.key == MENTIONS);
        let is_topic = |name| self.topics.iter().any(|topic| topic.name == name);
        if case.says_nothing() {
            Some("a case says nothing: set afterEviction or opensBudget")
        } else if *when == Conditions::default() {
            Some("a case has no condition under when")
        } else if when.pod_labels.as_ref().is_some_and(|s| !is_usable(s)) {
            Some(BAD_SELECTOR)
        } else if ((!when.owner.is_empty() || when.first.is_some())
            && self.read_of_owner().is_none())
            || (when.objects.iter()).any(|each| self.read_of(&each.kind).is_none())
        {
            Some("a case looks at a kind that is not listed under reads")
        } else if !when.requirements().all(requirements::is_well_formed) {
            Some(
                "a field needs a key, and In or NotIn with values, Gt or Lt with one number, or \
                 Exists, DoesNotExist or NotNow",
            )
        } else if !mentions
            .flat_map(|each| each.values.iter().cloned())
            .all(is_topic)
        {
            Some("mentions takes the names of the rule's topics")
        } else if !when.webhook_pods.is_empty() && self.webhook.is_none() {
            Some("webhookPods is only for a webhook's rule")
        } else if !when.pod_keys().all(requirements::is_pod_key) {
            Some("a pod has no such key: write labels.KEY, annotations.KEY or one such as ready")
        } else {
            None
        }
    }
}

impl Case {
    fn says_nothing(&self) -> bool {
        self.after_eviction.is_none()
            && self.opens_budget.is_none()
            && self.intercepts_eviction.is_none()
            && self.restarts_group.is_none()
            && self.turns_ready.is_none()
    }
}

const BAD_SELECTOR: &str = "a selector needs matchLabels or well-formed matchExpressions";

/// A misspelt selector would be an empty one, and match every pod.
fn is_usable(selector: &Selector) -> bool {
    !selector.is_empty() && selector.match_expressions.iter().all(is_well_formed)
}

fn is_searchable(topic: &Topic) -> bool {
    !topic.name.is_empty()
        && is_usable(&topic.selector)
        && !topic.words.is_empty()
        && topic.words.iter().all(|word| !word.is_empty())
}

fn is_well_formed(requirement: &Requirement) -> bool {
    let shape = (requirement.operator.as_str(), requirement.values.len());
    !requirement.key.is_empty()
        && matches!(
            shape,
            ("In" | "NotIn", 1..) | ("Exists" | "DoesNotExist", 0)
        )
}

fn read_problem(kind: &CustomKind) -> Option<&'static str> {
    // These go into a URL.
    let is_name = |name: &str| {
        name.starts_with(|c: char| c.is_ascii_alphanumeric())
            && (name.bytes()).all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'.'))
    };
    let (group, version) = kind.api_version.split_once('/').unwrap_or_default();
    if !(group.contains('.') && is_name(group) && is_name(version) && is_name(&kind.plural)) {
        Some("reads takes custom resources, such as apiVersion example.com/v1 and plural widgets")
    } else if !(kind.fields.iter()).all(|path| CustomKind::is_valid_path(path)) {
        Some("a field's path must look like spec.size or status.conditions[type=Ready].status")
    } else {
        None
    }
}
