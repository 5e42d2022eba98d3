//! `--drainer`, for every command that forecasts.

use anyhow::Result;

use crate::cli::input::LoadedInput;
use crate::forecast::DrainerChoice;

#[derive(clap::Args)]
pub(crate) struct DrainerFlag {
    /// Who drains: kubectl, ansible, kubespray, kured, talos, talos-node, openshift, rancher,
    /// cluster-api, kops, gardener, karpenter, cluster-autoscaler, gke, gke-spot, eks, aks,
    /// aks-spot, spot, one from --rules, or auto to go by each node's labels
    #[arg(long, value_name = "NAME")]
    pub(crate) drainer: Option<String>,
}

impl DrainerFlag {
    /// What was asked for, or else the command's `default`.
    pub(crate) fn choice<'a>(
        &self,
        input: &'a LoadedInput,
        default: DrainerChoice<'a>,
    ) -> Result<DrainerChoice<'a>> {
        match &self.drainer {
            Some(name) => Ok(input.drainers().choose(name)?),
            None => Ok(default),
        }
    }
}
