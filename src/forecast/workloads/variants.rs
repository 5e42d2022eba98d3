//! What a replacement will look like: its owner's template, after webhooks and admission.

use std::rc::Rc;

use crate::api::{Finding, Reason};
use crate::cluster::{Kind, Labels, Pod, PodSpec, Selector, Shared};
use crate::forecast::{
    admission::{
        self, AdmissionRequest,
        quota::{self, Charge},
        webhooks,
    },
    context::Context,
    notes::Notes,
    scheduler::{ClaimSource, NewPod, NodeTable, unmodelled},
};

pub(in crate::forecast) struct PodVariants<'a> {
    /// The expected pod, or why it is rejected or can run nowhere.
    pub(in crate::forecast) expected: Result<AdmittedPod<'a>, Finding>,
    /// What it is instead, if we misread what webhooks did to the running pod.
    pub(in crate::forecast) alternatives: Vec<Result<AdmittedPod<'a>, Finding>>,
    pub(in crate::forecast) notes: Notes,
}

pub(in crate::forecast) struct AdmittedPod<'a> {
    pub(in crate::forecast) pod: Rc<NewPod<'a>>,
    pub(in crate::forecast) charges: Vec<Charge<'a>>,
}

/// What a controller would send to the API server, and the pod that it replaces.
pub(super) struct PodTemplate<'o, 'a> {
    pub(super) labels: Labels,
    pub(super) spec: &'o PodSpec,
    pub(super) claims: ClaimSource<'a>,
    pub(super) siblings: Option<&'a Selector>,
    pub(super) running: &'o PodSpec,
    /// Whether the running pod is known to have been made from this template.
    pub(super) same_template: bool,
}

impl<'a> PodVariants<'a> {
    pub(super) fn new(
        context: &Context<'a>,
        nodes: &NodeTable,
        template: &PodTemplate<'_, 'a>,
    ) -> Self {
        let mut notes = Notes::default();
        let made_from = |spec: PodSpec, notes: &mut Notes| {
            let request = AdmissionRequest {
                namespace: template.claims.namespace,
                labels: &template.labels,
                spec,
                predecessor: template.running,
            };
            template.build(
                context,
                nodes,
                admission::admit(context, request, notes)?,
                notes,
            )
        };
        let mut alternatives = Vec::new();
        let injected =
            webhooks::reinjected(template.spec, template.running, template.same_template);
        if injected.is_some() {
            alternatives.push(made_from(template.spec.clone(), &mut Notes::default()));
        }
        let expected = made_from(
            injected.unwrap_or_else(|| template.spec.clone()),
            &mut notes,
        );
        if let Ok(admitted) = &expected
            && template.same_template
            && webhooks::schedules_differently(admitted.pod.spec(), template.running)
        {
            let copy = PodSpec {
                node_name: template.spec.node_name.clone(),
                ..template.running.clone()
            };
            alternatives.push(template.build(context, nodes, copy, &mut Notes::default()));
        }
        Self {
            expected,
            alternatives,
            notes,
        }
    }

    /// For a controller whose template we cannot read: a copy of the pod, on its own node if
    /// `pinned`.
    pub(super) fn copy_of(
        context: &Context<'a>,
        nodes: &NodeTable,
        pod: &'a Pod,
        pinned: bool,
    ) -> Self {
        let mut notes = Notes::default();
        let template = PodTemplate {
            labels: pod.meta.labels.clone(),
            spec: &pod.spec,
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
        let expected = template.build(
            context,
            nodes,
            PodSpec {
                node_name,
                ..PodSpec::clone(&pod.spec)
            },
            &mut notes,
        );
        Self {
            expected,
            alternatives: Vec::new(),
            notes,
        }
    }
}

impl<'a> PodTemplate<'_, 'a> {
    fn build(
        &self,
        context: &Context<'a>,
        nodes: &NodeTable,
        spec: PodSpec,
        notes: &mut Notes,
    ) -> Result<AdmittedPod<'a>, Finding> {
        let node = &spec.node_name;
        if !node.is_empty() && context.snapshot.node_id(node).is_none() {
            let message = format!("The template names node {node}, which does not exist.");
            return Err(Finding::new(
                Reason::PinnedByNodeName,
                message,
                "Take nodeName out of the template.",
            ));
        }
        notes.consulted(Kind::ResourceQuota);
        unmodelled::explain(&spec, notes);
        let charges = quota::charges(context, self.claims.namespace, &spec, false);
        let mut pod = NewPod::new(
            context,
            nodes,
            self.labels.clone(),
            &Shared::new(spec),
            self.claims,
            notes,
        )?;
        pod.siblings = self.siblings;
        Ok(AdmittedPod {
            pod: Rc::new(pod),
            charges,
        })
    }
}
