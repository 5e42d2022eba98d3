//! Decodes a run of replicas without reading again what they have in common, which is most of a
//! pod's text. A part that is known is replaced by `null`, and filled in after the rest is parsed.

mod metadata;
mod pattern;
mod spec;
mod status;

use std::ops::Range;
use std::sync::Arc;

use super::text::object_len;
use crate::cluster::{
    DecodeError, Milestone, Object, Pod, PodFields, TOKEN_VOLUME, Time, mentions,
};
use metadata::KnownMetadata;
use spec::KnownSpec;
use status::KnownStatus;

/// Gives what `Kind::Pod.decode` gives.
#[derive(Default)]
pub(super) struct PodDecoder {
    /// The last pod that was read in full.
    first: Option<FirstReplica>,
    status: Option<KnownStatus>,
    /// Whether that has been tried since `first` was read.
    has_learnt_status: bool,
    rest: Vec<u8>,
    milestones: Vec<(Milestone, Time)>,
}

struct FirstReplica {
    fields: PodFields,
    pod: Arc<Pod>,
    metadata: KnownMetadata,
    spec: KnownSpec,
}

impl PodDecoder {
    /// The spec and the status are looked for after the metadata, as kubectl and the API server
    /// write them.
    pub(super) fn decode(
        &mut self,
        json: &[u8],
        metadata: Range<usize>,
    ) -> Result<Object, DecodeError> {
        let spec = value_after(json, metadata.end, r#""spec""#).filter(|_| !metadata.is_empty());
        // A replica that does not decode is read in full, so that the error has its true place.
        if let Some(pod) = spec.and_then(|spec| self.replica(json, metadata.clone(), spec)) {
            return Ok(Object::Pod(pod.into()));
        }
        self.has_learnt_status = false;
        let fields = PodFields::decode(json)?;
        let pod = Arc::new(Pod::from(fields.clone()));
        self.first = (spec.and_then(|spec| object_at(json, spec))).map(|spec| FirstReplica {
            metadata: KnownMetadata::new(&json[metadata]),
            spec: KnownSpec::new(spec, &fields.spec, &pod.spec),
            fields,
            pod: pod.clone(),
        });
        Ok(Object::Pod(pod))
    }

    fn replica(&mut self, json: &[u8], metadata: Range<usize>, spec_start: usize) -> Option<Pod> {
        let first = self.first.as_ref()?;
        let (spec_len, node) = first.spec.find_in(&json[spec_start..])?;
        let spec = spec_start..spec_start + spec_len;
        let status_start = value_after(json, spec.end, r#""status""#);
        let status = (self.status.as_ref().zip(status_start)).and_then(|(known, start)| {
            Some(start..start + known.len_in(&json[start..], &mut self.milestones)?)
        });
        let same = first.metadata.find_in(json, metadata);

        let known = same.places().chain([spec]).chain(status.clone());
        write_without(&mut self.rest, json, known);
        let mut fields = PodFields::decode(&self.rest).ok()?;
        same.fill_in(&mut fields.metadata, &first.fields.metadata);
        if mentions::is_kept(&fields.metadata.labels) {
            return None;
        }
        if let Some(known) = self.status.as_ref().filter(|_| status.is_some()) {
            fields.status = known.status.clone();
            fields.note_time_to_ready(&self.milestones);
        } else if fields.status == first.fields.status && !self.has_learnt_status {
            // Learning costs a second parse, so it is for a status that replicas seem to share.
            self.has_learnt_status = true;
            self.status = status_start
                .and_then(|start| KnownStatus::new(object_at(json, start)?, &fields.status));
        }
        let pod = first.complete(fields, node);
        (!first.spec.has_blank_affinity || pod.spec.required_nodes().is_none()).then_some(pod)
    }
}

impl FirstReplica {
    /// Completes the fields of another replica, which were read without its spec.
    fn complete(&self, mut fields: PodFields, node: Option<&str>) -> Pod {
        let node = node.map_or_else(|| self.pod.node.clone(), Into::into);
        if fields.reduces_like(&self.fields) && node.is_empty() == self.pod.node.is_empty() {
            return Pod {
                state: self.pod.state_with(fields.known_time_to_ready()),
                meta: fields.metadata,
                policy_view: fields.policy_view,
                node,
                spec: self.pod.spec.clone(),
            };
        }
        fields.spec = self.fields.spec.clone();
        fields.spec.node_name = node;
        fields.into()
    }
}

/// Where the value of the member after `end` starts, if it has that key.
fn value_after(json: &[u8], end: usize, key: &str) -> Option<usize> {
    let mut rest = json.get(end..)?;
    for word in [",", key, ":"] {
        rest = rest.trim_ascii_start().strip_prefix(word.as_bytes())?;
    }
    Some(json.len() - rest.trim_ascii_start().len())
}

fn object_at(json: &[u8], start: usize) -> Option<&[u8]> {
    object_len(&json[start..]).map(|len| &json[start..start + len])
}

/// `values` are in order.
fn write_without(out: &mut Vec<u8>, json: &[u8], values: impl Iterator<Item = Range<usize>>) {
    out.clear();
    let mut at = 0;
    for value in values {
        out.extend_from_slice(&json[at..value.start]);
        out.extend_from_slice(b"null");
        at = value.end;
    }
    out.extend_from_slice(&json[at..]);
}

#[cfg(test)]
mod tests;
