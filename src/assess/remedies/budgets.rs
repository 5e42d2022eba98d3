//! The edits that may open a budget, and the budget that a workload lacks.

use serde_json::{Value, json};

use super::edit::Edit;
use super::proposals::{Proposal, Proposer};
use crate::api::Reason;
use crate::cluster::{Budget, Kind, Object, Pod, Requirement, TEMPLATE_HASH, Text};
use crate::forecast::{BudgetModel, owners};
use crate::wording::{capitalised, some_of};

impl<'a> Proposer<'a> {
    /// The cause comes first. More replicas keep the promise that the budget makes, so they come
    /// next. The budget itself is opened last, and by one pod at most.
    pub(super) fn open_budget(
        &self,
        pod: &'a Pod,
        cause: Reason,
        drained: &[Text],
    ) -> Vec<Proposal> {
        let [budget] = self.context.snapshot.budgets_selecting(pod)[..] else {
            return Vec::new();
        };
        let model = self.budgets.model(&self.context, budget);
        let is_exhausted = cause == Reason::BudgetExhausted;
        if is_exhausted && let Some((member, node)) = self.waiting_member(&model, drained) {
            let edit = Edit::Uncordon(node.clone());
            return vec![Proposal::new(uncordon_first(member, node), [edit])];
        }
        let mut proposals = Vec::new();
        let replicas = match cause {
            Reason::BudgetNeverOpens => model.replicas_to_open(&self.context, pod),
            Reason::BudgetExhausted => self
                .workload_of(pod)
                .and_then(Object::replicas)
                .map(|now| now.saturating_add(1)),
            _ => None,
        };
        if let Some((advice, edit)) = replicas.and_then(|replicas| self.scale(pod, replicas)) {
            let advice = if is_exhausted {
                format!("Get those pods Ready. Failing that, {advice}.")
            } else {
                capitalised(&advice) + ", the fewest at which the budget opens."
            };
            proposals.push(Proposal::new(advice, [edit]));
        }
        // Its operator would put it back.
        let (rules, snapshot) = (self.context.rules, self.context.snapshot);
        if budget.meta.controller().is_none() && !rules.writes_budget(snapshot, pod, &budget.meta) {
            proposals.extend(self.loosen(pod, &model, cause));
        }
        proposals
    }

    fn loosen(&self, pod: &Pod, model: &BudgetModel, cause: Reason) -> Vec<Proposal> {
        let (budget, is_exhausted) = (model.budget, cause == Reason::BudgetExhausted);
        let set = |field: &str, value: Value, stale: Option<&str>| {
            let lead = if is_exhausted {
                "Get those pods Ready. Failing that, set"
            } else {
                "Set"
            };
            let shown = value
                .as_str()
                .map_or_else(|| value.to_string(), str::to_owned);
            let name = &budget.meta.name;
            let instead = stale.map_or_else(String::new, |stale| format!(", in place of {stale}"));
            let advice = format!("{lead} {field}: {shown} on PodDisruptionBudget {name}{instead}.");
            let mut spec = json!({field: value});
            if let Some(stale) = stale {
                spec[stale] = Value::Null;
            }
            let edit = Edit::Patch(
                Kind::PodDisruptionBudget,
                budget.meta.key(),
                json!({"spec": spec}),
            );
            Proposal::new(advice, [edit])
        };
        let min_available = budget.spec.min_available.as_ref().map(|_| "minAvailable");
        let max_unavailable = budget
            .spec
            .max_unavailable
            .as_ref()
            .map(|_| "maxUnavailable");
        let mut proposals = Vec::new();
        if !pod.is_ready() {
            proposals.push(set(
                "unhealthyPodEvictionPolicy",
                "AlwaysAllow".into(),
                None,
            ));
        }
        if cause == Reason::BudgetNeverOpens {
            proposals.push(set("maxUnavailable", 1.into(), min_available));
        }
        let members = || model.members.iter().map(|&id| self.context.pod(id));
        let left = members()
            .filter(|it| it.is_ready() && it.is_active())
            .count() as i32
            - 1;
        let size = members().filter(|it| it.is_active()).count() as i32;
        let has_state = members().any(|member| {
            member
                .meta
                .controller()
                .is_some_and(|owner| owner.kind == "StatefulSet")
                || member
                    .spec
                    .volumes
                    .iter()
                    .any(|it| it.claim_name().is_some())
        });
        let keeps_majority = !has_state || size < 3 || left > size / 2;
        // The last healthy pod of a sick workload is what its budget is there for.
        let is_one_pod_wider = !is_exhausted || (left > 0 && left + 1 >= model.initial.desired);
        if left >= 0 && keeps_majority && is_one_pod_wider {
            proposals.push(set("minAvailable", left.into(), max_unavailable));
        }
        proposals
    }

