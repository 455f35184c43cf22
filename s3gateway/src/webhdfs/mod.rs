//! The filesystem face. `operation` names what a request asks for, and a file for each family does it, once `rights`
//! has allowed it.

mod copy;
mod create;
mod delete;
mod diff;
mod failure;
mod json;
mod labels;
mod list;
mod operation;
mod parameters;
mod path;
mod read;
mod redirect;
mod rename;
mod resize;
mod retries;
mod rights;
mod server;
mod snapshots;
mod status;
mod stream;
mod tree;
mod usage;
mod volumes;
mod writer;
mod xattrs;

use http::request::Parts;
use http::{HeaderMap, HeaderValue, StatusCode, header};
use o3_proto::{Bucket, Directory, FoundObject, GetPath, RequestId};
use o3_store::{Store, View};

use crate::access::Caller;
use crate::auth::{Audience, Payload};
use crate::body::{Body, Wire};
use crate::monitor::Face;
use crate::namespace::present;
use crate::reply::Reply;
use crate::service::Exchange;
use failure::{Code, Failure, Result};
use json::Json;
pub use operation::NAMES;
use operation::Operation;
use parameters::Parameters;
use path::{Level, Path};

/// Hadoop's own client sends it with every request.
const HADOOP_CLIENT_HEADER: &str = "x-hadoop-accept-ez";
/// S3's ways to ask for protection, by the start of their names. This face honours none of them.
const REFUSED_HEADERS: [&str; 7] = [
    "x-amz-server-side-encryption",
    "x-amz-object-lock-",
    "x-amz-acl",
    "x-amz-grant-",
    "x-amz-expected-",
    "if-match",
    "if-none-match",
];

pub async fn answer(exchange: &Exchange<'_>, head: &Parts, wire: &mut Wire<'_>) -> Reply {
    serve(exchange, head, wire).await.unwrap_or_else(|failure| failure.into_reply(head))
}

async fn serve(exchange: &Exchange<'_>, head: &Parts, wire: &mut Wire<'_>) -> Result<Reply> {
    let parameters = Parameters::parse(head.uri.query().unwrap_or_default())?;
    // These are judged only once the caller is known, but a refusal is counted and audited with them.
    let operation = parameters.required("op").and_then(|name| Operation::route(&head.method, name));
    let path = Path::of_request(head.uri.path());
    if let Ok(operation) = operation {
        exchange.record.set_label(Face::Filesystem.label(operation as usize));
    }
    exchange.record.note(|subject| {
        path.iter().for_each(|path| subject.set_place(path.volume(), path.bucket(), path.key()));
        subject.source = parameters.get("sources").or(parameters.get("copyof")).map(String::from);
        subject.destination = parameters.get("destination").map(String::from);
    });
    let (store, view) = (&exchange.gateway.store, exchange.view().await?);
    let token = parameters.get("delegation");
    let (caller, payload) = match token {
        Some(token) => exchange.authenticate_token(view.catalog(), head, token).map(|it| (it, Payload::Unsigned)),
        None => exchange.authenticate(view.catalog(), head, parameters.query(), Audience::Own),
    }
    .map_err(|error| Code::Unauthenticated.because(error.message))?;

    let (operation, path) = (operation?, path?);
    refuse_protection(&head.headers)?;
    let request = retries::request_id(&parameters, &caller, operation, &path)?;
    let is_signed = token.is_none() && caller.user().is_some();
    let call = Call { store, head, operation, parameters, caller, path, request, is_signed, is_tls: exchange.is_tls() };
    operation.run(&call, view, Body::new(wire, payload)).await.map_err(|failure| match failure.code {
        Code::AccessDenied if call.caller.user().is_none() => {
            Code::Unauthenticated.because("Sign the request, or send a token from `o3 user token` as `delegation`.")
        }
        _ => failure,
    })
}

fn refuse_protection(headers: &HeaderMap) -> Result<()> {
    match headers.keys().find(|name| REFUSED_HEADERS.iter().any(|start| name.as_str().starts_with(start))) {
        Some(name) => Err(Code::Unsupported.because(format!("The header {name} works only through S3."))),
        None => Ok(()),
    }
}

/// A request whose caller is known. Its handler asks for the rights that it needs.
struct Call<'a> {
    store: &'a Store,
    head: &'a Parts,
    operation: Operation,
    parameters: Parameters<'a>,
    caller: Caller,
    path: Path,
    request: Option<RequestId>,
    /// Stock clients cannot sign, so they get just what Hadoop specifies.
    is_signed: bool,
    is_tls: bool,
}

enum Found {
    Directory(Directory),
    File(Box<FoundObject>),
}

impl Call<'_> {
    /// The bucket that the path is or is in, with a link followed.
    fn bucket<'v>(&self, view: &'v View) -> Result<&'v Bucket> {
        if self.path.level() < Level::Bucket {
            return Err(Code::Invalid.because(format!("{} is not in a bucket.", self.path)));
        }
        self.path.find_bucket(view.catalog())
    }

    /// As `bucket`, for an operation on a file.
    fn bucket_of_file<'v>(&self, view: &'v View) -> Result<&'v Bucket> {
        if self.path.level() < Level::Key {
            volumes::find(self, view.catalog())?;
            return Err(self.is_directory());
        }
        self.bucket(view)
    }

    async fn find(&self, view: &View, bucket: &Bucket, with_content: bool) -> Result<Option<Found>> {
        find(view, bucket.id, self.path.key(), with_content).await
    }

    fn reply(&self, json: Json) -> Reply {
        json.into_reply(StatusCode::OK, self.head)
    }

    fn boolean(&self, value: bool) -> Reply {
        let mut json = Json::new();
        json.boolean("boolean", value);
        self.reply(json)
    }

    fn not_found(&self) -> Failure {
        Code::NotFound.because(format!("{} does not exist.", self.path))
    }

    fn is_directory(&self) -> Failure {
        Code::IsDirectory.because(format!("{} is a directory.", self.path))
    }

    fn is_from_hadoop(&self) -> bool {
        !self.is_signed && self.head.headers.contains_key(HADOOP_CLIENT_HEADER)
    }

    /// As the client named it.
    fn host(&self) -> Result<&str> {
        let host = self.head.headers.get(header::HOST).map(HeaderValue::to_str).and_then(Result::ok);
        host.ok_or_else(|| Code::Invalid.because("The request needs a Host header."))
    }
}

async fn find(view: &View, bucket: u64, key: &str, with_content: bool) -> Result<Option<Found>> {
    match view.ask(GetPath { bucket, path: key.into(), with_content }).await.map_err(Failure::from) {
        Ok(found) => Ok(found.directory.map(Found::Directory).or(found.file.map(|file| Found::File(file.into())))),
        Err(failure) if failure.is_absence() => Ok(None),
        Err(failure) => Err(failure),
    }
}

/// As `Caller::name`, but no user can have that of the anonymous caller.
fn user_name(caller: &Caller) -> &str {
    caller.user().map_or("", |user| &user.name)
}

fn done() -> Reply {
    Reply::new(StatusCode::OK)
}
