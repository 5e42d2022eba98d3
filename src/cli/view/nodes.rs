//! The page of `nodes`: a row for each node, the worst first or else the next to expire.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::document::{Block, Table};
use super::{Page, by_whom, chart};
use crate::api::Reason;
use crate::assess::{Assessment, NodeAssessment, Problem};
use crate::cli::answer::Answer;
use crate::cli::emit::screen::Cell;
use crate::cli::output::Format;
use crate::cluster::Kind;
use crate::forecast::Expiry;
use crate::wording::{clock, counted};

/// Only the wide table has these.
const FATES: [&str; 7] = [
    "LOST", "STRANDED", "RETURNS", "UNKNOWN", "MOVES", "STAYS", "BLOCKED",
];

pub(crate) fn page(answer: &Answer, nodes: &[NodeAssessment], origin: &str) -> Page {
    let mut verdicts: BTreeMap<_, usize> = BTreeMap::new();
    for node in nodes {
        *verdicts
            .entry(Reverse(node.assessment.verdict()))
            .or_default() += 1;
    }
    let verdicts = verdicts
        .iter()
        .map(|(Reverse(verdict), number)| format!("{number} {verdict}"));
    let hanging = nodes
        .iter()
        .filter(|node| !node.assessment.finishes())
        .count();
    let all = counted(nodes.len(), "node");
    let by = by_whom(nodes.iter().filter_map(|node| node.drainer.as_deref()));
    let verb = if hanging == 1 { "does" } else { "do" };
    let how = match nodes.iter().any(|node| node.expiry.is_some()) {
        true => "as it expires",
        false => "alone",
    };
    let mut before_problems = Vec::from_iter(chart::over_nodes(answer));
    before_problems.push(Block::Table(table(nodes, answer.format != Format::Text)));
    Page {
        subject: format!(
            "{all} in {origin}, each drained {how}{by}: {}",
            Vec::from_iter(verdicts).join(", ")
        ),
        ending: (hanging > 0).then(|| format!("{hanging} of {all} {verb} not finish")),
        before_problems,
        names_nodes: nodes.len() > 1,
        ..Page::default()
    }
}

fn table(nodes: &[NodeAssessment], is_wide: bool) -> Table {
    let has_gate = nodes
        .iter()
        .any(|it| it.assessment.gate_verdict() < it.assessment.verdict());
    let mut nodes = Vec::from_iter(nodes);
    let expires = nodes.iter().any(|node| node.expiry.is_some());
    if !expires {
        nodes.sort_by_key(|node| Reverse(node.assessment.gate_verdict()));
    }
    let row = |node: &NodeAssessment| {
        let (assessment, summary) = (&node.assessment, node.summary);
        let mut row = vec![
            (&node.node).into(),
            expiry(node).into(),
            Cell::verdict(assessment.verdict()),
            Cell::verdict(assessment.gate_verdict()),
            if assessment.finishes() { "yes" } else { "no" }.into(),
            summary.pods.to_string().into(),
        ];
        let fates = [
            summary.lost,
            summary.stranded,
            summary.returns,
            summary.unknown,
            summary.moves,
            summary.stays,
            summary.blocked,
        ];
        row.extend(fates.map(|number| number.to_string().into()));
        row.push(main_reason(assessment).into());
        row
    };
    let first = ["NODE", "EXPIRES", "VERDICT", "GATE", "FINISHES", "PODS"];
    let header = [&first[..], &FATES, &["MAIN REASON"]].concat();
    let table = Table::new(&header, nodes.into_iter().map(row))
        .keeping_if("GATE", has_gate)
        .keeping_if("EXPIRES", expires);
    FATES
        .iter()
        .fold(table, |table, fate| table.keeping_if(fate, is_wide))
}

fn expiry(node: &NodeAssessment) -> String {
    match node.expiry.as_deref() {
        Some(Expiry { at, nodes }) if nodes.len() > 1 => {
            format!("{}, with {} more", clock(*at), nodes.len() - 1)
        }
        Some(expiry) => clock(expiry.at),
        None if node
            .assessment
            .missing()
            .any(|gap| gap.kind == Kind::NodeClaim.name()) =>
        {
            "unknown".to_owned()
        }
        None => "never".to_owned(),
    }
}

/// `BudgetNeverOpens: shop/web`. What keeps a drain from finishing comes before what it would cost.
pub(super) fn main_reason(assessment: &Assessment) -> String {
    let told = |problem: &Problem| match problem.workload.kind.as_str() {
        "Node" => problem.finding.reason.to_string(),
        _ => format!(
            "{}: {}",
            problem.finding.reason,
            problem.workload.full_name()
        ),
    };
    let counted = assessment
        .counted()
        .min_by_key(|problem| !problem.stops_drain());
    match (
        counted,
        assessment.missing().next(),
        assessment.problems.first(),
    ) {
        (Some(problem), ..) => told(problem),
        (None, Some(gap), _) => format!("{}: {}", Reason::DataMissing, gap.kind),
        (None, None, Some(waived)) => format!("{} (accepted or disposable)", told(waived)),
        (None, None, None) => String::new(),
    }
}
