//! Creating, describing, listing and deleting buckets.

use http::{StatusCode, header};
use o3_proto::limits::{check_bucket_name, check_identifier};
use o3_proto::{Bucket, CreateBucket, DeleteBucket, ErrorKind};
use o3_store::View;

use super::access::controls;
use super::page::{decode_token, encode_token};
use super::{Call, MAX_XML_BYTES};
use crate::DEFAULT_REGION;
use crate::body::Body;
use crate::error::{Code, Result};
use crate::reply::Reply;
use crate::xml::{Element, Xml};

const MAX_PAGE_BUCKETS: usize = 10_000;

pub async fn create(call: &Call<'_>, view: View, body: Body<'_, '_>) -> Result<Reply> {
    let name = call.bucket_name;
    check_bucket_name(name).map_err(|error| Code::InvalidBucketName.because(error.detail).with("BucketName", name))?;
    let volume = view.catalog().user(&call.caller)?.volume.clone();
    drop(view);
    let region = requested_region(&body.decoder(call.headers, MAX_XML_BYTES)?.collect().await?)?;
    let in_default_region = region_name(call, &region) == DEFAULT_REGION;

    let owner = call.caller.clone();
    let command = CreateBucket { volume: volume.clone(), name: name.into(), owner, region, ..Default::default() };
    match call.store.change(command).await {
        Ok(_) => {}
        Err(error) if error.is(ErrorKind::AlreadyExists) => {
            let view = call.store.view().await?;
            if !view.catalog().bucket(&volume, name).is_ok_and(|bucket| bucket.owner == call.caller) {
                return Err(error.into());
            }
            // AWS lets an owner create a bucket again in its oldest region alone.
            if !in_default_region {
                return Err(Code::BucketAlreadyOwnedByYou
                    .because("You own this bucket already.")
                    .with("BucketName", name));
            }
        }
        Err(error) => return Err(error.into()),
    }
    let mut reply = Reply::new(StatusCode::OK);
    reply.set(header::LOCATION, format!("/{name}"));
    Ok(reply)
}

fn requested_region(document: &[u8]) -> Result<String> {
    if document.trim_ascii().is_empty() {
        return Ok(String::new());
    }
    let configuration = Element::parse(document, "CreateBucketConfiguration")?;
    let mut others = configuration.children.iter().filter(|child| child.name != "LocationConstraint");
    if let Some(other) = others.find(|other| !other.children.is_empty() || !other.text.trim().is_empty()) {
        return Err(Code::NotImplemented.because(format!("A bucket's {:.64} is not implemented.", other.name)));
    }
    let region = configuration.optional("LocationConstraint")?.unwrap_or_default().trim();
    if !region.is_empty() {
        check_identifier("region", region).map_err(|error| Code::InvalidLocationConstraint.because(error.detail))?;
    }
    Ok(region.into())
}

fn region_name<'a>(call: &Call<'a>, constraint: &'a str) -> &'a str {
    if constraint.is_empty() { &call.gateway.region } else { constraint }
}

pub fn head(call: &Call, view: &View) -> Result<Reply> {
    let mut reply = Reply::new(StatusCode::OK);
    reply.set("x-amz-bucket-region", region_name(call, &view.catalog().bucket_by_id(call.bucket)?.region));
    Ok(reply)
}

pub fn location(call: &Call, view: &View) -> Result<Reply> {
    let constraint = &view.catalog().bucket_by_id(call.bucket)?.region;
    let mut xml = Xml::new("LocationConstraint");
    if !constraint.is_empty() || call.gateway.region != DEFAULT_REGION {
        xml.escaped(region_name(call, constraint));
    }
    Ok(xml.into())
}

pub async fn delete(call: &Call<'_>, view: View) -> Result<Reply> {
    drop(view);
    call.store.change(DeleteBucket { bucket: call.bucket }).await?;
    Ok(Reply::new(StatusCode::NO_CONTENT))
}

pub fn list(call: &Call, view: &View) -> Result<Reply> {
    let (catalog, query) = (view.catalog(), call.query);
    let caller = catalog.user(&call.caller)?;
    let limit = query.number("max-buckets")?.unwrap_or(MAX_PAGE_BUCKETS);
    if !(1..=MAX_PAGE_BUCKETS).contains(&limit) {
        return Err(Code::InvalidArgument.because(format!("max-buckets must be from 1 to {MAX_PAGE_BUCKETS}.")));
    }
    let after = decode_token(query.text("continuation-token"))?;
    let (prefix, wanted_region) = (query.text("prefix"), query.get("bucket-region"));
    let mut visible = catalog.buckets(catalog.volume(&caller.volume)?.id, &after).filter_map(|entry| {
        let shown: &Bucket = catalog.follow(entry).unwrap_or(entry);
        let region = region_name(call, &shown.region);
        let is_wanted = entry.name.starts_with(prefix) && wanted_region.is_none_or(|wanted| wanted == region);
        (is_wanted && controls(caller, shown)).then_some((entry, region))
    });

    let mut xml = Xml::new("ListAllMyBucketsResult");
    xml.user("Owner", &caller.name).open("Buckets");
    let mut last = "";
    for (bucket, region) in visible.by_ref().take(limit) {
        xml.open("Bucket").text("Name", &bucket.name).date("CreationDate", bucket.created_ms);
        xml.text("BucketRegion", region).close("Bucket");
        last = &bucket.name;
    }
    xml.close("Buckets");
    if visible.next().is_some() {
        xml.plain("ContinuationToken", &encode_token(last));
    }
    if query.has("prefix") {
        xml.text("Prefix", prefix);
    }
    Ok(xml.into())
}
