//! Sends Kubernetes Events.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::events::v1::Event;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{MicroTime, ObjectMeta};
use kube::api::{Api, PostParams};
use tokio::sync::mpsc;
use tokio::time::sleep;
use tracing::warn;

use super::writer::Writer;
use crate::controller::publish::{NewEvent, WriteError, with_suffix};
use crate::source::watch::Fault;

const NOTE_BYTES: usize = 1024;
const INSTANCE_BYTES: usize = 128;
const PAUSE: Duration = Duration::from_millis(50);
const ATTEMPTS: u32 = 4;

/// Sends them one at a time, so that they never crowd out a report.
pub(super) async fn send_all(
    writer: Writer,
    instance: String,
    mut queue: mpsc::Receiver<NewEvent>,
) {
    let mut is_failing = false;
    while let Some(event) = queue.recv().await {
        let event = complete(event, &instance, Timestamp::now());
        let namespace = event.metadata.namespace.as_deref().unwrap_or_default();
        match send(&writer, namespace, &event).await {
            Err(error @ (WriteError::Failed(_) | WriteError::Invalid(_))) => {
                if !std::mem::replace(&mut is_failing, true) {
                    warn!(
                        "Dropped an Event in namespace {namespace}: {error}. Reports are unaffected."
                    );
                }
            }
            _ => is_failing = false,
        }
        sleep(PAUSE).await;
    }
}

async fn send(writer: &Writer, namespace: &str, event: &Event) -> Result<Event, WriteError> {
    let api = Api::<Event>::namespaced(writer.client.clone(), namespace);
    let (params, mut attempt) = (PostParams::default(), 1);
    loop {
        match writer.attempt("events", api.create(&params, event)).await {
            Err(WriteError::Failed(Fault::Stalled | Fault::Unreachable(_) | Fault::Refused(_)))
                if attempt < ATTEMPTS => {}
            result => return result,
        }
        sleep(Duration::from_secs(1 << attempt)).await;
        attempt += 1;
    }
}

/// kube's `Recorder` makes names that are too long for a long node name, and folds a second drain's
/// Event into the first one's, under the old text.
fn complete(event: NewEvent, instance: &str, now: Timestamp) -> Event {
    let cut = |text: &str, bytes| text[..text.floor_char_boundary(bytes)].to_owned();
    let regarding = event.regarding;
    let namespace = regarding.namespace.as_deref().unwrap_or("default");
    let subject = regarding.name.as_deref().unwrap_or_default();
    Event {
        metadata: ObjectMeta {
            name: Some(with_suffix(subject, &format!(".{:x}", now.as_nanosecond()))),
            namespace: Some(namespace.to_owned()),
            ..ObjectMeta::default()
        },
        regarding: Some(regarding),
        action: Some("Report".to_owned()),
        reason: Some(event.reason.to_owned()),
        note: Some(cut(&event.note, NOTE_BYTES)),
        type_: Some(event.type_.to_owned()),
        event_time: Some(MicroTime(now)),
        reporting_controller: Some("drainsight.io/controller".to_owned()),
        reporting_instance: Some(cut(instance, INSTANCE_BYTES)),
        ..Event::default()
    }
}
