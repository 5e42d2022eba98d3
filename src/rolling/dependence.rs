//! What a roll needs in order to get through: its order, the room of a pod that it kills, or the end
//! of a cordon. Each is shown by playing the roll again without it.

use std::collections::BTreeSet;

use super::Baseline;
use super::comparison::Summary;
use super::rehearsal::{self, Played};
use super::report::{Casualty, CasualtyFate, Dependence, Needs, Trouble};
use super::roll::{Roll, RollVariation, WhatIf};
use super::schedule::{Schedule, Upgrade};
use crate::api::{Effect, Reason, Workload};
use crate::assess::{Harm, When};
use crate::cluster::{Budget, Text};
use crate::forecast::{OldNode, StepVariation};
use crate::wording::{at_most, some_of};

/// Limits the replays of one roll. Counted in pods played.
const WORK: usize = 100_000;
const MOST_REPLAYS: usize = 32;
const MOST_LOSSES: usize = 3;
/// A replay must show the same with each of so many seeds, or the scheduler's luck may be the cause.
const SEEDS: usize = 2;

/// A roll that is too large gets none.
pub(super) fn affordable_replays(baseline: &Baseline, schedule: &Schedule) -> usize {
    (WORK / rehearsal::work(baseline, schedule)).min(MOST_REPLAYS)
}

/// Whether no order of nodes and no room can get a drain past it.
pub(super) fn is_lasting(reason: Reason) -> bool {
    matches!(reason, Reason::BudgetNeverOpens | Reason::MultipleBudgets)
}

pub(super) struct Replays<'p, 'a> {
    baseline: &'a Baseline<'a>,
    played: &'p Played<'a>,
    /// What stops or is stranded as things are, with one choice by the scheduler or another.
    known: BTreeSet<(&'p Workload, Effect)>,
    left: usize,
}

/// Why the roll would not get through, with the other order in which that is so.
pub(super) struct InOtherOrder {
    pub(super) dependence: Dependence,
    /// Set where the drainer may well choose that order.
    pub(super) risk: Option<Harm>,
}

fn troubles(harms: &[Harm]) -> impl Iterator<Item = &Harm> {
    harms.iter().filter(|harm| {
        matches!(harm.effect, Effect::Stops | Effect::Stranded)
            && !harm.possible
            && harm.when != When::IfForced
    })
}

impl<'p, 'a> Replays<'p, 'a> {
    pub(super) fn of(baseline: &'a Baseline<'a>, played: &'p Played<'a>) -> Self {
        let alike = played.others.iter().filter(|other| other.is_ordinary());
        let harms = alike.map(Summary::harms);
        let harms = harms.chain([&played.roll.tracker.evidence.harms[..]]);
        let known = harms.flat_map(troubles);
        let mut replays = Self {
            baseline,
            played,
            known: known.map(|it| (&it.subject.workload, it.effect)).collect(),
            left: 0,
        };
        // Beside the many runs of a small roll, a few more do not count.
        if played.is_small(baseline) || replays.is_suspect() {
            replays.left = affordable_replays(baseline, &played.schedule);
        }
        replays
    }

    /// Whether room is short somewhere, a pod has left under a budget that is closed today, or a
    /// node is cordoned.
    fn is_suspect(&self) -> bool {
        let (snapshot, roll) = (self.baseline.snapshot, &self.played.roll);
        let budgets = roll
            .tracker
            .states()
            .filter_map(|(_, it)| it.budget.as_ref());
        let mut budgets =
            budgets.filter_map(|key| snapshot.get::<Budget>(&key.namespace, &key.name));
        let mut harms = troubles(&roll.tracker.evidence.harms);
        roll.is_tight
            || budgets.any(|budget| budget.status.disruptions_allowed == 0)
            || harms.any(|harm| harm.effect == Effect::Stops && !is_lasting(harm.finding.reason))
            || !self.cordoned_nodes().is_empty()
    }

    fn cordoned_nodes(&self) -> Vec<Text> {
        let pools = self.played.schedule.pools.iter();
        let returning = pools.filter(|pool| pool.drainer.old_node != OldNode::Deleted);
        let nodes = returning.flat_map(|pool| &pool.nodes);
        let cordoned = nodes.filter(|node| node.spec.unschedulable);
        cordoned.map(|node| node.meta.name.clone()).collect()
    }

    fn play(&mut self, schedule: &Schedule, what_if: &WhatIf, number: usize) -> Option<Roll<'a>> {
        self.left = self.left.checked_sub(1)?;
        let usual = self.played.variation;
        let step = StepVariation {
            seed: usual.step.seed + 4 * number as u64,
            ..usual.step
        };
        let variation = RollVariation { step, ..usual };
        Some(Roll::play(self.baseline, schedule, variation, what_if))
    }

