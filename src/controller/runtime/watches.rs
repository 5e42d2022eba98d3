//! A reflector for each kind that a forecast reads and for each of Drainsight's own, and the
//! server's version.

use std::sync::Arc;
use std::time::Duration;

use kube::Client;
use kube::core::{ApiResource, GroupVersionKind};
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;

use crate::api::{DrainNotice, DrainReport};
use crate::cluster::{Kind, NamedFields, PolicyNeeds, ServerVersion, VersionSource};
use crate::controller::cache::{Decoded, StoredReport};
use crate::controller::notice::StoredNotice;
use crate::controller::reconciler::{Input, Settings};
use crate::source::watch::{Decoder, Peers, Reflector};
use crate::source::{policy_params, policy_view};

/// kube holds each page whole, and twice over while it parses it.
const PAGE_SIZE: u32 = 100;
/// A report can be a hundred times the size of a pod.
pub(super) const REPORT_PAGE_SIZE: u32 = 5;
/// A stall in the kinds that a drain changes must be noticed soonest.
const BUSY_WATCH_SECONDS: u32 = 10;
const QUIET_WATCH_SECONDS: u32 = 30;
/// Most clusters lack Karpenter's custom resources, and most of those that rules name.
const CUSTOM_DENIAL_PAUSE: Duration = Duration::from_secs(120);
/// Parameters may be of any kind and in any namespace, so they are asked for and not watched.
const PARAMS_INTERVAL: Duration = Duration::from_secs(20);
const VERSION_INTERVAL: Duration = Duration::from_secs(300);
const VERSION_RETRY: Duration = Duration::from_secs(15);

/// A task ends only when it finds that etcd was restored.
pub(super) fn start(
    client: &Client,
    settings: &Settings,
    inputs: &mpsc::Sender<Input>,
    policy_needs: watch::Receiver<PolicyNeeds>,
) -> JoinSet<()> {
    let rescue = settings.rescue;
    let peers = Arc::<Peers>::default();
    let reflector = |resource, decode: Decoder<Input>| Reflector {
        client: client.clone(),
        resource,
        other_version: None,
        named_fields: None,
        sole_object: None,
        page_size: PAGE_SIZE,
        watch_seconds: QUIET_WATCH_SECONDS,
        denial_pause: None,
        doubts_denial: false,
        peers: peers.clone(),
        decode,
        output: inputs.clone(),
    };
    let mut tasks = JoinSet::new();
    let named_fields = watch::Sender::default();
    for &kind in Kind::ALL {
        let fields = named_fields.subscribe();
        let decode = move |json: &[u8]| {
            let with_view = policy_view::added_to(kind, json, &fields.borrow());
            Decoded::from_json(kind, with_view.as_deref().unwrap_or(json), rescue)
        };
        let mut of_kind = reflector(
            resource(kind.api_version(), kind.name(), kind.plural()),
            Box::new(move |event| Input::Object(kind, event.map(&decode))),
        );
        if matches!(kind, Kind::Node | Kind::Pod | Kind::PodDisruptionBudget) {
            of_kind.watch_seconds = BUSY_WATCH_SECONDS;
        }
        if kind.is_optional() {
            (of_kind.denial_pause, of_kind.doubts_denial) = (Some(CUSTOM_DENIAL_PAUSE), true);
        }
        of_kind.sole_object = kind.sole_object();
        of_kind.other_version = kind
            .beta_version()
            .map(|it| resource(it, kind.name(), kind.plural()));
        of_kind.named_fields = policy_view::has_view(kind).then(|| named_fields.subscribe());
        tasks.spawn(of_kind.run_until_restore());
    }
    let decode = |json: &[u8]| StoredReport::from_json(json).map(Box::new);
    let mut of_reports = reflector(
        ApiResource::erase::<DrainReport>(&()),
        Box::new(move |event| Input::Report(event.map(decode))),
    );
    (of_reports.page_size, of_reports.watch_seconds) = (REPORT_PAGE_SIZE, BUSY_WATCH_SECONDS);
    tasks.spawn(of_reports.run_until_restore());
    let decode = |json: &[u8]| serde_json::from_slice(json).ok().map(StoredNotice::of);
    let of_notices = reflector(
        ApiResource::erase::<DrainNotice>(&()),
        Box::new(move |event| Input::Notice(event.map(decode))),
    );
    tasks.spawn(of_notices.run_until_restore());
    for kind in settings.rules.custom_kinds().into_iter().map(Arc::new) {
        let mut of_custom = reflector(
            resource(&kind.api_version, &kind.kind, &kind.plural),
            Box::new(move |event| Input::Custom(kind.clone(), event.map(|json| kind.decode(json)))),
        );
        of_custom.denial_pause = Some(CUSTOM_DENIAL_PAUSE);
        // An aggregated API numbers its changes by itself.
        of_custom.peers = Arc::default();
        tasks.spawn(of_custom.run_until_restore());
    }
    tasks.spawn(follow_policies(
        client.clone(),
        policy_needs,
        named_fields,
        inputs.clone(),
    ));
    tasks.spawn(follow_version(client.clone(), inputs.clone()));
    tasks
}

/// Gets what admission policies need. The named fields only grow, since each change costs a relist.
async fn follow_policies(
    client: Client,
    mut policy_needs: watch::Receiver<PolicyNeeds>,
    named_fields: watch::Sender<NamedFields>,
    inputs: mpsc::Sender<Input>,
) {
    loop {
        let PolicyNeeds { fields, params } = policy_needs.borrow_and_update().clone();
        named_fields.send_if_modified(|named| {
            let before = named.len();
            named.extend(fields);
            named.len() > before
        });
        let params = policy_params::list(&client, &params, PARAMS_INTERVAL).await;
        inputs.send(Input::PolicyParams(params)).await.ok();
        tokio::select! {
            Ok(()) = policy_needs.changed() => {}
            () = tokio::time::sleep(PARAMS_INTERVAL) => {}
        }
    }
}

/// Asks again now and then, since the operator outlives an upgrade of the control plane.
async fn follow_version(client: Client, inputs: mpsc::Sender<Input>) {
    loop {
        let answer = tokio::time::timeout(VERSION_RETRY, client.apiserver_version()).await;
        let info = answer.ok().and_then(Result::ok);
        let pause = info.as_ref().map_or(VERSION_RETRY, |_| VERSION_INTERVAL);
        let version =
            info.and_then(|info| ServerVersion::parse(&info.git_version, VersionSource::Server));
        if let Some(version) = version {
            inputs.send(Input::ServerVersion(version)).await.ok();
        }
        tokio::time::sleep(pause).await;
    }
}

fn resource(api_version: &str, kind: &str, plural: &str) -> ApiResource {
    let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
    ApiResource::from_gvk_with_plural(&GroupVersionKind::gvk(group, version, kind), plural)
}
