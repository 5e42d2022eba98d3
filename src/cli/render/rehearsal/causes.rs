//! Groups what goes wrong in a roll by what happens, and tells each workload's fate once.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use crate::api::{Confidence, Finding, Reason, Stake, Verdict};
use crate::cli::render::causes::{Cause, Entry, Line};
use crate::cli::teams::Teams;
use crate::cluster::Text;
use crate::rolling::Workload;
use crate::rolling::report::{End, Fix, NodeFinding, Rehearsal, RoomNeeded, WorkloadReport};
use crate::wording::{at_most, counted, some_of};

/// How many entries a heading has, unless it is unfolded.
const SHOWN_ENTRIES: usize = 3;
/// For what is lost or stops the roll, each of which needs somebody.
const SHOWN_URGENT_ENTRIES: usize = 40;
const NAMED_WORKLOADS: usize = 5;

/// In the order in which they are shown.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Heading {
    FixFirst,
    Room,
    Lost,
    Nodes,
    Stranded,
    Down,
    Disrupted,
    AtRisk,
}

impl Heading {
    fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::FixFirst => ("FIX FIRST", "stops the roll"),
            Self::Room => ("ROOM", "too little on the other nodes"),
            Self::Lost => ("LOST", "the workload or its data is gone for good"),
            Self::Nodes => ("NODES", "harm that belongs to no pod"),
            Self::Stranded => ("STRANDED", "ends with fewer Ready replicas"),
            Self::Down => ("DOWN", "no Ready replica for a while"),
            Self::Disrupted => ("DISRUPTED", "harmed, but keeps a Ready replica"),
            Self::AtRisk => ("AT RISK", "harm is possible, but not expected"),
        }
    }
}

pub(super) enum Problem<'a> {
    Fix(&'a Fix),
    /// With those of its workloads that are shown.
    Room(&'a RoomNeeded, Vec<&'a Workload>),
    Node(&'a NodeFinding),
    Harm(Harm<'a>),
}

pub(super) struct Harm<'a> {
    heading: Heading,
    report: &'a WorkloadReport,
    finding: Option<&'a Finding>,
    node: Option<&'a Text>,
    /// Whether it comes only after the stop.
    is_later: bool,
}

impl<'a> Harm<'a> {
    fn of(report: &'a WorkloadReport, is_later: bool, with_accepted: bool) -> Option<Self> {
        let (rest, verdicts) = (&report.unaccepted, report.verdicts);
        let (verdict, outcome, finding, node) = match (with_accepted, &rest.cause) {
            (true, _) => {
                let (finding, node) = (report.findings.first(), report.node.as_ref());
                (verdicts.verdict, report.outcome, finding, node)
            }
            (false, cause) => {
                let finding = cause.as_ref().map(|cause| &cause.finding);
                let node = cause.as_ref().and_then(|cause| cause.node.as_ref());
                (verdicts.unaccepted, rest.outcome, finding, node)
            }
        };
        let reason = finding.map(|finding| finding.reason);
        let heading = match verdict {
            Verdict::Safe => return None,
            Verdict::Lossy => Heading::Lost,
            _ if outcome.end != End::Running => Heading::Stranded,
            _ if outcome.outage || reason == Some(Reason::NoReadyReplica) => Heading::Down,
            Verdict::Disruptive => Heading::Disrupted,
            Verdict::Unknown => Heading::AtRisk,
            Verdict::Blocked => return None,
        };
        Some(Self {
            heading,
            report,
            // What blocks it is told under FIX FIRST.
            finding: finding.filter(|_| verdict != Verdict::Blocked),
            node: node.filter(|_| verdict != Verdict::Blocked),
            is_later,
        })
    }

    /// Whether one cause and remedy will do for both. Of an outage the heading says all.
    fn tells_the_same(&self, other: &Self) -> bool {
        let is_outage = |finding: &Finding| finding.reason == Reason::NoReadyReplica;
        let is_alike = self
            .finding
            .zip(other.finding)
            .is_some_and(|(a, b)| a == b || (is_outage(a) && is_outage(b) && a.remedy == b.remedy));
        is_alike && self.report.disposable == other.report.disposable
    }
}

impl<'a> Problem<'a> {
    /// Those that are shown, in the order of what is at stake.
    pub(super) fn all_of(
        rehearsal: &'a Rehearsal,
        teams: &Teams,
        with_accepted: bool,
    ) -> Vec<Self> {
        let fixes = (rehearsal.fix_first.iter()).filter(|fix| with_accepted || !fix.is_accepted);
        let to_fix = BTreeSet::from_iter(fixes.clone().filter_map(|fix| fix.workload.as_ref()));
        let harms = rehearsal
            .workloads()
            .enumerate()
            .filter_map(|(index, report)| {
                Harm::of(
                    report,
                    index >= rehearsal.roll.workloads.len(),
                    with_accepted,
                )
            });
        let mut harms = Vec::from_iter(harms);
        harms.sort_by_key(|harm| (&harm.report.workload, harm.heading, harm.is_later));
        harms.dedup_by_key(|harm| &harm.report.workload);
        harms.retain(|harm| {
            !to_fix.contains(&harm.report.workload)
                || (harm.heading != Heading::AtRisk && harm.finding.is_some())
        });

        let mut all = Vec::from_iter(
            fixes
                .map(Self::Fix)
                .chain(harms.into_iter().map(Self::Harm)),
        );
        all.retain(|each| (each.workload()).is_none_or(|own| teams.shows(&own.namespace)));
        if let Some(room) = &rehearsal.room_needed {
            let shown = BTreeSet::from_iter(all.iter().filter_map(Self::workload));
            let crowded = Vec::from_iter(room.workloads.iter().filter(|it| shown.contains(it)));
            all.extend((!crowded.is_empty()).then_some(Self::Room(room, crowded)));
        }
        all.extend(rehearsal.findings.iter().map(Self::Node));
        all.sort_by_key(|each| {
            (
                each.heading(),
                !each.counts_at_gate(),
                Reverse(each.stake()),
            )
        });
        all
    }

    pub(super) fn workload(&self) -> Option<&'a Workload> {
        match self {
            Self::Fix(fix) => fix.workload.as_ref(),
            Self::Harm(harm) => Some(&harm.report.workload),
            Self::Room(..) | Self::Node(_) => None,
        }
    }

    pub(super) fn counts_at_gate(&self) -> bool {
        match self {
            Self::Fix(fix) => !fix.is_accepted,
            Self::Harm(harm) => harm.report.verdicts.at_gate > Verdict::Safe,
            Self::Room(..) | Self::Node(_) => true,
        }
    }

    fn heading(&self) -> Heading {
        match self {
            Self::Fix(_) => Heading::FixFirst,
            Self::Room(..) => Heading::Room,
            Self::Node(_) => Heading::Nodes,
            Self::Harm(harm) => harm.heading,
        }
    }

    fn verdict(&self) -> Verdict {
        match (self, self.heading()) {
            (Self::Node(found), _) => Verdict::of_nodes(std::slice::from_ref(&found.finding)),
            (_, Heading::FixFirst) => Verdict::Blocked,
            (_, Heading::Lost) => Verdict::Lossy,
            (_, Heading::AtRisk) => Verdict::Unknown,
            _ => Verdict::Disruptive,
        }
    }

    fn stake(&self) -> Option<Stake> {
        match self {
            Self::Fix(fix) => fix.stake,
            Self::Harm(harm) => harm.report.unaccepted.stake,
            Self::Room(..) | Self::Node(_) => None,
        }
    }

    fn as_harm(&self) -> Option<&Harm<'a>> {
        match self {
            Self::Harm(harm) => Some(harm),
            _ => None,
        }
    }
}

