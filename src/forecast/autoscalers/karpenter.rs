//! Whether Karpenter takes a node, and on which terms (`pkg/controllers/disruption`).

use jiff::{SignedDuration, Timestamp};

use super::{disruption_budgets::allowance, node_pools};
use crate::api::{Finding, Gap, Reason, Trigger};
use crate::cluster::{
    IntOrPercent, Kind, Node, NodeClaim, NodeId, NodePool, Pod, Time, annotation,
};
use crate::forecast::{
    context::Context,
    drainer::{AtClosedBudget, Deadline, NodeDrain, Refusal, SOON_SECONDS, Stance, Terms},
};
use crate::wording::{clock, duration};

const NEVER: &str = "Never";

/// `None` for `Never`, for a field that is not set, and for one that is malformed.
pub(super) fn seconds(text: &str) -> Option<u32> {
    u32::try_from(text.parse::<SignedDuration>().ok()?.as_secs()).ok()
}

pub(super) fn malformed(kind: Kind, name: &str, what: &str) -> Gap {
    Gap::new(
        kind,
        format!("{kind} {name} has {what} that this release cannot read."),
        "Karpenter is taken to go ahead as if that were not set.",
    )
}

pub(super) fn adjust(context: &Context, node: &Node, terms: &mut Terms) {
    let (claim, occasion) = (
        NodeClaim::of(context.snapshot, node),
        context.rules.occasion,
    );
    let shown = || claim?.trigger(context.starts_at);
    let trigger = (occasion.trigger.or_else(shown)).or(occasion.fallback_trigger);
    let trigger = trigger.unwrap_or(Trigger::Drift);
    terms.trigger = Some(trigger);
    terms.checks_first = matches!(trigger, Trigger::Drift | Trigger::Consolidation);
    terms.has_templates = node_pools::are_read(context.snapshot);
    let Some(claim) = claim else { return };
    terms.has_started |= claim.meta.is_deleting();
    let pool = node_pools::of(context.snapshot, node);
    if pool.is_some_and(|pool| pool.spec.replicas.is_some()) {
        terms.lift(Refusal::NoRoom);
    }
    let is_timed = trigger == Trigger::Expiry && !terms.has_started;
    if let Some(expiry) = claim.expires_at().filter(|_| is_timed) {
        terms.starts_at = terms.starts_at.max(expiry);
    }
    let grace = seconds(&claim.spec.termination_grace_period);
    let stamp = claim.meta.annotations.get(annotation::TERMINATION_DEADLINE);
    let stamp = stamp.and_then(|text| text.parse::<Timestamp>().ok());
    let start = (claim.meta.deletion_timestamp)
        .or((is_timed || occasion.at.is_some()).then_some(terms.starts_at));
    let after_grace = start.zip(grace).map(|(at, grace)| at.later(grace as usize));
    let (deadline, timeout) = match (stamp.map(Time::from).or(after_grace), grace) {
        (Some(end), _) => {
            let left = end.seconds_since(terms.starts_at).max(0);
            (Deadline::At(end), u32::try_from(left).unwrap_or(u32::MAX))
        }
        (None, Some(grace)) => (Deadline::AfterStart, grace),
        (None, None) => return,
    };
    terms.at_closed_budget = AtClosedBudget::Forces;
    (terms.deadline, terms.timeout_seconds) = (Some(deadline), Some(timeout));
}

pub(super) fn stance<'a>(context: &Context<'a>, drain: NodeDrain<'a>) -> Stance {
    let (snapshot, node, terms) = (context.snapshot, drain.node, drain.terms);
    let mut stance = Stance::default();
    let notes = &mut stance.notes;
    notes.missed(Kind::NodePool);
    let pool_name = node.meta.labels.get(NodePool::LABEL);
    if pool_name.is_some() {
        notes.missed(Kind::NodeClaim);
    }
    let is_known = node_pools::are_read(snapshot)
        && (pool_name.is_none() || snapshot.is_complete(Kind::NodeClaim));
    let claim = NodeClaim::of(snapshot, node);
    if let Some(claim) = claim {
        let spec = &claim.spec;
        for (field, text) in [
            ("an expireAfter", &spec.expire_after),
            ("a terminationGracePeriod", &spec.termination_grace_period),
        ] {
            if !text.is_empty() && text != NEVER && seconds(text).is_none() {
                (notes.missing_evidence).push(malformed(Kind::NodeClaim, &claim.meta.name, field));
            }
        }
    }
    if !is_known || terms.has_started {
        return stance;
    }
    let unmanaged = |why: &str| format!("{why}, so Karpenter leaves the node alone.");
    let Some(claim) = claim else {
        notes.tell(Reason::NodeNotManaged, unmanaged("It has no NodeClaim"));
        return stance;
    };
    match (terms.trigger, node_pools::of(snapshot, node)) {
        (Some(Trigger::Expiry), _) => judge_expiry(context, claim, terms, &mut stance),
        _ if !terms.checks_first => {}
        _ if !claim.is("Initialized") => {
            let message = unmanaged("Its NodeClaim is not initialized");
            notes.tell(Reason::NodeNotManaged, message);
        }
        (_, None) => notes.tell(Reason::NodeNotManaged, unmanaged("Its NodePool is gone")),
        (Some(Trigger::Consolidation), Some(pool)) => {
            judge_consolidation(context, (pool, claim), drain, &mut stance);
        }
        (_, Some(pool)) => {
            judge_budgets(context, pool, "Drifted", &mut stance);
            judge_static_drift(pool, &mut stance);
        }
    }
    stance
}

