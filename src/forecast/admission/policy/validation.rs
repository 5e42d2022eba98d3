//! One policy, through one binding (apiserver, `admission/plugin/policy/validating/dispatcher.go`).

use serde_json::Value as Json;

use super::conditions::{self, Match};
use super::variables::{self, User};
use super::{Ground, Objection, may_be_mutated, readings};
use crate::cluster::{BoundPolicy, Kind, ParamQuery, Validation};
use crate::forecast::admission::call::{ApiCall, Call, Subject};
use crate::forecast::cel::{Expression, Trouble, Variables};
use crate::forecast::context::Context;

/// A policy can quote a whole object.
const MOST_CHARACTERS: usize = 300;

/// `None` if that hangs on the labels of a namespace that was not read.
pub(super) fn is_in_scope(context: &Context, bound: BoundPolicy, call: &ApiCall) -> Option<bool> {
    let (of_policy, of_binding) = (
        &bound.policy.spec.match_constraints,
        &bound.binding.spec.match_resources,
    );
    let narrower = &of_binding.resource_rules;
    if !call.is_covered_by(&of_policy.resource_rules)
        || !(narrower.is_empty() || call.is_covered_by(narrower))
        || call.is_covered_by(&of_policy.exclude_resource_rules)
        || call.is_covered_by(&of_binding.exclude_resource_rules)
    {
        return Some(false);
    }
    let selections = [of_policy, of_binding]
        .map(|each| call.is_selected_by(context, &each.namespace_selector, &each.object_selector));
    match selections {
        [Some(false), _] | [_, Some(false)] => Some(false),
        [first, second] => first.and(second),
    }
}

pub(super) fn objection(
    context: &Context,
    bound: BoundPolicy,
    call: &ApiCall,
) -> Option<Objection> {
    let is_mutating = bound.kind == Kind::MutatingAdmissionPolicy;
    if is_mutating && call.call != Call::Create {
        return None;
    }
    let scope_doubt = match scope(context, bound, call) {
        Match::No => return None,
        Match::Unknown(why) => Some(Ground::Unknown(why)),
        Match::Yes | Match::Fails(_) => None,
    };
    let (ground, remedy) = match params(context, bound, call) {
        Ok(params) => (judge(context, bound, call, &params)?, None),
        Err((ground, remedy)) => (ground, Some(remedy)),
    };
    Some(Objection {
        by: format!("{} {}", bound.kind, bound.policy.meta.name),
        ground: scope_doubt.unwrap_or(ground),
        goes_by_user: bound.policy.goes_by_user(),
        remedy,
    })
}

/// As [`is_in_scope`], also with the labels that a webhook may have given the running pod.
fn scope(context: &Context, bound: BoundPolicy, call: &ApiCall) -> Match {
    let as_written = is_in_scope(context, bound, call);
    if let Subject::Replacement(draft) = call.subject
        && is_in_scope(
            context,
            bound,
            &ApiCall {
                labels: &draft.gained_labels,
                ..*call
            },
        ) != as_written
        && may_be_mutated(context, call)
    {
        return Match::Unknown(
            "it selects by a label that the running pod has, and its template lacks".into(),
        );
    }
    match as_written {
        Some(true) => Match::Yes,
        Some(false) => Match::No,
        None => Match::Unknown(format!("Namespace {} was not read", call.namespace)),
    }
}

fn fails_closed(bound: BoundPolicy) -> bool {
    bound.policy.spec.failure_policy != "Ignore"
}

/// Whether the binding does more than warn.
fn is_enforced(bound: BoundPolicy) -> bool {
    let actions = &bound.binding.spec.validation_actions;
    bound.kind == Kind::MutatingAdmissionPolicy || actions.iter().any(|action| action == "Deny")
}

/// The parameters, each of which the policy is evaluated with. A binding that misses them refuses
/// by the failure policy alone, even one that otherwise only warns. An error comes with its remedy.
fn params<'a>(
    context: &Context<'a>,
    bound: BoundPolicy,
    call: &ApiCall,
) -> Result<Vec<&'a Json>, (Ground, String)> {
    let (Some(query), Some(reference)) = (ParamQuery::of(bound), &bound.binding.spec.param_ref)
    else {
        return Ok(vec![&Json::Null]);
    };
    let needs_one = reference.parameter_not_found_action != "Allow" && fails_closed(bound);
    let missing = format!("its binding {} finds no {query}", bound.binding.meta.name);
    let create = format!("Create that {}, or delete the binding.", query.kind);
    let mut answers = context.snapshot.policy_params.iter();
    let Some(answer) = answers.find(|answer| answer.query == query) else {
        let unread = format!("its parameter, {query}, was not read");
        let read = format!("Add {query} to the input, or grant the right to list it.");
        let matters = needs_one || is_enforced(bound);
        return if matters {
            Err((Ground::Unknown(unread), read))
        } else {
            Ok(Vec::new())
        };
    };
    let Some(objects) = &answer.objects else {
        let why = format!(
            "the cluster does not serve the kind of its parameters, {}",
            query.kind
        );
        let remedy = "Install that kind, or delete the policy.".to_owned();
        return if fails_closed(bound) {
            Err((Ground::Refuses(why), remedy))
        } else {
            Ok(Vec::new())
        };
    };
    // A reference with no namespace is to the request's own.
    let applies = |object: &&Json| {
        let namespace = object["metadata"]["namespace"].as_str();
        !query.namespace.is_empty() || namespace.is_none_or(|it| it == call.namespace)
    };
    let found = Vec::from_iter(objects.iter().filter(applies));
    if found.is_empty() && needs_one {
        let doubt = "The dump may have left it out.";
        let ground = if answer.is_from_dump {
            Ground::ProbablyRefuses(missing, doubt)
        } else {
            Ground::Refuses(missing)
        };
        return Err((ground, create));
    }
    Ok(found)
}

