//! The annotations that are read. All others are skipped, since they can hold whole manifests.

use std::collections::BTreeSet;
use std::sync::{PoisonError, RwLock, RwLockReadGuard};

use super::Text;

macro_rules! annotations {
    ($($name:ident = $key:literal;)+) => {
        $(pub(crate) const $name: &str = $key;)+
        const NAMED_IN_CODE: &[&str] = &[$($key),+];
    };
}

annotations! {
    DISPOSABLE = "drainsight.io/disposable";
    MIRROR = "kubernetes.io/config.mirror";
    REVISION = "deployment.kubernetes.io/revision";
    INDEX_FAILURES = "batch.kubernetes.io/job-index-failure-count";
    BIND_COMPLETED = "pv.kubernetes.io/bind-completed";
    SELECTED_NODE = "volume.kubernetes.io/selected-node";
    DEFAULT_CLASS = "storageclass.kubernetes.io/is-default-class";
    BETA_DEFAULT_CLASS = "storageclass.beta.kubernetes.io/is-default-class";
    MIGRATED_PLUGINS = "storage.alpha.kubernetes.io/migrated-plugins";
    BETA_CLASS = "volume.beta.kubernetes.io/storage-class";
    LIMIT_RANGER = "kubernetes.io/limit-ranger";
    MOUNTABLE_SECRETS = "kubernetes.io/enforce-mountable-secrets";
    VPA_UPDATES = "vpaUpdates";
    SAFE_TO_EVICT_VOLUMES = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes";
    KUBEADM_API_SERVER = "kubeadm.kubernetes.io/kube-apiserver.advertise-address.endpoint";
    ARGO_CD_TRACKING = "argocd.argoproj.io/tracking-id";
    TERMINATION_DEADLINE = "karpenter.sh/nodeclaim-termination-timestamp";
}

/// It belongs to the process, since serde passes nothing down to a field, and every decoder on
/// every thread must agree.
static NAMED_BY_RULES: RwLock<BTreeSet<Text>> = RwLock::new(BTreeSet::new());

/// The objects that are decoded from here on keep these annotations too.
pub(crate) fn keep(keys: impl IntoIterator<Item: Into<Text>>) {
    let mut named = (NAMED_BY_RULES.write()).unwrap_or_else(PoisonError::into_inner);
    let keys = keys.into_iter().map(Into::into);
    named.extend(keys.filter(|key: &Text| !NAMED_IN_CODE.contains(&key.as_str())));
}

/// The keys that are kept only because rules name them.
pub(crate) fn named_by_rules() -> RwLockReadGuard<'static, BTreeSet<Text>> {
    (NAMED_BY_RULES.read()).unwrap_or_else(PoisonError::into_inner)
}

/// Says whether a key is kept.
pub(super) fn filter() -> impl Fn(&str) -> bool {
    let named = named_by_rules();
    move |key| NAMED_IN_CODE.contains(&key) || named.contains(key)
}
