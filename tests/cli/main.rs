//! The program on saved objects. No test here needs a cluster.

mod accept;
mod archives;
mod autoscaler_objects;
mod baseline;
mod bundles;
mod check;
mod check_remarks;
mod commands;
mod files;
mod fixes;
mod fleet;
mod golden;
mod helm_sources;
mod hostile_text;
mod layers;
mod own_marks;
mod page;
mod post_mortem;
mod rehearse;
mod sarif;
mod show;
mod snapshots;
mod stand_in_server;
mod teams;
mod tutorial;
mod writers;

use std::fs;
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use serde_json::{Value, json};
use tempfile::TempDir;

/// A real cluster's snapshot in format version 1. It must open for ever, so it is never rewritten.
const SNAPSHOT: &str = include_str!("snapshot-v1.json");

/// The snapshot's objects. Each workload is in namespace `shop`:
///
/// - control-1: the only control-plane node, with a static pod
/// - worker-1: a bare pod with an emptyDir, a StatefulSet on a local volume, three pods under a budget
/// - worker-2: two pods under a budget of zero
/// - worker-3: a Job
/// - worker-4: a disposable bare pod
fn shop() -> Vec<Value> {
    let mut snapshot: Value = serde_json::from_str(SNAPSHOT).unwrap();
    serde_json::from_value(snapshot["items"].take()).unwrap()
}

fn list(items: &[Value]) -> Value {
    json!({"apiVersion": "v1", "items": items, "kind": "List"})
}

/// The first object of a kind whose name starts so.
fn find<'a>(objects: &'a mut [Value], kind: &str, name: &str) -> &'a mut Value {
    let is_it = |object: &&mut Value| {
        object["kind"] == kind
            && object["metadata"]["name"]
                .as_str()
                .unwrap()
                .starts_with(name)
    };
    objects.iter_mut().find(is_it).unwrap()
}

#[derive(Debug)]
struct Finished {
    code: i32,
    stdout: String,
    stderr: String,
}

impl Finished {
    #[track_caller]
    fn json(&self) -> Value {
        assert_eq!(self.code, 0, "{self:?}");
        serde_json::from_str(&self.stdout).unwrap()
    }

    /// It gave no answer, and said each of `causes`.
    #[track_caller]
    fn assert_refused(&self, code: i32, causes: &[&str]) {
        assert_eq!((self.code, self.stdout.as_str()), (code, ""), "{self:?}");
        assert!(
            causes.iter().all(|cause| self.stderr.contains(cause)),
            "{causes:?} in {}",
            self.stderr
        );
    }
}

/// A folder to run in. It holds `shop.json`: the snapshot, as `snapshot --complete` leaves it.
struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        let folder = Self(TempDir::new().unwrap());
        static ANNOTATIONS: OnceLock<Value> = OnceLock::new();
        let kept = ANNOTATIONS.get_or_init(|| {
            let fresh = folder.pipe(list(&shop()).to_string(), "snapshot -f -");
            fresh.json()["annotations"].take()
        });
        let head = format!(r#""annotations":{kept},"unseenKindsAreEmpty":true,"items":"#);
        folder.write("shop.json", SNAPSHOT.replacen(r#""items":"#, &head, 1));
        folder
    }

    fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    /// The words are separated by spaces.
    fn command(&self, words: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_drainsight"));
        command
            .args(words.split(' '))
            .current_dir(self.0.path())
            .env_clear()
            .env("KUBECONFIG", "none");
        command
    }

    fn run(&self, words: &str) -> Finished {
        finish(&mut self.command(words))
    }

    fn pipe(&self, input: impl AsRef<[u8]>, words: &str) -> Finished {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(input.as_ref()).unwrap();
        file.rewind().unwrap();
        finish(self.command(words).stdin(file))
    }
}

fn finish(command: &mut Command) -> Finished {
    let output = command.output().unwrap();
    Finished {
        code: output.status.code().expect("no signal"),
        stdout: String::from_utf8(output.stdout).unwrap(),
        stderr: String::from_utf8(output.stderr).unwrap(),
    }
}

/// With two more bare pods: `a`, which is disposable, and `z`, of lower priority.
fn shop_with_ranked_bare_pods() -> Vec<Value> {
    let mut objects = shop();
    for (name, priority, is_disposable) in [("a", 900, true), ("z", 500, false)] {
        let mut pod = find(&mut objects, "Pod", "debug").clone();
        pod["metadata"]["name"] = name.into();
        pod["metadata"]["uid"] = name.into();
        pod["metadata"]["annotations"]["drainsight.io/disposable"] =
            is_disposable.to_string().into();
        pod["spec"]["priority"] = priority.into();
        objects.push(pod);
    }
    objects
}
