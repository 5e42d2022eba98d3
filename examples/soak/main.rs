//! `make soak`: hundreds of real drains, several at a time, with faults mixed in.
//!
//! It fails if a report misses an evicted pod without a stated gap, loses a row, does not
//! converge, or at any moment says `Safe` of a drain that was not. The seed fixes the drains and
//! the sequence of faults; how the two interleave is up to the machine.

#[path = "../../tests/harness/mod.rs"]
mod harness;

mod audit;
mod drain;
mod faults;

use std::process::ExitCode;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::thread;
use std::time::{Duration, Instant};

use clap::Parser;

use audit::Claims;
use drain::Lane;
use faults::Replicas;
use harness::net::Relay;
use harness::plane::Plane;

const CALM_DRAINS: u64 = 6;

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
}

fn main() -> ExitCode {
    let Options {
        drains,
        lanes,
        seed,
    } = Options::parse();
    let plane = Plane::start();
    plane.install_chart(&[]);
    let lanes: Vec<_> = (0..lanes).map(|number| Lane::new(&plane, number)).collect();
    let relay = Relay::to(plane.address());
    let mut replicas = Replicas::start(&plane, &relay);
    let claims = Claims::watch(&plane);

    let (started, next) = (Instant::now(), AtomicU64::new(0));
    let done = Mutex::new(Vec::new());
    let run = |lane: &Lane| {
        let numbers = std::iter::repeat_with(|| next.fetch_add(1, SeqCst));
        for number in numbers.take_while(|number| *number < drains) {
            let drain = lane.drain(number, seed);
            done.lock().unwrap().push(drain);
        }
    };
    let given_up = thread::scope(|scope| {
        let lanes: Vec<_> = lanes.iter().map(|lane| scope.spawn(|| run(lane))).collect();
        for (fault, rng) in faults::sequence(seed) {
            // The calm between two faults lasts until a few more drains have begun.
            let calm_until = next.load(SeqCst) + CALM_DRAINS;
            let is_over = || lanes.iter().all(|lane| lane.is_finished());
            while next.load(SeqCst) < calm_until && !is_over() {
                thread::sleep(Duration::from_millis(100));
            }
            if is_over() {
                break;
            }
            eprintln!(
                "{:.0}, {:3} drains begun: {fault}",
                jiff::Timestamp::now(),
                next.load(SeqCst).min(drains)
            );
            replicas.suffer(fault, rng);
        }
        lanes
            .into_iter()
            .filter_map(|lane| lane.join().err())
            .count()
    });

    println!("Seed {seed}, {} s", started.elapsed().as_secs());
    for (fault, count) in &replicas.suffered {
        println!("{count:5}  fault: {fault}");
    }
    println!("{given_up:5}  drains that did not converge");
    match audit::passes(&plane, &done.lock().unwrap(), &claims) && given_up == 0 {
        true => ExitCode::SUCCESS,
        false => ExitCode::FAILURE,
    }
}
