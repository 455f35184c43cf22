//! What each of a node's background jobs last reported.

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use o3_proto::JobStatus;
use parking_lot::Mutex;

/// A job that recovers sooner, as many do across a failover, is not worth a line in the cluster's status.
const REPORT_FAILURE_AFTER: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct JobBoard(Mutex<Vec<Weak<Mutex<Entry>>>>);

pub struct Entry {
    pub status: JobStatus,
    pub failing_since: Option<Instant>,
}

impl JobBoard {
    /// The job is listed until its entry is dropped.
    pub fn add(&self, status: JobStatus) -> Arc<Mutex<Entry>> {
        let (entry, mut entries) = (Arc::new(Mutex::new(Entry { status, failing_since: None })), self.0.lock());
        entries.retain(|entry| entry.strong_count() > 0);
        entries.push(Arc::downgrade(&entry));
        entry
    }

    pub fn all(&self) -> Vec<JobStatus> {
        self.select(|_| true)
    }

    pub fn failing(&self) -> Vec<JobStatus> {
        self.select(|entry| entry.failing_since.is_some_and(|since| since.elapsed() > REPORT_FAILURE_AFTER))
    }

    fn select(&self, is_wanted: impl Fn(&Entry) -> bool) -> Vec<JobStatus> {
        let entries = self.0.lock();
        let status =
            |entry: Arc<Mutex<Entry>>| Some(entry.lock()).filter(|it| is_wanted(it)).map(|it| it.status.clone());
        entries.iter().filter_map(Weak::upgrade).filter_map(status).collect()
    }
}
