//! What the API server would refuse, where taking it would make the answer wrong.

use serde_json::Value;

use crate::cluster::{Cluster, IntOrPercent, Key, Kind, Object, Selector};
use crate::source::Written;
use crate::wording::nearest;

/// The fields of `spec` in Kubernetes 1.34 and Karpenter 1.13, for the kinds that most fixes edit.
fn spec_fields(kind: Kind) -> Option<&'static str> {
    Some(match kind {
        Kind::PodDisruptionBudget => {
            "maxUnavailable minAvailable selector unhealthyPodEvictionPolicy"
        }
        Kind::Deployment => {
            "minReadySeconds paused progressDeadlineSeconds replicas revisionHistoryLimit selector \
             strategy template"
        }
        Kind::StatefulSet => {
            "minReadySeconds ordinals persistentVolumeClaimRetentionPolicy podManagementPolicy \
             replicas revisionHistoryLimit selector serviceName template updateStrategy \
             volumeClaimTemplates"
        }
        Kind::HorizontalPodAutoscaler => {
            "behavior maxReplicas metrics minReplicas scaleTargetRef \
             targetCPUUtilizationPercentage"
        }
        Kind::NodePool => "disruption limits replicas template weight",
        _ => return None,
    })
}

/// The same for the parts of a NodePool's `spec`, each with its path.
const NODE_POOL_FIELDS: [(&str, &str); 3] = [
    (
        "spec.disruption",
        "budgets consolidateAfter consolidationPolicy",
    ),
    ("spec.template", "metadata spec"),
    (
        "spec.template.spec",
        "expireAfter nodeClassRef requirements startupTaints taints terminationGracePeriod",
    ),
];

fn check_fields(manifest: &Value, path: &str, known: &str) -> Result<(), String> {
    let part = path.split('.').fold(manifest, |part, name| &part[name]);
    let mut names = part.as_object().into_iter().flat_map(|part| part.keys());
    match names.find(|name| known.split(' ').all(|it| it != *name)) {
        Some(unknown) => {
            let hint = nearest(unknown, known.split(' '));
            Err(format!("{path} has no field {unknown}{hint}"))
        }
        None => Ok(()),
    }
}

/// Paths in the fields that facts hold.
fn immutable(kind: Kind) -> &'static [&'static str] {
    match kind {
        Kind::Deployment | Kind::ReplicaSet | Kind::DaemonSet => &["/spec/selector"],
        Kind::StatefulSet => &["/spec/selector", "/spec/podManagementPolicy"],
        Kind::Job => &[
            "/spec/backoffLimitPerIndex",
            "/spec/podFailurePolicy",
            "/spec/template",
        ],
        Kind::Pod => &[
            "/spec/affinity",
            "/spec/containers",
            "/spec/nodeName",
            "/spec/nodeSelector",
        ],
        Kind::PersistentVolume => &["/spec/nodeAffinity"],
        Kind::PersistentVolumeClaim => &["/spec/accessModes", "/spec/storageClassName"],
        Kind::StorageClass => &["/provisioner", "/volumeBindingMode"],
        Kind::PriorityClass => &["/value"],
        Kind::NodePool => &[
            "/spec/template/spec/nodeClassRef/group",
            "/spec/template/spec/nodeClassRef/kind",
        ],
        _ => &[],
    }
}

pub(super) fn check_manifest(
    cluster: &Cluster,
    kind: Kind,
    key: &Key,
    written: &Written,
) -> Result<(), String> {
    if ![kind.api_version(), "autoscaling/v1"].contains(&written.api_version.as_str()) {
        return Err(format!("it needs apiVersion: {}", kind.api_version()));
    }
    if let Some(known) = spec_fields(kind) {
        check_fields(&written.json, "spec", known)?;
    }
    if kind == Kind::NodePool {
        for (path, known) in NODE_POOL_FIELDS {
            check_fields(&written.json, path, known)?;
        }
    }
    let namespace = &key.namespace;
    let is_in_use = |kind: &Kind| cluster.objects_in(*kind, namespace).next().is_some();
    if kind.is_namespaced()
        && cluster.count(Kind::Node) > 0
        && cluster.is_complete(Kind::Namespace)
        && cluster.object(Kind::Namespace, "", namespace).is_none()
        && !Kind::ALL.iter().any(is_in_use)
    {
        let known = cluster.objects(Kind::Namespace).map(|it| &*it.meta().name);
        let hint = nearest(namespace, known);
        return Err(format!("there is no namespace {namespace}{hint}"));
    }
    Ok(())
}

