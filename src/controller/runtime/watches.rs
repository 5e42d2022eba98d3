//! A reflector for each kind that a forecast reads, and one for DrainReports.

use std::sync::Arc;

use kube::Client;
use kube::core::{ApiResource, GroupVersionKind};
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use crate::api::DrainReport;
use crate::cluster::Kind;
use crate::controller::cache::{Decoded, StoredReport};
use crate::controller::reconciler::Input;
use crate::source::watch::{Peers, Reflector};

/// kube holds each page whole, and twice over while it parses it.
const PAGE_SIZE: u32 = 100;
/// A report can be a hundred times the size of a pod.
const REPORT_PAGE_SIZE: u32 = 5;
/// A stall in the kinds that a drain changes must be noticed soonest.
const BUSY_WATCH_SECONDS: u32 = 10;
const QUIET_WATCH_SECONDS: u32 = 30;

/// A task ends only when it finds that etcd was restored.
pub(super) fn start(client: &Client, rescue: bool, inputs: &mpsc::Sender<Input>) -> JoinSet<()> {
    let peers = Arc::<Peers>::default();
    let of_kind = |&kind: &Kind| Reflector {
        client: client.clone(),
        resource: resource(kind),
        page_size: PAGE_SIZE,
        watch_seconds: match kind {
            Kind::Node | Kind::Pod | Kind::PodDisruptionBudget => BUSY_WATCH_SECONDS,
            _ => QUIET_WATCH_SECONDS,
        },
        peers: peers.clone(),
        decode: Box::new(move |event| {
            Input::Object(
                kind,
                event.map(|json| Decoded::from_json(kind, json, rescue)),
            )
        }),
        output: inputs.clone(),
    };
    let of_reports = Reflector {
        client: client.clone(),
        resource: ApiResource::erase::<DrainReport>(&()),
        page_size: REPORT_PAGE_SIZE,
        watch_seconds: BUSY_WATCH_SECONDS,
        peers: peers.clone(),
        decode: Box::new(|event| {
            Input::Report(event.map(|json| StoredReport::from_json(json).map(Box::new)))
        }),
        output: inputs.clone(),
    };
    let reflectors = Kind::ALL.iter().map(of_kind).chain([of_reports]);
    reflectors.map(Reflector::run_until_restore).collect()
}

fn resource(kind: Kind) -> ApiResource {
    let version = kind.api_version().rsplit('/').next().unwrap_or_default();
    let name = GroupVersionKind::gvk(kind.group(), version, kind.name());
    ApiResource::from_gvk_with_plural(&name, kind.plural())
}
