//! Remembers why a pod found no node, so that hundreds of replicas that wait with it are not each
//! tried in turn. Valid only until a pod is bound or deleted.

use foldhash::HashMap;

use super::new_pod::NewPod;

/// What was learnt of a pod that fitted no node, not even by preemption.
#[derive(Clone, Copy)]
pub(in crate::forecast) struct FailedAttempt {
    pub(in crate::forecast) needs_room: bool,
    pub(in crate::forecast) not_requeued: bool,
    /// Whether another order of events might have let it in.
    pub(in crate::forecast) is_contended: bool,
    /// Whether a pod that its affinity asks for would make the scheduler retry it.
    pub(in crate::forecast) is_woken: bool,
}

/// By address: replicas share one `NewPod`, which outlives the run.
pub(super) type FailedAttempts<'a> = HashMap<*const NewPod<'a>, FailedAttempt>;
