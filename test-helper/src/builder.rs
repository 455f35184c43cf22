//! What a server starts with.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, io};

use crate::Server;
use crate::process::Process;

/// The settings of a [`Server`]. Your own `O3_*` variables do not reach it, but for `O3_LOG`.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Builder {
    program: Option<PathBuf>,
    flags: Vec<(String, OsString)>,
}

impl Server {
    /// For a server with public or seeded buckets, HTTPS or other settings.
    pub fn builder() -> Builder {
        Builder::default()
    }
}

impl Builder {
    /// Creates this bucket.
    pub fn bucket(self, name: &str) -> Self {
        self.flag("--bucket", name)
    }

    /// Creates this bucket, and lets anyone list and read it.
    pub fn public_bucket(self, name: &str) -> Self {
        self.flag("--public-bucket", name)
    }

    /// Creates this bucket, with a copy of the folder's files.
    pub fn seed(self, bucket: &str, folder: impl AsRef<Path>) -> Self {
        self.flag("--seed", assignment(bucket, folder.as_ref().as_os_str()))
    }

    /// Serves HTTPS. Clients have to trust [`ca_bundle`](crate::Report::ca_bundle).
    pub fn tls(self) -> Self {
        self.flag("--tls-self-signed", "true")
    }

    /// Gives `o3 server` any other flag, such as `flag("--region", "eu-west-1")`.
    pub fn flag(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.flags.push((name.into(), value.as_ref().into()));
        self
    }

    /// Runs this `o3`, in place of the one in `O3_BIN` or on `PATH`.
    pub fn program(self, path: impl Into<PathBuf>) -> Self {
        Self { program: Some(path.into()), ..self }
    }

    /// Returns once the server serves, with its buckets complete.
    pub fn start(self) -> io::Result<Server> {
        let (process, report) = Process::start(self.command())?;
        Ok(Server { process, report })
    }

    fn command(&self) -> Command {
        let named = env::var_os("O3_BIN").filter(|path| !path.is_empty()).map(PathBuf::from);
        let mut command = Command::new(self.program.clone().or(named).unwrap_or_else(|| "o3".into()));
        command.args(["server", "--ephemeral", "--json", "--until-stdin-closes"]);
        command.args(self.flags.iter().map(|(name, value)| assignment(name, value)));
        let lacks = |flag| self.flags.iter().all(|(name, _)| name != flag);
        command.args(lacks("--listen").then_some("--listen=127.0.0.1:0"));
        command.args(lacks("--console-listen").then_some("--no-console"));

        for (name, _) in env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"O3_")) {
            command.env_remove(name);
        }
        command.env("O3_LOG", env::var_os("O3_LOG").unwrap_or_else(|| "warn,openraft=off".into()));
        command
    }
}

fn assignment(name: &str, value: &OsStr) -> OsString {
    [OsStr::new(name), value].join(OsStr::new("="))
}
