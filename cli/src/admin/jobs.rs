//! `o3 admin jobs`.

use jiff::Timestamp;
use o3_admin_api::{JobInfo, JobList};

use super::show::{Record, Show};
use crate::output::printable;

impl Record for JobInfo {
    const FIELDS: &[&str] = &["Node", "Job", "Subject", "State", "Progress", "Last error"];

    fn values(&self) -> Vec<String> {
        let Self { unit, done, .. } = self;
        let progress = match self.left {
            _ if unit.is_empty() => String::new(),
            None => format!("{unit}: {done} done"),
            Some(left) => format!("{unit}: {done} done, {left} left"),
        };
        let time = self.last_error_ms.and_then(|ms| Timestamp::from_millisecond(ms as i64).ok());
        let error = time.zip(self.last_error.as_ref()).map(|(time, error)| format!("{time:.0} {error}"));
        let named = [self.node.to_string(), self.name.clone(), self.subject.clone(), self.state.clone()];
        named.into_iter().chain([progress, error.unwrap_or_default()]).collect()
    }
}

impl Show for JobList {
    fn show(&self) -> Option<String> {
        let unanswered = self.unanswered.iter().map(|sentence| printable(sentence));
        Some(self.jobs.show().into_iter().chain(unanswered).collect::<Vec<_>>().join("\n"))
    }
}

/// One line for the cluster's status.
pub fn describe_failure(job: &JobInfo) -> String {
    let name = [&*job.name, &job.subject].join(" ");
    format!("{} on node {}: {}", name.trim_end(), job.node, job.last_error.as_deref().unwrap_or_default())
}
