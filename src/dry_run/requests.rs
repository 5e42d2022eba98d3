//! Sends many requests at once, and no more of a sort in a namespace that has denied one.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use futures::{StreamExt, stream};
use http::{Request, header};
use serde_json::Value;

use super::{refusal, replacement};
use crate::cluster::Kind;
use crate::source::api_error::explain;
use crate::source::live::{Live, path_of};

const MOST_AT_ONCE: usize = 16;
/// With no fallback, so that a server which cannot send metadata alone sends nothing.
const METADATA_ONLY: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1";

/// Why a request has no answer.
#[derive(Clone)]
pub(super) enum Failure {
    /// The user lacks the right.
    Denied,
    Status(u16, String),
    Other(String),
}

/// What a request needs: `get` on `secrets` in a namespace, say.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Right {
    pub(super) namespace: String,
    pub(super) verb: &'static str,
    pub(super) resource: &'static str,
}

impl Right {
    pub(super) fn new(namespace: &str, verb: &'static str, resource: &'static str) -> Self {
        Self {
            namespace: namespace.to_owned(),
            verb,
            resource,
        }
    }
}

pub(super) struct Requests<'a> {
    live: &'a Live,
    denied: RefCell<BTreeSet<Right>>,
    /// When it stops waiting for answers.
    deadline: Option<Instant>,
}

impl<'a> Requests<'a> {
    /// `patience` bounds the time of all requests together.
    pub(super) fn new(live: &'a Live, patience: Option<Duration>) -> Self {
        Self {
            live,
            denied: RefCell::default(),
            deadline: patience.map(|patience| Instant::now() + patience),
        }
    }

    /// The answer to each, in order. The first that needs a right goes before the others that do.
    pub(super) fn for_each<T, R>(
        &self,
        items: &[T],
        right: impl Fn(&T) -> Right,
        request: impl AsyncFn(&T) -> Result<R, Failure>,
    ) -> Vec<Result<R, Failure>> {
        let mut seen = BTreeSet::new();
        let (first, others): (Vec<_>, Vec<_>) =
            (items.iter().enumerate()).partition(|(_, item)| seen.insert(right(item)));
        let ask = async |(place, item): (usize, &T)| {
            if self.denied.borrow().contains(&right(item)) {
                return (place, Err(Failure::Denied));
            }
            let answer = request(item).await;
            if let Err(Failure::Denied) = answer {
                self.denied.borrow_mut().insert(right(item));
            }
            (place, answer)
        };
        let mut answers = Vec::new();
        for wave in [first, others] {
            let asked = stream::iter(wave).map(&ask).buffer_unordered(MOST_AT_ONCE);
            answers.extend(self.live.run(asked.collect::<Vec<_>>()));
        }
        answers.sort_by_key(|(place, _)| *place);
        answers.into_iter().map(|(_, answer)| answer).collect()
    }

    /// By a list, which a forecast has the right to already.
    pub(super) async fn find(&self, collection: &str, name: &str) -> Result<Value, Failure> {
        let request = Request::get(format!("{collection}?fieldSelector=metadata.name%3D{name}"));
        let mut list = self.send(request, Vec::new()).await?;
        let found = list.pointer_mut("/items/0").map(Value::take);
        found.ok_or_else(|| Failure::Other(format!("{name} is gone")))
    }

    pub(super) async fn exists(&self, path: String) -> Result<bool, Failure> {
        let request = Request::get(path).header(header::ACCEPT, METADATA_ONLY);
        match self.send(request, Vec::new()).await {
            Err(Failure::Status(404, _)) => Ok(false),
            result => result.map(|_| true),
        }
    }

    /// The pod as it would be stored.
    pub(super) async fn create(&self, namespace: &str, pod: &Value) -> Result<Value, Failure> {
        let path = path_of(Kind::Pod, Some(namespace)) + "?dryRun=All";
        // The server's message goes on after these words if the pod also has a generateName.
        let name_is_taken = format!("pods {} already exists", pod["metadata"]["name"]);
        match self.post(&path, pod).await {
            // The old pod still has the name. That is found out after admission, so the replacement
            // has passed, and another name shows what it is made into.
            Err(Failure::Status(409, message)) if message.starts_with(&name_is_taken) => {
                let renamed = self.post(&path, &replacement::renamed(pod)).await;
                let why = "the pod passes, but is refused under a name that is free";
                renamed.map_err(|_| Failure::Other(why.into()))
            }
            result => result,
        }
    }

    /// Who is asking, where the server tells. A review is not stored.
    pub(super) fn user(&self) -> Option<String> {
        let review = serde_json::json!({
            "apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview",
        });
        let path = "/apis/authentication.k8s.io/v1/selfsubjectreviews";
        let review = self.live.run(self.post(path, &review)).ok()?;
        Some(
            review["status"]["userInfo"]["username"]
                .as_str()?
                .to_owned(),
        )
    }

    async fn post(&self, path: &str, body: &Value) -> Result<Value, Failure> {
        let request = Request::post(path).header(header::CONTENT_TYPE, "application/json");
        self.send(request, body.to_string().into_bytes()).await
    }

    async fn send(&self, request: http::request::Builder, body: Vec<u8>) -> Result<Value, Failure> {
        let other = |error: &dyn std::fmt::Display| Failure::Other(error.to_string());
        let request = request.body(body).map_err(|error| other(&error))?;
        let answer = self.live.request(self.live.client.request_text(request));
        let too_slow = || other(&"the server took too long");
        let answer = match self.deadline {
            Some(deadline) if Instant::now() >= deadline => return Err(too_slow()),
            Some(deadline) => {
                (tokio::time::timeout_at(deadline.into(), answer).await).map_err(|_| too_slow())?
            }
            None => answer.await,
        };
        match answer.map_err(|error| other(&error))? {
            Ok(text) => serde_json::from_str(&text).map_err(|_| other(&"the answer is not JSON")),
            Err(kube::Error::Api(status)) if refusal::is_denial(status.code, &status.message) => {
                Err(Failure::Denied)
            }
            Err(kube::Error::Api(status)) => Err(Failure::Status(status.code, status.message)),
            Err(error) => Err(other(&explain(&error))),
        }
    }
}
