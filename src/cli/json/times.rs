//! The fields on time that `rehearse` and `plan` have in common.

use serde::Serialize;

use crate::cli::teams::Teams;
use crate::cli::turns::{self, TeamTurn};
use crate::rolling::times::{Basis, Times};

#[derive(Serialize)]
pub(crate) struct WithTimes<'a, T> {
    #[serde(flatten)]
    own: T,
    timing: &'a Basis,
    #[serde(skip_serializing_if = "Option::is_none")]
    turns: Option<Vec<TeamTurn<'a>>>,
}

impl<'a, T> WithTimes<'a, T> {
    pub(crate) fn new(own: T, times: &'a Times, teams: &'a Teams) -> Self {
        let by_team = |all: &'a Vec<_>| turns::by_team(all.iter(), teams).into_values().collect();
        Self {
            own,
            timing: &times.basis,
            turns: times.turns.as_ref().map(by_team),
        }
    }
}
