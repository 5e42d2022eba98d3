//! What limits evictions and admits pods: budgets, quotas, limit ranges and classes.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, de};

use super::{
    Labels, Meta, Quantities, Requirement, Selector, Shared, Text, Toleration, fields::Condition,
    shared::List, spelling::Whole,
};

fields! {
    /// A PodDisruptionBudget.
    struct Budget: Meta {
        spec: BudgetSpec,
        status: BudgetStatus,
    }

    struct BudgetSpec {
        selector: Option<Shared<Selector>>,
        min_available: Option<IntOrPercent>,
        max_unavailable: Option<IntOrPercent>,
        unhealthy_pod_eviction_policy: Text,
    }

    struct BudgetStatus {
        observed_generation: i64,
        expected_pods: i32,
        desired_healthy: i32,
        current_healthy: i32,
        disruptions_allowed: i32,
        disrupted_pods: Labels,
        conditions: List<Condition>,
    }

    /// A ResourceQuota.
    struct Quota: Meta {
        spec: QuotaSpec,
        status: QuotaStatus,
    }

    struct QuotaSpec {
        hard: Quantities,
        scopes: Vec<Text>,
        scope_selector: ScopeSelector,
    }

    struct ScopeSelector {
        match_expressions: Vec<ScopeRequirement>,
    }

    struct ScopeRequirement {
        scope_name: Text,
        operator: Text,
        values: Vec<Text>,
    }

    struct QuotaStatus {
        used: Quantities,
    }

    struct LimitRange: Meta {
        spec: LimitRangeSpec,
    }

    struct LimitRangeSpec {
        limits: Vec<Limit>,
    }

    struct Limit {
        r#type: Text,
        min: Quantities,
        max: Quantities,
        default: Quantities,
        default_request: Quantities,
        max_limit_request_ratio: Quantities,
    }

    struct PriorityClass: Meta {
        value: i32,
        global_default: bool,
        preemption_policy: Text,
    }

    struct RuntimeClass: Meta {
        overhead: Overhead,
        scheduling: Scheduling,
    }

    struct Overhead {
        pod_fixed: Quantities,
    }

    struct Scheduling {
        node_selector: Labels,
        tolerations: List<Toleration>,
    }
}

impl Budget {
    pub(crate) fn selects(&self, labels: &Labels) -> bool {
        self.spec
            .selector
            .as_ref()
            .is_some_and(|selector| selector.matches(labels))
    }

    /// Whether its limit is reckoned from the scales of its pods' controllers.
    pub(crate) fn needs_scale(&self) -> bool {
        let limits = (&self.spec.max_unavailable, &self.spec.min_available);
        !matches!(limits, (None, None | Some(IntOrPercent::Int(_))))
    }

    /// How many pods must be healthy, of that many expected.
    pub(crate) fn desired_of(&self, expected: i32) -> i32 {
        match (&self.spec.max_unavailable, &self.spec.min_available) {
            (Some(most), _) => expected.saturating_sub(most.rounded_up(expected)).max(0),
            (None, least) => least.as_ref().map_or(0, |least| least.rounded_up(expected)),
        }
    }

    /// Whether its controller has counted for this generation of its spec.
    pub(crate) fn is_observed(&self) -> bool {
        let status = &self.status;
        status.observed_generation >= self.meta.generation
            && (status.observed_generation > 0 || status.expected_pods > 0)
    }

    /// No controller writes such a status, but an edit of a dump leaves one.
    pub(crate) fn status_contradicts_spec(&self) -> bool {
        let is_counted = match self.sync_failed() {
            true => !self.needs_scale(),
            false => self.is_observed(),
        };
        is_counted && self.status.desired_healthy != self.desired_of(self.status.expected_pods)
    }

    pub(crate) fn sync_failed(&self) -> bool {
        self.status
            .conditions
            .iter()
            .any(|c| c.r#type == "DisruptionAllowed" && c.reason == "SyncFailed")
    }
}

impl Quota {
    /// Every scope that a pod must be in, from either way of naming one.
    pub(crate) fn scopes(&self) -> impl Iterator<Item = Requirement> {
        let scope = |name: &Text, operator: &str, values: &[Text]| Requirement {
            key: name.clone(),
            operator: operator.into(),
            values: values.to_vec(),
        };
        let (plain, selected) = (
            &self.spec.scopes,
            &self.spec.scope_selector.match_expressions,
        );
        let plain = plain.iter().map(move |name| scope(name, "Exists", &[]));
        let selected = selected
            .iter()
            .map(move |it| scope(&it.scope_name, &it.operator, &it.values));
        plain.chain(selected)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(untagged)]
pub(crate) enum IntOrPercent {
    Int(i32),
    Percent(Text),
}

impl<'de> Deserialize<'de> for IntOrPercent {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Either;

        impl de::Visitor<'_> for Either {
            type Value = IntOrPercent;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a whole number or a percentage")
            }

            fn visit_i64<E: de::Error>(self, number: i64) -> Result<IntOrPercent, E> {
                let too_large = |_| E::invalid_value(de::Unexpected::Signed(number), &"i32");
                number.try_into().map(IntOrPercent::Int).map_err(too_large)
            }

            fn visit_u64<E: de::Error>(self, number: u64) -> Result<IntOrPercent, E> {
                self.visit_i64(number.try_into().unwrap_or(i64::MAX))
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<IntOrPercent, E> {
                Ok(IntOrPercent::Percent(text.into()))
            }
        }

        deserializer.deserialize_any(Whole(Either))
    }
}

impl IntOrPercent {
    /// The number, or that share of `total` rounded up.
    pub(crate) fn rounded_up(&self, total: i32) -> i32 {
        self.scaled(total, 99)
    }

    pub(crate) fn rounded_down(&self, total: i32) -> i32 {
        self.scaled(total, 0)
    }

    fn scaled(&self, total: i32, rounding: i64) -> i32 {
        match self {
            Self::Int(number) => *number,
            Self::Percent(text) => {
                let percent = text.trim_end_matches('%').parse::<u8>().unwrap_or(0);
                ((i64::from(percent) * i64::from(total) + rounding) / 100) as i32
            }
        }
    }
}

impl fmt::Display for IntOrPercent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Int(number) => number.fmt(f),
            Self::Percent(text) => text.fmt(f),
        }
    }
}
