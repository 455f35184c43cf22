//! The files that one pair of source and target keeps between runs, in a local folder.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::checksum::short_hash;
use super::error::{Result, SyncError, unless_missing};

const JOURNAL: &str = "journal";
const FOLLOWER: &str = "follower";
const UPLOADS: &str = "uploads";

pub struct State {
    pub folder: PathBuf,
    /// Absent in a dry run, which only reads.
    lock: Option<File>,
}

/// A diff that has been begun. Each stage can be done again from its start, but not after the next has begun.
#[derive(Deserialize, Serialize)]
pub struct Journal {
    pub from: String,
    pub to: String,
    /// Tells these snapshots from later ones with their names.
    pub id: String,
    pub stage: Stage,
}

#[derive(Clone, Copy, Deserialize, PartialEq, Serialize)]
pub enum Stage {
    Leaving,
    Arriving,
    Copying,
}

impl State {
    /// `source` and `target` are the identities of the two trees.
    pub fn open(all: &Path, source: &str, target: &str, is_dry_run: bool) -> Result<Self> {
        let folder = all.join(short_hash(&[source, target]));
        let lock = || {
            DirBuilder::new().recursive(true).mode(0o700).create(folder.join(UPLOADS))?;
            fs::write(folder.join("about"), format!("{source}\n{target}\n"))?;
            let lock = File::create(folder.join("lock"))?;
            lock.try_lock().map(|()| lock).map_err(|failure| match failure {
                TryLockError::WouldBlock => SyncError::Unusable("the same sync is running already".into()),
                TryLockError::Error(cause) => cause.into(),
            })
        };
        let lock = (!is_dry_run).then(lock).transpose();
        let lock = lock.map_err(|cause| cause.at(format!("the state folder {}", folder.display())))?;
        Ok(Self { folder, lock })
    }

    pub fn is_writable(&self) -> bool {
        self.lock.is_some()
    }

    pub fn journal(&self) -> Result<Option<Journal>> {
        let path = self.folder.join(JOURNAL);
        let parsed = unless_missing(fs::read(&path))?.map(|bytes| serde_json::from_slice(&bytes)).transpose();
        parsed.map_err(|cause| SyncError::Local(cause.into()).at(path.display()))
    }

    pub fn set_journal(&self, journal: &Journal) -> Result<()> {
        self.replace(JOURNAL, &serde_json::to_vec(journal).map_err(io::Error::from)?)
    }

    pub fn clear_journal(&self) -> Result<()> {
        if self.is_writable() && unless_missing(fs::remove_file(self.folder.join(JOURNAL)))?.is_some() {
            File::open(&self.folder)?.sync_all()?;
        }
        Ok(())
    }

    /// Tells this follower's snapshots from those of any other.
    pub fn follower_id(&self) -> Result<String> {
        let id = self.read(FOLLOWER)?.unwrap_or_else(|| format!("{:012x}", rand::random::<u64>() >> 16));
        self.write(FOLLOWER, &id).map(|()| id)
    }

    pub fn read(&self, name: &str) -> Result<Option<String>> {
        unless_missing(fs::read_to_string(self.folder.join(name)))
    }

    pub fn write(&self, name: &str, text: &str) -> Result<()> {
        if !self.is_writable() || self.read(name)?.as_deref() == Some(text) {
            return Ok(());
        }
        self.replace(name, text.as_bytes())
    }

    fn replace(&self, name: &str, bytes: &[u8]) -> Result<()> {
        let temporary = self.folder.join("draft");
        let mut file = File::create(&temporary)?;
        file.write_all(bytes)?;
        file.sync_data()?;
        fs::rename(temporary, self.folder.join(name))?;
        Ok(File::open(&self.folder)?.sync_all()?)
    }

    /// Comes before a multipart upload is begun, so that none is ever unknown.
    pub fn record_upload(&self, key: &str) -> Result<()> {
        Ok(fs::write(self.upload_record(key), key)?)
    }

    pub fn forget_upload(&self, key: &str) -> Result<()> {
        unless_missing(fs::remove_file(self.upload_record(key))).map(drop)
    }

    pub fn uploads(&self) -> Result<Vec<String>> {
        let mut keys = Vec::new();
        let files = self.is_writable().then(|| fs::read_dir(self.folder.join(UPLOADS))).transpose()?;
        for file in files.into_iter().flatten() {
            let path = file?.path();
            match String::from_utf8(fs::read(&path)?) {
                Ok(key) if self.upload_record(&key) == path => keys.push(key),
                // It was cut short, so its upload was not begun.
                _ => fs::remove_file(path)?,
            }
        }
        Ok(keys)
    }

    fn upload_record(&self, key: &str) -> PathBuf {
        self.folder.join(UPLOADS).join(short_hash(&[key]))
    }
}
