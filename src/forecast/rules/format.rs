//! A rules file, and what each of its rules is about. `docs/reference/rules.md` describes it for users.

use serde::Deserialize;
use serde_saphyr::UserMessageFormatter;

use super::requirements::{self, JOB_FAILURE};
use crate::api::Confidence;
use crate::cluster::{
    CustomKind, Meta, Pod, Requirement, Selector, Text, Webhook, mentions::Topic,
};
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
    pub(super) pods: Option<PodMatch>,
    pub(super) budgets: Vec<Requirement>,
    pub(super) webhook: Option<WebhookMatch>,
    pub(super) reads: Vec<CustomKind>,
    pub(super) topics: Vec<Topic>,
    pub(super) cases: Vec<Case>,
    /// What holds where no case says otherwise.
    pub(super) otherwise: Case,
    pub(in crate::forecast) peers: Peers,
    /// The label whose value the pods of one group share.
    pub(super) group_label: Option<Text>,
    /// The operator puts its budgets back, whether or not it marks them as its own.
    pub(super) writes_budget: bool,
    /// The pod runs the drain of its own node, and leaves itself out.
    pub(super) runs_drain: bool,
    pub(in crate::forecast) confidence: Option<Confidence>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct RuleFields {
    group: Option<String>,
    kind: Option<String>,
    pods: Option<PodMatch>,
    #[serde(default)]
    budgets: Vec<Requirement>,
    webhook: Option<WebhookMatch>,
    #[serde(default)]
    reads: Vec<CustomKind>,
    #[serde(default)]
    topics: Vec<Topic>,
    #[serde(default)]
    cases: Vec<Case>,
    after_eviction: Option<OwnerResponse>,
    opens_budget: Option<OpensBudget>,
    intercepts_eviction: Option<Interception>,
    restarts_group: Option<bool>,
    turns_ready: Option<bool>,
    #[serde(default)]
    peers: Peers,
    group_label: Option<Text>,
    #[serde(default)]
    writes_budget: bool,
    #[serde(default)]
    runs_drain: bool,
    #[serde(default)]
    outage: bool,
    #[serde(default)]
    uses_restart: bool,
    confidence: Option<Confidence>,
    note: Option<String>,
    remedy: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct PodMatch {
    /// Empty means any.
    #[serde(default)]
    namespaces: Vec<Text>,
    pub(super) selector: Selector,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct WebhookMatch {
    /// Part of the name of the webhook, its configuration or its Service.
    pub(super) name: String,
    /// Only where a wildcard takes evictions in, and no rule of the webhook names them.
    #[serde(default)]
    by_wildcard: bool,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(in crate::forecast) struct Case {
    pub(super) when: Conditions,
    pub(in crate::forecast) after_eviction: Option<OwnerResponse>,
    pub(in crate::forecast) opens_budget: Option<OpensBudget>,
    pub(in crate::forecast) intercepts_eviction: Option<Interception>,
    pub(in crate::forecast) restarts_group: Option<bool>,
    /// Whether the replacement turns Ready with nobody's help.
    pub(in crate::forecast) turns_ready: Option<bool>,
    /// The operator opens the budget although something goes down.
    #[serde(default)]
    pub(in crate::forecast) outage: bool,
    /// Its `turnsReady` rests on weak evidence.
    #[serde(default)]
    pub(in crate::forecast) guess: bool,
    /// Its `afterEviction` uses up one of the owner's restarts.
    #[serde(default)]
    pub(in crate::forecast) uses_restart: bool,
    /// It is passed over if what it looks at was not read.
    #[serde(default)]
    pub(super) optional: bool,
    pub(super) note: Option<String>,
    pub(super) remedy: Option<String>,
}

/// All that are set must hold.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub(super) struct Conditions {
    pub(super) pod_labels: Option<Selector>,
    pub(super) pod: Vec<Requirement>,
    /// Some other pod of its group meets them all.
    pub(super) sibling: Vec<Requirement>,
    pub(super) owner: Vec<Requirement>,
    pub(super) first: Option<FirstItem>,
    /// Every Ready pod behind the rule's webhook meets them all.
    pub(super) webhook_pods: Vec<Requirement>,
    pub(super) objects: Vec<ObjectMatch>,
    pub(super) unready_sibling: bool,
    /// Part of the name of the webhook, its configuration or its Service.
    pub(super) no_ready_eviction_webhook: Option<String>,
}

/// Holds if the first item of the owner's list that meets `where` also meets `has`.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct FirstItem {
    pub(super) of: Text,
    #[serde(default)]
    pub(super) r#where: Vec<Requirement>,
    #[serde(default)]
    pub(super) has: Vec<Requirement>,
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
    /// It adds a replica, and so opens the budget once that is Ready.
    BySurge,
    /// The operator shuts it for reasons of its own, which a drain does not change.
    NotForDrain,
}

/// What the operator's webhook does with a request to evict the pod, the mildest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
pub(in crate::forecast) enum Interception {
    Never,
    /// It denies until the siblings that the case names have Ready replacements.
    UntilReplaced,
    Unknown,
    /// It answers 429 until the operator has moved the pod.
    UntilMoved,
    /// The same with another status, after which many drainers do not ask again.
    WithError,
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
                kind: rule.title().to_owned(),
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
            (None, None) => None,
            _ => return Err(NEEDS_A_SUBJECT),
        };
        let subjects = [
            owner.is_some() || fields.pods.is_some(),
            !fields.budgets.is_empty(),
            fields.webhook.is_some(),
        ];
        if subjects.into_iter().filter(|&is_set| is_set).count() != 1 {
            return Err(NEEDS_A_SUBJECT);
        }
        for kind in &mut fields.reads {
            let is_owner =
                (owner.as_ref()).is_some_and(|o| o.0 == kind.group() && o.1 == kind.kind);
            for when in fields.cases.iter().map(|case| &case.when) {
                let of_owner = when
                    .owner
                    .iter()
                    .filter(|_| is_owner)
                    .flat_map(requirements::paths);
                let objects = when.objects.iter().filter(|each| each.kind == kind.kind);
                let paths = of_owner.chain(objects.flat_map(ObjectMatch::paths));
                kind.fields.extend(paths.map(Text::from));
                let first = when.first.iter().filter(|_| is_owner);
                kind.fields.extend(first.flat_map(FirstItem::paths));
            }
        }
        Ok(Self {
            owner,
            pods: fields.pods,
            budgets: fields.budgets,
            webhook: fields.webhook,
            reads: fields.reads,
            topics: fields.topics,
            cases: fields.cases,
            otherwise: Case {
                after_eviction: fields.after_eviction,
                opens_budget: fields.opens_budget,
                intercepts_eviction: fields.intercepts_eviction,
                restarts_group: fields.restarts_group,
                turns_ready: fields.turns_ready,
                outage: fields.outage,
                uses_restart: fields.uses_restart,
                note: fields.note,
                remedy: fields.remedy,
                ..Case::default()
            },
            peers: fields.peers,
            group_label: fields.group_label,
            writes_budget: fields.writes_budget,
            runs_drain: fields.runs_drain,
            confidence: fields.confidence,
        })
    }
}

