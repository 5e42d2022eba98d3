//! The loop of `wait`: look, tell what has changed, and decide whether to go on.

use std::collections::{BTreeMap, BTreeSet};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use tokio::time::{sleep, timeout};

use super::progress::Progress;
use super::pulse::{LONGEST_FAILOVER, Pulse, Silence};
use super::records::{Failure, Found, Records};
use super::{Args, Condition};
use crate::api::{LeaseReference, Phase};
use crate::assess::Policy;
use crate::cli::answer::TRIPPED;
use crate::cli::emit::screen::printable;
use crate::cli::{lease, output};
use crate::source::live::Live;
use crate::wording::{duration, some_of};

const INTERVAL: Duration = Duration::from_millis(500);
/// A refusal that lasts this long is not that of a server which is starting.
const REFUSAL_PATIENCE: Duration = Duration::from_secs(5);
/// A condition that holds at the timeout may take this much longer to be confirmed.
const OVERTIME: Duration = Duration::from_secs(15);

/// What has been seen since the last failed request. While the server is away the operator cannot
/// act either, so nothing from before counts for it or against it.
#[derive(Default)]
struct Observations {
    /// By the Lease's namespace and name.
    pulses: BTreeMap<String, Pulse>,
    /// By node, how long its drain has had no record.
    unrecorded: BTreeMap<String, Silence>,
    opening: Option<Opening>,
}

/// The condition has held for every node at each look since this was made.
struct Opening {
    /// The version at which each node's drain began.
    drains: Vec<u64>,
    /// Each Lease's proofs of life by then.
    proofs: BTreeMap<String, u64>,
    /// Whether each has given another since.
    is_vouched_for: bool,
}

pub(super) struct Waiter<'a> {
    live: &'a Live,
    args: &'a Args,
    /// That of `--accept`.
    policy: Option<Policy<'a>>,
    started: Instant,
    nodes: Vec<&'a str>,
    records: Records<'a>,
    seen: Observations,
    /// Whether a request has failed, so that an old Lease or cordon may be the server's fault.
    has_failed: bool,
    /// By node, the last line.
    told: BTreeMap<&'a str, String>,
}

impl<'a> Waiter<'a> {
    pub(super) fn new(
        live: &'a Live,
        args: &'a Args,
        policy: Option<Policy<'a>>,
        started: Instant,
        has_failed: bool,
    ) -> Self {
        let nodes = BTreeSet::from_iter(args.nodes.iter().map(String::as_str));
        Self {
            live,
            args,
            policy,
            started,
            nodes: Vec::from_iter(nodes),
            records: Records::new(live),
            seen: Observations::default(),
            has_failed,
            told: BTreeMap::new(),
        }
    }

    pub(super) async fn run(mut self) -> Result<ExitCode> {
        let (mut is_failing, mut refused_since, mut marked_since) = (false, None, None);
        loop {
            let is_last = self.time_left(Duration::ZERO).is_zero();
            let look = timeout(self.time_left(OVERTIME).max(INTERVAL * 4), self.look()).await;
            let late = |_| Err(Failure::Unanswered("the server does not answer".to_owned()));
            match look.unwrap_or_else(late) {
                Ok(look) => {
                    (is_failing, refused_since, marked_since) = (false, None, None);
                    if let Some(code) = self.decide(&look, is_last)? {
                        return Ok(code);
                    }
                }
                Err(failure) => {
                    let is_final = match failure {
                        Failure::NoNode(_) => true,
                        Failure::Refused(_) => {
                            let since = refused_since.get_or_insert_with(Instant::now);
                            since.elapsed() >= REFUSAL_PATIENCE
                        }
                        Failure::WritesFail(_) => {
                            if marked_since.is_none() {
                                output::warning(&format!("{failure}. Waiting for it to recover"));
                            }
                            let since = marked_since.get_or_insert_with(Instant::now);
                            since.elapsed() >= LONGEST_FAILOVER
                        }
                        Failure::Unanswered(_) => {
                            (refused_since, marked_since) = (None, None);
                            if !std::mem::replace(&mut is_failing, true) {
                                output::warning(&format!("{failure}; trying again"));
                            }
                            false
                        }
                    };
                    if is_final || is_last {
                        bail!("cluster {}: {failure}", self.live.name);
                    }
                    (self.seen, self.has_failed) = (Observations::default(), true);
                }
            }
            sleep(INTERVAL).await;
        }
    }

    fn time_left(&self, overtime: Duration) -> Duration {
        let allowed = self.args.timeout.saturating_add(overtime);
        allowed.saturating_sub(self.started.elapsed())
    }

    /// Reads the records, and then their Leases.
    async fn look(&mut self) -> Result<Vec<Found>, Failure> {
        let mut look = self.records.find(&self.nodes).await?;
        if self.args.condition == Condition::Recovered {
            for (node, found) in self.nodes.iter().zip(&mut look) {
                if matches!(found, Found::NoDrain) {
                    *found = self.records.last_of(node).await?;
                }
            }
        }
        let (mut unrecorded, mut leases) = (BTreeMap::new(), BTreeMap::new());
        for (&node, found) in self.nodes.iter().zip(&look) {
            leases.extend(lease_of(found).map(|lease| (lease::name_of(lease), lease)));
            if let Found::NoRecord(cordoned_at) = found {
                let silence = match self.seen.unrecorded.get(node) {
                    Some(&silence) => silence,
                    None => Silence::since(*cordoned_at, self.server_time().await, Instant::now()),
                };
                unrecorded.insert(node.to_owned(), silence);
            }
        }
        self.seen.unrecorded = unrecorded;
        self.seen.pulses.retain(|name, _| leases.contains_key(name));
        for (name, lease) in leases {
            let renewal = lease::last_renewal(self.live, lease).await?;
            if let Some(pulse) = self.seen.pulses.get_mut(&name) {
                pulse.read(renewal, Instant::now());
            } else {
                let pulse = Pulse::new(renewal, self.server_time().await, Instant::now());
                self.seen.pulses.insert(name, pulse);
            }
        }
        Ok(look)
    }

