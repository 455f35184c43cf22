//! An upload: bytes in, blocks out to the datanodes, and one command to om.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::{Bytes, BytesMut};
use crc_fast::{CrcAlgorithm, Digest};
use futures::future::OptionFuture;
use o3_proto::limits::{MAX_BLOCK_BYTES, MAX_INLINE_BYTES};
use o3_proto::piece::Source;
use o3_proto::{Bucket, Fold, Piece, Result, Scheme, Summary, UploadRef};
use tokio::sync::OwnedSemaphorePermit;
use tokio_util::task::AbortOnDropHandle;

use super::fan_out::{Stored, store_block};
use super::filling::Filling;
use super::md5::Md5Stream;
use super::uploader::Uploader;
use super::written::{Uncommitted, Written};
use crate::encryption::Cipher;

/// How many blocks are hashed and written while the next is being filled.
const BLOCKS_IN_FLIGHT: usize = 2;
/// Blocks up to this size need no share of the write buffer, so slow uploads that hold it all starve no one.
const SMALL_BLOCK_BYTES: usize = 128 << 10;
/// Blocks are committed as a page when there are this many, or after this long, so that their lease can end.
const PAGE_BLOCKS: usize = 256;
const PAGE_DELAY: Duration = Duration::from_secs(10);

/// Dropping it abandons the upload, and the space returns by itself.
pub struct Writer {
    uploader: Arc<Uploader>,
    scheme: Option<Scheme>,
    size_hint: Option<u64>,
    cipher: Cipher,
    size: u64,
    crc: Digest,
    md5: Option<Md5Stream>,
    /// All the bytes, while they are few enough to be kept inline.
    head: BytesMut,
    filling: Option<(Filling, Option<OwnedSemaphorePermit>)>,
    /// The bytes that have gone into blocks.
    blocked_bytes: u64,
    in_flight: VecDeque<AbortOnDropHandle<Result<Stored>>>,
    uncommitted: Uncommitted,
    page_begun: Option<Instant>,
    /// The upload and the number, if the bytes are a part.
    part: Option<(u64, u32)>,
    fold: Option<Box<Fold>>,
}

impl Writer {
    pub(crate) fn new(uploader: Arc<Uploader>, bucket: &Bucket, size_hint: Option<u64>, cipher: Cipher) -> Self {
        Self {
            uncommitted: Uncommitted::new(uploader.clone(), bucket),
            uploader,
            scheme: bucket.scheme,
            size_hint,
            cipher,
            size: 0,
            crc: Digest::new(CrcAlgorithm::Crc32Iscsi),
            md5: Some(Md5Stream::default()),
            head: BytesMut::new(),
            filling: None,
            blocked_bytes: 0,
            in_flight: VecDeque::new(),
            page_begun: None,
            part: None,
            fold: None,
        }
    }

    /// For bytes whose MD5 will be no ETag. The summary then has an empty one.
    pub fn without_md5(self) -> Self {
        Self { md5: None, ..self }
    }

    /// For bytes that will be added to a file. If its digests are encrypted, they must have been decrypted here.
    pub fn adding_to(self, file: &Summary) -> Self {
        Self { fold: self.cipher.fold(std::slice::from_ref(file)).map(Box::new), ..self }
    }

    /// Waits while the disks are behind.
    pub async fn write(&mut self, bytes: Bytes) -> Result<()> {
        self.crc.update(&bytes);
        self.size += bytes.len() as u64;
        if self.size <= MAX_INLINE_BYTES as u64 {
            self.head.extend_from_slice(&bytes);
            return Ok(());
        }
        Box::pin(self.write_blocks(bytes)).await
    }

    pub fn for_part(self, upload: &UploadRef, number: u32) -> Self {
        Self { part: Some((upload.id, number)), ..self }
    }

    /// Returns once all the bytes are synced.
    pub async fn finish(mut self) -> Result<Written> {
        if self.size <= MAX_INLINE_BYTES as u64 {
            self.md5.iter_mut().for_each(|md5| md5.update_here(&self.head));
        } else {
            Box::pin(self.send_block()).await?;
            self.collect_all_but(0).await?;
        }
        let md5 = self.md5.map(|md5| md5.finish());
        let summary = Summary {
            size: self.size,
            md5: md5.as_ref().map(|md5| self.cipher.shown_md5(md5, self.part)).unwrap_or_default(),
            crc32c: self.crc.finalize() as u32,
            ..Summary::default()
        };
        let inline = (!self.head.is_empty()).then(|| inline_piece(self.head, &self.cipher));
        Ok(Written { summary, md5, inline, cipher: self.cipher, fold: self.fold, uncommitted: self.uncommitted })
    }

