//! Puts a live forecast's questions to the API server. Nothing is stored.

mod changes;
mod references;
mod refusal;
mod replacement;
mod requests;
mod unasked;

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde_json::Value;

use crate::cluster::{Key, Kind, Object, Snapshot};
use crate::forecast::{Admission, Answer, OpenQuestion, Question};
use crate::source::Manifests;
use crate::source::live::{Live, path_of};
use changes::Changes;
use references::Reference;
use requests::{Failure, Requests, Right};
use unasked::Unasked;

/// How long the questions may hold up a forecast whose user did not ask for them.
const PATIENCE: Duration = Duration::from_secs(20);
const REVISIONS: &str = "controllerrevisions";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Asking {
    /// Only the pods that need it get a dry run, and what has no answer is left to the model.
    WherePossible,
    /// Every replacement gets a dry run, and what has no answer is a gap.
    Insist,
}

pub(crate) struct DryRun<'a> {
    requests: Requests<'a>,
    snapshot: &'a Snapshot,
    changes: Changes<'a>,
    asking: Asking,
    fetched: BTreeMap<Wanted, Result<Value, Failure>>,
    exists: BTreeMap<(String, Reference), Result<bool, Failure>>,
    user: OnceCell<Option<String>>,
    pub(crate) unasked: Unasked,
}

/// An object to read whole. Facts hold too little to make a pod from.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Wanted {
    /// `None` for a ControllerRevision.
    kind: Option<Kind>,
    key: Key,
}

/// A question on its way to an answer.
struct Case<'q> {
    open: &'q OpenQuestion,
    kind: Kind,
    /// The pod that the controller would send, and then the pod that the server would store.
    pod: Option<Value>,
    answer: Answer,
}

impl<'a> DryRun<'a> {
    /// `manifests` are those of `--with`.
    pub(crate) fn new(
        live: &'a Live,
        snapshot: &'a Snapshot,
        manifests: &'a Manifests,
        asking: Asking,
    ) -> Self {
        Self {
            requests: Requests::new(live, (asking == Asking::WherePossible).then_some(PATIENCE)),
            snapshot,
            changes: Changes::new(manifests),
            asking,
            fetched: BTreeMap::new(),
            exists: BTreeMap::new(),
            user: OnceCell::new(),
            unasked: Unasked::new(asking),
        }
    }

    /// An answer for each, in order.
    pub(crate) fn ask(&mut self, questions: &[OpenQuestion]) -> Vec<Answer> {
        let mut cases = Vec::from_iter(questions.iter().map(|open| Case {
            open,
            kind: self.kind_of_source(&open.question),
            pod: None,
            answer: Answer::default(),
        }));
        self.make_pods(&mut cases);
        self.admit(&mut cases);
        self.look_up_references(&mut cases);
        cases.into_iter().map(|case| case.answer).collect()
    }

    fn kind_of_source(&self, question: &Question) -> Kind {
        let Key { namespace, name } = &question.source;
        let is_source = |kind: &Kind| {
            let object = self.snapshot.object(*kind, namespace, name);
            object.is_some_and(|object| object.meta().uid == question.uid)
        };
        (Kind::WORKLOADS.into_iter().find(is_source)).unwrap_or(Kind::Pod)
    }

    fn make_pods(&mut self, cases: &mut [Case]) {
        let (changed, cases): (Vec<_>, Vec<_>) = cases.iter_mut().partition(|case| {
            let Key { namespace, name } = &case.open.question.source;
            let source = self.snapshot.object(case.kind, namespace, name);
            source.is_some_and(|source| self.changes.include(case.kind, source.meta()))
        });
        for case in changed {
            (self.unasked).pass_over(case.namespace(), "--with changes their workload");
        }
        self.fetch(cases.iter().map(|case| case.source()).collect());
        self.fetch(
            cases
                .iter()
                .filter_map(|it| self.old_revision(it))
                .collect(),
        );
        for case in cases {
            match self.replacement(case) {
                Ok(pod) => case.pod = Some(pod),
                Err((wanted, failure)) => {
                    let kind = wanted.kind.map_or("ControllerRevision", Kind::name);
                    (self.unasked).add(&mut case.answer, kind, wanted.right(), failure);
                }
            }
        }
    }

    /// Reads those that have not been read.
    fn fetch(&mut self, wanted: BTreeSet<Wanted>) {
        let new = Vec::from_iter(
            wanted
                .into_iter()
                .filter(|it| !self.fetched.contains_key(it)),
        );
        let requests = &self.requests;
        let found = requests.for_each(&new, Wanted::right, async |wanted| {
            requests.find(&wanted.collection(), &wanted.key.name).await
        });
        self.fetched.extend(new.into_iter().zip(found));
    }

    /// The revision at which a StatefulSet recreates the pod, unless that is its template.
    fn old_revision(&self, case: &Case) -> Option<Wanted> {
        let set = self.fetched[&case.source()].as_ref().ok();
        let set = set.filter(|_| case.kind == Kind::StatefulSet)?;
        let name = replacement::old_revision(set, &case.open.question.labels)?;
        Some(case.neighbour(None, name))
    }

    fn replacement(&self, case: &Case) -> Result<Value, (Wanted, Failure)> {
        let read = |wanted: Wanted| self.fetched[&wanted].clone().map_err(|why| (wanted, why));
        let mut source = read(case.source())?;
        if case.kind == Kind::Pod {
            return replacement::copy_of(&source).ok_or_else(|| (case.source(), not_a_pod()));
        }
        if let Some(revision) = self.old_revision(case) {
            source["spec"]["template"] = read(revision)?["data"]["spec"]["template"].take();
        }
        let labels = &case.open.question.labels;
        Ok(replacement::from_template(case.kind, &source, labels))
    }

