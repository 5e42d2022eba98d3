//! What the rules found about a pod, how sure they are, and which kinds of object they used.

use crate::api::{Eviction, Fate, Finding, Gap, Reason};
use crate::cluster::{Cluster, Coverage, Kind, PodId, Uid};

#[derive(Clone, Debug, Default)]
pub(super) struct Notes {
    pub(super) findings: Vec<Finding>,
    /// Whether the answer is only `Likely`.
    pub(super) uncertain: bool,
    pub(super) kinds_used: KindsUsed,
    /// What a third-party rule hangs on, and was not read.
    pub(super) missing_evidence: Vec<Gap>,
    /// Its operator lets it go only once its work runs elsewhere.
    pub(super) must_migrate: bool,
    /// The owner of whose limited restarts its eviction uses one up.
    pub(super) uses_restart_of: Option<Uid>,
    /// Other drained pods, and a risk that holds if one of them gets no Ready replacement.
    pub(super) unless_replaced: Vec<(Vec<PodId>, Finding)>,
}

impl Notes {
    /// Adds a finding whose remedy is the advice of the table of reasons.
    pub(super) fn tell(&mut self, reason: Reason, message: impl Into<String>) {
        self.findings.push(Finding::of(reason, message));
    }

    /// As [`Self::tell`], for a finding that makes the answer only `Likely`.
    pub(super) fn doubt(&mut self, reason: Reason, message: impl Into<String>) {
        self.add_risk(Finding::of(reason, message));
    }

    /// Adds a finding with a remedy of its own.
    pub(super) fn add(
        &mut self,
        reason: Reason,
        message: impl Into<String>,
        remedy: impl Into<String>,
    ) {
        self.findings.push(Finding::new(reason, message, remedy));
    }

    /// Adds a finding that makes the answer only `Likely`.
    pub(super) fn add_uncertain(
        &mut self,
        reason: Reason,
        message: impl Into<String>,
        remedy: impl Into<String>,
    ) {
        self.uncertain = true;
        self.add(reason, message, remedy);
    }

    /// Adds a finding that is only a risk, and so makes the answer only `Likely`.
    pub(super) fn add_risk(&mut self, finding: Finding) {
        self.uncertain = true;
        self.findings.push(finding);
    }

    pub(super) fn has(&self, reason: Reason) -> bool {
        self.findings.iter().any(|finding| finding.reason == reason)
    }

    /// Takes back the findings with that reason.
    pub(super) fn retract(&mut self, reason: Reason) {
        self.findings.retain(|finding| finding.reason != reason);
    }

    /// The answer would differ if there were objects of this kind that we did not see.
    pub(super) fn consulted(&mut self, kind: Kind) {
        self.kinds_used.consulted |= bit(kind);
    }

    /// An object refers to one of this kind that is not here.
    pub(super) fn missed(&mut self, kind: Kind) {
        self.kinds_used.missed |= bit(kind);
    }

    pub(super) fn include(&mut self, other: &Self) {
        self.findings.extend_from_slice(&other.findings);
        self.uncertain |= other.uncertain;
        self.kinds_used.include(other.kinds_used);
        self.missing_evidence
            .extend_from_slice(&other.missing_evidence);
        self.must_migrate |= other.must_migrate;
        if other.uses_restart_of.is_some() {
            self.uses_restart_of.clone_from(&other.uses_restart_of);
        }
        self.unless_replaced
            .extend_from_slice(&other.unless_replaced);
    }

    /// A played result, corrected for what an operator does outside the simulation.
    pub(super) fn settle(&mut self, played: (Eviction, Fate)) -> (Eviction, Fate) {
        match played {
            (Eviction::Waits, Fate::Stranded) if self.must_migrate => {
                let causes = self.findings.iter().filter(|it| it.reason.strands());
                let cause = causes
                    .min_by_key(|it| it.reason)
                    .map_or("", |it| &it.message);
                let message = format!(
                    "Its operator lets it go only once a new pod has taken over, and that pod \
                     cannot run. {cause}"
                );
                self.tell(Reason::NoSuccessor, message.trim_end());
                (Eviction::Blocked, Fate::Stranded)
            }
            (eviction, Fate::Moves | Fate::Stays) if !self.missing_evidence.is_empty() => {
                (eviction, Fate::Unknown)
            }
            _ => played,
        }
    }
}

/// The kinds that an answer depends on. One that was not read in full is a gap in that answer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct KindsUsed {
    consulted: KindSet,
    missed: KindSet,
}

/// One bit for each kind.
type KindSet = u64;

const _: () = assert!(Kind::ALL.len() <= KindSet::BITS as usize, "widen KindSet");

