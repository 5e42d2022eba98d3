//! StatefulSets: a replacement has the same name and claims, and is made only once the old pod is
//! gone.

use std::{cmp::Reverse, ops::Range, rc::Rc};

use smol_str::format_smolstr;

use super::{
    cache::WorkloadContext,
    sync_errors,
    variants::{PodTemplate, PodVariants},
    workload::{
        MOST_VACANCIES, OrderedReady, Readiness, Replacement, ReplacementPlan, Trigger, Workload,
        WorkloadKind,
    },
};
use crate::api::{Fate, Reason};
use crate::cluster::{Pod, PodId, PodSpec, REVISION_HASH, StatefulSet, Text, Volume};
use crate::forecast::{
    admission::quota::QuotaUsage,
    context::{LONGEST_WAIT_SECONDS, OwnerKey},
    eviction::termination,
    notes::Notes,
    scheduler::ClaimSource,
    stateful_groups,
};

pub(super) fn plan<'a>(
    context: &WorkloadContext<'a>,
    pod: &'a Pod,
    set: &'a StatefulSet,
    notes: &mut Notes,
) -> ReplacementPlan<'a> {
    let workload = workload_of(context, set);
    let Some(ordinal) = wanted_ordinal(set, &pod.meta.name) else {
        let message = format!(
            "It is outside the ordinals that StatefulSet {} wants, so it is not recreated.",
            set.meta.name
        );
        notes.tell(Reason::NotWanted, message);
        return ReplacementPlan {
            workload: Some(workload),
            ..ReplacementPlan::settled(Fate::Lost)
        };
    };
    let set = Set {
        context,
        set,
        members: &workload.members,
    };
    if let Some(missing) = set.unexplained_vacancy(&workload) {
        notes.add_uncertain(
            Reason::ControllerFailing,
            format!(
                "{} has not created {missing}, though nothing that was read prevents it. It may \
                 fail to recreate this pod too.",
                workload.title()
            ),
            "Look for FailedCreate events with kubectl describe statefulset.",
        );
    }
    let replacement = set.replacement(ordinal, Some(pod), workload.readiness(context, pod));
    ReplacementPlan::replaced(workload.clone(), replacement, notes)
}

pub(super) fn workload_of<'a>(
    context: &WorkloadContext<'a>,
    set: &'a StatefulSet,
) -> Rc<Workload<'a>> {
    let key = (&*set.meta.namespace, "StatefulSet", &*set.meta.name);
    (context.workloads).get_or(key, || {
        let members = &context.active_pods_of(&set.meta);
        Rc::new(
            Set {
                context,
                set,
                members,
            }
            .workload(key),
        )
    })
}

/// A live set takes in an orphan that it selects and that has one of its names.
pub(super) fn adoption<'a>(
    context: &WorkloadContext<'a>,
    pod: &'a Pod,
    notes: &mut Notes,
) -> Option<ReplacementPlan<'a>> {
    let set: &StatefulSet = context
        .snapshot
        .get(&pod.meta.namespace, pod.meta.name.rsplit_once('-')?.0)?;
    if set.meta.is_deleting()
        || set.ordinal_of(&pod.meta.name).is_none()
        || !set.spec.selector.as_ref()?.matches(&pod.meta.labels)
    {
        return None;
    }
    let message = format!(
        "It has no controller, but StatefulSet {} selects it and will adopt it.",
        set.meta.name
    );
    notes.doubt(Reason::AwaitsAdoption, message);
    Some(plan(context, pod, set, notes))
}

/// The ordinal in the pod's name, if the set wants a pod with that ordinal.
pub(super) fn wanted_ordinal(set: &StatefulSet, pod_name: &str) -> Option<i64> {
    let ordinal = i64::from(set.ordinal_of(pod_name)?);
    ordinals(set).contains(&ordinal).then_some(ordinal)
}

fn ordinals(set: &StatefulSet) -> Range<i64> {
    let start = i64::from(set.spec.ordinals.start);
    start..start + i64::from(set.replicas())
}

struct Set<'s, 'a> {
    context: &'s WorkloadContext<'a>,
    set: &'a StatefulSet,
    members: &'s [PodId],
}

