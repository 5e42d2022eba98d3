//! `nodes`: every node's verdict, were it drained alone.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::process::ExitCode;

use anyhow::Result;
use serde::Serialize;

use super::connection::Connection;
use super::drainer::DrainerFlag;
use super::fail_on::FailOn;
use super::input::{ForecastInput, RETAIN_NOTHING};
use super::output::{self, Format, Syntax};
use super::render::document::Document;
use super::render::drainer::{by_whom, node_lines};
use super::render::gaps::{add_gaps, write_gaps};
use super::render::text::{BOLD, Cell, PLAIN, Screen};
use super::selection::Selection;
use crate::api::{Finding, Gap, Reason, Summary, Verdict};
use crate::forecast::{Disruption, DrainerChoice, NodeOutline, Request};
use crate::wording::counted;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  # Every node, the worst first
  kubectl drainsight nodes

  # Why does Karpenter never remove some of them?
  kubectl drainsight nodes --drainer karpenter

  # Would Saturday's upgrade hang, in any cluster?
  for c in $(kubectl config get-contexts -o name); do
    kubectl drainsight nodes --context \"$c\" --fail-on blocked
  done")]
pub(super) struct Args {
    #[command(flatten)]
    selection: Selection,

    #[command(flatten)]
    input: ForecastInput,

    #[command(flatten)]
    drainer: DrainerFlag,

    /// The format; wide counts the pods by fate
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,

    #[command(flatten)]
    fail_on: FailOn,
}

#[derive(Serialize)]
struct Answer<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    cluster: Option<&'a str>,
    nodes: Vec<Row<'a>>,
}

#[derive(Serialize)]
struct Row<'a> {
    name: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    drainer: Option<&'a str>,
    verdict: Verdict,
    /// Without accepted risks and disposable pods, as `--fail-on` judges it.
    #[serde(rename = "gateVerdict")]
    gate_verdict: Verdict,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<Reason>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pod: Option<String>,
    summary: Summary,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    findings: &'a [Finding],
    gaps: &'a [Gap],
}

pub(super) fn run(args: &Args, connection: &Connection) -> Result<ExitCode> {
    let input = args.input.load(connection, RETAIN_NOTHING)?;
    let drain = Disruption::Drain(args.drainer.choice(&input, DrainerChoice::AtWork)?);
    let mut forecaster = input.forecaster();
    let names = args.selection.resolve(&input)?;
    let mut nodes: Vec<NodeOutline> = names
        .iter()
        .flat_map(|name| forecaster.outline_of(&Request::new(&[name], drain)))
        .collect();
    input.warn_of_unused_acceptances(&names);
    nodes.sort_by_key(|node| Reverse(node.verdict));

    let answer = || Answer {
        cluster: input.loaded.context.as_deref(),
        nodes: nodes.iter().map(Row::of).collect(),
    };
    let gaps = nodes.iter().flat_map(|node| &node.gaps);
    let title = title(&nodes, &input.origin);
    let remarks = node_lines(nodes.iter().map(|node| (&*node.node, &node.findings[..])));
    let (header, rows) = table(&nodes, args.output != Format::Text);
    match args.output {
        Format::Json => output::print_as(Syntax::Json, &answer())?,
        Format::Yaml => output::print_as(Syntax::Yaml, &answer())?,
        Format::Text | Format::Wide => {
            let mut screen = Screen::new();
            screen.prose("", BOLD, &title);
            screen.blank();
            screen.table(&header, &rows, args.output == Format::Text);
            if !remarks.is_empty() {
                screen.blank();
            }
            (remarks.iter()).for_each(|line| screen.prose("", PLAIN, line));
            write_gaps(&mut screen, gaps);
            output::print_screen(&screen)?;
        }
        Format::Markdown | Format::Html => {
            let mut doc = Document::new(None, title);
            doc.table(&header, rows);
            remarks.iter().for_each(|line| doc.paragraph(line));
            add_gaps(&mut doc, gaps);
            output::print_document(args.output, &doc)?;
        }
    }
    args.fail_on.judge(
        &input,
        nodes.iter().map(|node| (node.gate_verdict, &node.gaps[..])),
    )
}

