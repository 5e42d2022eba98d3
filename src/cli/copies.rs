//! Notices where several `-f` hold differing copies of an object, of which only one is used.

use std::collections::{BTreeSet, hash_map::Entry};
use std::hash::BuildHasher;
use std::sync::Mutex;

use foldhash::HashMap;

use crate::cluster::{Kind, Object, Template};
use crate::wording::some_of;

#[derive(Default)]
pub(super) struct Copies(Mutex<Seen>);

#[derive(Default)]
struct Seen {
    /// The first copy of each object, by the hash of its kind and name.
    first: HashMap<u64, (Object, Option<Template>)>,
    differing: BTreeSet<String>,
}

impl Copies {
    pub(super) fn notice(&self, object: &Object, json: &[u8]) {
        let (kind, meta) = (object.kind(), object.meta());
        // A Deployment's fact leaves out its template, which is what people edit.
        let whole = (kind == Kind::Deployment).then(|| serde_json::from_slice(json).ok());
        let maker = (whole.flatten()).and_then(|it| kind.maker().decode(&kind.as_maker(&it)).ok());
        let copy = (object.clone(), maker.and_then(|maker| maker.template()));
        let Ok(mut seen) = self.0.lock() else { return };
        // Input with admission policies is read twice, and has views only the second time.
        let template = copy.1.clone().or_else(|| object.template());
        let has_view = template.is_some_and(|template| template.policy_view.is_some());
        let identity = seen
            .first
            .hasher()
            .hash_one((kind, &meta.namespace, &meta.name, has_view));
        match seen.first.entry(identity) {
            Entry::Vacant(place) => _ = place.insert(copy),
            Entry::Occupied(first) if *first.get() == copy => {}
            Entry::Occupied(_) => _ = seen.differing.insert(format!("{kind} {meta}")),
        }
    }

    pub(super) fn warning(self) -> Option<String> {
        let differing = self.0.into_inner().ok()?.differing;
        (!differing.is_empty()).then(|| {
            format!(
                "-f holds differing copies of {}. The one with the higher resourceVersion is \
                 used, or else the later; to try a change, give it to --with",
                some_of(differing)
            )
        })
    }
}
