//! The scripts that make a release's files.

use std::fs;

use harness::process::{Run, Scratch};
use harness::tools::{checkout, isolated, tool};
use serde_json::{Value, json};

const VERSION: &str = env!("CARGO_PKG_VERSION");

#[test]
fn the_packaged_chart_names_the_released_image() {
    let dist = Scratch::new();
    let mut package = isolated(checkout().join("scripts/package-chart"));
    package
        .env("HELM", tool("helm"))
        .arg("registry.example.com/team/drainsight");
    package.arg(dist.path()).succeed();

    let chart = dist.path().join(format!("drainsight-{VERSION}.tgz"));
    let objects = isolated(tool("helm")).arg("template").arg(chart).succeed();
    let image = format!("image: \"registry.example.com/team/drainsight:{VERSION}\"");
    assert!(objects.contains(&image), "{objects}");
}

#[test]
fn the_krew_manifest_has_each_platforms_archive_of_this_version() {
    let dist = Scratch::new();
    for archive in [
        "v2.0.0_linux_arm64",
        "v2.0.0_windows_amd64",
        "v1.0.0_darwin_arm64",
    ] {
        dist.write(&format!("kubectl-drainsight_{archive}.tar.gz"), "");
    }
    let mut script = isolated(checkout().join("scripts/krew-manifest"));
    script.env("KREW_BASE_URL", "https://example.com/it's");
    script.arg("2.0.0").arg(dist.path()).succeed();

    let manifest = fs::read(dist.path().join("drainsight.yaml")).unwrap();
    let manifest: Value = serde_saphyr::from_slice(&manifest).unwrap();
    let platform = |os: &str, arch: &str, bin: &str| {
        json!({
            "selector": {"matchLabels": {"os": os, "arch": arch}},
            "uri": format!("https://example.com/it's/kubectl-drainsight_v2.0.0_{os}_{arch}.tar.gz"),
            "sha256": "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855",
            "bin": bin,
        })
    };
    assert_eq!(manifest["spec"]["version"], "v2.0.0");
    assert_eq!(
        manifest["spec"]["platforms"],
        json!([
            platform("linux", "arm64", "kubectl-drainsight"),
            platform("windows", "amd64", "kubectl-drainsight.exe"),
        ])
    );
}
