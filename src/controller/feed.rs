//! The watches: what each sends, and how far each can be trusted.

use std::sync::Arc;

use foldhash::HashSet;
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::{Client, Resource};
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::sync::mpsc;
use tracing::{debug, info, warn};

use super::Message;
use super::metrics::Metrics;
use super::stored::Stored;
use crate::api::DrainReport;
use crate::cluster::{DecodeError, Kind, Object, Uid};
use crate::manifest::Manifest;
use crate::source::watch::{Event, Fault, Meta, Peers, Version, Watch};

const PAGE_SIZE: u32 = 500;
/// A report can be a hundred times the size of a pod, and the API server builds a page whole.
const REPORT_PAGE_SIZE: u32 = 10;
/// A stall in the kinds that a drain changes must be noticed soonest.
const BUSY_WATCH_SECONDS: u32 = 10;
const QUIET_WATCH_SECONDS: u32 = 30;

/// An object's fact, with the little else that the controller wants of it.
pub(super) struct Decoded {
    pub(super) object: Object,
    /// For a cordoned node, when its managedFields say that it was cordoned.
    pub(super) cordoned_at: Option<Time>,
    /// For a bare pod when rescue is on, its manifest as JSON.
    pub(super) manifest: Option<Arc<[u8]>>,
}

pub(super) fn start_all(client: &Client, rescue: bool, outbox: &mpsc::Sender<Message>) {
    let peers = Arc::<Peers>::default();
    for &kind in Kind::ALL {
        let root = if kind.group().is_empty() {
            "api"
        } else {
            "apis"
        };
        let busy = matches!(kind, Kind::Node | Kind::Pod | Kind::PodDisruptionBudget);
        let watch = Watch {
            client: client.clone(),
            path: format!("/{root}/{}/{}", kind.api_version(), kind.plural()),
            page_size: PAGE_SIZE,
            seconds: if busy {
                BUSY_WATCH_SECONDS
            } else {
                QUIET_WATCH_SECONDS
            },
            peers: peers.clone(),
            decode: move |json: &[u8]| decode(kind, json, rescue),
            wrap: move |event| Message::Object(kind, event),
            outbox: outbox.clone(),
        };
        tokio::spawn(watch.run());
    }
    let reports = Watch {
        client: client.clone(),
        path: DrainReport::url_path(&(), None),
        page_size: REPORT_PAGE_SIZE,
        seconds: BUSY_WATCH_SECONDS,
        peers,
        decode: |json: &[u8]| Stored::decode(json).map(Box::new),
        wrap: Message::Report,
        outbox: outbox.clone(),
    };
    tokio::spawn(reports.run());
}

pub(super) fn decode(kind: Kind, json: &[u8], rescue: bool) -> Result<Decoded, DecodeError> {
    let mut decoded = Decoded {
        object: kind.decode(json)?,
        cordoned_at: None,
        manifest: None,
    };
    match &decoded.object {
        Object::Node(node) if node.spec.unschedulable => decoded.cordoned_at = cordon_time(json),
        Object::Pod(pod) if rescue && pod.is_bare() => {
            let manifest = Manifest::from_pod(json).ok();
            decoded.manifest = manifest
                .and_then(|m| serde_json::to_vec(&m).ok())
                .map(Arc::from);
        }
        _ => {}
    }
    Ok(decoded)
}

