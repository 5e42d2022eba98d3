//! The custom resources that rules name. Nothing waits for them, and where they cannot be read
//! only the answers that hang on them say so.

use std::collections::{BTreeMap, BTreeSet};

use tracing::debug;

use crate::cluster::{Cluster, CustomKind, CustomObject, Key};
use crate::source::watch::Event;

/// By kind.
#[derive(Default)]
pub(crate) struct CustomWatches(BTreeMap<String, Watch>);

#[derive(Default)]
struct Watch {
    is_current: bool,
    /// What the list in progress has named so far.
    listed: Option<BTreeSet<Key>>,
}

impl CustomWatches {
    /// Returns whether a forecast may differ now.
    pub(crate) fn apply(
        &mut self,
        kind: &CustomKind,
        event: Event<Option<CustomObject>>,
        cluster: &mut Cluster,
    ) -> bool {
        let watch = self.0.entry(kind.to_string()).or_default();
        let objects = cluster.custom_mut(kind);
        let mut changed = false;
        match event {
            Event::Listing { .. } => watch.listed = Some(BTreeSet::new()),
            Event::Put(meta, Some(object)) => {
                if let Some(listed) = &mut watch.listed {
                    listed.insert(meta.key());
                }
                changed = objects.by_key.get(&object.key) != Some(&object);
                objects.by_key.insert(meta.key(), object);
            }
            Event::Put(meta, None) | Event::Deleted(meta, _) => {
                changed = objects.by_key.remove(&meta.key()).is_some();
            }
            Event::Listed(_) => {
                let listed = watch.listed.take().unwrap_or_default();
                objects.by_key.retain(|key, _| listed.contains(key));
            }
            Event::Current => watch.is_current = true,
            Event::Failed(fault) => {
                debug!("The list or watch of {kind} failed: {fault}");
                watch.is_current = false;
            }
        }
        let is_complete = watch.is_current && watch.listed.is_none();
        let was_complete = std::mem::replace(&mut objects.is_complete, is_complete);
        was_complete != is_complete || (is_complete && changed)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::source::watch::{Fault, Meta};

    #[test]
    fn only_a_named_field_of_a_watched_kind_is_news() {
        let kind = CustomKind {
            api_version: "example.com/v1".into(),
            kind: "Widget".into(),
            plural: "widgets".into(),
            fields: ["status.health".into()].into(),
        };
        let put = |health: &str, load: u32| {
            let json =
                json!({"metadata": {"name": "w"}, "status": {"health": health, "load": load}});
            let meta = Meta {
                name: "w".into(),
                ..Meta::default()
            };
            Event::Put(meta, kind.decode(json.to_string().as_bytes()))
        };
        let (mut watches, mut cluster) = (CustomWatches::default(), Cluster::default());
        for (step, (event, is_news, count)) in [
            (Event::Failed(Fault::NotServed), false, None),
            (Event::Listing { since: 0 }, false, None),
            (put("green", 1), false, None),
            (Event::Listed(1), false, None),
            (Event::Current, true, Some(1)),
            (put("green", 2), false, Some(1)),
            (put("red", 2), true, Some(1)),
            (Event::Failed(Fault::Expired), true, None),
            (Event::Listing { since: 1 }, false, None),
            (Event::Listed(2), false, None),
            (Event::Current, true, Some(0)),
        ]
        .into_iter()
        .enumerate()
        {
            assert_eq!(watches.apply(&kind, event, &mut cluster), is_news, "{step}");
            assert_eq!(cluster.custom(&kind).map(BTreeMap::len), count, "{step}");
        }
    }
}
