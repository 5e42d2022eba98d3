//! Child processes and scratch folders that never outlive this program.

use std::fs::{self, File};
use std::io::{Seek, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::thread;

use crate::wait::eventually;

/// A shell that runs a clean-up if this program dies without unwinding, even by SIGKILL:
/// its standard input closes then. Dropping it calls the clean-up off.
struct Watchdog(Child);

impl Watchdog {
    fn arm(clean_up: &str, argument: &str) -> Self {
        let shell = Command::new("sh")
            .args(["-c", &format!("read _; {clean_up}"), "watchdog", argument])
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn();
        Self(shell.expect("sh starts"))
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// A temporary folder.
pub struct Scratch {
    folder: tempfile::TempDir,
    _watchdog: Watchdog,
}

impl Default for Scratch {
    fn default() -> Self {
        Self::new()
    }
}

impl Scratch {
    pub fn new() -> Self {
        let folder = tempfile::TempDir::with_prefix("drainsight-").expect("a temporary folder");
        // The pause lets the processes that write here be killed first.
        let watchdog = Watchdog::arm(r#"sleep 1; rm -rf "$1""#, &folder.path().to_string_lossy());
        Self {
            folder,
            _watchdog: watchdog,
        }
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// Writes a file here, and returns its path.
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path().join(name);
        fs::create_dir_all(path.parent().expect("a folder")).expect("a writable folder");
        fs::write(&path, contents).expect("a writable file");
        path
    }
}

/// A background process whose output goes to a log. Dropping it kills it.
pub struct Process {
    child: Child,
    log: PathBuf,
    /// Gone once the child is reaped, since its id may then be reused.
    watchdog: Option<Watchdog>,
}

impl Process {
    pub fn spawn(command: &mut Command, log: PathBuf) -> Self {
        let file = File::options().create(true).append(true).open(&log);
        let file = file.expect("a writable log");
        let child = command
            .stdin(Stdio::null())
            .stdout(file.try_clone().expect("a second handle"))
            .stderr(file)
            // Ctrl-C reaches this program alone, which then stops its children in order.
            .process_group(0)
            .spawn()
            .unwrap_or_else(|error| panic!("{:?}: {error}", command.get_program()));
        let watchdog = Some(Watchdog::arm(r#"kill -KILL "$1""#, &child.id().to_string()));
        Self {
            child,
            log,
            watchdog,
        }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Everything that it has printed.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap_or_default()).into_owned()
    }

    fn log_tail(&self) -> String {
        let log = self.log();
        let lines: Vec<_> = log.lines().collect();
        lines[lines.len().saturating_sub(30)..].join("\n")
    }

    /// Sends a signal by name: `TERM`, `STOP`, `CONT`.
    pub fn signal(&self, name: &str) {
        assert!(self.watchdog.is_some(), "the process has already exited");
        let id = self.id().to_string();
        Command::new("sh")
            .args(["-c", r#"kill -s "$0" "$1""#, name, &id])
            .succeed();
    }

    pub fn exit_status(&mut self) -> Option<ExitStatus> {
        let status = self.child.try_wait().expect("a child's status");
        if status.is_some() {
            self.watchdog = None;
        }
        status
    }

    /// Fails at once, with the log, rather than letting a wait for a dead server run out.
    #[track_caller]
    pub fn assert_running(&mut self) {
        if let Some(status) = self.exit_status() {
            panic!(
                "{} ends with {status}:\n{}",
                self.log.display(),
                self.log_tail()
            );
        }
    }

    #[track_caller]
    pub fn await_exit(&mut self) -> ExitStatus {
        eventually("the process to exit", || {
            self.exit_status().ok_or_else(|| self.log_tail())
        })
    }

    #[track_caller]
    pub fn await_log(&self, text: &str) {
        eventually(&format!("{text:?} in the log"), || {
            self.log()
                .contains(text)
                .then_some(())
                .ok_or_else(|| self.log_tail())
        });
    }

    /// Sends SIGTERM, and waits for the exit.
    #[track_caller]
    pub fn terminate(&mut self) -> ExitStatus {
        self.signal("TERM");
        self.await_exit()
    }

    /// Sends SIGKILL, and waits for the exit.
    pub fn kill(&mut self) {
        let _ = self.child.kill();
        self.watchdog = None;
        let _ = self.child.wait();
    }

    /// Prints the end of the log if a test is failing.
    pub fn explain_failure(&self) {
        if thread::panicking() {
            eprintln!("--- {}\n{}", self.log.display(), self.log_tail());
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

/// What a finished command printed.
#[derive(Debug)]
pub struct Finished {
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

/// Running a command to its end.
pub trait Run {
    /// Gives it this text as standard input.
    fn input(&mut self, text: &str) -> &mut Self;
    fn finish(&mut self) -> Finished;
    /// Returns standard output, or panics with everything that it printed.
    fn succeed(&mut self) -> String;
    /// Returns standard error, or panics if the command succeeds.
    fn fail(&mut self) -> String;
}

impl Run for Command {
    fn input(&mut self, text: &str) -> &mut Self {
        let mut file = tempfile::tempfile().expect("a temporary file");
        file.write_all(text.as_bytes()).expect("a writable file");
        file.rewind().expect("a seekable file");
        self.stdin(file)
    }

    #[track_caller]
    fn finish(&mut self) -> Finished {
        let output = self.output();
        let output = output.unwrap_or_else(|error| panic!("{:?}: {error}", self.get_program()));
        Finished {
            code: output.status.code(),
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
        }
    }

    #[track_caller]
    fn succeed(&mut self) -> String {
        let Finished {
            code,
            stdout,
            stderr,
        } = self.finish();
        assert_eq!(code, Some(0), "{self:?}\n{stdout}{stderr}");
        stdout
    }

    #[track_caller]
    fn fail(&mut self) -> String {
        let Finished {
            code,
            stdout,
            stderr,
        } = self.finish();
        assert_ne!(code, Some(0), "{self:?} should fail\n{stdout}{stderr}");
        stderr
    }
}
