//! What an earlier answer of `check` held already, so that a gate counts only what is new.
//!
//! A problem is known by its workload and its causes, and never by its place, nodes or words. The
//! baseline is laid over the problems once they are made, so it changes none of the plain facts.
//! Unlike an acceptance, it does not mean that a blocked pod will be forced out.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::harm::{Harm, When};
use super::policy::{WaivedBy, Waiver};
use super::{Assessment, Note, Problem, problem};
use crate::api::{Effect, Finding, Reason, Topic, Workload};
use crate::cluster::Text;
use crate::wording::some_of;

#[derive(Clone, Default)]
pub(crate) struct Baseline {
    /// What holds for any cluster.
    workloads: BTreeMap<Workload, KnownWorkload>,
    /// What a fleet's answer says of each cluster. It waives nothing until that cluster is chosen.
    clusters: BTreeMap<Text, BTreeMap<Workload, KnownWorkload>>,
}

#[derive(Clone, Default)]
pub(super) struct KnownWorkload {
    pub(super) problems: Vec<KnownProblem>,
    /// The reasons of its findings, some of which no problem shows. `None` if it was not listed.
    pub(super) findings: Option<BTreeSet<Reason>>,
    /// What its finding `NoBudget` might lead to.
    pub(super) unprotected_service: Option<Reason>,
    /// Earlier releases name none.
    pub(super) shared_services: BTreeSet<Text>,
}

#[derive(Clone)]
pub(super) struct KnownProblem {
    pub(super) effect: Effect,
    pub(super) possible: bool,
    /// The leading one is first.
    pub(super) reasons: Vec<Reason>,
    /// False if it was accepted or disposable, and so has never been let through as it is.
    pub(super) was_counted: bool,
}

/// How an answer differs from its baseline.
#[derive(Serialize)]
pub(crate) struct Comparison {
    new: usize,
    known: usize,
    /// An incomplete answer cannot tell, and has none.
    pub(crate) gone: Vec<GoneProblem>,
    /// The workloads and effects that the baseline has, whether it waived them or not.
    #[serde(skip)]
    listed: BTreeSet<(Workload, Effect)>,
}

#[derive(Serialize)]
pub(crate) struct GoneProblem {
    effect: Effect,
    #[serde(flatten)]
    workload: Workload,
    reason: Option<Reason>,
}

/// For each workload, the Services of other teams' concern that may go down with it.
pub(crate) type SharedServices = BTreeMap<Workload, BTreeSet<Text>>;

impl Baseline {
    pub(super) fn entry(&mut self, cluster: Option<Text>, name: Workload) -> &mut KnownWorkload {
        let workloads = match cluster {
            Some(cluster) => self.clusters.entry(cluster).or_default(),
            None => &mut self.workloads,
        };
        workloads.entry(name).or_default()
    }

    /// What it says of that cluster, and what it says of no cluster in particular.
    pub(crate) fn of_cluster(&self, name: &str) -> Self {
        let mut workloads = self.workloads.clone();
        for (workload, own) in self.clusters.get(name).into_iter().flatten() {
            let mut own = own.clone();
            let common = workloads.remove(workload).unwrap_or_default();
            own.problems.extend(common.problems);
            workloads.insert(workload.clone(), own);
        }
        Self {
            workloads,
            clusters: BTreeMap::new(),
        }
    }

    /// The clusters that it names, if it is a fleet's answer.
    pub(crate) fn clusters(&self) -> impl Iterator<Item = &Text> {
        self.clusters.keys()
    }

    /// Waives the problems that it has. `open` are the harms behind them that nothing else waives.
    pub(super) fn waive(
        &self,
        assessment: &mut Assessment,
        open: &[&Harm],
        shared_services: &SharedServices,
    ) {
        let blocked = assessment.counted().filter(|it| it.stops_drain());
        let blocked = BTreeSet::from_iter(blocked.map(|it| it.workload.clone()));
        for problem in &mut assessment.problems {
            let workload = &problem.workload;
            let Some(known) = (self.workloads.get(workload)).filter(|_| problem.counts_at_gate())
            else {
                continue;
            };
            let is_unblocked = known.was_blocked() && !blocked.contains(workload);
            let mut news = known.new_causes(problem, is_unblocked);
            if news.is_empty() {
                news = known.new_services(problem, shared_services.get(workload));
            }
            if news.is_empty() {
                problem.waiver = Some(Waiver {
                    by: WaivedBy::Baseline,
                    why: "The baseline has it, or a worse form of it.".to_owned(),
                });
            } else {
                problem.news = known.in_words(problem, &news);
            }
        }
        let risks = self.new_risks_behind(&assessment.problems, open);
        assessment.problems.extend(risks);
        problem::sort(&mut assessment.problems);
        for note in &mut assessment.notes {
            note.is_in_baseline = self.has_note(note);
        }
    }

    /// An expected problem stands for the possible one with the same effect. Once it is waived, it
    /// must not hide a risk that the baseline lacks.
    fn new_risks_behind(&self, problems: &[Problem], open: &[&Harm]) -> Vec<Problem> {
        let mut hiding = BTreeSet::new();
        for problem in problems.iter().filter(|it| it.is_in_baseline()) {
            hiding.extend((!problem.possible).then_some((&problem.workload, problem.effect)));
        }
        let is_new_risk = |harm: &&&Harm| {
            let (workload, reason) = (&harm.subject.workload, harm.finding.reason);
            let is_hidden = harm.possible && hiding.contains(&(workload, harm.effect));
            is_hidden
                && harm.when == When::Now
                && reason != Reason::HarmPossible
                && self.workloads[workload].lacks_finding(reason)
        };
        let risks = open.iter().filter(is_new_risk);
        problem::merge(risks.map(|&harm| (harm, None)).collect())
    }

