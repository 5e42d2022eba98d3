//! The requests that change reports, the notice and rescue Secrets. Each write of a report is conditional on
//! the version last seen, so neither a user's edit nor a new leader's work is overwritten blindly.

use std::fmt::Debug;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::api::{Api, DeleteParams, Patch, PatchParams, PostParams, Preconditions};
use kube::core::Request;
use kube::{Client, Resource, ResourceExt};
use serde::de::DeserializeOwned;
use serde_json::json;
use tokio::time::timeout;

use super::lease::Leadership;
use crate::api::{
    Drain, DrainNotice, DrainNoticeSpec, DrainReport, DrainReportSpec, DrainReportStatus,
};
use crate::controller::cache::{RECORD_LABEL, StoredReport};
use crate::controller::metrics::Metrics;
use crate::controller::notice::StoredNotice;
use crate::controller::publish::{Done, OwnerSecret, Write, WriteError};
use crate::manifest::rescue;
use crate::source::watch::{Fault, Version};

const DEADLINE: Duration = Duration::from_secs(5);

impl From<kube::Error> for WriteError {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) if status.code == 409 => Self::Conflict,
            kube::Error::Api(status) if matches!(status.code, 413 | 422) => {
                Self::Invalid(status.message)
            }
            other => Self::Failed(other.into()),
        }
    }
}

#[derive(Clone)]
pub(super) struct Writer {
    pub(super) client: Client,
    pub(super) namespace: String,
    pub(super) leadership: Leadership,
    pub(super) metrics: Arc<Metrics>,
}

fn params() -> PostParams {
    PostParams {
        field_manager: Some("drainsight".to_owned()),
        dry_run: false,
    }
}

fn reports() -> Request {
    Request::new(DrainReport::url_path(&(), None))
}

impl Writer {
    pub(super) async fn write(&self, name: &str, write: Write) -> Result<Done, WriteError> {
        Ok(match write {
            Write::Status { stored, mut status } => Done::Status {
                stored: self.put(name, stored, &mut status).await?,
                status,
            },
            Write::Archive {
                version,
                to,
                stored,
            } => Done::Archived {
                stored: self.archive(name, version, &to, stored).await?,
                to,
            },
            Write::Expire(version) => {
                let api = Api::<DrainReport>::all(self.client.clone());
                self.delete("drainreports", api, name, Some(version))
                    .await?;
                Done::Expired
            }
            Write::OwnerSecret { report, report_uid } => {
                let owner = OwnerReference {
                    api_version: DrainReport::api_version(&()).into(),
                    kind: DrainReport::kind(&()).into(),
                    name: report,
                    uid: report_uid.to_string(),
                    ..OwnerReference::default()
                };
                let saved = self.save_secret(&rescue::owner_secret(name, owner)).await?;
                let uid = saved.uid().ok_or(Fault::Malformed)?;
                Done::OwnerSecret(OwnerSecret { report_uid, uid })
            }
            Write::RescueSecret { pod, node, owners } => {
                let manifest = serde_json::from_slice(&pod.manifest).or(Err(Fault::Malformed))?;
                let secret = rescue::secret(&manifest, &pod.uid, &node, owners);
                self.save_secret(&secret).await?;
                Done::RescueSecret(pod)
            }
            Write::DeleteSecret => {
                self.delete("secrets", self.secrets(), name, None).await?;
                Done::SecretDeleted
            }
            Write::Notice { spec, version } => Done::Notice(self.put_notice(spec, version).await?),
        })
    }

    /// Every write passes here: only the leader sends it, and it is counted.
    pub(super) async fn attempt<T>(
        &self,
        resource: &str,
        request: impl Future<Output = kube::Result<T>>,
    ) -> Result<T, WriteError> {
        self.leadership.term().ok_or(WriteError::NotLeader)?;
        let result = match timeout(DEADLINE, request).await {
            Ok(result) => result.map_err(WriteError::from),
            Err(_) => Err(Fault::Stalled.into()),
        };
        let outcome = if result.is_ok() { "ok" } else { "error" };
        let labels = [resource, outcome];
        self.metrics.writes.with_label_values(&labels).inc();
        result
    }

    async fn send(
        &self,
        request: Result<http::Request<Vec<u8>>, kube::core::request::Error>,
    ) -> Result<StoredReport, WriteError> {
        let request = request.map_err(kube::Error::BuildRequest)?;
        let answer = self.client.request_text(request);
        let json = self.attempt("drainreports", answer).await?;
        Ok(StoredReport::of_own_write(json.as_bytes()).ok_or(Fault::Malformed)?)
    }

