//! The command line, on saved dumps.

use std::path::Path;

use harness::objects::ZONE;
use harness::process::Scratch;
use harness::tools::{checkout, drainsight};
use serde_json::Value;

use crate::dump::{Dump, Format};
use crate::generate::{Cluster, Shape, node_name};
use crate::measure::{ceiling, cost, heading, median_cost, median_of_three, ratio, row};
use crate::{Options, Section};

const JQ_OWNERS: &str = ".items[].metadata | [.name, .namespace, .ownerReferences[]?.kind, .ownerReferences[]?.name] | @tsv";

pub(crate) fn run(options: &Options) {
    let cluster = |shape| Cluster {
        nodes: options.dump_nodes,
        shape,
    };
    let sections = [Section::Dump, Section::Formats, Section::Growth];
    if sections.into_iter().any(|section| options.runs(section)) {
        let dump = Dump::write(cluster(Shape::Typical), Format::Json);
        if options.runs(Section::Dump) {
            beside_jq(&dump, options);
        }
        if options.runs(Section::Formats) {
            formats(&dump, options);
        }
        if options.runs(Section::Growth) {
            growth("growth", &dump, options);
        }
    }
    if options.runs(Section::Backlog) {
        backlog(options);
    }
    if options.runs(Section::Hard) {
        for shape in [
            Shape::Constrained,
            Shape::Full,
            Shape::Crowded,
            Shape::Distinct,
        ] {
            growth("hard", &Dump::write(cluster(shape), Format::Json), options);
        }
    }
}

fn beside_jq(dump: &Dump, options: &Options) {
    let (nodes, pods, mib) = (dump.cluster.nodes, dump.cluster.pods(), dump.mib());
    heading(format!(
        "dump: {nodes} nodes and {pods} pods in {mib:.0} MiB of JSON, median of three runs"
    ));
    let arguments = ["-r", JQ_OWNERS, dump.name()];
    // In turns, so that a slow spell of the machine falls on both.
    let turns = [(); 3].map(|()| {
        let ours = dump.run(&["forecast", &node_name(0)], options);
        [
            ours,
            cost(Path::new("jq"), &arguments, None, options.patience()),
        ]
    });
    let [ours, theirs] = [0, 1].map(|side| median_cost(turns.map(|turn| turn[side])));
    row("drainsight forecast NODE", ours);
    row("jq, listing owners", theirs);
    ratio("faster", theirs.seconds, ours.seconds, 15.0);
    ratio("less memory", theirs.peak_mib, ours.peak_mib, 25.0);
}

fn formats(json: &Dump, options: &Options) {
    heading(format!(
        "formats: one node's forecast among {}",
        json.cluster.nodes
    ));
    let yaml = Dump::write(json.cluster, Format::Yaml);
    let node = node_name(0);
    let program = drainsight();
    let pinned = ["--cpu-list", "0", program.to_str().expect("a UTF-8 path")];
    let [json, yaml] = [("JSON", json), ("YAML", &yaml)].map(|(name, dump)| {
        let from_file = dump.run(&["forecast", &node], options);
        let label = format!("{name}, a file of {:.0} MiB", dump.mib());
        row(&label, from_file);
        let arguments = ["forecast", &node, "-f", "-"];
        let piped = cost(&program, &arguments, Some(&dump.path), options.patience());
        row(&format!("{name}, standard input"), piped);
        let arguments = [&pinned[..], &["forecast", &node, "-f", dump.name()]].concat();
        let alone = cost(Path::new("taskset"), &arguments, None, options.patience());
        row(&format!("{name}, on one core"), alone);
        from_file.seconds
    });
    ceiling("YAML beside JSON, on all cores", yaml, json, 40.0);
}

fn backlog(options: &Options) {
    heading(
        "backlog: tests/drains/random_4 with each ReplicaSet wanting 300 pods, median of three runs",
    );
    let recorded = std::fs::read(checkout().join("tests/drains/random_4/cluster.json"));
    let mut dump: Value = serde_json::from_slice(&recorded.expect("a recording")).expect("JSON");
    for object in dump["items"].as_array_mut().expect("a list") {
        if object["kind"] == "ReplicaSet" {
            object["spec"]["replicas"] = 300.into();
        }
    }
    let folder = Scratch::new();
    let path = folder.write("cluster.json", dump.to_string());
    let arguments = ["forecast", "a", "-f", path.to_str().expect("a UTF-8 path")];
    let ours = median_of_three(|| cost(&drainsight(), &arguments, None, options.patience()));
    row("drainsight forecast NODE", ours);
    ceiling("beside one second", ours.seconds, 1.0, 1.0);
}

fn growth(section: &str, large: &Dump, options: &Options) {
    let Cluster { nodes, shape } = large.cluster;
    let small = large.tenth();
    heading(format!("{section}: {shape}"));
    row(
        "",
        format!(
            "{:>14} nodes{nodes:>17} nodes   growth   beyond loading",
            small.cluster.nodes
        ),
    );
    // One node's forecast is next to nothing but loading.
    let mut loading = None;
    for command in [
        format!("forecast {}", node_name(0)),
        format!("forecast -l {ZONE}=zone-0"),
        "nodes".to_owned(),
        "plan".to_owned(),
        "plan --max-unavailable 10".to_owned(),
        "plan --max-unavailable 100%".to_owned(),
    ] {
        let arguments = Vec::from_iter(command.split(' '));
        let [small, large] = [&small, large].map(|dump| dump.run(&arguments, options));
        let growth = large.seconds / small.seconds;
        let beyond = large.seconds - *loading.get_or_insert(large.seconds);
        let label = command.replace(ZONE, "zone");
        row(
            &label,
            format!("{small}   {large}   {growth:>5.1}x   {beyond:>12.2} s"),
        );
    }
}
