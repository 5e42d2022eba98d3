//! The real time.

use std::time::Instant;

use jiff::Timestamp;

use crate::controller::clock::{Clock, Now};

pub(super) struct SystemClock;

impl Clock for SystemClock {
    fn now(&self) -> Now {
        Now {
            wall: Timestamp::now(),
            instant: Instant::now(),
        }
    }
}
