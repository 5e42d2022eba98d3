//! A replayed remedy as manifests, and the manifests of several problems as one list.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::edit::Edit;
use crate::assess::Problem;
use crate::cluster::{Key, Kind, Quantity};

/// The fields of which more serves two remedies as well as less serves one.
const COUNTS: [&str; 4] = ["backoffLimit", "maxReplicas", "minReplicas", "replicas"];

/// It names no node, pod or context that its advice does not, so clusters can share it.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Fix {
    /// What to change, and what the replay showed.
    pub(crate) advice: String,
    pub(crate) manifests: Vec<Manifest>,
    /// The edits that no manifest can say, each with its object's manager's advice.
    pub(super) by_hand: Vec<(Edit, Option<&'static str>)>,
    /// Whether it was found to do harm beside the other fixes, and so is not to be made.
    pub(crate) is_held_back: bool,
}

/// A strategic merge patch that names its object, or else a whole new object.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Manifest {
    pub(crate) kind: Kind,
    pub(crate) key: Key,
    pub(crate) is_new: bool,
    /// Where the change belongs, if another tool manages the object.
    pub(crate) manager: Option<&'static str>,
    /// What the object has already, and would lose to a `kubectl apply` of the patch alone.
    pub(super) restated: Value,
    pub(super) patch: Value,
}

/// One object's manifest, and the problems that ask for it.
pub(crate) struct Change<'a> {
    pub(crate) manifest: Manifest,
    pub(crate) problems: Vec<&'a Problem>,
    /// Those that ask for something which contradicts it.
    pub(crate) overruled: Vec<&'a Problem>,
}

impl Fix {
    pub(crate) fn needs_hand(&self) -> bool {
        !self.by_hand.is_empty()
    }

    /// For each edit that no manifest can say, its command or else where the change belongs.
    pub(crate) fn steps_by_hand(&self, flags: Option<&[String]>) -> impl Iterator<Item = String> {
        self.by_hand
            .iter()
            .filter_map(move |(edit, manager)| match manager {
                Some(advice) => Some((*advice).to_owned()),
                None => edit.command(flags?),
            })
    }

    pub(super) fn adds_pods(&self) -> bool {
        self.manifests.iter().any(|manifest| {
            let spec = &manifest.patch["spec"];
            spec["replicas"].is_number() || spec["minReplicas"].is_number()
        })
    }
}

impl Manifest {
    pub(crate) fn json(&self) -> Value {
        let mut json = json!({
            "apiVersion": self.kind.api_version(),
            "kind": self.kind.name(),
            "metadata": {"name": self.key.name, "namespace": self.key.namespace},
        });
        lay(&mut json, &self.restated);
        lay(&mut json, &self.patch);
        json
    }

    /// Takes in another of the same object, unless the two contradict each other.
    fn absorb(&mut self, other: &Self) -> bool {
        if self.is_new || other.is_new {
            return self.patch == other.patch;
        }
        let mut patch = self.patch.clone();
        let agree = combine(&mut patch, &other.patch, ["", ""]);
        if agree {
            self.patch = patch;
        }
        agree
    }
}

impl<'a> Change<'a> {
    /// One for each object and set of clusters. The gravest problem comes first, so it has the
    /// first claim on room, and its values stand where two contradict each other.
    pub(crate) fn all_for(problems: impl IntoIterator<Item = &'a Problem>) -> Vec<Self> {
        let mut problems = Vec::from_iter(problems);
        problems.sort_by_key(|problem| Reverse(problem.level()));
        let (mut changes, mut places) = (Vec::<Self>::new(), BTreeMap::new());
        for problem in problems {
            let fix = problem.fix.iter().filter(|fix| !fix.is_held_back);
            for manifest in fix.flat_map(|fix| &fix.manifests) {
                let id = (&problem.clusters, manifest.kind, &manifest.key);
                let place = *places.entry(id).or_insert_with(|| {
                    changes.push(Self {
                        manifest: manifest.clone(),
                        problems: Vec::new(),
                        overruled: Vec::new(),
                    });
                    changes.len() - 1
                });
                let change = &mut changes[place];
                if change.manifest.absorb(manifest) {
                    change.problems.push(problem);
                } else {
                    change.overruled.push(problem);
                }
            }
        }
        changes
    }
}

/// Unlike a merge into an object, this keeps a null.
fn lay(json: &mut Value, over: &Value) {
    match (json, over) {
        (Value::Object(fields), Value::Object(others)) => {
            for (name, other) in others {
                lay(fields.entry(name).or_insert(Value::Null), other);
            }
        }
        (json, _) => json.clone_from(over),
    }
}

/// Makes a patch serve the purpose of another too, and says whether it can.
fn combine(own: &mut Value, other: &Value, [parent, name]: [&str; 2]) -> bool {
    let quantity = |value: &Value| value.as_str()?.parse::<Quantity>().ok();
    let is_larger = match (&mut *own, other) {
        (Value::Object(fields), Value::Object(others)) => {
            return others.iter().all(|(field, other)| {
                let own = fields.entry(field).or_insert_with(|| other.clone());
                combine(own, other, [name, field])
            });
        }
        // Each narrows a budget's selector further.
        (Value::Array(items), Value::Array(others)) if name == "matchExpressions" => {
            let lacking = others.iter().filter(|other| !items.contains(other));
            items.extend(Vec::from_iter(lacking.cloned()));
            return true;
        }
        _ if COUNTS.contains(&name) => other.as_i64() > own.as_i64(),
        _ if parent == "hard" => quantity(other) > quantity(own),
        _ => return own == other,
    };
    if is_larger {
        own.clone_from(other);
    }
    true
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_patches_combine_unless_they_contradict_each_other() {
        let combined = |mut own: Value, other| combine(&mut own, &other, ["", ""]).then_some(own);
        assert_eq!(
            combined(
                json!({"replicas": 2, "hard": {"memory": "2Gi", "cpu": "900m"}}),
                json!({"replicas": 4, "hard": {"memory": "512Mi", "cpu": "1", "pods": "3"}}),
            ),
            Some(json!({"replicas": 4, "hard": {"memory": "2Gi", "cpu": "1", "pods": "3"}})),
        );
        assert_eq!(
            combined(
                json!({"minAvailable": 1}),
                json!({"minAvailable": null, "maxUnavailable": 1}),
            ),
            None
        );
    }
}
