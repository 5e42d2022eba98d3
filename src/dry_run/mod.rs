//! `--server-dry-run`: puts the forecast's questions to the API server. Nothing is stored.

mod references;
mod refusal;
mod replacement;

use std::collections::{BTreeMap, BTreeSet};

use http::{Request, header};
use serde_json::Value;

use crate::api::Gap;
use crate::cluster::{Key, Kind, Object, Snapshot};
use crate::forecast::{Admission, Answer, NodeForecast, Question};
use crate::source::api_error::explain;
use crate::source::live::{Live, path_of};
use references::Reference;

/// With no fallback, so that a server which cannot send metadata alone sends nothing.
const METADATA_ONLY: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1";

/// Why a request has no answer.
#[derive(Clone)]
enum Failure {
    /// The user lacks the right.
    Denied,
    Status(u16, String),
    Other(String),
}

pub(crate) struct DryRun<'a> {
    live: Live,
    snapshot: &'a Snapshot,
    exists: BTreeMap<(String, Reference), Result<bool, Failure>>,
    /// The kind of object that each unanswered question was about, by the sentence that says so.
    unasked: BTreeMap<String, &'static str>,
}

impl<'a> DryRun<'a> {
    pub(crate) fn new(live: Live, snapshot: &'a Snapshot) -> Self {
        Self {
            live,
            snapshot,
            exists: BTreeMap::new(),
            unasked: BTreeMap::new(),
        }
    }

    /// `running` names a pod of the same workload.
    pub(crate) fn ask(&mut self, question: &Question, running: Option<&str>) -> Answer {
        let (namespace, mut answer) = (question.source.namespace.as_str(), Answer::default());
        let mut pod = match self.replacement(question) {
            Ok(pod) => pod,
            Err((kind, what, failure)) => {
                let why = self.give_up(kind, what, namespace, failure);
                answer.unasked.push(why);
                return answer;
            }
        };
        let refused = |failure| match failure {
            Failure::Status(code, message) => {
                // The running pod also holds the values that a webhook injects.
                let pods = path_of(Kind::Pod, Some(namespace));
                let running = running.and_then(|name| self.find(&pods, name).ok());
                refusal::read(code, &message, &[&pod, &running.unwrap_or_default()])
            }
            failure => Err(failure),
        };
        let admission = match self.create(namespace, &pod) {
            Ok(stored) => {
                pod = stored;
                match Kind::Pod.decode(pod.to_string().as_bytes()) {
                    Ok(Object::Pod(pod)) => Ok(Admission::Admitted(Box::new((*pod).clone()))),
                    _ => Err(Failure::Other("the answer is not a pod".into())),
                }
            }
            Err(failure) => refused(failure),
        };
        match admission {
            Ok(admission) => answer.admission = Some(admission),
            Err(failure) => {
                let why = self.give_up("Pod", "create pods", namespace, failure);
                answer.unasked.push(why);
            }
        }
        for reference in references::required_by(&pod["spec"]) {
            let kind = reference.kind;
            match self.exists(namespace, &reference) {
                Ok(true) => {}
                Ok(false) => answer.missing.push(format!("{kind} {}", reference.name)),
                Err(failure) => {
                    let what = format!("get {}", reference.plural());
                    let why = self.give_up(kind, &what, namespace, failure);
                    answer.unasked.push(why);
                }
            }
        }
        answer
    }

    /// States each unanswered question as a gap, on the nodes whose pods it concerns.
    pub(crate) fn add_gaps(&self, forecast: &mut NodeForecast) {
        let findings = forecast.pods.iter().flat_map(|pod| &pod.findings);
        let unasked: BTreeSet<_> = findings
            .filter_map(|finding| self.unasked.get_key_value(&finding.message))
            .collect();
        let gaps = unasked.into_iter().map(|(message, &kind)| Gap {
            kind: kind.to_owned(),
            message: message.clone(),
            effect: match kind {
                "ConfigMap" | "Secret" => "A replacement may need one that is gone.",
                _ => "A policy may refuse or change a replacement.",
            }
            .to_owned(),
            affects_verdict: true,
        });
        forecast.gaps.extend(gaps);
    }

    fn give_up(&mut self, kind: &'static str, what: &str, namespace: &str, why: Failure) -> String {
        let request = format!("{what} in namespace {namespace}");
        let sentence = match why {
            Failure::Denied => format!("The dry run needs the right to {request}."),
            Failure::Status(_, why) | Failure::Other(why) => {
                let why = why.trim_end_matches('.');
                format!("The dry run could not {request}: {why}.")
            }
        };
        self.unasked.insert(sentence.clone(), kind);
        sentence
    }

