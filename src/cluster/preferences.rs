//! A pod's placement rules as an autoscaler takes them, which is stricter or looser than they are.

use super::{NodeSelector, PodSpec, Shared, SpreadConstraint};

impl PodSpec {
    /// With spread constraints that leave a cordoned node out. `None` if it has no hard one.
    pub(crate) fn with_spread_honouring_taints(&self) -> Option<Self> {
        let honouring = |constraint: &SpreadConstraint| SpreadConstraint {
            node_taints_policy: "Honor".into(),
            ..constraint.clone()
        };
        self.hard_spread().next().map(|_| Self {
            topology_spread_constraints: self.hard_spread().map(honouring).collect(),
            ..self.clone()
        })
    }

    /// With its preferred affinities and soft spread constraints required, and of its node
    /// preferences the heaviest. `None` if it has no preference.
    pub(crate) fn with_preferences_required(&self) -> Option<Self> {
        let mut affinity = self.affinity.as_deref().cloned().unwrap_or_default();
        let mut spread = self.topology_spread_constraints.iter();
        let mut has_any = spread.any(|it| it.when_unsatisfiable == "ScheduleAnyway");
        for side in [&mut affinity.pod_affinity, &mut affinity.pod_anti_affinity] {
            has_any |= !side.preferred.is_empty();
            let preferred = side.preferred.iter().map(|it| &it.pod_affinity_term);
            side.required = side.required.iter().chain(preferred).cloned().collect();
        }
        let nodes = &mut affinity.node_affinity;
        if let Some(heaviest) = nodes.preferred.iter().max_by_key(|it| it.weight) {
            has_any = true;
            let required = nodes.required.as_deref().cloned();
            let mut terms = required.map_or(vec![Default::default()], |it| it.node_selector_terms);
            for term in &mut terms {
                (term.match_expressions).extend_from_slice(&heaviest.preference.match_expressions);
            }
            nodes.required = Some(Shared::new(NodeSelector {
                node_selector_terms: terms,
            }));
        }
        let hardened = |constraint: &SpreadConstraint| SpreadConstraint {
            when_unsatisfiable: "DoNotSchedule".into(),
            ..constraint.clone()
        };
        has_any.then(|| Self {
            affinity: Some(Shared::new(affinity)),
            topology_spread_constraints: (self.topology_spread_constraints.iter())
                .map(hardened)
                .collect(),
            ..self.clone()
        })
    }
}
