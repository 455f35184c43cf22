//! STS, on the S3 port: AssumeRole and GetCallerIdentity.
//!
//! There are no roles. A session has the rights of the user who asked for it, less what its policy leaves out.

mod assume;

use http::request::Parts;
use http::{Method, StatusCode};
use quick_xml::escape::escape;
use sha2::{Digest, Sha256};

use crate::access::user_arn;
use crate::auth::{Audience, Payload};
use crate::body::{Body, Wire};
use crate::error::{Code, Result};
use crate::monitor::Face;
use crate::reply::Reply;
use crate::service::Exchange;
use crate::url::Query;

const MAX_BODY_BYTES: u64 = 64 << 10;

/// S3 has no POST to its root, and no `Action` there.
pub fn is_addressed(head: &Parts) -> bool {
    let names_action = || head.uri.query().is_some_and(|query| query.split('&').any(|it| it.starts_with("Action=")));
    head.uri.path() == "/" && (head.method == Method::POST || (head.method == Method::GET && names_action()))
}

pub async fn answer(exchange: &Exchange<'_>, head: &Parts, wire: &mut Wire<'_>) -> Reply {
    let id = element("RequestId", exchange.request_id);
    match result(exchange, head, wire).await {
        Ok((action, result)) => {
            let content = format!("<{action}Result>{result}</{action}Result><ResponseMetadata>{id}</ResponseMetadata>");
            document(StatusCode::OK, &format!("{action}Response"), &content)
        }
        Err(error) => {
            let code = match error.code {
                Code::InvalidArgument => "ValidationError",
                Code::InvalidRequest => "InvalidAction",
                Code::MalformedPolicy => "MalformedPolicyDocument",
                Code::InvalidAccessKeyId | Code::InvalidToken => "InvalidClientTokenId",
                code => code.name(),
            };
            let cause = element("Code", code) + &element("Message", &error.message);
            let message = error.message.clone();
            let status = exchange.error_reply(head, error).status();
            let party = element("Type", if status.is_server_error() { "Receiver" } else { "Sender" });
            document(status, "ErrorResponse", &format!("<Error>{party}{cause}</Error>{id}")).with_cause(code, message)
        }
    }
}

/// The action, and the XML of its result.
async fn result(exchange: &Exchange<'_>, head: &Parts, wire: &mut Wire<'_>) -> Result<(String, String)> {
    let body = Body::new(wire, Payload::Unsigned).decoder(&head.headers, MAX_BODY_BYTES)?.collect().await?;
    let query_text = head.uri.query().unwrap_or_default();
    let form = str::from_utf8(&body).map_err(|_| Code::InvalidArgument.because("The body is not UTF-8."))?;
    let all = format!("{query_text}&{form}");
    let parameters = Query::parse(&all)?;
    let action = parameters.text("Action");
    exchange.name_operation(Face::Sts, action);

    let view = exchange.view().await?;
    let audience = Audience::Sts { body_sha256: &hex::encode(Sha256::digest(&body)) };
    let verified = exchange.verify(view.catalog(), head, &Query::parse(query_text)?, audience)?;
    let identity = verified.identity.ok_or_else(|| Code::AccessDenied.because("The request is not signed."))?;
    let key = identity.credential.key;
    let caller = exchange.caller(view.catalog(), head, Some(identity))?;
    let result = match action {
        "AssumeRole" => assume::role(&caller, key, &parameters, exchange.now_ms)?,
        "GetCallerIdentity" => {
            element("Arn", &user_arn(caller.name()))
                + &element("UserId", caller.name())
                + &element("Account", caller.name())
        }
        _ => return Err(Code::InvalidRequest.because("The Action must be AssumeRole or GetCallerIdentity.")),
    };
    Ok((action.into(), result))
}

fn element(name: &str, text: &str) -> String {
    format!("<{name}>{}</{name}>", escape(text.replace(char::is_control, " ")))
}

fn document(status: StatusCode, root: &str, content: &str) -> Reply {
    let text = format!(r#"<{root} xmlns="https://sts.amazonaws.com/doc/2011-06-15/">{content}</{root}>"#);
    Reply::new(status).with_bytes("text/xml", text.into())
}
