//! Follows one kind with kube's `watcher`, and reports how far it can be trusted.

mod event;
mod fault;
mod liveness;
mod raw_object;
mod reflector;
mod replay;

pub(crate) use event::{Event, Meta, Version};
pub(crate) use fault::Fault;
pub(crate) use reflector::{Decoder, Peers, Reflector};
