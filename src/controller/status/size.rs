//! Keeps a status small enough to store.

use std::io;

use crate::api::{DrainReportStatus, PodReport};

/// The most that the rows may take. etcd stores 1.5 MiB, and spec and annotations need room too.
const ROWS_BYTES: usize = 512 * 1024;

/// Keeps the worst rows that fit. They must be sorted.
pub(super) fn fit(status: &mut DrainReportStatus) {
    let mut room = Room(ROWS_BYTES);
    let fits = |pod: &&PodReport| serde_json::to_writer(&mut room, pod).is_ok();
    let kept = status.pods.iter().take_while(fits).count();
    status.pods.truncate(kept);
    status.pods.shrink_to_fit();
    status.omitted_pods = Some(status.summary.pods - kept as i32).filter(|omitted| *omitted > 0);
}

/// Counts down the bytes that are written to it.
struct Room(usize);

impl io::Write for Room {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let left = self.0.checked_sub(bytes.len());
        self.0 = left.ok_or(io::ErrorKind::StorageFull)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
