//! A hash that stands in for a status, so that stored reports need not be held whole.

use std::hash::{BuildHasher, Hasher};

use crate::api::{Drain, DrainReportStatus};

/// Equal for statuses that say the same. The generation and the conditions' transition times are
/// left out, since they are filled in as a status is written.
pub(crate) fn digest(status: &DrainReportStatus) -> u64 {
    let DrainReportStatus {
        observed_generation: _,
        lease,
        phase,
        verdict,
        message,
        drainer,
        drain,
        stuck,
        summary,
        required_flags,
        findings,
        gaps,
        conditions,
        omitted_pods,
        pods,
    } = status;
    // An older CRD prunes the Node's labels, which must not make the record differ for ever.
    let drain = drain.as_ref().map(Drain::without_node_labels);
    let conditions = conditions.iter();
    let conditions =
        Vec::from_iter(conditions.map(|c| (&c.type_, &c.status, &c.reason, &c.message)));
    let mut hasher = foldhash::quality::FixedState::default().build_hasher();
    hasher.write(&json(&(phase, verdict, message, drainer, drain, stuck)));
    hasher.write(&json(&(summary, required_flags, findings, gaps)));
    hasher.write(&json(&(conditions, omitted_pods, lease)));
    for pod in pods {
        hasher.write(&json(pod));
    }
    hasher.finish()
}

/// The same for any other object.
pub(crate) fn digest_of(object: &impl serde::Serialize) -> u64 {
    foldhash::quality::FixedState::default().hash_one(json(object))
}

fn json(part: &impl serde::Serialize) -> Vec<u8> {
    serde_json::to_vec(part).expect("it is plain data")
}
