//! What is listed as protobuf reads the same as the server's own JSON, in every field.

use harness::plane::Plane;
use harness::process::Run;
use serde_json::{Map, Value, json};

use super::{answer, plugin};

/// The group and version, the kind, its plural, and its folder in etcd.
const KINDS: [(&str, &str, &str, &str); 10] = [
    ("v1", "Node", "nodes", "minions"),
    ("v1", "Pod", "pods", "pods/default"),
    ("v1", "Service", "services", "services/specs/default"),
    (
        "v1",
        "PersistentVolume",
        "persistentvolumes",
        "persistentvolumes",
    ),
    (
        "v1",
        "PersistentVolumeClaim",
        "persistentvolumeclaims",
        "persistentvolumeclaims/default",
    ),
    (
        "apps/v1",
        "Deployment",
        "deployments",
        "deployments/default",
    ),
    (
        "apps/v1",
        "ReplicaSet",
        "replicasets",
        "replicasets/default",
    ),
    (
        "apps/v1",
        "StatefulSet",
        "statefulsets",
        "statefulsets/default",
    ),
    ("batch/v1", "Job", "jobs", "jobs/default"),
    (
        "policy/v1",
        "PodDisruptionBudget",
        "poddisruptionbudgets",
        "poddisruptionbudgets/default",
    ),
];

/// Makes an object with every field of the server's OpenAPI schema.
struct Filler<'a> {
    schemas: &'a Value,
    /// Protobuf and JSON differ most in what they leave out.
    is_zero: bool,
    count: i64,
}

impl Filler<'_> {
    fn fill(&mut self, schema: &Value) -> Value {
        self.count += 1;
        let (count, schemas) = (self.count, self.schemas);
        let reference = schema["$ref"]
            .as_str()
            .or(schema["allOf"][0]["$ref"].as_str());
        let name = reference.and_then(|path| path.rsplit('/').next());
        let (full, zero) = match (name.and_then(|it| it.rsplit('.').next()), &schema["type"]) {
            (Some("Time"), _) => (
                json!(format!("2026-01-01T00:00:{:02}Z", count % 60)),
                json!(null),
            ),
            (Some("Quantity"), _) => (json!(format!("{count}m")), json!("0")),
            (Some("IntOrString"), _) if count % 2 == 0 => (json!(count), json!(0)),
            (Some("IntOrString"), _) => (json!(format!("{}%", count % 100)), json!(0)),
            (Some(_), _) => return self.fill(&schemas[name.unwrap()]),
            (_, of) if of == "string" => (json!(format!("é\"\n{count}")), json!("")),
            (_, of) if of == "integer" => {
                (json!(if count % 5 == 0 { -count } else { count }), json!(0))
            }
            (_, of) if of == "boolean" => (json!(true), json!(false)),
            (_, of) if of == "array" => {
                let item = self.fill(&schema["items"]);
                return json!([item, item]);
            }
            _ => return self.fill_object(schema).into(),
        };
        if self.is_zero { zero } else { full }
    }

    fn fill_object(&mut self, schema: &Value) -> Map<String, Value> {
        let named = schema["properties"].as_object().into_iter().flatten();
        let named = named.map(|(name, schema)| (name.as_str(), schema));
        // Before 1.31 a claim has a field that is now gone, so a pod with one is listed as JSON.
        let has_old_claims = self.schemas.get("io.k8s.api.core.v1.ClaimSource").is_some();
        let named = named.filter(|(name, _)| !has_old_claims || *name != "resourceClaims");
        let any = schema.get("additionalProperties").into_iter();
        let any = any.flat_map(|schema| [("drainsight.io/disposable", schema), ("b", schema)]);
        (named
            .chain(any)
            .map(|(name, schema)| (name.into(), self.fill(schema))))
        .collect()
    }
}

