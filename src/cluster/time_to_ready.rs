//! How long a pod took to turn Ready. The times in its status are reduced to two durations, which
//! no heartbeat changes and which many pods have in common.

use super::{PodFields, Time};

/// A longer time is no start, and is cut so that such pods still share their state.
const LONGEST_SECONDS: i64 = 86_400;
/// A readiness gate that opened later than this after the containers has been shut in between.
const LONGEST_GATE_SECONDS: i64 = 300;

fields! {
    /// In seconds.
    #[derive(Copy)]
    struct TimeToReady {
        /// With the image pull and the init containers. Absent once a container has restarted.
        since_scheduled: Option<u32>,
        /// From the start of its last container.
        since_started: Option<u32>,
    }
}

/// What a time in a pod's status stands for.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Milestone {
    Scheduled,
    /// Its kubelet took it on. It stands in where nothing says when the pod was scheduled.
    Accepted,
    ContainerStarted,
    ContainersReady,
    GateOpened,
}

impl PodFields {
    /// A snapshot has no times, and holds what was noted when it was taken.
    pub(crate) fn note_time_to_ready(&mut self, milestones: &[(Milestone, Time)]) {
        let last = |wanted: Milestone| {
            let found = milestones.iter().filter(|(each, _)| *each == wanted);
            found.map(|&(_, time)| time).max()
        };
        let Some(containers_ready) = last(Milestone::ContainersReady) else {
            return;
        };
        let ready = last(Milestone::GateOpened)
            .filter(|gate| gate.seconds_since(containers_ready) <= LONGEST_GATE_SECONDS)
            .map_or(containers_ready, |gate| gate.max(containers_ready));
        // A pod that was created with its node's name had no scheduler to wait for.
        let scheduled = last(Milestone::Scheduled)
            .or(last(Milestone::Accepted).filter(|&accepted| accepted < containers_ready))
            .or(self.metadata.creation_timestamp);
        let since_scheduled = scheduled
            .map(|scheduled| ready.seconds_since(scheduled))
            .filter(|seconds| {
                (0..LONGEST_SECONDS).contains(seconds) && self.status.restarts() == 0
            });
        let since_started = last(Milestone::ContainerStarted)
            .map(|started| (containers_ready.seconds_since(started)).clamp(0, LONGEST_SECONDS));
        self.time_to_ready = TimeToReady {
            since_scheduled: since_scheduled.map(|seconds| seconds as u32),
            since_started: since_started.map(|seconds| seconds as u32),
        };
    }

    /// With what a snapshot of an earlier release holds.
    pub(crate) fn known_time_to_ready(&self) -> TimeToReady {
        TimeToReady {
            since_started: (self.time_to_ready.since_started).or(self.status.seconds_to_ready),
            ..self.time_to_ready
        }
    }
}
