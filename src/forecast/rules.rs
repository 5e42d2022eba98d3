//! What third-party controllers do with an evicted pod, and what that hangs on.

mod evidence;
mod format;
mod requirements;
mod validation;

use std::collections::BTreeSet;

use foldhash::HashMap;

use super::context::grouped;
use super::drainer::{Drainers, Occasion};
use crate::cluster::label_index::BySelector;
use crate::cluster::{
    Cluster, CustomKind, Kind, Meta, OwnerRef, Pod, Webhook, annotation, mentions,
};

pub(super) use evidence::{Circumstances, Decision, Subject};
pub(crate) use format::RulesError;
pub(super) use format::{Interception, OpensBudget, OwnerResponse, Peers, Rule};

/// The built-in rules, with a user's laid over them.
#[derive(Clone, Debug)]
pub(crate) struct Rules {
    controllers: Vec<Rule>,
    /// These two hold places in `controllers`, since every drained pod is looked up in both.
    by_owner_kind: HashMap<String, Vec<usize>>,
    by_pod_labels: BySelector,
    pub(crate) drainers: Drainers,
    pub(crate) occasion: Occasion,
}

impl Rules {
    /// The built-in rules, and those in `yaml`, which win.
    pub(crate) fn with_overrides(yaml: &str) -> Result<Self, RulesError> {
        let (own, own_drainers) = format::parse(yaml)?;
        let mut built_in = built_in();
        built_in.retain(|rule| !own.iter().any(|own| own.replaces(rule)));
        let drainers = (Drainers::default().with(own_drainers))
            .map_err(|(name, problem)| RulesError::Drainer { name, problem })?;
        Ok(Self::new([own, built_in].concat(), drainers))
    }

    /// What the rules and the drainers name is kept in every object that is read from now on.
    fn new(controllers: Vec<Rule>, drainers: Drainers) -> Self {
        let mut by_pod_labels = BySelector::default();
        for (place, rule) in controllers.iter().enumerate() {
            if let Some(pods) = &rule.pods {
                by_pod_labels.add("", &pods.selector, place);
            }
        }
        let kinds = (controllers.iter().enumerate())
            .filter_map(|(place, rule)| Some((rule.owner()?.1.to_owned(), place)));
        let rules = Self {
            by_owner_kind: grouped(kinds),
            by_pod_labels,
            controllers,
            drainers,
            occasion: Occasion::default(),
        };
        annotation::keep(rules.annotation_keys());
        (rules.controllers.iter().flat_map(|rule| &rule.topics)).for_each(mentions::keep);
        rules
    }

    pub(crate) fn annotation_keys(&self) -> impl Iterator<Item = &str> {
        let of_rules = self.controllers.iter().flat_map(Rule::annotation_keys);
        self.drainers.annotation_keys().chain(of_rules)
    }

    pub(crate) fn set_occasion(&mut self, occasion: Occasion) {
        self.occasion = occasion;
        if let Some(old_node) = occasion.old_node {
            self.drainers.set_old_node(old_node);
        }
    }

    pub(super) fn for_owner(&self, owner: &OwnerRef) -> Option<&Rule> {
        let of_kind = self.by_owner_kind.get(owner.kind.as_str())?.iter();
        let mut rules = of_kind.map(|&place| &self.controllers[place]);
        rules.find(|rule| {
            rule.owner()
                .is_some_and(|(group, _)| group == owner.group())
        })
    }

    /// The rules that pick the pod by its namespace and labels.
    pub(super) fn for_pod(&self, pod: &Pod) -> impl Iterator<Item = &Rule> {
        let mut places = Vec::from_iter(self.by_pod_labels.candidates("", &pod.meta.labels));
        places.sort_unstable();
        let rules = places.into_iter().map(|place| &self.controllers[place]);
        rules.filter(|rule| rule.picks(pod))
    }