/// How many lists of a resource the server has sent, and their bytes.
fn lists_sent(metrics: &Value, plural: &str) -> [f64; 2] {
    ["count", "sum"].map(|measure| {
        let lines = metrics.as_str().unwrap().lines().filter(|line| {
            line.starts_with(&format!("apiserver_response_sizes_{measure}"))
                && line.contains(&format!("resource=\"{plural}\""))
                && line.contains("verb=\"LIST\"")
        });
        let value = |line: &str| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap();
        lines.map(value).sum()
    })
}

#[test]
fn protobuf_gives_the_facts_and_the_manifests_that_json_gives() {
    let plane = Plane::start_api_only();
    let root =
        |version: &str| format!("{}/{version}", if version == "v1" { "api" } else { "apis" });
    for (version, kind, _, folder) in KINDS {
        let document = plane.api().get(&format!("/openapi/v3/{}", root(version)));
        let schemas = &document["components"]["schemas"];
        let mut all = schemas.as_object().unwrap().iter();
        let (_, schema) = all
            .find(|(name, _)| name.ends_with(&format!(".v1.{kind}")))
            .unwrap();
        // Straight into etcd, since validation lets no object have every field.
        let store = |name: &str, mut object: Value| {
            (object["apiVersion"], object["kind"]) = (version.into(), kind.into());
            object["metadata"]["name"] = name.into();
            object["metadata"]["namespace"] = folder.split('/').skip(1).last().into();
            plane.put_in_etcd(&format!("/registry/{folder}/{name}"), &object);
        };
        for (name, is_zero) in [("full", false), ("zero", true)] {
            let mut object = Filler {
                schemas,
                is_zero,
                count: 0,
            }
            .fill(schema);
            store(name, object.clone());
            if kind == "Pod" {
                object["spec"]["nodeName"] = "full".into();
                // They are skipped, and validation keeps them out of a pod's spec.
                for volume in object["spec"]["volumes"].as_array_mut().unwrap() {
                    volume["ephemeral"]["volumeClaimTemplate"]["metadata"]["managedFields"].take();
                }
                store(&format!("bare-{name}"), json!({"spec": object["spec"]}));
            }
        }
    }
    let lists = KINDS.map(|(version, _, plural, _)| {
        plane
            .api()
            .get(&format!("/{}/{plural}", root(version)))
            .to_string()
    });
    plane.scratch.write("dump.json", lists.concat());

    let facts = |words: &str| {
        let snapshot: Value = serde_json::from_str(&plugin(&plane, words).succeed()).unwrap();
        let mut items = snapshot["items"].as_array().unwrap().clone();
        items.retain(|item| KINDS.iter().any(|(_, kind, ..)| item["kind"] == *kind));
        items
    };
    let before = plane.api().get("/metrics");
    let live = facts("snapshot");
    let after = plane.api().get("/metrics");
    let saved = facts("snapshot -f dump.json");
    assert!(live.len() == saved.len() && live.len() >= 2 * KINDS.len() + 2);
    for (live, saved) in live.iter().zip(&saved) {
        assert_eq!(live, saved);
    }
    for ((_, _, plural, _), json) in KINDS.iter().zip(&lists) {
        let [before, after] = [&before, &after].map(|metrics| lists_sent(metrics, plural));
        let is_protobuf = after[1] - before[1] < 0.8 * json.len() as f64;
        assert!(
            after[0] - before[0] == 1.0 && is_protobuf,
            "{plural}: {before:?} {after:?}"
        );
    }

    // The sets' statuses count pods that do not exist, which would make a dump of them look partial.
    let of_pods =
        ["nodes", "pods"].map(|plural| plane.api().get(&format!("/api/v1/{plural}")).to_string());
    plane.scratch.write("pods.json", of_pods.concat());
    let [live, saved] = ["backup full", "backup full -f pods.json"].map(|it| answer(&plane, it));
    assert_eq!(live["items"].as_array().unwrap().len(), 2);
    assert_eq!(live["items"][0], saved["items"][0]);
    // Releases differ in which empty fields they write, such as `creationTimestamp: null`.
    assert!(
        plane.minor_version() < 34 || live == saved,
        "{live}\n{saved}"
    );
}
