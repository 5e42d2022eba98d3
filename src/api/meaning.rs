//! The columns of the table of reasons.

use serde::{Deserialize, Serialize};
use strum::Display;

use super::Reason;

/// What one reason means.
#[derive(Clone, Copy)]
pub(crate) struct Meaning {
    pub(crate) topic: Topic,
    pub(crate) weight: Weight,
    /// One short sentence.
    pub(crate) summary: &'static str,
    /// What to do about it, in general.
    pub(crate) advice: &'static str,
}

/// What a problem does to whoever suffers it, worst first.
#[derive(
    Clone, Copy, Debug, Display, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub(crate) enum Effect {
    /// A pod, its work or its data is gone for good.
    Lost,
    /// Nothing goes on until somebody acts.
    Stops,
    /// No replacement runs.
    Stranded,
    /// No replica is Ready for a while.
    Down,
    /// Any other harm, such as work that starts over.
    Disrupted,
}

/// How a finding bears on the answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Weight {
    /// It explains the pod's eviction or fate, which usually has this effect.
    Causes(Effect),
    /// It is a problem by itself.
    Harms(Effect),
    /// It is a possible problem by itself.
    Risks(Effect),
    /// It is no problem, but the reader should know of it.
    Notable,
    /// It is shown only with everything else.
    Detail,
}

/// What a finding is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Topic {
    /// The drainer itself will not go on.
    Refusal,
    /// A PodDisruptionBudget refuses the eviction.
    Budget,
    /// Something else refuses the eviction, or keeps the pod Terminating.
    Blocker,
    /// The pod waits, or the drainer tires of waiting.
    Wait,
    /// The pod belongs to its node.
    Stays,
    /// Whether anything wants a replacement.
    Owner,
    /// Why a replacement that is wanted is not made.
    Creation,
    /// Where the replacement can run.
    Placement,
    /// A part of the control plane that depends on the pod or the node.
    Dependent,
    /// A Service that goes down, and whose clients are other teams.
    SharedService,
    /// Any other Service that goes down.
    Service,
    /// Any other cost.
    Cost,
    /// What a Likely answer depends on.
    Doubt,
    /// A node, and none of its pods.
    Node,
    /// What only `check` finds.
    Manifest,
}

impl Reason {
    pub(crate) fn topic(self) -> Topic {
        self.meaning().topic
    }

    pub(crate) fn weight(self) -> Weight {
        self.meaning().weight
    }

    pub(crate) fn effect(self) -> Option<Effect> {
        match self.weight() {
            Weight::Causes(effect) | Weight::Harms(effect) | Weight::Risks(effect) => Some(effect),
            Weight::Notable | Weight::Detail => None,
        }
    }

    pub(crate) fn is_about_eviction(self) -> bool {
        self.blocks() || self.topic() == Topic::Wait
    }

    /// Whether it is why an eviction is `Blocked` or `Hangs`, and not what the drainer does about that.
    pub(crate) fn blocks(self) -> bool {
        matches!(
            self.topic(),
            Topic::Refusal | Topic::Budget | Topic::Blocker
        )
    }

    /// Whether the node or its pool keeps the drainer away, and none of its pods.
    pub(crate) fn keeps_node(self) -> bool {
        self.topic() == Topic::Refusal && matches!(self.weight(), Weight::Harms(_))
    }

    /// Whether the eviction is refused until a replacement runs, and none will.
    pub(crate) fn waits_for_replacement(self) -> bool {
        matches!(
            self,
            Self::BudgetDeadlock | Self::NoRoom | Self::NoSuccessor | Self::BudgetOpenedByOperator
        )
    }

    /// Whether it can be why a pod is lost, stranded or returns, or why its fate is unknown.
    pub(crate) fn is_about_fate(self) -> bool {
        self.strands() || self.topic() == Topic::Owner
    }

    /// Whether it says why a replacement is not made, or finds no node.
    pub(crate) fn strands(self) -> bool {
        matches!(self.topic(), Topic::Creation | Topic::Placement)
    }

    /// Whether it says why a replacement that has a node does not start there.
    pub(crate) fn stops_start(self) -> bool {
        self.topic() == Topic::Cost && self.weight() == Weight::Harms(Effect::Stranded)
    }

    /// Whether it names a Service that loses its last endpoint.
    pub(crate) fn is_endpoint_loss(self) -> bool {
        matches!(self.topic(), Topic::SharedService | Topic::Service)
    }

    /// Whether other teams suffer by it, so that the pod's own team cannot call it disposable.
    pub(crate) fn harms_other_teams(self) -> bool {
        self.topic() == Topic::SharedService || self == Self::FailOpenWebhookDown
    }

    /// Whether it says that a workload has no Ready replica, or what goes down with it.
    pub(crate) fn is_outage(self) -> bool {
        self == Self::NoReadyReplica || self.is_endpoint_loss()
    }

    /// Whether it tells what really happened, so that no later forecast replaces it.
    pub(crate) fn is_observed(self) -> bool {
        matches!(
            self,
            Self::KilledWithNode | Self::ForcedOut | Self::Preempted | Self::ReplacementStranded
        )
    }
}
