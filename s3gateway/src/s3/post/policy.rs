//! The policy of a form: until when it may be sent, and what its fields may hold.

use std::ops::RangeInclusive;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::Value;

use crate::http::{Code, Fields, Result, S3Error, parse_iso_ms};

/// The fields that need no condition, beside those that start with `x-ignore-`.
const EXEMPT_FIELDS: [&str; 4] = ["policy", "x-amz-signature", "signature", "awsaccesskeyid"];

#[derive(Debug)]
pub struct Policy {
    expires_ms: u64,
    conditions: Vec<Condition>,
    sizes: RangeInclusive<u64>,
}

#[derive(Debug)]
struct Condition {
    /// In lower case.
    field: String,
    is_prefix: bool,
    text: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Document {
    expiration: String,
    conditions: Vec<Value>,
}

impl Policy {
    /// From the form's field, whose base64 may be broken into lines.
    pub fn decode(field: &str) -> Result<Self> {
        let json = BASE64_STANDARD.decode(field.split_ascii_whitespace().collect::<String>());
        Self::parse(&json.map_err(|_| invalid("it is not base64"))?)
    }

    pub fn parse(json: &[u8]) -> Result<Self> {
        let json = json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json);
        let document: Document = serde_json::from_slice(&strict_json(json)).map_err(invalid)?;
        let expires_ms = parse_iso_ms(&document.expiration).filter(|_| document.expiration.contains('T'));
        let expires_ms = expires_ms.ok_or_else(|| invalid("its expiration is not an ISO 8601 time"))?;
        let mut policy = Self { expires_ms, conditions: Vec::new(), sizes: 0..=u64::MAX };
        for condition in &document.conditions {
            let unknown = || invalid(format_args!("{:.200} is no condition", condition.to_string()));
            policy.add(condition).ok_or_else(unknown)?;
        }
        Ok(policy)
    }

    fn add(&mut self, condition: &Value) -> Option<()> {
        let (field, is_prefix, text) = match condition {
            Value::Object(pair) if pair.len() == 1 => {
                pair.iter().next().map(|(field, text)| (&**field, false, text))?
            }
            Value::Array(terms) => {
                let [operator, first, second] = terms.as_slice() else { return None };
                let field = || first.as_str()?.strip_prefix('$');
                match operator.as_str()?.to_ascii_lowercase().as_str() {
                    "eq" => (field()?, false, second),
                    "starts-with" => (field()?, true, second),
                    "content-length-range" => {
                        let size = |value: &Value| value.as_u64().or_else(|| value.as_str()?.parse().ok());
                        self.sizes = size(first)?.max(*self.sizes.start())..=size(second)?.min(*self.sizes.end());
                        return Some(());
                    }
                    _ => return None,
                }
            }
            _ => return None,
        };
        let text = text.as_str().map(String::from).or_else(|| text.as_number().map(ToString::to_string))?;
        self.conditions.push(Condition { field: field.to_ascii_lowercase(), is_prefix, text });
        Some(())
    }

    /// Judges a form that was sent to this bucket, and gives the sizes that its file may have.
    pub fn admit(self, fields: &Fields, bucket: &str, now_ms: u64) -> Result<RangeInclusive<u64>> {
        let denied = |why: String| Err(Code::AccessDenied.because(format!("Invalid according to Policy: {why}.")));
        if now_ms > self.expires_ms {
            return denied("Policy expired".into());
        }
        for condition in &self.conditions {
            let value = if condition.field == "bucket" { Some(bucket) } else { fields.get(&condition.field) };
            if !condition.holds_for(value.unwrap_or_default()) {
                let operator = if condition.is_prefix { "starts-with" } else { "eq" };
                let Condition { field, text, .. } = condition;
                // The text may be a customer's key, which has no place in an error.
                let text = if field.ends_with("-customer-key") { "..." } else { text };
                return denied(format!(r#"Policy Condition failed: ["{operator}", "${field}", {text:?}]"#));
            }
        }
        let is_covered = |name: &str| {
            EXEMPT_FIELDS.contains(&name)
                || name.starts_with("x-ignore-")
                || self.conditions.iter().any(|condition| condition.field == name)
        };
        match fields.iter().map(|(name, _)| name).chain(["bucket"]).find(|name| !is_covered(name)) {
            Some(name) => denied(format!("Extra input fields: {name}")),
            None => Ok(self.sizes),
        }
    }
}

impl Condition {
    fn holds_for(&self, value: &str) -> bool {
        match self.is_prefix {
            false => value == self.text,
            // A browser takes the last of several types, so each must pass.
            true if self.field == "content-type" => value.split(',').all(|item| item.trim().starts_with(&self.text)),
            true => value.starts_with(&self.text),
        }
    }
}

/// AWS documents policies with a comma before a closing bracket, and with the escapes `\$` and `\v`. JSON has neither.
fn strict_json(lenient: &[u8]) -> Vec<u8> {
    let (mut strict, mut is_in_string) = (Vec::with_capacity(lenient.len()), false);
    let mut bytes = lenient.iter().copied();
    while let Some(byte) = bytes.next() {
        match (is_in_string, byte) {
            (true, b'\\') => {
                match bytes.next() {
                    Some(b'$') => strict.push(b'$'),
                    Some(b'v') => strict.extend(br"\u000b"),
                    escaped => strict.extend([byte].into_iter().chain(escaped)),
                }
                continue;
            }
            (_, b'"') => is_in_string = !is_in_string,
            (false, b']' | b'}') => {
                if let Some(before) = strict.trim_ascii_end().strip_suffix(b",") {
                    strict.truncate(before.len());
                }
            }
            _ => {}
        }
        strict.push(byte);
    }
    strict
}

fn invalid(cause: impl std::fmt::Display) -> S3Error {
    Code::InvalidPolicyDocument.because(format!("The form's policy is not valid: {cause}."))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_policy_may_be_written_as_aws_documents_it() {
        let json = br#"{ "expiration": "2007-12-01T12:00:00.000Z",
            "conditions": [ {"acl": "a\$,]\\" }, ["content-length-range", "1", 9], ["content-length-range", 0, 5], ], }"#;
        let policy = Policy::parse(json).unwrap();
        assert_eq!((&*policy.conditions[0].text, policy.sizes), ("a$,]\\", 1..=5));
    }
}
