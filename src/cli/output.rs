//! Results go to standard output or a file; everything else goes to standard error.

use std::cell::RefCell;
use std::fs::{File, OpenOptions};
use std::io::{self, BufWriter, Write};
use std::path::Path;

use anstyle::{AnsiColor, Style};
use anyhow::{Context, Result, bail};
use clap::ValueEnum;
use serde::Serialize;

use super::emit::screen::{Screen, printable};

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum Syntax {
    Json,
    Yaml,
}

/// The formats of a command that judges.
#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(crate) enum Format {
    Text,
    Wide,
    Json,
    Yaml,
    #[value(alias = "md")]
    Markdown,
    Html,
    Fixes,
}

impl Format {
    pub(crate) fn is_data(self) -> bool {
        matches!(self, Self::Json | Self::Yaml)
    }

    /// Whether it is kept and passed on, and not read on a screen.
    pub(crate) fn is_for_ticket(self) -> bool {
        matches!(self, Self::Markdown | Self::Html)
    }
}

/// A `v1` List, as kubectl prints and applies.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct List<'a, T> {
    api_version: &'static str,
    kind: &'static str,
    items: &'a [T],
}

impl<'a, T> List<'a, T> {
    pub(crate) fn of(items: &'a [T]) -> Self {
        Self {
            api_version: "v1",
            kind: "List",
            items,
        }
    }
}

impl Syntax {
    pub(crate) fn write(self, value: &impl Serialize, out: &mut dyn Write) -> io::Result<()> {
        match self {
            Self::Json => {
                serde_json::to_writer_pretty(&mut *out, value)?;
                out.write_all(b"\n")
            }
            Self::Yaml => out.write_all(
                serde_saphyr::to_string(value)
                    .map_err(io::Error::other)?
                    .as_bytes(),
            ),
        }
    }
}

/// Gives false if the reader has gone. That is no error, and `--fail-on` has its exit code to
/// give.
fn written(result: io::Result<()>) -> Result<bool> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(false),
        result => result
            .map(|()| true)
            .context("cannot write to standard output"),
    }
}

pub(crate) fn try_print(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<bool> {
    let mut out = BufWriter::with_capacity(64 << 10, io::stdout().lock());
    written(write(&mut out).and_then(|()| out.flush()))
}

pub(crate) fn print(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    try_print(write).map(drop)
}

pub(crate) fn print_as(syntax: Syntax, value: &impl Serialize) -> Result<()> {
    print(|out| syntax.write(value, out))
}

pub(crate) fn print_screen(screen: &Screen) -> Result<()> {
    print(|out| screen.write(out))
}

pub(crate) enum Existing {
    Keep,
    Replace,
}

/// Writes to `path`, or to standard output. A file is made readable by its owner alone, even one
/// that the shell opened.
pub(crate) fn write_private(
    path: Option<&Path>,
    existing: Existing,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<()> {
    let Some(path) = path.filter(|path| *path != Path::new("-")) else {
        #[cfg(unix)]
        if let Ok(stdout) = std::os::fd::AsFd::as_fd(&io::stdout()).try_clone_to_owned()
            && let Err(error) = restrict(&stdout.into())
        {
            warning(&format!("cannot make the output file private: {error}"));
        }
        return print(write);
    };
    let mut options = OpenOptions::new();
    options
        .write(true)
        .create(true)
        .truncate(true)
        .create_new(matches!(existing, Existing::Keep));
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let result = options.open(path).and_then(|file| {
        restrict(&file)?;
        let mut out = BufWriter::new(file);
        write(&mut out).and_then(|()| out.flush())
    });
    match result {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => bail!(
            "{} exists, and may be the only copy of what it holds; name a new file",
            path.display()
        ),
        result => result.with_context(|| format!("cannot write {}", path.display())),
    }
}

fn restrict(file: &File) -> io::Result<()> {
    #[cfg(unix)]
    if file.metadata()?.is_file() {
        file.set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o600))?;
    }
    Ok(())
}

pub(crate) fn error(message: &str) {
    tell(AnsiColor::Red.on_default().bold(), "error: ", message);
}

pub(crate) fn warning(message: &str) {
    say(Level::Warning, message);
}

/// For something that was given and not used. A fleet tells it only if none of its clusters used it.
pub(crate) fn warning_of_unused(message: &str) {
    say(Level::Unused, message);
}

pub(crate) fn note(message: &str) {
    say(Level::Note, message);
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Level {
    Warning,
    Unused,
    Note,
}

thread_local! {
    /// While this thread answers for one cluster of a fleet, what it has had to say.
    static HELD_BACK: RefCell<Option<Vec<(Level, String)>>> = const { RefCell::new(None) };
}

/// Runs the work for one cluster of a fleet, and gives its messages in place of printing them.
pub(super) fn holding_back<T>(work: impl FnOnce() -> T) -> (T, Vec<(Level, String)>) {
    HELD_BACK.set(Some(Vec::new()));
    let result = work();
    (result, HELD_BACK.take().unwrap_or_default())
}

/// Whether this thread answers for one cluster of a fleet.
pub(super) fn is_held_back() -> bool {
    HELD_BACK.with_borrow(Option::is_some)
}

pub(super) fn say(level: Level, message: &str) {
    HELD_BACK.with_borrow_mut(|held| match (held, level) {
        (Some(held), _) => held.push((level, message.to_owned())),
        (None, Level::Note) => tell(Style::new(), "", message),
        (None, _) => tell(AnsiColor::Yellow.on_default().bold(), "warning: ", message),
    });
}

/// A message may set a command on an indented line of its own.
fn tell(style: Style, label: &str, message: &str) {
    let lines: Vec<_> = message.split("\n  ").map(printable).collect();
    // There is nowhere left to report a closed standard error.
    let _ = writeln!(
        anstream::stderr(),
        "{style}{label}{style:#}{}",
        lines.join("\n  ")
    );
}
