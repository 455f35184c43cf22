//! The ways in which a server can be made to fail.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// A failure, and the requests that get it: every one, until it is narrowed.
#[derive(Clone, Debug, Serialize)]
#[must_use = "give it to Server::inject"]
pub struct Fault(Map<String, Value>);

/// A fault that has been injected.
#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq)]
pub struct Rule {
    id: u64,
}

impl Fault {
    /// Answers 503 SlowDown, and does nothing.
    pub fn slow_down() -> Self {
        Self::named("slow-down")
    }

    /// Answers 500 InternalError, and does nothing.
    pub fn internal_error() -> Self {
        Self::named("internal-error")
    }

    /// Waits, and then serves the request.
    pub fn delay(time: Duration) -> Self {
        Self::named("delay").with("delay_ms", u64::try_from(time.as_millis()).unwrap_or(u64::MAX))
    }

    /// Closes the connection halfway through the body.
    pub fn cut_body() -> Self {
        Self::named("cut-body")
    }

    /// Closes the connection after this much of the body.
    pub fn cut_body_after(bytes: u64) -> Self {
        Self::cut_body().with("after_bytes", bytes)
    }

    /// Carries the request out, and closes the connection with no reply.
    pub fn lost_reply() -> Self {
        Self::named("lost-reply")
    }

    /// Only this S3 operation, such as `PutObject`.
    pub fn operation(self, name: &str) -> Self {
        self.with("operation", name)
    }

    /// Only these buckets. `*` and `?` are wildcards.
    pub fn bucket(self, pattern: &str) -> Self {
        self.with("bucket", pattern)
    }

    /// Only these keys. `*` and `?` are wildcards.
    pub fn key(self, pattern: &str) -> Self {
        self.with("key", pattern)
    }

    /// Only this many requests.
    pub fn times(self, count: u32) -> Self {
        self.with("times", count)
    }

    fn named(name: &str) -> Self {
        Self(Map::new()).with("fault", name)
    }

    fn with(mut self, field: &str, value: impl Into<Value>) -> Self {
        self.0.insert(field.into(), value.into());
        self
    }
}
