//! A live cluster, listed once: all kinds at a time.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};
use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use kube::Client;
use tokio::runtime::Runtime;
use tokio::sync::mpsc;

use super::api_error::{explain, has_expired, page_error, with_fresh_lists, within};
use super::decode::{Decoders, with_decoders};
use super::lister::{Lister, Page};
use super::past_drains::{self, PastDrain, PastDrains};
use super::protobuf;
use super::text::{self, Item, TextError};
use super::{Loaded, Request, policy_params};
use crate::client::{Session, Usage, certificate_problem};
use crate::cluster::{Coverage, CustomKind, Kind, ServerVersion, VersionSource};

/// For the first answer, so that a wrong address fails soon.
const CONTACT_TIMEOUT: Duration = Duration::from_secs(10);
/// A server that connects and answers within this time is on the local network.
const NEARBY: Duration = Duration::from_millis(25);
/// The API server gives up on a list after as long.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(60);
/// A DrainReport has a row for each pod, so it is far larger than other objects.
const REPORTS_PER_PAGE: u32 = 200;
/// How a server that is written in Go answers plain HTTP on its HTTPS port.
const WANTS_HTTPS: &str = "HTTP request to an HTTPS server";

/// The server gave no answer at all, which may pass.
#[derive(Debug, thiserror::Error)]
#[error("cannot reach {server}: {cause}")]
pub(crate) struct Unreachable {
    server: String,
    cause: String,
}

/// A cluster that has answered.
pub(crate) struct Live {
    pub(crate) client: Client,
    /// The kubeconfig context, or else the server's address.
    pub(crate) name: String,
    version: Option<ServerVersion>,
    pub(super) timeout: Duration,
    /// Whether sending a list takes less time than compressing it would.
    pub(super) is_nearby: bool,
    runtime: Runtime,
}

impl Live {
    /// A `timeout` bounds each request.
    pub(crate) fn connect(
        runtime: Runtime,
        config: kube::Config,
        name: String,
        timeout: Option<Duration>,
    ) -> Result<Self> {
        let server = format!("cluster {name} at {}", config.cluster_url);
        let client = Session::sign_in(config)
            .and_then(|session| runtime.block_on(async { session.client(Usage::Command) }))
            .map_err(|error| {
                let cause = error.downcast_ref().map(explain);
                let cause = cause.unwrap_or_else(|| format!("{error:#}"));
                anyhow!("cannot sign in to {server}: {cause}")
            })?;
        let patience = timeout.unwrap_or(CONTACT_TIMEOUT);
        let first_contact = Instant::now();
        let version = match runtime.block_on(within(patience, client.apiserver_version())) {
            Ok(Err(kube::Error::Api(status))) if status.code == 401 => {
                bail!("{server} refused the credentials; log in again")
            }
            Ok(Err(kube::Error::Api(status))) if status.message.contains("cannot impersonate") => {
                bail!("{server}: {}", status.message)
            }
            Ok(Err(kube::Error::Api(status))) if status.message.contains(WANTS_HTTPS) => {
                bail!("{server} speaks HTTPS; begin the server's address with https://")
            }
            Ok(Err(error)) if let Some(problem) = certificate_problem(&error) => {
                bail!("cannot trust {server}: {problem}")
            }
            Ok(Ok(info)) => ServerVersion::parse(&info.git_version, VersionSource::Server),
            // Even a refusal shows that it is there.
            Ok(Err(kube::Error::Api(_))) => None,
            Ok(Err(error)) => {
                let cause = explain(&error);
                bail!(Unreachable { server, cause })
            }
            Err(error) => {
                let cause = error.to_string();
                bail!(Unreachable { server, cause })
            }
        };
        Ok(Self {
            client,
            name,
            version,
            timeout: timeout.unwrap_or(REQUEST_TIMEOUT),
            is_nearby: first_contact.elapsed() < NEARBY,
            runtime,
        })
    }

    /// Makes one request, within the timeout.
    pub(crate) fn call<T>(&self, request: impl Future<Output = kube::Result<T>>) -> Result<T> {
        self.run(within(self.timeout, request))?
            .map_err(|error| page_error(&error))
    }

