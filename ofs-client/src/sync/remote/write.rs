//! Stores, copies, renames and deletes objects. The server checks each body against a checksum before it keeps it.

use std::collections::VecDeque;
use std::fmt::Write;
use std::ops::Range;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use http::{HeaderMap, Method};
use md5::{Digest, Md5};
use percent_encoding::utf8_percent_encode;
use serde::Deserialize;
use tokio_util::task::AbortOnDropHandle;

use super::read::range_text;
use super::{Remote, if_found, unless_changed, unquoted, with_header};
use crate::client::Message;
use crate::request::COMPONENT;
use crate::sync::checksum::text;
use crate::sync::copy::{CHUNK_BYTES, CHUNKS_AT_ONCE, ranges};
use crate::sync::place::Entry;
use crate::sync::state::State;
use crate::sync::{Result, SyncError};
use crate::{CreateOptions, Error, ErrorKind};

const MAX_PARTS: u64 = 10_000;
/// Ozonide copies any size at once. Other stores take time, so they are asked for this much in a request.
const COPY_BYTES: u64 = 256 << 20;

#[derive(Deserialize)]
struct Stored {
    #[serde(rename = "ETag")]
    etag: String,
}

#[derive(Deserialize)]
struct Begun {
    #[serde(rename = "UploadId")]
    id: String,
}

/// A multipart upload. Unless it is finished, the state has a note of it.
pub struct Parts<'a> {
    remote: Remote,
    state: &'a State,
    key: String,
    id: String,
    part_bytes: u64,
    /// The chunks of the next part.
    pending: Vec<Bytes>,
    sending: VecDeque<AbortOnDropHandle<Result<String>>>,
    etags: Vec<String>,
}

impl Remote {
    /// Returns the ETag.
    pub async fn put(&self, key: &str, headers: HeaderMap, body: Bytes) -> Result<String> {
        self.send_body(Message { headers, ..self.message(Method::PUT, key, "") }, body).await
    }

    async fn send_body(&self, message: Message, body: Bytes) -> Result<String> {
        let message = if self.0.path.is_some() {
            message.carrying(body)
        } else {
            // It is the one checksum that every store knows.
            let md5 = BASE64_STANDARD.encode(Md5::digest(&body));
            with_header(Message { body, ..message }, "content-md5", md5)?
        };
        let reply = self.send(message).await?;
        text(reply.headers(), "etag").map(unquoted).ok_or_else(|| SyncError::bad_reply("it has no ETag"))
    }

