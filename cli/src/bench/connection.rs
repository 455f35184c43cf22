//! One kept-alive connection, with one request at a time.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, anyhow, bail, ensure};
use http::StatusCode;
use ofs_client::{Config, Endpoint, tls_config};
use rustls::pki_types::ServerName;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_rustls::TlsConnector;

use super::reply::{Reader, Reply};
use super::signer::{Head, Signer};
use super::upload::{PIECE_BYTES, Stream, Upload};

const MAX_ERROR_BYTES: usize = 64 << 10;
const REQUEST_TIMEOUT: Duration = Duration::from_mins(2);
/// A request gets a second more for each such share of an object.
const SLOWEST_BYTES_PER_SECOND: u64 = 1 << 20;

#[derive(Clone, Copy)]
pub enum Body<'a> {
    None,
    Text(&'a str),
    Object(Upload<'a>),
}

#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub head: Head<'a>,
    pub body: Body<'a>,
    /// Any other status is an error.
    pub expected: StatusCode,
}

pub struct Connection {
    endpoint: Endpoint,
    tls: TlsConnector,
    signer: Signer,
    time_limit: Duration,
    /// Absent before the first request, and after one that failed or closed it.
    open: Option<Reader<Box<dyn Stream>>>,
    out: Vec<u8>,
}

/// Another connection to the same server.
impl Clone for Connection {
    fn clone(&self) -> Self {
        let (endpoint, tls, signer) = (self.endpoint.clone(), self.tls.clone(), self.signer.clone());
        Self { endpoint, tls, signer, time_limit: self.time_limit, open: None, out: Vec::new() }
    }
}

impl Connection {
    pub fn new(endpoint: &Endpoint, config: &Config, object_bytes: u64) -> Result<Self> {
        Ok(Self {
            endpoint: endpoint.clone(),
            tls: Arc::new(tls_config(endpoint, config)?).into(),
            signer: Signer::new(endpoint.authority(), config),
            time_limit: REQUEST_TIMEOUT + Duration::from_secs(object_bytes / SLOWEST_BYTES_PER_SECOND),
            open: None,
            out: Vec::new(),
        })
    }

    /// Servers close connections that idle, so one is not kept over a long pause.
    pub fn close(&mut self) {
        self.open = None;
    }

    pub async fn open(&mut self) -> Result<()> {
        if self.open.is_none() {
            let stream =
                timeout(self.time_limit, connect(&self.endpoint, &self.tls)).await.map_err(Into::into).flatten();
            let stream = stream.with_context(|| format!("cannot connect to {}", self.endpoint))?;
            self.open = Some(Reader::new(stream, PIECE_BYTES));
        }
        Ok(())
    }

    /// Sends a request and hands the reply's body to `sink`.
    pub async fn exchange(&mut self, request: Request<'_>, sink: impl FnMut(&[u8]) -> Result<()>) -> Result<Reply> {
        if self.open.is_none() {
            Box::pin(self.open()).await?;
        }
        let time_limit = self.time_limit;
        let outcome = timeout(time_limit, self.send_and_receive(request, sink)).await;
        let outcome = outcome.unwrap_or_else(|_| Err(anyhow!("no reply in {} s", time_limit.as_secs())));
        if !outcome.as_ref().is_ok_and(|reply| !reply.closes) {
            self.close();
        }
        outcome.with_context(|| format!("{} {}{}", request.head.method, self.endpoint, request.head.path))
    }

    async fn send_and_receive(&mut self, request: Request<'_>, sink: impl FnMut(&[u8]) -> Result<()>) -> Result<Reply> {
        let Request { head, body, expected } = request;
        let reader = self.open.as_mut().context("the connection is closed")?;
        let (signer, out) = (&mut self.signer, &mut self.out);
        out.clear();
        match body {
            Body::None => signer.write(&head, SystemTime::now(), out)?,
            Body::Text(text) => {
                signer.write(&Head { content_length: Some(text.len() as u64), ..head }, SystemTime::now(), out)?;
                out.extend_from_slice(text.as_bytes());
            }
            Body::Object(upload) => upload.write_head(head, signer, out)?,
        }
        // A server that refuses a request may close before it has all of it. Then its reply says more.
        let sent = send(&mut reader.stream, signer, out, body).await;
        let mut reply = reader.head().await?;

        let has_body = head.method != "HEAD";
        if reply.status != expected {
            let mut text = Vec::new();
            if has_body {
                reader.body(&mut reply, collect(&mut text, MAX_ERROR_BYTES)).await?;
            }
            bail!(ofs_client::Error::refused(StatusCode::from_u16(reply.status)?, &text));
        }
        sent?;
        if has_body {
            reader.body(&mut reply, sink).await?;
        }
        Ok(reply)
    }
}

/// A sink that keeps a body of limited size.
pub fn collect(bytes: &mut Vec<u8>, limit: usize) -> impl FnMut(&[u8]) -> Result<()> {
    bytes.clear();
    move |piece| {
        ensure!(bytes.len() + piece.len() <= limit, "the reply has more than {limit} bytes");
        bytes.extend_from_slice(piece);
        Ok(())
    }
}

async fn connect(endpoint: &Endpoint, tls: &TlsConnector) -> Result<Box<dyn Stream>> {
    let stream = TcpStream::connect((endpoint.host(), endpoint.port())).await?;
    stream.set_nodelay(true)?;
    if endpoint.is_https() {
        return Ok(Box::new(tls.connect(ServerName::try_from(endpoint.host().to_owned())?, stream).await?));
    }
    Ok(Box::new(stream))
}

async fn send(stream: &mut Box<dyn Stream>, signer: &mut Signer, out: &mut Vec<u8>, body: Body<'_>) -> Result<()> {
    if let Body::Object(upload) = body {
        upload.send(stream, signer, out).await?;
    }
    stream.write_all(out).await?;
    Ok(stream.flush().await?)
}
