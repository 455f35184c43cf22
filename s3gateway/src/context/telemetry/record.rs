//! What is learnt of a request while it runs. It is counted and audited when it is dropped, however it ends.

use std::convert::Infallible;
use std::net::IpAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use bytes::Bytes;
use http::request::Parts;
use http::{Response, StatusCode};
use hyper::body::{Body, Frame, SizeHint};
use parking_lot::Mutex;

use super::Telemetry;
use super::audit::{AuditFields, Line};
use super::counters::UNANSWERED;
use super::label::{Api, Label};
use crate::http::{Reply, ReplyBody, Watchdog};

/// As `x-amz-request-id` spells it.
#[derive(Clone, Copy)]
pub struct RequestId([u8; 16]);

impl RequestId {
    fn new(number: u64) -> Self {
        Self(std::array::from_fn(|digit| b"0123456789ABCDEF"[(number >> (60 - 4 * digit)) as usize & 15]))
    }

    pub fn as_str(&self) -> &str {
        str::from_utf8(&self.0).unwrap_or_default()
    }
}

/// What the records of one connection share. Its count of references is that connection's alone, so it is cheap.
pub struct Recorder {
    pub telemetry: Arc<Telemetry>,
    pub watchdog: Arc<Watchdog>,
    pub next_request_id: AtomicU64,
}

pub struct Record {
    recorder: Arc<Recorder>,
    pub id: RequestId,
    pub received_bytes: AtomicU64,
    sent_bytes: u64,
    label: AtomicUsize,
    started: Instant,
    /// Its status, and how long it took to have one.
    answer: Option<(u16, Duration)>,
    /// Only if there is an audit log.
    line: Option<Box<Mutex<Line>>>,
}

impl Record {
    pub fn begin(recorder: Arc<Recorder>, head: &Parts, address: Option<IpAddr>, now_ms: u64) -> Self {
        let id = RequestId::new(recorder.next_request_id.fetch_add(1, Relaxed));
        let line = recorder.telemetry.audit_log.as_ref().map(|_| Line::new(id.as_str(), head, address, now_ms));
        Self {
            id,
            recorder,
            received_bytes: 0.into(),
            sent_bytes: 0,
            label: Api::Console.other().0.into(),
            started: Instant::now(),
            answer: None,
            line: line.map(|line| Box::new(line.into())),
        }
    }

    pub fn set_label(&self, label: Label) {
        self.label.store(label.0, Relaxed);
    }

    /// Does nothing unless there is an audit log.
    pub fn note(&self, fill: impl FnOnce(&mut AuditFields)) {
        if let Some(line) = &self.line {
            fill(&mut line.lock().fields);
        }
    }

    /// The server's own faults are logged too.
    pub fn answer(mut self, head: &Parts, mut reply: Reply) -> Response<RecordedBody> {
        self.answer = Some((reply.response.status().as_u16(), self.started.elapsed()));
        if let Some(cause) = reply.cause.take() {
            if reply.response.status() == StatusCode::INTERNAL_SERVER_ERROR {
                let (request, path) = (self.id.as_str(), head.uri.path());
                tracing::error!(request, method = %head.method, path, "{}", cause.message);
            }
            self.note(|audit| audit.error = Some(cause.code));
        }
        reply.response.map(|body| RecordedBody { body, record: self, cut_after_bytes: None })
    }
}

impl Drop for Record {
    fn drop(&mut self) {
        let (telemetry, label) = (&self.recorder.telemetry, Label(*self.label.get_mut()));
        let (status, latency) = self.answer.unwrap_or_else(|| (UNANSWERED, self.started.elapsed()));
        let (received_bytes, sent_bytes) = (*self.received_bytes.get_mut(), self.sent_bytes);
        telemetry.counters.add(label, status, latency, received_bytes, sent_bytes);
        if let Some((log, line)) = telemetry.audit_log.as_ref().zip(self.line.take()) {
            let mut line = line.into_inner();
            (line.api, line.operation) = telemetry.names(label);
            let duration_ms = self.started.elapsed().as_micros() as f64 / 1000.0;
            (line.status, line.duration_ms) = (status, duration_ms);
            (line.received_bytes, line.sent_bytes) = (received_bytes, sent_bytes);
            log.add(&line.finish());
        }
    }
}

/// Keeps a request's record open until its reply has been sent.
pub struct RecordedBody {
    body: ReplyBody,
    record: Record,
    /// For an injected fault, or a body that has failed.
    pub cut_after_bytes: Option<u64>,
}

impl Body for RecordedBody {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        let Self { body, record, cut_after_bytes } = &mut *self;
        let allowed_bytes = cut_after_bytes.map_or(u64::MAX, |cut| cut - record.sent_bytes);
        if allowed_bytes == 0 {
            // At an error, hyper would drop what it has not yet written, and a client that resumes would get no further.
            record.recorder.watchdog.hang_up_once_flushed();
            return Poll::Pending;
        }
        let polled = body.poll_chunk(cx);
        // A slow disk must not pass for a stalled client.
        record.recorder.watchdog.set_server_busy(polled.is_pending());
        match ready!(polled) {
            None => Poll::Ready(None),
            Some(Ok(mut chunk)) => {
                chunk.truncate(allowed_bytes.try_into().unwrap_or(usize::MAX));
                record.sent_bytes += chunk.len() as u64;
                Poll::Ready(Some(Ok(Frame::data(chunk))))
            }
            Some(Err(error)) => {
                tracing::error!(request = record.id.as_str(), "cutting a download short: {error}");
                record.note(|audit| audit.error = Some("InternalError"));
                *cut_after_bytes = Some(record.sent_bytes);
                self.poll_frame(cx)
            }
        }
    }

    fn is_end_stream(&self) -> bool {
        self.cut_after_bytes.is_none() && self.body.remaining == Some(0)
    }

    fn size_hint(&self) -> SizeHint {
        self.body.remaining.map_or_else(SizeHint::new, SizeHint::with_exact)
    }
}
