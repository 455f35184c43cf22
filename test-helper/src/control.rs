//! The calls that only an ephemeral server takes.

use std::time::Duration;
use std::{io, panic, thread};

use http::Method;
use ofs_client::{Client, Config, Credentials, Endpoint};
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::{Fault, Rule, Server};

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

impl Server {
    /// Makes the server as it was at its start, with the same port and key, and no faults.
    pub fn reset(&self) -> io::Result<()> {
        self.call(async |client| client.request_json::<IgnoredAny>(Method::POST, RESET, REPLY_TIMEOUT).await).map(drop)
    }

    /// Makes requests fail from now on.
    pub fn inject(&self, fault: Fault) -> io::Result<Rule> {
        self.call(async |client| client.post_json(FAULTS, &fault, REPLY_TIMEOUT).await)
    }

    /// How many requests a rule has struck.
    pub fn hits(&self, rule: Rule) -> io::Result<u64> {
        let Rules { faults } =
            self.call(async |client| client.request_json(Method::GET, FAULTS, REPLY_TIMEOUT).await)?;
        let hits = faults.into_iter().find(|found| found.rule == rule).map(|found| found.hits);
        hits.ok_or_else(|| io::Error::new(io::ErrorKind::NotFound, "the rule has been cleared"))
    }

    /// Removes every rule.
    pub fn clear_faults(&self) -> io::Result<()> {
        self.call(async |client| client.request_json::<IgnoredAny>(Method::DELETE, FAULTS, REPLY_TIMEOUT).await)
            .map(drop)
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
