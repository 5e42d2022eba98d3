//! StatefulSets whose pods stand in for one another: one set for each member, or for each zone.
//!
//! No field says so, and to take strangers for a group would hide an outage. So the sets must be
//! alike, must share a budget or a Service that is theirs alone, and must show one more sign.

use std::{collections::BTreeSet, rc::Rc};

use foldhash::HashMap;

use super::index::BySelector;
use crate::cluster::{
    Budget, Cluster, Labels, Meta, ReplicaSet, Selector, Service, StatefulSet, Text,
};
use crate::wording::some_of;

/// In a set's name, each says that the set has a job or data that the others do not have.
const ROLES: [&str; 23] = [
    "primary",
    "master",
    "leader",
    "writer",
    "write",
    "secondary",
    "slave",
    "follower",
    "standby",
    "replica",
    "replicas",
    "reader",
    "read",
    "arbiter",
    "controller",
    "coordinator",
    "coordinating",
    "config",
    "configsvr",
    "data",
    "hot",
    "warm",
    "cold",
];
/// In a set's name, each is followed by the part of the data that the set has.
const PARTS: [&str; 4] = ["shard", "partition", "replset", "tenant"];
/// A label with one of these, or of [`PARTS`], in its name must be equal throughout a group.
const ROLE_LABELS: [&str; 7] = [
    "role",
    "master",
    "component",
    "tier",
    "type",
    "cluster",
    "database",
];
const APP_LABELS: [&str; 2] = ["app.kubernetes.io/name", "app"];
const RELEASE_LABELS: [&str; 2] = ["app.kubernetes.io/instance", "release"];
const DIRECTIONS: [&str; 5] = ["north", "south", "east", "west", "central"];
/// A Service with one of these in its name is for scraping, and says nothing of who stands in.
const SCRAPING: [&str; 6] = [
    "metric",
    "monitor",
    "exporter",
    "prometheus",
    "scrape",
    "telemetry",
];

/// Two or more StatefulSets of one namespace.
pub(crate) struct StatefulGroup<'a> {
    /// By name.
    pub(crate) sets: Vec<&'a StatefulSet>,
}

impl StatefulGroup<'_> {
    pub(crate) fn replicas(&self) -> i32 {
        let of_each = self.sets.iter().map(|set| set.replicas().max(0));
        of_each.fold(0, i32::saturating_add)
    }

    /// `StatefulSets ring-a, ring-b and ring-c`.
    pub(crate) fn title(&self) -> String {
        let names = self.sets.iter().map(|set| &set.meta.name);
        format!("StatefulSets {}", some_of(names))
    }

    /// Whether the Service only gives one set's pods their addresses, which peers expect to come
    /// and go.
    pub(super) fn is_address_of_member(&self, service: &Service) -> bool {
        let mut governed =
            (self.sets.iter()).filter(|it| it.spec.service_name == service.meta.name);
        let mut selected =
            (self.sets.iter()).filter(|it| labels(it).includes(&service.spec.selector));
        service.spec.cluster_ip == "None"
            && governed.next().is_some()
            && selected.next().is_some()
            && selected.next().is_none()
    }
}

/// The groups of one namespace.
#[derive(Default)]
pub(crate) struct StatefulGroups<'a> {
    by_set: HashMap<&'a str, Rc<StatefulGroup<'a>>>,
}

