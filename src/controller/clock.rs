//! The time, as a value that is handed in. Only `runtime` reads the real clock.

use std::time::Instant;

use jiff::Timestamp;

#[derive(Clone, Copy, Debug)]
pub(super) struct Now {
    /// For what is written down, and for comparing with the API server's times.
    pub(super) wall: Timestamp,
    /// For delays, which must not jump when the wall clock is set.
    pub(super) instant: Instant,
}
