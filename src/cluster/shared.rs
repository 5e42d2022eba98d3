//! Values that many objects have in common, stored once and freed with their last user.

use std::{fmt, hash::Hash, ops::Deref};

use internment::ArcIntern;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// A string that needs no allocation up to 23 bytes, and none to clone.
pub(crate) type Text = smol_str::SmolStr;

/// What can be interned.
pub(crate) trait Value: Eq + Hash + Send + Sync + 'static {}
impl<T: Eq + Hash + Send + Sync + 'static> Value for T {}

/// An interned value: one pointer, compared and hashed by address.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct Shared<T: Value>(ArcIntern<T>);

impl<T: Value> Shared<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(ArcIntern::new(value))
    }
}

impl<T: Value> Clone for Shared<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T: Value + Default> Default for Shared<T> {
    fn default() -> Self {
        Self::new(T::default())
    }
}

impl<T: Value> Deref for Shared<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T: Value + Serialize> Serialize for Shared<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        T::serialize(self, serializer)
    }
}

impl<'de, T: Value + Deserialize<'de>> Deserialize<'de> for Shared<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        T::deserialize(deserializer).map(Self::new)
    }
}

/// An interned list. The empty one costs no lookup.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct List<T: Value>(Option<Shared<Box<[T]>>>);

impl<T: Value> Default for List<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T: Value> From<Vec<T>> for List<T> {
    fn from(items: Vec<T>) -> Self {
        Self((!items.is_empty()).then(|| Shared::new(items.into_boxed_slice())))
    }
}

impl<T: Value> FromIterator<T> for List<T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Vec::from_iter(items).into()
    }
}

impl<T: Value> Deref for List<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        self.0.as_ref().map_or(&[], |items| items)
    }
}

impl<T: Value + Serialize> Serialize for List<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.iter())
    }
}

impl<'de, T: Value + Deserialize<'de>> Deserialize<'de> for List<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Vec::deserialize(deserializer).map(Self::from)
    }
}

/// A small interned map, sorted by key.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Map<V: Value>(List<(Text, V)>);

pub(crate) type Labels = Map<Text>;

impl<V: Value> Map<V> {
    pub(crate) fn get(&self, key: &str) -> Option<&V> {
        let (_, value) = self.0.iter().find(|(name, _)| name == key)?;
        Some(value)
    }

    pub(crate) fn has(&self, key: &str) -> bool {
        self.get(key).is_some()
    }

    /// This map with `entries` laid over it.
    pub(crate) fn with(&self, entries: impl IntoIterator<Item = (Text, V)>) -> Self
    where
        V: Clone,
    {
        entries.into_iter().chain(self.iter().cloned()).collect()
    }

    /// This map, with its holes filled from `defaults`.
    pub(crate) fn or(&self, defaults: &Self) -> Self
    where
        V: Clone,
    {
        match defaults.iter().all(|(key, _)| self.has(key)) {
            true => self.clone(),
            false => defaults.with(self.iter().cloned()),
        }
    }
}

impl Labels {
    pub(crate) fn is(&self, key: &str, value: &str) -> bool {
        self.get(key).is_some_and(|found| found == value)
    }

    /// These labels as a selector's anchors.
    pub(crate) fn anchors(&self) -> impl Iterator<Item = (&Text, &[Text])> {
        self.iter()
            .map(|(key, value)| (key, std::slice::from_ref(value)))
    }

    pub(crate) fn includes(&self, other: &Self) -> bool {
        other.iter().all(|(key, value)| self.is(key, value))
    }
}

impl fmt::Display for Labels {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pairs = self.iter().map(|(key, value)| format!("{key}={value}"));
        f.write_str(&Vec::from_iter(pairs).join(","))
    }
}

/// Of two entries with one key, the first is kept.
impl<V: Value> FromIterator<(Text, V)> for Map<V> {
    fn from_iter<I: IntoIterator<Item = (Text, V)>>(entries: I) -> Self {
        let mut entries = Vec::from_iter(entries);
        entries.sort_by(|a, b| a.0.cmp(&b.0));
        entries.dedup_by(|later, first| later.0 == first.0);
        Self(entries.into())
    }
}

impl<V: Value> Deref for Map<V> {
    type Target = [(Text, V)];

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl<V: Value + Serialize> Serialize for Map<V> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter().map(|(key, value)| (key, value)))
    }
}

impl<'de, V: Value + Default + Deserialize<'de>> Deserialize<'de> for Map<V> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::deserialize_where(deserializer, |_| true)
    }
}

impl<'de, V: Value + Default + Deserialize<'de>> Map<V> {
    /// Reads the entries whose key is wanted, and skips the values of the others.
    pub(super) fn deserialize_where<D: Deserializer<'de>>(
        deserializer: D,
        wanted: impl Fn(&str) -> bool,
    ) -> Result<Self, D::Error> {
        struct Entries<F, V>(F, Vec<(Text, V)>);

        impl<'de, F, V> de::Visitor<'de> for Entries<F, V>
        where
            F: Fn(&str) -> bool,
            V: Value + Default + Deserialize<'de>,
        {
            type Value = Map<V>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a map")
            }

            fn visit_map<A: de::MapAccess<'de>>(mut self, mut map: A) -> Result<Map<V>, A::Error> {
                while let Some(key) = map.next_key::<Text>()? {
                    if self.0(&key) {
                        self.1
                            .push((key, map.next_value::<Option<V>>()?.unwrap_or_default()));
                    } else {
                        map.next_value::<de::IgnoredAny>()?;
                    }
                }
                Ok(self.1.into_iter().collect())
            }
        }

        deserializer.deserialize_map(Entries(wanted, Vec::new()))
    }
}
