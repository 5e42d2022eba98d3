//! The one list of kinds that a forecast reads, and how each becomes a fact.

use std::any::Any;
use std::ops::{Index, IndexMut};
use std::sync::Arc;

use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use super::{
    AdmissionPolicy, ApiService, Autoscaler, AutoscalerConfigMap, Budget, Claim, CsiDriver,
    CsiNode, DaemonSet, Deployment, DeviceClass, DeviceTaintRule, Job, Key, LimitRange, Meta,
    MetaOnly, Node, NodeClaim, NodePool, PersistentVolume, Pod, PolicyBinding, PriorityClass,
    Quota, ReplicaSet, ResourceClaim, ResourceClaimTemplate, ResourceSlice, RuntimeClass, Service,
    StatefulSet, StorageCapacity, StorageClass, Text, VolumeAttachment, WebhookConfiguration,
    autoscaler_flags,
    parse::{DecodeError, parse},
    pod::PodFields,
    workload::ReplicationController,
};

/// The type that objects of one kind are reduced to.
pub(crate) trait Fact: Sized + 'static {
    const KIND: Kind;

    fn of(object: &Object) -> Option<&Arc<Self>>;
}

/// A fact is read as itself, unless the list gives another type after `as`.
macro_rules! read_as {
    ($fields:ty $(, $fact:ty)?) => {
        $fields
    };
}

macro_rules! kinds {
    ($($kind:ident: $api_version:literal $plural:literal $scope:ident, $fact:ty $(as $fields:ty)?;)+) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, strum::Display)]
        pub(crate) enum Kind { $($kind),+ }

        /// A fact of any kind. Two are equal when no forecast could tell them apart.
        #[derive(Clone, Debug, PartialEq, Eq)]
        pub(crate) enum Object { $($kind(Arc<$fact>)),+ }

        impl Kind {
            pub(crate) const ALL: &[Self] = &[$(Self::$kind),+];

            /// As in an object's `kind`.
            pub(crate) fn name(self) -> &'static str {
                match self { $(Self::$kind => stringify!($kind)),+ }
            }

            pub(crate) fn api_version(self) -> &'static str {
                match self { $(Self::$kind => $api_version),+ }
            }

            pub(crate) fn plural(self) -> &'static str {
                match self { $(Self::$kind => $plural),+ }
            }

            pub(crate) fn is_namespaced(self) -> bool {
                match self { $(Self::$kind => matches!(Scope::$scope, Scope::Namespaced)),+ }
            }

            /// Reduces one object's JSON to its fact. Its own `kind` field is not consulted.
            pub(crate) fn decode(self, json: &[u8]) -> Result<Object, DecodeError> {
                let object = match self {
                    $(Self::$kind => {
                        let fields = self.read::<read_as!($($fields,)? $fact)>(json)?;
                        let mut fact = <$fact>::from(fields);
                        self.settle_identity(&mut fact.meta)?;
                        Object::$kind(Arc::new(fact))
                    })+
                };
                object.settled()
            }

            /// The object in Kubernetes' own shape, with only the fields that `decode` reads.
            pub(crate) fn trim(self, json: &[u8]) -> Result<Value, DecodeError> {
                match self { $(Self::$kind => self.trimmed::<read_as!($($fields,)? $fact)>(json)),+ }
            }

            fn named(name: &str) -> Option<Self> {
                match name { $(stringify!($kind) => Some(Self::$kind),)+ _ => None }
            }
        }

        impl Object {
            pub(crate) fn kind(&self) -> Kind {
                match self { $(Self::$kind(_) => Kind::$kind),+ }
            }

            pub(crate) fn meta(&self) -> &Meta {
                match self { $(Self::$kind(fact) => &fact.meta),+ }
            }

            pub(crate) fn meta_mut(&mut self) -> &mut Meta {
                match self { $(Self::$kind(fact) => &mut Arc::make_mut(fact).meta),+ }
            }
        }
    };
}