    /// The first thing that stops the replay and not the roll, or else the first that it strands.
    fn new_trouble(
        &mut self,
        schedule: &Schedule,
        what_if: &WhatIf,
        counts: impl Fn(&Harm) -> bool,
    ) -> Option<Harm> {
        let mut found: Option<Vec<Harm>> = None;
        for number in 0..SEEDS {
            let roll = self.play(schedule, what_if, number)?;
            let is_new = |harm: &&Harm| {
                let workload = &harm.subject.workload;
                let is_known = |effect| self.known.contains(&(workload, effect));
                !is_known(Effect::Stops) && !is_known(harm.effect) && !what_if.rescues(workload)
            };
            let new = troubles(&roll.tracker.evidence.harms).filter(is_new);
            let new = Vec::from_iter(new.filter(|harm| counts(harm)));
            let shared = found.get_or_insert_with(|| new.iter().copied().cloned().collect());
            shared.retain(|harm| {
                let key = (&harm.subject.workload, harm.effect);
                new.iter()
                    .any(|it| (&it.subject.workload, it.effect) == key)
            });
            if shared.is_empty() {
                return None;
            }
        }
        found?.into_iter().min_by_key(|harm| harm.effect)
    }

    /// Tries the reverse order, and the drainer's own where `upgrade` gives another.
    pub(super) fn on_order(&mut self, upgrade: &Upgrade) -> Option<InOtherOrder> {
        let Played { schedule, roll, .. } = self.played;
        if self.left == 0 || roll.steps.len() < 2 || !schedule.can_be_reordered() {
            return None;
        }
        let mut by_name = upgrade.nodes.to_vec();
        by_name.sort_unstable();
        let unordered = Upgrade {
            nodes: &by_name,
            keeps_order: false,
            ..*upgrade
        };
        let own = Schedule::of(&unordered, &self.baseline.context()).ok();
        let mut orders = Vec::from_iter(own.map(|own| (own, "the drainer's own order")));
        orders.push((schedule.reversed(), "reverse order"));
        // The runs in other orders have been played already, so one that differs is worth a try.
        let mut others = self.played.others.iter();
        let differing = others.find(|other| {
            other.variation.shuffles_nodes && other.stops_at.is_some() != roll.stop.is_some()
        });
        orders.extend(differing.map(|other| {
            let seed = other.variation.step.seed;
            (schedule.shuffled(seed), "another order")
        }));
        let mut tried = vec![schedule.order()];
        for (other, name) in orders {
            let order = other.order();
            if tried.contains(&order) {
                continue;
            }
            tried.push(order.clone());
            let found = self.finishes_instead(&other, name, &order);
            if let Some(found) = found.or_else(|| self.stops_instead(&other, name, order)) {
                return Some(found);
            }
        }
        None
    }

    fn finishes_instead(
        &mut self,
        other: &Schedule,
        name: &str,
        order: &[Vec<Text>],
    ) -> Option<InOtherOrder> {
        let harms = troubles(&self.played.roll.tracker.evidence.harms);
        let stops = Vec::from_iter(harms.filter(|harm| harm.effect == Effect::Stops));
        let stop = *stops.first()?;
        let mut alike = self.played.others.iter().filter(|it| it.is_ordinary());
        if stops.iter().any(|harm| is_lasting(harm.finding.reason))
            || alike.any(|roll| roll.stops_at.is_none())
        {
            return None;
        }
        for number in 0..SEEDS {
            let roll = self.play(other, &WhatIf::default(), number)?;
            if roll.stop.is_some() {
                return None;
            }
        }
        let nodes = at_most(8, order.iter().flatten());
        let message = format!(
            "The order matters. It stops in this one, and finishes in {name}: {nodes}. Rehearse \
             that to see what it costs."
        );
        let needs = Needs::Order {
            finishes_in: order.to_vec(),
            stops_in: self.played.schedule.order(),
        };
        Some(InOtherOrder {
            dependence: Dependence::new(needs, message, stop),
            risk: None,
        })
    }

    fn stops_instead(
        &mut self,
        other: &Schedule,
        name: &str,
        order: Vec<Vec<Text>>,
    ) -> Option<InOtherOrder> {
        let stops = |harm: &Harm| harm.effect == Effect::Stops;
        let stop = self.new_trouble(other, &WhatIf::default(), stops)?;
        let schedule = &self.played.schedule;
        let may_choose = schedule.may_choose(other);
        let next_step = if may_choose {
            "The drainer may choose that order, so clear the cause first."
        } else {
            "Keep to this order."
        };
        let message = format!(
            "The order matters. {} in this one, but in {name} {}. {next_step}",
            self.success(&stop),
            failure(&stop)
        );
        let risk = format!("In another order of nodes: {}", stop.finding.message);
        let needs = Needs::Order {
            finishes_in: schedule.order(),
            stops_in: order,
        };
        Some(InOtherOrder {
            dependence: Dependence::new(needs, message, &stop),
            risk: may_choose.then(|| stop.as_risk(risk)),
        })
    }

