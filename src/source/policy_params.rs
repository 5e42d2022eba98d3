//! Reads the parameters of admission policies, from a live cluster or from saved objects.

use std::time::Duration;

use kube::api::{Api, DynamicObject, ListParams};
use kube::core::GroupVersion;
use kube::discovery::{Scope, pinned_kind};
use kube::{Client, Error};
use serde_json::{Value, json};

use super::api_error::within;
use super::text::{Item, TypeName};
use crate::cluster::{AutoscalerConfigMap, ParamQuery, Params};

/// A query that is forbidden, or fails otherwise, is left unanswered.
pub(crate) async fn list(
    client: &Client,
    queries: &[ParamQuery],
    timeout: Duration,
) -> Vec<Params> {
    let lists = queries.iter().map(|query| async move {
        let objects = match within(timeout, objects_of(client, query)).await.ok()? {
            Ok(objects) => Some(objects),
            Err(Error::Discovery(_)) => None,
            Err(Error::Api(status)) if status.code == 404 => None,
            Err(_) => return None,
        };
        let query = query.clone();
        Some(Params {
            query,
            objects,
            is_from_dump: false,
        })
    });
    let answers = futures::future::join_all(lists).await;
    answers.into_iter().flatten().collect()
}

async fn objects_of(client: &Client, query: &ParamQuery) -> kube::Result<Vec<Value>> {
    let (group, version) = query
        .api_version
        .rsplit_once('/')
        .unwrap_or(("", &query.api_version));
    let kind = GroupVersion::gv(group, version).with_kind(&query.kind);
    let (resource, capabilities) = pinned_kind(client, &kind).await?;
    let api: Api<DynamicObject> = match capabilities.scope {
        Scope::Namespaced if !query.namespace.is_empty() => {
            Api::namespaced_with(client.clone(), &query.namespace, &resource)
        }
        _ => Api::all_with(client.clone(), &resource),
    };
    let narrowed = ListParams {
        field_selector: (!query.name.is_empty()).then(|| format!("metadata.name={}", query.name)),
        label_selector: (!query.selector.is_empty()).then(|| query.selector.to_string()),
        ..ListParams::default()
    };
    let objects = api.list(&narrowed).await?.into_iter().filter_map(|object| {
        let mut object = json!(object);
        object["apiVersion"] = query.api_version.as_str().into();
        object["kind"] = query.kind.as_str().into();
        query.select(&object)
    });
    Ok(objects.collect())
}

/// Gathers parameters from saved objects. A query is answered once the input shows its kind.
#[derive(Default)]
pub(super) struct ParamReader {
    queries: Vec<ParamQuery>,
    pub(super) answers: Vec<Params>,
}

impl ParamReader {
    pub(super) fn new(queries: &[ParamQuery]) -> Self {
        Self {
            queries: queries.to_vec(),
            answers: Vec::new(),
        }
    }

    pub(super) fn item(&mut self, item: &Item<'_>) {
        let TypeName {
            api_version: Some(api_version),
            kind: Some(kind),
        } = item.type_name
        else {
            return;
        };
        for query in self
            .queries
            .iter()
            .filter(|it| it.is_for(api_version, kind))
        {
            let Ok(object) = serde_json::from_slice::<Value>(item.json) else {
                return;
            };
            // The autoscaler's status is saved alone, and says nothing of other ConfigMaps.
            if object["metadata"]["name"] == AutoscalerConfigMap::NAME {
                return;
            }
            if self.answers.iter().all(|answer| answer.query != *query) {
                self.answers.push(Params::none_yet(query.clone()));
            }
            for answer in self.answers.iter_mut().filter(|it| it.query == *query) {
                answer.offer(&object);
            }
        }
    }
}
