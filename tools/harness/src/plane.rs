//! etcd, kube-apiserver, kube-controller-manager and kube-scheduler.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::{env, fs, iter};

use serde_json::{Value, json};

use crate::api::Api;
use crate::kubelets::Kubelets;
use crate::net::Port;
use crate::process::{Process, Run, Scratch};
use crate::tools::{self, isolated, tool};
use crate::wait::eventually;

/// A throwaway cluster. Threads may share it. Dropping it stops it and deletes its files.
pub struct Plane {
    // Fields drop in this order: clients, servers, then their ports and files.
    kubelets: OnceLock<Kubelets>,
    api: OnceLock<Api>,
    servers: Mutex<BTreeMap<&'static str, Process>>,
    api_flags: Vec<String>,
    api_port: Port,
    etcd_port: Port,
    etcd_peer_port: Port,
    pub scratch: Scratch,
}

impl Plane {
    /// A whole cluster with no nodes yet.
    pub fn start() -> Self {
        let plane = Self::start_api_only();
        plane.start_scheduler();
        plane.start_controllers();
        plane.start_kubelets();
        plane
    }

    /// etcd and the API server alone: quicker, and nothing reacts to what is stored.
    pub fn start_api_only() -> Self {
        Self::start_api_with(Vec::new())
    }

    /// The same, with further flags for kube-apiserver.
    pub fn start_api_with(api_flags: Vec<String>) -> Self {
        let plane = Self {
            api_flags,
            kubelets: OnceLock::new(),
            api: OnceLock::new(),
            servers: Mutex::default(),
            api_port: Port::claim(),
            etcd_port: Port::claim(),
            etcd_peer_port: Port::claim(),
            scratch: Scratch::new(),
        };
        let token: String = iter::repeat_with(fastrand::alphanumeric).take(32).collect();
        plane.scratch.write(
            "tokens.csv",
            format!("{token},admin,admin,system:masters\n"),
        );
        plane.write_kubeconfig("kubeconfig", plane.address(), &token);
        let policy = json!({
            "apiVersion": "audit.k8s.io/v1", "kind": "Policy",
            "rules": [{"level": "Metadata", "userGroups": ["system:serviceaccounts"],
                       "omitStages": ["RequestReceived"]}],
        });
        plane.scratch.write("audit-policy.json", policy.to_string());
        plane.start_etcd();
        plane.start_api_server();
        plane
    }

