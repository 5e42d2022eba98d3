//! Indexes that join labels to selectors without trying every pair.
//!
//! Both only narrow the search: the caller still tests each candidate.

use std::{borrow::Cow, hash::BuildHasher};

use foldhash::{HashMap, fast::FixedState};

use super::{Labels, Selector, Text};

#[derive(Clone, Debug, Default)]
struct Buckets(HashMap<u64, Vec<usize>>);

impl Buckets {
    fn slot(scope: &str, key: &str, value: &str) -> u64 {
        FixedState::default().hash_one((scope, key, value))
    }

    fn get(&self, scope: &str, key: &str, value: &str) -> &[usize] {
        if self.0.is_empty() {
            return &[];
        }
        self.0
            .get(&Self::slot(scope, key, value))
            .map_or(&[], Vec::as_slice)
    }

    fn bucket(&mut self, scope: &str, key: &str, value: &str) -> &mut Vec<usize> {
        self.0.entry(Self::slot(scope, key, value)).or_default()
    }

    fn add(&mut self, scope: &str, key: &str, value: &str, id: usize) {
        let bucket = self.bucket(scope, key, value);
        if bucket.last() != Some(&id) {
            bucket.push(id);
        }
    }

    /// The anchor with the fewest entries. An anchor is a label key and the values that a selector
    /// allows for it.
    fn rarest<'t>(
        &self,
        scope: &str,
        anchors: impl Iterator<Item = (&'t Text, &'t [Text])>,
    ) -> Option<(&'t Text, &'t [Text])> {
        anchors.min_by_key(|(key, values)| {
            values
                .iter()
                .map(|value| self.get(scope, key, value).len())
                .sum::<usize>()
        })
    }
}

/// Things that have labels, to be found by a selector.
#[derive(Clone, Debug, Default)]
pub(crate) struct ByLabels(Buckets);

impl ByLabels {
    pub(crate) fn add(&mut self, scope: &str, labels: &Labels, id: usize) {
        self.0.add(scope, "", "", id);
        for (key, value) in labels.iter() {
            self.0.add(scope, key, value, id);
        }
    }

    /// Files a thing under other labels. `None` is for one that was not there, or no longer is.
    pub(crate) fn replace(
        &mut self,
        scope: &str,
        old: Option<&Labels>,
        new: Option<&Labels>,
        id: usize,
    ) {
        for (labels, is_wanted) in [(old, false), (new, true)] {
            let Some(labels) = labels else { continue };
            let pairs = labels.iter().map(|(key, value)| (&**key, &**value));
            for (key, value) in pairs.chain([("", "")]) {
                let bucket = self.0.bucket(scope, key, value);
                match bucket.binary_search(&id) {
                    Ok(place) if !is_wanted => drop(bucket.remove(place)),
                    Err(place) if is_wanted => bucket.insert(place, id),
                    _ => {}
                }
            }
        }
    }

    /// Ascending, and a superset of the things that satisfy every anchor.
    pub(crate) fn candidates<'t>(
        &self,
        scope: &str,
        anchors: impl Iterator<Item = (&'t Text, &'t [Text])>,
    ) -> Cow<'_, [usize]> {
        match self.0.rarest(scope, anchors) {
            None => self.0.get(scope, "", "").into(),
            Some((key, [value])) => self.0.get(scope, key, value).into(),
            Some((key, values)) => {
                let buckets = values.iter().map(|value| self.0.get(scope, key, value));
                let mut ids = buckets.collect::<Vec<_>>().concat();
                ids.sort();
                ids.dedup();
                ids.into()
            }
        }
    }
}

/// Things that have a selector, to be found by labels.
#[derive(Clone, Debug, Default)]
pub(crate) struct BySelector(Buckets);

impl BySelector {
    pub(crate) fn add(&mut self, scope: &str, selector: &Selector, id: usize) {
        match self.0.rarest(scope, selector.anchors()) {
            None => self.0.add(scope, "", "", id),
            Some((key, values)) => values
                .iter()
                .for_each(|value| self.0.add(scope, key, value, id)),
        }
    }

    /// A superset of the things whose selector matches. One added once is given at most once.
    pub(crate) fn candidates(&self, scope: &str, labels: &Labels) -> impl Iterator<Item = usize> {
        let anchored = labels
            .iter()
            .flat_map(move |(key, value)| self.0.get(scope, key, value));
        self.0.get(scope, "", "").iter().chain(anchored).copied()
    }
}