    async fn put(
        &self,
        name: &str,
        stored: Option<StoredReport>,
        status: &mut DrainReportStatus,
    ) -> Result<StoredReport, WriteError> {
        let stored = match &status.drain {
            Some(drain) => {
                let stored = self.claim(name, &drain.node, stored).await?;
                status.observed_generation = stored.generation;
                stored
            }
            None => stored.ok_or(WriteError::Conflict)?,
        };
        let mut report = DrainReport::new(name, stored.spec);
        report.metadata.resource_version = Some(stored.version.to_string());
        report.status = Some(std::mem::take(status));
        let written = self.replace_status(&report).await;
        *status = report.status.unwrap_or_default();
        written
    }

    pub(super) async fn replace_status(
        &self,
        report: &DrainReport,
    ) -> Result<StoredReport, WriteError> {
        let body = serde_json::to_vec(report).expect("a report is plain data");
        self.send(reports().replace_subresource("status", &report.name_any(), &params(), body))
            .await
    }

    async fn put_notice(
        &self,
        spec: DrainNoticeSpec,
        version: Option<Version>,
    ) -> Result<StoredNotice, WriteError> {
        let mut notice = DrainNotice::new(DrainNotice::NAME, spec);
        notice.metadata.resource_version = version.map(|version| version.to_string());
        let api = Api::<DrainNotice>::all(self.client.clone());
        let put = async {
            match version {
                Some(_) => api.replace(DrainNotice::NAME, &params(), &notice).await,
                None => api.create(&params(), &notice).await,
            }
        };
        let written = self.attempt("drainnotices", put).await?;
        Ok(StoredNotice::of(written))
    }

    async fn claim(
        &self,
        name: &str,
        node: &str,
        stored: Option<StoredReport>,
    ) -> Result<StoredReport, WriteError> {
        let spec = DrainReportSpec::for_node(node);
        match stored {
            Some(stored) if stored.is_labelled && stored.spec == spec => Ok(stored),
            Some(stored) => {
                let version = stored.version.to_string();
                let patch = Patch::Merge(json!({
                    "metadata": {"resourceVersion": version, "labels": {RECORD_LABEL: "true"}},
                    "spec": {"nodeNames": [node], "nodeSelector": null},
                }));
                let params = PatchParams {
                    field_manager: params().field_manager,
                    ..Default::default()
                };
                self.send(reports().patch(name, &params, &patch)).await
            }
            None => {
                let mut report = DrainReport::new(name, spec);
                report.metadata.labels = Some([(RECORD_LABEL.into(), "true".into())].into());
                let body = serde_json::to_vec(&report).expect("a report is plain data");
                self.send(reports().create(&params(), body)).await
            }
        }
    }

    async fn archive(
        &self,
        from: &str,
        version: Version,
        to: &str,
        stored: Option<StoredReport>,
    ) -> Result<StoredReport, WriteError> {
        let api = Api::<DrainReport>::all(self.client.clone());
        let report = timeout(DEADLINE, api.get(from)).await;
        let report = report.map_err(Fault::from)??;
        let mut status = report.status.ok_or(WriteError::Conflict)?;
        if status.drain.as_ref().map(Drain::version) != Some(version) {
            return Err(WriteError::Conflict);
        }
        self.put(to, stored, &mut status).await
    }

    /// An object that is missing counts as deleted. With a `version`, no other one is deleted.
    async fn delete<K: Clone + Debug + DeserializeOwned>(
        &self,
        resource: &str,
        api: Api<K>,
        name: &str,
        version: Option<Version>,
    ) -> Result<(), WriteError> {
        let preconditions = version.map(|version| Preconditions {
            resource_version: Some(version.to_string()),
            uid: None,
        });
        let params = DeleteParams {
            preconditions,
            ..DeleteParams::default()
        };
        let delete = async {
            match api.delete(name, &params).await {
                Err(kube::Error::Api(status)) if status.code == 404 => Ok(()),
                other => other.map(drop),
            }
        };
        self.attempt(resource, delete).await
    }

    fn secrets(&self) -> Api<Secret> {
        Api::namespaced(self.client.clone(), &self.namespace)
    }

    async fn save_secret(&self, secret: &Secret) -> Result<Secret, WriteError> {
        let (api, name) = (self.secrets(), secret.name_any());
        let save = async {
            match api.create(&params(), secret).await {
                Err(kube::Error::Api(status)) if status.code == 409 => {
                    api.replace(&name, &params(), secret).await
                }
                created => created,
            }
        };
        // The server's own words could quote the manifest.
        match self.attempt("secrets", save).await {
            Err(WriteError::Invalid(_)) => Err(Fault::Refused(422).into()),
            other => other,
        }
    }
}
