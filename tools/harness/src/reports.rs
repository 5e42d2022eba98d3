//! Reading a DrainReport, and taking the operator's rights away.

use http::Method;
use serde_json::{Value, json};

use crate::chart::RELEASE;
use crate::plane::Plane;

pub fn phase(report: &Value) -> &str {
    report["status"]["phase"].as_str().unwrap_or_default()
}

pub fn verdict(report: &Value) -> &str {
    report["status"]["verdict"].as_str().unwrap_or_default()
}

pub fn rows(report: &Value) -> &[Value] {
    report["status"]["pods"]
        .as_array()
        .map_or(&[], Vec::as_slice)
}

/// The first row whose pod's name starts so.
pub fn row<'a>(report: &'a Value, prefix: &str) -> Option<&'a Value> {
    rows(report).iter().find(|row| {
        row["name"]
            .as_str()
            .is_some_and(|name| name.starts_with(prefix))
    })
}

/// A row's finding with that reason.
pub fn finding<'a>(row: &'a Value, reason: &str) -> Option<&'a Value> {
    let mut all = row["findings"].as_array().into_iter().flatten();
    all.find(|finding| finding["reason"] == reason)
}

/// The report's gaps of one kind.
pub fn gaps<'a>(report: &'a Value, kind: &str) -> Vec<&'a Value> {
    let all = report["status"]["gaps"].as_array().into_iter().flatten();
    all.filter(|gap| gap["kind"] == kind).collect()
}

/// A whole condition, or null.
pub fn condition_of<'a>(report: &'a Value, kind: &str) -> &'a Value {
    let mut all = report["status"]["conditions"]
        .as_array()
        .into_iter()
        .flatten();
    all.find(|condition| condition["type"] == kind)
        .unwrap_or(&Value::Null)
}

/// A right that the operator lacks until this is dropped.
pub struct Revoked<'a> {
    plane: &'a Plane,
    path: String,
    rules: Value,
}

impl Plane {
    /// Takes a resource out of the operator's ClusterRole.
    pub fn revoke(&self, resource: &str) -> Revoked<'_> {
        let path = format!("/apis/rbac.authorization.k8s.io/v1/clusterroles/{RELEASE}");
        let rules = self.api().get(&path)["rules"].take();
        let mut fewer = rules.as_array().expect("rules").clone();
        fewer.retain_mut(|rule| {
            let resources = rule["resources"].as_array_mut().expect("resources");
            resources.retain(|granted| granted != resource);
            !resources.is_empty()
        });
        assert_ne!(json!(fewer), rules, "{resource} was never granted");
        self.api().patch(&path, &json!({"rules": fewer}));
        Revoked {
            plane: self,
            path,
            rules,
        }
    }
}

impl Drop for Revoked<'_> {
    fn drop(&mut self) {
        let result =
            self.plane
                .api()
                .call(Method::PATCH, &self.path, &json!({"rules": self.rules}));
        assert!(result.is_ok() || std::thread::panicking(), "{result:?}");
    }
}
