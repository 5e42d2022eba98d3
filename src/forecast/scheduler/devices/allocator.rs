//! Matches a pod's requests with one node's devices. Like the scheduler's structured allocator it
//! takes the first devices that suit, and goes back when a later request or a constraint fails.

use super::{
    demand::Demand,
    inventory::{Offered, Suitability},
    selectors::Selectors,
};
use crate::cluster::{Attribute, DeviceConstraint, DeviceRequest, ExactRequest, Text};

/// The most devices that one claim's allocation can list.
pub(super) const MOST_DEVICES: usize = 32;
/// How many devices a search may try. Real claims take a few dozen.
const MOST_STEPS: usize = 20_000;
/// A search recurses once for each device that it picks.
const MOST_PICKS: usize = 8 * MOST_DEVICES;

pub(super) struct Assignment {
    pub(super) picks: Vec<Pick>,
    /// The claim whose allocation is not sure, and a clause that says why.
    pub(super) doubt: Option<(usize, String)>,
}

/// Claims and devices are numbered as they were given.
pub(super) struct Pick {
    pub(super) claim: usize,
    pub(super) device: usize,
    pub(super) has_admin_access: bool,
}

/// One way to meet a request.
struct Alternative<'d> {
    claim: usize,
    request: &'d ExactRequest,
    constraints: Vec<&'d DeviceConstraint>,
    count: usize,
    /// The devices that it may have, in order, each with the doubt about that.
    eligible: Vec<(usize, Option<String>)>,
}

struct Search<'s> {
    devices: &'s [Offered<'s>],
    requests: &'s [Vec<Alternative<'s>>],
    accepts_doubt: bool,
    /// Each with its place among the alternative's eligible devices.
    picked: Vec<(&'s Alternative<'s>, usize)>,
    steps_left: usize,
}

/// An assignment that is sure is preferred to one with a doubt. `None` if there is surely none.
pub(super) fn allocate(
    demands: &[&Demand],
    devices: &[Offered],
    selectors: &Selectors,
) -> Option<Assignment> {
    let mut requests = Vec::new();
    for (claim, demand) in demands.iter().enumerate() {
        if demand.missing_class().is_some() {
            return None;
        }
        // A request of a type that is not known has left a doubt already.
        let known = demand.spec.requests.iter();
        for parent in known.filter(|it| it.alternatives().next().is_some()) {
            let alternatives = Vec::from_iter(parent.alternatives().filter_map(|request| {
                Alternative::new((claim, demand), (parent, request), devices, selectors)
            }));
            if alternatives.is_empty() {
                return None;
            }
            requests.push(alternatives);
        }
    }
    let mut eligible = requests.iter().flatten().flat_map(|it| &it.eligible);
    let is_shareable = |device: usize| devices[device].device.allow_multiple_allocations;
    let has_doubts = eligible.any(|(device, doubt)| doubt.is_some() || is_shareable(*device));
    let search = |accepts_doubt| {
        let search = Search {
            devices,
            requests: &requests,
            accepts_doubt,
            picked: Vec::new(),
            steps_left: MOST_STEPS,
        };
        search.run()
    };
    search(false).or_else(|| has_doubts.then(|| search(true))?)
}

