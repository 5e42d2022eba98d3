//! `make bench`: Drainsight's speed and memory, beside what people would otherwise run.
//!
//! Linux only. It needs jq, taskset and GNU time, and at full size about 10 GiB of memory.

mod churn;
mod dump;
mod files;
mod generate;
mod live;
mod measure;
mod whole_cluster;

use std::time::Duration;

use clap::{Parser, ValueEnum};

/// Measures Drainsight. DRAINSIGHT_BIN names another build of it to measure.
#[derive(Parser)]
struct Options {
    /// The sections to run [default: all]
    sections: Vec<Section>,
    /// Nodes in the large dump. The small one has a tenth as many
    #[arg(long, default_value_t = 5000)]
    dump_nodes: usize,
    /// Nodes in the dump of the section `cluster`
    #[arg(long, default_value_t = 2000)]
    cluster_nodes: usize,
    /// Nodes in the real API server. A tenth of them are cordoned during churn
    #[arg(long, default_value_t = 1000, value_parser = clap::value_parser!(u16).range(30..))]
    live_nodes: u16,
    /// How long the still cluster is watched
    #[arg(long, default_value_t = 60)]
    still_seconds: u64,
    /// How long the churn lasts
    #[arg(long, default_value_t = 120)]
    churn_seconds: u64,
    /// Pods replaced each second during churn
    #[arg(long, default_value_t = 10, value_parser = clap::value_parser!(u32).range(1..))]
    churn_rate: u32,
    /// Give up on a command that reads a dump after this long
    #[arg(long, default_value_t = 180)]
    patience_seconds: u64,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Section {
    /// One node's forecast from a JSON dump, beside jq
    Dump,
    /// The same dump as YAML, through standard input, and on one core
    Formats,
    /// A node, a zone, `nodes` and `plan`, on the small and the large dump
    Growth,
    /// The same on clusters that are made to be hard
    Hard,
    /// Each question about a whole cluster, in CPU time beside one node's forecast
    Cluster,
    /// `plan` where namespaces are crowded, beside the typical cluster
    Crowded,
    /// Twenty small dumps as a fleet, beside one after another
    Fleet,
    /// A small cluster whose ReplicaSets each want 300 pods, most of which find no node
    Backlog,
    /// The plugin's forecast of one node from a live cluster, beside kubectl's server dry run
    Plugin,
    /// Time to ready, and the requests and bytes of a start
    Start,
    /// The operator's peak memory, beside kube-scheduler's
    Memory,
    /// From a cordon to a report, beside kubectl's server dry run
    Cordon,
    /// Writes and CPU while only heartbeats happen
    Still,
    /// The operator's peak memory through a relist
    Relist,
    /// Memory, writes, probes, new cordons and new bare pods under steady pod churn
    Churn,
}

impl Options {
    fn runs(&self, section: Section) -> bool {
        self.sections.is_empty() || self.sections.contains(&section)
    }

    fn patience(&self) -> Duration {
        Duration::from_secs(self.patience_seconds)
    }
}

fn main() {
    let options = Options::parse();
    println!(
        "{} on {}",
        harness::tools::drainsight().display(),
        measure::machine()
    );
    files::run(&options);
    whole_cluster::run(&options);
    live::run(&options);
}
