//! Finds which of a rule's cases holds for a pod, or that the cluster does not show it.

use std::collections::BTreeMap;

use super::format::{Case, Conditions, FirstItem, ObjectMatch, Rule, is_named};
use super::requirements::{self, PodView};
use crate::api::{Gap, Reason};
use crate::cluster::{
    CustomFields, CustomKind, CustomObject, Key, Kind, Object, OwnerRef, Pod, PodId, Requirement,
    Selector, Service, Webhook,
};
use crate::forecast::admission::{ApiCall, Call, policy, policy::Match};
use crate::forecast::{context::Context, drainer::Drainer, notes::Notes, owners};
use crate::wording::{counted, some_of};

/// What is known of the drain in which a rule is asked.
#[derive(Clone, Copy)]
pub(in crate::forecast) struct Circumstances<'s> {
    /// Whether a pod is on a node that is not being drained.
    pub(in crate::forecast) stays_up: &'s dyn Fn(PodId) -> bool,
    pub(in crate::forecast) drainer: Option<&'s Drainer>,
    /// The reason with which the pod's Job fails, if the drain makes it fail.
    pub(in crate::forecast) job_failure: Option<&'static str>,
}

impl Circumstances<'_> {
    /// For an answer that serves any drain, so that of the other nodes none is taken to be drained.
    pub(in crate::forecast) const ANY: Self = Self {
        stays_up: &|_| true,
        drainer: None,
        job_failure: None,
    };
}

/// A pod, and the rule that is asked about it.
pub(in crate::forecast) struct Subject<'s, 'a> {
    pub(in crate::forecast) context: &'s Context<'a>,
    pub(in crate::forecast) rule: &'a Rule,
    pub(in crate::forecast) pod: &'a Pod,
    /// The owner by which the rule was found, if it was found by one.
    pub(in crate::forecast) owner: Option<&'a OwnerRef>,
    /// The webhook by which the rule was found.
    pub(in crate::forecast) webhook: Option<&'a Webhook>,
    pub(in crate::forecast) circumstances: Circumstances<'s>,
}

/// A rule's answer to one question.
pub(in crate::forecast) struct Decision<'a, T> {
    /// `None` if the rule does not say.
    pub(in crate::forecast) answer: Option<T>,
    /// The case that gave it.
    pub(in crate::forecast) case: &'a Case,
    /// What was seen, and the rule's own note.
    sentences: Vec<String>,
    remedy: Option<&'a str>,
}

/// The answer hangs on something that was not read. The pod's notes say what.
pub(in crate::forecast) struct NoEvidence;

enum Test {
    /// With a sentence for each thing that shows it.
    Holds(Vec<String>),
    Fails,
    /// With what could not be seen, in words that follow "look at".
    Unseen(String),
}

impl<T> Decision<'_, T> {
    pub(in crate::forecast) fn annotate(&self, message: String) -> String {
        [&[message], &self.sentences[..]].concat().join(" ")
    }

    pub(in crate::forecast) fn remedy_or(&self, usual: &str) -> String {
        self.remedy.unwrap_or(usual).to_owned()
    }
}

impl<'s, 'a> Subject<'s, 'a> {
    pub(in crate::forecast) fn new(
        context: &'s Context<'a>,
        rule: &'a Rule,
        pod: &'a Pod,
        circumstances: Circumstances<'s>,
    ) -> Self {
        Self {
            context,
            rule,
            pod,
            owner: None,
            webhook: None,
            circumstances,
        }
    }

    /// The rules of these owners, and then those that pick the pod by its labels.
    pub(in crate::forecast) fn all(
        context: &'s Context<'a>,
        pod: &'a Pod,
        owners: impl IntoIterator<Item = &'a OwnerRef>,
        circumstances: Circumstances<'s>,
    ) -> impl Iterator<Item = Self> {
        let with_rule = |owner| Some((context.rules.for_owner(owner)?, Some(owner)));
        let by_owner = owners.into_iter().filter_map(with_rule);
        let by_labels = context.rules.for_pod(pod).map(|rule| (rule, None));
        by_owner.chain(by_labels).map(move |(rule, owner)| Self {
            owner,
            ..Self::new(context, rule, pod, circumstances)
        })
    }

