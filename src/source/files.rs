//! Saved objects: files, folders of them, and standard input.
//!
//! A file that was named must be whole and well formed. A file in a folder may be anything.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use walkdir::WalkDir;

use super::custom::CustomReader;
use super::decode::{Decoders, with_decoders};
use super::kind_names::{kind_called, kind_filed_at, kinds_mentioned_in};
use super::manifests::{Manifests, Reading};
use super::snapshot::Head;
use super::text::{self, Item, ListHead, Place, Sink, TextError, TypeName};
use super::{Loaded, Request, partial};
use crate::cluster::{Coverage, CustomKind, Kind};

/// The command whose output is a whole answer's worth.
pub(crate) fn dump_command() -> String {
    let plurals: Vec<_> = Kind::ALL.iter().map(|kind| kind.plural()).collect();
    format!(
        "kubectl get {} -A -o json > cluster.json",
        plurals.join(",")
    )
}

pub(crate) const STDIN_NAME: &str = "standard input";

/// How a path is named in a message.
pub(crate) fn name_of(path: &Path) -> String {
    if is_stdin(path) {
        STDIN_NAME.into()
    } else {
        path.display().to_string()
    }
}

fn is_stdin(path: &Path) -> bool {
    path == Path::new("-")
}

fn open(path: &Path) -> io::Result<Box<dyn Read>> {
    Ok(if is_stdin(path) {
        Box::new(io::stdin().lock())
    } else {
        Box::new(File::open(path)?)
    })
}

pub(crate) fn load(
    paths: &[PathBuf],
    custom: &[CustomKind],
    request: &Request<'_>,
) -> Result<Loaded> {
    load_with(paths, custom, request, None)
}

/// With `manifests`, objects are taken as people write them, and their places are noted there.
pub(crate) fn load_with(
    paths: &[PathBuf],
    custom: &[CustomKind],
    request: &Request<'_>,
    mut manifests: Option<&mut Manifests>,
) -> Result<Loaded> {
    let mut loaded = Loaded::default();
    let mut evidence = Evidence {
        manifests: manifests.as_deref_mut().map(std::mem::take),
        custom: CustomReader::new(custom),
        ..Evidence::default()
    };
    with_decoders(request, &mut loaded, |decoders| {
        paths
            .iter()
            .try_for_each(|path| match !is_stdin(path) && path.is_dir() {
                true => {
                    read_folder(path, decoders, &mut evidence);
                    Ok(())
                }
                false => read_named(path, decoders, &mut evidence),
            })
    })?;
    if let Some((manifests, read)) = manifests.zip(evidence.manifests.take()) {
        *manifests = read;
    }
    evidence.conclude(&mut loaded);
    Ok(loaded)
}

/// The JSON of each object of one kind that is no part of a forecast.
pub(crate) fn objects_of_kind(path: &Path, kind: &str) -> Result<Vec<Vec<u8>>> {
    struct Wanted<'a>(&'a str, Vec<Vec<u8>>);

    impl Sink for Wanted<'_> {
        fn item(&mut self, item: Item<'_>) {
            if item.type_name.kind.as_deref() == Some(self.0) {
                self.1.push(item.json.to_vec());
            }
        }

        fn list(&mut self, _: ListHead<'_>) -> Result<(), TextError> {
            Ok(())
        }
    }

    let mut wanted = Wanted(kind, Vec::new());
    let read = open(path)
        .map_err(TextError::from)
        .and_then(|input| text::read(input, &mut wanted));
    read.map_err(|error| anyhow!("{}: {error}", name_of(path)))?;
    Ok(wanted.1)
}

fn read_named(path: &Path, decoders: &mut Decoders<'_>, evidence: &mut Evidence) -> Result<()> {
    let (found, problem) = read_file(path, decoders, evidence);
    let problem = match problem {
        Some(Problem { error, .. }) => error,
        None if found.is_kubernetes => return Ok(()),
        None => TextError::Unusable("it holds no Kubernetes objects".into()),
    };
    let name = name_of(path);
    Err(match problem {
        TextError::Malformed(..) if found.is_kubernetes => anyhow!("{name}: {problem}"),
        TextError::Io(_) | TextError::Archive => anyhow!("{name}: {problem}"),
        TextError::Unusable(_) if found.is_kubernetes => anyhow!("{name}: {problem}"),
        _ => anyhow!("{name}: {problem}. Make a dump with\n  {}", dump_command()),
    })
}

