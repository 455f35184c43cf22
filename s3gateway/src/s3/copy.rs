//! CopyObject shares the source's content unless its encryption or scheme changes. UploadPartCopy streams it.

use futures::TryStreamExt;
use o3_proto::{Checksum, Content, CopyObject, FoundObject, ListParts, Object, Summary, version_text};
use o3_store::{Cipher, Reader, View, Writer, Written};

use super::call::{Call, VersionRef, part_number, upload_ref};
use super::condition_keys::S3Context;
use super::encryption::{self, Protection};
use super::new_object::{Created, NewObject};
use super::put::MAX_PUT_BYTES;
use super::subresource::{READ, READ_TAGS};
use super::{conditions, metadata, range, tags};
use crate::context::{present, retry_races};
use crate::http::{Algorithm, Code, Hasher, Headers, Reply, Result, SSE, Xml};

/// A source that the caller may read, as it was judged.
struct Original<'a> {
    source: VersionRef<'a>,
    found: FoundObject,
    cipher: Cipher,
}

impl<'a> Original<'a> {
    async fn find(call: &Call<'a>, view: &View, keeps_tags: bool) -> Result<Self> {
        let source = call.copy_source()?;
        let context = S3Context { version: source.version, ..call.context() };
        let found = call.find(view, &source, READ, &context, true).await.map_err(|error| match error.code {
            Code::MethodNotAllowed => Code::InvalidRequest.because("The source of a copy cannot be a delete marker."),
            _ => error,
        })?;
        let object = present(&found.object)?;
        if keeps_tags && !object.properties().tags.is_empty() {
            call.caller.check(READ_TAGS.on(source.version), source.holding(object), &context)?;
            call.check_inherited_tags(&object.properties().tags)?;
        }
        let cipher = encryption::cipher(call, view, object.encryption(), encryption::SOURCE_CUSTOMER)?;
        if let Some(conditions) = conditions::with_prefix(call.headers, "x-amz-copy-source-if-")? {
            conditions.check_write(Some(object))?;
        }
        Ok(Self { source, found, cipher })
    }

    fn reply(&self, object: &Object, mut result: Xml) -> Reply {
        if !self.source.bucket.keeps_versions() {
            return result.reply();
        }
        result.reply().with("x-amz-copy-source-version-id", version_text(object.version()))
    }
}

pub async fn object(call: &Call<'_>, view: View) -> Result<Reply> {
    retry_races(call.store(), Some(view), |view| try_object(call, view)).await
}

async fn try_object(call: &Call<'_>, view: View) -> Result<Reply> {
    let keeps_tags = !tags::are_replaced(call.headers)?;
    let original = Original::find(call, &view, keeps_tags).await?;
    let object = present(&original.found.object)?;
    let algorithm = Algorithm::named_by(call.headers, "x-amz-checksum-algorithm")?;
    let keeps_headers = !metadata::replaces(call.headers, "x-amz-metadata-directive")?;
    let mut new = NewObject::from_request(call).await?;
    if keeps_tags {
        new.properties.tags = object.properties().tags.clone();
    }
    if keeps_headers {
        new.headers = metadata::inherit(&object.headers, new.headers);
    }
    new.protection.inherit(call, object.encryption()).await?;
    let mut summary = object.summary().clone();
    // Sharing the bytes of an object from before digests were encrypted would keep its parts' digests in the clear.
    let is_exposed = original.cipher.hides_digests() && summary.encrypted.is_none() && summary.size > 0;
    let keeps_encryption = new.protection.adopt(&view, object.encryption()) && !is_exposed;

    let VersionRef { bucket, key, version } = &original.source;
    let changes_nothing = keeps_headers
        && keeps_encryption
        && algorithm.is_none()
        && !["x-amz-storage-class", metadata::REDIRECT, SSE].iter().any(|name| call.headers.has_prefix(name));
    if (bucket.id, &**key, *version) == (call.bucket.id, call.key, None) && changes_nothing {
        return Err(Code::InvalidRequest.because("A copy of an object onto itself must replace its metadata."));
    }

    view.decrypt_digests(&mut summary, &original.cipher).await?;
    let old_algorithm = summary.checksum.as_ref().map(Algorithm::of);
    let reader = || view.read(&original.found, 0..summary.size, original.cipher.clone());
    let has_no_blocks = original.found.content.as_ref().is_none_or(Content::is_inline);
    let (created, stamp) = if keeps_encryption && (has_no_blocks || call.bucket.may_share_content_of(bucket)) {
        let rehash = algorithm.filter(|&asked| old_algorithm != Some(asked)).map(|asked| (reader(), asked));
        drop(view);
        if let Some((reader, algorithm)) = rehash {
            summary.checksum = Some(checksum_of(reader, algorithm).await?);
        }
        let target = new.into_target(call)?;
        let created = Created::new(&summary, &target.properties);
        let (content, scheme_revision) = (object.content, call.bucket.scheme_revision);
        let stored = original.cipher.encrypt_digests(summary.clone());
        let command = CopyObject { target: Some(target), summary: Some(stored), content, scheme_revision };
        (created, call.store().change(command).await?)
    } else {
        let reader = reader();
        let writer = new.protection.writer(call, view, Some(summary.size))?;
        let target = new.into_target(call)?;
        let written = stream(reader, writer, algorithm.or(old_algorithm)).await?;
        summary = written.summary.clone();
        let created = Created::new(&summary, &target.properties);
        (created, written.put_object(target).await?)
    };
    let mut xml = result("CopyObjectResult", stamp.modified_ms, &summary);
    xml.checksum_type(summary.checksum.as_ref());
    Ok(created.describe(call, stamp, original.reply(object, xml)))
}

