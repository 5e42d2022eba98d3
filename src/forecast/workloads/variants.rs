//! What a replacement will look like: its owner's template, after webhooks and admission.

use std::rc::Rc;

use super::cache::WorkloadContext;
use crate::api::{Finding, Reason};
use crate::cluster::{Kind, Labels, Meta, Pod, PodSpec, Selector, Shared};
use crate::forecast::{
    admission::{
        self, AdmissionRequest, Call, PodDraft,
        mutations::{self, Precedent},
        policy,
        quota::{self, Charge},
        server,
    },
    context::Context,
    notes::Notes,
    release,
    scheduler::{ClaimSource, NewPod, unmodelled},
    startup::injector,
};

pub(in crate::forecast) struct PodVariants<'a> {
    /// The expected pod, or why it is rejected or can run nowhere.
    pub(in crate::forecast) expected: Result<AdmittedPod<'a>, Finding>,
    /// What it is instead, if we misread what webhooks did to the running pod.
    pub(in crate::forecast) alternatives: Vec<Result<AdmittedPod<'a>, Finding>>,
    /// What it is instead, if a policy that cannot be evaluated refuses it.
    pub(in crate::forecast) if_refused: Option<Result<AdmittedPod<'a>, Finding>>,
    pub(in crate::forecast) notes: Notes,
    /// Why it never turns Ready, if the API server has shown that.
    pub(in crate::forecast) cannot_start: Option<Finding>,
}

pub(in crate::forecast) struct AdmittedPod<'a> {
    pub(in crate::forecast) pod: Rc<NewPod<'a>>,
    pub(in crate::forecast) charges: Vec<Charge<'a>>,
}

/// What a controller would send to the API server, and the pod that it replaces.
pub(super) struct PodTemplate<'o, 'a> {
    /// The object that holds the template.
    pub(super) source: &'o Meta,
    pub(super) labels: Labels,
    pub(super) spec: &'o PodSpec,
    pub(super) claims: ClaimSource<'a>,
    pub(super) siblings: Option<&'a Selector>,
    /// A pod that shows what admission does to this workload.
    pub(super) running: Option<&'o Pod>,
    /// The template that the running pod was made from, if that is known.
    pub(super) origin: Option<&'o PodSpec>,
}

impl<'a> PodVariants<'a> {
    pub(super) fn new(context: &WorkloadContext<'a>, template: &PodTemplate<'_, 'a>) -> Self {
        let mut notes = Notes::default();
        let (likeliest, mut others) = template.as_mutated(context);
        others.retain(|other| *other != likeliest);
        let mut admitted = vec![template.admit(context, likeliest, &mut notes)];
        for spec in others {
            let other = template.admit(context, spec, &mut Notes::default());
            if !admitted.contains(&other) {
                admitted.push(other);
            }
        }
        let sent = (template.source, &template.labels, template.spec);
        let (labels, cannot_start) =
            server::overrule(context, sent, template.running, &mut admitted, &mut notes);
        if let (Some(pod), Some(origin), Ok(stored)) =
            (template.running, template.origin, &admitted[0])
        {
            let (precedent, sent) = (Precedent { pod, origin }, (&template.labels, template.spec));
            injector::explain(context, precedent, sent, stored, &mut notes);
        }
        let template = PodTemplate {
            labels,
            ..*template
        };
        let build = |spec: Result<_, _>, notes: &mut Notes| template.build(context, spec?, notes);
        let relabelled = template
            .with_added_labels()
            .map(|template| template.build(context, admitted[0].clone()?, &mut Notes::default()));
        let expected = build(admitted.remove(0), &mut notes);
        let alternatives = admitted
            .into_iter()
            .map(|spec| build(spec, &mut Notes::default()));
        let variants = Self {
            expected,
            alternatives: alternatives.chain(relabelled).collect(),
            if_refused: None,
            cannot_start,
            notes,
        };
        variants.under_policies(context, sent.0, sent.1)
    }

    /// Puts the expected pod to the admission policies. A refusal holds for the alternatives too.
    /// `source` and `labels` name it to the API server, whose dry run settles what it can.
    fn under_policies(mut self, context: &Context, source: &Meta, labels: &Labels) -> Self {
        let Ok(AdmittedPod { pod, .. }) = &self.expected else {
            return self;
        };
        if pod.draft.is_none() {
            return self;
        }
        let creation = pod.api_call(Call::Create);
        if policy::findings::dry_run_would_settle(context, &creation) {
            server::ask_for_dry_run(context, source, labels);
        }
        let has_passed = server::has_passed(context, source, labels);
        let refusal =
            policy::findings::of_creation(context, &creation, has_passed, &mut self.notes);
        let mut later = pod.calls_to_place();
        later.retain(|call| match call {
            Call::Bind => pod.spec().node_name.is_empty(),
            _ => *call == Call::CreateClaim,
        });
        let refuses =
            |call| policy::findings::refusal(context, &pod.api_call(call), &mut self.notes);
        if let Some(refusal) = refusal.or_else(|| later.into_iter().find_map(refuses)) {
            self.expected = Err(refusal);
            self.alternatives.clear();
        } else {
            let mut findings = self.notes.findings.iter();
            let doubt = findings.find(|finding| finding.reason == Reason::PolicyNotEvaluated);
            self.if_refused = doubt.cloned().map(Err);
        }
        self
    }

