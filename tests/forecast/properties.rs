//! What holds for every cluster, tried on seeded random ones.

use drainsight::api::{Confidence, Eviction, Fate};
use fastrand::Rng;
use harness::objects::{budget, deployment, node, stateful_set};
use serde_json::json;

use crate::dump::Dump;
use crate::recorded::Recording;

#[test]
fn the_order_of_the_input_never_matters() {
    let mut rng = Rng::with_seed(1);
    for mut recording in Recording::all().step_by(3) {
        let expected = recording.dump.forecasts(&recording.nodes());
        rng.shuffle(&mut recording.dump.items);
        let mut nodes = recording.nodes();
        nodes.reverse();
        assert_eq!(
            recording.dump.forecasts(&nodes),
            expected,
            "{}",
            recording.name
        );
    }
}

#[test]
fn a_nodes_verdict_among_all_nodes_is_that_of_its_own_forecast() {
    for recording in Recording::all()
        .filter(|recording| recording.name.starts_with("random_"))
        .step_by(2)
    {
        let listing = recording.dump.json(&["nodes"]);
        for row in listing["nodes"].as_array().unwrap() {
            let name = row["name"].as_str().unwrap();
            assert_eq!(
                row["verdict"],
                recording.dump.forecasts(&[name])[0].verdict.to_string(),
                "{}: {name}",
                recording.name
            );
        }
    }
}

/// Whether the requests can all be placed in those amounts of free room.
fn can_pack(requests: &[u32], free: &mut [u32]) -> bool {
    let Some((&request, rest)) = requests.split_first() else {
        return true;
    };
    (0..free.len()).any(|node| {
        let Some(left) = free[node].checked_sub(request) else {
            return false;
        };
        free[node] = left;
        let packed = can_pack(rest, free);
        free[node] += request;
        packed
    })
}

#[test]
fn room_is_never_oversubscribed_and_never_left_unused() {
    for seed in 0..60 {
        let mut rng = Rng::with_seed(seed);
        let mut dump = Dump::with_nodes(&["a", "b"]);
        let mut free: Vec<u32> = (0..rng.usize(1..=3)).map(|_| rng.u32(1..=8)).collect();
        for (number, cpu) in free.iter().enumerate() {
            dump.add(node(&format!("n{number}")).room(&cpu.to_string(), "16Gi"));
        }
        let requests: Vec<u32> = (0..rng.usize(2..=4)).map(|_| rng.u32(1..=4)).collect();
        for (number, cpu) in requests.iter().enumerate() {
            let (name, replicas) = (format!("w{number}"), rng.u32(1..=3));
            let workload = if rng.bool() {
                deployment(&name, replicas)
            } else {
                stateful_set(&name, replicas).spec(json!({"podManagementPolicy": "Parallel"}))
            };
            let nodes: Vec<_> = (0..replicas)
                .map(|_| if rng.bool() { "a" } else { "b" })
                .collect();
            dump.run(workload.cpu(&cpu.to_string()), &nodes);
            if rng.bool() {
                dump.add(budget(&name, 1));
            }
        }
        let statuses = dump.forecasts(&["a", "b"]);
        let leaving = || {
            statuses
                .iter()
                .flat_map(|status| &status.pods)
                .filter(|row| row.eviction != Eviction::Blocked)
        };
        let request = |name: &str| requests[usize::from(name.as_bytes()[1] - b'0')];
        let moved: Vec<_> = leaving()
            .filter(|row| row.fate == Fate::Moves)
            .map(|row| request(&row.name))
            .collect();
        assert!(
            can_pack(&moved, &mut free),
            "seed {seed}: {moved:?} do not fit in {free:?}"
        );
        let total: u32 = statuses
            .iter()
            .flat_map(|status| &status.pods)
            .map(|row| request(&row.name))
            .sum();
        if free.iter().any(|&room| room >= total) {
            assert!(
                leaving()
                    .all(|row| (row.fate, row.confidence) == (Fate::Moves, Confidence::Certain)),
                "seed {seed}"
            );
        }
    }
}