/// A cause for each heading. The problems must be in order.
pub(super) fn of(problems: &[&Problem], is_unfolded: bool) -> Vec<Cause> {
    let by_heading = problems.chunk_by(|a, b| a.heading() == b.heading());
    by_heading.map(|alike| cause(alike, is_unfolded)).collect()
}

fn cause(problems: &[&Problem], is_unfolded: bool) -> Cause {
    let verdict = problems
        .iter()
        .map(|each| each.verdict())
        .max()
        .unwrap_or_default();
    let most = match verdict {
        _ if is_unfolded => usize::MAX,
        Verdict::Blocked | Verdict::Lossy => SHOWN_URGENT_ENTRIES,
        _ => SHOWN_ENTRIES,
    };
    // Each group stands where its most important workload does.
    let (mut groups, mut left_out) = (Vec::<Vec<&Problem>>::new(), 0);
    for &problem in problems {
        let is_alike = |group: &Vec<&Problem>| {
            (group[0].as_harm().zip(problem.as_harm())).is_some_and(|(a, b)| a.tells_the_same(b))
        };
        match groups.iter().position(is_alike) {
            Some(index) => groups[index].push(problem),
            None if groups.len() < most => groups.push(vec![problem]),
            None => left_out += 1,
        }
    }
    let mut entries = Vec::from_iter(groups.iter().map(|group| match group[0] {
        Problem::Fix(fix) => fix_entry(fix),
        Problem::Room(room, workloads) => room_entry(room, workloads),
        Problem::Node(found) => Entry {
            workloads: vec![found.node.to_string()],
            subjects: vec![format!("Node {}", found.node)],
            lines: lines(&found.finding).collect(),
        },
        Problem::Harm(_) => harm_entry(
            &Vec::from_iter(group.iter().filter_map(|each| each.as_harm())),
            is_unfolded,
        ),
    }));
    let (label, title) = problems[0].heading().words();
    Cause {
        verdict,
        label: label.to_owned(),
        title: title.to_owned(),
        remedy: take_shared_remedy(&mut entries),
        entries,
        rest: (left_out > 0).then(|| format!("and {left_out} more; --all lists them")),
    }
}

