//! Policies in AWS's language. They are parsed once, and kept by their text.

mod arn;
mod condition;
mod json;
mod key;
mod pattern;
mod question;
mod statement;

use std::ops::Not;
use std::sync::{Arc, LazyLock};

use o3_proto::{Bucket, User};
use o3_store::Catalog;
use quick_cache::Weighter;
use quick_cache::sync::Cache;

use self::json::Json;
pub use self::pattern::{Pattern, Syntax};
pub(super) use self::question::Question;
use self::statement::Statement;
use super::acl;
use crate::error::{Code, Result};

const MAX_POLICY_BYTES: usize = 20 << 10;
const CACHED_BYTES: u64 = 64 << 20;
const EXPECTED_POLICIES: usize = 4096;

/// The error says what is wrong, for a person.
type Parsed<T> = std::result::Result<T, String>;

/// What a policy is attached to.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Holder {
    Bucket,
    User,
    Session,
}

/// Of several, the greatest counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Verdict {
    #[default]
    Silent,
    Allow,
    Deny,
}

/// Whether something holds for none, perhaps some, or all of the requests that a question stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Holds {
    Never,
    Perhaps,
    Always,
}

impl From<bool> for Holds {
    fn from(holds: bool) -> Self {
        if holds { Self::Always } else { Self::Never }
    }
}

impl Holds {
    /// For a question that stands for both.
    fn merged(self, other: Self) -> Self {
        if self == other { self } else { Self::Perhaps }
    }

    /// For a match on a name that may mean someone else: it grants nothing, and exempts from no `Deny`.
    fn doubted_if(self, is_doubtful: bool) -> Self {
        if is_doubtful { self.min(Self::Perhaps) } else { self }
    }
}

impl Not for Holds {
    type Output = Self;

    fn not(self) -> Self {
        if self == Self::Perhaps { self } else { (self == Self::Never).into() }
    }
}

pub struct Policy {
    statements: Vec<Statement>,
}

#[derive(Clone)]
struct ByText;

impl Weighter<String, Arc<Policy>> for ByText {
    /// Roughly its memory. Each `*` cuts a pattern into pieces, which take far more than their text.
    fn weight(&self, text: &String, _: &Arc<Policy>) -> u64 {
        (256 + 4 * text.len() + 96 * text.matches('*').count()) as u64
    }
}

impl Policy {
    /// A policy that was checked when it was stored. If only a later release can read it, it denies everything.
    pub fn stored(text: &str) -> Arc<Self> {
        static CACHE: LazyLock<Cache<String, Arc<Policy>, ByText>> =
            LazyLock::new(|| Cache::with_weighter(EXPECTED_POLICIES, CACHED_BYTES, ByText));
        CACHE.get(text).unwrap_or_else(|| {
            let policy = Arc::new(Self::parse(text).unwrap_or_else(|fault| {
                tracing::error!(fault, "a stored policy cannot be read, and so denies everything");
                Self { statements: vec![Statement::deny_all()] }
            }));
            CACHE.insert(text.into(), policy.clone());
            policy
        })
    }

    fn parse(text: &str) -> Parsed<Self> {
        if text.len() > MAX_POLICY_BYTES {
            return Err(format!("it has {} bytes, and may have {MAX_POLICY_BYTES}", text.len()));
        }
        let mut document = Json::parse(text)?.object("a policy")?;
        let has_variables = match document.text("Version")?.as_deref() {
            Some("2012-10-17") => true,
            Some("2008-10-17") | None => false,
            Some(_) => return Err("the Version must be 2012-10-17 or 2008-10-17".into()),
        };
        document.text("Id")?;
        let given = document.take("Statement").map(Json::items).unwrap_or_default();
        document.finish()?;
        if given.is_empty() {
            return Err("it has no Statement".into());
        }
        let mut syntax = Syntax::new(has_variables);
        let statements = given.into_iter().enumerate().map(|(index, statement)| {
            Statement::parse(statement, &mut syntax).map_err(|fault| in_statement(index, &fault))
        });
        Ok(Self { statements: statements.collect::<Parsed<_>>()? })
    }

    /// Parses a policy that is about to be stored.
    fn admit(text: &str, check: impl Fn(&Statement) -> Parsed<()>) -> Result<Self> {
        let checked = Self::parse(text).and_then(|policy| {
            for (index, statement) in policy.statements.iter().enumerate() {
                check(statement).map_err(|fault| in_statement(index, &fault))?;
            }
            Ok(policy)
        });
        checked.map_err(|fault| Code::MalformedPolicy.because(format!("The policy is not valid: {fault}.")))
    }

    /// As a rule it allows only if it allows all that the question stands for, and denies if it might deny any of it.
    pub(super) fn judge(&self, question: &Question, holder: Holder) -> Verdict {
        let (denies_from, allows_from) = match question.is_met_by_some && !question.has_inherited_name(holder) {
            true => (Holds::Always, Holds::Perhaps),
            false => (Holds::Perhaps, Holds::Always),
        };
        let mut verdict = Verdict::Silent;
        for statement in &self.statements {
            if !statement.allows {
                if statement.applies(question, holder) >= denies_from {
                    return Verdict::Deny;
                }
            } else if verdict == Verdict::Silent && statement.applies(question, holder) >= allows_from {
                verdict = Verdict::Allow;
            }
        }
        verdict
    }

    pub(super) fn is_public(&self) -> bool {
        self.statements.iter().any(Statement::is_public)
    }
}

fn in_statement(index: usize, fault: &str) -> String {
    format!("in statement {}, {fault}", index + 1)
}

pub fn check_for_bucket(text: &str, bucket: &Bucket) -> Result<()> {
    let policy = Policy::admit(text, |statement| statement.check_for_bucket(&bucket.name))?;
    if policy.is_public() && bucket.settings().public_access_block.is_some_and(|block| block.block_public_policy) {
        return Err(Code::AccessDenied.because("The policy is public, which the bucket's BlockPublicPolicy forbids."));
    }
    Ok(())
}

pub fn check_for_user(text: &str, user: &User, catalog: &Catalog) -> Result<()> {
    let check = |statement: &Statement| {
        statement.check_for_caller()?;
        statement.resources().try_for_each(|arn| arn.refuse_link(&user.volume, catalog))
    };
    Policy::admit(text, check).map(drop)
}

pub fn check_for_session(text: &str) -> Result<()> {
    Policy::admit(text, Statement::check_for_caller).map(drop)
}

/// Whether its policy or its ACL opens a bucket to the public.
pub fn is_public(bucket: &Bucket) -> bool {
    let settings = bucket.settings();
    settings.acl.as_ref().is_some_and(acl::is_public)
        || (!settings.policy.is_empty() && Policy::stored(&settings.policy).is_public())
}
