//! What the server says of files, directories and buckets.

use std::time::{Duration, SystemTime};

use serde::de::Error as _;
use serde::{Deserialize, Deserializer};

use crate::{Error, Result};

/// Volumes and buckets are directories.
#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq)]
#[serde(rename_all = "UPPERCASE")]
pub enum FileType {
    /// An object.
    File,
    /// A prefix of keys.
    Directory,
}

/// A file or a directory, at one instant.
#[derive(Clone, Debug, Deserialize, PartialEq)]
#[non_exhaustive]
pub struct FileStatus {
    /// In a listing, the path from the directory that was listed. Otherwise it is empty.
    #[serde(rename = "pathSuffix", default)]
    pub name: String,
    /// Whether it is a file or a directory.
    #[serde(rename = "type")]
    pub file_type: FileType,
    /// In bytes.
    pub length: u64,
    /// A label, which grants nothing.
    pub owner: String,
    /// A label, which grants nothing.
    pub group: String,
    /// Permission bits, such as `0o644`. They too are only a label.
    #[serde(rename = "permission", deserialize_with = "octal")]
    pub mode: u16,
    /// To the millisecond.
    #[serde(rename = "modificationTime", deserialize_with = "millis")]
    pub modified: SystemTime,
    /// Reading does not change it.
    #[serde(rename = "accessTime", deserialize_with = "millis")]
    pub accessed: SystemTime,
    /// Unique in the cluster, and kept by a rename.
    #[serde(rename = "fileId")]
    pub id: u64,
    /// How many entries a directory has.
    #[serde(rename = "childrenNum", default)]
    pub children: u64,
    /// A file's ETag, as S3 gives it, without quotes.
    #[serde(default)]
    pub etag: String,
    /// Of a file. An append or a rename keeps it, and a truncation or a replacement changes it. In a versioned bucket
    /// a rename makes a new version, which has another lineage and id.
    #[serde(default)]
    pub lineage: String,
    /// Of a file's first `length` bytes. An encrypted file has none if the server lacks its key.
    #[serde(default, deserialize_with = "hexadecimal")]
    pub crc32c: Option<u32>,
    /// Whether the file has a writer.
    #[serde(rename = "open", default)]
    pub is_open: bool,
}

/// An empty file with no labels.
impl Default for FileStatus {
    fn default() -> Self {
        Self {
            name: String::new(),
            file_type: FileType::File,
            length: 0,
            owner: String::new(),
            group: String::new(),
            mode: 0,
            modified: SystemTime::UNIX_EPOCH,
            accessed: SystemTime::UNIX_EPOCH,
            id: 0,
            children: 0,
            etag: String::new(),
            lineage: String::new(),
            crc32c: None,
            is_open: false,
        }
    }
}

impl FileStatus {
    /// Whether it is a directory.
    pub fn is_directory(&self) -> bool {
        self.file_type == FileType::Directory
    }

    pub(crate) fn check_crc32c(&self, moved: &crc_fast::Digest) -> Result<()> {
        let moved = moved.finalize() as u32;
        self.crc32c.filter(|&stored| stored != moved).map_or(Ok(()), |stored| Err(Error::Corrupt { moved, stored }))
    }
}

pub(crate) fn new_crc32c() -> Box<crc_fast::Digest> {
    Box::new(crc_fast::Digest::new(crc_fast::CrcAlgorithm::Crc32Iscsi))
}

/// WebHDFS puts a status in an object of its own, and a list of them in two.
#[derive(Deserialize)]
pub(crate) struct Wrapped<T> {
    #[serde(rename = "FileStatus", alias = "FileStatuses")]
    pub inner: T,
}

/// The totals of all that is at or below a path.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
#[non_exhaustive]
pub struct ContentSummary {
    /// The files' lengths.
    #[serde(rename = "length")]
    pub bytes: u64,
    /// How many files.
    #[serde(rename = "fileCount")]
    pub files: u64,
    /// How many directories, with the path itself.
    #[serde(rename = "directoryCount")]
    pub directories: u64,
}

/// The cluster's disks, in bytes.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
#[non_exhaustive]
pub struct Capacity {
    /// Their size.
    #[serde(rename = "capacity")]
    pub total: u64,
    /// The room that is left.
    pub remaining: u64,
}

/// The settings of a bucket that change how a client behaves.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
#[non_exhaustive]
pub struct BucketDefaults {
    /// How long its trash keeps a file. With 0, it has no trash.
    #[serde(rename = "trashInterval", default)]
    pub trash_minutes: u64,
    /// Whether it has ever been versioned. If so, there is no append, truncation or rename of a directory.
    #[serde(rename = "versioned", default)]
    pub is_versioned: bool,
}

/// A time before 1970 counts as 1970.
pub(crate) fn to_millis(time: SystemTime) -> u128 {
    time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_millis()
}

fn millis<'de, D: Deserializer<'de>>(field: D) -> Result<SystemTime, D::Error> {
    Ok(SystemTime::UNIX_EPOCH + Duration::from_millis(u64::deserialize(field)?))
}

fn octal<'de, D: Deserializer<'de>>(field: D) -> Result<u16, D::Error> {
    u16::from_str_radix(Deserialize::deserialize(field)?, 8).map_err(D::Error::custom)
}

fn hexadecimal<'de, D: Deserializer<'de>>(field: D) -> Result<Option<u32>, D::Error> {
    u32::from_str_radix(Deserialize::deserialize(field)?, 16).map(Some).map_err(D::Error::custom)
}
