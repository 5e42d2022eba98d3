//! The requests of leader election. `election.rs` has its rules.

use std::time::{Duration, Instant};

use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use kube::ResourceExt;
use kube::api::{Api, PostParams};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tracing::{info, warn};

use super::system_clock;
use crate::api::LeaseReference;
use crate::controller::election::{Candidate, RETRY_PERIOD, Restored, Term};
use crate::source::watch::Fault;

const REQUEST_DEADLINE: Duration = Duration::from_secs(3);

/// Tells whether this replica may write.
#[derive(Clone)]
pub(super) struct Leadership(watch::Receiver<Option<Term>>);

impl Leadership {
    pub(super) fn term(&self) -> Option<Term> {
        (*self.0.borrow()).filter(|term| term.holds_at(Instant::now()))
    }
}

pub(super) struct Elector {
    api: Api<Lease>,
    name: String,
    candidate: Candidate,
    term: watch::Sender<Option<Term>>,
    /// Readers take a renewed Lease to mean that reports are current, unless it says otherwise.
    writes_fail: watch::Receiver<bool>,
}

impl Elector {
    pub(super) fn new(
        api: Api<Lease>,
        name: &str,
        identity: &str,
        writes_fail: watch::Receiver<bool>,
    ) -> Self {
        Self {
            api,
            name: name.to_owned(),
            candidate: Candidate::new(identity.to_owned(), Instant::now()),
            term: watch::Sender::new(None),
            writes_fail,
        }
    }

    pub(super) fn leadership(&self) -> Leadership {
        Leadership(self.term.subscribe())
    }

    /// Contends until the Lease shows that etcd was restored. Calls `changed` when this replica
    /// starts or stops leading.
    pub(super) async fn run_until_restore(&mut self, changed: impl Fn()) {
        let (mut was_leader, mut is_failing) = (false, false);
        loop {
            let attempt = timeout(REQUEST_DEADLINE, self.contend()).await;
            self.term.send_replace(self.candidate.term());
            match attempt.unwrap_or(Err(Fault::Stalled)) {
                Ok(Ok(())) => is_failing = false,
                Ok(Err(Restored)) => return,
                Err(_) if is_failing => {}
                Err(fault) => {
                    is_failing = true;
                    self.log(&fault);
                }
            }
            let is_leader = self.leadership().term().is_some();
            if std::mem::replace(&mut was_leader, is_leader) != is_leader {
                match is_leader {
                    true => info!(identity = self.candidate.identity, "Leading"),
                    false => warn!("No longer the leader: writing nothing until the Lease is back"),
                }
                changed();
            }
            sleep(RETRY_PERIOD).await;
        }
    }

    /// The outer error is that of a request.
    async fn contend(&mut self) -> Result<Result<(), Restored>, Fault> {
        let started = Instant::now();
        let found = match self.candidate.take_own_lease() {
            Some(lease) => lease,
            None => {
                let lease = self.api.get_opt(&self.name).await?.unwrap_or_default();
                match self.candidate.read(lease, Instant::now()) {
                    Ok(Some(lease)) => lease,
                    Ok(None) => return Ok(Ok(())),
                    Err(Restored) => return Ok(Err(Restored)),
                }
            }
        };
        let mut claim = self.candidate.claim(found.clone(), system_clock::now());
        let annotations = claim.annotations_mut();
        if *self.writes_fail.borrow() {
            annotations.insert(LeaseReference::WRITES_FAILING.to_owned(), "true".to_owned());
        } else {
            annotations.remove(LeaseReference::WRITES_FAILING);
        }
        let params = PostParams::default();
        let written = match claim.metadata.name.replace(self.name.clone()) {
            Some(_) => self.api.replace(&self.name, &params, &claim).await,
            None => self.api.create(&params, &claim).await,
        };
        match written {
            Err(kube::Error::Api(status)) if status.code == 409 => Ok(Ok(())),
            written => Ok(self
                .candidate
                .claimed(&found, written?, started, Instant::now())),
        }
    }

    fn log(&self, fault: &Fault) {
        let (name, namespace) = (&self.name, self.api.namespace().unwrap_or_default());
        let cause = match fault {
            Fault::Forbidden => {
                format!("{fault}. Grant get, create and update on it, as the chart does")
            }
            Fault::NotServed => {
                "the namespace does not exist. Create that namespace, or set POD_NAMESPACE"
                    .to_owned()
            }
            _ => fault.to_string(),
        };
        warn!("Cannot take or renew Lease {namespace}/{name}: {cause}.");
    }

    /// Stops writing and frees the Lease, so that a standby need not wait for it to expire.
    pub(super) async fn release(self) {
        if self.term.send_replace(None).is_none() {
            return;
        }
        let release = async {
            let mut lease = self.api.get(&self.name).await?;
            if self.candidate.holds(&lease) {
                let spec = lease.spec.get_or_insert_default();
                spec.holder_identity = None;
                spec.renew_time = Some(MicroTime(Timestamp::now()));
                (self.api.replace(&self.name, &PostParams::default(), &lease)).await?;
            }
            Ok::<_, Fault>(())
        };
        match (timeout(RETRY_PERIOD, release).await).unwrap_or(Err(Fault::Stalled)) {
            Ok(()) => info!("Released the Lease"),
            Err(fault) => warn!("The Lease was not released, and will expire: {fault}"),
        }
    }
}

impl Drop for Elector {
    fn drop(&mut self) {
        self.term.send_replace(None);
    }
}
