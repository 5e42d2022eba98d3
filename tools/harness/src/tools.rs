//! Where the programs are.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

/// The root of the checkout.
pub fn checkout() -> &'static Path {
    let mut folders = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors();
    folders.nth(2).expect("this package is in tools/")
}

/// The folders in `DRAINSIGHT_TOOLS`, else the one that `scripts/install-tools` fills.
fn folders() -> Vec<PathBuf> {
    let set = |name| env::var_os(name).filter(|value| !value.is_empty());
    if let Some(list) = set("DRAINSIGHT_TOOLS") {
        return env::split_paths(&list).collect();
    }
    let home_cache = || env::home_dir().expect("a home folder").join(".cache");
    let cache = set("XDG_CACHE_HOME").map_or_else(home_cache, PathBuf::from);
    vec![cache.join("drainsight/tools/bin")]
}

/// The path of a third-party program, such as `etcd` or `kubectl`.
pub fn tool(name: &str) -> PathBuf {
    let folders = folders();
    let mut candidates = folders.iter().map(|folder| folder.join(name));
    candidates.find(|path| path.is_file()).unwrap_or_else(|| {
        panic!(
            "{name} is not in {folders:?}. Run `scripts/install-tools tests` (`scripts/test` \
             does), or set DRAINSIGHT_TOOLS to the folders that hold your own programs."
        )
    })
}

/// The program under test: `DRAINSIGHT_BIN`, else the one built with this profile.
pub fn drainsight() -> PathBuf {
    let path = env::var_os("DRAINSIGHT_BIN")
        .map(PathBuf::from)
        .unwrap_or_else(|| {
            // A test runs from `deps/` and a tool from `examples/`, both beside the binaries.
            let own = env::current_exe().expect("this program's path");
            let folder = own.parent().expect("a folder");
            folder.with_file_name("drainsight")
        });
    path.canonicalize()
        .unwrap_or_else(|error| panic!("{}: {error}. Run `cargo build`.", path.display()))
}

/// The folders to put on `PATH` so that `kubectl drainsight` works.
pub fn plugin_folders() -> [PathBuf; 2] {
    [drainsight(), tool("kubectl")].map(|path| path.parent().expect("a folder").to_owned())
}

/// A command that cannot reach the developer's own cluster or proxy.
pub fn isolated(program: impl AsRef<Path>) -> Command {
    let mut command = Command::new(program.as_ref());
    for (name, _) in env::vars_os() {
        let upper = name.to_string_lossy().to_uppercase();
        let prefixes = ["KUBE", "HELM_", "ETCD", "POD_"];
        if upper.ends_with("_PROXY") || prefixes.iter().any(|p| upper.starts_with(p)) {
            command.env_remove(name);
        }
    }
    command.env("KUBECONFIG", "/dev/null");
    command
}
