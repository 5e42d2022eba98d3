//! A node's list of images changes with each pull, and seldom bears on a forecast.

use crate::cluster::{Cluster, Image, Node, Object, Pod};

/// Whether the two are one Node, and differ only in images that any node can pull.
pub(super) fn only_cache_changed(cluster: &Cluster, before: &Object, after: &Object) -> bool {
    let (Object::Node(before), Object::Node(after)) = (before, after) else {
        return false;
    };
    let (old, new) = (&before.status.images, &after.status.images);
    let mut relisted = Node::clone(before);
    relisted.status.images = new.clone();
    let differs = |image: Image| old.has(image) != new.has(image) || old.extent != new.extent;
    let hangs_on_it = |pod: &Pod| {
        let containers = pod.spec.all_containers();
        let never_pulled = containers.filter(|it| it.needs_preloading());
        let unpulled = pod.state.missing_images.iter().copied();
        never_pulled.map(|it| it.image).chain(unpulled).any(differs)
    };
    relisted == **after && !cluster.all::<Pod>().any(hangs_on_it)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::cluster::Kind;

    fn decode(kind: Kind, mut object: Value) -> Object {
        object["metadata"] = json!({"name": "a"});
        kind.decode(object.to_string().as_bytes()).unwrap()
    }

    #[test]
    fn only_an_image_that_cannot_be_pulled_is_worth_a_forecast() {
        let node = |image: &str, unschedulable: bool| {
            let images = json!([{"names": ["pause:3", image]}]);
            let spec = json!({"unschedulable": unschedulable});
            decode(
                Kind::Node,
                json!({"spec": spec, "status": {"images": images}}),
            )
        };
        let container = json!({"image": "local:1", "imagePullPolicy": "Never"});
        let mut cluster = Cluster::default();
        cluster.insert(decode(
            Kind::Pod,
            json!({"spec": {"containers": [container]}}),
        ));
        let is_quiet = |after| only_cache_changed(&cluster, &node("web:1", false), &after);
        assert!(is_quiet(node("web:2", false)));
        assert!(!is_quiet(node("local:1", false)));
        assert!(!is_quiet(node("web:2", true)));
    }
}
