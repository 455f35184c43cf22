//! The S3 API. `operation` names what a request asks for, `call` resolves its names, `permissions` allows it, and a
//! file for each family of operations does it.

mod acl_document;
mod address;
mod append;
mod attributes;
mod bucket;
mod call;
mod complete;
mod condition_keys;
mod conditions;
mod copy;
mod cors;
mod delete;
mod encryption;
pub mod fuzz;
mod get;
mod list;
mod list_details;
mod list_versions;
mod lock;
mod metadata;
mod multipart;
mod names;
mod new_object;
mod operation;
mod paging;
mod permissions;
mod post;
mod property;
mod put;
mod range;
mod rename;
mod settings;
mod subresource;
mod tags;
mod unsupported;
mod versions;

use http::request::Parts;
use http::{HeaderMap, Method};
use o3_access::signature::Audience;
use o3_proto::DEFAULT_VOLUME;
use o3_store::View;

use crate::context::{Exchange, present};
use crate::http::{Body, Code, Query, RawBody, Reply, Result};
use address::{Address, adopt_query_headers};
use call::{Call, Request};
pub use names::NAMES;
use operation::Operation;

pub async fn answer(exchange: &Exchange<'_>, head: &mut Parts, raw: &mut RawBody<'_>) -> Reply {
    let mut cross_origin = None;
    let outcome = serve(exchange, head, raw, &mut cross_origin).await;
    let mut reply = outcome.unwrap_or_else(|error| exchange.error_reply(head, error));
    if let Some(headers) = cross_origin {
        reply.response.headers_mut().extend(*headers);
    }
    reply
}

/// Leaves in `cross_origin` the headers that let a page read the outcome, whatever that is.
async fn serve(
    exchange: &Exchange<'_>,
    head: &mut Parts,
    raw: &mut RawBody<'_>,
    cross_origin: &mut Option<Box<HeaderMap>>,
) -> Result<Reply> {
    let state = exchange.state;
    let host_bucket = state.domains.bucket_of(&head.headers);
    let query = Query::parse(head.uri.query().unwrap_or_default())?;
    let address = Address::parse(host_bucket.as_deref(), head.uri.path())?;
    // It is named before anything can refuse it, so that refusals are counted under their operations.
    let route = |head: &Parts| {
        Operation::route(&head.method, &address, &query, &head.headers)
            .inspect(|operation| exchange.record.set_label(operation.label()))
    };
    let routed = route(head);
    exchange.record.note(|audit| address.describe(audit, DEFAULT_VOLUME, &query, &head.headers));
    if let (Some(faults), Ok(operation)) = (&state.faults, &routed) {
        let (_, name) = state.telemetry.names(operation.label());
        Box::pin(faults.inject(&exchange.loss, name, &address.bucket, &address.key)).await?;
    }
    let view = exchange.view().await?;
    let catalog = view.shared_catalog();
    if head.method == Method::OPTIONS {
        return cors::preflight(&catalog, &address.bucket, &head.headers);
    }

    let signed = exchange.authenticate(&catalog, head, &query, Audience::S3 { host_bucket: host_bucket.as_deref() });
    let volume = signed.as_ref().map_or(DEFAULT_VOLUME, |(caller, _)| caller.volume());
    *cross_origin = cors::reply_headers(&catalog, volume, &address.bucket, head);
    let (caller, payload) = signed?;
    let body = Body::new(raw, payload);

    let operation = if adopt_query_headers(&query, &mut head.headers)? { route(head)? } else { routed? };
    exchange.record.note(|audit| address.describe(audit, caller.volume(), &query, &head.headers));
    let (bucket_name, key) = (&*address.bucket, &*address.key);
    let request =
        Request { exchange, catalog: &catalog, caller: &caller, headers: &head.headers, query: &query, bucket_name };
    // All but the commonest are boxed, or each request would carry the state of the largest.
    match operation {
        Operation::ListBuckets => bucket::list(&request),
        Operation::CreateBucket => Box::pin(bucket::create(&request, view, body)).await,
        Operation::PostObject => Box::pin(post::object(request, head, view, body, cross_origin)).await,
        Operation::GetObject | Operation::HeadObject => {
            let call = Call::new(request, operation, key)?;
            let found = call.admit_read(&view).await?;
            get::object(&call, view, found).await
        }
        _ => Box::pin(run(&Call::new(request, operation, key)?, view, body)).await,
    }
}

/// Handlers own the view, so that they can drop it before they wait on a client or a disk.
async fn run(call: &Call<'_>, view: View, body: Body<'_, '_>) -> Result<Reply> {
    use Operation::*;
    match call.operation {
        GetObjectAttributes => return attributes::get(call, &view, call.admit_read(&view).await?).await,
        GetProperty(property) => return property::get(call, property, present(&call.admit_read(&view).await?.object)?),
        // Their bodies say what they ask for, so they are admitted once those are read.
        PutProperty(_) | DeleteObjectTagging => return property::update(call, view, body).await,
        DeleteObjects => return delete::objects(call, view, body).await,
        _ => call.admit(&view).await?,
    }
    match call.operation {
        HeadBucket => Ok(bucket::head(call)),
        DeleteBucket => bucket::delete(call, view).await,
        GetBucketLocation => Ok(bucket::location(call)),
        GetSetting(subresource) => settings::get(call, subresource),
        PutSetting(subresource) => settings::put(call, subresource, view, body).await,
        DeleteSetting(subresource) => settings::delete(call, subresource, view).await,
        ListObjects => list::objects_v1(call, view).await,
        ListObjectsV2 => list::objects_v2(call, view).await,
        ListObjectVersions => list_versions::list(call, view).await,
        PutObject => put::object(call, view, body).await,
        AppendObject => Box::pin(append::object(call, view, body)).await,
        CopyObject => Box::pin(copy::object(call, view)).await,
        RenameObject => rename::object(call, view).await,
        DeleteObject => delete::object(call, view).await,
        CreateMultipartUpload => multipart::create(call, view).await,
        UploadPart => put::part(call, view, body).await,
        UploadPartCopy => Box::pin(copy::part(call, view)).await,
        CompleteMultipartUpload => complete::upload(call, view, body).await,
        AbortMultipartUpload => multipart::abort(call, view).await,
        ListParts => multipart::list_parts(call, view).await,
        ListMultipartUploads => multipart::list_uploads(call, view).await,
        ListBuckets | CreateBucket | PostObject | GetObject | HeadObject | GetObjectAttributes | GetProperty(_)
        | PutProperty(_) | DeleteObjectTagging | DeleteObjects => {
            Err(Code::InternalError.because("The operation has passed its handler."))
        }
    }
}
