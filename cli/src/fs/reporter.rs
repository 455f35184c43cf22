//! What a command prints, and the status that it exits with.

use std::cell::Cell;
use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Context, Error, Result};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use ofs_client::ErrorKind;
use ofs_client::sync::SyncError;
use serde_json::Value;

use crate::output::{printable, remark};

const OTHER: u8 = 1;
const USAGE: u8 = 2;
const NOT_FOUND: u8 = 3;
const DENIED: u8 = 4;
const IN_THE_WAY: u8 = 5;
const NO_ANSWER: u8 = 6;
const SIGNAL_BASE: u8 = 128;

/// A failure that the command finds by itself.
#[derive(Debug, thiserror::Error)]
pub enum ShellError {
    #[error("{0}")]
    Usage(&'static str),
    #[error("there is no such file or directory")]
    NotFound,
    #[error("{0}")]
    InTheWay(&'static str),
    #[error("interrupted")]
    Signal(u8),
}

pub struct Reporter {
    json: bool,
    first_failure: Cell<u8>,
    pub progress: ProgressBar,
}

impl Reporter {
    pub fn new(json: bool) -> Self {
        Self { json, first_failure: Cell::new(0), progress: ProgressBar::hidden() }
    }

    /// The bar stays hidden unless standard error is a terminal.
    pub fn show_progress(&self) -> Result<()> {
        let template = "{wide_bar} {binary_bytes} of {binary_total_bytes}, {binary_bytes_per_sec}, {eta} left";
        self.progress.set_style(ProgressStyle::with_template(template)?);
        self.progress.set_length(0);
        self.progress.set_draw_target(ProgressDrawTarget::stderr());
        Ok(())
    }

    /// Prints a result. Names in the text must have been through `printable`.
    pub fn show(&self, json: impl FnOnce() -> Value, text: impl FnOnce() -> String) -> Result<()> {
        if self.json { self.record(json) } else { self.print(text()) }
    }

    /// Prints what was done, for programs only.
    pub fn record(&self, json: impl FnOnce() -> Value) -> Result<()> {
        if !self.json {
            return Ok(());
        }
        let mut line = String::new();
        // JSON allows the control characters from DEL on, but a terminal would obey them.
        for c in json().to_string().chars() {
            if c.is_control() { line.push_str(&format!("\\u{:04x}", u32::from(c))) } else { line.push(c) }
        }
        self.print(line)
    }

    /// Prints a line to standard error, above the progress bar.
    pub fn remark(&self, text: &str) {
        self.progress.suspend(|| remark(&printable(text)));
    }

    fn print(&self, line: String) -> Result<()> {
        self.progress.suspend(|| write_out((line + "\n").as_bytes()))
    }

    /// Reports a failure with one path. It is passed on only if each other path would fail in the same way.
    pub fn record_outcome(&self, path: &dyn Display, outcome: Result<()>) -> Result<()> {
        let Err(error) = outcome.with_context(|| path.to_string()) else { return Ok(()) };
        let kind = error.downcast_ref().map(ofs_client::Error::kind);
        let is_hopeless = matches!(kind, Some(ErrorKind::Unavailable | ErrorKind::Unauthenticated));
        if is_hopeless || reader_has_gone(&error) || matches!(error.downcast_ref(), Some(ShellError::Signal(_))) {
            return Err(error);
        }
        self.fail(&error);
        Ok(())
    }

    pub fn exit_code(&self, outcome: Result<()>) -> ExitCode {
        self.progress.finish_and_clear();
        if let Some(error) = outcome.err().filter(|error| !reader_has_gone(error)) {
            // What ended the command counts for more than what it went on after.
            self.first_failure.set(0);
            self.fail(&error);
        }
        self.first_failure.get().into()
    }

    /// Reports a failure, and notes it for the exit status.
    pub fn fail(&self, error: &Error) {
        self.remark(&format!("error: {error:#}"));
        if self.first_failure.get() == 0 {
            self.first_failure.set(status_of(error));
        }
    }
}

pub fn write_out(bytes: &[u8]) -> Result<()> {
    let mut out = io::stdout().lock();
    out.write_all(bytes).and_then(|()| out.flush()).context("cannot write to standard output")
}

/// As `head` does when it has seen enough.
fn reader_has_gone(error: &Error) -> bool {
    error.downcast_ref().is_some_and(|error: &io::Error| error.kind() == io::ErrorKind::BrokenPipe)
}

/// Brings out the cause that decides the exit status.
pub fn with_status(error: SyncError) -> Error {
    match error {
        SyncError::Store(cause) => cause.into(),
        SyncError::Local(cause) => cause.into(),
        SyncError::At(location, cause) => with_status(*cause).context(location),
        SyncError::Missing(what) => io::Error::new(io::ErrorKind::NotFound, what).into(),
        SyncError::Unusable(why) => Error::msg(why).context(ShellError::Usage("the sync is refused")),
        SyncError::InTheWay => {
            Error::new(ShellError::InTheWay("--delete removes it, unless the source has both")).context(error)
        }
        SyncError::Drifted { .. } => {
            Error::new(ShellError::InTheWay("to start afresh, use --delete with --snapshot or --follow")).context(error)
        }
        SyncError::Replaced(_) => {
            let advice =
                "to get the target's keys back, sync the other way; to make it a copy of this source, give --rebind";
            Error::new(ShellError::InTheWay(advice)).context(error)
        }
        other => other.into(),
    }
}

fn status_of(error: &Error) -> u8 {
    use ErrorKind::*;
    if let Some(error) = error.downcast_ref() {
        return match error {
            ShellError::Usage(_) => USAGE,
            ShellError::NotFound => NOT_FOUND,
            ShellError::InTheWay(_) => IN_THE_WAY,
            ShellError::Signal(number) => SIGNAL_BASE + number,
        };
    }
    match (error.downcast_ref().map(ofs_client::Error::kind), error.downcast_ref().map(io::Error::kind)) {
        (Some(NotFound), _) | (_, Some(io::ErrorKind::NotFound)) => NOT_FOUND,
        (Some(Unauthenticated | AccessDenied), _) | (_, Some(io::ErrorKind::PermissionDenied)) => DENIED,
        (Some(AlreadyExists | IsDirectory | NotDirectory | NotEmpty | Busy), _) => IN_THE_WAY,
        (_, Some(io::ErrorKind::AlreadyExists | io::ErrorKind::NotADirectory)) => IN_THE_WAY,
        (Some(Unavailable), _) => NO_ANSWER,
        _ => OTHER,
    }
}
