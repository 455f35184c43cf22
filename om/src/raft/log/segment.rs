//! One file of the log: a run of frames, each starting on a page.
//!
//! A frame is a CRC, a length and a `LogFrame`. The CRC also covers the frame's offset and the salt in the file's
//! name, so what a reused file held before never passes for a frame.

use std::fs;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use bytes::{BufMut, BytesMut};
use crc_fast::{CrcAlgorithm, Digest};
use o3_disk_io::{PAGE_BYTES, aligned_buffer, open_direct};
use o3_proto::{Error, ErrorKind, LogFrame, Result};
use prost::Message;

const HEADER_BYTES: usize = 8;

pub struct Segment {
    pub sequence: u64,
    salt: u64,
    pub path: PathBuf,
}

impl Segment {
    pub fn new(folder: &Path, sequence: u64) -> Self {
        let salt = rand::random();
        Self { sequence, salt, path: folder.join(format!("{sequence:016x}-{salt:016x}.log")) }
    }

    pub fn parse(path: PathBuf) -> Option<Self> {
        let (sequence, salt) = path.file_name()?.to_str()?.strip_suffix(".log")?.split_once('-')?;
        let hex = |digits| u64::from_str_radix(digits, 16).ok();
        Some(Self { sequence: hex(sequence)?, salt: hex(salt)?, path })
    }

    /// The frame as whole pages, with room for `spare_bytes` more.
    pub fn encode(&self, offset: u64, frame: &LogFrame, spare_bytes: usize) -> BytesMut {
        let length = frame.encoded_len();
        let mut buffer = aligned_buffer(HEADER_BYTES + length + spare_bytes);
        buffer.put_u32_le(0);
        buffer.put_u32_le(length as u32);
        frame.encode_raw(&mut buffer);
        let crc = self.crc(offset, &buffer[4..]);
        buffer[..4].copy_from_slice(&crc);
        buffer.resize(buffer.len().next_multiple_of(PAGE_BYTES), 0);
        buffer
    }

    pub fn read_frame(&self, offset: u64) -> Result<LogFrame> {
        let file = open_direct(&self.path)?;
        let read = |length: usize| {
            let mut buffer = aligned_buffer(length);
            buffer.resize(length, 0);
            file.read_exact_at(&mut buffer, offset).map(|()| buffer)
        };
        let mut bytes = read(PAGE_BYTES)?;
        let length = stated_length(&bytes).unwrap_or(0).next_multiple_of(PAGE_BYTES);
        if length > PAGE_BYTES && offset + length as u64 <= file.metadata()?.len() {
            bytes = read(length)?;
        }
        Ok(self.decode(offset, &bytes).ok_or_else(|| self.damaged(offset))?.0)
    }

    /// The valid frames at its start, each with the offset at which it ends.
    /// Each frame is synced before the next is written, so only the last can be torn: a bad one before a good one is damage.
    pub fn scan(&self) -> Result<Vec<(LogFrame, u64)>> {
        let bytes = fs::read(&self.path)?;
        let frame_at = |offset: usize| self.decode(offset as u64, bytes.get(offset..)?);
        let (mut frames, mut end) = (Vec::new(), 0);
        while let Some((frame, length)) = frame_at(end) {
            end += length.next_multiple_of(PAGE_BYTES);
            frames.push((frame, end as u64));
        }
        if (end..bytes.len()).step_by(PAGE_BYTES).any(|offset| frame_at(offset).is_some()) {
            return Err(self.damaged(end as u64));
        }
        Ok(frames)
    }

    pub fn damaged(&self, offset: u64) -> Error {
        ErrorKind::Damaged.because(format!("the Raft log is damaged at byte {offset} of {}", self.path.display()))
    }

    fn decode(&self, offset: u64, bytes: &[u8]) -> Option<(LogFrame, usize)> {
        let (crc, covered) = bytes.get(..stated_length(bytes)?)?.split_at(4);
        let frame = (crc == self.crc(offset, covered)).then(|| LogFrame::decode(&covered[4..]).ok())??;
        Some((frame, crc.len() + covered.len()))
    }

    fn crc(&self, offset: u64, covered: &[u8]) -> [u8; 4] {
        let mut digest = Digest::new(CrcAlgorithm::Crc32Iscsi);
        for part in [&self.salt.to_le_bytes(), &offset.to_le_bytes(), covered] {
            digest.update(part);
        }
        (digest.finalize() as u32).to_le_bytes()
    }
}

/// No frame is empty, so a page of zeros never passes for one.
fn stated_length(bytes: &[u8]) -> Option<usize> {
    let length = u32::from_le_bytes(*bytes.get(4..)?.first_chunk()?) as usize;
    (length > 0).then_some(HEADER_BYTES + length)
}
