//! What the API server and Karpenter make of an edited NodePool.

use std::collections::HashSet;
use std::sync::Arc;

use jiff::SignedDuration;
use serde_json::{Value, json};

use crate::cluster::{Cluster, Kind, Labels, NodeClaim, NodePool, Object, Text};

/// Fills in the defaults of Karpenter's CRD, as the API server does after every write.
pub(super) fn set_defaults(pool: &mut Value) {
    let mut set = |path: &str, defaults: Value| {
        if let (Some(Value::Object(fields)), Value::Object(defaults)) =
            (pool.pointer_mut(path), defaults)
        {
            for (name, value) in defaults {
                fields.entry(name).or_insert(value);
            }
        }
    };
    set("/spec/template/spec", json!({"expireAfter": "720h"}));
    set("/spec", json!({"disruption": {}}));
    let disruption = json!({
        "budgets": [{}],
        "consolidateAfter": "0s",
        "consolidationPolicy": "WhenEmptyOrUnderutilized",
    });
    set("/spec/disruption", disruption);
    let budgets = (pool.pointer_mut("/spec/disruption/budgets")).and_then(Value::as_array_mut);
    for budget in (budgets.into_iter().flatten()).filter_map(Value::as_object_mut) {
        budget.entry("nodes").or_insert("10%".into());
    }
}

/// A NodePool before the first of its manifests, and after the last.
pub(super) struct Edit {
    before: Option<Version>,
    after: Version,
    /// Whether `before` comes from a snapshot, and so has only the annotations that are read.
    is_trimmed: bool,
}

struct Version {
    pool: Arc<NodePool>,
    /// All those of its template.
    annotations: serde_json::Map<String, Value>,
}

impl Version {
    fn of(mut whole: Value) -> Result<Self, String> {
        set_defaults(&mut whole);
        let annotations = whole["spec"]["template"]["metadata"]["annotations"].as_object();
        match Kind::NodePool.decode(whole.to_string().as_bytes()) {
            Ok(Object::NodePool(pool)) => Ok(Self {
                pool,
                annotations: annotations.cloned().unwrap_or_default(),
            }),
            Ok(_) => unreachable!("a kind decodes to its own fact"),
            Err(error) => Err(error.to_string()),
        }
    }

    /// What `NodePool.Hash` covers, as far as the fact holds it: the template without its
    /// requirements. Lists count as sets, and durations by their length.
    fn hashed(&self) -> impl PartialEq {
        let template = &self.pool.spec.template;
        let spec = &template.spec;
        let taints = [&spec.taints, &spec.startup_taints].map(|it| HashSet::<_>::from_iter(&**it));
        let durations = [&spec.expire_after, &spec.termination_grace_period]
            .map(|text| text.parse::<SignedDuration>().ok());
        (&template.metadata, taints, &spec.node_class_ref, durations)
    }

    fn admits(&self, labels: &Labels) -> bool {
        let mut requirements = self.pool.spec.template.spec.requirements.iter();
        requirements.all(|it| it.accepts(labels.get(&it.key).map(Text::as_str)))
    }
}

impl Edit {
    pub(super) fn new(
        before: Option<Value>,
        after: &Value,
        is_trimmed: bool,
    ) -> Result<Self, String> {
        Ok(Self {
            before: before.map(Version::of).transpose()?,
            after: Version::of(after.clone())?,
            is_trimmed,
        })
    }

    fn changes_hash(&self) -> bool {
        self.before.as_ref().is_some_and(|before| {
            before.hashed() != self.after.hashed()
                || (!self.is_trimmed && before.annotations != self.after.annotations)
        })
    }

    /// Why more nodes may drift than are marked.
    pub(super) fn doubts(&self, cluster: &Cluster) -> Option<String> {
        let pool = &self.after.pool;
        let has_unread_annotations =
            self.after.annotations.len() > pool.spec.template.metadata.annotations.len();
        let why = match &self.before {
            // Manifests alone have no nodes to drift.
            _ if cluster.count(Kind::Node) == 0 => return None,
            None if cluster.is_complete(Kind::NodePool) => return None,
            None => "the NodePools were not all read, so it is taken to be new",
            Some(_) if !cluster.is_complete(Kind::NodeClaim) => "the NodeClaims were not all read",
            Some(_) if self.is_trimmed && has_unread_annotations && !self.changes_hash() => {
                "a snapshot does not show whether its template's annotations change"
            }
            Some(_) => return None,
        };
        Some(format!(
            "more nodes of NodePool {} may drift: {why}",
            pool.meta
        ))
    }

    /// Marks the pool's claims as Karpenter's drift controller would, and gives their Nodes.
    pub(super) fn mark_drift(&self, cluster: &mut Cluster) -> Vec<Text> {
        let (name, changes_hash) = (&self.after.pool.meta.name, self.changes_hash());
        let drifts = |claim: &&NodeClaim| {
            let labels = &claim.meta.labels;
            let met_them = || self.before.as_ref().is_none_or(|it| it.admits(labels));
            labels.is(NodePool::LABEL, name)
                && !claim.meta.is_deleting()
                && (changes_hash || (met_them() && !self.after.admits(labels)))
        };
        let reason = match changes_hash {
            true => "NodePoolDrifted",
            false => "RequirementsDrifted",
        };
        let mut nodes = Vec::new();
        for mut claim in Vec::from_iter(cluster.all().filter(drifts).cloned()) {
            let node = cluster.object(Kind::Node, "", &claim.status.node_name);
            nodes.extend(node.map(|node| node.meta().name.clone()));
            claim.mark_drifted(reason);
            cluster.insert(Object::NodeClaim(Arc::new(claim)));
        }
        nodes
    }
}
