//! What Pod Security admission reads of a pod.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Text, pod_spec::Named};

fields! {
    /// A pod's or a container's security context.
    struct Security {
        privileged: bool,
        allow_privilege_escalation: Option<bool>,
        run_as_non_root: Option<bool>,
        run_as_user: Option<i64>,
        seccomp_profile: Option<Profile>,
        app_armor_profile: Option<Profile>,
        se_linux_options: SeLinux,
        windows_options: Windows,
        proc_mount: Text,
        sysctls: Vec<Named>,
        capabilities: Capabilities,
    }

    struct Profile {
        r#type: Text,
    }

    struct SeLinux {
        r#type: Text,
        user: IsSet,
        role: IsSet,
    }

    struct Windows {
        host_process: bool,
    }

    struct Capabilities {
        add: Vec<Text>,
        drop: Vec<Text>,
    }

    struct Lifecycle {
        post_start: Handler,
        pre_stop: Handler,
    }

    /// A probe or a lifecycle hook.
    struct Handler {
        http_get: Target,
        tcp_socket: Target,
    } lenient {
        initial_delay_seconds: u32,
        period_seconds: u32,
        failure_threshold: u32,
        sleep: Sleep,
    }

    struct Sleep {
        seconds: u32,
    }

    struct Target {
        host: IsSet,
    }
}

impl Handler {
    pub(crate) fn names_host(&self) -> bool {
        self.http_get.host.0 || self.tcp_socket.host.0
    }
}

/// Whether a string is not empty. The string itself is not kept.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct IsSet(pub(crate) bool);

impl<'de> Deserialize<'de> for IsSet {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Text::deserialize(deserializer).map(|text| Self(!text.is_empty()))
    }
}

impl Serialize for IsSet {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(if self.0 { "set" } else { "" })
    }
}