    async fn write_blocks(&mut self, bytes: Bytes) -> Result<()> {
        for bytes in [self.head.split().freeze(), bytes] {
            if let Some(md5) = self.md5.as_mut().filter(|_| self.cipher.encrypts()) {
                md5.feed(&self.uploader.hashers, &bytes);
            }
            let mut data = &bytes[..];
            while !data.is_empty() {
                let (buffer, _) = match &mut self.filling {
                    Some(filling) => filling,
                    None => {
                        let buffer = self.new_buffer().await?;
                        self.filling.insert(buffer)
                    }
                };
                buffer.fill_from(&mut data);
                if buffer.is_full() {
                    self.send_block().await?;
                }
            }
        }
        if self.page_begun.is_some_and(|begun| begun.elapsed() > PAGE_DELAY)
            || self.uncommitted.blocks.len() >= PAGE_BLOCKS
        {
            self.collect_all_but(0).await?;
            self.uncommitted.stage_page().await?;
            self.page_begun = None;
        }
        Ok(())
    }

    async fn new_buffer(&mut self) -> Result<(Filling, Option<OwnedSemaphorePermit>)> {
        let expected =
            self.size_hint.filter(|&hint| hint >= self.size).map_or(u64::MAX, |hint| hint - self.blocked_bytes);
        let wanted = expected.min(self.cipher.capacity(MAX_BLOCK_BYTES) as u64) as usize;
        if wanted <= SMALL_BLOCK_BYTES {
            return Ok((Filling::new(wanted, &self.cipher), None));
        }
        loop {
            if let Ok(share) = self.uploader.buffers.clone().try_acquire_many_owned(wanted as u32) {
                return Ok((Filling::new(wanted, &self.cipher), Some(share)));
            }
            let Some(others) = self.in_flight.len().checked_sub(1) else { break };
            self.collect_all_but(others).await?;
        }
        Ok((Filling::new(self.cipher.capacity(SMALL_BLOCK_BYTES), &self.cipher), None))
    }

    async fn send_block(&mut self) -> Result<()> {
        let Some((filling, share)) = self.filling.take() else { return Ok(()) };
        let (buffer, piece) = filling.finish();
        self.collect_all_but(BLOCKS_IN_FLIGHT - 1).await?;
        self.blocked_bytes += piece.length;
        self.page_begun.get_or_insert_with(Instant::now);
        let ticket = self.uploader.leases.allocate(self.scheme, buffer.length()).await?;
        let record = buffer.finish(ticket.id, 0);
        // An encrypted block no longer has the upload's bytes, so those were fed to the hash as they came.
        let unhashed = if self.cipher.encrypts() { Bytes::new() } else { record.data() };
        let hashed = self.md5.as_mut().map(|md5| md5.update(&self.uploader.hashers, unhashed));
        let uploader = self.uploader.clone();
        self.in_flight.push_back(AbortOnDropHandle::new(tokio::spawn(async move {
            let hashed = async { OptionFuture::from(hashed).await.transpose() };
            let (stored, _) = tokio::try_join!(store_block(&uploader, ticket, record, piece), hashed)?;
            drop(share);
            Ok(stored)
        })));
        Ok(())
    }

    async fn collect_all_but(&mut self, count: usize) -> Result<()> {
        while self.in_flight.len() > count
            && let Some(oldest) = self.in_flight.pop_front()
        {
            self.uncommitted.blocks.push(oldest.await.map_err(std::io::Error::from)??);
        }
        Ok(())
    }
}

fn inline_piece(bytes: BytesMut, cipher: &Cipher) -> Piece {
    let length = bytes.len() as u64;
    match cipher.new_piece() {
        Some((encryption, key)) => {
            Piece { encryption: Some(encryption), ..Piece::new(length, Source::Inline(key.encrypt(bytes))) }
        }
        None => Piece::new(length, Source::Inline(bytes.freeze())),
    }
}
