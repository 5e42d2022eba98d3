//! Strategic merge, as `kubectl patch` does it, for the fields that facts hold.

use serde_json::{Map, Value};

/// Lays `patch` over `live`. Only a null removes a field.
pub(crate) fn merge(live: &mut Value, patch: &Value) {
    let Value::Object(fields) = patch else {
        return live.clone_from(patch);
    };
    let mut merged = match live.take() {
        Value::Object(fields) => fields,
        _ => Map::new(),
    };
    for (name, value) in fields {
        let mut own = merged.remove(name).unwrap_or_default();
        match (value, merge_key(name)) {
            (Value::Null, _) => continue,
            (Value::Array(items), Some(key)) if items.iter().all(|it| !it[key].is_null()) => {
                own = merged_list(own, items, key, name == "volumes");
            }
            _ => merge(&mut own, value),
        }
        merged.insert(name.clone(), own);
    }
    *live = merged.into();
}

/// The field that names the items of a list. Any other list is replaced whole.
fn merge_key(list: &str) -> Option<&'static str> {
    Some(match list {
        "containers" | "initContainers" | "volumes" | "schedulingGates" | "resourceClaims"
        | "webhooks" | "env" | "imagePullSecrets" => "name",
        "volumeMounts" => "mountPath",
        "ports" => "containerPort",
        "topologySpreadConstraints" => "topologyKey",
        _ => return None,
    })
}

/// `is_union` is for items that hold one of several fields, and lose the one that they had.
fn merged_list(live: Value, patch: &[Value], key: &str, is_union: bool) -> Value {
    let mut live = match live {
        Value::Array(items) => items,
        _ => Vec::new(),
    };
    let mut merged = Vec::new();
    for item in patch {
        let is_same = |other: &Value| other[key] == item[key];
        let found = live.iter().position(is_same);
        let mut own = found.map_or(Value::Null, |index| live.remove(index));
        if let Some(own) = own.as_object_mut().filter(|_| is_union) {
            own.retain(|name, _| !item[name].is_null());
        }
        if item["$patch"] != "delete" {
            merge(&mut own, item);
            merged.push(own);
        }
    }
    merged.extend(live);
    merged.into()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::merge;

    fn merged(patch: Value) -> Value {
        let mut live = json!({
            "nodeName": "a",
            "tolerations": [{"key": "x"}],
            "containers": [{"name": "app", "image": "1"}, {"name": "proxy"}],
            "volumes": [{"name": "data", "emptyDir": {}}],
        });
        merge(&mut live, &patch);
        live
    }

    #[test]
    fn named_items_merge_and_other_lists_are_replaced() {
        let patch = json!({
            "nodeName": null,
            "tolerations": [{"key": "y"}],
            "containers": [{"name": "app", "tty": true}, {"name": "proxy", "$patch": "delete"}],
            "volumes": [{"name": "data", "hostPath": {"path": "/"}}],
        });
        let expected = json!({
            "tolerations": [{"key": "y"}],
            "containers": [{"name": "app", "image": "1", "tty": true}],
            "volumes": [{"name": "data", "hostPath": {"path": "/"}}],
        });
        assert_eq!(merged(patch), expected);
    }
}