fn take_shared_remedy(entries: &mut [Entry]) -> Option<String> {
    let is_remedy = |line: &&Line| matches!(line, Line::Remedy(_) | Line::Command(_));
    let mut remedies = (entries.iter().flat_map(|entry| &entry.lines)).filter(is_remedy);
    let first @ Line::Remedy(text) = remedies.next()? else {
        return None;
    };
    let shared = remedies.all(|other| other == first).then(|| text.clone())?;
    (entries.iter_mut()).for_each(|entry| entry.lines.retain(|line| !is_remedy(&line)));
    Some(shared)
}

fn lines(finding: &Finding) -> impl Iterator<Item = Line> {
    let message = (finding.reason != Reason::NoReadyReplica).then(|| finding.message.clone());
    (message.map(Line::Message).into_iter()).chain(Line::remedy(&finding.remedy, &finding.commands))
}

fn remarks(remarks: &[(bool, &str)]) -> String {
    let true_ones = remarks.iter().filter(|(is_true, _)| *is_true);
    match Vec::from_iter(true_ones.map(|(_, remark)| *remark)).join(", ") {
        all if all.is_empty() => all,
        all => format!(" ({all})"),
    }
}

fn fix_entry(fix: &Fix) -> Entry {
    // Beside another cause, the drainer's giving up is only the consequence.
    let adds_nothing = |finding: &Finding| {
        finding.reason == Reason::DrainerGivesUp && fix.findings[0].reason != finding.reason
    };
    let causes = fix.findings.iter().filter(|finding| !adds_nothing(finding));
    let (name, subject) = match &fix.workload {
        Some(own) => (
            own.full_name(),
            format!("{own}, on {}", at_most(2, &fix.nodes)),
        ),
        None => (some_of(&fix.nodes), format!("Node {}", some_of(&fix.nodes))),
    };
    let is_likely = fix.confidence == Confidence::Likely;
    Entry {
        workloads: vec![name],
        subjects: vec![subject + &remarks(&[(is_likely, "likely"), (fix.is_accepted, "accepted")])],
        lines: causes.flat_map(lines).collect(),
    }
}

fn room_entry(room: &RoomNeeded, workloads: &[&Workload]) -> Entry {
    let nodes = room.nodes.iter();
    let nodes = nodes.map(|more| format!("{} like {}", counted(more.count, "node"), more.like));
    let nodes = at_most(usize::MAX, nodes);
    let surge = (room.max_surge).map(|surge| format!("--max-surge {surge} --max-unavailable 0"));
    let remedy = match surge {
        Some(surge) if nodes.is_empty() => format!("A surge would do: {surge}."),
        Some(surge) => format!("Add {nodes} first. A surge would do too: {surge}."),
        None => format!("Add {nodes} first."),
    };
    Entry {
        workloads: workloads.iter().map(|each| each.full_name()).collect(),
        subjects: vec![some_of(workloads)],
        lines: vec![Line::Remedy(remedy)],
    }
}

fn harm_entry(alike: &[&Harm], is_unfolded: bool) -> Entry {
    let remarks_on = |harms: &[&Harm]| {
        let all = |holds: fn(&Harm) -> bool| harms.iter().all(|harm| holds(harm));
        let is_likely = all(|harm| {
            harm.report.confidence == Confidence::Likely
                && !harm.is_later
                && harm.heading != Heading::AtRisk
        });
        let is_accepted = all(|harm| harm.report.verdicts.unaccepted == Verdict::Safe);
        remarks(&[
            (is_likely, "likely"),
            (all(|harm| harm.is_later), "once fixed"),
            (all(|harm| harm.report.disposable), "disposable"),
            (is_accepted, "accepted"),
        ])
    };
    let subject = |harm: &&Harm| {
        let node = harm.node.map(|node| format!(", at {node}"));
        let (workload, remarks) = (&harm.report.workload, remarks_on(&[harm]));
        format!("{workload}{}{remarks}", node.unwrap_or_default())
    };
    let workloads = Vec::from_iter(alike.iter().map(|harm| harm.report.workload.full_name()));
    let subjects = match alike.len() {
        number @ 3.. if !is_unfolded => {
            let names = at_most(NAMED_WORKLOADS, &workloads);
            vec![format!("{number} workloads: {names}{}", remarks_on(alike))]
        }
        _ => alike.iter().map(subject).collect(),
    };
    Entry {
        workloads,
        subjects,
        lines: alike[0].finding.into_iter().flat_map(lines).collect(),
    }
}
