//! `snapshot`: what a forecast needs, in one file.

use std::path::PathBuf;

use anyhow::{Result, bail};
use jiff::Timestamp;

use crate::cli::flags::connection::Connection;
use crate::cli::input::{CompleteFlag, Input};
use crate::cli::output::{self, Existing};
use crate::cluster::{Coverage, Kind};
use crate::forecast::Rules;
use crate::source::snapshot;
use crate::wording::counted;

#[derive(clap::Args)]
#[command(after_help = "\
A snapshot holds names, labels, requests and scheduling rules. It holds no
environment value or command, no argument but a few numbers and switches of
the cluster autoscaler, and of an image only a digest of its name.

Examples:
  kubectl drainsight snapshot > prod.json
  kubectl drainsight forecast worker-1 -f prod.json")]
pub(crate) struct Args {
    #[command(flatten)]
    input: Input,

    #[command(flatten)]
    complete: CompleteFlag,

    /// Also keep the annotations and the fields of custom resources that these rules name
    #[arg(long, value_name = "FILE")]
    rules: Option<PathBuf>,

    /// Write to this file, not to standard output
    #[arg(long, value_name = "FILE")]
    output_file: Option<PathBuf>,
}

pub(crate) fn run(args: &Args, connection: &Connection) -> Result<()> {
    connection.warn_of_ignored_namespace();
    if let Some(file) = args
        .output_file
        .as_ref()
        .filter(|file| args.input.names(file))
    {
        bail!(
            "{} is also the input, and a snapshot would replace it with less",
            file.display()
        );
    }
    let custom = Rules::load(args.rules.as_deref())?.custom_kinds();
    let mut loaded =
        std::mem::ManuallyDrop::new(args.input.load(connection, &custom, &snapshot::trimmed)?);
    args.complete.apply(&mut loaded);
    output::write_private(args.output_file.as_deref(), Existing::Replace, |out| {
        snapshot::write(&loaded, &custom, Timestamp::now(), out)
    })?;
    for &kind in Kind::ALL.iter().filter(|kind| !kind.is_optional()) {
        if let Coverage::Incomplete(why) = loaded.cluster.coverage(kind) {
            output::warning(&format!(
                "the snapshot records that {} are missing. {why}",
                kind.plural()
            ));
        }
    }
    output::note(&format!(
        "Saved {} of {}.",
        counted(loaded.retained.len(), "object"),
        args.input.origin(&loaded)
    ));
    Ok(())
}
