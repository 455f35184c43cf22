//! A statement's conditions: an operator, a key, and the values that the key's are compared with.

use std::cmp::Ordering::{self, Equal, Greater, Less};

use base64::prelude::{BASE64_STANDARD, Engine};
use ipnet::IpNet;

use super::arn;
use super::json::{Json, Parsed};
use super::key::Key;
use super::pattern::{Pattern, Syntax};
use super::question::{PolicyKind, Question, Value};
use super::truth::Truth;
use crate::origin::parse_network;
use crate::principal::{ANONYMOUS, user_arn};

pub struct Condition {
    pub key: Key,
    /// One of them has to pass; if `negated`, none.
    tests: Vec<Test>,
    negated: bool,
    /// Whether each of the key's values has to fit, rather than one.
    for_all: bool,
    /// The outcome if the request lacks the key.
    if_absent: bool,
}

enum Test {
    Text(Pattern),
    /// The users of an account, of which there is none here. It may mean these users, or nobody.
    Perhaps(Pattern),
    /// The pattern is in lower case.
    AnyCase(Pattern),
    Number(&'static [Ordering], f64),
    Date(&'static [Ordering], f64),
    Bytes(Vec<u8>),
    Network(IpNet),
    /// Whether the key has to be absent.
    Null(bool),
}

impl Condition {
    pub fn parse_all(block: Json, syntax: &mut Syntax) -> Parsed<Vec<Self>> {
        let mut conditions = Vec::new();
        for (operator, keys) in block.object("Condition")?.entries() {
            let before = conditions.len();
            for (key, values) in keys.object(&operator)?.entries() {
                conditions.push(Self::parse(&operator, &key, values, syntax)?);
            }
            if conditions.len() == before {
                return Err(format!("the operator {operator:.64} has no key"));
            }
        }
        Ok(conditions)
    }

    fn parse(operator: &str, key: &str, values: Json, syntax: &mut Syntax) -> Parsed<Self> {
        let unknown = || format!("the condition operator {operator:.64} is unknown");
        let (for_all, name) = match operator.split_once(':') {
            None => (None, operator),
            Some(("ForAllValues", name)) => (Some(true), name),
            Some(("ForAnyValue", name)) => (Some(false), name),
            Some(_) => return Err(unknown()),
        };
        let (name, if_exists) = name.strip_suffix("IfExists").map_or((name, false), |name| (name, true));
        if name == "Null" && operator != name {
            return Err(unknown());
        }
        let (name, negated) = positive_form(name).map_or((name, false), |name| (name, true));
        let (spelt, key) = (key, Key::parse(key)?);
        let tests = values.each(spelt, |value| {
            // `aws:PrincipalArn` has just one spelling of a user.
            let arn = arn::user_in(value).map(user_arn).filter(|_| key == Key::PrincipalArn && name != "Null");
            match Test::parse(name, arn.as_deref().unwrap_or(value), syntax)?.ok_or_else(unknown)? {
                Test::Text(users) if !users.is_fixed() && arn.is_some_and(|arn| arn != value) => {
                    Ok(Test::Perhaps(users))
                }
                test => Ok(test),
            }
        })?;
        let for_all = for_all.unwrap_or(negated);
        let if_absent = if_exists || for_all || tests.iter().any(|test| matches!(test, Test::Null(true)));
        Ok(Self { key, tests, negated, for_all, if_absent })
    }

    pub fn holds(&self, question: &Question, kind: PolicyKind) -> Truth {
        let Some(values) = question.values(&self.key) else { return Truth::Perhaps };
        let has_inherited_name = question.has_inherited_name(kind);
        let fits = |value| {
            let passes = |test: &Test| {
                let is_doubtful =
                    matches!(test, Test::Perhaps(_)) || (has_inherited_name && test.singles_out_a_name(&self.key));
                Truth::from(test.passes(value, question.user_name())).doubted_if(is_doubtful)
            };
            let any = self.tests.iter().map(passes).max().unwrap_or(Truth::Never);
            if self.negated { !any } else { any }
        };
        let (each, if_absent) = (values.iter().map(fits), Truth::from(self.if_absent));
        let holds = match self.for_all {
            _ if self.key.is_tag() => each.reduce(Truth::merged),
            true => each.min(),
            false => each.max(),
        };
        let holds = holds.unwrap_or(if_absent);
        if self.key == Key::UserId && question.may_lack_user_id() { holds.merged(if_absent) } else { holds }
    }

    /// Whether it lets in only callers or networks that it names.
    pub fn excludes_the_public(&self) -> bool {
        let is_narrow = |test: &Test| match (&self.key, test) {
            // AWS takes any wider range for the public.
            (Key::SourceIp, Test::Network(network)) => network.prefix_len() >= network.max_prefix_len() / 4,
            (Key::UserId, Test::Text(text) | Test::AnyCase(text)) => text.is_fixed() && text.fixed_start() != ANONYMOUS,
            (Key::UserName | Key::PrincipalArn | Key::ForeignSource, Test::Text(text) | Test::AnyCase(text)) => {
                text.is_fixed()
            }
            _ => false,
        };
        !self.negated && !self.if_absent && self.tests.iter().all(is_narrow)
    }
}

fn positive_form(operator: &str) -> Option<&'static str> {
    Some(match operator {
        "StringNotEquals" => "StringEquals",
        "StringNotEqualsIgnoreCase" => "StringEqualsIgnoreCase",
        "StringNotLike" | "ArnNotEquals" | "ArnNotLike" => "StringLike",
        "NumericNotEquals" => "NumericEquals",
        "DateNotEquals" => "DateEquals",
        "NotIpAddress" => "IpAddress",
        _ => return None,
    })
}

fn comparison(name: &str) -> Option<&'static [Ordering]> {
    Some(match name {
        "Equals" => &[Equal],
        "LessThan" => &[Less],
        "LessThanEquals" => &[Less, Equal],
        "GreaterThan" => &[Greater],
        "GreaterThanEquals" => &[Greater, Equal],
        _ => return None,
    })
}