impl<'a> Set<'_, 'a> {
    fn workload(&self, key: OwnerKey<'a>) -> Workload<'a> {
        let (context, set) = (self.context, self.set);
        // A finished or terminating pod keeps its name taken only if it will never go.
        let stays = |pod: &Pod| {
            pod.is_active() || (pod.meta.is_deleting() && termination::hangs(context, pod))
        };
        let present = context
            .pods_of(&set.meta)
            .chain(context.snapshot.orphans(&set.meta.namespace));
        let mut present: Vec<_> = present
            .filter(|&id| stays(context.pod(id)) && sync_errors::is_own(set, context.pod(id)))
            .filter_map(|id| Some((wanted_ordinal(set, &context.pod(id).meta.name)?, id)))
            .collect();
        present.sort_unstable();
        let missing = ordinals(set).filter(|wanted| {
            present
                .binary_search_by_key(wanted, |(ordinal, _)| *ordinal)
                .is_err()
        });
        let missing: Vec<_> = missing.take(MOST_VACANCIES).collect();
        let sync_errors = sync_errors::find(context, set, &ordinals(set), &present, &missing);
        let vacancies = missing
            .into_iter()
            .map(|ordinal| self.replacement(ordinal, None, Readiness::ProbablyReady))
            .collect();
        let kind = if set.is_ordered() {
            WorkloadKind::Ordered(self.ordering(present))
        } else {
            WorkloadKind::Replicas
        };
        let stateful_group = context.group_of(&set.meta.namespace, &set.meta.name);
        let other_sets = (stateful_group.iter().flat_map(|group| &group.sets))
            .filter(|other| other.meta.name != set.meta.name);
        let pods_of_other_sets = other_sets.flat_map(|other| context.active_pods_of(&other.meta));
        let is_primary = |&id: &PodId| {
            let pod = context.pod(id);
            pod.is_healthy() && stateful_groups::is_primary(pod, set)
        };
        Workload {
            has_primary: stateful_group.is_some() && self.members.iter().any(is_primary),
            pods_of_other_sets: pods_of_other_sets.collect(),
            stateful_group,
            vacancies,
            sync_errors,
            ..Workload::new(key, self.members.to_vec(), kind)
        }
    }

    /// The name of the first missing pod, if by the rules the set would have created it. Unlike a
    /// ReplicaSet, it has no condition that says so.
    fn unexplained_vacancy(&self, workload: &Workload<'a>) -> Option<Text> {
        let (set, vacancy) = (self.set, workload.vacancies.first()?);
        let (ordinal, admitted) = (vacancy.ordinal?, vacancy.variants.expected.as_ref().ok()?);
        let name = format_smolstr!("{}-{ordinal}", set.meta.name);
        let exists = |name: &str| self.context.snapshot.get::<Pod>(&set.meta.namespace, name);
        let is_available = |lower| {
            exists(&format_smolstr!("{}-{lower}", set.meta.name)).is_some_and(|pod| {
                pod.is_active() && pod.is_ready() && set.ready_but_unavailable() == 0
            })
        };
        let is_explained = exists(&name).is_some()
            || workload
                .sync_errors
                .iter()
                .any(|error| error.stops(ordinal))
            || QuotaUsage::default().exceeded(&admitted.charges).is_some()
            || (set.is_ordered() && !(ordinals(set).start..ordinal).all(is_available));
        (!is_explained).then_some(name)
    }

    fn ordering(&self, members: Vec<(i64, PodId)>) -> OrderedReady {
        let has_long_min_ready = self.set.spec.min_ready_seconds > LONGEST_WAIT_SECONDS;
        let may_wait = |id: &PodId| has_long_min_ready && self.context.pod(*id).is_ready();
        let mut not_yet_available = Vec::from_iter(self.members.iter().copied().filter(may_wait));
        not_yet_available.sort_by_key(|&id| Reverse(self.context.pod(id).meta.creation_timestamp));
        not_yet_available.truncate(self.set.ready_but_unavailable());
        OrderedReady {
            members,
            has_long_min_ready,
            not_yet_available,
        }
    }

    /// Ordinals below the partition are recreated at the old revision. With no `rollingUpdate`
    /// block, the number of pods left at that revision serves as the partition.
    fn revision_for(&self, ordinal: i64, replaced: Option<&Pod>) -> &'a Text {
        let (strategy, status) = (&self.set.spec.update_strategy, &self.set.status);
        let leaves =
            replaced.is_some_and(|pod| pod.meta.labels.is(REVISION_HASH, &status.current_revision));
        let left = status.current_replicas.saturating_sub(leaves.into());
        let partition = strategy
            .rolling_update
            .as_ref()
            .map_or(left, |update| update.partition);
        let held_back = strategy.r#type != "OnDelete"
            && ordinal < ordinals(self.set).start + i64::from(partition);
        if held_back {
            &status.current_revision
        } else {
            &status.update_revision
        }
    }

    fn pods(&self) -> impl Iterator<Item = &'a Pod> {
        self.members.iter().map(|&id| self.context.pod(id))
    }

    fn replacement(
        &self,
        ordinal: i64,
        replaced: Option<&'a Pod>,
        mut readiness: Readiness,
    ) -> Replacement<'a> {
        let (set, revision) = (self.set, self.revision_for(ordinal, replaced));
        let at_revision = |pod: &&Pod| pod.meta.labels.is(REVISION_HASH, revision);
        let twin = replaced
            .filter(at_revision)
            .or_else(|| self.pods().find(at_revision));
        let is_latest = *revision == set.status.update_revision;
        // Old revisions are not read: a pod that runs one shows what it holds.
        let (labels, template) = match twin {
            Some(twin) if !is_latest => (&twin.meta.labels, twin.spec.as_template()),
            _ => (
                &set.spec.template.labels,
                PodSpec::clone(&set.spec.template.spec),
            ),
        };
        let name = format_smolstr!("{}-{ordinal}", set.meta.name);
        let identity = [
            ("statefulset.kubernetes.io/pod-name", name.clone()),
            ("apps.kubernetes.io/pod-index", format_smolstr!("{ordinal}")),
            (REVISION_HASH, revision.clone()),
        ];
        let unchanged = revision.is_empty() || replaced.filter(at_revision).is_some();
        let spec = self.with_claims(template, &name);
        let pod_template = PodTemplate {
            source: &set.meta,
            labels: labels.with(identity.map(|(key, value)| (Text::new_static(key), value))),
            spec: &spec,
            claims: ClaimSource {
                namespace: &set.meta.namespace,
                templates: &set.spec.volume_claim_templates,
            },
            siblings: set.spec.selector.as_deref(),
            // A container that an older template had is not one that a webhook added.
            running: replaced.filter(|_| unchanged).or(twin),
            origin: Some(&spec),
        };
        let mut variants = PodVariants::new(self.context, &pod_template);
        if !unchanged {
            readiness = match Readiness::of_revision(self.context, self.pods().filter(at_revision))
            {
                Readiness::Ready if replaced.is_none() => readiness,
                judged => judged,
            };
        }
        if (!is_latest && twin.is_none()) || self.is_rolling() {
            let message = format!(
                "StatefulSet {} is between two revisions, and this pod is recreated at \
                     {revision}.",
                set.meta.name
            );
            variants.notes.doubt(Reason::RolloutInProgress, message);
        }
        let min_ready = set.spec.min_ready_seconds;
        let may_wait =
            min_ready > LONGEST_WAIT_SECONDS || (min_ready > 0 && set.ready_but_unavailable() > 0);
        if may_wait && set.is_ordered() && ordinal > ordinals(set).start {
            variants.notes.add_uncertain(
                Reason::ReadinessUncertain,
                format!(
                    "StatefulSet {} recreates it only once every lower ordinal has been Ready for \
                     {min_ready} s.",
                    set.meta.name
                ),
                "Allow for that wait, or lower minReadySeconds.",
            );
        }
        Replacement {
            ordinal: Some(ordinal),
            ..Replacement::new(Rc::new(variants), Trigger::Gone, readiness)
        }
    }

    /// Whether the controller has pods left to replace by itself.
    fn is_rolling(&self) -> bool {
        let (set, latest) = (self.set, &self.set.status.update_revision);
        let outdated = |pod: &Pod| {
            set.ordinal_of(&pod.meta.name)
                .is_some_and(|o| self.revision_for(o.into(), Some(pod)) == latest)
                && !pod.meta.labels.is(REVISION_HASH, latest)
        };
        set.spec.update_strategy.r#type != "OnDelete"
            && set.status.current_revision != *latest
            && self.pods().any(outdated)
    }

    /// Claim templates are not among the template's volumes, and override those of the same name.
    fn with_claims(&self, mut spec: PodSpec, pod_name: &str) -> PodSpec {
        for template in &self.set.spec.volume_claim_templates {
            let name = &template.metadata.name;
            let claim = format_smolstr!("{name}-{pod_name}");
            spec.volumes.retain(|volume| volume.name != *name);
            spec.volumes.push(Volume::of_claim(name.clone(), claim));
        }
        spec
    }
}
