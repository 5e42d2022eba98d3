//! An administrator's blocking client for the API server: paths in, JSON out.

use std::path::Path;
use std::sync::{LazyLock, mpsc};

use futures::{AsyncBufReadExt, StreamExt};
use http::Method;
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::core::{ApiResource, GroupVersionKind, Status, TypeMeta};
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use crate::wait::DEADLINE;

pub(crate) static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    builder
        .worker_threads(2)
        .enable_all()
        .build()
        .expect("a runtime")
});

/// A request that was refused, or (with no code) never answered.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Refusal {
    pub code: Option<u16>,
    pub message: String,
}

#[derive(Clone)]
pub struct Api {
    pub(crate) client: kube::Client,
}

impl Api {
    pub fn connect(kubeconfig: &Path) -> anyhow::Result<Self> {
        RUNTIME.block_on(async {
            let file = Kubeconfig::read_from(kubeconfig)?;
            let options = KubeConfigOptions::default();
            let mut config = kube::Config::from_custom_kubeconfig(file, &options).await?;
            config.proxy_url = None;
            // A 429 from the Eviction API is an answer.
            config.default_retry = false;
            Ok(Self {
                client: config.try_into()?,
            })
        })
    }

    /// Any request. A PATCH is a JSON merge patch, and a reply that is not JSON is a string.
    pub fn call(&self, method: Method, path: &str, body: &Value) -> Result<Value, Refusal> {
        RUNTIME.block_on(self.send(method, path, body))
    }

    pub(crate) async fn send(
        &self,
        method: Method,
        path: &str,
        body: &Value,
    ) -> Result<Value, Refusal> {
        let refusal = |code, why: String| Refusal {
            code,
            message: format!("{method} {path}: {why}"),
        };
        let content_type = match method {
            Method::PATCH => "application/merge-patch+json",
            _ => "application/json",
        };
        let request = http::Request::builder()
            .method(&method)
            .uri(path)
            .header(http::header::CONTENT_TYPE, content_type)
            .body(if body.is_null() {
                Vec::new()
            } else {
                body.to_string().into_bytes()
            })
            .expect("a valid request");
        match tokio::time::timeout(DEADLINE, self.client.request_text(request)).await {
            Ok(Ok(text)) => Ok(serde_json::from_str(&text).unwrap_or(Value::String(text))),
            Ok(Err(kube::Error::Api(status))) => {
                let Status { code, message, .. } = *status;
                Err(refusal(Some(code), message))
            }
            Ok(Err(error)) => Err(refusal(None, error.to_string())),
            Err(timeout) => Err(refusal(None, timeout.to_string())),
        }
    }

    #[track_caller]
    fn must(&self, method: Method, path: &str, body: &Value) -> Value {
        match self.call(method, path, body) {
            Ok(reply) => reply,
            Err(refusal) => panic!("{refusal}"),
        }
    }

    pub fn try_get(&self, path: &str) -> Result<Value, Refusal> {
        self.call(Method::GET, path, &Value::Null)
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.must(Method::GET, path, &Value::Null)
    }

    #[track_caller]
    pub fn list(&self, path: &str) -> Vec<Value> {
        serde_json::from_value(self.get(path)["items"].take()).expect("a list")
    }

    /// The objects that a path with a query selects, where they are too many for one answer.
    pub fn list_in_pages(&self, path_and_query: &str) -> impl Iterator<Item = Value> {
        let mut token = Some(String::new());
        let pages = std::iter::from_fn(move || {
            let mut page = self.get(&format!(
                "{path_and_query}&limit=500&continue={}",
                token.take()?
            ));
            token = page["metadata"]["continue"].as_str().map(str::to_owned);
            serde_json::from_value::<Vec<Value>>(page["items"].take()).ok()
        });
        pages.flatten()
    }

    /// Each version of the objects that a path with a query selects, as a watch delivers it.
    pub fn watch(&self, path_and_query: &str) -> mpsc::Receiver<Value> {
        // Without a version, the server waits for its cache to catch up, which needs a newer etcd.
        let uri = format!("{path_and_query}&watch=true&resourceVersion=0");
        let request = http::Request::get(uri).body(Vec::new());
        let opening = self
            .client
            .request_stream(request.expect("a valid request"));
        let mut lines = Box::pin(RUNTIME.block_on(opening).expect("a watch").lines());
        let (sender, receiver) = mpsc::channel();
        RUNTIME.spawn(async move {
            while let Some(Ok(line)) = lines.next().await {
                let mut event: Value = serde_json::from_str(&line).expect("an event");
                if sender.send(event["object"].take()).is_err() {
                    break;
                }
            }
        });
        receiver
    }

    #[track_caller]
    pub fn post(&self, path: &str, body: &Value) -> Value {
        self.must(Method::POST, path, body)
    }

    #[track_caller]
    pub fn patch(&self, path: &str, patch: &Value) -> Value {
        self.must(Method::PATCH, path, patch)
    }

    #[track_caller]
    pub fn delete(&self, path: &str) -> Value {
        self.must(
            Method::DELETE,
            path,
            &json!({"propagationPolicy": "Background"}),
        )
    }
}

/// The path to which an object is posted. A namespaced object must name its namespace.
pub fn collection_of(object: &Value) -> String {
    let text = |value: &Value| value.as_str().expect("apiVersion and kind").to_owned();
    let types = TypeMeta {
        api_version: text(&object["apiVersion"]),
        kind: text(&object["kind"]),
    };
    let resource = ApiResource::from_gvk(&GroupVersionKind::try_from(&types).expect("a version"));
    let root = if resource.group.is_empty() {
        "api"
    } else {
        "apis"
    };
    let scope = object["metadata"]["namespace"].as_str();
    let scope = scope
        .map(|name| format!("/namespaces/{name}"))
        .unwrap_or_default();
    format!("/{root}/{}{scope}/{}", types.api_version, resource.plural)
}

/// The path of an object that says its `apiVersion` and `kind`.
pub fn path_of(object: &Value) -> String {
    format!("{}/{}", collection_of(object), name_of(object))
}

pub fn name_of(object: &Value) -> &str {
    object["metadata"]["name"].as_str().expect("a name")
}

/// The status of one of an object's conditions: `True`, `False` or `Unknown`.
pub fn condition<'a>(object: &'a Value, kind: &str) -> Option<&'a str> {
    let conditions = object["status"]["conditions"].as_array()?;
    conditions
        .iter()
        .find(|condition| condition["type"] == kind)?["status"]
        .as_str()
}
