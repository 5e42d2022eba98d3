//! What the objects show by themselves, and no drain of one pod would.

use std::collections::BTreeSet;

use super::at_rest::AtRest;
use super::declared::{Declared, is_stored};
use super::{Question, remarks, shared_claims};
use crate::api::{Effect, Finding, Gap, Reason, Topic, Workload};
use crate::assess::{Evidence, Harm, Subject};
use crate::cluster::{Autoscaler, Budget, Coverage, Kind, Pod, Service, Snapshot};
use crate::forecast::{BudgetCache, Context, gap_of, losses_with, shared_services_lost_with};

/// Without these a workload, or what blocks it, can go unnoticed.
const NEEDED: [Kind; 6] = [
    Kind::Pod,
    Kind::Deployment,
    Kind::StatefulSet,
    Kind::CronJob,
    Kind::PodDisruptionBudget,
    Kind::HorizontalPodAutoscaler,
];

pub(super) fn evidence(question: &Question, at_rest: &AtRest) -> Evidence {
    let mut evidence = Evidence::default();
    let context = Context::new(&at_rest.snapshot, question.rules, question.now.into());
    let budgets = BudgetCache::default();
    for declared in &at_rest.declared {
        evidence
            .harms
            .extend(unprotected(declared, at_rest, &context, &budgets));
        let shared = shared_claims::harm(question.snapshot, declared, at_rest);
        evidence.harms.extend(shared);
        let unprobed = remarks::missing_probe(question, declared, at_rest, (&context, &budgets));
        if let Some((subject, finding)) = unprobed {
            evidence.add_note(subject, "", &finding);
        }
    }
    let autoscalers = question.snapshot.all::<Autoscaler>();
    for (subject, finding) in autoscalers.filter_map(|it| remarks::missing_target(question, it)) {
        evidence.add_note(subject, "", &finding);
    }
    for (kind, key) in question.manifests.custom_workloads.keys() {
        let finding = Finding::new(
            Reason::UnknownController,
            "An operator makes its pods, so a manifest does not show them.",
            "Run check on a cluster where it is installed.",
        );
        let subject = Subject::object(Workload::new(kind, &key.namespace, &key.name));
        evidence.harms.push(Harm {
            possible: true,
            ..Harm::with_effect(Effect::Down, subject, "", finding)
        });
    }
    for budget in question.snapshot.all::<Budget>() {
        if selects_no_known_pod(question.snapshot, budget, at_rest) {
            evidence
                .harms
                .extend(of_idle_budget(question, budget, at_rest));
        }
    }
    evidence.retain(|workload| question.covers(&workload.namespace));
    evidence.gaps.extend(gaps(question, at_rest));
    evidence
}

/// Names the shared Services of each workload whose harms tell of one.
pub(super) fn name_shared_services(question: &Question, at_rest: &AtRest, evidence: &mut Evidence) {
    let snapshot = &at_rest.snapshot;
    let context = Context::new(snapshot, question.rules, question.now.into());
    let harms = evidence.harms.iter();
    let shared = harms.filter(|harm| harm.finding.harm().topic() == Topic::SharedService);
    for workload in BTreeSet::from_iter(shared.map(|harm| &harm.subject.workload)) {
        let Some(pod) = at_rest.first_pod(workload) else {
            continue;
        };
        let cohorts = snapshot.cohorts_in(&workload.namespace);
        let own =
            cohorts.filter(|&it| snapshot.sample_of(it).meta.controller() == pod.meta.controller());
        let replicas = Vec::from_iter(own.flat_map(|cohort| snapshot.pods_of(cohort)));
        let Some(&first) = replicas.first() else {
            continue;
        };
        let services = shared_services_lost_with(&context, first, &replicas);
        evidence.shared_services.insert(workload.clone(), services);
    }
}

