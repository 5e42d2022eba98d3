//! An object of any kind, kept as JSON. kube fails a whole page over one object that does not
//! decode, so decoding is left until after the watcher, where a failure costs that object alone.

use std::borrow::Cow;

use kube::Resource;
use kube::core::{ApiResource, DynamicResourceScope, ObjectMeta};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::event::Meta;

#[derive(Clone)]
pub(super) struct RawObject {
    pub(super) meta: Meta,
    pub(super) json: Box<RawValue>,
    /// Holds only the `resourceVersion`, which is all that the watcher reads.
    for_kube: ObjectMeta,
}

impl<'de> Deserialize<'de> for RawObject {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Default, Deserialize)]
        struct Envelope {
            metadata: Meta,
        }

        let json = Box::<RawValue>::deserialize(deserializer)?;
        let Envelope { metadata: meta } = serde_json::from_str(json.get()).unwrap_or_default();
        let for_kube = ObjectMeta {
            resource_version: Some(meta.resource_version.to_string()),
            ..ObjectMeta::default()
        };
        Ok(Self {
            meta,
            json,
            for_kube,
        })
    }
}

/// Without the JSON, which may hold secrets.
impl std::fmt::Debug for RawObject {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.meta.fmt(f)
    }
}

impl Resource for RawObject {
    type DynamicType = ApiResource;
    type Scope = DynamicResourceScope;

    fn kind(resource: &ApiResource) -> Cow<'_, str> {
        Cow::Borrowed(&resource.kind)
    }

    fn group(resource: &ApiResource) -> Cow<'_, str> {
        Cow::Borrowed(&resource.group)
    }

    fn version(resource: &ApiResource) -> Cow<'_, str> {
        Cow::Borrowed(&resource.version)
    }

    fn plural(resource: &ApiResource) -> Cow<'_, str> {
        Cow::Borrowed(&resource.plural)
    }

    fn meta(&self) -> &ObjectMeta {
        &self.for_kube
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.for_kube
    }
}

#[cfg(test)]
mod tests {
    use kube::core::{ObjectList, WatchEvent};

    use super::*;

    #[test]
    fn no_object_fails_its_page_or_its_event() {
        let deep = format!("{}{}", "[".repeat(500), "]".repeat(500));
        let odd = format!(r#"{{"metadata":{{"name":"odd","labels":7}},"spec":{deep}}}"#);
        let page = format!(r#"{{"metadata":{{}},"items":[{odd},{{"metadata":[1]}}]}}"#);
        let page: ObjectList<RawObject> = serde_json::from_str(&page).unwrap();
        let names = Vec::from_iter(page.items.iter().map(|item| item.meta.name.as_str()));
        assert_eq!(names, ["odd", ""]);

        let event = format!(r#"{{"type":"ADDED","object":{odd}}}"#);
        let event = serde_json::from_str::<WatchEvent<RawObject>>(&event).unwrap();
        assert!(matches!(event, WatchEvent::Added(object) if object.json.get() == odd));
    }
}
