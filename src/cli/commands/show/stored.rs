//! Reads the stored reports, from the cluster or from files, and marks those that are out of date.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use k8s_openapi::api::core::v1::Node;
use kube::api::{ListParams, ObjectList, PartialObjectMeta};
use kube::{Api, ResourceExt};
use serde::de::DeserializeOwned;

use crate::api::{DrainReport, Phase};
use crate::cli::post_mortem::Source;
use crate::cli::{freshness, lease, output};
use crate::source::api_error::with_fresh_lists;
use crate::source::files;
use crate::source::live::Live;
use crate::wording::{at_most, some_of};

/// A report can take half a megabyte.
const REPORTS_A_PAGE: u32 = 100;
const NODES_A_PAGE: u32 = 2_000;

pub(super) fn from_files(paths: &[PathBuf]) -> Result<Source> {
    let mut source = Source {
        origin: at_most(2, paths.iter().map(|path| files::name_of(path))),
        ..Source::default()
    };
    for path in paths {
        let ([reports, nodes], unreadable) =
            files::objects_of_kinds(path, ["DrainReport", "Node"])?;
        let file = files::name_of(path);
        for json in reports {
            let report = parse(&json, "DrainReport", &file)?;
            source.reports.push(as_shown(report, None));
        }
        for json in nodes {
            let node: PartialObjectMeta<Node> = parse(&json, "Node", &file)?;
            source.add_node(node.metadata);
        }
        source.unreadable.extend(unreadable);
    }
    Ok(source)
}

fn parse<T: DeserializeOwned>(json: &[u8], kind: &str, file: &str) -> Result<T> {
    serde_json::from_slice(json)
        .map_err(|error| anyhow!("{file}: a {kind} cannot be read: {error}"))
}

pub(super) fn cannot_list(origin: &str) -> String {
    format!("cannot list reports in {origin}; is the operator installed? `forecast` needs none")
}

pub(super) fn from_cluster(live: &Live) -> Result<Source> {
    let origin = format!("cluster {}", live.name);
    let api: Api<DrainReport> = Api::all(live.client.clone());
    let reports = every_page(REPORTS_A_PAGE, |page| live.call(api.list(page)));
    let reports = reports.with_context(|| cannot_list(&origin))?;
    let mut doubts = BTreeMap::new();
    let shown = |report: DrainReport| {
        let open = report.status.as_ref().filter(|it| it.phase != Phase::Ended);
        let doubt = open.and_then(|it| it.lease.as_ref()).and_then(|reference| {
            let ask = || live.run(freshness::operator_doubt(live, &report));
            doubts
                .entry(lease::name_of(reference))
                .or_insert_with(ask)
                .clone()
        });
        as_shown(report, doubt)
    };
    Ok(Source {
        origin,
        cluster: Some(live.name.clone()),
        reports: reports.into_iter().map(shown).collect(),
        now: Some(
            live.run(live.server_time())
                .unwrap_or_else(jiff::Timestamp::now),
        ),
        ..Source::default()
    })
}

/// Whoever may read reports need not be allowed to list nodes, and the records often do without.
pub(super) fn add_nodes(live: &Live, source: &mut Source) {
    let api: Api<Node> = Api::all(live.client.clone());
    match every_page(NODES_A_PAGE, |page| live.call(api.list_metadata(page))) {
        Ok(nodes) => nodes
            .into_iter()
            .for_each(|node| source.add_node(node.metadata)),
        Err(error) => output::warning(&format!(
            "cannot list nodes, so only those that have a record are known: {error}"
        )),
    }
}

fn every_page<T: Clone>(
    size: u32,
    list: impl Fn(&ListParams) -> Result<ObjectList<T>>,
) -> Result<Vec<T>> {
    with_fresh_lists(|in_pages| {
        let mut next = ListParams {
            limit: in_pages.then_some(size),
            ..ListParams::default()
        };
        let mut items = Vec::new();
        loop {
            let page = list(&next)?;
            items.extend(page.items);
            next.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if next.continue_token.is_none() {
                return Ok(items);
            }
        }
    })
}

/// `doubt` is what the operator's Lease has against the report, where there is one to ask.
pub(super) fn as_shown(mut report: DrainReport, doubt: Option<String>) -> DrainReport {
    report.metadata.managed_fields = None;
    let (nodes, own_doubt) = (nodes_of(&report), freshness::own_doubt(&report));
    if let Some(status) = &mut report.status {
        for doubt in doubt.into_iter().chain(own_doubt) {
            freshness::mark_out_of_date(&nodes, status, doubt);
        }
    }
    report
}

pub(super) fn nodes_of(report: &DrainReport) -> String {
    let names = report.spec.node_names.as_ref();
    names.map_or_else(|| report.name_any(), some_of)
}