    /// Dates the start of a silence, so that last night's need not be sat through again.
    async fn server_time(&self) -> Option<jiff::Timestamp> {
        if self.has_failed {
            return None;
        }
        self.live.server_time().await
    }

    /// The exit code, once there is one. `is_last` says that the time was up before the look.
    fn decide(&mut self, look: &[Found], is_last: bool) -> Result<Option<ExitCode>> {
        let condition = self.args.condition;
        let progress = Vec::from_iter(
            look.iter()
                .map(|found| Progress::of(found, condition, self.policy)),
        );
        let all_hold = progress.iter().all(|each| each.holds);
        let now = Instant::now();
        // At the timeout there is no failover to wait for.
        self.require_operator(look, |silence| match (is_last, all_hold) {
            (false, _) => silence.is_final(now),
            (true, false) => silence.is_noticeable(now),
            (true, true) => silence.was_watched(now),
        })?;
        if !all_hold {
            self.seen.opening = None;
        } else if self.confirm(look) {
            let lines = self.nodes.iter().zip(&progress);
            output::print(|out| {
                for (node, each) in lines {
                    let line = format!("{node}: {condition}. {}", each.message);
                    writeln!(out, "{}", printable(&line))?;
                }
                Ok(())
            })?;
            return Ok(Some(ExitCode::SUCCESS));
        }
        if is_last && !all_hold {
            let waited = duration(self.args.timeout.as_secs().try_into()?);
            let mut message = format!("timed out after {waited} of waiting for {condition}");
            for (node, each) in self.nodes.iter().zip(&progress).filter(|it| !it.1.holds) {
                message += &format!("\n  {}", printable(&format!("{node}: {}", each.message)));
            }
            output::error(&message);
            return Ok(Some(ExitCode::from(TRIPPED)));
        }
        if self.time_left(OVERTIME).is_zero() {
            bail!(
                "the operator does not renew its Lease steadily, so its report may be out of date"
            );
        }
        self.tell(progress);
        Ok(None)
    }

    /// Fails if no operator keeps a record current.
    fn require_operator(&self, look: &[Found], is_dead: impl Fn(Silence) -> bool) -> Result<()> {
        let now = Instant::now();
        let length = |it: Silence| duration(it.length(now).as_secs().cast_signed());
        for (node, found) in self.nodes.iter().zip(look) {
            let is_open = found.status().is_some_and(|it| it.phase != Phase::Ended);
            if is_open && lease_of(found).is_none() {
                bail!(
                    "the record of {node} names no Lease, so nothing shows that an operator keeps \
                     it current. Upgrade the operator"
                );
            }
        }
        let mut pulses = self.seen.pulses.iter();
        if let Some((name, pulse)) = pulses.find(|(_, pulse)| is_dead(pulse.silence)) {
            bail!(
                "no operator is keeping the report current: Lease {name} has not been renewed \
                 for {}",
                length(pulse.silence)
            );
        }
        let unrecorded = self.seen.unrecorded.iter();
        let overdue = Vec::from_iter(unrecorded.filter(|(_, silence)| is_dead(**silence)));
        if let Some(&(_, &silence)) = overdue.first() {
            bail!(
                "no operator is keeping the report current: the drain of {} has had no record for {}",
                some_of(overdue.iter().map(|(node, _)| node)),
                length(silence)
            );
        }
        Ok(())
    }

    /// Takes note that the condition holds for every node. True if it also held before each
    /// operator's last proof of life, and the records were read after that proof.
    fn confirm(&mut self, look: &[Found]) -> bool {
        let drains = Vec::from_iter(look.iter().filter_map(drain_version));
        let pulses = self.seen.pulses.iter();
        let proofs = BTreeMap::from_iter(pulses.map(|(name, it)| (name.clone(), it.proofs)));
        match &mut self.seen.opening {
            Some(opening)
                if opening.drains == drains && opening.proofs.keys().eq(proofs.keys()) =>
            {
                let mut counts = opening.proofs.values().zip(proofs.values());
                let is_vouched_for = counts.all(|(then, now)| now > then);
                std::mem::replace(&mut opening.is_vouched_for, is_vouched_for)
            }
            opening => {
                *opening = Some(Opening {
                    drains,
                    proofs,
                    is_vouched_for: false,
                });
                false
            }
        }
    }

    fn tell(&mut self, progress: Vec<Progress>) {
        let condition = self.args.condition;
        for (&node, each) in self.nodes.iter().zip(progress) {
            let line = if each.holds {
                format!("{node}: Its record says {condition}, which is yet to be confirmed.")
            } else {
                format!("{node}: {}", each.message)
            };
            if self.told.get(node) != Some(&line) {
                output::note(&printable(&line));
                self.told.insert(node, line);
            }
        }
    }
}

fn lease_of(found: &Found) -> Option<&LeaseReference> {
    found.status()?.lease.as_ref()
}

fn drain_version(found: &Found) -> Option<u64> {
    Some(found.status()?.drain.as_ref()?.version())
}
