//! Saved objects: files, folders and archives of them, and standard input.
//!
//! A file that was named must be whole and well formed. One in a folder or an archive may be anything.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, anyhow};

use super::custom::CustomReader;
use super::decode::{Decoders, with_decoders};
use super::kind_names::{is_among_logs, kind_called, kind_filed_at, kinds_mentioned_in};
use super::manifests::{Manifests, Reading};
use super::partial::{self, PodFiles};
use super::pipes::{self, Pipes};
use super::policy_params::ParamReader;
use super::snapshot::Head;
use super::text::{self, Item, ListHead, Place, Sink, TextError, TypeName};
use super::unpack::{Contents, Origin, each_text, is_stdin};
use super::{Loaded, Request};
use crate::cluster::{Coverage, CustomKind, Key, Kind, PolicyNeeds};

/// The command whose output is a whole answer's worth, on any cluster.
pub(crate) fn dump_command() -> String {
    let kinds = Kind::ALL.iter().filter(|kind| !kind.is_optional());
    let plurals = Vec::from_iter(kinds.map(|kind| kind.plural()));
    format!(
        "kubectl get {} -A -o json > cluster.json",
        plurals.join(",")
    )
}

/// The command that adds one of the optional kinds to a dump.
pub(crate) fn command_to_add(kind: Kind) -> String {
    let (plural, group) = (kind.plural(), kind.group());
    let objects = match kind.sole_object() {
        Some(Key { namespace, name }) => format!("{plural} {name} -n {namespace}"),
        None if kind.is_namespaced() => format!("{plural}.{group} -A"),
        None => format!("{plural}.{group}"),
    };
    format!("kubectl get {objects} -o json")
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
    let (mut pipes, blank) = (Pipes::default(), manifests.as_deref().cloned());
    let read = |needs, pipes: &mut _, manifests: Option<&mut _>| {
        read_all(paths, custom, request, needs, pipes, manifests)
    };
    let mut loaded = read(PolicyNeeds::default(), &mut pipes, manifests.as_deref_mut())?;
    // Only now is it known what the policies need, since they may come anywhere in the input.
    let mut needs = request.policy_needs(&loaded.cluster);
    if loaded.taken_at.is_some() {
        // A snapshot has the fields that it has, and what it left out must not pass for absent.
        loaded.policy_needs.fields = std::mem::take(&mut needs.fields);
        let known = &loaded.cluster.policy_params;
        needs
            .params
            .retain(|query| known.iter().all(|answer| answer.query != *query));
    }
    if needs == PolicyNeeds::default() {
        return Ok(loaded);
    }
    if !pipes.can_be_read_again() {
        loaded.warnings.push(format!(
            "admission policies need a second reading, and a pipe of more than {} MiB allows only \
             one; save the input to a file",
            pipes::MOST_BYTES >> 20
        ));
        return Ok(loaded);
    }
    let of_snapshot = std::mem::take(&mut loaded.policy_needs);
    drop(loaded);
    if let Some((manifests, blank)) = manifests.as_deref_mut().zip(blank) {
        *manifests = blank;
    }
    let mut loaded = read(needs, &mut pipes, manifests)?;
    loaded.policy_needs.include(of_snapshot);
    Ok(loaded)
}

