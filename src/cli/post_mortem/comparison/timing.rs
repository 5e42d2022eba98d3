//! The time that the roll took, against the range of the steps that are over.

use std::collections::BTreeSet;
use std::fmt;

use serde::Serialize;

use super::{Difference, Sides, What};
use crate::rolling::Seconds;
use crate::wording::{counted, duration};

#[derive(Serialize)]
pub(crate) struct Timing {
    seconds: i64,
    foreseen: Seconds,
    /// How many of the rehearsal's steps both times are of.
    steps: usize,
    #[serde(skip)]
    is_whole: bool,
}

impl Timing {
    pub(super) fn of(sides: &Sides) -> Option<Self> {
        let (rehearsal, drains) = (sides.rehearsal, &sides.story.drains);
        let ended = drains
            .iter()
            .filter(|it| it.is_last && !it.record.is_open());
        let ended = BTreeSet::from_iter(ended.map(|it| it.record.node()));
        let is_over = |node: &String| ended.contains(&**node) && sides.drained.contains(&**node);
        let steps = Vec::from_iter(rehearsal.steps().filter(|it| it.nodes.iter().all(is_over)));
        let is_whole = steps.len() == rehearsal.steps().count();
        let ranges = match rehearsal.whole_time().filter(|_| is_whole) {
            Some(whole) => vec![whole],
            None => steps
                .iter()
                .map(|step| step.seconds)
                .collect::<Option<_>>()?,
        };
        let mut foreseen = Seconds::default();
        for range in ranges {
            foreseen.least += i64::from(range.least);
            foreseen.most += i64::from(range.most);
        }

        let nodes = BTreeSet::from_iter(steps.iter().flat_map(|it| &it.nodes).map(String::as_str));
        let periods = drains.iter().filter(|it| nodes.contains(it.record.node()));
        let periods = periods.map(|drain| drain.period);
        let start = periods.clone().map(|period| period.since).min()?;
        let end = periods.map(|period| period.end()).max()?;
        Some(Self {
            seconds: end.duration_since(start).as_secs(),
            foreseen,
            steps: steps.len(),
            is_whole,
        })
    }

    /// A range is told in whole minutes, so less than one beyond it would read as within it.
    pub(crate) fn is_late(&self) -> bool {
        self.seconds >= self.foreseen.most + 60
    }

    /// That a roll was quick is told, but is nothing that went wrong with it.
    pub(super) fn difference(&self) -> Option<Difference> {
        let no_nodes: [&str; 0] = [];
        self.is_late()
            .then(|| Difference::new(What::Time, no_nodes, self.to_string()))
    }
}

/// `It took 40 min, within the 13 min to 1 h foreseen.`
impl fmt::Display for Timing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let subject = if self.is_whole {
            "It".to_owned()
        } else {
            format!("The {} done", counted(self.steps, "step"))
        };
        let against = if self.is_late() {
            "longer than"
        } else if self.seconds < self.foreseen.least {
            "less than"
        } else if self.seconds > self.foreseen.most {
            "about"
        } else {
            "within"
        };
        let (took, foreseen) = (duration(self.seconds), self.foreseen);
        write!(
            f,
            "{subject} took {took}, {against} the {foreseen} foreseen."
        )
    }
}