fn read_folder(root: &Path, decoders: &mut Decoders<'_>, evidence: &mut Evidence) {
    let entries = WalkDir::new(root)
        .follow_links(true)
        .sort_by_file_name()
        .into_iter();
    // Hidden entries hold version control, and the `._` twins that macOS adds to archives.
    let is_shown = |entry: &walkdir::DirEntry| {
        entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
    };
    for entry in entries.filter_entry(is_shown) {
        let (path, found, problem) = match entry {
            Ok(entry) if entry.file_type().is_file() && may_hold_objects(entry.path()) => {
                let (found, problem) = read_file(entry.path(), decoders, evidence);
                (entry.into_path(), found, problem)
            }
            Ok(_) => continue,
            Err(error) => {
                let path = error.path().unwrap_or(root).to_owned();
                // A loop of links has no I/O error, and hides nothing.
                let Some(error) = error.into_io_error() else {
                    continue;
                };
                (
                    path,
                    Found::default(),
                    Some(Problem {
                        error: error.into(),
                        undecoded: None,
                    }),
                )
            }
        };
        let within = path.strip_prefix(root).unwrap_or(&path);
        if let Some(kind) = collector_errors_about(within) {
            evidence.missing.entry(kind).or_insert(format!(
                "The collector reported errors in {}.",
                within.display()
            ));
        }
        let Some(Problem { error, undecoded }) = problem else {
            continue;
        };
        decoders
            .loaded
            .warnings
            .push(format!("{}: {error}", path.display()));
        for kind in undecoded.unwrap_or_else(|| found.kinds_at_stake(within)) {
            evidence
                .missing
                .entry(kind)
                .or_insert(format!("{} could not be read in full.", within.display()));
        }
    }
}

fn may_hold_objects(path: &Path) -> bool {
    let extension = path
        .extension()
        .map(std::ffi::OsStr::to_ascii_lowercase)
        .unwrap_or_default();
    match extension.to_str() {
        Some("json" | "jsonl" | "ndjson" | "yaml" | "yml") => true,
        Some("log") => false,
        _ => File::open(path).is_ok_and(text::looks_like_objects),
    }
}

/// troubleshoot.sh writes `KIND-errors.json` when it could not list a kind.
fn collector_errors_about(path: &Path) -> Option<Kind> {
    kind_called(path.file_name()?.to_str()?.strip_suffix("-errors.json")?)
}

/// The first thing wrong with a file.
struct Problem {
    error: TextError,
    /// If the rest was read, the kinds of the objects that were not.
    undecoded: Option<Vec<Kind>>,
}

fn read_file(
    path: &Path,
    decoders: &mut Decoders<'_>,
    evidence: &mut Evidence,
) -> (Found, Option<Problem>) {
    let mut sink = FileSink {
        decoders,
        evidence,
        path,
        filed_as: kind_filed_at(path),
        found: Found::default(),
    };
    let read = open(path)
        .map_err(TextError::from)
        .and_then(|input| text::read(input, &mut sink));
    let found = sink.found;
    let (tolerated, failures): (Vec<_>, Vec<_>) =
        (decoders.settle().into_iter()).partition(|failure| failure.is_tolerable);
    for failure in tolerated {
        let problem = format!("{}: {}", name_of(path), failure.error);
        (evidence.missing).extend(failure.kind.map(|kind| (kind, format!("{problem}."))));
        decoders.loaded.warnings.push(problem);
    }

    let kindless = found.first_kindless.map(|place| {
        TextError::Malformed(
            place,
            "an object has no kind, and neither has its list".into(),
        )
    });
    let is_empty = !found.is_kubernetes
        && path
            .metadata()
            .is_ok_and(|file| file.is_file() && file.len() == 0);
    let stopped = read
        .err()
        .or(kindless)
        .or(is_empty.then(|| TextError::Unusable("it is empty".into())));
    let undecoded = stopped
        .is_none()
        .then(|| failures.iter().filter_map(|failure| failure.kind).collect());
    let error = failures
        .into_iter()
        .next()
        .map(|failure| failure.error)
        .or(stopped);
    evidence.custom.end_file(error.is_none());
    (found, error.map(|error| Problem { error, undecoded }))
}

/// What one file has shown so far.
#[derive(Default)]
struct Found {
    is_kubernetes: bool,
    has_items: bool,
    kinds: BTreeSet<Kind>,
    /// Whether it opened a list that may hold objects of any kind.
    is_mixed: bool,
    first_kindless: Option<Place>,
}

impl Found {
    /// The kinds that may be in the part of the file that could not be read.
    fn kinds_at_stake(&self, path: &Path) -> Vec<Kind> {
        if self.is_kubernetes && self.kinds.is_empty() {
            return Vec::new();
        }
        let mentioned = kinds_mentioned_in(path);
        match self.kinds.len() > 1 || (self.is_mixed && mentioned.is_empty()) {
            true => Kind::ALL.to_vec(),
            false => mentioned
                .into_iter()
                .chain(self.kinds.iter().copied())
                .collect(),
        }
    }
}

