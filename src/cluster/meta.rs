//! Object metadata.

use std::{fmt, num::NonZero, ops::Deref};

use jiff::Timestamp;
use serde::{Deserialize, Deserializer, Serialize};

use super::{Kind, Labels, Text, Uid, annotation, fields::from_text, shared::List};

fields! {
    struct Meta {
        name: Text,
        namespace: Text,
        uid: Uid,
        deletion_timestamp: Option<Time>,
        labels: Labels,
        annotations: Annotations,
        owner_references: List<OwnerRef>,
        finalizers: List<Text>,
    } lenient {
        generation: i64,
        creation_timestamp: Option<Time>,
    }

    /// A Namespace, ServiceAccount or CronJob, of which only the metadata matters.
    struct MetaOnly: Meta {}

    struct OwnerRef {
        api_version: Text,
        kind: Text,
        name: Text,
        uid: Uid,
        controller: bool,
    }
}

impl Meta {
    pub(crate) fn key(&self) -> Key {
        Key {
            namespace: self.namespace.clone(),
            name: self.name.clone(),
        }
    }

    pub(crate) fn controller(&self) -> Option<&OwnerRef> {
        self.owner_references.iter().find(|owner| owner.controller)
    }

    /// `None` without a controller, or with one of a kind that we do not read.
    pub(crate) fn controller_kind(&self) -> Option<Kind> {
        self.controller()?.known_kind()
    }

    pub(crate) fn is_controlled_by(&self, owner: &Self) -> bool {
        (self.controller()).is_some_and(|it| it.uid == owner.uid && it.name == owner.name)
    }

    /// False where either time is not known.
    pub(crate) fn is_older_than(&self, other: &Self) -> bool {
        let times = self.creation_timestamp.zip(other.creation_timestamp);
        times.is_some_and(|(own, other)| own < other)
    }

    pub(crate) fn is_deleting(&self) -> bool {
        self.deletion_timestamp.is_some()
    }
}

/// `namespace/name`, or the name alone at cluster scope.
impl fmt::Display for Meta {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.key().fmt(f)
    }
}

impl OwnerRef {
    /// Empty for the core group.
    pub(crate) fn group(&self) -> &str {
        super::kind::group_of(&self.api_version)
    }

    pub(crate) fn names_same(&self, other: &Self) -> bool {
        self.uid == other.uid && self.kind == other.kind && self.name == other.name
    }

    /// The owner's kind, if it is one that we read.
    pub(crate) fn known_kind(&self) -> Option<Kind> {
        Kind::find(&self.api_version, &self.kind)
    }
}

impl fmt::Display for OwnerRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind, self.name)
    }
}

/// Names an object among those of its kind. The namespace is empty at cluster scope.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Key {
    pub(crate) namespace: Text,
    pub(crate) name: Text,
}

impl Key {
    /// As the JSON of an object's `metadata` has it. What cannot be read is empty.
    pub(crate) fn in_metadata(json: &[u8]) -> Self {
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Identity {
            namespace: Text,
            name: Text,
        }

        let Identity { namespace, name } = serde_json::from_slice(json).unwrap_or_default();
        Self { namespace, name }
    }

    /// Narrows a list or a watch of its namespace to it, as a right to that one name requires.
    pub(crate) fn field_selector(&self) -> String {
        format!("metadata.name={}", self.name)
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.namespace.as_str() {
            "" => write!(f, "{}", self.name),
            namespace => write!(f, "{namespace}/{}", self.name),
        }
    }
}

/// Those of an object's annotations that are [read](annotation).
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize)]
pub(crate) struct Annotations(Labels);

impl Annotations {
    pub(crate) fn with(&self, key: &'static str, value: Text) -> Self {
        Self(self.0.with([(Text::new_static(key), value)]))
    }

    /// A pod's annotations, were its template's changed from `old` to `new`.
    pub(crate) fn changed(&self, old: &Self, new: &Self) -> Self {
        let own = self.iter().filter(|(key, _)| !old.has(key));
        Self(new.iter().chain(own).cloned().collect())
    }
}

impl Deref for Annotations {
    type Target = Labels;

    fn deref(&self) -> &Labels {
        &self.0
    }
}

impl<'de> Deserialize<'de> for Annotations {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Labels::deserialize_where(deserializer, annotation::filter()).map(Self)
    }
}

/// Whole seconds since the epoch, which is all that the API keeps. Never zero, so that an absent
/// one takes no extra room.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(into = "Timestamp")]
pub(crate) struct Time(NonZero<i64>);

impl Time {
    pub(crate) fn parse(text: &str) -> Option<Self> {
        text.parse::<Timestamp>().ok().map(Self::from)
    }

    pub(crate) fn later(self, seconds: usize) -> Self {
        let later = Timestamp::from_second(self.0.get().saturating_add(seconds as i64));
        later.map_or(self, Self::from)
    }

    pub(crate) fn seconds_since(self, earlier: Self) -> i64 {
        self.0.get() - earlier.0.get()
    }
}

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        from_text(
            deserializer,
            "a time, such as 2026-01-31T12:00:00Z",
            Self::parse,
        )
    }
}

impl From<Timestamp> for Time {
    fn from(timestamp: Timestamp) -> Self {
        Self(NonZero::new(timestamp.as_second()).unwrap_or(const { NonZero::new(1).unwrap() }))
    }
}

impl From<Time> for Timestamp {
    fn from(time: Time) -> Self {
        Self::from_second(time.0.get()).expect("a Time is made from a Timestamp")
    }
}
