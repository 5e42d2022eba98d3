//! Answers many questions about one snapshot on every core, as they would be answered in turn.

use std::sync::Mutex;

use super::Forecaster;
use crate::parallel;

/// A thread first builds its own view of the cluster, which fewer questions would not repay.
const QUESTIONS_PER_THREAD: usize = 32;

impl<'a> Forecaster<'a> {
    /// Gives `take` the answer to each question, in order. `ask` must make exactly one forecast.
    ///
    /// An answer depends on those before it only through the level of effort that they leave. Each
    /// thread assumes the level of the last answer that was taken, and the few answers for which
    /// that proves wrong are made again.
    pub(crate) fn answer_each<Q: Sync, T: Send>(
        &mut self,
        questions: &[Q],
        ask: impl Fn(&mut Forecaster<'a>, &Q) -> T + Sync,
        mut take: impl FnMut(T),
    ) {
        let threads = parallel::cores().min(questions.len() / QUESTIONS_PER_THREAD);
        // The API server's answers cannot be shared between threads.
        if threads < 2 || self.context.server.get().is_some() {
            for question in questions {
                take(ask(self, question));
            }
            return;
        }
        let (snapshot, rules, now) = (self.context.snapshot, self.context.rules, self.context.now);
        let (latest_effort, ask) = (&Mutex::new(self.effort), &ask);
        let new_worker = || {
            let mut forecaster = Forecaster::new(snapshot, rules, now.into());
            move |question| {
                let assumed = *latest_effort.lock().expect("no holder panics");
                forecaster.effort = assumed;
                let answer = ask(&mut forecaster, question);
                (answer, assumed, forecaster.effort.runs_since(assumed))
            }
        };
        parallel::map_in_order(questions, threads, new_worker, |question, result| {
            let (answer, assumed, runs) = result;
            if assumed.level() == self.effort.level() {
                self.effort.spend_on_runs(runs);
                take(answer);
            } else {
                take(ask(self, question));
            }
            *latest_effort.lock().expect("no holder panics") = self.effort;
        });
    }
}