kinds! {
    Node: "v1" "nodes" Cluster, Node;
    Namespace: "v1" "namespaces" Cluster, MetaOnly;
    Pod: "v1" "pods" Namespaced, Pod as PodFields;
    ReplicaSet: "apps/v1" "replicasets" Namespaced, ReplicaSet;
    Deployment: "apps/v1" "deployments" Namespaced, Deployment;
    StatefulSet: "apps/v1" "statefulsets" Namespaced, StatefulSet;
    DaemonSet: "apps/v1" "daemonsets" Namespaced, DaemonSet;
    ReplicationController: "v1" "replicationcontrollers" Namespaced, ReplicaSet as ReplicationController;
    Job: "batch/v1" "jobs" Namespaced, Job;
    CronJob: "batch/v1" "cronjobs" Namespaced, MetaOnly;
    PodDisruptionBudget: "policy/v1" "poddisruptionbudgets" Namespaced, Budget;
    PersistentVolume: "v1" "persistentvolumes" Cluster, PersistentVolume;
    PersistentVolumeClaim: "v1" "persistentvolumeclaims" Namespaced, Claim;
    StorageClass: "storage.k8s.io/v1" "storageclasses" Cluster, StorageClass;
    CSINode: "storage.k8s.io/v1" "csinodes" Cluster, CsiNode;
    VolumeAttachment: "storage.k8s.io/v1" "volumeattachments" Cluster, VolumeAttachment;
    PriorityClass: "scheduling.k8s.io/v1" "priorityclasses" Cluster, PriorityClass;
    RuntimeClass: "node.k8s.io/v1" "runtimeclasses" Cluster, RuntimeClass;
    ResourceQuota: "v1" "resourcequotas" Namespaced, Quota;
    LimitRange: "v1" "limitranges" Namespaced, LimitRange;
    Service: "v1" "services" Namespaced, Service;
    ServiceAccount: "v1" "serviceaccounts" Namespaced, MetaOnly;
    MutatingWebhookConfiguration: "admissionregistration.k8s.io/v1" "mutatingwebhookconfigurations" Cluster, WebhookConfiguration;
    ValidatingWebhookConfiguration: "admissionregistration.k8s.io/v1" "validatingwebhookconfigurations" Cluster, WebhookConfiguration;
    APIService: "apiregistration.k8s.io/v1" "apiservices" Cluster, ApiService;
    HorizontalPodAutoscaler: "autoscaling/v2" "horizontalpodautoscalers" Namespaced, Autoscaler;
    CSIDriver: "storage.k8s.io/v1" "csidrivers" Cluster, CsiDriver;
    CSIStorageCapacity: "storage.k8s.io/v1" "csistoragecapacities" Namespaced, StorageCapacity;
    ValidatingAdmissionPolicy: "admissionregistration.k8s.io/v1" "validatingadmissionpolicies" Cluster, AdmissionPolicy;
    ValidatingAdmissionPolicyBinding: "admissionregistration.k8s.io/v1" "validatingadmissionpolicybindings" Cluster, PolicyBinding;
    MutatingAdmissionPolicy: "admissionregistration.k8s.io/v1" "mutatingadmissionpolicies" Cluster, AdmissionPolicy;
    MutatingAdmissionPolicyBinding: "admissionregistration.k8s.io/v1" "mutatingadmissionpolicybindings" Cluster, PolicyBinding;
    ResourceSlice: "resource.k8s.io/v1" "resourceslices" Cluster, ResourceSlice;
    DeviceClass: "resource.k8s.io/v1" "deviceclasses" Cluster, DeviceClass;
    DeviceTaintRule: "resource.k8s.io/v1" "devicetaintrules" Cluster, DeviceTaintRule;
    ResourceClaim: "resource.k8s.io/v1" "resourceclaims" Namespaced, ResourceClaim;
    ResourceClaimTemplate: "resource.k8s.io/v1" "resourceclaimtemplates" Namespaced, ResourceClaimTemplate;
    NodePool: "karpenter.sh/v1" "nodepools" Cluster, NodePool;
    NodeClaim: "karpenter.sh/v1" "nodeclaims" Cluster, NodeClaim;
    ConfigMap: "v1" "configmaps" Namespaced, AutoscalerConfigMap;
}

/// Lets the kinds that have a type to themselves be looked up by that type.
macro_rules! facts {
    ($($fact:ty = $kind:ident),+) => {$(
        impl Fact for $fact {
            const KIND: Kind = Kind::$kind;

            fn of(object: &Object) -> Option<&Arc<Self>> {
                if let Object::$kind(fact) = object { Some(fact) } else { None }
            }
        }
    )+};
}

