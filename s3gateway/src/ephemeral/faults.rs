//! Rules that make S3 requests fail, so that a client's retries can be tested.

use std::num::NonZeroU64;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::Notify;
use tokio::time::timeout;

use crate::access::policy::{Pattern, Syntax};
use crate::error::{Code, Result, S3Error};
use crate::monitor::{Face, Label};
use crate::service::Exchange;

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
pub enum Loss {
    Whole,
    /// By default, the second half.
    After(Option<u64>),
}

/// A rule as its author gave it.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Terms {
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
    terms: Terms,
    hits: u64,
    #[serde(skip)]
    scope: Scope,
}

struct Scope {
    operation: Option<Label>,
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
    pub fn add(&self, body: &[u8]) -> Result<Value> {
        let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body);
        let terms: Terms = serde_json::from_slice(body).map_err(invalid)?;
        let (scope, mut rules) = (terms.check()?, self.rules.lock());
        if rules.len() == MAX_RULES {
            return Err(invalid(format_args!("there are {MAX_RULES} already; clear them first")));
        }
        let rule = Rule { id: self.last_id.fetch_add(1, Ordering::Relaxed) + 1, terms, hits: 0, scope };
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

    /// Applies the oldest rule that fits. After an error the request must not run.
    pub async fn inject(&self, exchange: &Exchange<'_>, label: Label, bucket: &str, key: &str) -> Result<()> {
        let cleared = self.cleared.notified();
        let hit = self.rules.lock().iter_mut().find(|rule| rule.fits(label, bucket, key)).map(|rule| {
            rule.hits += 1;
            (rule.terms.fault, rule.terms.delay_ms, rule.terms.after_bytes)
        });
        let Some((fault, delay_ms, after_bytes)) = hit else { return Ok(()) };
        match fault {
            Fault::InternalError => return Err(Code::InternalError.because("A fault rule asked for this error.")),
            Fault::SlowDown => return Err(Code::SlowDown.because("Please reduce your request rate.")),
            Fault::Delay => {
                if timeout(Duration::from_millis(delay_ms.unwrap_or(0)), cleared).await.is_ok() {
                    exchange.lose_reply(Loss::Whole);
                    return Err(Code::ServiceUnavailable.because("The rule that delayed it has been cleared."));
                }
            }
            Fault::LostReply => exchange.lose_reply(Loss::Whole),
            Fault::CutBody if UPLOADS.contains(&label.operation()) => {
                exchange.lose_reply(Loss::Whole);
                return Err(Code::IncompleteBody.because("A fault rule has cut the body."));
            }
            Fault::CutBody => exchange.lose_reply(Loss::After(after_bytes)),
        }
        Ok(())
    }
}

impl Terms {
    fn check(&self) -> Result<Scope> {
        if self.delay_ms.is_some() != (self.fault == Fault::Delay) {
            return Err(invalid("a delay needs delay_ms, and no other fault takes it"));
        }
        if self.delay_ms > Some(MAX_DELAY_MS) {
            return Err(invalid(format_args!("delay_ms may be {MAX_DELAY_MS} at most")));
        }
        if self.after_bytes.is_some() && self.fault != Fault::CutBody {
            return Err(invalid("only cut-body takes after_bytes"));
        }
        let operation = |name: &str| {
            let unknown = || invalid(format_args!("{name:.64} is not an S3 operation, such as GetObject or PutObject"));
            Face::S3.find(name).ok_or_else(unknown)
        };
        let pattern = |text: &str| match text.len() {
            ..=MAX_PATTERN_BYTES => Syntax::new(false).with_wildcards(text).map_err(|_| invalid("it has too many ?")),
            _ => Err(invalid(format_args!("a pattern may have {MAX_PATTERN_BYTES} bytes at most"))),
        };
        Ok(Scope {
            operation: self.operation.as_deref().map(operation).transpose()?,
            bucket: self.bucket.as_deref().map(pattern).transpose()?,
            key: self.key.as_deref().map(pattern).transpose()?,
        })
    }
}

impl Rule {
    fn fits(&self, label: Label, bucket: &str, key: &str) -> bool {
        let matches = |pattern: &Option<Pattern>, name: &str| {
            pattern.as_ref().is_none_or(|pattern| !name.is_empty() && pattern.matches(name, None))
        };
        self.terms.times.is_none_or(|times| self.hits < times.get())
            && self.scope.operation.is_none_or(|operation| operation == label)
            && matches(&self.scope.bucket, bucket)
            && matches(&self.scope.key, key)
    }
}

impl Loss {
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
