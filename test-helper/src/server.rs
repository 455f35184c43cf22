//! A running server.

use std::ffi::OsStr;
use std::ops::Deref;
use std::process::Command;
use std::{env, fmt, io};

use crate::Report;
use crate::process::Process;

/// An ephemeral server, with the fields of its [`Report`]. Dropping it stops it, and waits until its data is removed.
#[must_use = "the server stops when this is dropped"]
pub struct Server {
    pub(crate) process: Process,
    pub(crate) report: Report,
}

impl Server {
    /// A command whose S3 clients call this server, whatever your own AWS settings are.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        for name in env::vars_os().filter_map(|(name, _)| name.into_string().ok()) {
            if self.clear.iter().any(|prefix| name.starts_with(prefix)) && !self.keep.contains(&name) {
                command.env_remove(name);
            }
        }
        command.envs(&self.environment);
        command
    }

    /// As dropping it, but says if the server had failed.
    pub fn stop(mut self) -> io::Result<()> {
        self.process.stop()
    }
}

impl Deref for Server {
    type Target = Report;

    fn deref(&self) -> &Report {
        &self.report
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server").field("endpoint", &self.endpoint).field("pid", &self.pid).finish_non_exhaustive()
    }
}
