//! What each command works with: the cluster that its paths are in, and where it reports.

use std::collections::BTreeSet;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, ensure};
use ofs_client::{Client, Config, Endpoints, FileSystem, FsPath, Location, Timeouts};

use super::reporter::Reporter;
use crate::process;
use crate::units::Time;

#[derive(Clone, clap::Args)]
pub struct ShellFlags {
    #[command(flatten)]
    connection: ConnectionFlags,
    /// Print a JSON object on each line
    #[arg(long, global = true)]
    json: bool,
}

impl ShellFlags {
    /// At the end it waits for the local reads and writes that are under way, for at most `exit_timeout`.
    pub fn run(self, exit_timeout: Option<Duration>, command: impl AsyncFnOnce(&Shell) -> Result<()>) -> ExitCode {
        // If the limit stays too low, the file that meets it says so.
        let _ = process::raise_open_file_limit();
        let shell = Shell { connection: self.connection, reporter: Reporter::new(self.json) };
        let outcome = tokio::runtime::Runtime::new().map_err(Into::into).and_then(|runtime| {
            let outcome = runtime.block_on(command(&shell));
            if let Some(limit) = exit_timeout {
                runtime.shutdown_timeout(limit);
            }
            outcome
        });
        shell.reporter.exit_code(outcome)
    }
}

pub struct Shell {
    pub connection: ConnectionFlags,
    pub reporter: Reporter,
}

impl Shell {
    /// Does the same to each path, and goes on after a failure unless the rest would fail too.
    pub async fn for_each(
        &self,
        paths: &[Location],
        act: impl AsyncFn(&FileSystem, &FsPath) -> Result<()>,
    ) -> Result<()> {
        let fs = self.connection.open(paths)?;
        for Location { path, .. } in paths {
            self.reporter.record_outcome(path, act(&fs, path).await)?;
        }
        Ok(())
    }
}

#[derive(Clone, clap::Args)]
pub struct ConnectionFlags {
    /// The servers, with commas between them [default: O3_ENDPOINT, or else http://127.0.0.1:9878]
    #[arg(long, global = true, value_name = "URL")]
    pub endpoint: Option<Endpoints>,
    /// How long to keep trying a request that no server answers, up to 10m
    #[arg(long, global = true, value_name = "TIME", default_value = "60s", value_parser = retry_time)]
    retry_for: Duration,
}

impl ConnectionFlags {
    pub fn open<'a>(&self, locations: impl IntoIterator<Item = &'a Location>) -> Result<FileSystem> {
        let configured = self.endpoints()?;
        let servers: BTreeSet<_> = locations.into_iter().map(|location| location.server.as_deref()).collect();
        let mut chosen = None;
        for server in servers {
            let nodes = server.map_or_else(|| Ok(configured.clone()), |server| configured.for_server(server))?;
            ensure!(chosen.get_or_insert_with(|| nodes.clone()) == &nodes, "the paths are on different servers");
        }
        let client = Client::new(chosen.unwrap_or(configured), Config::from_env()?)?;
        Ok(FileSystem::new(client, self.timeouts()))
    }

    pub fn endpoints(&self) -> ofs_client::Result<Endpoints> {
        self.endpoint.clone().map_or_else(Endpoints::from_env, Ok)
    }

    pub fn timeouts(&self) -> Timeouts {
        Timeouts { retry: self.retry_for, ..Timeouts::default() }
    }
}

fn retry_time(text: &str) -> Result<Duration, &'static str> {
    let Time(time) = text.parse()?;
    if time <= Timeouts::LONGEST_RETRY { Ok(time) } else { Err("it can be 10m at most") }
}
