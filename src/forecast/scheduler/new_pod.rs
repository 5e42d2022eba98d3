//! A pod that needs a node: a replacement, or one that is already Pending.

use std::{cell::OnceCell, rc::Rc};

use super::{
    devices::DeviceClaims,
    nodes::NodeTable,
    pod_info::PodInfo,
    volume_binding::{ClaimSource, Volumes},
};
use crate::api::Finding;
use crate::cluster::{
    CohortId, Labels, PersistentVolume, PodId, PodSpec, Requirement, Selector, Shared, Taint,
};
use crate::forecast::admission::{ApiCall, Call, PodDraft, Subject};
use crate::forecast::{context::Context, memo::Memo, notes::Notes};

pub(super) const FARGATE: &str = "fargate-scheduler";

pub(in crate::forecast) struct NewPod<'a> {
    pub(in crate::forecast) namespace: &'a str,
    pub(in crate::forecast) labels: Labels,
    /// The pods that the scheduler prefers to keep it away from.
    pub(in crate::forecast) siblings: Option<&'a Selector>,
    pub(in crate::forecast) tolerates_cordon: bool,
    /// For a replacement in a cluster that has admission expressions, what those see of it.
    pub(in crate::forecast) draft: Option<Shared<PodDraft>>,
    pub(super) pod_info: Rc<PodInfo>,
    pub(super) volumes: Volumes<'a>,
    pub(super) devices: DeviceClaims<'a>,
    /// The snapshot's cohorts whose anti-affinity may select it. Each of its attempts needs them.
    pub(super) may_be_repelled_by: OnceCell<Vec<CohortId>>,
    /// The snapshot's pods in its namespace that each of its selectors matches, by the selector's
    /// address.
    selected: Memo<*const Selector, Rc<[PodId]>>,
}

impl<'a> NewPod<'a> {
    /// Fails when one of its claims rules out every node.
    pub(in crate::forecast) fn new(
        context: &Context<'a>,
        nodes: &NodeTable,
        labels: Labels,
        spec: &Shared<PodSpec>,
        claims: ClaimSource<'a>,
        notes: &mut Notes,
    ) -> Result<Self, Finding> {
        let pod_info = nodes.pod_info(spec);
        Ok(Self {
            namespace: claims.namespace,
            labels,
            siblings: None,
            draft: None,
            may_be_repelled_by: OnceCell::new(),
            selected: Memo::default(),
            tolerates_cordon: spec.tolerates(&Taint::CORDON),
            volumes: Volumes::resolve(context, spec, claims, notes)?,
            devices: DeviceClaims::resolve(context, claims.namespace, &pod_info, notes)?,
            pod_info,
        })
    }

    pub(in crate::forecast) fn spec(&self) -> &PodSpec {
        &self.pod_info.spec
    }

    pub(in crate::forecast) fn shared_spec(&self) -> &Shared<PodSpec> {
        &self.pod_info.spec
    }

    /// The pods of the snapshot that `selector` matches in its namespace. The selector must be its
    /// `siblings`, or part of its spec.
    pub(super) fn selected_by(&self, context: &Context, selector: &Selector) -> Rc<[PodId]> {
        let find = || {
            context
                .snapshot
                .pods_matching(self.namespace, selector)
                .into()
        };
        self.selected.get_or(std::ptr::from_ref(selector), find)
    }

    /// The requests between its creation and its having a node, in order.
    pub(in crate::forecast) fn calls_to_place(&self) -> Vec<Call> {
        let mut calls = Vec::from_iter(self.volumes.creates_claim.then_some(Call::CreateClaim));
        if !self.volumes.unbound.is_empty() {
            calls.extend([Call::BindVolume, Call::BindClaim]);
        }
        calls.push(Call::Bind);
        calls
    }

    pub(in crate::forecast) fn api_call(&self, call: Call) -> ApiCall<'_> {
        ApiCall {
            subject: self
                .draft
                .as_ref()
                .map_or(Subject::Other, Subject::Replacement),
            ..ApiCall::about(call, self.namespace, &self.labels)
        }
    }

    pub(in crate::forecast) fn bound_volumes(&self) -> impl Iterator<Item = &'a PersistentVolume> {
        self.volumes.bound.iter().map(|&(_, volume)| volume)
    }

    /// The CSI drivers of its volumes, and the provisioners of those that have yet to be made.
    pub(in crate::forecast) fn drivers(&self) -> impl Iterator<Item = &'a str> {
        let classes = self.volumes.unbound.iter().filter_map(|it| it.provisioner);
        let bound = self.bound_volumes().filter_map(PersistentVolume::driver);
        bound.chain(classes.map(|class| class.provisioner.as_str()))
    }

    /// What it and its volumes ask of a node's labels. Any one of the sets will do.
    pub(in crate::forecast) fn needed_labels(&self) -> Vec<Vec<Requirement>> {
        let anchors = (self.spec().node_selector.anchors()).chain(self.volumes.anchors());
        let always = Vec::from_iter(anchors.map(|(key, values)| Requirement {
            key: key.clone(),
            operator: "In".into(),
            values: values.to_vec(),
        }));
        let Some(required) = self.spec().required_nodes() else {
            return vec![always];
        };
        let terms = required.node_selector_terms.iter();
        terms
            .map(|term| [&always[..], &term.match_expressions].concat())
            .collect()
    }

    /// Takes it to have no `local` or `hostPath` volume.
    pub(in crate::forecast) fn forget_local_volumes(&mut self) {
        self.volumes.forget_local();
    }

    /// EKS Fargate starts a node for each pod.
    pub(in crate::forecast) fn gets_own_node(&self) -> bool {
        self.spec().scheduler_name == FARGATE
    }

    pub(super) fn is_sibling_of(&self, other: &Self) -> bool {
        self.namespace == other.namespace
            && self
                .siblings
                .map_or(self.labels == other.labels, |s| s.matches(&other.labels))
    }

    pub(in crate::forecast) fn priority(&self) -> i32 {
        self.pod_info.priority
    }
}
