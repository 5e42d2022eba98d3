//! What one row of a report means: its harms, its verdict, and the finding behind that.

use std::cmp::Reverse;

use super::harm::{Harm, Subject, When};
use crate::api::{
    Confidence, Effect, Eviction, Fate, Finding, Outcome, PodReport, Reason, Topic, Verdict,
    Victim, Weight, Workload,
};

/// Every harm that the row tells of, to its own pod and to others.
pub(crate) fn harms(row: &PodReport) -> Vec<Harm> {
    let eviction = hindrance(row);
    let mut consequences = Vec::from_iter(of_fate(row));
    for finding in &row.findings {
        consequences.extend(of_finding(row, finding));
    }
    consequences.extend(of_kill(row));
    let mut harms = of_eviction(row, eviction, &consequences);
    if eviction == Eviction::Blocked {
        for harm in &mut consequences {
            harm.when = When::IfForced;
        }
    }
    harms.append(&mut consequences);
    harms
}

/// The harms with that effect that the row's own pod is expected to suffer.
pub(super) fn own_harms(row: &PodReport, effect: Effect) -> Vec<Harm> {
    let mut harms = harms(row);
    harms.retain(|harm| {
        let subject = &harm.subject;
        harm.effect == effect
            && !harm.possible
            && subject.pod.as_deref() == Some(&row.name)
            && subject.workload.namespace == row.namespace
    });
    harms
}

/// The verdict that this pod alone would give.
pub(crate) fn verdict(row: &PodReport) -> Verdict {
    let harm = worst_harm(row).map_or(Verdict::Safe, |harm| harm.verdict());
    match unread_owner(row) {
        Some(_) => harm.max(Verdict::Unknown),
        None => harm,
    }
}

/// The finding behind the row's verdict, or else its first.
pub(crate) fn main_finding(row: &PodReport) -> Option<Finding> {
    let of_harm = worst_harm(row).map(|harm| harm.finding);
    of_harm.or_else(|| unread_owner(row).or(row.findings.first()).cloned())
}

/// Sorts rows worst first, then by what depends on them, then by namespace and name.
pub(crate) fn sort(rows: &mut [PodReport]) {
    rows.sort_by(|a, b| (&a.namespace, &a.name, &a.uid).cmp(&(&b.namespace, &b.name, &b.uid)));
    rows.sort_by_cached_key(|row| {
        let mut reasons = row.findings.iter().map(|finding| finding.reason);
        let dependent = reasons.find(|it| it.is_endpoint_loss() || it.topic() == Topic::Dependent);
        (
            Reverse(verdict(row)),
            dependent.is_none(),
            dependent,
            row.fate,
        )
    });
}

/// Why the pod's fate cannot be told, where that is for want of data and not of a rule.
pub(super) fn unread_owner(row: &PodReport) -> Option<&Finding> {
    let is_unread =
        |it: &&Finding| matches!(it.reason, Reason::OwnerNotCollected | Reason::DataMissing);
    let is_unjudged = row.fate == Fate::Unknown && !row.has_finding(Reason::UnknownController);
    row.findings.iter().find(is_unread).filter(|_| is_unjudged)
}

fn worst_harm(row: &PodReport) -> Option<Harm> {
    let now = harms(row).into_iter().filter(|harm| harm.when == When::Now);
    now.min_by_key(|harm| (Reverse(harm.verdict()), harm.effect))
}

/// The eviction as it bears on the drain now. Once a pod has been forced out, its forecast no
/// longer holds the drain up, and its fate counts.
fn hindrance(row: &PodReport) -> Eviction {
    match (row.eviction, row.outcome) {
        (Eviction::Hangs, Outcome::Terminating) => Eviction::Hangs,
        _ if row.evicted_at.is_some() => Eviction::Allowed,
        (eviction, _) => eviction,
    }
}

/// A risk has passed once the pod is replaced, or gone for good.
fn is_settled(row: &PodReport) -> bool {
    matches!(row.outcome, Outcome::Replaced | Outcome::Gone)
}

fn findings_where(row: &PodReport, is_wanted: impl Fn(Reason) -> bool) -> Vec<Finding> {
    let wanted = row
        .findings
        .iter()
        .filter(|finding| is_wanted(finding.reason));
    wanted.cloned().collect()
}

fn own_harm(row: &PodReport, effect: Effect, finding: Finding) -> Harm {
    Harm {
        is_likely: row.confidence == Confidence::Likely,
        ..Harm::with_effect(effect, Subject::of_row(row), &row.node, finding)
    }
}

