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

pub mod api;
pub mod chart;
pub mod karpenter;
pub mod kubelets;
pub mod net;
pub mod objects;
pub mod observing;
pub mod operator;
pub mod plane;
pub mod process;
pub mod recording;
pub mod reports;
pub mod score;
pub mod shortcuts;
pub mod tools;
pub mod wait;