fn judge_expiry(context: &Context, claim: &NodeClaim, terms: Terms, stance: &mut Stance) {
    let Some(expiry) = claim.expires_at() else {
        if stance.notes.missing_evidence.is_empty() {
            let message = "Its NodeClaim never expires.";
            stance.notes.tell(Reason::NotExpired, message);
        }
        return;
    };
    let is_later = expiry.seconds_since(context.starts_at) > SOON_SECONDS;
    if is_later && context.rules.occasion.at.is_some() {
        let message = format!("Its NodeClaim does not expire until {}.", clock(expiry));
        stance.notes.tell(Reason::NotExpired, message);
        return stance.wait_until(expiry);
    }
    let then = match terms.deadline {
        Some(Deadline::At(end)) => format!("and whatever is left is forced out by {}", clock(end)),
        _ => "and nothing is ever forced out".to_owned(),
    };
    let message = format!(
        "It expires at {}. Karpenter then evicts its pods before there is a new node, {then}.",
        clock(expiry)
    );
    stance.notes.tell(Reason::NodeExpires, message);
}

fn judge_consolidation(
    context: &Context,
    (pool, claim): (&NodePool, &NodeClaim),
    drain: NodeDrain,
    stance: &mut Stance,
) {
    let (name, disruption) = (&pool.meta.name, &pool.spec.disruption);
    let pods = context.pods_on(drain.node);
    let is_empty = !{ pods }.any(|pod| pod.is_active() && !pod.belongs_to_node());
    let policy = disruption.consolidation_policy.as_str();
    let why = match policy {
        _ if pool.spec.replicas.is_some() => Some("is static"),
        _ if disruption.consolidate_after == NEVER => Some("has consolidateAfter: Never"),
        _ if is_empty => None,
        "WhenEmpty" => Some("has consolidationPolicy: WhenEmpty, and the node is not empty"),
        "WhenEmptyOrUnderutilized" | "" => None,
        _ => {
            let gap = malformed(Kind::NodePool, name, "a consolidationPolicy");
            stance.notes.missing_evidence.push(gap);
            None
        }
    };
    if let Some(why) = why {
        let message = format!("NodePool {name} {why}, so Karpenter does not consolidate it.");
        return stance.notes.tell(Reason::ConsolidationOff, message);
    }
    let quiet = seconds(&disruption.consolidate_after);
    if quiet.is_none() && !disruption.consolidate_after.is_empty() {
        let gap = malformed(Kind::NodePool, name, "a consolidateAfter");
        stance.notes.missing_evidence.push(gap);
    }
    if let Some((due, quiet)) = settles_at(context, pool, claim).zip(quiet) {
        stance.notes.add(
            Reason::ConsolidationOff,
            format!(
                "NodePool {name} waits until no pod has come or gone for {}, which is at {} at \
                 the earliest.",
                duration(quiet.into()),
                clock(due)
            ),
            format!("Wait until then, or shorten consolidateAfter in NodePool {name}."),
        );
        stance.wait_until(due);
    }
    let reason = if is_empty { "Empty" } else { "Underutilized" };
    judge_budgets(context, pool, reason, stance);
}

/// When the node will have been quiet for its pool's `consolidateAfter`, unless that is soon.
fn settles_at(context: &Context, pool: &NodePool, claim: &NodeClaim) -> Option<Time> {
    let last_event = (claim.status.last_pod_event_time).or(claim.meta.creation_timestamp)?;
    let due = last_event.later(seconds(&pool.spec.disruption.consolidate_after)? as usize);
    (due.seconds_since(context.starts_at) > SOON_SECONDS).then_some(due)
}

