//! What a rule may require of a custom resource's fields, and of what is known of a pod.

use std::borrow::Cow;

use jiff::{Timestamp, tz::TimeZone};

use crate::cluster::{Cluster, CustomFields, Meta, Pod, Requirement, Text, Time};

pub(super) const JOB_FAILURE: &str = "jobFailure";
pub(super) const MENTIONS: &str = "mentions";
const SECONDS_TO_READY: &str = "secondsToReady";
const MINUS: &str = " - ";

/// The keys that a pod has besides its labels and annotations.
const POD_KEYS: [&str; 10] = [
    "controllerKind",
    "cordoned",
    "drained",
    JOB_FAILURE,
    MENTIONS,
    "phase",
    "ready",
    "restartPolicy",
    "restartsUsed",
    SECONDS_TO_READY,
];

/// A pod in one drain, as requirements see it.
#[derive(Clone, Copy)]
pub(super) struct PodView<'a> {
    pub(super) cluster: &'a Cluster,
    pub(super) pod: &'a Pod,
    /// Whether its node is cordoned, or will be for the drain.
    pub(super) is_cordoned: bool,
    pub(super) is_drained: bool,
    pub(super) job_failure: Option<&'static str>,
    /// How many of its owner's restarts the earlier steps of a roll have used up.
    pub(super) restarts_used: u32,
    pub(super) drain_starts_at: Time,
}

impl<'a> PodView<'a> {
    pub(super) fn get(self, key: &str) -> Option<Cow<'a, str>> {
        let pod = self.pod;
        let flag = |is_set| if is_set { "true" } else { "false" };
        let text = match key {
            "controllerKind" => &pod.meta.controller()?.kind,
            "cordoned" => flag(self.is_cordoned),
            "drained" => flag(self.is_drained),
            JOB_FAILURE => self.job_failure?,
            "phase" => &pod.state.phase,
            "ready" => flag(pod.is_ready()),
            "restartPolicy" => &pod.spec.restart_policy,
            "restartsUsed" => return Some(self.restarts_used.to_string().into()),
            SECONDS_TO_READY => {
                return Some(pod.state.time_to_ready.since_started?.to_string().into());
            }
            _ => label_or_annotation(&pod.meta, key)?,
        };
        (!text.is_empty()).then_some(text.into())
    }

    /// A value as it is written or, for `$(KEY)`, what this pod has under that key.
    pub(super) fn resolve<'v>(self, value: &'v str) -> Option<Cow<'v, str>>
    where
        'a: 'v,
    {
        referred_key(value).map_or(Some(value.into()), |key| self.get(key))
    }

    /// Whether `other`, which may be this pod itself, meets them all.
    pub(super) fn finds_in_pod(self, other: Self, requirements: &[Requirement]) -> bool {
        let is_met = |each: &Requirement| match each.key.as_str() {
            MENTIONS => self.accepts(each, &self.cluster.topics_mentioned_by(other.pod)),
            key => self.accepts(each, other.get(key).as_slice()),
        };
        requirements.iter().all(is_met)
    }

    pub(super) fn finds_in(self, fields: &CustomFields, requirements: &[Requirement]) -> bool {
        let number = |term| {
            let text =
                referred_key(term).map_or(fields.field(term).map(Cow::from), |it| self.get(it));
            text.and_then(|text| text.parse::<i64>().ok()).unwrap_or(0)
        };
        requirements.iter().all(|each| {
            if !each.key.contains(MINUS) {
                return self.accepts(each, fields.values(&each.key));
            }
            let rest = terms(each).map(number).reduce(i64::saturating_sub);
            self.accepts(each, &[rest.unwrap_or(0).to_string()])
        })
    }

    fn accepts(self, requirement: &Requirement, found: &[impl AsRef<str>]) -> bool {
        let mut found = found.iter().map(AsRef::as_ref);
        let is_listed = |value: &str| {
            let mut listed = requirement.values.iter();
            listed.any(|each| self.resolve(each).is_some_and(|each| each == value))
        };
        match requirement.operator.as_str() {
            "In" => found.any(is_listed),
            "InIfExists" => found.len() == 0 || found.any(is_listed),
            "NotIn" => !found.any(is_listed),
            "NotNow" => found.len() > 0 && !found.any(|it| is_within(it, self.drain_starts_at)),
            _ => requirement.accepts(found.next()),
        }
    }
}

/// For `labels.KEY` or `annotations.KEY`.
pub(super) fn label_or_annotation<'m>(meta: &'m Meta, key: &str) -> Option<&'m str> {
    let value = match key.split_once('.')? {
        ("labels", key) => meta.labels.get(key),
        ("annotations", key) => meta.annotations.get(key),
        _ => None,
    };
    value.map(Text::as_str)
}

pub(super) fn is_label_or_annotation(key: &str) -> bool {
    matches!(key.split_once('.'), Some(("labels" | "annotations", rest)) if !rest.is_empty())
}

pub(super) fn is_pod_key(key: &str) -> bool {
    POD_KEYS.contains(&key) || is_label_or_annotation(key)
}

/// The key in `$(KEY)`.
pub(super) fn referred_key(value: &str) -> Option<&str> {
    value.strip_prefix("$(")?.strip_suffix(')')
}

/// The parts of a key such as `A - B - $(KEY)`, or else the key itself.
pub(super) fn terms(requirement: &Requirement) -> impl Iterator<Item = &str> {
    requirement.key.split(MINUS)
}

/// The fields that a requirement on a custom resource reads.
pub(super) fn paths(requirement: &Requirement) -> impl Iterator<Item = &str> {
    terms(requirement).filter(|term| referred_key(term).is_none())
}

pub(super) fn is_well_formed(requirement: &Requirement) -> bool {
    let has_its_values = match (requirement.operator.as_str(), &requirement.values[..]) {
        ("In" | "InIfExists" | "NotIn", [_, ..]) | ("Exists" | "DoesNotExist" | "NotNow", []) => {
            true
        }
        ("Gt" | "Lt", [bound]) => bound.parse::<i64>().is_ok(),
        _ => false,
    };
    has_its_values && !requirement.key.is_empty()
}

/// The window is `01:00-06:00` or `Sat:00:00-04:00`, in UTC and with both of its ends.
fn is_within(window: &str, time: Time) -> bool {
    let time = Timestamp::from(time).to_zoned(TimeZone::UTC);
    let minutes = |clock: &str| {
        let (hour, minute) = clock.split_once(':')?;
        Some(i32::from(hour.parse::<u8>().ok()?) * 60 + i32::from(minute.parse::<u8>().ok()?))
    };
    let span = match window.split_once(':') {
        Some((day, span)) if day == time.strftime("%a").to_string() => span,
        _ => window,
    };
    let now = i32::from(time.hour()) * 60 + i32::from(time.minute());
    let ends = span.split_once('-');
    let ends = ends.and_then(|(start, end)| minutes(start).zip(minutes(end)));
    ends.is_some_and(|(start, end)| (start..=end).contains(&now))
}