impl<'a> Row<'a> {
    fn of(node: &'a NodeOutline) -> Self {
        let (reason, pod) = node
            .cause
            .as_ref()
            .map(|(reason, pod)| (*reason, pod.to_string()))
            .unzip();
        Self {
            name: &node.node,
            verdict: node.verdict,
            gate_verdict: node.gate_verdict,
            drainer: node.drainer.as_deref(),
            reason: node_cause(node).or(reason),
            pod,
            findings: &node.findings,
            summary: node.summary,
            gaps: &node.gaps,
        }
    }
}

fn title(nodes: &[NodeOutline], origin: &str) -> String {
    let mut counts: BTreeMap<Verdict, usize> = BTreeMap::new();
    for node in nodes {
        *counts.entry(node.verdict).or_default() += 1;
    }
    let counts: Vec<String> = counts
        .iter()
        .rev()
        .map(|(verdict, number)| format!("{number} {verdict}"))
        .collect();
    format!(
        "{} in {origin}, each drained alone{}: {}",
        counted(nodes.len(), "node"),
        by_whom(nodes.iter().filter_map(|node| node.drainer.as_deref())),
        counts.join(", ")
    )
}

fn table(nodes: &[NodeOutline], wide: bool) -> (Vec<&'static str>, Vec<Vec<Cell>>) {
    let counts = [
        "PODS", "LOST", "STRANDED", "RETURNS", "UNKNOWN", "MOVES", "STAYS", "BLOCKED",
    ];
    let shown = if wide { counts.len() } else { 1 };
    let has_gate = (nodes.iter()).any(|node| node.gate_verdict < node.verdict);
    let verdicts = &["VERDICT", "GATE"][..1 + usize::from(has_gate)];
    let mut nodes = Vec::from_iter(nodes);
    nodes.sort_by_key(|node| Reverse(node.gate_verdict));
    let row = |node: &NodeOutline| {
        let Summary {
            pods,
            lost,
            stranded,
            returns,
            unknown,
            moves,
            stays,
            blocked,
            ..
        } = node.summary;
        let numbers = [
            pods, lost, stranded, returns, unknown, moves, stays, blocked,
        ];
        let mut row = vec![(&node.node).into(), Cell::verdict(node.verdict)];
        row.extend(has_gate.then(|| Cell::verdict(node.gate_verdict)));
        row.extend(
            numbers[..shown]
                .iter()
                .map(|number| number.to_string().into()),
        );
        row.push(main_reason(node).into());
        row
    };
    (
        [&["NODE"], verdicts, &counts[..shown], &["MAIN REASON"]].concat(),
        nodes.into_iter().map(row).collect(),
    )
}

/// The reason for the verdict, where it lies with the node itself.
fn node_cause(node: &NodeOutline) -> Option<Reason> {
    let mut reasons = node.findings.iter().map(|finding| finding.reason);
    reasons.find(|&reason| {
        reason == Reason::NodeOptedOut || (reason == Reason::VolumeLost && node.cause.is_none())
    })
}

pub(super) fn main_reason(node: &NodeOutline) -> String {
    if let Some(reason) = node_cause(node) {
        return reason.to_string();
    }
    let gap = node.gaps.iter().find(|gap| gap.affects_verdict);
    match (&node.gate_cause, gap, &node.cause) {
        (Some((reason, pod)), ..) => format!("{reason}: {pod}"),
        (None, Some(gap), _) => format!("{}: {}", Reason::DataMissing, gap.kind),
        (None, None, Some((reason, pod))) => format!("{reason}: {pod} (disposable or accepted)"),
        (None, None, None) => String::new(),
    }
}
