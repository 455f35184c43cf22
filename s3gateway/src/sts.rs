//! STS, on the S3 port: AssumeRole and GetCallerIdentity.
//!
//! There are no roles. A session has the rights of the user who asked for it, less what its policy leaves out.

use std::ops::RangeInclusive;

use http::request::Parts;
use http::{Method, StatusCode};
use o3_access::signature::{Audience, Payload, SessionToken, TemporaryKey};
use o3_access::{Action, Caller, Resource, policy, user_arn};
use o3_proto::AccessKey;
use sha2::{Digest, Sha256};

use crate::context::{Api, Exchange};
use crate::http::{Body, Code, Query, RawBody, Reply, Result, S3Error, Xml};

pub const NAMES: &[&str] = &["AssumeRole", "GetCallerIdentity"];
const MAX_BODY_BYTES: u64 = 64 << 10;
const DEFAULT_SECONDS: u64 = 3600;
const ALLOWED_SECONDS: RangeInclusive<u64> = 900..=43_200;
/// The policy travels in a header of each request, and proxies commonly take 8 KiB.
const MAX_POLICY_BYTES: usize = 4096;
const MAX_NAME_BYTES: usize = 64;
/// Beside those that are used, these only label a session. Any other might be meant to limit it.
const PARAMETERS: &str = "Action Version Policy DurationSeconds RoleArn RoleSessionName ExternalId SourceIdentity";
/// The same for the signature's parameters, and the members of lists.
const PARAMETER_PREFIXES: [&str; 3] = ["X-Amz-", "Tags.", "TransitiveTagKeys."];

/// S3 has no POST to its root, and no `Action` there.
pub fn is_addressed(head: &Parts) -> bool {
    let names_action = || head.uri.query().is_some_and(|query| query.split('&').any(|it| it.starts_with("Action=")));
    head.uri.path() == "/" && (head.method == Method::POST || (head.method == Method::GET && names_action()))
}

pub async fn answer(exchange: &Exchange<'_>, head: &Parts, raw: &mut RawBody<'_>) -> Reply {
    serve(exchange, head, raw).await.unwrap_or_else(|error| error_reply(error, exchange.record.id.as_str()))
}

async fn serve(exchange: &Exchange<'_>, head: &Parts, raw: &mut RawBody<'_>) -> Result<Reply> {
    let body = Body::new(raw, Payload::Unsigned).collect(&head.headers, MAX_BODY_BYTES).await?;
    let query_text = head.uri.query().unwrap_or_default();
    let form = str::from_utf8(&body).map_err(|_| Code::InvalidArgument.because("The body is not UTF-8."))?;
    let all = format!("{query_text}&{form}");
    let parameters = Query::parse(&all)?;
    let action = parameters.text("Action");
    exchange.name_operation(Api::Sts, action);

    let view = exchange.view().await?;
    let audience = Audience::Sts { body_sha256: &hex::encode(Sha256::digest(&body)) };
    let verified = exchange.verify(view.catalog(), head, &Query::parse(query_text)?, audience)?;
    let identity = verified.identity.ok_or_else(|| Code::AccessDenied.because("The request is not signed."))?;
    let key = identity.credential.key;
    let caller = exchange.caller(view.catalog(), head, Some(identity))?;
    let mut xml = match action {
        "AssumeRole" => assume_role(&caller, key, &parameters, exchange.now_ms)?,
        "GetCallerIdentity" => caller_identity(&caller),
        _ => return Err(Code::InvalidRequest.because("The Action must be AssumeRole or GetCallerIdentity.")),
    };
    xml.open("ResponseMetadata").plain("RequestId", exchange.record.id.as_str()).close("ResponseMetadata");
    Ok(reply(StatusCode::OK, xml))
}

/// Gives the caller a temporary key.
fn assume_role(caller: &Caller, parent: &AccessKey, parameters: &Query, now_ms: u64) -> Result<Xml> {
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
    let (parent_key, policy) = (parent.id.clone(), policy.map(String::from));
    let token = SessionToken { parent_key, issued_ms: now_ms, expires_ms, policy, nonce: rand::random() }.token();
    let key = TemporaryKey::derive(parent, &token);

    let (mut xml, user, name) = (Xml::of_sts("AssumeRoleResponse"), caller.name(), printable(name));
    xml.open("AssumeRoleResult").open("Credentials");
    xml.plain("AccessKeyId", &key.id).plain("SecretAccessKey", &key.secret);
    xml.plain("SessionToken", &token).date("Expiration", expires_ms).close("Credentials");
    xml.open("AssumedRoleUser").text("AssumedRoleId", &format!("{user}:{name}"));
    xml.text("Arn", &format!("arn:aws:sts::{user}:assumed-role/{user}/{name}")).close("AssumedRoleUser");
    xml.close("AssumeRoleResult");
    Ok(xml)
}

fn caller_identity(caller: &Caller) -> Xml {
    let (mut xml, user) = (Xml::of_sts("GetCallerIdentityResponse"), caller.name());
    xml.open("GetCallerIdentityResult").text("Arn", &user_arn(user)).text("UserId", user).text("Account", user);
    xml.close("GetCallerIdentityResult");
    xml
}

fn error_reply(error: S3Error, request_id: &str) -> Reply {
    let code = match error.code {
        Code::InvalidArgument => "ValidationError",
        Code::InvalidRequest => "InvalidAction",
        Code::MalformedPolicy => "MalformedPolicyDocument",
        Code::InvalidAccessKeyId | Code::InvalidToken => "InvalidClientTokenId",
        code => code.name(),
    };
    let (mut xml, status) = (Xml::of_sts("ErrorResponse"), error.code.status());
    xml.open("Error").plain("Type", if status.is_server_error() { "Receiver" } else { "Sender" });
    xml.plain("Code", code).text("Message", &printable(&error.message)).close("Error").plain("RequestId", request_id);
    reply(status, xml).with_cause(code, error.message)
}

/// A client's parser would refuse the whole reply for one control character.
fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}

fn reply(status: StatusCode, mut xml: Xml) -> Reply {
    Reply::new(status).with_bytes("text/xml", xml.finish())
}
