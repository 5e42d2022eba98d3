//! Bundles as they arrive: compressed, or in an archive.

use std::io::{Cursor, Write};

use flate2::{Compression, write::GzEncoder};
use serde_json::Value;

use super::files::typed_lists;
use super::{Folder, list, shop};

const FORECAST: &str = "forecast -l pool -o json -f";

type Files = Vec<(String, Vec<u8>)>;

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn tar(files: &Files) -> Vec<u8> {
    let mut builder = tar::Builder::new(Vec::new());
    for (name, bytes) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(bytes.len() as u64);
        builder.append_data(&mut header, name, &bytes[..]).unwrap();
    }
    builder.into_inner().unwrap()
}

fn zip(files: &Files) -> Vec<u8> {
    let mut writer = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in files {
        let options = zip::write::SimpleFileOptions::default();
        writer.start_file(name, options).unwrap();
        writer.write_all(bytes).unwrap();
    }
    writer.finish().unwrap().into_inner()
}

/// Arrays whose kind only their path gives, among files that are to be passed over.
fn bundle() -> Files {
    let file = |(kind, list): (String, Value)| {
        let items = list["items"].to_string();
        (format!("bundle/{kind}/all.json"), items.into_bytes())
    };
    let junk = ["bundle/pods/._all.json", "logs/a.log.gz", "notes.txt"];
    let junk = junk.map(|name| (name.to_owned(), b"\x1f\x00{".to_vec()));
    let lists = typed_lists(&shop()).into_iter();
    lists.map(file).chain(junk).collect()
}

#[test]
fn every_packing_gives_the_answer_of_the_plain_file() {
    let (folder, files) = (Folder::new(), bundle());
    let whole = list(&shop()).to_string().into_bytes();
    let clean = folder.pipe(&whole, &format!("{FORECAST} -")).json();
    let (start, end) = whole.split_at(1000);
    let each_gzipped = (files.iter()).map(|(name, bytes)| (format!("{name}.gz"), gzip(bytes)));
    let from_windows = (files.iter()).map(|(name, bytes)| (name.replace('/', "\\"), bytes.clone()));
    for (name, bytes) in [
        ("a.json.gz", gzip(&whole)),
        ("appended.gz", [gzip(start), gzip(end)].concat()),
        ("a.tar", tar(&files)),
        ("a.tar.gz", gzip(&tar(&files))),
        ("each.tgz", gzip(&tar(&each_gzipped.collect()))),
        ("a.zip", zip(&files)),
        ("windows.zip", zip(&from_windows.collect())),
        ("nested.zip", zip(&vec![("a.zip".into(), zip(&files))])),
    ] {
        folder.write(&format!("in-{name}/{name}"), &bytes);
        for run in [
            folder.run(&format!("{FORECAST} in-{name}/{name}")),
            folder.run(&format!("{FORECAST} in-{name}")),
            folder.pipe(&bytes, &format!("{FORECAST} -")),
        ] {
            assert_eq!((&run.json(), run.stderr.as_str()), (&clean, ""), "{name}");
        }
    }
}

#[test]
fn a_compressed_budget_in_a_folder_blocks_or_is_a_gap() {
    let (budgets, rest): (Vec<_>, Vec<_>) =
        (shop().into_iter()).partition(|object| object["kind"] == "PodDisruptionBudget");
    let packed = gzip(list(&budgets).to_string().as_bytes());
    for (name, bytes, warning) in [
        ("pdb.json.gz", &packed[..], None),
        ("pdb.json.gz", &packed[..20], Some("cut short")),
        ("more.tar.gz", &packed[..20], Some("cut short")),
        ("pdb.json.zst", b"\x28\xb5\x2f\xfd", Some("zstd")),
    ] {
        let folder = Folder::new();
        folder.write("dump/rest.json", list(&rest).to_string());
        folder.write(&format!("dump/{name}"), bytes);
        let run = folder.run("forecast worker-2 -o json -f dump");
        let status = &run.json()["items"][0]["status"];
        let Some(warning) = warning else {
            assert_eq!(status["verdict"], "Blocked");
            continue;
        };
        assert!(run.stderr.contains(name) && run.stderr.contains(warning));
        let is_it =
            |gap: &Value| gap["kind"] == "PodDisruptionBudget" && gap["affectsVerdict"] == true;
        assert!(
            status["gaps"].as_array().unwrap().iter().any(is_it),
            "{name}"
        );
    }
}

#[test]
fn a_named_archive_must_be_whole() {
    let (folder, files) = (Folder::new(), bundle());
    let (plain, zipped) = (tar(&files), zip(&files));
    let packed = gzip(&plain);
    let mut wrong_checksum = packed.clone();
    wrong_checksum[packed.len() - 6] ^= 1;
    for bytes in [
        &packed[..packed.len() / 2],
        &wrong_checksum,
        &plain[..plain.len() - 1024],
        &zipped[..zipped.len() / 2],
    ] {
        folder.write("bad", bytes);
        (folder.run("forecast worker-1 -f bad")).assert_refused(1, &["bad: ", "cut short"]);
    }
}
