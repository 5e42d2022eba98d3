//! Replicas' specs differ in their node, and in the name of their token's volume. A DaemonSet
//! names the node in each pod's affinity too.

use memchr::memmem;

use super::TOKEN_VOLUME;
use super::pattern::{Pattern, word_len};
use crate::cluster::PodSpec;

const NODE_KEY: &[u8] = br#""nodeName""#;

pub(super) struct KnownSpec {
    pattern: Pattern,
    /// Where the node's blank starts.
    node: Option<usize>,
    /// If so, it serves only for pods whose required node affinity is dropped, as a DaemonSet's is.
    pub(super) has_blank_affinity: bool,
}

impl KnownSpec {
    /// A name is left blank only if the spec as read accounts for every place where the text has it.
    pub(super) fn new(text: &[u8], spec: &PodSpec, reduced: &PodSpec) -> Self {
        let node = match Vec::from_iter(memmem::find_iter(text, NODE_KEY))[..] {
            [key] if !spec.node_name.is_empty() => {
                let after = key + NODE_KEY.len();
                memchr::memchr(b'"', &text[after..]).map(|quote| after + quote + 1)
            }
            _ => None,
        };
        let word = |start: usize| &text[start..start + word_len(&text[start..])];
        let node = node.filter(|&start| word(start) == spec.node_name.as_bytes());

        // No fact keeps these names.
        let volumes = spec.volumes.iter().filter(|volume| volume.is_name_only());
        let mounts = spec.all_containers().flat_map(|it| &it.volume_mounts);
        let unused = (volumes.map(|it| &it.name)).chain(mounts.map(|it| &it.name));
        let mut tokens = Vec::from_iter(memmem::find_iter(text, TOKEN_VOLUME));
        if unused.filter(|name| name.starts_with(TOKEN_VOLUME)).count() != tokens.len() {
            tokens.clear();
        }
        let suffixes = tokens.into_iter().map(|at| at + TOKEN_VOLUME.len());
        let is_unpinned = node.is_some() && reduced.required_nodes().is_none();
        let pins = (is_unpinned.then(|| pins(text, spec)).flatten()).unwrap_or_default();
        Self {
            has_blank_affinity: !pins.is_empty(),
            pattern: Pattern::new(text, suffixes.chain(node).chain(pins)),
            node,
        }
    }

    /// If `json` opens with a replica's spec: its length, and its node unless that is the same.
    pub(super) fn find_in<'j>(&self, json: &'j [u8]) -> Option<(usize, Option<&'j str>)> {
        let mut node = None;
        let len = self.pattern.len_in(json, |start, word| {
            if self.node == Some(start) {
                node = str::from_utf8(word).ok();
            }
        })?;
        Some((len, node))
    }
}

/// Where the text names the pod's node, if it does so only in `nodeName` and in its affinity.
fn pins(text: &[u8], spec: &PodSpec) -> Option<Vec<usize>> {
    let terms = &spec.required_nodes()?.node_selector_terms;
    let values = (terms.iter().flat_map(|term| &term.match_fields)).flat_map(|it| &it.values);
    let pins = values.filter(|value| **value == spec.node_name).count();
    let quoted = format!("\"{}\"", spec.node_name);
    let starts = Vec::from_iter(memmem::find_iter(text, &quoted).map(|at| at + 1));
    (starts.len() == pins + 1).then_some(starts)
}
