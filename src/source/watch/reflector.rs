//! Drives kube's `watcher` for one kind, and passes its events on with their versions.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use futures::{Stream, StreamExt};
use kube::api::ListParams;
use kube::core::ApiResource;
use kube::runtime::watcher::{self, watcher};
use kube::{Api, Client};
use tokio::sync::{Notify, mpsc, watch};
use tokio::time::{Instant, sleep_until, timeout};

use super::event::{Event, Version};
use super::fault::Fault;
use super::liveness::{self, Activity};
use super::raw_object::RawObject;
use super::replay::{CATCH_UP, Replay};
use crate::cluster::{Key, NamedFields};

/// How long past its end a watch may stay open before it counts as stalled. kube reconnects
/// silently after 5 s, which must not come first.
const GRACE: Duration = Duration::from_millis(4500);
const PAGE_DEADLINE: Duration = Duration::from_secs(30);
const VERSION_CHECK_DEADLINE: Duration = Duration::from_secs(5);
const FIRST_RETRY: Duration = Duration::from_millis(500);
const LAST_RETRY: Duration = Duration::from_secs(15);

/// What the reflectors of one cluster share.
#[derive(Default)]
pub(crate) struct Peers {
    /// One is back after an outage, so the others need not sit out their backoff.
    recovered: Notify,
    /// The newest version that any has seen.
    newest: AtomicU64,
}

/// Makes a message of an event that holds an object's JSON.
pub(crate) type Decoder<M> = Box<dyn Fn(Event<&[u8]>) -> M + Send + Sync>;

pub(crate) struct Reflector<M> {
    pub(crate) client: Client,
    pub(crate) resource: ApiResource,
    /// The same kind at another version. The two are tried in turn while neither is served.
    pub(crate) other_version: Option<ApiResource>,
    /// A change here means that `decode` keeps more than it did, so the kind is listed again.
    pub(crate) named_fields: Option<watch::Receiver<NamedFields>>,
    /// The one object to follow, if the others are not to be asked for.
    pub(crate) sole_object: Option<Key>,
    pub(crate) page_size: u32,
    /// The server ends each watch after this long. The next one proves that the connection works
    /// and that the right to watch is still held.
    pub(crate) watch_seconds: u32,
    /// For a kind that most clusters lack, how long to wait while it is forbidden or not served.
    pub(crate) denial_pause: Option<Duration>,
    /// Whether that pause begins only once the usual backoff has run its course. An API server that
    /// has just started, or a chart that is being installed, denies for a moment.
    pub(crate) doubts_denial: bool,
    pub(crate) peers: Arc<Peers>,
    pub(crate) decode: Decoder<M>,
    pub(crate) output: mpsc::Sender<M>,
}

/// How far a reflector has come.
#[derive(Default)]
struct Progress {
    /// Everything up to this version has been passed on.
    version: Version,
    list: List,
    is_current: bool,
    /// The last pause after a fault, or zero once a watch has lasted.
    retry: Duration,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum List {
    #[default]
    Requested,
    Arriving,
    Complete,
}

impl<M> Reflector<M> {
    /// Runs until the cluster's version goes back, as when etcd is restored from a backup.
    pub(crate) async fn run_until_restore(mut self) {
        let mut progress = Progress::default();
        let mut named_fields = self.named_fields.take();
        loop {
            progress.list = List::Requested;
            let (client, mut activity) = liveness::observe(self.client.clone());
            let mut config = watcher::Config::default()
                .page_size(self.page_size)
                .timeout(self.watch_seconds);
            config.field_selector = self.field_selector();
            let mut events = pin!(watcher(self.api(client), config));
            loop {
                let fault = tokio::select! {
                    Err(fault) = self.follow(&mut events, &mut activity, &mut progress) => Some(fault),
                    Some(()) = async { named_fields.as_mut()?.changed().await.ok() } => None,
                };
                // A list that is still under way has lost nothing, and only starts again.
                let has_listed = progress.list == List::Complete;
                let Some(mut fault) = fault.or(has_listed.then_some(Fault::Expired)) else {
                    break;
                };
                let mut must_list = progress.list != List::Complete
                    || matches!(fault, Fault::Expired | Fault::Malformed);
                // A server whose etcd was restored accepts a watch from its future, and sends nothing.
                loop {
                    if matches!(fault, Fault::NotServed)
                        && let Some(other) = &mut self.other_version
                    {
                        std::mem::swap(&mut self.resource, other);
                        must_list = true;
                    }
                    self.back_off(fault, &mut progress).await;
                    match self.is_ahead_of_server(progress.version).await {
                        Ok(true) => return,
                        Ok(false) => break,
                        Err(next) => fault = next,
                    }
                }
                if must_list {
                    break;
                }
            }
        }
    }

    fn api(&self, client: Client) -> Api<RawObject> {
        match &self.sole_object {
            Some(key) => Api::namespaced_with(client, &key.namespace, &self.resource),
            None => Api::all_with(client, &self.resource),
        }
    }

    fn field_selector(&self) -> Option<String> {
        self.sole_object.as_ref().map(Key::field_selector)
    }

    fn watch_deadline(&self) -> Duration {
        Duration::from_secs(self.watch_seconds.into()) + GRACE
    }

