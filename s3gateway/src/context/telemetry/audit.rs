//! A line of the audit log. Only named parts of a request go in: never its query, its headers or its body as a whole.

use std::io::{self, Write};
use std::net::IpAddr;

use http::request::Parts;
use o3_admin_api::Unreadable;
use serde::Serialize;
use serde_json::Value;
use serde_json::ser::{Formatter, Serializer};

use crate::http::{S3Error, precise_iso_date};

/// The fields of admin calls that say what they act on. Others may hold secrets.
const ADMIN_TARGETS: [&str; 8] = ["name", "user", "volume", "path", "link", "target", "node", "disk"];
const MAX_TARGET_BYTES: usize = 1024;
/// Any valid name fits. Anyone can send a longer one, and must not fill the log with it.
const MAX_NAME_BYTES: usize = 2048;

/// What the APIs know of a request.
#[derive(Default, Serialize)]
pub struct AuditFields {
    /// Once the caller has proved to be that user.
    pub user: Option<String>,
    /// Only of a key that exists, for a client that has its two keys the wrong way round sends its secret here.
    pub access_key: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub temporary_key: Option<String>,
    volume: Option<String>,
    bucket: Option<String>,
    key: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub destination: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    deleted: Vec<Deletion>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    refused: Vec<Deletion>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub cleared: Vec<Unreadable>,
    #[serde(skip_serializing_if = "Option::is_none")]
    target: Option<Value>,
    pub(super) error: Option<&'static str>,
}

#[derive(Serialize)]
struct Deletion {
    key: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    version: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<&'static str>,
}

impl AuditFields {
    /// One entry of a DeleteObjects, and what became of it.
    pub fn add_deletion(&mut self, key: &str, version: Option<&str>, error: Option<&S3Error>) {
        let list = if error.is_some() { &mut self.refused } else { &mut self.deleted };
        list.push(Deletion { key: clip(key), version: version.map(clip), error: error.map(|it| it.code.name()) });
    }

    /// The empty name is none.
    pub fn set_resource(&mut self, volume: &str, bucket: &str, key: &str) {
        let named = |name: &str| (!name.is_empty()).then(|| name.to_owned());
        (self.volume, self.bucket, self.key) = (named(volume), named(bucket), named(key));
    }

    pub fn set_admin_target(&mut self, body: &[u8]) {
        let Ok(Value::Object(mut fields)) = serde_json::from_slice(body) else { return };
        fields.retain(|name, value| ADMIN_TARGETS.contains(&&**name) && value.to_string().len() <= MAX_TARGET_BYTES);
        self.target = (!fields.is_empty()).then_some(Value::Object(fields));
    }
}

fn clip(text: &str) -> String {
    match text.len() {
        ..=MAX_NAME_BYTES => text.into(),
        _ => format!("{}…", &text[..text.floor_char_boundary(MAX_NAME_BYTES)]),
    }
}

/// What is not known at the start of its request is filled in at the end.
#[derive(Default, Serialize)]
pub struct Line {
    time: String,
    request: String,
    address: Option<IpAddr>,
    #[serde(rename = "face")]
    pub api: &'static str,
    method: String,
    pub operation: &'static str,
    #[serde(flatten)]
    pub fields: AuditFields,
    pub status: u16,
    pub received_bytes: u64,
    pub sent_bytes: u64,
    pub duration_ms: f64,
}

impl Line {
    pub fn new(request: &str, head: &Parts, address: Option<IpAddr>, time_ms: u64) -> Self {
        let (time, method) = (precise_iso_date(time_ms), clip(head.method.as_str()));
        Self { time, request: request.into(), address, method, ..Self::default() }
    }

    pub fn finish(mut self) -> Vec<u8> {
        let AuditFields { volume, bucket, key, version, source, destination, .. } = &mut self.fields;
        [volume, bucket, key, version, source, destination].into_iter().flatten().for_each(|name| *name = clip(name));
        to_line(&self)
    }
}

/// Stands where lines are missing.
pub fn gap(lost_lines: u64) -> Vec<u8> {
    to_line(&serde_json::json!({ "time": precise_iso_date(o3_proto::now_ms()), "lost_lines": lost_lines }))
}

fn to_line(fields: &impl Serialize) -> Vec<u8> {
    let mut line = Vec::with_capacity(512);
    fields.serialize(&mut Serializer::with_formatter(&mut line, OneLine)).expect("a line has only text and numbers");
    line.push(b'\n');
    line
}

/// Also escapes what JSON lets stand, but a terminal would obey or a reader take for the end of a line.
struct OneLine;

impl Formatter for OneLine {
    fn write_string_fragment<W: Write + ?Sized>(&mut self, writer: &mut W, mut text: &str) -> io::Result<()> {
        let is_unsafe = |&(_, it): &(usize, char)| it.is_control() || matches!(it, '\u{2028}'..='\u{202e}');
        while let Some((at, character)) = text.char_indices().find(is_unsafe) {
            write!(writer, "{}\\u{:04x}", &text[..at], u32::from(character))?;
            text = &text[at + character.len_utf8()..];
        }
        writer.write_all(text.as_bytes())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_text_stays_on_one_line_and_reads_back(text in "[\\x00-\\xff\u{2028}\u{2029}😀]*") {
            let line = String::from_utf8(to_line(&text)).unwrap();
            prop_assert!(!line.trim_end_matches('\n').contains(|it: char| it.is_control() || it == '\u{2028}'), "{line:?}");
            prop_assert_eq!(serde_json::from_str::<String>(&line).unwrap(), text);
        }
    }
}
