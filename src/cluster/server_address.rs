//! The host that a network volume is mounted from.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Text, spelling::AnySpelling};

fields! {
    /// Where NFS, SMB and iSCSI name their server, in a volume's source or in CSI attributes.
    struct AddressFields {
    } lenient {
        server: Text,
        source: Text,
        target_portal: Text,
    }

    /// A CSI volume in a pod's own spec.
    struct InlineCsi {
        volume_attributes: ServerAddress,
    }
}

/// Only the host's name or IP address is kept: the attributes, and a URL, can hold credentials.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct ServerAddress(Option<Box<Text>>);

impl ServerAddress {
    pub(crate) fn host(&self) -> Option<&str> {
        self.0.as_deref().map(Text::as_str)
    }
}

impl<'de> Deserialize<'de> for ServerAddress {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let fields = AddressFields::deserialize(AnySpelling(deserializer))?;
        // Other drivers have a `source` too, which is no share.
        let is_share = fields.source.starts_with("//") || fields.source.starts_with(r"\\");
        let share = if is_share { &fields.source[2..] } else { "" };
        let addresses = [&fields.server, share, &fields.target_portal];
        Ok(Self(addresses.into_iter().find_map(host_of).map(Box::new)))
    }
}

impl Serialize for ServerAddress {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let fields = AddressFields {
            server: self.host().unwrap_or_default().into(),
            ..AddressFields::default()
        };
        fields.serialize(serializer)
    }
}

/// Of `host`, `host:port`, `host/path` or `[IPv6]:port`. A URL, or an address with a user in it, is
/// left out whole.
pub(super) fn host_of(address: &str) -> Option<Text> {
    if address.contains('@') || address.contains("://") {
        return None;
    }
    let address = address.split(['/', '\\']).next()?;
    let bracketed = address
        .strip_prefix('[')
        .and_then(|it| it.split(']').next());
    if let Ok(ip) = bracketed.unwrap_or(address).parse::<std::net::IpAddr>() {
        return Some(ip.to_string().into());
    }
    let host = address.split(':').next()?.trim_end_matches('.');
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'.');
    (!host.is_empty() && host.bytes().all(is_allowed)).then(|| host.to_lowercase().into())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::ServerAddress;

    #[test]
    fn only_the_host_is_kept() {
        for (attributes, host) in [
            (
                json!({"server": "Files.storage.", "password": "hidden"}),
                Some("files.storage"),
            ),
            (
                json!({"source": "//smb.storage/share"}),
                Some("smb.storage"),
            ),
            (json!({"targetPortal": "[fd00::1]:3260"}), Some("fd00::1")),
            (
                json!({"targetPortal": "10.96.0.7:3260", "server": 7}),
                Some("10.96.0.7"),
            ),
            (json!({"source": "//me:hidden@smb/share"}), None),
            (json!({"server": "https://example.com/?token=hidden"}), None),
            (json!({"source": "hidden"}), None),
        ] {
            let read = |json: &str| serde_json::from_str::<ServerAddress>(json).unwrap();
            let address = read(&attributes.to_string());
            assert_eq!(address.host(), host, "{attributes}");
            assert_eq!(read(&serde_json::to_string(&address).unwrap()), address);
        }
    }
}
