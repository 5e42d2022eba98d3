//! The operator.
//!
//! ```text
//! feed ──> view ──> records ──> agenda ──> publisher ──> writer
//!   └────> reports ──> preview ───┘
//! ```
//!
//! The main thread does all I/O: watches, writes, the Lease and the admin port. It sends
//! [`Message`]s to the reconciler's thread, which owns all state.

mod admin;
mod agenda;
mod bearing;
mod boundary;
mod client;
mod events;
mod feed;
mod gauges;
mod handover;
mod hindsight;
mod journal;
mod lease;
mod memory;
mod metrics;
mod options;
mod outcome;
mod pace;
mod preview;
mod publisher;
mod reconciler;
mod record;
mod records;
mod reports;
mod row;
mod status;
mod stored;
mod stuck;
#[cfg(test)]
mod tests;
mod unseen;
mod view;
mod writer;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail};
use kube::{Api, Config};
use tokio::net::TcpListener;
use tokio::runtime::{Builder, Handle};
use tokio::sync::{mpsc, oneshot, watch};
use tracing::info;

use crate::cluster::{DecodeError, Kind};
use crate::source::watch::Event;
use admin::{Admin, Startup};
use agenda::{Agenda, Answer};
use lease::Elector;
use metrics::Metrics;
use publisher::{Done, Publisher, Target};
use reconciler::{Links, Reconciler};
use records::Records;
use writer::{WriteError, Writer};

pub(crate) use options::Options;

/// When it is full, the watches wait.
const INBOX_SIZE: usize = 512;
const EVENT_QUEUE_SIZE: usize = 2000;
/// How long what is known may take to be written, after a signal to stop.
const FLUSH: Duration = Duration::from_millis(1500);

enum Message {
    Object(Kind, Event<Result<feed::Decoded, DecodeError>>),
    Report(Event<Option<Box<stored::Stored>>>),
    Written(Target, Result<Box<Done>, WriteError>),
    Answers(Vec<(String, Answer)>),
    Surveyed,
    Leadership,
    Stop,
}

/// Runs until SIGTERM or Ctrl-C.
pub(crate) fn run(options: Options, config: Config) -> anyhow::Result<()> {
    memory::return_promptly();
    options.start_logging();
    let runtime = Builder::new_current_thread().enable_all().build()?;
    let result = runtime.block_on(serve(options, config));
    runtime.shutdown_background();
    result
}

async fn serve(options: Options, config: Config) -> anyhow::Result<()> {
    let stop = stop_signal()?;
    let rules = options.rules()?;
    let address = &options.admin_addr;
    let listener = TcpListener::bind(address).await;
    let listener =
        listener.with_context(|| format!("cannot listen on {address} (--admin-addr)"))?;
    info!(version = env!("CARGO_PKG_VERSION"), admin = %listener.local_addr()?, "Starting");

    // A client each, so that neither waits for a connection that the other has left stalled.
    let client = client::connect(&config)?;
    let leases = Api::namespaced(client::connect(&config)?, &options.own_namespace);
    let identity = std::env::var("POD_NAME")
        .ok()
        .filter(|name| !name.is_empty());
    let identity = identity.unwrap_or_else(|| format!("drainsight-{:08x}", fastrand::u32(..)));
    let (mut elector, leadership) =
        Elector::new(leases, options.lease_name.clone(), identity.clone());

    let metrics = Arc::new(Metrics::new());
    let (outbox, inbox) = mpsc::channel(INBOX_SIZE);
    let (notices, queue) = mpsc::channel(EVENT_QUEUE_SIZE);
    let (startup, mut progress) = watch::channel(Startup {
        unlisted: vec!["anything"],
        usable: false,
    });
    let writer = Writer {
        client: client.clone(),
        namespace: options.own_namespace.clone(),
        leadership: leadership.clone(),
        metrics: metrics.clone(),
    };
    let agenda = Agenda {
        publisher: Publisher::new(writer.clone(), Handle::current(), outbox.clone()),
        notices,
        metrics: metrics.clone(),
        retention_age: options.retention_age,
        retention_count: options.retention_count,
        rescue: options.rescue,
        answers: Default::default(),
        orphans: Default::default(),
    };
    let admin = Admin {
        metrics: metrics.clone(),
        startup: progress.clone(),
    };
    let links = Links {
        runtime: Handle::current(),
        outbox: outbox.clone(),
        leadership,
        startup,
        metrics,
    };
    let reconciler = Reconciler::new(links, rules, Records::new(options.signs()), agenda);
    let mut reconciled = start_thread(reconciler, inbox)?;
    feed::start_all(&client, options.rescue, &outbox);
    let events = tokio::spawn(events::send_all(writer, identity, queue));

    // A replica that cannot read the cluster must not keep the Lease from one that can.
    let contend = async {
        if progress.wait_for(|startup| startup.usable).await.is_ok() {
            elector
                .run(|| drop(outbox.try_send(Message::Leadership)))
                .await;
        }
    };
    tokio::select! {
        () = stop => info!("Stopping"),
        result = admin.serve(listener) => result.context("the admin port failed")?,
        () = contend => bail!("the reconciler stopped"),
        _ = &mut reconciled => bail!("the reconciler stopped"),
    }
    let flush = async {
        outbox.send(Message::Stop).await.ok();
        reconciled.await.ok();
        events.await.ok();
    };
    tokio::time::timeout(FLUSH, flush).await.ok();
    elector.release().await;
    Ok(())
}

/// The receiver resolves when the thread ends, however it does.
fn start_thread(
    reconciler: Reconciler,
    inbox: mpsc::Receiver<Message>,
) -> std::io::Result<oneshot::Receiver<()>> {
    let (alive, ended) = oneshot::channel();
    let runtime = Builder::new_current_thread().enable_time().build()?;
    std::thread::Builder::new()
        .name("reconciler".to_owned())
        .spawn(move || {
            runtime.block_on(reconciler.run(inbox));
            drop(alive);
        })?;
    Ok(ended)
}

#[cfg(unix)]
fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut terminate, mut interrupt) = (
        signal(SignalKind::terminate())?,
        signal(SignalKind::interrupt())?,
    );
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
