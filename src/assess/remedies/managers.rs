//! The tools that manage objects, and that undo or trip over a change made with kubectl.

use crate::cluster::{Meta, annotation};

struct Manager {
    /// The key of a label or an annotation, and its value if that matters.
    mark: (&'static str, Option<&'static str>),
    advice: &'static str,
}

const IN_FLUX: &str = "Flux manages it, so make the change in Git.";
const IN_ARGO_CD: &str = "Argo CD manages it, so make the change in Git.";

/// Argo CD and Flux come first, since the charts that they install bear Helm's label too.
const MANAGERS: [Manager; 5] = [
    // argo-cd, docs/user-guide/resource_tracking.md
    Manager {
        mark: (annotation::ARGO_CD_TRACKING, None),
        advice: IN_ARGO_CD,
    },
    Manager {
        mark: ("argocd.argoproj.io/instance", None),
        advice: IN_ARGO_CD,
    },
    // The owner labels of fluxcd's kustomize-controller and helm-controller.
    Manager {
        mark: ("kustomize.toolkit.fluxcd.io/name", None),
        advice: IN_FLUX,
    },
    Manager {
        mark: ("helm.toolkit.fluxcd.io/name", None),
        advice: IN_FLUX,
    },
    // helm, pkg/action/validate.go
    Manager {
        mark: ("app.kubernetes.io/managed-by", Some("Helm")),
        advice: "Helm manages it, so make the change in its chart or values, or the next upgrade fails.",
    },
];

/// Where a change to the object belongs, if not in kubectl.
pub(super) fn advice_for(object: &Meta) -> Option<&'static str> {
    let manages = |manager: &&Manager| {
        let (key, wanted) = manager.mark;
        let value = object
            .labels
            .get(key)
            .or_else(|| object.annotations.get(key));
        value.is_some_and(|value| wanted.is_none_or(|wanted| value == wanted))
    };
    MANAGERS.iter().find(manages).map(|manager| manager.advice)
}
