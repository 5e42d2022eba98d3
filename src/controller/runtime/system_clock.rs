//! The real time.

use std::time::Instant;

use jiff::Timestamp;

use crate::controller::clock::Now;

pub(super) fn now() -> Now {
    Now {
        wall: Timestamp::now(),
        instant: Instant::now(),
    }
}
