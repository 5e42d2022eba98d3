//! How far one kind's watch can be trusted.

use foldhash::HashSet;
use jiff::Timestamp;
use tracing::{debug, info, warn};

use crate::cluster::{Kind, Uid};
use crate::source::watch::{Event, Fault, Meta, Version};

#[derive(Default)]
pub(crate) struct WatchHealth {
    kind: &'static str,
    pub(crate) plural: &'static str,
    /// The version of the first complete list, and when it came in.
    pub(crate) first_list: Option<(Version, Timestamp)>,
    listing: Option<Listing>,
    /// Why the watch is not running, and when that was noticed.
    pub(super) failure: Option<(Fault, Timestamp)>,
    is_logged: bool,
    /// Whether it is usual for the kind to be forbidden or not served.
    may_be_denied: bool,
    /// Whether a server that does not serve the kind is known to have no such objects.
    is_empty_unless_served: bool,
}

/// A list in progress. Objects are replaced in place, and at its end the others are removed.
pub(super) struct Listing {
    since: Version,
    /// Hashes stand in for the UIDs, at a fraction of their size.
    seen: HashSet<u64>,
}

impl Listing {
    fn hash(&self, uid: &Uid) -> u64 {
        std::hash::BuildHasher::hash_one(self.seen.hasher(), uid)
    }

    pub(super) fn contains(&self, uid: &Uid) -> bool {
        self.seen.contains(&self.hash(uid))
    }
}

impl WatchHealth {
    pub(super) fn new(kind: &'static str, plural: &'static str) -> Self {
        Self {
            kind,
            plural,
            ..Self::default()
        }
    }

    pub(super) fn of(kind: Kind) -> Self {
        Self {
            may_be_denied: kind.is_optional(),
            is_empty_unless_served: kind.is_empty_unless_served(),
            ..Self::new(kind.name(), kind.plural())
        }
    }

    /// Whether the fault is no news, since the cluster is not known to offer the kind.
    pub(crate) fn expects(&self, fault: &Fault) -> bool {
        (self.may_be_denied && (fault.is_denial() || !self.is_listed()))
            || (self.is_empty_unless_served && matches!(fault, Fault::NotServed))
    }

    /// Whether it is current, or is a kind that the cluster is not known to offer.
    pub(super) fn is_sound(&self) -> bool {
        let is_absent = self.is_denied() || !self.is_listed();
        self.is_current() || self.is_known_empty() || (self.may_be_denied && is_absent)
    }

    fn is_known_empty(&self) -> bool {
        self.is_empty_unless_served && !self.is_served() && !self.is_listed()
    }

    pub(crate) fn is_listed(&self) -> bool {
        self.first_list.is_some()
    }

    pub(crate) fn is_current(&self) -> bool {
        self.is_listed() && self.failure.is_none()
    }

    pub(super) fn is_served(&self) -> bool {
        !matches!(self.failure, Some((Fault::NotServed, _)))
    }

    /// Whether it is forbidden or not served.
    pub(super) fn is_denied(&self) -> bool {
        (self.failure.as_ref()).is_some_and(|(fault, _)| fault.is_denial())
    }

    /// During a list, the version after which changes may have been missed.
    pub(super) fn listing_since(&self) -> Option<Version> {
        self.listing.as_ref().map(|listing| listing.since)
    }

    /// Why this kind cannot be relied on, as a sentence.
    pub(super) fn trouble(&self) -> Option<String> {
        let plural = self.plural;
        match (&self.failure, self.first_list) {
            _ if self.is_known_empty() => None,
            (None, Some(_)) => None,
            (None, None) => Some(format!("The {plural} have not been listed yet.")),
            (Some((fault, _)), None) => Some(format!("The {plural} cannot be read: {fault}.")),
            (Some((fault, since)), Some(_)) => {
                Some(format!("The {plural} are stale since {since:.0}: {fault}."))
            }
        }
    }

    /// Follows the watch's progress. At the end of a list, gives what that list contained.
    /// `is_connected` says whether the watch of nodes is running.
    pub(super) fn follow<T>(
        &mut self,
        event: &Event<T>,
        is_connected: bool,
        now: Timestamp,
    ) -> Option<Listing> {
        match event {
            Event::Listing { since } => {
                let (since, seen) = (*since, HashSet::default());
                self.listing = Some(Listing { since, seen });
            }
            Event::Put(Meta { uid, .. }, _) => {
                if let Some(listing) = &mut self.listing {
                    listing.seen.insert(listing.hash(uid));
                }
            }
            Event::Deleted(..) => {}
            Event::Listed(version) => {
                self.first_list.get_or_insert((*version, now));
                return self.listing.take();
            }
            Event::Current => {
                self.failure = None;
                if std::mem::take(&mut self.is_logged) {
                    info!("Reading {} again", self.plural);
                }
            }
            Event::Failed(fault) => {
                debug!("The list or watch of {} failed: {fault}", self.plural);
                self.log_once(fault, is_connected);
                let since = self.failure.take().map_or(now, |(_, since)| since);
                self.failure = Some((fault.clone(), since));
            }
        }
        None
    }

    /// One message for a failure, however often the retries fail.
    fn log_once(&mut self, fault: &Fault, is_connected: bool) {
        // When the server is away, only the nodes' watch says so. Another kind is logged when it
        // has failed twice while that watch runs.
        let is_own_problem = is_connected && self.failure.is_some();
        let remedy = match fault {
            _ if self.expects(fault) => return,
            Fault::Forbidden => {
                "Grant get, list and watch on them, as the chart's ClusterRole does."
            }
            Fault::NotServed if self.kind == "DrainReport" => {
                "The CRD is missing. Install the chart, or run: drainsight crd | kubectl apply -f -"
            }
            Fault::NotServed => "Check that the API server has their API group enabled.",
            Fault::Expired => return,
            _ if self.kind != Kind::Node.name() && !is_own_problem => return,
            Fault::Unauthorized => "Check the ServiceAccount token, or the user in KUBECONFIG.",
            _ => "Check the API server, and the address in KUBECONFIG or KUBERNETES_SERVICE_HOST.",
        };
        if !self.is_logged || self.is_denied() != fault.is_denial() {
            self.is_logged = true;
            let plural = self.plural;
            warn!("Cannot read {plural}, and will keep trying: {fault}. {remedy}");
        }
    }
}
