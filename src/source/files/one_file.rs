//! Reads one file, and notes what it shows.

use std::collections::BTreeSet;
use std::path::Path;

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::evidence::Evidence;
use super::name_of;
use crate::cluster::{Key, Kind};
use crate::source::decode::Decoders;
use crate::source::kind_names::{
    is_among_config_maps, is_among_logs, kind_filed_at, kinds_mentioned_in,
};
use crate::source::manifests::Reading;
use crate::source::snapshot::Head;
use crate::source::text::{self, Item, ListHead, Place, Sink, Sources, TextError, TypeName};
use crate::source::unpack::{Contents, is_named_as_archive};

/// The first thing wrong with a file.
pub(super) struct Problem {
    pub(super) error: TextError,
    /// If the rest was read, the kinds of the objects that were not.
    undecoded: Option<Vec<Kind>>,
    /// Whether nothing is wrong but an object's missing or misspelt kind.
    is_of_bad_kind: bool,
}

pub(super) fn read_file(
    path: &Path,
    contents: Contents<'_>,
    decoders: &mut Decoders<'_>,
    evidence: &mut Evidence,
) -> (Found, Option<Problem>) {
    let (sources, is_written) = (&Sources::default(), evidence.manifests.is_some());
    let mut sink = FileSink {
        sources,
        decoders,
        evidence,
        path,
        found: Found::default(),
    };
    let noted = is_written.then_some(sources);
    let read = contents.and_then(|input| text::read_noting(input, &mut sink, noted));
    let mut found = sink.found;
    let is_of_pods = match found.kinds.first() {
        Some(&kind) => kind == Kind::Pod && found.kinds.len() == 1,
        None => !found.has_items && kind_filed_at(path, "", "") == Some(Kind::Pod),
    };
    if is_of_pods {
        evidence
            .pod_files
            .add(path, found.has_list, found.has_items);
    }
    let (tolerated, failures): (Vec<_>, Vec<_>) =
        (decoders.settle().into_iter()).partition(|failure| failure.is_tolerable);
    for failure in tolerated {
        let problem = format!("{}: {}", name_of(path), failure.error);
        (evidence.missing).extend(failure.kind.map(|kind| (kind, format!("{problem}."))));
        if !failure.kind.is_some_and(Kind::is_optional) {
            decoders.loaded.unreadable.push(problem.clone());
        }
        decoders.loaded.warnings.push(problem);
    }

    let is_of_bad_kind = read.is_ok() && failures.is_empty();
    let stopped = read.err().or(found.first_bad_kind.take());
    let undecoded = stopped
        .is_none()
        .then(|| failures.iter().filter_map(|failure| failure.kind).collect());
    let mut error = failures
        .into_iter()
        .next()
        .map(|failure| failure.error)
        .or(stopped);
    if let Some(TextError::Malformed(place, problem)) = &mut error
        && let Some((source, manifests)) = sources.at(place.line).zip(evidence.manifests.as_mut())
    {
        *problem += &format!(" (rendered from {})", manifests.template(source));
    }
    evidence.custom.end_file(error.is_none());
    let problem = error.map(|error| Problem {
        error,
        undecoded,
        is_of_bad_kind,
    });
    (found, problem)
}

/// What one file has shown so far.
#[derive(Default)]
pub(super) struct Found {
    pub(super) is_kubernetes: bool,
    pub(super) has_items: bool,
    has_list: bool,
    pub(super) snapshots: usize,
    pub(super) has_comment: bool,
    kinds: BTreeSet<Kind>,
    /// Whether it opened a list that may hold objects of any kind.
    is_mixed: bool,
    /// About the first object whose kind is missing or misspelt.
    first_bad_kind: Option<TextError>,
    /// Whether such an object may be one that a forecast needs.
    has_bad_kind_that_matters: bool,
}

