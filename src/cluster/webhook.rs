//! Admission webhooks: what they match, and where they are served.

use super::{Kind, Meta, Selector, Text, fields::Present, service::ServiceRef};

fields! {
    /// A MutatingWebhookConfiguration or a ValidatingWebhookConfiguration.
    struct WebhookConfiguration: Meta {
        webhooks: Vec<Webhook>,
    }

    struct Webhook {
        name: Text,
        client_config: ClientConfig,
        rules: Vec<WebhookRule>,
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

    struct WebhookRule {
        operations: Vec<Text>,
        api_groups: Vec<Text>,
        api_versions: Vec<Text>,
        resources: Vec<Text>,
        scope: Text,
    }

    /// Its expression is not evaluated, so it is not kept.
    struct MatchCondition {
        name: Text,
    }
}

impl Webhook {
    /// Whether a rule covers this operation on a kind, or on its `subresource` unless that is empty.
    /// Selectors and match conditions are the caller's to check.
    pub(crate) fn has_rule(&self, operation: &str, kind: Kind, subresource: &str) -> bool {
        let is = |pattern: &str, wanted: &str| pattern == "*" || pattern == wanted;
        let lists = |patterns: &[Text], wanted| patterns.iter().any(|each| is(each, wanted));
        let version = kind.api_version().rsplit('/').next().unwrap_or_default();
        let scope = match kind.is_namespaced() {
            true => "Namespaced",
            false => "Cluster",
        };
        self.rules.iter().any(|rule| {
            lists(&rule.operations, operation)
                && lists(&rule.api_groups, kind.group())
                && lists(&rule.api_versions, version)
                && (rule.scope.is_empty() || is(&rule.scope, scope))
                && rule.resources.iter().any(|pattern| {
                    let (resource, sub) = pattern.split_once('/').unwrap_or((pattern, ""));
                    is(resource, kind.plural()) && is(sub, subresource)
                })
        })
    }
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
            let webhook: Webhook = serde_json::from_value(json!({"rules": [rule]})).unwrap();
            let covers = |subresource| webhook.has_rule("CREATE", Kind::Pod, subresource);
            assert_eq!(
                (covers(""), covers("eviction")),
                (pod, eviction),
                "{pattern}"
            );
        }
    }

    #[test]
    fn no_certificate_url_or_expression_is_kept() {
        let json = json!({"metadata": {"name": "policy"}, "webhooks": [{
            "clientConfig": {"caBundle": "hidden", "url": "https://hidden.example.com"},
            "matchConditions": [{"name": "not-nodes", "expression": "hidden"}],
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
