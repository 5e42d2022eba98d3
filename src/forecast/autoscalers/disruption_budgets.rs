//! How many of a NodePool's nodes Karpenter may take at a time (`pkg/apis/v1/nodepool.go`).

use std::rc::Rc;

use cronexpr::{Crontab, FallbackTimezoneOption, ParseOptions};
use jiff::{SignedDuration, Timestamp};

use super::{karpenter::seconds, node_pools};
use crate::api::Trigger;
use crate::cluster::{Node, NodePool, NodePoolBudget, Text, Time};
use crate::forecast::{
    context::Context,
    drainer::{Drainer, NodeCount},
    memo::Memo,
};
use crate::wording::{counted, duration};

const DEFAULT: NodeCount = NodeCount::Percent(10);
/// Windows that follow one another more often than this are taken never to leave a gap.
const MOST_WINDOWS: usize = 2000;
const SHORTHANDS: [(&str, &str); 7] = [
    ("@hourly", "0 * * * *"),
    ("@daily", "0 0 * * *"),
    ("@midnight", "0 0 * * *"),
    ("@weekly", "0 0 * * 0"),
    ("@monthly", "0 0 1 * *"),
    ("@yearly", "0 0 1 1 *"),
    ("@annually", "0 0 1 1 *"),
];

/// What a pool's budgets allow for one reason, when the drain starts.
pub(super) struct Allowance {
    /// Why no node may go then, to follow "The budget".
    pub(super) closed_because: Option<String>,
    /// The first time from then on at which nodes may go, and how many.
    pub(super) opening: Option<(Time, usize)>,
    /// Whether no node may ever go, however healthy the pool is.
    pub(super) never_opens: bool,
}

