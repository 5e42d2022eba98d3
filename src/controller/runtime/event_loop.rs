//! Runs the reconciler on a thread of its own, so that a long forecast holds up neither the
//! watches, the probes nor the Lease, and carries out its effects.

use std::time::Instant;

use tokio::runtime::{Builder, Handle};
use tokio::sync::{mpsc, watch};
use tokio::time::timeout_at;
use tracing::warn;

use super::writer::Writer;
use super::{allocator, system_clock};
use crate::cluster::PolicyNeeds;
use crate::controller::publish::NewEvent;
use crate::controller::reconciler::{Effect, Input, Reconciler, Settings};

const INPUTS_PER_STEP: usize = 1024;

pub(super) struct EventLoop {
    pub(super) main_thread: Handle,
    pub(super) inputs: mpsc::Sender<Input>,
    pub(super) events: mpsc::Sender<NewEvent>,
    pub(super) writer: Writer,
    pub(super) awaited: watch::Sender<Vec<&'static str>>,
    pub(super) policy_needs: watch::Sender<PolicyNeeds>,
    pub(super) cannot_shut_gate: watch::Sender<bool>,
    pub(super) busy_since: watch::Sender<Option<Instant>>,
}

/// Holds whether the reconciler has found that etcd was restored.
pub(super) struct Thread(watch::Receiver<bool>);

impl Thread {
    /// Resolves when the thread ends, however it does: to true if that was for a restore.
    pub(super) async fn ended(&mut self) -> bool {
        self.0.wait_for(|is_restored| *is_restored).await.is_ok()
    }
}

impl EventLoop {
    pub(super) fn spawn(
        self,
        settings: Settings,
        inbox: mpsc::Receiver<Input>,
    ) -> std::io::Result<Thread> {
        let (is_restored, handle) = watch::channel(false);
        let runtime = Builder::new_current_thread().enable_time().build()?;
        let thread = std::thread::Builder::new().name("reconciler".to_owned());
        thread.spawn(move || {
            let reconciler = Reconciler::new(settings, self.writer.metrics.clone(), Instant::now());
            is_restored.send_replace(runtime.block_on(self.run(reconciler, inbox)));
        })?;
        Ok(Thread(handle))
    }

    /// Returns after `Input::Flush`, once what is known has been written, or with true after a restore.
    async fn run(self, mut reconciler: Reconciler, mut inbox: mpsc::Receiver<Input>) -> bool {
        let mut is_flushing = false;
        while !reconciler.is_void() && (!is_flushing || reconciler.has_unwritten()) {
            let first = timeout_at(reconciler.next_wake(Instant::now()).into(), inbox.recv()).await;
            let more = std::iter::from_fn(|| inbox.try_recv().ok()).take(INPUTS_PER_STEP);
            for input in first.ok().flatten().into_iter().chain(more) {
                is_flushing |= matches!(input, Input::Flush);
                reconciler.receive(input, system_clock::now());
            }
            if let Some(needs) = reconciler.new_policy_needs() {
                self.policy_needs
                    .send_if_modified(|old| std::mem::replace(old, needs) != *old);
            }
            self.busy_since.send_replace(Some(Instant::now()));
            let effects = reconciler.step(self.writer.leadership.term(), system_clock::now);
            self.busy_since.send_replace(None);
            self.carry_out(effects);
            self.cannot_shut_gate
                .send_replace(reconciler.cannot_shut_gate());
            let awaited = reconciler.awaited_kinds();
            (self.awaited).send_if_modified(|old| std::mem::replace(old, awaited) != *old);
        }
        reconciler.is_void()
    }

    fn carry_out(&self, effects: Vec<Effect>) {
        let mut dropped_events = 0;
        for effect in effects {
            let inputs = self.inputs.clone();
            match effect {
                Effect::Write(target, write) => {
                    let writer = self.writer.clone();
                    self.main_thread.spawn(async move {
                        let result = Box::new(writer.write(target.name(), *write).await);
                        inputs.send(Input::Written(target, result)).await.ok();
                    });
                }
                Effect::Event(event) => {
                    dropped_events += usize::from(self.events.try_send(event).is_err());
                }
                Effect::Background(work) => {
                    allocator::release_spare();
                    self.main_thread.spawn_blocking(move || {
                        let result = work();
                        allocator::release_spare();
                        inputs.blocking_send(result).ok();
                    });
                }
            }
        }
        if dropped_events > 0 {
            warn!("Dropped {dropped_events} Events: too many are waiting to be sent");
        }
    }
}
