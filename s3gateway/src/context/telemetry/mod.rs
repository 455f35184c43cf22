//! Counts and audits requests. Each has a `Record`, which at its end goes to the `Counters` and the `AuditLog`.

mod audit;
mod audit_file;
mod counters;
mod label;
mod record;

use std::path::Path;
use std::sync::Arc;

pub use audit::AuditFields;
use audit_file::AuditLog;
use counters::Counters;
pub use counters::{BOUNDS_MICROS, Counts};
use label::LABELS_PER_API;
pub use label::{Api, Label, OperationNames};
pub use record::{Record, RecordedBody, Recorder};

pub struct Telemetry {
    pub operations: OperationNames,
    pub counters: Counters,
    pub audit_log: Option<Arc<AuditLog>>,
    pub started_ms: u64,
}

impl Telemetry {
    pub fn new(operations: OperationNames, audit_log: Option<&Path>) -> o3_proto::Result<Self> {
        assert!(Api::ALL.iter().all(|&api| operations(api).len() < LABELS_PER_API));
        let audit_log = audit_log.map(AuditLog::open).transpose()?;
        Ok(Self { operations, counters: Counters::new(), audit_log, started_ms: o3_proto::now_ms() })
    }

    /// Of its API, and of its operation.
    pub fn names(&self, label: Label) -> (&'static str, &'static str) {
        (label.api().name(), (self.operations)(label.api()).get(label.0 % LABELS_PER_API).unwrap_or(&"other"))
    }

    /// Call it once no request is in flight.
    pub async fn close(&self) {
        if let Some(log) = &self.audit_log {
            log.close().await;
        }
    }
}
