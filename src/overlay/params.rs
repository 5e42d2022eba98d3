//! A manifest that is the parameter of an admission policy, such as its ConfigMap.

use super::Applied;
use crate::cluster::{Cluster, ParamQuery, Params, patch};
use crate::source::Written;

/// Returns whether the manifest is a parameter, and no kind that is read otherwise.
pub(super) fn apply(
    manifest: &Written,
    queries: &[ParamQuery],
    cluster: &mut Cluster,
    applied: &mut Applied,
) -> bool {
    let mut answers = cluster.policy_params.to_vec();
    let is_of_kind = |query: &ParamQuery| query.is_for(&manifest.api_version, &manifest.kind);
    for query in queries.iter().filter(|query| is_of_kind(query)) {
        // Only a query for this one object is answered by it alone.
        let is_answered = !query.name.is_empty() && !query.namespace.is_empty();
        let is_new = answers.iter().all(|answer| answer.query != *query);
        if is_answered && is_new && query.select(&manifest.json).is_some() {
            answers.push(Params::none_yet(query.clone()));
        }
    }
    for answer in answers
        .iter_mut()
        .filter(|answer| is_of_kind(&answer.query))
    {
        let mut object = answer.remove(&manifest.json).unwrap_or_default();
        patch::merge(&mut object, &manifest.json);
        answer.offer(&object);
    }
    if *cluster.policy_params == answers {
        return false;
    }
    cluster.policy_params = answers.into();
    let name = manifest.json["metadata"]["name"]
        .as_str()
        .unwrap_or_default();
    applied
        .changes
        .push(format!("{} {name} configured", manifest.kind));
    manifest.object.is_none()
}
