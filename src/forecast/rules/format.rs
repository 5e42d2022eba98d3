//! A rules file, and what makes one invalid. `docs/rules.md` describes it for users.

use serde::Deserialize;
use serde_saphyr::UserMessageFormatter;

use crate::api::Confidence;
use crate::cluster::{CustomKind, Pod, Requirement, Selector, Text};
use crate::forecast::drainer;

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct RuleFile {
    #[serde(default)]
    rules: Option<Vec<Rule>>,
    #[serde(default)]
    drainers: Option<Vec<drainer::Entry>>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "RuleFields")]
pub(in crate::forecast) struct Rule {
    /// Its group and kind.
    owner: Option<(String, String)>,
    pods: Option<PodMatch>,
    pub(super) reads: Vec<CustomKind>,
    pub(super) cases: Vec<Case>,
    /// What holds where no case says otherwise.
    pub(super) otherwise: Case,
    pub(in crate::forecast) peers: Peers,
    pub(in crate::forecast) confidence: Option<Confidence>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct RuleFields {
    group: Option<String>,
    kind: Option<String>,
    pods: Option<PodMatch>,
    #[serde(default)]
    reads: Vec<CustomKind>,
    #[serde(default)]
    cases: Vec<Case>,
    after_eviction: Option<OwnerResponse>,
    opens_budget: Option<OpensBudget>,
    restarts_group: Option<bool>,
    #[serde(default)]
    peers: Peers,
    confidence: Option<Confidence>,
    note: Option<String>,
    remedy: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
struct PodMatch {
    /// Empty means any.
    #[serde(default)]
    namespaces: Vec<Text>,
    selector: Selector,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(in crate::forecast) struct Case {
    pub(super) when: Conditions,
    pub(in crate::forecast) after_eviction: Option<OwnerResponse>,
    pub(in crate::forecast) opens_budget: Option<OpensBudget>,
    pub(in crate::forecast) intercepts_eviction: Option<Interception>,
    pub(in crate::forecast) restarts_group: Option<bool>,
    /// The operator opens the budget although something goes down.
    #[serde(default)]
    pub(in crate::forecast) outage: bool,
    pub(super) note: Option<String>,
    pub(super) remedy: Option<String>,
}

/// All that are set must hold.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub(super) struct Conditions {
    pub(super) pod_labels: Option<Selector>,
    pub(super) owner: Vec<Requirement>,
    pub(super) objects: Vec<ObjectMatch>,
    pub(super) unready_sibling: bool,
    /// Part of the name of the webhook, its configuration or its Service.
    pub(super) no_ready_eviction_webhook: Option<String>,
}

/// Holds if some object in the pod's namespace, or at cluster scope, matches.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct ObjectMatch {
    pub(super) kind: Text,
    pub(super) name: Option<Text>,
    #[serde(default)]
    pub(super) fields: Vec<Requirement>,
    pub(super) last_copy: Option<LastCopy>,
}

/// The object is on the pod's node, and no healthy copy of the same thing is on a node that stays.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct LastCopy {
    pub(super) of: Text,
    pub(super) node: Text,
    #[serde(default)]
    pub(super) healthy: Vec<Requirement>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub(in crate::forecast) enum OwnerResponse {
    /// A like pod is made once the old one is gone.
    Recreated,
    /// The same, and the running work starts over.
    Restarted,
    /// A like pod takes over before the old one stops.
    Migrated,
    /// A like pod is made on the same node.
    Returns,
    /// The pod serves only its own node, and is not missed while that node is out.
    Stays,
    Lost,
    /// It is up to a program that no rule describes.
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub(in crate::forecast) enum OpensBudget {
    /// The budget is an ordinary one.
    Never,
    Always,
    /// Only when another Ready pod of the same owner can take over.
    WithReadyPeer,
    /// Once one pod has gone, the rest of its node may follow. A shut budget stays shut.
    AfterFirstEviction,
    /// The operator shuts it for reasons of its own, which a drain does not change.
    NotForDrain,
}

/// What the operator's webhook does with a request to evict the pod.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub(in crate::forecast) enum Interception {
    UntilMoved,
    ForGood,
}

/// Which pods are replicas of each other.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
pub(in crate::forecast) enum Peers {
    #[default]
    SameOwner,
    SameLabels,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum RulesError {
    #[error("{0}")]
    Syntax(String),
    #[error("rule {position} ({kind}): {problem}")]
    Invalid {
        position: usize,
        kind: String,
        problem: &'static str,
    },
    #[error("drainer {name:?}: {problem}")]
    Drainer { name: String, problem: String },
}

pub(super) fn parse(yaml: &str) -> Result<(Vec<Rule>, Vec<drainer::Entry>), RulesError> {
    let file: Option<RuleFile> = serde_saphyr::from_str(yaml)
        .map_err(|error| (error.without_snippet()).render_with_formatter(&UserMessageFormatter))
        .map_err(RulesError::Syntax)?;
    let file = file.unwrap_or_default();
    let rules = file.rules.unwrap_or_default();
    for (index, rule) in rules.iter().enumerate() {
        if let Some(problem) = rule.problem(&rules[..index]) {
            return Err(RulesError::Invalid {
                position: index + 1,
                kind: rule.owner().map_or("pods", |(_, kind)| kind).to_owned(),
                problem,
            });
        }
    }
    Ok((rules, file.drainers.unwrap_or_default()))
}

impl TryFrom<RuleFields> for Rule {
    type Error = &'static str;