    async fn send(&self, event: Event<&[u8]>) {
        // The receiver goes only when the task is about to be stopped.
        self.output.send((self.decode)(event)).await.ok();
    }

    /// Passes events on until something fails.
    async fn follow(
        &self,
        events: &mut (impl Stream<Item = watcher::Result<watcher::Event<RawObject>>> + Unpin),
        activity: &mut mpsc::UnboundedReceiver<Activity>,
        progress: &mut Progress,
    ) -> Result<std::convert::Infallible, Fault> {
        // It is `None` until the API server has accepted a watch.
        let mut watch: Option<Replay> = None;
        loop {
            let wake = match &watch {
                None => Instant::now() + PAGE_DEADLINE,
                Some(watch) if !progress.is_current => watch.ends,
                Some(watch) => watch.began + self.watch_deadline(),
            };
            tokio::select! {
                biased;
                Some(activity) = activity.recv() => self.note(activity, &mut watch, progress).await?,
                Some(event) = events.next() => {
                    // The request that brought this event was made in the same poll.
                    let mut noted = Ok(());
                    while let Ok(activity) = activity.try_recv() {
                        noted = noted.and(self.note(activity, &mut watch, progress).await);
                    }
                    self.pass_on(event?, &mut watch, progress).await;
                    noted?;
                }
                () = sleep_until(wake) => if watch.is_none() || progress.is_current {
                    return Err(Fault::Stalled);
                },
            }
            let has_caught_up = |watch: &Replay| Instant::now() >= watch.ends;
            if !progress.is_current && watch.as_ref().is_some_and(has_caught_up) {
                progress.is_current = true;
                self.peers.recovered.notify_waiters();
                self.send(Event::Current).await;
            }
        }
    }

    async fn note(
        &self,
        activity: Activity,
        watch: &mut Option<Replay>,
        progress: &mut Progress,
    ) -> Result<(), Fault> {
        match activity {
            Activity::WatchRequested(version) => {
                // kube does not give a list's version, but it starts the watch from there.
                if progress.list != List::Complete {
                    progress.list = List::Complete;
                    self.send(Event::Listed(version)).await;
                }
                progress.version = version;
                self.peers.newest.fetch_max(version, Relaxed);
                match watch.take().map(|ended| ended.began.elapsed()) {
                    // A server that is shutting down ends each watch at once.
                    Some(lasted) if lasted < CATCH_UP => return Err(Fault::Stalled),
                    // This process was frozen, and has not seen the deadline pass.
                    Some(lasted) if lasted > self.watch_deadline() => return Err(Fault::Stalled),
                    // A list may work while watches fail, so only a watch that lasted ends the backoff.
                    Some(lasted) if lasted > GRACE => progress.retry = Duration::ZERO,
                    _ => {}
                }
            }
            Activity::WatchAccepted => {
                let newest = self.peers.newest.load(Relaxed);
                *watch = Some(Replay::new(newest, Instant::now()));
            }
        }
        Ok(())
    }

    async fn pass_on(
        &self,
        event: watcher::Event<RawObject>,
        watch: &mut Option<Replay>,
        progress: &mut Progress,
    ) {
        use watcher::Event::{Apply, Delete, Init, InitApply, InitDone};
        if progress.list == List::Requested && !matches!(event, Init) {
            progress.list = List::Arriving;
            let since = progress.version;
            self.send(Event::Listing { since }).await;
        }
        if let Apply(object) | Delete(object) = &event {
            progress.version = object.meta.version();
            let newest = self.peers.newest.fetch_max(progress.version, Relaxed);
            if let Some(watch) = watch {
                watch.note(progress.version, newest, Instant::now());
            }
        }
        match event {
            InitApply(RawObject { meta, json, .. }) | Apply(RawObject { meta, json, .. }) => {
                self.send(Event::Put(meta, json.get().as_bytes())).await;
            }
            Delete(RawObject { meta, json, .. }) => {
                self.send(Event::Deleted(meta, json.get().as_bytes())).await;
            }
            Init | InitDone => {}
        }
    }

    /// kube's own backoff is reset by each attempt to list, so a forbidden kind would never slow down.
    async fn back_off(&self, fault: Fault, progress: &mut Progress) {
        progress.is_current = false;
        progress.retry = (progress.retry * 2).clamp(FIRST_RETRY, LAST_RETRY);
        let pause = progress.retry.mul_f32(0.5 + fastrand::f32() / 2.0);
        let is_denial = fault.is_denial();
        self.send(Event::Failed(fault)).await;
        let is_settled = !self.doubts_denial || progress.retry == LAST_RETRY;
        let denial_pause = self.denial_pause.filter(|_| is_settled);
        match is_denial {
            true => tokio::time::sleep(denial_pause.unwrap_or(pause)).await,
            false => drop(timeout(pause, self.peers.recovered.notified()).await),
        }
    }

    async fn is_ahead_of_server(&self, version: Version) -> Result<bool, Fault> {
        if version == 0 {
            return Ok(false);
        }
        let api = self.api(self.client.clone());
        let mut one = ListParams::default().limit(1);
        one.field_selector = self.field_selector();
        let list = timeout(VERSION_CHECK_DEADLINE, api.list(&one)).await??;
        let latest = list.metadata.resource_version.unwrap_or_default();
        Ok(latest.parse().is_ok_and(|latest: Version| latest < version))
    }
}
