//! A node whose processor the pod's images may not be built for. The scheduler does not look.

use foldhash::{HashMap, HashSet};

use super::{Arrival, Force, NodeList, Obstacle};
use crate::api::Reason;
use crate::cluster::{Extent, Health, Image, Key, Node, PodSpec, Snapshot, Text};

const LABELS: [&str; 2] = ["kubernetes.io/arch", "beta.kubernetes.io/arch"];

/// What each architecture has made of each image. Empty where all nodes have the same one.
#[derive(Default)]
pub(super) struct Architectures(HashMap<Text, Record>);

#[derive(Default)]
struct Record {
    /// A pod with the image is Ready there, or has succeeded.
    run: HashSet<Image>,
    /// A node lists the image. A runtime may well pull one that it cannot run.
    listed: HashSet<Image>,
    /// A pod with the image is not Ready, and has been restarted.
    crashing: HashMap<Image, Key>,
}

pub(super) fn of(node: &Node) -> Option<&Text> {
    LABELS.iter().find_map(|key| node.meta.labels.get(key))
}

impl Architectures {
    pub(super) fn of(snapshot: &Snapshot) -> Self {
        let mut all = Self::default();
        let mut names = snapshot.nodes().iter().filter_map(|node| of(node));
        let first = names.next();
        if names.all(|name| Some(name) == first) {
            return all;
        }
        for (id, node) in snapshot.nodes().iter().enumerate() {
            let Some(name) = of(node) else { continue };
            let record = all.0.entry(name.clone()).or_default();
            record.listed.extend(node.status.images.all());
            for pod in snapshot.pods_on(id).iter().map(|&id| &snapshot.pods()[id]) {
                let images = pod.spec.all_containers().map(|container| container.image);
                if pod.is_ready() || pod.state.phase == "Succeeded" {
                    record.run.extend(images);
                } else if pod.state.health == Health::Failing && pod.state.restarts > 0 {
                    (record.crashing).extend(images.map(|image| (image, pod.meta.key())));
                }
            }
        }
        all
    }
}

/// Whether its authors have said that it runs there.
fn is_declared(spec: &PodSpec, architecture: &Text) -> bool {
    let is_label = |key: &Text| LABELS.contains(&key.as_str());
    let affinity = spec.affinity.iter().map(|it| &it.node_affinity);
    let terms = affinity.flat_map(|affinity| {
        let required = (affinity.required.iter()).flat_map(|it| &it.node_selector_terms);
        required.chain(affinity.preferred.iter().map(|it| &it.preference))
    });
    let mut requirements = terms.flat_map(|term| &term.match_expressions);
    (LABELS.iter()).any(|key| spec.node_selector.is(key, architecture))
        || spec.tolerations.iter().any(|it| is_label(&it.key))
        || requirements.any(|it| is_label(&it.key) && it.accepts(Some(architecture)))
}

impl Arrival<'_, '_> {
    /// The containers' images that have not run on that architecture, if it is new to the pod.
    fn untried_images(&self, architecture: &Text) -> impl Iterator<Item = Image> {
        let is_other = (self.old_node.and_then(of)).is_some_and(|old| old != architecture);
        let record = self.images().architectures.0.get(architecture);
        let spec = Some(self.pod.spec()).filter(|_| is_other);
        let images = spec.into_iter().flat_map(PodSpec::all_containers);
        images
            .map(|container| container.image)
            .filter(move |image| {
                image.is_known() && record.is_none_or(|record| !record.run.contains(image))
            })
    }

    /// Whether the real nodes all have one architecture. Only a new node can then be untried.
    pub(in crate::forecast) fn has_one_architecture(&self) -> bool {
        self.images().architectures.0.is_empty()
    }

    /// Whether nothing shows that the pod runs on the node's architecture. Most images are built
    /// for several, so that counts only where the pod has no other choice.
    pub(in crate::forecast) fn is_untried(&self, node: &Node) -> bool {
        if self.has_one_architecture() && node.status.images.extent != Extent::NewNode {
            return false;
        }
        of(node).is_some_and(|architecture| {
            let record = self.images().architectures.0.get(architecture);
            let is_listed =
                |image: Image| record.is_some_and(|it| it.listed.contains(&image.as_listed()));
            !self.untried_images(architecture).all(is_listed)
                && !is_declared(self.pod.spec(), architecture)
        })
    }

    /// For a node that [`Self::is_untried`], where every node with room is.
    pub(in crate::forecast) fn untried_architecture(&self, node: &Node) -> Option<Obstacle> {
        let (new, old) = (of(node)?, of(self.old_node?)?);
        let why = format!(
            "whose architecture is {new}. It runs on {old}, no {old} node has room for it, and \
             nothing shows that its images run on {new}"
        );
        let remedy = format!("Check that its images are built for {new}, or add room on {old}.");
        let reason = Reason::LandsOnOtherArchitecture;
        Some(Obstacle::new(reason, Force::MayStop, node, why, remedy))
    }

    /// A pod that crashes on that architecture, with an image of this one that never ran there.
    fn crashing_on(&self, architecture: &Text) -> Option<&Key> {
        let record = self.images().architectures.0.get(architecture)?;
        (self.untried_images(architecture)).find_map(|image| record.crashing.get(&image))
    }
}

pub(super) fn suspects(arrival: &Arrival) -> Vec<NodeList> {
    let nodes = arrival.context.snapshot.nodes();
    let names = arrival.images().architectures.0.keys();
    let failing = names.filter(|name| arrival.crashing_on(name).is_some());
    let nodes_of = |name: &Text| {
        let find = || {
            (0..nodes.len())
                .filter(|&id| of(&nodes[id]) == Some(name))
                .collect()
        };
        arrival
            .cache
            .nodes_by_architecture
            .get_or(name.clone(), find)
    };
    failing.map(nodes_of).collect()
}

pub(super) fn obstacle(arrival: &Arrival, node: &Node) -> Option<Obstacle> {
    if arrival.has_one_architecture() {
        return None;
    }
    let (new, old) = (of(node)?, of(arrival.old_node?)?);
    let witness = arrival.crashing_on(new)?;
    Some(Obstacle::new(
        Reason::LandsOnOtherArchitecture,
        Force::MayStop,
        node,
        format!(
            "whose architecture is {new}. Pod {witness} has the same image and crashes on {new}, \
             where no pod with that image is Ready"
        ),
        format!("Build the image for {new}, or add the nodeSelector kubernetes.io/arch: {old}."),
    ))
}
