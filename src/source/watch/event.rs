//! What a reflector reports.

use serde::Deserialize;
use smol_str::SmolStr;

use super::fault::Fault;
use crate::cluster::{Key, Uid};

/// A `resourceVersion`, as a position in the cluster's history. One etcd numbers the changes of
/// every kind, so this orders what separate watches deliver in any order.
pub(crate) type Version = u64;

/// What identifies an object, even one that does not otherwise decode.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Meta {
    pub(crate) namespace: SmolStr,
    pub(crate) name: SmolStr,
    pub(crate) uid: Uid,
    pub(crate) resource_version: SmolStr,
}

impl Meta {
    pub(crate) fn version(&self) -> Version {
        self.resource_version.parse().unwrap_or_default()
    }

    pub(crate) fn key(&self) -> Key {
        Key {
            namespace: self.namespace.clone(),
            name: self.name.clone(),
        }
    }
}

#[derive(Debug)]
pub(crate) enum Event<T> {
    /// A list begins. Changes after `since` may have been missed.
    Listing {
        since: Version,
    },
    Put(Meta, T),
    Deleted(Meta, T),
    /// The list is complete as of this version: what it did not name is gone.
    Listed(Version),
    /// The watch runs, and has caught up after a list or a fault.
    Current,
    Failed(Fault),
}

impl<T> Event<T> {
    pub(crate) fn map<U>(self, decode: impl FnOnce(T) -> U) -> Event<U> {
        match self {
            Self::Listing { since } => Event::Listing { since },
            Self::Put(meta, object) => Event::Put(meta, decode(object)),
            Self::Deleted(meta, object) => Event::Deleted(meta, decode(object)),
            Self::Listed(version) => Event::Listed(version),
            Self::Current => Event::Current,
            Self::Failed(fault) => Event::Failed(fault),
        }
    }
}
