//! The problems of a fleet, in which a fault that several clusters share stands once.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use crate::api::{Effect, Reason, Workload};
use crate::assess::{Problem, Waiver};
use crate::cli::flags::connection::context_flag;
use crate::cluster::Text;
use crate::wording::shell_word;

/// Stands in a command for the flag that names its cluster.
const ANY_CONTEXT: &str = r#"--context="$context""#;

/// What must be the same for clusters to share a fault.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Fault {
    workload: Workload,
    effect: Effect,
    possible: bool,
    once_fixed: bool,
    reason: Reason,
    waiver: Option<Waiver>,
}

impl Fault {
    fn of(problem: &Problem) -> Self {
        Self {
            workload: problem.workload.clone(),
            effect: problem.effect,
            possible: problem.possible,
            once_fixed: problem.once_fixed,
            reason: problem.finding.cause(),
            waiver: problem.waiver.clone(),
        }
    }
}

/// A fault in the clusters of which exactly the same is said.
pub(crate) struct Variant {
    /// Its commands have [`ANY_CONTEXT`], and it has no nodes.
    pub(crate) problem: Problem,
    pub(crate) team: Option<String>,
    /// By cluster.
    pub(crate) nodes: BTreeMap<Text, Vec<Text>>,
}

#[derive(Default)]
pub(crate) struct Problems(BTreeMap<Fault, Vec<Variant>>);

impl Problems {
    pub(super) fn add(&mut self, cluster: &str, mut problem: Problem, team: Option<String>) {
        let own_context = shell_word(&context_flag(cluster));
        for command in &mut problem.finding.commands {
            *command = with_word(command, &own_context, ANY_CONTEXT);
        }
        let nodes = Vec::from_iter(std::mem::take(&mut problem.nodes));
        // Only the pods that are lost are counted, and those of each cluster count.
        let pods = std::mem::take(&mut problem.pods).into_iter();
        let lost = pods.filter(|_| problem.effect == Effect::Lost);
        let lost = Vec::from_iter(lost.map(|pod| Text::from(format!("{cluster}/{pod}"))));

        let variants = self.0.entry(Fault::of(&problem)).or_default();
        let is_same = |known: &Variant| {
            known.team == team
                && known.problem.fix == problem.fix
                && known.problem.findings().eq(problem.findings())
        };
        let place = variants.iter().position(is_same).unwrap_or(variants.len());
        let is_likely = problem.is_likely;
        if place == variants.len() {
            let nodes = BTreeMap::new();
            variants.push(Variant {
                problem,
                team,
                nodes,
            });
        }
        let variant = &mut variants[place];
        variant.problem.is_likely &= is_likely;
        variant.problem.pods.extend(lost);
        variant.nodes.insert(cluster.into(), nodes);
    }

    /// One problem for each fault, told as most of its clusters tell it.
    pub(super) fn merged(&self) -> Vec<Problem> {
        let merged = |variants: &Vec<Variant>| merge(&Vec::from_iter(variants));
        self.0.values().map(merged).collect()
    }

    /// One problem for each fault and fix, since a manifest is only for the clusters that it was
    /// replayed in.
    pub(super) fn merged_by_fix(&self) -> Vec<Problem> {
        let mut problems = Vec::new();
        for variants in self.0.values() {
            let mut left = Vec::from_iter(variants);
            while let Some(&first) = left.first() {
                let alike: Vec<_>;
                (alike, left) = left
                    .iter()
                    .partition(|it| it.problem.fix == first.problem.fix);
                problems.push(merge(&alike));
            }
        }
        problems
    }

    /// What each cluster says of one of the merged problems.
    pub(crate) fn variants_of(&self, merged: &Problem) -> &[Variant] {
        &self.0[&Fault::of(merged)]
    }

    pub(super) fn teams(&self) -> impl Iterator<Item = (&Workload, &str)> {
        let variants = self.0.values().flatten();
        variants.filter_map(|it| Some((&it.problem.workload, it.team.as_deref()?)))
    }
}

impl Variant {
    pub(crate) fn commands_for(&self, cluster: &str) -> Vec<String> {
        let commands = self.problem.finding.commands.iter();
        commands.map(|it| for_contexts(it, &[cluster])).collect()
    }
}

fn merge(variants: &[&Variant]) -> Problem {
    let lead = variants.iter().min_by_key(|it| Reverse(it.nodes.len()));
    let lead = lead.expect("a fault has a variant");
    let mut merged = lead.problem.clone();
    let mut commands: Vec<(&String, Vec<&str>)> = Vec::new();
    for variant in variants {
        merged.clusters.extend(variant.nodes.keys().cloned());
        merged.pods.extend(variant.problem.pods.iter().cloned());
        for command in &variant.problem.finding.commands {
            let clusters = variant.nodes.keys().map(Text::as_str);
            match commands.iter_mut().find(|(known, _)| *known == command) {
                Some((_, all)) => all.extend(clusters),
                None => commands.push((command, clusters.collect())),
            }
        }
    }
    merged.finding.commands = commands
        .iter()
        .map(|(command, clusters)| told(command, clusters, merged.clusters.len()))
        .collect();
    let (message, remedy) = (&merged.finding.message, &merged.finding.remedy);
    let mut findings = variants.iter().map(|variant| &variant.problem.finding);
    let differs = findings.any(|it| (&it.message, &it.remedy) != (message, remedy));
    if let Some(cluster) = lead.nodes.keys().next().filter(|_| differs) {
        merged.finding.message = format!("In {cluster}, for one: {message}");
    }
    merged
}

/// A command for these clusters, out of the `all` that share its fault.
fn told(command: &str, clusters: &[&str], all: usize) -> String {
    if has_word(command, ANY_CONTEXT) {
        for_contexts(command, clusters)
    } else if clusters.len() < all {
        // A saved cluster has no context, so only a comment can say which one is meant.
        let names =
            BTreeSet::from_iter(clusters.iter().map(|name| name.escape_debug().to_string()));
        format!("{command}  # in {}", Vec::from_iter(names).join(", "))
    } else {
        command.to_owned()
    }
}

fn for_contexts(command: &str, contexts: &[&str]) -> String {
    match contexts {
        [one] => with_word(command, ANY_CONTEXT, &shell_word(&context_flag(one))),
        _ => {
            let words = Vec::from_iter(contexts.iter().map(|name| shell_word(name))).join(" ");
            format!("for context in {words}; do {command}; done")
        }
    }
}

fn has_word(command: &str, word: &str) -> bool {
    format!("{command} ").contains(&format!(" {word} "))
}

fn with_word(command: &str, old: &str, new: &str) -> String {
    let mut command = format!("{command} ").replace(&format!(" {old} "), &format!(" {new} "));
    command.pop();
    command
}
