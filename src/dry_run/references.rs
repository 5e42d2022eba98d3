//! The ConfigMaps and Secrets without which the kubelet does not start a pod.

use std::collections::BTreeSet;

use serde_json::Value;

use super::list;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Reference {
    pub(super) kind: &'static str,
    pub(super) name: String,
}

impl Reference {
    pub(super) fn plural(&self) -> &'static str {
        match self.kind {
            "Secret" => "secrets",
            _ => "configmaps",
        }
    }

    /// A volume may give a name that no object can have, and that must not go into a URL.
    pub(super) fn has_valid_name(&self) -> bool {
        let is_allowed = |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'.');
        self.name.bytes().all(is_allowed) && !self.name.starts_with('.')
    }
}

/// A missing image pull Secret is left out: the kubelet only warns of it.
pub(super) fn required_by(spec: &Value) -> BTreeSet<Reference> {
    let mut found = BTreeSet::new();
    let mut add = |kind, source: &Value| {
        let name = source["name"].as_str().or(source["secretName"].as_str());
        // The controller manager keeps this one in every namespace.
        let name = name.filter(|name| !matches!(*name, "" | "kube-root-ca.crt"));
        if let Some(name) = name.filter(|_| source["optional"] != true) {
            let name = name.to_owned();
            found.insert(Reference { kind, name });
        }
    };
    let containers = || {
        list(&spec["initContainers"])
            .iter()
            .chain(list(&spec["containers"]))
    };
    for container in containers() {
        for variable in list(&container["env"]) {
            add("ConfigMap", &variable["valueFrom"]["configMapKeyRef"]);
            add("Secret", &variable["valueFrom"]["secretKeyRef"]);
        }
        for source in list(&container["envFrom"]) {
            add("ConfigMap", &source["configMapRef"]);
            add("Secret", &source["secretRef"]);
        }
    }
    // The kubelet does not set up a volume that no container uses.
    let is_mounted = |volume: &&Value| {
        let mut mounts = containers().flat_map(|container| list(&container["volumeMounts"]));
        mounts.any(|mount| mount["name"] == volume["name"])
    };
    for volume in list(&spec["volumes"]).iter().filter(is_mounted) {
        for source in list(&volume["projected"]["sources"]).iter().chain([volume]) {
            add("ConfigMap", &source["configMap"]);
            add("Secret", &source["secret"]);
        }
        add("Secret", &volume["csi"]["nodePublishSecretRef"]);
    }
    found
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn only_what_the_kubelet_waits_for_is_required() {
        let spec = json!({
            "imagePullSecrets": [{"name": "pull"}],
            "initContainers": [{"envFrom": [{"secretRef": {"name": "a"}}]}],
            "containers": [{
                "env": [{"valueFrom": {"configMapKeyRef": {"name": "b"}}},
                        {"valueFrom": {"secretKeyRef": {"name": "spare", "optional": true}}}],
                "volumeMounts": [{"name": "one"}, {"name": "two"}],
            }],
            "volumes": [
                {"name": "one", "secret": {"secretName": "c"}},
                {"name": "two", "projected": {"sources": [
                    {"configMap": {"name": "d"}}, {"configMap": {"name": "kube-root-ca.crt"}}]}},
                {"name": "unused", "configMap": {"name": "unused"}},
            ],
        });
        let found = super::required_by(&spec).into_iter();
        let found: Vec<_> = found.map(|r| format!("{} {}", r.kind, r.name)).collect();
        assert_eq!(
            found,
            ["ConfigMap b", "ConfigMap d", "Secret a", "Secret c"]
        );
    }
}
