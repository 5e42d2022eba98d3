//! Admission webhooks: what they match, and where they are served.

use super::{Cluster, Kind, Meta, Object, Selector, Text, fields::Present, service::ServiceRef};

fields! {
    /// A MutatingWebhookConfiguration or a ValidatingWebhookConfiguration.
    struct WebhookConfiguration: Meta {
        webhooks: Vec<Webhook>,
    }

    struct Webhook {
        name: Text,
        client_config: ClientConfig,
        rules: Vec<ResourceRule>,
        // Empty means `Fail`.
        failure_policy: Text,
        match_policy: Text,
        namespace_selector: Selector,
        object_selector: Selector,
        match_conditions: Vec<MatchCondition>,
        side_effects: Text,
        timeout_seconds: Option<i32>,
    }

    struct ClientConfig {
        service: Option<ServiceRef>,
        // A URL can hold a credential.
        url: Option<Present>,
    }

    struct ResourceRule {
        operations: Vec<Text>,
        api_groups: Vec<Text>,
        api_versions: Vec<Text>,
        resources: Vec<Text>,
        // Only a policy's rule has them. Empty means any name.
        resource_names: Vec<Text>,
        scope: Text,
    }

    struct MatchCondition {
        name: Text,
        expression: Text,
    }
}

impl Cluster {
    /// Every webhook, with its configuration.
    pub(crate) fn webhooks(&self) -> impl Iterator<Item = (&Object, &Webhook)> {
        let kinds = [
            Kind::MutatingWebhookConfiguration,
            Kind::ValidatingWebhookConfiguration,
        ];
        let objects = kinds.into_iter().flat_map(|kind| self.objects(kind));
        objects.flat_map(|object| {
            let webhooks = match object {
                Object::MutatingWebhookConfiguration(each)
                | Object::ValidatingWebhookConfiguration(each) => &each.webhooks[..],
                _ => &[],
            };
            webhooks.iter().map(move |webhook| (object, webhook))
        })
    }
}

impl Webhook {
    /// Whether a rule covers the creation of a pod, or of its `subresource` unless that is empty.
    pub(crate) fn sees_creation_of(&self, subresource: &str) -> bool {
        self.rules
            .iter()
            .any(|rule| rule.covers("CREATE", Kind::Pod, subresource))
    }
}

impl ResourceRule {
    /// Whether it covers this operation on a kind, or on its `subresource` unless that is empty.
    pub(crate) fn covers(&self, operation: &str, kind: Kind, subresource: &str) -> bool {
        lists(&self.operations, operation)
            && self
                .subresources_of(kind)
                .any(|pattern| is(pattern, subresource))
    }

    /// Whether it covers any operation on the kind or on one of its subresources.
    pub(crate) fn names(&self, kind: Kind) -> bool {
        self.subresources_of(kind).next().is_some()
    }

    fn subresources_of(&self, kind: Kind) -> impl Iterator<Item = &str> {
        let version = kind.api_version().rsplit('/').next().unwrap_or_default();
        let scope = if kind.is_namespaced() {
            "Namespaced"
        } else {
            "Cluster"
        };
        let is_in_group = lists(&self.api_groups, kind.group())
            && lists(&self.api_versions, version)
            && (self.scope.is_empty() || is(&self.scope, scope));
        self.resources.iter().filter_map(move |pattern| {
            let (resource, subresource) = pattern.split_once('/').unwrap_or((pattern, ""));
            (is_in_group && is(resource, kind.plural())).then_some(subresource)
        })
    }
}

fn is(pattern: &str, wanted: &str) -> bool {
    pattern == "*" || pattern == wanted
}

fn lists(patterns: &[Text], wanted: &str) -> bool {
    patterns.iter().any(|pattern| is(pattern, wanted))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_pattern_with_a_slash_covers_a_subresource() {
        for (pattern, pod, eviction) in [
            ("pods", true, false),
            ("*", true, false),
            ("pods/eviction", false, true),
            ("pods/*", true, true),
            ("*/*", true, true),
            ("nodes/*", false, false),
        ] {
            let rule = json!({
                "operations": ["*"], "apiGroups": [""], "apiVersions": ["v1"], "resources": [pattern]
            });
            let rule: ResourceRule = serde_json::from_value(rule).unwrap();
            let covers = |subresource| rule.covers("CREATE", Kind::Pod, subresource);
            assert_eq!(
                (covers(""), covers("eviction")),
                (pod, eviction),
                "{pattern}"
            );
        }
    }

    #[test]
    fn no_certificate_or_url_is_kept() {
        let json = json!({"metadata": {"name": "policy"}, "webhooks": [{
            "clientConfig": {"caBundle": "hidden", "url": "https://hidden.example.com"},
            "matchConditions": [{"name": "not-nodes", "expression": "true"}],
        }]});
        let (kind, json) = (Kind::MutatingWebhookConfiguration, json.to_string());
        let kept = kind.trim(json.as_bytes()).unwrap().to_string();
        assert!(
            kept.contains("not-nodes") && !kept.contains("hidden"),
            "{kept}"
        );
        let decode = |json: &str| kind.decode(json.as_bytes()).unwrap();
        assert_eq!(decode(&kept), decode(&json));
    }
}
