//! The writes that the controller can ask for, and how each ends.

use std::sync::Arc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;

use crate::api::{DrainNotice, DrainNoticeSpec, DrainReportStatus};
use crate::cluster::Uid;
use crate::controller::cache::StoredReport;
use crate::controller::drain::RecordId;
use crate::controller::notice::StoredNotice;
use crate::source::watch::{Fault, Version};

/// The object that a write is about. It has at most one write in flight.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Target {
    Report(String),
    Secret(String),
    Notice,
}

impl Target {
    pub(crate) fn name(&self) -> &str {
        match self {
            Self::Report(name) | Self::Secret(name) => name,
            Self::Notice => DrainNotice::NAME,
        }
    }
}

/// `stored` is the report as last seen, and the write is conditional on its version.
pub(crate) enum Write {
    /// Writes a status. A record's report is first created, or its spec and label put right.
    Status {
        stored: Option<StoredReport>,
        status: Box<DrainReportStatus>,
    },
    /// Copies the record of an earlier drain, so that the next drain can have the node's name.
    Archive {
        /// The version at which that drain began.
        version: Version,
        to: String,
        stored: Option<StoredReport>,
    },
    /// Deletes a record, if it has that version. The garbage collector then removes its Secrets.
    Expire(Version),
    /// Makes the Secret that owns a drain's rescue Secrets, or hands it to another report.
    OwnerSecret {
        report: String,
        report_uid: Uid,
    },
    RescueSecret {
        pod: RescuedPod,
        node: String,
        owners: Vec<OwnerReference>,
    },
    DeleteSecret,
    /// Replaces the notice that has that version, or else creates it.
    Notice {
        spec: DrainNoticeSpec,
        version: Option<Version>,
    },
}

pub(crate) struct OwnerSecret {
    pub(crate) uid: String,
    pub(crate) report_uid: Uid,
}

pub(crate) struct RescuedPod {
    pub(crate) record: RecordId,
    pub(crate) uid: String,
    pub(crate) manifest: Arc<[u8]>,
}

pub(crate) enum Done {
    Status {
        stored: StoredReport,
        status: Box<DrainReportStatus>,
    },
    Archived {
        to: String,
        stored: StoredReport,
    },
    Expired,
    OwnerSecret(OwnerSecret),
    RescueSecret(RescuedPod),
    SecretDeleted,
    Notice(StoredNotice),
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum WriteError {
    /// Somebody else changed, made or deleted it first. The watch will tell how.
    #[error("it changed meanwhile")]
    Conflict,
    #[error("this replica no longer leads")]
    NotLeader,
    #[error("{0}")]
    Invalid(String),
    #[error(transparent)]
    Failed(#[from] Fault),
}
