//! Request bodies. Handlers get their bytes only through `Decoder`, which checks all that the request declared.

mod budget;
mod decoder;
mod form;
mod raw;

use bytes::Bytes;
use http::HeaderMap;
use o3_access::signature::Payload;
use o3_access::syntax::Result;

pub use budget::UNBUDGETED_BYTES;
pub use decoder::Decoder;
pub use form::{Fields, FormDecoder};
pub use raw::RawBody;

/// The unread body of a verified request.
pub struct Body<'w, 'a> {
    raw: &'w mut RawBody<'a>,
    payload: Payload,
}

impl<'w, 'a> Body<'w, 'a> {
    pub fn new(raw: &'w mut RawBody<'a>, payload: Payload) -> Self {
        Self { raw, payload }
    }

    /// Refuses at once a body that is declared to be longer than `max_bytes`.
    pub fn decoder(self, headers: &HeaderMap, max_bytes: u64) -> Result<Decoder<'w, 'a>> {
        Decoder::new(self.raw, self.payload, headers, max_bytes)
    }

    /// The whole of a small body, verified.
    pub async fn collect(self, headers: &HeaderMap, max_bytes: u64) -> Result<Bytes> {
        self.decoder(headers, max_bytes)?.collect().await
    }

    /// Reads a form's fields, and stops where its file begins.
    pub async fn form(self, content_type: &str) -> Result<(Fields, FormFile<'w, 'a>)> {
        let mut form = Box::new(FormDecoder::new(content_type)?);
        loop {
            form.push(&self.raw.next().await?.ok_or_else(form::cut_short)?);
            if let Some(fields) = form.fields()? {
                return Ok((fields, FormFile { raw: self.raw, form }));
            }
        }
    }
}

/// The unread file of a form.
pub struct FormFile<'w, 'a> {
    raw: &'w mut RawBody<'a>,
    form: Box<FormDecoder>,
}

impl<'w, 'a> FormFile<'w, 'a> {
    /// The headers are those that the form's fields stand for.
    pub fn decoder(self, headers: &HeaderMap, max_bytes: u64) -> Result<Decoder<'w, 'a>> {
        Ok(Decoder::new(self.raw, Payload::Unsigned, headers, u64::MAX)?.within_form(self.form, max_bytes))
    }
}
