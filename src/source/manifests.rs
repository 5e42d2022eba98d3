//! Objects as people write them: with a place in a file, and perhaps without a namespace or a name.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use serde_json::{Value, json};

use super::charts::{Charts, Template};
use super::files::name_of;
use super::location::Location;
use super::text::{Item, Sources};
use crate::cluster::{Key, Kind, Object, Text};

const SCALED_OBJECT: &str = "ScaledObject";

/// A file's path, and the templates that it names.
type File<'a> = (&'a Path, &'a Sources);

/// One manifest, whole.
#[derive(Clone)]
pub(crate) struct Written {
    pub(crate) kind: Text,
    pub(crate) api_version: Text,
    /// `None` for a kind that is not read.
    pub(crate) object: Option<Object>,
    pub(crate) json: Value,
    pub(crate) location: Location,
}

/// What files show beside the facts.
#[derive(Clone, Default)]
pub(crate) struct Manifests {
    /// For the objects that name none.
    namespace: Option<Text>,
    /// By kind and name, for the objects that no controller made.
    locations: BTreeMap<(Text, Key), Location>,
    /// By kind and name, each custom resource that describes pods, and how many if it says.
    pub(crate) custom_workloads: BTreeMap<(Text, Key), Option<i32>>,
    /// The autoscalers that KEDA will make.
    pub(crate) autoscalers: Vec<Object>,
    /// Every manifest in order, if they are wanted.
    written: Option<Vec<Written>>,
    has_unnamed_namespace: bool,
    charts: Charts,
}

/// What to decode for one item.
pub(super) enum Reading {
    AsWritten,
    Nothing,
    /// The whole JSON, and where its metadata is.
    Completed(Vec<u8>, Range<usize>),
}

impl Manifests {
    pub(crate) fn new(namespace: Option<&str>) -> Self {
        Self {
            namespace: namespace.map(Text::from),
            ..Self::default()
        }
    }

    pub(crate) fn keeping_all(namespace: Option<&str>) -> Self {
        Self {
            written: Some(Vec::new()),
            ..Self::new(namespace)
        }
    }

    pub(super) fn keeps_all(&self) -> bool {
        self.written.is_some()
    }

    /// That of the objects which name none.
    pub(crate) fn namespace(&self) -> &str {
        self.namespace.as_deref().unwrap_or("default")
    }

    pub(crate) fn written(&self) -> &[Written] {
        self.written.as_deref().unwrap_or_default()
    }

    /// Those of `later` take the place of these.
    pub(crate) fn include(&mut self, later: &Self) {
        self.locations.extend(later.locations.clone());
        self.custom_workloads.extend(later.custom_workloads.clone());
    }

    pub(crate) fn location(&self, kind: &str, key: &Key) -> Option<&Location> {
        self.locations.get(&(kind.into(), key.clone()))
    }

    /// Whether some objects were put in `default` only because nobody gave their namespace.
    pub(crate) fn has_guessed_namespace(&self) -> bool {
        self.has_unnamed_namespace && self.namespace.is_none()
    }

    pub(super) fn template(&mut self, source: Text) -> Template {
        self.charts.template(source)
    }

    fn locate(&mut self, (path, sources): File, item: &Item<'_>) -> Location {
        let line = item.place.line;
        Location {
            file: name_of(path).into(),
            line,
            template: sources.at(line).map(|it| Arc::new(self.template(it))),
        }
    }

    pub(super) fn read(&mut self, file: File, kind: Option<Kind>, item: &Item<'_>) -> Reading {
        let known_autoscalers = self.autoscalers.len();
        let reading = self.complete(file, kind, item);
        let json = match &reading {
            Reading::AsWritten => item.json,
            Reading::Completed(json, _) => json,
            Reading::Nothing => return reading,
        };
        if let Some(name) = (item.type_name.kind.as_ref()).filter(|_| self.written.is_some()) {
            let mut manifest = Written {
                kind: name.clone(),
                api_version: item.type_name.api_version.clone().unwrap_or_default(),
                object: kind.and_then(|kind| kind.decode(json).ok()),
                json: serde_json::from_str(&String::from_utf8_lossy(json)).unwrap_or_default(),
                location: self.locate(file, item),
            };
            if let [made @ Object::HorizontalPodAutoscaler(fact)] =
                &self.autoscalers[known_autoscalers..]
            {
                manifest.api_version = made.kind().api_version().into();
                (manifest.object, manifest.json) = (Some(made.clone()), json!(fact));
            }
            self.written.get_or_insert_default().push(manifest);
        }
        reading
    }

