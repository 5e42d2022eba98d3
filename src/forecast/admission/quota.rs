//! ResourceQuota (`pkg/quota/v1/evaluator/core/pods.go`).

use foldhash::HashMap;

use super::request::AdmissionRequest;
use crate::api::{Finding, Reason};
use crate::cluster::{Container, Pod, PodSpec, Quantity, Quota, Requirement};
use crate::forecast::{
    context::Context,
    resource_requests::{self, Side},
};

/// Counts every pod object, where the other resources count only unfinished pods.
const OBJECT_COUNT: &str = "count/pods";

/// What one pod takes of one line of one quota.
#[derive(Clone, Copy)]
pub(in crate::forecast) struct Charge<'a> {
    pub(in crate::forecast) quota: &'a Quota,
    pub(super) resource: &'a str,
    pub(super) amount: Quantity,
    hard: Quantity,
}

/// For a pod that has not finished.
pub(in crate::forecast) fn charges<'a>(
    context: &Context<'a>,
    namespace: &str,
    spec: &PodSpec,
) -> Vec<Charge<'a>> {
    let lines = covering(context, namespace, spec).flat_map(|quota| {
        quota.spec.hard.iter().map(move |(resource, hard)| Charge {
            quota,
            resource,
            amount: match is_about_claims(resource) {
                true => claim_usage(context, quota, spec, resource),
                false => usage(spec, resource),
            },
            hard: *hard,
        })
    });
    Vec::from_iter(lines.filter(|charge| charge.amount > Quantity::ZERO))
}

pub(in crate::forecast) fn charges_of<'a>(context: &Context<'a>, pod: &Pod) -> Vec<Charge<'a>> {
    let mut charges = charges(context, &pod.meta.namespace, &pod.spec);
    charges.retain(|charge| !pod.is_finished() || charge.resource == OBJECT_COUNT);
    charges
}

/// The quota with the use of each line that its controller has not counted yet.
pub(in crate::forecast) fn recounted(context: &Context, quota: &Quota) -> Quota {
    let pods = context.snapshot.all_in::<Pod>(&quota.meta.namespace);
    let pods = Vec::from_iter(pods.filter(|pod| quota.scopes().all(|it| in_scope(&pod.spec, &it))));
    let used = quota.spec.hard.iter().map(|(line, _)| {
        let counted = pods
            .iter()
            .filter(|pod| !pod.is_finished() || line == OBJECT_COUNT);
        let used = counted.map(|pod| usage(&pod.spec, line)).sum();
        (line.clone(), used)
    });
    let stored = context
        .snapshot
        .get::<Quota>(&quota.meta.namespace, &quota.meta.name);
    let mut recounted = quota.clone();
    recounted.status = stored.map(|it| it.status.clone()).unwrap_or_default();
    recounted.status.used = recounted.status.used.or(&used.collect());
    recounted
}

/// Each line that has no room for one more such pod, with the limit that would.
pub(crate) fn lacking_room_for<'a>(
    context: &Context<'a>,
    pod: &Pod,
) -> Vec<(&'a Quota, &'a str, Quantity)> {
    let charges = charges(context, &pod.meta.namespace, &pod.spec).into_iter();
    let lacking = charges.filter_map(|charge| {
        let needed = QuotaUsage::default().used(&charge) + charge.amount;
        (needed > charge.hard).then_some((charge.quota, charge.resource, needed))
    });
    lacking.collect()
}

/// A quota on CPU or memory refuses a container that does not say how much it wants.
pub(super) fn check_declared(context: &Context, pod: &AdmissionRequest) -> Result<(), Finding> {
    for quota in covering(context, pod.namespace, &pod.spec) {
        if let Some((line, container)) = undeclared(quota, &pod.spec) {
            return Err(Finding::new(
                Reason::QuotaExceeded,
                format!(
                    "ResourceQuota {} counts {line}, which container {} does not set, so it \
                     refuses the replacement.",
                    quota.meta.name, container.name
                ),
                "Set it in the template, or give the namespace a LimitRange with a default.",
            ));
        }
    }
    Ok(())
}

/// A quota that was there before the pod, and refuses it.
pub(super) fn broken_by(context: &Context, pod: &Pod) -> Option<String> {
    let quota = covering(context, &pod.meta.namespace, &pod.spec).find(|quota| {
        quota.meta.is_older_than(&pod.meta) && undeclared(quota, &pod.spec).is_some()
    })?;
    Some(format!("ResourceQuota {}", quota.meta.name))
}

fn undeclared<'s>(quota: &'s Quota, spec: &'s PodSpec) -> Option<(&'s str, &'s Container)> {
    if spec.resources != Default::default() {
        return None;
    }
    quota.spec.hard.iter().find_map(|(line, _)| {
        let (side, resource) = side_and_resource(line);
        let mut containers = spec.all_containers();
        let silent = containers.find(|c| !side.of(&c.resources).has(resource))?;
        matches!(resource, "cpu" | "memory").then_some((line.as_str(), silent))
    })
}

fn covering<'a>(
    context: &Context<'a>,
    namespace: &str,
    spec: &PodSpec,
) -> impl Iterator<Item = &'a Quota> {
    context
        .snapshot
        .all_in::<Quota>(namespace)
        .filter(|quota| quota.scopes().all(|scope| in_scope(spec, &scope)))
}

