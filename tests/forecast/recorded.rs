//! Every drain in `tests/drains` really happened. The forecast must agree with each.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
};

use drainsight::api::{Confidence, Eviction, Fate, PodReport, Reason, Verdict};
use serde::Deserialize;
use serde_json::Value;

use crate::dump::Dump;

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/drains");

/// The workloads whose forecast differs from the recording, and why. Each must be only `Likely`.
const EXPECTED_MISSES: [(&str, &str); 7] = [
    // A race between two workloads that went the other way.
    ("budget_forgets_a_controller", "Deployment/default/one"),
    ("budget_forgets_a_controller", "Deployment/default/two"),
    // Devices are not modelled.
    ("device_claim_has_no_other_node", "Deployment/default/model"),
    // Nothing served these in the recording. On a real cluster something placed the running pod.
    (
        "outside_the_scheduler",
        "Deployment/default/other-scheduler",
    ),
    ("outside_the_scheduler", "ReplicaSet/default/device-claim"),
    // Races that went the less usual way.
    ("random_1", "Deployment/default/app0"),
    ("random_20", "Deployment/default/app6"),
];

/// The Job pods whose result depends on their exit code, which no forecast can know.
const DECIDED_BY_EXIT_CODE: usize = 52;

/// The other pods whose result depends on something that the recording does not hold: what admission
/// does, what placed a pod that does not fit, a device, or why a controller fails.
const DECIDED_BY_THE_UNSEEN: usize = 32;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Observed {
    nodes: Vec<String>,
    required_flags: BTreeSet<String>,
    pods: Vec<ObservedPod>,
    harm: Option<String>,
}

impl Observed {
    fn did_harm(&self) -> bool {
        let is_harmed = |pod: &ObservedPod| {
            matches!(pod.eviction, Eviction::Blocked | Eviction::Hangs)
                || matches!(pod.fate, Some(Fate::Lost | Fate::Stranded | Fate::Returns))
        };
        self.harm.is_some() || self.pods.iter().any(is_harmed)
    }
}

#[derive(Debug, Deserialize)]
struct ObservedPod {
    pod: String,
    group: String,
    status: String,
    eviction: Eviction,
    fate: Option<Fate>,
}

pub(crate) struct Recording {
    pub(crate) name: String,
    pub(crate) dump: Dump,
    observed: Observed,
}

impl Recording {
    pub(crate) fn all() -> impl Iterator<Item = Self> {
        let entries = fs::read_dir(ROOT)
            .unwrap()
            .map(|entry| entry.unwrap().path());
        let folders: BTreeSet<_> = entries.filter(|path| path.is_dir()).collect();
        folders
            .into_iter()
            .map(|folder| Self::named(folder.file_name().unwrap().to_str().unwrap()))
    }

    pub(crate) fn named(name: &str) -> Self {
        let read = |file| fs::read(Path::new(ROOT).join(name).join(file)).unwrap();
        let mut cluster: Value = serde_json::from_slice(&read("cluster.json")).unwrap();
        Self {
            name: name.to_owned(),
            dump: Dump {
                forbidden: None,
                items: serde_json::from_value(cluster["items"].take()).unwrap(),
            },
            observed: serde_json::from_slice(&read("observed.json")).unwrap(),
        }
    }

    pub(crate) fn nodes(&self) -> Vec<&str> {
        self.observed.nodes.iter().map(String::as_str).collect()
    }
}

/// The forecasts that no observed replica of the workload bears out.
fn unmatched<'r>(
    mut observed: Vec<&ObservedPod>,
    mut said: Vec<&'r PodReport>,
) -> Vec<&'r PodReport> {
    observed.sort_by_key(|pod| pod.fate.is_none());
    said.sort_by_key(|row| row.confidence);
    for pod in observed {
        let agrees = |row: &&PodReport| {
            row.eviction == pod.eviction && pod.fate.is_none_or(|fate| fate == row.fate)
        };
        if let Some(place) = said.iter().position(agrees) {
            said.remove(place);
        }
    }
    said
}

