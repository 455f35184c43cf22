//! Writes a JSON object straight into a reply's buffer.

use bytes::Bytes;
use http::StatusCode;
use http::request::Parts;

use crate::http::Reply;

/// Hadoop's own client sends it with every request.
pub const HADOOP_CLIENT_HEADER: &str = "x-hadoop-accept-ez";

/// Enough for a file's status.
const USUAL_BYTES: usize = 512;

/// Each value is written with a comma after it, which the end of its object or array takes back.
pub struct Json(Vec<u8>);

impl Json {
    pub fn new() -> Self {
        let mut bytes = Vec::with_capacity(USUAL_BYTES);
        bytes.push(b'{');
        Self(bytes)
    }

    pub fn reserve(&mut self, bytes: usize) {
        self.0.reserve(bytes);
    }

    #[inline]
    fn put(&mut self, markup: &str) -> &mut Self {
        self.0.extend_from_slice(markup.as_bytes());
        self
    }

    #[inline]
    fn name(&mut self, name: &str) -> &mut Self {
        self.put("\"").put(name).put("\":")
    }

    fn end(&mut self, bracket: &str) -> &mut Self {
        self.0.pop_if(|last| *last == b',');
        self.put(bracket)
    }

    pub fn object(&mut self, name: &str) -> &mut Self {
        self.name(name).put("{")
    }

    /// Starts an object in an array.
    pub fn item(&mut self) -> &mut Self {
        self.put("{")
    }

    pub fn end_object(&mut self) -> &mut Self {
        self.end("},")
    }

    pub fn array(&mut self, name: &str) -> &mut Self {
        self.name(name).put("[")
    }

    pub fn end_array(&mut self) -> &mut Self {
        self.end("],")
    }

    #[inline]
    pub fn number(&mut self, name: &str, value: impl itoa::Integer) -> &mut Self {
        self.name(name).put(itoa::Buffer::new().format(value)).put(",")
    }

    #[inline]
    pub fn boolean(&mut self, name: &str, value: bool) -> &mut Self {
        self.name(name).put(if value { "true," } else { "false," })
    }

    #[inline]
    pub fn text(&mut self, name: &str, value: &str) -> &mut Self {
        self.name(name).string(value)
    }

    pub fn texts<T: AsRef<str>>(&mut self, name: &str, values: impl IntoIterator<Item = T>) -> &mut Self {
        values.into_iter().fold(self.array(name), |json, value| json.string(value.as_ref())).end_array()
    }

    /// For text that needs no escaping.
    #[inline]
    pub fn plain(&mut self, name: &str, value: &str) -> &mut Self {
        self.plain_with(name, |out| out.extend_from_slice(value.as_bytes()))
    }

    #[inline]
    pub fn plain_with(&mut self, name: &str, write: impl FnOnce(&mut Vec<u8>)) -> &mut Self {
        write(&mut self.name(name).put("\"").0);
        self.put("\",")
    }

    fn string(&mut self, value: &str) -> &mut Self {
        serde_json::to_writer(&mut self.0, value).expect("a string can always be written to memory");
        self.put(",")
    }

    /// Takes what has been written, but for the last byte, which may be a comma to take back.
    pub fn take_chunk(&mut self) -> Bytes {
        let rest = self.0.split_off(self.0.len() - 1);
        std::mem::replace(&mut self.0, rest).into()
    }

    /// Ends the outermost object, and takes all that is left.
    pub fn finish(&mut self) -> Bytes {
        std::mem::take(&mut self.end("}").0).into()
    }

    pub fn reply(&mut self, status: StatusCode, request: &Parts) -> Reply {
        // Hadoop's shaded client cannot parse any content type, and needs none.
        if request.headers.contains_key(HADOOP_CLIENT_HEADER) {
            return Reply::new(status).with_untyped_bytes(self.finish());
        }
        Reply::new(status).with_bytes("application/json", self.finish())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::{Value, json};

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_texts_are_read_back_however_they_are_cut(texts in prop::collection::vec("(?s).*", 0..4), cut: bool) {
            let (mut json, mut sent) = (Json::new(), Vec::new());
            json.texts("texts", &texts).array("items");
            for text in &texts {
                json.item().text("text", text).end_object();
                if cut {
                    sent.extend(json.take_chunk());
                }
            }
            json.end_array();
            sent.extend(json.finish());
            let items: Vec<_> = texts.iter().map(|text| json!({"text": text})).collect();
            prop_assert_eq!(serde_json::from_slice::<Value>(&sent).unwrap(), json!({"texts": texts, "items": items}));
        }
    }
}