facts! {
    Node = Node, Pod = Pod, ReplicaSet = ReplicaSet, Deployment = Deployment,
    StatefulSet = StatefulSet, Job = Job, Budget = PodDisruptionBudget,
    PersistentVolume = PersistentVolume, Claim = PersistentVolumeClaim,
    StorageClass = StorageClass, CsiNode = CSINode, VolumeAttachment = VolumeAttachment,
    PriorityClass = PriorityClass, RuntimeClass = RuntimeClass, Quota = ResourceQuota,
    LimitRange = LimitRange, Service = Service, ApiService = APIService,
    Autoscaler = HorizontalPodAutoscaler, DaemonSet = DaemonSet, NodePool = NodePool,
    NodeClaim = NodeClaim, AutoscalerConfigMap = ConfigMap, CsiDriver = CSIDriver,
    StorageCapacity = CSIStorageCapacity, ResourceSlice = ResourceSlice, DeviceClass = DeviceClass,
    ResourceClaim = ResourceClaim, ResourceClaimTemplate = ResourceClaimTemplate,
    DeviceTaintRule = DeviceTaintRule
}

/// A value for each kind.
#[derive(Clone, Debug)]
pub(crate) struct PerKind<T>([T; Kind::ALL.len()]);

impl<T: Default> Default for PerKind<T> {
    fn default() -> Self {
        Self(std::array::from_fn(|_| T::default()))
    }
}

impl<T> Index<Kind> for PerKind<T> {
    type Output = T;

    fn index(&self, kind: Kind) -> &T {
        &self.0[kind as usize]
    }
}

impl<T> IndexMut<Kind> for PerKind<T> {
    fn index_mut(&mut self, kind: Kind) -> &mut T {
        &mut self.0[kind as usize]
    }
}

enum Scope {
    Cluster,
    Namespaced,
}

impl Kind {
    /// Whether every answer needs it, so that the operator is not Ready without it. Any other kind
    /// that cannot be read is a gap only in the answers that consult it.
    pub(crate) fn is_required(self) -> bool {
        matches!(self, Self::Node | Self::Pod)
    }

    /// Whether only a cluster with Karpenter or the cluster autoscaler has it.
    pub(crate) fn is_of_autoscaler(self) -> bool {
        matches!(self, Self::NodePool | Self::NodeClaim | Self::ConfigMap)
    }

    /// Whether it is of Dynamic Resource Allocation, whose `v1` is served from Kubernetes 1.34.
    pub(crate) fn is_of_devices(self) -> bool {
        self.group() == "resource.k8s.io"
    }

    pub(crate) fn is_of_mutating_policies(self) -> bool {
        matches!(
            self,
            Self::MutatingAdmissionPolicy | Self::MutatingAdmissionPolicyBinding
        )
    }

    /// Whether it is an admission policy or a binding.
    pub(crate) fn is_of_policies(self) -> bool {
        self.is_of_mutating_policies()
            || matches!(
                self,
                Self::ValidatingAdmissionPolicy | Self::ValidatingAdmissionPolicyBinding
            )
    }

    /// Whether a server that does not serve it has none.
    pub(crate) fn is_empty_unless_served(self) -> bool {
        self.is_of_policies() || self == Self::DeviceTaintRule
    }

    /// Whether its fields may have another meaning at another version than the usual one.
    pub(crate) fn differs_by_version(self) -> bool {
        self.is_of_autoscaler() || (self.is_of_devices() && self != Self::DeviceTaintRule)
    }

    /// Whether it may hold the expressions of admission, or put them to work.
    pub(crate) fn has_expressions(self) -> bool {
        self.group() == "admissionregistration.k8s.io"
    }

