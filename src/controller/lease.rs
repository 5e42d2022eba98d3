//! Leader election on a Lease, by client-go's rules: expiry is measured on our own clock from when
//! we saw the Lease change, and every write is conditional on its `resourceVersion`.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{MicroTime, ObjectMeta};
use kube::api::{Api, PostParams};
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};
use tracing::{info, warn};

use crate::source::watch::Fault;

const DURATION_SECONDS: i32 = 15;
/// A leader stops writing this long after its last renewal began, well before another may start.
const RENEW_DEADLINE: Duration = Duration::from_secs(10);
const PERIOD: Duration = Duration::from_secs(2);
const REQUEST_DEADLINE: Duration = Duration::from_secs(3);
/// A renewal that is this late shows that the connection, or this process, has been held up.
const HICCUP: Duration = Duration::from_millis(500);
/// By this long after a hold-up, every watch has either resumed or been found stalled.
const LONGEST_CATCH_UP: Duration = Duration::from_secs(6);

/// This replica's time as leader.
#[derive(Clone, Copy, Debug)]
pub(super) struct Term {
    until: Instant,
    renewed: Instant,
    steady_from: Instant,
    /// When the previous leader was last known to be alive. `None` if there never was one.
    pub(super) predecessor_seen: Option<Timestamp>,
}

impl Term {
    /// After a hold-up, each watch delivers its backlog at its own pace. Until they all have, a
    /// node can look emptier than it is.
    pub(super) fn is_steady(self) -> bool {
        self.renewed.elapsed() < PERIOD + HICCUP && Instant::now() >= self.steady_from
    }
}

/// Tells whether this replica may write.
#[derive(Clone)]
pub(super) struct Leadership(watch::Receiver<Option<Term>>);

impl Leadership {
    /// The term lapses by the clock, so even a process that was frozen does not write late.
    pub(super) fn term(&self) -> Option<Term> {
        self.0.borrow().filter(|term| Instant::now() < term.until)
    }
}

pub(super) struct Elector {
    api: Api<Lease>,
    name: String,
    identity: String,
    term: watch::Sender<Option<Term>>,
    /// The Lease as last seen, and since when it has looked so.
    seen: Option<(Lease, Instant)>,
    answered: Option<Instant>,
    steady_from: Instant,
}

impl Elector {
    pub(super) fn new(api: Api<Lease>, name: String, identity: String) -> (Self, Leadership) {
        let (term, receiver) = watch::channel(None);
        (
            Self {
                api,
                name,
                identity,
                term,
                seen: None,
                answered: None,
                steady_from: Instant::now(),
            },
            Leadership(receiver),
        )
    }

    /// Contends for ever, and calls `changed` when this replica starts or stops leading.
    pub(super) async fn run(&mut self, changed: impl Fn()) {
        let (mut led, mut last_fault) = (false, None);
        loop {
            let attempt = timeout(REQUEST_DEADLINE, self.contend()).await;
            let fault = attempt.unwrap_or(Err(Fault::Stalled)).err();
            if let Some(fault) = fault.as_ref().filter(|_| last_fault.is_none()) {
                let (name, namespace) = (&self.name, self.api.namespace().unwrap_or_default());
                let remedy = match fault {
                    Fault::Forbidden => " Grant get, create and update on it, as the chart does.",
                    Fault::NotServed => " Create that namespace, or set POD_NAMESPACE.",
                    _ => "",
                };
                let cause = match fault {
                    Fault::NotServed => "the namespace does not exist".to_owned(),
                    other => other.to_string(),
                };
                warn!("Cannot take or renew Lease {namespace}/{name}: {cause}.{remedy}");
            }
            last_fault = fault;
            let leads = Leadership(self.term.subscribe()).term().is_some();
            if leads != led {
                led = leads;
                match leads {
                    true => info!(identity = self.identity, "Leading"),
                    false => warn!("No longer the leader: writing nothing until the Lease is back"),
                }
                changed();
            }
            sleep(PERIOD).await;
        }
    }

    fn holds(&self, lease: &Lease) -> bool {
        holder(lease) == Some(&self.identity)
    }

