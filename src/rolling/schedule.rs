//! Which nodes go together, in which order, and when their new nodes are added.

use std::collections::BTreeMap;
use std::iter::repeat;

use crate::api::Trigger;
use crate::cluster::{Node, Text};
use crate::forecast::{
    Context, Drainer, DrainerChoice, NodeCount, NodeOrder, OldNode, dice, expiries, nodes_at_once,
};

/// The upgrade that is asked about.
#[derive(Clone, Copy)]
pub(crate) struct Upgrade<'a> {
    /// Each once.
    pub(crate) nodes: &'a [&'a str],
    /// Whether they go in that order, and not in their drainer's.
    pub(crate) keeps_order: bool,
    pub(crate) drainer: DrainerChoice<'a>,
    /// In place of the drainer's.
    pub(crate) max_surge: Option<NodeCount>,
    /// In place of the drainer's.
    pub(crate) max_unavailable: Option<NodeCount>,
}

#[derive(Debug, thiserror::Error)]
#[error(
    "with a surge of 0 and no node unavailable, {drainer} could never take a node; raise \
     --max-surge or --max-unavailable"
)]
pub(crate) struct NoProgress {
    drainer: String,
}

#[derive(Clone)]
pub(super) struct Schedule<'a> {
    /// One after another.
    pub(super) pools: Vec<Pool<'a>>,
    /// Whether no node of a step goes down until all of them are drained.
    pub(super) is_in_lockstep: bool,
}

/// Nodes that one drainer takes at one pace.
#[derive(Clone)]
pub(super) struct Pool<'a> {
    pub(super) drainer: Drainer,
    pub(super) nodes: Vec<&'a Node>,
    pub(super) surge: usize,
    pub(super) unavailable: usize,
    keeps_order: bool,
    /// Set where it is played in another order than its own.
    reordering: Option<Reordering>,
    /// Whether the order of its nodes is that of their deadlines.
    is_wave: bool,
    /// Whether its new nodes come from templates as pods need them, so that it adds no twins.
    pub(super) adds_on_demand: bool,
}

#[derive(Clone, Copy)]
enum Reordering {
    Reversed,
    Shuffled(u64),
}

pub(super) struct Step<'s> {
    pub(super) drainer: &'s Drainer,
    pub(super) nodes: Vec<&'s Node>,
    /// The old nodes whose twins are added before the drain.
    pub(super) add_first: Vec<&'s Node>,
    pub(super) cordon_first: Vec<&'s Node>,
    pub(super) shun_first: Vec<&'s Node>,
    pub(super) adds_on_demand: bool,
    /// Another zone of the pool, if the drainer may put the twins there.
    pub(super) stray_zone: Option<&'s Text>,
}

/// Nodes with the same key go in one pool, and pools go in the order of their keys.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct PoolKey<'k> {
    is_worker: bool,
    drainer: &'k str,
    pool: Option<&'k Text>,
    wave: Option<usize>,
}

/// Numbers the nodes that Karpenter takes together, whatever their pools' budgets: those that
/// expire together, or all that are deleted.
fn waves(upgrade: &Upgrade, context: &Context) -> BTreeMap<Text, usize> {
    let names = upgrade.nodes.iter().copied();
    match context.rules.occasion.trigger {
        Some(Trigger::Delete) => names.map(|name| (name.into(), 0)).collect(),
        Some(Trigger::Expiry) => {
            let waves = expiries(context.snapshot, names).into_iter().zip(0..);
            let waves = waves.flat_map(|(wave, number)| wave.nodes.into_iter().zip(repeat(number)));
            waves.collect()
        }
        _ => BTreeMap::new(),
    }
}

