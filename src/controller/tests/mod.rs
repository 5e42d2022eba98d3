//! The reconciler, given watch events in chosen orders and at chosen times.

mod objects;
mod replica;

mod alerts;
mod attribution;
mod backlog;
mod election;
mod expiry;
mod first_look;
mod gates;
mod harm;
mod jobs;
mod karpenter;
mod kinds;
mod node_loss;
mod notice;
mod previews;
mod publishing;
mod reforecast;
mod replacements;
mod rescue;
mod stuck;
mod successive;
mod timeline;
mod without_cordon;

use std::time::Duration;

use serde_json::{Value, json};

use crate::api::{DrainReportStatus, Fate, LeaseReference, Phase, Reason, Verdict};
use crate::cluster::Kind;
use crate::source::watch::{Event, Fault};
use objects::*;
use replica::*;

/// Each row as `name Fate/Outcome`.
fn stories(status: &DrainReportStatus) -> Vec<String> {
    let pods = status.pods.iter();
    Vec::from_iter(pods.map(|pod| format!("{} {}/{:?}", pod.name, pod.fate, pod.outcome)))
}

/// What a replica makes of the leader's record of node `a` once it has taken over.
fn taken_over(successor: &mut Replica, leader: &Replica) -> DrainReportStatus {
    successor.receive_record(leader);
    successor.is_leader = true;
    successor.after(0)
}

/// The labels and the value of each series of a metric.
fn series(replica: &Replica, name: &str) -> Vec<String> {
    let (text, name) = (replica.metrics.render(), format!("drainsight_{name}"));
    let rests = text.lines().filter_map(|line| line.strip_prefix(&name));
    rests.map(str::to_owned).collect()
}

fn holds(status: &DrainReportStatus, condition: &str) -> bool {
    let mut conditions = status.conditions.iter();
    conditions.any(|each| each.type_ == condition && each.status == "True")
}

fn reason_of<'a>(status: &'a DrainReportStatus, condition: &str) -> &'a str {
    let mut conditions = status.conditions.iter();
    &conditions
        .find(|each| each.type_ == condition)
        .unwrap()
        .reason
}
