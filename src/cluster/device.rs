//! Dynamic Resource Allocation: the devices that drivers publish, and the claims on them.

use super::Meta;

fields! {
    struct ResourceSlice: Meta {}

    struct DeviceClass: Meta {}

    struct ResourceClaim: Meta {}

    struct ResourceClaimTemplate: Meta {}
}
