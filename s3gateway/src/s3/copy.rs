//! CopyObject, which shares the source's content, and UploadPartCopy, which streams it.

use futures::TryStreamExt;
use o3_proto::{CopyObject, FoundObject, Summary};
use o3_store::View;

use super::multipart::{find_upload, part_number, upload_ref};
use super::put::{MAX_PUT_BYTES, writer};
use super::{Call, conditions, find_object, metadata, present, range, retry_races};
use crate::checksum::{Algorithm, Hasher};
use crate::error::{Code, Result};
use crate::headers::Headers;
use crate::reply::Reply;
use crate::xml::Xml;

pub async fn object(call: &Call<'_>, view: View) -> Result<Reply> {
    drop(view);
    retry_races(call.store, |view| try_object(call, view)).await
}

async fn try_object(call: &Call<'_>, view: View) -> Result<Reply> {
    let algorithm = Algorithm::named_by(call.headers, "x-amz-checksum-algorithm")?;
    let new_headers = match call.headers.text("x-amz-metadata-directive")? {
        None | Some("COPY") => None,
        Some("REPLACE") => Some(metadata::from_request(call.headers)?),
        Some(_) => return Err(Code::InvalidArgument.because("x-amz-metadata-directive must be COPY or REPLACE.")),
    };
    let found = find_source(call, &view, algorithm.is_some()).await?;
    let source = call.source()?;
    let changes_something = new_headers.is_some()
        || algorithm.is_some()
        || ["x-amz-storage-class", metadata::REDIRECT].iter().any(|&name| call.headers.contains_key(name));
    if (source.bucket, source.key.as_str()) == (call.bucket, call.key) && !changes_something {
        return Err(Code::InvalidRequest.because("A copy of an object onto itself must replace its metadata."));
    }

    let object = present(&found.object)?;
    let mut summary = object.summary().clone();
    let new_algorithm = algorithm.filter(|&asked| summary.checksum.as_ref().map(Algorithm::of) != Some(asked));
    let rehash =
        new_algorithm.map(|algorithm| (algorithm.hasher(), view.read(&found, 0..summary.size, Default::default())));
    drop(view);
    if let Some((mut hasher, mut reader)) = rehash {
        while let Some(bytes) = reader.try_next().await? {
            hasher.update(&bytes);
        }
        summary.checksum = Some(hasher.finish());
    }

    let headers = new_headers.map_or_else(|| metadata::inherit(&object.headers, call.headers), Ok)?;
    let target = Some(call.target(headers, conditions::for_write(call.headers)?));
    let stamp =
        call.store.change(CopyObject { target, summary: Some(summary.clone()), content: object.content }).await?;
    let mut xml = result("CopyObjectResult", stamp.modified_ms, &summary);
    xml.checksum_type(summary.checksum.as_ref());
    Ok(xml.into())
}

pub async fn part(call: &Call<'_>, view: View) -> Result<Reply> {
    let (upload, number) = (upload_ref(call)?, part_number(call.query)?);
    let mut hasher = find_upload(&view, &upload).await?.checksum.map(|checksum| Algorithm::of(&checksum).hasher());
    let found = find_source(call, &view, true).await?;
    let size = present(&found.object)?.summary().size;
    let range =
        call.headers.text("x-amz-copy-source-range")?.map_or(Ok(0..size), |text| range::for_copy(text, size))?;
    let length = range.end - range.start;
    if length > MAX_PUT_BYTES {
        return Err(Code::EntityTooLarge.because(format!("A part may have {MAX_PUT_BYTES} bytes at most.")));
    }

    let mut reader = view.read(&found, range, Default::default());
    let mut writer = writer(call, view, Some(length))?;
    while let Some(bytes) = reader.try_next().await? {
        if let Some(hasher) = &mut hasher {
            hasher.update(&bytes);
        }
        writer.write(bytes).await?;
    }
    let mut written = writer.finish().await?;
    written.summary.checksum = hasher.map(Hasher::finish);
    let summary = written.summary.clone();
    let stamp = written.put_part(upload, number).await?;
    Ok(result("CopyPartResult", stamp.modified_ms, &summary).into())
}

async fn find_source(call: &Call<'_>, view: &View, with_content: bool) -> Result<FoundObject> {
    let source = call.source()?;
    let found = find_object(view, source.bucket, &source.key, with_content).await?;
    if let Some(conditions) = conditions::with_prefix(call.headers, "x-amz-copy-source-if-")? {
        conditions.judge_write(found.object.as_ref())?;
    }
    Ok(found)
}

fn result(root: &'static str, modified_ms: u64, summary: &Summary) -> Xml {
    let mut xml = Xml::new(root);
    xml.date("LastModified", modified_ms).etag(summary).checksum(summary);
    xml
}