/// One harm for each thing that refuses the eviction, since each must be cleared or accepted.
fn of_eviction(row: &PodReport, eviction: Eviction, consequences: &[Harm]) -> Vec<Harm> {
    if !eviction.stops_drain() && eviction != Eviction::Forced {
        return Vec::new();
    }
    let about_eviction = findings_where(row, Reason::is_about_eviction);
    let mut blockers = findings_where(row, Reason::blocks);
    if blockers.is_empty() {
        // The pod only waits, and either the drainer or its operator does not wait that long.
        let lead = about_eviction
            .iter()
            .min_by_key(|it| it.reason.effect().is_none());
        blockers.push(
            lead.cloned()
                .unwrap_or_else(|| Finding::general(Reason::DrainStuck)),
        );
    }
    let forces = about_eviction
        .iter()
        .find(|it| it.reason == Reason::DrainerForces);
    let stranding = consequences
        .iter()
        .find(|it| it.effect == Effect::Stranded && !it.possible);
    let is_lost_if_forced = eviction == Eviction::Blocked && row.fate == Fate::Lost;
    let harm_of = |mut blocker: Finding| {
        if let Some(forces) = forces.filter(|_| eviction == Eviction::Forced) {
            return Harm {
                aliases: vec![blocker.reason],
                details: vec![blocker],
                ..own_harm(row, Effect::Disrupted, forces.clone())
            };
        }
        let mut details = about_eviction.clone();
        // Where the pod waits for a replacement that cannot run, that is the cause to clear.
        if let Some(root) = stranding.filter(|_| blocker.reason.waits_for_replacement()) {
            blocker.remedy.clone_from(&root.finding.remedy);
            details.extend(root.details.iter().cloned());
        }
        if is_lost_if_forced {
            blocker.message += " If it is forced out, it is lost.";
        }
        let aliases = match blocker.reason.topic() {
            Topic::Wait => about_eviction.iter().map(|it| it.reason).collect(),
            _ => Vec::new(),
        };
        let mut harm = Harm {
            details,
            aliases,
            ..own_harm(row, Effect::Stops, blocker)
        };
        if harm.finding.reason.keeps_node() {
            harm.subject = Subject::object(Workload::node(&row.node));
        }
        harm
    };
    blockers.into_iter().map(harm_of).collect()
}

fn of_fate(row: &PodReport) -> Option<Harm> {
    let counted = row.counted_fate();
    let fate = counted.min(row.observed_fate.unwrap_or(counted));
    let (effect, fallback) = match fate {
        Fate::Lost => (Effect::Lost, Reason::NotWanted),
        Fate::Stranded => (Effect::Stranded, Reason::ReplacementStranded),
        Fate::Returns => (Effect::Disrupted, Reason::ToleratesCordon),
        Fate::Unknown if unread_owner(row).is_none() && row.outcome != Outcome::Replaced => {
            (Effect::Lost, Reason::UnknownController)
        }
        _ => return None,
    };
    let mut details = findings_where(row, Reason::is_about_fate);
    let lead = details
        .iter()
        .min_by_key(|it| it.reason.effect() != Some(effect));
    let lead = lead.cloned().unwrap_or_else(|| Finding::general(fallback));
    // The first cause decides. Those after it tell why the other nodes will not do either.
    let mut aliases = Vec::from_iter(details.first().map(|first| first.reason));
    let any_cause = [Reason::Unschedulable, Reason::ReplacementStranded];
    aliases.extend(
        any_cause
            .into_iter()
            .filter(|&reason| row.has_finding(reason)),
    );
    if fate == Fate::Lost {
        details.extend(findings_where(row, |reason| {
            reason == Reason::EmptyDirState
        }));
    }
    Some(Harm {
        possible: fate == Fate::Unknown,
        details,
        aliases,
        ..own_harm(row, effect, as_things_stand(row, fate, lead))
    })
}

/// Once a pod is lost, it is too late to save it first.
fn as_things_stand(row: &PodReport, fate: Fate, finding: Finding) -> Finding {
    if fate != Fate::Lost || row.evicted_at.is_none() {
        return finding;
    }
    let remedy = match row.rescue_secret {
        Some(_) => format!(
            "kubectl drainsight restore {} prints its manifest, to apply again.",
            row.full_name()
        ),
        None => "If it matters, apply a copy saved with backup, or have its team run it again."
            .to_owned(),
    };
    Finding::new(finding.reason, finding.message, remedy)
}

