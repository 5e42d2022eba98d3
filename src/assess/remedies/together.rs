//! Fixes that each work alone may not work together: their replicas share the room that a drain
//! needs, and one blocker can hide another. This asks a command's question again with all of them.

use jiff::Timestamp;

use super::fix::Change;
use super::{edit, is_worse};
use crate::api::{Effect, Verdict};
use crate::assess::{Assessment, Problem};
use crate::cluster::{Cluster, Snapshot};
use crate::forecast::{Rules, SimulatedCluster};

/// Whose added replicas are done without, in the order tried. A drain comes before an outage, and
/// what others depend on comes before the rest.
const DISPENSABLE: [fn(&Problem) -> bool; 3] = [
    |_| false,
    |problem| problem.effect == Effect::Down && problem.is_plain_outage(),
    |problem| problem.effect == Effect::Down,
];

/// What the manifests of an assessment's fixes do together.
#[derive(Clone, Debug)]
pub(crate) struct WithFixes {
    /// The blockers whose fix showed only once the others were made.
    pub(crate) further: Vec<Problem>,
    /// The answer with all the manifests, those of `further` too.
    pub(crate) after: Assessment,
}

pub(crate) struct Together<'a> {
    pub(crate) facts: (&'a Snapshot, &'a Rules, Timestamp),
    /// Whether a problem's fix is asked for.
    pub(crate) is_wanted: &'a dyn Fn(&Problem) -> bool,
    /// The command's own answer for a changed cluster.
    pub(crate) judge: &'a dyn Fn(&Snapshot) -> Option<Assessment>,
    pub(crate) advise: &'a dyn Fn(&Snapshot, &mut Assessment),
}

struct Trial {
    fixed: Vec<Problem>,
    snapshot: Snapshot,
    after: Assessment,
    /// How many problems the fixes bring about, and how many blockers they were to clear and do not.
    faults: usize,
}

impl Problem {
    /// Whether an edit has brought it about, and it is expected or would trip `--fail-on blocked`.
    pub(crate) fn is_new_since(&self, before: &Assessment) -> bool {
        let is_as_grave = |it: &Problem| it.workload == self.workload && it.level() >= self.level();
        is_worse(self, before)
            || (self.level() >= Verdict::Blocked && !before.problems.iter().any(is_as_grave))
    }
}

impl Together<'_> {
    /// Holds back the fixes that do more harm than good, and notes what the others come to.
    pub(crate) fn settle(&self, assessment: &mut Assessment) {
        let wanted = Vec::from_iter(assessment.counted().filter(|it| self.has_manifests(it)));
        if wanted.is_empty() {
            return;
        }
        let (mut best, mut tried) = (None::<(Trial, _)>, usize::MAX);
        for is_dispensable in DISPENSABLE {
            let holds_back = move |problem: &Problem| {
                is_dispensable(problem) && problem.fix.as_ref().is_some_and(|fix| fix.adds_pods())
            };
            let kept = wanted.iter().copied().filter(|it| !holds_back(it));
            let kept = Vec::from_iter(kept.cloned());
            let is_solved = best.as_ref().is_some_and(|(best, _)| best.faults == 0);
            if is_solved || kept.len() == tried {
                continue;
            }
            tried = kept.len();
            if let Some(trial) = self.play(kept, assessment)
                && (best.as_ref()).is_none_or(|(best, _)| trial.faults < best.faults)
            {
                best = Some((trial, holds_back));
            }
        }
        let Some((trial, holds_back)) = best else {
            return;
        };
        for problem in &mut assessment.problems {
            let is_held_back = self.has_manifests(problem) && holds_back(problem);
            if let Some(fix) = &mut problem.fix {
                fix.is_held_back = is_held_back;
            }
        }
        assessment.with_fixes = Some(Box::new(self.go_further(trial, assessment)));
    }

    fn has_manifests(&self, problem: &Problem) -> bool {
        let mut manifests = problem.fix.iter().flat_map(|fix| &fix.manifests);
        (self.is_wanted)(problem) && manifests.next().is_some()
    }

    /// Adds the fixes of the blockers that are left, if fewer are left then.
    fn go_further(&self, mut trial: Trial, before: &Assessment) -> WithFixes {
        if !trial.after.finishes() {
            (self.advise)(&trial.snapshot, &mut trial.after);
        }
        let blockers = |after: &Assessment| after.counted().filter(|it| it.stops_drain()).count();
        let left = trial.after.counted();
        let further = left.filter(|it| it.stops_drain() && self.has_manifests(it));
        let further = Vec::from_iter(further.cloned());
        if !further.is_empty()
            && let Some(next) = self.play([&trial.fixed[..], &further].concat(), before)
            && blockers(&next.after) < blockers(&trial.after)
            && next.faults <= trial.faults
        {
            let after = next.after;
            return WithFixes { further, after };
        }
        WithFixes {
            further: Vec::new(),
            after: trial.after,
        }
    }

    fn play(&self, fixed: Vec<Problem>, before: &Assessment) -> Option<Trial> {
        let (snapshot, rules, now) = self.facts;
        let mut cluster = SimulatedCluster::new(snapshot.clone(), rules, now);
        for change in Change::all_for(&fixed) {
            // A pod that finds no room shows in the answer.
            edit::apply(&change.manifest, &mut cluster);
        }
        let snapshot = Cluster::clone(cluster.snapshot()).snapshot();
        let after = (self.judge)(&snapshot)?;
        let is_fault = |problem: &&Problem| {
            let was_to_go = |it: &Problem| {
                (&it.workload, it.effect) == (&problem.workload, problem.effect)
                    && it.level() >= Verdict::Blocked
            };
            problem.is_new_since(before) || fixed.iter().any(was_to_go)
        };
        let faults = after.counted().filter(is_fault).count();
        Some(Trial {
            fixed,
            snapshot,
            after,
            faults,
        })
    }
}
