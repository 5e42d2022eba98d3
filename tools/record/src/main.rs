//! `make record` and `make accuracy`: real drains, rolling upgrades and node failures are written
//! down, and forecasts are held against them. Recording uses none of Drainsight's rules.

mod case;
mod drain;
mod failure;
mod fates;
mod pod;
mod roll;
mod scoreboard;
mod seeded;
mod stage;
mod watcher;

use std::fs;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Mutex;
use std::thread;
use std::time::Instant;

use anyhow::{Result, ensure};
use clap::{Args, Parser, Subcommand};
use serde_json::Value;

use case::{Case, Event};
use harness::recording::recordings_in;
use harness::tools::checkout;
use scoreboard::Scoreboard;
use stage::Stage;

#[derive(Parser)]
#[command(about = "Records real drains, upgrades and failures, and scores forecasts of them")]
struct Options {
    #[command(subcommand)]
    command: Command,
    /// How many control planes run at a time
    #[arg(long, global = true, default_value_t = 2, value_parser = clap::value_parser!(u8).range(1..))]
    jobs: u8,
}

#[derive(Subcommand)]
enum Command {
    /// Record the case.yaml of each folder into that folder, and score it
    Cases {
        #[arg(required = true, value_name = "FOLDER")]
        folders: Vec<PathBuf>,
    },
    /// Record seeded clusters, and score them beside the recordings under tests/
    Accuracy(Seeds),
}

#[derive(Args)]
struct Seeds {
    /// The first seed of each kind; the rest count up from it
    #[arg(long, default_value_t = 1)]
    seed: u32,
    #[arg(long, default_value_t = 25)]
    drains: u32,
    #[arg(long, default_value_t = 3)]
    rolls: u32,
    #[arg(long, default_value_t = 3)]
    failures: u32,
    /// Where the recordings go
    #[arg(long, default_value = "target/accuracy")]
    out: PathBuf,
    /// Only score a seed that has been recorded there before
    #[arg(long)]
    reuse: bool,
}

fn main() -> Result<ExitCode> {
    let Options { command, jobs } = Options::parse();
    let mut board = Scoreboard::default();
    match command {
        Command::Cases { folders } => {
            let read = |folder: &PathBuf| Ok((folder.clone(), Case::read(folder)?));
            let cases = folders.iter().map(read).collect::<Result<_>>()?;
            record_all(cases, jobs)?;
            folders.iter().for_each(|f| board.add("Written", f));
        }
        Command::Accuracy(seeds) => {
            let mut cases = seeds.cases();
            let folders: Vec<_> = cases.iter().map(|(folder, _)| folder.clone()).collect();
            cases.retain(|(folder, _)| !(seeds.reuse && folder.join("observed.json").exists()));
            record_all(cases, jobs)?;
            for folder in &folders {
                board.add("Fresh", folder);
                board.add_kubectl(folder);
            }
            add_kept(&mut board)?;
        }
    }
    print!("{board}");
    Ok(match board.keeps_promises() {
        true => ExitCode::SUCCESS,
        false => ExitCode::FAILURE,
    })
}

impl Seeds {
    fn cases(&self) -> Vec<(PathBuf, Case)> {
        let mut cases = Vec::new();
        for (name, count, events) in [
            ("drain", self.drains, [Event::Drain; 2]),
            ("roll", self.rolls, [Event::RollWithSurge, Event::Roll]),
            ("failure", self.failures, [Event::Failure; 2]),
        ] {
            cases.extend((self.seed..).take(count as usize).map(|seed| {
                let case = seeded::case(seed, events[seed as usize % 2]);
                (self.out.join(format!("{name}_{seed}")), case)
            }));
        }
        cases
    }
}

fn add_kept(board: &mut Scoreboard) -> Result<()> {
    let tests = checkout().join("tests");
    let hard = fs::read_to_string(tests.join("drains/hard.txt"))?;
    let mut folders = Vec::new();
    for entry in fs::read_dir(tests)? {
        let path = entry?.path();
        if path.is_dir() {
            folders.extend(recordings_in(&path));
        }
    }
    folders.sort();
    for folder in folders {
        let is_hard = hard.lines().any(|name| folder.ends_with(name));
        board.add(if is_hard { "Kept hard" } else { "Kept" }, &folder);
    }
    Ok(())
}

/// One case that cannot be recorded does not stop the others.
fn record_all(cases: Vec<(PathBuf, Case)>, jobs: u8) -> Result<()> {
    let (waiting, failed) = (Mutex::new(cases.iter()), Mutex::new(Vec::new()));
    let next = || waiting.lock().unwrap().next();
    let work = || {
        while let Some((folder, case)) = next() {
            let started = Instant::now();
            match catch_unwind(AssertUnwindSafe(|| record(case, folder))) {
                Ok(()) => eprintln!("{}: {:.0?}", folder.display(), started.elapsed()),
                Err(_) => failed.lock().unwrap().push(folder),
            }
        }
    };
    thread::scope(|scope| {
        for _ in 0..jobs {
            scope.spawn(work);
        }
    });
    let failed = failed.into_inner().unwrap();
    ensure!(failed.is_empty(), "could not record {failed:?}");
    Ok(())
}

fn record(case: &Case, folder: &Path) {
    let mut stage = Stage::build(case);
    let lines: Vec<_> = stage.dump().iter().map(Value::to_string).collect();
    let observed = match case.event {
        Event::Drain => drain::record(&mut stage),
        Event::Failure => failure::record(&mut stage),
        Event::Roll | Event::RollWithSurge => roll::record(&mut stage),
    };
    let cluster = format!(
        "{{\"apiVersion\":\"v1\",\"kind\":\"List\",\"items\":[\n{}\n]}}\n",
        lines.join(",\n")
    );
    let observed = serde_json::to_string_pretty(&observed).expect("JSON") + "\n";
    fs::create_dir_all(folder).expect("a writable folder");
    fs::write(folder.join("cluster.json"), cluster).expect("a writable file");
    fs::write(folder.join("observed.json"), observed).expect("a writable file");
}
