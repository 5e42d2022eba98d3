//! An image that the node does not have, and cannot pull (kubelet, `images/image_manager.go`).

use std::cell::OnceCell;

use foldhash::HashMap;

use super::{Arrival, Force, NodeList, Obstacle, architecture};
use crate::api::Reason;
use crate::cluster::{
    Container, DaemonSet, Extent, Image, List, Named, Node, Pod, PodSpec, PullPolicy, Snapshot,
    Text,
};
use crate::forecast::{
    context::{Context, grouped},
    memo::Memo,
    scheduler::runs_daemon,
};

/// A few pods tell as much as the thousands of a DaemonSet.
const MOST_FAILURES_KEPT: usize = 16;

/// The pulls that fail, by image.
pub(super) struct Pulls(HashMap<Image, Vec<Failure>>);

struct Failure {
    pod: Pod,
    architecture: Option<Text>,
    /// Another node has pulled the image since, so the fault is that of this pod's node.
    is_local: bool,
}

#[derive(Default)]
pub(super) struct NodesLacking {
    by_image: Memo<Pull, NodeList>,
    any_node_has_list: OnceCell<bool>,
}

/// All of a container and its pod that decides which nodes may not get the image.
#[derive(PartialEq, Eq, Hash)]
struct Pull {
    image: Image,
    policy: PullPolicy,
    secrets: List<Named>,
    /// Of the old node, if there is one.
    architecture: Option<Option<Text>>,
    is_large: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Presence {
    Present,
    Absent,
    Unknown,
}

impl Pulls {
    pub(super) fn of(snapshot: &Snapshot) -> Self {
        let unready = snapshot.unready_pods().iter();
        let failing = unready.map(|&id| &*snapshot.pods()[id]).flat_map(|pod| {
            let images = pod.state.missing_images.iter().copied();
            let is_pulled = |image: &Image| policy_in(&pod.spec, *image) != Some(PullPolicy::Never);
            images.filter(is_pulled).map(move |image| (image, pod))
        });
        let mut pulls = Self(HashMap::default());
        for (image, mut pods) in grouped(failing) {
            pods.sort_by_key(|pod| std::cmp::Reverse(pod.meta.creation_timestamp));
            let failure = |pod: &&Pod| Failure {
                pod: Pod::clone(pod),
                architecture: (snapshot.get("", &pod.node).and_then(architecture::of)).cloned(),
                is_local: false,
            };
            let failures = pods.iter().take(MOST_FAILURES_KEPT).map(failure);
            pulls.0.insert(image, failures.collect());
        }
        if !pulls.0.is_empty() {
            pulls.note_later_successes(snapshot);
        }
        pulls
    }

    /// A pod that runs has pulled its image if its policy is Always, or if its node is new.
    fn note_later_successes(&mut self, snapshot: &Snapshot) {
        for cohort in snapshot.cohorts() {
            for container in snapshot.sample_of(cohort).spec.all_containers() {
                let Some(failures) = self.0.get_mut(&container.image) else {
                    continue;
                };
                let pods = snapshot.pods_of(cohort).map(|id| &*snapshot.pods()[id]);
                for pod in pods.filter(|pod| pod.has_started()) {
                    let puller = match container.pull_policy() {
                        PullPolicy::Always => Some(&pod.meta),
                        _ => snapshot.get::<Node>("", &pod.node).map(|node| &node.meta),
                    };
                    for failure in failures.iter_mut() {
                        failure.is_local |=
                            puller.is_some_and(|it| failure.pod.meta.is_older_than(it));
                    }
                }
            }
        }
    }
}

fn policy_in(spec: &PodSpec, image: Image) -> Option<PullPolicy> {
    let container = spec.all_containers().find(|it| it.image == image)?;
    Some(container.pull_policy())
}

impl Failure {
    /// What it says of the same pull on that node, if anything.
    fn force_on(&self, arrival: &Arrival, node: &Node) -> Option<Force> {
        let own = &arrival.pod.spec().image_pull_secrets;
        let theirs = &self.pod.spec.image_pull_secrets;
        // An image that runs on one architecture may not be built for another.
        let is_like = |node: &Node| architecture::of(node) == self.architecture.as_ref();
        let reaches = match self.is_local {
            true => self.pod.node == node.meta.name,
            false => is_like(node) || arrival.old_node.is_none_or(is_like),
        };
        if !reaches || (theirs.is_empty() && !own.is_empty()) {
            None
        } else if own.iter().all(|secret| theirs.contains(secret)) {
            Some(Force::Stops)
        } else {
            Some(Force::MayStop)
        }
    }
}

fn presence(arrival: &Arrival, container: &Container, node: &Node) -> Presence {
    let (context, image, list) = (arrival.context, container.image, &node.status.images);
    let runs_it = |pod: &Pod| pod.has_started() && policy_in(&pod.spec, image).is_some();
    let misses_it = |pod: &Pod| pod.state.missing_images.contains(&image);
    // The API server leaves an empty list out, and so does a snapshot of an earlier release.
    let lists_are_kept = || {
        let has_list = |it: &Node| matches!(it.status.images.extent, Extent::Whole | Extent::Cut);
        let look = || context.snapshot.nodes().iter().any(|node| has_list(node));
        *arrival
            .cache
            .nodes_lacking
            .any_node_has_list
            .get_or_init(look)
    };
    match list.extent {
        Extent::NewNode if is_pulled_by_daemon(context, container, node) => Presence::Present,
        Extent::NewNode => Presence::Absent,
        _ if list.has(image) || context.pods_on(node).any(runs_it) => Presence::Present,
        Extent::Whole => Presence::Absent,
        Extent::Unreported if lists_are_kept() => Presence::Absent,
        _ if context.pods_on(node).any(misses_it) => Presence::Absent,
        Extent::Cut | Extent::Unreported => Presence::Unknown,
    }
}

/// Whether a DaemonSet brings a new node the image, which the container itself never pulls.
fn is_pulled_by_daemon(context: &Context, container: &Container, node: &Node) -> bool {
    let sets = context.snapshot.all::<DaemonSet>();
    let mut templates = sets.filter_map(|set| set.spec.template.as_ref());
    container.pull_policy() == PullPolicy::Never
        && templates.any(|template| {
            policy_in(&template.spec, container.image).is_some_and(|it| it != PullPolicy::Never)
                && runs_daemon(&template.spec, node)
        })
}

/// The containers whose image a node may be unable to get.
fn in_doubt<'r>(arrival: &'r Arrival) -> impl Iterator<Item = &'r Container> {
    let pulls = &arrival.images().pulls;
    arrival.pod.spec().all_containers().filter(|container| {
        container.image.is_known()
            && (container.needs_preloading() || pulls.0.contains_key(&container.image))
    })
}

