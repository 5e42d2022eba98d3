//! The values that expressions are given, parts of which may be unknown.

use std::any::Any;
use std::collections::HashMap;
use std::sync::Arc;

use cel::ExecutionError;
use cel::common::traits::{Container, Indexer, Iterable, Sizer};
use cel::common::types::{
    CelBool, CelDouble, CelInt, CelList, CelMap, CelMapKey, CelNull, CelString, MAP_TYPE, Type,
    UNKNOWN_TYPE,
};
use cel::common::value::{CowVal, Val};

use super::library::{CelQuantity, CelSemver};
use super::{Trouble, operands};
use crate::cluster::Quantity;

#[derive(Clone, Debug)]
pub(in crate::forecast) struct Value(pub(super) Box<dyn Val>);

/// What a map gives for a key that it does not list.
#[derive(Clone, Debug)]
pub(in crate::forecast) enum OtherKeys {
    /// The key may be there. Holds a clause that says why that is not known.
    Unknown(Arc<str>),
    /// An empty map, as a device gives for a domain in which it has no attributes.
    EmptyMap,
}

impl Value {
    /// A value that is there, and is not known. `why` is a clause that can follow "because".
    pub(in crate::forecast) fn unknown(why: impl Into<Arc<str>>) -> Self {
        Self(Box::new(Unknown(why.into())))
    }

    pub(super) fn troubled(trouble: Trouble) -> Self {
        Self(Box::new(Troubled(trouble)))
    }

    pub(in crate::forecast) fn null() -> Self {
        Self(Box::new(CelNull))
    }

    pub(in crate::forecast) fn list(items: impl IntoIterator<Item = Self>) -> Self {
        let items = Vec::from_iter(items.into_iter().map(|item| item.0));
        Self(Box::new(CelList::from(items)))
    }

    pub(in crate::forecast) fn map(
        entries: impl IntoIterator<Item = (impl AsRef<str>, Self)>,
    ) -> Self {
        Self(Box::new(map_of(entries)))
    }

    /// A map in which any other key can be looked up too. A null marks a key that is known to be absent.
    pub(in crate::forecast) fn open_map(
        entries: impl IntoIterator<Item = (impl AsRef<str>, Self)>,
        others: OtherKeys,
    ) -> Self {
        let listed = Arc::new(map_of(entries));
        Self(Box::new(OpenMap { listed, others }))
    }

    pub(in crate::forecast) fn quantity(quantity: Quantity) -> Self {
        Self(Box::new(CelQuantity(quantity)))
    }

    pub(in crate::forecast) fn semver(text: &str) -> Self {
        match text.parse() {
            Ok(version) => Self(Box::new(CelSemver(version))),
            Err(_) => Self::unknown("a version cannot be read"),
        }
    }

    pub(super) fn why_not(&self, wanted: &str) -> Trouble {
        match self.0.downcast_ref::<Unknown>() {
            Some(Unknown(why)) => Trouble::Unknown(why.to_string()),
            None => Trouble::Unknown(format!("its result is not {wanted}")),
        }
    }
}

fn map_of(entries: impl IntoIterator<Item = (impl AsRef<str>, Value)>) -> CelMap<'static> {
    let entries = entries.into_iter();
    let entries = entries.map(|(key, value)| (CelMapKey::from(key.as_ref().to_owned()), value.0));
    CelMap::from(HashMap::from_iter(entries))
}

impl From<bool> for Value {
    fn from(truth: bool) -> Self {
        Self(Box::new(CelBool::from(truth)))
    }
}

impl From<i64> for Value {
    fn from(number: i64) -> Self {
        Self(Box::new(CelInt::from(number)))
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self(Box::new(CelString::from(text.to_owned())))
    }
}

impl From<&serde_json::Value> for Value {
    fn from(json: &serde_json::Value) -> Self {
        use serde_json::Value as Json;
        match json {
            Json::Null => Self::null(),
            Json::Bool(truth) => (*truth).into(),
            Json::Number(number) => match number.as_i64() {
                Some(whole) => whole.into(),
                None => Self(Box::new(CelDouble::from(
                    number.as_f64().unwrap_or_default(),
                ))),
            },
            Json::String(text) => text.as_str().into(),
            Json::Array(items) => Self::list(items.iter().map(Self::from)),
            Json::Object(members) => {
                Self::map(members.iter().map(|(key, value)| (key, value.into())))
            }
        }
    }
}