    fn servers(&self) -> MutexGuard<'_, BTreeMap<&'static str, Process>> {
        self.servers.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Starts a server in the scratch folder, so that its flags name files there.
    fn spawn(&self, name: &'static str, flags: &[&str]) -> u32 {
        let mut command = isolated(tool(name));
        command.args(flags).current_dir(self.dir());
        let process = Process::spawn(&mut command, self.dir().join(format!("{name}.log")));
        let id = process.id();
        self.servers().insert(name, process);
        id
    }

    pub fn process_id(&self, name: &str) -> u32 {
        self.servers()[name].id()
    }

    /// Kills a server by its program's name.
    pub fn stop(&self, name: &str) {
        self.servers().remove(name).expect("a running server");
    }

    fn assert_running(&self) {
        self.servers()
            .values_mut()
            .for_each(Process::assert_running);
    }

    fn start_etcd(&self) {
        let (client, peer) = (&self.etcd_port, &self.etcd_peer_port);
        self.spawn(
            "etcd",
            &[
                "--data-dir=etcd",
                "--unsafe-no-fsync",
                "--quota-backend-bytes=8000000000",
                &format!("--listen-client-urls=http://{client}"),
                &format!("--advertise-client-urls=http://{client}"),
                &format!("--listen-peer-urls=http://{peer}"),
                &format!("--initial-advertise-peer-urls=http://{peer}"),
                &format!("--initial-cluster=default=http://{peer}"),
            ],
        );
    }

    /// Starts the API server, always on the same port, and waits until it is ready.
    pub fn start_api_server(&self) {
        let flags = [
            &format!("--etcd-servers=http://{}", self.etcd_port),
            &format!("--secure-port={}", self.address().port()),
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            "--service-cluster-ip-range=10.96.0.0/24",
            "--cert-dir=.",
            "--token-auth-file=tokens.csv",
            "--authorization-mode=RBAC",
            // The serving key that it makes for itself also signs tokens, so openssl is not needed.
            "--service-account-key-file=apiserver.key",
            "--service-account-signing-key-file=apiserver.key",
            "--service-account-issuer=https://127.0.0.1",
            // Nodes are born Ready here, so they need not pass through the not-ready taint.
            "--disable-admission-plugins=TaintNodesByCondition",
            "--allow-privileged",
            "--audit-policy-file=audit-policy.json",
            "--audit-log-path=audit.log",
            "--audit-log-maxsize=10000",
        ];
        let further = self.api_flags.iter().map(String::as_str);
        self.spawn(
            "kube-apiserver",
            &Vec::from_iter(flags.into_iter().chain(further)),
        );
        let api = eventually("kube-apiserver", || {
            self.assert_running();
            let api = Api::connect(&self.kubeconfig())?;
            api.try_get("/readyz")?;
            api.try_get("/api/v1/namespaces/default")?;
            anyhow::Ok(api)
        });
        self.api.get_or_init(|| api);
    }

    /// Kills the API server and starts it again. Its watch cache starts afresh, so a watch
    /// that was behind expires. The scheduler's watches come back seconds apart, and meanwhile it
    /// may bind pods to a node whose cordon it has not seen.
    pub fn restart_api_server_alone(&self) {
        self.stop("kube-apiserver");
        self.start_api_server();
    }

    /// Restarts the API server and any scheduler, which lists everything before it binds again.
    pub fn restart_api_server(&self) {
        self.stop_api_server_during(|| ());
    }

    /// As [`Self::restart_api_server`], for a test that must see a client notice the outage.
    pub fn stop_api_server_during(&self, outage: impl FnOnce()) {
        let had_scheduler = self.servers().remove("kube-scheduler").is_some();
        self.stop("kube-apiserver");
        outage();
        self.start_api_server();
        if had_scheduler {
            self.start_scheduler();
        }
    }

    fn etcdctl(&self, arguments: &[&str]) {
        let mut command = isolated(tool("etcdctl"));
        command.arg(format!("--endpoints=http://{}", self.etcd_port));
        command.args(arguments).current_dir(self.dir()).succeed();
    }

    /// Stores an object as it is, with no validation or admission.
    pub fn put_in_etcd(&self, key: &str, object: &Value) {
        let mut command = isolated(tool("etcdctl"));
        command.arg(format!("--endpoints=http://{}", self.etcd_port));
        command
            .args(["put", key])
            .input(&object.to_string())
            .succeed();
    }

    /// Takes the snapshot that [`Self::restore_etcd`] goes back to.
    pub fn snapshot_etcd(&self) {
        self.etcdctl(&["snapshot", "save", "snapshot.db"]);
    }

    /// Goes back to the snapshot, resourceVersions included. As Kubernetes' manual instructs, the
    /// API server is stopped first, and every component is restarted. The operator is not.
    pub fn restore_etcd(&self) {
        let [had_scheduler, had_controllers] = ["kube-scheduler", "kube-controller-manager"]
            .map(|name| self.servers().remove(name).is_some());
        self.stop("kube-apiserver");
        self.stop("etcd");
        fs::remove_dir_all(self.dir().join("etcd")).expect("etcd's folder");
        let peer = &self.etcd_peer_port;
        self.etcdctl(&[
            "snapshot",
            "restore",
            "snapshot.db",
            "--data-dir=etcd",
            &format!("--initial-advertise-peer-urls=http://{peer}"),
            &format!("--initial-cluster=default=http://{peer}"),
        ]);
        self.start_etcd();
        self.start_api_server();
        if had_scheduler {
            self.start_scheduler();
        }
        if had_controllers {
            self.start_controllers();
        }
        if let Some(kubelets) = self.kubelets.get() {
            kubelets.restart();
        }
    }

    pub fn start_controllers(&self) {
        self.spawn(
            "kube-controller-manager",
            &[
                "--kubeconfig=kubeconfig",
                "--leader-elect=false",
                "--secure-port=0",
                "--kube-api-qps=300",
                "--kube-api-burst=600",
                // These spare the stand-in kubelets their heartbeats.
                "--node-monitor-grace-period=24h",
                "--node-startup-grace-period=24h",
                "--pvclaimbinder-sync-period=1s",
            ],
        );
        eventually("kube-controller-manager", || {
            self.assert_running();
            self.api()
                .try_get("/api/v1/namespaces/default/serviceaccounts/default")
        });
    }

    pub fn start_kubelets(&self) {
        self.kubelets
            .get_or_init(|| Kubelets::start(self.api().clone()));
    }

    /// Starts the scheduler, and returns its process id.
    pub fn start_scheduler(&self) -> u32 {
        // A preferred node outweighs every other score, which is how a test places a
        // workload's pods. The filters, which decide where a pod can run, are untouched.
        let score = json!({"enabled": [{"name": "NodeAffinity", "weight": 100}]});
        self.start_scheduler_with(&json!({"plugins": {"score": score}}))
    }

    /// A scheduler that scores as Kubernetes' does by default.
    pub fn start_default_scheduler(&self) -> u32 {
        self.start_scheduler_with(&json!({}))
    }

    fn start_scheduler_with(&self, profile: &Value) -> u32 {
        let config = json!({
            "apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration",
            "clientConnection": {"kubeconfig": self.kubeconfig(), "qps": 300, "burst": 600},
            "leaderElection": {"leaderElect": false},
            "profiles": [profile],
        });
        self.scratch.write("scheduler.json", config.to_string());
        self.spawn(
            "kube-scheduler",
            &["--config=scheduler.json", "--secure-port=0"],
        )
    }

    pub fn api(&self) -> &Api {
        self.api.get().expect("the API server has started")
    }

    pub fn kubelets(&self) -> &Kubelets {
        self.kubelets.get().expect("the kubelets have been started")
    }

    pub fn address(&self) -> SocketAddr {
        self.api_port.address
    }

    pub fn dir(&self) -> &Path {
        self.scratch.path()
    }

    /// The administrator's kubeconfig, whose context is `drainsight-test`.
    pub fn kubeconfig(&self) -> PathBuf {
        self.dir().join("kubeconfig")
    }

    pub fn certificate(&self) -> PathBuf {
        self.dir().join("apiserver.crt")
    }

    pub fn write_kubeconfig(&self, file: &str, server: SocketAddr, token: &str) -> PathBuf {
        let name = "drainsight-test";
        let config = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": name,
            "clusters": [{"name": name, "cluster": {
                "server": format!("https://{server}"), "certificate-authority": self.certificate()}}],
            "users": [{"name": name, "user": {"token": token}}],
            "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
        });
        self.scratch.write(file, config.to_string())
    }

    /// A token for a ServiceAccount, good for a day.
    pub fn token(&self, namespace: &str, account: &str) -> String {
        let path = format!("/api/v1/namespaces/{namespace}/serviceaccounts/{account}/token");
        let reply = self
            .api()
            .post(&path, &json!({"spec": {"expirationSeconds": 86_400}}));
        reply["status"]["token"]
            .as_str()
            .expect("a token")
            .to_owned()
    }

    /// The audit event of each request made with a ServiceAccount's token, so by the operator:
    /// `verb`, `requestURI`, `objectRef.resource`, `responseStatus.code`.
    pub fn operator_requests(&self) -> Vec<Value> {
        let log = fs::read_to_string(self.dir().join("audit.log")).unwrap_or_default();
        // The last line may be half written.
        let events = log
            .lines()
            .filter_map(|line| serde_json::from_str::<Value>(line).ok());
        // A watch is logged as it starts and again as it ends.
        events
            .filter(|e| e["verb"] != "watch" || e["stage"] == "ResponseStarted")
            .collect()
    }

    /// A program run as the administrator, with `kubectl drainsight` on its `PATH`.
    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let inherited = env::var_os("PATH").unwrap_or_default();
        let folders = tools::plugin_folders()
            .into_iter()
            .chain(env::split_paths(&inherited));
        let mut command = isolated(program);
        command
            .env("PATH", env::join_paths(folders).expect("a valid PATH"))
            .env("KUBECONFIG", self.kubeconfig())
            .env("KUBECACHEDIR", self.dir().join("kubectl-cache"));
        command
    }

    pub fn kubectl_command(&self, arguments: &[&str]) -> Command {
        let mut command = self.command(tool("kubectl"));
        command.args(arguments);
        command
    }

    /// Runs kubectl, which must succeed, and returns its output.
    #[track_caller]
    pub fn kubectl(&self, arguments: &[&str]) -> String {
        self.kubectl_command(arguments).succeed()
    }
}
