//! Third-party controllers: the built-in rules, and a user's own.

use drainsight::api::{Confidence::*, Eviction::*, Fate::*, Reason};
use harness::objects::{budget, local_volume, object, pod};
use serde_json::json;
use tempfile::NamedTempFile;

use crate::dump::{Dump, Row, foreign};

fn owned_by(api_version: &str, kind: &str) -> Dump {
    let mut dump = Dump::with_nodes(&["a", "b"]);
    dump.add(pod("p").on("a").owned_by(&foreign(api_version, kind, "x")));
    dump
}

fn saved(bytes: impl AsRef<[u8]>) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    file
}

fn with_rules(dump: &Dump, rules: impl AsRef<[u8]>) -> Row {
    let file = saved(rules);
    Row::of(
        &dump.forecasts(&["a", "--rules", file.path().to_str().unwrap()])[0],
        "p",
    )
}

#[test]
fn built_in_rules_match_on_group_and_kind() {
    for (api_version, kind, fate, confidence) in [
        ("postgresql.cnpg.io/v1", "Cluster", Moves, Certain),
        ("cluster.x-k8s.io/v1beta1", "Cluster", Unknown, Likely),
        ("core.strimzi.io/v1beta2", "StrimziPodSet", Moves, Certain),
        ("longhorn.io/v1beta2", "InstanceManager", Stays, Certain),
        ("kubevirt.io/v1", "VirtualMachineInstance", Unknown, Likely),
        ("argoproj.io/v1alpha1", "Workflow", Lost, Likely),
        (
            "sparkoperator.k8s.io/v1beta2",
            "SparkApplication",
            Lost,
            Likely,
        ),
        ("agones.dev/v1", "GameServer", Lost, Certain),
        ("apps.kruise.io/v1alpha1", "CloneSet", Moves, Likely),
        ("apps.kruise.io/v1beta1", "StatefulSet", Moves, Likely),
        ("apps.kruise.io/v1alpha1", "DaemonSet", Returns, Likely),
        ("tekton.dev/v1", "TaskRun", Lost, Likely),
        (
            "actions.github.com/v1alpha1",
            "EphemeralRunner",
            Lost,
            Likely,
        ),
        (
            "operators.coreos.com/v1alpha1",
            "CatalogSource",
            Moves,
            Likely,
        ),
        ("ray.io/v1", "RayCluster", Moves, Likely),
        ("longhorn.io/v1beta2", "ShareManager", Moves, Likely),
        ("longhorn.io/v1beta2", "BackingImageManager", Stays, Likely),
        (
            "actions.github.com/v1alpha1",
            "AutoscalingListener",
            Moves,
            Likely,
        ),
        ("kubeflow.org/v2beta1", "MPIJob", Moves, Likely),
    ] {
        owned_by(api_version, kind)
            .row("p")
            .is(Allowed, fate, confidence);
    }
}

#[test]
fn a_recreated_pod_still_needs_a_node() {
    let mut dump = Dump::with_nodes(&["a", "b"]);
    let [volume, claim] = local_volume("data", "default", "a");
    dump.add(volume);
    dump.add(claim.annotation("pv.kubernetes.io/bind-completed", "yes"));
    dump.add(pod("p").on("a").claim("data").owned_by(&foreign(
        "postgresql.cnpg.io/v1",
        "Cluster",
        "pg",
    )));
    dump.row("p")
        .is(Allowed, Stranded, Certain)
        .says(Reason::VolumeNodeAffinity, "Volume data");
}

#[test]
fn an_operator_that_does_not_mark_itself_controller_still_recreates_its_pod() {
    let mut dump = owned_by("operators.coreos.com/v1alpha1", "CatalogSource");
    dump.items[2]["metadata"]["ownerReferences"][0]["controller"] = json!(false);
    dump.row("p").is(Allowed, Moves, Likely);
    assert_eq!(dump.forecast().required_flags, ["--force"]);
}

#[test]
fn a_zero_budget_that_its_operator_opens_only_waits() {
    let mut dump = owned_by("example.com/v1", "Widget");
    dump.add(budget("p", 0));
    let rules =
        "rules: [{group: example.com, kind: Widget, afterEviction: Stays, opensBudget: Always}]";
    with_rules(&dump, rules)
        .is(Waits, Stays, Likely)
        .says(Reason::BudgetOpenedByOperator, "Widget x");
}

#[test]
fn a_database_primary_waits_for_a_switchover_and_blocks_when_it_is_alone() {
    let mut dump = owned_by("postgresql.cnpg.io/v1", "Cluster");
    dump.add(budget("p", 0));
    dump.row("p")
        .is(Blocked, Moves, Certain)
        .says(Reason::BudgetNeverOpens, "PodDisruptionBudget p");
    dump.add(
        pod("standby")
            .on("b")
            .owned_by(&foreign("postgresql.cnpg.io/v1", "Cluster", "x")),
    );
    dump.row("p").is(Waits, Moves, Likely);
}

#[test]
fn a_users_rules_add_to_the_built_in_ones_and_override_them() {
    let rules = "rules:
      - {group: example.com, kind: Widget, afterEviction: Recreated, confidence: Certain, note: Ours.}
      - {group: tekton.dev, kind: TaskRun, afterEviction: Restarted}";
    with_rules(&owned_by("example.com/v1", "Widget"), rules)
        .is(Allowed, Moves, Certain)
        .says(Reason::ControllerRule, "Ours.");
    with_rules(&owned_by("tekton.dev/v1", "TaskRun"), rules)
        .is(Allowed, Moves, Likely)
        .says(Reason::WorkRestarts, "TaskRun x");
    with_rules(&owned_by("agones.dev/v1", "GameServer"), rules).is(Allowed, Lost, Certain);
}

