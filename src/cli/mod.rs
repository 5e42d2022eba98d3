//! The command line: arguments in; tables, JSON and an exit code out.

mod answer;
mod commands;
mod copies;
mod emit;
mod flag_table;
mod flags;
mod fleet;
mod freshness;
mod input;
mod json;
mod lease;
mod output;
mod plan_file;
mod post_mortem;
mod progress;
mod teams;
mod turns;
mod until_exit;
mod view;

use std::process::ExitCode;

use anyhow::{Result, bail};
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use kube::CustomResourceExt;

use crate::api::{DrainNotice, DrainReport};
use commands::{
    backup, check, explain, forecast, nodes, owners, plan, rehearse, restore, show, snapshot, wait,
};
use flags::connection::Connection;

const EXAMPLES: &str = "\
Examples:
  # What would draining this node do?
  kubectl drainsight forecast worker-1

  # Which nodes could not be drained today?
  kubectl drainsight nodes

  # The same, from a dump or a support bundle
  kubectl drainsight nodes -f support-bundle/

Verdicts, worst first:
  Lossy       A pod or its data is gone for good.
  Blocked     The drain does not finish until somebody acts.
  Disruptive  The drain finishes, but a workload is down, is short of a pod or starts over.
  Unknown     Harm is not expected, but it could not be ruled out.
  Safe        Every pod moves or stays, and nothing goes down.

Exit codes:
  0  The question was answered, and --fail-on ruled its level out.
  1  There is no answer, or the answer is too incomplete for --fail-on.
  2  The command line is wrong.
  3  A problem trips --fail-on, or wait timed out.";

/// Tells what a node drain will do to each pod, before the cordon. It never cordons or evicts.
#[derive(Parser)]
#[command(name = "drainsight", version, after_help = EXAMPLES, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: Command,

    #[command(flatten)]
    connection: Connection,
}

#[derive(Subcommand)]
enum Command {
    /// Tell what draining some nodes together would do
    Forecast(forecast::Args),
    /// List every node's verdict, were it drained alone
    Nodes(nodes::Args),
    /// Put nodes into batches for a rolling upgrade
    Plan(plan::Args),
    /// Play a whole upgrade: does it finish, how long does it take, and who gets hurt
    Rehearse(rehearse::Args),
    /// Tell what any drain would do to each workload, in manifests or in a namespace
    Check(check::Args),
    /// Tell what a finding means, and what to do about it
    Explain(explain::Args),
    /// List pods, or other objects, with their chain of owners
    Owners(owners::Args),
    /// Save manifests of the pods that a drain would lose
    Backup(backup::Args),
    /// Print the manifest of a lost pod that the operator rescued
    Restore(restore::Args),
    /// Save what a forecast needs in one file, without environment values or arguments
    Snapshot(snapshot::Args),
    /// Show a stored DrainReport, or tell what happened in a whole roll
    Show(show::Args),
    /// Wait until drained nodes are safe to power off, as a running operator sees it
    Wait(wait::Args),
    /// Run the operator, which keeps a DrainReport for every node that is being drained
    Controller(crate::controller::Options),
    /// Print a completion script for a shell
    #[command(after_help = "Examples:\n  source <(drainsight completion bash)")]
    Completion { shell: clap_complete::Shell },
    /// Print the CustomResourceDefinitions of DrainReport and DrainNotice
    #[command(hide = true)]
    Crd,
    /// Print the manual's table of flags
    #[command(hide = true)]
    FlagTable,
    /// Answer kubectl, which completes a plugin's words through `kubectl_complete-drainsight`
    #[command(name = "__complete", hide = true, disable_help_flag = true)]
    Complete {
        #[arg(allow_hyphen_values = true, trailing_var_arg = true)]
        words: Vec<String>,
    },
}

/// Runs the program on this process's arguments.
pub fn main() -> ExitCode {
    let mut command = Cli::command();
    if program_name() == "kubectl-drainsight" {
        command = command.bin_name("kubectl drainsight");
    }
    let cli = Cli::from_arg_matches(&command.get_matches()).unwrap_or_else(|error| error.exit());
    run(cli).unwrap_or_else(|error| {
        output::error(&format!("{error:#}"));
        if error.is::<WrongUsage>() {
            ExitCode::from(2)
        } else {
            ExitCode::FAILURE
        }
    })
}

