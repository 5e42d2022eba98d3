//! What admission's expressions say of a request: ValidatingAdmissionPolicies, the
//! MutatingAdmissionPolicies that match, and webhooks' match conditions.

mod conditions;
pub(in crate::forecast) mod findings;
mod validation;
mod variables;

use std::cell::OnceCell;
use std::rc::Rc;

pub(in crate::forecast) use conditions::{Match, of_webhook};

use self::variables::User;
use super::call::{ApiCall, Call, Subject};
use super::draft::{PodDraft, Stage};
use crate::cluster::{BoundPolicy, Kind, Shared, VersionSource, Webhook};
use crate::forecast::{context::Context, memo::Memo, notes::Notes};

/// The releases from which each kind of policy is on by default.
const VALIDATING_SINCE: u32 = 30;
const MUTATING_SINCE: u32 = 36;

const MOST_REMEMBERED: usize = 20_000;

#[derive(Default)]
pub(in crate::forecast) struct Cache<'a> {
    policies: OnceCell<Vec<BoundPolicy<'a>>>,
    /// The webhooks that have match conditions, each with its configuration's kind.
    conditional: OnceCell<Vec<(Kind, &'a Webhook)>>,
    webhooks: Memo<conditions::MatchKey, Match>,
    replacements: Memo<(Call, Shared<PodDraft>), Rc<[Objection]>>,
}

/// What a policy or a webhook's condition has against a request.
#[derive(Clone, PartialEq)]
struct Objection {
    /// Such as `ValidatingAdmissionPolicy non-root`.
    by: String,
    ground: Ground,
    /// Whether another user may get another answer.
    goes_by_user: bool,
    /// What to do, where that is not to change the policy or the pod.
    remedy: Option<String>,
}

#[derive(Clone, PartialEq)]
enum Ground {
    /// It refuses, in these words.
    Refuses(String),
    /// The same, but for a doubt that the second text gives as a sentence.
    ProbablyRefuses(String, &'static str),
    /// It may refuse. Holds a clause that says why that is not known.
    Unknown(String),
    /// It changes the request, in a way that is not modelled.
    Mutates,
}

impl<'a> Context<'a> {
    fn bound_policies(&self) -> &[BoundPolicy<'a>] {
        let all = || self.snapshot.bound_policies().collect();
        self.policies.policies.get_or_init(all)
    }

    fn conditional_webhooks(&self) -> &[(Kind, &'a Webhook)] {
        self.policies.conditional.get_or_init(|| {
            let all = self.snapshot.webhooks();
            let conditional = all.filter(|(_, webhook)| !webhook.match_conditions.is_empty());
            conditional
                .map(|(configuration, webhook)| (configuration.kind(), webhook))
                .collect()
        })
    }

    pub(in crate::forecast) fn has_admission_expressions(&self) -> bool {
        !self.bound_policies().is_empty() || !self.conditional_webhooks().is_empty()
    }
}

/// Notes the kinds of policy that the server may have. Authorization comes before discovery, so a
/// kind that a server is too old for can be forbidden all the same.
pub(in crate::forecast) fn consult_kinds(context: &Context, notes: &mut Notes) {
    let version = context.snapshot.server_version;
    let is_too_old = version
        .is_some_and(|it| it.source != VersionSource::Kubelets && it.minor < VALIDATING_SINCE);
    let mut kinds = Vec::new();
    if !is_too_old {
        kinds.push([
            Kind::ValidatingAdmissionPolicy,
            Kind::ValidatingAdmissionPolicyBinding,
        ]);
    }
    if version.is_some_and(|version| version.minor >= MUTATING_SINCE) {
        kinds.push([
            Kind::MutatingAdmissionPolicy,
            Kind::MutatingAdmissionPolicyBinding,
        ]);
    }
    for [policies, bindings] in kinds {
        notes.consulted(policies);
        notes.consulted(bindings);
        if context.snapshot.objects(bindings).next().is_some() {
            notes.missed(policies);
        }
    }
}

fn objections(context: &Context, call: &ApiCall) -> Rc<[Objection]> {
    let find = || {
        let policies = context.bound_policies().iter();
        let of_policies = policies.filter_map(|&bound| validation::objection(context, bound, call));
        // Such a condition refuses the request even while its webhook is up.
        let of_webhooks = context
            .conditional_webhooks()
            .iter()
            .filter_map(|&webhook| {
                let Match::Fails(why) = of_webhook(context, webhook, call) else {
                    return None;
                };
                Some(Objection {
                    by: format!("Webhook {}", webhook.1.name),
                    ground: Ground::Refuses(why),
                    goes_by_user: false,
                    remedy: Some(
                        "Guard the field with has() in the webhook's match condition.".into(),
                    ),
                })
            });
        of_policies.chain(of_webhooks).collect()
    };
    match call.subject {
        Subject::Replacement(draft) => {
            let known = &context.policies.replacements;
            known.bound(MOST_REMEMBERED);
            context.policies.webhooks.bound(MOST_REMEMBERED);
            known.get_or((call.call, draft.clone()), find)
        }
        _ => find(),
    }
}

/// The ways in which the request may look to mutating or to validating admission. An expression has
/// an answer only if it is the same for all of them.
fn readings(context: &Context, call: &ApiCall, is_mutating: bool) -> Vec<(Stage, User)> {
    let stages: &[Stage] = match (call.call, call.subject) {
        (Call::Create, _) if is_mutating => &[Stage::Sent],
        (Call::Create, Subject::Replacement(draft)) if may_be_mutated(context, call) => {
            if draft.may_have_been_edited {
                &[Stage::Unchanged, Stage::Mutated, Stage::MutatedWithMetadata]
            } else {
                &[Stage::Mutated, Stage::MutatedWithMetadata]
            }
        }
        // A plugin that is built into the server, such as OpenShift's, leaves no other trace.
        (Call::Create, _) => &[Stage::Unchanged, Stage::Mutated],
        _ => &[Stage::MutatedWithMetadata],
    };
    let users = variables::users(context, call);
    let with_users = |&stage| users.iter().map(move |user| (stage, user.clone()));
    stages.iter().flat_map(with_users).collect()
}

/// Whether a mutating webhook or policy has the request in its scope.
fn may_be_mutated(context: &Context, call: &ApiCall) -> bool {
    let by_webhook = context.snapshot.webhooks().any(|(configuration, webhook)| {
        configuration.kind() == Kind::MutatingWebhookConfiguration
            && call.is_in_scope_of(context, webhook) != Some(false)
    });
    by_webhook
        || context.bound_policies().iter().any(|&bound| {
            bound.kind == Kind::MutatingAdmissionPolicy
                && validation::is_in_scope(context, bound, call) != Some(false)
        })
}