    fn try_from(mut fields: RuleFields) -> Result<Self, Self::Error> {
        let owner = match (fields.group, fields.kind) {
            (Some(group), Some(kind)) => Some((group, kind)),
            (None, None) if fields.pods.is_some() => None,
            _ => return Err("a rule needs both group and kind, or pods"),
        };
        for kind in &mut fields.reads {
            let is_owner =
                (owner.as_ref()).is_some_and(|o| o.0 == kind.group() && o.1 == kind.kind);
            for when in fields.cases.iter().map(|case| &case.when) {
                let of_owner = when.owner.iter().filter(|_| is_owner).map(|r| &r.key);
                let objects = when.objects.iter().filter(|each| each.kind == kind.kind);
                let paths = of_owner.chain(objects.flat_map(ObjectMatch::paths));
                kind.fields.extend(paths.cloned());
            }
        }
        Ok(Self {
            owner,
            pods: fields.pods,
            reads: fields.reads,
            cases: fields.cases,
            otherwise: Case {
                after_eviction: fields.after_eviction,
                opens_budget: fields.opens_budget,
                restarts_group: fields.restarts_group,
                note: fields.note,
                remedy: fields.remedy,
                ..Case::default()
            },
            peers: fields.peers,
            confidence: fields.confidence,
        })
    }
}

impl ObjectMatch {
    fn requirements(&self) -> impl Iterator<Item = &Requirement> {
        let of_copies = self.last_copy.iter().flat_map(|copy| &copy.healthy);
        self.fields.iter().chain(of_copies)
    }

    fn paths(&self) -> impl Iterator<Item = &Text> {
        let of_copies = self.last_copy.iter().flat_map(|c| [&c.of, &c.node]);
        self.requirements().map(|each| &each.key).chain(of_copies)
    }
}

impl Rule {
    pub(super) fn owner(&self) -> Option<(&str, &str)> {
        (self.owner.as_ref()).map(|(group, kind)| (group.as_str(), kind.as_str()))
    }

    pub(super) fn picks(&self, pod: &Pod) -> bool {
        self.pods.as_ref().is_some_and(|pods| {
            (pods.namespaces.is_empty() || pods.namespaces.contains(&pod.meta.namespace))
                && pods.selector.matches(&pod.meta.labels)
        })
    }

    pub(super) fn replaces(&self, other: &Self) -> bool {
        self.owner == other.owner && (self.owner.is_some() || self.pods == other.pods)
    }

    pub(super) fn read_of(&self, kind: &str) -> Option<&CustomKind> {
        self.reads.iter().find(|each| each.kind == kind)
    }

    pub(super) fn read_of_owner(&self) -> Option<&CustomKind> {
        let (group, kind) = self.owner()?;
        self.read_of(kind).filter(|read| read.group() == group)
    }

    fn problem(&self, earlier: &[Self]) -> Option<&'static str> {
        let (group, kind) = self.owner().unwrap_or(("", "Pod"));
        let is_plain = self.otherwise.opens_budget == Some(OpensBudget::Never)
            && self.otherwise.after_eviction.is_none()
            && self.otherwise.restarts_group.is_none();
        if kind.is_empty() || !kind.chars().all(|c| c.is_ascii_alphanumeric()) {
            Some("kind must be spelled as in an owner reference, such as StrimziPodSet")
        } else if group.contains('/') {
            Some("group must not have a version: write example.com, not example.com/v1")
        } else if matches!(group, "apps" | "batch") {
            Some("Kubernetes' own workloads are modelled in full, and take no rule")
        } else if self.cases.is_empty() && (is_plain || self.otherwise.says_nothing()) {
            Some("it says nothing: set afterEviction or opensBudget")
        } else if earlier.iter().any(|rule| rule.replaces(self)) {
            Some("an earlier rule has the same group and kind, or the same pods")
        } else if (self.pods.as_ref()).is_some_and(|pods| !is_usable(&pods.selector)) {
            Some(BAD_SELECTOR)
        } else {
            let of_cases = || self.cases.iter().find_map(|case| self.case_problem(case));
            self.reads.iter().find_map(read_problem).or_else(of_cases)
        }
    }

    fn case_problem(&self, case: &Case) -> Option<&'static str> {
        let when = &case.when;
        let of_objects = when.objects.iter().flat_map(ObjectMatch::requirements);
        if case.says_nothing() {
            Some("a case says nothing: set afterEviction or opensBudget")
        } else if *when == Conditions::default() {
            Some("a case has no condition under when")
        } else if when.pod_labels.as_ref().is_some_and(|s| !is_usable(s)) {
            Some(BAD_SELECTOR)
        } else if (!when.owner.is_empty() && self.read_of_owner().is_none())
            || (when.objects.iter()).any(|each| self.read_of(&each.kind).is_none())
        {
            Some("a case looks at a kind that is not listed under reads")
        } else if !when.owner.iter().chain(of_objects).all(is_well_formed) {
            Some("a field needs a key, and In or NotIn with values, or Exists or DoesNotExist")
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
    }
}

const BAD_SELECTOR: &str = "a selector needs matchLabels or well-formed matchExpressions";

/// A misspelt selector would be an empty one, and match every pod.
fn is_usable(selector: &Selector) -> bool {
    !selector.is_empty() && selector.match_expressions.iter().all(is_well_formed)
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
