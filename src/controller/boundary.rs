//! Keeps each record to its own drain, when the watch of nodes or of pods runs ahead of the other.

use foldhash::HashMap;

use super::journal::Departure;
use super::record::Record;
use super::view::View;
use crate::api::Outcome;
use crate::cluster::Cluster;

/// Once a drain has ended, hands the departures that came after that back to the journal, for the
/// next drain to claim.
pub(super) fn close(record: &mut Record, view: &mut View) {
    if !has_end(record) || std::mem::replace(&mut record.is_closed, true) {
        return;
    }
    let journal = &mut view.journal;
    let later = journal
        .claimed
        .extract_if(.., |departure| is_later(departure, record));
    journal.departures.extend(later);
    give_up_later_pods(record, view);
}

/// Corrects a record's row for a pod whose departure belongs to another record.
pub(super) fn correct(record: &mut Record, departure: &Departure, view: &View) {
    if record.drain.node != departure.pod.node {
        return;
    }
    let is_later = is_later(departure, record);
    match record.rows.get_mut(&departure.uid()) {
        Some(row) if row.is_evicted() && is_later => give_up_later_pods(record, view),
        // The drain began while the pod's leaving was yet to be seen.
        Some(row)
            if row.report.outcome == Outcome::Present
                && departure.span.by <= record.began.after =>
        {
            row.withdraw()
        }
        _ => {}
    }
}

/// Takes out the arrivals and evictions that the journal shows to be from after the drain's end.
pub(super) fn give_up_later_pods(record: &mut Record, view: &View) {
    if !has_end(record) {
        return;
    }
    let (node, journal) = (&record.drain.node, &view.journal);
    let left_later: HashMap<_, _> = (journal.departures.iter().chain(&journal.claimed))
        .filter(|departure| departure.pod.node == *node)
        .map(|departure| (departure.uid(), is_later(departure, record)))
        .collect();
    let is_in_reach = record.until >= journal.horizon;
    let at_end = is_in_reach.then(|| journal.rewind(&view.cluster, record.until));
    record.rows.retain(|uid, row| {
        match left_later.get(uid) {
            Some(true) => row.unevict(),
            None if row.report.outcome == Outcome::Present && row.pod(&view.cluster).is_some() => {}
            _ => return true,
        }
        let is_there = |cluster: &Cluster| row.pod(cluster).is_some_and(|pod| pod.node == *node);
        // A rescue Secret that no row names would never be deleted.
        at_end.as_ref().is_none_or(is_there) || row.report.rescue_secret.is_some()
    });
}

/// The pods of a deleted Node leave after it, and a record can be adopted before its cordon is seen.
fn has_end(record: &Record) -> bool {
    !record.is_open() && !record.drain.node_deleted && record.began.by < record.until
}

fn is_later(departure: &Departure, record: &Record) -> bool {
    departure.pod.node == record.drain.node && departure.span.after >= record.until
}
