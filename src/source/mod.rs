//! Where facts come from: watches for the controller; lists or saved files for a command.

pub(crate) mod api_error;
mod charts;
mod custom;
mod decode;
pub(crate) mod document;
pub(crate) mod files;
mod identity;
mod kind_names;
mod lister;
pub(crate) mod live;
mod loaded;
mod location;
mod manifests;
mod partial;
mod past_drains;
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

pub(crate) use charts::{with_slashes, working_directory_and_root};
pub(crate) use identity::SeveralClusters;
pub(crate) use kind_names::kind_called;
pub(crate) use loaded::{Loaded, Request, Retain};
pub(crate) use location::Location;
pub(crate) use manifests::{Manifests, Written};
pub(crate) use past_drains::{EvictedPods, PastDrains};
pub(crate) use unpack::{entries_of, is_stdin};
