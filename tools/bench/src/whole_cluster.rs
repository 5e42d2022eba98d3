//! Questions about every node of a cluster, or of a fleet.

use harness::objects::ZONE;
use harness::tools::drainsight;

use crate::dump::{Dump, Format};
use crate::generate::{Cluster, Shape, node_name};
use crate::measure::{Cost, ceiling, cost, heading, median_cost, row};
use crate::{Options, Section};

/// The most CPU time that a roll may take, in forecasts of one node.
const MOST_FOR_A_ROLL: f64 = 8.0;
const FLEET_CLUSTERS: usize = 20;
const FLEET_NODES: usize = 100;

pub(crate) fn run(options: &Options) {
    if options.runs(Section::Cluster) {
        each_question(options);
    }
    if options.runs(Section::Crowded) {
        crowded(options);
    }
    if options.runs(Section::Fleet) {
        fleet(options);
    }
}

fn json_dump(nodes: usize, shape: Shape) -> Dump {
    Dump::write(Cluster { nodes, shape }, Format::Json)
}

fn ask(dump: &Dump, command: &str, options: &Options) -> Cost {
    dump.run(&Vec::from_iter(command.split(' ')), options)
}

fn cost_row(label: &str, cost: Cost) {
    row(label, format!("{cost} {:>7.2} s of CPU", cost.cpu_seconds));
}

/// The median of three runs of each. They take turns, so that a slow spell of the machine falls on all.
fn in_turns<const N: usize>(runs: [&dyn Fn() -> Cost; N]) -> [Cost; N] {
    let turns = [(); 3].map(|()| runs.map(|run| run()));
    std::array::from_fn(|side| median_cost(turns.map(|turn| turn[side])))
}

fn each_question(options: &Options) {
    let dump = json_dump(options.cluster_nodes, Shape::Typical);
    heading(format!(
        "cluster: {} nodes, the first three a median of three runs",
        options.cluster_nodes
    ));
    let one_node = format!("forecast {}", node_name(0));
    let [one_node, plan, rehearsal] = in_turns([
        &|| ask(&dump, &one_node, options),
        &|| ask(&dump, "plan --max-unavailable 10", options),
        &|| ask(&dump, "rehearse", options),
    ]);
    cost_row("forecast NODE", one_node);
    for (label, roll) in [("plan --max-unavailable 10", plan), ("rehearse", rehearsal)] {
        cost_row(label, roll);
        let (cpu, base) = (roll.cpu_seconds, one_node.cpu_seconds);
        ceiling("  CPU beside forecast NODE", cpu, base, MOST_FOR_A_ROLL);
    }
    let zone = format!("-l {ZONE}=zone-0");
    for (label, command) in [
        (
            "rehearse with a surge",
            "rehearse --max-surge 1 --max-unavailable 0",
        ),
        ("nodes", "nodes"),
        ("check -A", "check -A"),
        ("forecast of a zone", &format!("forecast {zone}")),
        (
            "the failure of a zone",
            &format!("forecast --failure {zone}"),
        ),
        ("snapshot", "snapshot"),
    ] {
        cost_row(label, ask(&dump, command, options));
    }
}

fn crowded(options: &Options) {
    let nodes = options.dump_nodes;
    heading(format!(
        "crowded: plan at {nodes} nodes, median of three runs"
    ));
    let [typical, crowded] = [Shape::Typical, Shape::Crowded].map(|it| json_dump(nodes, it));
    let [typical, crowded] = in_turns([&|| ask(&typical, "plan", options), &|| {
        ask(&crowded, "plan", options)
    }]);
    cost_row("typical", typical);
    cost_row("333 budgets a namespace", crowded);
    ceiling("beside the typical", crowded.seconds, typical.seconds, 2.0);
}

fn fleet(options: &Options) {
    heading(format!(
        "fleet: {FLEET_CLUSTERS} dumps of {FLEET_NODES} nodes"
    ));
    let dumps = [(); FLEET_CLUSTERS].map(|()| json_dump(FLEET_NODES, Shape::Typical));
    for command in ["nodes", "rehearse"] {
        let mut arguments = vec![command, "--complete", "--each"];
        arguments.extend(dumps.iter().flat_map(|dump| ["-f", dump.name()]));
        let together = cost(&drainsight(), &arguments, None, options.patience());
        cost_row(&format!("{command} --each"), together);
        let alone = dumps.iter().map(|dump| ask(dump, command, options).seconds);
        row(
            "  one after another",
            format!("{:>7.2} s", alone.sum::<f64>()),
        );
    }
}
