//! Which clusters a fleet has: contexts, or saved clusters.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::connection::{Connection, SavedCluster};
use crate::cli::WrongUsage;
use crate::source::{entries_of, files};

#[derive(clap::Args)]
#[command(next_help_heading = "A fleet")]
pub(crate) struct FleetFlags {
    /// Ask every context of the kubeconfig; or repeat --context to choose some
    #[arg(long, conflicts_with = "paths")]
    all_contexts: bool,

    /// Treat each -f as a cluster. If the only -f is a folder, treat each of its entries as a
    /// cluster
    #[arg(long, requires = "paths")]
    each: bool,
}

impl FleetFlags {
    pub(crate) fn is_asked_for(&self, connection: &Connection) -> bool {
        self.each || self.all_contexts || connection.contexts.len() > 1
    }

    /// The way to each cluster. `None` where the question is of one cluster, and not of a fleet.
    pub(crate) fn members(
        &self,
        paths: &[PathBuf],
        connection: &Connection,
    ) -> Result<Option<Vec<Connection>>> {
        if !self.is_asked_for(connection) {
            return Ok(None);
        }
        let contexts = &connection.contexts;
        if (self.all_contexts || self.each) && !contexts.is_empty() {
            bail!(WrongUsage(
                "--context cannot be used with --all-contexts or --each"
            ));
        }
        if !paths.is_empty() && contexts.len() > 1 {
            bail!(WrongUsage(
                "several contexts cannot be used with -f; for several saved clusters, pass --each"
            ));
        }
        let members = if self.each {
            saved(paths, connection)?
        } else if self.all_contexts {
            live(&connection.every_context()?, connection)?
        } else {
            live(contexts, connection)?
        };
        let mut distinct = Vec::new();
        for member in members {
            if !distinct.contains(&member) {
                distinct.push(member);
            }
        }
        Ok(Some(distinct))
    }
}

fn live(contexts: &[String], connection: &Connection) -> Result<Vec<Connection>> {
    if contexts.is_empty() {
        bail!("the kubeconfig has no contexts");
    }
    connection.refuse_flags_of_one_cluster()?;
    let member = |context: &String| {
        let mut member = connection.clone();
        member.contexts = vec![context.clone()];
        member
    };
    Ok(contexts.iter().map(member).collect())
}

fn saved(paths: &[PathBuf], connection: &Connection) -> Result<Vec<Connection>> {
    match paths {
        [folder] if folder.is_dir() => in_folder(folder, Path::new(""), connection),
        _ => {
            let member = |path: &PathBuf| saved_at(path.clone(), files::name_of(path), connection);
            Ok(paths.iter().map(member).collect())
        }
    }
}

/// A cluster for each entry, named after it. `prefix` goes before each name.
pub(crate) fn in_folder(
    folder: &Path,
    prefix: &Path,
    connection: &Connection,
) -> Result<Vec<Connection>> {
    let entries = entries_of(folder)?;
    if entries.is_empty() {
        bail!("there are no saved clusters in {}", folder.display());
    }
    let member = |path: PathBuf| {
        let name = prefix.join(path.file_name().unwrap_or_default());
        saved_at(path, name.display().to_string(), connection)
    };
    Ok(entries.into_iter().map(member).collect())
}

fn saved_at(path: PathBuf, name: String, connection: &Connection) -> Connection {
    let mut member = connection.clone();
    member.saved = Some(SavedCluster { name, path });
    member
}