/// Whether the node needs an image that it may not get.
fn needs(arrival: &Arrival, container: &Container, node: &Node) -> Option<Force> {
    if container.pull_policy() == PullPolicy::Always {
        return Some(Force::Stops);
    }
    match presence(arrival, container, node) {
        Presence::Absent => Some(Force::Stops),
        Presence::Unknown if !container.needs_preloading() || is_large(arrival, container) => {
            Some(Force::MayStop)
        }
        Presence::Unknown | Presence::Present => None,
    }
}

/// Whether the image made it into the old node's full list, and so would probably be in another.
fn is_large(arrival: &Arrival, container: &Container) -> bool {
    let list = arrival.old_node.map(|node| &node.status.images);
    list.is_some_and(|list| list.extent == Extent::Cut && list.has(container.image))
}

/// Whether the node may have to pull one of the pod's images.
pub(super) fn must_pull(arrival: &Arrival, node: &Node) -> bool {
    let mut containers = arrival.pod.spec().all_containers();
    containers.any(|it| !it.needs_preloading() && needs(arrival, it, node).is_some())
}

/// Whether no other node fails to pull an image that this pod's node fails to.
pub(super) fn fails_only_there(arrival: &Arrival, pod: &Pod) -> bool {
    let pulls = &arrival.images().pulls.0;
    let mut failures = pod
        .state
        .missing_images
        .iter()
        .filter_map(|it| pulls.get(it));
    failures.any(|failures| failures.iter().all(|it| it.pod.node == pod.node))
}

pub(super) fn suspects(arrival: &Arrival) -> Vec<NodeList> {
    let nodes = arrival.context.snapshot.nodes();
    let of_container = |container: &Container| {
        let is_suspect = |node: &Node| {
            (container.needs_preloading() || worst_failure(arrival, container, node).is_some())
                && needs(arrival, container, node).is_some()
        };
        let find = || {
            (0..nodes.len())
                .filter(|&id| is_suspect(&nodes[id]))
                .collect()
        };
        let pull = Pull {
            image: container.image,
            policy: container.pull_policy(),
            secrets: arrival.pod.spec().image_pull_secrets.clone(),
            architecture: arrival.old_node.map(|it| architecture::of(it).cloned()),
            is_large: is_large(arrival, container),
        };
        arrival.cache.nodes_lacking.by_image.get_or(pull, find)
    };
    in_doubt(arrival).map(of_container).collect()
}

fn worst_failure<'r>(
    arrival: &'r Arrival,
    container: &Container,
    node: &Node,
) -> Option<(Force, &'r Pod)> {
    let failures = arrival.images().pulls.0.get(&container.image)?.iter();
    let telling = failures.filter_map(|it| Some((it.force_on(arrival, node)?, &it.pod)));
    telling.min_by_key(|(force, _)| *force)
}

pub(super) fn obstacle(arrival: &Arrival, node: &Node) -> Option<Obstacle> {
    let of_container = |container: &Container| {
        let need = needs(arrival, container, node)?;
        let (name, reason) = (&container.name, Reason::ImageUnavailable);
        let lacks = if need == Force::Stops {
            "lacks"
        } else {
            "may lack"
        };
        if container.pull_policy() == PullPolicy::Never {
            let why = format!(
                "which {lacks} the image of container {name}. Its imagePullPolicy is Never, so \
                 nothing pulls it"
            );
            let remedy = "Load the image onto the nodes that may take the pod, or push it to a \
                          registry and change the imagePullPolicy.";
            return Some(Obstacle::new(reason, need, node, why, remedy));
        }
        let failure = worst_failure(arrival, container, node);
        if failure.is_none() && container.needs_preloading() {
            let why = format!(
                "which {lacks} the image of container {name}. That image is named under \
                 localhost/, so it is probably in no registry"
            );
            let remedy =
                "Load the image onto the nodes that may take the pod, or push it to a registry.";
            return Some(Obstacle::new(reason, Force::MayStop, node, why, remedy));
        }
        let (force, witness) = failure?;
        let must_pull = match (container.pull_policy(), need) {
            (PullPolicy::Always, _) => "where imagePullPolicy: Always makes it pull",
            (_, Force::Stops) => "which has not cached",
            _ => "which may not have cached",
        };
        let why = format!(
            "{must_pull} the image of container {name}. Pod {} on {} already fails to pull that \
             image",
            witness.meta, witness.node
        );
        let remedy = format!(
            "Read the events of pod {}, and restore the image or the access to it before draining.",
            witness.meta
        );
        Some(Obstacle::new(reason, force.max(need), node, why, remedy))
    };
    let obstacles = in_doubt(arrival).filter_map(of_container);
    obstacles.min_by_key(|obstacle| obstacle.force)
}