    pub async fn begin<'a>(&self, state: &'a State, key: &str, size: u64, headers: HeaderMap) -> Result<Parts<'a>> {
        let mut message = Message { headers, ..self.message(Method::POST, key, "?uploads=") };
        if self.0.path.is_some() {
            message = with_header(message, "x-amz-checksum-algorithm", "CRC32C")?;
            message = with_header(message, "x-amz-checksum-type", "FULL_OBJECT")?;
        }
        state.note_upload(key)?;
        let Begun { id } = self.xml(message).await?;
        let part_bytes = size.div_ceil(MAX_PARTS).next_multiple_of(CHUNK_BYTES);
        let (pending, sending, etags) = Default::default();
        Ok(Parts { remote: self.clone(), state, key: key.into(), id, part_bytes, pending, sending, etags })
    }

    pub(super) fn upload_message(&self, method: Method, key: &str, id: &str) -> Message {
        self.message(method, key, &format!("?uploadId={}", utf8_percent_encode(id, COMPONENT)))
    }

    /// Has the store copy an object, with its metadata, and returns the copy's ETag.
    pub async fn copy(&self, state: &State, source: &Self, entry: &Entry, key: &str) -> Result<String> {
        let copying = |message| {
            let message = with_header(message, "x-amz-copy-source", source.url_path(&entry.key))?;
            with_header(message, "x-amz-copy-source-if-match", format!("\"{}\"", entry.version))
        };
        if entry.size <= COPY_BYTES || self.0.path.is_some() || source.0.path.is_some() {
            return self.clone().send_copy(copying(self.message(Method::PUT, key, ""))?).await;
        }
        let mut parts = self.begin(state, key, entry.size, source.metadata(entry).await?).await?;
        let ranges: Vec<Range<u64>> = ranges(entry.size, parts.part_bytes.max(COPY_BYTES)).collect();
        for range in ranges {
            let message = with_header(copying(parts.next_message())?, "x-amz-copy-source-range", range_text(&range))?;
            parts.launch(self.clone().send_copy(message)).await?;
        }
        parts.finish().await
    }

    async fn send_copy(self, message: Message) -> Result<String> {
        unless_changed(self.xml(message).await).map(|Stored { etag }| unquoted(&etag))
    }

    pub async fn delete(&self, key: &str) -> Result<()> {
        if self.check_fits(key).is_ok() {
            if_found(self.send(self.message(Method::DELETE, key, "")).await)?;
        }
        Ok(())
    }

    /// Plain S3 has no rename. If its two steps are cut apart, doing both again is harmless.
    pub async fn rename(&self, state: &State, entry: &Entry, key: &str) -> Result<()> {
        if self.0.path.is_none() {
            self.copy(state, self, entry, key).await?;
            return self.delete(&entry.key).await;
        }
        let source = utf8_percent_encode(&format!("{}{}", self.0.prefix, entry.key), COMPONENT).to_string();
        let message = with_header(self.message(Method::PUT, key, "?renameObject="), "x-amz-rename-source", source)?;
        // A first attempt whose reply was lost may have done it.
        if_found(self.send(message).await).map(drop)
    }

    /// Renames a directory in one step, and says false if it has to be done key by key.
    /// Either parent may be left with an object that stands for it.
    pub async fn rename_directory(&self, from: &str, to: &str) -> Result<bool> {
        use ErrorKind::*;
        let Some((fs, top)) = self.as_ozonide() else { return Ok(false) };
        let [Ok(from), Ok(to)] = [from, to].map(|path| top.join(path.strip_suffix('/').unwrap_or(path))) else {
            return Ok(false);
        };
        let rename = async {
            // Or a file of that name would be taken for it.
            if !fs.is_directory(&from).await? {
                return Ok(false);
            }
            match fs.rename(&from, &to, false).await {
                Err(error) if error.kind() == NotFound => {
                    fs.create_directory(&to.parent().unwrap_or_default(), &CreateOptions::overwriting()).await?;
                    fs.rename(&from, &to, false).await?;
                }
                renamed => renamed?,
            }
            Ok::<_, Error>(true)
        };
        match rename.await {
            Err(error)
                if matches!(error.kind(), AlreadyExists | NotDirectory | NameTooLong | Invalid | Unsupported) =>
            {
                Ok(false)
            }
            outcome => Ok(outcome?),
        }
    }
}

impl Parts<'_> {
    /// Each chunk but the last must be of the usual size.
    pub async fn write(&mut self, chunk: Bytes) -> Result<()> {
        self.pending.push(chunk);
        if self.pending.len() as u64 * CHUNK_BYTES < self.part_bytes { Ok(()) } else { self.send_pending().await }
    }

    async fn send_pending(&mut self) -> Result<()> {
        let body = match &std::mem::take(&mut self.pending)[..] {
            [] => return Ok(()),
            [only] => only.clone(),
            several => several.concat().into(),
        };
        let (remote, message) = (self.remote.clone(), self.next_message());
        self.launch(async move { remote.send_body(message, body).await }).await
    }

    fn next_message(&self) -> Message {
        let number = self.etags.len() + self.sending.len() + 1;
        self.remote.upload_message(Method::PUT, &self.key, &self.id).with("partNumber", number)
    }

    async fn launch(&mut self, sending: impl Future<Output = Result<String>> + Send + 'static) -> Result<()> {
        self.sending.push_back(AbortOnDropHandle::new(tokio::spawn(sending)));
        self.wait_until_left((CHUNKS_AT_ONCE as u64 * CHUNK_BYTES / self.part_bytes).saturating_sub(1) as usize).await
    }

    async fn wait_until_left(&mut self, count: usize) -> Result<()> {
        while self.sending.len() > count
            && let Some(oldest) = self.sending.pop_front()
        {
            self.etags.push(oldest.await??);
        }
        Ok(())
    }

    /// Returns the ETag.
    pub async fn finish(mut self) -> Result<String> {
        self.send_pending().await?;
        self.wait_until_left(0).await?;
        let mut list = String::from("<CompleteMultipartUpload>");
        for (number, etag) in (1..).zip(&self.etags) {
            let etag = quick_xml::escape::escape(etag);
            write!(list, "<Part><PartNumber>{number}</PartNumber><ETag>\"{etag}\"</ETag></Part>")
                .expect("a String grows");
        }
        let body = (list + "</CompleteMultipartUpload>").into();
        let message = Message { body, ..self.remote.upload_message(Method::POST, &self.key, &self.id) };
        let Stored { etag } = self.remote.xml(message).await?;
        self.state.forget_upload(&self.key)?;
        Ok(unquoted(&etag))
    }
}