    /// A Pending member of the budget, and the cordoned node that alone could take it.
    fn waiting_member(
        &self,
        model: &BudgetModel,
        drained: &[Text],
    ) -> Option<(&'a Text, &'a Text)> {
        let mut pending = model
            .members
            .iter()
            .filter(|&&id| self.context.pod(id).node.is_empty());
        pending.find_map(|&id| {
            let awaited = self.forecaster.borrow_mut().nodes_awaited_by(id);
            let node = awaited
                .into_iter()
                .find(|node| !drained.contains(&node.meta.name))?;
            Some((&self.context.pod(id).meta.name, &node.meta.name))
        })
    }

    /// The node whose return would give the pod's budget a healthy member back.
    pub(super) fn root_of_exhaustion(&self, pod: &'a Pod, drained: &[Text]) -> Option<String> {
        let model = self.budgets.model(
            &self.context,
            self.context.snapshot.budgets_selecting(pod).pop()?,
        );
        if let Some((member, node)) = self.waiting_member(&model, drained) {
            return Some(uncordon_first(member, node));
        }
        model.members.iter().find_map(|&id| {
            let member = self.context.pod(id);
            let node = self
                .context
                .node_of(member)
                .filter(|node| node.readiness() != Some("True"))?;
            let (member, node) = (&member.meta.name, &node.meta.name);
            Some(format!(
                "{member} is on {node}, which is not Ready. Bring that node back first."
            ))
        })
    }

    /// The strictest budget stays. Each other one leaves that budget's pods out, or is deleted if
    /// it has no others. If the strictest never opens, one that lets a single pod go may stay instead.
    pub(super) fn keep_one_budget(&self, pod: &'a Pod) -> Vec<Proposal> {
        let slack = |budget: &&'a Budget| self.budgets.model(&self.context, budget).slack();
        let mut all = self.context.snapshot.budgets_selecting(pod).to_vec();
        all.sort_by_cached_key(slack);
        let most = all.first().map_or(0, slack).max(1);
        let keeping = |kept: &&'a Budget| {
            let others = all.iter().filter(|other| other.meta.name != kept.meta.name);
            let steps = others.map(|&other| self.withdraw(other, kept));
            let (advice, edits): (Vec<_>, Vec<_>) = steps.collect::<Option<_>>()?;
            let advice = format!(
                "Keep PodDisruptionBudget {}, and {}.",
                kept.meta.name,
                some_of(advice)
            );
            Some(Proposal::new(advice, edits))
        };
        let strictest = all.iter().filter(|budget| slack(budget) <= most);
        strictest.filter_map(keeping).collect()
    }

    /// Takes the pods of `kept` out of `budget`.
    fn withdraw(&self, budget: &'a Budget, kept: &Budget) -> Option<(String, Edit)> {
        if budget.meta.controller().is_some() {
            return None;
        }
        let (name, model) = (&budget.meta.name, self.budgets.model(&self.context, budget));
        let labels = || {
            model
                .members
                .iter()
                .map(|&id| &self.context.pod(id).meta.labels)
        };
        if labels().all(|labels| kept.selects(labels)) {
            let advice = format!("delete {name}, which covers no other pod");
            return Some((advice, Edit::DeleteBudget(budget.meta.key())));
        }
        let (key, value) =
            kept.spec
                .selector
                .as_ref()?
                .match_labels
                .iter()
                .find(|(key, value)| {
                    labels().all(|labels| labels.is(key, value) == kept.selects(labels))
                })?;
        let mut selector = budget.spec.selector.as_deref()?.clone();
        let leaves_out = Requirement {
            key: key.clone(),
            operator: "NotIn".into(),
            values: vec![value.clone()],
        };
        selector.match_expressions.push(leaves_out);
        let patch = json!({"spec": {"selector": selector}});
        let advice = format!("narrow {name} to leave out {key}={value}");
        Some((
            advice,
            Edit::Patch(Kind::PodDisruptionBudget, budget.meta.key(), patch),
        ))
    }

    /// With the workload's name and selector, unless that would take in the pods of another.
    pub(super) fn new_budget(&self, pod: &'a Pod, workload: &Object) -> Option<Edit> {
        let (snapshot, meta) = (self.context.snapshot, workload.meta());
        let mut selector = match owners::chain(snapshot, &pod.meta).first()?.object()? {
            Object::ReplicaSet(set) => set.spec.selector.as_deref().cloned(),
            Object::StatefulSet(set) => set.spec.selector.as_deref().cloned(),
            _ => None,
        }?;
        let labels = selector.match_labels.iter();
        let lasting = labels.filter(|(key, _)| key != TEMPLATE_HASH);
        (selector.match_labels, selector.match_expressions) = (lasting.cloned().collect(), vec![]);
        let selected = self
            .context
            .snapshot
            .pods_matching(&meta.namespace, &selector);
        let is_own = |&id| self.workload_of(self.context.pod(id)) == Some(workload);
        let is_free = snapshot
            .get::<Budget>(&meta.namespace, &meta.name)
            .is_none();
        (is_free
            && !selector.is_empty()
            && selected.iter().all(is_own)
            && !meta.name.starts_with('-'))
        .then(|| Edit::CreateBudget(meta.key(), selector.match_labels))
    }
}

fn uncordon_first(pod: &str, node: &str) -> String {
    format!("{pod} waits for {node}, which is cordoned. Uncordon that node first.")
}
