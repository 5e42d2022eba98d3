//! Finds the texts under a path: in a file, a folder or an archive, and in any mix of them.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, bail};
use flate2::read::MultiGzDecoder;
use walkdir::WalkDir;
use zip::ZipArchive;

use super::pipes::Pipes;
use super::text::{self, TextError};

/// A file may unpack to this much, and `UNPACKED_FACTOR` times its own size. Dumps shrink up to
/// about 100 times, and one layer of deflate can shrink anything at most 1,032 times.
const UNPACKED_BYTES: i64 = 256 << 20;
const UNPACKED_FACTOR: i64 = 300;
/// A `.tar.gz` is two layers.
const MAX_LAYERS: usize = 8;

const TEXT_EXTENSIONS: [&str; 5] = ["json", "jsonl", "ndjson", "yaml", "yml"];
const ARCHIVE_EXTENSIONS: [&str; 3] = ["tar", "tgz", "zip"];
const COMPRESSED_EXTENSIONS: [&str; 4] = ["gz", "zst", "xz", "bz2"];

/// Where a text was found.
#[derive(Clone, Copy)]
pub(super) struct Origin<'a> {
    /// It leads through an archive as through a folder.
    pub(super) path: &'a Path,
    /// The part below the path that the user named. `None` for that path itself.
    pub(super) within: Option<&'a Path>,
}

impl<'a> Origin<'a> {
    fn named(path: &'a Path) -> Self {
        Self { path, within: None }
    }
}

pub(super) type Contents<'a> = Result<&'a mut dyn Read, TextError>;
type Visit<'a> = &'a mut dyn FnMut(Origin<'_>, Contents<'_>) -> Result<()>;

pub(crate) fn is_stdin(path: &Path) -> bool {
    path == Path::new("-")
}

/// Visits each text that may hold objects, and each file or archive that cannot be read.
pub(super) fn each_text(root: &Path, pipes: &mut Pipes, visit: Visit<'_>) -> Result<()> {
    if Pipes::is_pipe(root) {
        let (origin, allowance) = (Origin::named(root), &Cell::new(UNPACKED_BYTES));
        let mut unpacker = Unpacker { allowance, visit };
        return match pipes.open(root) {
            Ok(pipe) => unpacker.unpack(origin, &mut Earning(pipe, allowance), None, 0),
            Err(error) => unpacker.fail(origin, error.into()),
        };
    }
    if !root.is_dir() {
        return open(Origin::named(root), visit);
    }
    let entries = WalkDir::new(root).follow_links(true).sort_by_file_name();
    let is_shown =
        |entry: &walkdir::DirEntry| entry.depth() == 0 || !is_hidden(entry.file_name().as_ref());
    for entry in entries.into_iter().filter_entry(is_shown) {
        let path = match &entry {
            Ok(entry) => entry.path(),
            Err(error) => error.path().unwrap_or(root),
        };
        let path = &path.to_owned();
        let within = Some(path.strip_prefix(root).unwrap_or(path));
        let origin = Origin { path, within };
        match entry.map_err(walkdir::Error::into_io_error) {
            Ok(entry) if entry.file_type().is_file() && !is_log(path) => open(origin, visit)?,
            Err(Some(error)) => visit(origin, Err(error.into()))?,
            // A loop of links has no I/O error, and hides nothing.
            Ok(_) | Err(None) => {}
        }
    }
    Ok(())
}

/// The folders, and the files that may hold objects, directly in a folder. They are sorted.
pub(crate) fn entries_of(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut entries = Vec::new();
    let listing = WalkDir::new(folder).min_depth(1).max_depth(1);
    for entry in listing.sort_by_file_name() {
        let entry = entry.with_context(|| format!("cannot list {}", folder.display()))?;
        let (path, name) = (entry.path(), Path::new(entry.file_name()));
        let origin = Origin {
            path,
            within: Some(name),
        };
        if !is_hidden(name) && (path.is_dir() || may_hold_objects(origin)) {
            entries.push(entry.into_path());
        }
    }
    Ok(entries)
}

/// One that cannot be read, such as a broken link, may.
fn may_hold_objects(origin: Origin<'_>) -> bool {
    let stop_at_first_text = &mut |_: Origin<'_>, _: Contents<'_>| bail!("it has a text");
    Pipes::is_pipe(origin.path)
        || (!is_log(origin.path) && open(origin, stop_at_first_text).is_err())
}

fn open(origin: Origin<'_>, visit: Visit<'_>) -> Result<()> {
    let allowance = &Cell::new(UNPACKED_BYTES);
    let mut unpacker = Unpacker { allowance, visit };
    match File::open(origin.path) {
        Ok(file) => unpacker.unpack(origin, &mut Earning(&file, allowance), Some(&file), 0),
        Err(error) => unpacker.fail(origin, error.into()),
    }
}

/// Hidden entries hold version control, and the `._` twins that macOS adds to archives.
fn is_hidden(path: &Path) -> bool {
    path.components().any(
        |part| matches!(part, Component::Normal(name) if name.as_encoded_bytes().starts_with(b".")),
    )
}

