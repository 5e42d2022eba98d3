//! Gives a new cordon its first report without waiting for a forecast of many other drains.
//!
//! That report shows what the node's own pods lose or are blocked by. It is never `Safe`, and it
//! opens no gate, since the other drains compete for the same room and budgets. The next pass
//! forecasts all of them together, and replaces it.

use foldhash::HashSet;

use super::Tracker;
use crate::controller::cache::ClusterCache;
use crate::controller::clock::Now;
use crate::controller::drain::lifecycle::Stage;
use crate::controller::drain::record::RecordId;
use crate::controller::drain::reforecast::forecast_nodes;
use crate::controller::drain::trigger;
use crate::forecast::Rules;

/// With fewer pods on the draining nodes, a whole pass is too short to be worth a further write.
const MANY_PODS: usize = 1000;

impl Tracker {
    /// Gives the record that it has forecast alone, if there is one new cordon among large drains.
    pub(crate) fn take_first_look(
        &mut self,
        cache: &ClusterCache,
        rules: &Rules,
        now: Now,
    ) -> Option<RecordId> {
        let draining_pods: usize = self.open().map(|record| record.rows.len()).sum();
        let mut waiting = (self.records.iter_mut())
            .filter(|record| matches!(record.stage, Stage::Noticed | Stage::ForecastAlone));
        let (Some(record), None) = (waiting.next(), waiting.next()) else {
            return None;
        };
        let node = record.drain.node.clone();
        // Only a whole pass can tell how a pod that has left already fared.
        let has_lost_pods = (cache.departures.unclaimed.iter()).any(|it| it.pod.node == node);
        if record.stage != Stage::Noticed || draining_pods < MANY_PODS || has_lost_pods {
            return None;
        }
        let forecast = forecast_nodes(&cache.cluster, &[node], rules, now.wall).pop()?;
        record.stage = Stage::ForecastAlone;
        trigger::follow_claim(record, cache, now.wall);
        record.refresh(forecast, cache, &HashSet::default(), now.instant);
        record.summarize(&cache.cluster, now);
        Some(record.id)
    }
}
