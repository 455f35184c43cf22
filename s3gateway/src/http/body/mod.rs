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
    /// Once its fields have been read. What is left is its file.
    form: Option<Box<FormDecoder>>,
}

impl<'w, 'a> Body<'w, 'a> {
    pub fn new(raw: &'w mut RawBody<'a>, payload: Payload) -> Self {
        Self { raw, payload, form: None }
    }

    /// Refuses at once a body that is declared to be longer than `max_bytes`.
    /// For a form's file, the headers are those that its fields stand for.
    pub fn decoder(self, headers: &HeaderMap, max_bytes: u64) -> Result<Decoder<'w, 'a>> {
        let Some(form) = self.form else { return Decoder::new(self.raw, self.payload, headers, max_bytes) };
        Ok(Decoder::new(self.raw, Payload::Unsigned, headers, u64::MAX)?.within_form(form, max_bytes))
    }

    /// The whole of a small body, verified.
    pub async fn collect(self, headers: &HeaderMap, max_bytes: u64) -> Result<Bytes> {
        self.decoder(headers, max_bytes)?.collect().await
    }

    /// Reads a form's fields, and stops where its file begins.
    pub async fn form(self, content_type: &str) -> Result<(Fields, Self)> {
        let mut form = Box::new(FormDecoder::new(content_type)?);
        loop {
            form.push(&self.raw.next().await?.ok_or_else(form::cut_short)?);
            if let Some(fields) = form.fields()? {
                return Ok((fields, Self { form: Some(form), ..self }));
            }
        }
    }
}
