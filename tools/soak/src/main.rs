//! `make soak`: hundreds of real drains, several at a time, with faults mixed in.
//!
//! It fails if a report misses an evicted or preempted pod without a stated gap, loses a row, does
//! not converge, opens a gate too soon, or at any moment says `Safe` of a drain that was not. It
//! also fails if a flapping taint leaves several records. Previews count too. Halfway,
//! etcd is restored from a snapshot. The seed fixes the drains and the sequence of faults; how the
//! two interleave is up to the machine.

mod audit;
mod drain;
mod faults;
mod gates;
mod previews;
mod restore;
mod truth;
mod twists;
mod versions;

use std::ops::Range;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::thread;
use std::time::{Duration, Instant};

use clap::Parser;
use drainsight::api::DrainReport;
use fastrand::Rng;
use k8s_openapi::api::core::v1::Pod;

use audit::Half;
use drain::{Ending, Lane};
use faults::{Fault, Replicas};
use gates::Lives;
use harness::net::Relay;
use harness::plane::Plane;
use harness::tools::checkout;
use truth::Drain;
use versions::{Arrival, Versions};

const CALM_DRAINS: u64 = 6;
/// Long enough for a gate that opens before a replacement is Ready to be caught.
const START_DELAY: Duration = Duration::from_secs(2);

#[derive(Parser)]
#[command(about = "Runs real drains with faults mixed in, and audits their reports")]
struct Options {
    #[arg(long, default_value_t = 200)]
    drains: u64,
    /// How many drains run at a time
    #[arg(long, default_value_t = 10)]
    lanes: u64,
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// The folder for the operator's logs [default: a new one in target/soak]
    #[arg(long)]
    logs: Option<PathBuf>,
}

fn main() -> ExitCode {
    let Options {
        drains,
        lanes,
        seed,
        logs,
    } = Options::parse();
    let logs = logs.unwrap_or_else(|| {
        let now = jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S");
        checkout().join(format!("target/soak/{now}-seed-{seed}"))
    });
    std::fs::create_dir_all(&logs).expect("a folder for the logs");
    println!("The operator's logs are in {}", logs.display());
    let plane = Plane::start();
    plane.install_chart(&[]);
    plane.create(twists::priority_class());
    plane.kubelets().set_start_delay(START_DELAY);
    let lanes: Vec<_> = (0..lanes).map(|number| Lane::new(&plane, number)).collect();
    let relay = Relay::to(plane.address());
    let mut soak = Soak {
        lanes,
        replicas: Replicas::start(&plane, &relay, &logs),
        faults: Box::new(faults::sequence(seed)),
        seed,
        given_up: 0,
    };
    let started = Instant::now();

    let watches = Watches::start(&plane);
    let done = soak.run(0..drains / 2, CALM_DRAINS);
    audit::await_ended(&plane, &Vec::from_iter(&done));
    restore::snapshot_and_move_on(&plane);
    let first = watches.finish(done);

    announce(drains / 2, "etcd restore");
    plane.restore_etcd();
    let watches = Watches::start(&plane);
    // Until some drains are on record, another fault might do the operator's recovering for it.
    let done = soak.run(drains / 2..drains, soak.lanes.len() as u64 + CALM_DRAINS);
    audit::await_ended(&plane, &Vec::from_iter(&done));
    let second = watches.finish(done);

    println!("Seed {seed}, {} s", started.elapsed().as_secs());
    for (fault, count) in &soak.replicas.suffered {
        println!("{count:5}  fault: {fault}");
    }
    println!("{:5}  fault: etcd restore", 1);
    println!("{:5}  drains that did not converge", soak.given_up);
    match audit::passes(&plane, &[first, second]) && soak.given_up == 0 {
        true => ExitCode::SUCCESS,
        false => ExitCode::FAILURE,
    }
}

struct Watches {
    reports: Versions,
    pods: Versions,
}

impl Watches {
    fn start(plane: &Plane) -> Self {
        Self {
            reports: Versions::watch::<DrainReport>(plane),
            pods: Versions::watch::<Pod>(plane),
        }
    }

    fn finish(self, drains: Vec<Drain>) -> Half {
        let claims = self.reports.finish().into_iter();
        let claims = claims.filter(|seen| seen.arrival != Arrival::Deleted);
        Half {
            drains,
            claims: claims.map(|seen| seen.object).collect(),
            pods: Lives::of(&self.pods.finish()),
        }
    }
}

fn announce(begun: u64, fault: impl std::fmt::Display) {
    eprintln!(
        "{:.0}, {begun:3} drains begun: {fault}",
        jiff::Timestamp::now()
    );
}

struct Soak<'a> {
    lanes: Vec<Lane<'a>>,
    replicas: Replicas<'a>,
    faults: Box<dyn Iterator<Item = (Fault, Rng)>>,
    seed: u64,
    given_up: usize,
}

impl Soak<'_> {
    /// Runs the drains with these numbers to their end. Faults start once `calm` of them have begun.
    fn run(&mut self, numbers: Range<u64>, calm: u64) -> Vec<Drain> {
        let (next, done, seed) = (
            AtomicU64::new(numbers.start),
            Mutex::new(Vec::new()),
            self.seed,
        );
        let run = |lane: &Lane| {
            let taken = std::iter::repeat_with(|| next.fetch_add(1, SeqCst));
            for number in taken.take_while(|number| *number < numbers.end) {
                let drain = lane.drain(number, Ending::at(number - numbers.start), seed);
                done.lock().unwrap().push(drain);
            }
        };
        thread::scope(|scope| {
            let mut calm_until = numbers.start + calm;
            let lanes: Vec<_> = self
                .lanes
                .iter()
                .map(|lane| scope.spawn(|| run(lane)))
                .collect();
            let is_over = || lanes.iter().all(|lane| lane.is_finished());
            loop {
                while next.load(SeqCst) < calm_until && !is_over() {
                    thread::sleep(Duration::from_millis(100));
                }
                if is_over() {
                    break;
                }
                let (fault, rng) = self.faults.next().expect("an endless sequence");
                announce(next.load(SeqCst).min(numbers.end), fault);
                self.replicas.suffer(fault, rng);
                // The calm between two faults lasts until a few more drains have begun.
                calm_until = next.load(SeqCst) + CALM_DRAINS;
            }
            self.given_up += lanes
                .into_iter()
                .filter_map(|lane| lane.join().err())
                .count();
        });
        done.into_inner().unwrap()
    }
}