pub(super) fn check_change(
    kind: Kind,
    before: Option<&Value>,
    after: &Value,
) -> Result<(), String> {
    let json = after.to_string();
    let object = (kind.decode(json.as_bytes())).map_err(|error| error.to_string())?;
    // A snapshot lacks a CronJob's template and a DaemonSet's selector, through no fault of a patch.
    let earlier = before
        .and_then(|before| problem_with(&kind.decode(before.to_string().as_bytes()).ok()?, before));
    if let Some(problem) = problem_with(&object, after).filter(|it| Some(it) != earlier.as_ref()) {
        return Err(match before {
            None => format!("it is new, and {problem}"),
            Some(_) => problem,
        });
    }
    // A Job that is only a manifest has not been created, so all of it can change.
    let Some(before) = before.filter(|it| kind != Kind::Job || it["metadata"]["uid"].is_string())
    else {
        return Ok(());
    };
    // Facts compare quantities by value, and leave out what a snapshot lacks.
    let [before, after] = [before, after].map(|whole| match kind {
        Kind::Deployment | Kind::DaemonSet => kind.maker().trim(&kind.as_maker(whole)),
        _ => kind.trim(whole.to_string().as_bytes()),
    });
    let (before, after) = (before.unwrap_or_default(), after.unwrap_or_default());
    let is_changed = |path: &&&str| match before.pointer(path) {
        None if kind != Kind::Job && kind != Kind::Pod => false,
        earlier => earlier != after.pointer(path),
    };
    match immutable(kind).iter().find(is_changed) {
        Some(path) => Err(format!("{} is immutable", path[1..].replace('/', "."))),
        None => Ok(()),
    }
}

fn problem_with(object: &Object, whole: &Value) -> Option<String> {
    let problem = match object {
        _ if object.replicas().is_some_and(|replicas| replicas < 0) => "replicas is negative",
        Object::PodDisruptionBudget(budget) => {
            let limits = [&budget.spec.min_available, &budget.spec.max_unavailable];
            match limits {
                [Some(_), Some(_)] => "minAvailable and maxUnavailable cannot both be set",
                _ if limits.into_iter().flatten().all(is_valid) => return None,
                _ => "its limit is neither a number from 0 nor a percentage up to 100%",
            }
        }
        Object::HorizontalPodAutoscaler(autoscaler) => match &autoscaler.spec {
            spec if spec.scale_target_ref.name.is_empty() => "it has no scaleTargetRef",
            spec if spec.max_replicas < autoscaler.min_replicas() => {
                "maxReplicas is below minReplicas"
            }
            _ => return None,
        },
        Object::Node(node) if node.status.allocatable.is_empty() => "it has no status.allocatable",
        Object::NodePool(pool) if pool.spec.template.spec.node_class_ref.name.is_empty() => {
            "its template has no nodeClassRef"
        }
        Object::Pod(_) if object.template().is_none() => "it has no container",
        _ if Kind::WORKLOADS.contains(&object.kind()) => return workload_problem(object, whole),
        _ => return None,
    };
    Some(problem.to_owned())
}

fn workload_problem(workload: &Object, whole: &Value) -> Option<String> {
    const WHOLE: &str = "give the whole manifest, with its namespace";
    let kind = workload.kind();
    let template = match kind.maker().decode(&kind.as_maker(whole)) {
        Ok(maker) => maker.template(),
        Err(error) => return Some(format!("its spec cannot be read: {error}")),
    };
    let Some(template) = template else {
        return Some(format!("its pod template has no container; {WHOLE}"));
    };
    if matches!(
        kind,
        Kind::Job | Kind::CronJob | Kind::ReplicationController
    ) {
        return None;
    }
    let selector = serde_json::from_value::<Selector>(whole["spec"]["selector"].clone());
    match selector.ok().filter(|selector| !selector.is_empty()) {
        None => Some(format!("it has no selector; {WHOLE}")),
        Some(selector) if selector.matches(&template.labels) => None,
        Some(_) => Some("its selector does not match the labels of its template".to_owned()),
    }
}

fn is_valid(limit: &IntOrPercent) -> bool {
    match limit {
        IntOrPercent::Int(number) => *number >= 0,
        IntOrPercent::Percent(text) => {
            matches!(text.strip_suffix('%').map(str::parse), Some(Ok(0..=100u8)))
        }
    }
}
