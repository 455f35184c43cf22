//! Policies in AWS's language. They are parsed once, and kept by their text. A `Policy` asks each `statement`, and
//! that its `arn`s and `condition`s, whether it applies to a `question`.

mod arn;
mod condition;
mod json;
mod key;
mod pattern;
mod question;
mod statement;
mod truth;

use std::sync::{Arc, LazyLock};

use o3_proto::{Bucket, Catalog, User};
use quick_cache::Weighter;
use quick_cache::sync::Cache;

use crate::syntax::{Code, Result};
use json::{Json, Parsed};
pub use pattern::{Pattern, Syntax};
pub(crate) use question::{PolicyKind, Question};
use statement::Statement;
use truth::Truth;

const MAX_POLICY_BYTES: usize = 20 << 10;
const CACHED_BYTES: u64 = 64 << 20;
const EXPECTED_POLICIES: usize = 4096;

/// Of several, the greatest counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Verdict {
    #[default]
    Silent,
    Allow,
    Deny,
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
    pub(super) fn evaluate(&self, question: &Question, kind: PolicyKind) -> Verdict {
        let (denies_from, allows_from) = match question.is_met_by_some && !question.has_inherited_name(kind) {
            true => (Truth::Always, Truth::Perhaps),
            false => (Truth::Perhaps, Truth::Always),
        };
        let mut verdict = Verdict::Silent;
        for statement in &self.statements {
            if !statement.allows {
                if statement.applies(question, kind) >= denies_from {
                    return Verdict::Deny;
                }
            } else if verdict == Verdict::Silent && statement.applies(question, kind) >= allows_from {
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
