//! Where facts come from: watches for the controller; lists or saved files for a command.

pub(crate) mod api_error;
mod custom;
mod decode;
pub(crate) mod files;
mod kind_names;
mod lister;
pub(crate) mod live;
mod loaded;
mod manifests;
mod partial;
mod pipes;
mod pod_decoder;
pub(crate) mod policy_params;
pub(crate) mod policy_view;
mod protobuf;
pub(crate) mod snapshot;
mod text;
mod unpack;
mod version;
pub(crate) mod watch;

pub(crate) use kind_names::kind_called;
pub(crate) use loaded::{Loaded, Request, Retain};
pub(crate) use manifests::{Location, Manifests, Written};