fn is_log(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let mut extensions = name.split('.').skip(1);
    extensions.any(|it| it.eq_ignore_ascii_case("log")) && !is_named_as_wanted(path)
}

fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    let own = path.extension().unwrap_or_default();
    extensions.iter().any(|it| own.eq_ignore_ascii_case(it))
}

/// The file's name, less an extension such as `.gz`.
pub(super) fn plain_name(path: &Path) -> &Path {
    let name = match has_extension(path, &COMPRESSED_EXTENSIONS) {
        true => path.file_stem(),
        false => path.file_name(),
    };
    Path::new(name.unwrap_or_default())
}

fn is_named_as_wanted(path: &Path) -> bool {
    let name = plain_name(path);
    has_extension(name, &TEXT_EXTENSIONS) || has_extension(name, &ARCHIVE_EXTENSIONS)
}

pub(super) fn is_named_as_archive(path: &Path) -> bool {
    has_extension(plain_name(path), &ARCHIVE_EXTENSIONS)
}

/// A tar with no entry is all padding, and a zip with none opens with its closing record.
fn is_empty_archive(path: &Path, opening: &[u8]) -> bool {
    is_named_as_archive(path)
        && (opening.starts_with(b"PK\x05\x06") || opening.iter().all(|&byte| byte == 0))
}

enum Packing {
    Gzip,
    Tar,
    Zip,
    Unsupported(&'static str),
}

impl Packing {
    fn of(opening: &[u8]) -> Option<Self> {
        Some(match opening {
            [0x1f, 0x8b, ..] => Self::Gzip,
            [b'P', b'K', 3, 4, ..] => Self::Zip,
            [0x28, 0xb5, 0x2f, 0xfd, ..] => Self::Unsupported("zstd"),
            [0xfd, b'7', b'z', b'X', b'Z', ..] => Self::Unsupported("xz"),
            [b'B', b'Z', b'h', b'1'..=b'9', b'1', b'A', b'Y', ..] => Self::Unsupported("bzip2"),
            _ if matches!(opening.get(257..265), Some(b"ustar\x0000" | b"ustar  \0")) => Self::Tar,
            _ => return None,
        })
    }
}

/// Unpacks one file of the file system.
struct Unpacker<'a, 'v> {
    /// How many more bytes may be unpacked.
    allowance: &'a Cell<i64>,
    visit: Visit<'v>,
}

impl Unpacker<'_, '_> {
    /// `file` is what `input` reads, where it reads one directly.
    fn unpack(
        &mut self,
        origin: Origin<'_>,
        input: &mut dyn Read,
        file: Option<&File>,
        layers: usize,
    ) -> Result<()> {
        let mut opening = Vec::new();
        if let Err(error) = input.take(text::OPENING_BYTES).read_to_end(&mut opening) {
            return self.fail(origin, error.into());
        }
        let input = &mut opening.as_slice().chain(input);
        let is_wanted = origin.within.is_none() || is_named_as_wanted(origin.path);
        // A `.jar` or a spreadsheet is a zip too.
        let may_be_packed = is_wanted
            || origin.path.extension().is_none()
            || has_extension(origin.path, &COMPRESSED_EXTENSIONS);
        let unpacked = match Packing::of(&opening).filter(|_| may_be_packed) {
            None if !is_wanted && !text::looks_like_objects(&opening) => return Ok(()),
            None if opening.is_empty() && !is_stdin(origin.path) => Err(TextError::Empty),
            None if is_empty_archive(origin.path, &opening) => Err(TextError::Empty),
            None => return (self.visit)(origin, Ok(input)),
            Some(_) if layers == MAX_LAYERS => Err(TextError::Packed(format!(
                "it is packed deeper than the limit of {MAX_LAYERS} layers"
            ))),
            Some(Packing::Gzip) => {
                let inner = &mut Spending(MultiGzDecoder::new(input), self.allowance);
                return self.unpack(origin, inner, None, layers + 1);
            }
            Some(Packing::Tar) => self.tar(origin, input, layers + 1).map_err(damaged),
            Some(Packing::Zip) => self.zip(origin, input, file, layers + 1).map_err(damaged),
            Some(Packing::Unsupported(tool)) => Err(TextError::Packed(format!(
                "it is compressed with {tool}; unpack it first, or use gzip or zip"
            ))),
        };
        unpacked.or_else(|error| self.fail(origin, error))
    }

    fn fail(&mut self, origin: Origin<'_>, error: TextError) -> Result<()> {
        (self.visit)(origin, Err(error))
    }

    fn tar(&mut self, origin: Origin<'_>, input: &mut dyn Read, layers: usize) -> io::Result<()> {
        let mut archive = tar::Archive::new(BufReader::new(input));
        for entry in archive.entries()? {
            let mut entry = entry?;
            if entry.header().entry_type().is_file() {
                let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
                self.member(origin, &name, &mut entry, layers)?;
            }
        }
        // A whole archive ends in padding, and reading that far checks gzip's checksum.
        match io::copy(&mut archive.into_inner(), &mut io::sink())? {
            0 => Err(io::ErrorKind::UnexpectedEof.into()),
            _ => Ok(()),
        }
    }