#[test]
fn forecasts_agree_with_real_drains() {
    let mut misses = Vec::new();
    let (mut pods, mut wrong, mut hedged, mut by_exit_code) = (0, 0, 0, 0);
    let mut by_the_unseen = 0;
    for recording in Recording::all() {
        let (name, observed) = (&recording.name, &recording.observed);
        let statuses = recording.dump.forecasts(&recording.nodes());
        let is_safe = statuses
            .iter()
            .all(|status| status.verdict == Verdict::Safe);
        assert!(!(is_safe && observed.did_harm()), "{name}: called Safe");
        let flags: BTreeSet<_> = statuses
            .iter()
            .flat_map(|status| status.required_flags.clone())
            .collect();
        assert_eq!(flags, observed.required_flags, "{name}");
        let rows = statuses.iter().flat_map(|status| &status.pods);
        let rows: BTreeMap<_, _> = rows
            .map(|row| (format!("{}/{}", row.namespace, row.name), row))
            .collect();
        assert_eq!(rows.len(), observed.pods.len(), "{name}");
        let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for pod in &observed.pods {
            assert_eq!(rows[&pod.pod].status, pod.status, "{name}: {}", pod.pod);
            assert_is_explained(rows[&pod.pod], name);
            groups.entry(&pod.group).or_default().push(pod);
        }
        for (group, members) in groups {
            let said = members.iter().map(|pod| rows[&pod.pod]).collect();
            let missed = unmatched(members, said);
            assert!(
                missed
                    .iter()
                    .all(|row| row.confidence == Confidence::Likely),
                "{name}: Certain and wrong: {missed:#?}"
            );
            wrong += missed.len();
            misses.extend(missed.first().map(|_| (name.clone(), group.clone())));
        }
        pods += rows.len();
        hedged += rows
            .values()
            .filter(|row| row.confidence == Confidence::Likely)
            .count();
        let exit_code_decides = |row: &&&PodReport| {
            row.findings
                .iter()
                .any(|finding| finding.reason == Reason::ExitCodeDecides)
        };
        by_exit_code += rows.values().filter(exit_code_decides).count();
        by_the_unseen += rows
            .values()
            .filter(|row| !exit_code_decides(row) && hangs_on_the_unseen(row))
            .count();
    }
    println!("{} of {pods} pods right, {hedged} hedged", pods - wrong);
    assert_eq!(
        misses,
        EXPECTED_MISSES.map(|(drain, group)| (drain.to_owned(), group.to_owned()))
    );
    assert_eq!(by_exit_code, DECIDED_BY_EXIT_CODE);
    assert_eq!(by_the_unseen, DECIDED_BY_THE_UNSEEN);
    let others = hedged - by_exit_code - by_the_unseen;
    assert!(
        others * 100 <= pods * 11,
        "{others} other pods of {pods} are only Likely"
    );
}

fn hangs_on_the_unseen(row: &PodReport) -> bool {
    use Reason::{
        AdmissionRejected, ControllerFailing, DeviceClaims, InjectedAtAdmission, UnexplainedPod,
    };
    row.confidence == Confidence::Likely
        && row.findings.iter().any(|finding| {
            matches!(
                finding.reason,
                AdmissionRejected
                    | ControllerFailing
                    | DeviceClaims
                    | InjectedAtAdmission
                    | UnexplainedPod
            )
        })
}

/// Only a pod that is sure to leave at once and to move may go without a word.
fn assert_is_explained(row: &PodReport, drain: &str) {
    let plain = (row.eviction, row.fate, row.confidence)
        == (Eviction::Allowed, Fate::Moves, Confidence::Certain);
    assert!(plain || !row.findings.is_empty(), "{drain}: {row:#?}");
    assert!(
        row.findings
            .iter()
            .all(|finding| !finding.message.is_empty() && !finding.remedy.is_empty()),
        "{drain}: {row:#?}"
    );
    let has = |reason| row.findings.iter().any(|finding| finding.reason == reason);
    let causes = row
        .findings
        .iter()
        .filter(|finding| finding.reason < Reason::Unschedulable)
        .count();
    let all_cordoned = row
        .findings
        .iter()
        .any(|finding| finding.remedy.contains("uncordon another"));
    assert!(
        !has(Reason::Unschedulable) || causes > 0 || all_cordoned,
        "{drain}: no cause in {row:#?}"
    );
}
