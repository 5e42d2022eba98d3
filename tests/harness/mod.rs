//! A real Kubernetes control plane on loopback, shared by the tests, the demo, the soak, the
//! recorder and the benchmark. Only the kubelets are stand-ins: no container runs.
//!
//! Every call blocks, objects are plain JSON, and a failure panics with what was seen.
//!
//! ```ignore
//! let plane = Plane::start();
//! plane.install_chart(&[]);
//! plane.add_nodes(&["worker-1", "worker-2"]);
//! plane.create(deployment("web", 1).on("worker-1"));
//! plane.await_ready_pods("default", "app=web", 1);
//! let operator = plane.operator().start();
//! plane.cordon("worker-1");
//! plane.await_report("worker-1", "Cordoned", |report| report["status"]["phase"] == "Cordoned");
//! ```

#![allow(
    dead_code,
    reason = "each program that includes this tree uses a different part of it"
)]

pub(crate) mod api;
pub(crate) mod chart;
pub(crate) mod karpenter;
pub(crate) mod kubelets;
pub(crate) mod net;
pub(crate) mod objects;
pub(crate) mod operator;
pub(crate) mod plane;
pub(crate) mod process;
pub(crate) mod recording;
pub(crate) mod reports;
pub(crate) mod score;
pub(crate) mod shortcuts;
pub(crate) mod tools;
pub(crate) mod wait;