    fn zip(
        &mut self,
        origin: Origin<'_>,
        input: &mut dyn Read,
        file: Option<&File>,
        layers: usize,
    ) -> io::Result<()> {
        // A zip's table of contents is at its end, so a stream has to wait in a file.
        let file = match file.filter(|file| file.metadata().is_ok_and(|it| it.is_file())) {
            Some(file) => {
                earn(self.allowance, file.metadata()?.len());
                file.try_clone()?
            }
            None => {
                let mut spool = tempfile::tempfile()?;
                io::copy(input, &mut spool)?;
                spool
            }
        };
        let mut archive = ZipArchive::new(BufReader::new(file))?;
        for index in 0..archive.len() {
            let entry = archive.by_index(index)?;
            if entry.is_file() {
                // Windows PowerShell writes backslashes.
                let name = entry.name().replace('\\', "/");
                self.member(origin, &name, &mut Spending(entry, self.allowance), layers)?;
            }
        }
        Ok(())
    }

    fn member(
        &mut self,
        archive: Origin<'_>,
        name: &str,
        input: &mut dyn Read,
        layers: usize,
    ) -> io::Result<()> {
        let name = Path::new(name.trim_start_matches("./").trim_start_matches('/'));
        if !is_hidden(name) && !is_log(name) {
            let within = archive.within.unwrap_or(Path::new("")).join(name);
            let origin = Origin {
                path: &archive.path.join(name),
                within: Some(&within),
            };
            (self.unpack(origin, input, None, layers)).map_err(io::Error::other)?;
        }
        spend(self.allowance, 0)
    }
}

/// A library's own words may quote the archive's bytes, and tell a user little.
fn damaged(error: io::Error) -> TextError {
    use io::ErrorKind::{InvalidData, InvalidInput, Other, UnexpectedEof, Unsupported};
    let problem = match error.downcast() {
        Ok(ours) => return ours,
        Err(error) => match error.kind() {
            InvalidData | InvalidInput | Other | UnexpectedEof => {
                "it is a damaged archive, or one that was cut short; fetch it again".into()
            }
            Unsupported => "it is encrypted, or not packed with deflate; unpack it first".into(),
            _ => format!("it cannot be unpacked: {error}"),
        },
    };
    TextError::Packed(problem)
}

fn earn(allowance: &Cell<i64>, packed_bytes: u64) {
    let earned = UNPACKED_FACTOR.saturating_mul(packed_bytes as i64);
    allowance.set(allowance.get().saturating_add(earned));
}

fn spend(allowance: &Cell<i64>, unpacked_bytes: usize) -> io::Result<()> {
    allowance.set(allowance.get().saturating_sub(unpacked_bytes as i64));
    if allowance.get() >= 0 {
        return Ok(());
    }
    // Nothing that is read from here on makes up for it.
    allowance.set(i64::MIN);
    Err(io::Error::other(TextError::Packed(format!(
        "it unpacks past the limit of {} MiB plus {UNPACKED_FACTOR} times its size; if you trust \
         it, unpack it first",
        UNPACKED_BYTES >> 20
    ))))
}

/// Reads a file's own bytes.
struct Earning<'a, R>(R, &'a Cell<i64>);

impl<R: Read> Read for Earning<'_, R> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        (self.0.read(into)).inspect(|&count| earn(self.1, count as u64))
    }
}

/// Reads from a decompressor.
struct Spending<'a, R>(R, &'a Cell<i64>);

impl<R: Read> Read for Spending<'_, R> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let count = (self.0.read(into)).map_err(|error| io::Error::other(damaged(error)))?;
        spend(self.1, count).map(|()| count)
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use flate2::{Compression, write::GzEncoder};

    use super::*;

    fn gzip(bytes: &[u8]) -> Vec<u8> {
        let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
        encoder.write_all(bytes).unwrap();
        encoder.finish().unwrap()
    }

    fn unpacked_len(packed: &[u8], allowed: i64) -> Result<u64> {
        let (allowance, mut len) = (&Cell::new(allowed), 0);
        let visit = &mut |_: Origin<'_>, contents: Contents<'_>| {
            len += io::copy(contents?, &mut io::sink())?;
            Ok(())
        };
        let origin = Origin::named(Path::new("a"));
        Unpacker { allowance, visit }.unpack(origin, &mut Earning(packed, allowance), None, 0)?;
        Ok(len)
    }

    #[test]
    fn what_a_file_unpacks_to_is_limited_through_every_layer() {
        let packed = gzip(&[b' '; 100_000]);
        assert_eq!(unpacked_len(&packed, 100_000).unwrap(), 100_000);
        let deep = (0..MAX_LAYERS).fold(packed.clone(), |inner, _| gzip(&inner));
        for bomb in [packed.repeat(9), gzip(&packed.repeat(9)), deep] {
            let error = unpacked_len(&bomb, 100_000).unwrap_err().to_string();
            assert!(error.contains("the limit of"), "{error}");
        }
    }
}
