//! Declares the part of a Kubernetes type that we read.

use serde::{Deserialize, Deserializer, Serialize, de::IgnoredAny};
use serde_json::value::RawValue;

use super::spelling::AnySpelling;

/// Structs in Kubernetes' own shape. Unknown fields are skipped, a null or absent field is its
/// default, and a default is left out when writing. So is junk in a `lenient` field: no answer
/// hangs on one enough to give the whole object up.
macro_rules! fields {
    ($(
        $(#[$attribute:meta])*
        struct $name:ident { $($(#[$field_attribute:meta])* $field:ident: $type:ty),* $(,)? }
        $(lenient { $($lenient_field:ident: $lenient_type:ty),* $(,)? })?
    )+) => {$(
        #[derive(Clone, Debug, Default, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
        #[serde(rename_all = "camelCase", expecting = "an object")]
        $(#[$attribute])*
        pub(crate) struct $name {$(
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

/// An object whose presence is all that matters.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub(crate) struct Present {}

impl<'de> Deserialize<'de> for Present {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        IgnoredAny::deserialize(deserializer).map(|_| Self {})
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

/// The condition of that type, if it is True.
pub(super) fn holding<'a>(conditions: &'a [Condition], name: &str) -> Option<&'a Condition> {
    conditions
        .iter()
        .find(|condition| condition.r#type == name && condition.status == "True")
}