/// By pool and reason. `None` where a budget is malformed.
pub(super) type Allowances = Memo<(Text, &'static str), Option<Rc<Allowance>>>;

/// The budgets of one pool that bear on one reason.
struct Budgets {
    each: Vec<Budget>,
    /// Its nodes that are NotReady or being deleted.
    disrupted: usize,
}

struct Budget {
    nodes: usize,
    window: Option<Window>,
}

/// It lasts for `length` after each time that its schedule fires, in UTC.
struct Window {
    schedule: Crontab,
    text: String,
    length: SignedDuration,
}

impl Window {
    fn parse(budget: &NodePoolBudget) -> Option<Self> {
        let text = budget.schedule.as_str();
        let shorthand = SHORTHANDS.iter().find(|(name, _)| *name == text);
        let fields = shorthand
            .map_or(text, |(_, fields)| fields)
            .replace('?', "*");
        let mut options = ParseOptions::default();
        options.fallback_timezone_option = FallbackTimezoneOption::UTC;
        Some(Self {
            schedule: cronexpr::parse_crontab_with(&fields, options).ok()?,
            text: text.to_owned(),
            length: SignedDuration::from_secs(seconds(&budget.duration)?.into()),
        })
    }

    /// When the earliest of the windows that hold that time ends.
    fn end_after(&self, time: Time) -> Option<Time> {
        let time = Timestamp::from(time);
        let start = self.schedule.find_next(time.checked_sub(self.length).ok()?);
        let start = start.ok()?.timestamp();
        let end = start.checked_add(self.length).ok()?;
        (start <= time).then(|| end.into())
    }
}

impl Budget {
    fn is_active(&self, time: Time) -> bool {
        (self.window.as_ref()).is_none_or(|window| window.end_after(time).is_some())
    }
}

/// `None` if one of the budgets is malformed.
pub(super) fn allowance(
    context: &Context,
    pool: &NodePool,
    reason: &'static str,
) -> Option<Rc<Allowance>> {
    let work_out = || {
        let (mut budgets, start) = (Budgets::of(context, pool, reason)?, context.starts_at);
        let closed_because =
            (budgets.allowed_at(start) == 0).then(|| budgets.explain_closed(start));
        let opening = budgets.opens_after(start);
        let opening = opening.map(|time| (time, budgets.allowed_at(time)));
        budgets.disrupted = 0;
        Some(Rc::new(Allowance {
            closed_because,
            opening,
            never_opens: opening.is_none() && budgets.opens_after(start).is_none(),
        }))
    };
    (context.autoscalers.allowances).get_or((pool.meta.name.clone(), reason), work_out)
}

impl Budgets {
    fn of(context: &Context, pool: &NodePool, reason: &str) -> Option<Self> {
        let count = node_pools::census(context).count_of(pool);
        let parse = |budget: &NodePoolBudget| {
            let nodes = match budget.nodes.as_str() {
                "" => DEFAULT,
                text => text.parse().ok()?,
            };
            let window = match budget.schedule.is_empty() && budget.duration.is_empty() {
                true => None,
                false => Some(Window::parse(budget)?),
            };
            let nodes = nodes.rounded_up(count.nodes);
            Some(Budget { nodes, window })
        };
        let default = [NodePoolBudget::default()];
        let all = pool.spec.disruption.budgets.as_deref().unwrap_or(&default);
        let bearing = all.iter().filter(|budget| {
            (budget.reasons.as_ref()).is_none_or(|reasons| reasons.iter().any(|it| it == reason))
        });
        Some(Self {
            each: bearing.map(parse).collect::<Option<_>>()?,
            disrupted: count.disrupted,
        })
    }

    fn tightest_at(&self, time: Time) -> Option<&Budget> {
        let active = self.each.iter().filter(|budget| budget.is_active(time));
        active.min_by_key(|budget| (budget.nodes, budget.window.is_some()))
    }

    fn allowed_at(&self, time: Time) -> usize {
        let most = self.tightest_at(time).map_or(usize::MAX, |it| it.nodes);
        most.saturating_sub(self.disrupted)
    }

    /// The first time from then on at which a node may go, as the pool's nodes are now.
    fn opens_after(&self, mut time: Time) -> Option<Time> {
        for _ in 0..MOST_WINDOWS {
            if self.allowed_at(time) > 0 {
                return Some(time);
            }
            time = self.tightest_at(time)?.window.as_ref()?.end_after(time)?;
        }
        None
    }

    /// Why nothing is allowed at that time, to follow "The budget".
    fn explain_closed(&self, time: Time) -> String {
        let tightest = self.tightest_at(time);
        let allowed = counted(tightest.map_or(0, |budget| budget.nodes), "node");
        let mut cause = format!("allows {allowed}");
        if let Some(Window { text, length, .. }) = tightest.and_then(|it| it.window.as_ref()) {
            cause += &format!(" for {} after \"{text}\"", duration(length.as_secs()));
        }
        if tightest.is_some_and(|budget| budget.nodes > 0) {
            let disrupted = counted(self.disrupted, "node");
            cause += &format!(", and is used up by {disrupted} NotReady or being deleted");
        }
        cause
    }
}

/// How many nodes of this one's pool the drainer takes at once, when it next takes any. `None`
/// where the cluster's settings do not say.
pub(crate) fn nodes_at_once(context: &Context, drainer: &Drainer, node: &Node) -> Option<usize> {
    if !drainer.has_triggers() || !node_pools::are_read(context.snapshot) {
        return None;
    }
    let reason = match context.rules.occasion.trigger {
        Some(Trigger::Consolidation) => "Underutilized",
        _ => "Drifted",
    };
    let allowed = || {
        let pool = node_pools::of(context.snapshot, node)?;
        let (_, allowed) = allowance(context, pool, reason)?.opening?;
        let limit = pool.spec.limits.get("nodes").map(|it| it.units("nodes"));
        let spare = (pool.spec.replicas.zip(limit)).map(|(replicas, limit)| limit - replicas);
        let spare = spare.map_or(usize::MAX, |spare| usize::try_from(spare).unwrap_or(0));
        let nodes = node_pools::census(context).count_of(pool).nodes;
        Some(allowed.min(spare).min(nodes))
    };
    Some(allowed().unwrap_or(1).max(1))
}
