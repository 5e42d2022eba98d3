//! Every drain in `tests/drains` really happened. The forecast must agree with each.

use std::{collections::BTreeMap, path::Path};

use drainsight::api::{Confidence, Eviction, Fate, PodReport, Reason};
use harness::recording::{Observed, recordings_in};
use harness::score::{Score, statuses_in};

use crate::dump::Dump;

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/drains");

// Each of these lists and counts is a ceiling: a forecast may do better, and never worse.

/// The workloads whose forecast may differ from the recording, and why. Each must be only `Likely`.
const KNOWN_MISSES: &[(&str, &str)] = &[
    // A race between two workloads that went the other way.
    ("budget_forgets_a_controller", "Deployment/default/one"),
    ("budget_forgets_a_controller", "Deployment/default/two"),
    // The recording does not hold the slices and the claims.
    ("device_claim_has_no_other_node", "Deployment/default/model"),
    // Whether a finalizer's controller acts, and whether a label is added again, cannot be read.
    ("ephemeral_claim_outlives_its_pod", "StatefulSet/default/db"),
    ("injected_label_is_repelled", "Deployment/default/web"),
    // One failing pod does not show that the next will fail.
    ("newest_replica_is_failing", "ReplicaSet/default/web"),
    // Nothing served these in the recording. On a real cluster something placed the running pod.
    (
        "outside_the_scheduler",
        "Deployment/default/other-scheduler",
    ),
    ("outside_the_scheduler", "ReplicaSet/default/device-claim"),
    // The recording lacks the ConfigMap that its policy takes as a parameter.
    ("policy_denies_replacement", "Deployment/default/web"),
    // Races that went the less usual way.
    ("random_1", "Deployment/default/app0"),
    ("random_20", "Deployment/default/app6"),
    // The Secrets that a pod uses are not read.
    ("service_account_limits_secrets", "Deployment/default/web"),
];

/// The Job pods whose result depends on their exit code, which no forecast can know.
const DECIDED_BY_EXIT_CODE: usize = 53;

/// The other pods whose result depends on something that the recording does not hold: what admission
/// does, how soon a webhook stops answering, what placed a pod that does not fit, a device, or why a
/// controller fails. By recording.
const DECIDED_BY_THE_UNSEEN: &[(&str, usize)] = &[
    ("adoption_and_release", 2),
    ("default_requests_under_a_quota", 1),
    ("device_claim_has_no_other_node", 1),
    ("extended_resource_served_by_dra", 1),
    ("fargate", 1),
    ("injected_label_is_repelled", 1),
    ("injected_sidecars", 2),
    ("limit_range_defaults_were_raised", 1),
    ("limit_range_defaults_were_removed", 1),
    ("newest_replica_is_failing", 2),
    ("outside_the_scheduler", 1),
    ("parallel_statefulset_stuck_on_claim", 1),
    ("pod_security_controls_not_checked", 4),
    ("pod_security_enforced_later", 5),
    ("pod_security_versions_and_modes", 1),
    ("policy_denies_replacement", 2),
    ("quota_and_changed_templates", 2),
    ("replicaset_templates", 3),
    ("statefulset_ordering", 1),
    ("statefulset_quarantined_pod", 2),
    ("unusual_resources", 3),
    ("vpa_on_a_deployment", 1),
    ("vpa_on_a_rollout", 1),
    ("webhook_is_a_bare_pod", 3),
    ("webhook_is_held_by_its_budget", 1),
    ("webhook_is_stranded", 3),
    ("webhook_on_claims_is_down", 1),
    ("webhook_refuses_its_own_replacement", 3),
    ("webhooks_guard_each_other", 2),
];

/// The recordings that were made to hang on a race or on another program, and their `Likely` pods.
const MADE_TO_BE_DOUBTFUL: &[(&str, usize)] = &[
    ("affinity_by_namespace_label", 1),
    ("anti_affinity_by_namespace_label", 1),
    ("budget_gains_a_controller", 2),
    ("ephemeral_claim_outlives_its_pod", 1),
    ("service_account_limits_secrets", 1),
    ("statefulset_lower_ordinal_takes_quota", 1),
];

pub(crate) struct Recording {
    pub(crate) name: String,
    pub(crate) dump: Dump,
    observed: Observed,
}

impl Recording {
    pub(crate) fn all() -> impl Iterator<Item = Self> {
        recordings_in(Path::new(ROOT))
            .into_iter()
            .map(|folder| Self::named(folder.file_name().unwrap().to_str().unwrap()))
    }

