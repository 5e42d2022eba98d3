//! A cluster that changes in the model: a drain is played, its effects stay, and controllers, the
//! scheduler and budgets settle. The cost of each step does not grow with the cluster.

mod deployments;
mod holdings;
mod nodes;
mod rescue;
mod rollout;
mod stateful_sets;
mod statuses;
mod update;

use std::{collections::BTreeSet, rc::Rc, sync::Arc};

use foldhash::HashMap;
use jiff::Timestamp;

use self::holdings::has_ephemeral_volumes;
use super::{
    Forecaster, NodeForecast, Request, Rules, ServerAnswers,
    context::Context,
    drainer::{Drainer, NodeDrain, Terms},
    eviction::BudgetCache,
    pool_labels::StrayLabels,
    report,
    scenario::{NodeEvent, RollStep},
    scheduler::{LeastRoom, Pending, RoomLedger, SchedulerCache, Tables},
    simulation::{self, Effects, Effort, Probing, StepVariation},
    startup::ImageEvidence,
    workloads::{self, WorkloadContext},
};
use crate::cluster::{Key, Kind, Node, Object, Pod, Snapshot, Text, Time, Uid};

/// Each round schedules pods that waited for those of the round before, so few are ever needed.
const MOST_SETTLING_ROUNDS: usize = 16;

const TYPICAL: StepVariation = StepVariation {
    seed: 0,
    is_unusual: false,
    probing: Probing::None,
};

pub(crate) struct SimulatedCluster<'r> {
    snapshot: Snapshot,
    rules: &'r Rules,
    now: Timestamp,
    /// When the next drain starts.
    pub(crate) clock: Time,
    last_deleted: Option<Node>,
    restarts_used: Rc<HashMap<Uid, u32>>,
    tables: Option<Tables>,
    /// Kept from the first question about room.
    room: Option<RoomLedger>,
    /// These two are of the cluster as it really was.
    image_evidence: Rc<ImageEvidence>,
    stray_labels: Rc<StrayLabels>,
    /// The controllers that may want pods which they do not have.
    short_of_pods: BTreeSet<(Kind, Key)>,
    pods_made: usize,
    objects_made: u64,
    /// While a change is tried out, each object as it was before an edit.
    undo: Option<Vec<(Kind, Key, Option<Object>)>>,
    /// The VolumeAttachments of each node, once one has gone down.
    attachments: Option<HashMap<Text, Vec<Key>>>,
    effort: Effort,
    /// What the API server has said of replacements.
    pub(crate) server: Option<&'r ServerAnswers>,
}

/// One try at one node.
pub(crate) struct Attempted {
    pub(crate) forecast: NodeForecast,
    pub(crate) terms: Terms,
    /// Whether the drainer does not start on the node.
    pub(crate) is_refused: bool,
    /// Whether that, either way, is a guess.
    pub(crate) is_guess: bool,
    /// When the refusals that pass by themselves have passed.
    pub(crate) opens_at: Option<Time>,
}

impl<'r> SimulatedCluster<'r> {
    pub(crate) fn new(snapshot: Snapshot, rules: &'r Rules, now: Timestamp) -> Self {
        Self {
            image_evidence: Rc::new(ImageEvidence::of(&snapshot)),
            stray_labels: Rc::new(StrayLabels::of(&snapshot, &rules.drainers)),
            snapshot,
            rules,
            now,
            clock: rules.occasion.at.unwrap_or(now.into()),
            last_deleted: None,
            restarts_used: Rc::default(),
            tables: None,
            room: None,
            short_of_pods: BTreeSet::new(),
            pods_made: 0,
            objects_made: 0,
            undo: None,
            attachments: None,
            effort: Effort::default(),
            server: None,
        }
    }

    pub(crate) fn snapshot(&self) -> &Snapshot {
        &self.snapshot
    }

    /// Adds or replaces an object. Nothing reacts to it until the cluster settles.
    pub(crate) fn put(&mut self, object: Object) {
        if Kind::WORKLOADS.contains(&object.kind()) {
            (self.short_of_pods).insert((object.kind(), object.meta().key()));
        }
        self.store(object);
    }

    fn store(&mut self, object: Object) {
        self.remember(object.kind(), &object.meta().key());
        self.snapshot.put(object);
    }

    fn remember(&mut self, kind: Kind, key: &Key) {
        if let Some(undo) = &mut self.undo {
            let earlier = self.snapshot.object(kind, &key.namespace, &key.name);
            undo.push((kind, key.clone(), earlier.cloned()));
        }
    }

    /// Makes any changes and then takes them back, at a cost that does not grow with the cluster.
    pub(crate) fn try_out<T>(&mut self, changes: impl FnOnce(&mut Self) -> T) -> T {
        let counts = (self.short_of_pods.clone(), self.pods_made);
        let restarts_used = self.restarts_used.clone();
        self.undo = Some(Vec::new());
        let answer = changes(self);
        for (kind, key, earlier) in self.undo.take().into_iter().flatten().rev() {
            match earlier {
                Some(object) => self.snapshot.put(object),
                None => self.snapshot.remove(kind, &key),
            }
        }
        (self.short_of_pods, self.pods_made) = counts;
        self.restarts_used = restarts_used;
        answer
    }

