//! Stores, copies, renames and deletes objects. The server checks each body against a checksum before it keeps it.

use std::collections::VecDeque;
use std::fmt::Write;
use std::sync::Arc;

use bytes::Bytes;
use http::{Method, Response};
use percent_encoding::utf8_percent_encode;
use serde::Deserialize;
use tokio_util::task::AbortOnDropHandle;

use super::read::range_text;
use super::{Remote, if_found, parse_xml, unless_changed, unquoted, with_header, with_md5};
use crate::client::Message;
use crate::request::COMPONENT;
use crate::sync::checksum::text;
use crate::sync::details::{Details, ENCRYPTION, Encryption};
use crate::sync::entry::{CHUNK_BYTES, CHUNKS_AT_ONCE, Entry, ranges};
use crate::sync::error::{DROP_ENCRYPTION, Result, SyncError};
use crate::sync::state::State;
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

/// A multipart upload. Unless it is finished, the state folder has a record of it.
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
    pub async fn put(&self, key: &str, details: &Details, body: Bytes) -> Result<String> {
        let message = Message { headers: details.to_headers()?, ..self.message(Method::PUT, key, "") };
        etag_in(&self.create(key, self.with_body(message, body)?, details).await?)
    }

    fn with_body(&self, message: Message, body: Bytes) -> Result<Message> {
        if self.0.path.is_some() { Ok(message.carrying(body)) } else { with_md5(message, body) }
    }

    /// Sends a request that makes an object, and takes that back if it lacks its encryption.
    async fn create(&self, key: &str, message: Message, details: &Details) -> Result<Response<Bytes>> {
        let reply = self.send(message).await.map_err(|error| details.explain_refusal(error))?;
        let has_failed = String::from_utf8_lossy(reply.body()).contains("<Error>");
        if !has_failed && let Err(error) = check_encrypted(&reply, details) {
            let version = text(reply.headers(), "x-amz-version-id");
            let query = version.map(|id| format!("?versionId={}", utf8_percent_encode(id, COMPONENT)));
            self.send(self.message(Method::DELETE, key, &query.unwrap_or_default())).await?;
            return Err(error);
        }
        Ok(reply)
    }

    pub async fn begin<'a>(&self, state: &'a State, key: &str, size: u64, details: &Details) -> Result<Parts<'a>> {
        let mut message = Message { headers: details.to_headers()?, ..self.message(Method::POST, key, "?uploads=") };
        if self.0.path.is_some() {
            message = with_header(message, "x-amz-checksum-algorithm", "CRC32C")?;
            message = with_header(message, "x-amz-checksum-type", "FULL_OBJECT")?;
        }
        state.record_upload(key)?;
        let reply = self.send(message).await.map_err(|error| details.explain_refusal(error))?;
        let Begun { id } = parse_xml(reply.body())?;
        check_encrypted(&reply, details)?;
        let part_bytes = size.div_ceil(MAX_PARTS).next_multiple_of(CHUNK_BYTES);
        let (pending, sending, etags) = Default::default();
        Ok(Parts { remote: self.clone(), state, key: key.into(), id, part_bytes, pending, sending, etags })
    }

    /// Has the store copy an object's bytes, and returns the copy's ETag.
    pub async fn copy(
        &self,
        state: &State,
        source: &Self,
        entry: &Entry,
        key: &str,
        details: &Details,
    ) -> Result<String> {
        let copying = |message| {
            let message = with_header(message, "x-amz-copy-source", source.url_path(&entry.key))?;
            with_header(message, "x-amz-copy-source-if-match", format!("\"{}\"", entry.version))
        };
        if entry.size <= COPY_BYTES || self.0.path.is_some() || source.0.path.is_some() {
            let mut message =
                copying(Message { headers: details.to_headers()?, ..self.message(Method::PUT, key, "") })?;
            message = with_header(message, "x-amz-metadata-directive", "REPLACE")?;
            // Tags that were not read are the store's to copy, unless they are to be left behind.
            let is_within = Arc::ptr_eq(&self.0, &source.0);
            if !is_within || !details.tags.is_empty() {
                message = with_header(message, "x-amz-tagging-directive", "REPLACE")?;
            }
            let reply = unless_changed(self.create(key, message, details).await)?;
            return parse_xml(reply.body()).map(|Stored { etag }| unquoted(&etag));
        }
        let mut parts = self.begin(state, key, entry.size, details).await?;
        for range in ranges(entry.size, parts.part_bytes.max(COPY_BYTES)) {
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
        // A lock belongs to a version, so a rename leaves it behind.
        if self.0.path.is_none() || entry.details.as_ref().is_some_and(|details| details.is_locked()) {
            let details = match &entry.details {
                Some(listed) => Details::clone(listed),
                None => self.details(entry).await?,
            };
            self.copy(state, self, entry, key, &details).await?;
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
        let needs_key_by_key = [AlreadyExists, NotDirectory, NameTooLong, Invalid, Unsupported];
        match rename.await {
            Err(error) if needs_key_by_key.contains(&error.kind()) => Ok(false),
            outcome => Ok(outcome?),
        }
    }
}

fn etag_in(reply: &Response<Bytes>) -> Result<String> {
    text(reply.headers(), "etag").map(unquoted).ok_or_else(|| SyncError::bad_reply("it has no ETag"))
}

/// Some stores ignore the headers that they do not know.
fn check_encrypted(reply: &Response<Bytes>, details: &Details) -> Result<()> {
    if details.encryption == Encryption::None || reply.headers().contains_key(ENCRYPTION) {
        return Ok(());
    }
    Err(SyncError::LeftOut(format!("the target does not encrypt: sync to a store that does, or {DROP_ENCRYPTION}")))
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
        self.launch(async move { etag_in(&remote.send(remote.with_body(message, body)?).await?) }).await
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
