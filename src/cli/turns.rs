//! The turns of a roll's workloads, gathered by team.

use std::collections::BTreeMap;

use serde::Serialize;

use super::teams::Teams;
use crate::rolling::times::{Outage, StepTime, Turn};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct TeamTurn<'a> {
    /// Without `--group-by`, the namespace.
    pub(crate) team: Option<&'a str>,
    pub(crate) first_step: StepTime,
    pub(crate) last_step: StepTime,
    /// In order of time.
    pub(crate) outages: Vec<&'a Outage>,
}

/// By the title of each team's section, or else by namespace.
pub(crate) fn by_team<'a>(
    turns: impl Iterator<Item = &'a Turn>,
    teams: &'a Teams,
) -> BTreeMap<String, TeamTurn<'a>> {
    let mut all = BTreeMap::new();
    for turn in turns {
        let workload = &turn.workload;
        let (title, team) = if teams.is_grouped() {
            (teams.title(workload), teams.team_of(workload))
        } else {
            (workload.namespace.to_string(), Some(&*workload.namespace))
        };
        let own = all.entry(title).or_insert(TeamTurn {
            team,
            first_step: turn.first_step,
            last_step: turn.last_step,
            outages: Vec::new(),
        });
        if turn.first_step.number < own.first_step.number {
            own.first_step = turn.first_step;
        }
        if turn.last_step.number > own.last_step.number {
            own.last_step = turn.last_step;
        }
        own.outages.extend(&turn.outages);
    }
    for own in all.values_mut() {
        own.outages.sort_by_key(|outage| outage.step);
    }
    all
}
