//! The cluster that the templates imply: every workload at its smallest, and all its pods Ready.
//!
//! One pod of each workload has a node to itself, whose drain shows what that workload alone does.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use anyhow::{Result, ensure};
use jiff::Timestamp;
use smol_str::format_smolstr;

use super::declared::{self, Declared};
use super::{Question, is_running, spacious_nodes};
use crate::api::Workload;
use crate::cluster::{
    Affinity, Budget, Cluster, Health, Key, Kind, Labels, Meta, NodeSelector, NodeSelectorTerm,
    Object, Pod, PodSpec, Preference, Requirement, Shared, Snapshot, Text, Uid,
};
use crate::forecast::owners;

/// Holds all the pods that are not drained.
const ELSEWHERE: &str = "the other nodes";
/// Kubernetes supports 150,000 in a cluster.
const MOST_PODS: i64 = 500_000;

pub(super) struct AtRest<'a> {
    pub(super) snapshot: Snapshot,
    pub(super) declared: Vec<Declared<'a>>,
    pub(super) without_template: Vec<&'a Object>,
    /// For each workload to judge, the pod that has a node to itself.
    pub(super) first_pods: BTreeMap<Workload, Key>,
}

impl<'a> AtRest<'a> {
    pub(super) fn new(question: &'a Question) -> Result<Self> {
        let (mut declared, mut without_template) = (Vec::new(), Vec::new());
        for each in declared::all(question) {
            match each {
                Ok(workload) => declared.push(workload),
                Err(object) => without_template.push(object),
            }
        }
        let mut cluster = without_pods_of(question.snapshot, &declared);
        // Manifests are all that is installed, so a custom resource that they lack does not exist.
        if !question
            .snapshot
            .pods()
            .iter()
            .any(|pod| super::is_running(pod))
        {
            for kind in question.rules.custom_kinds() {
                cluster.custom_mut(&kind).is_complete = true;
            }
        }
        let (mut first_pods, mut pods) = (BTreeMap::new(), 0);
        for (number, workload) in declared.iter().enumerate() {
            let (kind, meta) = (workload.object.kind(), workload.object.meta());
            pods += i64::from(workload.pods);
            ensure!(
                pods <= MOST_PODS,
                "with {kind} {meta} the input asks for more than {MOST_PODS} pods, which is the \
                 most that check makes up"
            );
            let first = add(&mut cluster, workload, number);
            if let Some(first) = first.filter(|_| question.covers(&meta.namespace)) {
                first_pods.insert(workload.name(), first);
            }
        }
        Ok(Self {
            snapshot: spacious_nodes::with_nodes(cluster),
            declared,
            without_template,
            first_pods,
        })
    }

    pub(super) fn first_pod(&self, workload: &Workload) -> Option<&Pod> {
        let key = self.first_pods.get(workload)?;
        self.snapshot.get(&key.namespace, &key.name)
    }
}

/// The pods of operators stay, since they may share a budget or a Service with the others.
fn without_pods_of(input: &Cluster, declared: &[Declared]) -> Cluster {
    let objects = declared.iter().map(|workload| workload.object);
    let remade = BTreeSet::from_iter(objects.map(|it| (it.kind(), it.meta().key())));
    let mut cluster = input.clone();
    // Whether a template is admitted shows only in a running pod: webhooks may change it first.
    for kind in [Kind::ResourceQuota, Kind::LimitRange, Kind::ServiceAccount] {
        cluster.clear(kind);
    }
    for mut namespace in input.objects(Kind::Namespace).cloned() {
        let labels = &mut namespace.meta_mut().labels;
        let is_kept = |(key, _): &&(Text, Text)| !key.starts_with("pod-security.kubernetes.io/");
        *labels = labels.iter().filter(is_kept).cloned().collect();
        cluster.insert(namespace);
    }
    for kind in [Kind::Pod, Kind::ReplicaSet, Kind::Job] {
        for object in input.objects(kind) {
            let chain = owners::chain(input, object.meta());
            let top = chain.last().map_or(Some(object), owners::Link::object);
            cluster.remove(kind, &object.meta().key());
            match object {
                _ if top.is_some_and(|top| remade.contains(&(top.kind(), top.meta().key()))) => {}
                Object::Pod(pod) if is_running(pod) && pod.is_active() => {
                    cluster.insert(ready_pod(pod.meta.clone(), &pod.spec, ELSEWHERE));
                }
                Object::Pod(_) => {}
                _ => _ = cluster.insert(object.clone()),
            }
        }
    }
    // The forecast counts for itself where a budget has no status.
    for budget in input.all::<Budget>() {
        cluster.insert(Object::PodDisruptionBudget(Arc::new(Budget {
            status: Default::default(),
            ..budget.clone()
        })));
    }
    cluster
}

