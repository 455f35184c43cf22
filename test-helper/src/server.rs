//! A running server, and the calls that only an ephemeral one takes.

use std::ffi::OsStr;
use std::ops::Deref;
use std::process::Command;
use std::time::Duration;
use std::{env, fmt, io, panic, thread};

use http::Method;
use ofs_client::{Client, Config, Credentials, Endpoint};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use crate::process::Process;
use crate::{Fault, Report, Rule};

const RESET: &str = "/_o3/test/reset";
const FAULTS: &str = "/_o3/test/faults";
/// A reset copies the seeds again.
const REPLY_TIMEOUT: Duration = Duration::from_secs(600);

#[derive(Deserialize)]
struct Rules {
    faults: Vec<RuleHits>,
}

#[derive(Deserialize)]
struct RuleHits {
    #[serde(flatten)]
    rule: Rule,
    hits: u64,
}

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

    /// Makes the server as it was at its start, with the same port and key, and no faults.
    pub fn reset(&self) -> io::Result<()> {
        self.request::<IgnoredAny>(Method::POST, RESET).map(drop)
    }

    /// Makes requests fail from now on.
    pub fn inject(&self, fault: Fault) -> io::Result<Rule> {
        self.call(async |client| client.post_json(FAULTS, &fault, REPLY_TIMEOUT).await)
    }

    /// How many requests a rule has struck.
    pub fn hits(&self, rule: Rule) -> io::Result<u64> {
        let Rules { faults } = self.request(Method::GET, FAULTS)?;
        let hits = faults.into_iter().find(|found| found.rule == rule).map(|found| found.hits);
        hits.ok_or_else(|| io::Error::new(io::ErrorKind::NotFound, "the rule has been cleared"))
    }

    /// Removes every rule.
    pub fn clear_faults(&self) -> io::Result<()> {
        self.request::<IgnoredAny>(Method::DELETE, FAULTS).map(drop)
    }

    /// As dropping it, but says if the server had failed.
    pub fn stop(mut self) -> io::Result<()> {
        self.process.stop()
    }

    fn request<R: DeserializeOwned + Send>(&self, method: Method, path: &str) -> io::Result<R> {
        self.call(async |client| client.request_json(method, path, REPLY_TIMEOUT).await)
    }

    /// On a thread of its own, because the caller's may belong to a runtime, which forbids a second one.
    fn call<R: Send>(&self, request: impl AsyncFnOnce(Client) -> ofs_client::Result<R> + Send) -> io::Result<R> {
        let credentials = Credentials::new(&self.access_key, &self.secret_key, None, None, "o3-test");
        let config = Config { credentials, region: self.region.clone(), ca_bundle: self.ca_bundle.clone() };
        let client = Client::new(self.endpoint.parse::<Endpoint>()?, config)?;
        let call = || -> io::Result<R> {
            Ok(tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(request(client))?)
        };
        thread::scope(|scope| scope.spawn(call).join()).unwrap_or_else(|cause| panic::resume_unwind(cause))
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
