//! Decodes a run of replicas with one reading of their spec, which is most of a pod's text.

use std::ops::Range;
use std::sync::Arc;

use memchr::memmem;

use super::text::object_len;
use crate::cluster::{DecodeError, Object, Pod, PodFields};

const NODE_KEY: &[u8] = br#""nodeName""#;
/// Admission gives each pod a volume for its token, under this name and a random suffix.
const TOKEN_VOLUME: &str = "kube-api-access-";

/// Gives what `Kind::Pod.decode` gives.
#[derive(Default)]
pub(super) struct PodDecoder {
    last: Option<KnownPod>,
    without_spec: Vec<u8>,
}

impl PodDecoder {
    /// A spec is looked for straight after the metadata, where kubectl and the API server put it.
    pub(super) fn decode(
        &mut self,
        json: &[u8],
        metadata_end: usize,
    ) -> Result<Object, DecodeError> {
        let (head, rest) = json.split_at(spec_start(json, metadata_end).unwrap_or(json.len()));
        if let Some(last) = &self.last
            && let Some((node, tail)) = last.strip_from(rest)
        {
            self.without_spec.clear();
            for part in [head, b"{}", tail] {
                self.without_spec.extend_from_slice(part);
            }
            // An error's place has to be one in the whole text.
            if let Ok(fields) = PodFields::decode(&self.without_spec) {
                return Ok(Object::Pod(last.replica(fields, node).into()));
            }
        }
        let fields = PodFields::decode(json)?;
        let pod = Arc::new(Pod::from(fields.clone()));
        self.last = object_len(rest).map(|len| KnownPod::new(&rest[..len], fields, pod.clone()));
        Ok(Object::Pod(pod))
    }
}

fn spec_start(json: &[u8], metadata_end: usize) -> Option<usize> {
    let mut rest = json.get(metadata_end..).filter(|_| metadata_end > 0)?;
    for word in [",", r#""spec""#, ":"] {
        rest = rest.trim_ascii_start().strip_prefix(word.as_bytes())?;
    }
    Some(json.len() - rest.trim_ascii_start().len())
}

/// A pod and the text of its spec, with the places where a replica's may differ.
struct KnownPod {
    fields: PodFields,
    pod: Arc<Pod>,
    text: Vec<u8>,
    /// In order.
    names: Vec<Range<usize>>,
    /// Which of them is the node's.
    node: Option<Range<usize>>,
}

impl KnownPod {
    /// A name is left open only if the spec as read accounts for every place where the text has it.
    fn new(text: &[u8], fields: PodFields, pod: Arc<Pod>) -> Self {
        let spec = &fields.spec;
        let name_at = |start: usize| start..start + name_len(&text[start..]);
        let node = match Vec::from_iter(memmem::find_iter(text, NODE_KEY))[..] {
            [key] if !spec.node_name.is_empty() => {
                let after = key + NODE_KEY.len();
                memchr::memchr(b'"', &text[after..]).map(|quote| name_at(after + quote + 1))
            }
            _ => None,
        };
        let node = node.filter(|node| text[node.clone()] == *spec.node_name.as_bytes());

        let volumes = spec.volumes.iter().filter(|volume| volume.is_name_only());
        let mounts = spec.all_containers().flat_map(|it| &it.volume_mounts);
        let unused = (volumes.map(|it| &it.name)).chain(mounts.map(|it| &it.name));
        let tokens = memmem::find_iter(text, TOKEN_VOLUME);
        let mut names = Vec::from_iter(tokens.map(|at| name_at(at + TOKEN_VOLUME.len())));
        if unused.filter(|name| name.starts_with(TOKEN_VOLUME)).count() != names.len() {
            names.clear();
        }
        names.extend(node.clone());
        names.sort_unstable_by_key(|name| name.start);
        Self {
            fields,
            pod,
            text: text.to_vec(),
            names,
            node,
        }
    }

