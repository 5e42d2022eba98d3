//! An object's UID.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use uuid::{Uuid, fmt::Hyphenated};

use super::{Shared, Text, fields::from_text};

/// Any text. What the API server makes is held as its 16 bytes, since every object has one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) enum Uid {
    #[default]
    Absent,
    Uuid(Uuid),
    Other(Shared<Text>),
}

impl From<&str> for Uid {
    fn from(text: &str) -> Self {
        // Only the one spelling that prints back as it was written.
        let is_canonical =
            text.len() == Hyphenated::LENGTH && !text.bytes().any(|byte| byte.is_ascii_uppercase());
        match Uuid::try_parse(text) {
            Ok(uuid) if is_canonical => Self::Uuid(uuid),
            _ if text.is_empty() => Self::Absent,
            _ => Self::Other(Shared::new(text.into())),
        }
    }
}

impl From<&String> for Uid {
    fn from(text: &String) -> Self {
        text.as_str().into()
    }
}

impl PartialEq<String> for Uid {
    fn eq(&self, text: &String) -> bool {
        Self::from(text).eq(self)
    }
}

impl fmt::Display for Uid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Absent => Ok(()),
            Self::Uuid(uuid) => uuid.fmt(f),
            Self::Other(text) => f.write_str(text),
        }
    }
}

impl Serialize for Uid {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Uid {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        from_text(deserializer, "a string", |text| Some(text.into()))
    }
}

#[cfg(test)]
mod tests {
    use super::Uid;

    #[test]
    fn every_spelling_is_its_own_uid_and_prints_as_written() {
        let texts = [
            "5c1f0a3e-9b7d-4e21-8a6c-0f3d2b1e4c5a",
            "5C1F0A3E-9B7D-4E21-8A6C-0F3D2B1E4C5A",
            "5c1f0a3e9b7d4e218a6c0f3d2b1e4c5a",
            "{5c1f0a3e-9b7d-4e21-8a6c-0f3d2b1e4c5a}",
            "00000000-0000-0000-0000-000000000000",
            "***HIDDEN***",
            "",
        ];
        for text in texts {
            let uid = Uid::from(text);
            assert_eq!(uid.to_string(), text);
            for other in texts {
                assert_eq!(uid == Uid::from(other), text == other, "{text} {other}");
            }
        }
    }
}
