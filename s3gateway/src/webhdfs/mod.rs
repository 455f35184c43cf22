//! The WebHDFS API, which shows the namespace as a filesystem. `operation` names what a request asks for and calls its
//! handler, in a file for each family. Handlers use `lookup`, `rights` and `call`, in that order downwards.

mod attributes;
mod call;
mod copy;
mod create;
mod defaults;
mod delete;
mod diff;
mod error;
mod json;
mod list;
mod lookup;
mod operation;
mod parameters;
mod path;
mod read;
mod rename;
mod resize;
mod retries;
mod rights;
mod snapshots;
mod status;
mod stream;
mod tree;
mod usage;
mod volumes;
mod writer;
mod xattrs;

use http::HeaderMap;
use http::request::Parts;
use o3_access::signature::{Audience, Payload};

use crate::context::{Api, Exchange};
use crate::http::{Body, RawBody, Reply};
use call::Call;
use error::{Code, Result};
pub use operation::NAMES;
use operation::Operation;
use parameters::Parameters;
use path::Path;
pub use path::URL_PREFIX;

/// S3's ways to ask for protection, by the start of their names. This API honours none of them.
const REFUSED_HEADERS: [&str; 7] = [
    "x-amz-server-side-encryption",
    "x-amz-object-lock-",
    "x-amz-acl",
    "x-amz-grant-",
    "x-amz-expected-",
    "if-match",
    "if-none-match",
];

pub async fn answer(exchange: &Exchange<'_>, head: &Parts, raw: &mut RawBody<'_>) -> Reply {
    serve(exchange, head, raw).await.unwrap_or_else(|error| error.into_reply(head))
}

async fn serve(exchange: &Exchange<'_>, head: &Parts, raw: &mut RawBody<'_>) -> Result<Reply> {
    let parameters = Parameters::parse(head.uri.query().unwrap_or_default())?;
    // These are judged only once the caller is known, but a refusal is counted and audited with them.
    let operation = parameters.required("op").and_then(|name| Operation::route(&head.method, name));
    let path = Path::of_request(head.uri.path());
    if let Ok(operation) = operation {
        exchange.record.set_label(Api::WebHdfs.label(operation as usize));
    }
    exchange.record.note(|audit| {
        path.iter().for_each(|path| audit.set_resource(path.volume(), path.bucket(), path.key()));
        audit.source = parameters.get("sources").or(parameters.get("copyof")).map(String::from);
        audit.destination = parameters.get("destination").map(String::from);
    });
    let (store, view) = (&exchange.state.store, exchange.view().await?);
    let token = parameters.get("delegation");
    let (caller, payload) = match token {
        Some(token) => exchange.authenticate_token(view.catalog(), head, token).map(|it| (it, Payload::Unsigned)),
        None => exchange.authenticate(view.catalog(), head, parameters.query(), Audience::Native),
    }
    .map_err(|error| Code::Unauthenticated.because(error.message))?;

    let (operation, path) = (operation?, path?);
    refuse_protection(&head.headers)?;
    let request = retries::request_id(&parameters, &caller, NAMES[operation as usize], &path)?;
    let is_signed = token.is_none() && caller.user().is_some();
    let (is_tls, may_change_a_file) = (exchange.origin.is_tls, true);
    let mut call = Call { store, head, parameters, caller, path, request, is_signed, is_tls, may_change_a_file };
    call.may_change_a_file = operation.may_change_a_file(&call);
    operation.run(&call, view, Body::new(raw, payload)).await.map_err(|error| match error.code {
        Code::AccessDenied if call.caller.user().is_none() => {
            Code::Unauthenticated.because("Sign the request, or send a token from `o3 user token` as `delegation`.")
        }
        _ => error,
    })
}

fn refuse_protection(headers: &HeaderMap) -> Result<()> {
    match headers.keys().find(|name| REFUSED_HEADERS.iter().any(|start| name.as_str().starts_with(start))) {
        Some(name) => Err(Code::Unsupported.because(format!("The header {name} works only through S3."))),
        None => Ok(()),
    }
}