impl<'a> Schedule<'a> {
    pub(super) fn of(upgrade: &Upgrade, context: &Context<'a>) -> Result<Self, NoProgress> {
        let (snapshot, drainers) = (context.snapshot, &context.rules.drainers);
        let waves = waves(upgrade, context);
        let nodes = (upgrade.nodes.iter()).filter_map(|name| snapshot.get::<Node>("", name));
        let mut nodes = Vec::from_iter(nodes.map(|node| {
            let drainer = drainers.for_node(upgrade.drainer, node);
            let wave = waves
                .get(&node.meta.name)
                .filter(|_| drainer.has_triggers());
            let key = PoolKey {
                is_worker: upgrade.keeps_order || !node.is_control_plane(),
                drainer: &drainer.name,
                pool: drainer.pool_of(node).filter(|_| wave.is_none()),
                wave: wave.copied(),
            };
            (key, drainer, node)
        }));
        match upgrade.keeps_order {
            true => nodes.sort_by_key(|(key, ..)| key.wave),
            false => nodes.sort_by_key(|&(key, ..)| key),
        }
        let mut sizes = BTreeMap::new();
        for (key, ..) in &nodes {
            *sizes.entry(key).or_insert(0) += 1;
        }
        let pools = nodes.chunk_by(|a, b| a.0 == b.0).map(|members| {
            let (key, drainer, first) = members[0];
            let at_once = nodes_at_once(context, drainer, first);
            let count = |nodes: usize| NodeCount::Nodes(u32::try_from(nodes).unwrap_or(u32::MAX));
            let (surge, unavailable) = match at_once {
                _ if key.wave.is_some() => (count(0), count(members.len())),
                Some(nodes) if drainer.max_surge.is_zero() => (count(0), count(nodes)),
                Some(nodes) => (count(nodes), count(0)),
                None => (drainer.max_surge, drainer.max_unavailable),
            };
            let surge = upgrade.max_surge.unwrap_or(surge);
            let unavailable = upgrade.max_unavailable.unwrap_or(unavailable);
            if surge.is_zero() && unavailable.is_zero() {
                let drainer = drainer.title.clone();
                return Err(NoProgress { drainer });
            }
            let surge = surge.rounded_up(sizes[&key]);
            let pace = match unavailable.rounded_down(sizes[&key]) {
                _ if !key.is_worker && surge > 0 => (1, 0),
                _ if !key.is_worker => (0, 1),
                0 if surge == 0 => (0, 1),
                unavailable => (surge, unavailable),
            };
            let nodes = members.iter().map(|&(.., node)| node).collect();
            Ok(Pool {
                keeps_order: upgrade.keeps_order,
                is_wave: key.wave.is_some(),
                ..Pool::new(context, drainer, nodes, pace)
            })
        });
        Ok(Self {
            pools: pools.collect::<Result<_, _>>()?,
            is_in_lockstep: false,
        })
    }

    /// One step for each batch.
    pub(super) fn of_batches<'d>(
        context: &Context,
        batches: impl Iterator<Item = (&'d Drainer, Vec<&'a Node>)>,
    ) -> Self {
        let pool = |(drainer, nodes): (&Drainer, Vec<_>)| {
            let pace = match drainer.max_surge.is_zero() {
                true => (0, nodes.len()),
                false => (nodes.len(), 0),
            };
            Pool::new(context, drainer, nodes, pace)
        };
        Self {
            pools: batches.map(pool).collect(),
            is_in_lockstep: true,
        }
    }

    /// The same nodes, one at a time and each with a new node first. `None` if they have one, or
    /// are a plan's batches.
    pub(super) fn with_surge(&self) -> Option<Self> {
        let surging = |pool: &Pool<'a>| Pool {
            drainer: with_surge(&pool.drainer),
            surge: 1,
            unavailable: 0,
            ..pool.clone()
        };
        let lacks_surge = |pool: &Pool| pool.unavailable > 0 && !pool.adds_on_demand;
        (!self.is_in_lockstep && self.pools.iter().any(lacks_surge)).then(|| Self {
            pools: self.pools.iter().map(surging).collect(),
            ..*self
        })
    }

    pub(super) fn can_be_reordered(&self) -> bool {
        self.pools.iter().all(|pool| !pool.is_wave)
    }

    /// The last node first. Control-plane nodes that lead still do.
    pub(super) fn reversed(&self) -> Self {
        let mut reversed = self.reordered(Reordering::Reversed);
        let leads = |pool: &&Pool| pool.nodes.iter().all(|node| node.is_control_plane());
        let leading = self.pools.iter().take_while(leads).count();
        reversed.pools[..leading].reverse();
        reversed.pools[leading..].reverse();
        reversed
    }

    /// In the order of `steps(Some(seed))`.
    pub(super) fn shuffled(&self, seed: u64) -> Self {
        self.reordered(Reordering::Shuffled(seed))
    }

    fn reordered(&self, reordering: Reordering) -> Self {
        let mut other = self.clone();
        for pool in &mut other.pools {
            pool.reordering = Some(reordering);
        }
        other
    }

    /// Whether the drainer is free to take the nodes as that reordering of this schedule does.
    pub(super) fn may_choose(&self, other: &Self) -> bool {
        self.pools.iter().zip(&other.pools).all(|(own, other)| {
            let is_same_pool = std::ptr::eq(own.nodes[0], other.nodes[0]);
            is_same_pool && !own.keeps_order && (own.has_free_order() || own.nodes.len() == 1)
        })
    }

    /// The nodes of each step.
    pub(super) fn order(&self) -> Vec<Vec<Text>> {
        let names = |step: Step| step.nodes.iter().map(|it| it.meta.name.clone()).collect();
        self.steps(None).into_iter().map(names).collect()
    }

    /// Whether the drainer may take the nodes in another order than `steps(None)` has.
    pub(super) fn has_free_order(&self) -> bool {
        self.pools.iter().any(Pool::has_free_order)
    }

    /// `shuffle` draws another of the orders that the drainer may choose.
    pub(super) fn steps(&self, shuffle: Option<u64>) -> Vec<Step<'_>> {
        let pools = self.pools.iter();
        pools.flat_map(|pool| pool.steps(shuffle)).collect()
    }
}

