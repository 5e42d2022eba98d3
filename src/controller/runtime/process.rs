//! Starts the operator's parts, and stops them: for good on a signal, and to start afresh after
//! etcd has been restored from a backup.

use std::env;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use jiff::Timestamp;
use kube::{Api, Config};
use tokio::runtime::{Builder, Handle};
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;
use tracing::{info, warn};

use super::admin::{self, Admin};
use super::event_loop::EventLoop;
use super::lease::Elector;
use super::writer::Writer;
use super::{allocator, events, watchdog, watches};
use crate::client::{Session, Usage};
use crate::controller::containment;
use crate::controller::metrics::Metrics;
use crate::controller::options::Options;
use crate::controller::reconciler::{Input, Settings};

/// When it is full, the watches wait.
const INBOX_SIZE: usize = 512;
const EVENT_QUEUE_SIZE: usize = 2000;
/// How long what is known may take to be written, after a signal to stop.
const FLUSH: Duration = Duration::from_millis(1500);
/// What `/readyz` says is missing before the reconciler has run.
const NOTHING_LISTED: &str = "any kind";

/// Runs until SIGTERM or Ctrl-C.
pub(crate) fn run(options: Options, config: Config) -> anyhow::Result<()> {
    allocator::return_promptly();
    containment::abort_on_other_panics();
    options.start_logging();
    let runtime = Builder::new_current_thread().enable_all().build()?;
    let result = runtime.block_on(serve(options, config));
    runtime.shutdown_background();
    result
}

async fn serve(options: Options, config: Config) -> anyhow::Result<()> {
    let mut stop = pin!(stop_signal()?);
    let settings = options.settings()?;
    let address = &options.admin_addr;
    let listener = (admin::listen(address).await)
        .with_context(|| format!("cannot listen on {address} (--admin-addr)"))?;
    info!(version = env!("CARGO_PKG_VERSION"), admin = %listener.local_addr()?, "Starting");

    let pod_name = env::var("POD_NAME").ok().filter(|name| !name.is_empty());
    let operator = Operator {
        identity: pod_name.unwrap_or_else(|| format!("drainsight-{:08x}", fastrand::u32(..))),
        options,
        session: Session::sign_in(config).context("cannot sign in to the cluster")?,
        settings,
        metrics: Arc::new(Metrics::new(Timestamp::now())),
        awaited: watch::Sender::new(vec![NOTHING_LISTED]),
    };
    let admin = Admin {
        metrics: operator.metrics.clone(),
        awaited: operator.awaited.subscribe(),
    };
    let follow = async {
        while operator.follow_cluster(stop.as_mut()).await? == Ending::Restored {
            warn!(
                "The cluster has gone back in time, so etcd was restored from a backup. \
                 Reading the cluster and its reports afresh."
            );
        }
        Ok(())
    };
    tokio::select! {
        result = follow => result,
        result = admin.serve(listener) => result.context("the admin port failed"),
    }
}

/// What lasts as long as the process.
struct Operator {
    identity: String,
    options: Options,
    session: Session,
    settings: Settings,
    metrics: Arc<Metrics>,
    awaited: watch::Sender<Vec<&'static str>>,
}

#[derive(PartialEq)]
enum Ending {
    Stopped,
    /// No version that was seen before can be compared with one to come, so no state is kept.
    Restored,
}

impl Operator {
    async fn follow_cluster(
        &self,
        stop: Pin<&mut impl Future<Output = ()>>,
    ) -> anyhow::Result<Ending> {
        let namespace = &self.options.own_namespace;
        // A client each, so that neither waits for a connection that the other has left stalled.
        let client = self.session.client(Usage::Operator)?;
        let leases = Api::namespaced(self.session.client(Usage::Operator)?, namespace);
        let (cannot_shut_gate, writes_fail) = watch::channel(false);
        let mut elector = Elector::new(
            leases,
            &self.options.lease_name,
            &self.identity,
            writes_fail,
        );
        let writer = Writer {
            client: client.clone(),
            namespace: namespace.clone(),
            leadership: elector.leadership(),
            metrics: self.metrics.clone(),
        };
        let (inputs, inbox) = mpsc::channel(INBOX_SIZE);
        let (new_events, event_queue) = mpsc::channel(EVENT_QUEUE_SIZE);
        let event_loop = EventLoop {
            main_thread: Handle::current(),
            inputs: inputs.clone(),
            events: new_events,
            writer: writer.clone(),
            awaited: self.awaited.clone(),
            policy_needs: watch::Sender::default(),
            cannot_shut_gate,
            busy_since: watch::Sender::new(None),
        };
        let watchdog = watchdog::run(writer.clone(), event_loop.busy_since.subscribe());
        let policy_needs = event_loop.policy_needs.subscribe();
        let mut reconciler = event_loop.spawn(self.settings.clone(), inbox)?;
        let mut reflectors = watches::start(&client, &self.settings, &inputs, policy_needs);
        let mut event_sender = JoinSet::new();
        event_sender.spawn(events::send_all(writer, self.identity.clone(), event_queue));

        // A replica that cannot read the cluster must not keep the Lease from one that can.
        let contend = async {
            self.awaited.subscribe().wait_for(Vec::is_empty).await.ok();
            let wake = || drop(inputs.try_send(Input::LeadershipChanged));
            elector.run_until_restore(wake).await;
        };
        let ending = tokio::select! {
            () = stop => Ending::Stopped,
            never = watchdog => match never {},
            () = contend => Ending::Restored,
            Some(result) = reflectors.join_next() => result.map(|()| Ending::Restored)?,
            is_restored = reconciler.ended() => {
                ensure!(is_restored, "the reconciler stopped");
                Ending::Restored
            }
        };
        if ending == Ending::Restored {
            // Dropping the elector ends the term, and so all writing.
            drop((elector, reflectors));
            inputs.send(Input::Flush).await.ok();
            reconciler.ended().await;
            self.metrics.data_current.set(0);
            self.metrics.leader.set(0);
            self.awaited.send_replace(vec![NOTHING_LISTED]);
            return Ok(ending);
        }
        info!("Stopping");
        let flush = async {
            inputs.send(Input::Flush).await.ok();
            reconciler.ended().await;
            event_sender.join_all().await;
        };
        tokio::time::timeout(FLUSH, flush).await.ok();
        elector.release().await;
        Ok(ending)
    }
}

#[cfg(unix)]
fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

#[cfg(not(unix))]
fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    Ok(async { drop(tokio::signal::ctrl_c().await) })
}