    /// Like `call`, for a caller that reads refusals itself. The outer error is the timeout.
    pub(crate) fn send(&self, request: http::Request<Vec<u8>>) -> Result<kube::Result<String>> {
        self.run(within(self.timeout, self.client.request_text(request)))
    }

    /// Like `send`, for work that is already being run.
    pub(crate) async fn request<T>(
        &self,
        request: impl Future<Output = kube::Result<T>>,
    ) -> Result<kube::Result<T>> {
        within(self.timeout, request).await
    }

    /// The time by the API server's clock, to the second, unless it does not tell.
    pub(crate) async fn server_time(&self) -> Option<Timestamp> {
        let request = http::Request::get("/version").body(Vec::new().into());
        let response = self.request(self.client.send(request.ok()?)).await;
        let response = response.ok()?.ok()?;
        let date = response.headers().get(http::header::DATE)?;
        DateTimeParser::new().parse_timestamp(date).ok()
    }

    /// Runs for as long as it takes.
    pub(crate) fn run<T>(&self, work: impl Future<Output = T>) -> T {
        self.runtime.block_on(work)
    }

    /// If one list expires, all are read again, since pods must be listed before their owners.
    pub(crate) fn load(
        &self,
        kinds: &[Kind],
        namespace: Option<&str>,
        request: &Request<'_>,
    ) -> Result<Loaded> {
        with_fresh_lists(|in_pages| self.load_once(kinds, namespace, in_pages, request))
    }

    fn load_once(
        &self,
        kinds: &[Kind],
        namespace: Option<&str>,
        in_pages: bool,
        request: &Request<'_>,
    ) -> Result<Loaded> {
        let mut loaded = Loaded {
            context: Some(self.name.clone()),
            ..Loaded::default()
        };
        // Admission's expressions say which further fields of pods are to be kept.
        let (first, rest): (Vec<_>, Vec<_>) = kinds.iter().partition(|it| it.has_expressions());
        self.list(&first, namespace, in_pages, request, &mut loaded)?;
        loaded.policy_needs = request.policy_needs(&loaded.cluster);
        self.list(&rest, namespace, in_pages, request, &mut loaded)?;
        let params = policy_params::list(&self.client, &loaded.policy_needs.params, self.timeout);
        loaded.cluster.policy_params = self.run(params).into();
        loaded.cluster.last_heartbeat = None;
        loaded.cluster.server_version = self.version.or(loaded.cluster.server_version);
        Ok(loaded)
    }

    fn list(
        &self,
        kinds: &[Kind],
        namespace: Option<&str>,
        in_pages: bool,
        request: &Request<'_>,
        loaded: &mut Loaded,
    ) -> Result<()> {
        let (sender, mut pages) = mpsc::channel(1);
        let start = |kind: Kind| {
            let sole = kind.sole_object();
            let namespace = sole.as_ref().map(|key| &*key.namespace).or(namespace);
            let (path, schema) = (path_of(kind, namespace), protobuf::list_of(kind));
            let lister = Lister::new(self, path, schema);
            let lister = if in_pages { lister } else { lister.whole() };
            self.runtime.spawn(lister.run(kind, sender.clone()));
        };
        // A list is of the moment of its first page. Pods go first, so that a pod's owner is
        // missing only if it was really deleted.
        let mut first = None;
        if kinds.contains(&Kind::Pod) {
            start(Kind::Pod);
            first = pages.blocking_recv();
        }
        for &kind in kinds.iter().filter(|&&kind| kind != Kind::Pod) {
            start(kind);
        }
        drop(sender);

        with_decoders(request, loaded, |decoders| {
            while let Some((kind, page)) = first.take().or_else(|| pages.blocking_recv()) {
                take(kind, page, decoders).with_context(|| {
                    format!("cannot list {} in cluster {}", kind.plural(), self.name)
                })?;
            }
            for failure in decoders.settle() {
                if let (Some(kind), TextError::Malformed(_, problem)) =
                    (failure.kind, failure.error)
                {
                    let coverage = Coverage::Incomplete(format!("{problem}."));
                    decoders.loaded.cluster.set_coverage(kind, coverage);
                    decoders.loaded.warnings.push(problem);
                }
            }
            Ok(())
        })
    }

