//! What goes with a key's bytes, and how it is written in headers.

use std::mem::discriminant;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderName, HeaderValue};
use jiff::Timestamp;
use percent_encoding::percent_decode_str;

use super::checksum::text;
use super::error::{DROP_ENCRYPTION, DROP_LOCKS, Result, SyncError};
use crate::{Error, ErrorKind};

pub const ENCRYPTION: &str = "x-amz-server-side-encryption";
const KEY_ID: &str = "x-amz-server-side-encryption-aws-kms-key-id";
const CUSTOMER_ALGORITHM: &str = "x-amz-server-side-encryption-customer-algorithm";
const LOCK_MODE: &str = "x-amz-object-lock-mode";
const LOCK_UNTIL: &str = "x-amz-object-lock-retain-until-date";
const HOLD: &str = "x-amz-object-lock-legal-hold";
const TAGS: &str = "x-amz-tagging";
const CONTENT_HEADERS: [&str; 6] =
    ["cache-control", "content-disposition", "content-encoding", "content-language", "content-type", "expires"];
/// As rclone has them: seconds since 1970 with a fraction, and all of `st_mode` in octal.
const MTIME: &str = "x-amz-meta-mtime";
const MODE: &str = "x-amz-meta-mode";
const FILE_TYPE: u32 = 0o100_000;
const FOLDER_TYPE: u32 = 0o040_000;

#[derive(Clone, Debug, Default)]
pub struct Details {
    /// An object's content headers and user metadata.
    pub headers: HeaderMap,
    /// A file's, or what an object's metadata says of them.
    pub attributes: Attributes,
    /// As a value of `x-amz-tagging`, in order, so that two can be compared.
    pub tags: String,
    /// Only while it is in force.
    pub retention: Option<Retention>,
    pub hold: Option<bool>,
    pub encryption: Encryption,
    /// Anyone may read it.
    pub is_public: bool,
    /// It has tags that the caller may not read.
    pub hides_tags: bool,
    /// It may have a lock that the caller may not read.
    pub hides_lock: bool,
    /// Its storage class is not the standard one.
    pub is_tiered: bool,
    /// Changes when any of the others does. Only Ozonide tells it.
    pub revision: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Attributes {
    pub modified: Option<SystemTime>,
    /// The permission bits.
    pub mode: Option<u32>,
}

#[derive(Clone, Copy, Debug)]
pub struct Retention {
    pub is_compliance: bool,
    pub until: Timestamp,
}

/// Each kind has its key held more closely than the one before.
#[derive(Clone, Debug, Default, PartialEq, PartialOrd)]
pub enum Encryption {
    #[default]
    None,
    /// By the store's own key.
    Server,
    /// By a key of the store's with an id, which is empty for the default one.
    Named {
        algorithm: String,
        key: String,
    },
    Customer,
}

impl Details {
    /// From the reply to a GET or a HEAD, which lacks the tags.
    pub fn from_headers(all: &HeaderMap) -> Result<Self> {
        let is_kept = |name: &str| name.starts_with("x-amz-meta-") || CONTENT_HEADERS.contains(&name);
        let kept = all.iter().filter(|(name, _)| is_kept(name.as_str()));
        let mut headers: HeaderMap = kept.map(|(name, value)| (name.clone(), value.clone())).collect();
        headers.entry(CONTENT_TYPE).or_insert(HeaderValue::from_static("binary/octet-stream"));
        let word = |name| text(all, name).unwrap_or_default();
        let mut tags: Vec<_> = word(TAGS).split('&').collect();
        tags.sort_unstable();
        Ok(Self {
            headers,
            attributes: Attributes { modified: parse_time(word(MTIME)), mode: parse_mode(word(MODE)) },
            tags: tags.join("&"),
            retention: Retention::in_force(all)?,
            hold: text(all, HOLD).map(|status| status == "ON"),
            encryption: match all.contains_key(CUSTOMER_ALGORITHM) {
                true => Encryption::Customer,
                false => Encryption::new(word(ENCRYPTION), word(KEY_ID)),
            },
            is_public: all.contains_key("x-o3-public"),
            hides_tags: all.contains_key("x-o3-hides-tags"),
            hides_lock: all.contains_key("x-o3-hides-lock"),
            is_tiered: !matches!(word("x-amz-storage-class"), "" | "STANDARD"),
            revision: word("x-o3-revision").into(),
        })
    }

    /// From Ozonide's listing, which has headers as `NAME=VALUE`, percent-encoded, with spaces between them.
    pub fn from_listing(listed: &str) -> Result<Self> {
        let header = |pair: &str| {
            let (name, value) = pair.split_once('=')?;
            let [name, value] = [name, value].map(|part| percent_decode_str(part).collect::<Vec<_>>());
            HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok())
        };
        Self::from_headers(&listed.split(' ').filter_map(header).collect())
    }

    pub fn is_locked(&self) -> bool {
        self.retention.is_some() || self.hold == Some(true)
    }

    /// Records a file's time and mode in the metadata.
    pub fn set_attributes(&mut self, attributes: Attributes, is_folder: bool) {
        let since = attributes.modified.and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        let time = since.map(|since| format!("{}.{:09}", since.as_secs(), since.subsec_nanos()));
        let mode = attributes.mode.map(|mode| format!("{:o}", mode | if is_folder { FOLDER_TYPE } else { FILE_TYPE }));
        for (name, value) in [(MTIME, time), (MODE, mode)] {
            if let Some(value) = value {
                self.headers.insert(name, HeaderValue::try_from(value).expect("digits are printable"));
            }
        }
        self.attributes = attributes;
    }

