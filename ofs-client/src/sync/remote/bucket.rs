//! What a store says of a bucket as a whole.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use http::{HeaderMap, Method};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::{BucketInfo, DETAILS, Remote, if_found, with_header};
use crate::FsPath;
use crate::client::Message;
use crate::sync::checksum::text;
use crate::sync::details::Encryption;
use crate::sync::entry::Entry;
use crate::sync::error::{Result, SyncError, unless_refused};
use crate::sync::source_id::{BucketId, SourceId};

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct PolicyStatus {
    is_public: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct EncryptionRules {
    rule: EncryptionRule,
}

#[derive(Deserialize)]
struct EncryptionRule {
    #[serde(rename = "ApplyServerSideEncryptionByDefault")]
    default: DefaultEncryption,
}

#[derive(Deserialize)]
struct DefaultEncryption {
    #[serde(rename = "SSEAlgorithm")]
    algorithm: String,
    #[serde(rename = "KMSMasterKeyID", default)]
    key: String,
}

#[derive(Deserialize)]
struct Xattr {
    value: String,
}

impl Remote {
    /// Fails if the bucket is missing, since a mistyped name must not make one.
    pub async fn refresh_info(&self, with_health: bool) -> Result<()> {
        let subject = if with_health { "health" } else { "bucket" };
        let listing = with_header(self.bucket_query("list-type=2&max-keys=1", ""), DETAILS, subject)?;
        let mut headers = self.send(listing).await?.into_parts().0.headers;
        if BucketId::in_reply(&headers).is_none() {
            let reply = unless_refused(self.send(self.bucket_message(Method::HEAD, "")).await)?;
            headers = reply.map(|reply| reply.into_parts().0.headers).unwrap_or_default();
        }
        let word = |name| text(&headers, name);
        *self.0.info.lock() = Arc::new(BucketInfo {
            id: BucketId::in_reply(&headers),
            path: word("x-o3-bucket-path").and_then(|path| path.parse().ok()),
            is_public: word("x-o3-public") == Some("true"),
            unreadable_containers: word("x-o3-unreadable-containers").and_then(|count| count.parse().ok()).unwrap_or(0),
            settings: Default::default(),
        });
        Ok(())
    }

    pub fn source_id(&self) -> SourceId {
        let name = format!("{}/{}", self.bare_bucket(), self.live_prefix());
        SourceId::Bucket { name, id: self.info().id.clone() }
    }

    /// The inner error is the store's refusal.
    async fn ask_once(&self, name: &'static str, message: Message) -> Result<crate::Result<Bytes>> {
        let info = self.info();
        let mut settings = info.settings.lock().await;
        if !settings.contains_key(name) {
            let reply = match self.send(message).await {
                Err(SyncError::Store(refusal)) if !refusal.is_transient() => Err(refusal),
                reply => Ok(reply?.into_body()),
            };
            settings.insert(name, reply);
        }
        Ok(settings[name].clone())
    }

    async fn setting<R: DeserializeOwned>(&self, query: &'static str) -> Result<Option<R>> {
        let reply = self.ask_once(query, self.bucket_message(Method::GET, query)).await?;
        Ok(reply.ok().and_then(|body| quick_xml::de::from_reader(&*body).ok()))
    }

    /// Absent if the caller may not know.
    pub async fn has_object_lock(&self) -> Result<Option<bool>> {
        const QUERY: &str = "?object-lock=";
        Ok(match self.ask_once(QUERY, self.bucket_message(Method::GET, QUERY)).await? {
            Err(refusal) if is_denial(&refusal) => None,
            reply => Some(reply.is_ok_and(|body| String::from_utf8_lossy(&body).contains(">Enabled<"))),
        })
    }

    /// The reply to a HEAD leaves out a lock that the caller may not read. Only a version can have one.
    pub(super) async fn hides_lock(&self, entry: &Entry, reply: &HeaderMap) -> Result<bool> {
        let may_have_one = self.has_object_lock().await?.unwrap_or(reply.contains_key("x-amz-version-id"));
        Ok(may_have_one && (self.denies("?retention=", entry).await? || self.denies("?legal-hold=", entry).await?))
    }

    /// Nor does it then say whether there are any.
    pub async fn may_hide_tags(&self, entry: &Entry) -> Result<bool> {
        Ok(entry.details.is_none() && self.denies("?tagging=", entry).await?)
    }

    /// One object stands for all.
    async fn denies(&self, query: &'static str, entry: &Entry) -> Result<bool> {
        let reply = self.ask_once(query, self.message(Method::GET, &entry.key, query)).await?;
        Ok(reply.is_err_and(|refusal| is_denial(&refusal)))
    }

    pub async fn default_encryption(&self) -> Result<Encryption> {
        let default = self.setting("?encryption=").await?.map(|rules: EncryptionRules| rules.rule.default);
        Ok(default.map_or(Encryption::None, |default| Encryption::new(&default.algorithm, &default.key)))
    }

    /// Whether the bucket's policy opens any of it to everyone.
    pub async fn is_public(&self) -> Result<bool> {
        if self.lists_details() {
            return Ok(self.info().is_public);
        }
        let status: Option<PolicyStatus> = self.setting("?policyStatus=").await?;
        Ok(status.is_some_and(|status| status.is_public.eq_ignore_ascii_case("true")))
    }

    /// Whether anyone could read a new object. Other stores tell it only of the whole bucket.
    pub async fn would_expose(&self, key: &str, tags: &str) -> Result<bool> {
        let is_public = self.is_public().await?;
        if !is_public || !self.lists_details() {
            return Ok(is_public);
        }
        let message = with_header(self.bucket_query("list-type=2&max-keys=0", key), DETAILS, "exposure")?;
        let reply = self.send(with_header(message, "x-o3-tagging", tags)?).await?;
        Ok(text(reply.headers(), "x-o3-public") != Some("false"))
    }

    /// The directory, if the store is Ozonide, however it was named.
    fn directory(&self) -> Option<FsPath> {
        let below =
            |bucket: FsPath| self.0.prefix.split_terminator('/').try_fold(bucket, |path, name| path.join(name)).ok();
        self.0.path.clone().or_else(|| self.info().path.clone().and_then(below))
    }

    pub async fn xattr(&self, name: &str) -> Result<Option<Vec<u8>>> {
        let Some(directory) = self.directory() else { return Ok(None) };
        let message = Message::query("GETXATTRS", &directory).with("xattr.name", name).with("encoding", "BASE64");
        let found: Vec<Xattr> = self.0.fs.field(message, "XAttrs").await?;
        Ok(found.first().and_then(|found| BASE64_STANDARD.decode(found.value.strip_prefix("0s")?).ok()))
    }

    pub async fn set_xattr(&self, name: &str, value: &str) -> Result<()> {
        let Some(directory) = self.directory() else { return Ok(()) };
        let message = Message::change(Method::PUT, "SETXATTR", &directory).with("xattr.name", name);
        let message = message.with("xattr.value", format_args!("0s{}", BASE64_STANDARD.encode(value)));
        if_found(self.0.fs.perform(message).await.map_err(Into::into)).map(drop)
    }
}

fn is_denial(error: &crate::Error) -> bool {
    error.kind() == crate::ErrorKind::AccessDenied
}
