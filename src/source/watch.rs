//! Lists one kind, then follows it for ever.
//!
//! kube's `watcher` hides three things that the operator needs: that a watch has resumed, that it
//! has gone silent, and the position in the stream at which each change happened. It also logs a
//! whole page, environment values included, when one object does not decode.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use futures::{AsyncBufRead, AsyncBufReadExt};
use kube::Client;
use kube::api::{ListParams, WatchParams};
use kube::core::{Request, Status};
use serde::Deserialize;
use serde_json::value::RawValue;
use smol_str::SmolStr;
use tokio::sync::{Notify, mpsc};
use tokio::time::{Instant, timeout, timeout_at};

use super::page::Page;
use super::replay::{CATCH_UP, Replay};
use crate::cluster::Uid;

/// How long past its end a watch may stay open before it counts as stalled.
const GRACE: Duration = Duration::from_secs(5);
const PAGE_DEADLINE: Duration = Duration::from_secs(30);
const FIRST_RETRY: Duration = Duration::from_millis(500);
const LAST_RETRY: Duration = Duration::from_secs(15);

/// A `resourceVersion`, as a position in the cluster's history. One etcd numbers the changes of
/// every kind, so this orders what separate watches deliver in any order.
pub(crate) type Version = u64;

/// What identifies an object, even one that does not otherwise decode.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Meta {
    pub(crate) namespace: SmolStr,
    pub(crate) name: SmolStr,
    pub(crate) uid: Uid,
    pub(crate) resource_version: SmolStr,
    #[serde(rename = "continue")]
    next_page: String,
}

impl Meta {
    fn of(object: &[u8]) -> Result<Self, Fault> {
        #[derive(Deserialize)]
        struct Envelope {
            metadata: Meta,
        }
        Ok(parse::<Envelope>(object)?.metadata)
    }

    pub(crate) fn version(&self) -> Version {
        self.resource_version.parse().unwrap_or_default()
    }
}

#[derive(Debug)]
pub(crate) enum Event<T> {
    /// A list begins. Changes after `since` may have been missed.
    Listing {
        since: Version,
    },
    Put(Meta, T),
    Deleted(Meta, T),
    /// The list is complete as of this version: what it did not name is gone.
    Listed(Version),
    /// The watch runs, and has caught up after a list or a fault.
    Current,
    Failed(Fault),
}

/// Why a request failed. It never quotes an object.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Fault {
    #[error("access is forbidden")]
    Forbidden,
    #[error("the API server does not serve this kind")]
    NotServed,
    #[error("the API server does not accept the credentials")]
    Unauthorized,
    #[error("the watch expired")]
    Expired,
    #[error("the API server stopped answering")]
    Stalled,
    #[error("the API server cannot be reached: {0}")]
    Unreachable(String),
    #[error("the API server answered with status {0}")]
    Refused(u16),
    #[error("the answer is not what a Kubernetes API server sends")]
    Malformed,
}

impl From<&Status> for Fault {
    fn from(status: &Status) -> Self {
        match status.code {
            401 => Self::Unauthorized,
            403 => Self::Forbidden,
            404 => Self::NotServed,
            410 => Self::Expired,
            // After etcd is restored from a backup, our position is in the server's future.
            504 if status.message.contains("Too large resource version") => Self::Expired,
            code => Self::Refused(code),
        }
    }
}

impl From<kube::Error> for Fault {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => Self::from(&*status),
            kube::Error::SerdeError(_) => Self::Malformed,
            other => Self::unreachable(other),
        }
    }
}

impl Fault {
    pub(super) fn unreachable(error: impl Into<anyhow::Error>) -> Self {
        Self::Unreachable(error.into().root_cause().to_string())
    }
}

impl From<tokio::time::error::Elapsed> for Fault {
    fn from(_: tokio::time::error::Elapsed) -> Self {
        Self::Stalled
    }
}

fn parse<'a, T: Deserialize<'a>>(json: &'a [u8]) -> Result<T, Fault> {
    serde_json::from_slice(json).map_err(|_| Fault::Malformed)
}

/// What the watches of one cluster know together.
#[derive(Default)]
pub(crate) struct Peers {
    /// One is back after an outage, so the others need not sit out their backoff.
    recovered: Notify,
    /// The furthest that any has come.
    newest: AtomicU64,
}

/// One kind's list and watch.
pub(crate) struct Watch<D, W, M> {
    pub(crate) client: Client,
    /// The collection's URL path, such as `/api/v1/pods`.
    pub(crate) path: String,
    pub(crate) page_size: u32,
    /// The server ends each watch after this long, which proves that the connection works and
    /// that the right to it is still held.
    pub(crate) seconds: u32,
    pub(crate) peers: Arc<Peers>,
    pub(crate) decode: D,
    /// Makes a message for `outbox` of each event.
    pub(crate) wrap: W,
    pub(crate) outbox: mpsc::Sender<M>,
}

#[derive(Default)]
struct Position {
    version: SmolStr,
    listed: bool,
    current: bool,
}

