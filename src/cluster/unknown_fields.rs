//! Keeps the names of the fields that we neither read nor know to be harmless.
//!
//! `#[serde(flatten)]` could collect them too, but it buffers every value of the object.

use std::{borrow::Cow, fmt};

use serde::{
    Deserialize, Deserializer,
    de::{DeserializeSeed, IgnoredAny, IntoDeserializer, MapAccess, Visitor},
};

use super::Text;

/// Keeps a fact small, whatever the input.
const MOST_NAMES: usize = 8;

/// For structs of `fields!` that have `#[serde(remote = "Self")]` and an `unknown_fields` list.
/// Each is given with the fields that it skips because they cannot change a forecast. A snapshot
/// stores the list, since it does not store the fields.
macro_rules! keep_unknown_fields {
    ($($name:ident skips $harmless:expr;)+) => {$(
        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(inner: D) -> Result<Self, D::Error> {
                let mut names = Vec::new();
                let filter = super::unknown_fields::FieldFilter::new(inner, &$harmless, &mut names);
                let mut value = Self::deserialize(filter)?;
                if !names.is_empty() {
                    value.unknown_fields = names.into();
                }
                Ok(value)
            }
        }

        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                Self::serialize(self, serializer)
            }
        }
    )+};
}

/// Wraps in turn a struct's deserializer, its visitor and its entries. Only the struct's own fields
/// get through.
pub(super) struct FieldFilter<'n, T> {
    inner: T,
    read: &'static [&'static str],
    harmless: &'static [&'static str],
    unknown: &'n mut Vec<Text>,
}

impl<'n, T> FieldFilter<'n, T> {
    pub(super) fn new(
        inner: T,
        harmless: &'static [&'static str],
        unknown: &'n mut Vec<Text>,
    ) -> Self {
        Self {
            inner,
            read: &[],
            harmless,
            unknown,
        }
    }
}

impl<'de, D: Deserializer<'de>> Deserializer<'de> for FieldFilter<'_, D> {
    type Error = D::Error;

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        read: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, D::Error> {
        let filter = FieldFilter::new(visitor, self.harmless, self.unknown);
        self.inner.deserialize_map(FieldFilter { read, ..filter })
    }

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, D::Error> {
        self.inner.deserialize_any(visitor)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit
        unit_struct newtype_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}

impl<'de, V: Visitor<'de>> Visitor<'de> for FieldFilter<'_, V> {
    type Value = V::Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.inner.expecting(f)
    }

    fn visit_map<A: MapAccess<'de>>(self, entries: A) -> Result<V::Value, A::Error> {
        let filter = FieldFilter::new(entries, self.harmless, self.unknown);
        self.inner.visit_map(FieldFilter {
            read: self.read,
            ..filter
        })
    }
}

impl<'de, A: MapAccess<'de>> MapAccess<'de> for FieldFilter<'_, A> {
    type Error = A::Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, A::Error> {
        #[derive(Deserialize)]
        struct Key<'k>(#[serde(borrow)] Cow<'k, str>);

        while let Some(Key(key)) = self.inner.next_key()? {
            let key = key.as_ref();
            if self.read.contains(&key) {
                return seed.deserialize(key.into_deserializer()).map(Some);
            }
            let is_set = self.inner.next_value::<Option<IgnoredAny>>()?.is_some();
            if is_set && !self.harmless.contains(&key) {
                // The first by name, in whatever order they come.
                self.unknown.push(key.into());
                self.unknown.sort();
                self.unknown.truncate(MOST_NAMES);
            }
        }
        Ok(None)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, A::Error> {
        self.inner.next_value_seed(seed)
    }
}
