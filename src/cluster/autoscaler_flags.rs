//! The few flags of the cluster autoscaler that decide whether it takes a node.

use std::sync::LazyLock;

use memchr::memmem::Finder;
use serde_json::{Map, Value};

use super::{Cluster, Kind};

const PROGRAM: &str = "cluster-autoscaler";

/// Each field but the last is named for its flag.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct AutoscalerFlags {
    pub(crate) scale_down_enabled: bool,
    pub(crate) scale_down_utilization_threshold: f64,
    pub(crate) scale_down_gpu_utilization_threshold: f64,
    pub(crate) ignore_daemonsets_utilization: bool,
    pub(crate) ignore_mirror_pods_utilization: bool,
    pub(crate) skip_nodes_with_system_pods: bool,
    pub(crate) skip_nodes_with_local_storage: bool,
    pub(crate) skip_nodes_with_custom_controller_pods: bool,
    pub(crate) expendable_pods_priority_cutoff: i32,
    pub(crate) max_graceful_termination_sec: u32,
    /// At 0 there is no limit.
    pub(crate) max_nodes_total: usize,
    /// Whether a flag is set to something like `$(VARIABLE)`, and so is taken as its default.
    pub(crate) has_unseen_value: bool,
}

impl Default for AutoscalerFlags {
    fn default() -> Self {
        Self {
            scale_down_enabled: true,
            scale_down_utilization_threshold: 0.5,
            scale_down_gpu_utilization_threshold: 0.5,
            ignore_daemonsets_utilization: false,
            ignore_mirror_pods_utilization: false,
            skip_nodes_with_system_pods: true,
            skip_nodes_with_local_storage: true,
            skip_nodes_with_custom_controller_pods: true,
            expendable_pods_priority_cutoff: -10,
            max_graceful_termination_sec: 600,
            max_nodes_total: 0,
            has_unseen_value: false,
        }
    }
}

