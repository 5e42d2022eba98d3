//! Seeded random quantities and selectors, read by Drainsight and by the real API server.

use std::collections::BTreeSet;

use fastrand::Rng;
use harness::api::name_of;
use harness::objects::{node, object};
use harness::plane::Plane;
use harness::process::Run;
use serde_json::{Map, Value, json};

const DRAINSIGHT: &str = env!("CARGO_BIN_EXE_drainsight");

fn random_quantity(rng: &mut Rng) -> String {
    let suffixes = [
        "", "n", "u", "m", "k", "M", "G", "T", "Ki", "Mi", "Gi", "Ti", "e3", "E2", "e-2", "e+1",
    ];
    let mut digits = |most| {
        (0..rng.usize(1..=most))
            .map(|_| rng.digit(10))
            .collect::<String>()
    };
    let (whole, fraction) = (digits(5), digits(7));
    let number = match rng.u8(..4) {
        0 => whole,
        1 => format!(".{fraction}"),
        2 => format!("+{whole}"),
        _ => format!("{whole}.{fraction}"),
    };
    number + rng.choice(suffixes).unwrap()
}

/// A snapshot writes each quantity in one form, so equal amounts come out as equal text.
fn as_drainsight_reads(plane: &Plane, quota: &Value) -> Value {
    let list = json!([quota, node("a").0]).to_string();
    let snapshot = plane
        .command(DRAINSIGHT)
        .args(["snapshot", "-f", "-"])
        .input(&list)
        .succeed();
    let snapshot: Value = serde_json::from_str(&snapshot).unwrap();
    let mut items = snapshot["items"].as_array().unwrap().iter();
    items.find(|item| item["kind"] == "ResourceQuota").unwrap()["spec"]["hard"].clone()
}

#[test]
fn a_quantity_means_what_the_api_server_makes_of_it() {
    let plane = Plane::start_api_only();
    let mut rng = Rng::with_seed(1);
    let hard: Map<_, _> = (0..2_000)
        .map(|n| {
            (
                format!("requests.hugepages-{n}Mi"),
                random_quantity(&mut rng).into(),
            )
        })
        .collect();
    let written = object("v1", "ResourceQuota", "all")
        .namespace("default")
        .spec(json!({"hard": hard}))
        .0;
    let stored = plane.create(written.clone());
    assert_ne!(
        stored["spec"]["hard"], written["spec"]["hard"],
        "the server rewrites quantities"
    );

    let (ours, theirs) = (
        as_drainsight_reads(&plane, &written),
        as_drainsight_reads(&plane, &stored),
    );
    for (name, text) in &hard {
        assert!(ours[name].is_string());
        assert_eq!(
            ours[name], theirs[name],
            "{text} is stored as {}",
            stored["spec"]["hard"][name]
        );
    }
}

fn random_selector(rng: &mut Rng) -> String {
    let count = rng.usize(1..=3);
    let requirement = |_| {
        let (key, one, other) = (
            rng.char('a'..='c'),
            rng.char('x'..='z'),
            rng.char('x'..='z'),
        );
        match rng.u8(..7) {
            0 => format!("{key}"),
            1 => format!("!{key}"),
            2 => format!("{key}={one}"),
            3 => format!("{key}=={one}"),
            4 => format!("{key}!={one}"),
            5 => format!("{key} in ({one}, {other})"),
            _ => format!("{key} notin ({one},{other})"),
        }
    };
    (0..count).map(requirement).collect::<Vec<_>>().join(",")
}

#[test]
fn a_selector_picks_the_nodes_that_the_api_server_picks() {
    let plane = Plane::start_api_only();
    let mut rng = Rng::with_seed(2);
    for number in 0..24 {
        let mut labelled = node(&format!("n{number}"));
        for key in ["a", "b", "c"] {
            if let Some(value) = rng
                .choice([None, Some(""), Some("x"), Some("y"), Some("z")])
                .unwrap()
            {
                labelled = labelled.label(key, value);
            }
        }
        plane.create(labelled);
    }
    let dump = plane.kubectl(&["get", "nodes", "-o", "json"]);
    for _ in 0..60 {
        let selector = random_selector(&mut rng);
        let query = selector.replace(' ', "%20").replace('=', "%3D");
        let listed = plane
            .api()
            .list(&format!("/api/v1/nodes?labelSelector={query}"));
        let theirs: BTreeSet<_> = listed.iter().map(name_of).collect();
        let mut command = plane.command(DRAINSIGHT);
        command
            .args(["nodes", "-f", "-", "-o", "json", "-l", &selector])
            .input(&dump);
        if theirs.is_empty() {
            assert!(command.fail().contains("matches"), "{selector}");
            continue;
        }
        let answer: Value = serde_json::from_str(&command.succeed()).unwrap();
        let ours: BTreeSet<_> = answer["nodes"]
            .as_array()
            .unwrap()
            .iter()
            .map(|row| row["name"].as_str().unwrap())
            .collect();
        assert_eq!(ours, theirs, "{selector}");
    }
}
