//! What third-party controllers do with an evicted pod, declared by group and kind.

use serde::Deserialize;

use crate::api::Confidence;
use crate::cluster::OwnerRef;

/// The built-in rules, with a user's laid over them.
#[derive(Clone, Debug)]
pub(crate) struct Rules(Vec<Rule>);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RuleFile {
    #[serde(default)]
    rules: Option<Vec<Rule>>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct Rule {
    group: String,
    kind: String,
    pub(super) after_eviction: Option<OwnerResponse>,
    #[serde(default)]
    pub(super) opens_budget: OpensBudget,
    pub(super) confidence: Option<Confidence>,
    pub(super) note: Option<String>,
    pub(super) remedy: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub(super) enum OwnerResponse {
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
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
pub(super) enum OpensBudget {
    #[default]
    Never,
    Always,
    /// Only when another Ready pod of the same owner can take over.
    WithReadyPeer,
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
}

impl Rules {
    /// The built-in rules, and those in `yaml`, which win.
    pub(crate) fn with_overrides(yaml: &str) -> Result<Self, RulesError> {
        let mut rules = parse(yaml)?;
        rules.extend(Self::default().0);
        Ok(Self(rules))
    }

    pub(super) fn for_owner(&self, owner: &OwnerRef) -> Option<&Rule> {
        self.0
            .iter()
            .find(|rule| rule.kind == owner.kind && rule.group == owner.group())
    }
}

impl Default for Rules {
    fn default() -> Self {
        Self(parse(include_str!("rules.yaml")).expect("the built-in rules are valid"))
    }
}

fn parse(yaml: &str) -> Result<Vec<Rule>, RulesError> {
    let file: Option<RuleFile> = serde_saphyr::from_str(yaml)
        .map_err(|error| RulesError::Syntax(error.without_snippet().to_string()))?;
    let rules = file.and_then(|file| file.rules).unwrap_or_default();
    for (index, rule) in rules.iter().enumerate() {
        if let Some(problem) = rule.problem(&rules[..index]) {
            return Err(RulesError::Invalid {
                position: index + 1,
                kind: rule.kind.clone(),
                problem,
            });
        }
    }
    Ok(rules)
}

impl Rule {
    /// The message, followed by the rule's own note.
    pub(super) fn annotate(&self, message: String) -> String {
        match &self.note {
            Some(note) => format!("{message} {note}"),
            None => message,
        }
    }

    fn problem(&self, earlier: &[Self]) -> Option<&'static str> {
        if self.kind.is_empty() || !self.kind.chars().all(|c| c.is_ascii_alphanumeric()) {
            Some("kind must be spelled as in an owner reference, such as StrimziPodSet")
        } else if self.group.contains('/') {
            Some("group must not have a version: write example.com, not example.com/v1")
        } else if matches!(self.group.as_str(), "apps" | "batch") {
            Some("Kubernetes' own workloads are modelled in full, and take no rule")
        } else if self.after_eviction.is_none() && self.opens_budget == OpensBudget::Never {
            Some("it says nothing: set afterEviction or opensBudget")
        } else if earlier
            .iter()
            .any(|rule| rule.group == self.group && rule.kind == self.kind)
        {
            Some("an earlier rule has the same group and kind")
        } else {
            None
        }
    }
}
