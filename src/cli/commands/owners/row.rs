//! One object with its chain, and the orders in which rows can be sorted.

use std::cmp::Ordering;
use std::str::FromStr;

use serde::Serialize;
use strum::EnumString;

use crate::cluster::{Cluster, Object, Time};
use crate::forecast::owners::{Link, Target, chain};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Row<'a> {
    pub(super) kind: &'static str,
    #[serde(skip_serializing_if = "str::is_empty")]
    pub(super) namespace: &'a str,
    pub(super) name: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    pub(super) node: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    pub(super) status: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) creation_timestamp: Option<Time>,
    pub(super) ownership: Ownership,
    /// Nearest first.
    pub(super) owners: Vec<Owner<'a>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize)]
pub(super) enum Ownership {
    Owned,
    /// The chain ends at an owner that no longer exists.
    Dangling,
    /// The kubelet runs the pod from a file.
    Static,
    /// An unfinished pod with no controller.
    Bare,
    /// Anything else with no controller.
    None,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Owner<'a> {
    pub(super) api_version: &'a str,
    pub(super) kind: &'a str,
    pub(super) name: &'a str,
    pub(super) state: State,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize)]
pub(super) enum State {
    Found,
    Deleting,
    Gone,
    Recreated,
    /// Its kind is missing from the input, or forbidden.
    NotCollected,
    /// Its kind is never read, so the chain may go on.
    NotRead,
}

impl<'a> Row<'a> {
    pub(super) fn of(object: &'a Object, cluster: &'a Cluster) -> Self {
        let meta = object.meta();
        let links = chain(cluster, meta);
        let pod = if let Object::Pod(pod) = object {
            Some(pod)
        } else {
            None
        };
        let ownership = match links.last() {
            _ if pod.is_some_and(|pod| pod.is_static()) => Ownership::Static,
            Some(link) if link.is_dangling() => Ownership::Dangling,
            Some(_) => Ownership::Owned,
            None if pod.is_some_and(|pod| pod.is_bare()) => Ownership::Bare,
            None => Ownership::None,
        };
        Self {
            kind: object.kind().name(),
            namespace: &meta.namespace,
            name: &meta.name,
            node: pod.map_or("", |pod| &pod.node),
            status: pod.map_or("", |pod| &pod.state.column),
            creation_timestamp: meta.creation_timestamp,
            ownership,
            owners: links.iter().map(Owner::of).collect(),
        }
    }
}

impl<'a> Owner<'a> {
    fn of(link: &Link<'a>) -> Self {
        let state = match link.target {
            Target::Found(owner) if owner.meta().is_deleting() => State::Deleting,
            Target::Found(_) => State::Found,
            Target::Gone => State::Gone,
            Target::Recreated => State::Recreated,
            Target::NotCollected => State::NotCollected,
            Target::Foreign => State::NotRead,
        };
        Self {
            api_version: &link.reference.api_version,
            kind: &link.reference.kind,
            name: &link.reference.name,
            state,
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct SortKey {
    field: Field,
    is_reversed: bool,
}

/// Each also goes by the JSONPath that kubectl would take.
#[derive(Clone, Copy, EnumString)]
#[strum(ascii_case_insensitive)]
enum Field {
    #[strum(serialize = "namespace", serialize = "metadata.namespace")]
    Namespace,
    #[strum(serialize = "name", serialize = "metadata.name")]
    Name,
    Kind,
    #[strum(serialize = "node", serialize = "spec.nodeName")]
    Node,
    Status,
    Owner,
    #[strum(serialize = "owner-kind")]
    OwnerKind,
    Age,
    #[strum(serialize = "metadata.creationTimestamp")]
    Created,
}

impl FromStr for SortKey {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let field = text.trim_matches(['-', '{', '}', '.', ' ']).parse();
        let field = field.map_err(
            |_| "expected namespace, name, kind, node, status, owner, owner-kind or age",
        )?;
        Ok(Self {
            field,
            is_reversed: text.starts_with('-'),
        })
    }
}

impl SortKey {
    /// By each key in turn, and then by namespace and name.
    pub(super) fn compare(keys: &[Self], a: &Row<'_>, b: &Row<'_>) -> Ordering {
        let by_key = |key: &Self| {
            if key.is_reversed {
                key.field.compare(b, a)
            } else {
                key.field.compare(a, b)
            }
        };
        let decided = keys.iter().map(by_key).find(|order| order.is_ne());
        decided.unwrap_or_else(|| (a.namespace, a.name).cmp(&(b.namespace, b.name)))
    }
}

impl Field {
    fn compare(self, a: &Row<'_>, b: &Row<'_>) -> Ordering {
        let (top_a, top_b) = (a.owners.last(), b.owners.last());
        match self {
            Self::Namespace => a.namespace.cmp(b.namespace),
            Self::Name => a.name.cmp(b.name),
            Self::Kind => a.kind.cmp(b.kind),
            Self::Node => a.node.cmp(b.node),
            Self::Status => a.status.cmp(b.status),
            Self::Owner => top_a
                .map(|top| (top.kind, top.name))
                .cmp(&top_b.map(|top| (top.kind, top.name))),
            Self::OwnerKind => top_a.map(|top| top.kind).cmp(&top_b.map(|top| top.kind)),
            Self::Age => b.creation_timestamp.cmp(&a.creation_timestamp),
            Self::Created => a.creation_timestamp.cmp(&b.creation_timestamp),
        }
    }
}
