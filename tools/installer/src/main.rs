//! `installer FOLDER PACKAGE...` installs packages from conda-forge, as `micromamba create` does.
//! It lets a machine that has only Rust run the tests and the demo.

use std::path::PathBuf;

use anyhow::{Context, Result};
use rattler::install::Installer;
use rattler_conda_types::{Channel, ChannelConfig, MatchSpec, ParseStrictness, Subdir};
use rattler_repodata_gateway::Gateway;
use rattler_solve::{SolverImpl, SolverTask, resolvo};
use rattler_virtual_packages::{VirtualPackage, VirtualPackageOverrides};

#[tokio::main]
async fn main() -> Result<()> {
    let mut arguments = std::env::args().skip(1);
    let folder = arguments.next().map(PathBuf::from);
    let folder = folder.context("usage: installer FOLDER PACKAGE...")?;
    let specs = arguments.map(|spec| MatchSpec::from_str(&spec, ParseStrictness::Lenient));
    let specs = specs.collect::<Result<Vec<_>, _>>()?;

    let config = ChannelConfig::default_with_root_dir(folder.clone());
    let channel = Channel::from_name("conda-forge", &config);
    let platform = Subdir::current().context("conda-forge has no packages for this platform")?;
    let platforms = [platform, Subdir::NoArch];
    let query = Gateway::new().query([channel], platforms, specs.clone());
    let available = query.recursive(true).await;
    let available = available.context("cannot read conda-forge's index")?;

    let machine = VirtualPackage::detect(&VirtualPackageOverrides::default(), None)?;
    let task = SolverTask {
        specs,
        virtual_packages: machine.into_iter().map(Into::into).collect(),
        ..SolverTask::from_iter(&available.repodata)
    };
    let solution = resolvo::Solver.solve(task)?;
    Installer::new().install(folder, solution.records).await?;
    Ok(())
}
