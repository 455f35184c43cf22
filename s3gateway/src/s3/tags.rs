//! Tags, as a header or as XML.

use http::HeaderMap;
use o3_proto::Tag;

use super::metadata;
use super::operation::Operation;
use crate::http::{COMPONENT, Code, Element, Headers, Reply, Result, S3Error, Xml, decode_component, encode};

pub const HEADER: &str = "x-amz-tagging";
pub const MAX_OBJECT_TAGS: usize = 10;
pub const MAX_BUCKET_TAGS: usize = 50;
/// In UTF-16 units, as AWS counts them.
const MAX_KEY_LENGTH: usize = 128;
const MAX_VALUE_LENGTH: usize = 256;

/// Whether a copy takes the request's tags in place of its source's.
pub fn are_replaced(headers: &HeaderMap) -> Result<bool> {
    metadata::replaces(headers, "x-amz-tagging-directive")
}

/// Whether the request's header has tags for a new object.
pub fn are_given(operation: Operation, headers: &HeaderMap) -> bool {
    use Operation::*;
    headers.get_all(HEADER).iter().any(|value| !value.is_empty())
        && match operation {
            CopyObject => are_replaced(headers).unwrap_or_default(),
            _ => matches!(operation, PutObject | AppendObject | PostObject | CreateMultipartUpload),
        }
}

pub fn from_headers(operation: Operation, headers: &HeaderMap) -> Result<Vec<Tag>> {
    if !are_given(operation, headers) {
        return Ok(Vec::new());
    }
    parse(headers.text(HEADER)?.unwrap_or_default())
}

/// Reads an object's tags as a header spells them.
pub fn parse(text: &str) -> Result<Vec<Tag>> {
    let pairs = text.split('&').filter(|pair| !pair.is_empty());
    let tags = pairs.map(|pair| {
        let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
        Ok(Tag { key: decode_component(key)?.into(), value: decode_component(value)?.into() })
    });
    checked(tags.collect::<Result<_>>()?, MAX_OBJECT_TAGS)
}

pub fn to_header(tags: &[Tag]) -> String {
    let pair = |tag: &Tag| format!("{}={}", encode(&tag.key, COMPONENT), encode(&tag.value, COMPONENT));
    tags.iter().map(pair).collect::<Vec<_>>().join("&")
}

/// Reads a `Tagging` document.
pub fn from_xml(document: &[u8], most: usize) -> Result<Vec<Tag>> {
    let tagging = Element::parse(document, "Tagging")?;
    from_set(tagging.only(&["TagSet"])?.required_child("TagSet")?, most)
}

/// Reads an element that holds only tags.
pub fn from_set(set: &Element, most: usize) -> Result<Vec<Tag>> {
    checked(among(set.only(&["Tag"])?)?, most)
}

/// The `Tag` children of an element, unchecked and in their order.
pub fn among(parent: &Element) -> Result<Vec<Tag>> {
    let read = |tag: &Element| {
        Ok(Tag { key: tag.only(&["Key", "Value"])?.required("Key")?.into(), value: tag.required("Value")?.into() })
    };
    parent.all("Tag").map(read).collect()
}

/// Sorts them by key.
pub fn checked(mut tags: Vec<Tag>, most: usize) -> Result<Vec<Tag>> {
    if tags.len() > most {
        return Err(invalid(format!("There are {} tags; the most is {most}.", tags.len())));
    }
    let length = |text: &str| text.encode_utf16().count();
    for Tag { key, value } in &tags {
        if !(1..=MAX_KEY_LENGTH).contains(&length(key)) || length(value) > MAX_VALUE_LENGTH {
            let rule = format!("1 to {MAX_KEY_LENGTH} characters, and its value at most {MAX_VALUE_LENGTH}");
            return Err(invalid(format!("A tag's key must have {rule}.")));
        }
        if key.starts_with("aws:") || key.chars().chain(value.chars()).any(char::is_control) {
            return Err(invalid(format!("The tag {key:?} starts with aws:, or has a control character.")));
        }
    }
    tags.sort_by(|a, b| a.key.cmp(&b.key));
    match tags.windows(2).find(|pair| pair[0].key == pair[1].key) {
        Some(pair) => Err(invalid(format!("The tag {:?} is given twice.", pair[0].key))),
        None => Ok(tags),
    }
}

fn invalid(message: String) -> S3Error {
    Code::InvalidTag.because(message)
}

pub fn show(tags: &[Tag]) -> Reply {
    Xml::new("Tagging").open("TagSet").tags(tags).close("TagSet").reply()
}

impl Xml {
    pub fn tags(&mut self, tags: &[Tag]) -> &mut Self {
        for tag in tags {
            self.open("Tag").text("Key", &tag.key).text("Value", &tag.value).close("Tag");
        }
        self
    }
}
