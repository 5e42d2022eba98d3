//! What the API server itself said of each replacement, which overrules our model of admission.
//!
//! A forecast does no I/O. It leaves a [`Question`] for each replacement that has no [`Answer`], and
//! its caller fetches the answers and, if they hold news, forecasts again.

use std::cell::RefCell;

use foldhash::HashMap;

use super::{
    call::{ApiCall, Call},
    policy, quota,
    request::{AdmissionRequest, rejection},
};
use crate::api::{Finding, Reason};
use crate::cluster::{
    Key, Kind, Labels, Meta, Pod, PodSpec, Quantity, TOKEN_VOLUME, Text, Uid, Webhook,
};
use crate::forecast::{context::Context, notes::Notes};
use crate::wording::{at_most, some_of};

/// One distinct replacement.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Question {
    /// The workload whose template it is made from, or the pod that it is a copy of.
    pub(crate) source: Key,
    pub(crate) uid: Uid,
    /// That of the source's controller if it has one, so that all revisions of a workload share it.
    family: Uid,
    /// A StatefulSet's labels also give the pod's name and revision.
    pub(crate) labels: Labels,
}

#[derive(Default)]
pub(crate) struct Answer {
    pub(crate) admission: Option<Admission>,
    /// What it cannot start without, and does not exist: `ConfigMap settings`.
    pub(crate) missing: Vec<String>,
    /// What could not be asked and leaves the answer incomplete, a sentence each.
    pub(crate) unasked: Vec<String>,
}

pub(crate) enum Admission {
    /// The pod as it would be stored.
    Admitted(Box<Pod>),
    /// In the server's words.
    Refused(String),
    /// Quota is checked last, so all else let it pass. The old pod may yet make room.
    OverQuota {
        quota: String,
        requested: Vec<(String, Quantity)>,
    },
}

impl Answer {
    fn is_trouble(&self) -> bool {
        !self.missing.is_empty() || matches!(self.admission, Some(Admission::Refused(_)))
    }
}

/// A question that has no answer yet.
pub(crate) struct OpenQuestion {
    pub(crate) question: Question,
    /// The name of a running pod of the same workload.
    pub(crate) running: Option<Text>,
    /// Whether only the API server can tell what admission does to the pod.
    pub(crate) needs_dry_run: bool,
    /// The pod that the forecast took it to be, if it had no doubt.
    guess: Option<PodSpec>,
}

impl OpenQuestion {
    fn is_news(&self, answer: &Answer) -> bool {
        let is_as_guessed = match &answer.admission {
            None => true,
            Some(Admission::Admitted(pod)) => {
                pod.meta.labels == self.question.labels
                    && self.guess.as_ref() == Some(&stored_spec(pod))
            }
            Some(_) => false,
        };
        !is_as_guessed || !answer.missing.is_empty() || !answer.unasked.is_empty()
    }
}

#[derive(Default)]
pub(crate) struct ServerAnswers {
    answers: HashMap<Question, Answer>,
    open: RefCell<HashMap<Question, OpenQuestion>>,
    /// Once no more is asked: for each family of which a pod is refused or cannot start, that
    /// question.
    troubled: Option<HashMap<Uid, Question>>,
}

impl ServerAnswers {
    /// What forecasts have wanted to know since the last call, by namespace and name.
    pub(crate) fn take_questions(&mut self) -> Vec<OpenQuestion> {
        let mut open = Vec::from_iter(self.open.take().into_values());
        open.sort_by(|a, b| a.question.order().cmp(&b.question.order()));
        open
    }

    /// Returns whether the forecast that asked would differ with this answer.
    pub(crate) fn insert(&mut self, open: OpenQuestion, answer: Answer) -> bool {
        let is_news = open.is_news(&answer);
        self.answers.insert(open.question, answer);
        is_news
    }

    /// For replaying remedies, which cannot ask. An edit makes a new revision, and no edit that is
    /// proposed creates a Secret or sways a webhook, so that revision is taken to be in the same
    /// trouble.
    pub(crate) fn close(&mut self) {
        let troubled = self.answers.iter().filter(|(_, it)| it.is_trouble());
        let mut troubled = Vec::from_iter(troubled.map(|(question, _)| question));
        troubled.sort_by(|a, b| a.order().cmp(&b.order()));
        let by_family = troubled
            .into_iter()
            .map(|it| (it.family.clone(), it.clone()));
        self.troubled = Some(by_family.collect());
    }

    fn get(&self, question: &Question) -> Option<&Answer> {
        let of_family = || {
            self.answers
                .get(self.troubled.as_ref()?.get(&question.family)?)
        };
        self.answers.get(question).or_else(of_family)
    }
}

impl Question {
    fn of(source: &Meta, labels: &Labels) -> Self {
        let family = source.controller().map_or(&source.uid, |owner| &owner.uid);
        Self {
            source: source.key(),
            uid: source.uid.clone(),
            family: family.clone(),
            labels: labels.clone(),
        }
    }

