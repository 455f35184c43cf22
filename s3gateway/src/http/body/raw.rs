//! A body as HTTP delivers it, before anything about it has been checked.

use std::sync::atomic::{AtomicU64, Ordering};

use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::body::{Body as _, Incoming};
use o3_access::signature::incomplete;
use o3_access::syntax::Result;

use crate::http::connection::Watchdog;

pub struct RawBody<'a> {
    pub(super) incoming: Incoming,
    watchdog: &'a Watchdog,
    received_bytes: &'a AtomicU64,
    ended: bool,
}

impl<'a> RawBody<'a> {
    pub fn new(incoming: Incoming, watchdog: &'a Watchdog, received_bytes: &'a AtomicU64) -> Self {
        Self { incoming, watchdog, received_bytes, ended: false }
    }

    pub fn is_finished(&self) -> bool {
        self.ended || self.incoming.is_end_stream()
    }

    pub(super) async fn next(&mut self) -> Result<Option<Bytes>> {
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