    /// As [`Forecaster::causes`], of the cluster as it is now. Each answer takes the same effort,
    /// so that two can be compared.
    pub(crate) fn causes(&mut self, request: &Request<impl AsRef<str>>) -> Vec<NodeForecast> {
        self.effort = Effort::MODEST;
        self.ask(|forecaster| forecaster.causes(request))
    }

    pub(crate) fn rules(&self) -> &'r Rules {
        self.rules
    }

    /// Takes an object out, with no controller noticing. To have a pod replaced, give it to
    /// [`Self::settle`].
    pub(crate) fn remove(&mut self, kind: Kind, key: &Key) {
        self.remember(kind, key);
        self.snapshot.remove(kind, key);
    }

    /// Plays a drain of the nodes together, with no twin added. To keep what it does, give the
    /// effects to [`Self::apply`]. Pods whose eviction is refused stay, whatever the drainer.
    pub(crate) fn try_drain(
        &mut self,
        nodes: &[impl AsRef<str>],
        drainer: &Drainer,
        step_variation: StepVariation,
    ) -> (Vec<Attempted>, Effects) {
        let roll_step = RollStep {
            pods_made: self.pods_made,
            deleted: Vec::new(),
            preferred_nodes: Vec::new(),
        };
        self.ask(|forecaster| forecaster.step(nodes, drainer, roll_step, step_variation))
    }

    /// Deletes these pods, whatever their budgets say. Then ReplicaSets and StatefulSets make the
    /// pods that they lack, the scheduler places those that wait, and budgets and quotas count
    /// again, until nothing more happens. Returns what each round did.
    pub(crate) fn settle(
        &mut self,
        deleted: &[Key],
        step_variation: StepVariation,
    ) -> Vec<Effects> {
        self.settle_with(deleted, &[], step_variation)
    }

    /// Each of `preferred_nodes` takes one new pod that fits there.
    fn settle_at(&mut self, preferred_nodes: &[Text]) {
        self.settle_with(&[], preferred_nodes, TYPICAL);
    }

    fn settle_with(
        &mut self,
        mut deleted: &[Key],
        preferred_nodes: &[Text],
        step_variation: StepVariation,
    ) -> Vec<Effects> {
        let mut rounds = Vec::new();
        while rounds.len() < MOST_SETTLING_ROUNDS {
            let nothing_waits =
                self.snapshot.unbound_pods().is_empty() && self.short_of_pods.is_empty();
            if nothing_waits && deleted.is_empty() {
                break;
            }
            let pods = std::mem::take(&mut deleted).iter();
            let pods = pods.filter_map(|key| self.snapshot.get::<Pod>(&key.namespace, &key.name));
            let roll_step = RollStep {
                pods_made: self.pods_made,
                deleted: pods.filter_map(|pod| self.snapshot.pod_id(pod)).collect(),
                preferred_nodes: Vec::from_iter(
                    preferred_nodes
                        .iter()
                        .filter_map(|it| self.snapshot.node_id(it)),
                ),
            };
            let controllers = std::mem::take(&mut self.short_of_pods);
            let effects =
                self.ask(|forecaster| forecaster.settle(&controllers, roll_step, step_variation));
            self.apply(&effects);
            if effects.before.is_empty() && effects.after.is_empty() {
                break;
            }
            rounds.push(effects);
        }
        rounds
    }

    /// The room that is free now for the one of these pods that has the least.
    pub(crate) fn least_room_for<'p>(
        &mut self,
        pods: impl Iterator<Item = &'p Arc<Pod>>,
    ) -> Option<LeastRoom> {
        let tables = self.fresh_tables();
        let context = Context::new(&self.snapshot, self.rules, self.now.into());
        let cache = SchedulerCache::from_tables(Rc::new(context), tables);
        let room = self.room.get_or_insert_with(|| RoomLedger::new(&cache));
        let least = room.least_for(&cache, pods);
        self.tables = Some(cache.into_tables());
        least
    }

    /// The scheduler's tables, which know what has been edited since they were last used.
    fn fresh_tables(&mut self) -> Tables {
        let edited = self.snapshot.take_edited_nodes();
        if let Some(room) = &mut self.room {
            room.note_edits(&edited);
        }
        match self.tables.take() {
            Some(tables) => tables.after(&self.snapshot, edited),
            None => Tables::new(&self.snapshot),
        }
    }

    /// Asks about the cluster as it is now, and changes nothing.
    fn ask<'s, T>(&'s mut self, question: impl FnOnce(&mut Forecaster<'s>) -> T) -> T {
        let tables = self.fresh_tables();
        let mut context = Context::new(&self.snapshot, self.rules, self.now.into());
        (context.starts_at, context.last_deleted) = (self.clock, self.last_deleted.as_ref());
        context.stray_labels = self.stray_labels.clone().into();
        context.restarts_used = self.restarts_used.clone();
        let context = Rc::new(context);
        let nodes = tables.nodes.clone();
        let cache = SchedulerCache::from_tables(context.clone(), tables);
        let pending = Pending::all(&cache);
        let mut context = WorkloadContext::new(context, nodes);
        context.startup.images = self.image_evidence.clone().into();
        let mut forecaster = Forecaster {
            context: Rc::new(context),
            budgets: BudgetCache::default(),
            scheduler: Some((cache, pending)),
            effort: self.effort,
        };
        if let Some(server) = self.server {
            forecaster.consult(server);
        }
        let answer = question(&mut forecaster);
        self.effort = forecaster.effort;
        self.tables = forecaster.scheduler.map(|(cache, _)| cache.into_tables());
        answer
    }

    pub(crate) fn apply(&mut self, effects: &Effects) {
        for offer in &effects.new_nodes {
            self.add_node(offer);
        }
        let arrivals = Vec::from_iter(
            effects
                .after
                .iter()
                .filter(|pod| has_ephemeral_volumes(pod) && !self.is_where_it_was(pod)),
        );
        for pod in &effects.before {
            self.remove(Kind::Pod, &pod.meta.key());
        }
        let pods = effects.after.iter().cloned().map(Object::Pod);
        for object in pods.chain(effects.objects.iter().cloned()) {
            self.store(object);
        }
        for pod in &effects.before {
            if self.holds_anything(pod) && !self.is_where_it_was(pod) {
                self.release(pod);
            }
        }
        arrivals.into_iter().for_each(|pod| self.provision(pod));
        (self.short_of_pods).extend(effects.short_of_pods.iter().cloned());
        self.pods_made += effects.pods_made;
        for owner in &effects.restarted_owners {
            *Rc::make_mut(&mut self.restarts_used)
                .entry(owner.clone())
                .or_default() += 1;
        }
    }
}

