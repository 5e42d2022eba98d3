//! A manifest that describes a whole object takes the place of its spec. Any other is a patch.
//!
//! The manifest alone decides which it is. `kubectl apply` goes by the manifest before it, which a
//! snapshot lacks, and so does an object that Helm or a server-side apply made.

use serde_json::Value;

use crate::cluster::{HIDDEN, Kind};

/// What the API server fills in, as JSON (`pkg/apis/{core,apps,autoscaling}/*/defaults.go`). If
/// these went, an unchanged manifest would seem to roll its workload out.
const DEFAULTS: [(&str, &str); 27] = [
    ("apiVersion", r#""v1""#),
    ("defaultMode", "420"),
    ("divisor", r#""0""#),
    ("dnsPolicy", r#""ClusterFirst""#),
    ("externalTrafficPolicy", r#""Cluster""#),
    ("failureThreshold", "3"),
    ("imagePullPolicy", r#""Always""#),
    ("imagePullPolicy", r#""IfNotPresent""#),
    ("internalTrafficPolicy", r#""Cluster""#),
    ("maxSurge", r#""25%""#),
    ("maxUnavailable", r#""25%""#),
    ("minReplicas", "1"),
    ("partition", "0"),
    ("periodSeconds", "10"),
    ("podManagementPolicy", r#""OrderedReady""#),
    ("protocol", r#""TCP""#),
    ("restartPolicy", r#""Always""#),
    ("schedulerName", r#""default-scheduler""#),
    ("scheme", r#""HTTP""#),
    ("successThreshold", "1"),
    ("terminationGracePeriodSeconds", "30"),
    ("terminationMessagePath", r#""/dev/termination-log""#),
    ("terminationMessagePolicy", r#""File""#),
    ("timeoutSeconds", "1"),
    ("type", r#""""#),
    ("type", r#""ClusterIP""#),
    ("type", r#""RollingUpdate""#),
];
/// The objects that it fills in, with nothing in them but defaults.
const DEFAULT_OBJECTS: [&str; 5] = [
    "resources",
    "rollingUpdate",
    "securityContext",
    "strategy",
    "updateStrategy",
];
/// What is set apart from a manifest: by `kubectl scale` or an autoscaler, by `kubectl rollout
/// pause`, by the API server, or by the reader.
const SET_ELSEWHERE: [&str; 5] = [
    "clusterIP",
    "paused",
    "policyView",
    "replicas",
    "serviceAccount",
];

/// The member of the object that the manifest takes the place of, if it has all that a new object
/// needs. Any part of a quota or a Node would do for a new one, so those are always patches.
pub(super) fn part_replaced(kind: Kind, manifest: &Value) -> Option<&'static str> {
    let has = |object: &Value, names: &[&str]| names.iter().all(|name| !object[name].is_null());
    let each_has = |list: &Value, names: &[&str]| {
        let items = list.as_array().filter(|items| !items.is_empty());
        items.is_some_and(|items| items.iter().all(|item| has(item, names)))
    };
    let makes_pods =
        |spec: &Value| each_has(&spec["template"]["spec"]["containers"], &["name", "image"]);
    let spec = &manifest["spec"];
    let is_whole = match kind {
        Kind::MutatingWebhookConfiguration | Kind::ValidatingWebhookConfiguration => {
            let is_whole = each_has(&manifest["webhooks"], &["clientConfig", "sideEffects"]);
            return is_whole.then_some("webhooks");
        }
        // The API server adds to its template, which is immutable.
        Kind::Job => false,
        Kind::CronJob => has(spec, &["schedule"]) && makes_pods(&spec["jobTemplate"]["spec"]),
        _ if Kind::WORKLOADS.contains(&kind) => {
            has(spec, &["selector"])
                && has(&spec["template"]["metadata"], &["labels"])
                && makes_pods(spec)
        }
        Kind::PodDisruptionBudget => {
            has(spec, &["selector", "minAvailable"]) || has(spec, &["selector", "maxUnavailable"])
        }
        Kind::HorizontalPodAutoscaler => has(spec, &["scaleTargetRef", "maxReplicas"]),
        Kind::Service => has(spec, &["ports", "selector"]),
        Kind::NodePool => has(&spec["template"]["spec"], &["nodeClassRef", "requirements"]),
        Kind::ValidatingAdmissionPolicy => has(spec, &["matchConstraints", "validations"]),
        Kind::ValidatingAdmissionPolicyBinding => has(spec, &["policyName", "validationActions"]),
        _ => false,
    };
    is_whole.then_some("spec")
}

/// Takes out what `written` leaves out. It has been merged in, so its items come first in a list.
pub(super) fn prune(merged: &mut Value, written: &Value) {
    match (merged, written) {
        (Value::Object(fields), Value::Object(named)) => {
            fields.retain(|name, value| {
                named.contains_key(name)
                    || SET_ELSEWHERE.contains(&name.as_str())
                    || (name == "serviceAccountName" && named.contains_key("serviceAccount"))
                    || is_default(name, value)
            });
            for (name, value) in fields {
                prune(value, &written[name]);
            }
        }
        (Value::Array(items), Value::Array(named)) => {
            let named = Vec::from_iter(named.iter().filter(|item| item["$patch"] != "delete"));
            items.truncate(named.len());
            for (item, written) in items.iter_mut().zip(named) {
                prune(item, written);
            }
        }
        _ => {}
    }
}

/// Where a snapshot hides the value from policies, the name has to do.
fn is_default(name: &str, value: &Value) -> bool {
    if DEFAULT_OBJECTS.contains(&name) {
        let mut fields = value.as_object().into_iter().flatten();
        return fields.all(|(name, value)| is_default(name, value));
    }
    let mut defaults = DEFAULTS.iter().filter(|(own, _)| *own == name);
    defaults.any(|(_, default)| {
        value == HIDDEN || default.parse::<Value>().is_ok_and(|it| it == *value)
    })
}
