//! What the paged listings share.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use o3_proto::Summary;
use o3_proto::limits::MAX_PAGE_KEYS;

use crate::http::{Code, Query, Result, Xml, url};

/// Room for the XML of a usual entry, beside its key.
const ENTRY_BYTES: usize = 360;

pub struct Page<'a> {
    pub prefix: &'a str,
    pub delimiter: &'a str,
    pub limit: u32,
    url_encoded: bool,
}

impl<'a> Page<'a> {
    pub fn parse(query: &'a Query, limit_parameter: &str) -> Result<Self> {
        let url_encoded = match query.text("encoding-type") {
            "" => false,
            "url" => true,
            _ => return Err(Code::InvalidArgument.because("The only encoding-type is url.")),
        };
        let limit = page_limit(query.number(limit_parameter)?);
        Ok(Self { prefix: query.text("prefix"), delimiter: query.text("delimiter"), limit, url_encoded })
    }

    /// Begins the reply that will list these keys.
    pub fn start<'k>(&self, root: &'static str, bucket: &str, keys: impl Iterator<Item = &'k String>) -> Xml {
        let mut xml = Xml::new(root);
        xml.reserve(keys.map(|key| key.len() + ENTRY_BYTES).sum());
        self.key(xml.text("Name", bucket), "Prefix", self.prefix);
        xml
    }

    /// Writes an element that holds a key, or part of one.
    #[inline]
    pub fn key(&self, xml: &mut Xml, name: &str, key: &str) {
        if self.url_encoded {
            xml.open(name);
            for run in percent_encoding::utf8_percent_encode(key, url::PATH) {
                xml.markup(run);
            }
            xml.close(name);
        } else {
            xml.text(name, key);
        }
    }

    /// Says how keys are grouped and encoded, if they are.
    pub fn describe(&self, xml: &mut Xml) {
        if !self.delimiter.is_empty() {
            self.key(xml, "Delimiter", self.delimiter);
        }
        if self.url_encoded {
            xml.plain("EncodingType", "url");
        }
    }

    pub fn common_prefixes<'p>(&self, xml: &mut Xml, prefixes: impl Iterator<Item = &'p String>) {
        for prefix in prefixes {
            self.key(xml.open("CommonPrefixes"), "Prefix", prefix);
            xml.close("CommonPrefixes");
        }
    }
}

impl Xml {
    /// What a listing says of an object, after its key and its time.
    #[inline]
    pub fn listed(&mut self, summary: &Summary, owner: Option<&str>) -> &mut Self {
        self.etag(summary).checksum_algorithm_and_type(summary.checksum.as_ref()).number("Size", summary.size);
        if let Some(owner) = owner {
            self.user("Owner", owner);
        }
        self.plain("StorageClass", "STANDARD")
    }
}

pub fn page_limit(asked: Option<u64>) -> u32 {
    asked.unwrap_or(u64::MAX).min(MAX_PAGE_KEYS.into()) as u32
}

/// A token is the last name of its page, so it stays good for ever and on every node.
pub fn encode_token(last: &str) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(last)
}

pub fn decode_token(token: &str) -> Result<String> {
    let last = BASE64_URL_SAFE_NO_PAD.decode(token).ok().and_then(|bytes| String::from_utf8(bytes).ok());
    last.ok_or_else(|| Code::InvalidArgument.because("The continuation token provided is incorrect."))
}