impl Found {
    /// Whether a file in a folder or an archive only is what collectors save beside the objects
    /// that a forecast reads: nothing, a ConfigMap's text, or objects of other kinds without `kind`.
    pub(super) fn is_bystander(&self, path: &Path, problem: &Problem) -> bool {
        if !self.kinds_at_stake(path, problem).is_empty() {
            return false;
        }
        matches!(problem.error, TextError::Empty)
            || (is_among_config_maps(path) && !self.is_kubernetes)
            || (problem.is_of_bad_kind && !self.has_bad_kind_that_matters)
    }

    /// The kinds that may be in the part of the file that could not be read.
    pub(super) fn kinds_at_stake(&self, path: &Path, problem: &Problem) -> Vec<Kind> {
        if let Some(kinds) = &problem.undecoded {
            return kinds.clone();
        }
        if matches!(problem.error, TextError::Empty) && is_named_as_archive(path) {
            // An archive in `nodes/` holds a node's logs, so only its own name is a hint.
            return kinds_mentioned_in(path.file_name().unwrap_or_default().as_ref());
        }
        let ends_too_soon = matches!(problem.error, TextError::CutShort(_)) && !self.is_kubernetes;
        let hides_any = (problem.error.may_hide_objects() || ends_too_soon) && !is_among_logs(path);
        if self.is_kubernetes && self.kinds.is_empty() && !hides_any {
            return Vec::new();
        }
        let mentioned = kinds_mentioned_in(path);
        match self.kinds.len() > 1 || ((self.is_mixed || hides_any) && mentioned.is_empty()) {
            true => Kind::ALL.to_vec(),
            false => mentioned
                .into_iter()
                .chain(self.kinds.iter().copied())
                .collect(),
        }
    }
}

struct FileSink<'a, 'd> {
    decoders: &'a mut Decoders<'d>,
    evidence: &'a mut Evidence,
    path: &'a Path,
    sources: &'a Sources,
    found: Found,
}

impl FileSink<'_, '_> {
    /// Some collectors save objects with no kind anywhere but in the path.
    fn kind_by_path(&self, metadata: &[u8]) -> Option<Kind> {
        let Key { namespace, name } = Key::in_metadata(metadata);
        kind_filed_at(self.path, &namespace, &name)
    }

    fn note_bad_kind(&mut self, place: Place, problem: String) {
        (self.found.first_bad_kind).get_or_insert(TextError::Malformed(place, problem));
    }

    fn saw(&mut self, kind: Option<Kind>) {
        self.found.is_kubernetes = true;
        self.found.kinds.extend(kind);
        self.evidence.seen.extend(kind);
    }
}

impl Sink for FileSink<'_, '_> {
    fn opens_with_comment(&mut self) {
        self.found.has_comment = true;
    }

    fn item(&mut self, item: Item<'_>) {
        self.found.has_items = true;
        let is_typed = item.type_name.kind.is_some();
        let metadata = &item.json[item.metadata.clone()];
        let has_metadata = metadata.starts_with(b"{");
        let kind = match is_typed {
            true => kind_of(item.type_name, metadata),
            false if has_metadata => self.kind_by_path(metadata),
            false => None,
        };
        if is_typed || kind.is_some() {
            self.saw(kind);
        } else if has_metadata {
            self.found.has_bad_kind_that_matters |=
                self.evidence.manifests.is_some() || is_about_pods(item.json);
            self.note_bad_kind(
                item.place,
                "an object has no kind, and neither has its list".into(),
            );
        }
        if kind.is_none()
            && let Some(meant) = misspelt_kind(item.type_name)
        {
            self.found.kinds.insert(meant);
            self.found.has_bad_kind_that_matters = true;
            self.note_bad_kind(item.place, format!("kind must be spelt {meant}"));
        }
        if kind.is_none_or(Kind::is_of_autoscaler) {
            (self.evidence.custom).item(&item, &mut self.decoders.loaded.cluster);
        }
        if item.type_name.kind.as_deref() == Some(Kind::ConfigMap.name()) {
            let (cluster, key) = (
                &mut self.decoders.loaded.cluster,
                Key::in_metadata(metadata),
            );
            cluster.note_config_map(&key, item.json, item.is_deleted);
        }
        self.evidence.params.item(&item);
        self.decoders.loaded.past_drains.note(&item);
        let manifests = self.evidence.manifests.as_mut();
        let file = (self.path, self.sources);
        match manifests.map(|manifests| manifests.read(file, kind, &item)) {
            None | Some(Reading::AsWritten) => self.decoders.push(kind, &item),
            Some(Reading::Nothing) => self.decoders.push(None, &item),
            Some(Reading::Completed(json, metadata)) => {
                let json = &json;
                let completed = Item {
                    json,
                    metadata,
                    ..item
                };
                self.decoders.push(kind, &completed);
            }
        }
    }

