//! What the server tells of itself under `/_o3/`: its readiness, metrics for Prometheus, and their history for the
//! console. `scrape` and `history` read the counters of `context::telemetry`, and ask `cluster` for the rest.

mod cluster;
mod exposition;
mod history;
mod scrape;

use arc_swap::ArcSwapOption;
use http::request::Parts;
use http::{Method, StatusCode};
use o3_access::{Action, Resource};
use o3_proto::Catalog;

use crate::context::Exchange;
use crate::http::{Code, Query, RawBody, Reply, Result};
use history::History;
use scrape::scrape;

#[derive(Default)]
pub struct Monitoring {
    pub history: History,
    /// As the last scrape saw it. It admits the next, should the cluster have lost its quorum by then.
    last_catalog: ArcSwapOption<Catalog>,
}

impl Monitoring {
    pub async fn answer(&self, exchange: &Exchange<'_>, head: &Parts, raw: &mut RawBody<'_>) -> Result<Reply> {
        match (head.uri.path(), &head.method) {
            ("/_o3/health/ready", &Method::GET | &Method::HEAD) => {
                exchange.state.store.check_ready().await.map_err(|it| Code::ServiceUnavailable.because(it.detail))?;
                Ok(Reply::new(StatusCode::OK).with_bytes("text/plain", "ready\n".into()))
            }
            ("/_o3/metrics", &Method::GET) => scrape(exchange, &self.last_catalog, head).await,
            ("/_o3/metrics/history", &Method::GET) => {
                exchange.read_signed(head, raw).await?.0.check(Action::GetClusterStatus, Resource::Service, &())?;
                Ok(self.history.show(Query::parse(head.uri.query().unwrap_or_default())?.number("since")?.unwrap_or(0)))
            }
            _ => {
                exchange.read_signed(head, raw).await?;
                Err(Code::NotImplemented.because("There is no such path under /_o3/."))
            }
        }
    }
}