impl<'a> StatefulGroups<'a> {
    pub(crate) fn new(cluster: &'a Cluster, namespace: &str) -> Self {
        let mut groups = Self::default();
        let sets = cluster.all_in::<StatefulSet>(namespace);
        let sets = Vec::from_iter(sets.filter(|it| it.replicas() > 0 && !it.meta.is_deleting()));
        if sets.len() < 2 {
            return groups;
        }
        let ties = Ties::new(cluster, namespace, &sets);
        let mut candidates = Vec::new();
        for (tie, selected) in ties.all.iter().zip(&ties.selected) {
            if selected.len() < 2 || !tie.is_only_for(cluster, selected) {
                continue;
            }
            let by_place = selected.iter().map(|&set| (ties.place_of(set), set));
            let alike = super::context::grouped(by_place).into_values();
            candidates.extend(alike.map(|members| (members, tie.is_budget)));
        }
        // The narrowest tie comes first, since one budget may cover several rings.
        let order = |sets: &[&'a StatefulSet]| (sets.len(), names(sets));
        candidates.sort_by_cached_key(|(members, _)| order(members));
        for same in candidates.chunk_by(|a, b| names(&a.0) == names(&b.0)) {
            let sets = &same[0].0;
            let has_both_ties = same.iter().any(|(_, is_budget)| *is_budget != same[0].1);
            let is_taken = |set: &&StatefulSet| groups.by_set.contains_key(&*set.meta.name);
            if sets.len() > 1 && !sets.iter().any(is_taken) && are_kin(sets, has_both_ties) {
                let group = Rc::new(StatefulGroup { sets: sets.clone() });
                let entries = names(sets).into_iter().map(|name| (name, group.clone()));
                groups.by_set.extend(entries);
            }
        }
        groups
    }

    pub(crate) fn of_set(&self, name: &str) -> Option<&Rc<StatefulGroup<'a>>> {
        self.by_set.get(name)
    }

    /// Each once, in no order.
    pub(crate) fn all(&self) -> impl Iterator<Item = &StatefulGroup<'a>> {
        let entries = self.by_set.iter();
        entries.filter_map(|(name, group)| (group.sets[0].meta.name == *name).then_some(&**group))
    }
}

/// A budget, or a Service that is not for scraping.
struct Tie<'a> {
    meta: &'a Meta,
    selector: Selector,
    is_budget: bool,
}

impl Tie<'_> {
    /// Whether it selects the pods of one program, and is not there for a team or a namespace.
    fn is_only_for(&self, cluster: &Cluster, sets: &[&StatefulSet]) -> bool {
        let program = Program::of(sets[0]);
        let mut others = cluster.all_in::<ReplicaSet>(&self.meta.namespace);
        !self.selector.is_empty()
            && sets.iter().all(|set| Program::of(set) == program)
            && !others.any(|other| self.selector.matches(&other.spec.template.labels))
    }
}

/// The ties of a namespace.
struct Ties<'a> {
    all: Vec<Tie<'a>>,
    /// For each tie, the sets whose template it selects.
    selected: Vec<Vec<&'a StatefulSet>>,
    /// For each set, the places of its budgets in `all`.
    budgets: HashMap<&'a str, BTreeSet<usize>>,
}

impl<'a> Ties<'a> {
    fn new(cluster: &'a Cluster, namespace: &str, sets: &[&'a StatefulSet]) -> Self {
        let budgets = cluster.all_in::<Budget>(namespace).filter_map(|budget| {
            Some(Tie {
                meta: &budget.meta,
                selector: budget.spec.selector.as_deref()?.clone(),
                is_budget: true,
            })
        });
        let services = (cluster.all_in::<Service>(namespace))
            .filter(|service| !SCRAPING.iter().any(|word| service.meta.name.contains(word)))
            .filter_map(|service| {
                Some(Tie {
                    meta: &service.meta,
                    selector: service.selector()?,
                    is_budget: false,
                })
            });
        let all = Vec::from_iter(budgets.chain(services));
        let mut by_selector = BySelector::default();
        for (id, tie) in all.iter().enumerate() {
            by_selector.add("", &tie.selector, id);
        }
        let mut ties = Self {
            selected: vec![Vec::new(); all.len()],
            budgets: HashMap::default(),
            all,
        };
        for &set in sets {
            for id in by_selector.candidates("", labels(set)) {
                let tie = &ties.all[id];
                if !tie.selector.matches(labels(set)) {
                    continue;
                }
                ties.selected[id].push(set);
                if tie.is_budget {
                    ties.budgets.entry(&set.meta.name).or_default().insert(id);
                }
            }
        }
        ties
    }

    fn place_of(&self, set: &'a StatefulSet) -> Place<'a> {
        let tells_role = |key: &str| {
            let name = key.rsplit('/').next().unwrap_or(key).to_lowercase();
            (ROLE_LABELS.iter().chain(&PARTS)).any(|word| name.contains(word))
        };
        let words = words(set);
        let is_part = |word: &str| PARTS.iter().any(|part| word.starts_with(part));
        let roles = words.iter().enumerate().filter(|&(place, word)| {
            ROLES.contains(word)
                || is_part(word)
                || (place > 0 && PARTS.contains(&words[place - 1]))
        });
        let role_labels = labels(set).iter().filter(|(key, _)| tells_role(key));
        Place {
            owner: (set.meta.controller()).map(|owner| (&owner.kind, &owner.name)),
            budgets: self.budgets.get(&*set.meta.name).cloned(),
            roles: roles.map(|(_, word)| *word).collect(),
            role_labels: role_labels.collect(),
        }
    }
}