pub async fn part(call: &Call<'_>, view: View) -> Result<Reply> {
    let original = Original::find(call, &view, false).await?;
    let (name, number) = (upload_ref(call)?, part_number(call.query)?);
    let listing = view.ask(ListParts { upload: Some(name.clone()), after: 0, limit: 1 }).await?;
    let upload = present(&listing.upload)?;
    let object = present(&original.found.object)?;
    let size = object.summary().size;
    let range =
        call.headers.text("x-amz-copy-source-range")?.map_or(Ok(0..size), |text| range::for_copy(text, size))?;
    let length = range.end - range.start;
    if length > MAX_PUT_BYTES {
        return Err(Code::EntityTooLarge.because(format!("A part may have {MAX_PUT_BYTES} bytes at most.")));
    }

    let mut protection = Protection::for_addition(call, upload.properties().encryption.as_ref())?;
    let inherits = protection.encryption.is_none() && listing.parts.is_empty() && view.catalog().is_finalized();
    if inherits {
        protection.inherit(call, object.encryption()).await?;
    }
    let reader = view.read(&original.found, range, original.cipher.clone());
    let writer = protection.writer(call, view, Some(length))?.for_part(&name, number);
    let written = stream(reader, writer, upload.checksum.as_ref().map(Algorithm::of)).await?;
    let summary = written.summary.clone();
    let stamp = written.put_part(name, number, protection.encryption.clone().filter(|_| inherits)).await?;
    let mut reply = original.reply(object, result("CopyPartResult", stamp.modified_ms, &summary));
    reply.set_encryption(call, protection.encryption.as_ref());
    Ok(reply)
}

async fn checksum_of(mut reader: Reader, algorithm: &'static Algorithm) -> Result<Checksum> {
    let mut hasher = algorithm.hasher();
    while let Some(bytes) = reader.try_next().await? {
        hasher.update(&bytes);
    }
    Ok(hasher.finish())
}

async fn stream(mut reader: Reader, mut writer: Writer, algorithm: Option<&'static Algorithm>) -> Result<Written> {
    let mut hasher = algorithm.map(Algorithm::hasher);
    while let Some(bytes) = reader.try_next().await? {
        if let Some(hasher) = &mut hasher {
            hasher.update(&bytes);
        }
        writer.write(bytes).await?;
    }
    let mut written = writer.finish().await?;
    written.summary.checksum = hasher.map(Hasher::finish);
    Ok(written)
}

fn result(root: &'static str, modified_ms: u64, summary: &Summary) -> Xml {
    let mut xml = Xml::new(root);
    xml.date("LastModified", modified_ms).etag(summary).checksum(summary);
    xml
}
