//! Finds the record of the drain that each node is in now.

use std::collections::{BTreeMap, BTreeSet};

use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Node;
use kube::api::ListParams;
use kube::{Api, ResourceExt};

use crate::api::{Drain, DrainReport, DrainReportStatus, Phase};
use crate::cli::lease::LeaseError;
use crate::forecast::DrainSigns;
use crate::source::api_error::explain;
use crate::source::live::Live;

const REQUESTS_AT_ONCE: usize = 16;

pub(super) enum Found {
    /// The node is neither cordoned nor marked.
    NoDrain,
    /// It is, since then if that is known, and no report holds that drain.
    NoRecord(Option<Timestamp>),
    Record(Box<DrainReport>),
}

impl Found {
    pub(super) fn status(&self) -> Option<&DrainReportStatus> {
        match self {
            Self::Record(report) => report.status.as_ref(),
            Self::NoDrain | Self::NoRecord(_) => None,
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Failure {
    #[error("there is no node {0}")]
    NoNode(String),
    /// The server said no. One that is starting does that for a moment to any request.
    #[error("{0}")]
    Refused(String),
    #[error("{0}")]
    Unanswered(String),
    /// The leader that said so may have died since, and its mark stays until a standby takes over.
    #[error("{0}")]
    WritesFail(String),
}

impl From<LeaseError> for Failure {
    fn from(error: LeaseError) -> Self {
        match error {
            LeaseError::Forbidden(_) => Self::Refused(error.to_string()),
            LeaseError::WritesFail(_) => Self::WritesFail(error.to_string()),
            LeaseError::Failed(..) => Self::Unanswered(error.to_string()),
        }
    }
}

pub(super) struct Records<'a> {
    live: &'a Live,
    nodes: Api<Node>,
    reports: Api<DrainReport>,
    /// By node, the report that last held its drain.
    names: BTreeMap<String, String>,
    /// The UID and version of each report that was found to hold no open drain.
    dismissed: BTreeSet<(Option<String>, Option<String>)>,
}

impl<'a> Records<'a> {
    pub(super) fn new(live: &'a Live) -> Self {
        Self {
            live,
            nodes: Api::all(live.client.clone()),
            reports: Api::all(live.client.clone()),
            names: BTreeMap::new(),
            dismissed: BTreeSet::new(),
        }
    }

    /// What there is for each of the nodes, in their order.
    pub(super) async fn find(&mut self, nodes: &[&str]) -> Result<Vec<Found>, Failure> {
        let pairs = stream::iter(nodes).map(|node| self.read(node));
        let mut pairs: Vec<_> = pairs.buffered(REQUESTS_AT_ONCE).try_collect().await?;
        if pairs.iter().any(|(_, record)| record.is_none()) {
            self.search(&mut pairs).await?;
        }
        let found = |(node, record): (Node, Option<DrainReport>)| match record {
            Some(record) => Found::Record(Box::new(record)),
            None if is_cordoned(&node) || is_marked(&node, None) => {
                Found::NoRecord(cordon_time(&node))
            }
            None => Found::NoDrain,
        };
        Ok(pairs.into_iter().map(found).collect())
    }

    /// The record of the last drain of a node that is in none now. The Node may have been replaced
    /// by one of the same name since.
    pub(super) async fn last_of(&mut self, node: &str) -> Result<Found, Failure> {
        let expected = self.names.get(node).map_or(node, String::as_str);
        let report = self.ask("drainreports", self.reports.get_opt(expected));
        let mut last = report.await?.filter(|it| start_of(it, node).is_some());
        if last.is_none() {
            let all = ListParams::default();
            let listed = self.ask("drainreports", self.reports.list_metadata(&all));
            let names = listed.await?.into_iter().map(|it| it.name_any());
            for name in names.filter(|name| may_name_record(name, node)) {
                let report = self.ask("drainreports", self.reports.get_opt(&name));
                let report = report.await?;
                let start = |it: &Option<_>| start_of(it.as_ref()?, node);
                if start(&report) > start(&last) {
                    self.names.insert(node.to_owned(), name);
                    last = report;
                }
            }
        }
        Ok(last.map_or(Found::NoDrain, |it| Found::Record(Box::new(it))))
    }

    /// The Node, and its record if that is where it is expected. The Node is read last, so that
    /// the record is held against the latest that is known.
    async fn read(&self, name: &str) -> Result<(Node, Option<DrainReport>), Failure> {
        let expected = self.names.get(name).map_or(name, String::as_str);
        let report = self.ask("drainreports", self.reports.get_opt(expected));
        let report = report.await?;
        let node = self.ask("nodes", self.nodes.get_opt(name)).await?;
        let node = node.ok_or_else(|| Failure::NoNode(name.to_owned()))?;
        let record = report.filter(|report| is_record_of(report, &node));
        Ok((node, record))
    }

    /// A record has a dated name where somebody's preview has the node's.
    async fn search(&mut self, pairs: &mut [(Node, Option<DrainReport>)]) -> Result<(), Failure> {
        let all = ListParams::default();
        let listed = self.reports.list_metadata(&all);
        for listed in self.ask("drainreports", listed).await? {
            let name = listed.name_any();
            let may_be_its_record = |(node, record): &(Node, Option<_>)| {
                record.is_none() && may_name_record(&name, &node.name_any())
            };
            let version = (listed.uid(), listed.resource_version());
            if !pairs.iter().any(may_be_its_record) || self.dismissed.contains(&version) {
                continue;
            }
            let report = self.ask("drainreports", self.reports.get_opt(&name));
            let Some(report) = report.await? else {
                continue;
            };
            if open_drain(&report).is_none() {
                self.dismissed
                    .insert((report.uid(), report.resource_version()));
            } else if let Some((node, record)) =
                (pairs.iter_mut()).find(|(node, _)| is_record_of(&report, node))
            {
                self.names.insert(node.name_any(), name);
                *record = Some(report);
            }
        }
        Ok(())
    }

    async fn ask<T>(
        &self,
        plural: &str,
        request: impl Future<Output = kube::Result<T>>,
    ) -> Result<T, Failure> {
        let cannot_read = |why: String| format!("cannot read {plural}: {why}");
        let error = match self.live.request(request).await {
            Ok(Ok(answer)) => return Ok(answer),
            Ok(Err(error)) => error,
            Err(timeout) => return Err(Failure::Unanswered(cannot_read(timeout.to_string()))),
        };
        Err(match &error {
            kube::Error::Api(status) if status.code == 404 => Failure::Refused(format!(
                "no operator is installed: the server does not serve {plural}"
            )),
            kube::Error::Api(status) if matches!(status.code, 401 | 403) => {
                Failure::Refused(cannot_read(explain(&error)))
            }
            _ => Failure::Unanswered(cannot_read(explain(&error))),
        })
    }
}

/// A dated name starts with the node's, which is cut short if the two would be too long.
fn may_name_record(report: &str, node: &str) -> bool {
    const NEVER_CUT: usize = 200;
    report.starts_with(&node[..node.floor_char_boundary(NEVER_CUT)])
}

/// When and at which version the drain began, if the report records one of that node.
fn start_of(report: &DrainReport, node: &str) -> Option<(Timestamp, u64)> {
    let drain = report.status.as_ref()?.drain.as_ref()?;
    (drain.node == node).then(|| (drain.started_at.0, drain.version()))
}

fn open_drain(report: &DrainReport) -> Option<&Drain> {
    let status = report.status.as_ref()?;
    let drain = status.drain.as_ref()?;
    (status.phase != Phase::Ended && drain.ended_at.is_none()).then_some(drain)
}

fn is_record_of(report: &DrainReport, node: &Node) -> bool {
    open_drain(report).is_some_and(|drain| {
        node.metadata.uid.as_ref() == Some(&drain.node_uid)
            && (is_cordoned(node) || is_marked(node, drain.taint.as_deref()))
            && cordon_time(node) == drain.cordoned_at.as_ref().map(|time| time.0)
    })
}

fn is_cordoned(node: &Node) -> bool {
    node.spec.as_ref().and_then(|spec| spec.unschedulable) == Some(true)
}

fn cordon_time(node: &Node) -> Option<Timestamp> {
    let time = Drain::cordon_time(&node.metadata).filter(|_| is_cordoned(node));
    time.map(|time| time.0)
}

/// The operator may have been given more drain taints, so the one that it `recorded` counts too.
fn is_marked(node: &Node, recorded: Option<&str>) -> bool {
    let taints = node.spec.iter().flat_map(|spec| &spec.taints).flatten();
    let keys = taints.map(|taint| taint.key.as_str());
    let conditions = node.status.iter().flat_map(|it| &it.conditions).flatten();
    let conditions = conditions.map(|it| (it.type_.as_str(), it.status.as_str()));
    keys.clone().any(|key| Some(key) == recorded)
        || DrainSigns::default().mark_among(keys, conditions).is_some()
}
