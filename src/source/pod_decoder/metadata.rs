//! Replicas mostly have the same labels and owner, word for word.

use std::ops::Range;

use crate::cluster::Meta;
use crate::source::text::members;

/// In the order in which both kubectl and the API server write them. The second is looked for only
/// after the first: a pod with no labels has no replicas.
const KEYS: [&[u8]; 2] = [b"labels", b"ownerReferences"];

/// The text of each key's value, or none.
pub(super) struct KnownMetadata([Vec<u8>; 2]);

/// Where a pod has the known value of each key.
pub(super) struct Same([Option<Range<usize>>; 2]);

impl KnownMetadata {
    pub(super) fn new(metadata: &[u8]) -> Self {
        Self(places(metadata).map(|place| metadata[place.unwrap_or_default()].to_vec()))
    }

    pub(super) fn find_in(&self, json: &[u8], metadata: Range<usize>) -> Same {
        let mut found = places(&json[metadata.clone()]);
        for (place, known) in found.iter_mut().zip(&self.0) {
            *place = (place.take())
                .map(|place| metadata.start + place.start..metadata.start + place.end)
                .filter(|place| !known.is_empty() && json[place.clone()] == **known);
        }
        Same(found)
    }
}

impl Same {
    /// In order.
    pub(super) fn places(&self) -> impl Iterator<Item = Range<usize>> {
        self.0.iter().flatten().cloned()
    }

    pub(super) fn fill_in(&self, meta: &mut Meta, known: &Meta) {
        let [labels, owners] = &self.0;
        if labels.is_some() {
            meta.labels = known.labels.clone();
        }
        if owners.is_some() {
            meta.owner_references = known.owner_references.clone();
        }
    }
}

fn places(metadata: &[u8]) -> [Option<Range<usize>>; 2] {
    let mut members = members(metadata);
    KEYS.map(|wanted| Some(members.find(|(key, _)| *key == wanted)?.1))
}
