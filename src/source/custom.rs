//! The custom resources that rules name, as they turn up in saved objects.

use std::collections::{BTreeMap, BTreeSet};

use super::decode::resource_version;
use super::snapshot::Head;
use super::text::{Item, ListHead, TypeName};
use crate::cluster::{Cluster, CustomKind, Key};

/// Kinds are numbered by their place in `kinds`.
#[derive(Default)]
pub(super) struct CustomReader {
    kinds: Vec<CustomKind>,
    versions: BTreeMap<(usize, Key), u64>,
    in_this_file: BTreeSet<usize>,
    seen: BTreeSet<usize>,
    /// Those whose latest list says that a page follows.
    continued: BTreeSet<usize>,
    damaged: BTreeSet<usize>,
}

impl CustomReader {
    pub(super) fn new(kinds: &[CustomKind]) -> Self {
        Self {
            kinds: kinds.to_vec(),
            ..Self::default()
        }
    }

    fn note(&mut self, TypeName { api_version, kind }: &TypeName) -> Option<usize> {
        let (api_version, kind) = (api_version.as_ref()?, kind.as_ref()?);
        let place = (self.kinds.iter()).position(|each| each.is(api_version, kind))?;
        self.in_this_file.insert(place);
        Some(place)
    }

    pub(super) fn item(&mut self, item: &Item<'_>, cluster: &mut Cluster) {
        let Some(place) = self.note(item.type_name) else {
            return;
        };
        let Some(object) = self.kinds[place].decode(item.json) else {
            self.damaged.insert(place);
            return;
        };
        let version = resource_version(&item.json[item.metadata.clone()]).unwrap_or(0);
        let newest = (self.versions.entry((place, object.key.clone()))).or_default();
        if version >= *newest {
            *newest = version;
            let objects = cluster.custom_mut(&self.kinds[place]);
            match item.is_deleted {
                true => objects.by_key.remove(&object.key),
                false => objects.by_key.insert(object.key.clone(), object),
            };
        }
    }

    pub(super) fn list(&mut self, head: ListHead<'_>) {
        let items = head.type_name().of_items();
        if let Some(place) = items.and_then(|items| self.note(&items)) {
            match head.continues() {
                Some(_) => self.continued.insert(place),
                None => self.continued.remove(&place),
            };
        }
    }

    pub(super) fn end_file(&mut self, is_whole: bool) {
        match is_whole {
            true => self.seen.append(&mut self.in_this_file),
            false => self.damaged.append(&mut self.in_this_file),
        }
    }

    pub(super) fn conclude(&self, snapshot: Option<&Head>, cluster: &mut Cluster) {
        for (place, kind) in self.kinds.iter().enumerate() {
            // A field that a snapshot left out must not pass for one that is unset.
            let is_here = match snapshot.and_then(|head| head.fields_kept(kind)) {
                Some(kept) => kind.fields.is_subset(kept),
                None if snapshot.is_some() && kind.as_known().is_some() => false,
                None => self.seen.contains(&place),
            };
            cluster.custom_mut(kind).is_complete =
                is_here && !self.damaged.contains(&place) && !self.continued.contains(&place);
        }
    }
}
