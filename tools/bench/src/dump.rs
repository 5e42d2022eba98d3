//! A generated cluster, saved in a file.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::PathBuf;
use std::sync::Mutex;

use harness::process::Scratch;
use harness::tools::drainsight;
use serde_json::Value;

use crate::Options;
use crate::generate::Cluster;
use crate::measure::{Cost, MIB, cost};

#[derive(Clone, Copy)]
pub(crate) enum Format {
    Json,
    Yaml,
}

/// A cluster saved as a `List` with sorted keys, so that `kind` comes late, as from kubectl.
pub(crate) struct Dump {
    pub(crate) cluster: Cluster,
    pub(crate) path: PathBuf,
    _folder: Scratch,
}

impl Dump {
    pub(crate) fn write(cluster: Cluster, format: Format) -> Self {
        let (name, head, tail) = match format {
            Format::Json => (
                "cluster.json",
                r#"{"apiVersion": "v1", "items": ["#,
                "\n], \"kind\": \"List\"}\n",
            ),
            Format::Yaml => ("cluster.yaml", "apiVersion: v1\nitems:", "\nkind: List\n"),
        };
        let folder = Scratch::new();
        let path = folder.write(name, head);
        let file = File::options()
            .append(true)
            .open(&path)
            .expect("a writable file");
        let output = Mutex::new((BufWriter::new(file), 0_u64));
        cluster.build(1, &|mut object: Value| {
            let (file, count) = &mut *output.lock().unwrap();
            *count += 1;
            object["metadata"]["uid"] = format!("00000000-0000-0000-0000-{count:012x}").into();
            object["metadata"]["generation"] = 1.into();
            object.sort_all_objects();
            let text = match format {
                Format::Json => format!("{}\n{object}", if *count > 1 { "," } else { "" }),
                Format::Yaml => {
                    let item = serde_saphyr::to_string(&object).expect("YAML");
                    format!("\n- {}", item.trim_end().replace('\n', "\n  "))
                }
            };
            file.write_all(text.as_bytes()).expect("room on the disk");
            object
        });
        let (mut file, _) = output.into_inner().unwrap();
        file.write_all(tail.as_bytes()).expect("room on the disk");
        // Or the kernel would write it out during a measurement.
        file.into_inner()
            .expect("room on the disk")
            .sync_all()
            .expect("room on the disk");
        Self {
            cluster,
            path,
            _folder: folder,
        }
    }

    /// A like cluster with a tenth of the nodes.
    pub(crate) fn tenth(&self) -> Self {
        let nodes = self.cluster.nodes.div_ceil(10);
        Self::write(
            Cluster {
                nodes,
                ..self.cluster
            },
            Format::Json,
        )
    }

    pub(crate) fn name(&self) -> &str {
        self.path.to_str().expect("a UTF-8 path")
    }

    pub(crate) fn mib(&self) -> f64 {
        self.path.metadata().expect("a dump").len() as f64 / MIB
    }

    pub(crate) fn run(&self, arguments: &[&str], options: &Options) -> Cost {
        let arguments = [arguments, &["--complete", "-f", self.name()]].concat();
        cost(&drainsight(), &arguments, None, options.patience())
    }
}