impl<'a> Forecaster<'a> {
    fn step(
        &mut self,
        names: &[impl AsRef<str>],
        drainer: &'a Drainer,
        roll_step: RollStep,
        step_variation: StepVariation,
    ) -> (Vec<Attempted>, Effects) {
        let nodes = self.node_ids(names);
        let all = self.context.snapshot.nodes();
        let drain = |&id: &usize| NodeDrain::new(&self.context, drainer, &all[id], false);
        let drains = Vec::from_iter(nodes.iter().map(drain));
        let events = drains.iter().copied().map(NodeEvent::Drain);
        let mut scenario = self.scenario(&nodes, events.collect());
        scenario.roll_step = Some(roll_step);
        let (cache, _) = self.scheduler.as_mut().expect("a scenario builds it");
        let mut run_result =
            simulation::play_on(cache, &scenario, step_variation, &mut self.effort);
        let effects = self.with_statuses(run_result.effects.take());
        let starts = scenario.stances.iter().enumerate();
        let starts =
            Vec::from_iter(starts.map(|(place, stance)| {
                (scenario.is_refused(place), stance.is_guess, stance.opens_at)
            }));
        let forecasts = report::by_node(&self.context, &nodes, scenario, run_result);
        let attempts = forecasts.into_iter().zip(drains).zip(starts);
        let attempts =
            attempts.map(
                |((forecast, drain), (is_refused, is_guess, opens_at))| Attempted {
                    forecast,
                    terms: drain.terms,
                    is_refused,
                    is_guess,
                    opens_at,
                },
            );
        (attempts.collect(), effects)
    }

    fn settle(
        &mut self,
        controllers: &BTreeSet<(Kind, Key)>,
        roll_step: RollStep,
        mut step_variation: StepVariation,
    ) -> Effects {
        let mut scenario = self.scenario(&[], Vec::new());
        scenario.roll_step = Some(roll_step);
        for (kind, key) in controllers {
            let controller = (self.context.snapshot).object(*kind, &key.namespace, &key.name);
            if let Some(workload) =
                controller.and_then(|it| workloads::of_controller(&self.context, it))
            {
                scenario.workloads.push((workload, scenario.groups.len()));
                scenario.groups.push(Vec::new());
            }
        }
        let (cache, _) = self.scheduler.as_mut().expect("a scenario builds it");
        step_variation.probing = Probing::None;
        let run_result = simulation::play_on(cache, &scenario, step_variation, &mut self.effort);
        self.with_statuses(run_result.effects)
    }

    fn with_statuses(&self, effects: Option<Effects>) -> Effects {
        let mut effects = effects.unwrap_or_default();
        let mut statuses = statuses::quotas(&self.context, &effects);
        statuses.extend(statuses::budgets(&self.context, &self.budgets, &effects));
        effects.objects.extend(statuses);
        effects
    }
}
