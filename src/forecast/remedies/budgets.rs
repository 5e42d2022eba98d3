//! The edits that may open a budget, and the budget that a workload lacks.

use serde_json::{Value, json};

use super::edit::Edit;
use super::proposals::{Proposal, Proposer};
use crate::api::Reason;
use crate::cluster::{Budget, Kind, Object, Pod, TEMPLATE_HASH};
use crate::forecast::owners;
use crate::wording::{capitalised, some_of};

impl<'a> Proposer<'a> {
    /// More replicas keep the promise that the budget makes, so they come before relaxing it.
    pub(super) fn open_budget(&self, pod: &'a Pod, cause: Reason) -> Vec<Proposal> {
        let [budget] = self.context.budgets_selecting(pod)[..] else {
            return Vec::new();
        };
        let model = self.budgets.model(&self.context, budget);
        let members = || model.members.iter().map(|&id| self.context.pod(id));
        let healthy = members()
            .filter(|it| it.is_ready() && it.is_active())
            .count() as i32;
        let mut proposals = Vec::new();
        if cause == Reason::BudgetNeverOpens
            && let Some(replicas) = model.replicas_to_open(&self.context, pod)
            && let Some((advice, edit)) = self.scale(pod, replicas)
        {
            let advice = capitalised(&advice) + ", the fewest at which the budget opens.";
            proposals.push(Proposal::new(advice, [edit]));
        }
        // Its operator would put it back.
        if budget.meta.controller().is_some() {
            return proposals;
        }
        let set = |lead: &str, field: &str, value: Value, stale: Option<&str>| {
            let shown = value
                .as_str()
                .map_or_else(|| value.to_string(), str::to_owned);
            let name = &budget.meta.name;
            let instead = stale.map_or_else(String::new, |stale| format!(", in place of {stale}"));
            let advice = format!("{lead} {field}: {shown} on PodDisruptionBudget {name}{instead}.");
            let mut spec = json!({field: value});
            stale.inspect(|stale| spec[stale] = Value::Null);
            let patch = json!({"spec": spec});
            Proposal::new(
                advice,
                [Edit::Patch(
                    Kind::PodDisruptionBudget,
                    budget.meta.key(),
                    patch,
                )],
            )
        };
        let has_least = budget
            .spec
            .min_available
            .is_some()
            .then_some("minAvailable");
        let has_most = budget
            .spec
            .max_unavailable
            .is_some()
            .then_some("maxUnavailable");
        let lead = match cause {
            Reason::BudgetExhausted => "Get those pods Ready. Failing that, set",
            _ => "Set",
        };
        if !pod.is_ready() {
            proposals.push(set(
                lead,
                "unhealthyPodEvictionPolicy",
                "AlwaysAllow".into(),
                None,
            ));
        }
        if cause == Reason::BudgetNeverOpens {
            proposals.push(set(lead, "maxUnavailable", 1.into(), has_least));
        }
        // The last healthy pod of a sick workload is what its budget is there for.
        if healthy > i32::from(cause == Reason::BudgetExhausted) {
            proposals.push(set(lead, "minAvailable", (healthy - 1).into(), has_most));
        }
        proposals
    }

    /// Only a budget whose pods the other one covers too may go.
    pub(super) fn keep_one_budget(&self, pod: &'a Pod) -> Vec<Proposal> {
        let all = self.context.budgets_selecting(pod);
        let keeping = |kept: &&'a Budget| {
            let others = Vec::from_iter(all.iter().filter(|it| it.meta.name != kept.meta.name));
            let may_go = |budget: &&&'a Budget| {
                let model = self.budgets.model(&self.context, budget);
                let is_kept = |&id| kept.selects(&self.context.pod(id).meta.labels);
                budget.meta.controller().is_none() && model.members.iter().all(is_kept)
            };
            let advice = format!(
                "Delete PodDisruptionBudget {}, whose pods {} covers too.",
                some_of(others.iter().map(|it| &it.meta.name)),
                kept.meta.name
            );
            let edits = others.iter().map(|it| Edit::DeleteBudget(it.meta.key()));
            others
                .iter()
                .all(may_go)
                .then(|| Proposal::new(advice, edits))
        };
        all.iter().filter_map(keeping).collect()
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
        let selected = self.context.pods_matching(&meta.namespace, &selector);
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
