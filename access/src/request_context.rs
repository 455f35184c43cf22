//! The condition keys whose values come from a request's own parameters and headers.

use o3_proto::{DAY_MS, Retention, Tag};

use crate::syntax::{legal_hold_name, lock_mode_name, precise_iso_date};

/// The condition keys that only the API knows, such as `s3:prefix`. Names are in lower case, but for a tag's key.
pub trait RequestContext {
    fn values(&self, _key: &str) -> Vec<String> {
        Vec::new()
    }

    /// If not, the question stands for any value of the key.
    fn knows(&self, _key: &str) -> bool {
        true
    }
}

/// As on AWS, the case of a tag's key does not matter to a policy.
pub fn tag_values<'t>(tags: &'t [Tag], key: &str) -> impl Iterator<Item = &'t str> {
    let wanted = key.to_lowercase();
    tags.iter().filter(move |tag| tag.key.to_lowercase() == wanted).map(|tag| tag.value.as_str())
}

/// A listing as S3 would ask for it.
pub struct Listing<'a> {
    pub prefix: &'a str,
    pub delimiter: Option<&'static str>,
}

impl RequestContext for Listing<'_> {
    fn values(&self, key: &str) -> Vec<String> {
        match key {
            "s3:prefix" => vec![self.prefix.into()],
            "s3:delimiter" => self.delimiter.map(String::from).into_iter().collect(),
            _ => Vec::new(),
        }
    }
}

impl RequestContext for () {}

/// `s3:RequestObjectTagKeys` or `s3:RequestObjectTag/KEY`, by its name after `s3:`.
pub fn request_tag_values(name: &str, tags: &[Tag]) -> Vec<String> {
    match name.strip_prefix("requestobjecttag/") {
        Some(key) => tag_values(tags, key).map(String::from).collect(),
        None => tags.iter().map(|tag| tag.key.clone()).collect(),
    }
}

/// One of the keys on a lock, by its name after `s3:`.
pub fn lock_value(name: &str, retention: Option<Retention>, legal_hold: Option<bool>, now_ms: u64) -> Option<String> {
    let until_ms = retention.map(|retention| retention.until_ms);
    Some(match name {
        "object-lock-mode" => lock_mode_name(retention?.mode()).into(),
        "object-lock-retain-until-date" => precise_iso_date(until_ms?),
        "object-lock-remaining-retention-days" => until_ms?.saturating_sub(now_ms).div_ceil(DAY_MS).to_string(),
        "object-lock-legal-hold" => legal_hold_name(legal_hold?).into(),
        _ => return None,
    })
}
