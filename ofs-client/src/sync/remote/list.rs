//! Lists keys and unfinished uploads.

use http::Method;
use percent_encoding::percent_decode_str;
use serde::Deserialize;

use super::{DETAILS, Remote, if_found, unquoted, with_header};
use crate::sync::details::Details;
use crate::sync::entry::{Entry, Kind, Listing, Pages, listing};
use crate::sync::error::{Result, SyncError};

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Objects {
    is_truncated: bool,
    next_continuation_token: Option<String>,
    encoding_type: Option<String>,
    #[serde(default)]
    contents: Vec<Object>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Object {
    key: String,
    size: u64,
    last_modified: String,
    #[serde(rename = "ETag")]
    etag: String,
    details: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Uploads {
    encoding_type: Option<String>,
    #[serde(default)]
    upload: Vec<Upload>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Upload {
    key: String,
    upload_id: String,
}

impl Remote {
    pub fn list(&self, directory: &str) -> Listing {
        let ((pages, entries), remote, directory) = (listing(), self.clone(), directory.to_owned());
        tokio::spawn(async move {
            let end = remote.send_pages(&directory, &pages).await.map(|()| Vec::new());
            // This fails only if the reader has gone.
            let _ = pages.send(end).await;
        });
        entries
    }

    async fn send_pages(&self, directory: &str, pages: &Pages) -> Result<()> {
        let (mut token, mut last) = (None, String::new());
        loop {
            let message = self.bucket_query("list-type=2", directory).with_some("continuation-token", token.as_ref());
            let page: Objects = self.xml(with_header(message, DETAILS, "objects")?).await?;
            let mut entries = Vec::with_capacity(page.contents.len());
            for object in page.contents {
                let entry = self.entry(object, page.encoding_type.is_some())?;
                let key = &entry.key;
                if key.is_empty() {
                    continue;
                }
                // What is out of order would be taken as missing, and be deleted from the other side.
                if *key <= last || !key.starts_with(directory) {
                    return Err(SyncError::bad_reply(format!("{key:?} is out of order in the listing")));
                }
                last.clone_from(key);
                entries.push(entry);
            }
            if (!entries.is_empty() && pages.send(Ok(entries)).await.is_err()) || !page.is_truncated {
                return Ok(());
            }
            let next = page.next_continuation_token.filter(|next| token.as_ref() != Some(next));
            token = Some(next.ok_or_else(|| SyncError::bad_reply("a page of the listing does not lead to the next"))?);
        }
    }

    /// A key comes before all others that start with it.
    pub(super) async fn find_by_listing(&self, key: &str) -> Result<Option<Entry>> {
        let message = with_header(self.bucket_query("list-type=2&max-keys=1", key), DETAILS, "objects")?;
        let page: Objects = self.xml(message).await?;
        let first = page.contents.into_iter().next().map(|object| self.entry(object, page.encoding_type.is_some()));
        Ok(first.transpose()?.filter(|entry| entry.key == key))
    }

    fn entry(&self, Object { key, size, last_modified, etag, details }: Object, is_encoded: bool) -> Result<Entry> {
        let modified = last_modified.parse::<jiff::Timestamp>().map_err(SyncError::bad_reply)?;
        let modified = modified.try_into().map_err(SyncError::bad_reply)?;
        let details = details.map(|details| Details::from_listing(&details).map(Box::new)).transpose()?;
        let bare = Entry::bare(self.relative(key, is_encoded)?, Kind::File);
        Ok(Entry { size, modified, version: unquoted(&etag), details, ..bare })
    }

    fn relative(&self, mut key: String, is_encoded: bool) -> Result<String> {
        if is_encoded && key.contains(['%', '+']) {
            key = percent_decode_str(&key.replace('+', " ")).decode_utf8().map_err(SyncError::bad_reply)?.into();
        }
        let relative = key.strip_prefix(&self.0.prefix).map(Into::into);
        relative.ok_or_else(|| SyncError::bad_reply(format!("{key:?} lacks the prefix that was asked for")))
    }

    pub async fn exists(&self) -> Result<bool> {
        if let Some((fs, path)) = self.as_ozonide() {
            return Ok(fs.is_directory(path).await?);
        }
        let page: Objects = self.xml(self.bucket_query("list-type=2&max-keys=1", "")).await?;
        Ok(page.is_truncated || !page.contents.is_empty() || self.0.prefix.is_empty())
    }

    pub async fn abort_uploads(&self, key: &str) -> Result<()> {
        let page: Uploads = self.xml(self.bucket_query("uploads=", key)).await?;
        for upload in page.upload {
            if self.relative(upload.key, page.encoding_type.is_some())? == key {
                if_found(self.send(self.upload_message(Method::DELETE, key, &upload.upload_id)).await)?;
            }
        }
        Ok(())
    }
}
