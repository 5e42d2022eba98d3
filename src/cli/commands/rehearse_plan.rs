//! `rehearse --plan`: the batches of a saved plan, played as `plan` itself plays them.

use std::path::Path;
use std::process::ExitCode;

use anyhow::{Result, bail};

use super::plan::{Question, drainer_of, terms_of};
use crate::cli::flags::connection::Connection;
use crate::cli::flags::drain::DrainFlags;
use crate::cli::flags::node_time::NodeTimeFlag;
use crate::cli::json::plan::{Followed, Terms};
use crate::cli::plan_file::PlanFile;
use crate::cli::{json, view};
use crate::forecast::Occasion;
use crate::rolling::PlanOptions;
use crate::source::is_stdin;

pub(super) fn run(
    path: &Path,
    flags: &DrainFlags,
    node_time: &NodeTimeFlag,
    connection: &Connection,
) -> Result<ExitCode> {
    if is_stdin(path) && flags.input.reads_stdin() {
        bail!("standard input can be read only once; give --plan a file");
    }
    let file = PlanFile::read(path)?;
    let terms = merge(&file, terms_of(flags, node_time))?;
    let mut input = flags.load(connection)?;
    input.set_occasion(Occasion {
        trigger: terms.trigger,
        old_node: terms.old_node,
        at: terms.at,
        ..Occasion::default()
    });
    let drainer = drainer_of(&terms, &input)
        .map_err(|error| error.context(format!("cannot use the plan in {}", file.name)))?;
    let nodes = file.nodes_in(&input, drainer)?;
    let question = Question {
        flags,
        input: &input,
        names: &nodes.all,
        options: PlanOptions {
            max_unavailable: nodes.batches.iter().map(Vec::len).max().unwrap_or(1),
            in_place: terms.in_place,
            drainer,
            given: Some(&nodes.batches),
        },
        node_seconds: terms.node_seconds,
    };
    question.answer(connection, |answer, plan| {
        let (whole, unplanned) = (answer.assessment, &nodes.unplanned);
        let body = || {
            let roll = json::rehearsal::Rehearsal::new(input.context(), &plan.rehearsal, whole);
            Followed::new(roll, plan, unplanned, whole)
        };
        let (drainers, origin) = (input.drainers(), &input.origin);
        let page = || view::rehearsal::page_of_plan(answer, plan, unplanned, drainers, origin);
        let times = &plan.rehearsal.times;
        let body = || json::times::WithTimes::new(body(), times, &answer.teams);
        let page = || page().with_times(answer, times, view::times::Unit::Batch);
        answer.print(body, page)
    })
}

/// Flags may add what the plan does not say, and give other times. The rest shaped its batches.
fn merge(file: &PlanFile, given: Terms) -> Result<Terms> {
    let planned = &file.terms;
    Ok(Terms {
        in_place: planned.in_place,
        selector: None,
        drainer: agreed(file, "--drainer", planned.drainer.clone(), given.drainer)?,
        trigger: agreed(file, "--trigger", planned.trigger, given.trigger)?,
        old_node: agreed(file, "--old-node", planned.old_node, given.old_node)?,
        at: given.at.or(planned.at),
        node_seconds: given.node_seconds.or(planned.node_seconds),
    })
}

fn agreed<T: PartialEq + ToString>(
    file: &PlanFile,
    flag: &str,
    planned: Option<T>,
    given: Option<T>,
) -> Result<Option<T>> {
    match (planned, given) {
        (Some(planned), Some(given)) if planned != given => bail!(
            "the plan in {} was made with {flag} {}; leave {flag} out, or make the plan again",
            file.name,
            planned.to_string().to_lowercase()
        ),
        (planned, given) => Ok(planned.or(given)),
    }
}
