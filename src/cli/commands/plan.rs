//! `plan`: batches for a rolling upgrade, and the nodes that need somebody first.

use std::process::ExitCode;
use std::str::FromStr;

use anyhow::{Result, bail};

use crate::assess;
use crate::cli::answer::Answer;
use crate::cli::flags::connection::Connection;
use crate::cli::flags::drain::DrainFlags;
use crate::cli::flags::drainer::choose_drainer;
use crate::cli::flags::node_time::NodeTimeFlag;
use crate::cli::input::LoadedInput;
use crate::cli::json::plan::Terms;
use crate::cli::progress;
use crate::cli::{json, view};
use crate::forecast::{Disruption, DrainerChoice, Forecaster, OldNode};
use crate::rolling::{self, Baseline, Plan, PlanOptions};

#[derive(clap::Args)]
#[command(after_help = "\
No node fares worse in its batch than it would alone. A node whose drain would lose,
strand or block a pod is left out until somebody fixes or accepts the cause.

Examples:
  # Up to three workers at a time
  kubectl drainsight plan -l pool=workers --max-unavailable 3

  # Also the nodes whose pods wait for them to reboot
  kubectl drainsight plan --in-place

  # Keep the plan, and make the change ticket from it
  kubectl drainsight plan --max-unavailable 3 --node-time 8m -o json > plan.json
  kubectl drainsight rehearse --plan plan.json -o html

  # One batch a line, for a script
  kubectl drainsight plan --max-unavailable 10% -o json |
    jq -r '.batches[].nodes | join(\" \")'")]
pub(crate) struct Args {
    #[command(flatten)]
    drain: DrainFlags,

    /// The most nodes in a batch: a number, or a percentage of those chosen
    #[arg(long, value_name = "N", default_value = "1")]
    max_unavailable: Limit,

    /// The nodes come back, so pods may wait for their node, as pods with local disks must
    #[arg(long)]
    in_place: bool,

    #[command(flatten)]
    node_time: NodeTimeFlag,
}

#[derive(Clone, Copy)]
enum Limit {
    Nodes(usize),
    Percent(usize),
}

impl FromStr for Limit {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match (text.strip_suffix('%').map(str::parse), text.parse()) {
            (Some(Ok(percent @ 1..=100)), _) => Ok(Self::Percent(percent)),
            (None, Ok(nodes @ 1..)) => Ok(Self::Nodes(nodes)),
            _ => Err("expected a number from 1, or a percentage from 1% to 100%"),
        }
    }
}

pub(crate) fn run(args: &Args, connection: &Connection) -> Result<ExitCode> {
    let input = args.drain.load(connection)?;
    let names = args.drain.selection.resolve(&input)?;
    let max_unavailable = match args.max_unavailable {
        Limit::Nodes(nodes) => nodes,
        Limit::Percent(percent) => (names.len() * percent / 100).max(1),
    };
    let terms = Terms {
        in_place: args.in_place,
        selector: args.drain.selection.selector(),
        ..terms_of(&args.drain, &args.node_time)
    };
    let options = PlanOptions {
        max_unavailable,
        in_place: terms.in_place,
        drainer: drainer_of(&terms, &input)?,
        given: None,
    };
    let question = Question {
        flags: &args.drain,
        input: &input,
        names: &names,
        options,
        node_seconds: terms.node_seconds,
    };
    question.answer(connection, |answer, plan| {
        let (cluster, whole) = (input.context(), answer.assessment);
        let body = || json::plan::Plan::new(cluster, plan, max_unavailable, &terms, whole);
        let page = || view::plan::page(answer, plan, max_unavailable, &input.origin);
        let times = &plan.rehearsal.times;
        let body = || json::times::WithTimes::new(body(), times, &answer.teams);
        let page = || page().with_times(answer, times, view::times::Unit::Batch);
        answer.print(body, page)
    })
}

/// What the flags that `plan` and `rehearse` share say.
pub(super) fn terms_of(flags: &DrainFlags, node_time: &NodeTimeFlag) -> Terms {
    let occasion = flags.occasion.occasion();
    Terms {
        drainer: flags.drainer.drainer.clone(),
        trigger: occasion.trigger,
        old_node: occasion.old_node,
        at: occasion.at,
        node_seconds: node_time.seconds(),
        ..Terms::default()
    }
}

pub(super) fn drainer_of<'a>(terms: &Terms, input: &'a LoadedInput) -> Result<DrainerChoice<'a>> {
    let name = terms.drainer.as_deref();
    let choice = choose_drainer(input, name, terms.trigger, DrainerChoice::AtWork)?;
    if let DrainerChoice::Named(drainer) = choice
        && terms.in_place
        && drainer.old_node != OldNode::Returns
    {
        bail!(
            "--in-place is for nodes that come back as they were, and under {} they do not",
            drainer.title
        );
    }
    Ok(choice)
}

/// What `plan` and `rehearse --plan` both ask.
pub(super) struct Question<'a> {
    pub(super) flags: &'a DrainFlags,
    pub(super) input: &'a LoadedInput,
    /// In name order.
    pub(super) names: &'a [&'a str],
    pub(super) options: PlanOptions<'a>,
    pub(super) node_seconds: Option<i64>,
}

impl Question<'_> {
    pub(super) fn answer(
        &self,
        connection: &Connection,
        print: impl FnOnce(&Answer, &Plan) -> Result<ExitCode>,
    ) -> Result<ExitCode> {
        let (input, options) = (self.input, self.options);
        let past_drains = input.past_drains();
        let baseline = Baseline::new(input.facts(), &past_drains, self.node_seconds);
        let mut forecaster = input.forecaster();
        let (drain, policy) = (Disruption::Drain(options.drainer), input.policy());
        let (alone, evidence) = assess::each_alone(&mut forecaster, self.names, drain, policy);
        let plan = progress::while_rehearsing(&baseline.drains_played, || {
            rolling::plan(
                &baseline,
                &mut forecaster,
                (&alone, evidence),
                policy,
                options,
            )
        });
        let mut assessment = plan.rehearsal.evidence.judge(policy);
        input.advise(&mut assessment, drain, None, connection);
        input.warn_of_unused_acceptances(self.names);
        (self.flags).settle_fixes(&mut assessment, (input, connection), drain, |facts| {
            let baseline = Baseline::new(facts, &past_drains, self.node_seconds);
            let forecaster = &mut Forecaster::new(facts.0, facts.1, facts.2);
            let (alone, evidence) = assess::each_alone(forecaster, self.names, drain, policy);
            let plan = rolling::plan(&baseline, forecaster, (&alone, evidence), policy, options);
            Some(plan.rehearsal.evidence)
        });
        print(&self.flags.answer(&assessment, input, connection), &plan)
    }
}