    async fn contend(&mut self) -> Result<(), Fault> {
        let started = Instant::now();
        // A leader renews without reading first: a conflict tells it all that a read would.
        let renewing = self
            .seen
            .take_if(|(lease, _)| holder(lease) == Some(&self.identity));
        let found = match renewing {
            Some((lease, _)) => Some(lease),
            None => {
                let found = self.api.get_opt(&self.name).await?;
                self.note_answer();
                found
            }
        };
        if let Some(lease) = found.as_ref().filter(|lease| !self.holds(lease)) {
            self.term.send_replace(None);
            if !self.is_free(lease) {
                return Ok(());
            }
        }

        let previous = found
            .as_ref()
            .and_then(|lease| lease.spec.as_ref()?.renew_time.as_ref());
        let predecessor_seen = match *self.term.borrow() {
            Some(term) => term.predecessor_seen,
            None => previous.map(|time| time.0),
        };
        let params = PostParams::default();
        let written = match found {
            Some(lease) => {
                self.api
                    .replace(&self.name, &params, &self.claim(lease))
                    .await
            }
            None => {
                let metadata = ObjectMeta {
                    name: Some(self.name.clone()),
                    ..Default::default()
                };
                self.api
                    .create(
                        &params,
                        &self.claim(Lease {
                            metadata,
                            spec: None,
                        }),
                    )
                    .await
            }
        };
        match written {
            Ok(lease) => {
                self.seen = Some((lease, started));
                self.note_answer();
                self.term.send_replace(Some(Term {
                    until: started + RENEW_DEADLINE,
                    renewed: Instant::now(),
                    steady_from: self.steady_from,
                    predecessor_seen,
                }));
                Ok(())
            }
            Err(kube::Error::Api(status)) if status.code == 409 => Ok(()),
            Err(error) => Err(error.into()),
        }
    }

    /// The longer the hold-up, the longer the watches get to catch up.
    fn note_answer(&mut self) {
        let now = Instant::now();
        let late = self
            .answered
            .replace(now)
            .map(|last| (now - last).saturating_sub(PERIOD));
        if let Some(late) = late.filter(|late| *late > HICCUP) {
            self.steady_from = self.steady_from.max(now + LONGEST_CATCH_UP.min(late * 2));
        }
    }

    fn is_free(&mut self, lease: &Lease) -> bool {
        let unchanged = self
            .seen
            .as_ref()
            .filter(|(seen, _)| seen.spec == lease.spec);
        let since = unchanged.map_or_else(Instant::now, |(_, since)| *since);
        self.seen = Some((lease.clone(), since));
        let seconds = lease
            .spec
            .as_ref()
            .and_then(|spec| spec.lease_duration_seconds);
        let duration = Duration::from_secs(seconds.unwrap_or(0).unsigned_abs().into());
        holder(lease).is_none() || since.elapsed() > duration
    }

    fn claim(&self, mut lease: Lease) -> Lease {
        let now = Some(MicroTime(Timestamp::now()));
        let renewal = self.holds(&lease);
        let spec = lease.spec.get_or_insert_with(LeaseSpec::default);
        if !renewal {
            spec.holder_identity = Some(self.identity.clone());
            spec.acquire_time = now.clone();
            spec.lease_transitions = Some(spec.lease_transitions.map_or(0, |count| count + 1));
        }
        spec.lease_duration_seconds = Some(DURATION_SECONDS);
        spec.renew_time = now;
        lease
    }

    /// Stops writing and frees the Lease, so that a standby need not wait for it to expire.
    pub(super) async fn release(self) {
        if self.term.send_replace(None).is_none() {
            return;
        }
        let release = async {
            let mut lease = self.api.get(&self.name).await?;
            if self.holds(&lease) {
                let spec = lease.spec.get_or_insert_default();
                spec.holder_identity = None;
                spec.renew_time = Some(MicroTime(Timestamp::now()));
                self.api
                    .replace(&self.name, &PostParams::default(), &lease)
                    .await?;
            }
            Ok::<_, Fault>(())
        };
        match timeout(PERIOD, release)
            .await
            .unwrap_or(Err(Fault::Stalled))
        {
            Ok(()) => info!("Released the Lease"),
            Err(fault) => warn!("The Lease was not released, and will expire: {fault}"),
        }
    }
}

fn holder(lease: &Lease) -> Option<&String> {
    lease
        .spec
        .as_ref()?
        .holder_identity
        .as_ref()
        .filter(|holder| !holder.is_empty())
}
