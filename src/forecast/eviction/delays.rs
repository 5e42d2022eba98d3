//! What makes a drain slow, or shows that it has stalled already.

use super::{EvictionCheck, termination};
use crate::api::Reason;
use crate::cluster::{Pod, Taint};
use crate::forecast::{context::Context, notes::Notes};
use crate::wording::duration;

/// Ingress controllers commonly ask for this much, and seldom use it.
const ORDINARY_GRACE_SECONDS: i64 = 300;
/// Long enough for an operator to switch a primary over, or to migrate a large machine.
const OPERATOR_PATIENCE_SECONDS: i64 = 3_600;

/// For a pod that is evicted.
pub(in crate::forecast) fn explain(
    context: &Context,
    pod: &Pod,
    check: &EvictionCheck,
    notes: &mut Notes,
) {
    let grace = pod.spec.termination_grace_period_seconds.unwrap_or(0);
    if grace > ORDINARY_GRACE_SECONDS && !pod.is_finished() && !termination::hangs(context, pod) {
        let message = format!(
            "Its grace period is {}, and the drain waits for as much of that as it uses.",
            duration(grace)
        );
        notes.tell(Reason::LongGracePeriod, message);
    }
    if matches!(check, EvictionCheck::AwaitsOperator) && is_long_cordoned(context, pod) {
        let message = format!(
            "{} was cordoned more than {} ago, and the pod's operator has not let it go yet.",
            pod.node,
            duration(OPERATOR_PATIENCE_SECONDS)
        );
        notes.doubt(Reason::WaitOverdue, message);
    }
}

fn is_long_cordoned(context: &Context, pod: &Pod) -> bool {
    let node = context.node_of(pod).into_iter();
    node.flat_map(|node| &*node.spec.taints)
        .filter(|taint| taint.key == Taint::CORDON.key)
        .filter_map(|taint| taint.time_added)
        .any(|since| context.observed_at().seconds_since(since) > OPERATOR_PATIENCE_SECONDS)
}

/// For a pod that is replaced. `SafeToPowerOff` waits until the replacement is Ready.
pub(in crate::forecast) fn explain_broken(context: &Context, pod: &Pod, notes: &mut Notes) {
    if pod.is_ready() || context.is_starting(pod) || !termination::has_live_kubelet(context, pod) {
        return;
    }
    let state = pod.unready_state();
    let message = format!(
        "It is {state} already. If its replacement never turns Ready either, SafeToPowerOff \
             stays False."
    );
    notes.tell(Reason::AlreadyBroken, message);
}
