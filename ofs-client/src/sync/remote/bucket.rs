//! What a store says of a bucket as a whole.

use std::collections::HashMap;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use http::{HeaderMap, Method};
use percent_encoding::utf8_percent_encode;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{DETAILS, Remote, if_found, with_header};
use crate::FsPath;
use crate::client::Message;
use crate::request::PATH;
use crate::sync::binding::Origin;
use crate::sync::checksum::text;
use crate::sync::details::Encryption;
use crate::sync::place::Entry;
use crate::sync::{Result, SyncError};

/// Only Ozonide gives one. It is the same through any link and any node.
#[derive(Clone, Deserialize, PartialEq, Serialize)]
pub struct BucketId {
    bucket: String,
    /// A node of 0.4 does not tell it.
    pub lineage: Option<Lineage>,
}

#[derive(Clone, Deserialize, PartialEq, Serialize)]
pub struct Lineage {
    pub cluster: String,
    /// When the namespace was last restored, in milliseconds since 1970, or zero.
    pub generation: u64,
}

/// It is taken afresh for each round of a follower.
#[derive(Default)]
pub struct Survey {
    pub id: Option<BucketId>,
    /// Absent unless the store's listings have details.
    path: Option<FsPath>,
    is_public: bool,
    /// In the whole store, if its health was asked for.
    pub unreadable_containers: u64,
    /// The replies about settings, each asked for once.
    settings: tokio::sync::Mutex<HashMap<&'static str, crate::Result<Bytes>>>,
}

impl BucketId {
    fn in_reply(headers: &HeaderMap) -> Option<Self> {
        let generation = text(headers, "x-o3-generation").and_then(|number| number.parse().ok());
        let lineage = text(headers, "x-o3-cluster-id").zip(generation);
        let lineage = lineage.map(|(cluster, generation)| Lineage { cluster: cluster.into(), generation });
        Some(Self { bucket: text(headers, "x-o3-bucket-id")?.into(), lineage })
    }

    fn lineages<'a>(&'a self, other: &'a Self) -> Option<(&'a Lineage, &'a Lineage)> {
        self.lineage.as_ref().zip(other.lineage.as_ref())
    }

    pub fn is_same_bucket(&self, other: &Self) -> bool {
        self.bucket == other.bucket && self.lineages(other).is_none_or(|(one, two)| one.cluster == two.cluster)
    }

    pub fn is_restored_since(&self, earlier: &Self) -> bool {
        self.lineages(earlier).is_some_and(|(now, then)| now.generation != then.generation)
    }
}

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
struct Attribute {
    value: String,
}

impl Remote {
    /// Fails if the bucket is missing, since a mistyped name must not make one.
    pub async fn survey(&self, with_health: bool) -> Result<()> {
        let subject = if with_health { "health" } else { "bucket" };
        let listing = with_header(self.bucket_query("list-type=2&max-keys=1", ""), DETAILS, subject)?;
        let mut headers = self.send(listing).await?.into_parts().0.headers;
        if BucketId::in_reply(&headers).is_none() {
            match self.send(self.bucket_message(Method::HEAD, "")).await {
                Err(error) if error.is_transient() => return Err(error),
                reply => headers = reply.map(|reply| reply.into_parts().0.headers).unwrap_or_default(),
            }
        }
        let word = |name| text(&headers, name);
        *self.0.survey.lock() = Arc::new(Survey {
            id: BucketId::in_reply(&headers),
            path: word("x-o3-bucket-path").and_then(|path| path.parse().ok()),
            is_public: word("x-o3-public") == Some("true"),
            unreadable_containers: word("x-o3-unreadable-containers").and_then(|count| count.parse().ok()).unwrap_or(0),
            settings: Default::default(),
        });
        Ok(())
    }

    pub fn surveyed(&self) -> Arc<Survey> {
        self.0.survey.lock().clone()
    }

    pub fn lists_details(&self) -> bool {
        self.surveyed().path.is_some()
    }

    pub fn origin(&self) -> Origin {
        let name = format!("{}/{}", self.bare_bucket(), self.live_prefix());
        Origin::Bucket { name, id: self.surveyed().id.clone() }
    }

    /// `query` is empty, or starts with `?`.
    pub(super) fn bucket_message(&self, method: Method, query: &str) -> Message {
        Message::new(method, format!("/{}{query}", utf8_percent_encode(&self.0.bucket, PATH)))
    }

    /// The inner error is the store's refusal.
    async fn ask_once(&self, name: &'static str, message: Message) -> Result<crate::Result<Bytes>> {
        let survey = self.surveyed();
        let mut settings = survey.settings.lock().await;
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
            return Ok(self.surveyed().is_public);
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
        self.0.path.clone().or_else(|| self.surveyed().path.clone().and_then(below))
    }

    pub async fn attribute(&self, name: &str) -> Result<Option<Vec<u8>>> {
        let Some(directory) = self.directory() else { return Ok(None) };
        let message = Message::query("GETXATTRS", &directory).with("xattr.name", name).with("encoding", "BASE64");
        let found: Vec<Attribute> = self.0.fs.field(message, "XAttrs").await?;
        Ok(found.first().and_then(|found| BASE64_STANDARD.decode(found.value.strip_prefix("0s")?).ok()))
    }

    pub async fn set_attribute(&self, name: &str, value: &str) -> Result<()> {
        let Some(directory) = self.directory() else { return Ok(()) };
        let message = Message::change(Method::PUT, "SETXATTR", &directory).with("xattr.name", name);
        let message = message.with("xattr.value", format_args!("0s{}", BASE64_STANDARD.encode(value)));
        if_found(self.0.fs.perform(message).await.map_err(Into::into)).map(drop)
    }
}

fn is_denial(error: &crate::Error) -> bool {
    error.kind() == crate::ErrorKind::AccessDenied
}
