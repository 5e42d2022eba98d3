//! StatefulSets whose pods stand in for one another: one set for each member, or for each zone.
//!
//! No field says so, and to take strangers for a group would hide an outage. So the sets must be
//! alike, must share a budget or a Service that is theirs alone, and must show one more sign.

use std::{collections::BTreeSet, rc::Rc};

use foldhash::HashMap;

use crate::cluster::label_index::BySelector;
use crate::cluster::{
    Budget, Cluster, Image, Labels, Meta, Pod, ReplicaSet, Selector, Service, StatefulSet, Text,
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
/// As the value of a pod's role label, each says that the others only follow it.
const PRIMARY_ROLES: [&str; 3] = ["primary", "master", "leader"];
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
    /// Whether one Service reaches them all.
    shares_service: bool,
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
        let mut selected =
            (self.sets.iter()).filter(|it| labels(it).includes(&service.spec.selector));
        let (Some(set), None) = (selected.next(), selected.next()) else {
            return false;
        };
        let name = &service.meta.name;
        let governs = self.sets.iter().any(|it| it.spec.service_name == *name);
        if service.spec.cluster_ip == "None" {
            return governs;
        }
        // Without a Service for the whole group, clients have only this one.
        let is_internal = matches!(service.spec.r#type.as_str(), "" | "ClusterIP");
        self.shares_service && is_internal && (governs || set.meta.name == *name)
    }
}

/// Whether the pod has been elected, as a label says that its template lacks. One in the template
/// only says that it could be.
pub(super) fn is_primary(pod: &Pod, set: &StatefulSet) -> bool {
    pod.meta.labels.iter().any(|(key, value)| {
        PRIMARY_ROLES
            .iter()
            .any(|it| value.eq_ignore_ascii_case(it))
            && name_of_label(key).contains("role")
            && !labels(set).is(key, value)
    })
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
            let shares_budget = same.iter().any(|(_, is_budget)| *is_budget);
            let shares_service = same.iter().any(|(_, is_budget)| !is_budget);
            let is_taken = |set: &&StatefulSet| groups.by_set.contains_key(&*set.meta.name);
            if sets.len() > 1
                && !sets.iter().any(is_taken)
                && are_kin(sets, shares_budget, shares_service)
            {
                let group = Rc::new(StatefulGroup {
                    sets: sets.clone(),
                    shares_service,
                });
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
        let role_labels = labels(set).iter().filter_map(|(key, value)| {
            let name = name_of_label(key);
            let tells_role = (ROLE_LABELS.iter().chain(&PARTS)).any(|word| name.contains(word));
            // Some charts make a component of each zone, as in `ingester-zone-a`.
            let role = if name == "component" && roles_in(value).is_empty() {
                words(value)
                    .into_iter()
                    .filter(|it| !is_index(it))
                    .collect()
            } else {
                vec![value.as_str()]
            };
            tells_role.then_some((key, role))
        });
        Place {
            owner: (set.meta.controller()).map(|owner| (&owner.kind, &owner.name)),
            budgets: self.budgets.get(&*set.meta.name).cloned(),
            roles: roles_in(&set.meta.name),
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
    role_labels: Vec<(&'a Text, Vec<&'a str>)>,
}

/// The words of a name that tell of a job, or of a part of the data.
fn roles_in(name: &str) -> Vec<&str> {
    let words = words(name);
    let is_part = |word: &str| PARTS.iter().any(|part| word.starts_with(part));
    let roles = words.iter().enumerate().filter(|&(place, word)| {
        ROLES.contains(word) || is_part(word) || (place > 0 && PARTS.contains(&words[place - 1]))
    });
    // `rs0` and `rs1` are two replica sets, where `rs-0` and `rs-1` are members of one.
    let is_replica_set =
        |word: &&str| (word.strip_prefix("rs")).is_some_and(|it| it.parse::<u32>().is_ok());
    let replica_sets = name.split('-').filter(is_replica_set);
    roles.map(|(_, word)| *word).chain(replica_sets).collect()
}

/// Whether sets that share a budget, a Service or both show another sign of being a group.
fn are_kin(sets: &[&StatefulSet], shares_budget: bool, shares_service: bool) -> bool {
    let agree_on = |key: &&str| {
        let first = labels(sets[0]).get(key);
        sets.iter().all(|set| labels(set).get(key) == first)
    };
    let is_one_release = RELEASE_LABELS.iter().all(agree_on);
    let is_one_app = is_one_release && APP_LABELS.iter().all(agree_on);
    let have_same_images = sets.iter().all(|set| images(set).eq(images(sets[0])));
    let differing = differing_words(sets);
    let are_numbered = differing.as_ref().is_some_and(|words| {
        // Members are counted from 0 or 1, unlike `pg-14` and `pg-16`.
        let is_version = |word: &&str| word.parse::<u32>().is_ok_and(|number| number > 1);
        words.iter().all(|word| is_index(word))
            && (have_same_images || !words.iter().all(is_version))
    });
    if sets[0].meta.controller().is_some() && (is_one_app || are_numbered) {
        return true;
    }
    // One budget may well cover several installations of a program.
    if !shares_service {
        return are_numbered && is_one_release;
    }
    let names_app = APP_LABELS.iter().any(|key| labels(sets[0]).has(key));
    are_numbered
        || (is_one_app && names_app)
        || (shares_budget && have_same_images && (is_one_app || differing.is_some()))
}

/// The words in which the names differ, if they are otherwise equal and have a word in common.
fn differing_words<'a>(sets: &[&'a StatefulSet]) -> Option<Vec<&'a str>> {
    let names = Vec::from_iter(sets.iter().map(|set| words(&set.meta.name)));
    let first = &names[0];
    if names.iter().any(|name| name.len() != first.len()) {
        return None;
    }
    let differs = |&place: &usize| names.iter().any(|name| name[place] != first[place]);
    let places = Vec::from_iter((0..first.len()).filter(differs));
    let words_at = |&place: &usize| names.iter().map(move |name| name[place]);
    (places.len() < first.len()).then(|| places.iter().flat_map(words_at).collect())
}

/// Whether a word only counts the members or names their zone: `a`, `2`, `1b` or `east`.
fn is_index(word: &str) -> bool {
    let has_digit = word.bytes().any(|byte| byte.is_ascii_digit());
    word.len() == 1 || (has_digit && word.len() <= 3) || DIRECTIONS.contains(&word)
}

/// A number at the end of a word is one of its own.
fn words(name: &str) -> Vec<&str> {
    let split = name.split(['-', '.']).flat_map(|word| {
        let stem = word.trim_end_matches(|letter: char| letter.is_ascii_digit());
        [stem, &word[stem.len()..]]
    });
    split.filter(|word| !word.is_empty()).collect()
}

/// Without its prefix, and in lower case.
fn name_of_label(key: &str) -> String {
    key.rsplit('/').next().unwrap_or(key).to_lowercase()
}

fn images(set: &StatefulSet) -> impl Iterator<Item = Image> {
    set.spec.template.spec.containers.iter().map(|it| it.image)
}

fn names<'a>(sets: &[&'a StatefulSet]) -> Vec<&'a str> {
    sets.iter().map(|set| set.meta.name.as_str()).collect()
}

fn labels(set: &StatefulSet) -> &Labels {
    &set.spec.template.labels
}