impl Test {
    /// `None` if there is no such operator.
    fn parse(operator: &str, text: &str, syntax: &mut Syntax) -> Parsed<Option<Self>> {
        let not = |what: &str| format!("the value {text:.64} is not {what}");
        let flag = || text.to_ascii_lowercase().parse::<bool>().map_err(|_| not("true or false"));
        let value = Value::Text(text.into());
        if let Some(accepted) = operator.strip_prefix("Numeric").and_then(comparison) {
            return Ok(Some(Self::Number(accepted, value.number().ok_or_else(|| not("a number"))?)));
        }
        if let Some(accepted) = operator.strip_prefix("Date").and_then(comparison) {
            return Ok(Some(Self::Date(accepted, value.seconds().ok_or_else(|| not("an ISO 8601 time"))?)));
        }
        Ok(Some(match operator {
            "StringEquals" => Self::Text(syntax.exact(text)?),
            "StringEqualsIgnoreCase" => Self::AnyCase(syntax.exact(&text.to_lowercase())?),
            "StringLike" | "ArnEquals" | "ArnLike" => Self::Text(syntax.with_wildcards(text)?),
            "Bool" => Self::AnyCase(syntax.exact(&flag()?.to_string())?),
            "BinaryEquals" => Self::Bytes(BASE64_STANDARD.decode(text).map_err(|_| not("base64"))?),
            "IpAddress" => Self::Network(parse_network(text)?),
            "Null" => Self::Null(flag()?),
            _ => return Ok(None),
        }))
    }

    fn singles_out_a_name(&self, key: &Key) -> bool {
        match self {
            Self::Text(text) | Self::AnyCase(text) => {
                text.has_variable() || (key.names_the_caller() && text.is_fixed())
            }
            Self::Bytes(_) => key.names_the_caller(),
            _ => false,
        }
    }

    fn passes(&self, value: &Value, name: Option<&str>) -> bool {
        let compares = |given: Option<f64>, accepted: &[Ordering], limit| {
            given.and_then(|given| given.partial_cmp(limit)).is_some_and(|order| accepted.contains(&order))
        };
        match self {
            Self::Text(pattern) | Self::Perhaps(pattern) => pattern.matches(&value.text(), name),
            Self::AnyCase(pattern) => {
                pattern.matches(&value.text().to_lowercase(), name.map(str::to_ascii_lowercase).as_deref())
            }
            Self::Number(accepted, limit) => compares(value.number(), accepted, limit),
            Self::Date(accepted, limit) => compares(value.seconds(), accepted, limit),
            Self::Bytes(bytes) => value.text().as_bytes() == bytes,
            Self::Network(network) => value.address().is_some_and(|address| network.contains(&address.to_canonical())),
            Self::Null(wants_absent) => !wants_absent,
        }
    }
}
