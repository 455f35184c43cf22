//! STS, on the S3 port: AssumeRole and GetCallerIdentity.
//!
//! There are no roles. A session has the rights of the user who asked for it, less what its policy leaves out.

mod assume;

use http::request::Parts;
use http::{Method, StatusCode};
use o3_access::signature::{Audience, Payload};
use o3_access::{Caller, user_arn};
use sha2::{Digest, Sha256};

use crate::context::{Api, Exchange};
use crate::http::{Body, Code, Query, RawBody, Reply, Result, S3Error, Xml};
use assume::printable;

pub const NAMES: &[&str] = &["AssumeRole", "GetCallerIdentity"];
const MAX_BODY_BYTES: u64 = 64 << 10;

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
        "AssumeRole" => assume::role(&caller, key, &parameters, exchange.now_ms)?,
        "GetCallerIdentity" => caller_identity(&caller),
        _ => return Err(Code::InvalidRequest.because("The Action must be AssumeRole or GetCallerIdentity.")),
    };
    xml.open("ResponseMetadata").plain("RequestId", exchange.record.id.as_str()).close("ResponseMetadata");
    Ok(reply(StatusCode::OK, xml))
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

fn reply(status: StatusCode, xml: Xml) -> Reply {
    Reply::new(status).with_bytes("text/xml", xml.finish())
}
