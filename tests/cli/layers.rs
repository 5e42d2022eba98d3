//! Imports between the top modules run one way, as `docs/internals/architecture.md` lists them.

use std::fs;
use std::path::{Path, PathBuf};

/// A module imports only from the layers before its own.
const LAYERS: &[&[&str]] = &[
    &["api", "wording", "manifest", "client", "parallel"],
    &["cluster"],
    &["source", "forecast"],
    &["assess", "dry_run", "overlay"],
    &["check", "rolling", "rules_file"],
    &["controller"],
    &["cli"],
];

fn sources_in(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries
            .flat_map(|entry| sources_in(&entry.unwrap().path()))
            .collect(),
        Err(_) => Vec::from_iter(
            path.extension()
                .eq(&Some("rs".as_ref()))
                .then(|| path.to_owned()),
        ),
    }
}

fn layer_of(module: &str) -> usize {
    let layer = LAYERS.iter().position(|layer| layer.contains(&module));
    layer.unwrap_or_else(|| panic!("{module} is in no layer"))
}

#[test]
fn a_module_imports_only_from_earlier_layers() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    for file in sources_in(&source) {
        let top = file.strip_prefix(&source).unwrap().iter().next().unwrap();
        let module = top.to_str().unwrap().trim_end_matches(".rs");
        if ["lib", "bin"].contains(&module) {
            continue;
        }
        let text = fs::read_to_string(&file).unwrap();
        for path in text.split("crate::").skip(1) {
            let is_in_name = |it: char| it.is_ascii_alphanumeric() || it == '_';
            let imported = path.split(|it| !is_in_name(it)).next().unwrap();
            assert!(
                imported == module || layer_of(imported) < layer_of(module),
                "{} imports {imported}",
                file.display()
            );
        }
    }
}
