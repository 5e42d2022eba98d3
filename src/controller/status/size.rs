//! Keeps a status small enough to store.

use crate::api::{DrainReportStatus, PodReport};

/// The most that the rows may take. etcd stores 1.5 MiB, and spec and annotations need room too.
const ROWS_BYTES: usize = 512 * 1024;

/// Keeps the worst rows that fit. They must be sorted.
pub(super) fn fit(status: &mut DrainReportStatus) {
    let mut bytes = 0;
    let fits = |pod: &&PodReport| {
        bytes += serde_json::to_vec(pod).expect("a row is plain data").len();
        bytes <= ROWS_BYTES
    };
    let kept = status.pods.iter().take_while(fits).count();
    status.pods.truncate(kept);
    status.pods.shrink_to_fit();
    status.omitted_pods = Some(status.summary.pods - kept as i32).filter(|omitted| *omitted > 0);
}
