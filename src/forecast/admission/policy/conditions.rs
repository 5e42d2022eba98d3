//! Match conditions, and whether a webhook is called (apiserver, `admission/plugin/webhook`).

use super::Cache;
use super::variables;
use crate::cluster::{Kind, Labels, MatchCondition, Shared, Text, Webhook};
use crate::forecast::admission::call::{ApiCall, Call, Subject};
use crate::forecast::admission::draft::PodDraft;
use crate::forecast::cel::{Expression, Trouble, Variables};
use crate::forecast::context::Context;

/// Whether a webhook or a policy applies to a request.
#[derive(Clone, PartialEq)]
pub(in crate::forecast) enum Match {
    No,
    Yes,
    /// A condition fails with an error, as this clause says, and the failure policy decides.
    Fails(String),
    /// Holds a clause that says why it is not known.
    Unknown(String),
}

/// A webhook's address, and what tells one request from another.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct MatchKey(*const Webhook, Call, SubjectKey);

#[derive(PartialEq, Eq, Hash)]
enum SubjectKey {
    Named(Text, Text),
    Replacement(Shared<PodDraft>),
    Other(Text, Labels),
}

/// A false condition decides, even if another fails.
pub(super) fn evaluate(conditions: &[MatchCondition], variables: &Variables) -> Match {
    let mut result = Match::Yes;
    for MatchCondition { name, expression } in conditions {
        let holds = match expression.as_str() {
            "" => Err(Trouble::Unknown("the snapshot lacks its expression".into())),
            text => Expression::of(text).holds(variables),
        };
        match holds {
            Ok(true) => {}
            Ok(false) => return Match::No,
            Err(_) if matches!(result, Match::Unknown(_)) => {}
            Err(Trouble::Fails(why)) => {
                result = Match::Fails(format!("its match condition {name} fails, because {why}"));
            }
            Err(Trouble::Unknown(why)) => {
                let why = format!("its match condition {name} cannot be evaluated, because {why}");
                result = Match::Unknown(why);
            }
        }
    }
    result
}

/// Whether the API server calls the webhook, which a configuration of that `kind` holds.
pub(in crate::forecast) fn of_webhook(
    context: &Context,
    (kind, webhook): (Kind, &Webhook),
    call: &ApiCall,
) -> Match {
    let is_in_scope = call.is_in_scope_of(context, webhook);
    if is_in_scope == Some(false) {
        return Match::No;
    }
    let by_conditions = match webhook.match_conditions[..] {
        [] => Match::Yes,
        _ => remembered(&context.policies, webhook, call, || {
            by_conditions(context, kind, webhook, call)
        }),
    };
    match by_conditions {
        Match::Fails(_) if webhook.failure_policy == "Ignore" => Match::No,
        Match::Yes | Match::Fails(_) if is_in_scope.is_none() => {
            Match::Unknown(format!("Namespace {} was not read", call.namespace))
        }
        result => result,
    }
}

fn remembered(
    cache: &Cache,
    webhook: &Webhook,
    call: &ApiCall,
    evaluate: impl FnOnce() -> Match,
) -> Match {
    let subject = match call.subject {
        Subject::Pod(pod) => SubjectKey::Named(call.namespace.into(), pod.meta.name.clone()),
        Subject::Node(node) => SubjectKey::Named(Text::default(), node.meta.name.clone()),
        Subject::Replacement(draft) => SubjectKey::Replacement(draft.clone()),
        Subject::Other => SubjectKey::Other(call.namespace.into(), call.labels.clone()),
    };
    cache
        .webhooks
        .get_or(MatchKey(webhook, call.call, subject), evaluate)
}

fn by_conditions(context: &Context, kind: Kind, webhook: &Webhook, call: &ApiCall) -> Match {
    let conditions = &webhook.match_conditions;
    let mut results = Vec::new();
    for (stage, user) in super::readings(context, call, kind == Kind::MutatingWebhookConfiguration)
    {
        let result = evaluate(conditions, &variables::of(context, call, stage, &user));
        results.push(result);
    }
    results.dedup();
    match &results[..] {
        [only] => only.clone(),
        _ => Match::Unknown(
            "its match conditions hang on who asks, or on what other webhooks add".into(),
        ),
    }
}
