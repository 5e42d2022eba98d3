//! A layer on the client that shows what kube's `watcher` keeps to itself. The watcher reconnects
//! without a word and swallows bookmarks, so its events cannot tell a quiet kind from a dead
//! connection. Its requests can.

use std::time::Duration;

use http::{Request, Uri};
use kube::Client;
use kube::client::Body;
use tokio::sync::mpsc;
use tokio::time::timeout;
use tower::{BoxError, service_fn};

use super::event::Version;

/// How long the API server may take to accept a watch.
const ACCEPT_DEADLINE: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Debug)]
pub(super) enum Activity {
    /// The watcher has delivered everything up to this version, and asks for what follows.
    WatchRequested(Version),
    WatchAccepted,
}

/// A client that sends its requests through `inner`, and reports those that are watches.
pub(super) fn observe(inner: Client) -> (Client, mpsc::UnboundedReceiver<Activity>) {
    let (report, reports) = mpsc::unbounded_channel();
    let layer = service_fn(move |request: Request<Body>| {
        let (inner, report) = (inner.clone(), report.clone());
        async move {
            let Some(version) = watched_from(request.uri()) else {
                return Ok::<_, BoxError>(inner.send(request).await?);
            };
            report.send(Activity::WatchRequested(version))?;
            let response = timeout(ACCEPT_DEADLINE, inner.send(request)).await??;
            if response.status().is_success() {
                report.send(Activity::WatchAccepted)?;
            }
            Ok(response)
        }
    });
    (Client::new(layer, ""), reports)
}

fn watched_from(uri: &Uri) -> Option<Version> {
    let mut parameters = uri.query()?.split('&');
    let is_watch = parameters.clone().any(|each| each == "watch=true");
    let version = parameters.find_map(|each| each.strip_prefix("resourceVersion="))?;
    is_watch.then(|| version.parse().unwrap_or_default())
}
