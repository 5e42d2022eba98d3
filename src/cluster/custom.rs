//! Custom resources, of which only the fields that rules name are kept.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::Deserialize;
use serde_json::{Value, json};

use super::{Key, Kind, Text, Uid, kind::group_of, without_fraction};

/// A kind to read, and what to keep of it.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct CustomKind {
    pub(crate) api_version: Text,
    pub(crate) kind: Text,
    pub(crate) plural: Text,
    /// Paths such as `spec.nodeID` or `status.conditions[type=Ready].status`.
    #[serde(skip)]
    pub(crate) fields: BTreeSet<Text>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct CustomObject {
    pub(crate) key: Key,
    pub(crate) uid: Uid,
    /// By path, as text. One that is absent, empty, a list or an object is left out.
    fields: BTreeMap<Text, Text>,
}

/// The objects of one kind.
#[derive(Clone, Debug, Default)]
pub(crate) struct CustomObjects {
    /// Until it is, the objects are evidence of nothing.
    pub(crate) is_complete: bool,
    pub(crate) by_key: BTreeMap<Key, CustomObject>,
}

impl CustomKind {
    pub(crate) fn group(&self) -> &str {
        group_of(&self.api_version)
    }

    /// At any version.
    pub(crate) fn is(&self, api_version: &str, kind: &str) -> bool {
        self.kind == kind && self.group() == group_of(api_version)
    }

    /// The kind of an autoscaler that a forecast reads, if a rule names that same one.
    pub(crate) fn as_known(&self) -> Option<Kind> {
        Kind::of_type(&self.api_version, &self.kind).filter(|kind| kind.is_of_autoscaler())
    }

    /// `None` unless the JSON is an object with a name.
    pub(crate) fn decode(&self, json: &[u8]) -> Option<CustomObject> {
        let object: Value = serde_json::from_slice(json).ok()?;
        let field = |path: &Text| Some((path.clone(), read(&object, path)?));
        Some(CustomObject {
            key: Key {
                namespace: read(&object, "metadata.namespace").unwrap_or_default(),
                name: read(&object, "metadata.name")?,
            },
            uid: Uid::from(object["metadata"]["uid"].as_str().unwrap_or_default()),
            fields: self.fields.iter().filter_map(field).collect(),
        })
    }

    /// The object in its own shape, from which `decode` gives it back.
    pub(crate) fn encode(&self, object: &CustomObject) -> Value {
        let Key { namespace, name } = &object.key;
        let mut value = json!({
            "apiVersion": self.api_version,
            "kind": self.kind,
            "metadata": {"namespace": namespace, "name": name, "uid": object.uid},
        });
        for (path, text) in &object.fields {
            write(&mut value, path, text);
        }
        value
    }

    pub(crate) fn is_valid_path(path: &str) -> bool {
        let is_word = |word: &str| !word.is_empty() && !word.contains(['[', ']', '=', ' ']);
        steps(path).all(|(member, item)| {
            is_word(member) && item.is_none_or(|(key, value)| is_word(key) && is_word(value))
        })
    }
}

/// As kubectl takes it: `replicas.longhorn.io`.
impl fmt::Display for CustomKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.plural, self.group())
    }
}

impl CustomObject {
    pub(crate) fn field(&self, path: &str) -> Option<&str> {
        self.fields.get(path).map(Text::as_str)
    }
}

/// Each member's name and, for a list, the key and value that pick one of its items.
fn steps(path: &str) -> impl Iterator<Item = (&str, Option<(&str, &str)>)> {
    path.split('.').map(|step| {
        let picking = || {
            let (member, item) = step.strip_suffix(']')?.split_once('[')?;
            Some((member, Some(item.split_once('=')?)))
        };
        picking().unwrap_or((step, None))
    })
}

fn scalar(value: &Value) -> Option<Text> {
    match value {
        Value::String(text) if !text.is_empty() => Some(text.into()),
        Value::Number(number) if number.is_f64() => {
            let whole = number.as_f64().and_then(without_fraction);
            Some(whole.map_or(number.clone(), Into::into).to_string().into())
        }
        Value::Bool(_) | Value::Number(_) => Some(value.to_string().into()),
        _ => None,
    }
}

fn position(items: &[Value], (key, wanted): (&str, &str)) -> Option<usize> {
    let is_it = |item: &Value| scalar(&item[key]).is_some_and(|value| value == wanted);
    items.iter().position(is_it)
}

fn read(mut value: &Value, path: &str) -> Option<Text> {
    for (member, item) in steps(path) {
        value = value.get(member)?;
        if let Some(item) = item {
            value = value.get(position(value.as_array()?, item)?)?;
        }
    }
    scalar(value)
}

fn write(mut value: &mut Value, path: &str, text: &str) {
    for (member, item) in steps(path) {
        if !value.is_object() {
            *value = json!({});
        }
        value = &mut value[member];
        if let Some((key, wanted)) = item {
            let mut items = value.as_array().cloned().unwrap_or_default();
            let place = position(&items, (key, wanted)).unwrap_or_else(|| {
                items.push(json!({key: wanted}));
                items.len() - 1
            });
            *value = items.into();
            value = &mut value[place];
        }
    }
    *value = text.into();
}
