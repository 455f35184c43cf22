//! Reads HTTP/1.1 replies through one buffer, without keeping their bodies.

use std::mem::MaybeUninit;
use std::ops::Range;

use anyhow::{Context, Result, anyhow, ensure};
use httparse::Status;
use tokio::io::{AsyncRead, AsyncReadExt};

const MAX_HEADERS: usize = 64;

/// What the benchmark needs of a reply's head.
#[derive(Debug, Default, PartialEq)]
pub struct Reply {
    pub status: u16,
    pub length: Option<u64>,
    /// The ETag, if it has the form of an MD5.
    pub md5: Option<u128>,
    chunked: bool,
    pub closes: bool,
}

impl Reply {
    fn parse(bytes: &[u8]) -> Result<Status<(usize, Self)>> {
        let mut headers = [const { MaybeUninit::uninit() }; MAX_HEADERS];
        let mut head = httparse::Response::new(&mut []);
        let parsed =
            httparse::ParserConfig::default().parse_response_with_uninit_headers(&mut head, bytes, &mut headers);
        let Status::Complete(used) = parsed.context("the reply is not HTTP")? else { return Ok(Status::Partial) };
        let mut reply = Self { status: head.code.unwrap_or(0), closes: head.version == Some(0), ..Self::default() };
        for header in head.headers {
            let is = |name: &str| header.name.eq_ignore_ascii_case(name);
            if is("content-length") {
                reply.length = Some(str::from_utf8(header.value)?.parse().context("bad Content-Length")?);
            } else if is("etag") {
                let digits = header.value.strip_prefix(b"\"").and_then(|rest| rest.strip_suffix(b"\""));
                let mut md5 = [0; 16];
                let decoded = hex::decode_to_slice(digits.unwrap_or(header.value), &mut md5);
                reply.md5 = decoded.ok().map(|()| u128::from_be_bytes(md5));
            } else if is("transfer-encoding") {
                reply.chunked = header.value.eq_ignore_ascii_case(b"chunked");
            } else if is("connection") {
                reply.closes = header.value.eq_ignore_ascii_case(b"close");
            }
        }
        Ok(Status::Complete((used, reply)))
    }
}

pub struct Reader<S> {
    pub stream: S,
    buffer: Vec<u8>,
    unread: Range<usize>,
}

impl<S: AsyncRead + Unpin> Reader<S> {
    pub fn new(stream: S, buffer_bytes: usize) -> Self {
        Self { stream, buffer: vec![0; buffer_bytes], unread: 0..0 }
    }

    pub async fn head(&mut self) -> Result<Reply> {
        loop {
            let reply = self.parse(Reply::parse).await?;
            if reply.status >= 200 {
                return Ok(reply);
            }
        }
    }

    /// Hands each piece of the body to `sink`. Not for the reply to a HEAD.
    pub async fn body(&mut self, reply: &mut Reply, mut sink: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        if reply.chunked {
            let chunk_size = |bytes: &[u8]| httparse::parse_chunk_size(bytes).map_err(|_| anyhow!("bad chunk size"));
            while let length @ 1.. = self.parse(chunk_size).await? {
                self.pass(length, &mut sink).await?;
                ensure!(self.parse(line_length).await? == 0, "a chunk is longer than it says");
            }
            while self.parse(line_length).await? > 0 {}
        } else if let Some(length) = reply.length {
            self.pass(length, &mut sink).await?;
        } else if reply.status != 204 {
            reply.closes = true;
            while !self.unread.is_empty() || self.read_more().await? {
                self.pass(self.unread.len() as u64, &mut sink).await?;
            }
        }
        Ok(())
    }

    async fn parse<T>(&mut self, parser: impl Fn(&[u8]) -> Result<Status<(usize, T)>>) -> Result<T> {
        loop {
            if !self.unread.is_empty()
                && let Status::Complete((used, value)) = parser(&self.buffer[self.unread.clone()])?
            {
                self.unread.start += used;
                return Ok(value);
            }
            ensure!(self.read_more().await?, "the server closed the connection");
        }
    }

    async fn pass(&mut self, mut length: u64, sink: &mut impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        while length > 0 {
            ensure!(!self.unread.is_empty() || self.read_more().await?, "the body ended {length} bytes early");
            let taken = length.min(self.unread.len() as u64) as usize;
            sink(&self.buffer[self.unread.start..][..taken])?;
            self.unread.start += taken;
            length -= taken as u64;
        }
        Ok(())
    }

    /// False at the end of the stream.
    async fn read_more(&mut self) -> Result<bool> {
        self.buffer.copy_within(self.unread.clone(), 0);
        self.unread = 0..self.unread.len();
        ensure!(self.unread.end < self.buffer.len(), "the reply's head is too long");
        let count = self.stream.read(&mut self.buffer[self.unread.end..]).await?;
        self.unread.end += count;
        Ok(count > 0)
    }
}

fn line_length(bytes: &[u8]) -> Result<Status<(usize, usize)>> {
    let end = bytes.windows(2).position(|pair| pair == b"\r\n");
    Ok(end.map_or(Status::Partial, |length| Status::Complete((length + 2, length))))
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncWriteExt, duplex};

    use super::*;

    /// Reads replies from a stream that gives `step` bytes at a time.
    async fn read(text: &'static str, step: usize, count: usize) -> Result<Vec<(u16, Option<u128>, String)>> {
        let (mut server, client) = duplex(step);
        tokio::spawn(async move { server.write_all(text.as_bytes()).await });
        let (mut reader, mut replies) = (Reader::new(client, 128), Vec::new());
        for _ in 0..count {
            let (mut reply, mut body) = (reader.head().await?, Vec::new());
            reader.body(&mut reply, |piece| Ok(std::io::Write::write_all(&mut body, piece)?)).await?;
            replies.push((reply.status, reply.md5, String::from_utf8(body)?));
        }
        Ok(replies)
    }

    #[tokio::test]
    async fn every_framing_is_read_however_it_is_cut() {
        let text = "HTTP/1.1 100 Continue\r\n\r\n\
            HTTP/1.1 200 OK\r\nETag: \"0000000000000000000000000000001f\"\r\nContent-Length: 3\r\n\r\none\
            HTTP/1.1 204 No Content\r\nETag: \"1f-2\"\r\n\r\n\
            HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1;x=y\r\nt\r\n2\r\nwo\r\n0\r\nTrailer: 1\r\n\r\n\
            HTTP/1.0 503 Busy\r\n\r\nto the end";
        let expected = [(200, Some(31), "one"), (204, None, ""), (200, None, "two"), (503, None, "to the end")];
        for step in 1..text.len() {
            assert_eq!(
                read(text, step, 4).await.unwrap(),
                expected.map(|(status, md5, body)| (status, md5, body.into()))
            );
        }
    }

    #[tokio::test]
    async fn a_broken_reply_is_an_error() {
        for (text, cause) in [
            ("HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nabc", "the body ended 2 bytes early"),
            ("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\nab\r\n", "a chunk is longer than it says"),
            ("HTTP/1.1 200 OK\r\n", "the server closed the connection"),
            ("SSH-2.0\r\n", "the reply is not HTTP"),
        ] {
            assert_eq!(read(text, 7, 1).await.unwrap_err().to_string(), cause);
        }
    }
}
