//! Decodes objects on every core, and hands them on in the order in which they were read.

use std::collections::VecDeque;
use std::hash::BuildHasher;
use std::ops::Range;
use std::sync::atomic::Ordering;
use std::sync::{Mutex, mpsc};
use std::thread;

use foldhash::HashMap;

use super::identity::Marks;
use super::pod_decoder::PodDecoder;
use super::text::{Item, Place, SNAKE_CASE, TextError, members};
use super::{Loaded, Request, policy_view, version};
use crate::cluster::{DecodeError, Key, Kind, NamedFields, Object, Text};
use crate::parallel;

const BATCH_BYTES: usize = 192 << 10;
/// Objects this large are decoded one at a time, so that they do not add up in memory.
const LARGE_BYTES: usize = 2 << 20;
/// One thread finds the objects, and cannot feed more than this.
const MAX_WORKERS: usize = 8;
/// Enough to keep the workers busy while the reading thread waits for a core.
const BATCHES_PER_WORKER: usize = 8;

/// The first object of a kind that could not be decoded.
pub(super) struct Failure {
    /// `None` for a kind that is not read.
    pub(super) kind: Option<Kind>,
    pub(super) error: TextError,
    /// Well-formed text of an optional kind, which does not spoil its file.
    pub(super) is_tolerable: bool,
}

/// Runs `read` with decoders behind it, which fill `loaded` and keep the fields that its policies need.
pub(super) fn with_decoders<R>(
    request: &Request<'_>,
    loaded: &mut Loaded,
    read: impl FnOnce(&mut Decoders<'_>) -> R,
) -> R {
    let cores = parallel::cores();
    let workers = cores.min(MAX_WORKERS);
    let (jobs, queue) = mpsc::channel::<Job>();
    let queue = Mutex::new(queue);
    let fields = loaded.policy_needs.fields.clone();
    thread::scope(|scope| {
        for _ in 0..workers {
            scope.spawn(|| {
                let mut pods = PodDecoder::default();
                while let Some((batch, reply)) =
                    queue.lock().ok().and_then(|queue| queue.recv().ok())
                {
                    let decode =
                        |entry: &Entry| entry.decode(&batch.bytes, &mut pods, request, &fields);
                    let results = Vec::from_iter(batch.entries.iter().filter_map(decode));
                    let objects_read = request.objects_read;
                    objects_read.fetch_add(results.len(), Ordering::Relaxed);
                    // Nobody waits for it if reading has failed.
                    let _ = reply.send((batch, results));
                }
            });
        }
        read(&mut Decoders {
            jobs,
            batch: Batch::default(),
            in_flight: VecDeque::new(),
            max_in_flight: workers * BATCHES_PER_WORKER,
            versions: HashMap::default(),
            failures: Vec::new(),
            marks: Marks::default(),
            loaded,
        })
    })
}

type Job = (Batch, mpsc::SyncSender<Done>);
type Done = (Batch, Vec<Result<Decoded, Failure>>);

struct Decoded {
    object: Object,
    resource_version: u64,
    retained: Option<Vec<u8>>,
    shown: version::Shown,
    is_deleted: bool,
}

pub(super) struct Decoders<'a> {
    jobs: mpsc::Sender<Job>,
    batch: Batch,
    in_flight: VecDeque<mpsc::Receiver<Done>>,
    max_in_flight: usize,
    /// The resource version of each object kept, by the hash of its kind and name.
    versions: HashMap<u64, u64>,
    failures: Vec<Failure>,
    pub(super) marks: Marks,
    pub(super) loaded: &'a mut Loaded,
}

impl Decoders<'_> {
    /// Without a kind, the item is only checked for its syntax.
    pub(super) fn push(&mut self, kind: Option<Kind>, item: &Item<'_>) {
        let Batch { bytes, entries } = &mut self.batch;
        let json = bytes.len()..bytes.len() + item.json.len();
        bytes.extend_from_slice(item.json);
        entries.push(Entry {
            kind,
            other_version: (item.type_name.api_version.as_ref())
                .filter(|it| {
                    kind.is_some_and(|kind| kind.differs_by_version() && *it != kind.api_version())
                })
                .cloned(),
            json,
            metadata: item.metadata.clone(),
            place: item.place,
            is_deleted: item.is_deleted,
        });
        if bytes.len() >= LARGE_BYTES {
            self.wait();
        } else if bytes.len() >= BATCH_BYTES {
            self.submit();
        }
    }

    /// Waits for everything that was pushed.
    pub(super) fn settle(&mut self) -> Vec<Failure> {
        self.wait();
        std::mem::take(&mut self.failures)
    }

    fn wait(&mut self) {
        self.submit();
        while self.collect_oldest().is_some() {}
    }

    fn submit(&mut self) {
        let (reply, done) = mpsc::sync_channel(1);
        let job = (std::mem::take(&mut self.batch), reply);
        self.jobs.send(job).expect("the queue outlives the reading");
        self.in_flight.push_back(done);
        if self.in_flight.len() >= self.max_in_flight {
            self.batch = self.collect_oldest().unwrap_or_default();
        }
    }

    /// Gives the batch back, emptied, for its memory.
    fn collect_oldest(&mut self) -> Option<Batch> {
        let done = self.in_flight.pop_front()?;
        let (mut batch, results) = done.recv().expect("a decoder panicked");
        let class = |failure: &Failure| (failure.kind, failure.is_tolerable);
        for result in results {
            match result {
                Ok(decoded) => self.keep_if_newest(decoded),
                Err(new) if self.failures.iter().any(|old| class(old) == class(&new)) => {}
                Err(new) => self.failures.push(new),
            }
        }
        batch.bytes.clear();
        batch.entries.clear();
        Some(batch)
    }

    /// Of two copies of an object, the higher resource version wins, and then the one read last.
    fn keep_if_newest(&mut self, decoded: Decoded) {
        let Decoded { object, shown, .. } = decoded;
        self.marks.notice(&object);
        let (kind, meta) = (object.kind(), object.meta());
        let hasher = self.versions.hasher();
        let identity = hasher.hash_one((kind, &meta.namespace, &meta.name));
        let newest = self.versions.entry(identity).or_default();
        if decoded.resource_version >= *newest {
            *newest = decoded.resource_version;
            let cluster = &mut self.loaded.cluster;
            if decoded.is_deleted {
                self.loaded.retained.remove(&(kind, meta.key()));
                cluster.remove(kind, &meta.key());
                return;
            }
            if let Some(bytes) = decoded.retained {
                self.loaded.retained.insert((kind, meta.key()), bytes);
            }
            cluster.server_version = cluster.server_version.max(shown.server_version);
            cluster.last_heartbeat = cluster.last_heartbeat.max(shown.heartbeat);
            cluster.insert(object);
        }
    }
}