    fn complete(&mut self, file: File, kind: Option<Kind>, item: &Item<'_>) -> Reading {
        let written = &item.json[item.metadata.clone()];
        let Ok(mut meta @ Value::Object(_)) = serde_json::from_slice(written) else {
            return Reading::AsWritten;
        };
        if kind.is_some_and(|kind| !kind.is_namespaced()) || meta["ownerReferences"][0].is_object()
        {
            return Reading::AsWritten;
        }
        if is_helm_test(&meta) {
            return Reading::Nothing;
        }
        let text = |field: &str| meta[field].as_str().filter(|it| !it.is_empty());
        let (name, namespace) = (text("name"), text("namespace"));
        let (is_whole, is_stored) = (name.and(namespace).is_some(), text("uid").is_some());
        let Some(name) = name.or(text("generateName").map(|it| it.trim_end_matches('-'))) else {
            return Reading::AsWritten;
        };
        let key = Key {
            namespace: (namespace.or(self.namespace.as_deref()))
                .unwrap_or("default")
                .into(),
            name: name.into(),
        };
        if item.type_name.kind.as_deref() == Some(SCALED_OBJECT) {
            let location = self.locate(file, item);
            self.locations
                .insert((SCALED_OBJECT.into(), key.clone()), location);
        }
        let kind_name = match kind {
            Some(kind) => Text::new_static(kind.name()),
            None if !is_stored && self.note_custom(&key, item) => {
                item.type_name.kind.clone().unwrap_or_default()
            }
            None => return Reading::AsWritten,
        };
        self.has_unnamed_namespace |= namespace.is_none();
        let location = self.locate(file, item);
        self.locations.insert((kind_name, key.clone()), location);
        if is_whole {
            return Reading::AsWritten;
        }

        meta["name"] = key.name.as_str().into();
        meta["namespace"] = key.namespace.as_str().into();
        let mut json = item.json[..item.metadata.start].to_vec();
        json.extend(meta.to_string().bytes());
        let metadata = item.metadata.start..json.len();
        // What follows stays on its line, for the sake of error messages.
        json.extend(written.iter().filter(|&&byte| byte == b'\n'));
        json.extend(&item.json[item.metadata.end..]);
        Reading::Completed(json, metadata)
    }

    /// Returns whether it describes pods.
    fn note_custom(&mut self, key: &Key, item: &Item<'_>) -> bool {
        let Some(kind) = &item.type_name.kind else {
            return false;
        };
        let object: Value = serde_json::from_slice(item.json).unwrap_or_default();
        let spec = &object["spec"];
        if kind == SCALED_OBJECT {
            self.autoscalers.extend(keda_autoscaler(key, spec));
        }
        let replicas = spec["replicas"].as_i64().or(spec["instances"].as_i64());
        let describes_pods = replicas.is_some()
            || spec["nodeSets"].is_array()
            || spec["template"]["spec"]["containers"].is_array();
        if describes_pods {
            let replicas = replicas.and_then(|count| count.try_into().ok());
            self.custom_workloads
                .insert((kind.clone(), key.clone()), replicas);
        }
        describes_pods
    }
}

/// `helm template` prints these, but only `helm test` runs them.
fn is_helm_test(meta: &Value) -> bool {
    let hooks = meta["annotations"]["helm.sh/hook"].as_str();
    hooks.is_some_and(|hooks| hooks.split(',').all(|hook| hook.trim().starts_with("test")))
}

fn keda_autoscaler(key: &Key, spec: &Value) -> Option<Object> {
    let target = &spec["scaleTargetRef"];
    let autoscaler = json!({
        "metadata": {
            "namespace": key.namespace,
            "name": format!("keda-hpa-{}", key.name),
            "ownerReferences": [{"kind": SCALED_OBJECT, "name": key.name, "controller": true}],
        },
        "spec": {
            "scaleTargetRef": {
                "apiVersion": target["apiVersion"],
                "kind": target["kind"].as_str().unwrap_or("Deployment"),
                "name": target["name"],
            },
            "minReplicas": spec["minReplicaCount"].as_i64().unwrap_or(1).max(1),
            "maxReplicas": spec["maxReplicaCount"].as_i64().unwrap_or(100),
        },
    });
    let json = autoscaler.to_string();
    Kind::HorizontalPodAutoscaler.decode(json.as_bytes()).ok()
}
