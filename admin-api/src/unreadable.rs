//! What the calls on unreadable data answer.

use serde::{Deserialize, Serialize};

/// Something that cannot be read whole, in one place where clients see it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Unreadable {
    pub state: UnreadableState,
    pub kind: UnreadableKind,
    pub volume: String,
    pub bucket: String,
    /// In a snapshot, as it was called when that was taken.
    pub key: String,
    /// Absent in a bucket that was never versioned.
    pub version: Option<String>,
    pub snapshot: Option<String>,
    pub upload: Option<String>,
    pub part: Option<u32>,
    pub size: u64,
    /// By a retention or a legal hold.
    pub locked: bool,
    /// For what is away: the disks that may have it.
    pub disks: Vec<u64>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum UnreadableState {
    /// It may be on a disk that does not answer now, and that has not been given up.
    Away,
    Lost,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum UnreadableKind {
    Current,
    OldVersion,
    Snapshot,
    /// A part of an unfinished upload.
    Upload,
    /// Bytes that an open writer has sent, and that are in no file yet.
    Writer,
}

#[derive(Default, Serialize, Deserialize)]
pub struct UnreadableList {
    #[serde(default)]
    pub unreadable: Vec<Unreadable>,
    /// The `from` of the next `cluster/unreadable`. Absent at the end; a page may be empty before that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct ClearedList {
    pub cleared: Vec<Unreadable>,
    /// What this step left: how much is only away, and how much changed after it was found to be lost.
    pub away: u64,
    pub spared: u64,
    /// The `from` of the next step. Absent at the end.
    pub next: Option<String>,
}

impl Unreadable {
    pub fn path(&self) -> String {
        format!("/{}/{}/{}", self.volume, self.bucket, self.key)
    }
}