    /// The version to read where the server does not serve the usual one, if that has the same fields.
    pub(crate) fn beta_version(self) -> Option<&'static str> {
        match self {
            Self::DeviceTaintRule => Some("resource.k8s.io/v1beta2"),
            _ if self.is_of_policies() => Some("admissionregistration.k8s.io/v1beta1"),
            _ => None,
        }
    }

    /// Whether many clusters do not serve it. Being unable to read it is usual, so nothing speaks of
    /// that but the answers that it decides, and the command for a dump leaves it out.
    pub(crate) fn is_optional(self) -> bool {
        self.is_of_autoscaler() || self.is_of_devices() || self.is_of_mutating_policies()
    }

    /// Whether each namespace has objects of its own of this kind that are read.
    pub(crate) fn is_of_teams(self) -> bool {
        self.is_namespaced() && self.sole_object().is_none() && self != Self::CSIStorageCapacity
    }

    /// The one object that is read, for a kind whose others are never asked for or looked into.
    pub(crate) fn sole_object(self) -> Option<Key> {
        (self == Self::ConfigMap).then(|| Key {
            namespace: Text::new_static(AutoscalerConfigMap::NAMESPACE),
            name: Text::new_static(AutoscalerConfigMap::NAME),
        })
    }

    /// Those that own pods, directly or through another of them.
    pub(crate) const WORKLOADS: [Self; 7] = [
        Self::ReplicaSet,
        Self::ReplicationController,
        Self::Deployment,
        Self::StatefulSet,
        Self::DaemonSet,
        Self::Job,
        Self::CronJob,
    ];

    pub(crate) fn workload_named(name: &str) -> Option<Self> {
        Self::named(name).filter(|kind| Self::WORKLOADS.contains(kind))
    }

    /// The kind that a reference leads to. An autoscaler's kinds are not followed: a pod's owner may
    /// be a ConfigMap, which is not read and must not seem to be deleted.
    pub(crate) fn find(api_version: &str, name: &str) -> Option<Self> {
        Self::of_type(api_version, name).filter(|kind| !kind.is_of_autoscaler())
    }

    /// The kind of that name in that group, at any version.
    pub(crate) fn of_type(api_version: &str, name: &str) -> Option<Self> {
        let group = group_of(api_version);
        Self::named(name).filter(|kind| {
            // Before 1.16 the workload kinds were also served from `extensions`.
            group == kind.group() || (group == "extensions" && kind.group() == "apps")
        })
    }

    /// Empty for the core group.
    pub(crate) fn group(self) -> &'static str {
        group_of(self.api_version())
    }

    fn settle_identity(self, meta: &mut Meta) -> Result<(), DecodeError> {
        if meta.name.is_empty() {
            return Err(DecodeError::new(None, "it has no metadata.name"));
        }
        if !self.is_namespaced() {
            meta.namespace = Text::default();
        } else if meta.namespace.is_empty() {
            meta.namespace = "default".into();
        }
        Ok(())
    }

    /// The autoscaler's flags come from fields that no other pod's spec has parsed or kept.
    fn read<T: DeserializeOwned + Any>(self, json: &[u8]) -> Result<T, DecodeError> {
        let mut fields: T = parse(json)?;
        if let Some(pod) = (&mut fields as &mut dyn Any).downcast_mut::<PodFields>() {
            let milestones = pod.status.take_milestones();
            pod.note_time_to_ready(&milestones);
            super::mentions::note(pod, json);
        }
        autoscaler_flags::noted_in(self, json).map_or(Ok(fields), |noted| parse(&noted))
    }

    fn trimmed<T: DeserializeOwned + Serialize + Any>(
        self,
        json: &[u8],
    ) -> Result<Value, DecodeError> {
        let mut value = serde_json::json!(self.read::<T>(json)?);
        value["apiVersion"] = self.api_version().into();
        value["kind"] = self.name().into();
        Ok(value)
    }
}

impl Object {
    /// Refuses an autoscaler's object whose fields have the right types and yet make no sense, and
    /// drops the images of a ReplicaSet that makes no pods.
    fn settled(mut self) -> Result<Self, DecodeError> {
        let settled = match &mut self {
            Self::NodePool(pool) => Arc::make_mut(pool).settle(),
            Self::NodeClaim(claim) => Arc::make_mut(claim).spec.settle("spec"),
            Self::ConfigMap(map) => map.check(),
            // A Deployment's old revisions mostly differ in nothing else, and then share one spec.
            Self::ReplicaSet(set) if set.replicas() == 0 => {
                let template = &mut Arc::make_mut(set).spec.template;
                template.spec = template.spec.without_images();
                Ok(())
            }
            _ => Ok(()),
        };
        match settled {
            Ok(()) => Ok(self),
            Err(problem) => Err(DecodeError::new(Some(self.meta().key()), &problem)),
        }
    }
}

impl PodFields {
    /// The first half of [`Kind::decode`].
    pub(crate) fn decode(json: &[u8]) -> Result<Self, DecodeError> {
        let mut fields = Kind::Pod.read::<Self>(json)?;
        Kind::Pod.settle_identity(&mut fields.metadata)?;
        Ok(fields)
    }
}

pub(super) fn group_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}
