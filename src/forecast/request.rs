//! The question that a forecast answers.

use super::drainer::DrainerChoice;

/// What happens to some nodes, all at once.
#[derive(Debug)]
pub(crate) struct Request<'r, 'a, Name> {
    /// Names of no node are passed over.
    pub(crate) nodes: &'r [Name],
    pub(crate) disruption: Disruption<'a>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Disruption<'a> {
    Drain(DrainerChoice<'a>),
    /// The nodes stop without warning, and stay down.
    Failure,
}

impl<'r, 'a, Name> Request<'r, 'a, Name> {
    pub(crate) fn new(nodes: &'r [Name], disruption: Disruption<'a>) -> Self {
        Self { nodes, disruption }
    }
}

impl Default for Disruption<'_> {
    fn default() -> Self {
        Self::Drain(DrainerChoice::default())
    }
}
