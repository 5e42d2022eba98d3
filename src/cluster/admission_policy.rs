//! Admission policies and their bindings, validating and mutating.

use super::Meta;

fields! {
    struct AdmissionPolicy: Meta {}

    struct PolicyBinding: Meta {}
}