fn read_all(
    paths: &[PathBuf],
    custom: &[CustomKind],
    request: &Request<'_>,
    policy_needs: PolicyNeeds,
    pipes: &mut Pipes,
    mut manifests: Option<&mut Manifests>,
) -> Result<Loaded> {
    let mut evidence = Evidence {
        manifests: manifests.as_deref_mut().map(std::mem::take),
        custom: CustomReader::new(custom),
        params: ParamReader::new(&policy_needs.params),
        ..Evidence::default()
    };
    let mut loaded = Loaded {
        policy_needs,
        ..Loaded::default()
    };
    with_decoders(request, &mut loaded, |decoders| {
        paths.iter().try_for_each(|path| {
            each_text(path, pipes, &mut |origin, contents| {
                let (found, problem) = read_file(origin.path, contents, decoders, &mut evidence);
                decoders.loaded.has_objects |= found.is_kubernetes && found.has_items;
                let Some(within) = origin.within else {
                    let is_dump = evidence.manifests.is_none();
                    return insist_on_whole(origin.path, &found, problem, is_dump);
                };
                evidence.note_missing(within, &found, problem.as_ref());
                if within.file_name().is_some_and(|name| name == "Chart.yaml") {
                    let folder = origin.path.parent().unwrap_or(origin.path);
                    decoders.loaded.charts.push(folder.display().to_string());
                }
                if let Some(problem) = problem {
                    let warning = format!("{}: {}", origin.path.display(), problem.error);
                    decoders.loaded.unreadable.push(warning.clone());
                    decoders.loaded.warnings.push(warning);
                }
                Ok(())
            })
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
    let mut found = Vec::new();
    let mut wanted = |item: Item<'_>| {
        if item.type_name.kind.as_deref() == Some(kind) {
            found.push(item.json.to_vec());
        }
    };
    each_text(
        path,
        &mut Pipes::default(),
        &mut |Origin { path, within }, contents| match contents
            .and_then(|input| text::read(input, &mut wanted))
        {
            Err(error) if within.is_none() => Err(anyhow!("{}: {error}", name_of(path))),
            _ => Ok(()),
        },
    )?;
    Ok(found)
}

fn insist_on_whole(
    path: &Path,
    found: &Found,
    problem: Option<Problem>,
    is_dump: bool,
) -> Result<()> {
    let problem = match problem {
        Some(Problem { error, .. }) => error,
        None if found.is_kubernetes => return Ok(()),
        None => TextError::Unusable("it holds no Kubernetes objects".into()),
    };
    let name = name_of(path);
    Err(match problem {
        TextError::Malformed(..) if found.is_kubernetes => anyhow!("{name}: {problem}"),
        TextError::Io(_) | TextError::Packed(_) | TextError::KubectlMessage { .. } => {
            anyhow!("{name}: {problem}")
        }
        TextError::Unusable(_) if found.is_kubernetes => anyhow!("{name}: {problem}"),
        _ if !is_dump => anyhow!("{name}: {problem}"),
        _ => anyhow!("{name}: {problem}. Make a dump with\n  {}", dump_command()),
    })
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
    contents: Contents<'_>,
    decoders: &mut Decoders<'_>,
    evidence: &mut Evidence,
) -> (Found, Option<Problem>) {
    let mut sink = FileSink {
        decoders,
        evidence,
        path,
        found: Found::default(),
    };
    let read = contents.and_then(|input| text::read(input, &mut sink));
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

    let stopped = read.err().or(found.first_bad_kind.take());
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
    has_list: bool,
    kinds: BTreeSet<Kind>,
    /// Whether it opened a list that may hold objects of any kind.
    is_mixed: bool,
    /// About the first object whose kind is missing or misspelt.
    first_bad_kind: Option<TextError>,
}

impl Found {
    /// The kinds that may be in the part of the file that could not be read.
    fn kinds_at_stake(&self, path: &Path, problem: &Problem) -> Vec<Kind> {
        if let Some(kinds) = &problem.undecoded {
            return kinds.clone();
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

/// What all the files show of each kind.
#[derive(Default)]
struct Evidence {
    seen: BTreeSet<Kind>,
    /// With a sentence that says why.
    missing: BTreeMap<Kind, String>,
    /// The kinds whose latest list says that a page follows.
    continued: BTreeSet<Kind>,
    lists: usize,
    pod_files: PodFiles,
    snapshot: Option<Head>,
    custom: CustomReader,
    params: ParamReader,
    manifests: Option<Manifests>,
}

impl Evidence {
    /// What a file in a folder or an archive shows to be missing.
    fn note_missing(&mut self, within: &Path, found: &Found, problem: Option<&Problem>) {
        let name = within.display();
        if let Some(kind) = collector_errors_about(within) {
            let why = format!("The collector reported errors in {name}.");
            self.missing.entry(kind).or_insert(why);
        }
        let at_stake = problem.map(|problem| found.kinds_at_stake(within, problem));
        for kind in at_stake.unwrap_or_default() {
            let why = format!("{name} could not be read in full.");
            self.missing.entry(kind).or_insert(why);
        }
    }

    fn conclude(mut self, loaded: &mut Loaded) {
        for &kind in Kind::ALL {
            let recorded = self.snapshot.as_ref().map(|head| head.coverage(kind));
            // A sole object comes in no list, even when it is added to a snapshot.
            let is_added = recorded.is_none() || self.lists > 1 || kind.sole_object().is_some();
            let coverage = match self.missing.remove(&kind) {
                Some(why) => Coverage::Incomplete(why),
                None if self.continued.contains(&kind) => Coverage::Incomplete(format!(
                    "Only the first pages of {} were saved.",
                    kind.plural()
                )),
                None if self.seen.contains(&kind) && is_added => recorded
                    .filter(|recorded| *recorded != Coverage::Unseen)
                    .unwrap_or(Coverage::Complete),
                None => recorded.unwrap_or(Coverage::Unseen),
            };
            loaded.cluster.set_coverage(kind, coverage);
        }
        (self.custom).conclude(self.snapshot.as_ref(), &mut loaded.cluster);
        let stored = self
            .snapshot
            .iter()
            .flat_map(|head| head.policy_params.clone());
        loaded.cluster.policy_params = stored.chain(self.params.answers).collect();
        if let Some(head) = self.snapshot {
            loaded.cluster.last_heartbeat = head.last_heartbeat;
            loaded.cluster.unseen_kinds_are_empty = head.unseen_kinds_are_empty;
            loaded.cluster.server_version = head.server_version.or(loaded.cluster.server_version);
            loaded
                .forbidden
                .extend(Kind::ALL.iter().filter(|&&kind| head.was_forbidden(kind)));
            loaded.unread_annotations = head.unread_annotations();
            let mentions = Arc::make_mut(&mut loaded.cluster.config_map_mentions);
            for (config_map, topics) in head.config_map_mentions {
                mentions.entry(config_map).or_insert(topics);
            }
            (loaded.context, loaded.taken_at) = (head.cluster, Some(head.taken_at));
        } else if loaded.cluster.count(Kind::Node) > 0 {
            partial::doubt_missing_pods(loaded);
            partial::doubt_missing_namespaces(loaded, &self.pod_files);
        }
        partial::warn_of_invalid_namespaces(loaded);
        if self.lists > 1 {
            partial::doubt_uneven_namespaces(&mut loaded.cluster);
        }
    }
}

struct FileSink<'a, 'd> {
    decoders: &'a mut Decoders<'d>,
    evidence: &'a mut Evidence,
    path: &'a Path,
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
            self.note_bad_kind(
                item.place,
                "an object has no kind, and neither has its list".into(),
            );
        }
        if kind.is_none()
            && let Some(meant) = misspelt_kind(item.type_name)
        {
            self.found.kinds.insert(meant);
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