impl FirstItem {
    fn requirements(&self) -> impl Iterator<Item = &Requirement> {
        self.r#where.iter().chain(&self.has)
    }

    fn paths(&self) -> impl Iterator<Item = Text> {
        let paths = self.requirements().flat_map(requirements::paths);
        paths.map(|path| CustomKind::path_in_items(&self.of, path))
    }
}

impl ObjectMatch {
    fn requirements(&self) -> impl Iterator<Item = &Requirement> {
        let of_copies = self.last_copy.iter().flat_map(|copy| &copy.healthy);
        self.fields.iter().chain(of_copies)
    }

    fn paths(&self) -> impl Iterator<Item = &str> {
        let of_copies = self.last_copy.iter().flat_map(|c| [&*c.of, &*c.node]);
        self.requirements()
            .flat_map(requirements::paths)
            .chain(of_copies)
    }
}

impl Conditions {
    pub(super) fn requirements(&self) -> impl Iterator<Item = &Requirement> {
        let of_objects = self.objects.iter().flat_map(ObjectMatch::requirements);
        let of_items = self.first.iter().flat_map(FirstItem::requirements);
        let of_owner = self.owner.iter().chain(of_items);
        self.of_pods().chain(of_owner).chain(of_objects)
    }

    pub(super) fn of_pods(&self) -> impl Iterator<Item = &Requirement> {
        (self.pod.iter().chain(&self.sibling)).chain(&self.webhook_pods)
    }