/// Implements `Val` for one of our own types, with any further methods.
macro_rules! cel_value {
    ($name:ident: $type:expr; $($methods:tt)*) => {
        impl cel::common::value::StaticVal for $name {}

        impl Val for $name {
            fn get_type(&self) -> &Type {
                Self::cel_type()
            }

            fn cel_type() -> &'static Type {
                static TYPE: Type = $type;
                &TYPE
            }

            fn clone_as_boxed<'v>(&self) -> Box<dyn Val + 'v> {
                Box::new(self.clone())
            }

            fn as_any(&self) -> Option<&dyn Any> {
                Some(self)
            }

            $($methods)*
        }
    };
}
pub(super) use cel_value;

#[derive(Clone, Debug)]
pub(super) struct Unknown(pub(super) Arc<str>);

cel_value! {
    Unknown: UNKNOWN_TYPE;

    fn as_indexer<'b, 'v>(&'b self) -> Option<&'b (dyn Indexer + 'v)> where Self: 'v {
        Some(self)
    }
}

/// A variable whose expression has no value.
#[derive(Clone, Debug)]
pub(super) struct Troubled(pub(super) Trouble);

cel_value! { Troubled: UNKNOWN_TYPE; }

impl Indexer for Unknown {
    fn get<'b, 'v>(&'b self, _: &dyn Val) -> Result<CowVal<'b, 'v>, ExecutionError>
    where
        Self: 'v,
    {
        Err(operands::unknown(&self.0))
    }

    fn steal<'v>(self: Box<Self>, key: &dyn Val) -> Result<Box<dyn Val + 'v>, ExecutionError>
    where
        Self: 'v,
    {
        self.get(key).map(CowVal::into_owned)
    }
}

#[derive(Clone, Debug)]
pub(super) struct OpenMap {
    pub(super) listed: Arc<CelMap<'static>>,
    pub(super) others: OtherKeys,
}

cel_value! {
    OpenMap: MAP_TYPE;

    fn as_indexer<'b, 'v>(&'b self) -> Option<&'b (dyn Indexer + 'v)> where Self: 'v {
        Some(self)
    }

    fn as_container(&self) -> Option<&dyn Container> {
        Some(self)
    }

    fn as_iterable<'b, 'v>(&'b self) -> Option<&'b (dyn Iterable + 'v)> where Self: 'v {
        self.listed.as_iterable()
    }

    fn as_sizer(&self) -> Option<&dyn Sizer> {
        self.listed.as_sizer()
    }

    fn equals(&self, other: &dyn Val) -> bool {
        self.listed.equals(other)
    }
}

impl Container for OpenMap {
    fn contains(&self, key: &dyn Val) -> Result<bool, ExecutionError> {
        match (Indexer::get(&*self.listed, key), &self.others) {
            (Ok(value), _) => Ok(value.downcast_ref::<CelNull>().is_none()),
            (Err(_), OtherKeys::Unknown(why)) => Err(operands::unknown(why)),
            (Err(_), OtherKeys::EmptyMap) => Ok(false),
        }
    }
}

impl Indexer for OpenMap {
    fn get<'b, 'v>(&'b self, key: &dyn Val) -> Result<CowVal<'b, 'v>, ExecutionError>
    where
        Self: 'v,
    {
        match (self.contains(key)?, &self.others) {
            (true, _) => Indexer::get(&*self.listed, key),
            (false, OtherKeys::EmptyMap) => Ok(CowVal::owned(CelMap::from(HashMap::new()))),
            (false, OtherKeys::Unknown(_)) => {
                let name = key.downcast_ref::<CelString>().map_or("", CelString::inner);
                Err(ExecutionError::NoSuchKey(name.to_owned().into()))
            }
        }
    }

    fn steal<'v>(self: Box<Self>, key: &dyn Val) -> Result<Box<dyn Val + 'v>, ExecutionError>
    where
        Self: 'v,
    {
        self.get(key).map(CowVal::into_owned)
    }
}
