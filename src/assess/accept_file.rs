//! An accept file, and what makes one invalid. `docs/guides/fixes.md` describes it for users.

use std::{collections::BTreeMap, fmt};

use jiff::{Timestamp, civil::Date, tz::Offset};
use serde::Deserialize;
use serde_saphyr::UserMessageFormatter;
use strum::IntoEnumIterator;

use crate::api::Reason;
use crate::cluster::{Requirement, Selector, Text};
use crate::wording::nearest;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(default)]
    accept: Option<Vec<Entry>>,
}

#[derive(Debug, Deserialize)]
#[serde(try_from = "EntryFields")]
pub(super) struct Entry {
    /// Its place in the file, from 1.
    position: usize,
    pub(super) namespace: Option<String>,
    pub(super) namespace_selector: Option<Selector>,
    /// A kind and a name.
    pub(super) workload: Option<(String, String)>,
    pub(super) reasons: Vec<Reason>,
    /// The last day on which it holds, in UTC.
    pub(super) until: Option<Date>,
    pub(super) why: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct EntryFields {
    namespace: Option<String>,
    namespace_selector: Option<StrictSelector>,
    workload: Option<String>,
    reasons: Vec<ReasonName>,
    until: Option<LastDay>,
    why: String,
}

/// A misspelt key would leave an ordinary selector empty, and so accept the whole cluster.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct StrictSelector {
    #[serde(default)]
    match_labels: BTreeMap<Text, Text>,
    #[serde(default)]
    match_expressions: Vec<StrictRequirement>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct StrictRequirement {
    key: Text,
    operator: Operator,
    #[serde(default)]
    values: Vec<Text>,
}

#[derive(Deserialize, strum::AsRefStr)]
enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
struct ReasonName(Reason);

#[derive(Deserialize)]
#[serde(try_from = "String")]
struct LastDay(Date);

pub(super) fn parse(yaml: &str) -> Result<Vec<Entry>, String> {
    let file: Option<File> = serde_saphyr::from_str(yaml)
        .map_err(|error| (error.without_snippet()).render_with_formatter(&UserMessageFormatter))?;
    let entries = file.and_then(|file| file.accept).unwrap_or_default();
    let number = |(entry, position)| Entry { position, ..entry };
    Ok(entries.into_iter().zip(1..).map(number).collect())
}

impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "accept entry {} ({})", self.position, self.why)
    }
}

impl Entry {
    pub(super) fn has_expired(&self, now: Timestamp) -> bool {
        self.until
            .is_some_and(|until| Offset::UTC.to_datetime(now).date() > until)
    }
}

impl TryFrom<EntryFields> for Entry {
    type Error = &'static str;

    fn try_from(fields: EntryFields) -> Result<Self, Self::Error> {
        if fields.namespace.is_some() == fields.namespace_selector.is_some() {
            return Err("an entry needs exactly one of namespace and namespaceSelector");
        }
        if fields.reasons.is_empty() || fields.why.trim().is_empty() {
            return Err("an entry needs at least one of reasons, and a why");
        }
        let workload = fields.workload.map(|text| match text.split_once('/') {
            Some((kind, name)) if !kind.is_empty() && !name.is_empty() && !name.contains('/') => {
                Ok((kind.to_owned(), name.to_owned()))
            }
            _ => Err("workload is a kind and a name, such as Deployment/web"),
        });
        Ok(Self {
            position: 0,
            namespace: fields.namespace,
            namespace_selector: fields.namespace_selector.map(Selector::from),
            workload: workload.transpose()?,
            reasons: fields.reasons.into_iter().map(|name| name.0).collect(),
            until: fields.until.map(|day| day.0),
            why: fields.why.trim().to_owned(),
        })
    }
}

impl From<StrictSelector> for Selector {
    fn from(strict: StrictSelector) -> Self {
        let requirement = |each: StrictRequirement| Requirement {
            key: each.key,
            operator: each.operator.as_ref().into(),
            values: each.values,
        };
        Self {
            match_labels: strict.match_labels.into_iter().collect(),
            match_expressions: (strict.match_expressions.into_iter().map(requirement)).collect(),
        }
    }
}

impl TryFrom<String> for ReasonName {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        let known = Vec::from_iter(Reason::iter().map(|reason| reason.to_string()));
        let found = Reason::iter().find(|reason| reason.to_string() == name);
        found.map(Self).ok_or_else(|| {
            let hint = nearest(&name, known.iter().map(String::as_str));
            format!("{name} is not a reason{hint}")
        })
    }
}

impl TryFrom<String> for LastDay {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let day = text.parse().map(Self);
        day.map_err(|_| format!("until is a date such as 2027-03-01, and not {text}"))
    }
}