/// What all the files show of each kind.
#[derive(Default)]
struct Evidence {
    seen: BTreeSet<Kind>,
    /// With a sentence that says why.
    missing: BTreeMap<Kind, String>,
    /// The kinds whose latest list says that a page follows.
    continued: BTreeSet<Kind>,
    lists: usize,
    snapshot: Option<Head>,
    custom: CustomReader,
    manifests: Option<Manifests>,
}

impl Evidence {
    fn conclude(mut self, loaded: &mut Loaded) {
        for &kind in Kind::ALL {
            let recorded = self.snapshot.as_ref().map(|head| head.coverage(kind));
            let coverage = match self.missing.remove(&kind) {
                Some(why) => Coverage::Incomplete(why),
                None if self.continued.contains(&kind) => Coverage::Incomplete(format!(
                    "Only the first pages of {} were saved.",
                    kind.plural()
                )),
                None if self.seen.contains(&kind) && (recorded.is_none() || self.lists > 1) => {
                    recorded
                        .filter(|recorded| *recorded != Coverage::Unseen)
                        .unwrap_or(Coverage::Complete)
                }
                None => recorded.unwrap_or(Coverage::Unseen),
            };
            loaded.cluster.set_coverage(kind, coverage);
        }
        (self.custom).conclude(self.snapshot.as_ref(), &mut loaded.cluster);
        if let Some(head) = self.snapshot {
            loaded.cluster.last_heartbeat = head.last_heartbeat;
            loaded.cluster.server_version = head.server_version.or(loaded.cluster.server_version);
            loaded
                .forbidden
                .extend(Kind::ALL.iter().filter(|&&kind| head.was_forbidden(kind)));
            (loaded.context, loaded.taken_at) = (head.cluster, Some(head.taken_at));
        } else if loaded.cluster.count(Kind::Node) > 0 {
            partial::doubt_missing_pods(loaded);
        }
        if loaded.cluster.count(Kind::Node) > 0
            && *loaded.cluster.coverage(Kind::Namespace) == Coverage::Unseen
        {
            partial::warn_of_one_namespace(loaded);
        }
        if self.lists > 1 {
            partial::doubt_uneven_namespaces(&mut loaded.cluster);
        }
    }
}

struct FileSink<'a, 'd> {
    decoders: &'a mut Decoders<'d>,
    evidence: &'a mut Evidence,
    path: &'a Path,
    /// The kind that the path names. Older collectors saved arrays with no kind anywhere.
    filed_as: Option<Kind>,
    found: Found,
}

impl FileSink<'_, '_> {
    fn saw(&mut self, kind: Option<Kind>) {
        self.found.is_kubernetes = true;
        self.found.kinds.extend(kind);
        self.evidence.seen.extend(kind);
    }
}

impl Sink for FileSink<'_, '_> {
    fn item(&mut self, item: Item<'_>) {
        self.found.has_items = true;
        let is_typed = item.type_name.kind.is_some();
        let has_metadata = item.json[item.metadata.clone()].starts_with(b"{");
        let kind = if is_typed {
            kind_of(item.type_name)
        } else {
            self.filed_as.filter(|_| has_metadata)
        };
        if is_typed || kind.is_some() {
            self.saw(kind);
        } else if has_metadata {
            self.found.first_kindless.get_or_insert(item.place);
        }
        if kind.is_none() {
            (self.evidence.custom).item(&item, &mut self.decoders.loaded.cluster);
        }
        let manifests = self.evidence.manifests.as_mut();
        match manifests.map(|manifests| manifests.read(self.path, kind, &item)) {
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
            Some(items) => self.saw(kind_of(&items)),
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
            Some(items) if items.kind.is_some() => kind_of(&items),
            // `kubectl get pdb -o json > pdb.json` says what it is empty of by its name alone.
            Some(_) if !self.found.has_items => self.filed_as,
            _ => None,
        };
        if type_name.kind.is_some() {
            self.saw(kind);
        }
        self.evidence.custom.list(head);
        self.evidence.lists += 1;
        match (kind, head.continues()) {
            (Some(kind), Some(_)) => _ = self.evidence.continued.insert(kind),
            (Some(kind), None) => _ = self.evidence.continued.remove(&kind),
            (None, _) => {}
        }
        if let Some(snapshot) = Head::of(head)?
            && self.evidence.snapshot.replace(snapshot).is_some()
        {
            return Err(TextError::Unusable(
                "it is a second snapshot, and each is a whole cluster; give one".into(),
            ));
        }
        Ok(())
    }
}

fn kind_of(TypeName { api_version, kind }: &TypeName) -> Option<Kind> {
    let name = kind.as_deref()?;
    match api_version {
        Some(api_version) => Kind::find(api_version, name),
        None => Kind::ALL.iter().copied().find(|kind| kind.name() == name),
    }
}