/// Where a flag's value goes.
enum Field<'a> {
    Switch(&'a mut bool),
    Ratio(&'a mut f64),
    Priority(&'a mut i32),
    Seconds(&'a mut u32),
    Count(&'a mut usize),
}

impl AutoscalerFlags {
    /// `None` where its pod cannot be seen, as in a managed cluster. Of several, the newest in
    /// kube-system counts: one elsewhere may serve a cluster that this one hosts.
    pub(crate) fn of(cluster: &Cluster) -> Option<Self> {
        let running = (cluster.autoscaler_pods()).filter(|pod| pod.state.phase == "Running");
        let pod = running.max_by_key(|pod| {
            let is_at_home = pod.meta.namespace == "kube-system";
            (is_at_home, pod.is_active(), pod.meta.creation_timestamp)
        })?;
        let mut flags = Self::default();
        for (name, value) in pod.spec.autoscaler_flags.as_ref()?.iter() {
            let is_set = flags
                .field(name)
                .and_then(|field| field.set(value))
                .is_some();
            flags.has_unseen_value |= !is_set;
        }
        Some(flags)
    }

    fn field(&mut self, flag: &str) -> Option<Field<'_>> {
        use Field::*;
        Some(match flag {
            "scale-down-enabled" => Switch(&mut self.scale_down_enabled),
            "scale-down-utilization-threshold" => Ratio(&mut self.scale_down_utilization_threshold),
            "scale-down-gpu-utilization-threshold" => {
                Ratio(&mut self.scale_down_gpu_utilization_threshold)
            }
            "ignore-daemonsets-utilization" => Switch(&mut self.ignore_daemonsets_utilization),
            "ignore-mirror-pods-utilization" => Switch(&mut self.ignore_mirror_pods_utilization),
            "skip-nodes-with-system-pods" => Switch(&mut self.skip_nodes_with_system_pods),
            "skip-nodes-with-local-storage" => Switch(&mut self.skip_nodes_with_local_storage),
            "skip-nodes-with-custom-controller-pods" => {
                Switch(&mut self.skip_nodes_with_custom_controller_pods)
            }
            "expendable-pods-priority-cutoff" => {
                Priority(&mut self.expendable_pods_priority_cutoff)
            }
            "max-graceful-termination-sec" => Seconds(&mut self.max_graceful_termination_sec),
            "max-nodes-total" => Count(&mut self.max_nodes_total),
            _ => return None,
        })
    }
}

impl Field<'_> {
    /// `None` if the text is not such a value.
    fn set(self, text: &str) -> Option<()> {
        match self {
            Self::Switch(field) => *field = boolean(text)?,
            Self::Ratio(field) => *field = text.parse().ok().filter(|it: &f64| it.is_finite())?,
            Self::Priority(field) => *field = integer(text)?,
            Self::Seconds(field) => *field = integer(text)?,
            Self::Count(field) => *field = integer(text)?,
        }
        Some(())
    }
}

/// In the spellings that Go takes.
fn boolean(text: &str) -> Option<bool> {
    match text {
        "1" | "t" | "T" | "true" | "True" | "TRUE" => Some(true),
        "0" | "f" | "F" | "false" | "False" | "FALSE" => Some(false),
        _ => None,
    }
}

/// Go takes the base from a prefix, and a leading zero means eight.
fn integer<T: TryFrom<i64>>(text: &str) -> Option<T> {
    let (sign, digits) = text.split_at(usize::from(text.starts_with(['-', '+'])));
    let digits = digits.to_ascii_lowercase().replace('_', "");
    let (radix, digits) = match digits.as_bytes() {
        [b'0', b'x', ..] => (16, &digits[2..]),
        [b'0', b'o', ..] => (8, &digits[2..]),
        [b'0', b'b', ..] => (2, &digits[2..]),
        [b'0', ..] => (8, &*digits),
        _ => (10, &*digits),
    };
    let number = i64::from_str_radix(&format!("{sign}{digits}"), radix);
    number.ok()?.try_into().ok()
}

/// The object's JSON with `autoscalerFlags` added to its pod spec, if that runs the autoscaler. A
/// template gets them too, so that a replacement has them.
pub(super) fn noted_in(kind: Kind, json: &[u8]) -> Option<Vec<u8>> {
    static NAME: LazyLock<Finder> = LazyLock::new(|| Finder::new(PROGRAM));

    let path = match kind {
        Kind::Pod => "/spec",
        Kind::ReplicaSet | Kind::StatefulSet | Kind::DaemonSet => "/spec/template/spec",
        _ => return None,
    };
    // This spares nearly every object a second parse. A dot follows in the autoscaler's annotations.
    (NAME.find_iter(json)).find(|at| json.get(at + PROGRAM.len()) != Some(&b'.'))?;
    let mut whole: Value = serde_json::from_str(&String::from_utf8_lossy(json)).ok()?;
    let spec = whole.pointer_mut(path)?;
    let arguments = spec["containers"].as_array()?.iter().find_map(arguments)?;
    spec["autoscalerFlags"] = named_flags(&arguments).into();
    Some(whole.to_string().into_bytes())
}

/// What the container passes to the autoscaler, if that is its program or its image.
fn arguments(container: &Value) -> Option<Vec<String>> {
    fn base(path: &str) -> &str {
        path.rsplit('/').next().unwrap_or(path)
    }

    let lists = ["command", "args"].map(|field| container[field].as_array());
    let given = (lists.into_iter().flatten().flatten()).filter_map(Value::as_str);
    let mut words = Vec::from_iter(given.map(str::to_owned));
    if let [shell, option, script, ..] = &words[..]
        && base(shell).ends_with("sh")
        && option.ends_with('c')
    {
        words = shlex::split(script)?;
        words.retain(|word| word != "exec");
    }
    // A wrapper such as tini may come first, but the value of a flag is no program.
    let mut leading = (words.iter()).take_while(|word| *word == "--" || !word.starts_with("--"));
    let program = leading.position(|word| base(word) == PROGRAM);
    let image = base(container["image"].as_str().unwrap_or_default());
    let variant = image.split([':', '@']).next()?.strip_prefix(PROGRAM);
    let is_its_image = matches!(variant, Some("" | "-amd64" | "-arm64" | "-s390x"));
    (is_its_image || program == Some(0)).then(|| words.split_off(program.map_or(0, |at| at + 1)))
}

/// Reads arguments as pflag does. Any may be a secret, so only known flags are kept, and of their
/// values only those that parse.
fn named_flags(arguments: &[String]) -> Map<String, Value> {
    let (mut kept, mut scratch) = (Map::new(), AutoscalerFlags::default());
    let mut words = (arguments.iter().map(String::as_str)).take_while(|word| *word != "--");
    while let Some(word) = words.next() {
        let Some(flag) = word.strip_prefix("--").or(word.strip_prefix('-')) else {
            continue;
        };
        let (name, value) = (flag.split_once('=')).map_or((flag, None), |(a, b)| (a, Some(b)));
        let name = name.replace('_', "-");
        let Some(field) = scratch.field(&name) else {
            continue;
        };
        let value = value.or_else(|| match field {
            Field::Switch(_) => Some("true"),
            _ => words.next(),
        });
        // The last one wins even if its value is not known, as with `$(VARIABLE)`.
        let value = value.filter(|value| field.set(value).is_some());
        kept.insert(name, value.unwrap_or_default().into());
    }
    kept
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::cluster::Object;

    fn pod(namespace: &str, phase: &str, container: &Value) -> Object {
        let pod = json!({
            "metadata": {"name": "scaler", "namespace": namespace},
            "spec": {"containers": [{"name": "proxy", "args": ["--max-nodes-total=1"]}, container]},
            "status": {"phase": phase},
        });
        Kind::Pod.decode(pod.to_string().as_bytes()).unwrap()
    }

    fn flags_of(container: &Value) -> Option<AutoscalerFlags> {
        let mut cluster = Cluster::default();
        cluster.insert(pod("any", "Running", container));
        AutoscalerFlags::of(&cluster)
    }

    #[test]
    fn every_flag_is_read_in_each_form() {
        let arguments = "--scale-down-enabled=F --scale-down-utilization-threshold 0.7 \
            -scale-down-gpu-utilization-threshold=.25 --ignore-daemonsets-utilization false \
            -ignore-mirror-pods-utilization --skip_nodes_with_system_pods=0 \
            --skip-nodes-with-local-storage --skip-nodes-with-local-storage=false \
            --skip-nodes-with-custom-controller-pods=False --expendable-pods-priority-cutoff -5 \
            --max-graceful-termination-sec=010 --max-nodes-total=0x10 -- --max-nodes-total=2";
        let arguments = Vec::from_iter(arguments.split(' '));
        let expected = AutoscalerFlags {
            scale_down_enabled: false,
            scale_down_utilization_threshold: 0.7,
            scale_down_gpu_utilization_threshold: 0.25,
            ignore_daemonsets_utilization: true,
            ignore_mirror_pods_utilization: true,
            skip_nodes_with_system_pods: false,
            skip_nodes_with_local_storage: false,
            skip_nodes_with_custom_controller_pods: false,
            expendable_pods_priority_cutoff: -5,
            max_graceful_termination_sec: 8,
            max_nodes_total: 16,
            has_unseen_value: false,
        };
        let container = json!({"command": ["./cluster-autoscaler"], "args": arguments});
        assert_eq!(flags_of(&container), Some(expected));
    }

    #[test]
    fn a_value_that_comes_from_the_environment_is_known_to_be_unseen() {
        let flags = flags_of(&json!({"command": [PROGRAM, "--scale-down-enabled=$(DOWN)"]}));
        assert!(flags.is_some_and(|it| it.scale_down_enabled && it.has_unseen_value));
    }

    #[test]
    fn the_container_is_known_by_its_program_or_its_image() {
        let (image, flag) = (
            "example.com:5000/cluster-autoscaler:v1",
            "--max-nodes-total=9",
        );
        let script = format!("exec /cluster-autoscaler \\\n  {flag}");
        for (container, expected) in [
            (json!({"image": image}), Some(0)),
            (
                json!({"image": image, "args": [flag, "--namespace", PROGRAM]}),
                Some(9),
            ),
            (
                json!({"image": image, "command": ["tini", "--", PROGRAM, flag]}),
                Some(9),
            ),
            (json!({"command": ["/bin/sh", "-ec", script]}), Some(9)),
            (
                json!({"args": [PROGRAM, flag, "--max-nodes-total=$(MOST)"]}),
                Some(0),
            ),
            (
                json!({"image": "cluster-autoscaler-operator", "args": [flag]}),
                None,
            ),
            (
                json!({"command": ["kubectl", "logs", "deploy/cluster-autoscaler"]}),
                None,
            ),
        ] {
            let found = flags_of(&container).map(|flags| flags.max_nodes_total);
            assert_eq!(found, expected, "{container}");
        }
    }

    #[test]
    fn the_flags_are_those_of_the_pod_that_runs_now() {
        let with = |most: u8| json!({"command": [PROGRAM, format!("--max-nodes-total={most}")]});
        let mut cluster = Cluster::default();
        for (pod, expected) in [
            (pod("tenant", "Pending", &with(1)), None),
            (pod("tenant", "Running", &with(1)), Some(1)),
            (pod("kube-system", "Running", &with(2)), Some(2)),
            (pod("kube-system", "Running", &json!({})), Some(1)),
        ] {
            cluster.insert(pod);
            let found = AutoscalerFlags::of(&cluster).map(|flags| flags.max_nodes_total);
            assert_eq!(found, expected);
        }
        cluster.remove(Kind::Pod, &pod("tenant", "", &json!({})).meta().key());
        assert_eq!(AutoscalerFlags::of(&cluster), None);
    }
}
