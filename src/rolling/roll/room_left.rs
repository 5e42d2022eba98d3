//! Finds the step that leaves the least room.

use super::Roller;
use crate::forecast::{Effects, owners};
use crate::rolling::report::RoomLeft;

impl Roller<'_> {
    /// Call it once the evicted pods have been placed, and before their nodes are back.
    pub(super) fn note_room_left(&mut self, effects: &Effects) {
        if !self.is_examined {
            return;
        }
        let moved = effects.departures.iter().filter(|it| !it.is_lost);
        let pods = moved.map(|it| &it.pod).filter(|pod| !pod.belongs_to_node());
        let Some(least) = self.cluster.least_room_for(pods) else {
            return;
        };
        self.roll.is_tight |= least.is_tight;
        let free_share = least.room.free_share();
        if (self.roll.room_left.as_ref()).is_some_and(|known| known.free_share <= free_share) {
            return;
        }
        let [cpu_millis, memory_bytes, pod_slots] =
            (least.room.free).map(|units| i64::try_from(units).unwrap_or(i64::MAX));
        self.roll.room_left = Some(RoomLeft {
            step: self.roll.steps.len() + 1,
            cpu_millis,
            memory_bytes,
            pod_slots,
            open_nodes: least.room.nodes as usize,
            workload: (least.pod).map(|pod| owners::workload_of(self.cluster.snapshot(), &pod)),
            free_share,
        });
    }
}
