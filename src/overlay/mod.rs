//! `--with`: manifests laid over a cluster in memory.

mod node_pool;
mod params;
mod validation;
mod whole;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;

use anyhow::{Result, anyhow};
use jiff::Timestamp;
use serde_json::Value;

use crate::cluster::{Budget, Cluster, Key, Kind, NamedFields, Object, Pod, Text, patch};
use crate::forecast::{Rules, SimulatedCluster};
use crate::source::{Loaded, Written, policy_view};
use crate::wording::some_of;

/// What people take out of a pod template to let it move.
const CONSTRAINTS: [&str; 5] = [
    "affinity",
    "nodeName",
    "nodeSelector",
    "tolerations",
    "topologySpreadConstraints",
];

pub(crate) struct Overlay {
    manifests: Vec<Written>,
    named: BTreeSet<(Kind, Key)>,
    /// Every copy that was read of the objects that the manifests name.
    copies: Mutex<Vec<(Object, Value)>>,
}

#[derive(Default)]
pub(crate) struct Applied {
    /// Each object that was changed, as it is now.
    pub(crate) objects: BTreeMap<(Kind, Key), Value>,
    /// Such as `Deployment shop/web configured`.
    pub(crate) changes: Vec<String>,
    pub(crate) warnings: Vec<String>,
    /// Sorted. `None` unless a NodePool was among the manifests.
    pub(crate) drifted_nodes: Option<Vec<Text>>,
    /// Whether the input leaves open that further nodes drift.
    pub(crate) more_may_drift: bool,
}

impl Overlay {
    pub(crate) fn new(manifests: Vec<Written>) -> Self {
        let named = manifests.iter().filter_map(|it| it.object.as_ref());
        Self {
            named: named.map(|it| (it.kind(), it.meta().key())).collect(),
            manifests,
            copies: Mutex::default(),
        }
    }

    /// Shows it an object of the cluster as that is read. A fact is too little to merge into.
    pub(crate) fn notice(&self, object: &Object, json: &[u8]) {
        if !self.named.is_empty()
            && self.named.contains(&(object.kind(), object.meta().key()))
            && let Ok(whole) = serde_json::from_str(&String::from_utf8_lossy(json))
            && let Ok(mut copies) = self.copies.lock()
        {
            copies.push((object.clone(), whole));
        }
    }

    pub(crate) fn apply(
        self,
        loaded: &mut Loaded,
        rules: &Rules,
        now: Timestamp,
    ) -> Result<Applied> {
        let (is_trimmed, needs) = (loaded.taken_at.is_some(), &loaded.policy_needs);
        let cluster = &mut loaded.cluster;
        let mut applied = Applied::default();
        let mut manifests = Vec::from_iter(&self.manifests);
        manifests.retain(|manifest| !params::apply(manifest, &needs.params, cluster, &mut applied));
        let copies = self.copies.into_inner().unwrap_or_default().into_iter();
        let kept = copies.filter(|(object, _)| {
            let meta = object.meta();
            cluster.object(object.kind(), &meta.namespace, &meta.name) == Some(object)
        });
        let mut applying = Applying {
            stored: (kept.map(|(it, whole)| ((it.kind(), it.meta().key()), whole))).collect(),
            cluster: SimulatedCluster::new(cluster.snapshot(), rules, now),
            applied,
            fields: &needs.fields,
            is_trimmed,
        };
        let pools = self
            .named
            .iter()
            .filter(|(kind, _)| *kind == Kind::NodePool);
        let pools = Vec::from_iter(pools.map(|id| (id, applying.stored.get(id).cloned())));
        let mut unread = BTreeSet::new();
        for manifest in manifests {
            let Some(object) = &manifest.object else {
                unread.insert(&manifest.kind);
                continue;
            };
            let title = format!("{}: {} {}", manifest.location, object.kind(), object.meta());
            let warnings = applying.apply(manifest, object.kind(), object.meta().key());
            let warnings = warnings.map_err(|why| anyhow!("{title} cannot be applied: {why}"))?;
            let warnings = warnings.into_iter().map(|why| format!("{title}: {why}"));
            applying.applied.warnings.extend(warnings);
        }
        *cluster = Cluster::clone(applying.cluster.snapshot());
        let mut applied = applying.applied;
        for (id, before) in pools {
            let edit = node_pool::Edit::new(before, &applying.stored[id], is_trimmed);
            let edit = edit.map_err(|why| anyhow!("NodePool {} cannot be applied: {why}", id.1))?;
            let doubts = edit.doubts(cluster);
            applied.more_may_drift |= doubts.is_some();
            applied.warnings.extend(doubts);
            let drifted = applied.drifted_nodes.get_or_insert_default();
            drifted.extend(edit.mark_drift(cluster));
            drifted.sort_unstable();
        }
        if !unread.is_empty() {
            let kinds = some_of(unread);
            (applied.warnings).push(format!("--with left out what the model lacks: {kinds}"));
        }
        // `check` has a finding for it, and no nodes.
        if cluster.count(Kind::Node) > 0 {
            let budgets = applied.objects.keys().filter_map(|(kind, key)| {
                let budget = cluster.get::<Budget>(&key.namespace, &key.name)?;
                let mut pods = cluster.all_in::<Pod>(&key.namespace);
                let is_idle = !pods.any(|pod| budget.selects(&pod.meta.labels));
                (*kind == Kind::PodDisruptionBudget && is_idle)
                    .then(|| format!("{kind} {key} selects no pod"))
            });
            applied.warnings.extend(budgets);
        }
        Ok(applied)
    }
}