    /// The casualties whose rescue would make for trouble that `counts`.
    pub(super) fn on_losses(&mut self, counts: impl Fn(&Harm) -> bool) -> Vec<Dependence> {
        let mut rest = self.played.roll.casualties();
        let mut found = Vec::new();
        while !rest.is_empty() && found.len() < MOST_LOSSES {
            let Some((needed, harm)) = self.fewest_that_matter(rest.clone(), &counts) else {
                break;
            };
            rest.retain(|each| needed.iter().all(|it| it.workload != each.workload));
            let (rescue, them) = match needed.len() {
                1 => ("that is", "it"),
                _ => ("those are", "them"),
            };
            let message = format!(
                "{} only because {}. If {rescue} rescued, {}. To keep {them}, add room first.",
                self.success(&harm),
                some_of(needed.iter().map(what_befalls)),
                failure(&harm)
            );
            let needs = Needs::Loss { casualties: needed };
            found.push(Dependence::new(needs, message, &harm));
        }
        found
    }

    /// Rescues them all and, if that makes for trouble, leaves out ever smaller parts of them for as
    /// long as it still does.
    fn fewest_that_matter(
        &mut self,
        mut needed: Vec<Casualty>,
        counts: &impl Fn(&Harm) -> bool,
    ) -> Option<(Vec<Casualty>, Harm)> {
        let played = self.played;
        let rescuing = |rescued: &[Casualty]| WhatIf {
            rescued: rescued.to_vec(),
            ..WhatIf::default()
        };
        let mut harm = self.new_trouble(&played.schedule, &rescuing(&needed), counts)?;
        let mut part = needed.len();
        while part > 1 && self.left > 0 {
            part = part.div_ceil(2);
            let mut start = 0;
            while start < needed.len() && self.left > 0 {
                let fewer = [&needed[..start], needed.get(start + part..).unwrap_or(&[])].concat();
                let is_as_bad = |other: &Harm| other.effect <= harm.effect && counts(other);
                let still = (!fewer.is_empty())
                    .then(|| self.new_trouble(&played.schedule, &rescuing(&fewer), is_as_bad));
                match still.flatten() {
                    Some(still) => (needed, harm) = (fewer, still),
                    None => start += part,
                }
            }
        }
        Some((needed, harm))
    }

    /// A roll is taken to uncordon each node after its turn, but whoever cordoned one may keep it so.
    pub(super) fn on_cordons(&mut self) -> Option<Dependence> {
        let nodes = Some(self.cordoned_nodes()).filter(|nodes| !nodes.is_empty())?;
        let what_if = WhatIf {
            keeps_cordons: true,
            ..WhatIf::default()
        };
        let played = self.played;
        let harm = self.new_trouble(&played.schedule, &what_if, |_| true)?;
        let message = format!(
            "{} only if you uncordon what is cordoned already, after its turn: {}. Otherwise {}.",
            self.success(&harm),
            some_of(&nodes),
            failure(&harm)
        );
        Some(Dependence::new(Needs::Uncordon { nodes }, message, &harm))
    }

    /// What the roll achieves by escaping that harm, to start a sentence.
    fn success(&self, escaped: &Harm) -> String {
        match escaped.effect {
            Effect::Stops if self.played.is_whole && self.played.roll.stop.is_none() => {
                "It finishes".to_owned()
            }
            Effect::Stops => format!("It gets past {}", escaped.node),
            _ => format!("The pods of {} find room", escaped.node),
        }
    }
}

fn failure(harm: &Harm) -> String {
    let (workload, node, reason) = (&harm.subject.workload, &harm.node, harm.finding.cause());
    match harm.effect {
        Effect::Stops if workload.kind == "Node" => format!("it stops at {node} ({reason})"),
        Effect::Stops => format!("{workload} stops it at {node} ({reason})"),
        _ => format!("{workload} is stranded ({reason})"),
    }
}

fn what_befalls(casualty: &Casualty) -> String {
    let Casualty { workload, node, .. } = casualty;
    match casualty.fate {
        CasualtyFate::Lost if workload.kind == "Job" => format!("{workload} fails at {node}"),
        CasualtyFate::Lost => format!("{workload} is lost at {node}"),
        CasualtyFate::Preempted => format!("{workload} is preempted at {node}"),
        CasualtyFate::Stranded => format!("{workload} is stranded at {node}"),
    }
}

impl Dependence {
    fn new(needs: Needs, message: String, escaped: &Harm) -> Self {
        let otherwise = Trouble {
            effect: escaped.effect,
            workload: escaped.subject.workload.clone(),
            node: escaped.node.clone(),
            reason: escaped.finding.cause(),
            message: escaped.finding.message.clone(),
        };
        Self {
            needs,
            message,
            otherwise,
        }
    }
}