    /// Who acts, to start or end a sentence.
    pub(in crate::forecast) fn operator(&self) -> String {
        match (self.owner, self.webhook) {
            (Some(owner), _) => format!("the operator of {owner}"),
            (None, Some(webhook)) => format!("webhook {}", webhook.name),
            (None, None) => "its operator".to_owned(),
        }
    }

    /// The other pods that share the value of the rule's `groupLabel`, in any state.
    pub(in crate::forecast) fn group(&self) -> Vec<PodId> {
        let meta = &self.pod.meta;
        let key = self.rule.group_label.as_ref();
        let Some(label) = key.and_then(|key| Some((key.clone(), meta.labels.get(key)?.clone())))
        else {
            return Vec::new();
        };
        let selector = Selector::of([label].into_iter().collect());
        let mut pods = self
            .context
            .snapshot
            .pods_matching(&meta.namespace, &selector);
        pods.retain(|&id| self.context.pod(id).meta.name != meta.name);
        pods
    }

    fn view(&self) -> PodView<'a> {
        let node = self.context.node_of(self.pod);
        let used = |owner: &OwnerRef| self.context.restarts_used.get(&owner.uid).copied();
        PodView {
            cluster: self.context.snapshot,
            restarts_used: self.owner.and_then(used).unwrap_or(0),
            pod: self.pod,
            is_cordoned: self.circumstances.drainer.is_none_or(|it| !it.only_taints)
                || node.is_some_and(|node| node.spec.unschedulable),
            is_drained: true,
            job_failure: self.circumstances.job_failure,
            drain_starts_at: self.context.starts_at,
        }
    }

    /// The first case that answers `question` and holds. One that cannot be tested matters only if
    /// its answer would be another.
    pub(in crate::forecast) fn decide<T: PartialEq>(
        &self,
        question: impl Fn(&Case) -> Option<T>,
        notes: &mut Notes,
    ) -> Result<Decision<'a, T>, NoEvidence> {
        let otherwise = &self.rule.otherwise;
        let (mut chosen, mut sentences, mut untested) = (otherwise, Vec::new(), Vec::new());
        for case in (self.rule.cases.iter()).filter(|case| question(case).is_some()) {
            match self.test(&case.when, notes) {
                Test::Fails => {}
                Test::Unseen(_) if case.optional => {}
                Test::Unseen(what) => untested.push((case, what)),
                Test::Holds(seen) => {
                    (chosen, sentences) = (case, seen);
                    break;
                }
            }
        }
        let answer = question(chosen);
        untested.retain(|(case, _)| question(case) != answer);
        if let Some((_, what)) = untested.first() {
            self.note_no_evidence(what, notes);
            return Err(NoEvidence);
        }
        sentences.extend(chosen.note.clone().or_else(|| otherwise.note.clone()));
        Ok(Decision {
            answer,
            case: chosen,
            sentences,
            remedy: chosen.remedy.as_deref().or(otherwise.remedy.as_deref()),
        })
    }

    fn note_no_evidence(&self, what: &str, notes: &mut Notes) {
        let operator = self.operator();
        let note = self.rule.otherwise.note.as_deref().unwrap_or_default();
        let message = format!("What {operator} does hangs on {what}, which could not be read.");
        notes.missing_evidence.push(Gap {
            kind: "CustomResource".to_owned(),
            message: message.clone(),
            effect: "The fate of its pods is Unknown.".to_owned(),
            affects_verdict: true,
        });
        notes.add_uncertain(
            Reason::DataMissing,
            format!("{message} {note}").trim_end(),
            format!("Look at {what}. Or add that to the input, or grant the right to list it."),
        );
    }

    fn test(&self, when: &Conditions, notes: &mut Notes) -> Test {
        if (when.pod_labels.as_ref()).is_some_and(|labels| !labels.matches(&self.pod.meta.labels)) {
            return Test::Fails;
        }
        if !when.pod.is_empty() && !self.view().finds_in_pod(self.view(), &when.pod) {
            return Test::Fails;
        }
        if !when.webhook_pods.is_empty() && !self.webhook_pods_meet(&when.webhook_pods) {
            return Test::Fails;
        }
        let other = (!when.sibling.is_empty()).then(|| self.some_sibling(&when.sibling));
        let owner = (!when.owner.is_empty()).then(|| self.owner_has(&when.owner));
        let first = when.first.iter().map(|wanted| self.first_item(wanted));
        let objects = when.objects.iter().map(|wanted| self.some_object(wanted));
        let sibling = when.unready_sibling.then(|| self.unready_sibling());
        let webhook = (when.no_ready_eviction_webhook.iter())
            .map(|name| self.no_ready_eviction_webhook(name, notes));
        let (mut seen, mut unseen) = (Vec::new(), Vec::new());
        let tests = other.into_iter().chain(first).chain(owner).chain(objects);
        for test in tests.chain(sibling).chain(webhook) {
            match test {
                Test::Fails => return Test::Fails,
                Test::Holds(sentences) => seen.extend(sentences),
                Test::Unseen(what) => unseen.push(what),
            }
        }
        match unseen.is_empty() {
            true => Test::Holds(seen),
            false => Test::Unseen(unseen.join(", and ")),
        }
    }

    /// Those in the pod's namespace or at cluster scope, if all of them were read.
    fn objects(&self, kind: &CustomKind) -> Option<impl Iterator<Item = &'a CustomObject>> {
        let all: &'a BTreeMap<Key, CustomObject> = self.context.snapshot.custom(kind)?;
        let namespaces = [self.pod.meta.namespace.as_str(), ""];
        Some(namespaces.into_iter().flat_map(move |namespace| {
            let first = Key {
                namespace: namespace.into(),
                name: "".into(),
            };
            let following = all.range(first..).map(|(_, object)| object);
            following.take_while(move |object| object.key.namespace == namespace)
        }))
    }

    fn test_owner(&self, test: impl Fn(&CustomKind, &CustomObject) -> Option<Vec<String>>) -> Test {
        let kind = self.rule.read_of_owner().expect("checked when parsed");
        let found = self.owner.and_then(|owner| {
            let is_it =
                |object: &&CustomObject| object.key.name == owner.name && owner.uid == object.uid;
            self.objects(kind)?.find(is_it)
        });
        match (found, self.owner) {
            (Some(object), _) => test(kind, object).map_or(Test::Fails, Test::Holds),
            (None, Some(owner)) => Test::Unseen(format!("{kind}/{}", owner.name)),
            (None, None) => Test::Unseen(kind.to_string()),
        }
    }

    fn owner_has(&self, fields: &[Requirement]) -> Test {
        let view = self.view();
        let used = (view.restarts_used > 0).then(|| {
            let restarts = counted(view.restarts_used, "restart");
            format!("Earlier steps have used up {restarts}.")
        });
        self.test_owner(|kind, object| {
            let seen = || {
                describe(kind, object, fields)
                    .into_iter()
                    .chain(used.clone())
            };
            (view.finds_in(&object.fields, fields)).then(|| seen().collect())
        })
    }

    fn first_item(&self, wanted: &FirstItem) -> Test {
        let view = self.view();
        self.test_owner(|kind, object| {
            let mut items = object.items(&wanted.of).iter().enumerate();
            let (place, item) = items.find(|(_, item)| view.finds_in(item, &wanted.r#where))?;
            let (kind, name, list) = (&kind.kind, &object.key.name, &wanted.of);
            let subject = format!("In {kind} {name}, {list}[{place}]");
            (view.finds_in(item, &wanted.has)).then(|| describe_fields(&subject, item, &wanted.has))
        })
    }

    fn some_object(&self, wanted: &ObjectMatch) -> Test {
        let kind = (self.rule.read_of(&wanted.kind)).expect("checked when parsed");
        let view = self.view();
        let name = match wanted.name.as_ref().map(|name| view.resolve(name)) {
            Some(None) => return Test::Fails,
            name => name.flatten(),
        };
        let has = |object: &CustomObject, fields| view.finds_in(&object.fields, fields);
        let Some(objects) = self.objects(kind) else {
            return Test::Unseen(match &name {
                Some(name) => format!("{kind}/{name}"),
                None => format!("the {kind} in namespace {}", self.pod.meta.namespace),
            });
        };
        let objects = Vec::from_iter(objects);
        let mut matching = objects.iter().filter(|object| {
            name.as_deref().is_none_or(|name| name == object.key.name)
                && has(object, &wanted.fields)
        });
        let Some(copy) = &wanted.last_copy else {
            let holds = |object: &&_| Test::Holds(describe(kind, object, &wanted.fields));
            return matching.next().map_or(Test::Fails, holds);
        };
        let is_safe = |other: &CustomObject| {
            has(other, &copy.healthy)
                && other
                    .fields
                    .field(&copy.node)
                    .is_some_and(|n| self.stays(n))
        };
        let here =
            matching.filter(|object| object.fields.field(&copy.node) == Some(&self.pod.node));
        let last = here
            .filter_map(|object| object.fields.field(&copy.of))
            .filter(|&of| {
                !(objects.iter())
                    .any(|other| other.fields.field(&copy.of) == Some(of) && is_safe(other))
            });
        match some_of(last).as_str() {
            "" => Test::Fails,
            names => Test::Holds(vec![format!(
                "No healthy {} of {names} is on a node that stays.",
                kind.kind
            )]),
        }
    }

    /// Whether the node is up, and neither cordoned nor in this drain.
    fn stays(&self, name: &str) -> bool {
        let snapshot = self.context.snapshot;
        snapshot.node_id(name).is_some_and(|id| {
            let node = &snapshot.nodes()[id];
            !node.spec.unschedulable
                && node.readiness().is_none_or(|ready| ready == "True")
                && (snapshot.pods_on(id).first())
                    .is_none_or(|&pod| (self.circumstances.stays_up)(pod))
        })
    }

    /// Without a `groupLabel`, the siblings are the pods of its controller.
    fn siblings_meeting(&self, requirements: &[Requirement]) -> Vec<PodId> {
        let (context, meta, own) = (self.context, &self.pod.meta, self.view());
        let siblings = match (&self.rule.group_label, meta.controller()) {
            (None, Some(owner)) => context
                .snapshot
                .pods_owned_by(&meta.namespace, &owner.uid)
                .collect(),
            _ => self.group(),
        };
        let is_it = |&id: &PodId| {
            let pod = context.pod(id);
            let node = context.node_of(pod);
            let is_drained = node.is_some() && !(self.circumstances.stays_up)(id);
            let other = PodView {
                pod,
                is_cordoned: node.is_some_and(|node| node.spec.unschedulable),
                is_drained,
                job_failure: None,
                ..own
            };
            pod.meta.name != meta.name && own.finds_in_pod(other, requirements)
        };
        siblings.into_iter().filter(is_it).collect()
    }

    /// The pods that meet the case's `sibling`.
    pub(in crate::forecast) fn siblings_in(&self, case: &Case) -> Vec<PodId> {
        self.siblings_meeting(&case.when.sibling)
    }

    fn some_sibling(&self, requirements: &[Requirement]) -> Test {
        let (context, siblings) = (self.context, self.siblings_meeting(requirements));
        let describe = |id| {
            let pod = context.pod(id);
            let state = match pod.is_ready() {
                true => "Ready",
                false => pod.unready_state(),
            };
            match pod.node.as_str() {
                "" => format!("{} ({state})", pod.meta.name),
                node => format!("{} ({state}, on {node})", pod.meta.name),
            }
        };
        match some_of(siblings.into_iter().map(describe)).as_str() {
            "" => Test::Fails,
            names => Test::Holds(vec![format!("That is because of {names}.")]),
        }
    }

    /// Siblings have the rule's owner somewhere above them, or else the pod's own controller.
    fn unready_sibling(&self) -> Test {
        let (context, pod) = (self.context, self.pod);
        let is_sibling = |other: &Pod| match self.owner.or(pod.meta.controller()) {
            Some(owner) => (owners::chain(context.snapshot, &other.meta).iter())
                .any(|link| link.reference.names_same(owner)),
            None => self.rule.picks(other),
        };
        let pods = (context.snapshot.pods_in(&pod.meta.namespace)).map(|id| context.pod(id));
        let unready = pods.filter(|other| {
            !other.is_ready()
                && !other.is_finished()
                && other.meta.name != pod.meta.name
                && is_sibling(other)
        });
        match some_of(unready.map(|other| &other.meta.name)).as_str() {
            "" => Test::Fails,
            names => Test::Holds(vec![format!("Not Ready now: {names}.")]),
        }
    }

    fn webhook_pods_meet(&self, requirements: &[Requirement]) -> bool {
        let (context, own) = (self.context, self.view());
        let target = self
            .webhook
            .and_then(|it| it.client_config.service.as_ref());
        let service =
            target.and_then(|it| context.snapshot.get::<Service>(&it.namespace, &it.name));
        let behind = service
            .map(|it| context.pods_behind(it))
            .unwrap_or_default();
        let pods = behind.iter().map(|&id| context.pod(id));
        let mut ready = pods.filter(|pod| pod.is_ready()).peekable();
        ready.peek().is_some()
            && ready.all(|pod| own.finds_in_pod(PodView { pod, ..own }, requirements))
    }

    fn no_ready_eviction_webhook(&self, name: &str, notes: &mut Notes) -> Test {
        let snapshot = self.context.snapshot;
        let unseen = format!("whether the eviction webhook {name} has a Ready pod");
        let kind = Kind::ValidatingWebhookConfiguration;
        notes.consulted(kind);
        if !snapshot.is_complete(kind) {
            return Test::Unseen(unseen);
        }
        let eviction = ApiCall::about_pod(Call::Evict, self.pod);
        let mut result = Test::Holds(vec![format!("No eviction webhook {name} covers it.")]);
        for object in snapshot.objects(kind) {
            let Object::ValidatingWebhookConfiguration(configuration) = object else {
                continue;
            };
            let is_it = |webhook: &&Webhook| {
                is_named(&configuration.meta, webhook, name) && webhook.sees_creation_of("eviction")
            };
            for webhook in configuration.webhooks.iter().filter(is_it) {
                let is_called = policy::of_webhook(self.context, (kind, webhook), &eviction);
                if is_called == Match::No {
                    continue;
                }
                notes.consulted(Kind::Service);
                match self.context.has_ready_backend(webhook) {
                    Some(true) if is_called == Match::Yes => return Test::Fails,
                    Some(false) if matches!(result, Test::Unseen(_)) => {}
                    Some(false) => {
                        let down = format!("Eviction webhook {} has no Ready pod.", webhook.name);
                        result = Test::Holds(vec![down]);
                    }
                    Some(true) => {
                        let doubt = format!("whether the eviction webhook {name} is called for it");
                        result = Test::Unseen(doubt);
                    }
                    None => result = Test::Unseen(unseen.clone()),
                }
            }
        }
        result
    }
}

fn describe(kind: &CustomKind, object: &CustomObject, fields: &[Requirement]) -> Vec<String> {
    let subject = format!("{} {}", kind.kind, object.key.name);
    describe_fields(&subject, &object.fields, fields)
}

fn describe_fields(subject: &str, found: &CustomFields, fields: &[Requirement]) -> Vec<String> {
    let value = |path: &str| match found.values(path) {
        [] => format!("no {path}"),
        values => format!("{path} {}", values.join(", ")),
    };
    let mut values = Vec::from_iter(fields.iter().flat_map(requirements::paths).map(value));
    values.dedup();
    match values.join(" and ").as_str() {
        "" => vec![format!("{subject} exists.")],
        values => vec![format!("{subject} has {values}.")],
    }
}