    /// The headers with which a new object gets all this.
    pub fn to_headers(&self) -> Result<HeaderMap> {
        let (algorithm, key) = match &self.encryption {
            Encryption::None | Encryption::Customer => ("", ""),
            Encryption::Server => ("AES256", ""),
            Encryption::Named { algorithm, key } => (&**algorithm, &**key),
        };
        let until = self.retention.map(|retention| retention.until.to_string()).unwrap_or_default();
        let mode = self.retention.map_or("", Retention::mode);
        let hold = if self.hold == Some(true) { "ON" } else { "" };
        let mut headers = self.headers.clone();
        let others = [
            (TAGS, &*self.tags),
            (ENCRYPTION, algorithm),
            (KEY_ID, key),
            (LOCK_MODE, mode),
            (LOCK_UNTIL, &until),
            (HOLD, hold),
        ];
        for (name, value) in others.into_iter().filter(|(_, value)| !value.is_empty()) {
            headers.insert(name, HeaderValue::from_str(value).map_err(SyncError::bad_reply)?);
        }
        Ok(headers)
    }

    /// Says what to do about the target's refusal of a write that asked for this protection.
    pub fn explain_refusal(&self, error: SyncError) -> SyncError {
        let SyncError::Store(refusal @ Error::Refused { code, .. }) = &error else { return error };
        let lock = format!("let the target's key set retentions and legal holds there, or {DROP_LOCKS}");
        let encryption = match &self.encryption {
            Encryption::None => None,
            Encryption::Named { key, .. } => Some(format!(
                "give the target the key {key:?}, or its bucket a default aws:kms key, or {DROP_ENCRYPTION}"
            )),
            _ => Some(format!("let the target encrypt it, or {DROP_ENCRYPTION}")),
        };
        let advice = Vec::from_iter(self.is_locked().then_some(lock).into_iter().chain(encryption)).join("; ");
        let is_lasting =
            ["InvalidRequest", "InvalidArgument", "NotImplemented"].contains(&&**code) || code.starts_with("KMS.");
        if !advice.is_empty() && is_lasting {
            SyncError::LeftOut(format!("the target cannot protect it as the source does: {refusal}: {advice}"))
        } else if !advice.is_empty() && refusal.kind() == ErrorKind::AccessDenied {
            error.at(format!("its protection may be what is refused ({advice})"))
        } else {
            error
        }
    }
}

impl Attributes {
    /// Whether it is a mode that a new folder commonly has, which is not worth recording.
    pub fn has_default_folder_mode(self) -> bool {
        matches!(self.mode, None | Some(0o755 | 0o775))
    }
}

impl Retention {
    /// By the store's clock, so that a wrong one here drops no lock.
    fn in_force(headers: &HeaderMap) -> Result<Option<Self>> {
        let Some((mode, until)) = text(headers, LOCK_MODE).zip(text(headers, LOCK_UNTIL)) else { return Ok(None) };
        let until: Timestamp = until.parse().map_err(SyncError::bad_reply)?;
        let now = text(headers, "date").and_then(|date| httpdate::parse_http_date(date).ok());
        let is_over = now.and_then(|now| Timestamp::try_from(now).ok()).is_some_and(|now| until <= now);
        Ok((!is_over).then_some(Self { is_compliance: mode != "GOVERNANCE", until }))
    }

    pub fn mode(self) -> &'static str {
        if self.is_compliance { "COMPLIANCE" } else { "GOVERNANCE" }
    }

    /// Some stores keep only whole seconds.
    pub fn covers(self, other: Self) -> bool {
        self.is_compliance >= other.is_compliance && self.until.as_second() >= other.until.as_second()
    }
}

impl Encryption {
    pub fn new(algorithm: &str, key: &str) -> Self {
        match algorithm {
            "" => Self::None,
            "AES256" => Self::Server,
            _ => Self::Named { algorithm: algorithm.into(), key: key.into() },
        }
    }

    /// Whether it is of the other's kind, or of one whose key is held more closely.
    pub fn covers(&self, other: &Self) -> bool {
        discriminant(self) == discriminant(other) || self > other
    }
}

fn parse_time(text: &str) -> Option<SystemTime> {
    let (seconds, fraction) = text.split_once('.').unwrap_or((text, ""));
    let (seconds, nanos) = (seconds.parse::<u64>().ok()?, format!("{fraction:0<9.9}").parse().ok()?);
    (seconds < 1 << 40).then(|| UNIX_EPOCH + Duration::new(seconds, nanos))
}

/// Other tools write this header in decimal. The file's type tells the two apart.
fn parse_mode(text: &str) -> Option<u32> {
    let mode = u32::from_str_radix(text, 8).ok()?;
    matches!(mode & !0o7777, FILE_TYPE | FOLDER_TYPE).then_some(mode & 0o777)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn attributes_that_are_not_rclones_are_ignored() {
        assert_eq!(parse_time("12.5"), Some(UNIX_EPOCH + Duration::from_millis(12_500)));
        assert_eq!(parse_time("12.0000000019"), Some(UNIX_EPOCH + Duration::new(12, 1)));
        assert_eq!(["", "-1", "1e9", "1.x", "1700000000000000000"].map(parse_time), [None; 5]);
        assert_eq!(["104755", "0100600", "40700"].map(parse_mode), [Some(0o755), Some(0o600), Some(0o700)]);
        assert_eq!(["", "33261", "33188", "420", "120777"].map(parse_mode), [None; 5]);
    }
}
