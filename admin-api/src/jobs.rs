//! The nodes' background jobs.

use o3_proto::JobStatus;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct JobList {
    pub jobs: Vec<JobInfo>,
    /// A sentence for each node that did not list its jobs.
    pub unanswered: Vec<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct JobInfo {
    pub node: u64,
    pub name: String,
    /// The disk or the webhook, if the job runs once for each.
    pub subject: String,
    /// `running`, `idle`, `failing`, `standby` or `done`.
    pub state: String,
    /// What `done` and `left` count. Empty if the job counts nothing.
    pub unit: String,
    pub done: u64,
    pub left: Option<u64>,
    pub last_error: Option<String>,
    pub last_error_ms: Option<u64>,
}

impl JobInfo {
    pub fn new(node: u64, status: JobStatus) -> Self {
        let state = status.state().as_str_name().trim_start_matches("JOB_STATE_").to_lowercase();
        let JobStatus { name, subject, unit, done, left, last_error, last_error_ms, .. } = status;
        let (last_error, last_error_ms) = (last_error_ms > 0).then_some((last_error, last_error_ms)).unzip();
        Self { node, name, subject, state, unit, done, left, last_error, last_error_ms }
    }
}
