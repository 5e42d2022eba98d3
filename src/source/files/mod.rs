//! Saved objects: files, folders and archives of them, and standard input.
//!
//! A file that was named must be whole and well formed. One in a folder or an archive may be anything.

mod evidence;
mod one_file;

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};

use self::evidence::Evidence;
use self::one_file::{Found, Problem, read_file};
use super::custom::CustomReader;
use super::decode::with_decoders;
use super::identity::Identity;
use super::manifests::Manifests;
use super::pipes::{self, Pipes};
use super::policy_params::ParamReader;
use super::text::{self, Item, TextError};
use super::unpack::{Origin, each_text, is_stdin};
use super::{Loaded, Request};
use crate::cluster::{CustomKind, Key, Kind, PolicyNeeds};

/// The command whose output is a whole answer's worth. It ends a message.
pub(crate) fn dump_command() -> String {
    let kinds = Kind::ALL.iter().filter(|kind| !kind.is_optional());
    let plurals = Vec::from_iter(kinds.map(|kind| kind.plural()));
    format!(
        "kubectl get {} -A -o json > cluster.json\n\
         On Kubernetes 1.29, leave out the last two kinds.",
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
    let mut identity = Identity::default();
    with_decoders(request, &mut loaded, |decoders| {
        paths.iter().try_for_each(|path| {
            each_text(path, pipes, &mut |origin, contents| {
                let (found, problem) = read_file(origin.path, contents, decoders, &mut evidence);
                let marks = std::mem::take(&mut decoders.marks);
                identity.add_file(origin.path, marks, found.snapshots)?;
                decoders.loaded.has_objects |= found.is_kubernetes && found.has_items;
                let is_overlay = evidence
                    .manifests
                    .as_ref()
                    .is_some_and(Manifests::keeps_all);
                if is_overlay && found.has_comment && !found.has_items && problem.is_none() {
                    decoders.loaded.has_file_of_comments = true;
                    return Ok(());
                }
                let Some(within) = origin.within else {
                    let is_dump = evidence.manifests.is_none();
                    return insist_on_whole(origin.path, &found, problem, is_dump);
                };
                evidence.note_missing(within, &found, problem.as_ref());
                if within.file_name().is_some_and(|name| name == "Chart.yaml") {
                    let folder = origin.path.parent().unwrap_or(origin.path);
                    decoders.loaded.charts.push(folder.display().to_string());
                }
                if let Some(problem) = problem.filter(|it| !found.is_bystander(within, it)) {
                    let warning = format!("{}: {}", origin.path.display(), problem.error);
                    decoders.loaded.unreadable.push(warning.clone());
                    // The answer itself names an empty file that should have held objects.
                    if !matches!(problem.error, TextError::Empty) {
                        decoders.loaded.warnings.push(warning);
                    }
                }
                Ok(())
            })
        })
    })?;
    identity.insist_on_one()?;
    if let Some((manifests, read)) = manifests.zip(evidence.manifests.take()) {
        *manifests = read;
    }
    evidence.conclude(&mut loaded);
    Ok(loaded)
}

type Json = Vec<u8>;

/// The JSON of each object of these kinds, with no facts made of it. Beside them is what is wrong
/// with each file of a folder or an archive that may hold more.
pub(crate) fn objects_of_kinds<const N: usize>(
    path: &Path,
    kinds: [&str; N],
) -> Result<([Vec<Json>; N], Vec<String>)> {
    let (mut found, mut unreadable) = (kinds.map(|_| Vec::new()), Vec::new());
    each_text(
        path,
        &mut Pipes::default(),
        &mut |Origin { path, within }, contents| {
            let mut has_some = false;
            let mut wanted = |item: Item<'_>| {
                let kind = item.type_name.kind.as_deref();
                if let Some(index) = kinds.iter().position(|&it| Some(it) == kind) {
                    found[index].push(item.json.to_vec());
                    has_some = true;
                }
            };
            let Err(error) = contents.and_then(|input| text::read(input, &mut wanted)) else {
                return Ok(());
            };
            let problem = format!("{}: {error}", name_of(path));
            if within.is_none() {
                return Err(anyhow!(problem));
            }
            let is_cut_off = matches!(error, TextError::CutShort(_) | TextError::Io(_));
            if has_some || is_cut_off || error.may_hide_objects() {
                unreadable.push(problem);
            }
            Ok(())
        },
    )?;
    Ok((found, unreadable))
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
