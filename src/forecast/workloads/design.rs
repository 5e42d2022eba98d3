//! What a replacement will look like: its owner's template, after webhooks and admission.

use std::rc::Rc;

use crate::api::{Finding, Reason};
use crate::cluster::{Kind, Labels, Pod, PodSpec, Selector, Shared};
use crate::forecast::{
    admission::{
        self, Applicant,
        quota::{self, Charge},
        webhooks,
    },
    notes::Notes,
    scheduler::{ClaimSource, Newcomer, NodeTable, unmodelled},
    world::World,
};

pub(in crate::forecast) struct Design<'a> {
    /// What is expected, or why it cannot be made or can run nowhere.
    pub(in crate::forecast) blueprint: Result<Blueprint<'a>, Finding>,
    /// What it is instead, if we misread what webhooks did to the running pod.
    pub(in crate::forecast) alternatives: Vec<Result<Blueprint<'a>, Finding>>,
    pub(in crate::forecast) notes: Notes,
}

pub(in crate::forecast) struct Blueprint<'a> {
    pub(in crate::forecast) pod: Rc<Newcomer<'a>>,
    pub(in crate::forecast) charges: Vec<Charge<'a>>,
}

/// What a controller would send to the API server, and the pod that it replaces.
pub(super) struct Order<'o, 'a> {
    pub(super) labels: Labels,
    pub(super) template: &'o PodSpec,
    pub(super) claims: ClaimSource<'a>,
    pub(super) siblings: Option<&'a Selector>,
    pub(super) running: &'o PodSpec,
    /// Whether the running pod is known to have been made from this template.
    pub(super) same_template: bool,
}

impl<'a> Design<'a> {
    pub(super) fn new(world: &World<'a>, nodes: &NodeTable, order: &Order<'_, 'a>) -> Self {
        let mut notes = Notes::default();
        let made_from = |spec: PodSpec, notes: &mut Notes| {
            let applicant = Applicant {
                namespace: order.claims.namespace,
                labels: &order.labels,
                spec,
                predecessor: order.running,
            };
            order.blueprint(
                world,
                nodes,
                admission::admit(world, applicant, notes)?,
                notes,
            )
        };
        let mut alternatives = Vec::new();
        let injected = webhooks::reinjected(order.template, order.running, order.same_template);
        if injected.is_some() {
            alternatives.push(made_from(order.template.clone(), &mut Notes::default()));
        }
        let blueprint = made_from(
            injected.unwrap_or_else(|| order.template.clone()),
            &mut notes,
        );
        if let Ok(expected) = &blueprint
            && order.same_template
            && webhooks::schedules_differently(expected.pod.spec(), order.running)
        {
            let copy = PodSpec {
                node_name: order.template.node_name.clone(),
                ..order.running.clone()
            };
            alternatives.push(order.blueprint(world, nodes, copy, &mut Notes::default()));
        }
        Self {
            blueprint,
            alternatives,
            notes,
        }
    }

    /// For a controller whose template we cannot read: a copy of the pod, on its own node if `pinned`.
    pub(super) fn copy_of(
        world: &World<'a>,
        nodes: &NodeTable,
        pod: &'a Pod,
        pinned: bool,
    ) -> Self {
        let mut notes = Notes::default();
        let order = Order {
            labels: pod.meta.labels.clone(),
            template: &pod.spec,
            claims: ClaimSource {
                namespace: &pod.meta.namespace,
                templates: &[],
            },
            siblings: None,
            running: &pod.spec,
            same_template: true,
        };
        let node_name = if pinned {
            pod.node.clone()
        } else {
            Default::default()
        };
        let blueprint = order.blueprint(
            world,
            nodes,
            PodSpec {
                node_name,
                ..PodSpec::clone(&pod.spec)
            },
            &mut notes,
        );
        Self {
            blueprint,
            alternatives: Vec::new(),
            notes,
        }
    }
}

impl<'a> Order<'_, 'a> {
    fn blueprint(
        &self,
        world: &World<'a>,
        nodes: &NodeTable,
        spec: PodSpec,
        notes: &mut Notes,
    ) -> Result<Blueprint<'a>, Finding> {
        let node = &spec.node_name;
        if !node.is_empty() && world.snapshot.node_id(node).is_none() {
            let message = format!("The template names node {node}, which does not exist.");
            return Err(Finding::new(
                Reason::PinnedByNodeName,
                message,
                "Take nodeName out of the template.",
            ));
        }
        notes.consulted(Kind::ResourceQuota);
        unmodelled::explain(&spec, notes);
        let charges = quota::charges(world, self.claims.namespace, &spec, false);
        let mut pod = Newcomer::new(
            world,
            nodes,
            self.labels.clone(),
            &Shared::new(spec),
            self.claims,
            notes,
        )?;
        pod.siblings = self.siblings;
        Ok(Blueprint {
            pod: Rc::new(pod),
            charges,
        })
    }
}
