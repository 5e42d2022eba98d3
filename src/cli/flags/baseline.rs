//! `--baseline`: the earlier answer whose problems `check` does not gate on.

use std::path::PathBuf;

use anyhow::{Error, Result, anyhow, bail};
use clap::ValueHint;

use crate::assess::Baseline;
use crate::cli::input::ForecastInput;
use crate::cli::output;
use crate::source::{document, files, is_stdin};
use crate::wording::some_of;

#[derive(clap::Args)]
pub(crate) struct BaselineFlag {
    /// The JSON or YAML of an earlier check, or - for standard input. Only new or worse problems
    /// then trip --fail-on
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    baseline: Option<PathBuf>,
}

impl BaselineFlag {
    /// Call it once, since standard input cannot be read again.
    pub(crate) fn load(&self, input: &ForecastInput) -> Result<Option<Baseline>> {
        let Some(path) = &self.baseline else {
            return Ok(None);
        };
        if is_stdin(path) && input.reads_stdin() {
            bail!("standard input can be read only once; give --baseline a file");
        }
        let json = document::read(path);
        let baseline = json.and_then(|json| Baseline::parse(&json).map_err(Error::msg));
        baseline.map(Some).map_err(|error| {
            anyhow!(
                "cannot use the baseline in {}: {error}. Make one with check -o json",
                files::name_of(path)
            )
        })
    }
}

/// The part that holds for the cluster of that name. Manifests and plain dumps have no name.
pub(crate) fn of_cluster(baseline: &Baseline, name: Option<&str>) -> Baseline {
    let (name, clusters) = (name.unwrap_or_default(), some_of(baseline.clusters()));
    if !clusters.is_empty() && !baseline.clusters().any(|known| known == name) {
        output::warning(&format!(
            "the baseline is of cluster {clusters}, and waives none of their problems here"
        ));
    }
    baseline.of_cluster(name)
}
