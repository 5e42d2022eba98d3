//! Facts grouped by a key, in an index that follows a snapshot's edits.

use std::{borrow::Borrow, hash::Hash, sync::Arc};

use foldhash::HashMap;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Edit {
    Add,
    Remove,
}

#[derive(Clone, Debug)]
pub(super) struct Groups<K, T>(HashMap<K, Vec<Arc<T>>>);

impl<K, T> Default for Groups<K, T> {
    fn default() -> Self {
        Self(HashMap::default())
    }
}

impl<K: Eq + Hash, T> Groups<K, T> {
    pub(super) fn get<Q: Eq + Hash + ?Sized>(&self, key: &Q) -> &[Arc<T>]
    where
        K: Borrow<Q>,
    {
        self.0.get(key).map_or(&[], Vec::as_slice)
    }

    pub(super) fn edit(&mut self, edit: Edit, key: K, fact: &Arc<T>) {
        // Most groups have one member.
        let group = self.0.entry(key).or_insert_with(|| Vec::with_capacity(1));
        match edit {
            Edit::Add => group.push(fact.clone()),
            Edit::Remove => group.retain(|other| !Arc::ptr_eq(other, fact)),
        }
    }
}