pub(in crate::forecast) fn is_settling(context: &Context, node: &Node) -> bool {
    let snapshot = context.snapshot;
    let both = node_pools::of(snapshot, node).zip(NodeClaim::of(snapshot, node));
    both.is_some_and(|(pool, claim)| settles_at(context, pool, claim).is_some())
}

fn judge_budgets(context: &Context, pool: &NodePool, reason: &'static str, stance: &mut Stance) {
    let name = &pool.meta.name;
    let Some(allowance) = allowance(context, pool, reason) else {
        let gap = malformed(Kind::NodePool, name, "a disruption budget");
        return stance.notes.missing_evidence.push(gap);
    };
    let Some(cause) = &allowance.closed_because else {
        return;
    };
    let (until, remedy) = match allowance.opening {
        Some((opening, _)) if opening.seconds_since(context.starts_at) <= SOON_SECONDS => return,
        Some((opening, _)) => {
            stance.wait_until(opening);
            let remedy = format!("Wait until then, or change the budgets of NodePool {name}.");
            (format!(" It opens at {}.", clock(opening)), remedy)
        }
        None => {
            let advice = Reason::NodePoolBudget.meaning().advice;
            (String::new(), advice.to_owned())
        }
    };
    let message = format!("The budget of NodePool {name} for reason {reason} {cause}.{until}");
    stance.notes.add(Reason::NodePoolBudget, message, remedy);
}

/// A static pool has its new node before the old one goes, and so needs a node to spare.
fn judge_static_drift(pool: &NodePool, stance: &mut Stance) {
    if node_pools::spare_nodes(pool) == Some(0) {
        let name = &pool.meta.name;
        stance.notes.add(
            Reason::NodePoolLimit,
            format!(
                "Static NodePool {name} is limited to no more nodes than its replicas, so it \
                 cannot add a node before it takes one."
            ),
            format!("Raise limits.nodes of NodePool {name} above its replicas."),
        );
    }
}

/// What Karpenter makes of consolidating the node onto `count` new ones, where the pods that need
/// them `would_halve` it. Prices are not in the cluster, so either answer is a guess.
pub(in crate::forecast) fn consolidation_onto(
    context: &Context,
    node: &Node,
    count: usize,
    would_halve: bool,
) -> Finding {
    let pool = node_pools::of(context.snapshot, node);
    let cheaper = pool.and_then(|pool| node_pools::cheaper_kind(pool, node, would_halve));
    match cheaper.filter(|_| count == 1) {
        Some(kind) => Finding::of(
            Reason::InstanceTypeGuessed,
            format!(
                "Its pods need a new node, which Karpenter adds only if it costs less. {kind} \
                 probably does, but prices are not in the cluster."
            ),
        )
        .leading_to(Reason::NothingCheaper),
        None => Finding::of(
            Reason::NothingCheaper,
            "Its pods do not fit the other nodes with their preferences, and one new node for \
             them probably costs no less. Prices are not in the cluster.",
        ),
    }
}

pub(super) fn removal_when_empty(context: &Context, node: &Node) -> Option<String> {
    let pool = node_pools::of(context.snapshot, node)?;
    let drainer = context.rules.drainers.managing(node)?;
    let quiet = match pool.spec.disruption.consolidate_after.as_str() {
        "" => 0,
        text => seconds(text)?,
    };
    let never_opens = allowance(context, pool, "Empty").is_some_and(|it| it.never_opens);
    let is_kept = pool.spec.replicas.is_some() || never_opens || drainer.is_kept_off(node);
    (!is_kept).then(|| {
        format!(
            "Karpenter deletes the node once it has been empty for {}, cordoned or not.",
            duration(quiet.into())
        )
    })
}

/// The nodes whose pods join each of Karpenter's simulations.
pub(in crate::forecast) fn nodes_being_deleted<'c>(context: &'c Context) -> &'c [NodeId] {
    &node_pools::census(context).deleting
}

/// Whether the pod has a budget that is written never to open. Karpenter does not look for a place
/// for such a pod.
pub(in crate::forecast) fn is_immovable(context: &Context, pod: &Pod) -> bool {
    let percent = |text: &str| Some(IntOrPercent::Percent(text.into()));
    match context.snapshot.budgets_selecting(pod)[..] {
        [] => false,
        [budget] => {
            let spec = &budget.spec;
            [Some(IntOrPercent::Int(0)), percent("0%")].contains(&spec.max_unavailable)
                || spec.min_available == percent("100%")
        }
        _ => true,
    }
}
