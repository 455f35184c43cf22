//! What can change in an object while its bytes stay: its tags, its lock and its ACL.

use std::fmt::Write;

use bytes::Bytes;
use http::{Method, Response};
use percent_encoding::{percent_decode_str, utf8_percent_encode};
use quick_xml::escape::escape;
use serde::Deserialize;

use super::{Remote, unless_changed, with_md5};
use crate::request::COMPONENT;
use crate::sync::details::Retention;
use crate::sync::entry::Entry;
use crate::sync::error::{Result, unless_refused};

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Tagging {
    tag_set: TagSet,
}

#[derive(Deserialize)]
struct TagSet {
    #[serde(rename = "Tag", default)]
    tags: Vec<Tag>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Tag {
    key: String,
    #[serde(default)]
    value: String,
}

impl Remote {
    /// As `Details` has them. No reply to a GET does.
    pub(super) async fn tags(&self, entry: &Entry) -> Result<String> {
        let Tagging { tag_set: TagSet { tags } } =
            unless_changed(self.xml(self.message(Method::GET, &entry.key, "?tagging=")).await)?;
        let encoded = |text| utf8_percent_encode(text, COMPONENT);
        let mut pairs: Vec<_> =
            tags.iter().map(|tag| format!("{}={}", encoded(&tag.key), encoded(&tag.value))).collect();
        pairs.sort_unstable();
        Ok(pairs.join("&"))
    }

    pub async fn set_tags(&self, key: &str, tags: &str) -> Result<()> {
        let mut set = String::new();
        for (name, value) in tags.split('&').filter_map(|pair| pair.split_once('=')) {
            let [name, value] = [name, value].map(|text| escape(percent_decode_str(text).decode_utf8_lossy()));
            write!(set, "<Tag><Key>{name}</Key><Value>{value}</Value></Tag>").expect("a String grows");
        }
        self.set(key, "?tagging=", format!("<Tagging><TagSet>{set}</TagSet></Tagging>")).await
    }

    pub async fn set_retention(&self, key: &str, retention: Retention) -> Result<()> {
        let fields = format!("<Mode>{}</Mode><RetainUntilDate>{}</RetainUntilDate>", retention.mode(), retention.until);
        self.set(key, "?retention=", format!("<Retention>{fields}</Retention>")).await
    }

    pub async fn set_hold(&self, key: &str, is_on: bool) -> Result<()> {
        let status = if is_on { "ON" } else { "OFF" };
        self.set(key, "?legal-hold=", format!("<LegalHold><Status>{status}</Status></LegalHold>")).await
    }

    /// The document, if it has a grant beside the owner's and the caller may read it.
    pub async fn grants(&self, key: &str) -> Result<Option<Bytes>> {
        let acl = unless_refused(self.send(self.message(Method::GET, key, "?acl=")).await)?.map(Response::into_body);
        Ok(acl.filter(|acl| String::from_utf8_lossy(acl).matches("<Grant>").count() > 1))
    }

    pub async fn set_grants(&self, key: &str, document: Bytes) -> Result<()> {
        self.set(key, "?acl=", document).await
    }

    async fn set(&self, key: &str, query: &str, document: impl Into<Bytes>) -> Result<()> {
        self.send(with_md5(self.message(Method::PUT, key, query), document.into())?).await.map(drop)
    }
}
