//! Which of the rules' topics a pod's containers or a ConfigMap mention. Only the topics' names are
//! kept, and never the text, which may hold secrets.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, PoisonError, RwLock};

use memchr::memmem;
use serde::Deserialize;
use serde_json::Value;
use smol_str::format_smolstr;

use super::{Cluster, Key, Labels, List, Pod, PodFields, Selector, Text};

/// Telling whether a place is in a comment reads the whole text, so only so many are tried.
const MOST_PLACES: usize = 100;

/// It belongs to the process, as the annotations that are kept do.
static WANTED: RwLock<Vec<Topic>> = RwLock::new(Vec::new());

/// A text mentions it if it has one of the words.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Topic {
    pub(crate) name: Text,
    /// The pods that are looked into.
    pub(crate) selector: Selector,
    pub(crate) words: Vec<String>,
}

/// By `NAMESPACE/NAME`, the ConfigMaps of the input that mention some topic.
pub(crate) type ConfigMapMentions = BTreeMap<Text, List<Text>>;

/// The objects that are decoded from here on are searched for it.
pub(crate) fn keep(topic: &Topic) {
    let mut wanted = WANTED.write().unwrap_or_else(PoisonError::into_inner);
    if !wanted.contains(topic) {
        wanted.push(topic.clone());
    }
}

pub(crate) fn is_kept(labels: &Labels) -> bool {
    let wanted = WANTED.read().unwrap_or_else(PoisonError::into_inner);
    wanted.iter().any(|topic| topic.selector.matches(labels))
}

/// A snapshot lacks most of the text, and holds what was noted when it was taken.
pub(super) fn note(pod: &mut PodFields, json: &[u8]) {
    let labels = &pod.metadata.labels;
    if !is_kept(labels) {
        return;
    }
    let object: Value = serde_json::from_slice(json).unwrap_or_default();
    let (spec, status) = (&object["spec"], &mut pod.status);
    let containers = items(&spec["containers"]).chain(items(&spec["initContainers"]));
    let text = Vec::from_iter(containers.flat_map(lines_of)).join("\n");
    let found = topics_in(&text, |topic| topic.selector.matches(labels));
    status.mentions = merged(&status.mentions, found);
    let mounted = items(&spec["volumes"])
        .flat_map(|volume| items(&volume["projected"]["sources"]).chain([volume]))
        .filter_map(|source| source["configMap"]["name"].as_str());
    status.config_maps = merged(&status.config_maps, mounted.map(Text::from));
}

impl Cluster {
    pub(crate) fn note_config_map(&mut self, key: &Key, json: &[u8], is_deleted: bool) {
        let object: Value = serde_json::from_slice(json).unwrap_or_default();
        let files = object["data"].as_object().filter(|_| !is_deleted);
        let texts = files.into_iter().flatten().filter_map(|it| it.1.as_str());
        let found = merged(&[], texts.flat_map(|text| topics_in(text, |_| true)));
        let all = Arc::make_mut(&mut self.config_map_mentions);
        let key = format_smolstr!("{}/{}", key.namespace, key.name);
        if found.is_empty() {
            all.remove(&key);
        } else {
            all.insert(key, found);
        }
    }

    /// By its containers, and by those of its mounted ConfigMaps that are in the input.
    pub(crate) fn topics_mentioned_by<'s>(&'s self, pod: &'s Pod) -> Vec<&'s Text> {
        let mounted = pod.state.config_maps.iter().filter_map(|name| {
            let key = format_smolstr!("{}/{name}", pod.meta.namespace);
            self.config_map_mentions.get(&key)
        });
        let lists = mounted.chain([&pod.state.mentions]);
        lists.flat_map(|topics| topics.iter()).collect()
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn merged(known: &[Text], found: impl IntoIterator<Item = Text>) -> List<Text> {
    Vec::from_iter(BTreeSet::from_iter(known.iter().cloned().chain(found))).into()
}

/// Its name, its image, its command line, that of its postStart hook, and `NAME=value` for each
/// variable.
fn lines_of(container: &Value) -> impl Iterator<Item = String> {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let command = items(&container["command"]).chain(items(&container["args"]));
    let hook = items(&container["lifecycle"]["postStart"]["exec"]["command"]);
    let variable = move |it: &Value| format!("{}={}", text(&it["name"]), text(&it["value"]));
    let lines = [
        text(&container["name"]),
        text(&container["image"]),
        Vec::from_iter(command.map(text)).join(" "),
        Vec::from_iter(hook.map(text)).join(" "),
    ];
    (lines.into_iter()).chain(items(&container["env"]).map(variable))
}

fn topics_in(text: &str, applies: impl Fn(&Topic) -> bool) -> Vec<Text> {
    let text = text.to_ascii_lowercase();
    let has = |word: &String| {
        let word = word.to_ascii_lowercase();
        let mut places = memmem::find_iter(text.as_bytes(), &word).take(MOST_PLACES);
        places.any(|at| counts_at(&text, at))
    };
    let wanted = WANTED.read().unwrap_or_else(PoisonError::into_inner);
    let found = (wanted.iter()).filter(|topic| applies(topic) && topic.words.iter().any(has));
    found.map(|topic| topic.name.clone()).collect()
}

/// Whether a word starts there, outside a comment.
fn counts_at(text: &str, at: usize) -> bool {
    let before = &text[..at];
    let line = before.rsplit('\n').next().unwrap_or_default().trim_start();
    let is_in_block = before.rfind("/*") > before.rfind("*/") && text[at..].contains("*/");
    !is_in_block
        && !before.ends_with(|c: char| c.is_ascii_alphanumeric())
        && !line.starts_with('#')
        && !line.starts_with("//")
}
