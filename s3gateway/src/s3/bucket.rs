//! Creating, describing, listing and deleting buckets.

use http::{StatusCode, header};
use o3_access::{Action, Resource, acl};
use o3_proto::limits::{check_bucket_name, check_identifier};
use o3_proto::*;
use o3_store::View;

use super::call::{Call, MAX_SMALL_XML_BYTES, Request};
use super::condition_keys::S3Context;
use super::operation::Operation;
use super::paging::{decode_token, encode_token};
use super::{acl_document, settings, tags, unsupported};
use crate::context::DEFAULT_REGION;
use crate::http::{Body, Code, Element, Headers, Reply, Result, Xml};

const MAX_PAGE_BUCKETS: usize = 10_000;

pub async fn create(request: &Request<'_>, view: View, body: Body<'_, '_>) -> Result<Reply> {
    drop(view);
    let (caller, name) = (request.caller, request.bucket_name);
    let stated = configuration(&body.collect(request.headers, MAX_SMALL_XML_BYTES).await?);
    let mut context = S3Context::of(request, Operation::CreateBucket);
    if let Ok((region, tags)) = &stated {
        (context.region, context.tags) = (Some(&**region).filter(|region| !region.is_empty()), Some(&tags[..]));
    }
    let check = |action| caller.check(action, Resource::NewBucket { volume: caller.volume(), name }, &context);
    check(Action::CreateBucket)?;
    unsupported::refuse(Operation::CreateBucket, request.headers, request.query)?;
    check_bucket_name(name).map_err(|error| Code::InvalidBucketName.because(error.detail).with("BucketName", name))?;
    let settings = first_settings(request, context.tags.unwrap_or_default(), check)?;
    let (region, _) = stated?;

    let command = CreateBucket {
        volume: caller.volume().into(),
        name: name.into(),
        owner: caller.name().into(),
        region: region.clone(),
        settings: (settings != Settings::default()).then(|| settings.clone()),
        ..CreateBucket::default()
    };
    match request.store().change(command).await {
        Ok(_) => {}
        Err(error) if error.is(ErrorKind::AlreadyExists) => {
            let catalog = request.store().view().await?.shared_catalog();
            let entry = catalog.bucket(caller.volume(), name).ok().filter(|bucket| caller.is(&bucket.owner));
            create_again(request, entry.ok_or(error)?, &region, settings).await?;
        }
        Err(error) => return Err(error.into()),
    }
    Ok(Reply::new(StatusCode::OK).with(header::LOCATION, format!("/{name}")))
}

/// The region and the tags.
fn configuration(document: &[u8]) -> Result<(String, Vec<Tag>)> {
    if document.trim_ascii().is_empty() {
        return Ok(Default::default());
    }
    let configuration = Element::parse(document, "CreateBucketConfiguration")?;
    let mut others =
        configuration.children.iter().filter(|child| !["LocationConstraint", "Tags"].contains(&&*child.name));
    if let Some(other) = others.find(|other| !other.children.is_empty() || !other.text.trim().is_empty()) {
        return Err(Code::NotImplemented.because(format!("A bucket's {:.64} is not implemented.", other.name)));
    }
    let region = configuration.optional("LocationConstraint")?.unwrap_or_default().trim();
    if !region.is_empty() {
        check_identifier("region", region).map_err(|error| Code::InvalidLocationConstraint.because(error.detail))?;
    }
    let tags = configuration.child("Tags")?.map(|set| tags::from_set(set, tags::MAX_BUCKET_TAGS)).transpose()?;
    Ok((region.into(), tags.unwrap_or_default()))
}

/// Each setting needs the permission that would set it later.
fn first_settings(request: &Request, tags: &[Tag], check: impl Fn(Action) -> Result<()>) -> Result<Settings> {
    const LOCK: &str = "x-amz-bucket-object-lock-enabled";
    let (headers, mut settings) = (request.headers, Settings::default());
    if let Some(name) = headers.text("x-amz-object-ownership")? {
        check(Action::PutBucketOwnershipControls)?;
        settings.set_ownership(settings::ownership_named(name)?);
    }
    match headers.text(LOCK)?.map(str::to_ascii_lowercase).as_deref() {
        None | Some("false") => {}
        Some("true") => {
            check(Action::PutBucketObjectLockConfiguration).and(check(Action::PutBucketVersioning))?;
            settings.set_versioning(Versioning::Enabled);
            settings.lock = Some(LockSettings::default());
        }
        Some(_) => return Err(Code::InvalidArgument.because(format!("{LOCK} must be true or false."))),
    }
    if !tags.is_empty() {
        check(Action::PutBucketTagging)?;
        settings.tags = Some(Tags { tags: tags.to_vec() });
    }
    settings.acl = acl::for_new_bucket(request.catalog, headers, request.caller.name(), settings.ownership())?;
    if settings.acl.is_some() {
        check(Action::PutBucketAcl)?;
    }
    Ok(settings)
}

