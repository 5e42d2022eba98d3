//! Custom resources, of which only the fields that rules name are kept.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::Deserialize;
use serde_json::{Value, json};

use super::{Key, Kind, List, Text, Uid, kind::group_of, without_fraction};

/// A kind to read, and what to keep of it.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct CustomKind {
    pub(crate) api_version: Text,
    pub(crate) kind: Text,
    pub(crate) plural: Text,
    /// Paths such as `spec.nodeID` or `status.conditions[type=Ready].status`. One such as
    /// `spec.rules[].action` is kept for each item of the list, in order.
    #[serde(skip)]
    pub(crate) fields: BTreeSet<Text>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct CustomObject {
    pub(crate) key: Key,
    pub(crate) uid: Uid,
    pub(crate) fields: CustomFields,
    /// The items of each list that is kept in order, by its path.
    lists: BTreeMap<Text, Vec<CustomFields>>,
}

/// By path, as text. A path that leads through a list may have several values. One that is absent,
/// empty or an object is left out.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct CustomFields(BTreeMap<Text, List<Text>>);

const EACH_ITEM: &str = "[].";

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
        let (mut fields, mut lists) = (CustomFields::default(), BTreeMap::new());
        for path in &self.fields {
            let Some((list, path)) = path.split_once(EACH_ITEM) else {
                fields.keep(&object, path);
                continue;
            };
            let Some(items) = (list.split('.').fold(&object, |it, name| &it[name])).as_array()
            else {
                continue;
            };
            let blank = || vec![CustomFields::default(); items.len()];
            let kept = lists.entry(Text::from(list)).or_insert_with(blank);
            for (kept, item) in kept.iter_mut().zip(items) {
                kept.keep(item, path);
            }
        }
        Some(CustomObject {
            key: Key {
                namespace: scalar(&object["metadata"]["namespace"]).unwrap_or_default(),
                name: scalar(&object["metadata"]["name"])?,
            },
            uid: Uid::from(object["metadata"]["uid"].as_str().unwrap_or_default()),
            fields,
            lists,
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
        for (path, items) in &object.lists {
            let list = path.split('.').fold(&mut value, member_mut);
            *list = items.iter().map(|it| it.written_to(json!({}))).collect();
        }
        object.fields.written_to(value)
    }

    /// The path that keeps a field of each item of a list.
    pub(crate) fn path_in_items(list: &str, path: &str) -> Text {
        [list, EACH_ITEM, path].concat().into()
    }

    pub(crate) fn is_valid_path(path: &str) -> bool {
        let is_word = |word: &str| !word.is_empty() && !word.contains(['[', ']', '=', ' ']);
        let (list, path) = path.split_once(EACH_ITEM).unwrap_or(("spec", path));
        list.split('.').all(is_word)
            && steps(path).all(|(member, item)| {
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
    pub(crate) fn items(&self, list: &str) -> &[CustomFields] {
        self.lists.get(list).map_or(&[], Vec::as_slice)
    }
}

impl CustomFields {
    fn keep(&mut self, object: &Value, path: &str) {
        let values = read(object, path);
        if !values.is_empty() {
            self.0.insert(path.into(), values.into());
        }
    }

    fn written_to(&self, mut value: Value) -> Value {
        for (path, texts) in &self.0 {
            write(&mut value, path, texts);
        }
        value
    }

    pub(crate) fn field(&self, path: &str) -> Option<&str> {
        self.values(path).first().map(Text::as_str)
    }

    pub(crate) fn values(&self, path: &str) -> &[Text] {
        self.0.get(path).map_or(&[], |values| values)
    }
}

/// A member's name and, for a list, the key and value that pick among its items.
type Step<'p> = (&'p str, Option<(&'p str, &'p str)>);

fn steps(path: &str) -> impl Iterator<Item = Step<'_>> {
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

/// A list's items, or else the value itself.
fn items(value: &Value) -> &[Value] {
    value
        .as_array()
        .map_or(std::slice::from_ref(value), Vec::as_slice)
}

/// The key and the value may each be several, as in `event|events=PodEvicted|*`.
fn is_picked(item: &Value, (keys, wanted): (&str, &str)) -> bool {
    let values = keys.split('|').flat_map(|key| items(&item[key]));
    (values.filter_map(scalar)).any(|value| wanted.split('|').any(|each| each == value))
}

fn read(object: &Value, path: &str) -> Vec<Text> {
    let mut values = vec![object];
    for (member, picking) in steps(path) {
        let members = values
            .into_iter()
            .flat_map(|value| match value.as_object() {
                Some(all) if member == "*" => Vec::from_iter(all.values()),
                _ => vec![&value[member]],
            });
        let members = members.flat_map(items);
        let is_wanted = |item: &&Value| picking.is_none_or(|picking| is_picked(item, picking));
        values = members.filter(is_wanted).collect();
    }
    let distinct = BTreeSet::from_iter(values.into_iter().filter_map(scalar));
    distinct.into_iter().collect()
}

/// Writes the values that the path does not yield yet, since another path may share them.
fn write(object: &mut Value, path: &str, texts: &[Text]) {
    let (mut missing, written) = (texts.to_vec(), read(object, path));
    missing.retain(|text| !written.contains(text));
    if !missing.is_empty() {
        write_steps(object, &Vec::from_iter(steps(path)), &missing);
    }
}

fn member_mut<'v>(value: &'v mut Value, name: &str) -> &'v mut Value {
    if !value.is_object() {
        *value = json!({});
    }
    &mut value[name]
}

fn write_steps(value: &mut Value, steps: &[Step], texts: &[Text]) {
    let Some((&(member, picking), rest)) = steps.split_first() else {
        let known = items(value).iter().filter_map(scalar);
        let all = BTreeSet::from_iter(known.chain(texts.iter().cloned()));
        *value = match &Vec::from_iter(all)[..] {
            [only] => json!(only),
            several => json!(several),
        };
        return;
    };
    let value = member_mut(value, member);
    if picking.is_none() && (rest.is_empty() || !value.is_array()) {
        return write_steps(value, rest, texts);
    }
    let mut list = items(value).to_vec();
    list.retain(Value::is_object);
    let is_it = |item: &Value| picking.is_some_and(|picking| is_picked(item, picking));
    let place = list.iter().position(is_it).unwrap_or_else(|| {
        let first = |several: &str| several.split('|').next().unwrap_or_default().to_owned();
        list.push(picking.map_or(
            json!({}),
            |(key, wanted)| json!({first(key): first(wanted)}),
        ));
        list.len() - 1
    });
    write_steps(&mut list[place], rest, texts);
    *value = list.into();
}
