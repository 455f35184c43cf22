//! The ways in which an object's bytes travel in a PUT.

use std::io::Write;

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use crc_fast::CrcAlgorithm::Crc32IsoHdlc;
use sha2::Sha256;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};

use super::payload::{PAGE_BYTES, Payload};
use super::signer::{Head, Signer};

/// Bodies move in pieces that stay in the processor's cache.
pub const PIECE_BYTES: usize = 64 * PAGE_BYTES;
const CHUNK_BYTES: usize = 64 << 10;
const SIGNATURE_MARK: &str = ";chunk-signature=";
const TRAILER: &str = "x-amz-checksum-crc32";

pub trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}
impl<S: AsyncRead + AsyncWrite + Send + Unpin> Stream for S {}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Framing {
    Unsigned,
    /// The signature covers the body's SHA-256
    Signed,
    /// In chunks of 64 KiB, each with a signature
    Chunked,
    /// In chunks of 64 KiB, and then a CRC32
    Checksummed,
}

#[derive(Clone, Copy)]
pub struct Upload<'a> {
    pub payload: &'a Payload,
    pub object: u64,
    pub framing: Framing,
}

impl Upload<'_> {
    pub fn write_head(&self, head: Head, signer: &mut Signer, out: &mut Vec<u8>) -> Result<()> {
        let (size, sha256) = (self.payload.size, &mut String::new());
        let head = Head { content_length: Some(self.length()), ..head };
        let mut digits = itoa::Buffer::new();
        let decoded_length = Some(digits.format(size));
        let head = match self.framing {
            Framing::Unsigned => head,
            Framing::Signed => {
                *sha256 = hex::encode(self.payload.digest::<Sha256>(self.object));
                Head { content_sha256: sha256, ..head }
            }
            Framing::Chunked => Head { content_sha256: "STREAMING-AWS4-HMAC-SHA256-PAYLOAD", decoded_length, ..head },
            Framing::Checksummed => {
                let content_sha256 = "STREAMING-UNSIGNED-PAYLOAD-TRAILER";
                Head { content_sha256, decoded_length, trailer: Some(TRAILER), ..head }
            }
        };
        signer.write(&head, std::time::SystemTime::now(), out)
    }

    /// `out` holds the head, which goes in one write with the start of the body. The end of the body is left in it.
    pub async fn send(&self, stream: &mut impl Stream, signer: &mut Signer, out: &mut Vec<u8>) -> Result<()> {
        match self.framing {
            Framing::Unsigned | Framing::Signed => self.send_whole(stream, out).await,
            Framing::Chunked | Framing::Checksummed => Box::pin(self.send_chunks(stream, signer, out)).await,
        }
    }

    async fn send_whole(&self, stream: &mut impl Stream, out: &mut Vec<u8>) -> Result<()> {
        let mut start = out.len();
        for (offset, length) in self.payload.pieces(PIECE_BYTES) {
            if offset > 0 {
                stream.write_all(out).await?;
                start = 0;
            }
            out.resize(start + length, 0);
            self.payload.fill(self.object, offset, &mut out[start..]);
        }
        Ok(())
    }

    async fn send_chunks(&self, stream: &mut impl Stream, signer: &mut Signer, out: &mut Vec<u8>) -> Result<()> {
        let (mut chunk, mut crc) = (Vec::new(), crc_fast::Digest::new(Crc32IsoHdlc));
        for (offset, length) in self.payload.pieces(CHUNK_BYTES).chain([(0, 0)]) {
            if length > 0 && out.len() >= PIECE_BYTES {
                stream.write_all(out).await?;
                out.clear();
            }
            chunk.resize(length, 0);
            self.payload.fill(self.object, offset, &mut chunk);
            write!(out, "{length:x}")?;
            if self.framing == Framing::Chunked {
                out.extend_from_slice(SIGNATURE_MARK.as_bytes());
                out.extend_from_slice(&signer.sign_chunk(&chunk)?);
            } else if length > 0 {
                crc.update(&chunk);
            } else {
                write!(out, "\r\n{TRAILER}:{}", BASE64_STANDARD.encode((crc.finalize() as u32).to_be_bytes()))?;
            }
            out.extend_from_slice(b"\r\n");
            out.extend_from_slice(&chunk);
            out.extend_from_slice(b"\r\n");
        }
        Ok(())
    }

    /// Of the body as it is sent.
    fn length(&self) -> u64 {
        let (signature, trailer) = match self.framing {
            Framing::Unsigned | Framing::Signed => return self.payload.size,
            Framing::Chunked => (SIGNATURE_MARK.len() + 64, 0),
            Framing::Checksummed => (0, TRAILER.len() + ":AAAAAA==\r\n".len()),
        };
        let framed = |length: usize| length.max(1).ilog(16) as usize + 1 + signature + length + 2 * "\r\n".len();
        let chunks = self.payload.pieces(CHUNK_BYTES).map(|(_, length)| framed(length) as u64);
        chunks.sum::<u64>() + (framed(0) + trailer) as u64
    }
}