    /// Completes the fields of a replica, which were read without its spec.
    fn replica(&self, mut fields: PodFields, node: Option<&str>) -> Pod {
        let node = node.map_or_else(|| self.pod.node.clone(), Into::into);
        if fields.reduces_like(&self.fields) && node.is_empty() == self.pod.node.is_empty() {
            return Pod {
                meta: fields.metadata,
                node,
                spec: self.pod.spec.clone(),
                state: self.pod.state.clone(),
            };
        }
        fields.spec = self.fields.spec.clone();
        fields.spec.node_name = node;
        fields.into()
    }

    /// If `json` opens with a replica's spec: its node, and what follows the spec.
    fn strip_from<'j>(&self, mut json: &'j [u8]) -> Option<(Option<&'j str>, &'j [u8])> {
        let (mut node, mut at) = (None, 0);
        for name in &self.names {
            json = json.strip_prefix(self.text.get(at..name.start)?)?;
            let theirs = json.split_off(..name_len(json))?;
            if self.node.as_ref() == Some(name) {
                node = str::from_utf8(theirs).ok();
            }
            at = name.end;
        }
        Some((node, json.strip_prefix(&self.text[at..])?))
    }
}

fn name_len(text: &[u8]) -> usize {
    let is_of_name = |byte: &&u8| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'.');
    text.iter().take_while(is_of_name).count()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::cluster::Kind;

    /// Each field is now and then one that a replica's could be mistaken for.
    fn spec(rng: &mut fastrand::Rng, odd: u8) -> Value {
        let token = format!("{TOKEN_VOLUME}{}", rng.alphanumeric());
        let node = rng.choice(["a", "b.c", "", "é", "a\"b", &token]).unwrap();
        let mut spec = json!({
            "containers": [{"name": "app", "volumeMounts": [{"name": token, "mountPath": "/t"}]}],
            "affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {}}},
            "nodeName": node,
            "volumes": [{"name": token, "projected": {}}],
        });
        match odd {
            0 => spec["volumes"][0]["emptyDir"] = json!({}),
            1 => spec["volumes"][0]["persistentVolumeClaim"] = json!({"claimName": token}),
            2 => spec["nodeSelector"] = json!({"nodeName": rng.choice(["a", "b.c"])}),
            3 => spec["nodeSelector"] = json!({"nodeName": spec["nodeName"].take()}),
            4 => spec["containers"][0]["name"] = token.into(),
            5 => spec["priority"] = rng.choice([json!(1), json!(2), json!("x")]).unwrap(),
            6 => spec = Value::Null,
            _ => {}
        }
        spec
    }

    #[test]
    fn a_pod_reads_the_same_whichever_pod_came_before() {
        let (mut rng, mut decoder) = (fastrand::Rng::with_seed(1), PodDecoder::default());
        let mut replicas = 0;
        for run in 0..300 {
            let odd = rng.u8(..10);
            for _ in 0..8 {
                let spec = spec(&mut rng, odd);
                let spec = [format!("{spec}"), format!("{spec:#}")][run % 2].clone();
                let phase = rng.choice([r#""Running""#, r#""Failed""#, "1"]).unwrap();
                let meta = rng.choice([
                    r#""uid": "1""#,
                    r#""uid": "2""#,
                    r#""generation": 2"#,
                    r#""deletionTimestamp": "2026-01-01T00:00:00Z""#,
                    r#""ownerReferences": [{"apiVersion": "apps/v1", "kind": "DaemonSet", "controller": true}]"#,
                ]);
                let head = format!(r#"{{"metadata": {{"name": "p", {}}}"#, meta.unwrap());
                let json = format!(r#"{head}, "spec": {spec}, "status": {{"phase": {phase}}}}}"#);
                let known = (decoder.last.as_ref()).and_then(|it| it.strip_from(spec.as_bytes()));
                replicas += usize::from(known.is_some());
                let told = |error: DecodeError| (error.line, error.column, error.to_string());
                assert_eq!(
                    decoder.decode(json.as_bytes(), head.len()).map_err(told),
                    Kind::Pod.decode(json.as_bytes()).map_err(told),
                    "{json}"
                );
            }
        }
        assert!(replicas > 200, "{replicas}");
    }
}