    pub(super) fn for_budget(&self, budget: &Meta) -> impl Iterator<Item = &Rule> {
        self.controllers
            .iter()
            .filter(|rule| rule.picks_budget(budget))
    }

    pub(super) fn for_webhook(&self, configuration: &Meta, webhook: &Webhook) -> Option<&Rule> {
        (self.controllers.iter()).find(|rule| rule.picks_webhook(configuration, webhook))
    }

    /// Whether the pod runs the drain of its own node, once that is cordoned.
    pub(super) fn runs_drain(&self, pod: &Pod) -> bool {
        self.for_pod(pod).any(|rule| rule.runs_drain)
    }

    /// Whether the pod's operator would undo an edit to its budget.
    pub(crate) fn writes_budget(&self, cluster: &Cluster, pod: &Pod, budget: &Meta) -> bool {
        let chain = super::owners::chain(cluster, &pod.meta);
        let by_owner = chain
            .iter()
            .filter_map(|link| self.for_owner(link.reference));
        let mut rules = by_owner
            .chain(self.for_pod(pod))
            .chain(self.for_budget(budget));
        rules.any(|rule| rule.writes_budget)
    }

    /// The custom resources that the rules hang on, each with all the fields that they name.
    pub(crate) fn custom_kinds(&self) -> Vec<CustomKind> {
        let mut kinds: Vec<CustomKind> = Vec::new();
        for kind in self.controllers.iter().flat_map(|rule| &rule.reads) {
            match (kinds.iter_mut()).find(|known| known.is(&kind.api_version, &kind.kind)) {
                Some(known) => known.fields.extend(kind.fields.iter().cloned()),
                None => kinds.push(kind.clone()),
            }
        }
        kinds
    }

    /// A warning for each rule that misses a real owner by letter case alone.
    pub(crate) fn misspellings(&self, cluster: &Cluster) -> Vec<String> {
        let kinds = Kind::WORKLOADS
            .into_iter()
            .chain([Kind::Pod, Kind::PodDisruptionBudget]);
        let mut owners = BTreeSet::new();
        for object in kinds.flat_map(|kind| cluster.objects(kind)) {
            let references = object.meta().owner_references.iter();
            owners.extend(references.map(|owner| (owner.group(), owner.kind.as_str())));
        }
        let unmatched =
            (self.controllers.iter().filter_map(Rule::owner)).filter(|o| !owners.contains(o));
        let warning = |(group, kind): (&str, &str)| {
            let (real_group, real_kind) = owners.iter().find(|real| {
                real.0.eq_ignore_ascii_case(group) && real.1.eq_ignore_ascii_case(kind)
            })?;
            Some(format!(
                "the rule for {kind} ({group}) matches nothing: letter case counts, and the \
                 owner here is {real_kind} ({real_group})"
            ))
        };
        unmatched.filter_map(warning).collect()
    }
}

impl Default for Rules {
    fn default() -> Self {
        Self::new(built_in(), Drainers::default())
    }
}

fn built_in() -> Vec<Rule> {
    let parsed = format::parse(include_str!("rules.yaml"));
    parsed.expect("the built-in rules are valid").0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_chart_grants_every_kind_that_is_read() {
        let manifests = include_str!("../../deploy/drainsight.yaml");
        let custom = Rules::default().custom_kinds();
        let custom = custom.iter().map(|kind| (kind.group(), &*kind.plural));
        for (group, plural) in custom.chain(Kind::ALL.iter().map(|k| (k.group(), k.plural()))) {
            let grants = |rule: &str| {
                let (groups, rest) = rule.split_once(']').unwrap_or_default();
                let resources = rest.split("verbs").next().unwrap_or_default();
                let mut words = resources.split(|c: char| !c.is_ascii_alphabetic());
                groups.trim_matches('"') == group && words.any(|word| word == plural)
            };
            assert!(manifests.split("- apiGroups: [").any(grants), "{plural}");
        }
    }
}
