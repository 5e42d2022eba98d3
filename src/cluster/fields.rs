//! Declares the part of a Kubernetes type that we read.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, de};
use serde_json::value::RawValue;

use super::spelling::AnySpelling;

/// Structs in Kubernetes' own shape. Unknown fields are skipped, a null or absent field is its
/// default, and a default is left out when writing. So is junk in a `lenient` field: no answer
/// hangs on one enough to give the whole object up. `Name: Meta` has its `metadata` as `meta`.
macro_rules! fields {
    ($(
        $(#[$attribute:meta])*
        struct $name:ident $(: $meta:ty)? {
            $($(#[$field_attribute:meta])* $field:ident: $type:ty),* $(,)?
        }
        $(lenient { $($lenient_field:ident: $lenient_type:ty),* $(,)? })?
    )+) => {$(
        #[derive(Clone, Debug, Default, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
        #[serde(rename_all = "camelCase", expecting = "an object")]
        $(#[$attribute])*
        pub(crate) struct $name {$(
            #[serde(
                default,
                rename = "metadata",
                deserialize_with = "crate::cluster::fields::null_as_default",
                skip_serializing_if = "crate::cluster::fields::is_default"
            )]
            pub(crate) meta: $meta,
        )? $(
            $(#[$field_attribute])*
            #[serde(
                default,
                deserialize_with = "crate::cluster::fields::null_as_default",
                skip_serializing_if = "crate::cluster::fields::is_default"
            )]
            pub(crate) $field: $type,
        )* $($(
            #[serde(
                default,
                deserialize_with = "crate::cluster::fields::junk_as_default",
                skip_serializing_if = "crate::cluster::fields::is_default"
            )]
            pub(crate) $lenient_field: $lenient_type,
        )*)?}
    )+};
}

pub(super) fn null_as_default<'de, T, D>(deserializer: D) -> Result<T, D::Error>
where
    T: Default + Deserialize<'de>,
    D: Deserializer<'de>,
{
    Option::deserialize(AnySpelling(deserializer)).map(Option::unwrap_or_default)
}

pub(super) fn junk_as_default<'de, T, D>(deserializer: D) -> Result<T, D::Error>
where
    T: Default + Deserialize<'de>,
    D: Deserializer<'de>,
{
    let json = <&RawValue>::deserialize(deserializer)?;
    let mut json = serde_json::Deserializer::from_str(json.get());
    Ok(T::deserialize(AnySpelling(&mut json)).unwrap_or_default())
}

pub(super) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Reads a string without copying it. `expected` says what is wanted, for an error.
pub(super) fn from_text<'de, T, D: Deserializer<'de>>(
    deserializer: D,
    expected: &'static str,
    parse: impl FnOnce(&str) -> Option<T>,
) -> Result<T, D::Error> {
    struct Parser<F>(&'static str, F);

    impl<T, F: FnOnce(&str) -> Option<T>> de::Visitor<'_> for Parser<F> {
        type Value = T;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str(self.0)
        }

        fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
            let Self(expected, parse) = self;
            parse(text).ok_or_else(|| E::invalid_value(de::Unexpected::Other("text"), &expected))
        }
    }

    deserializer.deserialize_str(Parser(expected, parse))
}

/// An object whose presence is all that matters.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub(crate) struct Present {}

impl<'de> Deserialize<'de> for Present {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        de::IgnoredAny::deserialize(deserializer).map(|_| Self {})
    }
}

fields! {
    /// A condition without its times, which change with every heartbeat.
    struct Condition {
        r#type: super::Text,
        status: super::Text,
        reason: super::Text,
    }
}

impl Condition {
    /// A list of this one condition.
    pub(super) fn only(name: &str, status: &str) -> super::List<Self> {
        super::List::from(vec![Self {
            r#type: name.into(),
            status: status.into(),
            ..Self::default()
        }])
    }
}

/// The condition of that type, if it is True.
pub(super) fn holding<'a>(conditions: &'a [Condition], name: &str) -> Option<&'a Condition> {
    conditions
        .iter()
        .find(|condition| condition.r#type == name && condition.status == "True")
}
