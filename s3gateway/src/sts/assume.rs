//! AssumeRole: gives the caller a temporary key.

use std::ops::RangeInclusive;

use o3_access::signature::{SessionToken, TemporaryKey};
use o3_access::{Action, Caller, Resource, policy};
use o3_proto::AccessKey;

use crate::http::{Code, Query, Result, Xml};

const DEFAULT_SECONDS: u64 = 3600;
const ALLOWED_SECONDS: RangeInclusive<u64> = 900..=43_200;
/// The policy travels in a header of each request, and proxies commonly take 8 KiB.
const MAX_POLICY_BYTES: usize = 4096;
const MAX_NAME_BYTES: usize = 64;
/// Beside those that are used, these only label a session. Any other might be meant to limit it.
const PARAMETERS: &str = "Action Version Policy DurationSeconds RoleArn RoleSessionName ExternalId SourceIdentity";
/// The same for the signature's parameters, and the members of lists.
const PARAMETER_PREFIXES: [&str; 3] = ["X-Amz-", "Tags.", "TransitiveTagKeys."];

pub fn role(caller: &Caller, parent: &AccessKey, parameters: &Query, now_ms: u64) -> Result<Xml> {
    caller.check(Action::AssumeRole, Resource::User(caller.name()), &())?;
    let invalid = |message: String| Err(Code::InvalidArgument.because(message));
    let is_known = |name: &str| {
        PARAMETERS.split(' ').any(|known| known == name)
            || PARAMETER_PREFIXES.iter().any(|start| name.starts_with(start))
    };
    if let Some((name, _)) = parameters.iter().find(|(name, value)| !is_known(name) && !value.is_empty()) {
        return invalid(format!("{name:.64} is not supported. Limit a session with Policy."));
    }
    let seconds = parameters.number("DurationSeconds")?.unwrap_or(DEFAULT_SECONDS);
    if !ALLOWED_SECONDS.contains(&seconds) {
        let (least, most) = ALLOWED_SECONDS.into_inner();
        return invalid(format!("DurationSeconds must be from {least} to {most}."));
    }
    let (name, policy) = (parameters.text("RoleSessionName"), parameters.get("Policy"));
    if name.len() > MAX_NAME_BYTES || policy.is_some_and(|text| text.len() > MAX_POLICY_BYTES) {
        return invalid(format!("RoleSessionName may have {MAX_NAME_BYTES} bytes, and Policy {MAX_POLICY_BYTES}."));
    }
    policy.map(policy::check_for_session).transpose()?;

    let expires_ms = caller.limit_expiry(Some(now_ms + seconds * 1000)).unwrap_or(now_ms);
    let policy = policy.map(String::from);
    let token =
        SessionToken { parent_key: parent.id.clone(), issued_ms: now_ms, expires_ms, policy, nonce: rand::random() }
            .token();
    let key = TemporaryKey::derive(parent, &token);

    let (mut xml, user, name) = (Xml::of_sts("AssumeRoleResponse"), caller.name(), printable(name));
    xml.open("AssumeRoleResult")
        .open("Credentials")
        .plain("AccessKeyId", &key.id)
        .plain("SecretAccessKey", &key.secret);
    xml.plain("SessionToken", &token).date("Expiration", expires_ms).close("Credentials");
    xml.open("AssumedRoleUser").text("AssumedRoleId", &format!("{user}:{name}"));
    xml.text("Arn", &format!("arn:aws:sts::{user}:assumed-role/{user}/{name}")).close("AssumedRoleUser");
    xml.close("AssumeRoleResult");
    Ok(xml)
}

/// A client's parser would refuse the whole reply for one control character.
pub fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}