#[derive(Default)]
struct Batch {
    bytes: Vec<u8>,
    entries: Vec<Entry>,
}

struct Entry {
    kind: Option<Kind>,
    /// Its `apiVersion`, if that may give its fields another meaning.
    other_version: Option<Text>,
    json: Range<usize>,
    metadata: Range<usize>,
    place: Place,
    is_deleted: bool,
}

impl Entry {
    fn decode(
        &self,
        batch: &[u8],
        pods: &mut PodDecoder,
        request: &Request<'_>,
        fields: &NamedFields,
    ) -> Option<Result<Decoded, Failure>> {
        let json = &batch[self.json.clone()];
        let syntax_error = || TextError::in_syntax(json, self.place);
        let Some(kind) = self.kind else {
            return Some(Err(Failure {
                kind: None,
                error: syntax_error()?,
                is_tolerable: false,
            }));
        };
        let with_view = policy_view::added_to(kind, json, fields);
        let json = with_view.as_deref().unwrap_or(json);
        let metadata = self.metadata_in(json, with_view.is_some());
        let object = match (kind, &self.other_version) {
            (_, Some(other)) => Err(DecodeError::new(
                Some(Key::in_metadata(&json[metadata.clone()])),
                &format!(
                    "it is of {other:.80}, and only {} is read",
                    kind.api_version()
                ),
            )),
            (Kind::Pod, _) => pods.decode(json, metadata.clone()),
            _ => kind.decode(json),
        };
        let decoded = object.and_then(|object| {
            if has_snake_case_spec(&object) {
                return Err(DecodeError::new(Some(object.meta().key()), SNAKE_CASE));
            }
            Ok(Decoded {
                is_deleted: self.is_deleted,
                resource_version: resource_version(&json[metadata.clone()]).unwrap_or(0),
                retained: (request.retain)(&object, json)?,
                shown: version::shown_by(&object, json),
                object,
            })
        });
        Some(decoded.map_err(|error| Failure {
            kind: self.kind,
            is_tolerable: is_peripheral(kind) && syntax_error().is_none(),
            error: syntax_error().unwrap_or_else(|| self.explain(kind, &error)),
        }))
    }

    /// A view that was added to a template moves the metadata, if that comes after the spec.
    fn metadata_in(&self, json: &[u8], has_view: bool) -> Range<usize> {
        let found = has_view.then(|| members(json).find(|(key, _)| *key == b"metadata"));
        found
            .flatten()
            .map_or(self.metadata.clone(), |(_, place)| place)
    }

    fn explain(&self, kind: Kind, error: &DecodeError) -> TextError {
        let place = self.place.within(error.line, error.column);
        let object = match error.key.as_ref().filter(|key| !key.name.is_empty()) {
            Some(key) => format!("{kind} {key}"),
            None => format!("a {kind}"),
        };
        TextError::Malformed(place, format!("{object} cannot be read: {error}"))
    }
}

/// Such a pod would seem to be on no node, even where someone has put its `apiVersion` right.
fn has_snake_case_spec(object: &Object) -> bool {
    matches!(object, Object::Pod(pod) if pod.spec.unknown_fields.iter().any(|it| it.contains('_')))
}

pub(super) fn resource_version(metadata: &[u8]) -> Option<u64> {
    let (_, value) = members(metadata).find(|(key, _)| *key == b"resourceVersion")?;
    let digits = serde_json::from_slice::<&str>(&metadata[value]);
    digits.ok()?.parse().ok()
}

/// The kinds that few answers hang on. One of the wrong shape is a gap, and not an error.
fn is_peripheral(kind: Kind) -> bool {
    kind.is_optional()
        || kind.is_of_policies()
        || matches!(
            kind,
            Kind::CSIDriver
                | Kind::CSIStorageCapacity
                | Kind::Service
                | Kind::ServiceAccount
                | Kind::MutatingWebhookConfiguration
                | Kind::ValidatingWebhookConfiguration
                | Kind::APIService
                | Kind::HorizontalPodAutoscaler
        )
}
