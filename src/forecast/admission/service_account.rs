//! The ServiceAccount plugin refuses a pod whose account does not exist. A running pod goes on.

use super::request::{AdmissionRequest, rejection};
use crate::api::Finding;
use crate::cluster::{Coverage, Kind};
use crate::forecast::{context::Context, notes::Notes};

pub(super) fn check(
    context: &Context,
    pod: &AdmissionRequest,
    notes: &mut Notes,
) -> Result<(), Finding> {
    let (snapshot, kind) = (context.snapshot, Kind::ServiceAccount);
    let (namespace, name) = (pod.namespace, pod.spec.service_account_name.as_str());
    // A controller puts `default` back at once.
    if matches!(name, "" | "default") {
        return Ok(());
    }
    notes.consulted(kind);
    // So a namespace that shows no account at all was left out of the dump.
    let were_read = *snapshot.coverage(kind) == Coverage::Complete
        && snapshot.objects_in(kind, namespace).next().is_some();
    if !were_read || snapshot.object(kind, namespace, name).is_some() {
        return Ok(());
    }
    Err(rejection(
        format!("ServiceAccount {namespace}/{name} does not exist"),
        format!("Create ServiceAccount {name} again before draining."),
    ))
}
