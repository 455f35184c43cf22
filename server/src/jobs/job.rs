//! What a background job is, and the loop that runs one.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::future::BoxFuture;
use o3_proto::{Error, JobState, JobStatus, Result, now_ms};
use parking_lot::Mutex;
use tokio::time::{sleep, timeout};

use crate::job_board::Entry;
use crate::node::Node;

const LEADER_POLL_INTERVAL: Duration = Duration::from_millis(500);
const PAUSE_AFTER_ERROR: Duration = Duration::from_secs(1);

/// A job can be stopped at any `await`, and a leader's job may run twice across a failover. Both must be safe.
pub trait Job: Send {
    /// Does a bounded piece of the work. After an error, the next step comes a second later.
    fn step(&mut self, node: &Arc<Node>) -> impl Future<Output = Result<Step>> + Send;
}

/// A job that keeps no state is a function.
impl<J: Fn(Arc<Node>) -> F + Send, F: Future<Output = Result<Step>> + Send> Job for J {
    fn step(&mut self, node: &Arc<Node>) -> impl Future<Output = Result<Step>> + Send {
        self(node.clone())
    }
}

pub struct Step {
    pub next: Next,
    /// In the job's unit: how much this step did, and how much is left, if that is known.
    pub done: u64,
    pub left: Option<u64>,
    /// A failure of some or all of the work, which the job tries again in its own time.
    pub setback: Option<Error>,
}

impl Step {
    pub fn retry_after(pause: Duration, failure: Error) -> Self {
        Self { setback: Some(failure), ..Next::After(pause).into() }
    }
}

/// When the next step is due. Until then a job costs nothing.
pub enum Next {
    Now,
    After(Duration),
    Heartbeat,
    /// When the catalog has changed since this step began.
    CatalogChange,
    /// The same, or when the clock has passed a multiple of this many milliseconds.
    CatalogChangeOrEvery(u64),
    When(BoxFuture<'static, ()>),
    Never,
}

impl From<Next> for Step {
    fn from(next: Next) -> Self {
        Self { next, done: 0, left: None, setback: None }
    }
}

pub struct Runner {
    node: Arc<Node>,
    /// Its name and its subject, for the log.
    title: String,
    entry: Arc<Mutex<Entry>>,
}

impl Runner {
    /// `unit` is what the job's steps count, in the plural.
    pub fn new(node: &Arc<Node>, name: &str, subject: &str, unit: &str) -> Self {
        let status = JobStatus { name: name.into(), subject: subject.into(), unit: unit.into(), ..<_>::default() };
        Self { node: node.clone(), title: format!("{name} {subject}").trim_end().into(), entry: node.jobs.add(status) }
    }

    /// Never returns: a job that is done stays on the board.
    pub async fn run(self, job: impl Job) {
        self.run_steps(job).await;
    }

    /// Runs a new job for each time that this node leads.
    pub async fn run_while_leading<J: Job>(self, new_job: impl Fn() -> J) {
        loop {
            self.record(0, None, None);
            self.set_state(JobState::Standby);
            self.until_leading_is(true).await;
            tokio::select! {
                () = self.run_steps(new_job()) => {}
                () = self.until_leading_is(false) => {}
            }
        }
    }

    /// By the clock too, since a leader that is cut off gets no reply to its heartbeats.
    async fn until_leading_is(&self, wanted: bool) {
        let mut heartbeats = self.node.namespace.watch_heartbeats();
        while self.node.namespace.leading_member().is_some() != wanted {
            let _ = timeout(LEADER_POLL_INTERVAL, heartbeats.changed()).await;
        }
    }

    async fn run_steps(&self, mut job: impl Job) {
        let (mut heartbeats, mut logged) = (self.node.namespace.watch_heartbeats(), None);
        loop {
            let (version, began_ms) = (heartbeats.borrow_and_update().catalog_version, now_ms());
            self.set_state(JobState::Running);
            let step = job.step(&self.node).await;
            let Step { next, done, left, setback } =
                step.unwrap_or_else(|error| Step::retry_after(PAUSE_AFTER_ERROR, error));
            self.log(&mut logged, setback.as_ref());
            self.record(done, left, setback);
            self.set_state(match next {
                Next::Now => JobState::Running,
                Next::Never => JobState::Done,
                _ => JobState::Idle,
            });
            match next {
                Next::Now => tokio::task::yield_now().await,
                Next::After(pause) => sleep(pause).await,
                Next::Heartbeat => drop(heartbeats.changed().await),
                Next::CatalogChange => drop(heartbeats.wait_for(|reply| reply.catalog_version != version).await),
                Next::CatalogChangeOrEvery(period_ms) => {
                    let is_due = || now_ms() / period_ms != began_ms / period_ms;
                    drop(heartbeats.wait_for(|reply| reply.catalog_version != version || is_due()).await);
                }
                Next::When(event) => event.await,
                Next::Never => std::future::pending().await,
            }
        }
    }

    /// A job is failing until a step succeeds, whatever it is doing.
    fn set_state(&self, state: JobState) {
        let mut entry = self.entry.lock();
        let state = if entry.failing_since.is_some() { JobState::Failing } else { state };
        entry.status.set_state(state);
    }

    /// Puts a step's outcome on the board.
    fn record(&self, done: u64, left: Option<u64>, failure: Option<Error>) {
        let Entry { status, failing_since } = &mut *self.entry.lock();
        status.done += done;
        // A step that fails may not have got as far as counting what is left.
        status.left = if failure.is_some() { left.or(status.left) } else { left };
        let Some(failure) = failure else { return *failing_since = None };
        failing_since.get_or_insert_with(Instant::now);
        (status.last_error, status.last_error_ms) = (failure.detail, now_ms());
    }

    /// Logs each new failure, and the recovery from it. A node that is cut off logs that once, for all of its jobs.
    fn log(&self, logged: &mut Option<Error>, failure: Option<&Error>) {
        if failure == logged.as_ref() {
            return;
        }
        match failure {
            Some(_) if self.node.namespace.check_in_touch().is_err() => return,
            Some(failure) => tracing::warn!("the job {} is failing: {failure}", self.title),
            None => tracing::info!("the job {} has recovered", self.title),
        }
        *logged = failure.cloned();
    }
}
