//! `--with`: manifests to try before they are applied.

use std::path::PathBuf;
use std::sync::atomic::AtomicUsize;

use anyhow::{Result, bail};
use clap::ValueHint;
use jiff::Timestamp;

use crate::cli::input::RETAIN_NOTHING;
use crate::cli::output;
use crate::cluster::{Coverage, Kind, Text};
use crate::forecast::Rules;
use crate::overlay::Overlay;
use crate::source::{Loaded, Manifests, Request, Retain, files};
use crate::wording::at_most;

#[derive(clap::Args, Default)]
pub(crate) struct WithFlag {
    /// Answer as if these manifests or patches were applied: a file, a folder, or - for standard
    /// input; may be repeated
    #[arg(long = "with", id = "with", value_name = "PATH", value_hint = ValueHint::AnyPath)]
    pub(crate) paths: Vec<PathBuf>,
}

impl WithFlag {
    /// `namespace` is for the objects that name none.
    pub(crate) fn read(&self, namespace: Option<&str>) -> Result<Manifests> {
        let mut manifests = Manifests::keeping_all(namespace);
        let request = Request {
            retain: RETAIN_NOTHING,
            planned: &[],
            objects_read: &AtomicUsize::default(),
        };
        for path in self.paths.chunks(1) {
            let (name, earlier) = (files::name_of(&path[0]), manifests.written().len());
            let read = files::load_with(path, &[], &request, Some(&mut manifests));
            let loaded = read.map_err(|error| anyhow::anyhow!("--with {error}"))?;
            // A bundle may hold broken files, but a fix that is half read proves nothing.
            if let Some(problem) = loaded
                .unreadable
                .first()
                .map(String::as_str)
                .or_else(|| misread(&loaded))
            {
                bail!("--with {problem}");
            }
            if manifests.written().len() == earlier {
                // Comments are what `-o fixes` writes where there is nothing to fix. No text at all
                // is what a command leaves that has failed.
                if !loaded.has_file_of_comments {
                    bail!("--with {name}: it holds no manifests");
                }
                output::warning(&format!("--with {name}: it holds only comments"));
            }
        }
        Ok(manifests)
    }

    /// To follow the name of the cluster.
    pub(crate) fn origin(&self) -> String {
        let names = at_most(2, self.paths.iter().map(|path| files::name_of(path)));
        match self.paths.is_empty() {
            true => names,
            false => format!(" with {names}"),
        }
    }
}

/// Why an autoscaler's object could not be read. In a dump that is only a gap.
fn misread(loaded: &Loaded) -> Option<&str> {
    let mut kinds = Kind::ALL.iter().filter(|kind| kind.is_of_autoscaler());
    kinds.find_map(|&kind| match loaded.cluster.coverage(kind) {
        Coverage::Incomplete(why) => Some(why.as_str()),
        Coverage::Complete | Coverage::Unseen => None,
    })
}

/// Changes the facts, and what was retained beside them, and tells what it did. It gives the Nodes
/// that a changed NodePool makes drift, if the input shows them all.
pub(crate) fn apply(
    overlay: Overlay,
    loaded: &mut Loaded,
    rules: &Rules,
    retain: Retain<'_>,
) -> Result<Vec<Text>> {
    let now = loaded.taken_at.unwrap_or_else(Timestamp::now);
    let applied = overlay.apply(loaded, rules, now)?;
    for ((kind, key), whole) in applied.objects {
        if let Some(object) = loaded.cluster.object(kind, &key.namespace, &key.name)
            && let Some(bytes) = retain(object, whole.to_string().as_bytes())?
        {
            loaded.retained.insert((kind, key), bytes);
        }
    }
    (applied.warnings.iter()).for_each(|warning| output::warning(warning));
    let drift = match applied.drifted_nodes.as_deref() {
        None => String::new(),
        Some([]) => " No node drifts.".to_owned(),
        Some([_]) => " 1 node drifts.".to_owned(),
        Some(nodes) => format!(" {} nodes drift.", nodes.len()),
    };
    match at_most(6, applied.changes).as_str() {
        "" => output::warning("--with changes nothing that a forecast reads"),
        changes => output::note(&format!("In memory only: {changes}.{drift}")),
    }
    let drifted_nodes = applied.drifted_nodes.filter(|_| !applied.more_may_drift);
    Ok(drifted_nodes.unwrap_or_default())
}
