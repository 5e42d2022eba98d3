//! Which file of the repository a SARIF result points at.
//!
//! Code scanning wants a physical location for every result, as a path from the top of the
//! repository with no symbolic link in it. It shows the result there only if the file is committed
//! (GitHub's "SARIF support for code scanning").

use std::collections::BTreeSet;
use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::api::Workload;
use crate::source::files::STDIN_NAME;
use crate::source::{Location, with_slashes, working_directory_and_root};

const NOT_IN_PATH: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'/')
    .remove(b'.')
    .remove(b'-')
    .remove(b'_');

pub(crate) struct Repository {
    root: PathBuf,
    /// `None` where Git cannot tell.
    tracked: Option<BTreeSet<String>>,
    /// Stands for every object that has no committed file.
    fallback: Option<Place>,
}

#[derive(Clone)]
pub(super) struct Place {
    /// From the top of the repository.
    path: String,
    pub(super) line: u64,
    /// False if the file only stands in for that of the object.
    pub(super) is_own: bool,
}

impl Repository {
    /// The one around the working directory.
    pub(crate) fn open(fallback: Option<&Path>) -> Result<Self> {
        let (_, root) = working_directory_and_root();
        let mut repository = Self {
            tracked: tracked_files(&root),
            fallback: None,
            root,
        };
        repository.fallback = match fallback {
            Some(path) => Some(repository.stand_in(path).with_context(|| {
                let (path, root) = (path.display(), repository.root.display());
                format!("--sarif-fallback {path} is not a file under {root}")
            })?),
            None => workflow().and_then(|path| repository.stand_in(&repository.root.join(path))),
        };
        Ok(repository)
    }

    /// A committed file of the object's own, or else the fallback, or else the best that is left.
    pub(super) fn place_of(&self, workload: &Workload, location: Option<&Location>) -> Place {
        let template = location.and_then(|it| it.template.as_deref());
        let in_chart = template.and_then(|template| match &template.file {
            Some(file) => self.own(file, 1),
            None => self.stand_in(template.parent_chart.as_ref()?),
        });
        let of_file = location.filter(|it| it.file != STDIN_NAME);
        let in_input = of_file.and_then(|it| self.own(Path::new(&it.file), it.line));
        // What Helm rendered is seldom committed, so there it takes Git's word.
        let committed = (in_chart.iter())
            .find(|place| self.is_tracked(place).unwrap_or(true))
            .or((in_input.iter()).find(|it| self.is_tracked(it).unwrap_or(template.is_none())));
        (committed.or(self.fallback.as_ref()).cloned())
            .or(in_chart)
            .or_else(|| Some(Place::own(template?.source.to_string(), 1)))
            .or(in_input)
            .or_else(|| self.stand_in(&self.root.join("README.md")))
            .unwrap_or_else(|| Place::outside(workload, location))
    }

    fn is_tracked(&self, place: &Place) -> Option<bool> {
        Some(self.tracked.as_ref()?.contains(&place.path))
    }

    /// A path that leads through an archive gives the archive.
    fn own(&self, path: &Path, line: u64) -> Option<Place> {
        let file = path.ancestors().find(|it| it.exists())?;
        let real = file.canonicalize().ok().filter(|it| it.is_file())?;
        let within = with_slashes(real.strip_prefix(&self.root).ok()?);
        let is_own = file == path;
        Some(Place {
            path: within,
            line: if is_own { line } else { 1 },
            is_own,
        })
    }

    fn stand_in(&self, path: &Path) -> Option<Place> {
        let place = self.own(path, 1).filter(|place| place.is_own)?;
        Some(Place {
            is_own: false,
            ..place
        })
    }
}

impl Place {
    fn own(path: String, line: u64) -> Self {
        Self {
            path,
            line,
            is_own: true,
        }
    }

    /// Code scanning takes a path that is no file of the repository, and shows no lines for it.
    fn outside(workload: &Workload, location: Option<&Location>) -> Self {
        let path = match location {
            Some(location) if location.file == STDIN_NAME => {
                return Self::own("stdin".to_owned(), location.line);
            }
            _ => format!("{}.{}", workload.kind, workload.full_name()).replace('/', "."),
        };
        Self {
            path: format!("objects/{path}"),
            line: 1,
            is_own: false,
        }
    }

    pub(super) fn uri(&self) -> String {
        utf8_percent_encode(&self.path, NOT_IN_PATH).to_string()
    }
}

fn tracked_files(root: &Path) -> Option<BTreeSet<String>> {
    if !root.join(".git").exists() {
        return None;
    }
    let mut git = Command::new("git");
    git.args(["-c", "core.fsmonitor=false", "ls-files", "-z"]);
    let output = git.current_dir(root).stdin(Stdio::null()).output().ok()?;
    let names = String::from_utf8_lossy(&output.stdout);
    let names = names.split_terminator('\0').map(str::to_owned);
    output.status.success().then(|| names.collect())
}

/// The file of the running workflow. GitHub Actions names it as `OWNER/REPOSITORY/PATH@REF`.
fn workflow() -> Option<PathBuf> {
    let reference = env::var("GITHUB_WORKFLOW_REF").ok()?;
    let (path, _) = reference.splitn(3, '/').nth(2)?.split_once('@')?;
    Some(path.into())
}
