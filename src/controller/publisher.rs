//! Decides what to write next. A new cordon goes first, and routine changes go at a bounded rate.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::runtime::Handle;
use tokio::sync::mpsc;
use tracing::warn;

use super::Message;
use super::stored::Stored;
use super::writer::{WriteError, Writer};
use crate::api::DrainReportStatus;
use crate::manifest::{Manifest, rescue};
use crate::source::watch::Fault;

/// Between routine writes: of anything, and of one report.
const ROUTINE_GAP: Duration = Duration::from_millis(100);
const REPORT_GAP: Duration = Duration::from_secs(1);
const FIRST_RETRY: Duration = Duration::from_millis(100);
const LAST_RETRY: Duration = Duration::from_secs(15);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Urgency {
    /// A drain that has no report yet, or a manifest that exists nowhere else.
    First,
    /// A change on which a gate depends.
    Gate,
    Routine,
}

impl Urgency {
    /// Each has room that the less urgent cannot take.
    fn most_in_flight(self) -> usize {
        match self {
            Self::First => 10,
            Self::Gate => 5,
            Self::Routine => 2,
        }
    }
}

pub(super) enum Job {
    Put {
        stored: Option<Stored>,
        status: Box<DrainReportStatus>,
    },
    Archive {
        to: String,
        stored: Option<Stored>,
    },
    Expire {
        stored: Stored,
        secrets: Vec<String>,
    },
    SaveSecret {
        manifest: Arc<[u8]>,
        pod_uid: String,
        node: String,
    },
    DeleteSecret,
}

pub(super) enum Done {
    Put {
        stored: Stored,
        status: Box<DrainReportStatus>,
    },
    Archived {
        to: String,
        stored: Stored,
    },
    Expired,
    SecretSaved {
        manifest: Arc<[u8]>,
        pod_uid: String,
    },
    SecretDeleted,
}

/// What a job writes.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Target {
    Report(String),
    Secret(String),
}

struct Attempt {
    at: Instant,
    /// How long to wait, if it failed.
    retry: Option<Duration>,
}

pub(super) struct Publisher {
    writer: Writer,
    runtime: Handle,
    outbox: mpsc::Sender<Message>,
    in_flight: BTreeSet<Target>,
    attempts: BTreeMap<Target, Attempt>,
    next_routine: Instant,
    /// The failure last logged for reports, and for Secrets.
    logged: [Option<String>; 2],
}

impl Publisher {
    pub(super) fn new(writer: Writer, runtime: Handle, outbox: mpsc::Sender<Message>) -> Self {
        let (in_flight, attempts, logged) = Default::default();
        Self {
            writer,
            runtime,
            outbox,
            in_flight,
            attempts,
            next_routine: Instant::now(),
            logged,
        }
    }

    pub(super) fn is_idle(&self) -> bool {
        self.in_flight.is_empty()
    }

    pub(super) fn is_writing(&self, report: &str) -> bool {
        self.in_flight.contains(&Target::Report(report.to_owned()))
    }

    /// When a target was last written, so that the longest unwritten can go first.
    pub(super) fn last_attempt(&self, target: &Target) -> Option<Instant> {
        self.attempts.get(target).map(|attempt| attempt.at)
    }

    pub(super) fn may_start(&self, target: &Target, urgency: Urgency) -> bool {
        let routine = urgency == Urgency::Routine;
        let rested = self.attempts.get(target).is_none_or(|attempt| {
            attempt.at.elapsed()
                >= attempt
                    .retry
                    .or(routine.then_some(REPORT_GAP))
                    .unwrap_or_default()
        });
        rested
            && !self.in_flight.contains(target)
            && self.in_flight.len() < urgency.most_in_flight()
            && (!routine || Instant::now() >= self.next_routine)
    }

    pub(super) fn start(&mut self, target: Target, urgency: Urgency, job: Job) {
        if urgency == Urgency::Routine {
            self.next_routine = Instant::now() + ROUTINE_GAP;
        }
        self.in_flight.insert(target.clone());
        let (writer, outbox) = (self.writer.clone(), self.outbox.clone());
        self.runtime.spawn(async move {
            let (Target::Report(name) | Target::Secret(name)) = &target;
            let result = run(&writer, name, job).await.map(Box::new);
            outbox.send(Message::Written(target, result)).await.ok();
        });
    }

    pub(super) fn finished(&mut self, target: &Target, error: Option<&WriteError>) {
        self.in_flight.remove(target);
        let last = self.attempts.get(target).and_then(|attempt| attempt.retry);
        let retry = error.map(|_| last.map_or(FIRST_RETRY, |last| LAST_RETRY.min(last * 2)));
        self.attempts
            .retain(|_, attempt| attempt.at.elapsed() < LAST_RETRY * 4);
        self.attempts.insert(
            target.clone(),
            Attempt {
                at: Instant::now(),
                retry,
            },
        );

        let (what, logged, rights) = match target {
            Target::Report(name) => (
                format!("DrainReport {name}"),
                &mut self.logged[0],
                "as the chart's ClusterRole does",
            ),
            Target::Secret(name) => (
                format!("Secret {name}"),
                &mut self.logged[1],
                "with the chart's rescue.enabled",
            ),
        };
        let cause = match error {
            None => return *logged = None,
            Some(
                WriteError::Overtaken
                | WriteError::NotLeading
                | WriteError::Failed(Fault::NotServed),
            ) => return,
            Some(WriteError::Failed(Fault::Forbidden)) => {
                format!("access is forbidden. Grant it, {rights}")
            }
            Some(WriteError::Invalid(why)) => {
                format!("{why}. Check that the CRD is this version's")
            }
            Some(other) => other.to_string(),
        };
        if logged.as_ref() != Some(&cause) {
            warn!("Cannot write {what}, and will keep trying: {cause}.");
            *logged = Some(cause);
        }
    }
}

async fn run(writer: &Writer, name: &str, job: Job) -> Result<Done, WriteError> {
    Ok(match job {
        Job::Put { stored, mut status } => Done::Put {
            stored: writer.put(name, stored, &mut status).await?,
            status,
        },
        Job::Archive { to, stored } => Done::Archived {
            stored: writer.archive(name, &to, stored).await?,
            to,
        },
        // The Secrets go first: only the record says which they are.
        Job::Expire { stored, secrets } => {
            for secret in secrets {
                writer.delete_secret(&secret).await?;
            }
            writer.delete(name, &stored).await?;
            Done::Expired
        }
        Job::SaveSecret {
            manifest,
            pod_uid,
            node,
        } => {
            let parsed: Manifest =
                serde_json::from_slice(&manifest).map_err(|_| Fault::Malformed)?;
            writer
                .save_secret(&rescue::secret(&parsed, &pod_uid, &node))
                .await?;
            Done::SecretSaved { manifest, pod_uid }
        }
        Job::DeleteSecret => writer
            .delete_secret(name)
            .await
            .map(|()| Done::SecretDeleted)?,
    })
}
