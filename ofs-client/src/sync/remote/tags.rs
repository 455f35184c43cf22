//! An object's tags, which no reply to a GET has.

use http::{HeaderValue, Method};
use percent_encoding::utf8_percent_encode;
use serde::Deserialize;

use super::{Remote, unless_changed};
use crate::request::COMPONENT;
use crate::sync::place::Entry;
use crate::sync::{Result, SyncError};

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

#[derive(Deserialize, PartialEq, Eq, PartialOrd, Ord)]
#[serde(rename_all = "PascalCase")]
struct Tag {
    key: String,
    #[serde(default)]
    value: String,
}

impl Remote {
    /// As a value of `x-amz-tagging`, in order, so that two can be compared.
    pub(super) async fn tags(&self, entry: &Entry) -> Result<HeaderValue> {
        let Tagging { tag_set: TagSet { mut tags } } =
            unless_changed(self.xml(self.message(Method::GET, &entry.key, "?tagging=")).await)?;
        tags.sort();
        let encoded = |text| utf8_percent_encode(text, COMPONENT);
        let pairs: Vec<_> = tags.iter().map(|tag| format!("{}={}", encoded(&tag.key), encoded(&tag.value))).collect();
        HeaderValue::try_from(pairs.join("&")).map_err(SyncError::bad_reply)
    }
}