fn in_scope(spec: &PodSpec, scope: &Requirement) -> bool {
    let best_effort = || {
        let lists = spec.all_resources();
        let mut amounts = lists.flat_map(|list| list.requests.iter().chain(list.limits.iter()));
        !amounts.any(|(name, amount)| {
            matches!(name.as_str(), "cpu" | "memory") && *amount > Quantity::ZERO
        })
    };
    match scope.key.as_str() {
        "Terminating" => spec.active_deadline_seconds.is_some(),
        "NotTerminating" => spec.active_deadline_seconds.is_none(),
        "BestEffort" => best_effort(),
        "NotBestEffort" => !best_effort(),
        "PriorityClass" => {
            scope.accepts(Some(spec.priority_class_name.as_str()).filter(|name| !name.is_empty()))
        }
        "CrossNamespacePodAffinity" => spec
            .all_affinity_terms()
            .any(|term| term.crosses_namespaces()),
        _ => false,
    }
}

fn side_and_resource(line: &str) -> (Side, &str) {
    match line.split_once('.') {
        Some(("limits", resource)) => (Side::Limits, resource),
        Some(("requests", resource)) => (Side::Requests, resource),
        _ => (Side::Requests, line),
    }
}

fn usage(spec: &PodSpec, line: &str) -> Quantity {
    let (side, resource) = side_and_resource(line);
    match resource {
        "pods" | OBJECT_COUNT => Quantity::ONE,
        "cpu" | "memory" | "ephemeral-storage" => resource_requests::total(spec, resource, side),
        // Extended resources are counted only under the `requests.` prefix.
        _ if side == Side::Requests && (line != resource || line.starts_with("hugepages-")) => {
            resource_requests::total(spec, resource, side)
        }
        _ => Quantity::ZERO,
    }
}

/// The class that a line is limited to, if any, and what it counts.
fn class_and_resource(line: &str) -> (Option<&str>, &str) {
    match line.split_once(".storageclass.storage.k8s.io/") {
        Some((class, resource)) => (Some(class), resource),
        None => (None, line),
    }
}

fn is_about_claims(line: &str) -> bool {
    matches!(
        class_and_resource(line).1,
        "requests.storage" | "persistentvolumeclaims" | "count/persistentvolumeclaims"
    )
}

/// The claim of an ephemeral volume comes and goes with its pod, so the pod is charged for it.
fn claim_usage(context: &Context, quota: &Quota, spec: &PodSpec, line: &str) -> Quantity {
    if quota.scopes().next().is_some() {
        return Quantity::ZERO;
    }
    let (class, resource) = class_and_resource(line);
    let ephemeral = spec.volumes.iter().filter_map(|v| v.ephemeral.as_ref());
    ephemeral
        .map(|volume| &volume.volume_claim_template.spec)
        .filter(|claim| class.is_none_or(|class| class == context.storage_class_of(claim, None)))
        .map(|claim| match resource {
            "requests.storage" => claim.resources.requests.amount("storage"),
            _ => Quantity::ONE,
        })
        .sum()
}

/// How the use of each quota has changed since the snapshot.
#[derive(Default)]
pub(in crate::forecast) struct QuotaUsage<'a>(HashMap<(&'a str, &'a str, &'a str), Quantity>);

impl<'a> QuotaUsage<'a> {
    fn key(charge: &Charge<'a>) -> (&'a str, &'a str, &'a str) {
        let meta = &charge.quota.meta;
        (&meta.namespace, &meta.name, charge.resource)
    }

    fn used(&self, charge: &Charge<'a>) -> Quantity {
        let stored = charge.quota.status.used.amount(charge.resource);
        stored + self.0.get(&Self::key(charge)).copied().unwrap_or_default()
    }

    /// The first charge that does not fit.
    pub(in crate::forecast) fn exceeded(&self, charges: &[Charge<'a>]) -> Option<Charge<'a>> {
        charges
            .iter()
            .copied()
            .find(|charge| self.used(charge) + charge.amount > charge.hard)
    }

    pub(in crate::forecast) fn take(&mut self, charges: &[Charge<'a>]) {
        self.adjust(charges, std::ops::Add::add);
    }

    pub(in crate::forecast) fn refund(&mut self, charges: &[Charge<'a>]) {
        self.adjust(charges, std::ops::Sub::sub);
    }

    fn adjust(&mut self, charges: &[Charge<'a>], by: fn(Quantity, Quantity) -> Quantity) {
        for charge in charges {
            let change = self.0.entry(Self::key(charge)).or_default();
            *change = by(*change, charge.amount);
        }
    }

    /// The quotas whose use has changed, with that use in their status.
    pub(in crate::forecast) fn changed_quotas(&self, context: &Context) -> Vec<Quota> {
        let mut quotas = HashMap::default();
        for (&(namespace, name, resource), &change) in &self.0 {
            let stored = context.snapshot.get::<Quota>(namespace, name);
            let Some(stored) = stored.filter(|_| change != Quantity::ZERO) else {
                continue;
            };
            let quota = (quotas.entry((namespace, name))).or_insert_with(|| stored.clone());
            let used = &mut quota.status.used;
            let now = used.amount(resource) + change;
            *used = used.with([(resource.into(), now)]);
        }
        quotas.into_values().collect()
    }

    pub(in crate::forecast) fn refusal(&self, charge: &Charge<'a>) -> Finding {
        let (name, resource) = (&charge.quota.meta.name, charge.resource);
        let [wanted, used, hard] =
            [charge.amount, self.used(charge), charge.hard].map(|q| q.display(resource));
        let (refused, symptom) = match is_about_claims(resource) {
            true => ("the claim of the replacement's ephemeral volume", ""),
            false => ("the replacement", " No Pending pod will show the problem."),
        };
        Finding::new(
            Reason::QuotaExceeded,
            format!(
                "ResourceQuota {name} refuses {refused}: it needs {wanted} {resource}, with \
                 {used} of {hard} still in use."
            ),
            format!("Raise {resource} in ResourceQuota {name}, or free some.{symptom}"),
        )
    }
}
