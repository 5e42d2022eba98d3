//! Forecasts many drains, one after another, in bounded memory.

use crate::cluster::Text;
use crate::controller::containment;
use crate::forecast::{Disruption, Forecaster, NodeForecast, Request};

/// The forecasts of each set of nodes that are drained together, in order.
pub(super) fn of_each<'a, 'n>(
    mut forecaster: Forecaster<'a>,
    drains: impl ExactSizeIterator<Item = &'n [Text]>,
    disruption: Disruption<'a>,
) -> impl Iterator<Item = Vec<NodeForecast>> {
    let renewal = drains.len().div_ceil(12).max(50);
    let mut has_failed = false;
    drains.enumerate().map(move |(done, nodes)| {
        // What a forecaster remembers grows with each drain, and would set the operator's peak.
        if has_failed || done > 0 && done % renewal == 0 {
            forecaster.forget();
        }
        let forecast = || forecaster.forecast(&Request::new(nodes, disruption));
        let forecasts = containment::forecasts_or_gap(nodes, forecast);
        let mut gaps = forecasts.iter().flat_map(|forecast| &forecast.gaps);
        has_failed = gaps.any(containment::is_failure);
        forecasts
    })
}
