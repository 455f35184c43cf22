//! Reads request headers as text and numbers, and writes bytes as hexadecimal.

use std::str::FromStr;

use http::{HeaderMap, HeaderValue};

use super::error::{Code, Result};

pub trait Headers {
    /// The header's one value. A repeat is refused, since either value might be the one that was meant.
    fn text(&self, name: &str) -> Result<Option<&str>>;

    fn number<T: FromStr>(&self, name: &str) -> Result<Option<T>> {
        self.text(name)?.map(|text| parse_number(name, text)).transpose()
    }

    /// The items of a header that is a list, on however many lines.
    fn list(&self, name: &str) -> impl Iterator<Item = &[u8]>;

    /// Whether any header's name starts so.
    fn has_prefix(&self, prefix: &str) -> bool;
}

impl Headers for HeaderMap {
    fn text(&self, name: &str) -> Result<Option<&str>> {
        let mut values = values(self, name);
        let Some(value) = values.next() else { return Ok(None) };
        if values.any(|other| other != value) {
            return Err(Code::InvalidArgument.because(format!("The header {name} is given twice.")));
        }
        let text = str::from_utf8(value.as_bytes());
        text.map(Some).map_err(|_| Code::InvalidArgument.because(format!("The header {name} is not UTF-8.")))
    }

    fn list(&self, name: &str) -> impl Iterator<Item = &[u8]> {
        let items = values(self, name).flat_map(|value| value.as_bytes().split(|&byte| byte == b','));
        items.map(<[u8]>::trim_ascii).filter(|item| !item.is_empty())
    }

    #[inline]
    fn has_prefix(&self, prefix: &str) -> bool {
        self.keys().any(|name| name.as_str().starts_with(prefix))
    }
}

/// A request has few headers, and comparing their lengths is quicker than parsing and hashing the name.
#[inline]
fn values<'h>(headers: &'h HeaderMap, name: &str) -> impl Iterator<Item = &'h HeaderValue> {
    headers.iter().filter_map(move |(given, value)| given.as_str().eq_ignore_ascii_case(name).then_some(value))
}

pub fn parse_number<T: FromStr>(name: &str, text: &str) -> Result<T> {
    text.trim().parse().map_err(|_| {
        let error = Code::InvalidArgument.because(format!("{name} must be a whole number within range."));
        error.with("ArgumentName", name).with("ArgumentValue", text)
    })
}

pub fn push_hex(out: &mut Vec<u8>, bytes: &[u8]) {
    let start = out.len();
    out.resize(start + 2 * bytes.len(), 0);
    hex::encode_to_slice(bytes, &mut out[start..]).expect("there are two digits for each byte");
}