/// What the policy says in every reading of the request.
fn judge(
    context: &Context,
    bound: BoundPolicy,
    call: &ApiCall,
    params: &[&Json],
) -> Option<Ground> {
    if !is_enforced(bound) || params.is_empty() {
        return None;
    }
    let reads_user = bound.policy.goes_by_user();
    let mut readings = readings(context, call, bound.kind == Kind::MutatingAdmissionPolicy);
    if !reads_user {
        readings.dedup_by_key(|(stage, _)| *stage);
    }
    let grounds = readings.iter().map(|(stage, user)| {
        let mut variables = variables::of(context, call, *stage, user);
        worst(params.iter().filter_map(|param| {
            variables.set("params", variables::known(param, "params"));
            evaluate(bound, &mut variables)
        }))
    });
    let grounds = Vec::from_iter(grounds);
    let is_refusal = |ground: &Option<Ground>| matches!(ground, Some(Ground::Refuses(_)));
    let is_agreed = grounds.iter().all(is_refusal);
    Some(match worst(grounds.into_iter().flatten())? {
        Ground::Refuses(words) if reads_user && (!is_agreed || readings[0].1 == User::Anyone) => {
            Ground::Unknown(format!("it depends on who asks. To some it says: {words}"))
        }
        Ground::Refuses(words) if !is_agreed => Ground::Unknown(format!(
            "the running pod differs from its template, and to one of the two it says: {words}"
        )),
        Ground::Refuses(words) if call.call == Call::Create && may_be_mutated(context, call) => {
            Ground::ProbablyRefuses(
                words,
                "A mutating webhook or policy may mend the pod first.",
            )
        }
        ground => ground,
    })
}

/// The first refusal, or else the first of any other ground.
fn worst(grounds: impl Iterator<Item = Ground>) -> Option<Ground> {
    grounds.min_by_key(|ground| !matches!(ground, Ground::Refuses(_)))
}

fn evaluate(bound: BoundPolicy, variables: &mut Variables) -> Option<Ground> {
    let spec = &bound.policy.spec;
    let doubt = match conditions::evaluate(&spec.match_conditions, variables) {
        Match::No => return None,
        Match::Fails(why) => return fails_closed(bound).then_some(Ground::Refuses(why)),
        Match::Yes => None,
        Match::Unknown(why) => Some(Ground::Unknown(why)),
    };
    if bound.kind == Kind::MutatingAdmissionPolicy {
        return Some(Ground::Mutates);
    }
    for variable in &spec.variables {
        variables.define(&variable.name, &Expression::of(&variable.expression));
    }
    let grounds = spec.validations.iter().filter_map(|validation| {
        match Expression::of(&validation.expression).holds(variables) {
            Ok(true) => None,
            Ok(false) => Some(Ground::Refuses(message(validation, variables))),
            Err(Trouble::Fails(why)) => fails_closed(bound).then(|| {
                let expression = one_line(&validation.expression);
                Ground::Refuses(format!("its expression {expression} fails, because {why}"))
            }),
            Err(Trouble::Unknown(why)) => Some(Ground::Unknown(format!(
                "an expression cannot be evaluated, because {why}"
            ))),
        }
    });
    worst(grounds).map(|ground| doubt.unwrap_or(ground))
}

/// The policy's own words, chosen as the API server chooses them.
fn message(validation: &Validation, variables: &Variables) -> String {
    let computed = Some(&validation.message_expression).filter(|text| !text.is_empty());
    let computed = computed.and_then(|text| Expression::of(text).text(variables).ok());
    let computed = computed.filter(|text| !text.trim().is_empty() && !text.trim().contains('\n'));
    one_line(&match (computed, validation.message.trim()) {
        (Some(computed), _) => computed,
        (None, "") => format!("failed expression: {}", validation.expression),
        (None, written) => written.to_owned(),
    })
}

fn one_line(text: &str) -> String {
    let line = Vec::from_iter(text.split_whitespace()).join(" ");
    match line.char_indices().nth(MOST_CHARACTERS) {
        Some((end, _)) => format!("{} [cut]", &line[..end]),
        None => line.trim_end_matches('.').to_owned(),
    }
}
