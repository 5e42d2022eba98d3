//! What depends on pods, or sets their number: Services, aggregated APIs and autoscalers.

use super::{Labels, List, Meta, Text, fields::Condition};

fields! {
    struct Service: Meta {
        spec: ServiceSpec,
    } lenient {
        status: ServiceStatus,
    }

    struct ServiceStatus {
        load_balancer: LoadBalancerStatus,
    }

    struct LoadBalancerStatus {
        ingress: List<LoadBalancerIngress>,
    }

    struct LoadBalancerIngress {
        ip: Text,
    }

    struct ServiceSpec {
        r#type: Text,
        // Without one, something else writes the endpoints, and they cannot be followed.
        selector: Labels,
        // `None` for a headless Service.
        #[serde(rename = "clusterIP")]
        cluster_ip: Text,
        #[serde(rename = "externalIPs")]
        external_ips: List<Text>,
        external_traffic_policy: Text,
        internal_traffic_policy: Text,
        publish_not_ready_addresses: bool,
    }

    /// The Service behind a webhook or an aggregated API.
    struct ServiceRef {
        namespace: Text,
        name: Text,
    }

    struct ApiService: Meta {
        spec: ApiServiceSpec,
        status: ApiServiceStatus,
    }

    struct ApiServiceSpec {
        group: Text,
        version: Text,
        // Absent where the API server serves the group itself.
        service: Option<ServiceRef>,
    }

    struct ApiServiceStatus {
        conditions: List<Condition>,
    }

    /// A HorizontalPodAutoscaler, without its status, which changes with every sample.
    struct Autoscaler: Meta {
        spec: AutoscalerSpec,
    }

    struct AutoscalerSpec {
        scale_target_ref: ScaleTarget,
        // Absent means 1.
        min_replicas: Option<i32>,
        max_replicas: i32,
    }

    struct ScaleTarget {
        api_version: Text,
        kind: Text,
        name: Text,
    }
}

impl Service {
    /// The IP addresses that lead to it.
    pub(super) fn addresses(&self) -> impl Iterator<Item = &Text> {
        let balancers = self.status.load_balancer.ingress.iter();
        let outside = balancers.map(|it| &it.ip);
        (outside.chain(self.spec.external_ips.iter())).chain([&self.spec.cluster_ip])
    }

    /// Its selector, in the form that the pod index takes.
    pub(crate) fn selector(&self) -> Option<super::Selector> {
        let selects = !self.spec.selector.is_empty() && self.spec.r#type != "ExternalName";
        selects.then(|| super::Selector::of(self.spec.selector.clone()))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::cluster::Kind;

    #[test]
    fn an_autoscalers_samples_leave_its_fact_equal_and_its_bounds_do_not() {
        let fact = |least: i32, load: i32| {
            let metrics = json!([{"resource": {"current": {"averageUtilization": load}}}]);
            let object = json!({
                "metadata": {"name": "web", "resourceVersion": load.to_string()},
                "spec": {"minReplicas": least, "maxReplicas": 9},
                "status": {"currentMetrics": metrics, "desiredReplicas": load / 10},
            });
            let json = object.to_string();
            (Kind::HorizontalPodAutoscaler.decode(json.as_bytes())).unwrap()
        };
        assert_eq!(fact(2, 30), fact(2, 80));
        assert_ne!(fact(2, 30), fact(3, 30));
    }
}
