//! Mutating admission cannot be read, but what it did to the running pod can. It will do so again.

use super::{defaults::merge_label_keys, server::webhooks_seeing};
use crate::cluster::{Container, Kind, Pod, PodSpec, PriorityClass, Toleration, annotation};
use crate::forecast::{context::Context, notes::gap_of};

/// A running pod, and the template that it was made from.
#[derive(Clone, Copy)]
pub(in crate::forecast) struct Precedent<'p> {
    pub(in crate::forecast) pod: &'p Pod,
    pub(in crate::forecast) origin: &'p PodSpec,
}

/// The running pod's value, unless the template has changed it since.
fn merged<T: Clone + PartialEq>(origin: &T, running: &T, template: &T) -> T {
    if template == origin {
        running
    } else {
        template
    }
    .clone()
}

fn container<'s>(spec: &'s PodSpec, name: &str) -> Option<&'s Container> {
    spec.all_containers()
        .find(|container| container.name == name)
}

impl<'p> Precedent<'p> {
    /// The template with all that was done to the running pod. What the built-in plugins work out
    /// afresh, such as the priority, is left to them.
    pub(in crate::forecast) fn applied_to(self, context: &Context, template: &PodSpec) -> PodSpec {
        let (origin, running) = (self.origin, &*self.pod.spec);
        let mut spec = self.with_additions(template);
        self.add_volumes(&mut spec);
        macro_rules! merge {
            ($own:ident, $origin:ident, $running:ident: $($field:ident),+) => {
                $($own.$field = merged(&$origin.$field, &$running.$field, &$own.$field);)+
            };
        }
        for own in spec.all_containers_mut() {
            if let Some((origin, running)) =
                container(origin, &own.name).zip(container(running, &own.name))
            {
                merge!(own, origin, running: resources, ports, security_context);
                merge!(own, origin, running: image, image_pull_policy);
            }
        }
        merge!(spec, origin, running: resources, tolerations, scheduler_name, runtime_class_name);
        merge!(spec, origin, running: resource_claims, security_context, unknown_fields);
        merge!(spec, origin, running: host_network, host_pid, host_ipc, host_users);
        merge!(spec, origin, running: service_account_name, image_pull_secrets);
        // A RuntimeClass adds to the selector too, and may have changed.
        if template.runtime_class_name.is_empty() {
            merge!(spec, origin, running: node_selector);
        }
        // The API server writes each pod's own label values into its selectors.
        let mut stored = origin.clone();
        merge_label_keys(&mut stored, &self.pod.meta.labels);
        if stored.affinity != running.affinity {
            merge!(spec, origin, running: affinity);
        }
        if stored.topology_spread_constraints != running.topology_spread_constraints {
            merge!(spec, origin, running: topology_spread_constraints);
        }
        let class = context
            .snapshot
            .get::<PriorityClass>("", &running.priority_class_name);
        if class.is_some_and(|class| !class.global_default) {
            merge!(spec, origin, running: priority_class_name);
        }
        spec
    }

    /// The running pod's containers that neither its own template nor this one has.
    pub(in crate::forecast) fn added_containers(
        self,
        template: &PodSpec,
    ) -> impl Iterator<Item = &'p Container> {
        let (origin, running) = (self.origin, &*self.pod.spec);
        // A pod that lacks one of the containers came from some other template.
        let is_of_origin = (origin.all_containers()).all(|c| container(running, &c.name).is_some());
        running.all_containers().filter(move |c| {
            is_of_origin
                && [origin, template]
                    .iter()
                    .all(|t| container(t, &c.name).is_none())
        })
    }

    /// The template with only the containers that were added to the running pod.
    pub(in crate::forecast) fn with_additions(self, template: &PodSpec) -> PodSpec {
        let is_init = |added: &Container| self.pod.spec.init_containers.contains(added);
        let (first, last): (Vec<_>, Vec<_>) =
            self.added_containers(template).cloned().partition(is_init);
        let mut spec = template.clone();
        spec.containers.extend(last);
        spec.init_containers.splice(0..0, first);
        spec
    }

    fn add_volumes(self, spec: &mut PodSpec) {
        for volume in &self.pod.spec.volumes {
            let mut listed = self.origin.volumes.iter().chain(&spec.volumes);
            if listed.all(|other| other.name != volume.name) {
                spec.volumes.push(volume.clone());
            }
        }
    }
}

/// Whether its resources show nothing of what a webhook does. A resize changes that pod alone, and
/// a LimitRange gives today's defaults, unless the VerticalPodAutoscaler overrides them.
pub(in crate::forecast) fn has_own_resources(pod: &Pod) -> bool {
    let annotations = &pod.meta.annotations;
    pod.spec.may_be_resized
        || (annotations.has(annotation::LIMIT_RANGER) && !annotations.has(annotation::VPA_UPDATES))
}

/// Whether it was resized in place, and nothing could give a new pod other resources than its
/// template's.
pub(in crate::forecast) fn is_only_resized(context: &Context, pod: &Pod) -> bool {
    let (cluster, meta) = (context.snapshot, &pod.meta);
    let kind = Kind::MutatingWebhookConfiguration;
    pod.spec.may_be_resized
        && !meta.annotations.has(annotation::VPA_UPDATES)
        && cluster.count(Kind::MutatingAdmissionPolicy) == 0
        && gap_of(cluster, kind, false).is_none()
        && webhooks_seeing(context, kind, &meta.namespace, &meta.labels).is_empty()
}

pub(in crate::forecast) fn reset_resources(spec: &mut PodSpec, template: &PodSpec) {
    spec.resources = template.resources.clone();
    for own in spec.all_containers_mut() {
        if let Some(declared) = container(template, &own.name) {
            own.resources = declared.resources.clone();
        }
    }
}

/// The ExtendedResourceToleration plugin, where the running pod shows that it is on.
pub(super) fn tolerate_extended_resources(spec: &mut PodSpec, running: &PodSpec) {
    let is_from_plugin = |toleration: &&Toleration| {
        toleration.key.contains('/')
            && toleration.operator == "Exists"
            && toleration.effect == "NoSchedule"
            && !spec.tolerations.contains(toleration)
            && spec
                .all_containers()
                .any(|c| c.resources.requests.has(&toleration.key))
    };
    let added = running.tolerations.iter().filter(is_from_plugin);
    spec.tolerations = spec.tolerations.iter().chain(added).cloned().collect();
}
