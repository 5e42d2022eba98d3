//! `--accept`: the risks that a command's gate and views leave out.

use std::path::PathBuf;

use anyhow::Result;
use jiff::Timestamp;

use crate::assess::Accepted;
use crate::cli::output;

#[derive(clap::Args, Default)]
pub(crate) struct AcceptFlag {
    /// A file of accepted risks, which do not fail a gate
    #[arg(long, value_name = "FILE")]
    accept: Option<PathBuf>,
}

impl AcceptFlag {
    pub(crate) fn is_set(&self) -> bool {
        self.accept.is_some()
    }

    pub(crate) fn load(&self) -> Result<Accepted> {
        let mut accepted = Accepted::load(self.accept.as_deref())?;
        for warning in accepted.drop_expired(Timestamp::now()) {
            output::warning(&warning);
        }
        Ok(accepted)
    }
}