    fn admit(&mut self, cases: &mut [Case]) {
        let is_wanted = |case: &&mut Case| {
            case.pod.is_some() && (case.open.needs_dry_run || self.asking == Asking::Insist)
        };
        let params = &self.snapshot.policy_params;
        let (changed, cases): (Vec<_>, Vec<_>) = (cases.iter_mut().filter(is_wanted))
            .partition(|case| self.changes.bear_on_admission(case.namespace(), params));
        for case in changed {
            (self.unasked).pass_over(case.namespace(), "--with may change what is admitted");
        }
        let requests = &self.requests;
        let results = requests.for_each(
            &cases,
            |case| case.right_to_create(),
            async |case| {
                let pod = case.pod.as_ref().unwrap_or_default();
                requests.create(case.namespace(), pod).await
            },
        );
        let refused =
            (cases.iter().zip(&results)).filter(|(_, it)| matches!(it, Err(Failure::Status(..))));
        self.fetch(refused.filter_map(|(case, _)| case.running()).collect());
        for (case, result) in cases.into_iter().zip(results) {
            let admission = match result {
                Ok(stored) => {
                    match Kind::Pod.decode(case.pod.insert(stored).to_string().as_bytes()) {
                        Ok(Object::Pod(pod)) => Ok(Admission::Admitted(Box::new((*pod).clone()))),
                        _ => Err(not_a_pod()),
                    }
                }
                Err(Failure::Status(code, message)) => self.read_refusal(case, code, &message),
                Err(failure) => Err(failure),
            };
            match admission {
                Ok(admission) => case.answer.admission = Some(admission),
                Err(failure) => {
                    let right = case.right_to_create();
                    self.unasked.add(&mut case.answer, "Pod", right, failure);
                }
            }
        }
    }

    fn read_refusal(&self, case: &Case, code: u16, message: &str) -> Result<Admission, Failure> {
        // The running pod also holds the values that a webhook injects.
        let running = (case.running()).and_then(|it| self.fetched[&it].as_ref().ok());
        let pods = Vec::from_iter(case.pod.iter().chain(running));
        let admission = refusal::read(code, message, &pods)?;
        if self.asking == Asking::Insist || !matches!(admission, Admission::Refused(_)) {
            return Ok(admission);
        }
        // A copy has been through admission once, so a second injection can make it invalid.
        if case.kind == Kind::Pod && code == 422 && !message.contains("denied") {
            return Err(Failure::Other(
                "a copy of the running pod is not valid".into(),
            ));
        }
        let user = self.user.get_or_init(|| self.requests.user());
        let is_by_user = self.snapshot.bound_policies().any(|bound| {
            let quoted = format!("{} '{}'", bound.kind, bound.policy.meta.name);
            bound.policy.goes_by_user() && message.contains(&quoted)
        });
        if is_by_user || refusal::is_about_user(message, user.as_deref()) {
            let why = "admission refuses you, and not the pod";
            return Err(Failure::Other(why.into()));
        }
        Ok(admission)
    }

    fn look_up_references(&mut self, cases: &mut [Case]) {
        let required = Vec::from_iter(cases.iter().map(|case| {
            let all = (case.pod.iter()).flat_map(|pod| references::required_by(&pod["spec"]));
            let live = all.filter(|reference| !self.changes.provide(case.namespace(), reference));
            Vec::from_iter(live.map(|reference| (case.namespace().to_owned(), reference)))
        }));
        let new = (required.iter().flatten()).filter(|key| !self.exists.contains_key(key));
        let new = Vec::from_iter(BTreeSet::from_iter(new.cloned()));
        let right = |(namespace, reference): &(String, Reference)| {
            Right::new(namespace, "get", reference.plural())
        };
        let requests = &self.requests;
        let found = requests.for_each(&new, right, async |(namespace, reference)| {
            let (plural, name) = (reference.plural(), &reference.name);
            let path = format!("/api/v1/namespaces/{namespace}/{plural}/{name}");
            Ok(reference.has_valid_name() && requests.exists(path).await?)
        });
        self.exists.extend(new.into_iter().zip(found));
        for (case, required) in cases.iter_mut().zip(required) {
            for key in required {
                let (Reference { kind, name }, answer) = (&key.1, &mut case.answer);
                match self.exists[&key].clone() {
                    Ok(true) => {}
                    Ok(false) => answer.missing.push(format!("{kind} {name}")),
                    Err(failure) => self.unasked.add(answer, kind, right(&key), failure),
                }
            }
        }
    }
}

impl Wanted {
    fn right(&self) -> Right {
        let resource = self.kind.map_or(REVISIONS, Kind::plural);
        Right::new(&self.key.namespace, "list", resource)
    }

    fn collection(&self) -> String {
        let namespace = &self.key.namespace;
        match self.kind {
            Some(kind) => path_of(kind, Some(namespace)),
            None => format!("/apis/apps/v1/namespaces/{namespace}/{REVISIONS}"),
        }
    }
}

impl Case<'_> {
    fn namespace(&self) -> &str {
        &self.open.question.source.namespace
    }

    fn neighbour(&self, kind: Option<Kind>, name: &str) -> Wanted {
        let key = Key {
            namespace: self.namespace().into(),
            name: name.into(),
        };
        Wanted { kind, key }
    }

    fn source(&self) -> Wanted {
        self.neighbour(Some(self.kind), &self.open.question.source.name)
    }

    fn running(&self) -> Option<Wanted> {
        Some(self.neighbour(Some(Kind::Pod), self.open.running.as_ref()?))
    }

    fn right_to_create(&self) -> Right {
        Right::new(self.namespace(), "create", "pods")
    }
}

fn not_a_pod() -> Failure {
    Failure::Other("the answer is not a pod".into())
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
