//! The ServiceAccount plugin refuses a pod whose account does not exist. A running pod goes on.

use super::request::{AdmissionRequest, rejection};
use crate::api::{Finding, Reason};
use crate::cluster::{Kind, annotation};
use crate::forecast::{context::Context, notes::Notes};

pub(super) fn check(
    context: &Context,
    pod: &AdmissionRequest,
    notes: &mut Notes,
) -> Result<(), Finding> {
    let (snapshot, kind) = (context.snapshot, Kind::ServiceAccount);
    let (namespace, name) = (pod.namespace, pod.spec.service_account_name.as_str());
    explain_limited_secrets(context, namespace, name, notes);
    // A controller puts `default` back at once.
    if matches!(name, "" | "default") {
        return Ok(());
    }
    notes.consulted(kind);
    if snapshot.object(kind, namespace, name).is_some() {
        return Ok(());
    }
    // So a namespace that does not show `default` was not saved whole.
    let were_read =
        snapshot.is_complete(kind) && snapshot.object(kind, namespace, "default").is_some();
    if !were_read {
        notes.missed(kind);
        return Ok(());
    }
    Err(rejection(
        format!("ServiceAccount {namespace}/{name} does not exist"),
        format!("Create ServiceAccount {name} again before draining."),
    ))
}

/// The Secrets that a pod uses are not read, so only a dry run can tell whether they are allowed.
fn explain_limited_secrets(context: &Context, namespace: &str, name: &str, notes: &mut Notes) {
    let name = if name.is_empty() { "default" } else { name };
    let snapshot = context.snapshot;
    let account = snapshot.object(Kind::ServiceAccount, namespace, name);
    let setting = account.and_then(|it| it.meta().annotations.get(annotation::MOUNTABLE_SECRETS));
    // The values that Go's ParseBool takes for true.
    let is_on = setting
        .is_some_and(|value| matches!(value.as_str(), "1" | "t" | "T" | "true" | "True" | "TRUE"));
    if is_on && context.server.get().is_none() {
        notes.add_uncertain(
            Reason::HarmPossible,
            format!(
                "ServiceAccount {name} refuses a new pod that uses a Secret which it does not list."
            ),
            "Ask the API server with forecast --server-dry-run.",
        );
    }
}
