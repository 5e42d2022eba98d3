//! Adds its [`PolicyView`] to the JSON of a pod or a workload, before that is decoded.

use std::ops::Range;

use serde_json::{Value, json};

use super::text::members;
use crate::cluster::{Kind, NamedFields, PolicyView};

const MEMBER: &str = "policyView";

/// The keys that lead to what is shaped like a pod, for the kinds that have such a part.
fn path_to_pod(kind: Kind) -> Option<&'static [&'static str]> {
    match kind {
        Kind::Pod => Some(&[]),
        Kind::CronJob => Some(&["spec", "jobTemplate", "spec", "template"]),
        _ if Kind::WORKLOADS.contains(&kind) => Some(&["spec", "template"]),
        _ => None,
    }
}

pub(crate) fn has_view(kind: Kind) -> bool {
    path_to_pod(kind).is_some()
}

/// `None` if there is nothing to add.
pub(crate) fn added_to(kind: Kind, json: &[u8], fields: &NamedFields) -> Option<Vec<u8>> {
    if fields.is_empty() {
        return None;
    }
    let mut pod = 0..json.trim_ascii_end().len();
    for key in path_to_pod(kind)? {
        pod = member(json, pod, key)?;
    }
    if member(json, pod.clone(), MEMBER).is_some() {
        return None;
    }
    let view = PolicyView::of(&json[pod.clone()], fields)?;
    let (before, after) = json.split_at(pod.end - 1);
    let added = format!(",\"{MEMBER}\":{}", json!(view));
    Some([before, added.as_bytes(), after].concat())
}

fn member(json: &[u8], object: Range<usize>, wanted: &str) -> Option<Range<usize>> {
    let (_, value) = members(&json[object.clone()]).find(|(key, _)| *key == wanted.as_bytes())?;
    Some(object.start + value.start..object.start + value.end)
}

/// Brings the view of an object up to date, after `manifest` was merged into the object. An object
/// of a snapshot `is_trimmed`, so that only its old view can tell what else it has, once
/// `lay_over` has done to that what was done to the object.
pub(crate) fn refresh(
    kind: Kind,
    object: &mut Value,
    manifest: &Value,
    fields: &NamedFields,
    is_trimmed: bool,
    lay_over: impl Fn(&mut Value, &Value),
) {
    let Some(path) = path_to_pod(kind).filter(|_| !fields.is_empty()) else {
        return;
    };
    let pointer = String::from_iter(path.iter().map(|key| format!("/{key}")));
    let Some(Value::Object(pod)) = object.pointer_mut(&pointer) else {
        return;
    };
    let old = pod.remove(MEMBER);
    let mut whole = Value::Object(pod.clone());
    if is_trimmed {
        let Some(old) = old.and_then(|old| serde_json::from_value::<PolicyView>(old).ok()) else {
            return;
        };
        let old = old.json();
        whole = json!({"metadata": {"annotations": old["annotations"]}, "spec": old["spec"]});
        if let Some(patch) = manifest.pointer(&pointer) {
            lay_over(&mut whole, patch);
        }
    }
    let view = PolicyView::of(whole.to_string().as_bytes(), fields);
    pod.extend(view.map(|view| (MEMBER.to_owned(), json!(view))));
}
