//! A hash that stands in for a status, so that stored reports need not be held whole.

use std::hash::{BuildHasher, Hasher};
use std::io;

use crate::api::DrainReportStatus;

/// Equal for statuses that say the same. The generation and the conditions' transition times are
/// left out, since they are filled in as a status is written.
pub(crate) fn digest(status: &DrainReportStatus) -> u64 {
    let DrainReportStatus {
        observed_generation: _,
        phase,
        verdict,
        message,
        drainer,
        drain,
        stuck,
        summary,
        required_flags,
        findings,
        gaps,
        conditions,
        omitted_pods,
        pods,
    } = status;
    let conditions = conditions.iter();
    let conditions =
        Vec::from_iter(conditions.map(|c| (&c.type_, &c.status, &c.reason, &c.message)));
    let head = (
        phase, verdict, message, drainer, drain, stuck, summary, findings,
    );
    let all = (head, required_flags, gaps, conditions, omitted_pods, pods);
    let mut sink = Sink(foldhash::quality::FixedState::default().build_hasher());
    serde_json::to_writer(&mut sink, &all).expect("a status is plain data");
    sink.0.finish()
}

struct Sink<H>(H);

impl<H: Hasher> io::Write for Sink<H> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
