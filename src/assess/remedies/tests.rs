//! A replay shares one model with those after it, so it must take back all that it did.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicUsize;

use super::*;
use crate::api::{Eviction, Fate};
use crate::cluster::Kind;
use crate::source;

fn load(dump: PathBuf) -> Snapshot {
    let request = source::Request {
        retain: &|_, _| Ok(None),
        planned: &[],
        objects_read: &AtomicUsize::new(0),
    };
    let loaded = source::files::load(&[dump], &[], &request);
    loaded.unwrap().cluster.snapshot()
}

/// An edit renumbers pods, so another of a workload's replicas may be the one that goes first.
fn results(forecasts: &[NodeForecast]) -> Vec<(Workload, Eviction, Fate)> {
    let rows = forecasts.iter().flat_map(|forecast| &forecast.pods);
    let mut results = Vec::from_iter(rows.map(|row| (row.workload(), row.eviction, row.fate)));
    results.sort();
    results
}

#[test]
fn replaying_a_remedy_leaves_the_model_as_it_found_it() {
    let (rules, now, mut replayed) = (Rules::default(), Timestamp::now(), 0);
    let recordings = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/drains");
    for entry in fs::read_dir(recordings).unwrap() {
        let dump = entry.unwrap().path().join("cluster.json");
        if !dump.exists() {
            continue;
        }
        let snapshot = load(dump.clone());
        let node = [snapshot.nodes()[0].meta.name.clone()];
        let request = Request::new(&node, Disruption::default());
        let forecasts = SimulatedCluster::new(snapshot.clone(), &rules, now).causes(&request);
        let mut assessment = Evidence::of_forecasts(&forecasts).judge(Policy::NOTHING_ACCEPTED);

        let mut remedies = Remedies::new((&snapshot, &rules, now), Disruption::default(), None);
        remedies.advise(&mut assessment, None);
        let Some(model) = &mut remedies.cluster else {
            continue;
        };
        replayed += 1;
        for &kind in Kind::ALL {
            let is_same = model.snapshot().objects(kind).eq(snapshot.objects(kind));
            assert!(is_same, "{kind} in {}", dump.display());
        }
        let again = model.causes(&request);
        assert_eq!(results(&again), results(&forecasts), "{}", dump.display());
    }
    assert!(replayed > 50, "only {replayed} recordings had a replay");
}
