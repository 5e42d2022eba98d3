//! What is lost when Karpenter's nodes expire, which nobody is asked about.

use jiff::Timestamp;

use super::forecasts;
use crate::api::{Effect, Reason, Trigger};
use crate::assess::{Evidence, Harm, Policy};
use crate::cluster::{Cluster, Node, NodeClaim, Pod, Snapshot, Time};
use crate::controller::metrics::SurveyReadings;
use crate::forecast::{Disruption, Forecaster, Rules, expiries};

/// Nearly every node expires some day, so only the next day's expiries are news.
const HORIZON_SECONDS: i64 = 24 * 3600;

fn is_near(expiry: Time, now: Timestamp) -> bool {
    expiry.seconds_since(now.into()) <= HORIZON_SECONDS
}

/// Whether time alone can change what `read` finds.
pub(super) fn is_any_near(cluster: &Cluster, now: Timestamp) -> bool {
    let mut times = cluster.all::<NodeClaim>().filter_map(NodeClaim::expires_at);
    times.any(|expiry| is_near(expiry, now))
}

pub(super) fn read(
    snapshot: &Snapshot,
    rules: &Rules,
    policy: Policy,
    now: Timestamp,
    readings: &mut SurveyReadings,
) {
    if !is_any_near(snapshot, now) {
        return;
    }
    let is_left_to_expire = |node: &Node| {
        NodeClaim::of(snapshot, node).is_some_and(|claim| {
            !claim.meta.is_deleting() || claim.trigger(now.into()) == Some(Trigger::Expiry)
        })
    };
    let nodes = snapshot.nodes().iter().filter(|it| is_left_to_expire(it));
    let mut groups = expiries(snapshot, nodes.map(|node| node.meta.name.as_str()));
    groups.retain(|group| is_near(group.at, now));

    let mut rules = rules.clone();
    rules.occasion.trigger = Some(Trigger::Expiry);
    let karpenter = rules.drainers.choose("karpenter");
    let disruption = Disruption::Drain(karpenter.expect("Karpenter is built in"));
    let forecaster = Forecaster::new(snapshot, &rules, now);
    let drains = groups.iter().map(|group| &group.nodes[..]);
    for (forecasts, group) in forecasts::of_each(forecaster, drains, disruption).zip(&groups) {
        for forecast in &forecasts {
            let mut evidence = Evidence::of_forecasts([forecast]);
            (evidence.harms).retain(|harm| !may_end_first(harm, snapshot, group.at, now.into()));
            readings.add_expiry(&forecast.node, group.at, &evidence.judge(policy));
        }
    }
}

/// Whether it is the loss of a pod that may well be done before the expiry. A pod is taken to run
/// for as long again as it has so far. Data stays on its node, however young the pod that uses it.
fn may_end_first(harm: &Harm, cluster: &Cluster, expiry: Time, now: Time) -> bool {
    let is_of_data = matches!(
        harm.finding.harm(),
        Reason::VolumeLost | Reason::HostPathStateLost
    );
    let (namespace, name) = (&harm.subject.workload.namespace, &harm.subject.pod);
    let pod = (name.as_ref()).and_then(|name| cluster.get::<Pod>(namespace, name));
    let created = pod.and_then(|pod| pod.meta.creation_timestamp);
    harm.effect == Effect::Lost
        && !is_of_data
        && created.is_some_and(|created| now.seconds_since(created) < expiry.seconds_since(now))
}