    pub(crate) fn named(name: &str) -> Self {
        let folder = Path::new(ROOT).join(name);
        Self {
            name: name.to_owned(),
            dump: Dump::read(&folder.join("cluster.json")),
            observed: Observed::read(&folder),
        }
    }

    pub(crate) fn nodes(&self) -> Vec<&str> {
        self.observed.nodes.iter().map(String::as_str).collect()
    }

    /// Some row of its forecast has that finding.
    #[track_caller]
    pub(crate) fn assert_says(&self, reason: Reason, words: &str) {
        let statuses = self.dump.forecasts(&self.nodes());
        let rows = statuses.iter().flat_map(|status| &status.pods);
        let findings = Vec::from_iter(rows.flat_map(|row| &row.findings));
        let is_said =
            (findings.iter()).any(|each| each.reason == reason && each.message.contains(words));
        assert!(
            is_said,
            "{}: no {reason} with {words:?} in {findings:#?}",
            self.name
        );
    }
}

#[test]
fn forecasts_agree_with_real_drains() {
    let (mut total, mut misses) = (Score::default(), Vec::new());
    let (mut by_exit_code, mut by_the_unseen) = (0, BTreeMap::new());
    for recording in Recording::all() {
        let (name, observed) = (&recording.name, &recording.observed);
        let output = recording.dump.json(&observed.arguments());
        let score = Score::of(observed, &output);
        assert!(score.keeps_promises(), "{name}: {score:#?}");
        let missed = score.misses.iter();
        misses.extend(missed.map(|miss| (name.clone(), miss.subject.clone())));
        if let Some(&(_, hedged)) = MADE_TO_BE_DOUBTFUL.iter().find(|(own, _)| own == name) {
            assert!(score.hedged <= hedged, "{name}: {score:#?}");
        } else {
            total.add(score);
        }
        for row in statuses_in(&output).iter().flat_map(|status| &status.pods) {
            assert_is_explained(row, name);
            let mut reasons = row.findings.iter().map(|finding| finding.reason);
            if reasons.any(|reason| reason == Reason::ExitCodeDecides) {
                by_exit_code += 1;
            } else if hangs_on_the_unseen(row) {
                *by_the_unseen.entry(name.clone()).or_default() += 1;
            }
        }
    }
    misses.retain(|(drain, workload)| !KNOWN_MISSES.contains(&(drain, workload)));
    assert!(misses.is_empty(), "these misses are new: {misses:#?}");
    assert!(by_exit_code <= DECIDED_BY_EXIT_CODE, "{by_exit_code}");
    for (drain, pods) in &by_the_unseen {
        let known = DECIDED_BY_THE_UNSEEN.iter().find(|(name, _)| name == drain);
        assert!(
            known.is_some_and(|(_, most)| pods <= most),
            "{pods} pods of {drain} hang on what it does not hold"
        );
    }
    let (pods, hedged) = (total.answers, total.hedged);
    let others = hedged - by_exit_code - by_the_unseen.values().sum::<usize>();
    assert!(
        others * 1000 <= pods * 98,
        "{others} other pods of {pods} are only Likely"
    );
}

#[test]
fn a_replica_whose_result_is_there_in_every_run_is_certain() {
    let recording = Recording::named("budget_gains_a_controller");
    let statuses = recording.dump.forecasts(&recording.nodes());
    let rows = statuses.iter().flat_map(|status| &status.pods);
    let of_web = rows.filter(|row| row.name.starts_with("web-"));
    let mut answers = Vec::from_iter(of_web.map(|row| (row.eviction, row.confidence)));
    answers.sort();
    assert_eq!(
        answers,
        [
            (Eviction::Allowed, Confidence::Certain),
            (Eviction::Blocked, Confidence::Likely)
        ]
    );
}

fn hangs_on_the_unseen(row: &PodReport) -> bool {
    use Reason::{
        AdmissionRejected, ControllerFailing, DeviceClaims, InjectedAtAdmission,
        PolicyNotEvaluated, UnexplainedPod, WebhookRefusesReplacement,
    };
    row.confidence == Confidence::Likely
        && row.findings.iter().any(|finding| {
            matches!(
                finding.reason,
                AdmissionRejected
                    | ControllerFailing
                    | DeviceClaims
                    | InjectedAtAdmission
                    | PolicyNotEvaluated
                    | UnexplainedPod
                    | WebhookRefusesReplacement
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
    let mut messages = row.findings.iter().map(|finding| &finding.message);
    let all_cordoned =
        messages.any(|text| text.ends_with("node(s) were unschedulable.") && !text.contains(','));
    assert!(
        !has(Reason::Unschedulable) || causes > 0 || all_cordoned,
        "{drain}: no cause in {row:#?}"
    );
}