/// The drainer as it is where each node gets a new one first.
fn with_surge(drainer: &Drainer) -> Drainer {
    let mut drainer = drainer.clone();
    if drainer.old_node == OldNode::Returns {
        // It is not the drainer that deletes them.
        drainer.title = "the roll".to_owned();
    }
    drainer.old_node = OldNode::Deleted;
    drainer
}

impl<'a> Pool<'a> {
    fn new(
        context: &Context,
        drainer: &Drainer,
        nodes: Vec<&'a Node>,
        (surge, unavailable): (usize, usize),
    ) -> Self {
        Self {
            adds_on_demand: nodes_at_once(context, drainer, nodes[0]).is_some(),
            drainer: if surge > 0 {
                with_surge(drainer)
            } else {
                drainer.clone()
            },
            nodes,
            surge,
            unavailable,
            keeps_order: true,
            reordering: None,
            is_wave: false,
        }
    }

    /// How many nodes it drains at once.
    pub(super) fn width(&self) -> usize {
        (self.surge + self.unavailable).min(self.nodes.len())
    }

    fn has_free_order(&self) -> bool {
        let is_free = matches!(self.drainer.node_order, NodeOrder::Any | NodeOrder::Zone);
        is_free && !self.keeps_order && self.nodes.len() > 1
    }

    fn ordered(&self, shuffle: Option<u64>) -> Vec<&'a Node> {
        let mut nodes = self.nodes.clone();
        let shuffle = match self.reordering {
            Some(Reordering::Shuffled(seed)) => Some(seed),
            _ => shuffle,
        };
        let draw = |text: Option<&Text>| Some(dice::draw(shuffle?, text.map_or("", Text::as_str)));
        let by_chance = |node: &Node| draw(Some(&node.meta.name));
        let age = |node: &Node| node.meta.creation_timestamp;
        match self.drainer.node_order {
            _ if self.keeps_order => {}
            NodeOrder::Name => nodes.sort_by_key(|node| &node.meta.name),
            NodeOrder::Any => nodes.sort_by_key(|node| by_chance(node)),
            NodeOrder::Age => nodes.sort_by_key(|node| age(node)),
            NodeOrder::Zone => {
                nodes.sort_by_key(|node| (draw(node.zone()), node.zone(), by_chance(node)));
            }
            NodeOrder::ZoneThenAge => {
                nodes.sort_by_key(|node| (node.zone().is_none(), node.zone(), age(node)));
            }
        }
        if matches!(self.reordering, Some(Reordering::Reversed)) {
            nodes.reverse();
        }
        nodes
    }

    fn steps(&self, shuffle: Option<u64>) -> Vec<Step<'_>> {
        let (drainer, nodes) = (&self.drainer, self.ordered(shuffle));
        let by_zone = drainer.node_order == NodeOrder::Zone && !self.keeps_order;
        let groups = (nodes.chunk_by(|a, b| !by_zone || a.zone() == b.zone()))
            .flat_map(|zone| zone.chunks(self.width()));
        let ahead = if self.surge > 0 {
            drainer.new_nodes_per_zone as usize
        } else {
            0
        };
        let mut zones: BTreeMap<_, Zone> = BTreeMap::new();
        for &node in &nodes {
            zones.entry(node.zone()).or_default().nodes.push(node);
        }
        let mut steps = Vec::new();
        for group in groups {
            let mut add_first = Vec::new();
            for zone in zones.values_mut().filter(|_| ahead > 0) {
                add_first.extend(zone.add_twins(ahead));
            }
            for (place, node) in group.iter().enumerate() {
                let zone = zones
                    .get_mut(&node.zone())
                    .expect("each node is in its zone");
                if !self.adds_on_demand && (place < self.surge || drainer.provisions_nodes) {
                    add_first.extend(zone.add_twins(1));
                }
                zone.drained += 1;
            }
            let all_if = |does: bool| match does && steps.is_empty() {
                true => nodes.clone(),
                false => Vec::new(),
            };
            let mut other_zones = zones.keys().filter(|&&zone| zone != group[0].zone());
            steps.push(Step {
                drainer,
                nodes: group.to_vec(),
                add_first,
                cordon_first: all_if(drainer.cordons_all_first && self.surge > 0),
                shun_first: all_if(drainer.shuns_all_first),
                adds_on_demand: self.adds_on_demand,
                stray_zone: other_zones
                    .find_map(|&zone| zone.filter(|_| drainer.surges_in_any_zone)),
            });
        }
        steps
    }
}

/// A pool's nodes in one zone, in the order in which they go.
#[derive(Default)]
struct Zone<'a> {
    nodes: Vec<&'a Node>,
    drained: usize,
    twinned: usize,
}

impl<'a> Zone<'a> {
    /// Those of the next `count` to go that have no twin yet.
    fn add_twins(&mut self, count: usize) -> &[&'a Node] {
        let first = self.twinned.max(self.drained);
        self.twinned = first.max(self.nodes.len().min(self.drained + count));
        &self.nodes[first..self.twinned]
    }
}
