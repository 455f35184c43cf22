//! A file's bytes, their checksum, and where they are.

use std::ops::Range;

use http::uri::Authority;
use http::{HeaderValue, header};
use o3_proto::FoundObject;
use o3_store::View;

use super::call::{Call, Found, done};
use super::defaults::BYTES_PER_CHECKSUM;
use super::error::{Code, Result};
use super::json::Json;
use super::status::{BLOCK_SIZE, lineage};
use crate::context::present;
use crate::http::Reply;

async fn readable_file(call: &Call<'_>, view: &View, with_content: bool) -> Result<Box<FoundObject>> {
    let bucket = call.bucket_of_file(view)?;
    match call.find(view, bucket, with_content).await? {
        Some(Found::File(file)) => call.check_read(bucket, present(&file.object)?).map(|()| file),
        Some(Found::Directory(_)) => call.check_list(bucket).and(Err(call.is_directory())),
        None => call.check_list(bucket).and(Err(call.not_found())),
    }
}

/// What `offset` and `length` ask for, with its end cut to the file's.
fn asked_range(call: &Call, size: u64) -> Result<Range<u64>> {
    let offset: u64 = call.parameters.number("offset")?.unwrap_or(0);
    Ok(offset..offset.saturating_add(call.parameters.number("length")?.unwrap_or(u64::MAX)).min(size))
}

pub async fn open(call: &Call<'_>, view: View) -> Result<Reply> {
    let file = readable_file(call, &view, true).await?;
    let object = present(&file.object)?;
    let (size, lineage) = (object.summary().size, lineage(object.id, object.truncations));
    let expected = call.parameters.get("lineage");
    if expected.is_some_and(|expected| expected != lineage) {
        return Err(Code::Changed.because(format!("{} has been replaced or truncated since it was opened.", call.path)));
    }
    let range = asked_range(call, size)?;
    if range.start > size {
        let message = format!("The offset {} is past the end of {}, which has {size} bytes.", range.start, call.path);
        return Err(Code::EndOfFile.because(message));
    }
    let cipher = view.cipher(object.encryption(), None)?;
    // fsspec gives a length, and would take the body of an error that follows a redirect for the file's bytes.
    if call.expects_redirect()? && expected.is_none() && call.parameters.get("length").is_none() {
        return call.redirect(&format!("&lineage={lineage}"));
    }

    let (mut reply, length) = (done(), range.end - range.start);
    reply.set(header::CONTENT_TYPE, HeaderValue::from_static("application/octet-stream"));
    reply.set(header::CONTENT_LENGTH, length).set("x-o3-length", size).set("x-o3-lineage", lineage);
    if length == 0 {
        return Ok(reply);
    }
    let reader = view.read(&file, range, cipher);
    drop(view);
    Ok(reply.with_stream(reader, length).await?)
}

pub async fn checksum(call: &Call<'_>, view: View) -> Result<Reply> {
    let file = readable_file(call, &view, false).await?;
    let object = present(&file.object)?;
    let mut summary = object.summary().clone();
    if summary.hides_digests() {
        view.decrypt_digests(&mut summary, &view.cipher(object.encryption(), None)?).await?;
    }
    let crc = summary.crc32c.to_be_bytes();
    let (algorithm, bytes) = if call.is_signed {
        ("COMPOSITE-CRC32C".into(), crc.to_vec())
    } else {
        // Hadoop's client takes only this form. Where it has an MD5, the length and the CRC stand.
        let fields = [&BYTES_PER_CHECKSUM.to_be_bytes()[..], &[0; 8], &summary.size.to_be_bytes(), &[0; 4], &crc];
        (format!("MD5-of-0MD5-of-{BYTES_PER_CHECKSUM}CRC32C"), fields.concat())
    };
    let mut json = Json::new();
    json.object("FileChecksum").plain("algorithm", &algorithm).plain("bytes", &hex::encode(&bytes));
    Ok(call.reply(json.number("length", bytes.len()).end_object()))
}

pub async fn block_locations(call: &Call<'_>, view: View) -> Result<Reply> {
    let file = readable_file(call, &view, true).await?;
    let size = present(&file.object)?.summary().size;
    let range = asked_range(call, size)?;
    let blocks = if range.is_empty() { 0..0 } else { range.start / BLOCK_SIZE..range.end.div_ceil(BLOCK_SIZE) };
    let mut json = Json::new();
    json.object("BlockLocations").array("BlockLocation");
    for offset in blocks.map(|block| block * BLOCK_SIZE) {
        let nodes = view.locate(&file, offset).await?;
        let nodes = nodes.iter().filter_map(|&id| view.catalog().node(id).ok());
        let mut locations: Vec<_> = nodes.map(|node| (node.address(), node.rack())).collect();
        // A standalone server has no address of its own, and inline bytes are on no node in particular.
        locations.retain(|(address, _)| !address.is_empty());
        if locations.is_empty() {
            locations.push((call.host()?, ""));
        }
        json.item().number("offset", offset).number("length", BLOCK_SIZE.min(size - offset)).locations(&locations);
        json.end_object();
    }
    Ok(call.reply(json.end_array().end_object()))
}

impl Json {
    /// Each is an address and a rack.
    fn locations(&mut self, locations: &[(&str, &str)]) -> &mut Self {
        let host = |address: &str| address.parse::<Authority>().map_or(address.to_owned(), |it| it.host().to_owned());
        let topology = |&(address, rack): &(&str, &str)| match rack.trim_matches('/') {
            "" => format!("/default-rack/{address}"),
            rack => format!("/{rack}/{address}"),
        };
        self.texts("names", locations.iter().map(|(address, _)| address));
        self.texts("hosts", locations.iter().map(|(address, _)| host(address)));
        self.texts("topologyPaths", locations.iter().map(topology))
            .texts("storageTypes", locations.iter().map(|_| "DISK"));
        self.array("cachedHosts").end_array().boolean("corrupt", false)
    }
}
