//! A file's or a directory's status.

use o3_access::Action;
use o3_proto::{Attributes, Catalog, Directory, Entry, ListedObject, Scheme};
use o3_store::View;

use super::call::{Call, Found, done};
use super::error::{Code, Result};
use super::json::Json;
use super::path::Level;
use super::volumes;
use crate::context::present;
use crate::http::{Reply, push_etag, push_hex};

/// Blocks are much smaller. This is the size of the splits that Hadoop should make.
pub const BLOCK_SIZE: u64 = 128 << 20;
/// A generous guess at one status, to size buffers by.
pub const STATUS_BYTES: usize = 384;
const FILE_MODE: u32 = 0o644;
pub const DIRECTORY_MODE: u32 = 0o755;

pub async fn get(call: &Call<'_>, view: View) -> Result<Reply> {
    let mut json = Json::new();
    json.object("FileStatus");
    if call.path.level() < Level::Bucket {
        json.directory("", &volumes::find(call, view.catalog())?);
    } else {
        let bucket = call.bucket(&view)?;
        match call.look_up(&view, bucket).await? {
            Found::Directory(directory) => json.directory("", &volumes::as_shown(call, view.catalog(), directory)?),
            Found::File(file) => {
                let object = file.object.unwrap_or_default();
                if object.encryption().is_some() {
                    json.boolean("encBit", true);
                }
                json.file("", &object.into(), copies(view.catalog(), bucket.scheme))
            }
        };
    }
    Ok(call.reply(json.end_object()))
}

pub async fn check_access(call: &Call<'_>, view: View) -> Result<Reply> {
    let (reads, writes) = match call.parameters.required("fsaction")?.as_bytes() {
        &[read @ (b'r' | b'-'), write @ (b'w' | b'-'), b'x' | b'-'] => (read == b'r', write == b'w'),
        _ => return Err(Code::Invalid.because("fsaction must be like rwx, with a hyphen for each that is not asked.")),
    };
    if call.path.level() < Level::Bucket {
        volumes::find(call, view.catalog())?;
        return if writes { volumes::check_add(call, view.catalog()).map(|()| done()) } else { Ok(done()) };
    }
    let bucket = call.bucket(&view)?;
    match call.look_up(&view, bucket).await? {
        Found::Directory(_) if writes => call.check_directory(bucket, Action::PutObject)?,
        Found::Directory(_) => {}
        Found::File(file) => {
            if reads {
                call.check_read(bucket, present(&file.object)?)?;
            }
            if writes {
                call.writable_bucket(&view)?;
            }
        }
    }
    Ok(done())
}

/// How many copies the files under this scheme have, or are as safe as.
pub fn copies(catalog: &Catalog, scheme: Option<Scheme>) -> usize {
    let disks = catalog.nodes().filter(|node| node.roles().datanode).flat_map(|node| &node.disks);
    disks.take(Scheme::of(scheme).parity() as usize + 1).count().max(1)
}

pub fn lineage(id: u64, truncations: u32) -> String {
    let mut text = Vec::new();
    push_lineage(&mut text, id, truncations);
    String::from_utf8_lossy(&text).into_owned()
}

fn push_lineage(out: &mut Vec<u8>, id: u64, truncations: u32) {
    out.extend_from_slice(itoa::Buffer::new().format(id).as_bytes());
    out.push(b'.');
    out.extend_from_slice(itoa::Buffer::new().format(truncations).as_bytes());
}

fn push_octal(out: &mut Vec<u8>, number: u32) {
    if number >= 8 {
        push_octal(out, number / 8);
    }
    out.push(b'0' + (number % 8) as u8);
}

impl Json {
    /// A whole `FileStatus` field.
    pub fn status(&mut self, entry: &Entry, copies: usize) -> &mut Self {
        self.object("FileStatus").entry(entry, copies).end_object()
    }

    pub fn entry(&mut self, entry: &Entry, copies: usize) -> &mut Self {
        match (&entry.directory, &entry.file) {
            (Some(directory), _) => self.directory(&entry.name, directory),
            (_, Some(file)) => self.file(&entry.name, file, copies),
            (None, None) => self,
        }
    }

    pub fn directory(&mut self, name: &str, directory: &Directory) -> &mut Self {
        self.text("pathSuffix", name).plain("type", "DIRECTORY").number("length", 0);
        self.attributes(directory.attributes.as_deref(), &directory.owner, DIRECTORY_MODE, directory.modified_ms);
        self.number("blockSize", 0).number("replication", 0).number("fileId", directory.id);
        self.number("childrenNum", directory.children.min(i32::MAX as u64))
    }

    pub fn file(&mut self, name: &str, file: &ListedObject, copies: usize) -> &mut Self {
        self.text("pathSuffix", name).plain("type", "FILE").number("length", file.summary().size);
        self.attributes(file.attributes.as_deref(), &file.owner, FILE_MODE, file.modified_ms);
        self.number("blockSize", BLOCK_SIZE).number("replication", copies).number("fileId", file.id);
        self.number("childrenNum", 0).plain_with("etag", |out| push_etag(out, file.summary()));
        if !file.summary().hides_digests() {
            self.plain_with("crc32c", |out| push_hex(out, &file.summary().crc32c.to_be_bytes()));
        }
        self.plain_with("lineage", |out| push_lineage(out, file.id, file.truncations));
        if file.writer == 0 { self } else { self.boolean("open", true) }
    }

    fn attributes(&mut self, set: Option<&Attributes>, maker: &str, mode: u32, modified_ms: u64) -> &mut Self {
        self.text("owner", set.and_then(|set| set.owner.as_deref()).unwrap_or(maker));
        self.text("group", set.and_then(|set| set.group.as_deref()).unwrap_or(maker));
        self.plain_with("permission", |out| push_octal(out, set.and_then(|set| set.mode).unwrap_or(mode)));
        self.number("modificationTime", set.and_then(|set| set.modified_ms).unwrap_or(modified_ms));
        self.number("accessTime", set.and_then(|set| set.accessed_ms).unwrap_or(modified_ms))
    }
}
