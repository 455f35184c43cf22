//! Shows, sets and deletes a bucket's subresources. A file for each kind has its XML.

mod access;
mod common;
mod default_encryption;
mod lifecycle;
mod notifications;
mod versioning;

use http::StatusCode;
use o3_access::is_public_bucket;
use o3_proto::{ConfigureBucket, Settings, Tags};
use o3_store::View;

use super::call::Call;
use super::subresource::Subresource::{self, *};
use super::{acl_document, cors, lock, tags};
use crate::http::{Body, Code, Reply, Result, Xml};
pub use access::ownership_named;
use common::absent;

const MAX_DOCUMENT_BYTES: u64 = 1 << 20;

pub fn get(call: &Call, subresource: Subresource) -> Result<Reply> {
    match subresource {
        Acl => Ok(acl_document::to_xml(call.catalog, call.bucket, None).reply()),
        Cors => cors::show(call),
        Encryption => default_encryption::show(call),
        Lifecycle => lifecycle::show(call),
        Notification => notifications::show(call),
        ObjectLock => lock::show(call),
        OwnershipControls => access::show_ownership(call),
        Policy => access::show_policy(call),
        PolicyStatus => Ok(Xml::new("PolicyStatus").flag("IsPublic", is_public_bucket(call.bucket)).reply()),
        PublicAccessBlock => access::show_block(call),
        Tagging => show_tags(call),
        Versioning => versioning::show(call),
        // True answers about features that are never on. Clients read them before they copy, sync or show a bucket.
        Accelerate => Ok(Xml::new("AccelerateConfiguration").reply()),
        Logging => Ok(Xml::new("BucketLoggingStatus").reply()),
        Replication => Err(absent(Code::ReplicationConfigurationNotFoundError, "replication")),
        RequestPayment => Ok(Xml::new("RequestPaymentConfiguration").plain("Payer", "BucketOwner").reply()),
        Website => Err(absent(Code::NoSuchWebsiteConfiguration, "website")),
    }
}

/// Gives settings in which just this one is filled in.
fn parse(call: &Call, subresource: Subresource, document: &[u8]) -> Result<Settings> {
    match subresource {
        Acl => Ok(Settings { acl: acl_document::parse(call, call.bucket, None, document)?, ..Settings::default() }),
        Lifecycle => lifecycle::parse_with_header(call, document),
        OwnershipControls => access::parse_ownership(call, document),
        Policy => access::parse_policy(call, document),
        _ => parse_alone(subresource, document),
    }
}

/// For the documents that can be read without their request.
pub fn parse_alone(subresource: Subresource, document: &[u8]) -> Result<Settings> {
    match subresource {
        Cors => cors::parse(document),
        Encryption => default_encryption::parse(document),
        Lifecycle => lifecycle::parse(document),
        Notification => notifications::parse(document),
        ObjectLock => lock::parse(document),
        PublicAccessBlock => access::parse_block(document),
        Tagging => parse_tags(document),
        Versioning => versioning::parse(document),
        _ => Err(subresource.not_writable()),
    }
}

pub async fn put(call: &Call<'_>, subresource: Subresource, view: View, body: Body<'_, '_>) -> Result<Reply> {
    drop(view);
    let mut to = parse(call, subresource, &body.collect(call.headers, MAX_DOCUMENT_BYTES).await?)?;
    if let Some(default) = &mut to.encryption {
        default_encryption::find_key(call, default).await?;
    }
    let mut reply = Reply::new(if subresource == Policy { StatusCode::NO_CONTENT } else { StatusCode::OK });
    if let Some(lifecycle) = &to.lifecycle {
        reply.set(lifecycle::TRANSITION_MINIMUM, &lifecycle.transition_minimum);
    }
    configure(call, subresource, to).await.map(|()| reply)
}

pub async fn delete(call: &Call<'_>, subresource: Subresource, view: View) -> Result<Reply> {
    drop(view);
    configure(call, subresource, Settings::default()).await.map(|()| Reply::new(StatusCode::NO_CONTENT))
}

async fn configure(call: &Call<'_>, subresource: Subresource, to: Settings) -> Result<()> {
    let (bucket, setting) = (call.bucket.id, subresource.put_by()?.1.into());
    let if_policy = if subresource == Policy { access::expected_policy(call)? } else { None };
    call.store().change(ConfigureBucket { bucket, setting, to: Some(to), if_policy }).await?;
    Ok(())
}

fn parse_tags(document: &[u8]) -> Result<Settings> {
    let tags = tags::from_xml(document, tags::MAX_BUCKET_TAGS)?;
    Ok(Settings { tags: (!tags.is_empty()).then_some(Tags { tags }), ..Settings::default() })
}

fn show_tags(call: &Call) -> Result<Reply> {
    let set = call.bucket.settings().tags.as_ref().ok_or_else(|| absent(Code::NoSuchTagSet, "tagging"))?;
    Ok(tags::show(&set.tags))
}
