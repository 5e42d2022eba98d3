//! `explain`: what a finding means, and what to do about it.

use anyhow::Result;
use strum::IntoEnumIterator;

use crate::api::{Effect, Reason, Topic, Weight};
use crate::assess::level_of;
use crate::cli::emit::screen::{BOLD, DIM, PLAIN, Screen};
use crate::cli::output;
use crate::wording::nearest;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  kubectl drainsight explain BudgetNeverOpens")]
pub(crate) struct Args {
    /// The reason, in any letter case. With none, every reason is listed, as Markdown
    #[arg(value_parser = reason)]
    reason: Option<Reason>,
}

fn reason(name: &str) -> Result<Reason, String> {
    let known = Vec::from_iter(Reason::iter().map(|reason| reason.to_string()));
    let place = known
        .iter()
        .position(|known| known.eq_ignore_ascii_case(name));
    place
        .and_then(|place| Reason::iter().nth(place))
        .ok_or_else(|| {
            format!(
                "it is not a reason{}",
                nearest(name, known.iter().map(String::as_str))
            )
        })
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let Some(reason) = args.reason else {
        return output::print(|out| out.write_all(page().as_bytes()));
    };
    let (meaning, mut screen) = (reason.meaning(), Screen::new());
    screen.labelled("", (BOLD, &format!("{reason}:")), 1, meaning.summary);
    screen.prose("", PLAIN, &consequence(meaning.weight));
    screen.prose("-> ", PLAIN, meaning.advice);
    if reason.effect().is_some() {
        screen.prose(
            "",
            DIM,
            &format!("To live with it, list {reason} under reasons in a file for --accept."),
        );
    }
    output::print_screen(&screen)
}

fn consequence(weight: Weight) -> String {
    let counts = |effect: Effect| format!("A gate counts that as {}.", level_of(effect));
    match weight {
        Weight::Causes(effect) | Weight::Harms(effect) => {
            format!("Its effect is {effect}. {}", counts(effect))
        }
        Weight::Risks(effect) => format!(
            "Its possible effect is {effect}, which alone makes the verdict Unknown. {}",
            counts(effect)
        ),
        Weight::Notable | Weight::Detail => {
            "By itself it changes no verdict, and trips no gate.".to_owned()
        }
    }
}

fn heading(topic: Topic) -> &'static str {
    match topic {
        Topic::Refusal | Topic::Budget | Topic::Blocker | Topic::Wait => {
            "Why a pod does not leave at once"
        }
        Topic::Stays | Topic::Owner | Topic::Creation => "Who replaces a pod",
        Topic::Placement => "Where the replacement can run",
        Topic::Dependent | Topic::SharedService | Topic::Service | Topic::Cost => {
            "What a drain costs"
        }
        Topic::Doubt => "What a Likely answer depends on",
        Topic::Node => "Of a node",
        Topic::Manifest => "Only in check",
    }
}

/// The text of `docs/reference/findings.md`.
fn page() -> String {
    let mut headings = Vec::new();
    for reason in Reason::iter() {
        if !headings.contains(&heading(reason.topic())) {
            headings.push(heading(reason.topic()));
        }
    }
    let mut page = INTRODUCTION.to_owned();
    for title in headings {
        page += &format!("\n## {title}\n\n| Reason | Meaning |\n|---|---|\n");
        for reason in Reason::iter().filter(|reason| heading(reason.topic()) == title) {
            let meaning = reason.meaning();
            let effect = match meaning.weight {
                Weight::Causes(effect) | Weight::Harms(effect) => format!(" ({effect})"),
                Weight::Risks(effect) => format!(" (possibly {effect})"),
                Weight::Notable | Weight::Detail => String::new(),
            };
            page += &format!("| `{reason}`{effect} | {} |\n", meaning.summary);
        }
    }
    page
}

const INTRODUCTION: &str = "\
# Findings

`drainsight explain` prints this page, and `drainsight explain REASON` says what to do about one reason.

A finding has a `reason` from this list, a `message` and a `remedy`. A pod's most decisive finding comes first. Match on `reason` in
scripts: messages may change, and later releases may add reasons. In these sentences, \"it\" is the pod or the node that has the finding.

The [effect](../concepts.md#problems) in brackets is what the finding usually leads to. Where a finding has `mayLeadTo`, that reason's
effect is the possible one, and where it has `victims`, the harm is theirs.
";
