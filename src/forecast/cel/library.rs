//! The functions that expressions can call: the crate's extensions, and Kubernetes' own for
//! quantities, versions and regular expressions (apiserver, `pkg/cel/library`).

use std::any::Any;
use std::cmp::Ordering;

use cel::common::types::{CelBool, CelDouble, CelInt, CelList, CelString, Kind, Type};
use cel::common::value::Val;
use cel::{DeclarationError, Env, ExecutionError, add_member_overload, add_overload, extensions};

use super::operands;
use super::value::cel_value;
use crate::cluster::Quantity;

const MOST_RANGE: usize = 10_000;

pub(super) fn environment() -> Result<Env, DeclarationError> {
    let mut env = Env::stdlib();
    env.add_library(extensions::Bindings::default())?;
    env.add_library(extensions::Lists::default().with_max_range_size(MOST_RANGE))?;
    env.add_library(extensions::Network::default())?;
    env.add_library(extensions::Sets::default())?;
    env.add_library(extensions::Strings::default())?;
    env.add_library(extensions::TwoVarComprehensions::default())?;
    operands::declare(&mut env)?;
    patterns::declare(&mut env)?;
    quantities::declare(&mut env)?;
    versions::declare(&mut env)?;
    Ok(env)
}

#[derive(Clone, Debug)]
pub(super) struct CelQuantity(pub(super) Quantity);

#[derive(Clone, Debug)]
pub(super) struct CelSemver(pub(super) semver::Version);

impl CelQuantity {
    fn order(&self, other: &Self) -> Ordering {
        self.0.cmp(&other.0)
    }
}

impl CelSemver {
    fn order(&self, other: &Self) -> Ordering {
        self.0.cmp_precedence(&other.0)
    }
}

/// What quantities and versions have in common: equality, and three methods that compare.
macro_rules! ordered {
    ($name:ident, $type_name:literal) => {
        cel_value! {
            $name: Type::simple_type(Kind::Opaque, $type_name);

            fn equals(&self, other: &dyn Val) -> bool {
                other.downcast_ref().is_some_and(|other| self.order(other).is_eq())
            }
        }

        fn compare_to(this: &$name, other: &$name) -> CelInt {
            (this.order(other) as i64).into()
        }

        fn is_greater_than(this: &$name, other: &$name) -> CelBool {
            this.order(other).is_gt().into()
        }

        fn is_less_than(this: &$name, other: &$name) -> CelBool {
            this.order(other).is_lt().into()
        }

        fn declare_order(env: &mut Env) -> Result<(), DeclarationError> {
            add_member_overload!(env, fn compare_to: ($name, $name) -> CelInt)?;
            add_member_overload!(env, fn is_greater_than: ($name, $name) -> CelBool)?;
            add_member_overload!(env, fn is_less_than: ($name, $name) -> CelBool)
        }
    };
}

mod patterns {
    use super::*;

    pub(super) fn declare(env: &mut Env) -> Result<(), DeclarationError> {
        add_member_overload!(env, fn find: (CelString, CelString) -> Result<CelString>)?;
        add_member_overload!(env, fn find_all: (CelString, CelString) -> Result<CelList>)
    }

    fn matches_in(text: &str, pattern: &str) -> Result<Vec<CelString<'static>>, ExecutionError> {
        let pattern = regex::Regex::new(pattern);
        let pattern = pattern.map_err(|error| ExecutionError::function_error("find", error))?;
        Ok(pattern
            .find_iter(text)
            .map(|found| found.as_str().to_owned().into())
            .collect())
    }

    fn find(
        this: &CelString<'_>,
        pattern: &CelString<'_>,
    ) -> Result<CelString<'static>, ExecutionError> {
        let first = matches_in(this.inner(), pattern.inner())?
            .into_iter()
            .next();
        Ok(first.unwrap_or_else(|| "".into()))
    }

    fn find_all(
        this: &CelString<'_>,
        pattern: &CelString<'_>,
    ) -> Result<CelList<'static>, ExecutionError> {
        let all = matches_in(this.inner(), pattern.inner())?.into_iter();
        Ok(Vec::from_iter(all.map(|found| Box::new(found) as Box<dyn Val>)).into())
    }
}

mod quantities {
    use super::*;

    ordered!(CelQuantity, "kubernetes.Quantity");

    pub(super) fn declare(env: &mut Env) -> Result<(), DeclarationError> {
        add_overload!(env, fn quantity: (CelString) -> Result<CelQuantity>)?;
        add_overload!(env, fn is_quantity: (CelString) -> CelBool)?;
        add_member_overload!(env, fn is_integer: (CelQuantity) -> CelBool)?;
        add_member_overload!(env, fn as_integer: (CelQuantity) -> Result<CelInt>)?;
        add_member_overload!(env, fn as_approximate_float: (CelQuantity) -> CelDouble)?;
        add_member_overload!(env, fn add: (CelQuantity, CelQuantity) -> CelQuantity)?;
        add_member_overload!(env, fn sub: (CelQuantity, CelQuantity) -> CelQuantity)?;
        declare_order(env)
    }

    fn quantity(text: &CelString<'_>) -> Result<CelQuantity, ExecutionError> {
        let parsed = text.inner().parse().map(CelQuantity);
        parsed.map_err(|error| ExecutionError::function_error("quantity", error))
    }

    fn is_quantity(text: &CelString<'_>) -> CelBool {
        quantity(text).is_ok().into()
    }

    fn is_integer(this: &CelQuantity) -> CelBool {
        as_integer(this).is_ok().into()
    }

    fn as_integer(this: &CelQuantity) -> Result<CelInt, ExecutionError> {
        let millis = this.0.millis();
        match i64::try_from(millis / 1000) {
            Ok(whole) if millis % 1000 == 0 => Ok(whole.into()),
            _ => Err(ExecutionError::function_error("asInteger", "no integer")),
        }
    }

    fn as_approximate_float(this: &CelQuantity) -> CelDouble {
        (this.0.millis() as f64 / 1000.0).into()
    }

    fn add(this: &CelQuantity, other: &CelQuantity) -> CelQuantity {
        CelQuantity(this.0 + other.0)
    }

    fn sub(this: &CelQuantity, other: &CelQuantity) -> CelQuantity {
        CelQuantity(this.0 - other.0)
    }
}

mod versions {
    use super::*;

    ordered!(CelSemver, "kubernetes.Semver");

    pub(super) fn declare(env: &mut Env) -> Result<(), DeclarationError> {
        add_overload!(env, fn semver: (CelString) -> Result<CelSemver>)?;
        add_overload!(env, fn is_semver: (CelString) -> CelBool)?;
        add_member_overload!(env, fn major: (CelSemver) -> CelInt)?;
        add_member_overload!(env, fn minor: (CelSemver) -> CelInt)?;
        add_member_overload!(env, fn patch: (CelSemver) -> CelInt)?;
        declare_order(env)
    }

    fn semver(text: &CelString<'_>) -> Result<CelSemver, ExecutionError> {
        let parsed = text.inner().parse().map(CelSemver);
        parsed.map_err(|error| ExecutionError::function_error("semver", error))
    }

    fn is_semver(text: &CelString<'_>) -> CelBool {
        semver(text).is_ok().into()
    }

    fn major(this: &CelSemver) -> CelInt {
        this.0.major.cast_signed().into()
    }

    fn minor(this: &CelSemver) -> CelInt {
        this.0.minor.cast_signed().into()
    }

    fn patch(this: &CelSemver) -> CelInt {
        this.0.patch.cast_signed().into()
    }
}
