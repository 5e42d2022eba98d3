//! A cache for the results of pure functions.

use std::{cell::RefCell, hash::Hash};

use foldhash::HashMap;

/// Remembers what a pure function returned.
pub(super) struct Memo<K, V>(RefCell<HashMap<K, V>>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(RefCell::default())
    }
}

impl<K: Eq + Hash, V: Clone> Memo<K, V> {
    pub(super) fn get_or(&self, key: K, compute: impl FnOnce() -> V) -> V {
        if let Some(known) = self.0.borrow().get(&key) {
            return known.clone();
        }
        let value = compute();
        self.0.borrow_mut().insert(key, value.clone());
        value
    }

    pub(super) fn values_mut(&mut self) -> impl Iterator<Item = &mut V> {
        self.0.get_mut().values_mut()
    }

    /// Starts afresh if it holds more than `most` values.
    pub(super) fn bound(&self, most: usize) {
        if self.0.borrow().len() > most {
            self.0.take();
        }
    }
}
