//! What the server tells of itself.
//!
//! Each request has a `Record`, which at its end goes to the `Counters` and the `AuditLog`. The counters are read by
//! `scrape`, for Prometheus, and by the `History`, for the console.

mod audit;
mod audit_file;
mod cluster;
mod counters;
mod history;
mod label;
mod page;
mod record;
mod scrape;

use std::path::Path;
use std::sync::Arc;

use arc_swap::ArcSwapOption;
use o3_store::Catalog;

pub use audit::Subject;
use audit_file::AuditLog;
use counters::Counters;
use history::History;
pub use history::{keep_history, show_history};
pub use label::{Face, Label};
pub use record::{Record, RecordedBody};
pub use scrape::scrape;

pub struct Monitor {
    counters: Counters,
    history: History,
    audit_log: Option<Arc<AuditLog>>,
    started_ms: u64,
    /// As the last scrape saw it. It admits the next, should the cluster have lost its quorum by then.
    last_catalog: ArcSwapOption<Catalog>,
}

impl Monitor {
    pub fn new(audit_log: Option<&Path>) -> o3_proto::Result<Self> {
        Ok(Self {
            counters: Counters::new(),
            history: History::default(),
            audit_log: audit_log.map(AuditLog::open).transpose()?,
            started_ms: o3_proto::now_ms(),
            last_catalog: ArcSwapOption::empty(),
        })
    }

    /// Call it once no request is in flight.
    pub async fn close(&self) {
        if let Some(log) = &self.audit_log {
            log.close().await;
        }
    }
}