impl<'d> Alternative<'d> {
    /// `None` if the node has too few devices for it, even by itself.
    fn new(
        (claim, demand): (usize, &'d Demand),
        (parent, request): (&DeviceRequest, &'d ExactRequest),
        devices: &[Offered],
        selectors: &Selectors,
    ) -> Option<Self> {
        let is_named = |name: &Text| match name.split_once('/') {
            Some(path) => path == (&*parent.name, &*request.name),
            None => *name == parent.name,
        };
        let constraints = Vec::from_iter(demand.spec.constraints.iter().filter(|it| {
            !attribute_of(it).is_empty()
                && (it.requests.is_empty() || it.requests.iter().any(is_named))
        }));
        let count = request.exact_count();
        let mut eligible = Vec::new();
        for (number, device) in devices.iter().enumerate() {
            if count.is_some() && device.is_closed_to(request) {
                continue;
            }
            let mut values = constraints
                .iter()
                .filter_map(|it| device.attribute(attribute_of(it)));
            match device.suitability(demand, request, selectors) {
                Suitability::Unavailable if count.is_none() => return None,
                Suitability::Unselected | Suitability::Unavailable => {}
                Suitability::Doubtful(why) => eligible.push((number, Some(why))),
                Suitability::Suits => {
                    let doubt = values
                        .any(|value| **value == Attribute::default())
                        .then(|| {
                            "a constraint compares attributes of a type that is not known"
                                .to_owned()
                        });
                    eligible.push((number, doubt));
                }
            }
        }
        let count = count.unwrap_or(eligible.len());
        (1..=eligible.len()).contains(&count).then_some(Self {
            claim,
            request,
            constraints,
            count,
            eligible,
        })
    }

    /// Whether it may have the device, and if so whether that is in doubt.
    fn stance_on(&self, device: usize) -> Option<bool> {
        let place = self
            .eligible
            .binary_search_by_key(&device, |it| it.0)
            .ok()?;
        Some(self.eligible[place].1.is_some())
    }
}

fn attribute_of(constraint: &DeviceConstraint) -> &Text {
    if constraint.match_attribute.is_empty() {
        &constraint.distinct_attribute
    } else {
        &constraint.match_attribute
    }
}

impl<'s> Search<'s> {
    fn run(mut self) -> Option<Assignment> {
        if !self.meet(0) {
            return (self.steps_left == 0).then(|| Assignment {
                picks: Vec::new(),
                doubt: Some((
                    0,
                    "there are too many ways to combine the devices".to_owned(),
                )),
            });
        }
        let picks = self.picked.iter().map(|&(alternative, place)| Pick {
            claim: alternative.claim,
            device: alternative.eligible[place].0,
            has_admin_access: alternative.request.admin_access,
        });
        let mut picked = self.picked.iter();
        let doubt = picked.find_map(|&(it, place)| Some((it.claim, it.eligible[place].1.clone()?)));
        let shares = || {
            (
                0,
                "its requests share a device, whose capacity is not modelled".to_owned(),
            )
        };
        Some(Assignment {
            picks: picks.collect(),
            doubt: doubt.or_else(|| self.accepts_doubt.then(shares)),
        })
    }

    /// Meets this request and those after it.
    fn meet(&mut self, request: usize) -> bool {
        let Some(alternatives) = self.requests.get(request) else {
            return true;
        };
        alternatives.iter().any(|alternative| {
            let of_claim = self
                .picked
                .iter()
                .filter(|it| it.0.claim == alternative.claim);
            of_claim.count() + alternative.count <= MOST_DEVICES
                && self.pick(request, alternative, 0, alternative.count)
        })
    }

    /// Picks `wanted` more devices from the place `first` on, and goes on to the next request.
    fn pick(
        &mut self,
        request: usize,
        alternative: &'s Alternative<'s>,
        first: usize,
        wanted: usize,
    ) -> bool {
        if wanted == 0 {
            return self.meet(request + 1);
        }
        let mut failed = Vec::new();
        for place in first..=alternative.eligible.len() - wanted {
            if self.steps_left == 0 || self.picked.len() >= MOST_PICKS {
                self.steps_left = 0;
                return false;
            }
            let device = alternative.eligible[place].0;
            if !self.may_pick(alternative, place)
                || failed.iter().any(|&other| self.are_alike(other, device))
            {
                continue;
            }
            self.steps_left -= 1;
            self.picked.push((alternative, place));
            if self.pick(request, alternative, place + 1, wanted - 1) {
                return true;
            }
            self.picked.pop();
            failed.push(device);
        }
        false
    }

    fn may_pick(&self, alternative: &Alternative, place: usize) -> bool {
        let (number, doubt) = &alternative.eligible[place];
        let device = &self.devices[*number];
        let picked = || {
            self.picked
                .iter()
                .map(|&(it, place)| (it, it.eligible[place].0))
        };
        let is_in_use = picked().any(|(other, own)| {
            own == *number
                && (!alternative.request.admin_access || other.claim == alternative.claim)
        });
        let keeps = |constraint: &&DeviceConstraint| {
            let (name, must_match) = (
                attribute_of(constraint),
                !constraint.match_attribute.is_empty(),
            );
            let is_bound = |other: &Alternative| {
                other.claim == alternative.claim && other.constraints.contains(constraint)
            };
            let mut others = picked().filter(|(other, _)| is_bound(other));
            let value = device.attribute(name);
            value.is_some()
                && others
                    .all(|(_, other)| (self.devices[other].attribute(name) == value) == must_match)
        };
        (self.accepts_doubt || doubt.is_none())
            && (!is_in_use || (self.accepts_doubt && device.device.allow_multiple_allocations))
            && alternative.constraints.iter().all(keeps)
    }

    /// Whether no request and no constraint tells the two apart, so that one fails as the other did.
    fn are_alike(&self, a: usize, b: usize) -> bool {
        let is_picked = |device| {
            self.picked
                .iter()
                .any(|&(it, place)| it.eligible[place].0 == device)
        };
        let is_shareable = |device: usize| self.devices[device].device.allow_multiple_allocations;
        is_picked(a) == is_picked(b)
            && is_shareable(a) == is_shareable(b)
            && self.requests.iter().flatten().all(|alternative| {
                let mut names = alternative.constraints.iter().map(|it| attribute_of(it));
                alternative.stance_on(a) == alternative.stance_on(b)
                    && names.all(|name| {
                        self.devices[a].attribute(name) == self.devices[b].attribute(name)
                    })
            })
    }
}