    /// Adds one Namespace, if the user may get it. A Role within it can grant that.
    pub(crate) fn load_namespace(&self, name: &str, loaded: &mut Loaded) -> Result<()> {
        let request = kube::core::Request::new(path_of(Kind::Namespace, None));
        match self.send(request.get(name, &Default::default())?)? {
            Ok(json) => _ = (loaded.cluster).insert(Kind::Namespace.decode(json.as_bytes())?),
            Err(kube::Error::Api(status)) if status.code == 403 => {}
            Err(error) => bail!("cluster {}: {}", self.name, explain(&error)),
        }
        Ok(())
    }

    /// There are none if DrainReports cannot be listed, for whatever reason.
    pub(crate) fn past_drains(&self) -> PastDrains {
        let path = path(past_drains::API_VERSION, None, past_drains::PLURAL);
        let lister = Lister::new(self, path, None).in_pages_of(REPORTS_PER_PAGE);
        let reports = self.run(lister.objects(|json| Some(PastDrain::of_report(json))));
        let mut drains = PastDrains::default();
        for drain in reports.into_iter().flatten().flatten() {
            drains.add(drain);
        }
        drains
    }

    /// A kind that cannot be listed, for whatever reason, is missed only where a rule needs it.
    pub(crate) fn load_custom(
        &self,
        kinds: &[CustomKind],
        namespace: Option<&str>,
        loaded: &mut Loaded,
    ) {
        let lists = kinds.iter().map(|kind| {
            let path = path(&kind.api_version, namespace, &kind.plural);
            Lister::new(self, path, None).objects(|json| kind.decode(json))
        });
        for (kind, list) in kinds.iter().zip(self.run(futures::future::join_all(lists))) {
            let objects = loaded.cluster.custom_mut(kind);
            objects.is_complete = list.is_some();
            let list = list.into_iter().flatten();
            objects.by_key = list.map(|object| (object.key.clone(), object)).collect();
        }
    }
}

fn take(kind: Kind, page: Result<Page>, decoders: &mut Decoders<'_>) -> Result<()> {
    let why = match page {
        // Karpenter's conversion webhook may be down, which must not stop every other answer.
        Err(error) if kind.is_of_autoscaler() && !has_expired(&error) => {
            format!("The {} cannot be listed: {error}.", kind.plural())
        }
        Err(error) => return Err(error),
        Ok(Page::Json(json)) => {
            let sink = &mut |item: Item<'_>| decoders.push(Some(kind), &item);
            return Ok(text::read_json(&mut json.as_slice(), sink)?);
        }
        Ok(Page::Forbidden) => {
            decoders.loaded.forbidden.insert(kind);
            match kind.sole_object() {
                Some(key) => format!("Listing {kind} {key} is forbidden."),
                None => format!("Listing {} is forbidden.", kind.plural()),
            }
        }
        Ok(Page::NotServed) if kind.is_empty_unless_served() => return Ok(()),
        Ok(Page::NotServed) => format!(
            "The cluster does not serve {} {}.",
            kind.api_version(),
            kind.plural()
        ),
    };
    let cluster = &mut decoders.loaded.cluster;
    cluster.set_coverage(kind, Coverage::Incomplete(why));
    Ok(())
}

pub(crate) fn path_of(kind: Kind, namespace: Option<&str>) -> String {
    let namespace = namespace.filter(|_| kind.is_namespaced());
    path(kind.api_version(), namespace, kind.plural())
}

fn path(api_version: &str, namespace: Option<&str>, plural: &str) -> String {
    let root = if api_version == "v1" { "api" } else { "apis" };
    let scope = namespace.map_or_else(String::new, |name| format!("namespaces/{name}/"));
    format!("/{root}/{api_version}/{scope}{plural}")
}