/// The harms that a finding is by itself, whatever the pod's eviction and fate.
fn of_finding(row: &PodReport, finding: &Finding) -> Vec<Harm> {
    let reason = finding.reason;
    let possible = match reason.weight() {
        // What refuses an eviction is told by `of_eviction`, and a loss says all of a lost pod.
        _ if reason.blocks() && hindrance(row).stops_drain() => return Vec::new(),
        _ if reason.keeps_node() => return Vec::new(),
        _ if matches!(reason, Reason::EmptyDirState | Reason::Preempted)
            && row.counted_fate() == Fate::Lost =>
        {
            return Vec::new();
        }
        Weight::Harms(_) => false,
        Weight::Risks(_) if !is_settled(row) => true,
        _ => return Vec::new(),
    };
    let Some(effect) = finding.harm().effect() else {
        return Vec::new();
    };
    let mut harm = Harm {
        possible,
        ..own_harm(row, effect, finding.clone())
    };
    if reason == Reason::VolumeLost {
        // The volume is its claim's, so the pod cannot call it disposable.
        harm.subject.is_disposable = finding.victims.iter().any(|claim| claim.disposable);
    } else if !finding.victims.is_empty() {
        return finding
            .victims
            .iter()
            .flat_map(|victim| of_victim(row, &harm, victim))
            .collect();
    }
    if reason == Reason::NoReadyReplica {
        // An outage and the Services that it takes down are one risk, under either name.
        let services = row.findings.iter().map(|it| it.reason);
        harm.aliases
            .extend(services.filter(|it| it.is_endpoint_loss()));
    }
    if possible && effect == Effect::Stranded && hindrance(row) == Eviction::Waits {
        // Its budget waits for a replacement like its own, and that one may not run either.
        let stop = Harm {
            effect: Effect::Stops,
            ..harm.clone()
        };
        return vec![stop, harm];
    }
    vec![harm]
}

/// `cause` is the harm as the drained pod's finding tells it.
fn of_victim(row: &PodReport, cause: &Harm, victim: &Victim) -> Vec<Harm> {
    let (effect, then) = match victim.fate {
        Fate::Lost => (Effect::Lost, ", and nothing replaces it"),
        Fate::Stranded => (Effect::Stranded, ", and its own replacement cannot run"),
        Fate::Unknown => (
            Effect::Disrupted,
            ", and no rule says whether it is replaced",
        ),
        _ => (Effect::Disrupted, ""),
    };
    let what = match (cause.finding.harm(), cause.possible) {
        (Reason::PreemptsPods, false) => "is preempted",
        (Reason::PreemptsPods, true) => "may be preempted",
        _ => "is deleted",
    };
    let workload = row.workload();
    let message = match cause.finding.harm() {
        Reason::VolumeServerDown => {
            format!("It mounts a volume that {workload} serves, and stalls until that is back.")
        }
        _ => format!("It {what} when {workload} leaves {}{then}.", row.node),
    };
    let mut harm = Harm {
        effect,
        subject: Subject::of_victim(victim),
        finding: Finding {
            message,
            victims: Vec::new(),
            ..cause.finding.clone()
        },
        ..cause.clone()
    };
    if victim.owners.is_empty() {
        harm.aliases.push(Reason::BarePod);
    } else if harm.subject.workload == row.workload() {
        harm.aliases
            .extend(of_fate(row).map(|own| own.finding.reason));
    }
    let consequence = |&reason: &Reason| {
        let summary = reason.meaning().summary;
        let finding = Finding {
            reason,
            may_lead_to: None,
            message: format!("{} {summary}", harm.finding.message),
            ..harm.finding.clone()
        };
        Some(Harm {
            effect: reason.effect()?,
            finding,
            details: vec![harm.finding.clone()],
            aliases: Vec::new(),
            ..harm.clone()
        })
    };
    let mut harms = Vec::from_iter(victim.leads_to.iter().filter_map(consequence));
    if victim.fate == Fate::Unknown {
        let mut loss = Harm {
            effect: Effect::Lost,
            possible: true,
            ..harm.clone()
        };
        loss.aliases.push(Reason::UnknownController);
        harms.push(loss);
    }
    harms.push(harm);
    harms
}

/// The forecast was of an eviction. A pod that its budget or its kubelet would have held back has
/// gone regardless, and any other has yet to show that it comes back.
fn of_kill(row: &PodReport) -> Option<Harm> {
    let finding = row
        .findings
        .iter()
        .find(|it| it.reason == Reason::KilledWithNode)?;
    let was_held_back = !matches!(row.eviction, Eviction::Allowed | Eviction::Skipped);
    (was_held_back || !is_settled(row)).then(|| Harm {
        possible: !was_held_back,
        ..own_harm(row, Effect::Disrupted, finding.clone())
    })
}
