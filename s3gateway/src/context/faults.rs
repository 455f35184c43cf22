//! Rules that make S3 requests fail, so that a client's retries can be tested.

use std::num::NonZeroU64;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use o3_access::{Pattern, Syntax};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::Notify;
use tokio::time::timeout;

use crate::http::{Code, Result, S3Error};

const MAX_RULES: usize = 1000;
const MAX_PATTERN_BYTES: usize = 2048;
const MAX_DELAY_MS: u64 = 600_000;
/// Those whose body is in the request.
const UPLOADS: [&str; 3] = ["PutObject", "UploadPart", "PostObject"];

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Fault {
    SlowDown,
    InternalError,
    Delay,
    CutBody,
    LostReply,
}

/// What becomes of a reply once it has been made.
#[derive(Clone, Copy)]
pub enum ReplyLoss {
    Whole,
    /// By default, the second half.
    After(Option<u64>),
}

/// A rule as its author gave it.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct RuleSpec {
    fault: Fault,
    operation: Option<String>,
    bucket: Option<String>,
    key: Option<String>,
    times: Option<NonZeroU64>,
    delay_ms: Option<u64>,
    after_bytes: Option<u64>,
}

#[derive(Serialize)]
struct Rule {
    id: u64,
    #[serde(flatten)]
    spec: RuleSpec,
    hits: u64,
    #[serde(skip)]
    scope: Scope,
}

struct Scope {
    bucket: Option<Pattern>,
    key: Option<Pattern>,
}

#[derive(Default)]
pub struct Faults {
    rules: Mutex<Vec<Rule>>,
    /// A clear leaves it alone, so that an old id never names a new rule.
    last_id: AtomicU64,
    cleared: Notify,
}

impl Faults {
    pub fn add(&self, body: &[u8], operations: &[&str]) -> Result<Value> {
        let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body);
        let spec: RuleSpec = serde_json::from_slice(body).map_err(invalid)?;
        let (scope, mut rules) = (spec.check(operations)?, self.rules.lock());
        if rules.len() == MAX_RULES {
            return Err(invalid(format_args!("there are {MAX_RULES} already; clear them first")));
        }
        let rule = Rule { id: self.last_id.fetch_add(1, Ordering::Relaxed) + 1, spec, hits: 0, scope };
        let shown = json!(rule);
        rules.push(rule);
        Ok(shown)
    }

    pub fn list(&self) -> Value {
        json!({ "faults": *self.rules.lock() })
    }

    /// The requests that are being delayed are dropped, so that none runs during the next test.
    pub fn clear(&self) {
        self.rules.lock().clear();
        self.cleared.notify_waiters();
    }

    /// Applies the oldest rule that fits. After an error the request must not run. `loss` is for its reply.
    pub async fn inject(&self, loss: &OnceLock<ReplyLoss>, operation: &str, bucket: &str, key: &str) -> Result<()> {
        let cleared = self.cleared.notified();
        let hit = self.rules.lock().iter_mut().find(|rule| rule.fits(operation, bucket, key)).map(|rule| {
            rule.hits += 1;
            (rule.spec.fault, rule.spec.delay_ms, rule.spec.after_bytes)
        });
        let Some((fault, delay_ms, after_bytes)) = hit else { return Ok(()) };
        let lose_reply = |how| _ = loss.set(how);
        match fault {
            Fault::InternalError => return Err(Code::InternalError.because("A fault rule asked for this error.")),
            Fault::SlowDown => return Err(Code::SlowDown.because("Please reduce your request rate.")),
            Fault::Delay => {
                if timeout(Duration::from_millis(delay_ms.unwrap_or(0)), cleared).await.is_ok() {
                    lose_reply(ReplyLoss::Whole);
                    return Err(Code::ServiceUnavailable.because("The rule that delayed it has been cleared."));
                }
            }
            Fault::LostReply => lose_reply(ReplyLoss::Whole),
            Fault::CutBody if UPLOADS.contains(&operation) => {
                lose_reply(ReplyLoss::Whole);
                return Err(Code::IncompleteBody.because("A fault rule has cut the body."));
            }
            Fault::CutBody => lose_reply(ReplyLoss::After(after_bytes)),
        }
        Ok(())
    }
}

impl RuleSpec {
    fn check(&self, operations: &[&str]) -> Result<Scope> {
        if self.delay_ms.is_some() != (self.fault == Fault::Delay) {
            return Err(invalid("a delay needs delay_ms, and no other fault takes it"));
        }
        if self.delay_ms > Some(MAX_DELAY_MS) {
            return Err(invalid(format_args!("delay_ms may be {MAX_DELAY_MS} at most")));
        }
        if self.after_bytes.is_some() && self.fault != Fault::CutBody {
            return Err(invalid("only cut-body takes after_bytes"));
        }
        if let Some(name) = self.operation.as_deref().filter(|name| !operations.contains(name)) {
            return Err(invalid(format_args!("{name:.64} is not an S3 operation, such as GetObject or PutObject")));
        }
        let pattern = |text: &str| match text.len() {
            ..=MAX_PATTERN_BYTES => Syntax::new(false).with_wildcards(text).map_err(|_| invalid("it has too many ?")),
            _ => Err(invalid(format_args!("a pattern may have {MAX_PATTERN_BYTES} bytes at most"))),
        };
        Ok(Scope {
            bucket: self.bucket.as_deref().map(pattern).transpose()?,
            key: self.key.as_deref().map(pattern).transpose()?,
        })
    }
}

impl Rule {
    fn fits(&self, operation: &str, bucket: &str, key: &str) -> bool {
        let matches = |pattern: &Option<Pattern>, name: &str| {
            pattern.as_ref().is_none_or(|pattern| !name.is_empty() && pattern.matches(name, None))
        };
        self.spec.times.is_none_or(|times| self.hits < times.get())
            && self.spec.operation.as_ref().is_none_or(|wanted| wanted == operation)
            && matches(&self.scope.bucket, bucket)
            && matches(&self.scope.key, key)
    }
}

impl ReplyLoss {
    /// How many bytes of a body are sent. `None` if not even the head is, because there is no body to cut.
    pub fn kept_bytes(self, body_bytes: u64) -> Option<u64> {
        match self {
            Self::Whole => None,
            Self::After(bytes) => Some(bytes.unwrap_or(body_bytes / 2).min(body_bytes.checked_sub(1)?)),
        }
    }
}

fn invalid(fault: impl std::fmt::Display) -> S3Error {
    Code::InvalidArgument.because(format!("The rule is not valid: {fault}."))
}