/// What a set runs, as far as facts show that.
#[derive(PartialEq)]
struct Program<'a> {
    containers: Vec<&'a Text>,
    claims: usize,
}

impl<'a> Program<'a> {
    fn of(set: &'a StatefulSet) -> Self {
        let containers = set.spec.template.spec.containers.iter();
        Self {
            containers: containers.map(|container| &container.name).collect(),
            claims: set.spec.volume_claim_templates.len(),
        }
    }
}

/// What tells a primary from its standbys, and one shard or one installation from another.
#[derive(PartialEq, Eq, Hash)]
struct Place<'a> {
    owner: Option<(&'a Text, &'a Text)>,
    budgets: Option<BTreeSet<usize>>,
    roles: Vec<&'a str>,
    role_labels: Vec<&'a (Text, Text)>,
}

/// Whether sets that share one tie show another sign of being a group. `has_both_ties` says that
/// they share a budget and a Service.
fn are_kin(sets: &[&StatefulSet], has_both_ties: bool) -> bool {
    let agree_on = |key: &&str| {
        let first = labels(sets[0]).get(key);
        sets.iter().all(|set| labels(set).get(key) == first)
    };
    let names_app = APP_LABELS.iter().any(|key| labels(sets[0]).has(key));
    let is_one_app = APP_LABELS.iter().all(agree_on) && RELEASE_LABELS.iter().all(agree_on);
    let differing = differing_words(sets);
    let are_numbered = (differing.as_ref()).is_some_and(|it| it.iter().all(|word| is_index(word)));
    let has_owner = sets[0].meta.controller().is_some();
    are_numbered
        || (is_one_app && (names_app || has_owner))
        || (has_both_ties && (is_one_app || differing.is_some()))
}

/// The words in which the names differ, if they are otherwise equal and have a word in common.
fn differing_words<'a>(sets: &[&'a StatefulSet]) -> Option<Vec<&'a str>> {
    let names = Vec::from_iter(sets.iter().map(|set| words(set)));
    let first = &names[0];
    if names.iter().any(|name| name.len() != first.len()) {
        return None;
    }
    let differs = |&place: &usize| names.iter().any(|name| name[place] != first[place]);
    let places = Vec::from_iter((0..first.len()).filter(differs));
    let words_at = |&place: &usize| names.iter().map(move |name| name[place]);
    (places.len() < first.len()).then(|| places.iter().flat_map(words_at).collect())
}

/// Whether a word only counts the members or names their zone: `a`, `2`, `1b`, `east`, or a random
/// suffix.
fn is_index(word: &str) -> bool {
    let has_digit = word.bytes().any(|byte| byte.is_ascii_digit());
    word.len() == 1
        || (has_digit && word.len() <= 3)
        || (word.len() > 3 && !has_vowel(word))
        || DIRECTIONS.contains(&word)
}

/// The suffixes that Kubernetes makes up have none.
fn has_vowel(word: &str) -> bool {
    word.contains(['a', 'e', 'i', 'o', 'u'])
}

/// The words of its name. A number at the end of a longer word is one of its own.
fn words(set: &StatefulSet) -> Vec<&str> {
    let split = set.meta.name.split(['-', '.']).flat_map(|word| {
        let stem = word.trim_end_matches(|letter: char| letter.is_ascii_digit());
        // A random suffix may end in a digit by chance.
        let is_word = has_vowel(stem) || word.len() <= 3;
        let (stem, number) = word.split_at(if is_word { stem.len() } else { word.len() });
        [stem, number]
    });
    split.filter(|word| !word.is_empty()).collect()
}

fn names<'a>(sets: &[&'a StatefulSet]) -> Vec<&'a str> {
    sets.iter().map(|set| set.meta.name.as_str()).collect()
}

fn labels(set: &StatefulSet) -> &Labels {
    &set.spec.template.labels
}
