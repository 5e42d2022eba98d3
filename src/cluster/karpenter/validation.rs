//! What Karpenter's CRDs ask of the fields that are text. Junk in one must not pass for its default.

use jiff::SignedDuration;

use super::{NodeClaimSpec, NodePool, NodePoolSpec};
use crate::cluster::{Node, Requirement, Text};

const REASONS: [&str; 3] = ["Drifted", "Empty", "Underutilized"];

/// Karpenter reads each of these old labels as the one that replaced it.
const RENAMED_LABELS: [(&str, &str); 5] = [
    ("beta.kubernetes.io/arch", "kubernetes.io/arch"),
    ("beta.kubernetes.io/os", "kubernetes.io/os"),
    (
        "beta.kubernetes.io/instance-type",
        "node.kubernetes.io/instance-type",
    ),
    (Node::BETA_ZONE, Node::ZONE),
    (Node::BETA_REGION, Node::REGION),
];

impl NodePool {
    /// Says which field makes no sense, and otherwise settles the template.
    pub(in crate::cluster) fn settle(&mut self) -> Result<(), String> {
        if self.spec == NodePoolSpec::default() {
            return Err("it has no spec".to_owned());
        }
        let disruption = &self.spec.disruption;
        let after = &disruption.consolidate_after;
        check_duration_or_never("spec.disruption.consolidateAfter", after)?;
        for (index, budget) in disruption.budgets.iter().flatten().enumerate() {
            let path = format!("spec.disruption.budgets[{index}]");
            let number = budget.nodes.strip_suffix('%').unwrap_or(&budget.nodes);
            if !budget.nodes.is_empty() && number.parse::<u32>().is_err() {
                return Err(format!("{path}.nodes must be a number or a percentage"));
            }
            let is_known = |reason: &Text| REASONS.contains(&reason.as_str());
            if !budget.reasons.iter().flatten().all(is_known) {
                let known = REASONS.join(", ");
                return Err(format!("{path}.reasons must be among {known}"));
            }
            if budget.schedule.is_empty() != budget.duration.is_empty() {
                return Err(format!(
                    "{path} must have a schedule and a duration, or neither"
                ));
            }
            check_duration(&format!("{path}.duration"), &budget.duration)?;
        }
        self.spec.template.spec.settle("spec.template.spec")
    }
}

impl NodeClaimSpec {
    /// Says which field under `path` makes no sense, and otherwise rewrites the requirements as
    /// those of a node selector.
    pub(in crate::cluster) fn settle(&mut self, path: &str) -> Result<(), String> {
        check_duration_or_never(&format!("{path}.expireAfter"), &self.expire_after)?;
        let grace = &self.termination_grace_period;
        check_duration(&format!("{path}.terminationGracePeriod"), grace)?;
        let settled = (self.requirements.iter().enumerate()).map(|(index, requirement)| {
            as_in_node_selector(requirement.clone()).ok_or_else(|| {
                format!("{path}.requirements[{index}] must have an operator that fits its values")
            })
        });
        self.requirements = settled.collect::<Result<_, _>>()?;
        Ok(())
    }
}

/// Only Karpenter has `Gte` and `Lte`.
fn as_in_node_selector(mut requirement: Requirement) -> Option<Requirement> {
    if let Some((_, new)) = (RENAMED_LABELS.iter()).find(|(old, _)| requirement.key == *old) {
        requirement.key = (*new).into();
    }
    let (operator, shift) = match requirement.operator.as_str() {
        "In" | "NotIn" | "Exists" | "DoesNotExist" => return Some(requirement),
        "Gt" => ("Gt", 0),
        "Gte" => ("Gt", -1),
        "Lt" => ("Lt", 0),
        "Lte" => ("Lt", 1),
        _ => return None,
    };
    let [bound] = &mut requirement.values[..] else {
        return None;
    };
    *bound = (bound.parse::<i64>().ok()?.checked_add(shift)?.to_string()).into();
    requirement.operator = operator.into();
    Some(requirement)
}

/// An absent one is fine.
fn check_duration(path: &str, text: &str) -> Result<(), String> {
    match text.is_empty() || (text.parse::<SignedDuration>()).is_ok_and(|it| !it.is_negative()) {
        true => Ok(()),
        false => Err(format!("{path} must be a duration, such as 1h30m")),
    }
}

fn check_duration_or_never(path: &str, text: &str) -> Result<(), String> {
    match text {
        "Never" => Ok(()),
        _ => check_duration(path, text).map_err(|problem| problem + ", or Never"),
    }
}