#[test]
fn a_rule_picks_ownerless_pods_by_namespace_and_label() {
    let mut dump = Dump::with_nodes(&["a", "b"]);
    dump.add(pod("p").on("a"));
    for (namespace, app, fate) in [
        ("default", "p", Moves),
        ("other", "p", Lost),
        ("default", "q", Lost),
    ] {
        let pods = json!({"namespaces": [namespace], "selector": {"matchLabels": {"app": app}}});
        let rules = json!({"rules": [{"pods": pods, "afterEviction": "Recreated"}]});
        assert_eq!(with_rules(&dump, rules.to_string()).0.fate, fate);
    }
}

#[test]
fn a_users_rule_may_hang_on_a_field_of_its_own_kind() {
    let rules = "rules:
      - group: example.com
        kind: Widget
        afterEviction: Lost
        reads: [{apiVersion: example.com/v1, kind: Widget, plural: widgets}]
        cases:
          - when: {owner: [{key: spec.durable, operator: In, values: ['true']}]}
            afterEviction: Recreated";
    with_rules(&owned_by("example.com/v1", "Widget"), rules)
        .is(Allowed, Unknown, Likely)
        .says(Reason::DataMissing, "hangs on widgets.example.com/x");
    for (durable, fate) in [(true, Moves), (false, Lost)] {
        let mut dump = Dump::with_nodes(&["a", "b"]);
        let widget = object("example.com/v1", "Widget", "x").namespace("default");
        let widget = dump.add(widget.spec(json!({"durable": durable})));
        dump.add(pod("p").on("a").owned_by(&widget));
        with_rules(&dump, rules).is(Allowed, fate, Likely);
    }
}

#[test]
fn a_rule_that_misses_an_owner_by_letter_case_is_a_warning() {
    for (kind, warns) in [("widget", true), ("Widget", false), ("Gadget", false)] {
        let file = saved(format!(
            "rules: [{{group: example.com, kind: {kind}, afterEviction: Lost}}]"
        ));
        let args = ["forecast", "a", "--rules", file.path().to_str().unwrap()];
        let output = owned_by("example.com/v1", "Widget").command(&args);
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "{said}");
        assert_eq!(said.contains("letter case"), warns, "{said}");
    }
}

#[test]
fn a_rules_file_reads_the_same_however_it_was_saved() {
    let text =
        "\u{feff}rules:\r\n- group: example.com\r\n  kind: Widget\r\n  afterEviction: Lost\r\n";
    let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [text.as_bytes(), &utf16] {
        with_rules(&owned_by("example.com/v1", "Widget"), bytes).is(Allowed, Lost, Likely);
    }
    for empty in ["", "# none yet\n", "rules:\n", "rules: []\n"] {
        with_rules(&owned_by("example.com/v1", "Widget"), empty).is(Allowed, Unknown, Likely);
    }
}

#[test]
fn a_bad_rule_is_refused_with_its_place() {
    let good = "rules:\n- {group: a.io, kind: A, afterEviction: Lost}\n";
    for (second, complaint) in [
        (
            "- {group: b.io, kind: B, afterEviction: Vanishes}",
            "line 3",
        ),
        ("- {group: b.io, kind: B, afterEvicton: Lost}", "line 3"),
        ("- {kind: B, afterEviction: Lost}", "line 3"),
        (
            "- {group: b.io/v1, kind: B, afterEviction: Lost}",
            "rule 2 (B): group must not have a version",
        ),
        (
            "- {pods: {selector: {matchLabel: {a: b}}}, afterEviction: Lost}",
            "a selector needs",
        ),
        (
            "- {group: b.io, kind: B, cases: [{when: {}, afterEviction: Lost}]}",
            "no condition",
        ),
        (
            "- {group: b.io, kind: B, cases: [{when: {objects: [{kind: C}]}, afterEviction: Lost}]}",
            "not listed under reads",
        ),
        (
            "- {group: b.io, kind: B, afterEviction: Lost, reads: [{apiVersion: v1, kind: Secret, plural: secrets}]}",
            "reads takes custom resources",
        ),
        (
            "- {webhook: {name: b}, afterEviction: Lost}",
            "rule 2 (webhook): a webhook's rule needs",
        ),
        (
            "- {budgets: [{key: b, operator: Exists}], opensBudget: Always}",
            "labels.KEY",
        ),
        (
            "- {group: b.io, kind: B, cases: [{when: {pod: [{key: redy, operator: Exists}]}, afterEviction: Lost}]}",
            "a pod has no such key",
        ),
        ("- {group: b.io, kind: B}", "rule 2 (B): it says nothing"),
        (
            "- {group: apps, kind: ReplicaSet, afterEviction: Lost}",
            "rule 2 (ReplicaSet)",
        ),
        (
            "- {group: a.io, kind: A, afterEviction: Recreated}",
            "rule 2 (A): an earlier rule",
        ),
    ] {
        let file = saved(format!("{good}{second}\n"));
        let path = file.path().to_str().unwrap();
        let output = owned_by("a.io/v1", "A").command(&["forecast", "a", "--rules", path]);
        let message = String::from_utf8_lossy(&output.stderr);
        assert_eq!(
            (output.status.code(), output.stdout.len()),
            (Some(1), 0),
            "{message}"
        );
        assert!(
            message.contains(complaint) && message.contains(path),
            "{message}"
        );
    }
}
