//! The Priority and RuntimeClass admission plugins.

use super::request::{AdmissionRequest, rejection};
use crate::api::Finding;
use crate::cluster::{Kind, PriorityClass, RuntimeClass};
use crate::forecast::{context::Context, notes::Notes};

pub(super) fn apply_priority(
    context: &Context,
    pod: &mut AdmissionRequest,
    notes: &mut Notes,
) -> Result<(), Finding> {
    let (spec, name) = (&mut pod.spec, pod.predecessor.priority_class_name.clone());
    let (own_priority, own_policy) = (spec.priority, spec.preemption_policy.clone());
    let class = match spec.priority_class_name.as_str() {
        "" => context
            .snapshot
            .all::<PriorityClass>()
            .filter(|class| class.global_default)
            .min_by_key(|class| class.value),
        name => context.snapshot.get::<PriorityClass>("", name),
    };
    notes.consulted(Kind::PriorityClass);
    if let Some(class) = class {
        spec.priority = Some(class.value);
        spec.priority_class_name = class.meta.name.clone();
        spec.preemption_policy = class.preemption_policy.clone();
    } else if !context.snapshot.is_complete(Kind::PriorityClass) {
        // Admission wrote the class's value into the running pod, and that value cannot change.
        let is_carried = pod.predecessor.priority.is_some() && spec.priority_class_name == name;
        if !spec.priority_class_name.is_empty() && !is_carried {
            notes.missed(Kind::PriorityClass);
        }
        spec.priority = pod.predecessor.priority;
        spec.priority_class_name = name;
        spec.preemption_policy = pod.predecessor.preemption_policy.clone();
        return Ok(());
    } else if spec.priority_class_name.is_empty() {
        spec.priority = Some(0);
        spec.preemption_policy = "PreemptLowerPriority".into();
    } else {
        return Err(missing(Kind::PriorityClass, &spec.priority_class_name));
    }
    if own_priority.is_some() && own_priority != spec.priority {
        // A running pod with another value shows that a webhook has a hand in it.
        notes.uncertain |= own_priority != pod.predecessor.priority;
        return Err(preset("priority", Kind::PriorityClass));
    }
    let policy = &spec.preemption_policy;
    if !own_policy.is_empty() && !policy.is_empty() && own_policy != *policy {
        notes.uncertain |= own_policy != pod.predecessor.preemption_policy;
        return Err(preset("preemptionPolicy", Kind::PriorityClass));
    }
    Ok(())
}

pub(super) fn apply_runtime(
    context: &Context,
    pod: &mut AdmissionRequest,
    notes: &mut Notes,
) -> Result<(), Finding> {
    let spec = &mut pod.spec;
    let name = spec.runtime_class_name.clone();
    if name.is_empty() {
        return Ok(());
    }
    let Some(class) = context.snapshot.get::<RuntimeClass>("", &name) else {
        if context.snapshot.is_complete(Kind::RuntimeClass) {
            return Err(missing(Kind::RuntimeClass, &name));
        }
        notes.missed(Kind::RuntimeClass);
        spec.overhead = pod.predecessor.overhead.clone();
        spec.node_selector = spec.node_selector.or(&pod.predecessor.node_selector);
        spec.tolerations = pod.predecessor.tolerations.clone();
        return Ok(());
    };
    let scheduling = &class.scheduling;
    spec.node_selector = spec.node_selector.or(&scheduling.node_selector);
    if !spec.node_selector.includes(&scheduling.node_selector) {
        return Err(rejection(
            format!(
                "its nodeSelector conflicts with that of RuntimeClass {name} ({})",
                scheduling.node_selector
            ),
            "Make the template's nodeSelector agree with the class.",
        ));
    }
    if !spec.overhead.is_empty() && spec.overhead != class.overhead.pod_fixed {
        return Err(preset("overhead", Kind::RuntimeClass));
    }
    spec.overhead = class.overhead.pod_fixed.clone();
    spec.tolerations = [&*spec.tolerations, &scheduling.tolerations]
        .concat()
        .into();
    Ok(())
}

fn missing(kind: Kind, name: &str) -> Finding {
    rejection(
        format!("{kind} {name} does not exist"),
        format!("Create {kind} {name}, or take it out of the template."),
    )
}

/// A template may repeat what a class gives, as one copied from a running pod does, but not differ.
fn preset(field: &str, kind: Kind) -> Finding {
    rejection(
        format!("its template sets {field}, and to another value than its {kind} gives"),
        format!("Take {field} out of the template."),
    )
}
