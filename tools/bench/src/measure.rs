//! Taking measurements, and printing them.

use std::fmt::{self, Display};
use std::fs::{self, File};
use std::path::Path;
use std::process::{Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use harness::process::Run;

pub(crate) const MIB: f64 = 1024.0 * 1024.0;

/// What one run of a command took.
#[derive(Clone, Copy)]
pub(crate) struct Cost {
    pub(crate) seconds: f64,
    /// User and system time, over all cores.
    pub(crate) cpu_seconds: f64,
    pub(crate) peak_mib: f64,
    pub(crate) gave_up: bool,
}

impl Display for Cost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let over = if self.gave_up { ">" } else { "" };
        let seconds = format!("{over}{:.2}", self.seconds);
        write!(f, "{seconds:>7} s {:>6.0} MiB", self.peak_mib)
    }
}

/// Runs a command under GNU time and discards its output. `input` reaches it through a pipe,
/// which cannot be mapped or read twice as a file can.
pub(crate) fn cost(
    program: &Path,
    arguments: &[&str],
    input: Option<&Path>,
    patience: Duration,
) -> Cost {
    const TIMED_OUT: i32 = 124;
    let mut command = Command::new("time");
    command.args([
        "--format=%M %U %S",
        "timeout",
        "--foreground",
        &patience.as_secs().to_string(),
    ]);
    command.arg(program).args(arguments).stdout(Stdio::null());
    if let Some(path) = input {
        let mut file = File::open(path).expect("a dump");
        let (reader, mut writer) = std::io::pipe().expect("a pipe");
        command.stdin(reader);
        thread::spawn(move || std::io::copy(&mut file, &mut writer));
    }
    let start = Instant::now();
    let finished = command.finish();
    let seconds = start.elapsed().as_secs_f64();
    assert!(
        matches!(finished.code, Some(0 | TIMED_OUT)),
        "{command:?}\n{}",
        finished.stderr
    );
    let figures = finished.stderr.lines().last().unwrap_or_default();
    let figures = Vec::from_iter(figures.split(' ').filter_map(|it| it.parse::<f64>().ok()));
    let [kib, user, system] = figures.try_into().expect("GNU time's figures");
    Cost {
        seconds,
        cpu_seconds: user + system,
        peak_mib: kib / 1024.0,
        gave_up: finished.code == Some(TIMED_OUT),
    }
}

/// The value of a `name: value` line in a file under /proc.
fn proc_field(file: &str, name: &str) -> Option<String> {
    let text = fs::read_to_string(format!("/proc/{file}")).ok()?;
    let line = text.lines().find(|line| line.starts_with(name))?;
    Some(line.split_once(':')?.1.trim().to_owned())
}

fn proc_mib(file: &str, name: &str) -> f64 {
    let kib =
        proc_field(file, name).and_then(|text| text.trim_end_matches(" kB").parse::<f64>().ok());
    kib.expect("a running process") / 1024.0
}

pub(crate) fn peak_mib(process: u32) -> f64 {
    proc_mib(&format!("{process}/status"), "VmHWM")
}

pub(crate) fn resident_mib(process: u32) -> f64 {
    proc_mib(&format!("{process}/status"), "VmRSS")
}

/// User and system time so far, over all threads.
pub(crate) fn cpu_seconds(process: u32) -> f64 {
    const TICKS_PER_SECOND: f64 = 100.0;
    let stat = fs::read_to_string(format!("/proc/{process}/stat")).expect("a running process");
    let (_, after_name) = stat.rsplit_once(") ").expect("a name in brackets");
    let ticks = after_name.split(' ').skip(11).take(2);
    ticks
        .map(|ticks| ticks.parse::<f64>().expect("a number"))
        .sum::<f64>()
        / TICKS_PER_SECOND
}

/// Waits until a process has used under a tenth of a core for three seconds, or for two minutes.
pub(crate) fn await_idle(process: u32) {
    for _ in 0..40 {
        let before = cpu_seconds(process);
        thread::sleep(Duration::from_secs(3));
        if cpu_seconds(process) - before < 0.3 {
            return;
        }
    }
    println!("  (process {process} never went idle)");
}

pub(crate) fn machine() -> String {
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let model =
        proc_field("cpuinfo", "model name").unwrap_or_else(|| std::env::consts::ARCH.into());
    format!(
        "{cores} cores of {model}, {:.0} GiB",
        proc_mib("meminfo", "MemTotal") / 1024.0
    )
}

pub(crate) fn median(values: &[f64]) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[sorted.len() / 2]
}

pub(crate) fn median_of_three(run: impl Fn() -> Cost) -> Cost {
    median_cost([run(), run(), run()])
}

pub(crate) fn median_cost(mut runs: [Cost; 3]) -> Cost {
    runs.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
    runs[1]
}

pub(crate) fn largest(values: &[f64]) -> f64 {
    values.iter().copied().fold(0.0, f64::max)
}

pub(crate) fn heading(text: impl Display) {
    println!("\n{text}");
}

pub(crate) fn row(label: &str, value: impl Display) {
    println!("  {label:<36}{value}");
}

/// Prints how many times larger their figure is than ours, beside the ratio that we must reach.
pub(crate) fn ratio(label: &str, theirs: f64, ours: f64, floor: f64) {
    let times = theirs / ours;
    let result = if times >= floor { "reached" } else { "MISSED" };
    row(
        label,
        format!("{times:.1} times (must reach {floor}: {result})"),
    );
}

/// Prints how many times larger a figure is than its base, beside the ratio that it must not pass.
pub(crate) fn ceiling(label: &str, figure: f64, base: f64, most: f64) {
    let times = figure / base;
    let result = if times <= most { "kept" } else { "MISSED" };
    row(
        label,
        format!("{times:.1} times (at most {most}: {result})"),
    );
}

/// A row with the median and the slowest of some times.
pub(crate) fn latency_row(label: &str, seconds: &[f64]) {
    let (median, slowest) = (median(seconds) * 1e3, largest(seconds) * 1e3);
    row(
        label,
        format!("median {median:.0} ms, slowest {slowest:.0} ms"),
    );
}