/// Adds the workload with its pods, and returns the first of them.
fn add(cluster: &mut Cluster, workload: &Declared, number: usize) -> Option<Key> {
    let template = workload.template();
    let named = match workload.object {
        Object::Pod(pod) => &pod.node,
        _ => &template.spec.node_name,
    };
    let pin = Some(named).filter(|name| !name.is_empty());
    let pin = pin.or(spacious_nodes::only_hostname(&template.spec));
    let node = pin.map_or_else(|| format_smolstr!("node {number}"), Text::clone);
    let spec = Shared::new(drawn_to(&node, spacious_nodes::anywhere(&template.spec)));

    let owner = add_controllers(cluster, workload, &spec, number);
    let mut first = None;
    for index in 0..workload.pods {
        let mut meta = Meta {
            namespace: workload.object.meta().namespace.clone(),
            labels: template.labels.clone(),
            annotations: workload.maker.meta().annotations.clone(),
            owner_references: owner.iter().map(Object::as_controller).collect(),
            creation_timestamp: Some(Timestamp::UNIX_EPOCH.into()),
            ..Meta::default()
        };
        name_pod(&mut meta, workload.object, index);
        let node = if index == 0 { &node } else { ELSEWHERE };
        first.get_or_insert_with(|| meta.key());
        cluster.insert(ready_pod(meta, &spec, node));
    }
    first
}

/// Returns the nearest controller of the pods.
fn add_controllers(
    cluster: &mut Cluster,
    workload: &Declared,
    spec: &PodSpec,
    number: usize,
) -> Option<Object> {
    let declared = workload.object.meta();
    let fresh = |name: Text, level: u64| Meta {
        name,
        namespace: declared.namespace.clone(),
        uid: Uid::Uuid(uuid::Uuid::from_u64_pair(level, number as u64)),
        generation: 1,
        ..Meta::default()
    };
    let mut top = scaled(workload.object.clone(), workload.pods);
    // Its labels and annotations say which tool manages it.
    *top.meta_mut() = Meta {
        labels: declared.labels.clone(),
        annotations: declared.annotations.clone(),
        ..fresh(declared.name.clone(), 0)
    };
    let nearest = match top.kind() {
        Kind::Pod => return None,
        Kind::Deployment | Kind::CronJob => {
            let mut maker = scaled(workload.maker.clone(), workload.pods);
            let name = match cluster.object(maker.kind(), &declared.namespace, &declared.name) {
                Some(_) => format_smolstr!("{}-next", declared.name),
                None => declared.name.clone(),
            };
            *maker.meta_mut() = Meta {
                owner_references: vec![top.as_controller()].into(),
                ..fresh(name, 1)
            };
            cluster.insert(top);
            maker
        }
        _ => top,
    };
    let nearest = spacious_nodes::with_spec(nearest, |_| spec.clone());
    cluster.insert(nearest.clone());
    Some(nearest)
}

/// The controller with that many pods, and no past.
fn scaled(controller: Object, pods: i32) -> Object {
    let mut controller = controller.scaled(pods);
    match &mut controller {
        Object::ReplicaSet(set) | Object::ReplicationController(set) => {
            Arc::make_mut(set).status = Default::default();
        }
        Object::StatefulSet(set) => Arc::make_mut(set).status = Default::default(),
        Object::Job(job) => {
            let job = Arc::make_mut(job);
            (job.spec.suspend, job.status) = (false, Default::default());
        }
        _ => {}
    }
    controller
}

fn name_pod(meta: &mut Meta, workload: &Object, index: i32) {
    let name = &workload.meta().name;
    meta.name = match workload {
        Object::Pod(_) => name.clone(),
        Object::StatefulSet(set) => {
            let ordinal = i64::from(set.spec.ordinals.start) + i64::from(index);
            let name = format_smolstr!("{name}-{ordinal}");
            meta.labels = Labels::with(
                &meta.labels,
                [
                    ("statefulset.kubernetes.io/pod-name".into(), name.clone()),
                    (
                        "apps.kubernetes.io/pod-index".into(),
                        format_smolstr!("{ordinal}"),
                    ),
                ],
            );
            name
        }
        // Workloads of different kinds may share a name.
        _ => format_smolstr!("{name}-{}{index}", workload.kind().name().to_lowercase()),
    };
}

/// Lets the replacement choose between the spare nodes and its own, and prefer its own: the
/// scheduler favours the emptiest node, and a drained one is that.
fn drawn_to(node: &Text, mut spec: PodSpec) -> PodSpec {
    let among = |values: Vec<Text>| NodeSelectorTerm {
        match_expressions: vec![Requirement {
            key: spacious_nodes::HOSTNAME.into(),
            operator: "In".into(),
            values,
        }],
        ..NodeSelectorTerm::default()
    };
    if spec.node_selector.is_empty() {
        let spares = spacious_nodes::SPARES.into_iter().map(Text::from);
        let mut affinity: Affinity = spec.affinity.as_deref().cloned().unwrap_or_default();
        affinity.node_affinity.required = Some(Shared::new(NodeSelector {
            node_selector_terms: vec![among(spares.chain([node.clone()]).collect())],
        }));
        let preference = Preference {
            weight: 100,
            preference: among(vec![node.clone()]),
        };
        affinity.node_affinity.preferred = vec![preference].into();
        spec.affinity = Some(Shared::new(affinity));
    }
    spec
}

fn ready_pod(meta: Meta, spec: &Shared<PodSpec>, node: &str) -> Object {
    let pod = Pod::unscheduled(meta, spec).placed(&node.into(), Health::Ready);
    Object::Pod(Arc::new(pod))
}