/// AWS lets an owner create a bucket again in its oldest region alone, and that replaces the bucket's ACL.
async fn create_again(request: &Request<'_>, bucket: &Bucket, region: &str, asked: Settings) -> Result<()> {
    let present = bucket.settings();
    let changes_acl = asked.acl != present.acl;
    let is_all_there = (asked.lock.is_none() || present.lock.is_some())
        && (asked.tags.is_none() || asked.tags == present.tags)
        && (asked.ownership() == Ownership::Unset || asked.ownership == present.ownership)
        && !(changes_acl && bucket.link_target.is_some());
    if region_name(request, region) != DEFAULT_REGION || !is_all_there {
        let error = Code::BucketAlreadyOwnedByYou.because("You own this bucket already.");
        return Err(error.with("BucketName", &bucket.name));
    }
    if changes_acl {
        let context = S3Context::of(request, Operation::CreateBucket);
        request.caller.check(Action::PutBucketAcl, Resource::Bucket(bucket), &context)?;
        let acl = if asked.acl.is_some() { acl_document::parse(request, bucket, None, &[])? } else { None };
        let (setting, to) = (Setting::Acl.into(), Some(Settings { acl, ..Settings::default() }));
        request.store().change(ConfigureBucket { bucket: bucket.id, setting, to, if_policy: None }).await?;
    }
    Ok(())
}

fn region_name<'a>(request: &Request<'a>, constraint: &'a str) -> &'a str {
    if constraint.is_empty() { &request.exchange.state.region } else { constraint }
}

pub fn head(call: &Call) -> Reply {
    let mut reply = Reply::new(StatusCode::OK);
    reply.set("x-amz-bucket-region", region_name(call, &call.bucket.region)).set_identity(call);
    reply
}

pub fn location(call: &Call) -> Reply {
    let constraint = &call.bucket.region;
    let mut xml = Xml::new("LocationConstraint");
    if !constraint.is_empty() || call.exchange.state.region != DEFAULT_REGION {
        xml.escaped(region_name(call, constraint));
    }
    xml.reply()
}

pub async fn delete(call: &Call<'_>, view: View) -> Result<Reply> {
    drop(view);
    call.store().change(DeleteBucket { bucket: call.bucket.id }).await?;
    Ok(Reply::new(StatusCode::NO_CONTENT))
}

pub fn list(request: &Request) -> Result<Reply> {
    let Request { catalog, caller, query, .. } = *request;
    caller.check(Action::ListAllMyBuckets, Resource::Service, &())?;
    let limit = query.number("max-buckets")?.unwrap_or(MAX_PAGE_BUCKETS);
    if !(1..=MAX_PAGE_BUCKETS).contains(&limit) {
        return Err(Code::InvalidArgument.because(format!("max-buckets must be from 1 to {MAX_PAGE_BUCKETS}.")));
    }
    let after = decode_token(query.text("continuation-token"))?;
    let (prefix, wanted_region) = (query.text("prefix"), query.get("bucket-region"));
    let mut visible = catalog.buckets(catalog.volume(caller.volume())?.id, &after).filter_map(|entry| {
        let shown: &Bucket = catalog.follow(entry).unwrap_or(entry);
        let region = region_name(request, &shown.region);
        let is_wanted = entry.name.starts_with(prefix) && wanted_region.is_none_or(|wanted| wanted == region);
        (is_wanted && caller.sees_bucket(shown)).then_some((entry, region))
    });

    let mut xml = Xml::new("ListAllMyBucketsResult");
    xml.user("Owner", caller.name()).open("Buckets");
    let mut last = "";
    for (bucket, region) in visible.by_ref().take(limit) {
        xml.open("Bucket").text("Name", &bucket.name).date("CreationDate", bucket.created_ms);
        xml.text("BucketRegion", region).close("Bucket");
        last = &bucket.name;
    }
    xml.close("Buckets");
    xml.each("ContinuationToken", visible.next().map(|_| encode_token(last)));
    Ok(xml.each("Prefix", query.get("prefix")).reply())
}
