//! Two replicas of the operator, and what is done to them.

use std::collections::BTreeMap;
use std::path::Path;
use std::thread::sleep;
use std::time::Duration;

use fastrand::Rng;
use harness::api::name_of;
use harness::net::Relay;
use harness::operator::Operator;
use harness::plane::Plane;
use harness::reports::phase;
use harness::shortcuts::REPORTS;
use harness::wait::eventually;
use http::Method;
use serde_json::{Value, json};
use strum::{Display, EnumIter, IntoEnumIterator};

#[derive(Clone, Copy, Display, EnumIter, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Fault {
    #[strum(to_string = "SIGKILL of the leader")]
    KillLeader,
    #[strum(to_string = "SIGKILL of both replicas")]
    KillBoth,
    #[strum(to_string = "SIGTERM of the leader")]
    StopLeader,
    #[strum(to_string = "API server restart")]
    RestartApiServer,
    #[strum(to_string = "expired watches")]
    ExpireWatches,
    #[strum(to_string = "stalled connections")]
    Stall,
    #[strum(to_string = "a right revoked and given back")]
    Revoke,
    #[strum(to_string = "open reports deleted")]
    DeleteReports,
    #[strum(to_string = "open reports edited, so that writes conflict")]
    EditReports,
}

/// Every fault once, in random order, over and over.
pub(crate) fn sequence(seed: u64) -> impl Iterator<Item = (Fault, Rng)> {
    let mut rng = Rng::with_seed(seed);
    std::iter::repeat_with(move || {
        let mut round: Vec<_> = Fault::iter().map(|fault| (fault, rng.fork())).collect();
        rng.shuffle(&mut round);
        round
    })
    .flatten()
}

pub(crate) struct Replicas<'a> {
    plane: &'a Plane,
    relay: &'a Relay,
    logs: &'a Path,
    running: [Operator; 2],
    pub(crate) suffered: BTreeMap<Fault, u32>,
}

fn launch(plane: &Plane, relay: &Relay, logs: &Path) -> Operator {
    plane
        .operator()
        .via(relay.address)
        .log_in(logs)
        .flags(["--retention-count=100000"])
        .start()
}

impl<'a> Replicas<'a> {
    pub(crate) fn start(plane: &'a Plane, relay: &'a Relay, logs: &'a Path) -> Self {
        let running = [(); 2].map(|()| launch(plane, relay, logs));
        Self {
            plane,
            relay,
            logs,
            running,
            suffered: BTreeMap::new(),
        }
    }

    /// Waits until one replica leads and both are current, and gives the leader's index.
    fn recover(&mut self) -> usize {
        eventually("a leader and a standby", || {
            self.running
                .iter_mut()
                .for_each(|replica| replica.process.assert_running());
            let is = |replica: &Operator, metric| replica.metric(metric, &[]) == Some(1.0);
            let current = self
                .running
                .iter()
                .all(|replica| is(replica, "drainsight_data_current"));
            let leader = self
                .running
                .iter()
                .position(|replica| is(replica, "drainsight_leader"));
            leader.filter(|_| current).ok_or("neither")
        })
    }

    pub(crate) fn suffer(&mut self, fault: Fault, mut rng: Rng) {
        let (plane, relay, leader) = (self.plane, self.relay, self.recover());
        let logs = self.logs;
        match fault {
            Fault::KillLeader => {
                self.running[leader].process.kill();
                self.running[leader] = launch(plane, relay, logs);
            }
            Fault::KillBoth => {
                self.running
                    .iter_mut()
                    .for_each(|replica| replica.process.kill());
                sleep(Duration::from_millis(rng.u64(..5000)));
                self.running = [(); 2].map(|()| launch(plane, relay, logs));
            }
            Fault::StopLeader => {
                assert!(self.running[leader].process.terminate().success());
                self.running[leader] = launch(plane, relay, logs);
            }
            Fault::RestartApiServer => plane.restart_api_server_alone(),
            // The cluster moves on, and then the restart empties the server's watch cache.
            Fault::ExpireWatches => {
                relay.stall();
                sleep(Duration::from_millis(rng.u64(1000..4000)));
                relay.cut();
                plane.restart_api_server_alone();
                relay.resume();
            }
            Fault::Stall => {
                relay.stall();
                sleep(Duration::from_millis(rng.u64(3000..20_000)));
                relay.resume();
            }
            Fault::Revoke => {
                let rights = [
                    "nodes",
                    "pods",
                    "poddisruptionbudgets",
                    "drainreports",
                    "drainreports/status",
                ];
                let _revoked = plane.revoke(rng.choice(rights).expect("a right"));
                // A watch that is running keeps its right until it ends.
                relay.cut();
                sleep(Duration::from_millis(rng.u64(2000..6000)));
            }
            Fault::DeleteReports => self.meddle(|path, report| {
                let version = &report["metadata"]["resourceVersion"];
                (
                    Method::DELETE,
                    path,
                    json!({"preconditions": {"resourceVersion": version}}),
                )
            }),
            Fault::EditReports => self.meddle(|path, report| {
                let metadata = json!({"resourceVersion": report["metadata"]["resourceVersion"]});
                match rng.bool() {
                    true => (
                        Method::PATCH,
                        path,
                        json!({"metadata": metadata, "spec": {"nodeNames": ["other"]}}),
                    ),
                    false => {
                        let status = json!({"pods": [], "phase": "Cordoned"});
                        (
                            Method::PATCH,
                            path + "/status",
                            json!({"metadata": metadata, "status": status}),
                        )
                    }
                }
            }),
        }
        *self.suffered.entry(fault).or_default() += 1;
        self.recover();
    }

    /// Sends a request about each open report, until ten have succeeded or time is up.
    fn meddle(&self, mut request: impl FnMut(String, &Value) -> (Method, String, Value)) {
        let (api, mut succeeded) = (self.plane.api(), 0);
        for _ in 0..50 {
            let is_open_record =
                |report: &Value| report["status"]["drain"].is_object() && phase(report) != "Ended";
            for report in api.list(REPORTS).into_iter().filter(is_open_record) {
                let (method, path, body) =
                    request(format!("{REPORTS}/{}", name_of(&report)), &report);
                succeeded += u32::from(api.call(method, &path, &body).is_ok());
            }
            if succeeded >= 10 {
                break;
            }
            sleep(Duration::from_millis(200));
        }
    }
}
