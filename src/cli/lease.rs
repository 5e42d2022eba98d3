//! The operator's Lease. A still cluster causes no other write, so it is the only sign of life.

use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::Lease;
use kube::{Api, ResourceExt};

use crate::api::LeaseReference;
use crate::source::api_error::explain;
use crate::source::live::Live;

/// The last time that a replica took or renewed the Lease.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Renewal {
    pub(super) holder: String,
    /// By the holder's clock.
    pub(super) at: Timestamp,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum LeaseError {
    #[error(
        "you may not read Lease {0}, which shows whether the operator is running. That takes the \
         right to get leases.coordination.k8s.io in its namespace"
    )]
    Forbidden(String),
    #[error("Lease {0} says that the operator cannot write its reports. Its log names the cause")]
    WritesFail(String),
    #[error("Lease {0} cannot be read: {1}")]
    Failed(String, String),
}

/// `namespace/name`.
pub(super) fn name_of(lease: &LeaseReference) -> String {
    format!("{}/{}", lease.namespace, lease.name)
}

/// `None` if the Lease was released, or does not exist.
pub(super) async fn last_renewal(
    live: &Live,
    lease: &LeaseReference,
) -> Result<Option<Renewal>, LeaseError> {
    let api: Api<Lease> = Api::namespaced(live.client.clone(), &lease.namespace);
    let name = name_of(lease);
    match live.request(api.get_opt(&lease.name)).await {
        Ok(Ok(Some(found)))
            if found
                .annotations()
                .contains_key(LeaseReference::WRITES_FAILING) =>
        {
            Err(LeaseError::WritesFail(name))
        }
        Ok(Ok(found)) => Ok(found.and_then(renewal_of)),
        Ok(Err(kube::Error::Api(status))) if status.is_forbidden() => {
            Err(LeaseError::Forbidden(name))
        }
        Ok(Err(error)) => Err(LeaseError::Failed(name, explain(&error))),
        Err(timeout) => Err(LeaseError::Failed(name, timeout.to_string())),
    }
}

fn renewal_of(lease: Lease) -> Option<Renewal> {
    let spec = lease.spec?;
    Some(Renewal {
        holder: spec.holder_identity.filter(|holder| !holder.is_empty())?,
        at: spec.renew_time?.0,
    })
}
