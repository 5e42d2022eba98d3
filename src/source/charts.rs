//! Finds the template that Helm names in the working tree.
//!
//! Helm's path starts with the chart's name, and has a subchart's name or alias. Neither need be
//! that of a folder.

use std::collections::VecDeque;
use std::path::{MAIN_SEPARATOR, Path, PathBuf};
use std::{env, fmt, fs};

use serde::Deserialize;

use super::document;
use crate::cluster::Text;

const CHART_FILE: &str = "Chart.yaml";
/// The working directory may be a home or a whole disk. The nearest folders are searched first.
const MOST_ENTRIES: usize = 200_000;
const SKIPPED_FOLDERS: [&str; 2] = [".git", "node_modules"];

/// What an object was rendered from. Its paths are relative to the working directory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Template {
    /// As Helm names it.
    pub(crate) source: Text,
    /// Its file, if that was found.
    pub(crate) file: Option<PathBuf>,
    /// For one of a subchart that has no folder, the `Chart.yaml` that depends on that subchart.
    pub(crate) parent_chart: Option<PathBuf>,
}

/// The charts of the working tree, which is searched when the first template is asked for.
#[derive(Clone, Default)]
pub(super) struct Charts(Option<WorkingTree>);

#[derive(Clone)]
struct WorkingTree {
    here: PathBuf,
    charts: Vec<Chart>,
}

#[derive(Clone, Deserialize)]
struct Chart {
    #[serde(skip)]
    folder: PathBuf,
    name: Text,
    dependencies: Option<Vec<Dependency>>,
}

#[derive(Clone, Deserialize)]
struct Dependency {
    name: Text,
    alias: Option<Text>,
    repository: Option<Text>,
}

enum Found {
    File(PathBuf),
    ParentChart(PathBuf),
}

/// The working directory, and the top of its Git repository or else that directory again.
pub(crate) fn working_directory_and_root() -> (PathBuf, PathBuf) {
    let here = env::current_dir().and_then(fs::canonicalize);
    let here = here.unwrap_or_default();
    let root = here.ancestors().find(|it| it.join(".git").exists());
    (here.clone(), root.unwrap_or(&here).to_owned())
}

/// With forward slashes on every system, as Helm and Git write a path.
pub(crate) fn with_slashes(path: &Path) -> String {
    path.to_string_lossy().replace(MAIN_SEPARATOR, "/")
}

/// Its file, or else Helm's name for it.
impl fmt::Display for Template {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.file {
            Some(file) => f.write_str(&with_slashes(file)),
            None => f.write_str(&self.source),
        }
    }
}

impl Charts {
    pub(super) fn template(&mut self, source: Text) -> Template {
        let tree = self.0.get_or_insert_with(WorkingTree::search);
        let (file, parent_chart) = match tree.find(&source) {
            Some(Found::File(file)) => (Some(tree.relative(&file)), None),
            Some(Found::ParentChart(file)) => (None, Some(tree.relative(&file))),
            None => (None, None),
        };
        Template {
            source,
            file,
            parent_chart,
        }
    }
}

impl WorkingTree {
    fn search() -> Self {
        let (here, root) = working_directory_and_root();
        let mut waiting = VecDeque::from([here.clone()]);
        waiting.extend((root != here).then_some(root));
        let (mut charts, mut seen) = (Vec::new(), 0);
        while let Some(folder) = waiting.pop_front().filter(|_| seen < MOST_ENTRIES) {
            for entry in fs::read_dir(&folder).into_iter().flatten().flatten() {
                seen += 1;
                let name = entry.file_name();
                if name == CHART_FILE {
                    charts.extend(Chart::in_folder(&folder));
                } else if entry.file_type().is_ok_and(|it| it.is_dir()) {
                    let path = entry.path();
                    // Another checkout, such as that of the target branch, has copies of the charts.
                    let is_skipped = SKIPPED_FOLDERS.iter().any(|it| name == *it)
                        || path == here
                        || path.join(".git").exists();
                    waiting.extend((!is_skipped).then_some(path));
                }
            }
        }
        Self { here, charts }
    }

    /// Of several charts with one name, those under the working directory come first, and then
    /// those that are no subchart. Between equals it does not guess.
    fn find(&self, source: &str) -> Option<Found> {
        let (name, within) = source.split_once('/')?;
        let named = self.charts.iter().filter(|chart| chart.name == name);
        let mut found = Vec::from_iter(named.filter_map(|chart| {
            let mut above = chart.folder.ancestors().skip(1);
            let is_subchart = above.any(|folder| folder.join(CHART_FILE).is_file());
            let rank = (!chart.folder.starts_with(&self.here), is_subchart);
            Some((rank, self.find_in(chart, within)?))
        }));
        let best = found.iter().map(|(rank, _)| *rank).min()?;
        found.retain(|(rank, _)| *rank == best);
        let (_, only) = found.pop()?;
        found.is_empty().then_some(only)
    }

    fn find_in(&self, chart: &Chart, within: &str) -> Option<Found> {
        let of_subchart = within.strip_prefix("charts/");
        let Some((alias, within)) = of_subchart.and_then(|rest| rest.split_once('/')) else {
            let file = chart.folder.join(within);
            return file.is_file().then_some(Found::File(file));
        };
        let mut dependencies = chart.dependencies.iter().flatten();
        let dependency = dependencies.find(|it| it.alias.as_ref().unwrap_or(&it.name) == alias);
        let name = dependency.map_or(alias, |it| &it.name);
        let local = dependency.and_then(|it| it.repository.as_ref()?.strip_prefix("file://"));
        let local = local.and_then(|path| chart.folder.join(path).canonicalize().ok());
        let unpacked = chart.folder.join("charts");
        let subcharts = self.charts.iter().filter(|it| {
            let is_unpacked = it.folder.parent() == Some(&unpacked);
            it.name == name && (is_unpacked || local.as_ref() == Some(&it.folder))
        });
        let found = subcharts.filter_map(|it| self.find_in(it, within)).next();
        found.or_else(|| Some(Found::ParentChart(chart.folder.join(CHART_FILE))))
    }

    fn relative(&self, file: &Path) -> PathBuf {
        let mut upwards = PathBuf::new();
        for folder in self.here.ancestors() {
            if let Ok(rest) = file.strip_prefix(folder) {
                return upwards.join(rest);
            }
            upwards.push("..");
        }
        file.to_owned()
    }
}

impl Chart {
    fn in_folder(folder: &Path) -> Option<Self> {
        let file = Some(folder.join(CHART_FILE)).filter(|file| file.is_file())?;
        let chart: Self = serde_json::from_value(document::read(&file).ok()?).ok()?;
        Some(Self {
            folder: folder.to_owned(),
            ..chart
        })
    }
}
