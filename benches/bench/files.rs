//! The command line, on saved dumps.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use serde_json::Value;

use crate::generate::{Cluster, Shape, node_name};
use crate::harness::objects::ZONE;
use crate::harness::process::Scratch;
use crate::harness::tools::{checkout, drainsight};
use crate::measure::{Cost, MIB, ceiling, cost, heading, median_cost, median_of_three, ratio, row};
use crate::{Options, Section};

const JQ_OWNERS: &str = ".items[].metadata | [.name, .namespace, .ownerReferences[]?.kind, .ownerReferences[]?.name] | @tsv";

#[derive(Clone, Copy)]
enum Format {
    Json,
    Yaml,
}

/// A cluster saved as a `List` with sorted keys, so that `kind` comes late, as from kubectl.
struct Dump {
    cluster: Cluster,
    path: PathBuf,
    _folder: Scratch,
}

impl Dump {
    fn write(cluster: Cluster, format: Format) -> Self {
        let (name, head, tail) = match format {
            Format::Json => (
                "cluster.json",
                r#"{"apiVersion": "v1", "items": ["#,
                "\n], \"kind\": \"List\"}\n",
            ),
            Format::Yaml => ("cluster.yaml", "apiVersion: v1\nitems:", "\nkind: List\n"),
        };
        let folder = Scratch::new();
        let path = folder.write(name, head);
        let file = File::options()
            .append(true)
            .open(&path)
            .expect("a writable file");
        let output = Mutex::new((BufWriter::new(file), 0_u64));
        cluster.build(1, &|mut object: Value| {
            let (file, count) = &mut *output.lock().unwrap();
            *count += 1;
            object["metadata"]["uid"] = format!("00000000-0000-0000-0000-{count:012x}").into();
            object["metadata"]["generation"] = 1.into();
            object.sort_all_objects();
            let text = match format {
                Format::Json => format!("{}\n{object}", if *count > 1 { "," } else { "" }),
                Format::Yaml => {
                    let item = serde_saphyr::to_string(&object).expect("YAML");
                    format!("\n- {}", item.trim_end().replace('\n', "\n  "))
                }
            };
            file.write_all(text.as_bytes()).expect("room on the disk");
            object
        });
        let (mut file, _) = output.into_inner().unwrap();
        file.write_all(tail.as_bytes()).expect("room on the disk");
        // Or the kernel would write it out during a measurement.
        file.into_inner()
            .expect("room on the disk")
            .sync_all()
            .expect("room on the disk");
        Self {
            cluster,
            path,
            _folder: folder,
        }
    }

    /// A like cluster with a tenth of the nodes.
    fn tenth(&self) -> Self {
        let nodes = self.cluster.nodes.div_ceil(10);
        Self::write(
            Cluster {
                nodes,
                ..self.cluster
            },
            Format::Json,
        )
    }

    fn name(&self) -> &str {
        self.path.to_str().expect("a UTF-8 path")
    }

    fn mib(&self) -> f64 {
        self.path.metadata().expect("a dump").len() as f64 / MIB
    }

    fn run(&self, arguments: &[&str], options: &Options) -> Cost {
        let arguments = [arguments, &["--complete", "-f", self.name()]].concat();
        cost(&drainsight(), &arguments, None, options.patience())
    }
}

pub(crate) fn run(options: &Options) {
    let cluster = |shape| Cluster {
        nodes: options.dump_nodes,
        shape,
    };
    let sections = [
        Section::Dump,
        Section::Formats,
        Section::Growth,
        Section::Rehearse,
    ];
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
        if options.runs(Section::Rehearse) {
            rehearsal(&dump, options);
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

fn rehearsal(large: &Dump, options: &Options) {
    let small = large.tenth();
    let [few, many] = [&small, large].map(|dump| dump.cluster.nodes);
    heading(format!(
        "rehearse: all of {few} and of {many} nodes, one at a time, median of three runs"
    ));
    let measure = |label: &str, command: &str| {
        let arguments = Vec::from_iter(command.split(' '));
        let costs = [&small, large].map(|dump| median_of_three(|| dump.run(&arguments, options)));
        row(label, format!("{}   {}", costs[0], costs[1]));
        costs.map(|cost| cost.seconds)
    };
    let [loading, _] = measure(
        "loading, as forecast NODE",
        &format!("forecast {}", node_name(0)),
    );
    for (label, command) in [
        ("in place", "rehearse"),
        ("with a surge", "rehearse --max-surge 1 --max-unavailable 0"),
    ] {
        let [small, large] = measure(label, command);
        ceiling("  beside loading the small dump", small, loading, 30.0);
        row("  growth", format!("{:.1} times", large / small));
    }
}
