//! A record's `status.message`.

use crate::api::Phase;
use crate::controller::drain::Record;
use crate::forecast::KUBECTL;
use crate::wording::some_of;

pub(super) fn of(record: &Record) -> String {
    let (drain, node) = (&record.drain, &record.drain.node);
    let evicted = record.pods().filter(|pod| pod.was_evicted());
    let terminating = evicted.clone().filter(|pod| pod.remains()).count();
    let to_evict = record.pods().filter(|pod| pod.remains()).count() - terminating;
    let evicted = evicted.count();
    let blocked = some_of(record.blocked_pods().map(|pod| pod.full_name()));
    let mut state = match (record.phase, drain.mark()) {
        (Phase::Ended, _) if drain.without_cordon => format!(
            "was drained without a cordon, as kubectl drain does when its cordon is refused. \
             Evicted: {evicted}."
        ),
        (Phase::Ended, _) if drain.node_deleted => format!("was deleted. Evicted: {evicted}."),
        (Phase::Ended, Some(_)) => format!("is no longer marked. Evicted: {evicted}."),
        (Phase::Ended, None) => format!("was uncordoned. Evicted: {evicted}."),
        (Phase::Drained, _) => format!("is drained. Evicted: {evicted}."),
        (Phase::Draining, _) => format!(
            "is being drained. Evicted: {evicted}, of which still terminating: {terminating}. \
             Yet to go: {to_evict}."
        ),
        (_, mark) if !blocked.is_empty() => format!(
            "is {}, and its drain cannot finish because of {blocked}. Nothing has been evicted, \
             but a drain may be running: a refused eviction leaves no trace.",
            if mark.is_some() { "marked" } else { "cordoned" }
        ),
        (_, None) if record.drainer() == KUBECTL => {
            "is cordoned. A cordon alone evicts nothing: this is what kubectl drain would do."
                .to_owned()
        }
        _ => "is about to be drained, and nothing has been evicted yet.".to_owned(),
    };
    let preempted = record
        .pods()
        .filter(|pod| pod.preempted_by.is_some())
        .count();
    if preempted > 0 {
        state += &format!(" Preempted on other nodes: {preempted}.");
    }
    match (drain.trigger, drain.mark(), record.drainer()) {
        (Some(trigger), ..) => format!("Node {node} {state} {}", trigger.cause()),
        (None, Some(mark), KUBECTL) => {
            let kind = drain.taint.as_ref().map_or("condition", |_| "taint");
            format!(
                "Node {node} {state} The {kind} {mark} marked it. The forecast is still of kubectl \
                 drain, and the tool that set the {kind} may act otherwise."
            )
        }
        (None, None, KUBECTL) => format!("Node {node} {state}"),
        (.., drainer) => format!("Node {node} {state} Its taint shows that {drainer} drains it."),
    }
}