    /// What they look up in a pod, directly or as `$(KEY)`.
    pub(super) fn pod_keys(&self) -> impl Iterator<Item = &str> {
        let direct = self.of_pods().map(|each| &*each.key);
        let terms = self.requirements().flat_map(requirements::terms);
        let names = self.objects.iter().flat_map(|each| &each.name);
        let values = self
            .requirements()
            .flat_map(|each| &each.values)
            .chain(names)
            .map(Text::as_str);
        direct.chain(values.chain(terms).filter_map(requirements::referred_key))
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

    pub(super) fn picks_budget(&self, budget: &Meta) -> bool {
        let is_met =
            |each: &Requirement| each.accepts(requirements::label_or_annotation(budget, &each.key));
        !self.budgets.is_empty() && self.budgets.iter().all(is_met)
    }

    pub(super) fn picks_webhook(&self, configuration: &Meta, webhook: &Webhook) -> bool {
        self.webhook.as_ref().is_some_and(|wanted| {
            let mut resources = webhook.rules.iter().flat_map(|rule| &rule.resources);
            is_named(configuration, webhook, &wanted.name)
                && !(wanted.by_wildcard && resources.any(|each| each.ends_with("/eviction")))
        })
    }

    pub(super) fn pod_keys(&self) -> impl Iterator<Item = &str> {
        self.cases.iter().flat_map(|case| case.when.pod_keys())
    }

    /// Whether the pod can have no replica, so that its going is always an outage.
    pub(in crate::forecast) fn is_outage(&self) -> bool {
        self.otherwise.outage
    }

    /// Whether it says what follows when a Job of its owner fails.
    pub(in crate::forecast) fn handles_failed_jobs(&self) -> bool {
        self.pod_keys().any(|key| key == JOB_FAILURE)
    }

    pub(super) fn annotation_keys(&self) -> impl Iterator<Item = &str> {
        let keys = self
            .pod_keys()
            .chain(self.budgets.iter().map(|each| &*each.key));
        keys.filter_map(|key| key.strip_prefix("annotations."))
    }

    pub(super) fn replaces(&self, other: &Self) -> bool {
        let picks_the_same = self.pods == other.pods
            && self.budgets == other.budgets
            && self.webhook == other.webhook;
        self.owner == other.owner && (self.owner.is_some() || picks_the_same)
    }

    pub(super) fn read_of(&self, kind: &str) -> Option<&CustomKind> {
        self.reads.iter().find(|each| each.kind == kind)
    }

    pub(super) fn read_of_owner(&self) -> Option<&CustomKind> {
        let (group, kind) = self.owner()?;
        self.read_of(kind).filter(|read| read.group() == group)
    }
}

/// Whether the webhook, its configuration or its Service has that text in its name.
pub(super) fn is_named(configuration: &Meta, webhook: &Webhook, text: &str) -> bool {
    let service = webhook.client_config.service.iter().map(|it| &it.name);
    let mut names = service.chain([&webhook.name, &configuration.name]);
    names.any(|name| name.contains(text))
}

const NEEDS_A_SUBJECT: &str =
    "a rule needs both group and kind, or pods, or else one of budgets and webhook alone";
