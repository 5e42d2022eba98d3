//! The operator as a process that holds nothing but the chart's ServiceAccount token.

use std::ffi::OsString;
use std::fs;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::chart::RELEASE;
use crate::net::{Port, http_get};
use crate::plane::Plane;
use crate::process::Process;
use crate::tools::{drainsight, isolated};
use crate::wait::eventually;

/// How to start one replica.
pub struct Launch<'a> {
    plane: &'a Plane,
    admin: Port,
    name: String,
    flags: Vec<OsString>,
    server: SocketAddr,
    proxy: Option<String>,
    in_cluster: bool,
    log_folder: PathBuf,
}

impl Plane {
    /// Describes a replica; call it again for another. The chart must be installed.
    pub fn operator(&self) -> Launch<'_> {
        let admin = Port::claim();
        Launch {
            plane: self,
            name: format!("{RELEASE}-{:08x}", fastrand::u32(..)),
            admin,
            flags: Vec::new(),
            server: self.address(),
            proxy: None,
            in_cluster: false,
            log_folder: self.dir().to_owned(),
        }
    }
}

impl Launch<'_> {
    /// Its `POD_NAME`, which is otherwise random.
    pub fn name(mut self, name: &str) -> Self {
        self.name = name.to_owned();
        self
    }

    pub fn flags(mut self, flags: impl IntoIterator<Item: Into<OsString>>) -> Self {
        self.flags.extend(flags.into_iter().map(Into::into));
        self
    }

    /// Reaches the API server at another address, such as a relay's.
    pub fn via(mut self, server: SocketAddr) -> Self {
        self.server = server;
        self
    }

    /// Puts its log where it outlasts the control plane.
    pub fn log_in(mut self, folder: &Path) -> Self {
        self.log_folder = folder.to_owned();
        self
    }

    /// Its `HTTPS_PROXY`.
    pub fn proxy(mut self, url: String) -> Self {
        self.proxy = Some(url);
        self
    }

    /// Configures it as a kubelet would, with token files and no kubeconfig. Linux only.
    pub fn in_cluster(mut self) -> Self {
        self.in_cluster = true;
        self
    }

    /// Starts it, and waits until it is ready.
    #[track_caller]
    pub fn start(self) -> Operator {
        let mut operator = self.spawn();
        operator.await_ready();
        operator
    }

    /// Starts it, and returns at once.
    pub fn spawn(self) -> Operator {
        let token = self.plane.token(RELEASE, RELEASE);
        let mut command = if self.in_cluster {
            self.with_token_files(&token)
        } else {
            self.with_kubeconfig(&token)
        };
        command
            .args(["controller", "--admin-addr", &self.admin.to_string()])
            .args(&self.flags)
            .envs(self.proxy.iter().map(|url| ("HTTPS_PROXY", url)))
            .env("POD_NAMESPACE", RELEASE)
            .env("POD_NAME", &self.name);
        let log = format!("{}-{}.log", self.name, self.admin.address.port());
        let process = Process::spawn(&mut command, self.log_folder.join(log));
        Operator {
            process,
            name: self.name,
            admin: self.admin,
        }
    }

    fn with_kubeconfig(&self, token: &str) -> Command {
        let file = format!("{}.kubeconfig", self.name);
        let mut command = isolated(drainsight());
        command.env(
            "KUBECONFIG",
            self.plane.write_kubeconfig(&file, self.server, token),
        );
        command
    }

    /// The token's path is fixed, so the process gets a `/var/run` of its own in a private
    /// mount namespace. Each program execs the next, so the process id stays the operator's.
    fn with_token_files(&self, token: &str) -> Command {
        let run = format!("{}-run", self.name);
        let certificate = fs::read_to_string(self.plane.certificate()).expect("a certificate");
        for (file, text) in [
            ("token", token),
            ("ca.crt", &certificate),
            ("namespace", RELEASE),
        ] {
            let path = format!("{run}/secrets/kubernetes.io/serviceaccount/{file}");
            self.plane.scratch.write(&path, text);
        }
        let mut command = isolated("unshare");
        command
            .args(["--map-root-user", "--mount", "sh", "-c"])
            .arg(r#"mount --no-mtab --bind "$0" /var/run && exec "$@""#)
            .arg(self.plane.dir().join(run))
            .arg(drainsight())
            .env_remove("KUBECONFIG")
            .env("HOME", self.plane.dir())
            .env("KUBERNETES_SERVICE_HOST", self.server.ip().to_string())
            .env("KUBERNETES_SERVICE_PORT", self.server.port().to_string());
        command
    }
}

/// A running replica. Dropping it kills it, and prints its log if the test is failing.
pub struct Operator {
    /// For its log, signals and exit status.
    pub process: Process,
    pub name: String,
    pub admin: Port,
}

impl Operator {
    /// The status code of an admin endpoint, or `None` if nothing answers.
    pub fn probe(&self, path: &str) -> Option<u16> {
        http_get(self.admin.address, path)
            .ok()
            .map(|(code, _)| code)
    }

    #[track_caller]
    pub fn await_ready(&mut self) {
        eventually("the operator to be ready", || {
            self.process.assert_running();
            match http_get(self.admin.address, "/readyz") {
                Ok((200, _)) => Ok(()),
                other => Err(format!("{other:?}")),
            }
        });
    }

    #[track_caller]
    pub fn metrics(&self) -> String {
        let (code, body) = http_get(self.admin.address, "/metrics").expect("an answer");
        assert_eq!(code, 200, "{body}");
        body
    }

    /// The sum of the series with that name and at least those labels; `None` if there are none.
    #[track_caller]
    pub fn metric(&self, name: &str, labels: &[(&str, &str)]) -> Option<f64> {
        let value = |line: &str| {
            let (series, value) = line.rsplit_once(' ')?;
            let mut parts = series.split(['{', ',', '}']);
            let named = parts.next() == Some(name);
            let has = |(key, value): &(&str, &str)| {
                parts
                    .clone()
                    .any(|part| part == format!("{key}=\"{value}\""))
            };
            (named && labels.iter().all(has)).then(|| value.parse::<f64>().expect("a number"))
        };
        self.metrics()
            .lines()
            .filter_map(value)
            .reduce(|sum, value| sum + value)
    }

    #[track_caller]
    pub fn await_metric(&self, name: &str, labels: &[(&str, &str)], wanted: Option<f64>) {
        eventually(&format!("{name}{labels:?} to be {wanted:?}"), || {
            let seen = self.metric(name, labels);
            (seen == wanted).then_some(()).ok_or(format!("{seen:?}"))
        });
    }
}

impl Drop for Operator {
    fn drop(&mut self) {
        self.process.explain_failure();
    }
}
