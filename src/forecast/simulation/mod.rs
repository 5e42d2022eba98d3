//! Plays a drain out, event by event, in many of the ways that it could go.
//!
//! Each pod that leaves frees a replica slot, which its controller may fill. The pod's fate is what
//! has become of that slot when nothing more happens.
//!
//! Calls run one way: `sampling`, `comparison`, `risks`, `play`, `results`, `effects`, `made_pods`, `explain`,
//! `harm`, `victims`, `explain_webhooks`, `evictions`, `drainer`, `failure`, `event_loop`, `creations`,
//! `ordinals`, `placement`, `new_nodes`, `arrivals`, `deletions`, `webhooks`, `endpoints`, `state`, `held`.

mod arrivals;
mod comparison;
mod creations;
mod deletions;
mod drainer;
mod effects;
mod effort;
mod endpoints;
mod event_loop;
mod evictions;
mod explain;
mod explain_webhooks;
mod failure;
mod harm;
mod held;
mod made_pods;
mod new_nodes;
mod ordinals;
mod placement;
mod play;
mod results;
mod risks;
mod sampling;
mod served_volumes;
mod slot;
mod state;
mod variation;
mod victims;
mod webhooks;

pub(crate) use effects::{Departure, Effects};
pub(super) use effort::Effort;
pub(super) use explain::Detail;
pub(super) use results::RunResult;
pub(super) use sampling::{first_run, forecast, play_on};
pub(crate) use variation::{Probing, StepVariation};