    /// The pod that the controller would send. Facts hold too little for that, so its source is
    /// read again.
    fn replacement(
        &self,
        question: &Question,
    ) -> Result<Value, (&'static str, &'static str, Failure)> {
        let Key { namespace, name } = &question.source;
        let is_source = |kind: &Kind| {
            let object = self.snapshot.object(*kind, namespace, name);
            object.is_some_and(|object| object.meta().uid == question.uid)
        };
        let kind = Kind::WORKLOADS.into_iter().find(is_source);
        let kind = kind.unwrap_or(Kind::Pod);
        let unread = |failure| (kind.name(), "read a replacement's template", failure);
        let mut source = self
            .find(&path_of(kind, Some(namespace)), name)
            .map_err(unread)?;
        if kind == Kind::Pod {
            let not_a_pod = || unread(Failure::Other("the answer is not a pod".into()));
            return replacement::copy_of(&source).ok_or_else(not_a_pod);
        }
        if kind == Kind::StatefulSet
            && let Some(revision) = replacement::old_revision(&source, &question.labels)
        {
            let path = format!("/apis/apps/v1/namespaces/{namespace}/controllerrevisions");
            let unread = |failure| ("ControllerRevision", "list controllerrevisions", failure);
            let mut revision = self.find(&path, revision).map_err(unread)?;
            source["spec"]["template"] = revision["data"]["spec"]["template"].take();
        }
        Ok(replacement::from_template(kind, &source, &question.labels))
    }

    fn create(&self, namespace: &str, pod: &Value) -> Result<Value, Failure> {
        let post = |pod: &Value| {
            let request = Request::post(path_of(Kind::Pod, Some(namespace)) + "?dryRun=All")
                .header(header::CONTENT_TYPE, "application/json");
            self.send(request, pod.to_string().into_bytes())
        };
        // The server's message goes on after these words if the pod also has a generateName.
        let name_is_taken = format!("pods {} already exists", pod["metadata"]["name"]);
        match post(pod) {
            // The old pod still has the name. That is found out after admission, so the replacement
            // has passed, and another name shows what it is made into.
            Err(Failure::Status(409, message)) if message.starts_with(&name_is_taken) => {
                post(&replacement::renamed(pod)).map_err(|_| {
                    Failure::Other(
                        "the pod passes, but is refused under a name that is free".into(),
                    )
                })
            }
            result => result,
        }
    }

    fn exists(&mut self, namespace: &str, reference: &Reference) -> Result<bool, Failure> {
        let key = (namespace.to_owned(), reference.clone());
        if !self.exists.contains_key(&key) {
            let (plural, name) = (reference.plural(), &reference.name);
            let request = Request::get(format!("/api/v1/namespaces/{namespace}/{plural}/{name}"))
                .header(header::ACCEPT, METADATA_ONLY);
            let valid = reference.has_valid_name();
            let exists = match valid.then(|| self.send(request, Vec::new())) {
                None | Some(Err(Failure::Status(404, _))) => Ok(false),
                Some(result) => result.map(|_| true),
            };
            self.exists.insert(key.clone(), exists);
        }
        self.exists[&key].clone()
    }

    /// By a list, which a forecast has the right to already.
    fn find(&self, collection: &str, name: &str) -> Result<Value, Failure> {
        let request = Request::get(format!("{collection}?fieldSelector=metadata.name%3D{name}"));
        let mut list = self.send(request, Vec::new())?;
        let found = list.pointer_mut("/items/0").map(Value::take);
        found.ok_or_else(|| Failure::Other(format!("{name} is gone")))
    }

    fn send(&self, request: http::request::Builder, body: Vec<u8>) -> Result<Value, Failure> {
        let other = |error: &dyn std::fmt::Display| Failure::Other(error.to_string());
        let request = request.body(body).map_err(|error| other(&error))?;
        match self.live.send(request).map_err(|error| other(&error))? {
            Ok(text) => serde_json::from_str(&text).map_err(|_| other(&"the answer is not JSON")),
            Err(kube::Error::Api(status)) if refusal::is_denial(status.code, &status.message) => {
                Err(Failure::Denied)
            }
            Err(kube::Error::Api(status)) => Err(Failure::Status(status.code, status.message)),
            Err(error) => Err(other(&explain(&error))),
        }
    }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