    fn list_begins(&mut self, head: ListHead<'_>) -> Result<(), TextError> {
        let type_name = head.type_name();
        match type_name.of_items().filter(|items| items.kind.is_some()) {
            Some(items) => self.saw(kind_of(&items, b"")),
            None => self.found.is_mixed |= type_name.api_version.as_deref() == Some("v1"),
        }
        Head::check_version(head).inspect_err(|_| self.saw(None))
    }

    fn list(&mut self, head: ListHead<'_>) -> Result<(), TextError> {
        let type_name = head.type_name();
        if type_name.kind.as_deref() == Some("Table") {
            return Err(TextError::ForPeople);
        }
        let kind = match type_name.of_items() {
            Some(items) if items.kind.is_some() => kind_of(&items, b""),
            // `kubectl get pdb -o json > pdb.json` says what it is empty of by its name alone.
            Some(_) if !self.found.has_items => kind_filed_at(self.path, "", ""),
            _ => None,
        };
        if type_name.kind.is_some() {
            self.saw(kind);
        }
        self.evidence.custom.list(head);
        self.evidence.lists += 1;
        self.found.has_list = true;
        match (kind, head.continues()) {
            (Some(kind), Some(_)) => _ = self.evidence.continued.insert(kind),
            (Some(kind), None) => _ = self.evidence.continued.remove(&kind),
            (None, _) => {}
        }
        if let Some(snapshot) = Head::of(head)? {
            self.found.snapshots += 1;
            self.evidence.snapshot = Some(snapshot);
        }
        Ok(())
    }
}

/// Whether an object has the shape of a pod, or of something that makes or selects pods.
fn is_about_pods(json: &[u8]) -> bool {
    #[derive(Deserialize)]
    struct Shape {
        spec: Spec,
    }
    #[derive(Deserialize)]
    struct Spec {
        containers: Option<IgnoredAny>,
        selector: Option<IgnoredAny>,
        template: Option<IgnoredAny>,
    }
    serde_json::from_slice(json).is_ok_and(|Shape { spec }| {
        spec.containers.is_some() || spec.selector.is_some() || spec.template.is_some()
    })
}

/// `pod` is no other kind, to be passed over, if its group is that of Pod.
fn misspelt_kind(TypeName { api_version, kind }: &TypeName) -> Option<Kind> {
    let name = (kind.as_deref()?).trim_matches(|letter: char| !letter.is_alphanumeric());
    let meant = (Kind::ALL.iter()).find(|kind| kind.name().eq_ignore_ascii_case(name))?;
    Kind::find(api_version.as_deref()?, meant.name())
}

/// A kind with a sole object is shown only by that object, and never by a list, which has no
/// `metadata` to give.
fn kind_of(TypeName { api_version, kind }: &TypeName, metadata: &[u8]) -> Option<Kind> {
    let name = kind.as_deref()?;
    let kind = match api_version {
        Some(api_version) => Kind::of_type(api_version, name),
        None => Kind::ALL.iter().copied().find(|kind| kind.name() == name),
    };
    kind.filter(|kind| (kind.sole_object()).is_none_or(|sole| sole == Key::in_metadata(metadata)))
}
