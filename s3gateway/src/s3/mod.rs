//! The S3 face. `operation` names what a request asks for, `access` allows it, and a file for each family does it.

mod access;
mod address;
mod attributes;
mod bucket;
mod complete;
mod conditions;
mod copy;
mod delete;
mod get;
mod list;
mod metadata;
mod multipart;
mod operation;
mod page;
mod put;
mod range;
mod rename;
mod settings;
mod unsupported;

use http::HeaderMap;
use http::request::Parts;
use o3_proto::{Conditions, FoundObject, GetObject, Header, Target, User};
use o3_store::{Catalog, Store, View};

use crate::Gateway;
use crate::body::{Body, Wire};
use crate::error::{Code, Result};
use crate::reply::Reply;
use crate::service::Exchange;
use crate::url::Query;
use access::Source;
pub use address::Domains;
use address::{Address, adopt_query_headers};
use operation::Operation;

const MAX_XML_BYTES: u64 = 8 << 20;
/// How often a command is rebuilt when what it was built from changes under it.
pub const MAX_RACES: usize = 16;

pub async fn answer(exchange: &Exchange<'_>, head: &mut Parts, wire: &mut Wire<'_>) -> Reply {
    try_answer(exchange, head, wire).await.unwrap_or_else(|error| exchange.error_reply(head, error))
}

async fn try_answer(exchange: &Exchange<'_>, head: &mut Parts, wire: &mut Wire<'_>) -> Result<Reply> {
    let gateway = exchange.gateway;
    let host_bucket = gateway.domains.bucket_of(&head.headers);
    let query = Query::parse(head.uri.query().unwrap_or_default())?;
    let view = gateway.store.view().await?;
    let (caller, payload) = exchange.authenticate(view.catalog(), head, &query)?;
    let user = caller.user().ok_or_else(|| Code::AccessDenied.because("The request is not signed."))?;
    adopt_query_headers(&query, &mut head.headers)?;
    let address = Address::parse(host_bucket.as_deref(), head.uri.path())?;
    let call = Call::admit(gateway, view.catalog(), user, head, &query, &address)?;
    call.run(view, Body::new(wire, payload)).await
}

/// A request that its caller is allowed to make.
pub struct Call<'a> {
    store: &'a Store,
    gateway: &'a Gateway,
    operation: Operation,
    headers: &'a HeaderMap,
    query: &'a Query<'a>,
    caller: String,
    bucket_name: &'a str,
    /// The id of the bucket that the operation acts on, if it acts on one that exists.
    bucket: u64,
    key: &'a str,
    /// What a copy or a rename reads.
    source: Option<Source>,
}

impl<'a> Call<'a> {
    pub fn admit(
        gateway: &'a Gateway,
        catalog: &Catalog,
        caller: &User,
        head: &'a Parts,
        query: &'a Query<'a>,
        address: &'a Address<'a>,
    ) -> Result<Self> {
        let headers = &head.headers;
        let operation = Operation::route(&head.method, address, query, headers)?;
        let (bucket, source) = access::authorize(catalog, caller, operation, address, headers)?;
        unsupported::refuse(operation, headers, query)?;
        let (bucket_name, key, caller) = (&*address.bucket, &*address.key, caller.name.clone());
        Ok(Self { store: &gateway.store, gateway, operation, headers, query, caller, bucket_name, bucket, key, source })
    }

    /// Handlers own the view, so that they can drop it before they wait on a client or a disk.
    pub async fn run(&self, view: View, body: Body<'_, '_>) -> Result<Reply> {
        // All but the commonest are boxed, or each request would carry the state of the largest.
        match self.operation {
            Operation::GetObject | Operation::HeadObject => get::object(self, view).await,
            _ => Box::pin(self.run_other(view, body)).await,
        }
    }

    async fn run_other(&self, view: View, body: Body<'_, '_>) -> Result<Reply> {
        use Operation::*;
        match self.operation {
            ListBuckets => bucket::list(self, &view),
            CreateBucket => bucket::create(self, view, body).await,
            HeadBucket => bucket::head(self, &view),
            DeleteBucket => bucket::delete(self, view).await,
            GetBucketLocation => bucket::location(self, &view),
            GetBucketAcl => settings::bucket_acl(self, &view),
            GetBucketSetting(setting) => setting.reply(),
            ListObjects => list::objects_v1(self, view).await,
            ListObjectsV2 => list::objects_v2(self, view).await,
            ListObjectVersions => list::versions(self, view).await,
            GetObject | HeadObject => get::object(self, view).await,
            GetObjectAttributes => attributes::get(self, view).await,
            GetObjectAcl => settings::object_acl(self, view).await,
            GetObjectTagging => settings::object_tags(self, view).await,
            PutObject => put::object(self, view, body).await,
            CopyObject => copy::object(self, view).await,
            RenameObject => rename::object(self, view).await,
            DeleteObject => delete::object(self, view).await,
            DeleteObjects => delete::objects(self, view, body).await,
            CreateMultipartUpload => multipart::create(self, view).await,
            UploadPart => put::part(self, view, body).await,
            UploadPartCopy => copy::part(self, view).await,
            CompleteMultipartUpload => complete::upload(self, view, body).await,
            AbortMultipartUpload => multipart::abort(self, view).await,
            ListParts => multipart::list_parts(self, view).await,
            ListMultipartUploads => multipart::list_uploads(self, view).await,
        }
    }

    async fn find(&self, view: &View, with_content: bool) -> Result<FoundObject> {
        find_object(view, self.bucket, self.key, with_content).await
    }

    fn source(&self) -> Result<&Source> {
        self.source.as_ref().ok_or_else(|| Code::InternalError.because("The operation declares no source."))
    }

    fn target(&self, headers: Vec<Header>, conditions: Option<Conditions>) -> Target {
        Target {
            bucket: self.bucket,
            key: self.key.into(),
            owner: self.caller.clone(),
            headers,
            conditions,
            properties: None,
        }
    }
}

async fn find_object(view: &View, bucket: u64, key: &str, with_content: bool) -> Result<FoundObject> {
    view.ask(GetObject { bucket, key: key.into(), with_content, ..GetObject::default() }).await.map_err(|error| {
        match error.kind() {
            o3_proto::ErrorKind::NoSuchKey => {
                Code::NoSuchKey.because("The specified key does not exist.").with("Key", key)
            }
            _ => error.into(),
        }
    })
}

/// The record in an answer, which om always fills.
fn present<T>(record: &Option<T>) -> Result<&T> {
    record.as_ref().ok_or_else(|| Code::InternalError.because("An answer from the namespace lacks its record."))
}

/// Runs an attempt again, with a new view, for as long as it loses races.
async fn retry_races<F: Future<Output = Result<Reply>>>(store: &Store, attempt: impl Fn(View) -> F) -> Result<Reply> {
    for _ in 0..MAX_RACES {
        match attempt(store.view().await?).await {
            Err(error) if error.code == Code::OperationAborted => {}
            outcome => return outcome,
        }
    }
    Err(Code::ServiceUnavailable.because("What this request reads keeps being replaced. Try again."))
}