/// One drain leaves the other replicas up. The next may come before the replacement is Ready.
fn unprotected<'a>(
    declared: &Declared,
    at_rest: &'a AtRest,
    context: &Context<'a>,
    budgets: &BudgetCache<'a>,
) -> Option<Harm> {
    let meta = declared.object.meta();
    let is_set = declared.object.kind() == Kind::StatefulSet;
    let group = is_set
        .then(|| context.group_of(&meta.namespace, &meta.name))
        .flatten();
    let replicas = declared
        .object
        .replicas()
        .map(|_| {
            group
                .as_ref()
                .map_or(declared.pods, |group| group.replicas())
        })
        .filter(|&pods| pods > 1)?;
    let pod = at_rest.first_pod(&declared.name())?;
    let covered = (group.as_ref()).map_or_else(|| "its replicas".to_owned(), |it| it.title());
    let message = match context.snapshot.budgets_selecting(pod)[..] {
        [] => format!(
            "No budget covers {covered}, so drains that follow each other can take them all."
        ),
        [budget] if budgets.model(context, budget).slack() >= replicas => format!(
            "Its budget {} lets all {replicas} replicas go at once.",
            budget.meta.name
        ),
        _ => return None,
    };
    let mut finding = Finding::of(Reason::NoBudget, message);
    let snapshot = &at_rest.snapshot;
    let is_replica = |other: &Pod| {
        let mut sets = group.iter().flat_map(|group| &group.sets);
        other.meta.controller() == pod.meta.controller()
            || sets.any(|set| other.meta.is_controlled_by(&set.meta))
    };
    let replicas = snapshot
        .cohorts_in(&pod.meta.namespace)
        .filter(|&cohort| is_replica(snapshot.sample_of(cohort)));
    let replicas = Vec::from_iter(replicas.flat_map(|cohort| snapshot.pods_of(cohort)));
    let mut losses = losses_with(context, *replicas.first()?, &replicas).into_iter();
    finding.may_lead_to =
        losses.find(|reason| reason.is_outage() && reason.topic() == Topic::SharedService);
    Harm::new(Subject::of_pod(&at_rest.snapshot, pod), "", finding)
}

/// Whether it selects no pod that runs, or that a template in the input could make.
fn selects_no_known_pod(input: &Snapshot, budget: &Budget, at_rest: &AtRest) -> bool {
    let namespace = &budget.meta.namespace;
    let selects_in = |snapshot: &Snapshot| {
        let mut cohorts = snapshot.cohorts_in(namespace);
        cohorts.any(|cohort| budget.selects(&snapshot.sample_of(cohort).meta.labels))
    };
    let mut scaled_to_zero = at_rest
        .declared
        .iter()
        .filter(|each| each.pods == 0 && each.object.meta().namespace == *namespace);
    !selects_in(input)
        && !selects_in(&at_rest.snapshot)
        && !scaled_to_zero.any(|each| budget.selects(&each.template().labels))
}

