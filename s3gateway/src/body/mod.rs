//! Request bodies. Handlers get their bytes only through `Decoder`, which checks all that the request declared.

mod budget;
mod chunked;
mod decoder;
mod form;

use std::sync::atomic::{AtomicU64, Ordering};

use bytes::Bytes;
use http::HeaderMap;
use http_body_util::BodyExt;
use hyper::body::{Body as _, Incoming};

use crate::auth::Payload;
use crate::connection::Watchdog;
use crate::error::{Code, Result, S3Error};
pub use budget::UNBUDGETED_BYTES;
pub use chunked::Unchunker;
pub use decoder::Decoder;
pub use form::{Fields, FormDecoder};

/// A body as HTTP delivers it.
pub struct Wire<'a> {
    incoming: Incoming,
    watchdog: &'a Watchdog,
    received_bytes: &'a AtomicU64,
    ended: bool,
}

impl<'a> Wire<'a> {
    pub fn new(incoming: Incoming, watchdog: &'a Watchdog, received_bytes: &'a AtomicU64) -> Self {
        Self { incoming, watchdog, received_bytes, ended: false }
    }

    pub fn is_finished(&self) -> bool {
        self.ended || self.incoming.is_end_stream()
    }

    async fn next(&mut self) -> Result<Option<Bytes>> {
        while !self.is_finished() {
            self.watchdog.set_server_busy(false);
            let frame = self.incoming.frame().await.transpose();
            self.watchdog.set_server_busy(true);
            match frame.map_err(|_| incomplete())?.map(|frame| frame.into_data()) {
                Some(Ok(bytes)) => {
                    self.watchdog.count_bytes(bytes.len());
                    self.received_bytes.fetch_add(bytes.len() as u64, Ordering::Relaxed);
                    return Ok(Some(bytes));
                }
                Some(Err(_http_trailers)) => {}
                None => self.ended = true,
            }
        }
        Ok(None)
    }
}

fn incomplete() -> S3Error {
    Code::IncompleteBody.because("The body does not have the number of bytes that the request declared.")
}

/// The unread body of a verified request.
pub struct Body<'w, 'a> {
    wire: &'w mut Wire<'a>,
    payload: Payload,
}

impl<'w, 'a> Body<'w, 'a> {
    pub fn new(wire: &'w mut Wire<'a>, payload: Payload) -> Self {
        Self { wire, payload }
    }

    /// Refuses at once a body that is declared to be longer than `max_bytes`.
    pub fn decoder(self, headers: &HeaderMap, max_bytes: u64) -> Result<Decoder<'w, 'a>> {
        Decoder::new(self.wire, self.payload, headers, max_bytes)
    }

    /// Reads a form's fields, and stops where its file begins.
    pub async fn form(self, content_type: &str) -> Result<(Fields, FormFile<'w, 'a>)> {
        let mut form = Box::new(FormDecoder::new(content_type)?);
        loop {
            form.push(&self.wire.next().await?.ok_or_else(form::cut_short)?);
            if let Some(fields) = form.fields()? {
                return Ok((fields, FormFile { wire: self.wire, form }));
            }
        }
    }
}

/// The unread file of a form.
pub struct FormFile<'w, 'a> {
    wire: &'w mut Wire<'a>,
    form: Box<FormDecoder>,
}

impl<'w, 'a> FormFile<'w, 'a> {
    /// The headers are those that the form's fields stand for.
    pub fn decoder(self, headers: &HeaderMap, max_bytes: u64) -> Result<Decoder<'w, 'a>> {
        Ok(Decoder::new(self.wire, Payload::Unsigned, headers, u64::MAX)?.within_form(self.form, max_bytes))
    }
}
