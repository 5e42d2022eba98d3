//! The threads, the real clock and every request. The main thread does all I/O, and sends what it
//! learns to the reconciler's thread, which owns all state. Start at `process.rs`.

mod admin;
mod allocator;
mod event_loop;
mod events;
mod lease;
mod process;
mod system_clock;
mod watchdog;
mod watches;
mod writer;

pub(crate) use process::run;
