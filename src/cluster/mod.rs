//! Small facts projected from Kubernetes objects, and an indexed snapshot of them.
//!
//! Each fact keeps Kubernetes' own field names but only the fields that a forecast reads, so
//! decoding skips the rest, and a heartbeat leaves a fact equal to what it was. No environment
//! value is ever held, no argument but a few named flags of the cluster autoscaler, and of an image
//! only a digest of its name, unless an admission policy [reads it](policy_view).

#[macro_use]
mod fields;
#[macro_use]
mod unknown_fields;

mod admission_policy;
pub(crate) mod annotation;
mod autoscaler_flags;
mod autoscaler_status;
mod custom;
mod device;
mod image;
mod karpenter;
mod kind;
pub(crate) mod label_index;
mod made_up;
pub(crate) mod mentions;
mod meta;
mod node;
mod parse;
pub(crate) mod patch;
mod pod;
mod pod_spec;
mod pod_status;
mod policy;
mod policy_params;
mod policy_view;
mod preferences;
mod quantity;
mod security;
mod selector;
mod server_address;
mod service;
mod shared;
mod snapshot;
mod spelling;
mod storage;
mod store;
mod templates;
mod time_to_ready;
mod uid;
mod version;
mod volume_servers;
mod webhook;
mod workload;

pub(crate) use admission_policy::{AdmissionPolicy, BoundPolicy, PolicyBinding, Validation};
pub(crate) use autoscaler_flags::AutoscalerFlags;
pub(crate) use autoscaler_status::{AutoscalerConfigMap, AutoscalerStatus, NodeGroup};
pub(crate) use custom::{CustomFields, CustomKind, CustomObject, CustomObjects};
pub(crate) use device::{
    AllocatedDevice, Allocation, Attribute, Attributes, Capacities, Consumer, Device, DeviceClaim,
    DeviceClass, DeviceConstraint, DeviceId, DeviceRequest, DeviceSelector, DeviceTaintRule,
    ExactRequest, ResourceClaim, ResourceClaimTemplate, ResourceSlice, name_on_twin,
};
pub(crate) use image::{Extent, Image, NodeImages, PullPolicy, fnv};
pub(crate) use karpenter::{NodeClaim, NodePool, NodePoolBudget};
pub(crate) use kind::{Fact, Kind, Object, PerKind};
pub(crate) use meta::{Annotations, Key, Meta, MetaOnly, OwnerRef, Time};
pub(crate) use node::{Node, Taint};
pub(crate) use parse::DecodeError;
pub(crate) use pod::{Pod, PodFields};
pub(crate) use pod_spec::{
    Affinity, AffinityTerm, ClaimTemplate, Container, Disk, HostPath, Named, PodResourceClaim,
    PodSpec, Port, Preference, Resources, SpreadConstraint, Template, Toleration, Volume,
};
pub(crate) use pod_status::{Health, PodStatus};
pub(crate) use policy::{
    Budget, IntOrPercent, Limit, LimitRange, PriorityClass, Quota, RuntimeClass,
};
pub(crate) use policy_params::{ParamQuery, Params};
pub(crate) use policy_view::{HIDDEN, NamedFields, PolicyNeeds, PolicyView, TOKEN_VOLUME};
pub(crate) use quantity::{Quantities, Quantity};
pub(crate) use security::{Profile, Security};
pub(crate) use selector::{NodeSelector, NodeSelectorTerm, Requirement, Selector};
pub(crate) use service::{ApiService, Autoscaler, Service};
pub(crate) use shared::{Labels, List, Shared, Text};
pub(crate) use snapshot::{CohortId, NodeId, PodId, Snapshot};
pub(crate) use spelling::without_fraction;
pub(crate) use storage::{
    Claim, ClaimSpec, CsiDriver, CsiNode, PersistentVolume, StorageCapacity, StorageClass,
    VolumeAttachment,
};
pub(crate) use store::{Cluster, Coverage};
pub(crate) use time_to_ready::{Milestone, TimeToReady};
pub(crate) use uid::Uid;
pub(crate) use version::{ServerVersion, VersionSource};
pub(crate) use volume_servers::VolumeServer;
pub(crate) use webhook::{MatchCondition, ResourceRule, Webhook, WebhookConfiguration};
pub(crate) use workload::{
    DaemonSet, Deployment, FailureRule, Job, REVISION_HASH, ReplicaSet, StatefulSet, TEMPLATE_HASH,
};