fn of_idle_budget(question: &Question, budget: &Budget, at_rest: &AtRest) -> Option<Harm> {
    let (meta, namespace) = (&budget.meta, &budget.meta.namespace);
    let subject = Subject::object(Workload::new(
        Kind::PodDisruptionBudget.name(),
        namespace,
        &meta.name,
    ));
    let custom = question.manifests.custom_workloads.iter();
    let custom = Vec::from_iter(custom.filter(|((_, key), _)| key.namespace == *namespace));
    if !custom.is_empty() {
        // The operators' pods are not shown, so any of them may be the budget's.
        let most = custom
            .iter()
            .map(|(_, replicas)| replicas.unwrap_or(i32::MAX))
            .max()?;
        let is_shut_at = |pods: i32| budget.desired_of(pods) >= pods;
        let is_always_shut = is_shut_at(MANY_PODS);
        let message = if is_always_shut {
            "It allows no disruption, whichever pods an operator makes for it.".to_owned()
        } else {
            format!(
                "It needs {} healthy, and no operator's resource here asks for more pods than {most}.",
                budget.desired_of(most)
            )
        };
        let finding = Finding::new(
            Reason::BudgetNeverOpens,
            message,
            "Run more replicas, or set maxUnavailable: 1.",
        );
        return (is_always_shut || (most > 0 && is_shut_at(most.min(MANY_PODS)))).then(|| Harm {
            possible: !is_always_shut,
            ..Harm::with_effect(Effect::Stops, subject, "", finding)
        });
    }
    let is_unread =
        |kind: &Kind| matches!(question.snapshot.coverage(*kind), Coverage::Incomplete(_));
    let may_have_pods = at_rest
        .without_template
        .iter()
        .any(|it| it.meta().namespace == *namespace);
    // An operator may keep a budget ready for pods that it labels later.
    if may_have_pods || !meta.owner_references.is_empty() || NEEDED.iter().any(is_unread) {
        return None;
    }
    let message = match &budget.spec.selector {
        Some(selector) => format!(
            "No pod of namespace {namespace} has {}, so it protects nothing.",
            **selector
        ),
        None => "It has no selector, so it protects nothing.".to_owned(),
    };
    Harm::new(
        subject,
        "",
        Finding::of(Reason::BudgetSelectsNothing, message),
    )
}

/// A budget that is shut over this many pods is shut over any number.
const MANY_PODS: i32 = 1_000_000;

fn gaps(question: &Question, at_rest: &AtRest) -> Vec<Gap> {
    let input = question.snapshot;
    // Manifests hold only the kinds that they need, and a dump must show each.
    let is_needed = |kind: &Kind| question.is_cluster || *input.coverage(*kind) != Coverage::Unseen;
    let of_kinds = NEEDED
        .into_iter()
        .filter(is_needed)
        .filter_map(|kind| gap_of(input, kind, kind == Kind::Pod && !input.nodes().is_empty()));
    // A snapshot keeps no template of a CronJob, nor an older one of a DaemonSet. Their pods speak
    // for them.
    let patches = at_rest
        .without_template
        .iter()
        .filter(|object| question.covers(&object.meta().namespace) && !is_stored(object.meta()));
    let of_patches = patches.map(|object| {
        Gap::new(
            object.kind(),
            format!(
                "{} {} has no pod template with a container.",
                object.kind(),
                object.meta()
            ),
            "It cannot be judged. If it is a patch, check the rendered result instead.",
        )
    });
    of_kinds
        .chain(of_patches)
        .chain(torn_apart(question, at_rest))
        .chain(question.unread.iter().cloned())
        .collect()
}

/// A chart often names its namespace in some templates only. The others are then put in `default`,
/// where a budget or a Service misses the pods that it was written for.
fn torn_apart(question: &Question, at_rest: &AtRest) -> Option<Gap> {
    if !question.manifests.has_guessed_namespace() {
        return None;
    }
    let input = question.snapshot;
    let budgets = input.all::<Budget>().filter_map(|budget| {
        let selector = budget.spec.selector.as_deref()?.clone();
        Some((Kind::PodDisruptionBudget, &budget.meta, selector))
    });
    let services = input
        .all::<Service>()
        .filter_map(|service| Some((Kind::Service, &service.meta, service.selector()?)));
    budgets.chain(services).find_map(|(kind, meta, selector)| {
        let selected = at_rest.declared.iter().filter(|it| selector.matches(&it.template().labels));
        let selected = Vec::from_iter(selected.map(Declared::name));
        if selected.iter().any(|it| it.namespace == meta.namespace) {
            return None;
        }
        let workload = selected.iter().find(|it| it.namespace == "default" || meta.namespace == "default")?;
        Some(Gap::new("Manifest", format!(
                "{kind} {meta} would select {workload}, but one of them names no namespace. Give it with -n."
            ), "Apart, they show nothing of what they do together."))
    })
}