/// Flags that do not go together, where clap cannot tell.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct WrongUsage(&'static str);

fn check_contexts(command: &Command, connection: &Connection) -> Result<()> {
    let takes_fleet = matches!(
        command,
        Command::Nodes(_) | Command::Rehearse(_) | Command::Check(_)
    );
    if connection.contexts.len() > 1 && !takes_fleet {
        bail!(WrongUsage(
            "only nodes, rehearse and check take several contexts"
        ));
    }
    // clap drops those before the command if there is one after it, and a gate would miss them.
    let words = std::env::args_os().map(|word| word.to_string_lossy().into_owned());
    let given = words.filter(|word| word == "--context" || word.starts_with("--context="));
    if takes_fleet && given.count() > connection.contexts.len() {
        bail!(WrongUsage("give every --context after the command"));
    }
    Ok(())
}

fn run(
    Cli {
        command,
        connection,
    }: Cli,
) -> Result<ExitCode> {
    check_contexts(&command, &connection)?;
    match command {
        Command::Forecast(args) => return forecast::run(&args, &connection),
        Command::Nodes(args) => return nodes::run(&args, &connection),
        Command::Plan(args) => return plan::run(&args, &connection),
        Command::Rehearse(args) => return rehearse::run(&args, &connection),
        Command::Check(args) => return check::run(&args, &connection),
        Command::Show(args) => return show::run(&args, &connection),
        Command::Wait(args) => return wait::run(&args, &connection),
        Command::Explain(args) => explain::run(&args)?,
        Command::Owners(args) => owners::run(&args, &connection)?,
        Command::Backup(args) => backup::run(&args, &connection)?,
        Command::Restore(args) => restore::run(&args, &connection)?,
        Command::Snapshot(args) => snapshot::run(&args, &connection)?,
        Command::Controller(options) => crate::controller::run(options, connection.config()?)?,
        Command::Completion { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), program_name(), &mut script);
            output::print(|out| out.write_all(&script))?;
        }
        Command::Crd => {
            output::print_as(output::Syntax::Yaml, &DrainReport::crd())?;
            output::print(|out| writeln!(out, "---"))?;
            output::print_as(output::Syntax::Yaml, &DrainNotice::crd())?;
        }
        Command::FlagTable => {
            let page = flag_table::page(&Cli::command());
            output::print(|out| out.write_all(page.as_bytes()))?;
        }
        Command::Complete { words } => {
            output::print(|out| out.write_all(completions(&words).as_bytes()))?
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn program_name() -> &'static str {
    let path = std::path::PathBuf::from(std::env::args_os().next().unwrap_or_default());
    match path
        .file_stem()
        .is_some_and(|stem| stem == "kubectl-drainsight")
    {
        true => "kubectl-drainsight",
        false => "drainsight",
    }
}

/// The candidates for the last word, in Cobra's protocol: one a line, then a directive.
fn completions(words: &[String]) -> String {
    const NO_FILES: &str = ":4\n";
    let mut root = Cli::command();
    root.build();
    let (word, before) = words
        .split_last()
        .map_or(("", words), |(word, before)| (word.as_str(), before));
    let command = before
        .iter()
        .find_map(|word| root.find_subcommand(word))
        .unwrap_or(&root);
    let spellings = |flag: &clap::Arg| {
        [
            flag.get_long().map(|long| format!("--{long}")),
            flag.get_short().map(|short| format!("-{short}")),
        ]
    };
    let awaits_value = |flag: &&clap::Arg| {
        before
            .last()
            .is_some_and(|last| spellings(flag).contains(&Some(last.clone())))
    };

    let candidates: Vec<String> = match command.get_opts().find(awaits_value) {
        Some(flag) if flag.get_possible_values().is_empty() => return ":0\n".into(),
        Some(flag) => flag
            .get_possible_values()
            .iter()
            .map(|value| value.get_name().to_owned())
            .collect(),
        None if word.starts_with('-') => command
            .get_arguments()
            .filter_map(|flag| spellings(flag)[0].clone())
            .collect(),
        None => command
            .get_subcommands()
            .filter(|sub| !sub.is_hide_set())
            .map(|sub| sub.get_name().to_owned())
            .collect(),
    };
    let lines = candidates
        .into_iter()
        .filter(|candidate| candidate.starts_with(word))
        .map(|candidate| candidate + "\n");
    lines.chain([NO_FILES.to_owned()]).collect()
}