fn bit(kind: Kind) -> KindSet {
    1 << kind as u32
}

impl KindsUsed {
    /// What every answer depends on, even an empty node's.
    pub(super) fn basic() -> Self {
        Self {
            consulted: bit(Kind::Node) | bit(Kind::Namespace),
            missed: bit(Kind::Pod),
        }
    }

    pub(super) fn include(&mut self, other: Self) {
        self.consulted |= other.consulted;
        self.missed |= other.missed;
    }

    pub(super) fn gaps(self, cluster: &Cluster) -> impl Iterator<Item = Gap> {
        let used = Kind::ALL
            .iter()
            .filter(move |&&kind| (self.consulted | self.missed) & bit(kind) != 0);
        used.filter_map(move |&kind| {
            let is_referred_to = self.missed & bit(kind) != 0;
            gap_of(cluster, kind, is_referred_to)
        })
    }
}

/// The gap in an answer that needs this kind, unless it was read in full. A kind that the user has
/// said to be empty is missing all the same if an object `is_referred_to`.
pub(crate) fn gap_of(cluster: &Cluster, kind: Kind, is_referred_to: bool) -> Option<Gap> {
    let message = match cluster.coverage(kind) {
        Coverage::Complete => return None,
        Coverage::Unseen if cluster.unseen_kinds_are_empty && !is_referred_to => return None,
        Coverage::Unseen if kind == Kind::ConfigMap => {
            "The input lacks the cluster autoscaler's status ConfigMap.".to_owned()
        }
        Coverage::Unseen => format!("The input holds no {}.", kind.plural()),
        Coverage::Incomplete(why) => why.clone(),
    };
    Some(Gap::new(kind, message, effect(kind)))
}

fn effect(kind: Kind) -> &'static str {
    match kind {
        Kind::Node => "Replacements may have more or fewer nodes to go to.",
        Kind::Namespace => {
            "Namespaces that are being deleted, and rules on their labels, are not seen."
        }
        Kind::Pod => "Pods may be missing from the report, and from the room taken on other nodes.",
        Kind::DaemonSet => "Pods that name a DaemonSet are taken to stay.",
        Kind::ReplicaSet | Kind::StatefulSet | Kind::ReplicationController | Kind::Job => {
            "A pod whose owner was not read has the fate Unknown."
        }
        Kind::Deployment | Kind::CronJob => {
            "An owner that was not read is taken to exist, and to be at rest."
        }
        Kind::PodDisruptionBudget => "A budget that was not read may block the drain.",
        Kind::PersistentVolume | Kind::PersistentVolumeClaim | Kind::StorageClass => {
            "A volume that was not read may tie a replacement to a node or a zone."
        }
        Kind::CSINode | Kind::VolumeAttachment => {
            "A node's limit on attached volumes may be missed."
        }
        Kind::PriorityClass | Kind::RuntimeClass => {
            "A replacement is taken to get what its class gave the running pod."
        }
        Kind::ResourceQuota | Kind::LimitRange => {
            "One that was not read may change or refuse a replacement."
        }
        Kind::Service => "A Service or a webhook that loses its last endpoint is not seen.",
        Kind::ServiceAccount => "A replacement's ServiceAccount is taken to exist.",
        Kind::MutatingWebhookConfiguration | Kind::ValidatingWebhookConfiguration => {
            "A webhook that was not read may refuse an eviction or a replacement."
        }
        Kind::ValidatingAdmissionPolicy | Kind::ValidatingAdmissionPolicyBinding => {
            "A policy that was not read may refuse an eviction or a replacement."
        }
        Kind::MutatingAdmissionPolicy | Kind::MutatingAdmissionPolicyBinding => {
            "A policy that was not read may change a replacement."
        }
        Kind::CSIDriver | Kind::CSIStorageCapacity => {
            "A node that lacks the driver, or the room for a new volume, is not ruled out."
        }
        Kind::ResourceSlice
        | Kind::DeviceClass
        | Kind::DeviceTaintRule
        | Kind::ResourceClaim
        | Kind::ResourceClaimTemplate => "A replacement may find no free device.",
        Kind::APIService => "An aggregated API that loses its last endpoint is not named.",
        Kind::HorizontalPodAutoscaler => "An autoscaler may undo a change to a replica count.",
        Kind::NodePool | Kind::NodeClaim => {
            "Karpenter is taken to go ahead with its defaults, and to add nodes like the old ones."
        }
        Kind::ConfigMap => {
            "The cluster autoscaler is taken to manage the node, and to be free to remove it."
        }
    }
}