struct Applying<'r> {
    cluster: SimulatedCluster<'r>,
    stored: BTreeMap<(Kind, Key), Value>,
    applied: Applied,
    /// The fields of pods that admission policies need.
    fields: &'r NamedFields,
    /// Whether the stored objects come from a snapshot.
    is_trimmed: bool,
}

impl Applying<'_> {
    fn apply(&mut self, written: &Written, kind: Kind, key: Key) -> Result<Vec<String>, String> {
        validation::check_manifest(self.cluster.snapshot(), kind, &key, written)?;
        let mut before = self.stored.remove(&(kind, key.clone()));
        before.iter_mut().for_each(ensure_annotations);
        // A snapshot holds a Deployment's template only in its ReplicaSets.
        if let Some(whole) = (before.as_mut()).filter(|it| it["spec"]["template"].is_null())
            && kind == Kind::Deployment
            && let Some(known) = self.cluster.manifest_of(kind, &key)
        {
            patch::merge(whole, &known);
        }
        let manifest = writable(&written.json, kind == Kind::Node && before.is_none());
        let mut after = before.clone().unwrap_or_default();
        patch::merge(&mut after, &manifest);
        let mut warnings = Vec::new();
        if kind == Kind::PodDisruptionBudget {
            warnings.extend(settle_budget(&mut after, &manifest));
        }
        let replaced = whole::part_replaced(kind, &manifest);
        if let Some(part) = replaced {
            warnings.extend(lost_constraints(&after, &manifest));
            whole::prune(&mut after[part], &manifest[part]);
        }
        let is_trimmed = self.is_trimmed && before.is_some();
        let lay_over = |view: &mut Value, written: &Value| {
            patch::merge(view, written);
            if replaced.is_some() {
                whole::prune(view, written);
            }
        };
        policy_view::refresh(
            kind,
            &mut after,
            &manifest,
            self.fields,
            is_trimmed,
            lay_over,
        );
        if kind == Kind::NodePool {
            (before.iter_mut().chain([&mut after])).for_each(node_pool::set_defaults);
        }
        if before.as_ref() != Some(&after) {
            validation::check_change(kind, before.as_ref(), &after)?;
            (self.applied.objects).insert((kind, key.clone()), after.clone());
        }
        if (before.as_ref()).is_none_or(|before| facts_differ(kind, before, &after)) {
            warnings.extend(self.cluster.update(kind, before.as_ref(), &after)?);
            let verb = before.as_ref().map_or("created", |_| "configured");
            self.applied.changes.push(format!("{kind} {key} {verb}"));
        }
        self.stored.insert((kind, key), after);
        Ok(warnings)
    }
}

/// A snapshot holds nothing but facts, so no other difference may set a controller off.
fn facts_differ(kind: Kind, before: &Value, after: &Value) -> bool {
    let facts = |whole: &Value| {
        let maker = (Kind::WORKLOADS.contains(&kind)).then(|| kind.as_maker(whole));
        let template = maker.and_then(|maker| kind.maker().decode(&maker).ok()?.template());
        (kind.decode(whole.to_string().as_bytes()).ok(), template)
    };
    match kind {
        // More of these is read than their facts hold.
        Kind::CronJob | Kind::NodePool => before != after,
        _ => facts(before) != facts(after),
    }
}

/// Without what only the API server writes. A new Node alone brings its status.
fn writable(manifest: &Value, keeps_status: bool) -> Value {
    let mut manifest = manifest.clone();
    let mut take_out = |path: &str, fields: &[&str]| {
        if let Some(Value::Object(map)) = manifest.pointer_mut(path) {
            map.retain(|name, _| !fields.contains(&name.as_str()));
        }
    };
    take_out("", if keeps_status { &[] } else { &["status"] });
    take_out(
        "/metadata",
        &[
            "creationTimestamp",
            "deletionTimestamp",
            "generation",
            "managedFields",
            "resourceVersion",
            "uid",
        ],
    );
    ensure_annotations(&mut manifest);
    manifest
}

/// kubectl always adds one of its own, so a null there removes nothing.
fn ensure_annotations(whole: &mut Value) {
    if !whole["metadata"]["annotations"].is_object() {
        whole["metadata"]["annotations"] = Value::Object(Default::default());
    }
}

/// A budget's selector is replaced whole, and it has one limit. Helm and Argo CD would drop the
/// other, so that is a warning and no error.
fn settle_budget(after: &mut Value, manifest: &Value) -> Option<String> {
    let (spec, written) = (after.get_mut("spec")?.as_object_mut()?, &manifest["spec"]);
    if written["selector"].is_object() {
        spec.insert("selector".into(), written["selector"].clone());
    }
    let limits = ["minAvailable", "maxUnavailable"];
    let stale = limits.into_iter().find(|name| written[name].is_null())?;
    (limits.iter().all(|name| spec.contains_key(*name))).then(|| {
        spec.remove(stale);
        format!("its {stale} is taken to go; kubectl apply needs {stale}: null for that")
    })
}

/// Nothing shows who set them, and one that was set by hand would outlast the manifest.
fn lost_constraints(merged: &Value, manifest: &Value) -> Option<String> {
    let [merged, written] = [merged, manifest].map(|it| &it["spec"]["template"]["spec"]);
    let is_lost = |name: &&str| !merged[name].is_null() && written[name].is_null();
    let lost = some_of(CONSTRAINTS.into_iter().filter(is_lost));
    (!lost.is_empty()).then(|| {
        format!(
            "it is taken to lose its {lost}, which this whole manifest leaves out; kubectl apply \
             and Helm remove only what they have set before"
        )
    })
}