    fn order(&self) -> (&Key, &[(Text, Text)]) {
        (&self.source, &self.labels)
    }
}

/// Whether a webhook that is up would see the pod's creation. While one that fails closed is down,
/// the server could only say what the simulation plays anyway.
fn needs_dry_run(context: &Context, namespace: &str, labels: &Labels) -> bool {
    let kinds = [
        Kind::MutatingWebhookConfiguration,
        Kind::ValidatingWebhookConfiguration,
    ];
    let webhooks =
        (kinds.into_iter()).flat_map(|it| webhooks_seeing(context, it, namespace, labels));
    let (up, down): (Vec<_>, Vec<_>) =
        webhooks.partition(|webhook| context.has_ready_backend(webhook) != Some(false));
    !up.is_empty() && down.iter().all(|it| it.failure_policy == "Ignore")
}

/// The webhooks of that kind of configuration which may be called when the pod is created.
pub(super) fn webhooks_seeing<'a>(
    context: &Context<'a>,
    kind: Kind,
    namespace: &str,
    labels: &Labels,
) -> Vec<&'a Webhook> {
    let creation = ApiCall::about(Call::Create, namespace, labels);
    let all = context.snapshot.webhooks();
    let called = all.filter(|&(configuration, webhook)| {
        configuration.kind() == kind
            && policy::of_webhook(context, (kind, webhook), &creation) != policy::Match::No
    });
    called.map(|(_, webhook)| webhook).collect()
}

fn stored_spec(pod: &Pod) -> PodSpec {
    PodSpec {
        node_name: pod.node.clone(),
        ..PodSpec::clone(&pod.spec)
    }
}

fn answer<'a>(
    context: &Context<'a>,
    (source, labels): (&Meta, &Labels),
    running: Option<&Pod>,
    guess: Option<&PodSpec>,
    notes: &mut Notes,
) -> Option<&'a Answer> {
    let server = *context.server.get()?;
    let question = Question::of(source, labels);
    let Some(answer) = server.get(&question) else {
        let mut open = server.open.borrow_mut();
        let open = open
            .entry(question.clone())
            .or_insert_with(|| OpenQuestion {
                question,
                running: running.map(|pod| pod.meta.name.clone()),
                needs_dry_run: needs_dry_run(context, &source.namespace, labels),
                guess: guess.cloned(),
            });
        open.guess.take_if(|earlier| Some(&*earlier) != guess);
        return None;
    };
    for why in &answer.unasked {
        notes.add_uncertain(Reason::DataMissing, why, "See the report's gaps.");
    }
    Some(answer)
}

/// Whether the replacement has passed every admission policy in a dry run. Quota is checked last.
pub(in crate::forecast) fn has_passed(context: &Context, source: &Meta, labels: &Labels) -> bool {
    let answer = context
        .server
        .get()
        .and_then(|server| server.get(&Question::of(source, labels)));
    let admission = answer.and_then(|answer| answer.admission.as_ref());
    matches!(
        admission,
        Some(Admission::Admitted(_) | Admission::OverQuota { .. })
    )
}

/// Asks for a dry run of a replacement about which an admission policy leaves a doubt.
pub(in crate::forecast) fn ask_for_dry_run(context: &Context, source: &Meta, labels: &Labels) {
    if let Some(server) = context.server.get()
        && let Some(open) = server
            .open
            .borrow_mut()
            .get_mut(&Question::of(source, labels))
    {
        open.needs_dry_run = true;
        open.guess = None;
    }
}

/// Corrects `admitted`, our guesses at the stored pod with the likeliest first. Returns the pod's
/// labels, and why it cannot start if it cannot.
pub(in crate::forecast) fn overrule(
    context: &Context,
    (source, labels, template): (&Meta, &Labels, &PodSpec),
    running: Option<&Pod>,
    admitted: &mut Vec<Result<PodSpec, Finding>>,
    notes: &mut Notes,
) -> (Labels, Option<Finding>) {
    let guess = match &admitted[..] {
        [Ok(only)] => Some(only),
        _ => None,
    };
    let Some(answer) = answer(context, (source, labels), running, guess, notes) else {
        return (labels.clone(), None);
    };
    let mut stored_labels = labels;
    match &answer.admission {
        None => {}
        Some(Admission::Refused(words)) => {
            // A policy may treat the controller otherwise than the user who asked.
            notes.uncertain = true;
            *admitted = vec![Err(rejection(words.trim_end_matches('.'), MAKE_IT_PASS))];
        }
        Some(Admission::OverQuota { quota, requested }) => {
            if let Ok(spec) = &admitted[0] {
                let charges = quota::charges(context, &source.namespace, spec);
                check_charges(&charges, quota, requested, notes);
            }
        }
        Some(Admission::Admitted(pod)) => {
            if let Err(refusal) = &admitted[0] {
                notes.add_uncertain(
                    Reason::HarmPossible,
                    format!(
                        "It is admitted when you ask, but you may be exempt from a rule that holds \
                         for its controller. By that rule: {}",
                        refusal.message
                    ),
                    &refusal.remedy,
                );
            }
            let request = AdmissionRequest {
                namespace: &source.namespace,
                labels,
                spec: template.clone(),
                predecessor: template,
            };
            // What the built-in plugins do to every pod is not worth a word.
            let plain = super::admit(context, request, &mut Notes::default());
            explain_injected(labels, plain.as_ref().unwrap_or(template), pod, notes);
            stored_labels = &pod.meta.labels;
            *admitted = vec![Ok(stored_spec(pod))];
        }
    }
    (stored_labels.clone(), cannot_start(answer))
}