    /// An answer does not list every note. One that it would not list is as old as its workload.
    fn has_note(&self, note: &Note) -> bool {
        let (known, reason) = (self.workloads.get(&note.workload), note.finding.reason);
        known.is_some_and(|known| !(note.is_listed() && known.lacks_finding(reason)))
    }

    /// `was_judged` tells the namespaces that the assessment is of.
    pub(crate) fn compare(
        &self,
        assessment: &Assessment,
        was_judged: impl Fn(&str) -> bool,
    ) -> Comparison {
        let problems = assessment.problems.iter();
        let present = BTreeSet::from_iter(problems.clone().map(|it| (&it.workload, it.effect)));
        let (mut gone, mut listed) = (Vec::new(), BTreeSet::new());
        for (workload, known) in &self.workloads {
            let can_tell = assessment.is_complete() && was_judged(&workload.namespace);
            for problem in &known.problems {
                listed.insert((workload.clone(), problem.effect));
                if can_tell && !present.contains(&(workload, problem.effect)) {
                    gone.push(GoneProblem {
                        effect: problem.effect,
                        workload: workload.clone(),
                        reason: problem.reasons.first().copied(),
                    });
                }
            }
        }
        Comparison {
            new: assessment.counted().count(),
            known: problems.filter(|it| it.is_in_baseline()).count(),
            gone,
            listed,
        }
    }
}

impl Comparison {
    /// Whether the baseline lacks it, which may also be so of one that is accepted.
    pub(crate) fn is_new(&self, problem: &Problem) -> bool {
        let is_listed = (self.listed).contains(&(problem.workload.clone(), problem.effect));
        problem.counts_at_gate() || !(problem.is_in_baseline() || is_listed)
    }
}

impl KnownWorkload {
    fn counted(&self) -> impl Iterator<Item = &KnownProblem> {
        self.problems.iter().filter(|it| it.was_counted)
    }

    /// Whether its eviction was refused. An answer then says little of what would follow.
    fn was_blocked(&self) -> bool {
        self.counted().any(|it| {
            let is_refused = it.reasons.iter().any(|reason| reason.blocks());
            it.effect == Effect::Stops && !it.possible && is_refused
        })
    }

    fn lacks_finding(&self, reason: Reason) -> bool {
        let findings = self.findings.as_ref();
        findings.is_some_and(|all| !all.iter().any(|&known| includes(known, reason)))
    }

    /// The causes of the problem that the baseline lacks, or has only with a milder result.
    fn new_causes(&self, problem: &Problem, is_unblocked: bool) -> BTreeSet<String> {
        let no_milder = Vec::from_iter(self.counted().filter(|it| it.is_no_milder_than(problem)));
        let is_listed = |reason| no_milder.iter().any(|it| it.has(reason));
        // The block hid whatever is milder than itself, but for an outage, which is a finding.
        let was_hidden = |reason: Reason| {
            let is_new_outage = reason.is_outage() && self.lacks_finding(reason);
            is_unblocked
                && problem.effect > Effect::Stops
                && (problem.possible || !is_new_outage)
                && !self.problems.iter().any(|it| it.has(reason))
        };
        let details = problem.details.iter().map(|finding| finding.reason);
        let details = details.filter(|&it| it.effect().is_some() && it != Reason::HarmPossible);
        let mut causes = Vec::from_iter(details.chain([problem.finding.cause()]));
        let unprotected = problem.findings().find(|it| it.reason == Reason::NoBudget);
        let service = unprotected.and_then(|finding| finding.may_lead_to);
        let is_new = |it: &Reason| self.findings.is_some() && self.unprotected_service != Some(*it);
        causes.extend(service.filter(is_new));
        causes.retain(|&reason| !is_listed(reason) && !was_hidden(reason));
        causes.iter().map(Reason::to_string).collect()
    }

    /// A second load balancer or webhook has the reason of the first, and shows only by its name.
    fn new_services(&self, problem: &Problem, now: Option<&BTreeSet<Text>>) -> BTreeSet<String> {
        let is_shared = |finding: &Finding| finding.harm().topic() == Topic::SharedService;
        let can_tell = !self.shared_services.is_empty() && problem.findings().any(is_shared);
        let now = now.filter(|_| can_tell).into_iter().flatten();
        now.filter(|name| !self.shared_services.contains(*name))
            .map(|name| format!("Service {name}"))
            .collect()
    }

    /// What is new of a problem whose workload had one with that effect or cause.
    fn in_words(&self, problem: &Problem, news: &BTreeSet<String>) -> Option<String> {
        let cause = problem.finding.cause();
        let mut alike = self.problems.iter().filter(|it| it.has(cause));
        if !news.contains(&cause.to_string()) {
            Some(format!("new: {}", some_of(news)))
        } else if alike.next()?.was_counted {
            Some("worse than in the baseline".to_owned())
        } else {
            Some("no longer waived".to_owned())
        }
    }
}

impl KnownProblem {
    fn is_no_milder_than(&self, problem: &Problem) -> bool {
        self.effect <= problem.effect && (problem.possible || !self.possible)
    }

    fn has(&self, reason: Reason) -> bool {
        self.reasons.iter().any(|&known| includes(known, reason))
    }
}

/// Whether `reason` is the `known` one, or what is left of that after a partial fix.
fn includes(known: Reason, reason: Reason) -> bool {
    known == reason
        || match reason {
            Reason::NoBudget | Reason::MajorityLost => known == Reason::NoReadyReplica,
            Reason::ServiceDown => known.is_endpoint_loss(),
            Reason::FailOpenWebhookDown => known == Reason::WebhookDown,
            Reason::HostPathState => known == Reason::HostPathStateLost,
            _ => false,
        }
}
