//! `--drainer`, for every command that forecasts.

use anyhow::{Result, bail};

use crate::api::Trigger;
use crate::cli::input::LoadedInput;
use crate::forecast::DrainerChoice;

const KARPENTER: &str = "karpenter";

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
        choose_drainer(input, self.drainer.as_deref(), None, default)
    }
}

/// The drainer of that name, or else Karpenter where there is a trigger, or else the `default`.
pub(crate) fn choose_drainer<'a>(
    input: &'a LoadedInput,
    name: Option<&str>,
    trigger: Option<Trigger>,
    default: DrainerChoice<'a>,
) -> Result<DrainerChoice<'a>> {
    let Some(name) = name.or(trigger.map(|_| KARPENTER)) else {
        return Ok(default);
    };
    match input.drainers().choose(name)? {
        DrainerChoice::Named(drainer) if trigger.is_some() && !drainer.has_triggers() => {
            bail!("--trigger is for Karpenter, and {} has none", drainer.title)
        }
        choice => Ok(choice),
    }
}
