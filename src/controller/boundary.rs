//! Keeps each record to its own drain, when the watch of nodes or of pods runs ahead of the other.

use foldhash::HashMap;

use super::journal::Departure;
use super::record::Record;
use super::view::View;
use crate::api::Outcome;

/// Takes out what happened after a drain's end and was seen before it. The departures among that
/// go back to the journal, for the next drain to claim.
pub(super) fn close(record: &mut Record, view: &mut View) {
    // The pods of a deleted Node do leave after it.
    if record.is_open()
        || record.drain.node_deleted
        || std::mem::replace(&mut record.is_closed, true)
    {
        return;
    }
    let (node, until, journal) = (&record.drain.node, record.until, &mut view.journal);
    let is_later = |departure: &Departure| departure.span.after >= until;
    let later = journal
        .claimed
        .extract_if(.., |each| each.pod.node == *node && is_later(each));
    journal.departures.extend(later);

    let unclaimed = journal.departures.iter();
    let unclaimed = unclaimed.filter(|each| each.pod.node == *node);
    let left_later: HashMap<_, _> = unclaimed.map(|each| (each.uid(), is_later(each))).collect();
    let at_end = journal.rewind(&view.cluster, until);
    record.rows.retain(|uid, row| {
        match left_later.get(uid) {
            Some(true) => row.unevict(),
            None if row.report.outcome == Outcome::Present => {}
            _ => return true,
        }
        // A rescue Secret that no row names would never be deleted.
        row.pod(&at_end).is_some_and(|pod| pod.node == *node) || row.report.rescue_secret.is_some()
    });
}

/// A drain has a row for a pod that had left before it, if it began while that was yet to be seen.
pub(super) fn withdraw_if_earlier(record: &mut Record, departure: &Departure) {
    if departure.span.by <= record.began.after
        && record.drain.node == departure.pod.node
        && let Some(row) = record.rows.get_mut(&departure.uid())
        && row.report.outcome == Outcome::Present
    {
        row.withdraw();
    }
}