/// A copy only stands in for what a third-party controller would send, so trouble is a risk.
pub(in crate::forecast) fn explain_copy(context: &Context, pod: &Pod, notes: &mut Notes) {
    let Some(answer) = answer(
        context,
        (&pod.meta, &pod.meta.labels),
        Some(pod),
        None,
        notes,
    ) else {
        return;
    };
    if let Some(Admission::Refused(words)) = &answer.admission {
        let words = words.trim_end_matches('.');
        let message = format!("The API server refuses a copy of this pod: {words}.");
        notes.add_uncertain(Reason::HarmPossible, message, MAKE_IT_PASS);
    }
    if let Some(finding) = cannot_start(answer) {
        notes.add_uncertain(Reason::HarmPossible, finding.message, finding.remedy);
    }
}

const MAKE_IT_PASS: &str = "Change the template or the policy before draining. The request was \
    made as you, and not as the pod's controller.";

fn cannot_start(answer: &Answer) -> Option<Finding> {
    let missing = some_of(&answer.missing);
    (!missing.is_empty()).then(|| {
        Finding::new(
            Reason::ReplacementNotReady,
            format!("The replacement cannot start: the API server has no {missing}."),
            format!("Create {missing} before draining."),
        )
    })
}

/// The simulation plays the quota out, which is sound only if it counts what the server counts.
fn check_charges(
    charges: &[quota::Charge],
    quota: &str,
    requested: &[(String, Quantity)],
    notes: &mut Notes,
) {
    for (resource, amount) in requested {
        let is_counted = |charge: &quota::Charge| {
            charge.quota.meta.name == quota
                && charge.resource == resource
                && charge.amount >= *amount
        };
        if !charges.iter().any(is_counted) {
            notes.add_uncertain(
                Reason::HarmPossible,
                format!(
                    "ResourceQuota {quota} refuses the replacement now, and counts {} {resource} \
                     for it. That is more than expected, so the old pod may not free enough.",
                    amount.display(resource)
                ),
                format!("Raise {resource} in ResourceQuota {quota}, and ask again."),
            );
        }
    }
}

fn explain_injected(labels: &Labels, plain: &PodSpec, pod: &Pod, notes: &mut Notes) {
    let (stored, mut changes) = (&*pod.spec, Vec::new());
    for container in stored.all_containers() {
        let name = &container.name;
        match plain.all_containers().find(|own| own.name == *name) {
            None => changes.push(format!("container {name}")),
            Some(own) if own.resources != container.resources => {
                changes.push(format!("the resources of container {name}"));
            }
            Some(_) => {}
        }
    }
    let volumes = stored.volumes.iter().map(|volume| &volume.name);
    let added = volumes.filter(|&name| {
        !name.starts_with(TOKEN_VOLUME) && plain.volumes.iter().all(|own| own.name != *name)
    });
    changes.extend(added.map(|name| format!("volume {name}")));
    for (what, own, stored) in [
        ("label", labels, &pod.meta.labels),
        ("node selector", &plain.node_selector, &stored.node_selector),
    ] {
        let added = stored.iter().filter(|(key, value)| !own.is(key, value));
        changes.extend(added.map(|(key, _)| format!("{what} {key}")));
    }
    let tolerates_more = (stored.tolerations.iter())
        .any(|new| plain.tolerations.iter().all(|own| own.key != new.key));
    macro_rules! differs {
        ($field:ident) => {
            stored.$field != plain.$field
        };
    }
    let fields = [
        ("tolerations", tolerates_more),
        ("affinity", differs!(affinity)),
        ("topology spread", differs!(topology_spread_constraints)),
        ("priority class", differs!(priority_class_name)),
        ("runtime class", differs!(runtime_class_name)),
        ("scheduler", differs!(scheduler_name)),
        ("scheduling gates", differs!(scheduling_gates)),
    ];
    let changed = fields.into_iter().filter(|(_, differs)| *differs);
    changes.extend(changed.map(|(what, _)| format!("its {what}")));
    if !changes.is_empty() {
        notes.add(
            Reason::InjectedAtAdmission,
            format!(
                "In a dry run, admission adds or changes {}.",
                at_most(8, changes)
            ),
            "None needed: the forecast is of the pod as the API server would store it.",
        );
    }
}
