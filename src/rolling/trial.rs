//! Whether some nodes do as well together as each does alone, and if not, why.

use std::collections::VecDeque;

use serde::Serialize;

use crate::api::{Effect, Reason};
use crate::assess::{Evidence, NodeAssessment, Policy, Problem};
use crate::forecast::{Disruption, DrainerChoice, Forecaster, NodeForecast, Request};

/// Why a batch takes no further node.
#[derive(Serialize)]
pub(crate) struct Limit<'a> {
    /// One that was tried.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) node: Option<&'a str>,
    /// What would do worse with it, as `namespace/name`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) pod: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) reason: Option<Reason>,
    pub(crate) message: String,
}

impl Limit<'_> {
    pub(super) fn because(message: &str) -> Self {
        Self {
            node: None,
            pod: None,
            reason: None,
            message: message.to_owned(),
        }
    }
}

pub(super) struct Trials<'t, 'a> {
    forecaster: &'t mut Forecaster<'a>,
    drainer: DrainerChoice<'a>,
    pub(super) policy: Policy<'t>,
    /// Packing often comes back to a batch that it has just tried.
    recent: VecDeque<Trial>,
    /// The size of the smallest recent batch in which every node was expected to do worse.
    hopeless_size: Option<usize>,
}

const RECENT_TRIALS: usize = 8;

struct Trial {
    nodes: Vec<String>,
    /// What the forecaster had spent when the trial began.
    runs_spent: usize,
    fares_as_alone: Vec<bool>,
}

impl<'t, 'a> Trials<'t, 'a> {
    pub(super) fn new(
        forecaster: &'t mut Forecaster<'a>,
        drainer: DrainerChoice<'a>,
        policy: Policy<'t>,
    ) -> Self {
        Self {
            forecaster,
            drainer,
            policy,
            recent: VecDeque::new(),
            hopeless_size: None,
        }
    }

    /// For each node, whether it does as well in the batch as alone.
    pub(super) fn fare_as_alone(&mut self, batch: &[&NodeAssessment]) -> Vec<bool> {
        let nodes = Vec::from_iter(batch.iter().map(|alone| alone.node.clone()));
        let runs_spent = self.forecaster.runs_spent();
        let mut recent = self.recent.iter();
        if let Some(same) = recent.find(|it| it.runs_spent == runs_spent && it.nodes == nodes) {
            return same.fares_as_alone.clone();
        }
        let fares_as_alone = Vec::from_iter(self.new_problems(batch).iter().map(Option::is_none));
        self.recent.push_front(Trial {
            nodes,
            runs_spent,
            fares_as_alone: fares_as_alone.clone(),
        });
        self.recent.truncate(RECENT_TRIALS);
        fares_as_alone
    }

    /// For each node, the worst problem that it has in the batch and not alone.
    fn new_problems(&mut self, batch: &[&NodeAssessment]) -> Vec<Option<Problem>> {
        let names = Vec::from_iter(batch.iter().map(|alone| alone.node.as_str()));
        let are_all_expected = |problems: &[Option<Problem>]| {
            let mut problems = problems.iter();
            problems.all(|problem| problem.as_ref().is_some_and(|it| !it.possible))
        };
        // If the first run shows harm for every node, no further run can change the result.
        if let Some(size) = self.hopeless_size.take_if(|size| batch.len() >= *size)
            && let Some(together) = self.forecaster.expected_causes(&names, self.drainer)
        {
            let problems = self.compare(batch, &together);
            if are_all_expected(&problems) {
                self.hopeless_size = Some(size);
                return problems;
            }
        }
        let request = Request::new(&names, Disruption::Drain(self.drainer));
        let together = self.forecaster.causes(&request);
        let problems = self.compare(batch, &together);
        if are_all_expected(&problems) {
            self.hopeless_size = Some(batch.len());
        }
        problems
    }

    fn compare(
        &self,
        batch: &[&NodeAssessment],
        together: &[NodeForecast],
    ) -> Vec<Option<Problem>> {
        let new_problem = |alone: &&NodeAssessment| {
            let place = together.partition_point(|forecast| forecast.node < alone.node);
            let assessment = Evidence::of_forecasts(together.get(place)).judge(self.policy);
            let mut problems = assessment.problems.into_iter();
            problems.find(|problem| is_new(problem, &alone.assessment.problems))
        };
        batch.iter().map(new_problem).collect()
    }

    /// What `next` would do to the batch.
    pub(super) fn limit<'n>(
        &mut self,
        batch: &[&NodeAssessment],
        next: &'n NodeAssessment,
    ) -> Limit<'n> {
        let problems = self.new_problems(&[batch, &[next]].concat());
        let Some(problem) = problems.into_iter().flatten().next() else {
            return Limit::because(
                "The search for more nodes was cut short, to keep planning quick.",
            );
        };
        Limit {
            node: Some(&next.node),
            pod: problem.first_pod(),
            reason: Some(problem.finding.reason),
            message: problem.finding.message,
        }
    }
}

fn is_new(problem: &Problem, alone: &[Problem]) -> bool {
    // A waiver lets a pod wait or go with its own node. It does not let more of them do so at once.
    let is_tolerated =
        !problem.counts_at_gate() && (problem.possible || problem.effect > Effect::Stranded);
    // A trial is brief. The rehearsal of the batches says what is still in doubt.
    if is_tolerated || problem.finding.reason == Reason::TooFewRuns {
        return false;
    }
    !alone.iter().any(|known| {
        (&known.workload, known.effect) == (&problem.workload, problem.effect)
            && (problem.possible || (!known.possible && known.pods.len() >= problem.pods.len()))
            && (known.counts_at_gate() || !problem.counts_at_gate())
    })
}
