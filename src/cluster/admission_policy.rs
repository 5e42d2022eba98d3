//! Admission policies and their bindings, validating and mutating.

use super::{
    Cluster, Kind, Meta, Object, Selector, Text,
    webhook::{MatchCondition, ResourceRule},
};

fields! {
    /// A ValidatingAdmissionPolicy or a MutatingAdmissionPolicy. Mutations are not kept.
    struct AdmissionPolicy: Meta {
        spec: PolicySpec,
    }

    struct PolicySpec {
        param_kind: Option<ParamKind>,
        match_constraints: MatchResources,
        match_conditions: Vec<MatchCondition>,
        variables: Vec<PolicyVariable>,
        validations: Vec<Validation>,
        // Empty means `Fail`.
        failure_policy: Text,
    }

    struct ParamKind {
        api_version: Text,
        kind: Text,
    }

    struct MatchResources {
        namespace_selector: Selector,
        object_selector: Selector,
        resource_rules: Vec<ResourceRule>,
        exclude_resource_rules: Vec<ResourceRule>,
    }

    struct PolicyVariable {
        name: Text,
        expression: Text,
    }

    struct Validation {
        expression: Text,
        message: Text,
        message_expression: Text,
    }

    struct PolicyBinding: Meta {
        spec: BindingSpec,
    }

    struct BindingSpec {
        policy_name: Text,
        param_ref: Option<ParamRef>,
        match_resources: MatchResources,
        validation_actions: Vec<Text>,
    }

    struct ParamRef {
        name: Text,
        namespace: Text,
        selector: Option<Selector>,
        // Empty means `Deny`.
        parameter_not_found_action: Text,
    }
}

/// A policy, and one of the bindings through which it acts.
#[derive(Clone, Copy)]
pub(crate) struct BoundPolicy<'a> {
    /// The policy's kind.
    pub(crate) kind: Kind,
    pub(crate) policy: &'a AdmissionPolicy,
    pub(crate) binding: &'a PolicyBinding,
}

impl AdmissionPolicy {
    /// Whether it is Drainsight's guard, which only repeats what a forecast has said.
    fn is_guard(&self) -> bool {
        let kind = self.spec.param_kind.as_ref();
        kind.is_some_and(|it| {
            it.kind == "DrainNotice" && it.api_version.starts_with("drainsight.io/")
        })
    }

    /// Whether its answer may depend on who asks.
    pub(crate) fn goes_by_user(&self) -> bool {
        self.expressions()
            .any(|text| text.contains("userInfo") || text.contains("authorizer"))
    }

    pub(crate) fn expressions(&self) -> impl Iterator<Item = &Text> {
        let spec = &self.spec;
        let conditions = spec.match_conditions.iter().map(|each| &each.expression);
        let variables = spec.variables.iter().map(|each| &each.expression);
        let validations = spec.validations.iter();
        let validations = validations.flat_map(|each| [&each.expression, &each.message_expression]);
        conditions.chain(variables).chain(validations)
    }
}

impl Cluster {
    /// Every policy with each of its bindings, but for Drainsight's guard.
    pub(crate) fn bound_policies(&self) -> impl Iterator<Item = BoundPolicy<'_>> {
        let kinds = [
            (
                Kind::MutatingAdmissionPolicy,
                Kind::MutatingAdmissionPolicyBinding,
            ),
            (
                Kind::ValidatingAdmissionPolicy,
                Kind::ValidatingAdmissionPolicyBinding,
            ),
        ];
        kinds.into_iter().flat_map(move |(kind, binding_kind)| {
            self.objects(binding_kind).filter_map(move |binding| {
                let (Object::MutatingAdmissionPolicyBinding(binding)
                | Object::ValidatingAdmissionPolicyBinding(binding)) = binding
                else {
                    return None;
                };
                let (Object::MutatingAdmissionPolicy(policy)
                | Object::ValidatingAdmissionPolicy(policy)) =
                    self.object(kind, "", &binding.spec.policy_name)?
                else {
                    return None;
                };
                (!policy.is_guard()).then_some(BoundPolicy {
                    kind,
                    policy,
                    binding,
                })
            })
        })
    }
}