impl<T, M, D: Fn(&[u8]) -> T, W: Fn(Event<T>) -> M> Watch<D, W, M> {
    pub(crate) async fn run(self) {
        let mut position = Position::default();
        let mut retry = FIRST_RETRY;
        while !self.outbox.is_closed() {
            let started = Instant::now();
            let result = match position.listed {
                false => self.list(&mut position).await,
                true => self.watch(&mut position).await,
            };
            // A success that comes at once proves nothing: lists may work while watches fail.
            if position.current && started.elapsed() > GRACE {
                retry = FIRST_RETRY;
            }
            if let Err(fault) = result {
                position.current = false;
                position.listed &= !matches!(fault, Fault::Expired | Fault::Malformed);
                let pause = retry.mul_f32(0.5 + fastrand::f32() / 2.0);
                let is_outage = !matches!(fault, Fault::Forbidden | Fault::NotServed);
                self.send(Event::Failed(fault)).await;
                let recovered = async {
                    match is_outage {
                        true => self.peers.recovered.notified().await,
                        false => std::future::pending().await,
                    }
                };
                timeout(pause, recovered).await.ok();
                retry = LAST_RETRY.min(retry * 2);
            }
        }
    }

    async fn send(&self, event: Event<T>) {
        // A closed outbox ends the loop in `run`.
        self.outbox.send((self.wrap)(event)).await.ok();
    }

    async fn open(
        &self,
        request: Result<http::Request<Vec<u8>>, kube::core::request::Error>,
    ) -> Result<impl AsyncBufRead + Unpin + use<T, M, D, W>, Fault> {
        let request = request.map_err(Fault::unreachable)?;
        Ok(Box::pin(self.client.request_stream(request).await?))
    }

    async fn list(&self, position: &mut Position) -> Result<(), Fault> {
        let mut params = ListParams::default().limit(self.page_size);
        loop {
            let request = Request::new(&self.path).list(&params);
            let mut page = Page::new(timeout(PAGE_DEADLINE, self.open(request)).await??);
            if params.continue_token.is_none() {
                let since = position.version.parse().unwrap_or_default();
                self.send(Event::Listing { since }).await;
            }
            while let Some(json) = timeout(PAGE_DEADLINE, page.next_item()).await?? {
                let event = Event::Put(Meta::of(json)?, (self.decode)(json));
                self.send(event).await;
            }
            let list: Meta = parse(page.metadata())?;
            if list.next_page.is_empty() {
                self.send(Event::Listed(list.version())).await;
                // It can go back, as when etcd is restored.
                self.peers.newest.store(list.version(), Relaxed);
                position.version = list.resource_version;
                position.listed = true;
                return Ok(());
            }
            params.continue_token = Some(list.next_page);
        }
    }

    async fn watch(&self, position: &mut Position) -> Result<(), Fault> {
        let started = Instant::now();
        let deadline = started + Duration::from_secs(self.seconds.into()) + GRACE;
        let params = WatchParams::default().timeout(self.seconds);
        let request = Request::new(&self.path).watch(&params, &position.version);
        let mut lines = timeout(GRACE, self.open(request)).await??.lines();
        let mut replay = Replay::new(self.peers.newest.load(Relaxed), Instant::now());
        loop {
            let limit = if position.current {
                deadline
            } else {
                replay.ends
            };
            match timeout_at(limit, futures::StreamExt::next(&mut lines)).await {
                Ok(Some(line)) => {
                    let line = line.map_err(Fault::unreachable)?;
                    let version = self.deliver(&line, position).await?;
                    let newest = self.peers.newest.fetch_max(version, Relaxed);
                    replay.note(version, newest, Instant::now());
                }
                // A server that is shutting down ends each watch at once.
                Ok(None) if started.elapsed() < CATCH_UP => return Err(Fault::Stalled),
                Ok(None) => return Ok(()),
                Err(_) if position.current => return Err(Fault::Stalled),
                Err(_) => {}
            }
            if !position.current && Instant::now() >= replay.ends {
                position.current = true;
                self.peers.recovered.notify_waiters();
                self.send(Event::Current).await;
            }
        }
    }

    async fn deliver(&self, line: &str, position: &mut Position) -> Result<Version, Fault> {
        #[derive(Deserialize)]
        struct Line<'a> {
            r#type: &'a str,
            #[serde(borrow)]
            object: &'a RawValue,
        }

        let Line { r#type, object } = parse(line.as_bytes())?;
        let json = object.get().as_bytes();
        if r#type == "ERROR" {
            return Err(Fault::from(&parse::<Status>(json)?));
        }
        let meta = Meta::of(json)?;
        let version = meta.version();
        position.version = meta.resource_version.clone();
        match r#type {
            "ADDED" | "MODIFIED" => self.send(Event::Put(meta, (self.decode)(json))).await,
            "DELETED" => self.send(Event::Deleted(meta, (self.decode)(json))).await,
            _ => {}
        }
        Ok(version)
    }
}