    /// For a controller whose template we cannot read: a copy of the pod, on its own node if
    /// `pinned`.
    pub(super) fn copy_of(context: &WorkloadContext<'a>, pod: &'a Pod, pinned: bool) -> Self {
        let mut notes = Notes::default();
        server::explain_copy(context, pod, &mut notes);
        let template = PodTemplate {
            source: &pod.meta,
            labels: pod.meta.labels.clone(),
            spec: &pod.spec,
            claims: ClaimSource::existing_in(&pod.meta.namespace),
            siblings: None,
            running: Some(pod),
            origin: None,
        };
        let mut spec = pod.spec.as_template();
        if pinned {
            spec.node_name = pod.node.clone();
        }
        let expected = template
            .admit(context, spec, &mut notes)
            .and_then(|spec| template.build(context, spec, &mut notes));
        let variants = Self {
            expected,
            alternatives: Vec::new(),
            if_refused: None,
            cannot_start: None,
            notes,
        };
        variants.under_policies(context, &pod.meta, &pod.meta.labels)
    }
}

impl<'a> PodTemplate<'_, 'a> {
    /// What mutating admission most likely makes of the template, and what else it may.
    fn as_mutated(&self, context: &Context) -> (PodSpec, Vec<PodSpec>) {
        let bare = self.spec.clone();
        let Some(pod) = self.running else {
            return (bare, Vec::new());
        };
        let origin = self.origin.unwrap_or(self.spec);
        let precedent = Precedent { pod, origin };
        let as_running = precedent.applied_to(context, self.spec);
        if self.origin.is_none() {
            // Any difference may be an edit of the template. An extra container seldom is.
            (precedent.with_additions(self.spec), vec![bare, as_running])
        } else if mutations::has_own_resources(pod) {
            let mut as_created = as_running.clone();
            mutations::reset_resources(&mut as_created, self.spec);
            let as_running = (!mutations::is_only_resized(context, pod)).then_some(as_running);
            (as_created, [bare].into_iter().chain(as_running).collect())
        } else {
            (as_running, vec![bare])
        }
    }

    /// With the labels that the running pod has gained, if any. Admission would add them again,
    /// and a person or an operator may not.
    fn with_added_labels(&self) -> Option<Self> {
        let labels = self.labels.or(&self.running?.meta.labels);
        (labels != self.labels).then_some(Self { labels, ..*self })
    }

    fn admit(
        &self,
        context: &Context,
        spec: PodSpec,
        notes: &mut Notes,
    ) -> Result<PodSpec, Finding> {
        let request = AdmissionRequest {
            namespace: self.claims.namespace,
            labels: &self.labels,
            spec,
            predecessor: self.running.map_or(self.spec, |pod| &pod.spec),
        };
        admission::admit(context, request, notes)
    }

    fn build(
        &self,
        context: &WorkloadContext<'a>,
        mut spec: PodSpec,
        notes: &mut Notes,
    ) -> Result<AdmittedPod<'a>, Finding> {
        let node = &spec.node_name;
        if !node.is_empty() && context.snapshot.node_id(node).is_none() {
            let message = format!("The template names node {node}, which does not exist.");
            let remedy = "Take nodeName out of the template.";
            return Err(Finding::new(Reason::PinnedByNodeName, message, remedy));
        }
        let nodes = &context.nodes;
        notes.consulted(Kind::ResourceQuota);
        release::explain_newer(context.snapshot, notes);
        unmodelled::explain(&spec, notes);
        let charges = quota::charges(context, self.claims.namespace, &spec);
        if let Some(running) = self.running.filter(|pod| !pod.is_pending()) {
            unmodelled::drop_resources_served_elsewhere(nodes, &mut spec, &running.spec, notes);
        }
        let (labels, spec) = (self.labels.clone(), Shared::new(spec));
        let mut pod = NewPod::new(context, nodes, labels, &spec, self.claims, notes)?;
        pod.siblings = self.siblings;
        if context.has_admission_expressions() {
            let (labels, has_origin) = (&self.labels, self.origin.is_some());
            let draft = PodDraft::new(context, self.source, labels, spec, self.running, has_origin);
            pod.draft = Some(Shared::new(draft));
        }
        Ok(AdmittedPod {
            pod: Rc::new(pod),
            charges,
        })
    }
}