fn cordon_time(node: &[u8]) -> Option<Time> {
    #[derive(Deserialize)]
    struct Node<'a> {
        #[serde(borrow)]
        metadata: Metadata<'a>,
    }
    #[derive(Deserialize)]
    struct Metadata<'a> {
        #[serde(borrow, rename = "managedFields")]
        managers: Vec<Manager<'a>>,
    }
    #[derive(Deserialize)]
    struct Manager<'a> {
        time: Option<Time>,
        #[serde(borrow, rename = "fieldsV1")]
        fields: &'a RawValue,
    }

    let managers = serde_json::from_slice::<Node>(node)
        .ok()?
        .metadata
        .managers
        .into_iter();
    let cordoning =
        managers.filter(|manager| manager.fields.get().contains(r#""f:unschedulable""#));
    cordoning.filter_map(|manager| manager.time).min()
}

/// The state of one kind's watch.
pub(super) struct Feed {
    kind: &'static str,
    pub(super) plural: &'static str,
    /// The version of the first complete list, and when it came in.
    pub(super) first_list: Option<(Version, Timestamp)>,
    pub(super) listing: Option<Listing>,
    /// Why the watch is not running, and when that was noticed.
    pub(super) outage: Option<(Fault, Timestamp)>,
    /// Whether the outage has been logged.
    announced: bool,
}

/// A list in progress. Objects are replaced in place, and at its end the others are swept away.
pub(super) struct Listing {
    pub(super) since: Version,
    /// Hashes stand in for the UIDs, at a fraction of their size.
    seen: HashSet<u64>,
}

impl Listing {
    fn hash(&self, uid: &Uid) -> u64 {
        std::hash::BuildHasher::hash_one(self.seen.hasher(), uid)
    }

    pub(super) fn named(&self, uid: &Uid) -> bool {
        self.seen.contains(&self.hash(uid))
    }
}

impl Feed {
    pub(super) fn new(kind: &'static str, plural: &'static str) -> Self {
        Self {
            kind,
            plural,
            first_list: None,
            listing: None,
            outage: None,
            announced: false,
        }
    }

    pub(super) fn is_current(&self) -> bool {
        self.first_list.is_some() && self.outage.is_none()
    }

    /// Whether there is no point in waiting for the first list any longer.
    pub(super) fn is_answered(&self) -> bool {
        let refused = matches!(self.outage, Some((Fault::Forbidden | Fault::NotServed, _)));
        self.first_list.is_some() || refused
    }

    /// Why this kind cannot be relied on, as a sentence.
    pub(super) fn trouble(&self) -> Option<String> {
        let plural = self.plural;
        match (&self.outage, self.first_list) {
            (None, Some(_)) => None,
            (None, None) => Some(format!("The {plural} have not been listed yet.")),
            (Some((fault, _)), None) => Some(format!("The {plural} cannot be read: {fault}.")),
            (Some((fault, since)), Some(_)) => {
                Some(format!("The {plural} are stale since {since:.0}: {fault}."))
            }
        }
    }

    /// Follows the watch's progress. At the end of a list, gives that list for sweeping.
    /// `connected` says whether the watch of nodes is running.
    pub(super) fn follow<T>(
        &mut self,
        event: &Event<T>,
        connected: bool,
        metrics: &Metrics,
    ) -> Option<Listing> {
        match event {
            Event::Listing { since } => {
                self.listing = Some(Listing {
                    since: *since,
                    seen: HashSet::default(),
                });
            }
            Event::Put(Meta { uid, .. }, _) => {
                if let Some(listing) = &mut self.listing {
                    listing.seen.insert(listing.hash(uid));
                }
            }
            Event::Deleted(..) => {}
            Event::Listed(version) => {
                self.first_list.get_or_insert((*version, Timestamp::now()));
                return self.listing.take();
            }
            Event::Current => {
                self.outage = None;
                if std::mem::take(&mut self.announced) {
                    info!("Reading {} again", self.plural);
                }
            }
            Event::Failed(fault) => {
                metrics.watch_errors.with_label_values(&[self.kind]).inc();
                debug!("The list or watch of {} failed: {fault}", self.plural);
                self.announce(fault, connected);
                let since = self
                    .outage
                    .take()
                    .map_or_else(Timestamp::now, |(_, since)| since);
                self.outage = Some((fault.clone(), since));
            }
        }
        None
    }

    /// One message for an outage, however often the retries fail.
    fn announce(&mut self, fault: &Fault, connected: bool) {
        let plural = self.plural;
        let remedy = match fault {
            Fault::Forbidden => {
                "Grant get, list and watch on them, as the chart's ClusterRole does."
            }
            Fault::NotServed if self.kind == "DrainReport" => {
                "The CRD is missing. Install the chart, or run: drainsight crd | kubectl apply -f -"
            }
            Fault::NotServed => "Check that the API server has their API group enabled.",
            Fault::Expired => return,
            // Nodes speak for all when the server is away. Another kind must fail twice, alone.
            _ if self.kind != Kind::Node.name() && !(connected && self.outage.is_some()) => return,
            Fault::Unauthorized => "Check the ServiceAccount token, or the user in KUBECONFIG.",
            _ => "Check the API server, and the address in KUBECONFIG or KUBERNETES_SERVICE_HOST.",
        };
        let lasting = |fault: &Fault| matches!(fault, Fault::Forbidden | Fault::NotServed);
        let same = self
            .outage
            .as_ref()
            .is_some_and(|(was, _)| lasting(was) == lasting(fault));
        if !(self.announced && same) {
            self.announced = true;
            warn!("Cannot read {plural}, and will keep trying: {fault}. {remedy}");
        }
    }
}
