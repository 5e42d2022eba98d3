//! Marks the stored reports as behind while the reconciler is held up in one step. The Lease is
//! renewed all that time, so nothing else would tell their readers.

use std::convert::Infallible;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use kube::api::{Api, ListParams};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tracing::warn;

use super::watches::REPORT_PAGE_SIZE;
use super::writer::Writer;
use crate::api::DrainReport;
use crate::controller::publish::WriteError;
use crate::controller::status::{LONGEST_PASS, mark_behind};
use crate::source::watch::Fault;

const INTERVAL: Duration = Duration::from_millis(500);
const PAGE_DEADLINE: Duration = Duration::from_secs(5);

/// When the reconciler's present step began, while it is in one.
pub(super) type BusySince = watch::Receiver<Option<Instant>>;

pub(super) async fn run(writer: Writer, busy_since: BusySince) -> Infallible {
    let mut marked = None;
    loop {
        sleep(INTERVAL).await;
        let step = *busy_since.borrow();
        let is_held_up = step.is_some_and(|since| since.elapsed() >= LONGEST_PASS);
        if is_held_up && marked != step && writer.leadership.term().is_some() {
            let is_same_step = || *busy_since.borrow() == step;
            if mark_reports(&writer, is_same_step).await.is_ok() {
                warn!(
                    "A forecast is taking over {LONGEST_PASS:?}, so reports are marked as behind"
                );
                marked = step;
            }
        }
    }
}

async fn mark_reports(writer: &Writer, is_held_up: impl Fn() -> bool) -> Result<(), WriteError> {
    let api = Api::<DrainReport>::all(writer.client.clone());
    let mut params = ListParams::default().limit(REPORT_PAGE_SIZE);
    loop {
        let page = timeout(PAGE_DEADLINE, api.list(&params)).await;
        let page = page.map_err(Fault::from)??;
        for mut report in page.items {
            let status = report.status.as_mut().filter(|_| is_held_up());
            if status.is_some_and(|status| mark_behind(status, Timestamp::now())) {
                writer.replace_status(&report).await?;
            }
        }
        params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
        if params.continue_token.is_none() {
            return Ok(());
        }
    }
}
