//! `show` of several nodes: one story for the roll.

use std::process::ExitCode;

use anyhow::Result;
use jiff::Timestamp;

use super::{Args, View, stored};
use crate::cli::flags::connection::Connection;
use crate::cli::post_mortem::{Comparison, Query, Rehearsal, Source, Story};
use crate::cli::{json, view};

pub(super) fn show(connection: &Connection, view: &View) -> Result<ExitCode> {
    let args = view.args;
    let rehearsal = args.rehearsal.as_deref().map(Rehearsal::load).transpose()?;
    let source = read(args, connection)?;
    if let Some(rehearsal) = &rehearsal {
        rehearsal.insist_on_cluster(source.cluster.as_deref())?;
    }
    let now = source.now.unwrap_or_else(Timestamp::now);
    let query = Query {
        names: &args.names,
        selector: args.selector.as_ref(),
        since: args.since.map(|since| since.time(now)),
        rehearsal: rehearsal.as_ref(),
    };
    let story = Story::of(query.select(&source)?, &source);
    let compare = |rehearsal| Comparison::of(rehearsal, &story, view.policy);
    let comparison = rehearsal.as_ref().map(compare).transpose()?;
    let comparison = comparison.as_ref();

    let assessment = story.evidence().judge(view.policy);
    let answer = view.answer(&assessment);
    answer.print(
        || json::post_mortem::PostMortem::new(&answer, &story, comparison),
        || view::post_mortem::page(&answer, &story, comparison, args.timeline),
    )
}

fn read(args: &Args, connection: &Connection) -> Result<Source> {
    if !args.paths.is_empty() {
        return stored::from_files(&args.paths);
    }
    let live = connection.connect()?;
    let mut source = stored::from_cluster(&live)?;
    let has_report = |name: &String| source.report_names().any(|known| known == name);
    if args.selector.is_some() || !args.names.iter().all(has_report) {
        stored::add_nodes(&live, &mut source);
    }
    Ok(source)
}
