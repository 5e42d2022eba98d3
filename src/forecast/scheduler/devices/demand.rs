//! What one claim asks for, together with the selectors of its classes.

use std::collections::BTreeSet;

use crate::cluster::{
    DeviceClaim, DeviceClass, DeviceRequest, DeviceSelector, ExactRequest, List, Node, Quantity,
    Shared, Snapshot, Text,
};

/// Equal for claims that every node serves alike.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Demand {
    pub(super) spec: Shared<DeviceClaim>,
    /// Those of its classes that exist.
    classes: List<(Text, List<DeviceSelector>)>,
    /// The extended resource that it stands for, if any.
    resource: Option<Text>,
}

impl Demand {
    pub(super) fn new(snapshot: &Snapshot, spec: &Shared<DeviceClaim>) -> Self {
        let alternatives = spec.requests.iter().flat_map(DeviceRequest::alternatives);
        let names = BTreeSet::from_iter(alternatives.map(|it| &it.device_class_name));
        let classes = names.into_iter().filter_map(|name| {
            let class = snapshot.get::<DeviceClass>("", name)?;
            Some((name.clone(), class.spec.selectors.clone()))
        });
        Self {
            spec: spec.clone(),
            classes: classes.collect(),
            resource: None,
        }
    }

    /// The claim that the scheduler makes for an extended resource, if a class serves that. Of
    /// several classes the newest does, and then the first by name.
    pub(super) fn of_resource(snapshot: &Snapshot, resource: &Text, count: i64) -> Option<Self> {
        let class = (snapshot.all::<DeviceClass>())
            .filter(|class| class.resource_names().any(|name| name == *resource))
            .min_by_key(|class| std::cmp::Reverse(class.meta.creation_timestamp))?;
        let request = DeviceRequest {
            exactly: Some(ExactRequest {
                device_class_name: class.meta.name.clone(),
                count,
                ..ExactRequest::default()
            }),
            ..DeviceRequest::default()
        };
        let spec = Shared::new(DeviceClaim {
            requests: vec![request],
            ..DeviceClaim::default()
        });
        Some(Self {
            resource: Some(resource.clone()),
            ..Self::new(snapshot, &spec)
        })
    }

    /// A node that has an extended resource of its own serves it without a claim.
    pub(super) fn applies_on(&self, node: &Node) -> bool {
        let resource = self.resource.as_ref();
        resource.is_none_or(|name| node.status.allocatable.amount(name) == Quantity::ZERO)
    }

    pub(super) fn alternatives(&self) -> impl Iterator<Item = &ExactRequest> {
        (self.spec.requests.iter()).flat_map(DeviceRequest::alternatives)
    }

    pub(super) fn class_selectors(&self, request: &ExactRequest) -> Option<&List<DeviceSelector>> {
        let mut classes = self.classes.iter();
        let (_, selectors) = classes.find(|(name, _)| *name == request.device_class_name)?;
        Some(selectors)
    }

    /// The scheduler allocates nothing while a class is missing, even one of a fallback.
    pub(super) fn missing_class(&self) -> Option<&Text> {
        let mut alternatives = self.alternatives();
        let request = alternatives.find(|it| self.class_selectors(it).is_none())?;
        Some(&request.device_class_name)
    }

    /// The names of the fields that it has and that are not modelled.
    pub(super) fn unmodelled_fields(&self) -> BTreeSet<&str> {
        let spec = &self.spec;
        let lists = ([&spec.unknown_fields].into_iter())
            .chain(spec.requests.iter().map(|it| &it.unknown_fields))
            .chain(spec.constraints.iter().map(|it| &it.unknown_fields))
            .chain(self.alternatives().map(|it| &it.unknown_fields));
        let mut names = BTreeSet::from_iter(lists.flat_map(|list| list.iter().map(Text::as_str)));
        let mut modes = self.alternatives().map(|it| it.allocation_mode.as_str());
        if modes.any(|mode| !matches!(mode, "" | "ExactCount" | "All")) {
            names.insert("allocationMode");
        }
        names
    }
}
