//! Evaluates CEL selectors on devices, once for all the devices that a selector cannot tell apart.

use std::collections::BTreeMap;

use crate::cluster::{
    Attribute, Attributes, Capacities, Device, DeviceSelector, List, Shared, Text,
};
use crate::forecast::{
    cel::{Expression, OtherKeys, Trouble, Value, Variables},
    memo::Memo,
};

pub(super) type Selection = Result<bool, Trouble>;

/// All that selectors see of a device.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Seen {
    driver: Text,
    attributes: Attributes,
    capacity: Capacities,
    allows_multiple_allocations: bool,
}

#[derive(Default)]
pub(super) struct Selectors(Memo<(List<DeviceSelector>, Seen), Selection>);

impl Selectors {
    /// Whether the device passes them all.
    pub(super) fn select(
        &self,
        selectors: &List<DeviceSelector>,
        driver: &Text,
        device: &Device,
    ) -> Selection {
        if selectors.is_empty() {
            return Ok(true);
        }
        let seen = Seen {
            driver: driver.clone(),
            attributes: device.attributes.clone(),
            capacity: device.capacity.clone(),
            allows_multiple_allocations: device.allow_multiple_allocations,
        };
        self.0.get_or((selectors.clone(), seen.clone()), || {
            // Devices of one model differ in serial numbers that few selectors name. Those are
            // first left unknown, which gives no answer if a selector reads one after all.
            let vague = seen.with_only_named_values(selectors);
            let key = (selectors.clone(), vague.clone());
            match self.0.get_or(key, || vague.passes(selectors)) {
                Err(Trouble::Unknown(_)) if vague != seen => seen.passes(selectors),
                selection => selection,
            }
        })
    }
}

impl Seen {
    fn with_only_named_values(&self, selectors: &[DeviceSelector]) -> Self {
        let attributes = self.attributes.iter().map(|(name, value)| {
            let (_, id) = self.split(name);
            let is_named = selectors.iter().any(|it| it.cel.expression.contains(id));
            let value = if is_named {
                value.clone()
            } else {
                Shared::default()
            };
            (name.clone(), value)
        });
        Self {
            attributes: attributes.collect(),
            ..self.clone()
        }
    }

    /// A name with no domain is in the driver's.
    fn split<'n>(&'n self, name: &'n str) -> (&'n str, &'n str) {
        name.split_once('/').unwrap_or((&self.driver, name))
    }

    fn passes(&self, selectors: &[DeviceSelector]) -> Selection {
        let attributes = (self.attributes.iter()).map(|(name, it)| (name, value_of(it)));
        let capacity = (self.capacity.iter()).map(|(name, it)| (name, Value::quantity(it.value)));
        let device = Value::map([
            ("driver", self.driver.as_str().into()),
            ("attributes", self.by_domain(attributes)),
            ("capacity", self.by_domain(capacity)),
            (
                "allowMultipleAllocations",
                self.allows_multiple_allocations.into(),
            ),
        ]);
        let mut variables = Variables::default();
        variables.set("device", device);
        let mut selection = Ok(true);
        for selector in selectors {
            match Expression::of(&selector.cel.expression).holds(&variables) {
                Ok(true) => {}
                Ok(false) => return Ok(false),
                Err(Trouble::Unknown(why)) => selection = Err(Trouble::Unknown(why)),
                failure => return selection.and(failure),
            }
        }
        selection
    }

    fn by_domain<'n>(&'n self, values: impl Iterator<Item = (&'n Text, Value)>) -> Value {
        let mut domains: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (name, value) in values {
            let (domain, id) = self.split(name);
            domains.entry(domain).or_default().push((id, value));
        }
        let domains = domains.into_iter();
        let domains = domains.map(|(domain, values)| (domain, Value::map(values)));
        Value::open_map(domains, OtherKeys::EmptyMap)
    }
}

fn value_of(attribute: &Attribute) -> Value {
    (attribute.bool.map(Value::from))
        .or_else(|| attribute.int.map(Value::from))
        .or_else(|| attribute.string.as_deref().map(Value::from))
        .or_else(|| attribute.version.as_deref().map(Value::semver))
        .unwrap_or_else(|| Value::unknown("it reads an attribute of a type that is not known"))
}
